"""Max and min pooling, and the elementwise maximum."""

cimport reducers.extremum as reducer
from core.cells cimport ABSENT, BOOL, FLOAT64, is_floating, size_of
from core.job cimport Job, all_pixels, omits_nan
from core.operations cimport ELTWISE_MAX, EXTREMUM
from core.schedule cimport Schedule
from simd.vector cimport CELL_TYPE, FLOAT_LANES, LANE_BITS, MASKING, OMITTING

include "loops/forward.pxi"
include "loops/elementwise/elementwise.pxi"


cdef bint takes_cells(const Job* job) noexcept nogil:
    """Whether this variant reads the job's source. One integer variant serves both signs."""
    cdef int type = job.source_type
    if job.operation == ELTWISE_MAX and CELL_TYPE == FLOAT64:
        return is_floating(type) or size_of(type) < 8  # its loop widens what is exact
    if FLOAT_LANES:
        return type == CELL_TYPE
    if MASKING and type == BOOL:
        return False  # any bytes but 0 must tie
    return not is_floating(type) and size_of(type) == size_of(CELL_TYPE)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """Takes the job if this variant reads its cells.

    A mask needs a MASKING variant. So do empty windows, unless NaN can stand for "no winner".
    """
    if job.operation not in (EXTREMUM, ELTWISE_MAX):
        return False
    if not takes_cells(job) or OMITTING != omits_nan(job):
        return False
    if MASKING:
        if LANE_BITS < 64 and all_pixels(job) >= reducer.most_positions():
            return False
    elif job.mask_type != ABSENT or (job.has_empty_windows and not OMITTING):
        return False
    if job.operation == ELTWISE_MAX:
        plan_elementwise(job, schedule)
    else:
        plan_forward(job, schedule)
    return True


include "core/choice/entry.pxi"
