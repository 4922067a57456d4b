// The variance and the standard deviation. Neither reducer keeps a running sum, so a result is not
// negative, is exactly 0 on equal cells, and owes nothing to any cell outside its window.
#pragma once

#include "../core/rounding.cuh"
#include "../core/sums.cuh"
#include "../loops/loading.cuh"
#include "../reducers/reducer.cuh"
#include "../reducers/present_only.cuh"

// Counts, means and squared deviations, merged in pairs as by Chan, Golub and LeVeque.
template <class Spec>
struct Variance : Reducer<Variance<Spec>> {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;

    // The squares of float64 cells may leave its range. So they are also kept for the cells scaled
    // down and up by a power of two, as the CPU's second pass would scale them.
    enum { PLAIN, SCALED_DOWN, SCALED_UP };
    static constexpr int scales = std::is_same_v<Source, float64> ? 3 : 1;
    static constexpr bool has_origin = !is_floating<Source> && sizeof(Source) == 8;

    struct Moments {
        double mean, squares;
    };

    // The mean of 64-bit integers is measured from an origin near the first of them, because a
    // double would round away their differences.
    struct State {
        double count, origin;
        Moments moments[scales];
    };

    DEVICE static double scale_of(int number) {
        return number == PLAIN ? 1 : number == SCALED_DOWN ? 0x1p-600 : 0x1p600;
    }

    DEVICE static State empty() { return {}; }

    // An infinite cell deviates from itself by NaN.
    DEVICE static State load(const Job&, Value<Source> value, Index) {
        State state = {1};
        if constexpr (has_origin) {
            const double upper = double(value >> 32) * 0x1p32, lower = double(uint32(value));
            state.origin = upper + lower;
            state.moments[PLAIN].mean = (upper - state.origin) + lower;
        } else {
#pragma unroll
            for (int n = 0; n < scales; ++n) {
                const double cell = double(value) * scale_of(n);
                state.moments[n] = {cell, is_finite(cell) ? 0 : double(not_a_number())};
            }
        }
        return state;
    }

    DEVICE static State combine(const Job&, const State& a, const State& b) {
        State state = {a.count + b.count, a.count > 0 ? a.origin : b.origin};
        const double share = b.count / max(state.count, 1.0);
#pragma unroll
        for (int n = 0; n < scales; ++n) {
            const Moments &first = a.moments[n], &second = b.moments[n];
            double distance = second.mean - first.mean;
            if constexpr (has_origin) distance += b.origin - state.origin;
            const double shift = distance * share, between = shift * a.count * distance;
            state.moments[n] = {first.mean + shift, first.squares + second.squares + between};
        }
        return state;
    }

    DEVICE static auto finish(const Geometry<Spec>& geometry, const Place<Index>&,
                              const State& state) {
        double squares = state.moments[PLAIN].squares, scale = 1;
        if constexpr (scales > 1) {
            if (!is_finite(squares)) {
                squares = state.moments[SCALED_DOWN].squares;
                scale = scale_of(SCALED_DOWN);
            } else if (is_finite(state.moments[SCALED_UP].squares)) {
                squares = state.moments[SCALED_UP].squares;
                scale = scale_of(SCALED_UP);
            }
        }
        const double variance = squares / (state.count - double(geometry.job.ddof));
        return converted<typename Spec::Target>(geometry.job.root ? sqrt(variance) / scale
                                                                  : variance / scale / scale);
    }
};

// Sums of the distances from one of the window's own cells, and of their squares. It needs no
// division. The subtraction at the end magnifies float64's rounding by at most the number of cells,
// so the host takes it only for results that are too narrow to show that.
template <class Spec>
struct ShiftedVariance {
    using Index = typename Spec::Index;

    struct State {
        double count, origin, sum, squares;
    };

    DEVICE static State empty() { return {}; }

    DEVICE static State add(const Job&, State state, Value<typename Spec::Source> value, Index,
                            bool real) {
        if (real && state.count == 0) state.origin = double(value);
        const double distance = real ? double(value) - state.origin : 0;
        return {state.count + real, state.origin, state.sum + distance,
                fma(distance, distance, state.squares)};
    }

    // It moves b's sums to a's origin.
    DEVICE static State combine(const Job&, const State& a, const State& b) {
        const double origin = a.count > 0 ? a.origin : b.origin, distance = b.origin - origin;
        const double sum = fma(b.count, distance, b.sum);
        return {a.count + b.count, origin, a.sum + sum,
                a.squares + fma(b.sum + sum, distance, b.squares)};
    }

    DEVICE static auto finish(const Geometry<Spec>& geometry, const Place<Index>&,
                              const State& state) {
        const double mean = state.sum * reciprocal_of_count(state.count);
        const double freedom = state.count - double(geometry.job.ddof);
        const double variance = fma(-mean, state.sum, state.squares) * reciprocal_of_count(freedom);
        return converted<typename Spec::Target>(geometry.job.root ? sqrt(variance) : variance);
    }
};

template <class Spec>
using VarianceOfPresent = PresentOnly<Spec, Variance<Spec>>;

template <class Spec>
using ShiftedVarianceOfPresent = PresentOnly<Spec, ShiftedVariance<Spec>>;
