// The segments of pypool.torch.segment_pool, and their gradient.
//
// The arrays are matrices, and segment n has the rows from offsets[n] up to offsets[n + 1]. Unlike
// the loops for Ranges, these kernels read the offsets where the caller has them, and need no plan
// for each size. They clamp the offsets, so those that the host has not checked can do no harm.
//
// A thread takes Spec::lanes adjacent cells of a row, which are called a pack.
#pragma once

#include "../core/exchange.cuh"
#include "../reducers/extremum.cuh"
#include "../reducers/sum.cuh"

struct SegmentJob {
    void *source, *target, *mask;
    const int64* offsets;
    int64 rows, segments, averages, items;
    Divisor packs;  // of a row

    // Going forward, a block's threads are (segment, part, pack). Each part of a segment has every
    // `parts`th row, and the blocks of a segment have `stripe` packs each. Both are powers of two.
    Divisor parts, stripe, stripes;

    DEVICE int32 bound(int64 n) const { return int32(clamp<int64>(offsets[n], 0, rows)); }

    DEVICE int64 offset(int64 row, int64 pack, int lanes) const {
        return (row * packs.value + pack) * lanes;
    }
};

template <class Spec>
struct SegmentStates {
    using Source = typename Spec::Source;
    using Reducer = std::conditional_t<is_present<typename Spec::Mask>, Extremum<Spec>, Sum<Spec>>;
    using State = typename Reducer::State;
    static constexpr int lanes = Spec::lanes;
    static constexpr int loads = 4;  // that a thread has in flight

    const Job unread = {};  // these two reducers take a Job, but need nothing of it
    State states[lanes];

    DEVICE void add_rows(const SegmentJob& job, int64 pack, int64 first, int64 stop) {
#pragma unroll
        for (State& state : states) state = Reducer::empty();
        for (int64 row = first; row < stop; row += loads * job.parts.value) {
            Pack<Source, lanes> cells[loads];
#pragma unroll
            for (int n = 0; n < loads; ++n) {
                const int64 nearest = min(row + n * job.parts.value, stop - 1);
                cells[n] = load_pack<Source, lanes>(job.source, job.offset(nearest, pack, lanes));
            }
#pragma unroll
            for (int n = 0; n < loads; ++n) {
                const int64 own = row + n * job.parts.value;
                const bool real = own < stop;
#pragma unroll
                for (int lane = 0; lane < lanes; ++lane) {
                    State& state = states[lane];
                    state = Reducer::add(unread, state, cells[n][lane], int32(own), real);
                }
            }
        }
    }

    // Leaves the states of a whole segment with its part 0. All threads of the block must call it.
    DEVICE void combine_parts(const SegmentJob& job, int part) {
        __shared__ SharedStates<State, BLOCK_THREADS> shared;
#pragma unroll
        for (State& state : states) {
            for (int half = int(job.parts.value) / 2; half > 0; half /= 2) {
                if (part >= half && part < 2 * half) shared.set(threadIdx.x, state);
                __syncthreads();
                if (part < half) {
                    const State other = shared.get(threadIdx.x + half * int(job.stripe.value));
                    state = Reducer::combine(unread, state, other);
                }
            }
            if (job.parts.value > 1) __syncthreads();
        }
    }

    // An empty segment gives 0, and the position -1.
    DEVICE void store(const SegmentJob& job, int64 offset, int32 length) const {
        Pack<Source, lanes> results;
        Pack<typename Spec::Mask, lanes> winners;
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane) {
            if constexpr (is_present<typename Spec::Mask>) {
                results.set(lane, states[lane].best);
                winners.set(lane, states[lane].position);
            } else {
                results.set(lane, states[lane].sum / double(job.averages ? max(length, 1) : 1));
            }
        }
        store_pack(job.target, offset, results);
        store_pack(job.mask, offset, winners);
    }
};

template <class Spec>
DEVICE void pool_segments(const SegmentJob& job) {
    each_block<int64>(job.items, [&](int64 block) {
        int64 within = threadIdx.x;
        const int64 pack = job.stripes.split(block) * job.stripe.value + job.stripe.split(within);
        const int part = int(job.parts.split(within));
        const int64 first = job.parts.quotient(job.stripe.quotient(block * BLOCK_THREADS));
        const int64 segment = first + within;
        const bool is_real = segment < job.segments && pack < job.packs.value;
        const int32 start = is_real ? job.bound(segment) : 0;
        const int32 stop = is_real ? job.bound(segment + 1) : 0;

        SegmentStates<Spec> states;
        states.add_rows(job, pack, int64(start) + part, stop);
        states.combine_parts(job, part);
        if (is_real && part == 0) {
            states.store(job, job.offset(segment, pack, Spec::lanes), stop - start);
        }
    });
}

// The segment that holds a row, for rows that never decrease. The rows before the first segment
// have the number -1, and those after the last have the number of segments.
struct SegmentCursor {
    int64 number = -2;
    int32 start = 0, stop = 0;

    DEVICE void move_to(const SegmentJob& job, int32 row) {
        if (row < stop) return;
        // Find the first bound that lies past the row. It is usually the very next one.
        int64 next = min(number + 2, job.segments + 1);
        if (next <= job.segments && job.bound(next) <= row) {
            for (int64 end = job.segments + 1; next < end;) {
                const int64 middle = (next + end) / 2;
                if (job.bound(middle) > row) {
                    end = middle;
                } else {
                    next = middle + 1;
                }
            }
        }
        number = next - 1;
        start = number < 0 ? 0 : job.bound(number);
        stop = next > job.segments ? int32(job.rows) : job.bound(next);
    }
};

// A warp writes 32 * Spec::steps successive packs, so one search serves all of a thread's stores.
template <class Spec>
DEVICE void segment_gradient(const SegmentJob& job) {
    using Source = typename Spec::Source;
    constexpr int lanes = Spec::lanes;
    each_item<int64>(job.items, [&](int64 item) {
        const int64 first = item / WARP * WARP * Spec::steps + item % WARP;
        const int64 end = min(first + WARP * Spec::steps, job.rows * job.packs.value);
        SegmentCursor segment;
        for (int64 place = first; place < end; place += WARP) {
            int64 row = place;
            const int64 pack = job.packs.split(row);
            segment.move_to(job, int32(row));
            Pack<Source, lanes> dx = {};
            if (segment.number >= 0 && segment.number < job.segments) {
                const int64 at = job.offset(segment.number, pack, lanes);
                const auto dy = load_pack<Source, lanes>(job.source, at);
                const auto winners = load_pack<typename Spec::Mask, lanes>(job.mask, at);
                const Real<Source> divisor = job.averages ? segment.stop - segment.start : 1;
#pragma unroll
                for (int lane = 0; lane < lanes; ++lane) {
                    if constexpr (is_present<typename Spec::Mask>) {
                        dx.set(lane, winners[lane] == row ? dy[lane] : 0);
                    } else {
                        dx.set(lane, dy[lane] / divisor);
                    }
                }
            }
            store_pack(job.target, place * lanes, dx);
        }
    });
}
