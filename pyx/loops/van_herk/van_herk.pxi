# The walk for large windows that overlap: one running pass (running.pxi) per axis over a tile.
#
# Vectors hold channels if there are enough. Otherwise LANES rows are transposed for the pass along
# the width, so that each lane runs along a row of its own, or along a piece of a lone row. For
# AVERAGE_BACKWARD the roles turn round: the cells are dy over its divisors, and a result's window
# is the outputs that cover it.

include "running.pxi"
include "scan_tables.pxi"

cdef enum:
    SHORTEST_SCANNED_KERNEL = 14
    SHORTEST_WITH_MANY_CHANNELS = 7
    LEAST_SCANNED_OVERLAP = 48  # windows over each cell
    SCAN_TILE_BYTES = 256 * 1024  # of states, where the windows allow
    SCAN_CHANNEL_VECTORS = 4

# What the lanes hold during the pass along the width, where they do not hold channels.
cdef enum:
    IN_ROWS, IN_PIECES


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
    cdef int64_t vector, lane, part, parts = state_vectors(), work = 0
    for vector in range(scan.cell_width):
        count_work(&work, LANES)
        for lane in range(LANES):
            block[lane] = load_scanned(&scan, &rows[lane], vector * LANES, vector)
        v_transpose(block)
        for lane in range(LANES):
            seed_line(&scan, vector * LANES + lane, block[lane])
    run_windows(&shared.lines[2], scan.line, scan.line_results, channels, scan.careful)
    for vector in range(scan.result_width):
        count_work(&work, LANES)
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
    cdef int64_t pixel, vector, at = 0, work = 0
    for pixel in range(scan.under[2].count):
        count_work(&work, 1)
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
    cdef int64_t work = 0
    cdef int axis
    while row < count:
        count_work(&work, scan.cell_width)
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
    cdef int64_t at, target = 0, left = vectors, work = 0
    cdef State column = empty()
    for at in range(scan.result_width):
        count_work(&work, 1)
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
    cdef int64_t channels = size_along(tile, CHANNEL), plane, depth, height, work = 0
    cdef int64_t run = channels * (size_along(tile, WIDTH) if scan.transposing else 1)
    cdef int64_t vectors = vectors_for(run)
    cdef bint staged = converts_results(job) or run % LANES
    cdef Sink sink = scan.stage
    cdef Tile row = tile[0]
    cdef State note
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        for depth in range(size_along(tile, DEPTH)):
            for height in range(size_along(tile, HEIGHT)):
                count_work(&work, scan.result_width)
                narrow_to(&row, PLANE, plane)
                narrow_to(&row, DEPTH, tile.begin[DEPTH] + depth)
                narrow_to(&row, HEIGHT, tile.begin[HEIGHT] + height)
                note = note_all(joined(scan.result_notes[0][depth], scan.result_notes[1][height]))
                if not staged:
                    sink = direct_sink(job, buffers, tile_offset(&job.tiling, &row))
                finish_scanned_row(
                    &scan, states, note, sink, vectors, vectors * LANES if staged else job.inner,
                    0 if staged else scan.results_ahead,
                )
                if staged:
                    deliver_stage(
                        job, buffers, &row, &shared.stage, 0,
                        channels if scan.transposing else vectors * LANES,
                    )
                states += scan.result_width * state_vectors()


cdef inline bint lacks_rows(const Job* job) noexcept nogil:
    """Whether the rows are too few to fill the lanes, so that pieces of a row must."""
    return (
        job.inner < LANES and job.outer < LANES and passes_through(&job.axes[0])
        and passes_through(&job.axes[1]) and job.axes[0].length == job.axes[1].length == 1
    )


cdef int64_t count_pieces(const Job* job, const Tile* tile) noexcept nogil:
    cdef int64_t begin = tile.begin[WIDTH], width = size_along(tile, WIDTH), pieces = 0
    if job.layout == IN_PIECES:
        while pieces < min(tile.left, LANES) and is_inner(job, begin, begin + width):
            pieces += 1
            begin += width
    return max(pieces, 1)


