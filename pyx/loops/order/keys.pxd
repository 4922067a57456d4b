"""What the loops for quantiles and modes share. They get a block whose windows are all full.

They compare keys: signed integers in the order of the cells, with -0 and 0 as one. A quantile's
job writes the cell of each window's rank to the target, and if ranks.with_next is set the cell of
the next rank to `next_cells`. A mode passes over nodata, and gives nodata if there is nothing else.
Where no value is free to mark missing cells, it reads a byte for each cell from `presence`.
"""

from libc.stdint cimport int64_t

from core.cells cimport is_floating, is_unsigned
from core.job cimport Job, row_start
from core.operands cimport Operands
from core.schedule cimport Allowed, Plan, Schedule, prepare_part
from simd.vector cimport LANE_BITS, i_all, i_and, i_below, i_subtract, i_xor, integer_t, vec

cdef struct Keying:
    integer_t flip  # the sign bit of unsigned cells
    integer_t magnitude  # the other bits of floating ones


cdef inline Keying keying_for(const Job* job) noexcept nogil:
    """Gives the bits that turn the job's cells into keys."""
    cdef integer_t sign = <integer_t>(<unsigned long long>1 << (LANE_BITS - 1))
    return Keying(
        sign if is_unsigned(job.source_type) else 0, ~sign if is_floating(job.source_type) else 0
    )


cdef inline integer_t key_of(Keying keying, integer_t bits) noexcept nogil:
    """Turns a cell's bits into its key, or a key back into the cell's bits."""
    cdef integer_t negative = (bits & -(keying.magnitude & 1)) >> (LANE_BITS - 1)
    return ((bits ^ (negative & keying.magnitude)) - negative) ^ keying.flip


cdef inline vec keys_of(Keying keying, vec bits) noexcept nogil:
    """Does key_of in each lane."""
    cdef vec change = i_and(i_below(bits, i_all(0)), i_all(keying.magnitude))
    change = i_subtract(i_xor(bits, change), i_below(i_all(0), change))
    return i_xor(change, i_all(keying.flip))


cdef inline integer_t nodata_key(const Job* job) noexcept nogil:
    return key_of(keying_for(job), <integer_t>job.missing.nodata)


cdef inline int64_t rank_at(
    const Job* job, const Operands* operands, int64_t output
) noexcept nogil:
    """Gives the rank to pick in the window of this output."""
    return job.ranks.lowest if job.ranks.lowest == job.ranks.highest else operands.ranks[output]


cdef inline int64_t cell_offset(
    const Job* job, int64_t plane, int64_t depth, int64_t height, int64_t width
) noexcept nogil:
    return row_start(job, plane, depth, height) + width * job.inner


cdef inline bint prepare_other_loop(
    Plan* part, const Job* job, const Schedule* schedule
) noexcept nogil:
    """Prepares the job for the next best loop, when the data do not suit the schedule's."""
    cdef Allowed allowed = schedule.allowed
    part.job, allowed.disabled_loops = job[0], 1 << schedule.loop
    return prepare_part(part, allowed)
