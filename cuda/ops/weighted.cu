// Sums and means with weights of the taps or of the cells, and the shares of their gradient.
#pragma once

#include "../core/rounding.cuh"
#include "../core/sums.cuh"
#include "../core/taps.cuh"
#include "../loops/loading.cuh"
#include "../reducers/present_only.cuh"
#include "area.cu"
#include "sum.cu"

// Reports the first weight of a cell that is negative, infinite or NaN.
template <class Spec>
DEVICE void check_weights(const Job& job) {
    each_item<typename Spec::Index>(job.items, [&](typename Spec::Index item) {
        const double weight = load_cell<typename Spec::Weights>(job.weights, item);
        if (!(weight >= 0 && is_finite(weight))) report_fault(job.fault, BAD_WEIGHT + item);
    });
}

// The reducer, but for `finish`. Cells of any type are added in float64. The host sets
// Spec::plain_sums where such a sum can neither overflow nor lose a bit that the result would show.
template <class Spec>
struct Weighted {
    using Index = typename Spec::Index;

    struct State {
        std::conditional_t<Spec::plain_sums, double, ScaledSum<double, Compensated>> sum = {};
        double weight = 0;
        Index count = 0;
        Index missing = 0;  // cells under a tap that has weight
    };

    DEVICE static State empty() { return {}; }

    DEVICE static State combine(const Job&, State a, const State& b) {
        a.sum += b.sum;
        return {a.sum, a.weight + b.weight, a.count + b.count, a.missing + b.missing};
    }

    DEVICE static State add(const Job&, State state, Value<typename Spec::Source> value, Index,
                            bool present) {
        if constexpr (is_present<typename Spec::Source>) state.sum += present ? double(value) : 0;
        return {state.sum, state.weight + present, state.count + present, state.missing + !present};
    }

    // Multiplies the state of a cell by weights. The weight 0 leaves nothing, even of a NaN.
    DEVICE static State times(State state, double of_cell, double of_tap = 1) {
        const double weight = of_cell * of_tap;
        const Index missing = of_tap == 0 ? 0 : state.missing;
        if (weight == 0) return {{}, 0, state.count, missing};
        return {state.sum * weight, state.weight * weight, state.count, missing};
    }

    // Adds the state of the cells under a tap, times its weight. Plain sums have no weight of 0.
    DEVICE static State with_tap(const Job& job, const State& total, const State& cells,
                                 double weight) {
        if constexpr (Spec::plain_sums) {
            return {fma(cells.sum, weight, total.sum), fma(cells.weight, weight, total.weight),
                    total.count + cells.count, total.missing + cells.missing};
        } else {
            return combine(job, total, times(cells, 1, weight));
        }
    }

    // For area pooling: see area.cu.
    DEVICE static State weighed(State state, const Axis<Index>& axis, Index window, Index cell) {
        return times(state, double(units_inside(axis, window, cell)));
    }

    DEVICE static State weighed(State state, const Geometry<Spec>& geometry,
                                const Place<Index>& window, const Place<Index>& cell) {
        return times(state, double(units_inside(geometry, window, cell)));
    }

    // It is 1 for a sum, and 0 for a gap.
    DEVICE static double divisor(const Geometry<Spec>& geometry, const Place<Index>& window,
                                 const State& state) {
        if (Spec::has_negative_taps && state.missing) return 0;
        if (geometry.job.divisor != 0) return geometry.job.divisor;
        return state.weight + counted_padding(geometry, window);
    }
};

template <class Spec>
struct WeightedMean : Weighted<Spec> {
    template <class Index, class State>
    DEVICE static auto finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                              const State& state) {
        const double mean = state.sum / Weighted<Spec>::divisor(geometry, window, state);
        if constexpr (Spec::plain_sums) {
            return converted<typename Spec::Target>(mean);
        } else {
            // Rounding must not make the mean of finite cells infinite.
            const bool finite = geometry.job.divisor == 0 && is_finite(double(state.sum.scaled));
            const double limit = highest<double>();
            return converted<typename Spec::Target>(finite ? clamp(mean, -limit, limit) : mean);
        }
    }
};

template <class Spec>
struct WeightedSum : Weighted<Spec> {
    template <class Index, class State>
    DEVICE static auto finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                              const State& state) {
        return fitted_sum<Spec>(geometry, window, state.sum / 1.0);
    }
};

// dy over the window's divisor. The source is the input, if any cell can be missing by its value.
template <class Spec>
struct WeightedShare : Weighted<Spec> {
    template <class Index, class State>
    DEVICE static double finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                                const State& state) {
        const double dy = load_cell<typename Spec::Dy>(geometry.job.dy, geometry.offset_of(window));
        return dy / Weighted<Spec>::divisor(geometry, window, state);
    }
};

template <class Spec>
using WeightedMeanOfPresent = PresentOnly<Spec, WeightedMean<Spec>>;

template <class Spec>
using WeightedSumOfPresent = PresentOnly<Spec, WeightedSum<Spec>>;

template <class Spec>
using WeightedShareOfPresent = PresentOnly<Spec, WeightedShare<Spec>>;
