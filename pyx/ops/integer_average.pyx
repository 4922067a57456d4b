"""Averages and sums of 8-bit and 16-bit integers, in the narrowest lanes that hold the sums."""

cimport reducers.integer_mean as reducer  # no-cython-lint: the loops use it
from core.job cimport Job
from core.schedule cimport Schedule
from reducers.byte_sums cimport has_sums_of_16_bits
from reducers.quotients cimport sums_in_32_bits
from simd.vector cimport CELL_TYPE, LANE_BITS

include "loops/forward.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.source_type != CELL_TYPE:
        return False
    schedule.quotient_type = job.target_type
    if not (has_sums_of_16_bits(job) if LANE_BITS == 16 else sums_in_32_bits(job, schedule)):
        return False
    plan_forward(job, schedule)
    return True


include "core/choice/entry.pxi"
