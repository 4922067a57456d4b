"""Share a job's tiles among threads.

Each thread starts on a run of tasks of its own, so a repeated call finds them in its cache. Then
it helps its neighbours, so a core that is slow or busy does not hold up the call.
"""

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from core.job cimport NO_FAULT, NO_MEMORY, Buffers, Job, Phase, Task
from core.scheduler cimport Team
from platform.float_state cimport FloatState, enter_default_floats, restore_floats
from platform.interrupt cimport Interrupt, Poll, run_interruptibly, wait_interruptibly
from platform.machine cimport pp_thread_limit

cdef extern from * nogil:
    int RELAXED "__ATOMIC_RELAXED"
    int fetch_and_add "__atomic_fetch_add"(uint8_t* counter, int amount, int order)
    int fetch_and_subtract "__atomic_fetch_sub"(int* counter, int amount, int order)
    bint compare_and_swap "__atomic_compare_exchange_n"(
        int64_t* place, int64_t* expected, int64_t value, bint weak, int order, int order_if_not
    )

cdef enum:
    # Waking a thread costs about as much as streaming this many bytes.
    WORK_PER_THREAD = 256 * 1024
    # A loop lists its tables anew for each task.
    WORK_PER_TASK = 512 * 1024
    MOST_TASKS_EACH = 16
    NEIGHBOURS = 3
    STACK_SCRATCH = 4 * 1024


cdef struct Worker:
    Team* team
    int thread
    char* scratch


cdef public int pp_count_threads(const Job* job) noexcept nogil:
    cdef int64_t useful = min(job.work // WORK_PER_THREAD, job.tiling.count)
    return 1 if useful < 2 else <int>min(useful, <int64_t>pp_thread_limit())


cdef public void pp_form_team(
    Team* team, const Job* job, Phase phase, const Buffers* buffers, Poll poll
) noexcept nogil:
    team.job, team.phase, team.interrupt = job, phase, Interrupt(poll, False)
    team.buffers, team.fault = buffers[0], NO_FAULT
    team.buffers.fault = &team.fault
    team.threads, team.tasks_each = pp_count_threads(job), 1
    cdef int64_t useful = min(job.work // WORK_PER_TASK, job.tiling.count)
    if team.threads > 1:
        team.tasks_each = <int>min(max(useful // team.threads, 1), <int64_t>MOST_TASKS_EACH)
    team.unfinished = team.threads * team.tasks_each
    memset(team.taken, 0, team.threads)


cdef public void pp_report_fault(const Buffers* buffers, int64_t position) noexcept nogil:
    cdef int64_t seen = NO_FAULT
    while not compare_and_swap(buffers.fault, &seen, position, False, RELAXED, RELAXED):
        if seen <= position:
            return


cdef void take_tasks(Team* team, int owner, char* scratch) noexcept nogil:
    cdef Task task = Task(0, team.threads * team.tasks_each, scratch)
    while True:
        task.number = fetch_and_add(&team.taken[owner], 1, RELAXED)
        if task.number >= team.tasks_each:
            return
        task.number += owner * team.tasks_each
        team.phase(team.job, &team.buffers, &task)
        fetch_and_subtract(&team.unfinished, 1, RELAXED)


cdef void work(void* opaque) noexcept nogil:
    cdef const Worker* worker = <Worker*>opaque
    cdef Team* team = worker.team
    # The thread that polls must stay to the end, so it may leave no task to a thread yet to start.
    cdef bint stays = worker.thread == 0 and team.interrupt.poll != NULL and team.threads > 1
    cdef int step
    for step in range(team.threads if stays else min(team.threads, 1 + NEIGHBOURS)):
        take_tasks(team, (worker.thread + step) % team.threads, worker.scratch)
    if stays:
        wait_interruptibly(&team.unfinished)


cdef public void pp_work(void* opaque, int thread) noexcept nogil:
    cdef Team* team = <Team*>opaque
    cdef char on_stack[STACK_SCRATCH + 64]
    cdef char* room = on_stack
    cdef FloatState callers
    if team.job.scratch_bytes > STACK_SCRATCH:
        room = <char*>malloc(team.job.scratch_bytes + 64)
        if room == NULL:
            pp_report_fault(&team.buffers, NO_MEMORY)
            return
    cdef Worker worker = Worker(team, thread, room + (-<uintptr_t>room & 63))
    # A caller's traps, rounding or flushing to zero must not make threads disagree.
    enter_default_floats(&callers)
    run_interruptibly(&team.interrupt, thread == 0, work, &worker)
    restore_floats(&callers)
    if room != on_stack:
        free(room)
