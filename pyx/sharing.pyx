"""Share a job's tiles among threads.

Each thread starts on a run of shares of its own, so a repeated call finds them in its cache. Then
it helps its neighbours, so a core that is slow or busy does not hold up the call.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

from job cimport NO_FAULT, NO_MEMORY, Buffers, Job, pp_thread_limit
from team cimport Member, Team

cdef extern from * nogil:
    int RELAXED "__ATOMIC_RELAXED"
    int fetch_and_add "__atomic_fetch_add"(int* counter, int amount, int order)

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
    STACK_SCRATCH = 8 * 1024


cdef public void pp_muster(
    Team* team, const Job* job, bint checking, const Buffers* buffers
) noexcept nogil:
    cdef int64_t useful = min(job.work // WORK_PER_THREAD, job.tiling.count)
    cdef int thread
    team.job, team.buffers = job, buffers
    team.phase = job.check if checking else job.run
    team.threads = 1 if useful < 2 else <int>min(useful, <int64_t>pp_thread_limit())
    team.shares_each = 1
    if team.threads > 1:
        useful = min(job.work // WORK_PER_SHARE, job.tiling.count) // team.threads
        team.shares_each = <int>min(max(useful, 1), <int64_t>MOST_SHARES_EACH)
    for thread in range(team.threads):
        team.members[thread] = Member(0, team.threads * team.shares_each, NO_FAULT)


cdef void take_shares(Team* team, Member* member, int owner, char* scratch) noexcept nogil:
    cdef int share, shares = team.threads * team.shares_each
    cdef int64_t fault
    while True:
        share = fetch_and_add(&team.members[owner].taken, 1, RELAXED)
        if share >= team.shares_each:
            return
        share += owner * team.shares_each
        fault = team.phase(team.job, team.buffers, share, shares, scratch)
        if fault != NO_FAULT and share < member.faulty_share:
            member.faulty_share, member.fault = share, fault


cdef public void pp_work(void* opaque, int thread) noexcept nogil:
    cdef Team* team = <Team*>opaque
    cdef Member* member = &team.members[thread]
    cdef char on_stack[STACK_SCRATCH + 64]
    cdef char* room = on_stack
    cdef pp_float_state callers
    cdef int step
    if team.job.scratch_bytes > STACK_SCRATCH:
        room = <char*>malloc(team.job.scratch_bytes + 64)
        if room == NULL:
            member.faulty_share, member.fault = -1, NO_MEMORY
            return
    # A caller's traps, rounding or flushing to zero must not make threads disagree.
    pp_enter_default_floats(&callers)
    for step in range(min(team.threads, 1 + NEIGHBOURS)):
        take_shares(team, member, (thread + step) % team.threads, room + (-<uintptr_t>room & 63))
    pp_restore_floats(&callers)
    if room != on_stack:
        free(room)


cdef public int64_t pp_first_fault(const Team* team) noexcept nogil:
    cdef int thread, first = 0
    for thread in range(1, team.threads):
        if team.members[thread].faulty_share < team.members[first].faulty_share:
            first = thread
    return team.members[first].fault
