"""Share a job's tiles among threads.

Each thread starts on a run of tasks of its own, so a repeated call finds them in its cache. Then
it helps its neighbours, so a slow core does not hold up the call. For one that is busy with another
process, see platform/contention.h.
"""

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from core.operands cimport INTERRUPTED, NO_FAULT, NO_MEMORY, Operands
from core.schedule cimport ZEROED_BYTES, Phase, Plan, Reserve, Schedule, Task, inner_task
from core.scheduler cimport Launch
from platform.float_state cimport FloatState, enter_default_floats, restore_floats
from platform.interrupt cimport Interrupt, Poll, run_interruptibly, wait_interruptibly
from platform.machine cimport PP_MOST_THREADS

cdef extern from * nogil:
    int RELAXED "__ATOMIC_RELAXED"
    int fetch_and_add "__atomic_fetch_add"(uint8_t* counter, int amount, int order)
    int fetch_and_subtract "__atomic_fetch_sub"(int* counter, int amount, int order)
    bint compare_and_swap "__atomic_compare_exchange_n"(
        int64_t* place, int64_t* expected, int64_t value, bint weak, int order, int order_if_not
    )

cdef extern from "platform/contention.h" nogil:
    int64_t pp_wall_time()
    bint pp_should_work_alone(int64_t now)
    void pp_record_saving(int64_t saving, int64_t now)

cdef enum:
    # A loop lists its tables anew for each task.
    WORK_PER_TASK = 512 * 1024
    MOST_TASKS_EACH = 16
    WORK_PER_NANOSECOND = 32
    NEIGHBOURS = 3
    STACK_SCRATCH = 2 * 1024
    RESERVES = 12  # two or three for each stage, and stages run within each other


cdef struct Team:
    const Plan* plan
    Operands operands
    char* shared
    Phase phase
    Interrupt interrupt
    int threads, tasks_each, unfinished
    int64_t time_alone  # for the phase, judging by the caller's tasks
    uint8_t taken[PP_MOST_THREADS]  # of the tasks that each thread starts with, by anyone


cdef struct Worker:
    Team* team
    int thread
    char* scratch
    bint has_worked
    Reserve reserves[RESERVES]


cdef inline char* aligned(char* memory) noexcept nogil:
    return memory + (-<uintptr_t>memory & 63)


