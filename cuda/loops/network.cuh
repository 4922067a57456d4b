// Quantiles and modes of windows that are compiled in: a thread sorts a window in its registers.
#pragma once

#include "sorting.cuh"

// One window's keys. Only constants index `keys`, or they would leave the registers.
template <class Spec>
struct SortedRegisters {
    using Key = typename Keys<Spec>::Key;
    static constexpr int taps =
        Spec::Depth::fixed_kernel * Spec::Height::fixed_kernel * Spec::Width::fixed_kernel;
    static constexpr int most_merges = 6;
    static_assert(taps > 0 && taps <= 1 << most_merges);

    Key keys[taps];
    int count;

    DEVICE void sort() {
#pragma unroll
        for (int merge = 1; merge <= most_merges; ++merge) {
#pragma unroll
            for (int step = most_merges - 1; step >= 0; --step) {
                if (step >= merge || 1 << (merge - 1) >= taps) continue;
#pragma unroll
                for (int slot = 0; slot < taps; ++slot) {
                    const int partner = partner_of(slot, merge, step);
                    if (slot < partner && partner < taps) put_in_order(keys[slot], keys[partner]);
                }
            }
        }
    }

    DEVICE Key operator[](int rank) const {
        Key key = 0;
#pragma unroll
        for (int slot = 0; slot < taps; ++slot) key |= slot == rank ? keys[slot] : 0;
        return key;
    }

    template <class Visit>
    DEVICE void each(Visit visit) const {
#pragma unroll
        for (int slot = 0; slot < taps; ++slot) {
            if (slot < count) visit(keys[slot]);
        }
    }
};

template <class Spec, class Operation>
DEVICE void network(const Job& job) {
    using Index = typename Spec::Index;
    using At = Place<Index>;
    using Cell = typename Loader<Spec>::Cell;
    const Geometry<Spec> geometry(job);

    each_item<Index>(job.items, [&](Index item) {
        const At window = geometry.window_at(item);
        SortedRegisters<Spec> sorted;
        sorted.count = 0;
        Loader<Spec>{geometry}.each_tap(window, [&](const At& tap, const At&, Cell cell) {
            const int slot = int(geometry.tap_number(tap.d, tap.h, tap.w));
            sorted.keys[slot] = key_if_present<Spec>(job, cell, slot);
            sorted.count += counts<Spec>(job, cell);  // a constant, if no cell can be missing
        });
        sorted.sort();
        store_result<Spec, Operation>(geometry, window, item, sorted);
    });
}
