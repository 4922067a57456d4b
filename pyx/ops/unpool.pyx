"""Unpooling and its gradient."""

from core.job cimport Job
from core.operations cimport UNPOOL, UNPOOL_BACKWARD
from core.schedule cimport Schedule

# From loops/by_index/by_index.pxi: plan_by_index

include "loops/by_index/by_index.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != UNPOOL and job.operation != UNPOOL_BACKWARD:
        return False
    plan_by_index(job, schedule)
    return True


include "core/choice/entry.pxi"
