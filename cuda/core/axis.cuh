// The windows along one pooled axis: which cells a window holds, and which windows hold a cell.
#pragma once

#include "grid.cuh"
#include "listing.cuh"

struct AxisNumbers {
    Divisor length, outputs, stride, dilation;
    int64 kernel, before, after, adaptive;
};

template <class Index>
struct Range {
    Index first, end;
};

DEVICE constexpr int floor_divide(int n, int d) { return n / d - (n % d < 0); }

// What is known of windows that are read at run time. Only ANY may be dilated.
enum WindowKind { ANY, SLIDING, ADAPTIVE };

// With KERNEL > 0 the window is a constant and loops over it unroll. With KERNEL = 0 it is read
// from the numbers, and may be adaptive. Lengths are never constants, so that one compiled kernel
// serves inputs of any size. CLIPPED is false if every tap of every window is on real data.
// LISTED is the number of an axis whose windows are in a Listing. Its kernel is then only a bound.
template <class Index, int KERNEL = 0, int STRIDE = 1, int DILATION = 1, int BEFORE = 0,
          bool CLIPPED = true, int LISTED = 0, WindowKind KIND = ANY>
struct Axis {
    static constexpr bool absent = false, fixed = KERNEL > 0, clipped = CLIPPED;
    static constexpr bool listed = LISTED > 0, knows_dilation = fixed || KIND != ANY;
    static constexpr int fixed_kernel = KERNEL, fixed_stride = STRIDE, fixed_dilation = DILATION,
                         fixed_before = BEFORE, fixed_extent = (KERNEL - 1) * DILATION + 1;

    const AxisNumbers& numbers;
    const void* listings;

    DEVICE Index length() const { return Index(numbers.length.value); }
    DEVICE Index outputs() const { return Index(numbers.outputs.value); }
    DEVICE Index kernel() const { return fixed ? KERNEL : Index(numbers.kernel); }
    DEVICE Index stride() const { return fixed ? STRIDE : Index(numbers.stride.value); }
    DEVICE Index before() const { return fixed ? BEFORE : Index(numbers.before); }
    DEVICE Listing listing() const { return Listing::of(listings, LISTED, numbers.outputs.value); }

    DEVICE Index dilation() const {
        return knows_dilation ? DILATION : Index(numbers.dilation.value);
    }

    DEVICE bool adaptive() const {
        return KIND == ANY ? !fixed && numbers.adaptive : KIND == ADAPTIVE;
    }

    // The cell of a window's tap 0, which may lie in the padding.
    DEVICE Index start(Index window) const {
        if (listed) return Index(listing().starts[window]);
        if (adaptive()) return numbers.outputs.quotient(window * length());
        return window * stride() - before();
    }

    // One past the cell of a window's last tap.
    DEVICE Index stop(Index window) const {
        if (listed) return Index(listing().stops[window]);
        if (adaptive()) return numbers.outputs.quotient((window + 1) * length() + outputs() - 1);
        return start(window) + (kernel() - 1) * dilation() + 1;
    }

    // The taps of a window that are on real data, or also those in the declared padding.
    DEVICE Range<Index> taps(Index window, bool with_padding = false) const {
        if (!CLIPPED) return {0, kernel()};
        const Index origin = start(window);
        if (KIND == ADAPTIVE) return {0, stop(window) - origin};
        const Index limit = length() + (with_padding ? Index(numbers.after) : 0);
        const Index first = with_padding ? 0 : taps_below(-origin);
        return {first, max(first, taps_below(min(stop(window), limit) - origin))};
    }

    DEVICE Index count(Index window, bool with_padding) const {
        const Range<Index> range = taps(window, with_padding);
        return range.end - range.first;
    }

    // The tap that lies `offset` cells after a window's start, or -1.
    DEVICE Index tap_at(Index offset) const {
        if (offset < 0) return -1;
        const Index tap = over_dilation(offset);
        return tap < kernel() && tap * dilation() == offset ? tap : -1;
    }

    DEVICE bool holds(Index window, Index cell) const {
        return cell < stop(window) && tap_at(cell - start(window)) >= 0;
    }

    // Calls visit(tap, cell, real) in order. A tap in the padding comes with the nearest real
    // cell, so that its load needs no branch and all loads of a window can be in flight at once.
    template <class Visit>
    DEVICE void each_tap(Index window, Visit visit) const {
        const Index origin = start(window);
        if constexpr (fixed) {
#pragma unroll
            for (int tap = 0; tap < KERNEL; ++tap) {
                const Index cell = origin + tap * DILATION;
                const Index nearest = CLIPPED ? clamp<Index>(cell, 0, length() - 1) : cell;
                visit(Index(tap), nearest, nearest == cell);
            }
        } else {
            const Range<Index> real = taps(window);
#pragma unroll 1
            for (Index tap = real.first; tap < real.end; ++tap) {
                visit(tap, origin + tap * dilation(), true);
            }
        }
    }

