# The loop for many small planes: each lane takes a plane, so none is empty or meets an edge.
#
# A few rows at a time are transposed into scratch, and pooled along their length into a ring of
# states. Those are joined into a ring of results, which are transposed back. An average's gradient
# is the same, with the outputs over a cell in place of a window's cells.

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job, is_backward
from core.operands cimport Operands
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport Tile, allocate_from, cut, cut_exactly, first_tile, next_tile, start_tiling
from core.windows cimport (
    Span, ceil_div, cover_of, divisor_along, entry_per_tap, overlap_of, span_of,
)
from loops.across_planes.limits cimport has_one_window
from reducers.interface cimport ANYTHING, QUICK, Infos, Result, as_rows, info_along, infos_of
from simd.vector cimport (
    CELL_BYTES, LANES, LANE_BYTES, LANE_LEVELS, MASKING, VECTOR_BYTES, i_all, lane_t, v_all,
    v_divide, vec, vectors_for,
)
from stages.sink cimport Sink, allocate_buffer, converts_results, emit, sink_at, store_buffer

# From loops/across_planes/transposing.pxi: load_pixels, store_pixels
# From loops/across_planes/rows_first.pxi: add_rows
# From loops/across_planes/whole_planes.pxi: add_whole_planes
# From loops/nan_check.pxi: NanCheck, must_repeat, needs_care, start_nan_check
# From loops/states.pxi: State, combine_alike, get_state, infos_at, put_state, state_bytes,
#   state_vectors

include "loops/across_planes/transposing.pxi"
include "loops/across_planes/whole_planes.pxi"
include "loops/across_planes/rows_first.pxi"

cdef enum:
    GROUP_PIXELS = 128  # transposed at a time, so that scratch stays in the first-level cache

# Along an axis, the pixels of the source that make one of the target.
cdef struct Taps:
    int64_t first, count

# One thread's tables and buffers. In `pixels`, `states` and `results`, each lane belongs to one of
# the tile's planes.
cdef struct Across:
    reducer.Constants constants
    int64_t source_rows, source_columns, rows, columns
    int64_t group  # the rows that are transposed at a time
    int64_t ring_rows, ring_size  # the rows in the ring `states`, and the pixels in `results`
    int64_t row_entries, tallest
    Taps* row_taps
    Taps* column_taps
    Infos* row_infos
    Infos* column_infos
    lane_t* divisors  # per pixel of dy
    vec* pixels
    vec* states
    Result* results
    char* copied_planes  # for planes that are shorter than a vector, whose loads run past them
    Sink buffer, sink


cdef inline int64_t power_of_two_from(int64_t least) noexcept nogil:
    cdef int64_t power = 1
    while power < least:
        power *= 2
    return power


