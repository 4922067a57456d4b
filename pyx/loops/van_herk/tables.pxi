# The tables of the scan (scan.pxi): a tile's rows, and its windows along each axis.

cdef struct SourceRow:
    const char* cells
    Note note


cdef struct Scan:
    Constants constants
    const char* end  # of the array
    int type
    bint backward, transposing, careful
    Line lines[3]
    Span under[3]  # the tile's cells along each axis
    Span* spans[3]
    Note* cell_notes[3]
    Note* result_notes[3]
    int64_t cell_width, result_width  # states per row, after any transposing back
    int64_t ahead, results_ahead  # to prefetch: bytes of the source, and cells of the results
    int64_t moved  # columns from the tile whose tables these are
    int64_t pieces  # tiles of one row that are scanned at once, one in each lane
    SourceRow* rows
    State* cell_columns  # notes per vector
    State* result_columns
    int64_t* tags  # per state of `line`
    vec* line
    vec* line_results
    vec* planes[2]  # what the passes over rows and slices read and write in turn
    Sink stage


cdef inline bint is_backward(const Job* job) noexcept nogil:
    return job.rule.kernel == AVERAGE_BACKWARD


cdef inline int64_t most_under(const Job* job, int axis, int64_t results) noexcept nogil:
    if is_backward(job):
        return most_outputs_over(&job.axes[axis], results)
    return most_cells_under(&job.axes[axis], results)


cdef inline int64_t states_across(const Job* job, int64_t pixels, int64_t channels) noexcept nogil:
    return vectors_for(pixels * channels) if job.inner < LANES else pixels * vectors_for(channels)


cdef uintptr_t carve_scan(const Job* job, Scan* scan, uintptr_t scratch) noexcept nogil:
    cdef const int64_t* chunk = &job.tiling.chunk[0]
    cdef int64_t under[3]
    cdef int64_t tallest[2]
    cdef int axis
    for axis in range(3):
        under[axis] = most_under(job, axis, chunk[DEPTH + axis])
        scan.spans[axis] = <Span*>carve(&scratch, chunk[DEPTH + axis] * sizeof(Span))
        scan.cell_notes[axis] = <Note*>carve(&scratch, under[axis] * sizeof(Note))
        scan.result_notes[axis] = <Note*>carve(&scratch, chunk[DEPTH + axis] * sizeof(Note))
    for axis in range(2):
        tallest[axis] = max(under[axis], chunk[DEPTH + axis])
    cdef int64_t cells = states_across(job, under[2], chunk[CHANNEL])
    cdef int64_t results = states_across(job, chunk[WIDTH], chunk[CHANNEL])
    cdef int64_t spread = LANES if job.inner < LANES else 1
    cdef int64_t rows = chunk[PLANE] * tallest[0] * tallest[1]
    scan.rows = <SourceRow*>carve(&scratch, (rows + LANES) * sizeof(SourceRow))
    scan.cell_columns = <State*>carve(&scratch, cells * sizeof(State))
    scan.result_columns = <State*>carve(&scratch, results * sizeof(State))
    scan.tags = <int64_t*>carve(&scratch, cells * spread * sizeof(int64_t))
    scan.line = <vec*>carve(&scratch, cells * spread * state_bytes())
    scan.line_results = <vec*>carve(&scratch, results * spread * state_bytes())
    scan.planes[0] = <vec*>carve(&scratch, (rows + LANES) * results * state_bytes())
    scan.planes[1] = <vec*>carve(&scratch, rows * results * state_bytes())
    scan.stage = carve_stage(job, &scratch, results * LANES)
    return scratch


