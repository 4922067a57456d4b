// Sum pooling. Its gradient is the average's, with a divisor of 1.
#pragma once

#include "../core/job.cuh"
#include "../reducers/sum.cuh"

// Gives 0 for a sum that an integer Target cannot hold, and reports it as a fault.
template <class Spec, class Index>
DEVICE Value<typename Spec::Target> refused_sum(const Geometry<Spec>& geometry,
                                                const Place<Index>& window) {
    if constexpr (Spec::reports_faults)
        report_fault(geometry.job.fault, geometry.offset_of(window));
    return 0;
}

// A floating sum as a value of the Target. An integer one rounds it half up.
template <class Spec, class Index, class Float>
DEVICE Value<typename Spec::Target> fitted_sum(const Geometry<Spec>& geometry,
                                               const Place<Index>& window, Float sum) {
    using Target = typename Spec::Target;
    if constexpr (is_floating<Target>) {
        return Value<Target>(sum);
    } else {
        const double whole = floor(sum) + (sum - floor(sum) >= 0.5);
        const bool fits =
            whole >= double(lowest<Target>()) && whole < double(highest<Target>()) + 1;
        return fits ? Target(whole) : refused_sum(geometry, window);
    }
}

template <class Spec>
struct SumPool : Sum<Spec> {
    using Target = typename Spec::Target;
    using Float = typename Sum<Spec>::Float;

    template <class Index, class State>
    DEVICE static Value<Target> finish(const Geometry<Spec>& geometry, const Place<Index>& window,
                                       const State& state) {
        if constexpr (is_floating<typename Spec::Source> || is_floating<Target>) {
            const bool none =
                Spec::omit_nan && state.missing == geometry.template count<Index>(window, false);
            const Float sum = none ? not_a_number() : state.sum / Float(1);
            return fitted_sum(geometry, window, sum);
        } else {
            const __int128 sum = state.sum;
            const bool fits = sum >= lowest<Target>() && sum <= highest<Target>();
            return fits ? Target(sum) : refused_sum(geometry, window);
        }
    }
};
