// Pools a few successive windows along one axis, in one thread's registers.
//
// A Cells has state(n), the state of cell n alone, and add(state, n), which adds that cell to a
// state. Cell 0 is the first tap of the first window. Cells are added in any order.
#pragma once

#include "../core/job.cuh"

// COUNT windows, in groups of up to GROUP that all have some cells in common. STRIDE is 0 if it is
// known only at run time.
template <class Reducer, class Axis, int COUNT, int GROUP, int STRIDE>
struct Sliding {
    using State = typename Reducer::State;
    static constexpr int count = COUNT;

    const Job& job;
    const Axis& axis;

    DEVICE int kernel() const { return int(axis.kernel()); }
    DEVICE int stride() const { return STRIDE ? STRIDE : int(axis.stride()); }

    // The number of cells under all the windows.
    DEVICE int span() const { return (COUNT - 1) * stride() + kernel(); }

    // As in van_herk.cuh, a group's common cells are pooled once, and extended to both sides.
    template <class Cells>
    DEVICE void pool(const Cells& cells, State* states) const {
#pragma unroll
        for (int first = 0; first < COUNT; first += GROUP) {
            const int last = min(first + GROUP, COUNT) - 1, common_end = first * stride() + kernel();
            states[last] = of_range(cells, last * stride(), common_end);
#pragma unroll
            for (int n = last - 1; n >= first; --n) {
                states[n] = with_range(states[n + 1], cells, n * stride(), (n + 1) * stride());
            }
            State right;
#pragma unroll
            for (int n = first + 1; n <= last; ++n) {
                const int end = n * stride() + kernel();
                right = n == first + 1 ? of_range(cells, end - stride(), end)
                                       : with_range(right, cells, end - stride(), end);
                states[n] = Reducer::combine(job, states[n], right);
            }
        }
    }

    // With weights of the taps, windows share no partial result, but a cell is still loaded once.
    template <class Cells>
    DEVICE void pool(const Cells& cells, const double* weights, State* states) const {
#pragma unroll
        for (int n = 0; n < COUNT; ++n) states[n] = Reducer::empty();
#pragma unroll 2
        for (int cell = 0; cell < span(); ++cell) {
            const State state = cells.state(cell);
#pragma unroll
            for (int n = 0; n < COUNT; ++n) {
                const int tap = cell - n * stride();
                if (tap < 0 || tap >= kernel()) continue;
                states[n] = Reducer::combine(job, states[n], Reducer::times(state, 1, weights[tap]));
            }
        }
    }

    template <class Cells>
    DEVICE static State of_range(const Cells& cells, int first, int end) {
        return with_range(cells.state(first), cells, first + 1, end);
    }

    template <class Cells>
    DEVICE static State with_range(State state, const Cells& cells, int first, int end) {
        constexpr int in_flight = Axis::fixed ? 16 : 8;
#pragma unroll in_flight
        for (int n = first; n < end; ++n) state = cells.add(state, n);
        return state;
    }
};
