# The direct loop, for windows that overlap from row to row.
#
# For one vector of columns at a time, it pools each of the tile's input rows once, into a strip of
# states, and then joins those. Rows come before columns in C order, so ties keep their winner. The
# strip has rows for the padding too, so both loops have fixed strides and counts.

from libc.stdint cimport int64_t

from core.job cimport HEIGHT, PLANE, Axis, Job
from core.schedule cimport Tiling
from core.tiles cimport Tile, row_offset, size_along
from core.windows cimport start_of
from loops.direct.forms cimport ALONG_ROW, CHANNELS, EVERY_OTHER
from platform.compiler cimport unlikely
from reducers.interface cimport ANYTHING, QUICK, Infos
from simd.vector cimport UNROLLED, i_add, i_all, vec

# From loops/direct/prefetch.pxi: look_ahead
# From loops/direct/tables.pxi: Row, Segment, Tables, strip_height
# From loops/direct/vectors.pxi: Body, Direct, body_of, finish_window, first_position, reduce_taps,
#   tap_state
# From loops/states.pxi: State, combine_alike, get_state, infos_at, put_state, quick_combine,
#   state_vectors
# From loops/states_x4.pxi: StateX4, combine_x4, get_x4

# The states of the input rows under a tile, for one vector of columns, and where its results go.
cdef struct Strip:
    vec* states
    const Row* rows
    int64_t planes, height, outputs  # per plane
    int64_t above, below  # the rows of the strip that are real
    int64_t kernel, stride
    int64_t target, row_pitch, plane_pitch


# Rows to pool for one segment: whole windows, or else single input rows into a strip.
cdef struct Batch:
    int64_t count
    const Row* rows
    # For a strip, `count` rows of each of `planes`.
    const char* cells
    vec* strip
    int64_t planes, plane_bytes, plane_states
    int64_t first_entry
    const Strip* rolled  # if this is set, the rows are joined at once, and not stored
    const Infos* infos


cdef inline StateX4 load_tap_x4(
    const Direct* direct, const Segment* segment, const char* cells, int64_t step, int64_t tap,
    vec position, Body body,
) noexcept nogil:
    """Loads one tap in four rows, which lie `step` bytes apart."""
    return StateX4(
        tap_state(direct, segment, cells, tap, position, body),
        tap_state(direct, segment, cells + step, tap, position, body),
        tap_state(direct, segment, cells + 2 * step, tap, position, body),
        tap_state(direct, segment, cells + 3 * step, tap, position, body),
    )


cdef inline StateX4 reduce_taps_x4(
    Direct* direct, const Segment* segment, const char* cells, int64_t step, Body body
) noexcept nogil:
    """Does reduce_taps for four rows at once."""
    cdef StateX4 four = load_tap_x4(
        direct, segment, cells, step, 0, first_position(direct, body), body
    )
    cdef vec position = i_all(0)
    cdef int64_t tap
    for tap in range(4):
        look_ahead(&direct.cells_ahead)
    for tap in range(1, segment.taps):
        position = i_add(position, direct.tap_shift)
        four = combine_x4(
            four, load_tap_x4(direct, segment, cells, step, tap, position, body), True
        )
    return four


cdef inline void put_row(
    const Direct* direct, vec* strip, int64_t row, State state, vec* entry
) noexcept nogil:
    """Stores a row's state with its positions moved to that row, and advances `entry` by a row."""
    put_state(strip, row, reducer.shifted(state, entry[0]))
    entry[0] = i_add(entry[0], direct.row_shift)


cdef inline void fill_strip_as(
    Direct* direct, const Segment* segment, const Batch* batch, Body body
) noexcept nogil:
    """Pools each of the batch's input rows along its length, and writes its state to the strip."""
    cdef int64_t plane, row, step = direct.input_row_bytes
    cdef const char* cells
    cdef vec* strip
    cdef vec entry
    cdef StateX4 four
    for plane in range(batch.planes):
        cells = batch.cells + plane * batch.plane_bytes
        strip = batch.strip + plane * batch.plane_states * state_vectors()
        entry = i_all(batch.first_entry)
        row = 0
        while body.quick and not body.taps and row + 4 <= batch.count:
            four = reduce_taps_x4(direct, segment, cells + row * step, step, body)
            put_row(direct, strip, row, four.first, &entry)
            put_row(direct, strip, row + 1, four.second, &entry)
            put_row(direct, strip, row + 2, four.third, &entry)
            put_row(direct, strip, row + 3, four.fourth, &entry)
            row += 4
        for row in range(row, batch.count):
            put_row(
                direct, strip, row, reduce_taps(direct, segment, cells + row * step, body), &entry
            )


