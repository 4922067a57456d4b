// The gradients of RoIAlign and RoI pooling. Neither adds with atomic operations.
#pragma once

#include "../core/exchange.cuh"
#include "../core/regions.cuh"

template <class Visit>
DEVICE void each_bit(uint32 bits, Visit visit) {
    for (; bits; bits &= bits - 1) visit(__ffs(bits) - 1);
}

// A warp weighs so many bins along each axis at once, with one bin for each thread.
constexpr int GROUP = WARP / 2;

// The gradient of a tile of pixels in 32 channels. A warp owns it, and each thread has one channel,
// so all threads follow the same boxes and bins.
template <class Spec>
struct GradientTile {
    using Cell = typename Spec::Cell;
    using Number = Value<Cell>;
    static constexpr int height = Spec::tile_height, width = Spec::tile_width;
    static_assert(height <= width);
    using Line = Pack<Number, width>;  // a number for each column of the tile, or for each row

    const RegionJob& job;
    Line* const lines;  // in shared memory, one for each thread of the warp
    const int lane;
    const int64 first_channel;
    const int32 top, left;
    Line sums[height] = {};

    DEVICE bool meets(const Region& region) const {
        return region.hull[0].meets(top, height) & region.hull[1].meets(left, width);
    }

    DEVICE void add_box(const Region& region) {
        const int64 channel = min(first_channel + lane, job.channels - 1);
        const Channels<Cell, 1> dy(job, job.source, region.number, channel);
        for (int32 down = 0; down < int32(job.bins_down.value); down += GROUP) {
            for (int32 across = 0; across < int32(job.bins_across.value); across += GROUP) {
                const uint32 touching = __ballot_sync(~0u, weigh_bin(region, down, across));
                __syncwarp();
                each_bit(touching & ((1u << GROUP) - 1), [&](int row) {
                    Line along_row = {};
                    each_bit(touching >> GROUP, [&](int column) {
                        const Number term = dy.load(0, down + row, across + column);
                        add_weighted(along_row, lines[GROUP + column], term);
                    });
                    add_to_rows(along_row, lines[row]);
                });
                __syncwarp();
            }
        }
    }

    // Writes the weights of the tile's pixels in this thread's bin, and says whether it has any.
    // Half of the warp has the bins from `down` on, and the rest has those from `across` on.
    DEVICE bool weigh_bin(const Region& region, int32 down, int32 across) const {
        const bool is_row = lane < GROUP;
        const int32 bin = (is_row ? down : across) + lane % GROUP, first = is_row ? top : left;
        if (bin >= (is_row ? job.bins_down : job.bins_across).value) return false;
        const Interval taps = job.bins_of(region)[bin + (is_row ? 0 : job.bins_down.value)];
        bool touches = false;
        lines[lane] = {};
        for (int32 n = taps.first; n < taps.stop; ++n) {
            const int32 place = int32(job.taps[n].cell) - first;
            if (place < 0 || place >= (is_row ? height : width)) continue;
            lines[lane].cells[place] = Number(job.taps[n].weight);
            touches = true;
        }
        return touches;
    }

    // A weight of 0 adds nothing, even if the term is not finite.
    DEVICE static void add_weighted(Line& totals, const Line weights, Number term) {
#pragma unroll
        for (int n = 0; n < width; ++n) {
            if (weights[n] != 0) totals.cells[n] += weights[n] * term;
        }
    }

    DEVICE void add_to_rows(const Line& terms, const Line weights) {
#pragma unroll
        for (int row = 0; row < height; ++row) {
            if (weights[row] == 0) continue;
#pragma unroll
            for (int n = 0; n < width; ++n) sums[row].cells[n] += weights[row] * terms[n];
        }
    }

    // Each row goes through shared memory, so that neighbouring threads store neighbouring cells.
    DEVICE void store(int64 image) const {
        const bool is_channels_last = job.target.strides[1] == 1;
#pragma unroll
        for (int row = 0; row < height; ++row) {
            if (row >= job.height.value - top) break;
            lines[lane] = sums[row];
            __syncwarp();
            for (int n = lane; n < WARP * width; n += WARP) {
                const int owner = is_channels_last ? lane : n / width;
                const int place = is_channels_last ? n / WARP : n % width;
                const int64 channel = first_channel + owner, column = int64(left) + place;
                if (channel >= job.channels || column >= job.width.value) continue;
                const int64 at = job.target.at(image, channel, top + row, column);
                store_cell<Cell>(job.target.cells, at, lines[owner][place]);
            }
            __syncwarp();
        }
    }
};

