# The walk for ordinary windows: each vector of outputs folds its taps straight from the input.

include "sweep_tables.pxi"
include "lookahead.pxi"


cdef struct Sweep:
    Constants constants
    vec picks, first_valid_tag, tap_code, row_code, slice_code
    const char* source  # of the tile
    const char* begin  # of the array
    const char* end
    vec* spare  # for cells near those two
    int type, layout
    Sink sink
    Lookahead cells_ahead, results_ahead
    int64_t tap_bytes, row_bytes, slice_bytes  # from tap to tap
    int64_t input_row_bytes, pixel_bytes, pixel_pitch
    int64_t tap_codes, row_codes  # tap_code and row_code as numbers
    int64_t origin_code
    int64_t notes_per_vector
    int64_t stride, filled_lanes, second_half
    bint adjacent_taps, careful


# Which body to generate: literals where it matters, and 0 in `taps` or `height` for "any".
cdef struct Form:
    int layout
    int64_t taps, height
    bint masked  # a single vector that meets an edge
    bint quick  # see the rule
    bint guarded  # against reading outside the array


cdef inline Form form_of(int layout, int64_t taps, bint masked, bint quick) noexcept nogil:
    return Form(layout, taps, 0, masked, quick, False)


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
    int64_t first_code
    const Strip* rolled  # if set, join the rows at once as this strip would
    const State* notes


cdef inline vec load_alternate(
    const Sweep* sweep, const char* cells, bint odd, Form form
) noexcept nogil:
    cdef vec first = v_load(cells, sweep.type)
    cdef vec second = v_load(cells + LANES * cell_bytes(sweep.type), sweep.type)
    if form.layout == EVERY_OTHER:
        first, second = v_held(first), v_held(second)
    return v_odds(first, second) if odd else v_evens(first, second)


cdef inline vec load_tap(
    const Sweep* sweep, const char* cells, int64_t tap, Form form
) noexcept nogil:
    cdef int64_t size = cell_bytes(sweep.type), read = MOST_GAP * LANES * size
    cdef vec first, second
    if form.layout == EVERY_OTHER:
        # Later taps start one cell early and take the odd lanes, so as to read nothing past them.
        cells += tap * (size if form.taps else sweep.tap_bytes) - size if tap else 0
    elif form.layout != EVERY_FOURTH:
        cells += tap * sweep.tap_bytes
    if form.guarded and (cells < sweep.begin or cells + read > sweep.end):
        cells = copy_within(sweep.spare, cells, read, sweep.begin, sweep.end)
    if CAN_PICK and form.layout == PICKED:
        return v_pick(cells, cells + sweep.second_half, sweep.picks)
    if not CAN_PICK and form.layout == EVERY_OTHER:
        return load_alternate(sweep, cells, tap != 0, form)
    if UNROLLED and form.layout == EVERY_FOURTH:
        first = v_untangle(load_alternate(sweep, cells, tap & 1, form))
        second = v_untangle(load_alternate(sweep, cells + 2 * LANES * size, tap & 1, form))
        return v_odds(first, second) if tap & 2 else v_evens(first, second)
    return v_load(cells, sweep.type)


cdef inline State tap_state(
    const Sweep* sweep, const Segment* segment, const char* cells, int64_t tap, vec tag, Form form
) noexcept nogil:
    cdef vec cell = load_tap(sweep, cells, tap, form)
    cdef vec open_gate = quick_gate(all_valid())
    cdef vec gate = segment.gates[tap] if form.masked else open_gate
    if form.quick:
        return quick_seed(&sweep.constants, cell, tag, gate, form.masked)
    return seed(&sweep.constants, cell, tag, t_equal(gate, open_gate))


cdef inline vec first_tag(const Sweep* sweep, Form form) noexcept nogil:
    return sweep.first_valid_tag if form.quick and form.masked else t_all(0)


cdef inline State first_state(
    Sweep* sweep, const Segment* segment, const char* cells, Form form
) noexcept nogil:
    if not form.quick and segment.taps == 0:
        return empty()
    look_ahead(&sweep.cells_ahead)
    return tap_state(sweep, segment, cells, 0, first_tag(sweep, form), form)


cdef inline State join_along(State earlier, State later, Form form) noexcept nogil:
    return quick_combine(earlier, later) if form.quick else combine(earlier, later, False)


cdef inline State fold_taps(
    Sweep* sweep, const Segment* segment, const char* cells, Form form
) noexcept nogil:
    cdef State state = first_state(sweep, segment, cells, form)
    cdef vec tag = t_all(0)
    cdef int64_t tap
    for tap in range(1, form.taps if form.taps else segment.taps):
        tag = t_add(tag, sweep.tap_code)
        state = join_along(state, tap_state(sweep, segment, cells, tap, tag, form), form)
    return state