    // Calls visit(window, offset, real), in order, for the windows that reach into a tile of TILE
    // cells. The tile begins `offset` cells after the window's start. TILE is a multiple of the
    // stride, which makes each offset a constant. Windows past the ends are treated as taps are.
    template <int TILE, class Visit>
    DEVICE void each_window_over_tile(Index tile, Visit visit) const {
        constexpr int first = floor_divide(BEFORE - fixed_extent + STRIDE, STRIDE);
        constexpr int last = floor_divide(BEFORE + TILE - 1, STRIDE);
#pragma unroll
        for (int step = first; step <= last; ++step) {
            const Index window = tile * (TILE / STRIDE) + step;
            const Index nearest = clamp<Index>(window, 0, outputs() - 1);
            visit(nearest, Index(BEFORE - step * STRIDE), nearest == window);
        }
    }

    // Calls visit(window, offset, true), in order, for the windows that hold one cell, which lies
    // `offset` cells after the window's start. It looks only `among` some of the windows.
    template <class Visit>
    DEVICE void each_window_over_cell(Index cell, Range<Index> among, Visit visit) const {
        if constexpr (listed) {
            listing().each_window_over(
                cell, [&](int64 window) { visit(Index(window), cell - start(window), true); });
            return;
        }
        const Range<Index> spanning = windows_spanning(cell);
        const Index first = max(spanning.first, among.first), end = min(spanning.end, among.end);
        if (first >= end) return;
        // Most windows that span the cell may miss it. Then there are fewer taps to try.
        const bool by_tap = dilation() > stride();
        const Index last_tap = by_tap ? over_dilation(cell - start(first)) : 0;
        const Index tries = by_tap ? last_tap + 1 - taps_below(cell - start(end - 1)) : end - first;
        for (Index attempt = 0; attempt < tries; ++attempt) {
            const Index origin = cell - (last_tap - attempt) * dilation();
            const Index window = by_tap ? over_stride(origin + before()) : first + attempt;
            if (!by_tap || start(window) == origin) visit(window, cell - start(window), true);
        }
    }

    DEVICE Index over_stride(Index n) const {
        return fixed ? n / STRIDE : numbers.stride.quotient(n);
    }

    DEVICE Index over_dilation(Index n) const {
        return knows_dilation ? n / DILATION : numbers.dilation.quotient(n);
    }

    // How many taps lie less than `offset` cells after a window's start.
    DEVICE Index taps_below(Index offset) const {
        return over_dilation(max(offset, Index(0)) + dilation() - 1);
    }

    // The windows that start at or before the cell and stop after it. They may run past the last.
    DEVICE Range<Index> windows_spanning(Index cell) const {
        if (adaptive()) {
            return {numbers.length.quotient(cell * outputs()),
                    numbers.length.quotient((cell + 1) * outputs() + length() - 1)};
        }
        const Index past_first = cell - stop(0) + stride();
        return {over_stride(max(past_first, Index(0))), over_stride(cell + before()) + 1};
    }
};

template <class Index, int NUMBER>
using ListedAxis = Axis<Index, 0, 1, 1, 0, true, NUMBER, SLIDING>;

template <class Index, bool CLIPPED>
using SlidingAxis = Axis<Index, 0, 1, 1, 0, CLIPPED, 0, SLIDING>;

template <class Index>
using AdaptiveAxis = Axis<Index, 0, 1, 1, 0, true, 0, ADAPTIVE>;

// An axis that one window holds exactly, whatever its length.
template <class Index>
struct WholeAxis : Axis<Index> {
    DEVICE Index outputs() const { return 1; }
    DEVICE Index start(Index) const { return 0; }
    DEVICE Index count(Index, bool) const { return this->length(); }
    DEVICE Index tap_at(Index offset) const { return offset; }
    DEVICE Index over_dilation(Index n) const { return n; }

    template <int TILE, class Visit>
    DEVICE void each_window_over_tile(Index tile, Visit visit) const {
        visit(Index(0), tile * TILE, true);
    }
};

// An axis that only brings a problem up to three pooled axes. It costs no instruction.
template <class Index>
struct AbsentAxis : Axis<Index, 1, 1, 1, 0, false> {
    static constexpr bool absent = true;

    DEVICE Index length() const { return 1; }
    DEVICE Index outputs() const { return 1; }

    template <int TILE, class Visit>
    DEVICE void each_window_over_tile(Index, Visit visit) const {
        visit(Index(0), Index(0), true);
    }
};
