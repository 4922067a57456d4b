// From a computed number to a result of any type.
#pragma once

#include "cells.cuh"

// floor(mean + 1/2), saturated. The mean must not be NaN.
template <class T>
DEVICE T rounded(double mean) {
    const double whole = floor(mean) + (mean - floor(mean) >= 0.5);
    if (whole >= double(highest<T>())) return highest<T>();
    return whole <= double(lowest<T>()) ? lowest<T>() : T(whole);
}

// The same for a quotient of integers, either of which a double may not hold.
template <class T>
DEVICE T rounded_quotient(__int128 sum, __int128 divisor) {
    if (divisor == 0) return 0;
    const __int128 once = divisor < 0 ? -divisor : divisor, twice = 2 * once;
    const __int128 shifted = 2 * (divisor < 0 ? -sum : sum) + once;
    const __int128 whole = (shifted < 0 ? shifted - twice + 1 : shifted) / twice;
    return whole >= highest<T>() ? highest<T>() : whole <= lowest<T>() ? lowest<T>() : T(whole);
}

// Rounded once, to a value that T holds. For an integer T it stays a double, which may be NaN, and
// reducers/present_only.cuh rounds it.
template <class T>
DEVICE auto converted(double number) {
    if constexpr (is_floating<T>) {
        return value_of(to_cell<T>(number));
    } else {
        return number;
    }
}