cdef inline State fold_streamed(
    Sweep* sweep, const Segment* segment, const char* cells, Form form
) noexcept nogil:
    prefetch(cells + STREAM_LEAD)
    if form.layout == EVERY_FOURTH:
        prefetch(cells + STREAM_LEAD + 64)
    elif form.layout == ALONG_ROW and form.taps == 2:
        prefetch(cells + STREAM_LEAD + sweep.tap_bytes)
    return fold_taps(sweep, segment, cells, form)


cdef inline State fold_window(
    Sweep* sweep, const Segment* segment, const Row* row, const char* cells, Form form
) noexcept nogil:
    if not form.quick and row.count == 0:
        return empty()
    cdef State later, state = fold_streamed(sweep, segment, cells, form)
    cdef vec code = t_all(0), slice_code = code
    cdef const char* slice_cells = cells
    cdef int64_t _row, left = row.height
    for _row in range(1, form.height if form.height else row.count):
        left -= 1
        if form.height or left:
            cells += sweep.row_bytes
            code = t_add(code, sweep.row_code)
        else:
            left = row.height
            cells = slice_cells = slice_cells + sweep.slice_bytes
            code = slice_code = t_add(slice_code, sweep.slice_code)
        later = shifted(fold_streamed(sweep, segment, cells, form), code)
        state = join(state, later, form.quick)
    return state


cdef inline void finish_window(
    Sweep* sweep, State state, const State* column, const Row* row, int64_t target, Form form
) noexcept nogil:
    cdef State column_note = column[0] if uses_notes() else empty()
    cdef State row_note = State(v_all(row.note_value), t_all(row.note_extra + sweep.origin_code))
    if gap_of(form.layout) > 1:
        state = State(v_untangle(state.value), v_untangle(state.extra))
    state = finish(&sweep.constants, state, column_note, row_note, form.quick)
    look_ahead(&sweep.results_ahead)
    emit(&sweep.sink, target, state)


cdef inline int64_t lane_bytes(const Sweep* sweep, Form form) noexcept nogil:
    """Of the input, from one vector to the next, for each lane between them."""
    if CAN_PICK and form.layout == PICKED:
        return sweep.stride
    return cell_bytes(sweep.type) * gap_of(form.layout)


cdef inline int64_t vector_step(const Sweep* sweep, Form form) noexcept nogil:
    return sweep.filled_lanes if CAN_PICK and form.layout == PICKED else LANES


cdef inline void sweep_row(
    Sweep* sweep, const Segment* segment, const Row* listed, Form form
) noexcept nogil:
    cdef Row row = listed[0]
    cdef const State* notes = segment.notes
    cdef int64_t pixel, left, target, step = vector_step(sweep, form)
    cdef const char* cells
    for pixel in range(1 if form.masked or form.layout != ALONG_ROW else segment.pixels):
        cells = sweep.source + row.source + segment.source + pixel * sweep.pixel_bytes
        target = row.target + segment.target + pixel * sweep.pixel_pitch
        left = 0 if form.masked else segment.last
        while True:
            finish_window(
                sweep, fold_window(sweep, segment, &row, cells, form), notes, &row, target, form
            )
            notes += sweep.notes_per_vector if form.layout == ALONG_ROW else 1
            if unlikely(left < step):
                if left == 0:
                    break
                cells -= (step - left) * lane_bytes(sweep, form)
                target -= step - left
                left = step
            cells += step * lane_bytes(sweep, form)
            target += step
            left -= step
        notes += 1 - sweep.notes_per_vector


cdef inline void sweep_rows(
    Sweep* shared, const Segment* listed, const Batch* given, Form form
) noexcept nogil:
    # Local copies, which no store to the results can alias.
    cdef Sweep sweep = shared[0]
    cdef Segment segment = listed[0]
    cdef Batch batch = given[0]
    cdef Form square = form
    cdef vec gates[4]
    cdef int64_t number
    square.height = form.taps
    # Three taps by three rows mostly overlap, and then only many channels come this way.
    cdef bint squares = form.taps == 2 or (
        form.taps == 3 and form.layout == ALONG_ROW and not form.masked
    )
    if form.masked and form.taps:
        for number in range(form.taps):
            gates[number] = segment.gates[number]
        segment.gates = gates
    if MASKING and form.masked:
        for number in range((form.taps if form.taps else segment.taps) - 1, -1, -1):
            sweep.first_valid_tag = v_select(
                t_equal(segment.gates[number], quick_gate(all_valid())),
                t_all(number * sweep.tap_codes), sweep.first_valid_tag,
            )
    if form.taps == 3 and batch.rolled != NULL:
        roll_strip(&sweep, &segment, &batch, form)
    elif form.layout != EVERY_FOURTH and batch.strip != NULL:
        fill_strip_as(&sweep, &segment, &batch, form)
    else:
        for number in range(batch.count):
            if squares and batch.rows.count == form.taps and batch.rows.height == form.taps:
                sweep_row(&sweep, &segment, batch.rows, square)
            else:
                sweep_row(&sweep, &segment, batch.rows, form)
            batch.rows += 1
    shared.cells_ahead.next = sweep.cells_ahead.next
    shared.results_ahead.next = sweep.results_ahead.next


