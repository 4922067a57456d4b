# The loop for the average's gradient: each input cell adds up the terms of the outputs over it.
#
# For one tile of the input it first divides the covering part of dy into terms in scratch, where
# any read is safe, and then gathers from there. So every cell is written once, in a fixed order.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport size_of
from core.choice.thresholds cimport FEW_GATHERED_VECTORS, WIDEST_ROW_EXTENT, WIDEST_ROW_KERNEL
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job
from core.operands cimport Operands, source_end
from core.schedule cimport Schedule, Task
from core.tiles cimport (
    Tile, allocate_from, column_offset, cut, first_tile, most_rows, next_tile, no_tile, row_offset,
    same_range, size_along, start_tiling,
)
from core.windows cimport (
    Span, cover_of, cover_step, divisor_along, extent_of, most_outputs_over, outputs_over, span_of,
    start_of,
)
from loops.backward.bands cimport terms_along
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport clear, count_work
from simd.vector cimport (
    CELL_BYTES, LANES, LANE_BYTES, STORED_TYPE, UNROLLED, i_all, i_and, i_leading, lane_t, v_add,
    v_all, v_divide, v_first, v_load, v_load_before, v_load_lanes, v_multiply, v_store,
    v_store_lanes, v_unorder, v_zip_first, v_zip_second, vec, vectors_for,
)
from stages.sink cimport Sink, allocate_buffer, converts_results, store_buffer

# The loop's forms, which say how the terms lie in a row of scratch memory.
cdef enum:
    # At their windows' starts, with zeros between and around, so that a vector of neighbouring
    # cells adds one shifted vector per tap.
    AT_STARTS
    # Side by side; vectors hold the channels of one cell.
    BY_PIXEL
    # Side by side, with one channel; neighbouring cells under the same outputs get one value.
    BY_RUN

cdef enum:
    GATHER_TILE_CELLS = 8 * 1024
    LONGEST_WHOLE_STRIDE = 16  # a tile may hold only part of a longer one


# A stretch of a row whose cells gather alike.
cdef struct Piece:
    int64_t source, target  # in lanes
    int64_t last  # the lane where the last vector starts
    int64_t taps


# One thread's tables and buffers for the tile at hand.
cdef struct Gather:
    Span over[3]  # the outputs that cover the tile
    Span* covers[2]  # per slice and per row of the tile, counted from `over`
    double* divisors[2]
    lane_t* column_divisors  # per lane of a row of dy
    Piece* pieces
    int64_t piece_count
    lane_t* terms
    lane_t* spare  # one row
    int64_t pitch, lead  # of a row of terms; the lanes before its first term
    int64_t tap_step, row_step, slice_step  # in lanes
    Sink buffer
    bint buffered


cdef inline int64_t term_pitch(
    const Job* job, int form, int64_t pixels, int64_t channels
) noexcept nogil:
    """Gives the lanes in one row of terms, for a tile of so many pixels and channels."""
    if form == AT_STARTS:
        return (pixels + extent_of(&job.axes[2]) - 1) * job.inner
    return most_outputs_over(&job.axes[2], pixels) * channels


cdef uintptr_t allocate_gather(
    const Job* job, const Schedule* schedule, Gather* gather, uintptr_t scratch
) noexcept nogil:
    """Places the loop's buffers from `scratch` on, and gives the address after them."""
    cdef const int64_t* chunk = &schedule.tiling.chunk[0]
    cdef int64_t pitch = term_pitch(job, schedule.form, chunk[WIDTH], chunk[CHANNEL])
    cdef int64_t rows = chunk[PLANE], over
    cdef int axis
    for axis in range(2):
        over = most_outputs_over(&job.axes[axis], chunk[DEPTH + axis])
        gather.covers[axis] = <Span*>allocate_from(&scratch, chunk[DEPTH + axis] * sizeof(Span))
        gather.divisors[axis] = <double*>allocate_from(&scratch, over * sizeof(double))
        rows *= over
    gather.column_divisors = <lane_t*>allocate_from(&scratch, (pitch + LANES) * LANE_BYTES)
    gather.pieces = <Piece*>allocate_from(
        &scratch, (1 if schedule.form == AT_STARTS else chunk[WIDTH]) * sizeof(Piece)
    )
    gather.terms = <lane_t*>allocate_from(&scratch, (rows * pitch + 2 * LANES) * LANE_BYTES)
    gather.spare = <lane_t*>allocate_from(&scratch, (pitch + LANES) * LANE_BYTES)
    gather.buffer = allocate_buffer(
        job, schedule, &scratch, most_rows(&schedule.tiling) * chunk[WIDTH] * chunk[CHANNEL]
    )
    return scratch


