# The tables of the sweep (sweep.pxi): how a tile's columns fall into vectors, and its rows.

cdef enum:
    TILE_BYTES = 16 * 1024  # of input, so that a tile stays in cache from segment to segment
    STRIP_TILE_BYTES = 64 * 1024  # the most that the rows of a tile of strips may add up to


# A stretch of a row whose vectors all have the same taps.
cdef struct Segment:
    int64_t source  # bytes from the tile's first window to the first tap
    int64_t target  # lanes from the start of the tile's row
    int64_t last  # the lane where the last vector starts; it may overlap the one before
    int64_t pixels
    int64_t taps
    const vec* gates  # see quick_gate: per tap, for a vector that meets an edge; otherwise NULL
    const State* notes  # per pixel for CHANNELS, otherwise per vector


cdef struct Row:
    int64_t source  # bytes from the tile's first plane to the window's first row
    int64_t target
    int64_t height, count  # of the window's rows: in one slice, and in all
    lane_t note_value  # one lane of the row's note
    tag_t note_extra


cdef struct Tables:
    Segment* segments
    vec* gates
    State* notes
    Row* rows
    vec* strip  # a state per row of the tile's windows, for one vector of columns
    Sink stage
    int64_t segment_count
    int64_t row_pitch, pixel_pitch  # of the stage
    bint staged


cdef inline int64_t strip_height(const Job* job, int64_t outputs) noexcept nogil:
    return (outputs - 1) * job.axes[1].stride + job.axes[1].kernel


cdef uintptr_t carve_tables(const Job* job, Tables* tables, uintptr_t scratch) noexcept nogil:
    cdef const Tiling* tiling = &job.tiling
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t slots = slots_for(job, tiling.chunk[WIDTH], tiling.chunk[CHANNEL])
    cdef int64_t pieces = tiling.chunk[WIDTH], edges = 0, input_rows = 0
    if job.layout != CHANNELS:
        pieces = slots
        edges = (axis.before + overhang_of(axis) + 1) * job.inner
        edges = min(slots, ceil_div(edges, filled_lanes(job)) + 4)
    if job.separable:
        input_rows = tiling.chunk[PLANE] * strip_height(job, tiling.chunk[HEIGHT])
    tables.segments = <Segment*>carve(&scratch, pieces * sizeof(Segment))
    tables.gates = <vec*>carve(&scratch, edges * axis.kernel * VECTOR_BYTES)
    tables.notes = <State*>carve(&scratch, pieces * sizeof(State) if uses_notes() else 0)
    tables.rows = <Row*>carve(&scratch, most_rows(tiling) * sizeof(Row))
    tables.strip = <vec*>carve(&scratch, input_rows * state_bytes())
    tables.stage = carve_stage(job, &scratch, most_rows(tiling) * slots * LANES)
    return scratch


cdef inline Note column_note(
    const Job* job, Span span, int64_t tagged_cell, int64_t tagged_tap, int64_t origin
) noexcept nogil:
    """Indices count from the tile's `origin`, so that one table serves all inner tiles."""
    cdef Note note = note_along(job, 2, span)
    note.code = tagged_tap if job.rule.compact_mask else tagged_cell - origin
    return note


cdef void list_pixels(const Job* job, const Tile* tile, Tables* tables) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t channels = size_along(tile, CHANNEL), origin = start_of(axis, tile.begin[WIDTH])
    cdef int64_t pixel, source, pixel_bytes = job.inner * cell_bytes(job.source_type)
    cdef Segment* segment = NULL
    cdef Span span
    tables.staged = tables.staged or channels < LANES
    tables.pixel_pitch = max(channels, LANES) if tables.staged else job.inner
    tables.row_pitch = size_along(tile, WIDTH) * tables.pixel_pitch
    for pixel in range(size_along(tile, WIDTH)):
        span = span_of(axis, tile.begin[WIDTH] + pixel)
        source = (span.first - origin) * pixel_bytes
        if uses_notes():
            tables.notes[pixel] = note_all(column_note(job, span, span.first, span.tap, origin))
        if (
            segment != NULL and segment.taps == span.count
            and source == segment.source + segment.pixels * axis.stride * pixel_bytes
        ):
            segment.pixels += 1
            continue
        segment = &tables.segments[tables.segment_count]
        tables.segment_count += 1
        segment[0] = Segment(
            source, pixel * tables.pixel_pitch, max(channels - LANES, 0), 1, span.count,
            NULL, tables.notes + pixel,
        )