cdef inline void sweep_quickly(
    Sweep* sweep, const Segment* segment, const Batch* batch, int layout, bint masked
) noexcept nogil:
    cdef bint unrolls = UNROLLED and (layout != EVERY_OTHER or sweep.adjacent_taps)
    if unrolls and segment.taps == 2:
        sweep_rows(sweep, segment, batch, form_of(layout, 2, masked, True))
    elif unrolls and segment.taps == 3:
        sweep_rows(sweep, segment, batch, form_of(layout, 3, masked, True))
    else:
        sweep_rows(sweep, segment, batch, form_of(layout, 0, masked, True))


cdef void sweep_batch(
    Sweep* sweep, const Segment* segment, const Batch* batch, bint guarded
) noexcept nogil:
    cdef bint masked = segment.gates != NULL
    cdef int strided = PICKED if CAN_PICK else EVERY_OTHER
    cdef int layout = ALONG_ROW if sweep.layout == CHANNELS else sweep.layout
    if guarded or sweep.careful:
        sweep_rows(sweep, segment, batch, Form(layout, 0, 0, masked, False, guarded))
    elif UNROLLED and layout == EVERY_FOURTH and masked:
        sweep_rows(sweep, segment, batch, form_of(EVERY_FOURTH, 4, True, True))
    elif UNROLLED and layout == EVERY_FOURTH:
        sweep_rows(sweep, segment, batch, form_of(EVERY_FOURTH, 4, False, True))
    elif layout == strided and masked:
        sweep_quickly(sweep, segment, batch, strided, True)
    elif layout == strided:
        sweep_quickly(sweep, segment, batch, strided, False)
    elif masked:
        sweep_quickly(sweep, segment, batch, ALONG_ROW, True)
    else:
        sweep_quickly(sweep, segment, batch, ALONG_ROW, False)


cdef inline int64_t bytes_read(const Sweep* sweep, const Segment* segment) noexcept nogil:
    """From a vector's first tap in one row."""
    return (segment.taps - 1) * sweep.tap_bytes + MOST_GAP * LANES * cell_bytes(sweep.type)


