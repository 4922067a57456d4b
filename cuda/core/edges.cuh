// Edge modes: which cell the padding stands for, as in numpy.pad.
//
// The loops see the padding of an edge mode as cells of a longer axis. A place counts along that.
#pragma once

#include "grid.cuh"

enum PadMode { NO_PAD_MODE, CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP };

constexpr int PAD_VALUE = -1;  // in place of a cell

struct Edge {
    Divisor places, length;
    Divisor period;  // of the modes after EDGE, and otherwise 1
    int64 before, pad_mode;

    // Gives the cell that a place stands for, or PAD_VALUE. It has no branch, which would hold back
    // the loads that follow.
    template <class Index>
    DEVICE Index cell_at(Index place) const {
        const Index cell = place - Index(before), phase = phase_of(cell);
        const Index mirrored = Index(period.value) - phase - (pad_mode != REFLECT);
        const Index periodic = phase < Index(length.value) ? phase : mirrored;
        const Index nearest = clamp<Index>(cell, 0, Index(length.value) - 1);
        const Index outside = pad_mode == CONSTANT && nearest != cell ? PAD_VALUE : nearest;
        return pad_mode > EDGE ? periodic : outside;
    }

    // Calls visit(place) for the places from `first` to `end` that stand for a cell, until it
    // gives false.
    template <class Index, class Visit>
    DEVICE void each_place(Index cell, Index first, Index end, Visit visit) const {
        const Index own = cell + Index(before), cells = Index(length.value);
        const bool periodic = pad_mode > EDGE, repeats = pad_mode == EDGE;
        const bool is_end = cell == 0 || cell == cells - 1;
        const bool has_mirror = pad_mode == SYMMETRIC || (pad_mode == REFLECT && !is_end);
        if (!periodic && !(repeats && cell == 0)) first = max(first, own);
        if (!periodic && !(repeats && cell == cells - 1)) end = min(end, own + 1);
#pragma unroll 1
        for (int mirrored = 0; mirrored <= has_mirror; ++mirrored) {
            const Index image = mirrored ? Index(before) - cell - (pad_mode == SYMMETRIC) : own;
            // A period may be twice as long as anything that Index is sure to hold.
#pragma unroll 1
            for (int64 place = int64(first) + phase_of(image - first); place < end;
                 place += period.value) {
                if (!visit(Index(place))) return;
            }
        }
    }

    // The remainder of any n modulo the period.
    template <class Index>
    DEVICE Index phase_of(Index n) const {
        const Index turn = period.remainder(n < 0 ? -1 - n : n);
        return n < 0 ? Index(period.value) - 1 - turn : turn;
    }
};
