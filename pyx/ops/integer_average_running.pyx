"""Averages and sums of 8-bit and 16-bit integers, by running sums of 32 bits."""

cimport reducers.integer_mean as reducer  # no-cython-lint: the loop uses it
from core.cells cimport size_of
from core.job cimport Job
from core.schedule cimport Schedule
from reducers.quotients cimport sums_in_32_bits

include "loops/running_sums/running_sums.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if size_of(job.source_type) > 2 or not sums_in_32_bits(job, schedule):
        return False
    return plan_if_running(job, schedule)


include "core/choice/entry.pxi"
