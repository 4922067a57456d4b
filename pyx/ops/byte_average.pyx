"""The average of a few bytes, rounded to a byte, as when a picture is shrunk."""

cimport reducers.byte_mean as reducer
from core.cells cimport UINT8
from core.job cimport Job, declared_taps
from core.operations cimport AVERAGE

include "loops/forward.pxi"


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation != AVERAGE or not job.source_type == job.target_type == UINT8:
        return False
    if job.options.divisor or declared_taps(job) > reducer.LARGEST_DIVISOR:
        return False
    plan_forward(job)
    return True
