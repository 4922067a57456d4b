"""The variance and the standard deviation of ranges."""

cimport reducers.variance as reducer
from core.cells cimport INT64, is_floating, size_of
from core.job cimport Job, has_ranges
from core.operations cimport VARIANCE
from core.schedule cimport Schedule
from reducers.interface cimport ANYTHING, Result, no_infos
from simd.vector cimport CELL_TYPE

# From loops/ranges/ranges.pxi: plan_ranges

include "loops/ranges/ranges.pxi"


cdef inline int count_part() noexcept nogil:
    return 0


cdef inline bint weighs() noexcept nogil:
    return False


cdef inline Result finished(const reducer.Constants* constants, reducer.State state) noexcept nogil:
    return reducer.finish(constants, state, no_infos(), no_infos(), ANYTHING)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    cdef bint has_wide_integers = size_of(job.cell_type) == 8 and not is_floating(job.cell_type)
    if job.operation != VARIANCE or not has_ranges(job):
        return False
    if has_wide_integers != (CELL_TYPE == INT64):
        return False
    plan_ranges(job, schedule)
    return True


include "core/choice/entry.pxi"