cdef void note_vector(
    const Job* job, State* notes, int64_t first_lane, int64_t origin, bint uniform
) noexcept nogil:
    cdef int64_t lane, start = origin + first_lane // job.inner * lane_stride(job)
    cdef int64_t channel = first_lane % job.inner
    notes[0] = note_all(column_note(job, span_from(&job.axes[2], start), start, 0, origin))
    if uniform:
        return
    for lane in range(LANES):
        note_lane(notes, lane, column_note(job, span_from(&job.axes[2], start), start, 0, origin))
        channel += 1
        if channel == job.inner:
            channel = 0
            start += lane_stride(job)


cdef void list_gates(const Job* job, vec* gates, int64_t first_cell) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t tap, cell, early, in_time
    for tap in range(axis.kernel):
        cell = first_cell + tap * axis.dilation * job.inner
        early = min(lanes_before(job, -cell), LANES)
        in_time = min(lanes_before(job, axis.length * job.inner - cell), LANES)
        gates[tap] = quick_gate(t_and(t_not(t_leading(early)), t_leading(in_time)))
        if gap_of(job.layout) > 1:
            gates[tap] = v_untangle(gates[tap])


cdef void list_vectors(const Job* job, const Tile* tile, Tables* tables) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t lanes = lanes_along(job, size_along(tile, WIDTH))
    cdef int64_t gap = lane_stride(job), filled = filled_lanes(job)
    cdef int64_t origin = start_of(axis, tile.begin[WIDTH])
    cdef int64_t read = LANES * gap + max(extent_of(axis) - gap, 0) * job.inner
    if CAN_PICK and job.layout == PICKED:
        read = picked_cell(job, LANES // 2) + LANES + (extent_of(axis) - 1) * job.inner
    cdef int64_t slot, lane, cell
    cdef bint inside, indexed = MASKING and not job.rule.compact_mask
    cdef vec* gates = tables.gates
    cdef Segment* segment = NULL
    tables.pixel_pitch = axis.stride // gap * job.inner if axis.outputs > 1 else job.inner
    tables.row_pitch = lanes if lanes <= filled else lanes + LANES - filled
    tables.staged = tables.staged or min(lanes, filled) < LANES or tables.pixel_pitch != job.inner
    for slot in range(ceil_div(lanes, filled)):
        lane = max(min(slot * filled, lanes - filled), 0)
        cell = origin * job.inner + lane * gap
        inside = cell >= 0 and cell + read <= axis.length * job.inner
        if inside and segment != NULL and segment.gates == NULL:
            segment.last = lane - segment.target
            if uses_notes() and not indexed:
                tables.notes[slot] = tables.notes[slot - 1]
                continue
        else:
            segment = &tables.segments[tables.segment_count]
            tables.segment_count += 1
            segment[0] = Segment(
                lane * gap * cell_bytes(job.source_type), lane, 0, 1, axis.kernel, NULL,
                tables.notes + slot,
            )
            if not inside:
                list_gates(job, gates, cell)
                segment.gates = gates
                gates += axis.kernel
        if uses_notes():
            note_vector(job, tables.notes + slot, lane, origin, inside and not indexed)


cdef void list_columns(const Job* job, const Tile* tile, Tables* tables) noexcept nogil:
    tables.segment_count = 0
    tables.staged = converts_results(job)
    if job.layout == CHANNELS:
        list_pixels(job, tile, tables)
    else:
        list_vectors(job, tile, tables)


cdef inline bint clears_edges(const Job* job, const Tile* tile) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    return (
        not axis.adaptive and start_of(axis, tile.begin[WIDTH]) >= 0
        and start_of(axis, tile.end[WIDTH]) + extent_of(axis) + MOST_GAP * LANES <= axis.length
    )


cdef inline bint same_columns(const Job* job, const Tile* first, const Tile* second) noexcept nogil:
    if size_along(first, CHANNEL) != size_along(second, CHANNEL):
        return False
    return same_range(first, second, WIDTH) or (
        size_along(first, WIDTH) == size_along(second, WIDTH)
        and clears_edges(job, first) and clears_edges(job, second)
    )


cdef void list_rows(const Job* job, const Tile* tile, Tables* tables) noexcept nogil:
    """Lists the first plane's rows, then repeats them for the others."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t row_bytes = axes[2].length * job.inner * cell_bytes(job.source_type)
    cdef int64_t depth, height, number
    cdef Span slices, rows
    cdef Note note, slice_note
    cdef State noted
    cdef Row* row = tables.rows
    for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
        slices = span_of(&axes[0], depth)
        slice_note = note_along(job, 0, slices)
        for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
            rows = span_of(&axes[1], height)
            row.source = (slices.first * axes[1].length + rows.first) * row_bytes
            row.target = row_offset(&job.tiling, 0, depth, height)
            if tables.staged:
                row.target = (row - tables.rows) * tables.row_pitch
            row.height = rows.count
            row.count = slices.count * rows.count
            note = joined(slice_note, note_along(job, 1, rows))
            if job.separable:
                note.code = strip_code(job, tile, height)
            noted = note_all(note)
            row.note_value, row.note_extra = v_first(noted.value), t_first(noted.extra)
            row += 1

    cdef int64_t per_plane = row - tables.rows
    cdef int64_t plane_target = row_offset(&job.tiling, 1, 0, 0)
    if tables.staged:
        plane_target = per_plane * tables.row_pitch
    for number in range(per_plane, 0 if job.separable else rows_in(tile)):
        row = &tables.rows[number]
        row[0] = row[-per_plane]
        row.source += axes[0].length * axes[1].length * row_bytes
        row.target += plane_target


cdef bint suits_strips(const Job* job) noexcept nogil:
    cdef const Axis* axis = &job.axes[1]
    if (
        axis.adaptive or axis.dilation > 1 or not axis.stride < axis.kernel <= 64
        or job.axes[0].length > 1 or job.axes[0].kernel > 1 or job.has_empty_windows
    ):
        return False
    if job.layout == EVERY_FOURTH:
        return False
    if job.inner > 1024:
        return False  # a tile would hold too few pixels
    # Many channels leave room for only a few columns in a tile, which few taps do not repay.
    cdef int few = 7 if CELL_TYPE in (FLOAT16, ANY) else 9  # those are slow to load
    return job.layout != CHANNELS or axis.kernel * job.axes[2].reach > few * axis.stride


cdef void plan_sweep(Job* job) noexcept nogil:
    cdef Tiling* tiling = &job.tiling
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t size = cell_bytes(job.source_type), room = TILE_BYTES // size
    cdef int64_t row_room = 4 * room, least_rows = 1
    cdef int number
    cdef Tables tables
    job.layout = choose_layout(job)
    job.separable = suits_strips(job)
    start_tiling(job, False)
    if job.separable:
        # Rows that two tiles share are pooled twice, so keep them a small part of a tile.
        least_rows = min(8 * (axes[1].kernel - axes[1].stride) // axes[1].stride, axes[1].outputs)
        least_rows = max(least_rows, 1)
        row_room = STRIP_TILE_BYTES // size // most_cells_under(&axes[1], least_rows)
        row_room = max(row_room, 4 * LANES)
    cdef int64_t cells = cut(tiling, CHANNEL, 4 * room)
    cells = max(cells, LANES) if job.layout == CHANNELS else cells
    cells *= min(axes[2].stride, axes[2].length)
    cells = max(cells * cut(tiling, WIDTH, row_room // cells), 2 * LANES)
    for number in range(1, -1, -1):
        cells *= min(axes[number].stride, axes[number].length)
        cells *= cut(tiling, DEPTH + number, max(room // cells, least_rows))
    if tiling.parts[DEPTH] == tiling.parts[HEIGHT] == 1:
        cut(tiling, PLANE, room // cells)
    job.scratch_bytes = carve_tables(job, &tables, 0)
    job.run = sweep_windows
