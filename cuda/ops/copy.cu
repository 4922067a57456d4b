// Copies between arrays of one shape, with any strides.
#pragma once

#include "../core/grid.cuh"

template <int RANK>
struct CopyJob {
    void* target;
    const void* source;
    int64 cells;
    struct {
        Divisor length;
        int64 target_stride, source_stride;  // in cells
    } axes[RANK];                            // the target's fastest first
};

// Target is an unsigned integer as wide as the cells.
template <class Spec>
DEVICE void copy(const CopyJob<Spec::rank>& job) {
    using Target = typename Spec::Target;
    each_item<int64>(job.cells, [&](int64 rest) {
        int64 to = 0, from = 0;
#pragma unroll
        for (int axis = 0; axis < Spec::rank; ++axis) {
            const int64 along = job.axes[axis].length.split(rest);
            to += along * job.axes[axis].target_stride;
            from += along * job.axes[axis].source_stride;
        }
        store_cell<Target>(job.target, to, load_cell<Target>(job.source, from));
    });
}
