// RoI pooling and RoIAlign.
#pragma once

#include "../core/regions.cuh"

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
