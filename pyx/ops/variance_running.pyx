"""The variance and the standard deviation of 8-bit and 16-bit integers, by running sums."""

cimport reducers.integer_variance as reducer  # no-cython-lint: the loop uses it
from core.job cimport Job
from core.operations cimport VARIANCE
from core.schedule cimport Schedule

include "loops/running_sums/running_sums.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    return job.operation == VARIANCE and plan_if_running(job, schedule)


include "core/choice/entry.pxi"
