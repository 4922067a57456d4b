"""Max and min pooling of many small planes. The loop has a unit of its own, for three types."""

cimport reducers.extremum as reducer  # no-cython-lint: the loop uses it
from core.cells cimport ABSENT
from core.choice.selection cimport ACROSS_PLANES, ACROSS_UNIT, comes_first, plan_loop
from core.job cimport Job, all_pixels
from core.operations cimport EXTREMUM
from core.schedule cimport Schedule
from simd.vector cimport CELL_TYPE, MASKING

include "loops/across_planes/across_planes.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != EXTREMUM or job.source_type != CELL_TYPE:
        return False
    if MASKING != (job.mask_type != ABSENT) or all_pixels(job) >= reducer.most_positions():
        return False
    if not comes_first(ACROSS_PLANES, job, schedule.allowed.disabled_loops):
        return False
    schedule.loop = ACROSS_PLANES
    plan_loop(ACROSS_UNIT, job, schedule)
    return True


include "core/choice/entry.pxi"
