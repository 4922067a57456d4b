"""The gradient of max, min and stochastic pooling: each value of dy goes where its mask points."""

from libc.stdint cimport int64_t

from core.cells cimport FLOAT32
from core.choice.selection cimport MASK_GRADIENT_UNIT, Unit, choose_loop, plan_loop
from core.job cimport WIDTH, Job
from core.operations cimport EXTREMUM_BACKWARD
from core.schedule cimport Schedule
from loops.backward.bands cimport plan_bands
from simd.vector cimport CELL_TYPE, LANES, LANE_BYTES, LANE_TYPE
from stages.sink cimport converts_values

# From loops/backward/scatter.pxi: sums_in_place

include "loops/backward/scatter.pxi"
include "loops/backward/disjoint.pxi"
include "loops/backward/mask_gather.pxi"

cdef enum:
    # The most windows over one cell whose gradients add up within 1e-5 in float32.
    LONGEST_FLOAT32_CHAIN = 256


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != EXTREMUM_BACKWARD or job.source_type != CELL_TYPE:
        return False
    plan_bands(job, schedule, 16 if sums_in_place(job, schedule) else 16 // LANE_BYTES)
    cdef Unit unit = Unit(
        MASK_GRADIENT_UNIT, LANES, False, not converts_values(job, schedule),
        schedule.tiling.parts[WIDTH] == 1,
    )
    schedule.loop = choose_loop(job, unit, schedule.allowed.disabled_loops)
    cdef int64_t chain = plan_loop(MASK_GRADIENT_UNIT, job, schedule)
    return LANE_TYPE != FLOAT32 or chain <= LONGEST_FLOAT32_CHAIN


include "core/choice/entry.pxi"
