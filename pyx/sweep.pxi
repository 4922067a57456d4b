# The walk for ordinary windows: each vector of outputs folds its taps straight from the input.
#
# Folds run from the last tap to the first. One inline body serves all cases; its `layout`,
# `taps`, `height`, `masked` and `guarded` are literals where it is called, or 0 for "any".

include "sweep_tables.pxi"


cdef struct Sweep:
    Constants constants
    vec tap_code, row_code, slice_code
    const char* source  # of the tile
    const char* begin  # of the array
    const char* end
    int type
    Sink sink
    vec* states  # where a first pass leaves its states; otherwise NULL
    int64_t tap_bytes, row_bytes, slice_bytes, pixel_bytes, pixel_pitch
    int64_t tap_codes  # tap_code as a number
    int64_t origin_code
    int64_t notes_per_vector
    bint adjacent_taps


cdef inline vec load_cells(const Sweep* sweep, const char* cells, bint guarded) noexcept nogil:
    if guarded and (cells < sweep.begin or cells + LANES * cell_bytes(sweep.type) > sweep.end):
        return v_load_within(cells, sweep.type, sweep.begin, sweep.end)
    return v_load(cells, sweep.type)


cdef inline vec load_tap(
    const Sweep* sweep, const char* cells, int64_t tap, int layout, bint adjacent, bint guarded
) noexcept nogil:
    cdef int64_t size = cell_bytes(sweep.type)
    if layout != EVERY_OTHER:
        return load_cells(sweep, cells + tap * sweep.tap_bytes, guarded)
    # Later taps start one cell early and take the odd lanes, so as to read nothing past them.
    if tap:
        cells += tap * (size if adjacent else sweep.tap_bytes) - size
    cdef vec first = load_cells(sweep, cells, guarded)
    cdef vec second = load_cells(sweep, cells + LANES * size, guarded)
    return v_odds(first, second) if tap else v_evens(first, second)


cdef inline State fold_taps(
    const Sweep* sweep, const Segment* segment, const char* cells,
    int layout, int64_t taps, bint masked, bint guarded,
) noexcept nogil:
    if layout == STATES:
        return get_state(<const vec*>cells, 0)
    cdef int64_t tap = (taps if taps else segment.taps) - 1
    cdef vec tag = t_all(tap * sweep.tap_codes)
    cdef State state = seed(
        &sweep.constants, load_tap(sweep, cells, tap, layout, taps != 0, guarded), tag,
        segment.valid[tap] if masked else all_valid(),
    )
    while tap > 0:
        tap -= 1
        tag = t_subtract(tag, sweep.tap_code)
        state = absorb(
            &sweep.constants, load_tap(sweep, cells, tap, layout, taps != 0, guarded), tag,
            segment.valid[tap] if masked else all_valid(), state,
        )
    return state


cdef inline State fold_window(
    const Sweep* sweep, const Segment* segment, const Row* row, const char* cells,
    int layout, int64_t taps, int64_t height, bint masked, bint guarded,
) noexcept nogil:
    if guarded and (row.count == 0 or segment.taps == 0):
        return empty()
    cdef State state = fold_taps(sweep, segment, cells, layout, taps, masked, guarded)
    cdef State earlier
    cdef vec code = t_all(row.last_code), slice_code = code
    cdef const char* slice_cells = cells
    cdef int64_t _row, left = row.height
    state = shifted(state, code)
    for _row in range((height if height else row.count) - 1):
        left -= 1
        if height or left:
            cells -= sweep.row_bytes
            code = t_subtract(code, sweep.row_code)
        else:
            left = row.height
            cells = slice_cells = slice_cells - sweep.slice_bytes
            code = slice_code = t_subtract(slice_code, sweep.slice_code)
        earlier = fold_taps(sweep, segment, cells, layout, taps, masked, guarded)
        state = combine(shifted(earlier, code), state, True)
    if layout == EVERY_OTHER:
        return State(v_untangle(state.value), v_untangle(state.extra))
    return state


