"""The variance and the standard deviation, in float64 lanes."""

cimport reducers.variance as reducer  # no-cython-lint: the loops use it
from core.cells cimport FLOAT64, INT64, UINT64
from core.job cimport Job
from core.operations cimport VARIANCE
from simd.vector cimport CELL_TYPE, STORED_TYPE

# From loops/overflow.pxi: guard_squares

include "loops/forward.pxi"
include "loops/overflow.pxi"


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef int type = INT64 if job.source_type == UINT64 else job.source_type
    if job.operation != VARIANCE or type != CELL_TYPE:
        return False
    if STORED_TYPE not in (FLOAT64, job.target_type):
        return False
    plan_forward(job)
    guard_squares(job)
    return True
