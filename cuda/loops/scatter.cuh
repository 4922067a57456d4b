// The gradient of max pooling where many windows lie over a cell, in two dimensions.
//
// A thread owns a tile of cells, whose sums lie in shared memory. It goes through the windows over
// the tile in C order, and adds those that it has won. So it looks at a window once, where `gather`
// would look once for each cell, and still no two threads write one sum. The mask is compact.
// The number of channels is a constant, Spec::inner, so that a load needs no address of its own.
#pragma once

#include "../core/job.cuh"
#include "../core/shared_buffer.cuh"

struct ScatterJob : BandsJob {
    int64 rows, columns;  // of a tile
};

// The cells of a tile along one axis, and the windows over them.
template <class Index>
struct Side {
    Index first, size;
    Range<Index> windows;

    template <class Axis>
    DEVICE Side(const Axis& axis, Index tile, int64 most)
        : first(tile * Index(most)),
          size(min(Index(most), axis.length() - first)),
          windows{min(axis.windows_spanning(first).first, axis.outputs()),
                  min(axis.windows_spanning(first + size - 1).end, axis.outputs())} {}
};

// The sums of a tile: an address in shared memory, and the bytes from one to the next.
struct Sums {
    int address, row_step, column_step;
};

// A row of the windows over a tile. They are taken in batches, whose loads are in flight together.
template <class Spec>
struct WindowRow {
    using Source = typename Spec::Source;
    using Mask = typename Spec::Mask;
    static constexpr int wide = Spec::Width::fixed_kernel, stride = Spec::Width::fixed_stride;
    static constexpr int largest_batch = Spec::buffered ? 4 : 8;
    static constexpr bool in_words = Spec::buffered && sizeof(Mask) == 1;

    const Source* dy;
    const Mask* mask;
    int top, left;         // where the next window starts, from the tile's corner
    uint32 rows, columns;  // of the tile, down to the windows' last row

    // Adds the gradients of the next `count` windows to the sums of those winners that lie in the
    // tile.
    DEVICE void add(int count, const Sums& sums) {
        // The entries of a batch lie in two aligned words, of which one is the next batch's too.
        const int skew = in_words ? ptx::shared_address(mask) & 3 : 0;
        uint32 word = in_words ? load_cell<uint32>(mask - skew, 0) : 0;
#pragma unroll 1
        for (; count >= largest_batch; count -= largest_batch) {
            if constexpr (in_words) {
                const uint32 next = load_cell<uint32>(mask - skew, 1);
                const uint32 entries = __funnelshift_r(word, next, 8 * skew);
                word = next;
                add_batch<4>(sums, [&](int n) { return __byte_perm(entries, 0, 0x4440 + n); });
            } else {
                add_batch<largest_batch>(sums);
            }
        }
        if (largest_batch > 4 && count & 4) add_batch<4>(sums);
        if (count & 2) add_batch<2>(sums);
        if (count & 1) add_batch<1>(sums);
    }

    template <int BATCH>
    DEVICE void add_batch(const Sums& sums) {
        add_batch<BATCH>(sums, [&](int n) { return mask[n * Spec::inner]; });
    }

    template <int BATCH, class Entry>
    DEVICE void add_batch(const Sums& sums, Entry entry_of) {
        const int shift = ptx::opaque(left + top * wide);
        bool won[BATCH];
        int addresses[BATCH];
        Source gradients[BATCH];
#pragma unroll
        for (int n = 0; n < BATCH; ++n) {
            // The product divides a tap by `wide`. An entry that is no tap lies below the window.
            const int entry = entry_of(n), row = (entry * (65535 / wide + 1) + top * 65536) >> 16;
            const int column = entry + shift + n * stride - row * wide;
            won[n] = (uint32(row) < rows) & (uint32(column) < columns);
            addresses[n] =
                row * sums.row_step + ptx::opaque(column * sums.column_step + sums.address);
            // From shared memory, fewer loads meet in a bank. From global memory, none waits.
            gradients[n] = won[n] || !Spec::buffered ? dy[n * Spec::inner] : Source{};
        }
#pragma unroll
        for (int n = 0; n < BATCH; ++n) ptx::add_if(won[n], addresses[n], value_of(gradients[n]));
        dy += BATCH * Spec::inner;
        mask += BATCH * Spec::inner;
        left += BATCH * stride;
    }
};

