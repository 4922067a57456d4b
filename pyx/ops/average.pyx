"""Average pooling in floating-point lanes. A sum that they hold is one with divisor 1."""

from libc.math cimport ilogb, ldexp

cimport reducers.mean as reducer
from core.cells cimport ANY, UINT8, is_floating
from core.job cimport Buffers, Job, Task, declared_taps, omits_nan, real_taps
from core.operations cimport AVERAGE, SUM
from platform.float_state cimport OVERFLOW, flags_show_overflow, took_flag
from simd.vector cimport CELL_TYPE, OMITTING, STORED_TYPE

include "loops/forward.pxi"


cdef void rescue_overflows(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    """If a sum overflows, pools again with the cells scaled down, for the means that it spoilt."""
    cdef bint sees_overflow = flags_show_overflow()
    cdef Job scaled
    job.first_pass(job, buffers, task)
    if took_flag(OVERFLOW) or not sees_overflow:
        scaled = job[0]
        scaled.options.rescues, scaled.options.scale = True, ldexp(4, ilogb(real_taps(job)))
        job.first_pass(&scaled, buffers, task)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation not in (AVERAGE, SUM) or OMITTING != omits_nan(job):
        return False
    if CELL_TYPE != ANY and (job.source_type != CELL_TYPE or job.target_type != STORED_TYPE):
        return False
    # A mean of this few bytes is a byte, and in float32 it lies on the right side of every half.
    if STORED_TYPE == UINT8 and (job.options.divisor or declared_taps(job) > 4096):
        return False
    if not reducer.is_accurate(job, plan_forward(job)):
        return False
    if reducer.can_overflow() and is_floating(job.source_type):
        job.first_pass, job.run = job.run, rescue_overflows
    return True
