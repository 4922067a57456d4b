"""Integer averages of integers whose sums are too large to be exact in float64."""

from libc.math cimport floor, ldexp
from libc.stdint cimport int64_t

from cells cimport is_floating, read_wide, size_of, wide_t, write_cell, write_wide
from job cimport AVERAGE, NO_FAULT, Buffers, Job, real_taps
from taps cimport Tap, Window, divisor_of, first_tap, next_tap, plan_visits, visit_share
from windows cimport divisor_along


cdef wide_t whole_divisor(const Window* window) noexcept nogil:
    """Above 2**53, a double would round it."""
    cdef wide_t whole = 1
    cdef int axis
    for axis in range(3):
        whole *= <wide_t>divisor_along(window.job, axis, window.spans[axis])
    return whole + <wide_t>window.job.rule.divisor_rest


cdef bint write_mean(const Window* window, void* _context) noexcept nogil:
    cdef const Job* job = window.job
    cdef double divisor = divisor_of(window)
    cdef wide_t total = 0, whole, mean
    cdef Tap tap = first_tap(window)
    while tap.left:
        total += read_wide(window.buffers.source, job.source_type, tap.cell)
        next_tap(window, &tap)
    if divisor != floor(divisor) or not -1e37 < divisor < 1e37:
        write_cell(window.buffers.target, job.target_type, window.output, <double>total / divisor)
        return True
    whole = whole_divisor(window)
    if whole < 0:
        total, whole = -total, -whole
    # Half up is floor(total / whole + 1 / 2), and C division rounds toward zero.
    total = 2 * total + whole
    mean = total // (2 * whole) - (total % (2 * whole) < 0)
    write_wide(window.buffers.target, job.target_type, window.output, mean)
    return True


cdef int64_t exact_average(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    visit_share(job, buffers, share, shares, write_mean, NULL)
    return NO_FAULT


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.rule.kernel != AVERAGE or is_floating(job.source_type) or is_floating(job.target_type):
        return False
    if ldexp(real_taps(job), 8 * size_of(job.source_type)) <= ldexp(1, 52):
        return False
    plan_visits(job)
    job.run = exact_average
    return True
