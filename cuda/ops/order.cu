// Quantiles and modes, from a window's cells in sorted order (loops/sorting.cuh).
#pragma once

#include "../core/keys.cuh"
#include "../core/rounding.cuh"
#include "../reducers/present_only.cuh"

// Those from LOWER on pick a cell.
enum Method { LINEAR, MIDPOINT, LOWER, HIGHER, NEAREST };

// NumPy's formula where the distance is finite.
DEVICE double interpolated(double lower, double upper, double fraction) {
    const double distance = upper - lower;
    if (fraction == 0) return lower;
    if (!(fabs(distance) <= highest<double>())) return lower * (1 - fraction) + upper * fraction;
    return fraction >= 0.5 ? upper - distance * (1 - fraction) : lower + distance * fraction;
}

// The same for integers that a double may not hold, rounded half up.
template <class Integer>
DEVICE __int128 wide_between(Integer lower, Integer upper, double fraction) {
    uint64 bits;
    memcpy(&bits, &fraction, sizeof bits);
    const int shift = 1074 - int(bits >> 52);  // leaves the product in halves
    if (shift >= 117) return lower;
    const uint64 one = uint64(1) << 52, digits = bits % one + one;
    const __int128 product = __int128(uint64(upper) - uint64(lower)) * digits;
    return lower + (((product >> shift) + 1) >> 1);
}

// By the rules of numpy.quantile.
template <class Spec>
struct Quantile {
    using Source = typename Spec::Source;
    using Target = typename Spec::Target;

    template <class Index, class Sorted>
    DEVICE static auto finish(const Geometry<Spec>& geometry, const Place<Index>&,
                              const Sorted& sorted) {
        const int method = int(geometry.job.method), last = sorted.count - 1;
        // For the median of a constant number of cells, the compiler can prune the sort.
        const double place = last * (Spec::is_median ? 0.5 : geometry.job.q), whole = floor(place);
        const double fraction =
            method == LINEAR ? place - whole : method == MIDPOINT && place > whole ? 0.5 : 0;
        const int rank = int(method == HIGHER    ? ceil(place)
                             : method == NEAREST ? rint(place)
                                                 : whole);
        const auto lower = Keys<Spec>::cell_of(sorted[rank]);
        const auto upper = Keys<Spec>::cell_of(sorted[min(rank + 1, last)]);
        if constexpr (is_floating<Source>) {
            if (Keys<Spec>::is_nan(sorted[last])) return converted<Target>(not_a_number());
        }
        if constexpr (sizeof(Source) == 8 && !is_floating<Source> && !is_floating<Target>) {
            return rounded_quotient<Target>(wide_between(lower, upper, fraction), 1);
        } else {
            return converted<Target>(interpolated(double(lower), double(upper), fraction));
        }
    }
};

template <class Spec>
struct Mode {
    using Key = typename Keys<Spec>::Key;

    // Equal cells lie in the order of their taps, so a run's nth is where that value reached n.
    template <class Index, class Sorted>
    DEVICE static auto finish(const Geometry<Spec>&, const Place<Index>&, const Sorted& sorted) {
        Key best = 0, previous = 0;
        int run = 0, most = 0;
        sorted.each([&](Key key) {
            run = Keys<Spec>::are_equal_cells(key, previous) ? run + 1 : 1;
            const bool earlier = Spec::first_tie && run == most &&
                                 Keys<Spec>::tap_of(key) < Keys<Spec>::tap_of(best);
            if (run > most || earlier || Keys<Spec>::is_nan(key)) best = key;
            most = max(most, run);
            previous = key;
        });
        return Keys<Spec>::cell_of(best);
    }
};

template <class Spec>
using QuantileOfPresent = PresentOnly<Spec, Quantile<Spec>>;

template <class Spec>
using ModeOfPresent = PresentOnly<Spec, Mode<Spec>>;
