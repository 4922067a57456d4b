// Quantiles and modes of any window: a block gathers the keys of a few windows, and its threads
// sort them together. The keys lie in shared memory, or in scratch if that is too small.
#pragma once

#include "sorting.cuh"

struct GatheredJob : Job {
    Divisor rows, columns;  // no window has more real taps along H and W
    int64 merges;           // a window has 2^merges slots for keys
    int64 block_slots;      // a multiple of that
    int64 windows;
};

// One window's sorted keys. Missing cells sort last, so a binary search counts the present ones.
template <class Spec>
struct SortedMemory {
    using Key = typename Keys<Spec>::Key;

    const Key* keys;
    int count = 0;

    DEVICE SortedMemory(const Key* keys, int slots) : keys(keys) {
        for (int step = slots; step > 0; step /= 2) {
            const int more = count + step;
            if (more <= slots && keys[more - 1] != Keys<Spec>::missing) count = more;
        }
    }

    DEVICE Key operator[](int rank) const { return keys[rank]; }

    template <class Visit>
    DEVICE void each(Visit visit) const {
        for (int slot = 0; slot < count; ++slot) visit(keys[slot]);
    }
};

// Loads the key for one of a window's slots. The real taps fill the slots in C order, and a slot
// without a tap gets the key of a missing cell.
template <class Spec, class Index>
DEVICE auto gathered_key(const GatheredJob& job, const Geometry<Spec>& geometry,
                         const Place<Index>& window, int slot) {
    bool real = true;
    const auto cell = [&](const auto& axis, Index number, Index along, Index& tap) {
        const Range<Index> taps = axis.taps(number);
        tap = taps.first + along;
        real = real && along < taps.end - taps.first;
        return real ? axis.start(number) + tap * axis.dilation() : 0;
    };
    Index rest = slot, tap_d, tap_h, tap_w;
    const Index w = cell(geometry.width, window.w, job.columns.split(rest), tap_w);
    const Index h = cell(geometry.height, window.h, job.rows.split(rest), tap_h);
    const Index d = cell(geometry.depth, window.d, rest, tap_d);
    if (!real || !in_footprint(geometry, tap_d, tap_h, tap_w)) return Keys<Spec>::missing;
    const Index offset = geometry.cell_offset(window, geometry.cell_index(d, h, w));
    return key_if_present<Spec>(job, Loader<Spec>{geometry}.load(offset), slot);
}

template <class Spec, class Operation>
DEVICE void gathered(const GatheredJob& job) {
    using Index = typename Spec::Index;
    using Key = typename Keys<Spec>::Key;
    __shared__ Key shared[Spec::shared_slots ? Spec::shared_slots : 1];
    const Geometry<Spec> geometry(job);
    const int thread = threadIdx.x, merges = int(job.merges), slots = int(job.block_slots);
    const Index group = slots >> merges, windows = Index(job.windows);

    each_block<Index>(job.items, [&](Index block) {
        const Index blocks = Index(job.items) / BLOCK_THREADS;
        Key* keys = Spec::shared_slots ? shared
                                       : static_cast<Key*>(job.sort_keys) + int64(block) * slots;
        for (Index first = block * group; first < windows; first += blocks * group) {
            const int used = int(min(group, windows - first)) << merges;
            for (int slot = thread; slot < used; slot += BLOCK_THREADS) {
                const Place<Index> window = geometry.window_at(first + (slot >> merges));
                keys[slot] = gathered_key(job, geometry, window, slot & ((1 << merges) - 1));
            }
            sort_together(keys, used, merges);
            for (int own = thread; own < used >> merges; own += BLOCK_THREADS) {
                const SortedMemory<Spec> sorted(keys + (own << merges), 1 << merges);
                const Index offset = first + own;
                store_result<Spec, Operation>(geometry, geometry.window_at(offset), offset, sorted);
            }
            __syncthreads();
        }
    });
}
