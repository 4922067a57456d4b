# The tables of the sweep (sweep.pxi): how a tile's columns fall into vectors, and its rows.

# How the lanes of a vector map to outputs.
cdef enum:
    # Neighbouring cells of a row. With a stride, every position is pooled, and pp_deliver keeps
    # those that are outputs.
    ALONG_ROW
    # Neighbouring outputs of stride 2, with one channel.
    EVERY_OTHER
    # The channels of one output. This serves any window.
    CHANNELS
    # The second pass of a separable sweep, which reads the states of the first.
    STATES

cdef enum:
    TILE_BYTES = 32 * 1024  # of input, so that a tile stays in cache from segment to segment
    SEPARABLE_BYTES = 192 * 1024  # of states between the two passes
    WIDEST_MASKED_KERNEL = 32
    WIDEST_MASKED_EXTENT = 1024


# A stretch of a row whose vectors all have the same taps.
cdef struct Segment:
    int64_t source  # bytes from the tile's first window to the first tap
    int64_t target  # lanes from the start of the tile's row
    int64_t last  # the lane where the last vector starts; it may overlap the one before
    int64_t pixels
    int64_t taps
    int64_t slot  # the first vector's number in the row
    const vec* valid  # per tap, for a single vector that meets an edge; otherwise NULL
    const State* notes  # per pixel for CHANNELS, otherwise per vector


cdef struct Row:
    int64_t source  # bytes from the tile's first plane to the window's last row
    int64_t target
    int64_t height, count  # of the window's rows: in one slice, and in all
    int64_t last_code  # of the last row, counted from the first
    Note note


cdef struct Tables:
    Segment* segments
    vec* valid
    State* notes
    Row* rows
    Row* input_rows  # of the first pass of a separable sweep
    vec* states
    Sink stage
    int64_t segment_count, input_row_count, slots
    int64_t row_pitch, pixel_pitch  # of the stage
    int64_t state_height  # input rows per slice in `states`
    bint staged


cdef inline int64_t lanes_along(const Job* job, int64_t pixels) noexcept nogil:
    if job.layout == EVERY_OTHER:
        return pixels
    return ((pixels - 1) * job.axes[2].stride + 1) * job.inner


cdef inline int64_t slots_for(const Job* job, int64_t pixels, int64_t channels) noexcept nogil:
    if job.layout == CHANNELS:
        return pixels * vectors_for(channels)
    return vectors_for(lanes_along(job, pixels))


cdef uintptr_t carve_tables(const Job* job, Tables* tables, uintptr_t scratch) noexcept nogil:
    cdef const Tiling* tiling = &job.tiling
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t slots = slots_for(job, tiling.chunk[WIDTH], tiling.chunk[CHANNEL])
    cdef int64_t pieces = tiling.chunk[WIDTH], edges = 0, input_rows = 0
    if job.layout != CHANNELS:
        pieces = slots
        edges = min(slots, vectors_for((axis.before + overhang_of(axis) + 1) * job.inner) + 4)
    if job.separable:
        input_rows = (
            tiling.chunk[PLANE] * most_cells_under(&job.axes[0], tiling.chunk[DEPTH])
            * most_cells_under(&job.axes[1], tiling.chunk[HEIGHT])
        )
    tables.segments = <Segment*>carve(&scratch, pieces * sizeof(Segment))
    tables.valid = <vec*>carve(&scratch, edges * axis.kernel * VECTOR_BYTES)
    tables.notes = <State*>carve(&scratch, pieces * sizeof(State) if uses_notes() else 0)
    tables.rows = <Row*>carve(&scratch, most_rows(tiling) * sizeof(Row))
    tables.input_rows = <Row*>carve(&scratch, input_rows * sizeof(Row))
    tables.states = <vec*>carve(&scratch, input_rows * slots * state_bytes())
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
            pixel * vectors_for(channels), NULL, tables.notes + pixel,
        )


cdef void note_vector(
    const Job* job, State* notes, int64_t first_lane, int64_t origin, bint uniform
) noexcept nogil:
    cdef int64_t gap = 2 if job.layout == EVERY_OTHER else 1
    cdef int64_t lane, start = origin + first_lane // job.inner * gap
    cdef int64_t channel = first_lane % job.inner
    notes[0] = note_all(column_note(job, span_from(&job.axes[2], start), start, 0, origin))
    if uniform:
        return
    for lane in range(LANES):
        note_lane(notes, lane, column_note(job, span_from(&job.axes[2], start), start, 0, origin))
        channel += 1
        if channel == job.inner:
            channel = 0
            start += gap


