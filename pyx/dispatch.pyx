"""Give a job its kernel and its threads, and run one thread's share of it."""

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

from cells cimport size_of
from job cimport (
    ELTWISE, NO_FAULT, NO_MEMORY, Buffers, Job, Phase, input_pixels, output_pixels,
    pp_complete_axes, pp_instruction_set, pp_thread_limit,
)

cdef extern from "registry.h" nogil:
    ctypedef bint (*Entry "pp_entry")(void* job) noexcept nogil
    const Entry pp_variants[][2]
    const int PP_VARIANT_COUNT

cdef enum:
    # Waking a thread costs about as much as streaming this many bytes.
    WORK_PER_THREAD = 256 * 1024
    STACK_SCRATCH = 8 * 1024


cdef public bint pp_prepare(Job* job) noexcept nogil:
    """Gives False if no kernel takes these types."""
    cdef int number, level = pp_instruction_set()
    pp_complete_axes(job)
    cdef double cells = <double>job.outer * job.inner
    cdef int64_t overlap = 0
    if job.rule.kernel >= ELTWISE:
        cells *= job.rule.inputs + 1
    else:
        for number in range(3):
            overlap += min(job.axes[number].reach - 1, 16)
        cells *= input_pixels(job) + output_pixels(job) * (1 + overlap / 2.0)
    for number in range(PP_VARIANT_COUNT):
        job.check = NULL
        job.scratch_bytes = 0
        job.work = <int64_t>min(cells * max(size_of(job.source_type), 2), 1e18)
        if pp_variants[number][level](job):
            return True
    return False


cdef public int pp_threads_for(const Job* job) noexcept nogil:
    cdef int64_t useful = min(job.work // WORK_PER_THREAD, job.tiling.count)
    return 1 if useful < 2 else <int>min(useful, <int64_t>pp_thread_limit())


cdef public int64_t pp_run_share(
    const Job* job, bint checking, const Buffers* buffers, int share, int shares
) noexcept nogil:
    cdef Phase phase = job.check if checking else job.run
    cdef char on_stack[STACK_SCRATCH + 64]
    cdef char* room = on_stack
    if job.scratch_bytes > STACK_SCRATCH:
        room = <char*>malloc(job.scratch_bytes + 64)
        if room == NULL:
            return NO_MEMORY
    cdef int64_t fault = phase(job, buffers, share, shares, room + (-<uintptr_t>room & 63))
    if room != on_stack:
        free(room)
    return fault


cdef public int64_t pp_first_fault(const int64_t* faults, int shares) noexcept nogil:
    cdef int share
    for share in range(shares):
        if faults[share] != NO_FAULT:
            return faults[share]
    return NO_FAULT
