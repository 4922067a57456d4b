// Sum pooling. Its gradient is the average's, with a divisor of 1.
#pragma once

#include "../core/job.cuh"
#include "../reducers/sum.cuh"

// A sum outside the range of an integer Target is reported as a fault.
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
            if constexpr (is_floating<Target>) {
                return Value<Target>(sum);
            } else {
                const double whole = floor(sum) + (sum - floor(sum) >= 0.5);
                if (whole >= double(lowest<Target>()) && whole < double(highest<Target>()) + 1) {
                    return Target(whole);
                }
            }
        } else {
            const __int128 sum = state.sum;
            if (sum >= lowest<Target>() && sum <= highest<Target>()) return Target(sum);
        }
        if constexpr (Spec::reports_faults) {
            report_fault(geometry.job.fault, geometry.offset_of(window));
        }
        return 0;
    }
};