cdef void mark_valid(const Job* job, vec* valid, int64_t first_cell) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t gap = 2 if job.layout == EVERY_OTHER else 1
    cdef int64_t tap, cell, outside, inside
    for tap in range(axis.kernel):
        cell = first_cell + tap * axis.dilation * job.inner
        outside = min(ceil_div(-cell, gap), LANES)
        inside = min(ceil_div(axis.length * job.inner - cell, gap), LANES)
        valid[tap] = t_and(t_leading(inside), t_not(t_leading(outside)))
        if job.layout == EVERY_OTHER:
            valid[tap] = v_untangle(valid[tap])


cdef void list_vectors(const Job* job, const Tile* tile, Tables* tables) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t lanes = lanes_along(job, size_along(tile, WIDTH))
    cdef int64_t gap = 2 if job.layout == EVERY_OTHER else 1
    cdef int64_t origin = start_of(axis, tile.begin[WIDTH])
    cdef int64_t read = LANES * gap + max(extent_of(axis) - gap, 0) * job.inner
    cdef int64_t slot, lane, cell
    cdef bint inside, indexed = MASKING and not job.rule.compact_mask
    cdef vec* valid = tables.valid
    cdef Segment* segment = NULL
    tables.pixel_pitch = axis.stride // gap * job.inner if axis.outputs > 1 else job.inner
    tables.row_pitch = lanes
    tables.staged = tables.staged or lanes < LANES or tables.pixel_pitch != job.inner
    for slot in range(tables.slots):
        lane = max(min(slot * LANES, lanes - LANES), 0)
        cell = origin * job.inner + lane * gap
        inside = cell >= 0 and cell + read <= axis.length * job.inner
        if inside and segment != NULL and segment.valid == NULL:
            segment.last = lane - segment.target
            if uses_notes() and not indexed:
                tables.notes[slot] = tables.notes[slot - 1]
                continue
        else:
            segment = &tables.segments[tables.segment_count]
            tables.segment_count += 1
            segment[0] = Segment(
                lane * gap * cell_bytes(job.source_type), lane, 0, 1, axis.kernel, slot, NULL,
                tables.notes + slot,
            )
            if not inside:
                mark_valid(job, valid, cell)
                segment.valid = valid
                valid += axis.kernel
        if uses_notes():
            note_vector(job, tables.notes + slot, lane, origin, inside and not indexed)


cdef void list_columns(const Job* job, const Tile* tile, Tables* tables) noexcept nogil:
    tables.segment_count = 0
    tables.slots = slots_for(job, size_along(tile, WIDTH), size_along(tile, CHANNEL))
    tables.staged = converts_results(job)
    if job.layout == CHANNELS:
        list_pixels(job, tile, tables)
    else:
        list_vectors(job, tile, tables)


