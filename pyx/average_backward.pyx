"""The gradient of average pooling."""

from libc.string cimport memset

include "state.pxi"
include "sum_rule.pxi"
include "spread.pxi"
include "scan.pxi"


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.rule.kernel != AVERAGE_BACKWARD or job.rule.omit_nan:
        return False
    if CELL_TYPE != ANY and job.source_type != CELL_TYPE:
        return False
    cdef int64_t covers[3]
    cdef int number
    for number in range(3):
        covers[number] = ceil_div(
            most_outputs_over(&job.axes[number], 1), cover_step(&job.axes[number])
        )
    if suits_scan(job):
        plan_scan(job)
    else:
        plan_spread(job)
    return is_accurate(job, covers[0] * covers[1] + covers[2])