cdef void list_covers(const Job* job, const Tile* tile, Gather* gather, int number) noexcept nogil:
    """Lists, along the depth or the height, the outputs over each of the tile's cells, and their
    divisors.
    """
    cdef const Axis* axis = &job.axes[number]
    cdef int64_t begin = tile.begin[DEPTH + number], end = tile.end[DEPTH + number], at
    cdef Span over = outputs_over(axis, begin, end)
    gather.over[number] = over
    for at in range(over.count):
        gather.divisors[number][at] = divisor_along(job, number, span_of(axis, over.first + at))
    for at in range(end - begin):
        gather.covers[number][at] = cover_of(axis, begin + at)
        gather.covers[number][at].first -= over.first


cdef void list_pieces(
    const Job* job, const Schedule* schedule, const Tile* tile, Gather* gather
) noexcept nogil:
    """Lists the divisors of the tile's columns, and cuts its rows into pieces.

    It also decides whether the results go through the buffer.
    """
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t pixels = size_along(tile, WIDTH), channels = size_along(tile, CHANNEL)
    cdef int64_t at, lane, source, narrowest = channels, work = 0
    cdef Span cover, over = outputs_over(axis, tile.begin[WIDTH], tile.end[WIDTH])
    cdef Piece* piece = gather.pieces
    cdef lane_t divisor
    gather.over[2] = over
    gather.pitch = term_pitch(job, schedule.form, pixels, channels)
    for at in range(over.count):
        count_work(&work, channels)
        divisor = divisor_along(job, 2, span_of(axis, over.first + at))
        for lane in range(at * channels, (at + 1) * channels):
            gather.column_divisors[lane] = divisor
    v_store_lanes(gather.column_divisors + over.count * channels, v_all(1))
    gather.piece_count = gather.lead = 0
    gather.tap_step = cover_step(axis) * channels
    if schedule.form == AT_STARTS:
        gather.lead = start_of(axis, over.first) + extent_of(axis) - 1 - tile.begin[WIDTH]
        gather.lead *= job.inner
        gather.tap_step = axis.dilation * job.inner
        narrowest = pixels * job.inner
        piece[0] = Piece(0, 0, max(narrowest - LANES, 0), axis.kernel)
        gather.piece_count = 1
    else:
        for at in range(pixels):
            count_work(&work, 1)
            cover = cover_of(axis, tile.begin[WIDTH] + at)
            source = (cover.first - over.first) * channels if cover.count else 0
            if (
                schedule.form == BY_RUN and at and piece.source == source
                and piece.taps == cover.count
            ):
                piece.last = max(at + 1 - piece.target - LANES, 0)
            else:
                piece = &gather.pieces[gather.piece_count]
                gather.piece_count += 1
                piece[0] = Piece(source, at * channels, max(channels - LANES, 0), cover.count)
        if schedule.form == BY_RUN and gather.piece_count == 1:
            narrowest = pixels
    gather.buffered = narrowest < LANES or converts_results(job, schedule)
    if not gather.buffered and schedule.form == BY_PIXEL:
        for at in range(pixels):
            gather.pieces[at].target = at * job.inner


