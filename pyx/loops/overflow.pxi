# Mends the results that left the floating-point range on the way, around any forward loop.
#
# The loop first runs as usual. If that raises the processor's overflow or underflow flag, it runs
# again on cells that are scaled by a power of two, and stages/store.pyx keeps the better result.

from libc.math cimport ilogb, ldexp

from core.cells cimport FLOAT64, is_floating
from core.job cimport Job, real_taps
from core.operands cimport Operands
from core.schedule cimport Schedule, Task
from platform.float_state cimport OVERFLOW, UNDERFLOW, flags_show_overflow, took_flag

cdef enum:
    # Scaling the cells by 2 to this power brings a square that left float64's range well inside it.
    SQUARES_EXPONENT = 600


cdef inline void pool_scaled(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task,
    double scale,
) noexcept nogil:
    """Runs the loop with the cells divided by `scale`, and the results multiplied by it."""
    cdef Job scaled = job[0]
    scaled.is_overflow_pass, scaled.options.blend.scale = True, scale
    schedule.first_pass(&scaled, schedule, operands, task)


cdef inline void run_sums_with_overflow_pass(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Runs the loop. If a sum overflowed, runs it again on cells that are too small for that."""
    cdef bint sees_flags = flags_show_overflow()
    schedule.first_pass(job, schedule, operands, task)
    if took_flag(OVERFLOW) or not sees_flags:
        pool_scaled(job, schedule, operands, task, ldexp(4, ilogb(real_taps(job))))


cdef inline void run_squares_with_overflow_pass(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Runs the loop.

    Runs it again on smaller cells if a square overflowed, and on larger cells if a square
    underflowed.
    """
    cdef bint sees_flags = flags_show_overflow()
    took_flag(UNDERFLOW)
    schedule.first_pass(job, schedule, operands, task)
    cdef bint overflowed = took_flag(OVERFLOW), underflowed = took_flag(UNDERFLOW)
    if overflowed or not sees_flags:
        pool_scaled(job, schedule, operands, task, ldexp(1, SQUARES_EXPONENT))
    if underflowed or not sees_flags:
        pool_scaled(job, schedule, operands, task, ldexp(1, -SQUARES_EXPONENT))


cdef inline void guard_sums(const Job* job, Schedule* schedule) noexcept nogil:
    """Adds an overflow pass to a planned loop, which keeps the mean of finite cells finite."""
    if is_floating(job.cell_type):
        schedule.first_pass, schedule.run = schedule.run, run_sums_with_overflow_pass


cdef inline void guard_squares(const Job* job, Schedule* schedule) noexcept nogil:
    """Adds overflow passes to a planned loop, for deviations whose squares are out of range.

    Only float64 cells can be that large or that small.
    """
    if job.cell_type == FLOAT64:
        schedule.first_pass, schedule.run = schedule.run, run_squares_with_overflow_pass