cdef inline bint rolls(const Job* job, int form, const Segment* segment) noexcept nogil:
    """Whether every window is three by three, so that the strip can stay in registers."""
    cdef const Axis* tall = &job.axes[1]
    if not (UNROLLED and tall.kernel == segment.taps == 3 and tall.before <= 1):
        return False
    return (
        form in (ALONG_ROW, CHANNELS) or (tall.stride == 2 and job.axes[2].dilation == 1)
    )


# The next input row of a strip that stays in registers, and the mask entry of its first tap.
cdef struct Cursor:
    const char* cells
    const char* stop
    vec entry


cdef inline State next_row(
    Direct* direct, const Segment* segment, Cursor* cursor, Body body
) noexcept nogil:
    """Pools the cursor's row and advances the cursor. Rows of padding give the empty state."""
    if unlikely(cursor.cells >= cursor.stop):
        return reducer.empty(QUICK)
    cdef State state = reducer.shifted(
        reduce_taps(direct, segment, cursor.cells, body), cursor.entry
    )
    cursor.cells += direct.input_row_bytes
    cursor.entry = i_add(cursor.entry, direct.row_shift)
    return state


cdef inline void roll_strip(
    Direct* direct, const Segment* segment, const Batch* batch, int64_t stride, Body body
) noexcept nogil:
    """Pools windows of three rows at a literal `stride` of 1 or 2, and emits their results.

    It goes down the column with only the last two rows' states, which stay in registers.
    """
    cdef Strip strip = batch.rolled[0]
    cdef Infos column = infos_at(batch.infos)
    cdef State upper, lower, state
    cdef Cursor cursor, top
    cdef const Row* row
    cdef int64_t plane, target
    for plane in range(strip.planes):
        top.cells = batch.cells + plane * batch.plane_bytes
        top.stop = top.cells + batch.count * direct.input_row_bytes
        top.entry = i_all(batch.first_entry)
        cursor = top
        upper = lower = next_row(direct, segment, &cursor, body)
        if stride == 1 and not strip.above:
            lower = next_row(direct, segment, &cursor, body)
        elif strip.above:
            upper = reducer.as_padding(upper)
            if stride == 2:
                cursor = top
        target = strip.target + plane * strip.plane_pitch
        row = strip.rows
        while row != strip.rows + strip.outputs:
            if stride == 2:
                lower = next_row(direct, segment, &cursor, body)
            state = quick_combine(upper, lower)
            upper = lower
            lower = next_row(direct, segment, &cursor, body)
            if stride == 2:
                upper = lower
            finish_window(direct, quick_combine(state, lower), &column, row, target, body)
            target += strip.row_pitch
            row += 1


cdef inline StateX4 strided_windows(const vec* states, int64_t kernel, int64_t step) noexcept nogil:
    """Gives four windows of `kernel` states each, which start `step` states apart."""
    cdef StateX4 four = get_x4(states, step)
    cdef int64_t _tap
    for _tap in range(1, kernel):
        states += state_vectors()
        four = combine_x4(four, get_x4(states, step), True)
    return four


cdef inline StateX4 sliding_windows(const vec* states, int64_t kernel) noexcept nogil:
    """Gives four neighbouring windows of `kernel` states each.

    It combines the states that all four hold only once, so the kernel must be at least 4.
    """
    cdef State shared = get_state(states, 3), ahead = get_state(states, kernel)
    cdef int64_t tap
    for tap in range(4, kernel):
        shared = quick_combine(shared, get_state(states, tap))
    cdef State from_third = quick_combine(get_state(states, 2), shared)
    cdef State from_second = quick_combine(get_state(states, 1), from_third)
    cdef State two_ahead = quick_combine(ahead, get_state(states, kernel + 1))
    return StateX4(
        quick_combine(get_state(states, 0), from_second),
        quick_combine(from_second, ahead),
        quick_combine(from_third, two_ahead),
        quick_combine(shared, quick_combine(two_ahead, get_state(states, kernel + 2))),
    )


