"""Running a job. The binding and the C library each start the threads in their own way."""

from libc.stdint cimport int64_t

from core.job cimport Buffers, Job
from platform.interrupt cimport Poll

# Must call pp_work(team, thread) once for each thread below `threads`, and 0 on the caller's.
ctypedef public void (*Launch)(void* team, int threads) noexcept nogil

cdef extern int pp_count_threads(const Job* job) noexcept nogil
# Gives the job's fault, or INTERRUPTED if `poll` stopped it.
cdef extern int64_t pp_run(
    const Job* job, const Buffers* buffers, Launch launch, Poll poll
) noexcept nogil
cdef extern void pp_work(void* team, int thread) noexcept nogil
