"""The variance and the standard deviation, in float64 lanes."""

cimport reducers.variance as reducer  # no-cython-lint: the loops use it
from core.cells cimport FLOAT64, INT64, UINT64
from core.job cimport Job
from core.operations cimport VARIANCE
from core.schedule cimport Schedule
from simd.vector cimport CELL_TYPE, STORED_TYPE

# From loops/overflow.pxi: guard_squares

include "loops/forward.pxi"
include "loops/overflow.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    cdef int type = INT64 if job.source_type == UINT64 else job.source_type
    if job.operation != VARIANCE or type != CELL_TYPE:
        return False
    if STORED_TYPE not in (FLOAT64, job.target_type):
        return False
    plan_forward(job, schedule)
    guard_squares(job, schedule)
    return True


include "core/choice/entry.pxi"
