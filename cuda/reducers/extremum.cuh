// The reducer of max and min: the best cell, and its position.
#pragma once

#include "../core/job.cuh"

template <class Spec>
struct Extremum {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using Cell = Value<Source>;

    struct State {
        Cell best;
        Index position;
    };

    DEVICE static State empty() { return {0, -1}; }

    DEVICE static State load(const Job& job, Cell value, Index position) {
        return add(job, empty(), value, position, true);
    }

    DEVICE static State combine(const Job&, State a, State b) {
        const bool wins = b.position < a.position ? !beats(a.best, b.best) : beats(b.best, a.best);
        return select((b.position >= 0) & ((a.position < 0) | wins), b, a);
    }

    DEVICE static Cell finish(const Layout<Spec>& layout, const Place<Index>&, State state) {
        if (state.position >= 0) return state.best;
        if constexpr (is_floating<Source>) {
            if (!layout.job.fill_lowest) return not_a_number();
        }
        return lowest<Source>();
    }

    DEVICE static State add(const Job&, State state, Cell value, Index position, bool real) {
        const bool competes = real & (!Spec::omit_nan || value == value);
        const bool wins = competes & ((state.position < 0) | beats(value, state.best));
        return select(wins, {value, position}, state);
    }

    // Strictly, so that the first of equals stays. A NaN beats every number.
    DEVICE static bool beats(Cell value, Cell other) {
        return !(Spec::minimum ? value >= other : value <= other) & (other == other);
    }

    DEVICE static State select(bool first, State a, State b) {
        return {first ? a.best : b.best, first ? a.position : b.position};
    }
};
