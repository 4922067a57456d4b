// The forward loop for a footprint, which the host has cut into stripes: runs of taps along H.
//
// A thread takes Spec::rows windows that lie one below the other. Within a stripe they have most of
// their cells in common, so the work grows with the footprint's width more than with its area.
#pragma once

#include "columns.cuh"

// Its first tap, and the number of its taps.
struct alignas(8) Stripe {
    uint16 d, h, w, length;
};

struct StripesJob : TiledJob {
    int64 first_stripe, stripes;  // they lie in Job::taps, after the footprint's bits
};

template <class Spec, class Reducer>
DEVICE void stripes(const StripesJob& job) {
    using Index = typename Spec::Index;
    using State = typename Reducer::State;
    constexpr int rows = Spec::rows;
    const Geometry<Spec> geometry(job);
    const Stripe* const table = static_cast<const Stripe*>(job.taps) + job.first_stripe;

    each_item<Index>(job.items, [&](Index item) {
        Place<Index> window = geometry.tile_at(job, item);
        window.h *= rows;
        State totals[rows];
#pragma unroll
        for (State& total : totals) total = Reducer::empty();
#pragma unroll 1
        for (int n = 0; n < int(job.stripes); ++n) {
            const Stripe stripe = table[n];
            const Place<Index> top{window.outer, geometry.depth.start(window.d) + stripe.d,
                                   geometry.height.start(window.h) + stripe.h,
                                   geometry.width.start(window.w) + stripe.w, window.inner};
            if (top.d < 0 || top.d >= geometry.depth.length()) continue;
            State states[rows];
            if (stripe.length >= rows) {
                pool_down<Reducer>(geometry, Sliding<Reducer, rows, rows, 1>{job, stripe.length},
                                   top, states);
            } else {
                pool_down<Reducer>(geometry, Sliding<Reducer, rows, 1, 1>{job, stripe.length}, top,
                                   states);
            }
#pragma unroll
            for (int row = 0; row < rows; ++row) {
                totals[row] = Reducer::combine(job, totals[row], states[row]);
            }
        }
#pragma unroll
        for (int row = 0; row < rows; ++row, ++window.h) {
            if (window.h >= geometry.height.outputs()) break;
            const Index offset = geometry.offset_of(window);
            store_result<Spec, Reducer>(geometry, window, offset, totals[row]);
            if constexpr (is_present<typename Spec::Mask>) {
                const Index entry = entry_of_winner<Reducer>(geometry, window, totals[row]);
                store_cell<typename Spec::Mask>(job.mask, offset, entry);
            }
        }
    });
}
