// The argument of every window kernel, and places in its (outer, D, H, W, inner) arrays.
//
// Kernels are templates over a Spec, a struct of types and constants that the host writes for
// each launch (pypool/_backends/cuda/runtime/source.py).
#pragma once

#include "axis.cuh"
#include "edges.cuh"
#include "missing.cuh"

// Every member takes eight bytes, so that the host packs it without padding (launch/arguments.py).
struct Job {
    // The arrays. Each has its element type in the Spec, under the same name with a capital letter.
    // An array that a launch does not use is null, and its type is None.
    void* source;   // what the loop reads: the input going forward, and dy going backward
    void* target;   // what it writes: the result going forward, and dx going backward
    void* mask;     // the position of each window's winner
    void *x, *y;    // the input and the result of the forward pass, for a gradient that needs them
    void* where;    // which cells of the input are present
    void* gaps;     // written: which windows had too few present cells
    void* weights;  // of the input's cells
    void* dy;       // the gradient of the result, for a launch whose source is the input
    void* factors;  // for each window, what an earlier launch has computed from x for a gradient

    // Scratch memory, which is also null where it is not used.
    void* fault;           // one word, for report_fault (grid.cuh)
    void* earlier_states;  // what the pass before this one wrote (loops/passes.cuh)
    void* states;          // what this pass writes
    void* bounds;          // the windows that each cell won (loops/gather.cuh)
    void* last_writers;    // the last mask entry that names each cell (ops/masks.cu)
    void* sort_keys;       // for windows that do not fit in shared memory (loops/gathered.cuh)
    void* taps;            // the footprint, or the weights of the taps (taps.cuh)
    void* ranges;          // the bounds of the windows of listed axes (listing.cuh)

    uint64 key;  // of stochastic pooling's draws
    AxisNumbers depth, height, width;
    Divisor inner, plane_cells, plane_outputs;
    double divisor, p, q, keep, scale;
    double divisor_rest;  // what a whole divisor lost in being rounded to a double
    int64 fill_lowest, count_padding, ddof, root, method;
    int64 items;
    Missing missing;
    Scalar pad_value;
    Edge edges[3];  // of D, H and W as they were given, though the axes above may have become one
};

// For kernels in which a thread takes a tile of an array: the number of tiles along each axis.
struct TiledJob : Job {
    Divisor depth_tiles, height_tiles, width_tiles, inner_tiles;
};

// The coordinates of a cell, a window or a tile.
template <class Index>
struct Place {
    Index outer, d, h, w, inner;
};

// The windows of a job along its three axes. It converts between coordinates, indices in a plane
// and offsets in an array, and visits the taps of a window. What the Spec fixes is a constant here.
template <class Spec>
struct Geometry {
    using Index = typename Spec::Index;
    using At = Place<Index>;

    const Job& job;
    const typename Spec::Depth depth;
    const typename Spec::Height height;
    const typename Spec::Width width;

    DEVICE Geometry(const Job& job)
        : job(job),
          depth{job.depth, job.ranges},
          height{job.height, job.ranges},
          width{job.width, job.ranges} {}

    DEVICE Index inner() const { return Spec::has_inner ? Index(job.inner.value) : 1; }

    // Indices in a plane, in C order.
    DEVICE Index cell_index(Index d, Index h, Index w) const {
        return (d * height.length() + h) * width.length() + w;
    }

    DEVICE Index window_index(Index d, Index h, Index w) const {
        return (d * height.outputs() + h) * width.outputs() + w;
    }

    DEVICE Index tap_number(Index d, Index h, Index w) const {
        return (d * height.kernel() + h) * width.kernel() + w;
    }

    // Offsets in an array, of an index in the plane that `at` lies in.
    DEVICE Index cell_offset(const At& at, Index index) const {
        return (at.outer * Index(job.plane_cells.value) + index) * inner() + at.inner;
    }

    DEVICE Index window_offset(const At& at, Index index) const {
        return (at.outer * Index(job.plane_outputs.value) + index) * inner() + at.inner;
    }