cdef int64_t scan_windows(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Tile tile = first_tile(&job.tiling, share, shares), listed = no_tile()
    cdef Scan scan
    cdef Watch watch = start_watch(OMITTING)  # whose seeds hide NaN from the flag
    cdef const vec* states
    cdef int64_t _piece
    cdef int axis
    carve_scan(job, &scan, <uintptr_t>scratch)
    # Lanes past the last result are pooled too, and must not seem to overflow.
    clear(scan.line_results, <char*>scan.planes[0] - <char*>scan.line_results)
    scan.constants = constants_for(job)
    scan.end = source_end(job, buffers)
    scan.type = job.source_type
    scan.backward = is_backward(job)
    scan.transposing = job.inner < LANES
    scan.ahead = (job.axes[2].outputs if scan.backward else job.axes[2].length) * job.inner
    scan.ahead *= cell_bytes(scan.type) * (LANES if scan.transposing else 2)
    scan.results_ahead = row_offset(&job.tiling, 0, 0, 2)
    if job.outer * job.axes[0].length * job.axes[1].length < 4 * LANES:
        scan.ahead = scan.results_ahead = 256  # since those rows would mostly not exist
    while tile.left:
        for axis in range(2):
            if not same_range(&tile, &listed, DEPTH + axis):
                list_axis(job, &tile, &scan, axis)
        if shares_columns(job, &tile, &listed):
            scan.moved += tile.begin[WIDTH] - listed.begin[WIDTH]
        else:
            list_scan_columns(job, &tile, &scan)
            scan.moved = 0
        listed = tile
        scan.pieces = count_pieces(job, &tile)
        scan.careful = needs_care(&watch)
        states = scan_tile(job, buffers, &tile, &scan)
        if not must_repeat(&watch):
            for _piece in range(scan.pieces):
                finish_tile(job, buffers, &tile, &scan, states)
                next_tile(&job.tiling, &tile)
                states += scan.result_width * state_vectors()
    return NO_FAULT


cdef bint suits_scan(const Job* job) noexcept nogil:
    cdef const Axis* axis
    cdef int number, shortest = SHORTEST_SCANNED_KERNEL
    cdef double overlap = 1
    if job.inner >= SCAN_CHANNEL_VECTORS * LANES and not is_backward(job):
        shortest = SHORTEST_WITH_MANY_CHANNELS
    for number in range(3):
        axis = &job.axes[number]
        if axis.outputs >= 4 and axis.reach >= max(shortest, 3 * axis.stride):
            return True
        # Adaptive windows overlap only if they are tiny, and far-flung taps would need huge tiles.
        if axis.adaptive or (axis.dilation > 1 and extent_of(axis) > 64):
            overlap = 0
        overlap *= <double>axis.reach * axis.outputs / axis.length
    # The sweep pools a row only once if it is in a plane and its windows have no gaps.
    return overlap >= LEAST_SCANNED_OVERLAP and (job.axes[0].reach > 1 or job.axes[1].dilation > 1)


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
            # Whole vectors need no stage, and whole strides let tiles share their tables.
            step = LANES * (job.axes[2].stride if is_backward(job) else 1)
            wanted = cut_exactly(tiling, WIDTH, ceil_div(wanted, step) * step)
        cells *= max(wanted, most_under(job, number, wanted), LANES // cells if number == 2 else 1)
    job.layout = IN_PIECES if lacks_rows(job) and tiling.parts[WIDTH] > 4 * job.outer else IN_ROWS
    if job.layout == IN_PIECES:
        tiling.columns_slowest = False
    else:
        cut(tiling, PLANE, max(room // cells, 1 if rows > LANES else LANES))
    job.scratch_bytes = carve_scan(job, &scan, 0)
    job.run = scan_windows