cdef inline void divide_cells(
    lane_t* terms, const char* cells, const char* end, const lane_t* divisors,
    vec row_divisor, int64_t lanes, bint doubled,
) noexcept nogil:
    """Divides `lanes` cells of dy by their divisors, and writes them to `terms`.

    It writes zeros in the rest of the last vector. If `doubled`, it also writes a zero after each
    term, as a stride of 2 needs.
    """
    cdef int64_t lane = 0
    cdef vec term, zero = i_all(0)
    while lane < lanes:
        prefetch(cells + lane * CELL_BYTES + PREFETCH_BYTES)
        term = v_multiply(v_load_lanes(divisors + lane), row_divisor)
        if lane + LANES <= lanes:
            term = v_divide(v_load(cells + lane * CELL_BYTES), term)
        else:
            term = v_divide(v_load_before(cells + lane * CELL_BYTES, end), term)
            term = i_and(term, i_leading(lanes - lane))
        if doubled:
            term = v_unorder(term)
            v_store_lanes(terms + 2 * lane, v_zip_first(term, zero))
            v_store_lanes(terms + 2 * lane + LANES, v_zip_second(term, zero))
        else:
            v_store_lanes(terms + lane, term)
        lane += LANES


cdef void divide_tile(
    const Job* job, int form, const Operands* operands, const Tile* tile, const Gather* shared
) noexcept nogil:
    """Turns the part of dy that covers the tile into terms, arranged as the form asks."""
    cdef Gather gather = shared[0]
    cdef const Axis* axes = &job.axes[0]
    cdef const char* end = source_end(job, operands)
    cdef int64_t channels = size_along(tile, CHANNEL), pixels = gather.over[2].count
    cdef int64_t inner = job.inner, stride = axes[2].stride, size = CELL_BYTES
    cdef int64_t row_bytes = axes[2].outputs * inner * size, jump = stride * inner
    cdef int64_t plane, depth, height, pixel, lane, work = 0
    cdef bint apart = form == AT_STARTS and stride > 1 and pixels > 1
    cdef lane_t* terms = gather.terms + gather.lead
    cdef const lane_t* divisors = gather.column_divisors
    cdef const char* cells
    cdef vec divisor
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        for depth in range(gather.over[0].count):
            pixel = (plane * axes[0].outputs + gather.over[0].first + depth) * axes[1].outputs
            pixel = (pixel + gather.over[1].first) * axes[2].outputs + gather.over[2].first
            cells = operands.source + (pixel * inner + tile.begin[CHANNEL]) * size
            for height in range(gather.over[1].count):
                divisor = v_all(gather.divisors[0][depth] * gather.divisors[1][height])
                if channels != inner:
                    for pixel in range(pixels):
                        divide_cells(
                            terms + pixel * channels, cells + pixel * inner * size, end,
                            divisors + pixel * channels, divisor, channels, False,
                        )
                elif not apart:
                    divide_cells(terms, cells, end, divisors, divisor, pixels * inner, False)
                elif stride == 2 and inner == 1:
                    divide_cells(terms, cells, end, divisors, divisor, pixels, True)
                else:
                    divide_cells(
                        gather.spare, cells, end, divisors, divisor, pixels * inner, False
                    )
                    for lane in range(inner):
                        for pixel in range(pixels):
                            terms[pixel * jump + lane] = gather.spare[pixel * inner + lane]
                terms += gather.pitch
                cells += row_bytes
                count_work(&work, gather.pitch)


cdef inline vec sum_terms(
    const Gather* gather, const lane_t* terms, int64_t rows, int64_t taps
) noexcept nogil:
    """Adds up a vector of terms from each of `rows` by `taps` windows."""
    cdef vec along, total = i_all(0)
    cdef int64_t row, tap
    for row in range(rows):
        along = v_load_lanes(terms)
        for tap in range(1, taps):
            along = v_add(along, v_load_lanes(terms + tap * gather.tap_step))
        total = v_add(total, along) if row else along
        terms += gather.row_step
    return total


