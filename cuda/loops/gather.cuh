// The backward loop: each thread owns a tile of the input's gradient, and gathers from the
// windows over it in C order. No two threads write one cell, so the bits never vary.
//
// A Contribution is what one window hands to its cells. It is made from (geometry, window, dy, mask
// entry, y, factor). Its add_to(sum, job, x, position) adds one cell's part to a sum of type Total.
#pragma once

#include "../core/job.cuh"

struct GatherJob : TiledJob {
    int64 planes;
};

// Along each axis, the windows from the first to the last whose mask entry names a cell. Both
// numbers grow from 0 by atomicMax (ops/masks.cu), so the first is counted from the far end.
template <class Index>
struct Bounds {
    std::make_unsigned_t<Index> from_end[3], end[3];
};

// A tile size of 0 stands for one cell whose windows are found at run time.
template <class Spec, int AXIS, int TILE, class Axis, class Index, class Visit>
DEVICE void each_window(const Job& job, const Axis& axis, Index item, Index tile, Visit visit) {
    if constexpr (TILE > 0) {
        axis.template each_window_over_tile<TILE>(tile, visit);
    } else if constexpr (Spec::bounded) {
        const Bounds<Index>& bounds = static_cast<const Bounds<Index>*>(job.bounds)[item];
        const Index first = axis.outputs() - Index(bounds.from_end[AXIS]);
        axis.each_window_over_cell(tile, {first, Index(bounds.end[AXIS])}, visit);
    } else {
        axis.each_window_over_cell(tile, {0, axis.outputs()}, visit);
    }
}

// The gradient of one thread's cells. Only constants index its arrays, so they stay in registers.
template <class Spec, class Contribution, class Total>
struct Tile {
    using Index = typename Spec::Index;
    using Target = typename Spec::Target;
    static constexpr int depth = Spec::tile_depth ? Spec::tile_depth : 1;
    static constexpr int height = Spec::tile_height ? Spec::tile_height : 1;
    static constexpr int width = Spec::tile_width ? Spec::tile_width : 1;
    static constexpr int lanes = Spec::lanes, cells = depth * height * width;

    const Geometry<Spec>& geometry;
    const Place<Index> corner;
    Total sums[cells * lanes] = {};
    Pack<typename Spec::X, lanes> x[cells] = {};

    DEVICE Tile(const Geometry<Spec>& geometry, const Place<Index>& at)
        : geometry(geometry),
          corner{at.outer, at.d * depth, at.h * height, at.w * width, at.inner * lanes} {
        each_cell([&](int cell, int d, int h, int w) {
            if (is_real(d, h, w)) {
                x[cell] = load_pack<typename Spec::X, lanes>(geometry.job.x, offset(d, h, w));
            }
        });
    }

