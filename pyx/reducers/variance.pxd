"""The reducer of a variance: counts, means and squared deviations, merged in pairs.

The merge is that of Chan, Golub and LeVeque. It never subtracts sums, so a result is not negative,
is exactly 0 on equal cells, and owes nothing to any cell outside its window.
"""

from core.job cimport Job
from reducers.interface cimport Infos, Result
from reducers.presence cimport Presence, filled, is_present, presence_for
from simd.vector cimport (
    i_and, v_add, v_all, v_divide, v_max, v_multiply, v_sqrt, v_subtract, vec,
)

cdef struct State:
    vec count, mean, squares

cdef struct Constants:
    Presence presence
    vec ddof
    bint root


cdef inline int state_vectors() noexcept nogil:
    return 3


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    return Constants(presence_for(job, 1), v_all(job.options.ddof), job.options.root)


cdef inline State empty(int promise) noexcept nogil:
    return State(v_all(0), v_all(0), v_all(0))


cdef inline State load(
    const Constants* constants, vec cells, vec position, vec valid, int promise
) noexcept nogil:
    """An infinite cell deviates from itself by NaN."""
    valid = i_and(valid, is_present(&constants.presence, cells))
    cells = i_and(cells, valid)
    return State(i_and(v_all(1), valid), cells, v_subtract(cells, cells))


cdef inline State combine(State earlier, State later, int promise) noexcept nogil:
    cdef vec count = v_add(earlier.count, later.count)
    cdef vec distance = v_subtract(later.mean, earlier.mean)
    cdef vec shift = v_multiply(distance, v_divide(later.count, v_max(count, v_all(1))))
    cdef vec between = v_multiply(v_multiply(shift, earlier.count), distance)
    return State(
        count, v_add(earlier.mean, shift), v_add(v_add(earlier.squares, later.squares), between)
    )


cdef inline Result finish(
    const Constants* constants, State state, Infos columns, Infos rows, int promise
) noexcept nogil:
    cdef vec variance = v_divide(state.squares, v_subtract(state.count, constants.ddof))
    if constants.root:
        variance = v_sqrt(variance)
    return Result(filled(&constants.presence, state.count, variance), state.count)


include "reducers/defaults.pxi"