cdef inline void fill_piece(
    const Gather* gather, const lane_t* terms, char* target, int64_t last,
    int64_t rows, int64_t taps, bint one_value,
) noexcept nogil:
    """Writes one piece of a row. With `one_value`, all its cells get the sum of its first."""
    cdef int64_t lane = 0
    cdef vec total = i_all(0)
    if one_value and rows and taps:
        total = v_all(v_first(sum_terms(gather, terms, rows, taps)))
    while True:
        if not one_value:
            total = sum_terms(gather, terms + lane, rows, taps)
        prefetch(target + lane * size_of(STORED_TYPE) + PREFETCH_BYTES)
        v_store(target + lane * size_of(STORED_TYPE), total)
        if lane == last:
            return
        lane = min(lane + LANES, last)


cdef inline void fill_row(
    const Gather* gather, const lane_t* terms, char* row, int64_t rows, bint by_run
) noexcept nogil:
    """Writes all the pieces of a row. A literal count of taps gets an unrolled body."""
    cdef Piece piece
    cdef int64_t number
    cdef char* target
    for number in range(gather.piece_count):
        piece = gather.pieces[number]
        target = row + piece.target * size_of(STORED_TYPE)
        if by_run or rows == 0 or piece.taps == 0:
            fill_piece(gather, terms + piece.source, target, piece.last, rows, piece.taps, True)
        elif UNROLLED and piece.taps == 1:
            fill_piece(gather, terms + piece.source, target, piece.last, rows, 1, False)
        elif UNROLLED and piece.taps == 2:
            fill_piece(gather, terms + piece.source, target, piece.last, rows, 2, False)
        elif UNROLLED and piece.taps == 3:
            fill_piece(gather, terms + piece.source, target, piece.last, rows, 3, False)
        else:
            fill_piece(gather, terms + piece.source, target, piece.last, rows, piece.taps, False)


cdef void add_rows(
    const Gather* gather, const lane_t* terms, int64_t slices, int64_t rows
) noexcept nogil:
    """Adds up whole rows of terms into gather.spare, so that each cell need read only one row."""
    cdef int64_t vector, depth
    cdef vec total
    for vector in range(vectors_for(gather.pitch)):
        total = i_all(0)
        for depth in range(slices):
            total = v_add(total, sum_terms(gather, terms + depth * gather.slice_step, rows, 1))
        v_store_lanes(gather.spare + vector * LANES, total)
        terms += LANES


cdef void fill_tile(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* tile,
    const Gather* shared,
) noexcept nogil:
    """Writes the tile's gradient from its terms, row by row."""
    cdef Gather gather = shared[0]
    cdef int64_t size = size_of(STORED_TYPE), slice_lanes = gather.over[1].count * gather.pitch
    cdef int64_t row_cells = size_along(tile, WIDTH) * size_along(tile, CHANNEL)
    cdef int64_t row_pitch = row_cells if gather.buffered else row_offset(&schedule.tiling, 0, 0, 1)
    cdef int64_t heights = size_along(tile, HEIGHT), plane, depth, height, first, rows, work = 0
    cdef bint by_run = schedule.form == BY_RUN
    cdef const lane_t* plane_terms = gather.terms
    cdef const lane_t* terms
    cdef char* row = gather.buffer.values
    cdef Span slices
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        for depth in range(size_along(tile, DEPTH)):
            slices = gather.covers[0][depth]
            if not gather.buffered:
                first = row_offset(
                    &schedule.tiling, plane, tile.begin[DEPTH] + depth, tile.begin[HEIGHT]
                )
                row = operands.target + (first + column_offset(&schedule.tiling, tile)) * size
            for height in range(heights):
                rows = gather.covers[1][height].count if slices.count else 0
                terms = plane_terms + slices.first * slice_lanes
                terms += gather.covers[1][height].first * gather.pitch
                if rows > 3 or (rows and slices.count > 1):
                    add_rows(shared, terms, slices.count, rows)
                    terms = gather.spare
                    rows = 1
                if UNROLLED and rows == 1:
                    fill_row(&gather, terms, row, 1, by_run)
                elif UNROLLED and rows == 3:
                    fill_row(&gather, terms, row, 3, by_run)
                else:
                    fill_row(&gather, terms, row, rows, by_run)
                row += row_pitch * size
                count_work(&work, row_cells)
        plane_terms += gather.over[0].count * slice_lanes
    if gather.buffered:
        store_buffer(
            job, schedule, operands, tile, &shared.buffer, row_cells, size_along(tile, CHANNEL)
        )


