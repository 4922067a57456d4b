// Reducers that pass over missing cells.
#pragma once

#include "../core/job.cuh"
#include "../core/rounding.cuh"

// What a loop writes for a window.
template <class Target>
struct Output {
    Value<Target> value;
    bool is_gap;
};

// Stands in for PresentOnly where no cell can be missing, so the State needs no count.
template <class Spec, class Reducer>
struct AllPresent : Reducer {
    using State = typename Reducer::State;

    DEVICE static bool is_gap(const Job&, const State&) { return false; }

    template <class Index>
    DEVICE static Output<typename Spec::Target> output(const Geometry<Spec>& geometry,
                                                       const Place<Index>& window,
                                                       const State& state) {
        return {Value<typename Spec::Target>(Reducer::finish(geometry, window, state)), false};
    }
};

// Any reducer, with the `count` of the cells in its State.
template <class Spec, class Reducer>
struct Counted {
    using Index = typename Spec::Index;

    // In scratch memory, the count fills what would be padding. Stores that left holes in a sector
    // would make the card read it first.
    static constexpr bool is_wide = Spec::in_passes && alignof(typename Reducer::State) == 8;

    struct State {
        typename Reducer::State cells;
        std::conditional_t<is_wide, int64, Index> count;
    };

    DEVICE static State empty() { return {Reducer::empty(), 0}; }

    DEVICE static State combine(const Job& job, const State& a, const State& b) {
        return {Reducer::combine(job, a.cells, b.cells), a.count + b.count};
    }

    template <class Cell>
    DEVICE static State add(const Job& job, State state, Cell value, Index position, bool real) {
        return {Reducer::add(job, state.cells, value, position, real), state.count + real};
    }

    DEVICE static Index winner(const State& state) { return Reducer::winner(state.cells); }

    DEVICE static auto finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                              const State& state) {
        return Reducer::finish(geometry, window, state.cells);
    }
};

// For a reducer whose State has a `count`. It gets only the cells that are present, and finishes
// only the windows that have enough of them.
template <class Spec, class Reducer>
struct PresentOnly : Reducer {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using Target = typename Spec::Target;

    template <class State>
    DEVICE static State add(const Job& job, State state, Value<Source> value, Index position,
                            bool real) {
        const bool present =
            real & (!Spec::tests_values || job.missing.is_present_value<Source>(value));
        return Reducer::add(job, state, value, position, present);
    }

    template <class State>
    DEVICE static bool is_gap(const Job& job, const State& state) {
        return state.count < job.missing.min_count;
    }

    // Finishes a window, and applies min_count, the fill, and the value that results must avoid.
    // An integer Target has no NaN, so that becomes a gap too. A sum has refused it already.
    template <class State>
    DEVICE static Output<Target> output(const Geometry<Spec>& geometry, const Place<Index>& window,
                                        const State& state) {
        const Missing& missing = geometry.job.missing;
        bool has_result = !is_gap(geometry.job, state);
        if constexpr (Spec::weighted) has_result &= Reducer::divisor(geometry, window, state) != 0;
        if (has_result) {
            const auto number = Reducer::finish(geometry, window, state);
            if (is_floating<Target> || number == number) {
                const Value<Target> value = stored(number);
                if (!missing.is_avoided<Target>(value)) return {value, false};
                if (missing.refuses_avoided) refuse(geometry, window, EQUALS_FILL);
                return {missing.next.as<Target>(), false};
            }
        }
        if (!missing.has_fill) refuse(geometry, window, IS_NAN);
        return {missing.fill.as<Target>(), true};
    }

    template <class State>
    DEVICE static Value<Target> finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                                       const State& state) {
        return output(geometry, window, state).value;
    }

    template <class Number>
    DEVICE static Value<Target> stored(Number number) {
        if constexpr (std::is_floating_point_v<Number> && !is_floating<Target>) {
            return rounded<Value<Target>>(number);
        } else {
            return number;
        }
    }

    // Reports a window's result as a fault. The host sets reports_faults wherever that can happen.
    DEVICE static void refuse(const Geometry<Spec>& geometry, const Place<Index>& window,
                              int64 cause) {
        if constexpr (Spec::reports_faults) {
            report_fault(geometry.job.fault, cause + geometry.offset_of(window));
        }
    }
};
