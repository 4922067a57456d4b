// The stage around a backward loop, for missing cells and edge modes. The loop gives the gradient
// of the padded input, which is then folded onto the real cells.
#pragma once

#include "../loops/loading.cuh"

// Each cell that is present adds up the places that stand for it, times any weight that it has.
// Without edge modes, the source may be the target.
template <class Spec>
DEVICE void fold(const Job& job) {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using X = typename Spec::X;
    const Geometry<Spec> geometry(job);
    const Padding<Spec> padding{geometry};
    const auto each_place = [&](int axis, Index cell, auto visit) {
        const Edge& edge = job.edges[axis];
        edge.each_place(cell, Index(0), Index(edge.places.value), [&](Index place) {
            visit(place);
            return true;
        });
    };

    each_item<Index>(job.items, [&](Index item) {
        const bool present = job.missing.is_present_value<X>(load_cell<X>(job.x, item)) &
                             job.missing.is_allowed<typename Spec::Where>(job.where, item);
        double sum = 0;
        if (present && !Spec::has_edges) {
            sum = load_cell<Source>(job.source, item);
        } else if (present) {
            const Place<Index> cell = padding.cell_at(item);
            each_place(0, cell.d, [&](Index d) {
                each_place(1, cell.h, [&](Index h) {
                    each_place(2, cell.w, [&](Index w) {
                        const Index at = padding.offset_of_place({cell.outer, d, h, w, cell.inner});
                        sum += load_cell<Source>(job.source, at);
                    });
                });
            });
        }
        if constexpr (is_present<typename Spec::Weights>) {
            const double weight = load_cell<typename Spec::Weights>(job.weights, item);
            sum = weight == 0 ? 0 : sum * weight;
        }
        store_cell<typename Spec::Target>(job.target, item, sum);
    });
}

// The place of a tap of this window that stands for the cell, or -1.
template <class Axis, class Index>
DEVICE Index tap_on(const Edge& edge, const Axis& axis, Index window, Index cell) {
    Index found = -1;
    const Index end = min(axis.stop(window), axis.length());
    edge.each_place(cell, max(axis.start(window), Index(0)), end, [&](Index place) {
        if (axis.holds(window, place)) found = place;
        return found < 0;
    });
    return found;
}

// Turns a mask's indices of real cells into indices in the padded plane. An entry that names no
// cell of its window becomes -2, for check_mask to report.
template <class Spec>
DEVICE void locate_entries(const Job& job) {
    using Index = typename Spec::Index;
    // Then the axes may have become one, but the window holds each cell at its own place.
    constexpr bool whole = Spec::Depth::absent && Spec::Height::absent &&
                           std::is_same_v<typename Spec::Width, WholeAxis<Index>>;
    const Geometry<Spec> geometry(job);
    const Edge* edges = job.edges;
    const int64 cells = edges[0].length.value * edges[1].length.value * edges[2].length.value;

    each_item<Index>(job.items, [&](Index item) {
        const auto entry = load_cell<typename Spec::Mask>(job.mask, item);
        Index index = is_index(entry, cells) ? Index(entry) : -2;
        if (index >= 0) {
            const Place<Index> window = geometry.window_at(item);
            const Place<Index> cell = Padding<Spec>{geometry}.cell_at(index * geometry.inner());
            const auto place = [&](int n, const auto& axis, Index number, Index along) {
                return whole ? along + Index(edges[n].before)
                             : tap_on(edges[n], axis, number, along);
            };
            const Index d = place(0, geometry.depth, window.d, cell.d);
            const Index h = place(1, geometry.height, window.h, cell.h);
            const Index w = place(2, geometry.width, window.w, cell.w);
            const Index row = d * Index(edges[1].places.value) + h;
            index = (d | h | w) < 0 ? -2 : row * Index(edges[2].places.value) + w;
        }
        store_cell<typename Spec::Target>(job.target, item, index);
    });
}
