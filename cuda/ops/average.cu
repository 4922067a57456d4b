// Average pooling and its gradient.
#pragma once

#include "job.cuh"
#include "sums.cuh"

// The divisor of a window in which `missing` cells are left out.
template <class Number, class Spec, class Index>
DEVICE Number divisor_of(const Layout<Spec>& layout, const Place<Index>& window, Number missing) {
    const Number counted = layout.template count<Number>(window, layout.job.count_padding);
    return layout.job.divisor != 0 ? Number(layout.job.divisor) : counted - missing;
}

// floor(mean + 1/2), saturated, and 0 for NaN.
template <class T>
DEVICE T rounded(double mean) {
    const double whole = floor(mean) + (mean - floor(mean) >= 0.5);
    if (whole != whole) return 0;
    if (whole >= double(highest<T>())) return highest<T>();
    return whole <= double(lowest<T>()) ? lowest<T>() : T(whole);
}

// The same for an integer sum over a window's divisor, either of which a double may not hold.
template <class T, class Spec, class Index>
DEVICE T rounded(__int128 sum, const Layout<Spec>& layout, const Place<Index>& window) {
    constexpr __int128 room = __int128(1) << 124;
    double given = layout.job.divisor;
    for (; given != floor(given) && sum < room && sum > -room; sum *= 2) given *= 2;
    if (given != floor(given) || fabs(given) >= 0x1p124) return rounded<T>(double(sum) / given);
    const __int128 divisor =
        given != 0 ? __int128(given) + __int128(layout.job.divisor_rest)
                   : layout.template count<__int128>(window, layout.job.count_padding);
    if (divisor == 0) return 0;
    const __int128 once = divisor < 0 ? -divisor : divisor, twice = 2 * once;
    const __int128 shifted = 2 * (divisor < 0 ? -sum : sum) + once;
    const __int128 whole = (shifted < 0 ? shifted - twice + 1 : shifted) / twice;
    return whole >= highest<T>() ? highest<T>() : whole <= lowest<T>() ? lowest<T>() : T(whole);
}

// The number of NaN cells, which takes no room in a state that keeps them.
template <class Index, bool OMIT_NAN>
struct Omitted {
    static constexpr Index missing = 0;
};

template <class Index>
struct Omitted<Index, true> {
    Index missing = 0;
};

template <class Spec>
struct Average : Omitted<typename Spec::Index, Spec::omit_nan> {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using Target = typename Spec::Target;

    // A float sum is accurate enough only for a small window. Integers add exactly.
    static constexpr bool in_float = !Spec::large && std::is_same_v<Value<Source>, float> &&
                                     std::is_same_v<Value<Target>, float>;
    static constexpr bool in_128_bits =
        !is_floating<Source> && sizeof(Source) >= (Spec::large ? 4 : 8);
    using Mean = std::conditional_t<in_float, float, double>;
    using IntegerSum = std::conditional_t<in_128_bits, __int128, int64>;
    using Term = std::conditional_t<is_floating<Source>, Mean, IntegerSum>;
    static constexpr bool compensated =
        Spec::large && (std::is_same_v<Source, float64> || std::is_same_v<Target, float64>);
    static constexpr bool may_overflow =
        std::is_same_v<Value<Source>, Mean> && !std::is_same_v<Source, float16>;
    using Sum = std::conditional_t<
        is_floating<Source> && (compensated || may_overflow),
        ScaledSum<Mean, std::conditional_t<compensated, Compensated, Mean>>, Term>;

    Sum sum = {};

    DEVICE void add(const Job&, Value<Source> value, Index, bool real) {
        const bool omitted = Spec::omit_nan && value != value;
        sum += real & !omitted ? Term(value) : Term(0);
        if constexpr (Spec::omit_nan) this->missing += real & omitted;
    }

    DEVICE void merge(const Job&, const Average& other) {
        sum += other.sum;
        if constexpr (Spec::omit_nan) this->missing += other.missing;
    }

    DEVICE Value<Target> result(const Layout<Spec>& layout, const Place<Index>& window) const {
        const Mean omitted = Mean(this->missing);
        const Mean divisor = divisor_of(layout, window, omitted);
        Mean mean = divisor == 0 ? 0 : sum / divisor;
        if (Spec::omit_nan && omitted == layout.template count<Mean>(window, false)) {
            mean = not_a_number();
        }
        if constexpr (is_floating<Target>) {
            return Value<Target>(mean);
        } else if constexpr (in_128_bits) {
            return rounded<Target>(sum, layout, window);
        } else {
            return rounded<Target>(mean);
        }
    }
};

// Each window's divisor with its NaN cells left out. The gradient reads it as y.
template <class Spec>
struct DivisorWithoutNan {
    using Index = typename Spec::Index;

    Index missing = 0;

    DEVICE void add(const Job&, Value<typename Spec::Source> value, Index, bool real) {
        missing += real & (value != value);
    }

    DEVICE void merge(const Job&, const DivisorWithoutNan& other) { missing += other.missing; }

    DEVICE double result(const Layout<Spec>& layout, const Place<Index>& window) const {
        return divisor_of(layout, window, double(missing));
    }
};

template <class Spec>
struct AverageShare {
    using Index = typename Spec::Index;
    using Sum = Real<typename Spec::Target>;
    using X = Value<typename Spec::X>;

    Sum share;

    DEVICE AverageShare(const Layout<Spec>& layout, const Place<Index>& window, Sum dy, None,
                        Value<typename Spec::Y> divisor) {
        if constexpr (Spec::omit_nan) {
            share = dy / Sum(divisor);
        } else {
            share = dy / divisor_of(layout, window, Sum(0));
        }
    }

    DEVICE static bool gets_gradient(X x) {
        if constexpr (Spec::omit_nan) {
            return x == x;
        } else {
            return true;
        }
    }

    template <class Total>
    DEVICE void add_to(Total& sum, const Job&, X x, Index) const {
        if (gets_gradient(x)) sum += share;
    }
};

// The ends of the backward passes for large windows (passes.cuh).
template <class Spec>
struct SummingShares {
    using Index = typename Spec::Index;
    using Share = AverageShare<Spec>;

    struct State {
        std::conditional_t<std::is_same_v<typename Spec::Target, float64>, Compensated, double> sum = 0;

        DEVICE void merge(const Job&, const State& other) { sum += other.sum; }
    };

    DEVICE static State read(const Job& job, Index offset, Index) {
        const Layout<Spec> layout(job);
        const auto dy = load<typename Spec::Source>(job.source, offset);
        const auto divisor = load<typename Spec::Y>(job.y, offset);
        return {Share(layout, layout.window_at(offset), dy, {}, divisor).share};
    }

    DEVICE static void finish(const Job& job, Index offset, const State& state) {
        const bool counted = Share::gets_gradient(load<typename Spec::X>(job.x, offset));
        const double gradient = counted ? double(state.sum) : 0;
        store_gradient<typename Spec::Target, 1>(job, offset, &gradient);
    }
};
