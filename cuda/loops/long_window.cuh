// A pass for windows that overlap little, global ones above all: many threads share each window.
//
// They take its taps in turn, so neighbours read adjacent memory. A team of up to 32 of them
// combines through shuffles. A window with several teams leaves one part for each to the next pass.
#pragma once

#include "../core/exchange.cuh"
#include "passes.cuh"

struct LongWindowJob : PassJob {
    Divisor team, parts;  // a team is a power of two, and 1 unless pass_inner is 1
    int64 sources;        // the cells of the array
};

// Reduces this thread's part of a window's `cells` on a line along memory, and gives the state. It
// loads aligned packs of Spec::vector cells, and takes its `turn` among so many `turns`. The packs
// at the two ends also hold cells of neighbouring windows, which it leaves out.
template <class Spec, class Reducer, class Index>
DEVICE auto reduce_packs(const LongWindowJob& job, const Line<Spec, Reducer>& line,
                         Range<Index> cells, Index turn, Index turns) {
    using Source = typename Spec::Source;
    constexpr int vector = Spec::vector;
    const Index first = line.first_source + cells.first, end = line.first_source + cells.end;
    auto state = Reducer::empty();
    const Index to_index = line.first_index - line.first_source;
    const Index whole_first = (first + vector - 1) & -Index(vector);
    const Index whole_end = end & -Index(vector);
    // With two turns or more, both ends are taken at once.
#pragma unroll 1
    for (Index side = turn; side < 2 && first < end; side += turns) {
        const Index offset = side ? whole_end : whole_first - vector;
        if (side ? whole_end == end || whole_end < whole_first : whole_first == first) continue;
        Pack<Source, vector> pack = {};
        if (offset + vector <= Index(job.sources)) {
            pack = load_pack<Source, vector>(job.source, offset);
        } else {
#pragma unroll
            for (int n = 0; n < vector; ++n) {
                if (offset + n < end) {
                    pack.cells[n] = static_cast<const Source*>(job.source)[offset + n];
                }
            }
        }
        const int from = int(max(first - offset, Index(0)));
        const int to = int(min(end - offset, Index(vector)));
        state = Reducer::combine(job, state,
                                 Reducer::load_cells(job, pack, offset + to_index, from, to));
    }
#pragma unroll 2
    for (Index offset = whole_first + turn * vector; offset < whole_end; offset += turns * vector) {
        const auto pack = load_pack<Source, vector>(job.source, offset);
        state = Reducer::combine(job, state, Reducer::load_cells(job, pack, offset + to_index));
    }
    return state;
}

// Adds this thread's part of a window's `cells` to `states`, which has one state for each of
// Spec::lanes adjacent channels.
template <class Spec, class Reducer, class Index, class State>
DEVICE void reduce_channels(const LongWindowJob& job, const Line<Spec, Reducer>& line,
                            Range<Index> cells, Index turn, Index turns, State* states) {
#pragma unroll 4
    for (Index cell = cells.first + turn; cell < cells.end; cell += turns) {
        const Index offset = line.first_source + cell * line.step;
        const auto pack = load_pack<typename Spec::Source, Spec::lanes>(job.source, offset);
#pragma unroll
        for (int lane = 0; lane < Spec::lanes; ++lane) {
            states[lane] =
                Reducer::add(job, states[lane], pack[lane], line.first_index + cell, true);
        }
    }
}

// A first pass without dilation may have wide loads: Spec::vector or Spec::lanes is then above 1.
template <class Spec, class Direction>
DEVICE void long_window(const LongWindowJob& job) {
    using Index = typename Spec::Index;
    constexpr int lanes = Spec::lanes;
    const Axis<Index> axis{job.axis, nullptr};
    const Index team = Index(job.team.value), parts = Index(job.parts.value);

    // Whole warps go round, since every lane must take part in a shuffle.
    each_item<Index>((job.items + WARP - 1) / WARP * WARP, [&](Index item) {
        const bool working = item < Index(job.items);
        Index rest = working ? item * lanes : 0;
        const Index member = Spec::teams ? job.team.split(rest) : 0;
        const Index inner = Spec::vector > 1 ? 0 : job.pass_inner.split(rest);
        const Index part = job.parts.split(rest), window = job.axis.outputs.split(rest);
        const auto line_of = [&](int lane) {
            return Line<Spec, Direction>(job, rest, inner + lane, axis.length(),
                                         axis.outputs() * parts);
        };
        const auto line = line_of(0);

        const Range<Index> taps = axis.taps(window);
        const Index origin = axis.start(window), end = working ? taps.end : taps.first;
        const Index turn = part * team + member, turns = parts * team;
        typename Direction::State states[lanes];
#pragma unroll
        for (auto& each : states) each = Direction::empty();
        auto& state = states[0];
        if constexpr (Spec::vector > 1) {
            state = reduce_packs(job, line, {origin + taps.first, origin + end}, turn, turns);
        } else if constexpr (lanes > 1) {
            reduce_channels(job, line, {origin + taps.first, origin + end}, turn, turns, states);
        } else {
#pragma unroll 4
            for (Index tap = taps.first + turn; tap < end; tap += turns) {
                const Index cell = origin + tap * axis.dilation();
                auto term = line.read(cell);
                if constexpr (Spec::weighs_area) {
                    term = Direction::weighed(term, axis, window, cell);
                }
                state = Direction::combine(job, state, term);
            }
        }
        if constexpr (Spec::teams) {
            for (int distance = int(team) / 2; distance > 0; distance /= 2) {
                state = Direction::combine(job, state, shuffled(state, distance));
            }
        }
        if (!working || member != 0) return;
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane) {
            line_of(lane).write(window * parts + part, states[lane]);
        }
    });
}
