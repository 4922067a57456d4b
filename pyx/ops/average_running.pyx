"""Averages and sums of integers, by running sums in float64, which holds them exactly."""

cimport reducers.mean as reducer  # no-cython-lint: the loop uses it
from core.job cimport Job
from core.missing cimport skips_cells
from core.operations cimport OPERATIONS
from core.schedule cimport Schedule
from simd.vector cimport OMITTING

include "loops/running_sums/running_sums.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if not OPERATIONS[job.operation].adds or OMITTING != skips_cells(job):
        return False
    return plan_if_running(job, schedule)


include "core/choice/entry.pxi"
