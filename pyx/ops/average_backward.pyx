"""The gradient of average pooling."""

cimport reducers.mean as reducer
from core.cells cimport FLOAT32, FLOAT64
from core.choice.selection cimport MEAN_GRADIENT_UNIT, ROLLING, Unit, choose_loop, plan_loop
from core.job cimport WIDTH, Job
from core.operations cimport AVERAGE_BACKWARD
from core.schedule cimport Schedule
from loops.backward.bands cimport plan_bands
from simd.vector cimport CELL_TYPE, LANES, LANE_TYPE
from stages.sink cimport converts_values

include "loops/states.pxi"
include "loops/states_x4.pxi"
include "loops/nan_check.pxi"
include "loops/backward/broadcast.pxi"
include "loops/backward/disjoint.pxi"
include "loops/backward/gather.pxi"
include "loops/long_window/rows.pxi"
include "loops/rolling/rolling.pxi"
include "loops/van_herk/van_herk.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != AVERAGE_BACKWARD or job.source_type != CELL_TYPE:
        return False
    if LANE_TYPE == FLOAT32 and job.target_type != CELL_TYPE:
        return False
    plan_bands(job, schedule, 1)
    cdef Unit unit = Unit(
        MEAN_GRADIENT_UNIT, LANES, False, not converts_values(job, schedule),
        schedule.tiling.parts[WIDTH] == 1,
    )
    schedule.loop = choose_loop(job, unit, schedule.allowed.disabled_loops)
    if schedule.loop == ROLLING and CELL_TYPE != FLOAT64:
        return False  # that loop divides dy in float64, so the job must be widened
    return reducer.is_accurate(job, plan_loop(MEAN_GRADIENT_UNIT, job, schedule))


include "core/choice/entry.pxi"
