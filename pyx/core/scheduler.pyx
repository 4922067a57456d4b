"""Share a job's tiles among threads.

Each thread starts on a run of shares of its own, so a repeated call finds them in its cache. Then
it helps its neighbours, so a core that is slow or busy does not hold up the call.
"""

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from interrupt cimport Interrupt, Poll, run_interruptibly, wait_interruptibly
from job cimport NO_FAULT, NO_MEMORY, Buffers, Job, pp_thread_limit
from team cimport Team

cdef extern from * nogil:
    int RELAXED "__ATOMIC_RELAXED", ACQUIRE "__ATOMIC_ACQUIRE", RELEASE "__ATOMIC_RELEASE"
    int fetch_and_add "__atomic_fetch_add"(uint8_t* counter, int amount, int order)
    int fetch_and_subtract "__atomic_fetch_sub"(int* counter, int amount, int order)
    bint test_and_set "__atomic_test_and_set"(char* lock, int order)
    void unlock "__atomic_clear"(char* lock, int order)

cdef extern from "float_state.h" nogil:
    ctypedef struct pp_float_state:
        pass
    void pp_enter_default_floats(pp_float_state* saved)
    void pp_restore_floats(const pp_float_state* saved)

cdef enum:
    # Waking a thread costs about as much as streaming this many bytes.
    WORK_PER_THREAD = 256 * 1024
    # A kernel lists its tables anew for each share.
    WORK_PER_SHARE = 512 * 1024
    MOST_SHARES_EACH = 16
    NEIGHBOURS = 3
    STACK_SCRATCH = 4 * 1024


cdef struct Worker:
    Team* team
    int thread
    char* scratch


cdef public void pp_muster(
    Team* team, const Job* job, bint checking, const Buffers* buffers, Poll poll
) noexcept nogil:
    cdef int64_t useful = min(job.work // WORK_PER_THREAD, job.tiling.count)
    team.job, team.buffers, team.interrupt = job, buffers, Interrupt(poll, False)
    team.phase = job.check if checking else job.run
    team.threads = 1 if useful < 2 else <int>min(useful, <int64_t>pp_thread_limit())
    team.shares_each = 1
    if team.threads > 1:
        useful = min(job.work // WORK_PER_SHARE, job.tiling.count) // team.threads
        team.shares_each = <int>min(max(useful, 1), <int64_t>MOST_SHARES_EACH)
    team.unfinished = team.faulty_share = team.threads * team.shares_each
    team.fault, team.fault_lock = NO_FAULT, 0
    memset(team.taken, 0, team.threads)


cdef void report_fault(Team* team, int share, int64_t fault) noexcept nogil:
    while test_and_set(&team.fault_lock, ACQUIRE):
        pass
    if share < team.faulty_share:
        team.faulty_share, team.fault = share, fault
    unlock(&team.fault_lock, RELEASE)


cdef void take_shares(Team* team, int owner, char* scratch) noexcept nogil:
    cdef int share, shares = team.threads * team.shares_each
    cdef int64_t fault
    while True:
        share = fetch_and_add(&team.taken[owner], 1, RELAXED)
        if share >= team.shares_each:
            return
        share += owner * team.shares_each
        fault = team.phase(team.job, team.buffers, share, shares, scratch)
        if fault != NO_FAULT:
            report_fault(team, share, fault)
        fetch_and_subtract(&team.unfinished, 1, RELAXED)


cdef void work(void* opaque) noexcept nogil:
    cdef const Worker* worker = <Worker*>opaque
    cdef Team* team = worker.team
    # The thread that polls must stay to the end, so it may leave no share to a thread yet to start.
    cdef bint stays = worker.thread == 0 and team.interrupt.poll != NULL and team.threads > 1
    cdef int step
    for step in range(team.threads if stays else min(team.threads, 1 + NEIGHBOURS)):
        take_shares(team, (worker.thread + step) % team.threads, worker.scratch)
    if stays:
        wait_interruptibly(&team.unfinished)


cdef public void pp_work(void* opaque, int thread) noexcept nogil:
    cdef Team* team = <Team*>opaque
    cdef char on_stack[STACK_SCRATCH + 64]
    cdef char* room = on_stack
    cdef pp_float_state callers
    if team.job.scratch_bytes > STACK_SCRATCH:
        room = <char*>malloc(team.job.scratch_bytes + 64)
        if room == NULL:
            report_fault(team, -1, NO_MEMORY)
            return
    cdef Worker worker = Worker(team, thread, room + (-<uintptr_t>room & 63))
    # A caller's traps, rounding or flushing to zero must not make threads disagree.
    pp_enter_default_floats(&callers)
    run_interruptibly(&team.interrupt, thread == 0, work, &worker)
    pp_restore_floats(&callers)
    if room != on_stack:
        free(room)
