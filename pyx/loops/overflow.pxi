# Keeps the mean of finite cells finite, around any forward loop.

from libc.math cimport ilogb, ldexp

from core.cells cimport is_floating
from core.job cimport Buffers, Job, Task, real_taps
from platform.float_state cimport OVERFLOW, flags_show_overflow, took_flag


cdef void rescue_overflows(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    """If a sum overflows, pools again with the cells scaled down, for the means that it spoilt."""
    cdef bint sees_overflow = flags_show_overflow()
    cdef Job scaled
    job.first_pass(job, buffers, task)
    if took_flag(OVERFLOW) or not sees_overflow:
        scaled = job[0]
        scaled.options.rescues, scaled.options.scale = True, ldexp(4, ilogb(real_taps(job)))
        job.first_pass(&scaled, buffers, task)


cdef inline void guard_against_overflow(Job* job) noexcept nogil:
    if reducer.can_overflow() and is_floating(job.cell_type):
        job.first_pass, job.run = job.run, rescue_overflows
