// The reducer of the Lp norm, in double precision.
#pragma once

#include "../core/job.cuh"
#include "../core/sums.cuh"
#include "reducer.cuh"

DEVICE double power(double base, double exponent) {
    if (exponent == 1) return base;
    if (exponent == 2) return base * base;
    return exponent == 0.5 ? sqrt(base) : pow(base, exponent);
}

template <class Spec>
struct Lp : Reducer<Lp<Spec>> {
    using Index = typename Spec::Index;

    // The sum is of (|x| / scale)^p. The scale is near the largest cell, so it cannot overflow.
    struct State {
        double scale;
        std::conditional_t<Spec::large, Compensated, double> sum;
    };

    DEVICE static State empty() { return {0, 0}; }

    DEVICE static State load(const Job&, Value<typename Spec::Source> value, Index) {
        return {fabs(double(value)), 1};
    }

    DEVICE static State combine(const Job& job, State a, State b) {
        const bool rises = b.scale > a.scale || b.scale != b.scale;
        const State high = rises ? b : a, low = rises ? a : b;
        // Equal scales may be 0 or infinite, and must not be divided.
        const bool plain = double(low.sum) == 0 || low.scale == high.scale;
        const double ratio = plain ? 1 : power(low.scale / high.scale, job.p);
        // Rescaling rounds, so a long sum keeps its scale while the cells rise only a little.
        const bool stays = Spec::large && ratio > 0x1p-8 && double(low.sum) > double(high.sum);
        State both = stays ? low : high;
        both.sum += stays ? high.sum * (1 / ratio) : low.sum * ratio;
        return both;
    }

    // As a Pair, it is the scale and sum^(1/p - 1), for the gradient: the norm itself may overflow.
    DEVICE static auto finish(const Geometry<Spec>& geometry, const Place<Index>&, State state) {
        const double sum = double(state.sum), root = power(sum, 1 / geometry.job.p);
        if constexpr (std::is_same_v<typename Spec::Target, Pair>) {
            return Pair{state.scale, root / sum};
        } else {
            return state.scale * root;
        }
    }
};
