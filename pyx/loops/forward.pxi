# All the loops that run a reducer over windows.
#
# A unit cimports its reducer under the name `reducer`, includes this file, and calls plan_forward.

from libc.stdint cimport int64_t

from core.choice.selection cimport REDUCER_UNIT, Unit, choose_loop, plan_loop
from core.job cimport Job
from core.schedule cimport Schedule
from simd.vector cimport CAN_PICK, LANES

include "loops/states.pxi"
include "loops/states_x4.pxi"
include "loops/lane_states.pxi"
include "loops/nan_check.pxi"
include "loops/direct/direct.pxi"
include "loops/footprint.pxi"
include "loops/long_window/long_window.pxi"
include "loops/long_window/split_window.pxi"
include "loops/rolling/rolling.pxi"
include "loops/van_herk/van_herk.pxi"


cdef int64_t plan_forward(const Job* job, Schedule* schedule) noexcept nogil:
    """Chooses the job's loop and plans it. Gives the loop's chain: see plan_loop."""
    cdef Unit unit = Unit(REDUCER_UNIT, LANES, CAN_PICK, False, False)
    schedule.loop = choose_loop(job, unit, schedule.allowed.disabled_loops)
    return plan_loop(REDUCER_UNIT, job, schedule)
