# The function by which dispatch.pyx offers a job to a unit. The build renames it for each variant.
#
# The unit defines take_job(job, schedule). If it can run the job, that fills in the schedule and
# gives True.

from core.job cimport Job
from core.schedule cimport Schedule


cdef public bint pp_variant(const void* job, void* schedule) noexcept nogil:
    return take_job(<const Job*>job, <Schedule*>schedule)
