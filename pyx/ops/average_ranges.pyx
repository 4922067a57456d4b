"""Sums, means and counts of ranges, without weights. `weighted_ranges` takes them too."""

cimport reducers.mean as reducer
from core.job cimport Job, has_ranges
from core.missing cimport may_miss_cells
from core.operations cimport AVERAGE, COUNT, SUM
from core.schedule cimport Schedule
from reducers.interface cimport Result
from simd.vector cimport OMITTING

# From loops/ranges/ranges.pxi: plan_ranges

include "loops/ranges/ranges.pxi"


cdef inline int count_part() noexcept nogil:
    return 1 if OMITTING else -1


cdef inline bint weighs() noexcept nogil:
    return False


cdef inline Result finished(const reducer.Constants* constants, reducer.State state) noexcept nogil:
    return Result(state.total, state.total)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation not in (AVERAGE, SUM, COUNT) or not has_ranges(job):
        return False
    if job.options.average.has_weights or OMITTING != may_miss_cells(job):
        return False
    plan_ranges(job, schedule)
    return True


include "core/choice/entry.pxi"
