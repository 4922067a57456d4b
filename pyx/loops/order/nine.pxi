# The form of `columns` for the median of 3x3 cells, which is the commonest median filter.
#
# It goes down a column of vectors, and keeps the sorted cells of the last two rows in registers.
# Given three sorted rows, the median of all nine cells is the median of the greatest low, the
# middle one of the middles, and the least high.

from libc.stdint cimport int64_t

from core.job cimport HEIGHT, Axis, Job
from core.operands cimport Operands
from loops.order.keys cimport Keying, cell_offset, keying_for, keys_of
from platform.compiler cimport prefetch
from platform.interrupt cimport count_work
from simd.vector cimport (
    LANES, i_all, i_xor, integer_t, v_load_lanes, v_max, v_min, v_store_lanes, vec,
)

cdef enum:
    BAND_ROWS = 12  # of results; so many rows are read and written side by side

cdef struct Sorted:
    vec low, middle, high


cdef inline bint is_median_of_nine(const Job* job) noexcept nogil:
    cdef const Axis* rows = &job.axes[1]
    if not (job.axes[0].kernel == job.axes[0].stride == rows.stride == rows.dilation == 1):
        return False
    if not rows.kernel == job.axes[2].kernel == 3 or job.axes[2].outputs * job.inner < LANES:
        return False
    return job.ranks.lowest == 4 and not job.ranks.with_next


cdef inline vec keyed(Keying keying, vec bits, bint floating) noexcept nogil:
    """Does keys_of, in one step if the cells are known to be integers."""
    if floating:
        return keys_of(Keying(0, keying.magnitude), bits)
    return i_xor(bits, i_all(keying.flip))


cdef inline vec middle_of(vec first, vec second, vec third) noexcept nogil:
    return v_max(v_min(first, second), v_min(v_max(first, second), third))


cdef inline Sorted sorted_row(
    const integer_t* cells, int64_t step, Keying keying, bint floating
) noexcept nogil:
    """Sorts the keys of the three cells in one row of each window."""
    cdef vec first = keyed(keying, v_load_lanes(cells), floating)
    cdef vec second = keyed(keying, v_load_lanes(cells + step), floating)
    cdef vec third = keyed(keying, v_load_lanes(cells + 2 * step), floating)
    prefetch(cells + 3 * LANES)
    return Sorted(
        v_min(v_min(first, second), third), middle_of(first, second, third),
        v_max(v_max(first, second), third),
    )


cdef inline void pool_band_of_nine(
    const Job* job, const integer_t* cells, integer_t* results, int64_t rows, bint floating
) noexcept nogil:
    """Writes some rows of medians. A row's last vector overlaps the one before it."""
    cdef Keying keying = keying_for(job)
    cdef int64_t step = job.axes[2].dilation * job.inner, pitch = job.pitches[HEIGHT]
    cdef int64_t row, at = 0, length = job.axes[2].outputs * job.inner, work = 0
    cdef Sorted top, centre, bottom
    while at < length:
        at = min(at, length - LANES)
        centre = sorted_row(cells + at, step, keying, floating)
        bottom = sorted_row(cells + at + pitch, step, keying, floating)
        for row in range(rows):
            top, centre = centre, bottom
            bottom = sorted_row(cells + at + (row + 2) * pitch, step, keying, floating)
            median = middle_of(
                v_max(v_max(top.low, centre.low), bottom.low),
                middle_of(top.middle, centre.middle, bottom.middle),
                v_min(v_min(top.high, centre.high), bottom.high),
            )
            prefetch(results + at + row * length + 2 * LANES)
            v_store_lanes(results + at + row * length, keyed(keying, median, floating))
        count_work(&work, rows * LANES)
        at += LANES


cdef void pool_medians_of_nine(const Job* job, const Operands* operands) noexcept nogil:
    cdef integer_t* results = <integer_t*>operands.target
    cdef const integer_t* cells
    cdef int64_t plane, depth, height, rows, work = 0
    for plane in range(job.outer):
        for depth in range(job.axes[0].outputs):
            height = 0
            while height < job.axes[1].outputs:
                rows = min(job.axes[1].outputs - height, <int64_t>BAND_ROWS)
                cells = <const integer_t*>operands.source
                cells += cell_offset(job, plane, depth, height, 0)
                if keying_for(job).magnitude:
                    pool_band_of_nine(job, cells, results, rows, True)
                else:
                    pool_band_of_nine(job, cells, results, rows, False)
                height, results = height + rows, results + rows * job.axes[2].outputs * job.inner
                count_work(&work, rows * job.axes[2].outputs * job.inner)
