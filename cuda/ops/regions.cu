// RoI pooling and RoIAlign, from a copy of the table of pyx/core/regions.pxd.
//
// A Spec has the type Cell, and says whether it `averages` and whether it `has_mask`. A thread
// takes Spec::lanes successive channels, which share the work of following the table.
#pragma once

#include "../core/grid.cuh"

struct Interval {
    int32 first, stop;

    DEVICE bool holds(int32 n) const { return first <= n && n < stop; }
};

struct Region {
    int32 number;
    Interval hull[2];
};

struct Tap {
    int64 cell;
    double weight;
};

// An array with the axes (N, C, H, W). Its strides count cells.
struct Planes {
    void* cells;
    int64 strides[4];

    DEVICE int64 at(int64 n, int64 channel, int64 row, int64 column) const {
        return n * strides[0] + channel * strides[1] + row * strides[2] + column * strides[3];
    }
};

struct RegionJob {
    Planes source, target, mask;
    const int32* image_starts;
    const Region* regions;
    const Interval* bins;
    const Tap* taps;
    void *fault, *sums;  // for the gradient of RoI pooling
    int64 images, channels, fill_lowest, items;
    Divisor height, width, bins_down, bins_across;
    Divisor channel_groups, strips;  // of Spec::lanes channels, and of STRIP columns

    // Those along the height come first, and then those along the width.
    DEVICE const Interval* bins_of(const Region& region) const {
        return bins + region.number * (bins_down.value + bins_across.value);
    }

    DEVICE int64 image_of(int64 place) const {
        int64 image = 0;
        for (int64 end = images; image + 1 < end;) {
            const int64 middle = (image + end) / 2;
            (image_starts[middle] <= place ? image : end) = middle;
        }
        return image;
    }
};

// One thread's channels of a plane, or of a box's bins. The last channel stands in for those after
// it.
template <class T, int LANES>
struct Channels {
    T* first;
    int64 step, row_step, column_step;
    int count;

    DEVICE Channels(const RegionJob& job, const Planes& planes, int64 n, int64 group)
        : first(static_cast<T*>(planes.cells) + planes.at(n, group * LANES, 0, 0)),
          step(planes.strides[1]),
          row_step(planes.strides[2]),
          column_step(planes.strides[3]),
          count(int(min(job.channels - group * LANES, int64(LANES)))) {}

    DEVICE Value<T> load(int lane, int64 row, int64 column) const {
        const T* const plane = first + min(lane, count - 1) * step;
        return load_cell<T>(plane, row * row_step + column * column_step);
    }

    template <class Number>
    DEVICE void store(int64 row, int64 column, const Number* values) const {
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            if (lane >= count) break;
            store_cell<T>(first + lane * step, row * row_step + column * column_step, values[lane]);
        }
    }
};

template <class Cell, int LANES>
DEVICE void average_bin(const RegionJob& job, Interval rows, Interval columns,
                        const Channels<Cell, LANES>& image, Value<Cell>* totals) {
    using Number = Value<Cell>;
    for (int32 row = rows.first; row < rows.stop; ++row) {
        const Tap down = job.taps[row];
        Number sums[LANES] = {};
        for (int32 column = columns.first; column < columns.stop; ++column) {
            const Tap across = job.taps[column];
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) {
                sums[lane] += Number(across.weight) * image.load(lane, down.cell, across.cell);
            }
        }
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) totals[lane] += Number(down.weight) * sums[lane];
    }
}

// The first cell wins a tie, and a NaN beats every number. The legacy rule starts from the lowest
// finite value instead, which no NaN beats.
template <class Cell, int LANES>
DEVICE void maximise_bin(const RegionJob& job, Interval rows, Interval columns,
                         const Channels<Cell, LANES>& image, Value<Cell>* best, int32* winners) {
    const bool is_empty = rows.first >= rows.stop || columns.first >= columns.stop;
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
        best[lane] = is_empty ? 0 : lowest<Cell>();
        winners[lane] = -1;
    }
    for (int32 row = rows.first; row < rows.stop; ++row) {
        for (int32 column = columns.first; column < columns.stop; ++column) {
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) {
                const Value<Cell> value = image.load(lane, row, column), other = best[lane];
                const bool beats = (winners[lane] < 0) | (!(value <= other) & (other == other));
                if (job.fill_lowest ? value > other : beats) {
                    best[lane] = value;
                    winners[lane] = row * int32(job.width.value) + column;
                }
            }
        }
    }
}