    // `from_start` is how far the tile's corner lies from the window's start.
    DEVICE void add(const Place<Index>& window, const Place<Index>& from_start, bool real) {
        const Job& job = geometry.job;
        const Index at =
            geometry.window_offset(corner, geometry.window_index(window.d, window.h, window.w));
        const auto dy = load_pack<typename Spec::Source, lanes>(job.source, at);
        const auto mask = load_pack<typename Spec::Mask, lanes>(job.mask, at);
        const auto y = load_pack<typename Spec::Y, lanes>(job.y, at);
        const auto factors = load_pack<typename Spec::Factors, lanes>(job.factors, at);
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane) {
            const Contribution contribution(geometry, window, dy[lane], mask[lane], y[lane],
                                            factors[lane]);
            each_cell([&](int cell, int d, int h, int w) {
                const Index tap_d = geometry.depth.tap_at(from_start.d + d);
                const Index tap_h = geometry.height.tap_at(from_start.h + h);
                const Index tap_w = geometry.width.tap_at(from_start.w + w);
                if (real && tap_d >= 0 && tap_h >= 0 && tap_w >= 0) {
                    const Index position = geometry.position(tap_d, tap_h, tap_w, index(d, h, w));
                    contribution.add_to(sums[cell * lanes + lane], job, x[cell][lane], position);
                }
            });
        }
    }

    // Spec::vector cells of a row go out together. It divides the row's length and the tile's.
    DEVICE void store() const {
        each_cell([&](int cell, int d, int h, int w) {
            if (w % Spec::vector == 0 && is_real(d, h, w)) {
                store_gradient<Target, Spec::vector * lanes>(geometry.job, offset(d, h, w),
                                                             sums + cell * lanes);
            }
        });
    }

    template <class Visit>
    DEVICE static void each_cell(Visit visit) {
#pragma unroll
        for (int cell = 0; cell < cells; ++cell) {
            visit(cell, cell / (height * width), cell / width % height, cell % width);
        }
    }

    // A tile may reach past the end of an axis, but its corner does not.
    DEVICE bool is_real(int d, int h, int w) const {
        return (d == 0 || corner.d + d < geometry.depth.length()) &&
               (h == 0 || corner.h + h < geometry.height.length()) &&
               (w == 0 || corner.w + w < geometry.width.length());
    }

    DEVICE Index index(int d, int h, int w) const {
        return geometry.cell_index(corner.d + d, corner.h + h, corner.w + w);
    }

    DEVICE Index offset(int d, int h, int w) const {
        return geometry.cell_offset(corner, index(d, h, w));
    }
};

// The tiles at one place in COUNT successive planes. They lie under the same windows, so a thread
// that takes them all finds those windows once. The last plane stands in for those after it.
template <class Tile, int COUNT>
struct Stack {
    using Index = typename Tile::Index;

    Tile own;
    Stack<Tile, COUNT - 1> rest;

    template <class Geometry>
    DEVICE Stack(const Geometry& geometry, const Place<Index>& at, Index last_plane)
        : own(geometry, at),
          rest(geometry, Place<Index>{min(at.outer + 1, last_plane), at.d, at.h, at.w, at.inner},
               last_plane) {}

    DEVICE void add(const Place<Index>& window, const Place<Index>& from_start, bool real) {
        own.add(window, from_start, real);
        rest.add(window, from_start, real);
    }

    DEVICE void store(Index last_plane) const {
        own.store();
        if (own.corner.outer < last_plane) rest.store(last_plane);
    }
};

template <class Tile>
struct Stack<Tile, 1> : Tile {
    template <class Geometry, class Index>
    DEVICE Stack(const Geometry& geometry, const Place<Index>& at, Index) : Tile(geometry, at) {}

    DEVICE void store(typename Tile::Index) const { Tile::store(); }
};

template <class Spec, class Contribution, class Total = Real<typename Spec::Target>>
DEVICE void gather(const GatherJob& job) {
    using Index = typename Spec::Index;
    const Geometry<Spec> geometry(job);
    const Index last_plane = Index(job.planes) - 1;

    each_item<Index>(job.items, [&](Index item) {
        Place<Index> at = geometry.tile_at(job, item);
        at.outer *= Spec::planes;
        Stack<Tile<Spec, Contribution, Total>, Spec::planes> tiles(geometry, at, last_plane);
        each_window<Spec, 0, Spec::tile_depth>(
            job, geometry.depth, item, at.d, [&](Index d, Index offset_d, bool real_d) {
                each_window<Spec, 1, Spec::tile_height>(
                    job, geometry.height, item, at.h, [&](Index h, Index offset_h, bool real_h) {
                        each_window<Spec, 2, Spec::tile_width>(
                            job, geometry.width, item, at.w,
                            [&](Index w, Index offset_w, bool real) {
                                tiles.add({0, d, h, w, 0}, {0, offset_d, offset_h, offset_w, 0},
                                          real_d && real_h && real);
                            });
                    });
            });
        tiles.store(last_plane);
    });
}
