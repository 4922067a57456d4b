"""The reducer of a sum of integers, in 128 bits, which hold that of any window."""

from core.cells cimport is_unsigned
from core.job cimport Job
from reducers.interface cimport Infos, Result
from simd.vector cimport i_add, i_all, i_and, i_below, i_subtract, i_xor, v_lowest, vec

cdef struct State:
    vec low, high

cdef struct Constants:
    vec is_signed


cdef inline int state_vectors() noexcept nogil:
    return 2


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    return Constants(i_all(0 if is_unsigned(job.source_type) else -1))


cdef inline State empty(int promise) noexcept nogil:
    return State(i_all(0), i_all(0))


cdef inline State load(
    const Constants* constants, vec cells, vec position, vec valid, int promise
) noexcept nogil:
    """Extends each cell to 128 bits, by its sign if it has one."""
    cells = i_and(cells, valid)
    return State(cells, i_and(i_below(cells, i_all(0)), constants.is_signed))


cdef inline State combine(State earlier, State later, int promise) noexcept nogil:
    cdef vec low = i_add(earlier.low, later.low)
    cdef vec carry = i_below(i_xor(low, v_lowest()), i_xor(earlier.low, v_lowest()))  # unsigned
    return State(low, i_subtract(i_add(earlier.high, later.high), carry))  # true is -1


cdef inline Result finish(
    const Constants* constants, State state, Infos columns, Infos rows, int promise
) noexcept nogil:
    return Result(state.low, state.high)


include "reducers/defaults.pxi"
