"""Averages and sums of 8-bit and 16-bit integers, in the narrowest lanes that hold the sums."""

cimport reducers.integer_mean as reducer
from core.cells cimport UINT8
from core.job cimport Job, declared_taps
from core.missing cimport skips_cells
from core.schedule cimport Schedule
from reducers.quotients cimport is_plain_average, sums_in_32_bits
from simd.vector cimport CELL_TYPE, LANE_BITS

include "loops/forward.pxi"


cdef bint sums_in_16_bits(const Job* job) noexcept nogil:
    if not is_plain_average(job) or skips_cells(job):
        return False
    return job.target_type == UINT8 and declared_taps(job) <= reducer.LARGEST_DIVISOR


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.source_type != CELL_TYPE:
        return False
    if not (sums_in_16_bits(job) if LANE_BITS == 16 else sums_in_32_bits(job, schedule)):
        return False
    plan_forward(job, schedule)
    return True


include "core/choice/entry.pxi"
