// Average pooling and its gradient.
#pragma once

#include "../core/job.cuh"
#include "../core/rounding.cuh"
#include "../core/sums.cuh"
#include "../reducers/reducer.cuh"
#include "../reducers/sum.cuh"

// The divisor of a window in which `missing` cells are left out.
template <class Number, class Spec, class Index>
DEVICE Number divisor_of(const Geometry<Spec>& geometry, const Place<Index>& window,
                         Number missing) {
    const Number counted = geometry.template count<Number>(window, geometry.job.count_padding);
    return Spec::given_divisor ? Number(geometry.job.divisor) : counted - missing;
}

// An integer sum over a window's divisor, rounded half up.
template <class T, class Spec, class Index>
DEVICE T rounded(__int128 sum, const Geometry<Spec>& geometry, const Place<Index>& window,
                 Index missing) {
    constexpr __int128 limit = __int128(1) << 124;
    double given = geometry.job.divisor;
    for (; given != floor(given) && sum < limit && sum > -limit; sum *= 2) given *= 2;
    if (given != floor(given) || fabs(given) >= 0x1p124) return rounded<T>(double(sum) / given);
    const __int128 divisor =
        given != 0
            ? __int128(given) + __int128(geometry.job.divisor_rest)
            : geometry.template count<__int128>(window, geometry.job.count_padding) - missing;
    return rounded_quotient<T>(sum, divisor);
}

template <class Spec>
struct Average : Sum<Spec> {
    using Target = typename Spec::Target;
    using Float = typename Sum<Spec>::Float;

    template <class Index, class State>
    DEVICE static Value<Target> finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                                       const State& state) {
        return mean_without(geometry, window, state, state.missing);
    }

    // A narrow floating result does not show the last bits of a float64 quotient.
    template <class Total>
    DEVICE static Float quotient(const Total& sum, Float divisor) {
        constexpr bool is_plain = std::is_same_v<Total, double> || std::is_same_v<Total, int64>;
        if constexpr (is_plain && std::is_same_v<Value<Target>, float> && !Spec::given_divisor) {
            return double(sum) * reciprocal_of_count(divisor);
        } else {
            return sum / divisor;
        }
    }

    // For a window in which `missing` cells are left out.
    template <class Index, class State>
    DEVICE static auto mean_without(const Geometry<Spec>& geometry, const Place<Index>& window,
                                    const State& state, Index missing) {
        const Float omitted = Float(missing);
        const Float divisor = divisor_of(geometry, window, omitted);
        Float mean = divisor == 0 ? 0 : quotient(state.sum, divisor);
        if (Spec::omit_nan && omitted == geometry.template count<Float>(window, false)) {
            mean = not_a_number();
        }
        if constexpr (is_floating<Target>) {
            return Value<Target>(mean);
        } else if constexpr (is_floating<typename Spec::Source>) {
            return converted<Target>(mean);
        } else if constexpr (Sum<Spec>::in_128_bits) {
            return rounded<Target>(state.sum, geometry, window, missing);
        } else {
            return rounded<Target>(mean);
        }
    }
};

// Each window's divisor with its NaN cells left out. The gradient reads it as its factor.
template <class Spec>
struct DivisorWithoutNan : Reducer<DivisorWithoutNan<Spec>> {
    using Index = typename Spec::Index;
    using State = Index;  // the number of NaN cells

    DEVICE static State empty() { return 0; }
    DEVICE static State load(const Job&, Value<typename Spec::Source> x, Index) { return x != x; }
    DEVICE static State combine(const Job&, State a, State b) { return a + b; }

    DEVICE static double finish(const Geometry<Spec>& geometry, const Place<Index>& at,
                                State state) {
        return divisor_of(geometry, at, double(state));
    }
};

// Every cell that counts gets the same amount.
template <class Spec>
struct AverageBackward {
    using Index = typename Spec::Index;
    using Number = Real<typename Spec::Target>;
    using X = Value<typename Spec::X>;

    Number amount;

    DEVICE AverageBackward(const Geometry<Spec>& geometry, const Place<Index>& window, Number dy,
                           None, None, Value<typename Spec::Factors> divisor) {
        if constexpr (Spec::omit_nan) {
            amount = dy / Number(divisor);
        } else {
            amount = dy / divisor_of(geometry, window, Number(0));
        }
    }

    DEVICE static bool counts(X x) {
        if constexpr (Spec::omit_nan) {
            return x == x;
        } else {
            return true;
        }
    }

    template <class Total>
    DEVICE void add_to(Total& sum, const Job&, X x, Index) const {
        if (counts(x)) sum += amount;
    }
};

// Writes each window's amount, for a gradient that is then pooled from those.
template <class Spec>
DEVICE void divide_gradient(const Job& job) {
    using Index = typename Spec::Index;
    const Geometry<Spec> geometry(job);
    each_item<Index>(job.items, [&](Index item) {
        const auto dy = load_cell<typename Spec::Source>(job.source, item);
        const AverageBackward<Spec> share(geometry, geometry.window_at(item), dy, {}, {}, {});
        store_cell<typename Spec::Target>(job.target, item, share.amount);
    });
}

// The gradient of the other large windows, as a Direction (loops/passes.cuh).
template <class Spec>
struct AverageBackwardPasses {
    using Index = typename Spec::Index;
    using Target = typename Spec::Target;
    using State = std::conditional_t<std::is_same_v<Target, float64>, Compensated, double>;

    DEVICE static State empty() { return 0; }
    DEVICE static State combine(const Job&, State a, State b) { return a += b, a; }

    DEVICE static State read(const Job& job, Index offset, Index) {
        const Geometry<Spec> geometry(job);
        const auto dy = load_cell<typename Spec::Source>(job.source, offset);
        const auto divisor = load_cell<typename Spec::Factors>(job.factors, offset);
        return AverageBackward<Spec>(geometry, geometry.window_at(offset), dy, {}, {}, divisor)
            .amount;
    }

    DEVICE static void write(const Job& job, Index offset, State state) {
        const auto x = load_cell<typename Spec::X>(job.x, offset);
        const double gradient = AverageBackward<Spec>::counts(x) ? double(state) : 0;
        store_gradient<Target, 1>(job, offset, &gradient);
    }
};
