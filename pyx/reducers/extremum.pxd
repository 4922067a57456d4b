# The rule of max and min: who wins, and what a window without a winner gives.
#
# Cells are flipped on the way in and out, so that min and unsigned types need only a signed max.
# With MASKING, a state's extra is its winner's tag, which is negative while there is none.
# Without it, a state is only a value: under OMITTING, NaN stands for "no winner".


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
        constants.fill = v_all(lowest_finite(job.source_type)) if job.rule.fill_lowest else v_nan()
    elif FLOAT_LANES:
        constants.fill = t_xor(v_lowest(), constants.flip)
    else:
        constants.fill = t_xor(t_all(sign_bit(size_of(job.source_type))), constants.flip)
    constants.no_winner = t_all(0xFFFF if job.rule.compact_mask else -1)
    if job.mask_type == UINT8:
        constants.no_winner = t_all(0xFF)
    return constants


cdef inline bint can_finish_quickly(const Constants* constants) noexcept nogil:
    return True


cdef inline int64_t most_tags() noexcept nogil:
    """Leaves room for a tag to be shifted either way without changing its sign."""
    return -(sign_bit(LANE_BYTES) // 4)


cdef inline State empty() noexcept nogil:
    cdef vec value = v_nan() if OMITTING and not MASKING else v_lowest()
    return state_of(value, t_all(-2 * most_tags()))


cdef inline State seed(const Constants* constants, vec cell, vec tag, vec valid) noexcept nogil:
    cell = t_xor(cell, constants.flip)
    if OMITTING and not MASKING:
        return state_of(t_or(cell, t_not(valid)), tag)
    if OMITTING:
        valid = t_and(valid, t_not(v_is_nan(cell)))
    return state_of(v_select(valid, cell, v_lowest()), v_select(valid, tag, empty().extra))


cdef inline State combine(State earlier, State later, bint alike) noexcept nogil:
    """The earlier takes a tie, and if NaN it takes everything.

    `alike` promises that, NaN apart, `earlier` is empty only where `later` is.
    """
    cdef vec wins, best
    if MASKING:
        wins = v_at_least(earlier.value, later.value)
        if not OMITTING:
            wins = t_or(wins, v_is_nan(earlier.value))
        if OMITTING or not alike:
            wins = t_and(wins, t_below(t_all(-1), earlier.extra))
        best = v_select(wins, earlier.value, later.value)
        return state_of(best, v_select(wins, earlier.extra, later.extra))
    best = v_max(later.value, earlier.value)
    if OMITTING:
        return state_of(v_select(v_is_nan(earlier.value), later.value, best), earlier.extra)
    return state_of(t_or(best, v_is_nan(later.value)), earlier.extra)


cdef inline State combine_few(State earlier, State later) noexcept nogil:
    return combine(earlier, later, True)


# The quick forms are for windows that are not empty and hold no NaN. They take a third of the time.

cdef inline bint quick_fears_nan() noexcept nogil:
    return FLOAT_LANES


cdef inline State quick_empty() noexcept nogil:
    """Only for after a real state."""
    return state_of(v_lowest(), empty().extra)


cdef inline vec quick_gate(vec valid) noexcept nogil:
    return v_select(valid, v_highest(), v_lowest())


cdef inline State quick_seed(
    const Constants* constants, vec cell, vec tag, vec gate, bint gated
) noexcept nogil:
    """A lane that is not valid ties at best, so a first tap must be tagged as the first valid."""
    cell = t_xor(cell, constants.flip)
    if gated:
        cell = v_min(cell, gate)
    return state_of(cell, tag)


cdef inline State quick_combine(State earlier, State later) noexcept nogil:
    cdef vec wins = v_above(later.value, earlier.value)
    return state_of(v_max(later.value, earlier.value), v_select(wins, later.extra, earlier.extra))


cdef inline bint regroups_freely() noexcept nogil:
    return True


cdef inline State as_padding(State first_real) noexcept nogil:
    """A state that changes nothing when it comes before `first_real`, even in the quick forms."""
    return first_real


cdef inline bint hides_order(State state) noexcept nogil:
    """Whether lane 0 may be the wrong one of a +0 and a -0, after combine_unordered."""
    return FLOAT_LANES and not MASKING and v_first(state.value) == 0


cdef inline State shifted(State state, vec shift) noexcept nogil:
    return state_of(state.value, t_add(state.extra, shift))


cdef inline State selected(vec mask, State chosen, State other) noexcept nogil:
    return state_of(
        v_select(mask, chosen.value, other.value), v_select(mask, chosen.extra, other.extra)
    )


cdef inline State combine_unordered(State first, State second) noexcept nogil:
    if not MASKING:
        return combine(first, second, True)
    cdef vec swap = t_below(second.extra, first.extra)
    return combine(selected(swap, second, first), selected(swap, first, second), False)


cdef inline void note_lane(State* notes, int64_t lane, Note note) noexcept nogil:
    t_set(&notes.extra, lane, note.code)


cdef inline State note_all(Note note) noexcept nogil:
    return state_of(t_all(0), t_all(note.code))


cdef inline State finish(
    const Constants* constants, State state, State column, State row, bint quick
) noexcept nogil:
    cdef vec value = t_xor(state.value, constants.flip)
    cdef vec lost = t_all(0)
    if MASKING and not quick:
        lost = t_below(state.extra, t_all(0))
    elif OMITTING:
        lost = v_is_nan(value)  # even if quick, since a window of one cell compares nothing
    cdef vec code = t_add(state.extra, t_add(column.extra, row.extra))
    return selected(lost, state_of(constants.fill, constants.no_winner), state_of(value, code))
