"""Sums and means of ranges of integers, where float64 would not be exact."""

cimport reducers.exact_sum as reducer
from core.job cimport Job, has_ranges, is_backward, needs_128_bits
from core.schedule cimport Schedule
from reducers.interface cimport ANYTHING, Result, no_infos

# From loops/ranges/ranges.pxi: plan_ranges

include "loops/ranges/ranges.pxi"


cdef inline int count_part() noexcept nogil:
    return reducer.state_vectors()


cdef inline bint weighs() noexcept nogil:
    return False


cdef inline Result finished(const reducer.Constants* constants, reducer.State state) noexcept nogil:
    return reducer.finish(constants, state, no_infos(), no_infos(), ANYTHING)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if not has_ranges(job) or is_backward(job) or not needs_128_bits(job):
        return False
    plan_ranges(job, schedule)
    return True


include "core/choice/entry.pxi"
