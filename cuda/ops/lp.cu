// Lp pooling and its gradient, in double precision.
#pragma once

#include "../core/job.cuh"
#include "../reducers/lp.cuh"

// A window's factor is the Pair that Lp finishes with: its scale, and sum^(1/p - 1).
template <class Spec>
struct LpBackward {
    using Index = typename Spec::Index;

    const double scale, factor;

    DEVICE LpBackward(const Geometry<Spec>&, const Place<Index>&, double dy, None, None, Pair norm)
        : scale(norm.first), factor(dy * norm.second) {}

    template <class Total>
    DEVICE void add_to(Total& sum, const Job& job, Value<typename Spec::X> cell, Index) const {
        const double x = double(cell);
        if (scale != scale) {
            sum = Total(scale);
        } else if (x != 0) {
            sum += Total((x < 0 ? -factor : factor) * power(fabs(x) / scale, job.p - 1));
        }
    }
};
