// Large windows, one axis at a time. Each pass sees its array as (lines, length, inner), and hands
// partial states on to the next through scratch memory.
//
// `Ends` says what the first pass reads and what the last one writes. It has a State with
// merge(job, other), read(job, offset, index in the plane) and finish(job, offset, state).
#pragma once

#include "job.cuh"

struct PassJob : Job {
    AxisNumbers axis;
    Divisor pass_inner;
};

// The ends of a forward pass, for any Reducer of slide.cuh.
template <class Spec, class Reducer>
struct Reducing {
    using Index = typename Spec::Index;
    using State = Reducer;

    DEVICE static State read(const Job& job, Index offset, Index index) {
        State state;
        state.add(job, load<typename Spec::Source>(job.source, offset), index, true);
        return state;
    }

    DEVICE static void finish(const Job& job, Index offset, const State& state) {
        const Layout<Spec> layout(job);
        const Place<Index> window = layout.window_at(offset);
        store<typename Spec::Target>(job.target, offset, state.result(layout, window));
        if constexpr (is_present<typename Spec::Mask>) {
            const Index label = layout.label_of_index(window, state.winner());
            store<typename Spec::Mask>(job.mask, offset, label);
        }
    }
};

// One line of a pass, at one inner position.
template <class Spec, class Ends>
struct Line {
    using Index = typename Spec::Index;
    using State = typename Ends::State;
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

    DEVICE State read(Index position) const {
        const Index offset = first_source + position * step;
        if constexpr (Spec::first_pass) {
            return Ends::read(job, offset, first_index + position);
        } else {
            return static_cast<const State*>(job.scratch_in)[offset];
        }
    }

    DEVICE State& scratch(Index position) const {
        return static_cast<State*>(job.scratch_out)[first_result + position * step];
    }

    DEVICE void write(Index position, const State& state) const {
        if constexpr (Spec::last_pass) {
            Ends::finish(job, first_result + position * step, state);
        } else {
            scratch(position) = state;
        }
    }
};