// Adds the gradients of all windows over a tile to its sums. `dy` and `mask` point at the tile's
// first window, and `first_sum` at its first cell. The steps count floats.
template <class Spec, class Index>
DEVICE void add_windows(const Geometry<Spec>& geometry, const Side<Index>& down,
                        const Side<Index>& across, const typename Spec::Source* dy,
                        const typename Spec::Mask* mask, float* first_sum, int row_step,
                        int column_step) {
    const int count = ptx::opaque(int(across.windows.end - across.windows.first));
    const int left = ptx::opaque(int(geometry.width.start(across.windows.first) - across.first));
    const Sums sums{ptx::shared_address(first_sum), ptx::opaque(4 * row_step), 4 * column_step};
#pragma unroll 1
    for (Index h = down.windows.first; h < down.windows.end; ++h) {
        const int top = int(geometry.height.start(h) - down.first);
        const uint32 rows = min(int(down.size), top + Spec::Height::fixed_kernel);
        WindowRow<Spec>{dy, mask, top, left, rows, uint32(across.size)}.add(count, sums);
        dy += geometry.width.outputs() * Spec::inner;
        mask += geometry.width.outputs() * Spec::inner;
    }
}

// Channels last: neighbouring threads take the same tile of neighbouring channels. Only
// Spec::owners threads of a block work, since larger tiles share fewer windows.
template <class Spec>
DEVICE void scatter(const ScatterJob& job) {
    using Index = typename Spec::Index;
    constexpr int owners = Spec::owners;
    __shared__ float all_sums[Spec::target_capacity];
    if (threadIdx.x >= owners) return;
    float* const sums = all_sums + threadIdx.x;  // each thread keeps to one bank
    const Geometry<Spec> geometry(job);
    const Index tiles = Index(job.bands * job.width_tiles.value * job.inner_tiles.value);

    each_item<Index>(job.items, [&](Index thread) {
        const Index item = thread / BLOCK_THREADS * owners + threadIdx.x;
        if (item >= tiles) return;
        const Place<Index> at = geometry.tile_at(job, item);
        const Side<Index> down(geometry.height, at.h, job.rows);
        const Side<Index> across(geometry.width, at.w, job.columns);
        const int rows = int(down.size), columns = int(across.size);
        for (int n = 0; n < rows * columns; ++n) sums[n * owners] = 0;
        const Index window = geometry.window_index(0, down.windows.first, across.windows.first);
        const Index first = geometry.window_offset(at, window);
        add_windows(geometry, down, across,
                    static_cast<const typename Spec::Source*>(job.source) + first,
                    static_cast<const typename Spec::Mask*>(job.mask) + first, sums,
                    columns * owners, owners);
#pragma unroll 1
        for (int h = 0; h < rows; ++h) {
            const Index row =
                geometry.cell_offset(at, geometry.cell_index(0, down.first + h, across.first));
#pragma unroll 4
            for (int w = 0; w < columns; ++w) {
                const float sum = sums[(h * columns + w) * owners];
                store_cell<typename Spec::Target>(job.target, row + w * Index(Spec::inner), sum);
            }
        }
    });
}

// Channels first: a block copies dy and the mask of successive bands of tiles to shared memory,
// adds up the gradient there, and copies it to the target.
template <class Spec>
DEVICE void buffered_scatter(const ScatterJob& job) {
    using Index = typename Spec::Index;
    __shared__ SharedBuffer<typename Spec::Source, Spec::source_capacity> dy;
    __shared__ SharedBuffer<typename Spec::Mask, Spec::source_capacity> mask;
    __shared__ SharedBuffer<float, Spec::target_capacity> sums;
    const Geometry<Spec> geometry(job);
    const Index width = geometry.width.length(), outputs = geometry.width.outputs();

    each_bands<Index>(job, [&](const Bands<Index>& bands) {
        const Side<Index> top(geometry.height, bands.first.h, job.rows);
        const Side<Index> bottom(geometry.height, bands.last.h, job.rows);
        const Run<Index> read =
            bands.run(geometry.height.outputs(), outputs, top.windows.first, bottom.windows.end);
        const Run<Index> written =
            bands.run(geometry.height.length(), width, top.first, bottom.first + bottom.size);
        dy.load(job.source, read);
        mask.load(job.mask, read);
        sums.clear();
        await_buffers();
        bands.each_tile([&](Index item) {
            const Place<Index> at = geometry.tile_at(job, item);
            const Side<Index> down(geometry.height, at.h, job.rows);
            const Side<Index> across(geometry.width, at.w, job.columns);
            const Index window = geometry.window_index(0, down.windows.first, across.windows.first);
            const int first = int(geometry.window_offset(at, window) - read.origin());
            const Index cell =
                geometry.cell_offset(at, geometry.cell_index(0, down.first, across.first));
            add_windows(geometry, down, across, dy.cells() + first, mask.cells() + first,
                        sums.cells() + int(cell - written.origin()), int(width), 1);
        });
        __syncthreads();
        sums.template store<typename Spec::Target>(job.target, written);
        __syncthreads();
    });
}
