"""The reducer of a variance of 8-bit and 16-bit integers: their count, sum and sum of squares.

The sums are whole numbers below 2**53, so float64 lanes hold them exactly, and a loop may subtract
them. The variance is (n * squares - total**2) / (n * (n - ddof)). Where those products would round,
the sums are first measured from the whole number nearest to the mean, which leaves nothing to
cancel.
"""

from core.cells cimport size_of
from core.job cimport Job, real_taps
from reducers.interface cimport Infos, Result
from reducers.presence cimport Presence, filled, is_present, presence_for
from simd.vector cimport i_and, v_add, v_all, v_divide, v_max, v_multiply, v_sqrt, v_subtract, vec

cdef extern from "core/cells.h":
    const double ROUNDER "PP_ROUNDER"  # adding it and taking it away rounds to a whole number

cdef struct State:
    vec count, total, squares

cdef struct Constants:
    Presence presence
    vec ddof
    bint root, centres


cdef inline int state_vectors() noexcept nogil:
    return 3


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    cdef double largest_total = <double>real_taps(job) * (1 << 8 * size_of(job.cell_type))
    return Constants(
        presence_for(job, 1), v_all(job.options.variance.ddof), job.options.variance.root,
        largest_total * largest_total > 2.0 ** 53,
    )


cdef inline State empty(int promise) noexcept nogil:
    return State(v_all(0), v_all(0), v_all(0))


cdef inline State load(
    const Constants* constants, vec cells, vec position, vec valid, int promise
) noexcept nogil:
    valid = i_and(valid, is_present(&constants.presence, cells))
    cells = i_and(cells, valid)
    return State(i_and(v_all(1), valid), cells, v_multiply(cells, cells))


cdef inline State combine(State earlier, State later, int promise) noexcept nogil:
    return State(
        v_add(earlier.count, later.count), v_add(earlier.total, later.total),
        v_add(earlier.squares, later.squares),
    )


cdef inline State centred(State state) noexcept nogil:
    """Gives the state of the same cells, less the whole number that is nearest to their mean."""
    cdef vec mean = v_divide(state.total, v_max(state.count, v_all(1)))
    cdef vec centre = v_subtract(v_add(mean, v_all(ROUNDER)), v_all(ROUNDER))
    cdef vec total = v_subtract(state.total, v_multiply(state.count, centre))
    cdef vec squares = v_subtract(state.squares, v_multiply(centre, v_add(state.total, total)))
    return State(state.count, total, squares)


cdef inline Result finish(
    const Constants* constants, State state, Infos columns, Infos rows, int promise
) noexcept nogil:
    if constants.centres:
        state = centred(state)
    cdef vec spread = v_subtract(
        v_multiply(state.count, state.squares), v_multiply(state.total, state.total)
    )
    cdef vec divisor = v_multiply(state.count, v_subtract(state.count, constants.ddof))
    cdef vec variance = v_divide(spread, divisor)
    if constants.root:
        variance = v_sqrt(variance)
    return Result(filled(&constants.presence, state.count, variance), state.count)


include "reducers/defaults.pxi"
