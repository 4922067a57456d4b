// How threads find their work, and how they report bad input.
#pragma once

#include "cells.cuh"

constexpr int BLOCK_THREADS = 256;  // BLOCK in source.py

// Calls visit(item) for this thread's part of the items. The grid may be smaller than the work.
template <class Index, class Visit>
DEVICE void each_item(int64 items, Visit visit) {
    const Index threads = Index(gridDim.x) * Index(blockDim.x);
    Index item = Index(blockIdx.x) * Index(blockDim.x) + Index(threadIdx.x);
#pragma unroll 1
    for (; item < Index(items); item += threads) visit(item);
}

// The same for work that the threads of a block share, and that counts as BLOCK_THREADS items.
template <class Index, class Visit>
DEVICE void each_block(int64 items, Visit visit) {
    const Index blocks = Index(uint64(items) / BLOCK_THREADS);
#pragma unroll 1
    for (Index block = blockIdx.x; block < blocks; block += gridDim.x) visit(block);
}

// Division of a number that is not negative, by a multiplication and a shift (Granlund and
// Montgomery, 1994). The host computes `magic` for the width of the kernel's Index.
struct Divisor {
    int64 value;
    uint64 magic;
    int64 shift;

    DEVICE int32 quotient(int32 n) const {
        return int32((__umulhi(uint32(n), uint32(magic)) + uint32(n)) >> int(shift));
    }

    DEVICE int64 quotient(int64 n) const {
        return int64((__umul64hi(uint64(n), magic) + uint64(n)) >> int(shift));
    }

    // Gives the remainder, and leaves the quotient in n.
    template <class Index>
    DEVICE Index split(Index& n) const {
        const Index whole = n;
        n = quotient(whole);
        return whole - n * Index(value);
    }

    template <class Index>
    DEVICE Index remainder(Index n) const {
        return split(n);
    }
};

// Why a result or a weight was refused. As in pyx/core/operands.pxd, this
// is added to the offset in a fault.
constexpr int64 IS_NAN = int64(1) << 61, EQUALS_FILL = int64(2) << 61;
constexpr int64 BAD_WEIGHT = int64(3) << 61;

// The fault word starts as 0, and ends as the complement of the first offset reported.
DEVICE void report_fault(void* fault, int64 offset) {
    atomicMax(static_cast<uint64*>(fault), ~uint64(offset));
}

// Whether a mask entry of any type is -1 or a whole number below `limit`.
template <class Entry>
DEVICE bool is_index(Entry entry, int64 limit) {
    if constexpr (std::is_floating_point_v<Entry>) {
        return entry >= -1 && double(entry) < double(limit) && Entry(int64(entry)) == entry;
    } else if constexpr (std::is_signed_v<Entry>) {
        return entry >= -1 && entry < limit;
    } else {
        return uint64(entry) < uint64(limit);
    }
}