cdef void launch_timed(Team* team, Launch launch) noexcept nogil:
    cdef int64_t start = pp_wall_time()
    team.time_alone = 0
    launch(team, team.threads)
    cdef int64_t end = pp_wall_time()
    if not team.interrupt.stopped:
        # A caller that lost its core makes the job look long, so credit no more than its size.
        pp_record_saving(
            min(team.time_alone - (end - start), team.plan.schedule.work // WORK_PER_NANOSECOND),
            end,
        )


cdef void run_phase(Team* team, Phase phase, Launch launch) noexcept nogil:
    """Does nothing if there is no such phase, or an earlier one has failed."""
    if phase == NULL or team.operands.fault[0] != NO_FAULT or team.interrupt.stopped:
        return
    team.phase, team.unfinished = phase, team.threads * team.tasks_each
    memset(team.taken, 0, team.threads)
    if team.threads == 1:
        pp_work(team, 0)
    else:
        launch_timed(team, launch)


cdef public int64_t pp_run(
    const Plan* plan, const Operands* operands, int threads, Launch launch, Poll poll
) noexcept nogil:
    cdef const Schedule* schedule = &plan.schedule
    cdef int64_t fault = NO_FAULT
    cdef int64_t useful = min(schedule.work // WORK_PER_TASK, schedule.tiling.count)
    cdef char* shared = <char*>malloc(schedule.shared_bytes + 64) if schedule.shared_bytes else NULL
    cdef Team team
    if schedule.shared_bytes and shared == NULL:
        return NO_MEMORY
    team.plan, team.operands, team.interrupt = plan, operands[0], Interrupt(poll, False)
    team.operands.fault, team.shared = &fault, NULL if shared == NULL else aligned(shared)
    if shared != NULL:
        memset(team.shared, 0, min(schedule.shared_bytes, <int64_t>ZEROED_BYTES))
    team.threads, team.tasks_each = threads, 1
    if threads > 1 and pp_should_work_alone(pp_wall_time()):
        team.threads = 1
    if team.threads > 1:
        team.tasks_each = <int>min(max(useful // team.threads, 1), <int64_t>MOST_TASKS_EACH)
    run_phase(&team, schedule.check, launch)
    run_phase(&team, schedule.make_tables, launch)
    run_phase(&team, schedule.before_run, launch)
    run_phase(&team, schedule.run, launch)
    free(shared)
    return INTERRUPTED if team.interrupt.stopped else fault


cdef public char* pp_more_scratch(const Task* task, int64_t size) noexcept nogil:
    cdef Reserve* reserve = task.more
    if size + 64 > reserve.size:
        free(reserve.memory)
        reserve.memory = <char*>malloc(size + 64)
        reserve.size = 0 if reserve.memory == NULL else size + 64
    return NULL if reserve.memory == NULL else aligned(reserve.memory)


cdef bint run_phases_here(
    const Plan* plan, const Operands* operands, const Task* task, Phase first, Phase second
) noexcept nogil:
    """Runs all tiles on this thread, with scratch from the task's first reserve."""
    cdef Task whole = inner_task(task, 1)
    cdef int64_t shared_bytes = (plan.schedule.shared_bytes + 63) // 64 * 64
    whole.shared = pp_more_scratch(task, shared_bytes + plan.schedule.scratch_bytes)
    if whole.shared == NULL:
        return False
    whole.scratch = whole.shared + shared_bytes
    if first != NULL:
        first(&plan.job, &plan.schedule, operands, &whole)
    if second != NULL:
        second(&plan.job, &plan.schedule, operands, &whole)
    return operands.fault[0] != NO_MEMORY


cdef public bint pp_check_part(
    const Plan* plan, const Operands* operands, const Task* task
) noexcept nogil:
    return run_phases_here(plan, operands, task, plan.schedule.check, NULL)


cdef public bint pp_run_part(
    const Plan* plan, const Operands* operands, const Task* task
) noexcept nogil:
    return run_phases_here(plan, operands, task, plan.schedule.before_run, plan.schedule.run)


cdef public void pp_report_fault(const Operands* operands, int64_t position) noexcept nogil:
    cdef int64_t seen = NO_FAULT
    while not compare_and_swap(operands.fault, &seen, position, False, RELAXED, RELAXED):
        if seen <= position:
            return


cdef int take_tasks(Worker* worker, int owner) noexcept nogil:
    """Runs the tasks of thread `owner` that nobody has taken yet, and gives their number."""
    cdef int count = 0
    cdef Team* team = worker.team
    cdef Task task = Task(
        0, team.threads * team.tasks_each, worker.scratch, team.shared, &worker.reserves[0], False
    )
    while True:
        task.number = fetch_and_add(&team.taken[owner], 1, RELAXED)
        if task.number >= team.tasks_each:
            return count
        count += 1
        task.number += owner * team.tasks_each
        task.follows, worker.has_worked = worker.has_worked, True
        team.phase(&team.plan.job, &team.plan.schedule, &team.operands, &task)
        fetch_and_subtract(&team.unfinished, 1, RELAXED)


cdef void work(void* opaque) noexcept nogil:
    cdef Worker* worker = <Worker*>opaque
    cdef Team* team = worker.team
    # The thread that polls must stay to the end, so it may leave no task to a thread yet to start.
    cdef bint stays = worker.thread == 0 and team.interrupt.poll != NULL and team.threads > 1
    cdef bint times = worker.thread == 0 and team.threads > 1
    cdef int64_t start = pp_wall_time() if times else 0
    cdef int step, count = 0
    for step in range(team.threads if stays else min(team.threads, 1 + NEIGHBOURS)):
        count += take_tasks(worker, (worker.thread + step) % team.threads)
    if times and count:
        team.time_alone = (pp_wall_time() - start) * team.threads * team.tasks_each // count
    if stays:
        wait_interruptibly(&team.unfinished)


cdef public void pp_work(void* opaque, int thread) noexcept nogil:
    cdef Team* team = <Team*>opaque
    cdef char on_stack[STACK_SCRATCH + 64]
    cdef char* scratch = on_stack
    cdef FloatState callers
    cdef Worker worker
    cdef int number
    if team.plan.schedule.scratch_bytes > STACK_SCRATCH:
        scratch = <char*>malloc(team.plan.schedule.scratch_bytes + 64)
        if scratch == NULL:
            pp_report_fault(&team.operands, NO_MEMORY)
            return
    worker.team, worker.thread, worker.scratch = team, thread, aligned(scratch)
    worker.has_worked = False
    memset(worker.reserves, 0, sizeof(worker.reserves))
    # A caller's traps, rounding or flushing to zero must not make threads disagree.
    enter_default_floats(&callers)
    run_interruptibly(&team.interrupt, thread == 0, work, &worker)
    restore_floats(&callers)
    for number in range(RESERVES):
        free(worker.reserves[number].memory)
    if scratch != on_stack:
        free(scratch)
