// Pools a few successive windows along one axis, in one thread's registers.
//
// A Cells has state(n), the state of cell n alone, and add(state, n), which adds that cell to a
// state. Cell 0 is the first tap of the first window. Cells are added in any order.
#pragma once

#include "../core/job.cuh"

// COUNT windows, in groups of up to GROUP that all have some cells in common. STRIDE is 0 if it is
// known only at run time. With a constant kernel, groups also share their loads.
template <class Reducer, int COUNT, int GROUP, int STRIDE, int KERNEL = 0>
struct Sliding {
    using State = typename Reducer::State;

    const Job& job;
    const int given_kernel, given_stride = STRIDE;

    DEVICE int kernel() const { return KERNEL ? KERNEL : given_kernel; }
    DEVICE int stride() const { return STRIDE ? STRIDE : given_stride; }

    // The number of cells under all the windows.
    DEVICE int span() const { return (COUNT - 1) * stride() + kernel(); }

    template <class Cells>
    DEVICE void pool(const Cells& cells, State* states) const {
        if constexpr (GROUP == 1 && KERNEL == 0) {
            pool_side_by_side(cells, states);
        } else {
#pragma unroll
            for (int first = 0; first < COUNT; first += GROUP) {
                pool_group(cells, states, first, min(first + GROUP, COUNT) - 1);
            }
        }
    }

    // As in van_herk.cuh, the common cells are pooled once, and extended to both sides.
    template <class Cells>
    DEVICE void pool_group(const Cells& cells, State* states, int first, int last) const {
        states[last] = of_cells(cells, last * stride(), kernel() - (last - first) * stride());
#pragma unroll
        for (int n = last - 1; n >= first; --n) {
            states[n] = with_cells(states[n + 1], cells, n * stride(), stride());
        }
        State right;
#pragma unroll
        for (int n = first + 1; n <= last; ++n) {
            const int start = (n - 1) * stride() + kernel();
            right = n == first + 1 ? of_cells(cells, start, stride())
                                   : with_cells(right, cells, start, stride());
            states[n] = Reducer::combine(job, states[n], right);
        }
    }

    // One loop over the taps serves all windows, so that their loads are in flight together.
    template <class Cells>
    DEVICE void pool_side_by_side(const Cells& cells, State* states) const {
        constexpr int in_flight = COUNT < 8 ? 8 / COUNT : 1;
#pragma unroll
        for (int n = 0; n < COUNT; ++n) states[n] = cells.state(n * stride());
#pragma unroll in_flight
        for (int tap = 1; tap < kernel(); ++tap) {
#pragma unroll
            for (int n = 0; n < COUNT; ++n) states[n] = cells.add(states[n], n * stride() + tap);
        }
    }

    template <class Cells>
    DEVICE static State of_cells(const Cells& cells, int first, int count) {
        return with_cells(cells.state(first), cells, first + 1, count - 1);
    }

    template <class Cells>
    DEVICE static State with_cells(State state, const Cells& cells, int first, int count) {
        constexpr int in_flight = KERNEL ? 16 : 8;
#pragma unroll in_flight
        for (int n = 0; n < count; ++n) state = cells.add(state, first + n);
        return state;
    }
};

// With weights of the taps, windows share no partial result. Unrolled taps share their loads.
template <class Reducer, class Windows, int COUNT>
struct WeightedSliding {
    using State = typename Reducer::State;

    const Windows windows;
    const double* const weights;

    DEVICE int span() const { return windows.span(); }

    template <class Cells>
    DEVICE void pool(const Cells& cells, State* states) const {
#pragma unroll
        for (int n = 0; n < COUNT; ++n) states[n] = Reducer::empty();
#pragma unroll 4
        for (int tap = 0; tap < windows.kernel(); ++tap) {
            const double weight = weights[tap];
#pragma unroll
            for (int n = 0; n < COUNT; ++n) {
                const State cell = cells.state(n * windows.stride() + tap);
                states[n] = Reducer::with_tap(windows.job, states[n], cell, weight);
            }
        }
    }
};
