"""Average pooling."""

include "state.pxi"
include "sum_rule.pxi"
include "sweep.pxi"
include "fold.pxi"
include "scan.pxi"


cdef bint has_small_constant_divisor(const Job* job) noexcept nogil:
    cdef const Axis* axis
    cdef int number
    for number in range(3):
        axis = &job.axes[number]
        if axis.adaptive or axis.before or overhang_of(axis):
            return False
    return job.rule.divisor == 0 and 1 < real_taps(job) <= LARGEST_BYTE_DIVISOR


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.rule.kernel != AVERAGE:
        return False
    if OMITTING != (job.rule.omit_nan and is_floating(job.source_type)):
        return False
    if CELL_TYPE != ANY and not job.source_type == job.target_type == CELL_TYPE:
        return False
    if not FLOAT_LANES and not has_small_constant_divisor(job):
        return False
    cdef int64_t chain = job.axes[0].reach * job.axes[1].reach + job.axes[2].reach
    if suits_scan(job):
        plan_scan(job)
    elif suits_fold(job):
        chain = fold_chain(job)
        plan_fold(job)
    else:
        plan_sweep(job)
    return is_accurate(job, chain)