// A thread takes one bin.
template <class Spec>
DEVICE void pool_regions(const RegionJob& job) {
    using Cell = typename Spec::Cell;
    constexpr int lanes = Spec::lanes;
    each_item<int64>(job.items, [&](int64 rest) {
        const int64 across = job.bins_across.split(rest), down = job.bins_down.split(rest);
        const int64 group = job.channel_groups.split(rest);
        const Region& region = job.regions[rest];
        const Interval* bins = job.bins_of(region);
        const Interval rows = bins[down], columns = bins[job.bins_down.value + across];
        const Channels<Cell, lanes> image(job, job.source, job.image_of(rest), group);
        Value<Cell> results[lanes] = {};
        if constexpr (Spec::averages) {
            average_bin(job, rows, columns, image, results);
        } else {
            int32 winners[lanes];
            maximise_bin(job, rows, columns, image, results, winners);
            if constexpr (Spec::has_mask) {
                const Channels<int32, lanes> mask(job, job.mask, region.number, group);
                mask.store(down, across, winners);
            }
        }
        Channels<Cell, lanes>(job, job.target, region.number, group).store(down, across, results);
    });
}

// The weight of a row or a column of pixels in a bin of RoIAlign, which is 0 if it lies outside.
DEVICE double weight_in(const RegionJob& job, Interval bin, int32 cell) {
    double weight = 0;
    for (int32 n = bin.first; n < bin.stop; ++n) {
        if (int32(job.taps[n].cell) == cell) weight += job.taps[n].weight;
    }
    return weight;
}

// Adds what the bins of one box hand to a pixel.
template <class Cell, int LANES>
DEVICE void gather_bins(const RegionJob& job, const Region& region, int32 row, int32 column,
                        const Channels<Cell, LANES>& dy, Value<Cell>* sums) {
    using Number = Value<Cell>;
    const Interval *rows = job.bins_of(region), *columns = rows + job.bins_down.value;
    for (int32 down = 0; down < int32(job.bins_down.value); ++down) {
        const double tall = weight_in(job, rows[down], row);
        if (tall == 0) continue;
        for (int32 across = 0; across < int32(job.bins_across.value); ++across) {
            const double wide = weight_in(job, columns[across], column);
            if (wide == 0) continue;
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) {
                sums[lane] += Number(wide) * (Number(tall) * dy.load(lane, down, across));
            }
        }
    }
}

// A warp's pixels lie in a strip of so many columns, so that they meet few boxes between them.
constexpr int STRIP = 8;  // _STRIP in launch/regions.py

// A thread owns a pixel, and goes through its image's boxes in order. So the bits never vary,
// although boxes overlap.
template <class Spec>
DEVICE void align_gradient(const RegionJob& job) {
    using Cell = typename Spec::Cell;
    constexpr int lanes = Spec::lanes;
    each_item<int64>(job.items, [&](int64 item) {
        int64 image = item / STRIP;
        const int32 row = int32(job.height.split(image));
        const int64 column = job.strips.split(image) * STRIP + item % STRIP;
        const int64 group = job.channel_groups.split(image);
        if (column >= job.width.value) return;
        Value<Cell> sums[lanes] = {};
        for (int32 place = job.image_starts[image]; place < job.image_starts[image + 1]; ++place) {
            const Region region = job.regions[place];
            if (!(region.hull[0].holds(row) & region.hull[1].holds(int32(column)))) continue;
            const Channels<Cell, lanes> dy(job, job.source, region.number, group);
            gather_bins(job, region, row, int32(column), dy, sums);
        }
        Channels<Cell, lanes>(job, job.target, image, group).store(row, column, sums);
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
