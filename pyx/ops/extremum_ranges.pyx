"""The maximum and the minimum of ranges.

The variants that track the winner take any job. The other is quicker where only values matter,
and no cell is missing.
"""

cimport reducers.extremum as reducer
from core.cells cimport ABSENT, INT64, is_floating
from core.job cimport Job, has_ranges
from core.missing cimport lanes_round_cells, may_miss_cells
from core.operations cimport EXTREMUM
from core.schedule cimport Schedule
from loops.ranges.lines cimport pools_other_axes
from reducers.interface cimport ANYTHING, Result, no_infos
from simd.vector cimport CELL_TYPE, MASKING

# From loops/ranges/ranges.pxi: plan_ranges

include "loops/ranges/ranges.pxi"


cdef inline int count_part() noexcept nogil:
    return reducer.state_vectors() if MASKING else -1


cdef inline bint weighs() noexcept nogil:
    return False


cdef inline Result finished(const reducer.Constants* constants, reducer.State state) noexcept nogil:
    return reducer.finish(constants, state, no_infos(), no_infos(), ANYTHING)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != EXTREMUM or not has_ranges(job):
        return False
    if lanes_round_cells(job) != (CELL_TYPE == INT64):
        return False
    if not MASKING:
        # Over several axes, only the winners' positions tell which of 0 and -0 came first.
        if job.mask_type != ABSENT or (is_floating(job.cell_type) and pools_other_axes(job)):
            return False
        if may_miss_cells(job):
            return False
    plan_ranges(job, schedule)
    return True


include "core/choice/entry.pxi"
