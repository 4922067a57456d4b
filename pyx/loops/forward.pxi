# All the loops that run a reducer over windows.

from libc.stdint cimport int64_t

from core.choice.selection cimport LONG_WINDOW, ROLLING, SPLIT_WINDOW, VAN_HERK, forward_loop
from core.job cimport Axis, Job
from core.schedule cimport Schedule
from simd.vector cimport LANES

# From loops/direct/direct.pxi: plan_direct
# From loops/long_window/long_window.pxi: long_window_chain, plan_long_window
# From loops/long_window/split_window.pxi: plan_split_window
# From loops/rolling/rolling.pxi: plan_rolling
# From loops/van_herk/van_herk.pxi: plan_van_herk

include "loops/states.pxi"
include "loops/states_x4.pxi"
include "loops/nan_check.pxi"
include "loops/direct/direct.pxi"
include "loops/long_window/long_window.pxi"
include "loops/long_window/split_window.pxi"
include "loops/rolling/rolling.pxi"
include "loops/van_herk/van_herk.pxi"


cdef int64_t plan_forward(const Job* job, Schedule* schedule) noexcept nogil:
    """Gives the most times in a row that the loop will combine one cell's state."""
    cdef const Axis* axes = &job.axes[0]
    schedule.loop = forward_loop(job, LANES)
    if schedule.loop == VAN_HERK:
        plan_van_herk(job, schedule)
        return axes[0].reach + axes[1].reach + axes[2].reach - 1
    if schedule.loop == ROLLING:
        return plan_rolling(job, schedule)
    if schedule.loop == SPLIT_WINDOW:
        return plan_split_window(job, schedule)
    if schedule.loop == LONG_WINDOW:
        plan_long_window(job, schedule)
        return long_window_chain(job)
    plan_direct(job, schedule)
    return axes[0].reach * axes[1].reach + axes[2].reach
