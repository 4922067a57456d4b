// Lp pooling and its gradient, in double precision.
#pragma once

#include "job.cuh"
#include "sums.cuh"

DEVICE double power(double base, double exponent) {
    if (exponent == 1) return base;
    if (exponent == 2) return base * base;
    return exponent == 0.5 ? sqrt(base) : pow(base, exponent);
}

// The sum is of (|x| / scale)^p, where the scale is near the largest cell, so it cannot overflow.
template <class Spec>
struct Lp {
    using Index = typename Spec::Index;

    double scale = 0;
    std::conditional_t<Spec::large, Compensated, double> sum = 0;

    DEVICE void add(const Job& job, Value<typename Spec::Source> value, Index, bool real) {
        merge(job, real ? Lp{fabs(double(value)), 1} : Lp{});
    }

    DEVICE void merge(const Job& job, const Lp& other) {
        const bool rises = other.scale > scale || other.scale != other.scale;
        const Lp high = rises ? other : *this, low = rises ? *this : other;
        // Equal scales may be 0 or infinite, and must not be divided.
        const bool plain = double(low.sum) == 0 || low.scale == high.scale;
        const double ratio = plain ? 1 : power(low.scale / high.scale, job.p);
        // Rescaling rounds, so a long sum keeps its scale while the cells rise only a little.
        const bool stays = Spec::large && ratio > 0x1p-8 && double(low.sum) > double(high.sum);
        *this = stays ? low : high;
        sum += stays ? high.sum * (1 / ratio) : low.sum * ratio;
    }

    // As a Pair, it is the scale and sum^(1/p - 1), for the gradient: the norm itself may overflow.
    DEVICE auto result(const Layout<Spec>& layout, const Place<Index>&) const {
        const double root = power(double(sum), 1 / layout.job.p);
        if constexpr (std::is_same_v<typename Spec::Target, Pair>) {
            return Pair{scale, root / double(sum)};
        } else {
            return scale * root;
        }
    }
};

template <class Spec>
struct LpShare {
    using Index = typename Spec::Index;

    const double scale, factor;

    DEVICE LpShare(const Layout<Spec>&, const Place<Index>&, double dy, None, Pair y)
        : scale(y.first), factor(dy * y.second) {}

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
