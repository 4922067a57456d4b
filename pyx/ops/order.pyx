"""Quantiles and modes of the blocks that stages/missing/forward.pyx hands over.

See loops/order/keys.pxd.
"""

from core.cells cimport size_of
from core.job cimport Job
from core.operations cimport MODE, QUANTILE
from core.choice.selection cimport COLUMNS, HISTOGRAM, NETWORK, PAIRS, SORTED_PLANE
from loops.order.choice cimport order_loop
from simd.vector cimport LANE_BYTES, LANES

include "loops/order/phases.pxi"
include "loops/order/network.pxi"
include "loops/order/columns.pxi"
include "loops/order/pairs.pxi"
include "loops/order/gathered.pxi"
include "loops/order/sorted_plane.pxi"
include "loops/order/histogram.pxi"


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation not in (QUANTILE, MODE) or size_of(job.source_type) != LANE_BYTES:
        return False
    job.loop = order_loop(job, LANES)
    if job.loop == NETWORK:
        plan_network(job)
    elif job.loop == COLUMNS:
        plan_columns(job)
    elif job.loop == PAIRS:
        plan_pairs(job)
    elif job.loop == SORTED_PLANE:
        plan_sorted_plane(job)
    elif LANE_BYTES == 1 and job.loop == HISTOGRAM:
        plan_histograms(job)
    else:
        plan_gathered(job)
    return True