cdef void run_gather(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Does the task's tiles. It keeps each table for as long as the tiles have the same range."""
    cdef Tile tile = first_tile(&schedule.tiling, task), listed = no_tile()
    cdef Gather gather
    cdef int axis
    allocate_gather(job, schedule, &gather, <uintptr_t>task.scratch)
    while tile.left:
        for axis in range(2):
            if not same_range(&tile, &listed, DEPTH + axis):
                list_covers(job, &tile, &gather, axis)
        if not (same_range(&tile, &listed, WIDTH) and same_range(&tile, &listed, CHANNEL)):
            list_pieces(job, schedule, &tile, &gather)
            if schedule.form == AT_STARTS:
                clear(gather.terms, <char*>gather.spare - <char*>gather.terms)
        listed = tile
        gather.row_step = cover_step(&job.axes[1]) * gather.pitch
        gather.slice_step = cover_step(&job.axes[0]) * gather.over[1].count * gather.pitch
        divide_tile(job, schedule.form, operands, &tile, &gather)
        fill_tile(job, schedule, operands, &tile, &gather)
        next_tile(&schedule.tiling, &tile)


cdef int gather_form(const Job* job) noexcept nogil:
    """AT_STARTS fills the lanes where the channels are too few to, unless the stride is long."""
    cdef const Axis* axis = &job.axes[2]
    if (
        not axis.adaptive and axis.kernel <= WIDEST_ROW_KERNEL
        and extent_of(axis) <= WIDEST_ROW_EXTENT
        and axis.stride * job.inner < FEW_GATHERED_VECTORS * LANES
        and (axis.stride < LANES or job.inner > 1)
    ):
        return AT_STARTS
    return BY_RUN if job.inner == 1 else BY_PIXEL


cdef int64_t plan_gather "pp_plan_gather"(const Job* job, Schedule* schedule) noexcept nogil:
    cdef const Axis* axis
    cdef Gather gather
    cdef int64_t least[3]
    cdef int64_t step
    cdef int number
    schedule.form = gather_form(job)
    for number in range(3):
        # Outputs that two tiles share are divided twice, so keep them a small part of a tile.
        axis = &job.axes[number]
        step = min(axis.stride, <int64_t>LONGEST_WHOLE_STRIDE)
        least[number] = 4 * max(extent_of(axis) - axis.stride, 0) * step // axis.stride
        least[number] = min(max(least[number], step), axis.length)
    start_tiling(&schedule.tiling, job, True)
    cdef int64_t capacity = GATHER_TILE_CELLS
    cdef int64_t cells = cut(&schedule.tiling, CHANNEL, capacity // 4)
    for number in range(2, -1, -1):
        if job.axes[number].outputs == 1:
            least[number] = 1
        cells *= cut(&schedule.tiling, DEPTH + number, max(capacity // cells, least[number]))
        cells = max(cells, LANES)
    cut(&schedule.tiling, PLANE, capacity // cells)
    schedule.scratch_bytes = allocate_gather(job, schedule, &gather, 0)
    schedule.run = run_gather
    return terms_along(job, 0) * terms_along(job, 1) + terms_along(job, 2)
