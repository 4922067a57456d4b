// Lp pooling and its gradient, in double precision.
#pragma once

#include "job.cuh"

DEVICE double power(double base, double exponent) {
    if (exponent == 1) return base;
    if (exponent == 2) return base * base;
    return exponent == 0.5 ? sqrt(base) : pow(base, exponent);
}

// The sum is of (|x| / peak)^p, which cannot overflow.
template <class Spec>
struct Lp {
    using Index = typename Spec::Index;

    double peak = 0, sum = 0;

    DEVICE void add(const Job& job, Value<typename Spec::Source> value, Index, bool real) {
        merge(job, real ? Lp{fabs(double(value)), 1} : Lp{});
    }

    DEVICE void merge(const Job& job, const Lp& other) {
        const bool rises = other.peak > peak || other.peak != other.peak;
        const Lp high = rises ? other : *this, low = rises ? *this : other;
        // Equal peaks may be 0 or infinite, and must not be divided.
        const bool plain = low.sum == 0 || low.peak == high.peak;
        peak = high.peak;
        sum = high.sum + (plain ? low.sum : low.sum * power(low.peak / high.peak, job.p));
    }

    DEVICE double result(const Layout<Spec>& layout, const Place<Index>&) const {
        return peak * power(sum, 1 / layout.job.p);
    }
};

// y is the window's norm, in double precision.
template <class Spec>
struct LpShare {
    using Index = typename Spec::Index;
    using Sum = Real<typename Spec::Target>;

    const double dy, norm;

    DEVICE LpShare(const Layout<Spec>&, const Place<Index>&, Sum dy, None, double norm)
        : dy(dy), norm(norm) {}

    DEVICE void add_to(Sum& sum, const Job& job, Value<typename Spec::X> cell, Index) const {
        const double x = double(cell);
        if (norm != norm) {
            sum = Sum(norm);
        } else if (x != 0) {
            sum += Sum((x < 0 ? -dy : dy) * power(fabs(x) / norm, job.p - 1));
        }
    }
};
