"""Which jobs the sums of integer_mean.pxd can serve, and the type in which the sink stores them."""

from libc.stdint cimport int64_t

from core.bits cimport value_of
from core.cells cimport FLOAT32, FLOAT64, INT32, is_floating, limit_of, size_of
from core.job cimport Job, declared_taps, has_short_quotients, needs_128_bits, real_taps, sums_fit
from core.missing cimport blends_target, skips_cells
from core.operations cimport AVERAGE, SUM
from core.schedule cimport Schedule
from simd.vector cimport OMITTING


cdef inline bint holds_sums(int type, int cell_type, int64_t taps) noexcept nogil:
    """Whether an integer type holds the sum of any `taps` cells."""
    return (
        limit_of(type, False) <= taps * limit_of(cell_type, False)
        and taps * (limit_of(cell_type, True) - 1) < limit_of(type, True)
    )


cdef inline int quotient_type(const Job* job) noexcept nogil:
    """Gives the type that the loop stores. That is the target's type if it can be, and else one
    that converts to it exactly.
    """
    cdef int type = job.target_type
    if type == FLOAT64 or blends_target(job):
        return FLOAT64
    if job.operation == SUM and not is_floating(type):
        return type if holds_sums(type, job.cell_type, real_taps(job)) else INT32
    if is_floating(type):
        return FLOAT32 if has_short_quotients(job) else FLOAT64
    return type if holds_sums(type, job.cell_type, 1) else INT32


cdef inline bint sink_can_fill(const Job* job, const Schedule* schedule) noexcept nogil:
    """Whether the sink can put in `fill` and avoid nodata.

    For that, its results must need no further conversion, and both values must fit its lanes.
    """
    cdef int type = job.target_type
    return schedule.quotient_type == type and (
        is_floating(type) or size_of(type) < 8 or (
            abs(value_of(job.missing.fill, type)) < 2.0 ** 31
            and abs(value_of(job.missing.avoided, type)) < 2.0 ** 31 - 1
        )
    )


cdef inline bint sums_in_32_bits(const Job* job, Schedule* schedule) noexcept nogil:
    """Whether this variant's 32-bit lanes can do the job. It sets the schedule's quotient_type."""
    if not (job.operation == SUM or (job.operation == AVERAGE and not job.options.average.divisor)):
        return False
    if OMITTING != skips_cells(job) or needs_128_bits(job):
        return False
    if not sums_fit(job, 31) or declared_taps(job) >= 2.0 ** 30:
        return False
    schedule.quotient_type = quotient_type(job)
    return not OMITTING or sink_can_fill(job, schedule)
