"""Averages and sums of many small planes, and their gradient."""

cimport reducers.mean as reducer
from core.choice.selection cimport NO_LOOP, PLANES_UNIT, loop_ahead, plan_loop
from core.job cimport Job, is_backward
from core.operations cimport AVERAGE_BACKWARD, OPERATIONS
from core.schedule cimport Schedule
from simd.vector cimport CELL_TYPE, LANES

# From loops/overflow.pxi: guard_sums

include "loops/states.pxi"
include "loops/lane_states.pxi"
include "loops/nan_check.pxi"
include "loops/across_planes/across_planes.pxi"
include "loops/permuted/permuted.pxi"
include "loops/overflow.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if not (OPERATIONS[job.operation].adds or job.operation == AVERAGE_BACKWARD):
        return False
    if not job.source_type == job.target_type == CELL_TYPE:
        return False
    schedule.loop = loop_ahead(PLANES_UNIT, LANES, job, schedule.allowed.disabled_loops)
    if schedule.loop == NO_LOOP:
        return False
    if not reducer.is_accurate(job, plan_loop(PLANES_UNIT, job, schedule)):
        return False
    if not is_backward(job):
        if reducer.can_overflow():
            guard_sums(job, schedule)
    return True


include "core/choice/entry.pxi"
