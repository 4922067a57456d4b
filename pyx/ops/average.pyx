"""Average pooling in floating-point lanes. A sum that they hold is one with divisor 1."""

from libc.math cimport ilogb, ldexp

cimport reducers.mean as reducer
from core.cells cimport FLOAT32, FLOAT64, is_floating
from core.job cimport Buffers, Job, Task, needs_128_bits, real_taps, sums_fit
from core.missing cimport skips_cells
from core.operations cimport AVERAGE, SUM
from platform.float_state cimport OVERFLOW, flags_show_overflow, took_flag
from simd.vector cimport CELL_TYPE, LANE_TYPE, OMITTING, STORED_TYPE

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
    if job.operation not in (AVERAGE, SUM) or OMITTING != skips_cells(job):
        return False
    if job.source_type != CELL_TYPE or needs_128_bits(job):
        return False
    # Only float64 may be rounded once more, and cells that were widened must not lose by it.
    if STORED_TYPE not in (FLOAT64, job.target_type):
        return False
    if LANE_TYPE == FLOAT32 and not (is_floating(job.cell_type) or sums_fit(job, 24)):
        return False
    if not reducer.is_accurate(job, plan_forward(job)):
        return False
    if reducer.can_overflow() and is_floating(job.cell_type):
        job.first_pass, job.run = job.run, rescue_overflows
    return True
