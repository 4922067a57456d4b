"""Max and min pooling of many small planes. Their loops have a unit of their own."""

cimport reducers.extremum as reducer  # no-cython-lint: the loop uses it
from core.cells cimport ABSENT
from core.choice.selection cimport NO_LOOP, PLANES_UNIT, loop_ahead, plan_loop
from core.job cimport Job, all_pixels
from core.operations cimport EXTREMUM
from core.schedule cimport Schedule
from simd.vector cimport CELL_TYPE, LANES, MASKING

include "loops/states.pxi"
include "loops/lane_states.pxi"
include "loops/nan_check.pxi"
include "loops/across_planes/across_planes.pxi"
include "loops/permuted/permuted.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != EXTREMUM or job.source_type != CELL_TYPE:
        return False
    if MASKING != (job.mask_type != ABSENT) or all_pixels(job) >= reducer.most_positions():
        return False
    schedule.loop = loop_ahead(PLANES_UNIT, LANES, job, schedule.allowed.disabled_loops)
    if schedule.loop == NO_LOOP:
        return False
    plan_loop(PLANES_UNIT, job, schedule)
    return True


include "core/choice/entry.pxi"
