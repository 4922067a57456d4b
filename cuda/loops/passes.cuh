// Large windows, one axis at a time. Each pass sees its array as (lines, length, inner), and hands
// partial states on to the next through scratch memory.
//
// A Direction has a reducer's State, empty and combine. The first pass calls its
// read(job, offset, index in the plane), and the last its write(job, offset, state).
#pragma once

#include "../core/job.cuh"

struct PassJob : Job {
    AxisNumbers axis;
    Divisor pass_inner;
};

// The Direction that applies a reducer to the source, and writes the target and the mask.
template <class Spec, class Reducer>
struct Forward : Reducer {
    using Index = typename Spec::Index;
    using State = typename Reducer::State;

    DEVICE static State read(const Job& job, Index offset, Index index) {
        return Reducer::load(job, load_cell<typename Spec::Source>(job.source, offset), index);
    }

    DEVICE static void write(const Job& job, Index offset, const State& state) {
        const Geometry<Spec> geometry(job);
        const Place<Index> at = geometry.window_at(offset);
        store_cell<typename Spec::Target>(job.target, offset, Reducer::finish(geometry, at, state));
        if constexpr (is_present<typename Spec::Mask>) {
            const Index position = geometry.position_of_index(at, state.position);
            store_cell<typename Spec::Mask>(job.mask, offset, position);
        }
    }
};

// One line of a pass, in one channel.
template <class Spec, class Direction>
struct Line {
    using Index = typename Spec::Index;
    using State = typename Direction::State;
    static_assert(sizeof(State) == Spec::state_bytes, "the host sizes the scratch memory");

    const PassJob& job;
    const Index step, first_source, first_result;
    const Index first_index;  // in the plane; the first pass, which alone uses it, runs along W

    DEVICE Line(const PassJob& job, Index line, Index inner, Index sources, Index results)
        : job(job),
          step(Index(job.pass_inner.value)),
          first_source(line * sources * step + inner),
          first_result(line * results * step + inner),
          first_index(job.plane_cells.remainder(line * sources)) {}

    DEVICE State read(Index n) const {
        const Index offset = first_source + n * step;
        if constexpr (Spec::first_pass) {
            return Direction::read(job, offset, first_index + n);
        } else {
            return static_cast<const State*>(job.earlier_states)[offset];
        }
    }

    DEVICE State& scratch(Index n) const {
        return static_cast<State*>(job.states)[first_result + n * step];
    }

    DEVICE void write(Index n, const State& state) const {
        if constexpr (Spec::last_pass) {
            Direction::write(job, first_result + n * step, state);
        } else {
            scratch(n) = state;
        }
    }
};
