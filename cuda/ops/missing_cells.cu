// Max, min, average and sum with missing cells or edge modes, and the count.
#pragma once

#include "../loops/loading.cuh"
#include "../reducers/extremum.cuh"
#include "../reducers/keyed_extremum.cuh"
#include "../reducers/present_only.cuh"
#include "average.cu"
#include "sum.cu"

template <class Spec>
using ExtremumOfPresent = PresentOnly<Spec, Counted<Spec, Extremum<Spec>>>;

template <class Spec>
using KeyedExtremumOfPresent = PresentOnly<Spec, Counted<Spec, KeyedExtremum<Spec>>>;

template <class Spec>
using SumOfPresent = PresentOnly<Spec, Counted<Spec, SumPool<Spec>>>;

// How many of the taps of a window's box its divisor leaves out.
template <class Spec, class Index>
DEVICE Index missing_in(const Geometry<Spec>& geometry, const Place<Index>& window, Index present) {
    if constexpr (Spec::has_footprint) {
        const Index box = geometry.template count<Index>(window, geometry.job.count_padding);
        return box - present - Index(counted_padding(geometry, window));
    } else {
        return geometry.template count<Index>(window, false) - present;
    }
}

// An average whose divisor leaves out the missing cells.
template <class Spec>
struct CountedAverage : Counted<Spec, Average<Spec>> {
    template <class Index, class State>
    DEVICE static auto finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                              const State& state) {
        const Index missing = missing_in(geometry, window, Index(state.count));
        return Average<Spec>::mean_without(geometry, window, state.cells, missing);
    }
};

template <class Spec>
using AverageOfPresent = PresentOnly<Spec, CountedAverage<Spec>>;

// Counts the cells that it is given. A count too large for the Target is reported as a fault.
template <class Spec>
struct Count {
    using Index = typename Spec::Index;
    using Target = typename Spec::Target;

    struct State {
        Index count;
    };

    DEVICE static State empty() { return {0}; }
    DEVICE static State combine(const Job&, State a, State b) { return {a.count + b.count}; }

    DEVICE static State add(const Job&, State state, Value<typename Spec::Source>, Index,
                            bool real) {
        return {state.count + real};
    }

    DEVICE static Value<Target> finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                                       State state) {
        if constexpr (Spec::reports_faults) {
            if (uint64(state.count) > uint64(highest<Target>())) {
                report_fault(geometry.job.fault, geometry.offset_of(window));
            }
        }
        return Value<Target>(state.count);
    }
};

template <class Spec>
using CountOfPresent = PresentOnly<Spec, Count<Spec>>;

// What each present cell of a window gets of an average's dy. The source is the input, if any cell
// can be missing by its value.
template <class Spec>
struct Share : Count<Spec> {
    using Index = typename Spec::Index;
    using Number = Value<typename Spec::Target>;

    DEVICE static Number finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                                typename Count<Spec>::State state) {
        const double dy = load_cell<typename Spec::Dy>(geometry.job.dy, geometry.offset_of(window));
        const double missing = double(missing_in(geometry, window, state.count));
        return Number(dy / divisor_of(geometry, window, missing));
    }
};

template <class Spec>
using ShareOfPresent = PresentOnly<Spec, Share<Spec>>;
