// Kernels that follow a mask: checking it, unpooling, and the gradient of unpooling.
//
// Their atomics take a maximum of integers, which comes out the same in any order.
#pragma once

#include "../core/job.cuh"
#include "../loops/gather.cuh"

// The index in the plane that a window's mask entry names, or -1.
template <class Spec, class Index>
DEVICE Index named_cell(const Geometry<Spec>& geometry, const Place<Index>& window, Index offset) {
    using Mask = typename Spec::Mask;
    const auto entry = load_cell<Mask>(geometry.job.mask, offset);
    if constexpr (Spec::compact_mask) {
        const uint32 tap = entry, width = uint32(geometry.width.kernel());
        const uint32 height = uint32(geometry.height.kernel());
        // All ones is past the last tap. No entry can lead out of the plane, so none is checked.
        bool real = true;
        const auto cell = [&](const auto& axis, Index number, uint32 along) {
            const Range<Index> taps = axis.taps(number);
            real = real && Index(along) >= taps.first && Index(along) < taps.end;
            return real ? axis.start(number) + Index(along) * axis.dilation() : 0;
        };
        const Index d = cell(geometry.depth, window.d, tap / width / height);
        const Index h = cell(geometry.height, window.h, tap / width % height);
        const Index w = cell(geometry.width, window.w, tap % width);
        return real ? geometry.cell_index(d, h, w) : -1;
    } else {
        return is_index(entry, geometry.job.plane_cells.value) ? Index(entry) : -1;
    }
}

// Calls visit(offset of the window, window, offset of the named cell or -1).
template <class Spec, class Visit>
DEVICE void each_entry(const Geometry<Spec>& geometry, Visit visit) {
    using Index = typename Spec::Index;
    each_item<Index>(geometry.job.items, [&](Index item) {
        const Place<Index> window = geometry.window_at(item);
        const Index index = named_cell(geometry, window, item);
        visit(item, window, index < 0 ? -1 : geometry.cell_offset(window, index));
    });
}

// Each entry of an exposed mask must be -1 or lie in the plane, and if asked, in its window.
template <class Spec>
DEVICE void check_mask(const Job& job) {
    using Index = typename Spec::Index;
    const Geometry<Spec> geometry(job);
    each_item<Index>(job.items, [&](Index item) {
        const auto entry = load_cell<typename Spec::Mask>(job.mask, item);
        bool valid = is_index(entry, job.plane_cells.value);
        if (Spec::in_window && valid && Index(entry) >= 0) {
            const Place<Index> window = geometry.window_at(item);
            const Place<Index> cell = geometry.cell_in_plane(Index(entry));
            valid = geometry.depth.holds(window.d, cell.d) &&
                    geometry.height.holds(window.h, cell.h) &&
                    geometry.width.holds(window.w, cell.w);
        }
        if (!valid) report_fault(job.fault, item);
    });
}

// Finds the Bounds of each cell, so that its gradient skips the many windows that it did not win.
template <class Spec>
DEVICE void bound_winners(const Job& job) {
    using Index = typename Spec::Index;
    using Unsigned = std::make_unsigned_t<Index>;
    const Geometry<Spec> geometry(job);
    each_entry(geometry, [&](Index, const Place<Index>& window, Index cell) {
        if (cell < 0) return;
        Bounds<Index>& bounds = static_cast<Bounds<Index>*>(job.bounds)[cell];
        const auto include = [&](int n, const auto& axis, Index number) {
            if (axis.absent) return;
            atomicMax(&bounds.from_end[n], Unsigned(axis.outputs() - number));
            atomicMax(&bounds.end[n], Unsigned(number + 1));
        };
        include(0, geometry.depth, window.d);
        include(1, geometry.height, window.h);
        include(2, geometry.width, window.w);
    });
}

// Each cell's last writer is 1 + the offset of the last entry that names it, or stays 0.
template <class Spec>
DEVICE void find_last_writers(const Job& job) {
    using Index = typename Spec::Index;
    using Unsigned = std::make_unsigned_t<Index>;
    each_entry(Geometry<Spec>(job), [&](Index item, const Place<Index>&, Index cell) {
        if (cell < 0) return;
        atomicMax(static_cast<Unsigned*>(job.last_writers) + cell, Unsigned(item + 1));
    });
}

// Here and in the gradient, Target is an unsigned integer as wide as the cells, which only move.
template <class Spec>
DEVICE void unpool(const Job& job) {
    using Index = typename Spec::Index;
    using Target = typename Spec::Target;
    each_item<Index>(job.items, [&](Index cell) {
        const Index writer = load_cell<Index>(job.last_writers, cell);
        const Target value = writer ? load_cell<Target>(job.source, writer - 1) : 0;
        store_cell<Target>(job.target, cell, value);
    });
}

template <class Spec>
DEVICE void unpool_backward(const Job& job) {
    using Index = typename Spec::Index;
    using Target = typename Spec::Target;
    each_entry(Geometry<Spec>(job), [&](Index item, const Place<Index>&, Index cell) {
        const bool takes = cell >= 0 && (!Spec::last_writer ||
                                         load_cell<Index>(job.last_writers, cell) == item + 1);
        store_cell<Target>(job.target, item, takes ? load_cell<Target>(job.source, cell) : 0);
    });
}
