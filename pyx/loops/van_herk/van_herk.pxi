# The loop for large windows that overlap: one pass of line.pxi per axis, over a tile.
#
# Vectors hold channels if there are enough. Otherwise LANES rows are transposed for the pass along
# the width, so that each lane runs along a row of its own, or along a piece of a lone row. For
# AVERAGE_BACKWARD the roles turn round: the cells are dy over its divisors, and a result's window
# is the outputs that cover it.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport size_of
from core.geometry cimport passes_through
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Job, is_backward
from core.operands cimport Operands, source_end
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport (
    Tile, cut, cut_exactly, first_tile, narrow_to, next_tile, no_tile, row_offset, same_range,
    shrink_tiles, size_along, start_tiling, tile_offset,
)
from core.windows cimport ceil_div, extent_of
from loops.backward.bands cimport terms_along
from platform.compiler cimport prefetch
from platform.interrupt cimport clear, count_work
from reducers.interface cimport ANYTHING, Infos, WindowInfo, as_rows, infos_of, joined
from simd.vector cimport (
    CELL_BYTES, FLOAT_LANES, LANES, MASKING, OMITTING, STORED_TYPE, i_add, i_all, v_all, v_divide,
    v_load_before, v_multiply, v_transpose, vec, vectors_for,
)
from stages.sink cimport Sink, converts_results, emit, sink_at, store_buffer

# From loops/nan_check.pxi: NanCheck, must_repeat, needs_care, start_nan_check
# From loops/states.pxi: get_state, infos_at, load_all, put_state, state_bytes, state_vectors
# From loops/van_herk/line.pxi: pool_line
# From loops/van_herk/tables.pxi: SourceRow, VanHerk, allocate_van_herk, is_inner, list_axis,
#   list_source_rows, list_width, most_under, shares_columns

include "loops/van_herk/line.pxi"
include "loops/van_herk/tables.pxi"

cdef enum:
    STATE_BYTES = 256 * 1024  # of states, where the windows allow
    CHANNEL_VECTORS = 4

# The loop's forms: what the lanes hold in the pass along the width, if they do not hold channels.
cdef enum:
    IN_ROWS, IN_PIECES


cdef inline vec load_row(
    const VanHerk* loop, const SourceRow* row, int64_t cell, int64_t vector
) noexcept nogil:
    """Loads a vector of a source row. Going backward, it divides that by its windows' divisors."""
    cdef const char* place = row.cells + cell * CELL_BYTES
    cdef vec cells = v_load_before(place, loop.end)
    prefetch(place + loop.ahead)
    if FLOAT_LANES and not MASKING and loop.backward:
        return v_divide(cells, v_multiply(loop.cell_columns[vector].divisor, v_all(row.divisor)))
    return cells


cdef inline void put_in_line(const VanHerk* loop, int64_t at, vec cells) noexcept nogil:
    """Writes the state of a vector of cells to place `at` of loop.line."""
    cdef vec position = i_all(loop.positions[at] if MASKING else 0)
    put_state(loop.line, at, load_all(&loop.constants, cells, position))


cdef void pool_transposed(
    const VanHerk* shared, const SourceRow* rows, int64_t channels, vec* results
) noexcept nogil:
    """Transposes LANES rows, pools them along the width, and transposes their states back into
    `results`.
    """
    cdef VanHerk loop = shared[0]
    cdef vec block[LANES]
    cdef int64_t vector, lane, part, parts = state_vectors(), work = 0
    for vector in range(loop.cell_width):
        count_work(&work, LANES)
        for lane in range(LANES):
            block[lane] = load_row(&loop, &rows[lane], vector * LANES, vector)
        v_transpose(block)
        for lane in range(LANES):
            put_in_line(&loop, vector * LANES + lane, block[lane])
    pool_line(&shared.lines[2], loop.line, loop.line_results, channels, loop.careful)
    for vector in range(loop.result_width):
        count_work(&work, LANES)
        for part in range(parts):
            for lane in range(LANES):
                block[lane] = loop.line_results[(vector * LANES + lane) * parts + part]
            v_transpose(block)
            for lane in range(LANES):
                if MASKING and part:
                    block[lane] = i_add(block[lane], i_all(rows[lane].entry))
                results[(lane * loop.result_width + vector) * parts + part] = block[lane]


cdef void pool_channels(
    const VanHerk* shared, const SourceRow* listed, int64_t inner, int64_t vectors, vec* results
) noexcept nogil:
    """Pools one row along the width, with channels in the lanes, into `results`."""
    cdef VanHerk loop = shared[0]
    cdef SourceRow row = listed[0]
    cdef int64_t pixel, vector, at = 0, work = 0
    for pixel in range(loop.under[2].count):
        count_work(&work, 1)
        for vector in range(vectors):
            put_in_line(&loop, at, load_row(&loop, &row, pixel * inner + vector * LANES, at))
            at += 1
    pool_line(&shared.lines[2], loop.line, results, vectors, loop.careful)
    if MASKING:
        for at in range(loop.result_width):
            put_state(results, at, reducer.shifted(get_state(results, at), i_all(row.entry)))