cdef inline void sweep_row(
    const Sweep* sweep, const Segment* segment, const Row* listed,
    int layout, int64_t taps, int64_t height, bint masked, bint guarded,
) noexcept nogil:
    cdef Row row = listed[0]
    cdef const char* source = sweep.source + row.source
    cdef const char* cells
    cdef const State* notes = segment.notes
    cdef int64_t target = row.target + segment.target, slot = segment.slot
    cdef int64_t lane_bytes = cell_bytes(sweep.type) * (2 if layout == EVERY_OTHER else 1)
    cdef int64_t _pixel, lane
    cdef State state, column = empty()
    row.note.code += sweep.origin_code
    cdef State row_note = note_all(row.note) if uses_notes() else empty()
    if layout != STATES:
        source += segment.source
    for _pixel in range(1 if masked or layout == EVERY_OTHER else segment.pixels):
        lane = 0
        while True:
            cells = source + (slot * state_bytes() if layout == STATES else lane * lane_bytes)
            state = fold_window(sweep, segment, &row, cells, layout, taps, height, masked, guarded)
            if layout != STATES and height < 2 and sweep.states != NULL:
                put_state(sweep.states, row.target + slot, state)
            else:
                if uses_notes():
                    column = notes[0]
                emit(&sweep.sink, target + lane, finish(&sweep.constants, state, column, row_note))
            slot += 1
            notes += sweep.notes_per_vector
            if masked or lane == segment.last:
                break
            lane = min(lane + LANES, segment.last)
        if layout != STATES:
            source += sweep.pixel_bytes
        target += sweep.pixel_pitch
        notes += 1 - sweep.notes_per_vector


cdef void sweep_guarded(
    const Sweep* sweep, const Segment* segment, const Row* row, int layout
) noexcept nogil:
    """For empty windows, and for the few rows whose vectors would leave the array."""
    sweep_row(sweep, segment, row, layout, 0, 0, layout != STATES and segment.valid != NULL, True)


cdef inline void sweep_rows(
    const Sweep* shared, const Segment* listed, const Row* rows, int64_t count,
    int layout, int64_t taps, bint masked,
) noexcept nogil:
    # Local copies, which no store to the results can alias.
    cdef Sweep sweep = shared[0]
    cdef Segment segment = listed[0]
    cdef int64_t square = taps if layout != STATES else 3 if UNROLLED else 0
    cdef int64_t number
    for number in range(count):
        if rows[number].count == 0:
            sweep_guarded(shared, listed, &rows[number], layout)
        elif square and rows[number].count == square and rows[number].height == square:
            sweep_row(&sweep, &segment, &rows[number], layout, taps, square, masked, False)
        else:
            sweep_row(&sweep, &segment, &rows[number], layout, taps, 0, masked, False)


cdef inline void sweep_by_taps(
    const Sweep* sweep, const Segment* segment, const Row* rows, int64_t count,
    int layout, bint masked,
) noexcept nogil:
    cdef bint unrolls = UNROLLED and (layout != EVERY_OTHER or sweep.adjacent_taps)
    if unrolls and segment.taps == 2:
        sweep_rows(sweep, segment, rows, count, layout, 2, masked)
    elif unrolls and segment.taps == 3:
        sweep_rows(sweep, segment, rows, count, layout, 3, masked)
    else:
        sweep_rows(sweep, segment, rows, count, layout, 0, masked)


cdef void sweep_segment(
    const Sweep* sweep, const Segment* segment, const Row* rows, int64_t count, int layout
) noexcept nogil:
    if layout == STATES:
        sweep_rows(sweep, segment, rows, count, STATES, 0, False)
    elif layout == EVERY_OTHER and segment.valid != NULL:
        sweep_by_taps(sweep, segment, rows, count, EVERY_OTHER, True)
    elif layout == EVERY_OTHER:
        sweep_by_taps(sweep, segment, rows, count, EVERY_OTHER, False)
    elif segment.valid != NULL:
        sweep_by_taps(sweep, segment, rows, count, ALONG_ROW, True)
    else:
        sweep_by_taps(sweep, segment, rows, count, ALONG_ROW, False)


