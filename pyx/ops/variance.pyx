"""The variance and the standard deviation, in float64 lanes."""

cimport reducers.variance as reducer  # no-cython-lint: the loops use it
from core.cells cimport FLOAT64
from core.job cimport Job
from core.operations cimport VARIANCE
from simd.vector cimport CELL_TYPE, STORED_TYPE

include "loops/forward.pxi"


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation != VARIANCE or job.source_type != CELL_TYPE:
        return False
    if STORED_TYPE not in (FLOAT64, job.target_type):
        return False
    plan_forward(job)
    return True
