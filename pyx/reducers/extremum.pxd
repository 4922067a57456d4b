"""The reducer of max and min: who wins, and what a window without a winner gives.

Cells are flipped on the way in and out, so that min and unsigned types need only a signed max.
The QUICK versions take a third of the time, since they leave NaN and empty states aside.
"""

from libc.stdint cimport int64_t

from core.cells cimport UINT8, is_floating, is_unsigned, lowest_finite, size_of
from core.job cimport Job
from reducers.interface cimport ALIKE, ANYTHING, QUICK, Infos, Result
from simd.vector cimport (
    FLOAT_LANES, LANE_BYTES, MASKING, OMITTING, i_add, i_all, i_and, i_below, i_known_true, i_not,
    i_or, i_xor, v_above, v_all, v_at_least, v_first, v_highest, v_is_nan, v_lowest, v_max, v_min,
    v_nan, v_select, vec,
)

cdef struct State:
    vec value  # under OMITTING without MASKING, NaN stands for "no winner"
    vec position  # of the winner, under MASKING; negative while there is none

cdef struct Constants:
    vec flip, fill, no_winner


cdef inline int state_vectors() noexcept nogil:
    return 2 if MASKING else 1


cdef inline int64_t sign_bit(int64_t size) noexcept nogil:
    """Gives the sign bit of a cell of this size, extended as a narrow cell is when it is loaded."""
    return <int64_t>(<unsigned long long>-1 << (8 * size - 1))


cdef inline int64_t most_positions() noexcept nogil:
    """Gives a bound on positions, which lets them be shifted either way without changing sign."""
    return -(sign_bit(LANE_BYTES) // 4)


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    cdef Constants constants
    cdef int type = job.target_type
    cdef int64_t flip = 0
    if job.options.extremum.minimum:
        flip = sign_bit(LANE_BYTES) if FLOAT_LANES else -1
    if not FLOAT_LANES and is_unsigned(type):
        flip ^= sign_bit(size_of(type))
    constants.flip = i_all(flip)
    if FLOAT_LANES and is_floating(type):
        constants.fill = v_all(lowest_finite(type)) if job.options.extremum.fill_lowest else v_nan()
    elif FLOAT_LANES:
        constants.fill = i_xor(v_lowest(), constants.flip)
    else:
        constants.fill = i_xor(i_all(sign_bit(size_of(type))), constants.flip)
    constants.no_winner = i_all(0xFFFF if job.compact_mask else -1)
    if job.mask_type == UINT8:
        constants.no_winner = i_all(0xFF)
    return constants


cdef inline State selected(vec flags, State chosen, State other) noexcept nogil:
    return State(
        v_select(flags, chosen.value, other.value), v_select(flags, chosen.position, other.position)
    )


cdef inline State empty(int promise) noexcept nogil:
    """Gives the state of no cells. Under QUICK it may only come after a real state."""
    cdef vec value = v_nan() if OMITTING and not MASKING and promise != QUICK else v_lowest()
    return State(value, i_all(-2 * most_positions()))


cdef inline State load(
    const Constants* constants, vec cells, vec position, vec valid, int promise
) noexcept nogil:
    cells = i_xor(cells, constants.flip)
    if promise == QUICK:
        # A lane that is not valid ties at best, so a first tap must carry the first valid position.
        if not i_known_true(valid):
            cells = v_min(cells, v_select(valid, v_highest(), v_lowest()))
        return State(cells, position)
    if OMITTING and not MASKING:
        return State(i_or(cells, i_not(valid)), position)
    if OMITTING:
        valid = i_and(valid, i_not(v_is_nan(cells)))
    return selected(valid, State(cells, position), empty(ANYTHING))


cdef inline State combine(State earlier, State later, int promise) noexcept nogil:
    """Gives the winner of two states.

    The earlier wins a tie, and a NaN beats every number unless NaN is omitted.
    """
    cdef vec wins, best = v_max(later.value, earlier.value)
    if promise == QUICK:
        wins = v_above(later.value, earlier.value)
        return State(best, v_select(wins, later.position, earlier.position))
    if MASKING:
        wins = v_at_least(earlier.value, later.value)
        if not OMITTING:
            wins = i_or(wins, v_is_nan(earlier.value))
        if OMITTING or promise == ANYTHING:
            wins = i_and(wins, i_below(i_all(-1), earlier.position))
        return selected(wins, earlier, later)
    if OMITTING:
        return State(v_select(v_is_nan(earlier.value), later.value, best), earlier.position)
    return State(i_or(best, v_is_nan(later.value)), earlier.position)


cdef inline Result finish(
    const Constants* constants, State state, Infos columns, Infos rows, int promise
) noexcept nogil:
    """Gives each winner and its mask entry, or the fill and "no winner" for a window that has none.
    """
    cdef vec lost = i_all(0)
    if promise == QUICK:
        if OMITTING:  # a window of one cell has compared nothing, so its NaN has raised no flag
            state.value = v_max(state.value, v_lowest())
    elif MASKING:
        lost = i_below(state.position, i_all(0))
    elif OMITTING:
        lost = v_is_nan(state.value)
    cdef vec value = i_xor(state.value, constants.flip)
    cdef vec entry = i_add(state.position, i_add(columns.detail, rows.detail))
    return Result(v_select(lost, constants.fill, value), v_select(lost, constants.no_winner, entry))


# The optional members: see defaults.pxi.

cdef inline bint needs_infos() noexcept nogil:
    return MASKING


cdef inline bint quick_fears_nan() noexcept nogil:
    return FLOAT_LANES


cdef inline bint is_associative() noexcept nogil:
    return True


cdef inline State shifted(State state, vec shift) noexcept nogil:
    return State(state.value, i_add(state.position, shift))


cdef inline State as_padding(State first_real) noexcept nogil:
    return first_real


cdef inline State combine_unordered(State first, State second) noexcept nogil:
    if not MASKING:
        return combine(first, second, ALIKE)
    cdef vec swap = i_below(second.position, first.position)
    return combine(selected(swap, second, first), selected(swap, first, second), ANYTHING)


cdef inline bint hides_order(State state) noexcept nogil:
    return FLOAT_LANES and not MASKING and v_first(state.value) == 0
