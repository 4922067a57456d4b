"""Averages and sums of many small planes, and their gradient."""

cimport reducers.mean as reducer
from core.choice.selection cimport ACROSS_PLANES, ACROSS_UNIT, comes_first, plan_loop
from core.job cimport Job, is_backward
from core.operations cimport AVERAGE_BACKWARD, OPERATIONS
from core.schedule cimport Schedule
from simd.vector cimport CELL_TYPE

# From loops/overflow.pxi: guard_sums

include "loops/across_planes/across_planes.pxi"
include "loops/overflow.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if not (OPERATIONS[job.operation].adds or job.operation == AVERAGE_BACKWARD):
        return False
    if not job.source_type == job.target_type == CELL_TYPE:
        return False
    if not comes_first(ACROSS_PLANES, job, schedule.allowed.disabled_loops):
        return False
    schedule.loop = ACROSS_PLANES
    if not reducer.is_accurate(job, plan_loop(ACROSS_UNIT, job, schedule)):
        return False
    if not is_backward(job):
        if reducer.can_overflow():
            guard_sums(job, schedule)
    return True


include "core/choice/entry.pxi"
