// The forward loop for what no reducer can do: one thread visits all of a window's cells, in C
// order and as often as it needs. An Operation has pool(window), which writes the outputs.
#pragma once

#include "../core/job.cuh"

template <class Spec>
struct Window {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;

    const Geometry<Spec>& geometry;
    const Index offset;  // of its output
    const Place<Index> at;

    // Calls visit(offset, position, value).
    template <class Visit>
    DEVICE void each_cell(Visit visit) const {
        geometry.each_tap(at, [&](Index cell, Index position, bool real) {
            if (real) visit(cell, position, load_cell<Source>(geometry.job.source, cell));
        });
    }
};

template <class Spec, class Operation>
DEVICE void per_window(const Job& job) {
    using Index = typename Spec::Index;
    const Geometry<Spec> geometry(job);
    each_item<Index>(job.items, [&](Index item) {
        Operation::pool(Window<Spec>{geometry, item, geometry.window_at(item)});
    });
}
