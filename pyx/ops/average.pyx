"""Average pooling in floating-point lanes. A sum that they hold is one with divisor 1."""

cimport reducers.mean as reducer
from core.cells cimport FLOAT32, FLOAT64, is_floating
from core.job cimport Job, needs_128_bits, sums_fit
from core.missing cimport skips_cells
from core.operations cimport OPERATIONS
from core.schedule cimport Schedule
from simd.vector cimport CELL_TYPE, LANE_TYPE, OMITTING, STORED_TYPE

# From loops/overflow.pxi: guard_sums

include "loops/forward.pxi"
include "loops/overflow.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """Takes sums and averages of this variant's cells, if its lanes are accurate enough for the
    loop.
    """
    if not OPERATIONS[job.operation].adds or OMITTING != skips_cells(job):
        return False
    if job.source_type != CELL_TYPE or needs_128_bits(job):
        return False
    # Only float64 may be rounded once more, and cells that were widened must not lose by it.
    if STORED_TYPE not in (FLOAT64, job.target_type):
        return False
    if LANE_TYPE == FLOAT32 and not (is_floating(job.cell_type) or sums_fit(job, 24)):
        return False
    if not reducer.is_accurate(job, plan_forward(job, schedule)):
        return False
    if reducer.can_overflow():
        guard_sums(job, schedule)
    return True


include "core/choice/entry.pxi"
