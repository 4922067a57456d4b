"""Running a job. The binding and the C library each count and start threads in their own way."""

from libc.stdint cimport int64_t

from core.operands cimport Operands
from core.schedule cimport Allowed, Plan, Schedule
from platform.interrupt cimport Poll
from platform.machine cimport pp_thread_limit

cdef enum:
    # Waking a thread costs about as much as streaming this many bytes.
    WORK_PER_THREAD = 256 * 1024

# Must call pp_work(team, thread) once for each thread below `threads`, and 0 on the caller's.
ctypedef public void (*Launch)(void* team, int threads) noexcept nogil

# Gives the job's fault, or INTERRUPTED if `poll` stopped it.
cdef extern int64_t pp_run(
    const Plan* plan, const Operands* operands, int threads, Launch launch, Poll poll
) noexcept nogil
cdef extern void pp_work(void* team, int thread) noexcept nogil

# What the binding takes from the library: see capi/kernels.pyx.
cdef struct Kernels:
    bint (*prepare)(Plan*, Allowed) noexcept nogil
    int64_t (*run)(const Plan*, const Operands*, int, Launch, Poll) noexcept nogil
    void (*work)(void*, int) noexcept nogil


cdef inline int count_threads(const Schedule* schedule) noexcept nogil:
    cdef int64_t useful = min(schedule.work // WORK_PER_THREAD, schedule.tiling.count)
    useful = min(useful, schedule.most_threads)
    return 1 if useful < 2 else <int>min(useful, <int64_t>pp_thread_limit())
