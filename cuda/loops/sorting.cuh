// What the loops for quantiles and modes share. They sort the keys of each window, and hand an
// operation's `finish` a Sorted: its `count` of present cells, [rank], and each(visit) over those.
//
// The network is Batcher's bitonic sort, in the form whose comparisons all put the lesser key
// first. So no data makes it slower, and comparisons past the last key can be left out.
#pragma once

#include "../core/keys.cuh"
#include "loading.cuh"

// Merging runs into ones of 2^merge keys takes the steps merge - 1 down to 0. Each key whose bit
// `step` is clear is compared with its partner.
DEVICE constexpr int partner_of(int slot, int merge, int step) {
    return slot ^ (step == merge - 1 ? (1 << merge) - 1 : 1 << step);
}

template <class Key>
DEVICE void put_in_order(Key& first, Key& second) {
    const Key a = first, b = second;
    first = b < a ? b : a;
    second = b < a ? a : b;
}

// All threads of a block sort so many keys together, in runs of 2^merges. It waits for the block
// both before and after.
template <class Key>
DEVICE void sort_together(Key* keys, int count, int merges) {
    __syncthreads();
    for (int merge = 1; merge <= merges; ++merge) {
        for (int step = merge - 1; step >= 0; --step) {
            for (int first = 0; first < count / 2; first += BLOCK_THREADS) {
                const int pair = first + threadIdx.x, slot = pair + (pair >> step << step);
                if (slot < count) put_in_order(keys[slot], keys[partner_of(slot, merge, step)]);
            }
            __syncthreads();
        }
    }
}

// Whether a cell from a Loader is present.
template <class Spec, class Cell>
DEVICE bool counts(const Job& job, const Cell& cell) {
    using Source = typename Spec::Source;
    return cell.allowed & (!Spec::tests_values || job.missing.is_present_value<Source>(cell.value));
}

// Its sort key. A missing cell gets a key that sorts after all others.
template <class Spec, class Cell>
DEVICE typename Keys<Spec>::Key key_if_present(const Job& job, const Cell& cell, int tap) {
    return counts<Spec>(job, cell) ? Keys<Spec>::key_of(cell.value, tap) : Keys<Spec>::missing;
}