cdef inline bint leaves_array(
    const Sweep* sweep, const Segment* segment, const Row* row
) noexcept nogil:
    cdef const char* first = sweep.source + row.source + segment.source
    cdef int64_t reach = (segment.pixels - 1) * sweep.pixel_bytes + bytes_read(sweep, segment)
    reach += (row.height - 1) * sweep.row_bytes
    if row.count > row.height:
        reach += (row.count // row.height - 1) * sweep.slice_bytes
    return first < sweep.begin or first + reach > sweep.end


cdef inline Batch windows_of(const Row* rows, int64_t count) noexcept nogil:
    return Batch(count, rows, NULL, NULL, 0, 0, 0, 0, NULL, NULL)


cdef void sweep_directly(
    Sweep* sweep, const Segment* segment, const Row* rows, int64_t count, bint may_leave
) noexcept nogil:
    """In order, since a narrow row's vector runs on into the next row of the stage."""
    cdef int64_t row, first = 0
    cdef Batch batch
    for row in range(count if may_leave else 0):
        if leaves_array(sweep, segment, &rows[row]):
            if row > first:
                batch = windows_of(rows + first, row - first)
                sweep_batch(sweep, segment, &batch, False)
            batch = windows_of(rows + row, 1)
            sweep_batch(sweep, segment, &batch, True)
            first = row + 1
    batch = windows_of(rows + first, count - first)
    sweep_batch(sweep, segment, &batch, False)


include "strips.pxi"


cdef Sweep sweep_for(const Job* job, const Buffers* buffers) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t pixel_bytes = job.inner * cell_bytes(job.source_type)
    cdef Sweep sweep
    sweep.constants = constants_for(job)
    sweep.tap_codes = code_per_tap(job, 2)
    sweep.tap_code = t_all(sweep.tap_codes)
    sweep.row_codes = code_per_tap(job, 1)
    sweep.row_code = t_all(sweep.row_codes)
    sweep.slice_code = t_all(code_per_tap(job, 0))
    sweep.begin = buffers.source
    sweep.end = source_end(job, buffers)
    sweep.type = job.source_type
    sweep.layout = job.layout
    sweep.input_row_bytes = axes[2].length * pixel_bytes
    sweep.first_valid_tag = t_all(0)
    sweep.tap_bytes = axes[2].dilation * pixel_bytes
    sweep.pixel_bytes = axes[2].stride * pixel_bytes
    sweep.row_bytes = axes[1].dilation * axes[2].length * pixel_bytes
    sweep.slice_bytes = axes[0].dilation * axes[1].length * axes[2].length * pixel_bytes
    sweep.stride, sweep.filled_lanes = axes[2].stride, filled_lanes(job)
    if CAN_PICK and job.layout == PICKED:
        sweep.second_half, sweep.picks = picked_cell(job, LANES // 2), picks_for(job)
    sweep.notes_per_vector = job.layout != CHANNELS
    sweep.adjacent_taps = axes[2].dilation == 1
    return sweep


cdef inline bint is_near_ends(const Job* job, const Tile* tile) noexcept nogil:
    """Whether a vector that runs past the ends of the tile's rows could leave the array."""
    cdef int64_t row_cells = job.axes[2].length * job.inner
    cdef int64_t plane_cells = input_pixels(job) * job.inner
    cdef Span rows = cells_under(&job.axes[1], tile.begin[HEIGHT], tile.end[HEIGHT])
    cdef int64_t before = tile.begin[PLANE] * plane_cells + rows.first * row_cells
    cdef int64_t after = (job.outer - tile.end[PLANE]) * plane_cells
    cdef int64_t overrun = MOST_GAP * LANES
    after += (job.axes[1].length - rows.first - rows.count) * row_cells
    if job.layout != CHANNELS:
        overrun += (job.axes[2].before + overhang_of(&job.axes[2]) + 1) * job.inner
    return min(before, after) < overrun


cdef void sweep_tile(
    const Job* job, const Buffers* buffers, const Tile* tile, const Tables* tables, Sweep* sweep
) noexcept nogil:
    cdef int64_t origin = start_of(&job.axes[2], tile.begin[WIDTH])
    cdef int64_t cell = (tile.begin[PLANE] * input_pixels(job) + origin) * job.inner
    cdef int64_t target = row_offset(&job.tiling, tile.begin[PLANE], 0, 0)
    cdef bint narrow = job.layout == CHANNELS and size_along(tile, CHANNEL) < LANES
    cdef bint may_leave, near_ends = is_near_ends(job, tile)
    cdef const Segment* segment
    cdef int64_t number
    sweep.source = buffers.source + (cell + tile.begin[CHANNEL]) * cell_bytes(job.source_type)
    sweep.origin_code = origin if MASKING and not job.rule.compact_mask else 0
    sweep.pixel_pitch = tables.pixel_pitch
    sweep.sink = tables.stage
    if not tables.staged:
        sweep.sink = direct_sink(job, buffers, target + column_offset(&job.tiling, tile))
    cdef int64_t vectors = slots_for(job, size_along(tile, WIDTH), size_along(tile, CHANNEL))
    sweep.cells_ahead = next_cells(job, buffers, tile, vectors)
    sweep.results_ahead = next_results(job, buffers, tile, vectors, tables.staged)
    for number in range(tables.segment_count):
        segment = &tables.segments[number]
        may_leave = near_ends and (narrow or segment.gates != NULL)
        if job.separable:
            sweep_strips(job, tile, tables, sweep, segment, may_leave)
        else:
            sweep_directly(sweep, segment, tables.rows, rows_in(tile), may_leave)


cdef int64_t sweep_windows(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Sweep common = sweep_for(job, buffers)
    cdef Tile tile = first_tile(&job.tiling, share, shares), listed = no_tile()
    cdef Tables tables
    cdef bint new_columns
    cdef Watch watch = start_watch(job.has_empty_windows)
    cdef vec spare[MOST_GAP]
    common.spare = spare
    carve_tables(job, &tables, <uintptr_t>scratch)
    while tile.left:
        new_columns = not same_columns(job, &tile, &listed)
        if new_columns:
            list_columns(job, &tile, &tables)
        if new_columns or not same_rows(&tile, &listed):
            list_rows(job, &tile, &tables)
        listed = tile
        common.careful = needs_care(&watch)
        sweep_tile(job, buffers, &tile, &tables, &common)
        if must_repeat(&watch):
            continue
        if tables.staged:
            deliver_stage(job, buffers, &tile, &tables.stage, tables.row_pitch, tables.pixel_pitch)
        next_tile(&job.tiling, &tile)
    return NO_FAULT
