"""A schedule: the loop that was chosen for a job, its tiles, its phases and its scratch memory.

`prepare` writes it once. After that it is only read, so any number of threads can share it.
"""

from libc.stdint cimport int64_t, uint32_t

from core.job cimport Job
from core.operands cimport Operands

# How the array that a loop writes is cut into tiles: see tiles.pxd.
cdef struct Tiling:
    int64_t extent[5]  # of the array
    int64_t chunk[5]  # the extent of a whole tile
    int64_t parts[5]  # the number of tiles along each dimension
    int64_t count
    bint columns_slowest

cdef enum:
    ZEROED_BYTES = 64  # at the start of Task.shared, when a caller's job begins

# Memory that a thread keeps until it is done with a phase.
cdef struct Reserve:
    char* memory
    int64_t size

# One of `count` even runs of tiles. Tiles do not depend on `count`, so neither do results.
cdef struct Task:
    int number, count
    char* scratch  # this thread's own, of Schedule.scratch_bytes
    char* shared  # the same for all threads and phases, of Schedule.shared_bytes
    Reserve* more  # see more_scratch
    bint follows  # `scratch` still holds what the thread's last task of this phase left there

cdef struct Schedule

ctypedef public void (*Phase)(
    const Job*, const Schedule*, const Operands*, const Task*
) noexcept nogil

# What a job and all of its parts may choose from.
cdef public struct Allowed:
    int instruction_set  # the best one
    int64_t scratch_bytes  # for each thread; `prepare` turns 0 into what the job's size allows
    # Only tests and measurements disable anything.
    uint32_t disabled_loops  # a bit for each loop
    int disabled_variant  # a row of choice/variants.h, or -1

cdef struct Schedule:
    Allowed allowed
    int instruction_set  # that the loop uses
    int loop  # see choice/selection.pxd
    int form  # which of its own forms the loop takes
    int quotient_type  # that the loop stores, if it sums in integer lanes
    bint loads_boxes  # the loop calls load_box itself, and so takes any source as it is
    Tiling tiling
    # Each phase ends on all threads before the next starts. All but `run` may be NULL.
    Phase check  # of a caller's mask or weights
    Phase make_tables  # that the later phases read
    Phase before_run
    Phase run
    Phase first_pass  # what `run` calls, if an overflow may call for a second pass
    int64_t scratch_bytes, shared_bytes
    int64_t more_bytes  # about what a thread will ask of more_scratch
    int64_t work  # roughly in bytes streamed
    int64_t most_threads  # whose scratch memory the job's size allows

# A job that is ready to run.
cdef struct Plan:
    Job job
    Schedule schedule

# In choice/dispatch.pyx. Both put plan.job in its simplest form and write plan.schedule. They give
# False if no variant takes the job, which must have no dimension of length 0. The second is for a
# block of a job, which already knows its place in the whole and has no edge mode.
cdef extern bint prepare "pp_prepare"(Plan* plan, Allowed allowed) noexcept nogil
cdef extern bint prepare_part "pp_prepare_part"(Plan* plan, Allowed allowed) noexcept nogil

# In scheduler.pyx. It gives NULL if memory ran out, and takes back what its last call gave.
cdef extern char* more_scratch "pp_more_scratch"(const Task* task, int64_t size) noexcept nogil
# In scheduler.pyx. They run a plan's check, or its other phases, on this thread. They give False if
# memory ran out.
cdef extern bint check_part "pp_check_part"(
    const Plan* plan, const Operands* operands, const Task* task
) noexcept nogil
cdef extern bint run_part "pp_run_part"(
    const Plan* plan, const Operands* operands, const Task* task
) noexcept nogil


cdef inline Task share_of(int number, int count) noexcept nogil:
    """A task without memory, which serves only to pick a run of tiles."""
    return Task(number, count, NULL, NULL, NULL, False)


cdef inline Task inner_task(const Task* task, int skipped) noexcept nogil:
    """A task for work within this one, which leaves the first `skipped` reserves alone."""
    return Task(0, 1, NULL, NULL, task.more + skipped, False)


cdef inline int64_t task_begin(const Task* task, int64_t total) noexcept nogil:
    """The first of `total` items that belongs to this task."""
    return total // task.count * task.number + min(task.number, total % task.count)


cdef inline int64_t task_end(const Task* task, int64_t total) noexcept nogil:
    return task_begin(task, total) + total // task.count + (task.number < total % task.count)


cdef inline Allowed allowed_for_parts(const Schedule* schedule) noexcept nogil:
    """A stage leaves half of its scratch memory to the jobs that it runs."""
    cdef Allowed allowed = schedule.allowed
    allowed.scratch_bytes //= 2
    return allowed


cdef inline void describe_part(Schedule* schedule, const Schedule* part) noexcept nogil:
    """Makes a stage's schedule report the loop and the memory of a typical part."""
    schedule.loop, schedule.instruction_set = part.loop, part.instruction_set
    schedule.more_bytes += part.scratch_bytes + part.shared_bytes + part.more_bytes