cdef inline bint leaves_array(
    const Sweep* sweep, const Segment* segment, const Row* row
) noexcept nogil:
    if row.count == 0 or segment.taps == 0:
        return True
    cdef const char* last_row = sweep.source + row.source + segment.source
    cdef int64_t behind = (row.height - 1) * sweep.row_bytes
    cdef int64_t ahead = (segment.pixels - 1) * sweep.pixel_bytes
    ahead += (segment.taps - 1) * sweep.tap_bytes + 2 * LANES * cell_bytes(sweep.type)
    if row.count != row.height:
        behind += (row.count // row.height - 1) * sweep.slice_bytes
    return last_row - behind < sweep.begin or last_row + ahead > sweep.end


cdef void sweep_pass(
    const Sweep* sweep, const Tables* tables, const Row* rows, int64_t count, int layout,
    bint narrow, bint near_ends,
) noexcept nogil:
    cdef const Segment* segment
    cdef int64_t number, first, row
    for number in range(tables.segment_count):
        segment = &tables.segments[number]
        first = 0
        if layout != STATES and (
            segment.taps == 0 or near_ends and (narrow or segment.valid != NULL)
        ):
            # In order, since a narrow row's vector runs on into the next row of the stage.
            for row in range(count):
                if leaves_array(sweep, segment, &rows[row]):
                    sweep_segment(sweep, segment, rows + first, row - first, layout)
                    sweep_guarded(sweep, segment, &rows[row], layout)
                    first = row + 1
        sweep_segment(sweep, segment, rows + first, count - first, layout)


cdef Sweep sweep_for(const Job* job, const Buffers* buffers) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t pixel_bytes = job.inner * cell_bytes(job.source_type)
    cdef Sweep sweep
    sweep.constants = constants_for(job)
    sweep.tap_codes = code_per_tap(job, 2)
    sweep.tap_code = t_all(sweep.tap_codes)
    sweep.row_code = t_all(code_per_tap(job, 1))
    sweep.slice_code = t_all(code_per_tap(job, 0))
    sweep.begin = buffers.source
    sweep.end = source_end(job, buffers)
    sweep.type = job.source_type
    sweep.states = NULL
    sweep.tap_bytes = axes[2].dilation * pixel_bytes
    sweep.pixel_bytes = axes[2].stride * pixel_bytes
    sweep.row_bytes = axes[1].dilation * axes[2].length * pixel_bytes
    sweep.slice_bytes = axes[0].dilation * axes[1].length * axes[2].length * pixel_bytes
    sweep.notes_per_vector = job.layout != CHANNELS
    sweep.adjacent_taps = axes[2].dilation == 1
    return sweep


cdef inline bint is_near_ends(const Job* job, const Tile* tile) noexcept nogil:
    """Whether a vector that runs past the ends of the tile's planes could leave the array."""
    cdef int64_t plane_cells = input_pixels(job) * job.inner
    cdef int64_t overrun = 2 * LANES
    if job.layout != CHANNELS:
        overrun += (job.axes[2].before + overhang_of(&job.axes[2]) + 1) * job.inner
    return min(tile.begin[PLANE], job.outer - tile.end[PLANE]) * plane_cells < overrun


cdef void sweep_tile(
    const Job* job, const Buffers* buffers, const Tile* tile, const Tables* tables, Sweep* sweep
) noexcept nogil:
    cdef int64_t origin = start_of(&job.axes[2], tile.begin[WIDTH])
    cdef int64_t cell = (tile.begin[PLANE] * input_pixels(job) + origin) * job.inner
    cdef int64_t target = row_offset(&job.tiling, tile.begin[PLANE], 0, 0)
    cdef bint narrow = job.layout == CHANNELS and size_along(tile, CHANNEL) < LANES
    cdef bint near_ends = is_near_ends(job, tile)
    cdef Sweep second
    sweep.source = buffers.source + (cell + tile.begin[CHANNEL]) * cell_bytes(job.source_type)
    sweep.origin_code = 0 if job.rule.compact_mask else origin
    sweep.pixel_pitch = tables.pixel_pitch
    sweep.sink = tables.stage
    if not tables.staged:
        sweep.sink = direct_sink(job, buffers, target + column_offset(&job.tiling, tile))
    if job.separable:
        sweep.states = tables.states
        sweep_pass(
            sweep, tables, tables.input_rows, tables.input_row_count, job.layout, narrow, near_ends
        )
        second = sweep[0]
        second.source = <const char*>tables.states
        second.row_bytes = job.axes[1].dilation * tables.slots * state_bytes()
        second.slice_bytes = job.axes[0].dilation * tables.state_height
        second.slice_bytes *= tables.slots * state_bytes()
        sweep_pass(&second, tables, tables.rows, rows_in(tile), STATES, False, False)
    else:
        sweep_pass(sweep, tables, tables.rows, rows_in(tile), job.layout, narrow, near_ends)
    if tables.staged:
        deliver_stage(job, buffers, tile, &tables.stage, tables.row_pitch, tables.pixel_pitch)


cdef int64_t sweep_windows(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Sweep common = sweep_for(job, buffers)
    cdef Tile tile = first_tile(&job.tiling, share, shares), listed = no_tile()
    cdef Tables tables
    cdef bint new_columns
    carve_tables(job, &tables, <uintptr_t>scratch)
    while tile.left:
        new_columns = not same_columns(job, &tile, &listed)
        if new_columns:
            list_columns(job, &tile, &tables)
        if new_columns or not same_rows(&tile, &listed):
            list_rows(job, &tile, &tables)
        listed = tile
        sweep_tile(job, buffers, &tile, &tables, &common)
        next_tile(&job.tiling, &tile)
    return NO_FAULT
