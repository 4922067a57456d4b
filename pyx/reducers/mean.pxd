"""The reducer of an average in floating-point lanes: add the cells, then divide."""

from libc.stdint cimport int64_t

from core.cells cimport BFLOAT16, FLOAT32, size_of
from core.job cimport Job, real_taps, sums_fit
from reducers.interface cimport FEW, QUICK, Infos, Result
from reducers.presence cimport Presence, filled, is_present, nudged, presence_for
from simd.vector cimport (
    CELL_TYPE, COMPENSATED, LANE_TYPE, OMITTING, i_all, i_and, v_add, v_all, v_divide, v_equal,
    v_multiply, v_subtract, vec,
)

cdef enum:
    # A chain of this many float32 additions stays within 1e-6.
    LONGEST_FLOAT32_CHAIN = 32
    # The same for float64 and 1e-14. Longer chains are COMPENSATED.
    LONGEST_FLOAT64_CHAIN = 128

cdef struct State:
    vec total
    vec count  # under OMITTING, of the cells that are present
    vec error  # if COMPENSATED, what the total has lost to rounding

cdef struct Constants:
    vec counts_cells  # false where the caller chose the divisor
    vec cell_scale  # below 1 where the job is an overflow pass
    Presence presence


cdef inline int state_vectors() noexcept nogil:
    if COMPENSATED:
        return 3
    return 2 if OMITTING else 1


cdef inline bint can_overflow() noexcept nogil:
    """Whether a sum of finite cells can leave the range of the lanes."""
    return CELL_TYPE == LANE_TYPE or CELL_TYPE == BFLOAT16


cdef inline bint is_accurate(const Job* job, int64_t chain) noexcept nogil:
    """Whether this variant's lanes stay accurate over `chain` additions in a row, and hold the
    divisor exactly.
    """
    if LANE_TYPE == FLOAT32:
        return (
            chain <= LONGEST_FLOAT32_CHAIN * (1 if CELL_TYPE == FLOAT32 else 16)
            and <float>job.options.average.divisor == job.options.average.divisor
            and not (OMITTING and real_taps(job) > 1 << 24)  # counts must be exact
        )
    return (
        COMPENSATED or chain <= LONGEST_FLOAT64_CHAIN or size_of(job.target_type) < 8
        or sums_fit(job, 53)
    )


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    cdef double cell_scale = 1 / job.options.blend.scale if job.is_overflow_pass else 1
    cdef Constants constants
    constants.counts_cells = i_all(0 if job.options.average.divisor else -1)
    constants.cell_scale = v_all(cell_scale)
    if OMITTING:
        constants.presence = presence_for(job, cell_scale)
    return constants


cdef inline State empty(int promise) noexcept nogil:
    return State(v_all(0), v_all(0), v_all(-0.0))  # the compiler knows that -0 adds nothing


cdef inline State load(
    const Constants* constants, vec cells, vec position, vec valid, int promise
) noexcept nogil:
    if OMITTING:
        valid = i_and(valid, is_present(&constants.presence, cells))
    if can_overflow() and promise != QUICK:
        cells = v_multiply(cells, constants.cell_scale)
    return State(i_and(cells, valid), i_and(v_all(1), valid), v_all(-0.0))


cdef inline State combine(State earlier, State later, int promise) noexcept nogil:
    """Adds two states. If COMPENSATED, it finds the addition's exact error by Knuth's TwoSum."""
    cdef vec total = v_add(earlier.total, later.total), error = v_all(-0.0), taken
    if COMPENSATED and promise != FEW:
        taken = v_subtract(total, earlier.total)
        error = v_subtract(earlier.total, v_subtract(total, taken))
        error = v_add(error, v_subtract(later.total, taken))
        error = v_add(earlier.error, v_add(later.error, error))
    return State(total, v_add(earlier.count, later.count), error)


cdef inline Result finish(
    const Constants* constants, State state, Infos columns, Infos rows, int promise
) noexcept nogil:
    """Divides the sums.

    Under OMITTING the missing cells leave the divisor, and a window with too few cells gets the
    fill.
    """
    cdef vec total = state.total, divisor = v_multiply(columns.divisor, rows.divisor)
    if COMPENSATED:  # the error of an infinite sum is NaN
        total = v_add(total, i_and(state.error, v_equal(state.error, state.error)))
    if not OMITTING:
        return Result(v_divide(total, divisor), divisor)
    cdef vec missing = v_subtract(v_multiply(columns.detail, rows.detail), state.count)
    divisor = v_subtract(divisor, i_and(missing, constants.counts_cells))
    cdef vec mean = nudged(&constants.presence, v_divide(total, divisor))
    return Result(filled(&constants.presence, state.count, mean), divisor)


include "reducers/defaults.pxi"
