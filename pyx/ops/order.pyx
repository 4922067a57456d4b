"""Quantiles and modes of the blocks that stages/missing/forward.pyx hands over.

See loops/order/keys.pxd.
"""

from core.cells cimport size_of
from core.choice.selection cimport COLUMNS, HISTOGRAM, NETWORK, PAIRS, SORTED_PLANE
from core.job cimport Job
from core.operations cimport MODE, QUANTILE
from core.schedule cimport Schedule
from loops.order.choice cimport order_loop
from simd.vector cimport LANES, LANE_BYTES

include "loops/order/phases.pxi"
include "loops/order/network.pxi"
include "loops/order/columns.pxi"
include "loops/order/pairs.pxi"
include "loops/order/gathered.pxi"
include "loops/order/sorted_plane.pxi"
include "loops/order/histogram.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation not in (QUANTILE, MODE) or size_of(job.source_type) != LANE_BYTES:
        return False
    schedule.loop = order_loop(job, LANES)
    if schedule.loop == NETWORK:
        plan_network(job, schedule)
    elif schedule.loop == COLUMNS:
        plan_columns(job, schedule)
    elif schedule.loop == PAIRS:
        plan_pairs(job, schedule)
    elif schedule.loop == SORTED_PLANE:
        plan_sorted_plane(job, schedule)
    elif LANE_BYTES == 1 and schedule.loop == HISTOGRAM:
        plan_histogram(job, schedule)
    else:
        plan_gathered(job, schedule)
    return True


include "core/choice/entry.pxi"