cdef uintptr_t allocate_across(
    const Job* job, const Schedule* schedule, Across* loop, uintptr_t scratch
) noexcept nogil:
    """Sets the loop's sizes, and places its buffers from `scratch` on.

    Gives the address after them.
    """
    cdef const Axis* axes = &job.axes[0]
    cdef bint backward = is_backward(job)
    loop.rows, loop.columns = schedule.tiling.extent[HEIGHT], schedule.tiling.extent[WIDTH]
    loop.source_rows = axes[1].outputs if backward else axes[1].length
    loop.source_columns = axes[2].outputs if backward else axes[2].length
    loop.group = power_of_two_from(GROUP_PIXELS // max(loop.source_columns, loop.columns) // 2 + 1)
    loop.tallest = overlap_of(&axes[1]) if backward else axes[1].reach
    loop.ring_rows = power_of_two_from(loop.group - 1 + loop.tallest)
    loop.ring_size = power_of_two_from(loop.columns + LANES)
    loop.row_taps = <Taps*>allocate_from(&scratch, loop.rows * sizeof(Taps))
    loop.column_taps = <Taps*>allocate_from(&scratch, loop.columns * sizeof(Taps))
    loop.row_infos = <Infos*>allocate_from(&scratch, loop.rows * sizeof(Infos))
    loop.column_infos = <Infos*>allocate_from(&scratch, loop.columns * sizeof(Infos))
    loop.divisors = <lane_t*>allocate_from(
        &scratch, loop.source_rows * loop.source_columns * LANE_BYTES
    )
    loop.pixels = LANES + <vec*>allocate_from(
        &scratch, (loop.group * loop.source_columns + 2 * LANES) * VECTOR_BYTES
    )
    loop.states = <vec*>allocate_from(&scratch, loop.ring_rows * loop.columns * state_bytes())
    loop.results = <Result*>allocate_from(&scratch, loop.ring_size * sizeof(Result))
    loop.copied_planes = <char*>allocate_from(&scratch, LANES * VECTOR_BYTES)
    loop.buffer = allocate_buffer(job, schedule, &scratch, LANES * (loop.rows * loop.columns + 1))
    return scratch


cdef void list_taps(
    const Job* job, const Tiling* tiling, int number, Taps* taps, Infos* infos
) noexcept nogil:
    """Lists the source pixels of each target pixel along one axis.

    Going forward, it also writes their Infos.
    """
    cdef int64_t at
    cdef Span span
    for at in range(tiling.extent[DEPTH + number]):
        if is_backward(job):
            span = cover_of(&job.axes[number], at)
        else:
            span = span_of(&job.axes[number], at)
            infos[at] = infos_of(info_along(job, number, span))
            infos[at] = as_rows(job, infos[at]) if number == 1 else infos[at]
        taps[at] = Taps(span.first if span.count else 0, span.count)


cdef void list_divisors(const Job* job, Across* loop) noexcept nogil:
    """Writes the average's divisor for each pixel of dy."""
    cdef double chosen = divisor_along(job, 0, span_of(&job.axes[0], 0))
    cdef int64_t row, column, across = loop.source_columns
    cdef lane_t factor
    for column in range(across):
        loop.divisors[column] = divisor_along(job, 2, span_of(&job.axes[2], column))
    for row in range(loop.source_rows - 1, -1, -1):
        factor = chosen * divisor_along(job, 1, span_of(&job.axes[1], row))
        for column in range(across):
            loop.divisors[row * across + column] = loop.divisors[column] * factor


cdef inline State take(const Across* loop, vec cells, int64_t tap, bint quick) noexcept nogil:
    """Gives the state of one transposed pixel, whose position in its window is `tap`."""
    return reducer.load(&loop.constants, cells, i_all(tap), i_all(-1), QUICK if quick else ANYTHING)


cdef inline void pool_column(
    const Across* loop, const vec* pixels, vec* states, int64_t rows, int64_t taps, bint quick
) noexcept nogil:
    """Pools one column of windows along each of `rows` rows, and writes a state for each row."""
    cdef int64_t _row, tap
    cdef State state
    for _row in range(rows):
        state = take(loop, pixels[0], 0, quick) if taps else reducer.empty(ANYTHING)
        for tap in range(1, taps):
            state = combine_alike(state, take(loop, pixels[tap], tap, quick), quick)
        put_state(states, 0, state)
        pixels += loop.source_columns
        states += loop.columns * state_vectors()


cdef inline void pool_group(
    const Across* loop, int64_t first, int64_t rows, bint quick
) noexcept nogil:
    """Pools each transposed row of a group along its length, into the ring of states.

    A literal count of taps gets an unrolled body.
    """
    cdef vec* states = row_of_states(loop, first)
    cdef const vec* pixels
    cdef int64_t column, taps
    for column in range(loop.columns):
        pixels, taps = loop.pixels + loop.column_taps[column].first, loop.column_taps[column].count
        if quick and taps == 3:
            pool_column(loop, pixels, states, rows, 3, quick)
        elif quick and taps == 2:
            pool_column(loop, pixels, states, rows, 2, quick)
        elif quick and taps == 5:
            pool_column(loop, pixels, states, rows, 5, quick)
        elif quick and taps == 1:
            pool_column(loop, pixels, states, rows, 1, quick)
        else:
            pool_column(loop, pixels, states, rows, taps, quick)
        states += state_vectors()


cdef inline vec* row_of_states(const Across* loop, int64_t row) noexcept nogil:
    return loop.states + (row & (loop.ring_rows - 1)) * loop.columns * state_vectors()


cdef inline void join_rows(
    const Across* loop, int64_t row, int64_t taps, bint quick, bint backward
) noexcept nogil:
    """Combines the states of `taps` rows into one row of the target, in the ring of results."""
    cdef int64_t first = loop.row_taps[row].first, column, tap
    cdef Infos infos = infos_at(loop.row_infos + row)
    cdef Result* place
    cdef Result result
    cdef State state, later
    for column in range(loop.columns):
        state = get_state(row_of_states(loop, first), column) if taps else reducer.empty(ANYTHING)
        for tap in range(1, taps):
            later = get_state(row_of_states(loop, first + tap), column)
            later = reducer.shifted(later, i_all(tap * loop.row_entries))
            state = combine_alike(state, later, quick)
        place = loop.results + ((row * loop.columns + column) & (loop.ring_size - 1))
        if backward:
            place.values = (<vec*>&state)[0]
            continue
        result = reducer.finish(
            &loop.constants, state, infos_at(loop.column_infos + column), infos,
            QUICK if quick else ANYTHING,
        )
        place.values = result.values
        if MASKING:
            place.extra = result.extra


cdef inline void finish_row(
    const Across* loop, int64_t row, bint quick, bint backward
) noexcept nogil:
    """Calls join_rows, with a literal count of rows where an unrolled body pays."""
    cdef int64_t taps = loop.row_taps[row].count
    if quick and taps == 3:
        join_rows(loop, row, 3, quick, backward)
    elif quick and taps == 2:
        join_rows(loop, row, 2, quick, backward)
    elif quick and taps == 5:
        join_rows(loop, row, 5, quick, backward)
    elif quick and taps == 1:
        join_rows(loop, row, 1, quick, backward)
    else:
        join_rows(loop, row, taps, quick, backward)


cdef void load_group(
    const Across* loop, const char* planes, int64_t first, int64_t rows, bint backward
) noexcept nogil:
    """Transposes `rows` rows of all the tile's planes into loop.pixels.

    Going backward, it also divides them. The last square of a plane overlaps the square before it.
    """
    cdef int64_t cells = loop.source_rows * loop.source_columns, begin = first * loop.source_columns
    cdef int64_t at = begin, end = begin + rows * loop.source_columns
    cdef vec* pixels = loop.pixels
    cdef const lane_t* divisors = loop.divisors + begin
    while at < end:
        at = max(min(at, cells - LANES), 0)
        load_pixels(pixels + (at - begin), planes, cells, at)
        at += LANES
    if backward:
        for at in range(end - begin):
            pixels[at] = v_divide(pixels[at], v_all(divisors[at]))


cdef inline void pool_planes(
    const Across* shared, const char* planes, bint quick, bint backward
) noexcept nogil:
    """Pools the tile's planes row by row.

    It loads rows as they are needed, and stores results as soon as they fill a square.
    """
    cdef Across loop = shared[0]
    cdef int64_t loaded = 0, stored = 0, row, rows
    for row in range(loop.rows):
        while loaded < loop.row_taps[row].first + loop.row_taps[row].count:
            rows = min(loop.group, loop.source_rows - loaded)
            load_group(shared, planes, loaded, rows, backward)
            pool_group(&loop, loaded, rows, quick)
            loaded += rows
        finish_row(&loop, row, quick, backward)
        stored = store_finished(shared, stored, (row + 1) * loop.columns)


cdef inline int64_t store_finished(
    const Across* loop, int64_t stored, int64_t finished
) noexcept nogil:
    """Stores the finished pixels that fill whole squares, and at the plane's end all the others.

    Gives how many pixels have then been stored.
    """
    cdef int64_t cells = loop.rows * loop.columns
    while stored + LANES <= finished or stored < finished == cells:
        store_pixels(
            &loop.sink, loop.results, loop.ring_size, cells, max(min(stored, cells - LANES), 0)
        )
        stored += LANES
    return stored


cdef inline bint adds_rows_first(const Across* loop) noexcept nogil:
    """Whether to sum by rows_first.pxi.

    That must save a third of the transposing, and each window must have a square's worth of cells
    on one side of it.
    """
    cdef int64_t squares = loop.rows * vectors_for(loop.source_columns)
    return 3 * squares <= 2 * vectors_for(loop.source_rows * loop.source_columns) and (
        (loop.source_rows - loop.tallest + 2) * loop.source_columns >= 2 * LANES
    )


cdef void add_planes(const Across* shared, const char* planes, bint careful) noexcept nogil:
    """Sums the tile's planes by rows_first.pxi.

    It adds each window's rows first, and then its columns.
    """
    cdef Across loop = shared[0]
    cdef int64_t stored = 0, row, column, tap, cells = loop.source_rows * loop.source_columns
    cdef int64_t squares = loop.rows * vectors_for(loop.source_columns)
    cdef int64_t lines = ceil_div(cells * CELL_BYTES, 64 * squares)
    cdef const char* ahead = planes + LANES * cells * CELL_BYTES
    cdef Taps taps
    cdef State state
    for row in range(loop.rows):
        add_rows(
            &shared.constants, loop.pixels, planes, cells, loop.source_columns,
            loop.row_taps[row].first, loop.row_taps[row].count, careful, &ahead, lines,
        )
        for column in range(loop.columns):
            taps = loop.column_taps[column]
            state = get_state(loop.pixels, taps.first)
            for tap in range(taps.first + 1, taps.first + taps.count):
                state = combine_alike(state, get_state(loop.pixels, tap), True)
            loop.results[(row * loop.columns + column) & (loop.ring_size - 1)].values = (
                reducer.finish(
                    &loop.constants, state, loop.column_infos[column], loop.row_infos[row], ANYTHING
                ).values
            )
        stored = store_finished(shared, stored, (row + 1) * loop.columns)


cdef void pool_tile(
    const Job* job, const Across* loop, const char* planes, bint careful
) noexcept nogil:
    """Pools LANES planes into loop.sink, by the method that suits the job."""
    if adds_cells() and is_backward(job):
        pool_planes(loop, planes, True, True)
    elif adds_cells() and has_one_window(job):
        emit(
            &loop.sink, 0,
            add_whole_planes(
                &loop.constants, planes, loop.source_columns, loop.column_infos, loop.row_infos,
                careful,
            ),
        )
    elif adds_cells() and adds_rows_first(loop):
        add_planes(loop, planes, careful)
    elif careful:
        pool_planes(loop, planes, False, False)
    else:
        pool_planes(loop, planes, True, False)


cdef inline bint adds_cells() noexcept nogil:
    """Whether the reducer sums, so that the cells may be combined in any order."""
    return not reducer.quick_fears_nan()


cdef void run_across(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Pools the task's tiles.

    If the last tile is short, it also pools some of the planes before it, and stores only its own.
    """
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef NanCheck check = start_nan_check(job.is_overflow_pass)
    cdef Across loop
    cdef Sink buffer
    cdef const char* planes
    allocate_across(job, schedule, &loop, <uintptr_t>task.scratch)
    loop.constants, loop.row_entries = reducer.constants_for(job), entry_per_tap(job, 1)
    list_taps(job, &schedule.tiling, 1, loop.row_taps, loop.row_infos)
    list_taps(job, &schedule.tiling, 2, loop.column_taps, loop.column_infos)
    if is_backward(job):
        list_divisors(job, &loop)
    cdef int64_t cells = loop.rows * loop.columns, first
    cdef int64_t plane_bytes = loop.source_rows * loop.source_columns * CELL_BYTES
    # store_pixels runs past a plane that is shorter than a vector.
    cdef bint stores_squares = is_backward(job) or not (adds_cells() and has_one_window(job))
    cdef bint buffered, always_buffered = converts_results(job, schedule) or (
        cells < LANES and stores_squares
    )
    while tile.left:
        first = tile.end[PLANE] - LANES
        buffered = always_buffered or first < tile.begin[PLANE]
        loop.sink = loop.buffer if buffered else sink_at(job, schedule, operands, first * cells)
        planes = operands.source + first * plane_bytes
        if plane_bytes < LANES * CELL_BYTES:
            planes = <char*>memcpy(loop.copied_planes, planes, LANES * plane_bytes)
        pool_tile(job, &loop, planes, needs_care(&check))
        if must_repeat(&check):
            continue
        if buffered:
            buffer = sink_from(loop.buffer, (tile.begin[PLANE] - first) * cells)
            store_buffer(job, schedule, operands, &tile, &buffer, loop.columns, 1)
        next_tile(&schedule.tiling, &tile)


cdef inline Sink sink_from(Sink sink, int64_t cell) noexcept nogil:
    """Gives a sink that starts at this cell of another."""
    sink.values += cell * sink.size
    if sink.entries != NULL:
        sink.entries += cell * (1 if sink.byte_entries else LANE_BYTES)
    return sink


cdef int64_t plan_across_planes "pp_plan_across_planes"(
    const Job* job, Schedule* schedule
) noexcept nogil:
    """A tile is LANES whole planes."""
    cdef Across loop
    cdef int dim
    start_tiling(&schedule.tiling, job, is_backward(job))
    for dim in range(DEPTH, CHANNEL):
        cut(&schedule.tiling, dim, schedule.tiling.extent[dim])
    cut_exactly(&schedule.tiling, PLANE, LANES)
    schedule.run = run_across
    schedule.scratch_bytes = allocate_across(job, schedule, &loop, 0)
    if is_backward(job):
        return overlap_of(&job.axes[1]) + overlap_of(&job.axes[2])
    if has_one_window(job):
        return job.axes[2].length // LANES + LANE_LEVELS
    return job.axes[1].reach + job.axes[2].reach
