"""Sums, means and counts of ranges with any weights, and the divisors of their gradients."""

cimport reducers.mean as reducer
from core.job cimport Job, has_ranges
from core.operations cimport AVERAGE, AVERAGE_BACKWARD, COUNT, SUM
from core.schedule cimport Schedule
from reducers.interface cimport Result

# From loops/ranges/ranges.pxi: plan_ranges

include "loops/ranges/ranges.pxi"


cdef inline int count_part() noexcept nogil:
    return 1


cdef inline bint weighs() noexcept nogil:
    return True


cdef inline Result finished(const reducer.Constants* constants, reducer.State state) noexcept nogil:
    return Result(state.total, state.total)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation not in (AVERAGE, SUM, COUNT, AVERAGE_BACKWARD) or not has_ranges(job):
        return False
    plan_ranges(job, schedule)
    return True


include "core/choice/entry.pxi"
