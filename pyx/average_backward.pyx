"""The gradient of average pooling."""

from libc.string cimport memcpy, memset

from bands cimport cells_in, plan_bands

include "state.pxi"
include "sum_rule.pxi"
include "watch.pxi"
include "quads.pxi"
include "spread.pxi"
include "tiled.pxi"
include "scan.pxi"


cdef int64_t fill_planes(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    """Global pooling with one channel: each plane gets one value."""
    cdef int64_t cells = input_pixels(job), size = size_of(STORED_TYPE), plane, cell
    cdef lane_t divisor = 1
    cdef int axis
    cdef char* target
    cdef vec values
    for axis in range(3):
        divisor *= divisor_along(job, axis, span_of(&job.axes[axis], 0))
    for plane in range(
        share_begin(job.outer, share, shares), share_begin(job.outer, share + 1, shares)
    ):
        values = v_all(<lane_t>read_cell(buffers.source, STORED_TYPE, plane) / divisor)
        target = buffers.target + plane * cells * size
        cell = 0
        while cell + LANES < cells:
            prefetch(target + cell * size + PREFETCH_BYTES)
            v_store(target + cell * size, values)
            cell += LANES
        v_store(target + (cells - LANES) * size, values)
    return NO_FAULT


cdef bint is_global(const Job* job) noexcept nogil:
    cdef int axis
    for axis in range(3):
        if span_of(&job.axes[axis], 0).count != job.axes[axis].length:
            return False
    return output_pixels(job) == 1


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.rule.kernel != AVERAGE_BACKWARD or job.rule.omit_nan:
        return False
    if CELL_TYPE != ANY and job.source_type != CELL_TYPE:
        return False
    cdef int64_t covers[3]
    cdef int number
    for number in range(3):
        covers[number] = ceil_div(
            most_outputs_over(&job.axes[number], 1), cover_step(&job.axes[number])
        )
    cdef int64_t chain = covers[0] * covers[1] + covers[2]
    plan_bands(job, 1)
    if (
        is_global(job) and job.inner == 1 and LANES <= input_pixels(job) <= SPREAD_TILE_CELLS
        and not converts_results(job)
    ):
        start_tiling(job, False)
        job.run = fill_planes
    elif tiles_input(job):
        job.run = write_tiled
    elif suits_scan(job):
        chain = covers[0] + covers[1] + covers[2] - 1
        plan_scan(job)
    else:
        plan_spread(job)
    return is_accurate(job, chain)
