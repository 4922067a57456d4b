# The running sums along a row: from the sums of the columns to the results of the windows.
#
# A window is the window one pixel before it, plus the column that enters and minus the column that
# leaves. Within a vector that recurrence is a prefix sum, which takes log2(LANES) shifts.

from libc.stdint cimport int64_t

from platform.compiler cimport prefetch
from reducers.interface cimport ANYTHING, Infos, Result
from simd.permutes cimport set_pick, v_permute, v_permute_one
from simd.vector cimport LANES, LANE_BYTES, LANE_LEVELS, i_all, lane_t, vec, vectors_for
from stages.sink cimport Sink, emit, emit_first

# From loops/lane_states.pxi: get_lanes, put_lanes
# From loops/running_sums/columns.pxi: without
# From loops/states.pxi: State, state_vectors

# How the windows of a row are added up.
cdef enum:
    TAP_BY_TAP  # for narrow windows, which have fewer taps than a prefix sum has steps
    BY_PREFIX  # for pixels that are shorter than a vector
    BY_PIXEL  # for longer pixels, where each lane only needs the sum of the pixel before

cdef enum:
    MOST_ADDED_TAPS = 5

# A row of windows. Each lane is one channel of the window at one place, whatever the stride.
cdef struct RowOfWindows:
    reducer.Constants constants
    vec shifts[4]  # each moves the lanes up by twice as many pixels as the one before it
    vec carry  # gives each lane the last lane of the same channel
    int steps, form
    int64_t kernel, channels, lanes, pitch
    const lane_t* columns  # from the first window's first tap on
    lane_t* earlier  # for BY_PIXEL, the windows so far
    Infos* infos  # for each vector


cdef void choose_row_form(RowOfWindows* row) noexcept nogil:
    """Sets the form and its picks, for a row that has its kernel and its channels."""
    cdef int64_t lane, source, shift = row.channels
    row.form, row.steps = BY_PREFIX if row.channels < LANES else BY_PIXEL, 0
    if row.kernel <= MOST_ADDED_TAPS:
        row.form = TAP_BY_TAP
    while row.form == BY_PREFIX and shift < LANES:
        for lane in range(LANES):
            source = lane - shift if lane >= shift else LANES  # the second vector holds zeros
            set_pick(&row.shifts[row.steps], lane, source, LANE_BYTES)
            set_pick(&row.carry, lane, LANES - row.channels + lane % row.channels, LANE_BYTES)
        row.steps, shift = row.steps + 1, 2 * shift


cdef inline int64_t warm_up_lanes(const RowOfWindows* row) noexcept nogil:
    """Gives how far before the first window the recurrence starts, from a window of no columns."""
    return vectors_for((row.kernel - 1) * row.channels) * LANES


cdef inline State prefix_sums(const RowOfWindows* row, State changes, State before) noexcept nogil:
    """Gives a vector of windows from each one's change, and from the vector of windows before."""
    cdef State moved = changes
    cdef int step, part
    for step in range(LANE_LEVELS):
        if step == 0 or step < row.steps:
            for part in range(state_vectors()):
                (<vec*>&moved)[part] = v_permute((<vec*>&changes)[part], i_all(0), row.shifts[step])
            changes = reducer.combine(changes, moved, ANYTHING)
    for part in range(state_vectors()):
        (<vec*>&moved)[part] = v_permute_one((<vec*>&before)[part], row.carry)
    return reducer.combine(changes, moved, ANYTHING)


cdef inline State windows_at(
    const RowOfWindows* row, int64_t at, State before, int form, bint warms_up
) noexcept nogil:
    """Gives the vector of windows from lane `at` on. No column leaves while the sums warm up."""
    cdef State state = get_lanes(row.columns + at + (row.kernel - 1) * row.channels, row.pitch)
    cdef int64_t tap
    if form == TAP_BY_TAP:
        for tap in range(MOST_ADDED_TAPS - 1):
            if tap < row.kernel - 1:
                column = get_lanes(row.columns + at + tap * row.channels, row.pitch)
                state = reducer.combine(column, state, ANYTHING)
        return state
    if not warms_up:
        state = without(state, get_lanes(row.columns + at - row.channels, row.pitch))
    if form == BY_PREFIX:
        return prefix_sums(row, state, before)
    before = get_lanes(row.earlier + at - row.channels, row.pitch)
    state = reducer.combine(before, state, ANYTHING)
    put_lanes(row.earlier + at, row.pitch, state)
    return state


cdef inline void finish_row_as(
    const RowOfWindows* shared, Infos rows, Sink sink, const Sink* spare, int64_t ahead, int form
) noexcept nogil:
    cdef RowOfWindows row = shared[0]  # a copy, which no store to the results can alias
    cdef int64_t at = 0 if form == TAP_BY_TAP else -warm_up_lanes(&row)
    cdef State state = reducer.empty(ANYTHING)
    cdef Result result
    while at < 0:
        state = windows_at(&row, at, state, form, True)
        at += LANES
    while True:
        state = windows_at(&row, at, state, form, False)
        result = reducer.finish(&row.constants, state, row.infos[0], rows, ANYTHING)
        if at + LANES >= row.lanes:
            break
        prefetch(sink.values + at * sink.size + ahead)
        emit(&sink, at, result)
        at, row.infos = at + LANES, row.infos + 1
    emit_first(&sink, at, result, row.lanes - at, spare)


cdef void finish_row(
    const RowOfWindows* row, Infos rows, const Sink* sink, const Sink* spare, int64_t ahead
) noexcept nogil:
    """Adds up a row of windows and emits their results. It prefetches `ahead` bytes further on."""
    if row.form == TAP_BY_TAP:
        finish_row_as(row, rows, sink[0], spare, ahead, TAP_BY_TAP)
    elif row.form == BY_PREFIX:
        finish_row_as(row, rows, sink[0], spare, ahead, BY_PREFIX)
    else:
        finish_row_as(row, rows, sink[0], spare, ahead, BY_PIXEL)
