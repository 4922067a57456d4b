"""Average pooling."""

include "state.pxi"
include "sum_rule.pxi"
include "watch.pxi"
include "quads.pxi"
include "sweep.pxi"
include "fold.pxi"
include "scan.pxi"


cdef double declared_taps(const Job* job) noexcept nogil:
    return <double>job.axes[0].kernel * job.axes[1].kernel * job.axes[2].kernel


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.rule.kernel != AVERAGE:
        return False
    if OMITTING != (job.rule.omit_nan and is_floating(job.source_type)):
        return False
    if CELL_TYPE != ANY and (job.source_type != CELL_TYPE or job.target_type != STORED_TYPE):
        return False
    # A mean of this few bytes is a byte, and in float32 it lies on the right side of every half.
    if STORED_TYPE == UINT8 and (job.rule.divisor or declared_taps(job) > 4096):
        return False
    if not FLOAT_LANES and declared_taps(job) > LARGEST_BYTE_DIVISOR:
        return False
    cdef int64_t chain = job.axes[0].reach * job.axes[1].reach + job.axes[2].reach
    if suits_scan(job):
        chain = job.axes[0].reach + job.axes[1].reach + job.axes[2].reach - 1
        plan_scan(job)
    elif suits_fold(job):
        chain = fold_chain(job)
        plan_fold(job)
    else:
        plan_sweep(job)
    return is_accurate(job, chain)
