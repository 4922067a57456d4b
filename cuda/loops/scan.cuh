// A pass for long windows that slide by one cell. Unlike van_herk.cuh, it has neighbouring threads
// read neighbouring cells, and it fills the card even with a single series.
//
// A team of Spec::team threads, which is a warp or a block, takes Spec::run successive windows for
// each member. All of them hold the cells in the middle. Each also holds the cells on the left from
// its own start on, and those on the right up to its own stop. Nothing is ever subtracted.
#pragma once

#include "../core/exchange.cuh"
#include "passes.cuh"

struct ScanJob : PassJob {
    Divisor chunks;  // the teams along a line
    int64 teams;
};

// What some members have read, as it counts for the other members.
template <class State>
struct Handed {
    State to_earlier;  // their cells on the left and in the middle
    State to_later;    // their cells in the middle and on the right
};

// Adds to `state` what the other members of the team hand to this one.
template <class Spec, class Direction, class State>
DEVICE State with_the_others(const Job& job, State state, Handed<State> own) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        const Handed<State> other = shuffled(own, distance);
        const bool is_later = threadIdx.x & distance;
        state = Direction::combine(job, state, is_later ? other.to_later : other.to_earlier);
        own.to_earlier = Direction::combine(job, own.to_earlier, other.to_earlier);
        own.to_later = Direction::combine(job, own.to_later, other.to_later);
    }
    if constexpr (Spec::team > WARP) {
        constexpr int warps = Spec::team / WARP;
        __shared__ SharedStates<State, 2 * warps> handed;
        const int warp = threadIdx.x / WARP;
        if (threadIdx.x % WARP == 0) {
            handed.set(2 * warp, own.to_earlier);
            handed.set(2 * warp + 1, own.to_later);
        }
        __syncthreads();
        for (int other = 0; other < warps; ++other) {
            if (other == warp) continue;
            state = Direction::combine(job, state, handed.get(2 * other + (other < warp)));
        }
        __syncthreads();
    }
    return state;
}

template <class Spec, class Direction>
DEVICE void scan(const ScanJob& job) {
    using Index = typename Spec::Index;
    using State = typename Direction::State;
    constexpr int run = Spec::run, team = Spec::team;
    const SlidingAxis<Index, true> axis{job.axis, nullptr};
    const auto combine = [&](const State& a, const State& b) {
        return Direction::combine(job, a, b);
    };

    each_block<Index>(job.items, [&](Index block) {
        // A team after the last repeats its work, since all threads must take part in a shuffle.
        const Index number = block * (BLOCK_THREADS / team) + threadIdx.x / team;
        Index rest = min(number, Index(job.teams) - 1);
        const Index inner = job.pass_inner.split(rest), member = threadIdx.x % team;
        const Index first = job.chunks.split(rest) * (team * run), own = first + member * run;
        const Line<Spec, Direction> line(job, rest, inner, axis.length(), axis.outputs());
        const auto read = [&](Index cell) {
            const Index nearest = clamp<Index>(cell, 0, axis.length() - 1);
            const State state = line.read(nearest);
            return nearest == cell ? state : Direction::empty();
        };

        State middle = Direction::empty();
        const Index end = min(axis.stop(first), axis.length());
#pragma unroll 4
        for (Index cell = max(axis.start(first) + team * run, Index(0)) + member; cell < end;
             cell += team) {
            middle = combine(middle, line.read(cell));
        }
        State states[run], left = Direction::empty(), right = Direction::empty();
#pragma unroll
        for (int n = run - 1; n >= 0; --n) {
            states[n] = left = combine(left, read(axis.start(own) + n));
        }
#pragma unroll
        for (int n = 0; n < run; ++n) {
            states[n] = combine(states[n], right);
            right = combine(right, read(axis.stop(own) + n));
        }
        const Handed<State> handed{combine(left, middle), combine(right, middle)};
        const State common = with_the_others<Spec, Direction>(job, middle, handed);
#pragma unroll
        for (int n = 0; n < run; ++n) {
            if (number < Index(job.teams) && own + n < axis.outputs()) {
                line.write(own + n, combine(states[n], common));
            }
        }
    });
}
