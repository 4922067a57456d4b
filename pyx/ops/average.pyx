"""Average pooling."""

from libc.math cimport ilogb

include "state.pxi"
include "sum_rule.pxi"
include "watch.pxi"
include "quads.pxi"
include "sweep.pxi"
include "fold.pxi"
include "scan.pxi"


cdef double declared_taps(const Job* job) noexcept nogil:
    return <double>job.axes[0].kernel * job.axes[1].kernel * job.axes[2].kernel


cdef int64_t average(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    """If a sum overflows, pools again with the cells scaled down, for the means that it spoilt."""
    cdef bint sees_overflow = flags_show_overflow()
    cdef Job scaled
    job.loop(job, buffers, share, shares, scratch)
    if took_flag(OVERFLOW) or not sees_overflow:
        scaled = job[0]
        scaled.rule.rescues, scaled.rule.scale = True, ldexp(4, ilogb(real_taps(job)))
        job.loop(&scaled, buffers, share, shares, scratch)
    return NO_FAULT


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
    if can_overflow() and is_floating(job.source_type):
        job.loop, job.run = job.run, average
    return is_accurate(job, chain)
