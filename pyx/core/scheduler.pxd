"""Running a job. The binding and the C library each count and start threads in their own way."""

from libc.stdint cimport int64_t

from core.job cimport Buffers, Job
from core.pyramid cimport Pyramid
from platform.interrupt cimport Poll
from platform.machine cimport pp_thread_limit

cdef enum:
    # Waking a thread costs about as much as streaming this many bytes.
    WORK_PER_THREAD = 256 * 1024

# Must call pp_work(team, thread) once for each thread below `threads`, and 0 on the caller's.
ctypedef public void (*Launch)(void* team, int threads) noexcept nogil

# Gives the job's fault, or INTERRUPTED if `poll` stopped it.
cdef extern int64_t pp_run(
    const Job* job, const Buffers* buffers, int threads, Launch launch, Poll poll
) noexcept nogil
cdef extern void pp_work(void* team, int thread) noexcept nogil

# What the binding takes from the library: see capi/kernels.pyx.
cdef struct Kernels:
    bint (*prepare)(Job*, int) noexcept nogil
    bint (*prepare_pyramid)(Pyramid*, int) noexcept nogil
    int64_t (*run)(const Job*, const Buffers*, int, Launch, Poll) noexcept nogil
    void (*work)(void*, int) noexcept nogil


cdef inline int count_threads(const Job* job) noexcept nogil:
    cdef int64_t useful = min(job.work // WORK_PER_THREAD, job.tiling.count)
    return 1 if useful < 2 else <int>min(useful, <int64_t>pp_thread_limit())
