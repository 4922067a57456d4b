// Area pooling: the mean in which each cell weighs the part of it that lies in the window.
#pragma once

#include "../core/rounding.cuh"
#include "../loops/loading.cuh"
#include "../reducers/present_only.cuh"
#include "../reducers/sum.cuh"

// Gives the weight of a cell in a window along one axis. Along an adaptive axis, a cell has as many
// units as there are outputs, and a window as many as there are cells. So weights are whole, and
// those of a window add up to a plane's size at most.
template <class Axis, class Index>
DEVICE int64 units_inside(const Axis& axis, Index window, Index cell) {
    if (!axis.adaptive()) return 1;
    const Index start = window * axis.length(), first = cell * axis.outputs();
    return min(start + axis.length(), first + axis.outputs()) - max(start, first);
}

template <class Spec, class Index>
DEVICE int64 units_inside(const Geometry<Spec>& geometry, const Place<Index>& window,
                          const Place<Index>& cell) {
    return units_inside(geometry.depth, window.d, cell.d) *
           units_inside(geometry.height, window.h, cell.h) *
           units_inside(geometry.width, window.w, cell.w);
}

// Spec::large is true for windows of any size, since the weights make any sum a long one.
template <class Spec>
struct Area {
    using Index = typename Spec::Index;
    using Target = typename Spec::Target;
    using Total = Sum<Spec>;
    static constexpr bool scaled = Total::compensated || Total::may_overflow;

    struct State {
        typename Total::State total;
        int64 weight;
        Index count;
    };

    DEVICE static State empty() { return {Total::empty(), 0, 0}; }

    DEVICE static State combine(const Job& job, const State& a, const State& b) {
        return {Total::combine(job, a.total, b.total), a.weight + b.weight, a.count + b.count};
    }

    DEVICE static State add(const Job& job, State state, Value<typename Spec::Source> value,
                            Index position, bool real) {
        const auto total = Total::add(job, state.total, value, position, real);
        return {total, state.weight + real, state.count + real};
    }

    // Multiplies the state of one cell by its weight along one axis, for a pass along that axis.
    DEVICE static State weighed(State state, const Axis<Index>& axis, Index window, Index cell) {
        return times(state, units_inside(axis, window, cell));
    }

    DEVICE static State weighed(State state, const Geometry<Spec>& geometry,
                                const Place<Index>& window, const Place<Index>& cell) {
        return times(state, units_inside(geometry, window, cell));
    }

    DEVICE static State times(State state, int64 units) {
        auto& sum = state.total.sum;
        sum = sum * typename Total::Term(units);
        state.weight *= units;
        return state;
    }

    DEVICE static auto finish(const Geometry<Spec>&, const Place<Index>&, const State& state) {
        const auto& sum = state.total.sum;
        if constexpr (!is_floating<typename Spec::Source> && !is_floating<Target>) {
            return rounded_quotient<Target>(sum, state.weight);
        } else if constexpr (scaled) {
            // Rounding must not make the mean of finite cells infinite.
            const double mean = sum / double(state.weight), limit = highest<double>();
            const bool finite = is_finite(double(sum.scaled));
            return converted<Target>(finite ? clamp(mean, -limit, limit) : mean);
        } else {
            return converted<Target>(double(sum) / double(state.weight));
        }
    }
};

template <class Spec>
using AreaOfPresent = PresentOnly<Spec, Area<Spec>>;