cdef const vec* pool_axes(
    const Job* job, const Operands* operands, const Tile* tile, VanHerk* loop
) noexcept nogil:
    """Pools the tile along the width, the height and the depth in turn.

    Gives the states of its results, row after row.
    """
    cdef int64_t count = list_source_rows(job, operands.source, tile, loop), row = 0
    cdef int64_t channels = size_along(tile, CHANNEL), width = loop.result_width, number, pitch
    cdef vec* states = loop.planes[0]
    cdef vec* spare = loop.planes[1]
    cdef int64_t work = 0
    cdef int axis
    while row < count:
        count_work(&work, loop.cell_width)
        if loop.transposing:
            pool_transposed(loop, loop.rows + row, channels, states + row * width * state_vectors())
            row += LANES
        else:
            pool_channels(
                loop, loop.rows + row, job.inner, vectors_for(channels),
                states + row * width * state_vectors(),
            )
            row += 1
    for axis in range(1, -1, -1):
        if not passes_through(&job.axes[axis]):
            pitch = width * state_vectors()
            for number in range(size_along(tile, PLANE) * (loop.under[0].count if axis else 1)):
                pool_line(
                    &loop.lines[axis], states + number * loop.under[axis].count * pitch,
                    spare + number * loop.lines[axis].results * pitch, width, loop.careful,
                )
            states, spare = spare, states
        width *= loop.lines[axis].results
    return states


cdef inline void finish_states(
    const VanHerk* loop, const vec* states, Infos rows, Sink sink,
    int64_t vectors, int64_t pitch, int64_t ahead,
) noexcept nogil:
    """Turns one row of states into results and emits them.

    Each run of `vectors` starts `pitch` cells after the run before it.
    """
    cdef int64_t at, target = 0, left = vectors, work = 0
    for at in range(loop.result_width):
        count_work(&work, 1)
        state, columns = get_state(states, at), infos_at(loop.result_columns + at)
        prefetch(sink.values + (target + ahead) * size_of(STORED_TYPE))
        emit(&sink, target, reducer.finish(&loop.constants, state, columns, rows, ANYTHING))
        target += LANES
        left -= 1
        if left == 0:
            left = vectors
            target += pitch - vectors * LANES


cdef void finish_tile(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* tile,
    const VanHerk* shared, const vec* states,
) noexcept nogil:
    """Turns the tile's states into results, and stores them row by row."""
    cdef VanHerk loop = shared[0]
    cdef int64_t channels = size_along(tile, CHANNEL), plane, depth, height, work = 0
    cdef int64_t run = channels * (size_along(tile, WIDTH) if loop.transposing else 1)
    cdef int64_t vectors = vectors_for(run)
    cdef bint buffered = converts_results(job, schedule) or run % LANES
    cdef Sink sink = loop.buffer
    cdef Tile row = tile[0]
    cdef WindowInfo info
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        for depth in range(size_along(tile, DEPTH)):
            for height in range(size_along(tile, HEIGHT)):
                count_work(&work, loop.result_width)
                narrow_to(&row, PLANE, plane)
                narrow_to(&row, DEPTH, tile.begin[DEPTH] + depth)
                narrow_to(&row, HEIGHT, tile.begin[HEIGHT] + height)
                info = joined(loop.result_infos[0][depth], loop.result_infos[1][height])
                rows = infos_of(info) if loop.backward else as_rows(job, infos_of(info))
                if not buffered:
                    sink = sink_at(job, schedule, operands, tile_offset(&schedule.tiling, &row))
                finish_states(
                    &loop, states, rows, sink, vectors, vectors * LANES if buffered else job.inner,
                    0 if buffered else loop.results_ahead,
                )
                if buffered:
                    store_buffer(
                        job, schedule, operands, &row, &shared.buffer, 0,
                        channels if loop.transposing else vectors * LANES,
                    )
                states += loop.result_width * state_vectors()


cdef inline bint lacks_rows(const Job* job) noexcept nogil:
    """Whether the rows are too few to fill the lanes, so that pieces of a row must."""
    return (
        job.inner < LANES and job.outer < LANES and passes_through(&job.axes[0])
        and passes_through(&job.axes[1]) and job.axes[0].length == job.axes[1].length == 1
    )


cdef int64_t count_pieces(
    const Job* job, const Schedule* schedule, const Tile* tile
) noexcept nogil:
    """Gives how many tiles of one row, from this one on, are pooled at once in the form IN_PIECES.
    """
    cdef int64_t begin = tile.begin[WIDTH], width = size_along(tile, WIDTH), pieces = 0
    if schedule.form == IN_PIECES:
        while (
            pieces < min(tile.left, LANES) and is_inner(job, &schedule.tiling, begin, begin + width)
        ):
            pieces += 1
            begin += width
    return max(pieces, 1)


