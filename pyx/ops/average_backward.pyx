"""The gradient of average pooling."""

from libc.string cimport memcpy, memset

from bands cimport cells_in, plan_bands
from interrupt cimport MOST_UNINTERRUPTED

include "state.pxi"
include "sum_rule.pxi"
include "watch.pxi"
include "quads.pxi"
include "spread.pxi"
include "tiled.pxi"
include "scan.pxi"


cdef enum:
    LONGEST_COPY = 4096  # bytes, so that its source stays in the first-level cache


cdef inline void fill_with_value(char* target, int64_t cells, lane_t value) noexcept nogil:
    cdef int64_t cell = 0, size = size_of(STORED_TYPE)
    while cell + LANES < cells:
        prefetch(target + cell * size + PREFETCH_BYTES)
        v_store(target + cell * size, v_all(value))
        cell += LANES
    v_store(target + (cells - LANES) * size, v_all(value))


cdef inline void fill_with_pixel(
    char* target, int64_t cells, const char* dy, int64_t channels, lane_t divisor
) noexcept nogil:
    cdef int64_t vector, at, size = size_of(STORED_TYPE), done = channels * size, step = done
    for vector in range(vectors_for(channels)):
        at = min(vector * LANES, channels - LANES) * size
        v_store(target + at, v_divide(v_load(dy + at, STORED_TYPE), v_all(divisor)))
    while done < cells * size:
        memcpy(target + done, target, min(step, cells * size - done))
        done += step
        if done <= LONGEST_COPY:
            step = done


cdef int64_t fill_planes(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    """Global pooling: every pixel of a plane gets the same gradient."""
    cdef int64_t inner = job.inner, cells = input_pixels(job) * inner, size = size_of(STORED_TYPE)
    cdef lane_t divisor = first_divisor(job)
    cdef int64_t plane, work = 0
    cdef const char* dy
    cdef char* target
    for plane in range(
        share_begin(job.outer, share, shares), share_begin(job.outer, share + 1, shares)
    ):
        dy, target = buffers.source + plane * inner * size, buffers.target + plane * cells * size
        count_work(&work, cells)
        if inner == 1:
            fill_with_value(target, cells, <lane_t>read_cell(dy, STORED_TYPE, 0) / divisor)
        else:
            fill_with_pixel(target, cells, dy, inner, divisor)
    return NO_FAULT


cdef bint is_global(const Job* job) noexcept nogil:
    cdef int axis
    for axis in range(3):
        if span_of(&job.axes[axis], 0).count != job.axes[axis].length:
            return False
    return output_pixels(job) == 1


cdef bint fills_planes(const Job* job) noexcept nogil:
    """A plane is never split between threads, so there must be several or they must be small."""
    return (
        (job.inner >= LANES or (job.inner == 1 and input_pixels(job) >= LANES))
        and (job.outer >= 8 or input_pixels(job) * job.inner <= SPREAD_TILE_CELLS)
        and input_pixels(job) * job.inner <= MOST_UNINTERRUPTED and not converts_results(job)
    )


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
    if is_global(job) and fills_planes(job):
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