cdef inline void finish_row(
    Direct* direct, const Strip* strip, int64_t row, State state, const Infos* column, Body body
) noexcept nogil:
    cdef int64_t target = strip.target + row * strip.row_pitch
    finish_window(direct, state, column, strip.rows + row, target, body)


cdef inline void join_strip_as(
    Direct* shared, const Strip* given, const Infos* infos, Body body
) noexcept nogil:
    """Fills the strip's rows of padding, combines its states into windows, and emits their results.
    """
    cdef Direct direct = shared[0]
    cdef Strip strip = given[0]
    cdef Infos column = infos_at(infos)
    cdef State state
    cdef bint slides = reducer.is_associative() and strip.stride == 1 and strip.kernel >= 4
    cdef const vec* window
    cdef int64_t _plane, row, tap
    cdef StateX4 four
    for _plane in range(strip.planes):
        for row in range(strip.above):
            put_state(strip.states, row, reducer.as_padding(get_state(strip.states, strip.above)))
        for row in range(strip.below, strip.height):
            put_state(strip.states, row, reducer.empty(QUICK if body.quick else ANYTHING))
        row = 0
        while row < strip.outputs:
            if body.quick and strip.outputs >= 4:
                row = min(row, strip.outputs - 4)
                window = strip.states + row * strip.stride * state_vectors()
                if slides:
                    four = sliding_windows(window, strip.kernel)
                else:
                    four = strided_windows(window, strip.kernel, strip.stride)
                finish_row(&direct, &strip, row, four.first, &column, body)
                finish_row(&direct, &strip, row + 1, four.second, &column, body)
                finish_row(&direct, &strip, row + 2, four.third, &column, body)
                finish_row(&direct, &strip, row + 3, four.fourth, &column, body)
                row += 4
            else:
                window = strip.states + row * strip.stride * state_vectors()
                state = get_state(window, 0)
                for tap in range(1, strip.kernel):
                    state = combine_alike(state, get_state(window, tap), body.quick)
                finish_row(&direct, &strip, row, state, &column, body)
                row += 1
        strip.states += strip.height * state_vectors()
        strip.target += strip.plane_pitch
    shared.results_ahead.next = direct.results_ahead.next


cdef void join_strip(
    Direct* direct, const Strip* strip, const Infos* infos, bint may_leave
) noexcept nogil:
    """Calls join_strip_as with a literal body."""
    # Guarded rows took the careful bodies, which may leave an empty state and no flag.
    if direct.careful or may_leave:
        join_strip_as(direct, strip, infos, body_of(direct.form, 0, False, False))
    elif direct.form == EVERY_OTHER:
        join_strip_as(direct, strip, infos, body_of(EVERY_OTHER, 0, False, True))
    else:
        join_strip_as(direct, strip, infos, body_of(ALONG_ROW, 0, False, True))


cdef Strip strip_for(
    const Job* job, const Tiling* tiling, const Tile* tile, const Tables* tables
) noexcept nogil:
    """Describes the tile's strip. The caller sets `target` for each vector of columns."""
    cdef const Axis* axis = &job.axes[1]
    cdef int64_t top = start_of(axis, tile.begin[HEIGHT])
    cdef Strip strip
    strip.states, strip.rows = tables.strip, tables.rows
    strip.planes, strip.outputs = size_along(tile, PLANE), size_along(tile, HEIGHT)
    strip.height = strip_height(job, strip.outputs)
    strip.above, strip.below = max(-top, 0), min(axis.length - top, strip.height)
    strip.kernel, strip.stride = axis.kernel, axis.stride
    strip.row_pitch = tables.row_pitch if tables.buffered else row_offset(tiling, 0, 0, 1)
    strip.plane_pitch = strip.outputs * strip.row_pitch
    return strip