cdef void list_axis(const Job* job, const Tile* tile, Scan* scan, int number) noexcept nogil:
    """A compact mask's tags count taps from the tile's first window; each result takes off its."""
    cdef const Axis* axis = &job.axes[number]
    cdef int64_t begin = tile.begin[DEPTH + number], end = tile.end[DEPTH + number]
    cdef int64_t scale = code_scale(job, number), origin = start_of(axis, begin), at, place
    cdef int64_t work = 0
    cdef Span span, under
    cdef Note note
    if scan.backward:
        under = outputs_over(axis, begin, end)
        scan.lines[number] = Line(scan.spans[number], end - begin, cover_step(axis), axis.dilation)
    else:
        under = cells_under(axis, begin, end)
        scan.lines[number] = Line(scan.spans[number], end - begin, axis.dilation, cover_step(axis))
    scan.under[number] = under
    for at in range(under.count):
        count_work(&work, 1)
        place = under.first + at
        note = Note(1, 1, place * scale)
        if scan.backward:
            note.divisor = divisor_along(job, number, span_of(axis, place))
        elif job.rule.compact_mask:
            note.code = (place - origin) // axis.dilation * scale
        scan.cell_notes[number][at] = note
    for at in range(end - begin):
        count_work(&work, 1)
        span = cover_of(axis, begin + at) if scan.backward else span_of(axis, begin + at)
        note = Note(1, 1, 0) if scan.backward else note_along(job, number, span)
        note.code = 0
        if job.rule.compact_mask:
            note.code = -((start_of(axis, begin + at) - origin) // axis.dilation * scale)
        scan.result_notes[number][at] = note
        span.first = span.first - under.first if span.count else 0
        scan.spans[number][at] = span


cdef void note_columns(
    const Scan* scan, State* columns, const Note* notes, int64_t pixels, int64_t channels
) noexcept nogil:
    cdef int64_t pixel, at, lane = 0, work = 0
    if scan.transposing and pixels:
        columns[vectors_for(pixels * channels) - 1] = note_all(Note(1, 1, 0))
    for pixel in range(pixels):
        count_work(&work, 1)
        for at in range(channels if scan.transposing else vectors_for(channels)):
            if scan.transposing:
                note_lane(&columns[lane // LANES], lane % LANES, notes[pixel])
            else:
                columns[lane] = note_all(notes[pixel])
            lane += 1


cdef void list_scan_columns(const Job* job, const Tile* tile, Scan* scan) noexcept nogil:
    cdef int64_t channels = size_along(tile, CHANNEL), pixels = size_along(tile, WIDTH)
    cdef int64_t per_pixel = channels if scan.transposing else vectors_for(channels), at, work = 0
    list_axis(job, tile, scan, 2)
    cdef int64_t cells = scan.under[2].count
    scan.cell_width = states_across(job, cells, channels)
    scan.result_width = states_across(job, pixels, channels)
    if scan.backward:
        note_columns(scan, scan.cell_columns, scan.cell_notes[2], cells, channels)
    if uses_notes():
        note_columns(scan, scan.result_columns, scan.result_notes[2], pixels, channels)
    if MASKING:
        for at in range(scan.cell_width * (LANES if scan.transposing else 1)):
            count_work(&work, 1)
            scan.tags[at] = scan.cell_notes[2][min(at // per_pixel, cells - 1)].code


cdef bint is_inner(const Job* job, int64_t begin, int64_t end) noexcept nogil:
    """Whether a range of columns is a whole tile's, and has the same tables as all others such."""
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t extent = extent_of(axis)
    if axis.adaptive or end - begin != job.tiling.chunk[WIDTH] or end > job.tiling.extent[WIDTH]:
        return False
    if is_backward(job):
        extent += axis.stride
        return (end - begin) % axis.stride == 0 and extent <= begin and end <= axis.length - extent
    return start_of(axis, begin) >= 0 and start_of(axis, end - 1) + extent <= axis.length


cdef inline SourceRow moved_along(const Job* job, SourceRow row, int64_t columns) noexcept nogil:
    """The same row, for a tile that lies `columns` further on."""
    cdef int64_t stride = job.axes[2].stride
    cdef int64_t pixels = columns // stride if is_backward(job) else columns * stride
    row.cells += pixels * job.inner * cell_bytes(job.source_type)
    row.note.code += 0 if job.rule.compact_mask else pixels
    return row


cdef int64_t list_scan_rows(
    const Job* job, const char* source, const Tile* tile, Scan* scan
) noexcept nogil:
    cdef int64_t lengths[3]
    cdef int64_t plane, depth, height, cell, count = 0, work = 0
    cdef int axis
    for axis in range(3):
        lengths[axis] = job.axes[axis].outputs if scan.backward else job.axes[axis].length
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        for depth in range(scan.under[0].count):
            for height in range(scan.under[1].count):
                cell = (plane * lengths[0] + scan.under[0].first + depth) * lengths[1]
                cell = (cell + scan.under[1].first + height) * lengths[2] + scan.under[2].first
                cell = cell * job.inner + tile.begin[CHANNEL]
                scan.rows[count] = SourceRow(
                    source + cell * cell_bytes(scan.type),
                    joined(scan.cell_notes[0][depth], scan.cell_notes[1][height]),
                )
                if scan.moved:
                    scan.rows[count] = moved_along(job, scan.rows[count], scan.moved)
                count += 1
                count_work(&work, 1)
    for cell in range(1, scan.pieces):
        scan.rows[cell] = moved_along(job, scan.rows[0], cell * size_along(tile, WIDTH))
        count += 1
    for cell in range(count, vectors_for(count) * LANES):
        scan.rows[cell] = scan.rows[count - 1]
    return count


cdef inline bint shares_columns(const Job* job, const Tile* tile, const Tile* other) noexcept nogil:
    return size_along(tile, CHANNEL) == size_along(other, CHANNEL) and (
        same_range(tile, other, WIDTH) or (
            is_inner(job, tile.begin[WIDTH], tile.end[WIDTH])
            and is_inner(job, other.begin[WIDTH], other.end[WIDTH])
        )
    )
