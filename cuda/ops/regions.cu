// RoI pooling and RoIAlign, from a copy of the table of pyx/core/regions.pxd.
//
// A Spec has the type Cell, and says whether it `averages` and whether it `has_mask`.
#pragma once

#include "../core/grid.cuh"

struct Interval {
    int32 first, stop;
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
    void *fault, *sums;  // for a gradient
    int64 images, channels, height, width, bins_down, bins_across, fill_lowest, items;

    // Those along the height come first, and then those along the width.
    DEVICE const Interval* bins_of(const Region& region) const {
        return bins + region.number * (bins_down + bins_across);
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

// Gives the remainder of a division, and leaves the quotient in `rest`.
DEVICE int64 next_digit(int64& rest, int64 base) {
    const int64 digit = rest % base;
    rest /= base;
    return digit;
}

template <class Number, class Load>
DEVICE Number average_of(const RegionJob& job, Interval rows, Interval columns, Load load) {
    Number total = 0;
    for (int32 row = rows.first; row < rows.stop; ++row) {
        Number across = 0;
        for (int32 column = columns.first; column < columns.stop; ++column) {
            const Tap tap = job.taps[column];
            across += Number(tap.weight) * load(job.taps[row].cell, tap.cell);
        }
        total += Number(job.taps[row].weight) * across;
    }
    return total;
}

// The first cell wins a tie, and a NaN beats every number. The legacy rule starts from the lowest
// finite value instead, which no NaN beats.
template <class Cell, class Load>
DEVICE Value<Cell> maximum_of(const RegionJob& job, Interval rows, Interval columns, Load load,
                              int64& winner) {
    if (rows.first >= rows.stop || columns.first >= columns.stop) return 0;
    Value<Cell> best = lowest<Cell>();
    for (int64 row = rows.first; row < rows.stop; ++row) {
        for (int64 column = columns.first; column < columns.stop; ++column) {
            const Value<Cell> value = load(row, column);
            const bool beats = winner < 0 || (!(value <= best) && best == best);
            if (job.fill_lowest ? value > best : beats) {
                best = value;
                winner = row * job.width + column;
            }
        }
    }
    return best;
}

// A thread takes one bin of one channel.
template <class Spec>
DEVICE void pool_regions(const RegionJob& job) {
    using Cell = typename Spec::Cell;
    each_item<int64>(job.items, [&](int64 rest) {
        const int64 across = next_digit(rest, job.bins_across);
        const int64 down = next_digit(rest, job.bins_down);
        const int64 channel = next_digit(rest, job.channels), image = job.image_of(rest);
        const Region& region = job.regions[rest];
        const Interval* bins = job.bins_of(region);
        const Interval rows = bins[down], columns = bins[job.bins_down + across];
        const auto load = [&](int64 row, int64 column) {
            return load_cell<Cell>(job.source.cells, job.source.at(image, channel, row, column));
        };
        int64 winner = -1;
        const Value<Cell> result = Spec::averages
                                       ? average_of<Value<Cell>>(job, rows, columns, load)
                                       : maximum_of<Cell>(job, rows, columns, load, winner);
        const auto at = [&](const Planes& of) { return of.at(region.number, channel, down, across); };
        store_cell<Cell>(job.target.cells, at(job.target), result);
        if (Spec::has_mask) store_cell<int32>(job.mask.cells, at(job.mask), winner);
    });
}

// Adds what the bins of RoIAlign hand to one row of pixels.
template <class Number, class Load>
DEVICE void spread_bins(const RegionJob& job, const Region& region, int64 row, Load dy,
                        Number* sums) {
    if (row < region.hull[0].first || row >= region.hull[0].stop) return;
    const Interval *rows = job.bins_of(region), *columns = rows + job.bins_down;
    for (int64 down = 0; down < job.bins_down; ++down) {
        for (int32 tap = rows[down].first; tap < rows[down].stop; ++tap) {
            if (job.taps[tap].cell != row) continue;
            for (int64 across = 0; across < job.bins_across; ++across) {
                const Number share = Number(job.taps[tap].weight) * dy(down, across);
                for (int32 n = columns[across].first; n < columns[across].stop; ++n) {
                    sums[job.taps[n].cell] += Number(job.taps[n].weight) * share;
                }
            }
        }
    }
}

// Adds the dy of those bins of RoI pooling whose winners lie in one row of pixels. A bad entry of the
// mask is reported by its position, were the mask channels-last.
template <class Spec, class Number, class Load>
DEVICE void route_bins(const RegionJob& job, const Region& region, int64 channel, int64 row,
                       Load dy, Number* sums) {
    for (int64 down = 0; down < job.bins_down; ++down) {
        for (int64 across = 0; across < job.bins_across; ++across) {
            const int64 at = job.mask.at(region.number, channel, down, across);
            const auto entry = load_cell<typename Spec::Mask>(job.mask.cells, at);
            if (!is_index(entry, job.height * job.width)) {
                const int64 bin = (region.number * job.bins_down + down) * job.bins_across + across;
                report_fault(job.fault, bin * job.channels + channel);
            } else if (const int64 column = int64(entry) - row * job.width;
                       0 <= column && column < job.width) {
                sums[column] += dy(down, across);
            }
        }
    }
}

// A thread owns one row of one plane, and goes through its image's regions in order. So the bits
// never vary, although boxes overlap.
template <class Spec>
DEVICE void regions_gradient(const RegionJob& job) {
    using Cell = typename Spec::Cell;
    each_item<int64>(job.items, [&](int64 item) {
        Value<Cell>* sums = static_cast<Value<Cell>*>(job.sums) + item * job.width;
        int64 image = item;
        const int64 row = next_digit(image, job.height), channel = next_digit(image, job.channels);
        for (int64 column = 0; column < job.width; ++column) sums[column] = 0;
        for (int32 place = job.image_starts[image]; place < job.image_starts[image + 1]; ++place) {
            const Region& region = job.regions[place];
            const auto dy = [&](int64 down, int64 across) {
                const int64 at = job.source.at(region.number, channel, down, across);
                return load_cell<Cell>(job.source.cells, at);
            };
            if constexpr (Spec::averages) {
                spread_bins(job, region, row, dy, sums);
            } else {
                route_bins<Spec>(job, region, channel, row, dy, sums);
            }
        }
        for (int64 column = 0; column < job.width; ++column) {
            const int64 at = job.target.at(image, channel, row, column);
            store_cell<Cell>(job.target.cells, at, sums[column]);
        }
    });
}