cdef inline bint clears_edges(const Job* job, const Tile* tile) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    return (
        not axis.adaptive and start_of(axis, tile.begin[WIDTH]) >= 0
        and start_of(axis, tile.end[WIDTH]) + extent_of(axis) + 2 * LANES <= axis.length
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
    cdef int64_t slice_rows = axes[1].length, plane_rows = axes[0].length * slice_rows
    cdef int64_t plane, depth, height, last_depth, last_height, number
    cdef Span slices, rows, deep = Span(0, 0, 0, 0), tall = Span(0, 0, 0, 0)
    cdef Row* row = tables.input_rows
    if job.separable:
        deep = cells_under(&axes[0], tile.begin[DEPTH], tile.end[DEPTH])
        tall = cells_under(&axes[1], tile.begin[HEIGHT], tile.end[HEIGHT])
        for plane in range(size_along(tile, PLANE)):
            for depth in range(deep.first, deep.first + deep.count):
                for height in range(tall.first, tall.first + tall.count):
                    row.source = (plane * plane_rows + depth * slice_rows + height) * row_bytes
                    row.target = (row - tables.input_rows) * tables.slots
                    row.height = row.count = 1
                    row.last_code = 0
                    row.note = Note(1, 1, 0)
                    row += 1
        tables.input_row_count = row - tables.input_rows
        tables.state_height = slice_rows = tall.count
        plane_rows = deep.count * slice_rows
        row_bytes = tables.slots * state_bytes()

    row = tables.rows
    for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
        slices = span_of(&axes[0], depth)
        last_depth = slices.first + (slices.count - 1) * axes[0].dilation - deep.first
        for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
            rows = span_of(&axes[1], height)
            last_height = rows.first + (rows.count - 1) * axes[1].dilation - tall.first
            row.source = (last_depth * slice_rows + last_height) * row_bytes
            row.target = row_offset(&job.tiling, 0, depth, height)
            if tables.staged:
                row.target = (row - tables.rows) * tables.row_pitch
            row.height = rows.count
            row.count = slices.count * rows.count
            if MASKING:
                row.last_code = (slices.count - 1) * code_per_tap(job, 0)
                row.last_code += (rows.count - 1) * code_per_tap(job, 1)
            if uses_notes():
                row.note = joined(note_along(job, 0, slices), note_along(job, 1, rows))
            row += 1

    cdef int64_t per_plane = row - tables.rows
    cdef int64_t plane_target = row_offset(&job.tiling, 1, 0, 0)
    if tables.staged:
        plane_target = per_plane * tables.row_pitch
    for number in range(per_plane, rows_in(tile)):
        row = &tables.rows[number]
        row[0] = row[-per_plane]
        row.source += plane_rows * row_bytes
        row.target += plane_target


cdef int choose_layout(const Job* job) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    if (
        axis.adaptive or axis.kernel > WIDEST_MASKED_KERNEL
        or max(extent_of(axis), axis.before, overhang_of(axis)) > WIDEST_MASKED_EXTENT
    ):
        return CHANNELS
    if axis.stride == 2 and job.inner == 1:
        return EVERY_OTHER
    # Compare the lanes spent per output pixel. Long runs of channels need no edge masks.
    cdef int64_t stride = axis.stride if axis.outputs > 1 else 1
    if job.inner >= 4 * LANES or stride * job.inner >= vectors_for(job.inner) * LANES:
        return CHANNELS
    return ALONG_ROW


cdef bint pays_to_separate(const Job* job) noexcept nogil:
    """Whether to pool each input row once and then combine rows, counting taps per output."""
    cdef const Axis* axes = &job.axes[0]
    cdef double rows = axes[0].reach * axes[1].reach, taps = axes[2].reach
    cdef double new_rows = <double>axes[0].stride * axes[1].stride
    if max(extent_of(&axes[0]), extent_of(&axes[1])) > 64:
        return False
    return new_rows * (taps + 2) + rows < rows * taps


cdef void plan_sweep(Job* job) noexcept nogil:
    cdef Tiling* tiling = &job.tiling
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t room = TILE_BYTES // cell_bytes(job.source_type)
    cdef int64_t least[2]
    cdef int64_t halo_rows = 1
    cdef int number
    cdef Tables tables
    job.layout = choose_layout(job)
    job.separable = pays_to_separate(job)
    start_tiling(job, False)
    for number in range(2):
        least[number] = 1
        if job.separable:
            # Rows that two tiles share are pooled twice, so keep them a small part of a tile.
            least[number] = 8 * ceil_div(extent_of(&axes[number]) - 1, axes[number].stride)
            least[number] = min(max(least[number], 1), axes[number].outputs)
            halo_rows *= most_cells_under(&axes[number], least[number])
    cdef int64_t row_room = room
    if job.separable:
        row_room = min(room, max(SEPARABLE_BYTES * LANES // state_bytes() // halo_rows, 4 * LANES))
    cdef int64_t cells = cut(tiling, CHANNEL, row_room if job.layout == CHANNELS else job.inner)
    cells = max(cells, LANES) if job.layout == CHANNELS else cells
    cells *= min(axes[2].stride, axes[2].length)
    cells = max(cells * cut(tiling, WIDTH, row_room // cells), 4 * LANES)
    for number in range(1, -1, -1):
        cells *= min(axes[number].stride, axes[number].length)
        cells *= cut(tiling, DEPTH + number, max(room // cells, least[number]))
    cut(tiling, PLANE, room // cells)
    job.scratch_bytes = carve_tables(job, &tables, 0)
    job.run = sweep_windows
