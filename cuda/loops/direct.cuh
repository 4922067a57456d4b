// The forward loop for small windows: each thread reduces whole windows, tap by tap.
#pragma once

#include "../core/job.cuh"

// Channels first: Spec::run adjacent windows share aligned loads of Spec::vector cells. The
// vector divides both the row's length and run * stride, so it is all data or all padding, and
// each tap has a constant place in it.
template <class Spec, class Reducer, class Index, class State>
DEVICE void reduce_run(const Geometry<Spec>& geometry, const Place<Index>& at, State* windows) {
    using Width = typename Spec::Width;
    constexpr int vector = Spec::vector, stride = Width::fixed_stride;
    constexpr int lead = (vector - Width::fixed_before % vector) % vector;
    constexpr int span = lead + (Spec::run - 1) * stride + Width::fixed_extent;
    constexpr int vectors = (span + vector - 1) / vector;
    const Index origin = geometry.width.start(at.w) - lead;

    geometry.each_row(at, [&](Index tap_d, Index tap_h, Index row, bool real_row) {
        Pack<typename Spec::Source, vector> packs[vectors];
        bool real[vectors];
#pragma unroll
        for (int n = 0; n < vectors; ++n) {
            const Index w = origin + n * vector;
            const Index nearest =
                Width::clipped ? clamp<Index>(w, 0, geometry.width.length() - vector) : w;
            real[n] = real_row && nearest == w;
            packs[n] = load_pack<typename Spec::Source, vector>(
                geometry.job.source, geometry.cell_offset(at, row + nearest));
        }
#pragma unroll
        for (int n = 0; n < Spec::run; ++n) {
#pragma unroll
            for (int tap = 0; tap < Width::fixed_kernel; ++tap) {
                const int place = lead + n * stride + tap * Width::fixed_dilation;
                const auto value = packs[place / vector][place % vector];
                const Index position = geometry.position(tap_d, tap_h, tap, row + origin + place);
                windows[n] =
                    Reducer::add(geometry.job, windows[n], value, position, real[place / vector]);
            }
        }
    });
}

// Adds the cells of one window to `windows`, which has a state for each of Spec::lanes adjacent
// channels. It serves any layout.
template <class Spec, class Reducer, class Index, class State>
DEVICE void reduce_lanes(const Geometry<Spec>& geometry, const Place<Index>& at, State* windows) {
    geometry.each_tap(at, [&](Index offset, Index position, bool real) {
        const auto pack =
            load_pack<typename Spec::Source, Spec::lanes>(geometry.job.source, offset);
#pragma unroll
        for (int lane = 0; lane < Spec::lanes; ++lane) {
            windows[lane] = Reducer::add(geometry.job, windows[lane], pack[lane], position, real);
        }
    });
}

// Reduces the source's windows, and writes the target and, if there is one, the mask.
template <class Spec, class Reducer>
DEVICE void direct(const TiledJob& job) {
    using Index = typename Spec::Index;
    constexpr int count = Spec::run * Spec::lanes;  // at most one of them is above 1
    const Geometry<Spec> geometry(job);

    each_item<Index>(job.items, [&](Index item) {
        Place<Index> at = geometry.tile_at(job, item);
        at.w *= Spec::run;
        at.inner *= Spec::lanes;
        typename Reducer::State windows[count];
#pragma unroll
        for (auto& state : windows) state = Reducer::empty();
        if constexpr (Spec::vector > 1) {
            reduce_run<Spec, Reducer>(geometry, at, windows);
        } else {
            reduce_lanes<Spec, Reducer>(geometry, at, windows);
        }

        Pack<typename Spec::Target, count> results;
        Pack<typename Spec::Mask, count> winners;
#pragma unroll
        for (int n = 0; n < count; ++n) {
            results.set(n, Reducer::finish(geometry, at, windows[n]));
            if constexpr (is_present<typename Spec::Mask>) winners.set(n, windows[n].position);
            at.w += Spec::run > 1;
            at.inner += Spec::lanes > 1;
        }
        store_pack(job.target, item * count, results);
        store_pack(job.mask, item * count, winners);
    });
}
