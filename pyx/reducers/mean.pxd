# The rule of the average: add the cells, then divide.
#
# Under OMITTING, a state's extra counts the cells that are not NaN. Bytes with a small divisor are
# summed in 16-bit lanes and divided by multiplying; a note's extra is then the reciprocal.

from libc.math cimport ldexp

cdef enum:
    # A chain of this many float32 additions stays within 1e-6.
    LONGEST_FLOAT32_CHAIN = 32
    # The same for float64 and 1e-14. Longer chains are COMPENSATED.
    LONGEST_FLOAT64_CHAIN = 128
    # Up to this divisor, a 16-bit reciprocal gives exact quotients.
    LARGEST_EXACT_DIVISOR = 16
    # Up to this one, a product of two gives quotients that are at most 1 too small.
    LARGEST_BYTE_DIVISOR = 127


cdef struct Constants:
    vec counts_cells  # false where the caller chose the divisor
    vec half_divisor, reciprocal
    vec cell_scale  # below 1 where the job rescues sums that overflowed
    bint one_exact_divisor  # of all windows, which those two stand for


cdef inline bint has_extra() noexcept nogil:
    return OMITTING


cdef inline bint uses_notes() noexcept nogil:
    return True


cdef bint is_accurate(const Job* job, int64_t chain) noexcept nogil:
    """Whether this variant's lanes can take `chain` additions in a row, and the divisor."""
    cdef int type = job.source_type
    if LANE_TYPE != FLOAT32:
        return (
            COMPENSATED or chain <= LONGEST_FLOAT64_CHAIN or size_of(job.target_type) < 8
            or (not is_floating(type) and ldexp(real_taps(job), 8 * size_of(type)) <= ldexp(1, 53))
        )
    cdef int64_t longest = LONGEST_FLOAT32_CHAIN * (1 if CELL_TYPE == FLOAT32 else 16)
    return chain <= longest and <float>job.rule.divisor == job.rule.divisor


cdef bint has_one_exact_divisor(const Job* job) noexcept nogil:
    cdef const Axis* axis
    cdef int number
    for number in range(3):
        axis = &job.axes[number]
        if axis.adaptive or axis.before or overhang_of(axis):
            return False
    return 1 < real_taps(job) <= LARGEST_EXACT_DIVISOR


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    cdef int64_t taps = real_taps(job)
    return Constants(
        t_all(0 if job.rule.divisor else -1), t_all(taps // 2), t_all(ceil_div(0x10000, taps)),
        v_all(1 / job.rule.scale if job.rule.rescues else 1),
        not FLOAT_LANES and has_one_exact_divisor(job),
    )


cdef inline bint can_finish_quickly(const Constants* constants) noexcept nogil:
    return FLOAT_LANES or constants.one_exact_divisor


cdef inline State empty() noexcept nogil:
    return state_of(t_all(0), t_all(0))


cdef inline bint can_overflow() noexcept nogil:
    return CELL_TYPE == LANE_TYPE or CELL_TYPE == BFLOAT16 or CELL_TYPE == ANY


cdef inline State seed(const Constants* constants, vec cell, vec tag, vec valid) noexcept nogil:
    if can_overflow():
        cell = v_multiply(cell, constants.cell_scale)
    return quick_seed(constants, cell, tag, valid, True)


cdef inline State combine_few(State earlier, State later) noexcept nogil:
    return state_of(v_add(earlier.value, later.value), v_add(earlier.extra, later.extra))


cdef inline State combine(State earlier, State later, bint alike) noexcept nogil:
    """The error of each addition is exact by Knuth's TwoSum."""
    cdef State total = combine_few(earlier, later)
    cdef vec taken = v_subtract(total.value, earlier.value)
    cdef vec lost = v_subtract(earlier.value, v_subtract(total.value, taken))
    if COMPENSATED:
        lost = v_add(lost, v_subtract(later.value, taken))
        total.error = v_add(earlier.error, v_add(later.error, lost))
    return total


# A sum has no quicker forms, and no tie to hide.

cdef inline bint quick_fears_nan() noexcept nogil:
    return False


cdef inline State quick_empty() noexcept nogil:
    return empty()


cdef inline vec quick_gate(vec valid) noexcept nogil:
    return valid


cdef inline State quick_seed(
    const Constants* constants, vec cell, vec tag, vec gate, bint gated
) noexcept nogil:
    if OMITTING:
        gate = t_and(gate, v_equal(cell, cell))
    return state_of(t_and(cell, gate), t_and(v_all(1), gate))


cdef inline State quick_combine(State earlier, State later) noexcept nogil:
    return combine(earlier, later, True)


cdef inline bint regroups_freely() noexcept nogil:
    return not FLOAT_LANES  # otherwise equal windows could round differently


cdef inline State as_padding(State first_real) noexcept nogil:
    return empty()


cdef inline bint hides_order(State state) noexcept nogil:
    return False


cdef inline State shifted(State state, vec shift) noexcept nogil:
    return state


cdef inline State combine_unordered(State first, State second) noexcept nogil:
    return combine(first, second, True)


cdef inline void note_lane(State* notes, int64_t lane, Note note) noexcept nogil:
    v_set(&notes.value, lane, note.divisor)
    if OMITTING:
        v_set(&notes.extra, lane, note.real)
    elif not FLOAT_LANES:
        t_set(&notes.extra, lane, <int64_t>(0xFFFF / note.divisor))


cdef inline State note_all(Note note) noexcept nogil:
    if FLOAT_LANES:
        return state_of(v_all(note.divisor), v_all(note.real))
    return state_of(v_all(note.divisor), t_all(<int64_t>(0xFFFF / note.divisor)))


cdef inline vec rounded_quotient(vec total, State column, State row) noexcept nogil:
    cdef vec divisor = t_multiply(column.value, row.value)
    total = t_add(total, t_half(divisor))
    cdef vec quotient = t_multiply_high(total, t_multiply_high(column.extra, row.extra))
    cdef vec too_small = t_not(t_below(t_subtract(total, t_multiply(quotient, divisor)), divisor))
    return t_subtract(quotient, too_small)  # true is -1


cdef inline State finish(
    const Constants* constants, State state, State column, State row, bint quick
) noexcept nogil:
    if not FLOAT_LANES and quick:
        state.value = t_add(state.value, constants.half_divisor)
        return state_of(t_multiply_high(state.value, constants.reciprocal), state.extra)
    if not FLOAT_LANES:
        return state_of(rounded_quotient(state.value, column, row), state.extra)
    cdef vec divisor = v_multiply(column.value, row.value)
    if COMPENSATED:  # the error of an infinite sum is NaN
        state.value = v_add(state.value, t_and(state.error, v_equal(state.error, state.error)))
    if not OMITTING:
        return state_of(v_divide(state.value, divisor), state.extra)
    cdef vec missing = v_subtract(v_multiply(column.extra, row.extra), state.extra)
    divisor = v_subtract(divisor, t_and(missing, constants.counts_cells))
    cdef vec mean = v_divide(state.value, divisor)
    return state_of(v_select(v_equal(state.extra, v_all(0)), v_nan(), mean), state.extra)
