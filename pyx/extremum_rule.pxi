# The rule of max and min: who wins, and what a window without a winner gives.
#
# Cells are flipped on the way in and out, so that min and unsigned types need only a signed max.
# With MASKING, a state's extra is its winner's tag, which is negative while there is none.
# Without it, a state is only a value: under OMITTING, NaN stands for "no winner".

from libc.math cimport INFINITY, NAN


cdef struct Constants:
    vec flip
    vec fill
    vec no_winner


cdef inline bint has_extra() noexcept nogil:
    return MASKING


cdef inline bint uses_notes() noexcept nogil:
    return MASKING


cdef inline int64_t sign_bit(int64_t size) noexcept nogil:
    """Sign-extended, as a narrow cell is when it is loaded."""
    return <int64_t>(<unsigned long long>-1 << (8 * size - 1))


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    cdef Constants constants
    cdef int64_t flip = 0
    if job.rule.minimum:
        flip = sign_bit(LANE_BYTES) if FLOAT_LANES else -1
    if not FLOAT_LANES and is_unsigned(job.source_type):
        flip ^= sign_bit(size_of(job.source_type))
    constants.flip = t_all(flip)
    if FLOAT_LANES and is_floating(job.source_type):
        constants.fill = v_all(lowest_finite(job.source_type) if job.rule.fill_lowest else NAN)
    elif FLOAT_LANES:
        constants.fill = t_xor(v_all(-INFINITY), constants.flip)
    else:
        constants.fill = t_xor(t_all(sign_bit(size_of(job.source_type))), constants.flip)
    constants.no_winner = t_all(0xFFFF if job.rule.compact_mask else -1)
    if job.mask_type == UINT8:
        constants.no_winner = t_all(0xFF)
    return constants


cdef inline int64_t most_tags() noexcept nogil:
    """Leaves room for a tag to be shifted either way without changing its sign."""
    return -(sign_bit(LANE_BYTES) // 4)


cdef inline State empty() noexcept nogil:
    cdef vec lowest = v_all(-INFINITY) if FLOAT_LANES else t_all(sign_bit(LANE_BYTES))
    if OMITTING and not MASKING:
        lowest = all_valid()  # a NaN
    return State(lowest, t_all(-2 * most_tags()))


cdef inline State contest(vec value, vec tag, vec valid, State later) noexcept nogil:
    """The earlier `value` takes a tie, and if NaN it takes everything or, when omitted, nothing."""
    cdef vec wins = v_at_least(value, later.value)
    if not OMITTING:
        wins = t_or(wins, v_is_nan(value))
    wins = t_and(wins, valid)
    return State(v_select(wins, value, later.value), v_select(wins, tag, later.extra))


cdef inline State seed(const Constants* constants, vec cell, vec tag, vec valid) noexcept nogil:
    cell = t_xor(cell, constants.flip)
    if OMITTING and not MASKING:
        return State(t_or(cell, t_not(valid)), tag)
    if OMITTING:
        valid = t_and(valid, t_not(v_is_nan(cell)))
    return State(v_select(valid, cell, empty().value), v_select(valid, tag, empty().extra))


cdef inline State combine(State earlier, State later, bint alike) noexcept nogil:
    """`alike` promises that, NaN apart, `earlier` is empty only where `later` is."""
    cdef vec valid = all_valid()
    if MASKING:
        if OMITTING or not alike:
            valid = t_below(t_all(-1), earlier.extra)
        return contest(earlier.value, earlier.extra, valid, later)
    cdef vec best = v_max(later.value, earlier.value)
    if OMITTING:
        return State(v_select(v_is_nan(earlier.value), later.value, best), valid)
    return State(t_or(best, v_is_nan(later.value)), valid)


cdef inline State absorb(
    const Constants* constants, vec cell, vec tag, vec valid, State later
) noexcept nogil:
    if MASKING:
        return contest(t_xor(cell, constants.flip), tag, valid, later)
    return combine(seed(constants, cell, tag, valid), later, True)


cdef inline State shifted(State state, vec shift) noexcept nogil:
    return State(state.value, t_add(state.extra, shift))


cdef inline State combine_unordered(State first, State second) noexcept nogil:
    if not MASKING:
        return combine(first, second, True)
    cdef vec swap = t_below(second.extra, first.extra)
    return combine(
        State(v_select(swap, second.value, first.value), v_select(swap, second.extra, first.extra)),
        State(v_select(swap, first.value, second.value), v_select(swap, first.extra, second.extra)),
        False,
    )


cdef inline void note_lane(State* notes, int64_t lane, Note note) noexcept nogil:
    t_set(&notes.extra, lane, note.code)


cdef inline State note_all(Note note) noexcept nogil:
    return State(t_all(0), t_all(note.code))


cdef inline State finish(
    const Constants* constants, State state, State column, State row
) noexcept nogil:
    cdef vec value = t_xor(state.value, constants.flip)
    cdef vec lost = t_all(0)
    if MASKING:
        lost = t_below(state.extra, t_all(0))
    elif OMITTING:
        lost = v_is_nan(value)
    cdef vec code = t_add(state.extra, t_add(column.extra, row.extra))
    return State(v_select(lost, constants.fill, value), v_select(lost, constants.no_winner, code))