cdef void run_van_herk(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Pools the task's tiles.

    It lists a table anew only when a tile needs another, and repeats a tile in which it met a NaN.
    """
    cdef Tile tile = first_tile(&schedule.tiling, task), listed = no_tile()
    cdef VanHerk loop
    cdef NanCheck check = start_nan_check(OMITTING)  # whose loads hide NaN from the flag
    cdef const vec* states
    cdef int64_t _piece
    cdef int axis
    allocate_van_herk(job, schedule, &loop, <uintptr_t>task.scratch)
    # Lanes past the last result are pooled too, and must not seem to overflow.
    clear(loop.line_results, <char*>loop.planes[0] - <char*>loop.line_results)
    loop.constants = reducer.constants_for(job)
    loop.end = source_end(job, operands)
    loop.backward = is_backward(job)
    loop.transposing = job.inner < LANES
    loop.ahead = job.axes[2].outputs * job.inner if loop.backward else job.pitches[HEIGHT]
    loop.ahead *= CELL_BYTES * (LANES if loop.transposing else 2)
    loop.results_ahead = row_offset(&schedule.tiling, 0, 0, 2)
    if job.outer * job.axes[0].length * job.axes[1].length < 4 * LANES:
        loop.ahead = loop.results_ahead = 256  # since those rows would mostly not exist
    while tile.left:
        for axis in range(2):
            if not same_range(&tile, &listed, DEPTH + axis):
                list_axis(job, &tile, &loop, axis)
        if shares_columns(job, &schedule.tiling, &tile, &listed):
            loop.moved += tile.begin[WIDTH] - listed.begin[WIDTH]
        else:
            list_width(job, &tile, &loop)
            loop.moved = 0
        listed = tile
        loop.pieces = count_pieces(job, schedule, &tile)
        loop.careful = needs_care(&check)
        states = pool_axes(job, operands, &tile, &loop)
        if not must_repeat(&check):
            for _piece in range(loop.pieces):
                finish_tile(job, schedule, operands, &tile, &loop, states)
                next_tile(&schedule.tiling, &tile)
                states += loop.result_width * state_vectors()


cdef int64_t measure_van_herk(const Job* job, Schedule* schedule) noexcept nogil:
    cdef VanHerk loop
    schedule.scratch_bytes = allocate_van_herk(job, schedule, &loop, 0)
    return schedule.scratch_bytes


cdef int64_t plan_van_herk "pp_plan_van_herk"(const Job* job, Schedule* schedule) noexcept nogil:
    """Cuts tiles whose states fit the second-level cache, unless the windows need larger ones."""
    cdef Tiling* tiling = &schedule.tiling
    cdef int64_t capacity = STATE_BYTES * LANES // state_bytes()
    cdef int64_t least[3]
    cdef int64_t rows = LANES, wanted, step
    cdef int number
    start_tiling(&schedule.tiling, job, is_backward(job))
    for number in range(3):
        # Cells that two tiles share are pooled twice, so keep them a fixed part of a tile.
        step = 1 if is_backward(job) else job.axes[number].stride
        least[number] = max(4 * ((extent_of(&job.axes[number]) - 1) // step), 1)
        least[number] = min(least[number], tiling.extent[DEPTH + number])
    rows = max(rows, most_under(job, 0, least[0]) * most_under(job, 1, least[1]))
    cdef int64_t cells = cut_exactly(tiling, CHANNEL, CHANNEL_VECTORS * LANES)
    for number in range(2, -1, -1):
        step = 1 if is_backward(job) else min(job.axes[number].stride, job.axes[number].length)
        wanted = capacity // cells // step
        if number == 2:
            wanted = min(wanted // rows, 512 // cells)
        wanted = cut(tiling, DEPTH + number, max(wanted, least[number]))
        if number == 2 and job.inner < LANES:
            # Whole vectors need no buffer, and whole strides let tiles share their tables.
            step = LANES * (job.axes[2].stride if is_backward(job) else 1)
            wanted = cut_exactly(tiling, WIDTH, ceil_div(wanted, step) * step)
        cells *= max(wanted, most_under(job, number, wanted), LANES // cells if number == 2 else 1)
    schedule.form = (
        IN_PIECES if lacks_rows(job) and tiling.parts[WIDTH] > 4 * job.outer else IN_ROWS
    )
    if schedule.form == IN_ROWS:
        cut(tiling, PLANE, max(capacity // cells, 1 if rows > LANES else LANES))
    shrink_tiles(job, schedule, measure_van_herk)
    if schedule.form == IN_PIECES:
        tiling.columns_slowest = False
    schedule.run = run_van_herk
    if is_backward(job):
        return terms_along(job, 0) + terms_along(job, 1) + terms_along(job, 2) - 1
    return job.axes[0].reach + job.axes[1].reach + job.axes[2].reach - 1