    DEVICE Index offset_of(const At& window) const {
        return window_offset(window, window_index(window.d, window.h, window.w));
    }

    DEVICE At cell_at(Index offset) const {
        return split(offset, job.depth.length, job.height.length, job.width.length, job.inner);
    }

    DEVICE At window_at(Index offset) const {
        return split(offset, job.depth.outputs, job.height.outputs, job.width.outputs, job.inner);
    }

    DEVICE static At tile_at(const TiledJob& job, Index item) {
        return split(item, job.depth_tiles, job.height_tiles, job.width_tiles, job.inner_tiles);
    }

    DEVICE At cell_in_plane(Index index) const { return cell_at(index * inner()); }

    // What the mask holds for a cell: its tap number if the mask is compact, or else its index.
    DEVICE Index position(Index tap_d, Index tap_h, Index tap_w, Index index) const {
        return Spec::compact_mask ? tap_number(tap_d, tap_h, tap_w) : index;
    }

    // The same, from the index in the plane of one of the window's cells. It keeps -1 as it is.
    DEVICE Index position_of_index(const At& window, Index index) const {
        if (!Spec::compact_mask || index < 0) return index;
        const At cell = cell_in_plane(index);
        return tap_number(depth.over_dilation(cell.d - depth.start(window.d)),
                          height.over_dilation(cell.h - height.start(window.h)),
                          width.over_dilation(cell.w - width.start(window.w)));
    }

    // The number of a window's taps that lie on the data, or on the data and its padding.
    template <class Number>
    DEVICE Number count(const At& window, bool with_padding) const {
        return Number(depth.count(window.d, with_padding)) *
               Number(height.count(window.h, with_padding)) *
               Number(width.count(window.w, with_padding));
    }

    // Calls visit(tap_d, tap_h, index of the row's first cell, real) for each row of a window.
    template <class Visit>
    DEVICE void each_row(const At& window, Visit visit) const {
        depth.each_tap(window.d, [&](Index tap_d, Index d, bool real_d) {
            height.each_tap(window.h, [&](Index tap_h, Index h, bool real_h) {
                visit(tap_d, tap_h, cell_index(d, h, 0), real_d && real_h);
            });
        });
    }

    // Calls visit(offset, position, real) for each tap of a window, in C order.
    template <class Visit>
    DEVICE void each_tap(const At& window, Visit visit) const {
        each_row(window, [&](Index tap_d, Index tap_h, Index row, bool real_row) {
            width.each_tap(window.w, [&](Index tap_w, Index w, bool real) {
                visit(cell_offset(window, row + w), position(tap_d, tap_h, tap_w, row + w),
                      real_row && real);
            });
        });
    }

    // Gives the coordinates of offset `rest` in an array whose axes have these lengths.
    DEVICE static At split(Index rest, const Divisor& d, const Divisor& h, const Divisor& w,
                           const Divisor& inner) {
        At at;
        at.inner = Spec::has_inner ? inner.split(rest) : 0;
        at.w = Spec::Width::absent ? 0 : w.split(rest);
        at.h = Spec::Height::absent ? 0 : h.split(rest);
        at.d = Spec::Depth::absent ? 0 : d.split(rest);
        at.outer = rest;
        return at;
    }
};

// Writes keep * target + scale * gradient to N adjacent cells.
template <class T, int N, class Index, class Number>
DEVICE void store_gradient(const Job& job, Index offset, const Number* gradient) {
    Number sums[N];
#pragma unroll
    for (int n = 0; n < N; ++n) sums[n] = Number(job.scale) * gradient[n];
    if (job.keep != 0) {
        const Pack<T, N> old = load_pack<T, N>(job.target, offset);
#pragma unroll
        for (int n = 0; n < N; ++n) sums[n] += Number(job.keep) * Number(old[n]);
    }
    Pack<T, N> pack;
#pragma unroll
    for (int n = 0; n < N; ++n) pack.set(n, sums[n]);
    store_pack(job.target, offset, pack);
}
