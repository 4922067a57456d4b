"""Max and min pooling, and the elementwise maximum."""

cimport reducers.extremum as reducer
from core.cells cimport ABSENT, ANY, BOOL, is_floating, size_of
from core.job cimport Job, input_pixels, omits_nan
from core.operations cimport ELTWISE_MAX, EXTREMUM
from simd.vector cimport CELL_TYPE, FLOAT_LANES, LANE_BITS, MASKING, OMITTING

include "loops/forward.pxi"
include "loops/elementwise/elementwise.pxi"


cdef bint takes_cells(int type) noexcept nogil:
    if CELL_TYPE == ANY:
        return is_floating(type) or size_of(type) < 8  # exact as float64
    if FLOAT_LANES:
        return type == CELL_TYPE
    if MASKING and type == BOOL:
        return False  # any bytes but 0 must tie
    return not is_floating(type) and size_of(type) == size_of(CELL_TYPE)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation not in (EXTREMUM, ELTWISE_MAX):
        return False
    if not takes_cells(job.source_type) or OMITTING != omits_nan(job):
        return False
    if MASKING:
        if LANE_BITS < 64 and input_pixels(job) >= reducer.most_positions():
            return False
    elif job.mask_type != ABSENT or (job.has_empty_windows and not OMITTING):
        return False
    if job.operation == ELTWISE_MAX:
        plan_elementwise(job)
    else:
        plan_forward(job)
    return True
