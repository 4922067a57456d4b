// The weight of each tap of a window, which is 0 outside its footprint.
//
// Job::taps has a bit for each tap if Spec::has_footprint. If Spec::weighs_taps, it has the weights
// along D, then those along H, and then those along W. A listed axis has none.
#pragma once

#include "job.cuh"

template <class Spec, class Index>
DEVICE bool in_footprint(const Geometry<Spec>& geometry, Index d, Index h, Index w) {
    if constexpr (Spec::has_footprint) {
        const Index tap = geometry.tap_number(d, h, w);
        return static_cast<const uint8*>(geometry.job.taps)[tap >> 3] >> (tap & 7) & 1;
    } else {
        return true;
    }
}

// The weights of the taps along D, H or W, which are the axes 0, 1 and 2.
template <class Spec>
DEVICE const double* weights_along(const Geometry<Spec>& geometry, int axis) {
    const double* weights = static_cast<const double*>(geometry.job.taps);
    if (axis > 0 && !Spec::Depth::listed) weights += geometry.depth.kernel();
    if (axis > 1 && !Spec::Height::listed) weights += geometry.height.kernel();
    return weights;
}

template <class Spec, class Index>
DEVICE double tap_weight(const Geometry<Spec>& geometry, Index d, Index h, Index w) {
    if constexpr (Spec::weighs_taps) {
        const double of_slice = Spec::Depth::listed ? 1 : weights_along(geometry, 0)[d];
        const double of_row = Spec::Height::listed ? 1 : weights_along(geometry, 1)[h];
        return of_slice * of_row * (Spec::Width::listed ? 1 : weights_along(geometry, 2)[w]);
    } else {
        return in_footprint(geometry, d, h, w);
    }
}

// The weight that a window's declared padding adds to its divisor.
template <class Spec, class Index>
DEVICE double counted_padding(const Geometry<Spec>& geometry, const Place<Index>& window) {
    if (!geometry.job.count_padding) return 0;
    const double taps = geometry.template count<double>(window, true) -
                        geometry.template count<double>(window, false);
    if (taps == 0 || !(Spec::has_footprint || Spec::weighs_taps)) return taps;
    const Range<Index> slices = geometry.depth.taps(window.d);
    const Range<Index> rows = geometry.height.taps(window.h);
    const Range<Index> columns = geometry.width.taps(window.w);
    const auto holds = [](Range<Index> real, Index tap) {
        return real.first <= tap && tap < real.end;
    };
    double total = 0;
    for (Index d = 0; d < geometry.depth.count(window.d, true); ++d) {
        for (Index h = 0; h < geometry.height.count(window.h, true); ++h) {
            for (Index w = 0; w < geometry.width.count(window.w, true); ++w) {
                if (holds(slices, d) && holds(rows, h) && holds(columns, w)) continue;
                total += tap_weight(geometry, d, h, w);
            }
        }
    }
    return total;
}
