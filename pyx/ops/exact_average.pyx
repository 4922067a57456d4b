"""Integer averages of integers, where float64 would round them."""

cimport reducers.exact_mean as reducer  # no-cython-lint: the loops use it
from core.cells cimport size_of
from core.job cimport Job, needs_128_bits
from core.operations cimport AVERAGE
from core.schedule cimport Schedule

include "loops/forward.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != AVERAGE or size_of(job.source_type) != 8 or not needs_128_bits(job):
        return False
    plan_forward(job, schedule)
    return True


include "core/choice/entry.pxi"
