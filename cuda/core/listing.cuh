// The windows of an axis that are listed by their bounds, which the Python layer calls Ranges.
//
// The host checks the bounds, and uploads a table of int64 for each run (launch/listed.py). It begins
// with the offset of each axis's part. A part has the starts and the stops. For a gradient, it goes
// on with the windows in the order of their starts, and the greatest stop so far in that order.
#pragma once

#include "grid.cuh"

struct Listing {
    const int64 *starts, *stops, *by_start, *reach;
    int64 count;

    // Axes are numbered from 1.
    DEVICE static Listing of(const void* table, int number, int64 count) {
        const int64* words = static_cast<const int64*>(table);
        const int64* part = words + words[number - 1];
        return {part, part + count, part + 2 * count, part + 3 * count, count};
    }

    // Calls visit(window) for the windows that hold a cell, in the order of their starts.
    template <class Visit>
    DEVICE void each_window_over(int64 cell, Visit visit) const {
        int64 place = 0;
        for (int64 end = count; place < end;) {
            const int64 middle = (place + end) / 2;
            if (reach[middle] > cell) {
                end = middle;
            } else {
                place = middle + 1;
            }
        }
        for (; place < count && starts[by_start[place]] <= cell; ++place) {
            if (stops[by_start[place]] > cell) visit(by_start[place]);
        }
    }
};
