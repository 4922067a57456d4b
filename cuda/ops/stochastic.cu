// Stochastic pooling (Zeiler and Fergus, 2013). One thread walks a window in C order, in double
// precision, because the draws must be the CPU's to the last bit.
#pragma once

#include "../core/sums.cuh"
#include "../loops/per_window.cuh"

// SplitMix64 at a step of its sequence, as a number in [0, 1).
DEVICE double uniform(uint64 key, uint64 counter) {
    uint64 z = key + (counter + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    z ^= z >> 31;
    return double(z >> 11) * 0x1p-53;
}

// The cells of a window, divided by its peak so that their sums cannot overflow.
template <class Total>
struct Weights {
    double peak = 0;
    Total sum = 0, sum_of_squares = 0;

    template <class Spec>
    DEVICE Weights(const Window<Spec>& window) {
        window.each_cell([&](auto offset, auto, double x) {
            if (!(x >= 0 && is_finite(x))) report_fault(window.geometry.job.fault, offset);
            if (x > peak) peak = x;
        });
        if (peak == 0) return;
        window.each_cell([&](auto, auto, double x) {
            const double weight = x / peak;
            sum += weight;
            sum_of_squares += weight * weight;
        });
    }
};

template <class Spec>
struct StochasticInference {
    DEVICE static void pool(const Window<Spec>& window) {
        const Weights<std::conditional_t<Spec::large, Compensated, double>> weights(window);
        const double ratio = double(weights.sum_of_squares) / double(weights.sum);
        const double y = weights.peak > 0 ? weights.peak * ratio : 0;
        store_cell<typename Spec::Target>(window.geometry.job.target, window.offset, y);
    }
};

template <class Spec>
struct StochasticTraining {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;

    DEVICE static void pool(const Window<Spec>& window) {
        const Weights<double> weights(window);
        const Job& job = window.geometry.job;
        const Place<Index>& at = window.at;
        const Index plane = at.outer * window.geometry.inner() + at.inner;
        const int64 counter =
            plane * job.plane_outputs.value + window.geometry.window_index(at.d, at.h, at.w);
        const double threshold = uniform(job.key, uint64(counter)) * weights.sum;

        // The choice moves on to each positive cell until the running sum passes the threshold.
        Value<Source> chosen = 0;
        Index winner = -1;
        double running = 0;
        window.each_cell([&](Index, Index position, Value<Source> x) {
            if (winner < 0 || (x > 0 && !(running > threshold))) {
                chosen = x;
                winner = position;
            }
            if (x > 0) running += double(x) / weights.peak;
        });
        store_cell<Source>(job.target, window.offset, chosen);
        store_cell<typename Spec::Mask>(job.mask, window.offset, winner);
    }
};
