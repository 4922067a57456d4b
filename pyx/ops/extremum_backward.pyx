"""The gradient of max, min and stochastic pooling: each value of dy goes where its mask points."""

from core.cells cimport FLOAT32
from core.job cimport Job
from core.operations cimport EXTREMUM_BACKWARD
from core.choice.selection cimport DISJOINT, MASK_GATHER, backward_loop
from core.windows cimport overlap_of
from loops.backward.bands cimport plan_bands
from loops.backward.mask_choice cimport NOT_GATHERED, gather_layout
from simd.vector cimport CELL_TYPE, LANES, LANE_BYTES, LANE_TYPE
from stages.sink cimport converts_values

include "loops/backward/scatter.pxi"
include "loops/backward/disjoint.pxi"
include "loops/backward/mask_gather.pxi"

cdef enum:
    # The most windows over one cell whose gradients add up within 1e-5 in float32.
    LONGEST_FLOAT32_CHAIN = 256


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef Scatter scatter
    cdef MaskGather gather
    if job.operation != EXTREMUM_BACKWARD or job.source_type != CELL_TYPE:
        return False
    cdef double chain = <double>overlap_of(&job.axes[0]) * overlap_of(&job.axes[1])
    if LANE_TYPE == FLOAT32 and chain * overlap_of(&job.axes[2]) > LONGEST_FLOAT32_CHAIN:
        return False
    plan_bands(job, 16 if sums_in_place(job) else 16 // LANE_BYTES)
    job.loop = backward_loop(job, LANES, not converts_values(job))
    job.layout = NOT_GATHERED if converts_values(job) else gather_layout(job, LANES)
    if job.loop == DISJOINT:
        job.run, job.scratch_bytes = run_disjoint, 0
    elif job.layout != NOT_GATHERED:
        plan_bands(job, 1)
        job.loop, job.run = MASK_GATHER, run_mask_gather
        job.scratch_bytes = carve_mask_gather(job, &gather, carve_scatter(job, &scatter, 0))
    else:
        job.run, job.scratch_bytes = run_scatter, carve_scatter(job, &scatter, 0)
    return True
