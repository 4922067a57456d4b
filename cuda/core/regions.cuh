// The argument of the kernels for boxes, which holds a copy of the table of pyx/core/regions.pxd.
//
// Their Spec has the types Cell and Mask, and says whether it `averages` and whether it `has_mask`.
// Spec::lanes successive channels share the work of following the table.
#pragma once

#include "grid.cuh"

struct Interval {
    int32 first, stop;

    DEVICE bool meets(int32 start, int count) const {
        return first - count < start && start < stop;
    }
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
    Divisor channel_groups;            // of Spec::lanes channels
    Divisor tiles_down, tiles_across;  // for the gradient of RoIAlign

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
