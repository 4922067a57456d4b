// Stochastic pooling (Zeiler and Fergus, 2013). One thread walks a window in C order, in double
// precision, because the draws must be the CPU's to the last bit.
#pragma once

#include "job.cuh"
#include "sums.cuh"

// SplitMix64 at a position of its sequence, as a number in [0, 1).
DEVICE double uniform(uint64 key, uint64 counter) {
    uint64 z = key + (counter + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    z ^= z >> 31;
    return double(z >> 11) * 0x1p-53;
}

// The cells of a window, divided by its peak so that their sums cannot overflow.
template <class Spec, class Total = double>
struct Weights {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;

    const Layout<Spec>& layout;
    const Place<Index> window;
    double peak = 0;
    Total sum = 0, sum_of_squares = 0;

    DEVICE Weights(const Layout<Spec>& layout, Index item)
        : layout(layout), window(layout.window_at(item)) {
        each_cell([&](Index offset, Index, double x) {
            if (!(x >= 0 && x <= highest<double>())) report_fault(layout.job.scratch_out, offset);
            if (x > peak) peak = x;
        });
        if (peak == 0) return;
        each_cell([&](Index, Index, double x) {
            const double weight = x / peak;
            sum += weight;
            sum_of_squares += weight * weight;
        });
    }

    template <class Visit>
    DEVICE void each_cell(Visit visit) const {
        layout.each_tap(window, [&](Index offset, Index label, bool real) {
            if (real) visit(offset, label, double(load<Source>(layout.job.source, offset)));
        });
    }
};

template <class Spec>
DEVICE void expect(const Job& job) {
    using Index = typename Spec::Index;
    const Layout<Spec> layout(job);
    each_item<Index>(job.items, [&](Index item) {
        using Total = std::conditional_t<Spec::large, Compensated, double>;
        const Weights<Spec, Total> weights(layout, item);
        const double ratio =
            weights.peak > 0 ? double(weights.sum_of_squares) / double(weights.sum) : 0;
        store<typename Spec::Target>(job.target, item, weights.peak * ratio);
    });
}

template <class Spec>
DEVICE void draw(const Job& job) {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    const Layout<Spec> layout(job);
    each_item<Index>(job.items, [&](Index item) {
        const Weights<Spec> weights(layout, item);
        const Place<Index>& at = weights.window;
        const Index plane = at.outer * layout.inner() + at.inner;
        const int64 counter =
            plane * job.plane_outputs.value + layout.window_index(at.d, at.h, at.w);
        const double threshold = uniform(job.key, uint64(counter)) * weights.sum;

        // The choice moves on to each positive cell until the running sum passes the threshold.
        Index chosen = -1, winner = -1;
        double running = 0;
        weights.each_cell([&](Index offset, Index label, double x) {
            if (chosen < 0 || (x > 0 && !(running > threshold))) {
                chosen = offset;
                winner = label;
            }
            if (x > 0) running += x / weights.peak;
        });
        store<Source>(job.target, item, chosen < 0 ? 0 : load<Source>(job.source, chosen));
        store<typename Spec::Mask>(job.mask, item, winner);
    });
}
