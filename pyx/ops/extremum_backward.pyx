"""The gradient of max, min and stochastic pooling: each value of dy goes where its mask points."""

from core.cells cimport FLOAT32
from core.choice.selection cimport DISJOINT, MASK_GATHER, backward_loop
from core.job cimport Job
from core.operations cimport EXTREMUM_BACKWARD
from core.schedule cimport Schedule
from core.windows cimport overlap_of
from loops.backward.bands cimport plan_bands
from loops.backward.mask_choice cimport NOT_GATHERED, mask_gather_form
from simd.vector cimport CELL_TYPE, LANES, LANE_BYTES, LANE_TYPE
from stages.sink cimport converts_values

include "loops/backward/scatter.pxi"
include "loops/backward/disjoint.pxi"
include "loops/backward/mask_gather.pxi"

cdef enum:
    # The most windows over one cell whose gradients add up within 1e-5 in float32.
    LONGEST_FLOAT32_CHAIN = 256


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Scatter scatter
    cdef MaskGather gather
    if job.operation != EXTREMUM_BACKWARD or job.source_type != CELL_TYPE:
        return False
    cdef double chain = <double>overlap_of(&job.axes[0]) * overlap_of(&job.axes[1])
    if LANE_TYPE == FLOAT32 and chain * overlap_of(&job.axes[2]) > LONGEST_FLOAT32_CHAIN:
        return False
    plan_bands(job, schedule, 16 if sums_in_place(job, schedule) else 16 // LANE_BYTES)
    schedule.loop = backward_loop(job, schedule, LANES, not converts_values(job, schedule))
    schedule.form = NOT_GATHERED if converts_values(job, schedule) else mask_gather_form(job, LANES)
    if schedule.loop == DISJOINT:
        schedule.run, schedule.scratch_bytes = run_disjoint, 0
    elif schedule.form != NOT_GATHERED:
        plan_bands(job, schedule, 1)
        schedule.loop, schedule.run = MASK_GATHER, run_mask_gather
        schedule.scratch_bytes = allocate_mask_gather(
            job, schedule, &gather, allocate_scatter(job, schedule, &scatter, 0)
        )
    else:
        schedule.run, schedule.scratch_bytes = run_scatter, allocate_scatter(
            job, schedule, &scatter, 0
        )
    return True


include "core/choice/entry.pxi"
