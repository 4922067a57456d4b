"""The gradient of average pooling."""

from libc.stdint cimport int64_t

cimport reducers.mean as reducer
from core.cells cimport ANY
from core.job cimport Job
from core.operations cimport AVERAGE_BACKWARD
from core.selection cimport BROADCAST, DISJOINT, VAN_HERK, backward_loop
from core.tiles cimport start_tiling
from core.windows cimport ceil_div, cover_step, most_outputs_over
from loops.backward.bands cimport plan_bands
from simd.vector cimport CELL_TYPE, LANES, STORED_TYPE
from stages.sink cimport converts_values

include "loops/states.pxi"
include "loops/states_x4.pxi"
include "loops/nan_check.pxi"
include "loops/backward/broadcast.pxi"
include "loops/backward/disjoint.pxi"
include "loops/backward/gather.pxi"
include "loops/van_herk/van_herk.pxi"


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation != AVERAGE_BACKWARD or job.options.omit_nan:
        return False
    if CELL_TYPE != ANY and job.source_type != CELL_TYPE:
        return False
    cdef int64_t covers[3]
    cdef int number
    for number in range(3):
        covers[number] = ceil_div(
            most_outputs_over(&job.axes[number], 1), cover_step(&job.axes[number])
        )
    cdef int64_t chain = covers[0] * covers[1] + covers[2]
    plan_bands(job, 1)
    job.loop = backward_loop(
        job, LANES, job.source_type == STORED_TYPE and not converts_values(job)
    )
    if job.loop == BROADCAST:
        start_tiling(job, False)
        job.run = run_broadcast
    elif job.loop == DISJOINT:
        job.run = run_disjoint
    elif job.loop == VAN_HERK:
        chain = covers[0] + covers[1] + covers[2] - 1
        plan_van_herk(job)
    else:
        plan_gather(job)
    return reducer.is_accurate(job, chain)
