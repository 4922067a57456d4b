# The walk for large windows that overlap: one running pass (running.pxi) per axis over a tile.
#
# Vectors hold channels if there are enough. Otherwise LANES rows are transposed for the pass along
# the width, so that each lane runs along a row of its own. For AVERAGE_BACKWARD the roles turn
# round: the cells are dy over its divisors, and a result's window is the outputs that cover it.

include "running.pxi"

cdef enum:
    SHORTEST_SCANNED_KERNEL = 14
    SHORTEST_WITH_MANY_CHANNELS = 7
    SCAN_TILE_BYTES = 256 * 1024  # of states, where the windows allow
    SCAN_CHANNEL_VECTORS = 4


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
    int64_t ahead  # bytes to the rows that are read next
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
        place = under.first + at
        note = Note(1, 1, place * scale)
        if scan.backward:
            note.divisor = divisor_along(job, number, span_of(axis, place))
        elif job.rule.compact_mask:
            note.code = (place - origin) // axis.dilation * scale
        scan.cell_notes[number][at] = note
    for at in range(end - begin):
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
    cdef int64_t pixel, at, lane = 0
    if scan.transposing and pixels:
        columns[vectors_for(pixels * channels) - 1] = note_all(Note(1, 1, 0))
    for pixel in range(pixels):
        for at in range(channels if scan.transposing else vectors_for(channels)):
            if scan.transposing:
                note_lane(&columns[lane // LANES], lane % LANES, notes[pixel])
            else:
                columns[lane] = note_all(notes[pixel])
            lane += 1


cdef void list_scan_columns(const Job* job, const Tile* tile, Scan* scan) noexcept nogil:
    cdef int64_t channels = size_along(tile, CHANNEL), pixels = size_along(tile, WIDTH)
    cdef int64_t per_pixel = channels if scan.transposing else vectors_for(channels), at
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
            scan.tags[at] = scan.cell_notes[2][min(at // per_pixel, cells - 1)].code


cdef int64_t list_scan_rows(
    const Job* job, const char* source, const Tile* tile, Scan* scan
) noexcept nogil:
    cdef int64_t lengths[3]
    cdef int64_t plane, depth, height, cell, count = 0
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
                count += 1
    for cell in range(count, vectors_for(count) * LANES):
        scan.rows[cell] = scan.rows[count - 1]
    return count


cdef inline vec load_scanned(
    const Scan* scan, const SourceRow* row, int64_t cell, int64_t vector
) noexcept nogil:
    cdef const char* place = row.cells + cell * cell_bytes(scan.type)
    cdef vec cells = v_load_before(place, scan.type, scan.end)
    prefetch(place + scan.ahead)
    if FLOAT_LANES and not MASKING and scan.backward:
        return v_divide(cells, v_multiply(scan.cell_columns[vector].value, v_all(row.note.divisor)))
    return cells


cdef inline void seed_line(const Scan* scan, int64_t at, vec cells) noexcept nogil:
    cdef vec tag = t_all(scan.tags[at] if MASKING else 0)
    put_state(scan.line, at, seed(&scan.constants, cells, tag, all_valid()))


cdef void scan_transposed(
    const Scan* shared, const SourceRow* rows, int64_t channels, vec* results
) noexcept nogil:
    """Pools LANES rows along the width."""
    cdef Scan scan = shared[0]
    cdef vec block[32]
    cdef int64_t vector, lane, part, parts = state_vectors()
    for vector in range(scan.cell_width):
        for lane in range(LANES):
            block[lane] = load_scanned(&scan, &rows[lane], vector * LANES, vector)
        v_transpose(block)
        for lane in range(LANES):
            seed_line(&scan, vector * LANES + lane, block[lane])
    run_windows(&shared.lines[2], scan.line, scan.line_results, channels, scan.careful)
    for vector in range(scan.result_width):
        for part in range(parts):
            for lane in range(LANES):
                block[lane] = scan.line_results[(vector * LANES + lane) * parts + part]
            v_transpose(block)
            for lane in range(LANES):
                if MASKING and part:
                    block[lane] = t_add(block[lane], t_all(rows[lane].note.code))
                results[(lane * scan.result_width + vector) * parts + part] = block[lane]


cdef void scan_channels(
    const Scan* shared, const SourceRow* listed, int64_t inner, int64_t vectors, vec* results
) noexcept nogil:
    """Pools one row along the width."""
    cdef Scan scan = shared[0]
    cdef SourceRow row = listed[0]
    cdef int64_t pixel, vector, at = 0
    for pixel in range(scan.under[2].count):
        for vector in range(vectors):
            seed_line(&scan, at, load_scanned(&scan, &row, pixel * inner + vector * LANES, at))
            at += 1
    run_windows(&shared.lines[2], scan.line, results, vectors, scan.careful)
    if MASKING:
        for at in range(scan.result_width):
            put_state(results, at, shifted(get_state(results, at), t_all(row.note.code)))


cdef inline bint passes_through(const Axis* axis) noexcept nogil:
    return (
        axis.kernel == 1 and axis.stride == 1 and axis.before == 0 and axis.outputs == axis.length
    )


cdef const vec* scan_tile(
    const Job* job, const Buffers* buffers, const Tile* tile, Scan* scan
) noexcept nogil:
    """Gives the states of the tile's results, row after row."""
    cdef int64_t count = list_scan_rows(job, buffers.source, tile, scan), row = 0
    cdef int64_t channels = size_along(tile, CHANNEL), width = scan.result_width, number, pitch
    cdef vec* states = scan.planes[0]
    cdef vec* spare = scan.planes[1]
    cdef int axis
    while row < count:
        if scan.transposing:
            scan_transposed(scan, scan.rows + row, channels, states + row * width * state_vectors())
            row += LANES
        else:
            scan_channels(
                scan, scan.rows + row, job.inner, vectors_for(channels),
                states + row * width * state_vectors(),
            )
            row += 1
    for axis in range(1, -1, -1):
        if not passes_through(&job.axes[axis]):
            pitch = width * state_vectors()
            for number in range(size_along(tile, PLANE) * (scan.under[0].count if axis else 1)):
                run_windows(
                    &scan.lines[axis], states + number * scan.under[axis].count * pitch,
                    spare + number * scan.lines[axis].results * pitch, width, scan.careful,
                )
            states, spare = spare, states
        width *= scan.lines[axis].results
    return states


cdef inline void finish_scanned_row(
    const Scan* scan, const vec* states, State row_note, Sink sink,
    int64_t vectors, int64_t pitch, int64_t ahead,
) noexcept nogil:
    """Each run of `vectors` starts `pitch` cells after the last."""
    cdef int64_t at, target = 0, left = vectors
    cdef State column = empty()
    for at in range(scan.result_width):
        if uses_notes():
            column = scan.result_columns[at]
        prefetch(sink.values + (target + ahead) * size_of(STORED_TYPE))
        emit(&sink, target, finish(&scan.constants, get_state(states, at), column, row_note, False))
        target += LANES
        left -= 1
        if left == 0:
            left = vectors
            target += pitch - vectors * LANES


cdef void finish_tile(
    const Job* job, const Buffers* buffers, const Tile* tile, const Scan* shared, const vec* states
) noexcept nogil:
    cdef Scan scan = shared[0]
    cdef int64_t channels = size_along(tile, CHANNEL), plane, depth, height
    cdef int64_t run = channels * (size_along(tile, WIDTH) if scan.transposing else 1)
    cdef int64_t vectors = vectors_for(run), ahead = row_offset(&job.tiling, 0, 0, 2)
    cdef bint staged = converts_results(job) or run % LANES
    cdef Sink sink = scan.stage
    cdef Tile row = tile[0]
    cdef State note
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        for depth in range(size_along(tile, DEPTH)):
            for height in range(size_along(tile, HEIGHT)):
                narrow_to(&row, PLANE, plane)
                narrow_to(&row, DEPTH, tile.begin[DEPTH] + depth)
                narrow_to(&row, HEIGHT, tile.begin[HEIGHT] + height)
                note = note_all(joined(scan.result_notes[0][depth], scan.result_notes[1][height]))
                if not staged:
                    sink = direct_sink(job, buffers, tile_offset(&job.tiling, &row))
                finish_scanned_row(
                    &scan, states, note, sink, vectors, vectors * LANES if staged else job.inner,
                    0 if staged else ahead,
                )
                if staged:
                    deliver_stage(
                        job, buffers, &row, &shared.stage, 0,
                        channels if scan.transposing else vectors * LANES,
                    )
                states += scan.result_width * state_vectors()


cdef int64_t scan_windows(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Tile tile = first_tile(&job.tiling, share, shares), listed = no_tile()
    cdef Scan scan
    cdef Watch watch = start_watch(OMITTING)  # whose seeds hide NaN from the flag
    cdef const vec* states
    cdef int axis
    carve_scan(job, &scan, <uintptr_t>scratch)
    scan.constants = constants_for(job)
    scan.end = source_end(job, buffers)
    scan.type = job.source_type
    scan.backward = is_backward(job)
    scan.transposing = job.inner < LANES
    scan.ahead = (job.axes[2].outputs if scan.backward else job.axes[2].length) * job.inner
    scan.ahead *= cell_bytes(scan.type) * (LANES if scan.transposing else 2)
    while tile.left:
        for axis in range(2):
            if not same_range(&tile, &listed, DEPTH + axis):
                list_axis(job, &tile, &scan, axis)
        if not (same_range(&tile, &listed, WIDTH) and same_range(&tile, &listed, CHANNEL)):
            list_scan_columns(job, &tile, &scan)
        listed = tile
        scan.careful = needs_care(&watch)
        states = scan_tile(job, buffers, &tile, &scan)
        if not must_repeat(&watch):
            finish_tile(job, buffers, &tile, &scan, states)
            next_tile(&job.tiling, &tile)
    return NO_FAULT


cdef bint suits_scan(const Job* job) noexcept nogil:
    cdef const Axis* axis
    cdef int number, shortest = SHORTEST_SCANNED_KERNEL
    if job.inner >= SCAN_CHANNEL_VECTORS * LANES and not is_backward(job):
        shortest = SHORTEST_WITH_MANY_CHANNELS
    for number in range(3):
        axis = &job.axes[number]
        if axis.outputs >= 4 and axis.reach >= max(shortest, 3 * axis.stride):
            return True
    return False


cdef void plan_scan(Job* job) noexcept nogil:
    cdef Tiling* tiling = &job.tiling
    cdef int64_t room = SCAN_TILE_BYTES * LANES // state_bytes()
    cdef int64_t least[3]
    cdef int64_t rows = LANES, wanted, step
    cdef int number
    cdef Scan scan
    start_tiling(job, is_backward(job))
    for number in range(3):
        # Cells that two tiles share are scanned twice, so keep them a fixed part of a tile.
        step = 1 if is_backward(job) else job.axes[number].stride
        least[number] = max(4 * ((extent_of(&job.axes[number]) - 1) // step), 1)
        least[number] = min(least[number], tiling.extent[DEPTH + number])
    rows = max(rows, most_under(job, 0, least[0]) * most_under(job, 1, least[1]))
    cdef int64_t cells = cut_exactly(tiling, CHANNEL, SCAN_CHANNEL_VECTORS * LANES)
    for number in range(2, -1, -1):
        step = 1 if is_backward(job) else min(job.axes[number].stride, job.axes[number].length)
        wanted = room // cells // step
        if number == 2:
            wanted = min(wanted // rows, 512 // cells)
        wanted = cut(tiling, DEPTH + number, max(wanted, least[number]))
        if number == 2 and job.inner < LANES:
            wanted = cut_exactly(tiling, WIDTH, vectors_for(wanted) * LANES)  # rows need no stage
        cells *= max(wanted, most_under(job, number, wanted), LANES // cells if number == 2 else 1)
    cut(tiling, PLANE, max(room // cells, 1 if rows > LANES else LANES))
    job.scratch_bytes = carve_scan(job, &scan, 0)
    job.run = scan_windows
