"""Quantiles and modes of the blocks that stages/missing/forward.pyx hands over.

See loops/order/keys.pxd.
"""

from core.cells cimport size_of
from core.choice.selection cimport ORDER_UNIT, Unit, choose_loop, plan_loop
from core.job cimport Job
from core.operations cimport OPERATIONS
from core.schedule cimport Schedule
from simd.vector cimport LANES, LANE_BYTES

include "loops/order/phases.pxi"
include "loops/order/network.pxi"
include "loops/order/columns.pxi"
include "loops/order/pairs.pxi"
include "loops/order/gathered.pxi"
include "loops/order/sorted_plane.pxi"
include "loops/order/pivots.pxi"
include "loops/order/histogram.pxi"
include "loops/order/class_counts.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if not OPERATIONS[job.operation].sorts or size_of(job.source_type) != LANE_BYTES:
        return False
    cdef Unit unit = Unit(ORDER_UNIT, LANES, False, False, False)
    schedule.loop = choose_loop(job, unit, schedule.allowed.disabled_loops)
    plan_loop(ORDER_UNIT, job, schedule)
    return True


include "core/choice/entry.pxi"