// A warp goes through its image's boxes in order. So the bits never vary, although boxes overlap.
template <class Spec>
DEVICE void align_gradient(const RegionJob& job) {
    using Tile = GradientTile<Spec>;
    __shared__ typename Tile::Line lines[BLOCK_THREADS];
    const int lane = threadIdx.x % WARP;
    each_item<int64>(job.items, [&](int64 item) {
        int64 image = item / WARP;
        const int64 first_channel = job.channel_groups.split(image) * WARP;
        const int32 left = int32(job.tiles_across.split(image)) * Tile::width;
        const int32 top = int32(job.tiles_down.split(image)) * Tile::height;
        Tile tile{job, lines + (threadIdx.x - lane), lane, first_channel, top, left};
        const int64 end = job.image_starts[image + 1];
        for (int64 first = job.image_starts[image]; first < end; first += WARP) {
            const bool meets = first + lane < end && tile.meets(job.regions[first + lane]);
            const uint32 meeting = __ballot_sync(~0u, meets);
            each_bit(meeting, [&](int n) { tile.add_box(job.regions[first + n]); });
        }
        tile.store(image);
    });
}

constexpr int CLAIMS = 4096;

// Each thread of a block adds a term to the sum of a pixel, unless that is -1. Threads that name
// one pixel take turns in the order of their numbers. The `claims` are 0 before and after.
template <class Number>
DEVICE void add_in_turns(Number* sums, int32 pixel, Number term, uint32* claims) {
    uint32& claim = claims[pixel & (CLAIMS - 1)];
    const uint32 priority = BLOCK_THREADS - threadIdx.x;
    for (bool waits = pixel >= 0; __syncthreads_or(waits);) {
        if (waits) atomicMax(&claim, priority);
        __syncthreads();
        const bool has_turn = waits && claim == priority;
        __syncthreads();
        if (has_turn) {
            sums[pixel] += term;
            claim = 0;
            waits = false;
        }
    }
}

// A block owns a plane, and goes through the bins of its image's boxes in order. A bad entry of the
// mask is reported by its position, were the mask channels-last.
template <class Spec>
DEVICE void pool_gradient(const RegionJob& job) {
    using Cell = typename Spec::Cell;
    __shared__ uint32 claims[CLAIMS];
    const int64 pixels = job.height.value * job.width.value;
    const int64 bins = job.bins_down.value * job.bins_across.value;
    for (int n = threadIdx.x; n < CLAIMS; n += BLOCK_THREADS) claims[n] = 0;

    each_block<int64>(job.items, [&](int64 image) {
        Value<Cell>* const sums = static_cast<Value<Cell>*>(job.sums) + image * pixels;
        const int64 channel = job.channel_groups.split(image);
        for (int64 pixel = threadIdx.x; pixel < pixels; pixel += BLOCK_THREADS) sums[pixel] = 0;
        const int64 end = job.image_starts[image + 1] * bins;
        for (int64 first = job.image_starts[image] * bins; first < end; first += BLOCK_THREADS) {
            int64 place = min(first + threadIdx.x, end - 1);
            const int64 across = job.bins_across.split(place), down = job.bins_down.split(place);
            const int64 number = job.regions[place].number;
            const auto at = [&](const Planes& of) { return of.at(number, channel, down, across); };
            const auto entry = load_cell<typename Spec::Mask>(job.mask.cells, at(job.mask));
            const bool valid = is_index(entry, pixels);
            if (!valid) {
                const int64 bin = number * bins + down * job.bins_across.value + across;
                report_fault(job.fault, bin * job.channels + channel);
            }
            const int32 pixel = valid && first + threadIdx.x < end ? int32(entry) : -1;
            add_in_turns(sums, pixel, load_cell<Cell>(job.source.cells, at(job.source)), claims);
        }
        for (int64 pixel = threadIdx.x; pixel < pixels; pixel += BLOCK_THREADS) {
            int64 row = pixel;
            const int64 column = job.width.split(row);
            const int64 at = job.target.at(image, channel, row, column);
            store_cell<Cell>(job.target.cells, at, sums[pixel]);
        }
    });
}
