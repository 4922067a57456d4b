"""Integer averages of integers, where float64 would round them."""

cimport reducers.exact_mean as reducer  # no-cython-lint: the loops use it
from core.job cimport Job, needs_128_bits
from core.operations cimport AVERAGE

include "loops/forward.pxi"


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation != AVERAGE or not needs_128_bits(job):
        return False
    plan_forward(job)
    return True
