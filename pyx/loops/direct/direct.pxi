# The walk for ordinary windows: each vector of outputs folds its taps straight from the input.

include "sweep_layouts.pxi"
include "sweep_tables.pxi"
include "lookahead.pxi"
include "sweep_vectors.pxi"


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
    cdef bint squares = (form.taps == 2 and can_finish_quickly(&sweep.constants)) or (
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
        if form.layout == ALONG_ROW and batch.rolled.stride == 1:
            roll_strip(&sweep, &segment, &batch, 1, form)
        else:
            roll_strip(&sweep, &segment, &batch, 2, form)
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
    sweep.lead_gain = 0
    if job.layout == CHANNELS:
        sweep.lead_gain = (min(axes[2].stride, axes[2].reach) - 1) * LANES * cell_bytes(sweep.type)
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
    cdef Watch watch = start_watch(
        job.has_empty_windows or job.rule.rescues or real_taps(job) > MOST_QUICK_TAPS
    )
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
