"""Averages and sums of many small planes, and their gradient."""

cimport reducers.mean as reducer
from core.job cimport Job, is_backward
from core.operations cimport EXTREMUM
from core.schedule cimport Schedule
from loops.across_planes.choice cimport suits_across_planes
from simd.vector cimport CELL_TYPE

# From loops/overflow.pxi: guard_sums

include "loops/across_planes/across_planes.pxi"
include "loops/overflow.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation == EXTREMUM or not job.source_type == job.target_type == CELL_TYPE:
        return False
    if not (
        suits_across_planes(job) and reducer.is_accurate(job, plan_across_planes(job, schedule))
    ):
        return False
    if not is_backward(job):
        if reducer.can_overflow():
            guard_sums(job, schedule)
    return True


include "core/choice/entry.pxi"
