// The kernels that only footprints and weights of the taps need.
#pragma once

#include "../core/taps.cuh"

struct TableJob : Job {
    int64 first;  // the place of these words in the table
    uint64 words[256];
};

// Writes a part of Job::taps. It comes as the launch's argument, which a CUDA graph keeps.
template <class Spec>
DEVICE void store_taps(const TableJob& job) {
    each_item<int32>(job.items, [&](int32 item) {
        static_cast<uint64*>(job.taps)[job.first + item] = job.words[item];
    });
}

// The gradient of a sum: each cell adds up the shares of its windows, by its tap's weight in each.
template <class Spec>
DEVICE void spread(const Job& job) {
    using Index = typename Spec::Index;
    const Geometry<Spec> geometry(job);
    const auto each_window = [](const auto& axis, Index cell, auto visit) {
        const Range<Index> windows{0, axis.outputs()};
        axis.each_window_over_cell(cell, windows, [&](Index window, Index offset, bool) {
            const Index tap = axis.tap_at(offset);
            if (tap >= 0) visit(window, tap);
        });
    };

    each_item<Index>(job.items, [&](Index item) {
        const Place<Index> cell = geometry.cell_at(item);
        double sum = 0;
        each_window(geometry.depth, cell.d, [&](Index d, Index tap_d) {
            each_window(geometry.height, cell.h, [&](Index h, Index tap_h) {
                each_window(geometry.width, cell.w, [&](Index w, Index tap_w) {
                    const double weight = tap_weight(geometry, tap_d, tap_h, tap_w);
                    const Index at = geometry.window_offset(cell, geometry.window_index(d, h, w));
                    if (weight == 0) return;
                    sum += weight * load_cell<typename Spec::Source>(job.source, at);
                });
            });
        });
        store_cell<typename Spec::Target>(job.target, item, sum);
    });
}
