"""Max and min pooling, and the elementwise maximum."""

include "state.pxi"
include "extremum_rule.pxi"
include "watch.pxi"
include "quads.pxi"
include "sweep.pxi"
include "fold.pxi"
include "scan.pxi"
include "eltwise_max.pxi"


cdef bint takes_cells(int type) noexcept nogil:
    if CELL_TYPE == ANY:
        return is_floating(type) or size_of(type) < 8  # exact as float64
    if FLOAT_LANES:
        return type == CELL_TYPE
    if MASKING and type == BOOL:
        return False  # any bytes but 0 must tie
    return not is_floating(type) and size_of(type) == size_of(CELL_TYPE)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef bint eltwise = job.rule.kernel == ELTWISE and job.rule.op == ELTWISE_MAX
    if not (eltwise or job.rule.kernel == EXTREMUM):
        return False
    cdef int type = job.source_type
    if not takes_cells(type) or OMITTING != (job.rule.omit_nan and is_floating(type)):
        return False
    if eltwise:
        return plan_eltwise_max(job)
    if MASKING:
        if TAG_BITS < 64 and input_pixels(job) >= most_tags():
            return False
    elif job.mask_type != ABSENT or (job.has_empty_windows and not OMITTING):
        return False
    if suits_scan(job):
        plan_scan(job)
    elif suits_fold(job):
        plan_fold(job)
    else:
        plan_sweep(job)
    return True
