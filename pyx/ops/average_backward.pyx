"""The gradient of average pooling."""

from libc.stdint cimport int64_t

cimport reducers.mean as reducer
from core.cells cimport FLOAT32, FLOAT64
from core.choice.selection cimport BROADCAST, DISJOINT, ROLLING, VAN_HERK, backward_loop
from core.job cimport Job
from core.operations cimport AVERAGE_BACKWARD
from core.schedule cimport Schedule
from core.tiles cimport start_tiling
from core.windows cimport ceil_div, cover_step, most_outputs_over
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
    cdef int64_t covers[3]
    cdef int number
    for number in range(3):
        covers[number] = ceil_div(
            most_outputs_over(&job.axes[number], 1), cover_step(&job.axes[number])
        )
    cdef int64_t chain = covers[0] * covers[1] + covers[2]
    plan_bands(job, schedule, 1)
    schedule.loop = backward_loop(
        job, schedule, LANES, not converts_values(job, schedule)
    )
    if schedule.loop == BROADCAST:
        start_tiling(&schedule.tiling, job, False)
        schedule.run = run_broadcast
    elif schedule.loop == DISJOINT:
        schedule.run = run_disjoint
    elif schedule.loop == ROLLING:
        if CELL_TYPE != FLOAT64:
            return False
        chain = plan_rolling(job, schedule)
    elif schedule.loop == VAN_HERK:
        chain = covers[0] + covers[1] + covers[2] - 1
        plan_van_herk(job, schedule)
    else:
        plan_gather(job, schedule)
    return reducer.is_accurate(job, chain)


include "core/choice/entry.pxi"
