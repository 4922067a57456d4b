// The reducer of sums, but for `finish`, which each operation adds.
#pragma once

#include "../core/job.cuh"
#include "../core/sums.cuh"

// The number of NaN cells, which takes no bytes in a state that keeps them.
template <class Index, bool OMIT_NAN>
struct Omitted {
    static constexpr Index missing = 0;
};

template <class Index>
struct Omitted<Index, true> {
    Index missing = 0;
};

template <class Spec>
struct Sum {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using Target = typename Spec::Target;

    // A float sum is accurate enough only for a small window. Integers add exactly.
    static constexpr bool in_float = !Spec::large && std::is_same_v<Value<Source>, float> &&
                                     std::is_same_v<Value<Target>, float>;
    static constexpr bool in_128_bits =
        !is_floating<Source> && sizeof(Source) >= (Spec::large ? 4 : 8);
    using Float = std::conditional_t<in_float, float, double>;
    using Integer = std::conditional_t<in_128_bits, __int128, int64>;
    using Term = std::conditional_t<is_floating<Source>, Float, Integer>;

    static constexpr bool compensated =
        Spec::large && is_floating<Source> &&
        (std::is_same_v<Source, float64> || std::is_same_v<Target, float64>);
    static constexpr bool may_overflow =
        std::is_same_v<Value<Source>, Float> && !std::is_same_v<Source, float16>;
    using Scaled = ScaledSum<Float, std::conditional_t<compensated, Compensated, Float>>;

    struct State : Omitted<Index, Spec::omit_nan> {
        std::conditional_t<compensated || may_overflow, Scaled, Term> sum = {};
    };

    DEVICE static State empty() { return {}; }

    DEVICE static State load(const Job& job, Value<Source> value, Index position) {
        return add(job, empty(), value, position, true);
    }

    template <int N>
    DEVICE static State load_cells(const Job& job, const Pack<Source, N>& pack, Index, int from = 0,
                                   int to = N) {
        State state = empty();
#pragma unroll
        for (int n = 0; n < N; ++n) state = add(job, state, pack[n], 0, from <= n && n < to);
        return state;
    }

    DEVICE static State combine(const Job&, State state, const State& other) {
        state.sum += other.sum;
        if constexpr (Spec::omit_nan) state.missing += other.missing;
        return state;
    }

    DEVICE static State add(const Job&, State state, Value<Source> value, Index, bool real) {
        const bool omitted = Spec::omit_nan && value != value;
        state.sum += real & !omitted ? Term(value) : Term(0);
        if constexpr (Spec::omit_nan) state.missing += real & omitted;
        return state;
    }
};
