"""The reducer of an average of narrow integers, whose sums are exact in integer lanes.

Lanes of 16 bits divide by multiplying, and give the sink both the mean and the sum. Those of 32
leave the division to the sink, since the quotients may be wider than they are. Only those can pass
over `nodata`.
"""

from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t

from core.job cimport Job, real_taps
from core.operations cimport SUM
from core.windows cimport ceil_div, has_only_full_windows
from platform.compiler cimport unlikely
from reducers.interface cimport Infos, Result
from simd.vector cimport (
    OMITTING, STORES_QUOTIENTS, i_add, i_all, i_and, i_below, i_equal, i_half, i_multiply,
    i_multiply_high, i_not, i_subtract, v_max, vec,
)

cdef enum:
    # Up to this divisor, a 16-bit reciprocal gives exact quotients.
    LARGEST_EXACT_DIVISOR = 16

cdef struct State:
    vec total
    vec missing  # under OMITTING, minus the number of cells that equal nodata

cdef struct Constants:
    vec half_divisor, reciprocal
    bint one_exact_divisor  # all windows have the divisor that those two describe
    vec nodata, min_count


cdef inline int state_vectors() noexcept nogil:
    return 2 if OMITTING else 1


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    cdef int64_t taps = real_taps(job), nodata = INT32_MIN
    if OMITTING and job.missing.has_nodata:
        nodata = job.missing.nodata
    cdef bint sums = job.operation == SUM  # then nothing is added for rounding
    return Constants(
        i_all(0 if sums else taps // 2), i_all(ceil_div(0x10000, taps)),
        sums or (1 < taps <= LARGEST_EXACT_DIVISOR and has_only_full_windows(job)),
        i_all(nodata), i_all(min(job.missing.min_count, INT32_MAX)),
    )


cdef inline State empty(int promise) noexcept nogil:
    return State(i_all(0), i_all(0))


cdef inline State load(
    const Constants* constants, vec cells, vec position, vec valid, int promise
) noexcept nogil:
    cdef vec missing = i_and(i_equal(cells, constants.nodata), valid) if OMITTING else i_all(0)
    return State(i_and(i_and(cells, valid), i_not(missing)), missing)


cdef inline State combine(State earlier, State later, int promise) noexcept nogil:
    return State(i_add(earlier.total, later.total), i_add(earlier.missing, later.missing))


cdef inline Result finish_present(
    const Constants* constants, State state, Infos columns, Infos rows
) noexcept nogil:
    """Gives the sums, with their divisors for the sink.

    A divisor is 0 where too few cells are present.
    """
    cdef vec count = i_add(i_multiply(columns.detail, rows.detail), state.missing)
    cdef vec divisor = i_add(i_multiply(columns.divisor, rows.divisor), state.missing)
    cdef vec enough = i_not(i_below(count, constants.min_count))
    return Result(state.total, i_and(v_max(divisor, i_all(1)), enough))


cdef inline Result finish(
    const Constants* constants, State state, Infos columns, Infos rows, int promise
) noexcept nogil:
    """Gives the sums and their divisors, or in lanes of 16 bits the means, rounded half up."""
    if OMITTING:
        return finish_present(constants, state, columns, rows)
    if STORES_QUOTIENTS:
        return Result(state.total, i_multiply(columns.divisor, rows.divisor))
    cdef vec total = i_add(state.total, constants.half_divisor)
    if not unlikely(not constants.one_exact_divisor):
        return Result(i_multiply_high(total, constants.reciprocal), total)
    cdef vec divisor = i_multiply(columns.divisor, rows.divisor)
    total = i_add(state.total, i_half(divisor))
    cdef vec quotient = i_multiply_high(total, i_multiply_high(columns.detail, rows.detail))
    cdef vec too_small = i_not(i_below(i_subtract(total, i_multiply(quotient, divisor)), divisor))
    return Result(i_subtract(quotient, too_small), total)  # true is -1


include "reducers/defaults.pxi"
