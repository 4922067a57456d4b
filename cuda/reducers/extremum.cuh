// The reducer of max and min: the best cell, and its position.
#pragma once

#include "../core/job.cuh"
#include "../core/words.cuh"

// For each cell of a word: the best so far, and its position.
template <class Spec>
struct Winners {
    using Source = typename Spec::Source;
    static constexpr uint32 each_cell = is_half<Source> ? 0x10001 : 1;  // a 1 for each of them

    uint32 best, position;

    // As Extremum::beats.
    DEVICE auto beats(const Winners& other) const {
        const auto stays =
            Spec::minimum ? at_least<Source>(best, other.best) : at_least<Source>(other.best, best);
        return unless(at_least<Source>(other.best, other.best), stays);
    }

    template <class Which>
    DEVICE static Winners select(Which first, Winners a, Winners b) {
        return {choose(first, a.best, b.best), choose(first, a.position, b.position)};
    }

    DEVICE static Winners combine(Winners earlier, Winners later) {
        return select(later.beats(earlier), later, earlier);
    }
};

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

    // Within the pack the positions are constants.
    template <int N>
    DEVICE static State load_cells(const Job& job, const Pack<Source, N>& pack, Index position,
                                   int from, int to) {
        State state = empty();
#pragma unroll
        for (int n = 0; n < N; ++n) state = add(job, state, pack[n], n, from <= n && n < to);
        return {state.best, state.position + (state.position < 0 ? 0 : position)};
    }

    // Of a half type, the even cells and the odd ones are compared side by side.
    template <int N>
    DEVICE static State load_cells(const Job& job, const Pack<Source, N>& pack, Index position) {
        if constexpr (is_half<Source> && !Spec::omit_nan) {
            Words<Source, N> cells;
            memcpy(&cells, &pack, sizeof pack);
            Winners<Spec> pair{cells.words[0], 0x10000};
#pragma unroll
            for (uint32 n = 1; n < N / 2; ++n) {
                pair = pair.combine(pair, {cells.words[n], 0x10000 + n * 0x20002});
            }
            const Words<Source, 2> best{{pair.best}};
            const State even{best[0], Index(pair.position & 0xffff)};
            const State odd{best[1], Index(pair.position >> 16)};
            const State state = combine(job, even, odd);
            return {state.best, state.position + position};
        } else {
            return load_cells(job, pack, position, 0, N);
        }
    }

    DEVICE static State combine(const Job&, State a, State b) {
        const bool wins = b.position < a.position ? !beats(a.best, b.best) : beats(b.best, a.best);
        return select((b.position >= 0) & ((a.position < 0) | wins), b, a);
    }

    DEVICE static Cell finish(const Geometry<Spec>& geometry, const Place<Index>&, State state) {
        if (state.position >= 0) return state.best;
        if constexpr (is_floating<Source>) {
            if (!geometry.job.fill_lowest) return not_a_number();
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
