# The loop for long windows that hardly overlap, such as those of global and adaptive pooling.
#
# With one channel the vectors lie along the window, and their lanes are joined at the end.
# Neighbouring windows take turns of a few rows each, so that the input is read in long runs.
# With more channels the vectors hold channels, and accumulate in scratch.

from libc.stdint cimport int64_t, uintptr_t

from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job, real_taps, row_start
from core.operands cimport Operands, source_end
from core.schedule cimport Schedule, Task
from core.tiles cimport (
    Tile, allocate_from, cut, first_tile, most_rows, next_tile, no_tile, rows_in, same_range,
    same_rows, size_along, start_tiling,
)
from core.windows cimport Span, ceil_div, entry_per_tap, span_of
from loops.long_window.limits cimport has_adjacent_taps
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport count_work
from reducers.interface cimport (
    ANYTHING, FEW, Infos, WindowInfo, as_rows, info_along, infos_of, joined, set_info,
)
from simd.vector cimport CELL_BYTES, LANES, i_all, v_load, v_load_before, vec, vectors_for
from stages.sink cimport allocate_buffer, emit, store_buffer

# From loops/long_window/rows.pxi: LongWindow, Window, across_lanes, reduce_rows, first_zero
# From loops/states.pxi: State, empty_states, get_state, infos_at, load_all, put_lane, put_state,
#   state_bytes

include "loops/long_window/rows.pxi"

cdef enum:
    LONG_TILE_CELLS = 16 * 1024
    MOST_CHANNELS = 2048  # whose states stay in the first-level cache
    LONG_RUN_CELLS = 8 * 1024  # that a tile spans along a row, if its windows take turns
    ROWS_PER_TURN = 8
    TAPS_PER_GROUP = 8  # streams read side by side


cdef uintptr_t allocate_long_window(
    const Job* job, const Schedule* schedule, LongWindow* loop, uintptr_t scratch
) noexcept nogil:
    """Places the loop's buffers from `scratch` on, and gives the address after them."""
    cdef int64_t windows = most_rows(&schedule.tiling) * schedule.tiling.chunk[WIDTH]
    cdef int64_t states = vectors_for(schedule.tiling.chunk[CHANNEL]), buffer = windows * states
    if has_adjacent_taps(job):
        buffer = states = vectors_for(windows)
    loop.windows = <Window*>allocate_from(&scratch, windows * sizeof(Window))
    loop.columns = <Infos*>allocate_from(&scratch, vectors_for(windows) * sizeof(Infos))
    loop.rows = <Infos*>allocate_from(&scratch, vectors_for(windows) * sizeof(Infos))
    loop.states = <vec*>allocate_from(&scratch, states * state_bytes())
    loop.partial_states = <vec*>allocate_from(
        &scratch, schedule.tiling.chunk[WIDTH] * state_bytes()
    )
    loop.buffer = allocate_buffer(job, schedule, &scratch, buffer * LANES)
    return scratch


cdef void list_windows(const Job* job, const Tile* tile, LongWindow* loop) noexcept nogil:
    """Lists the tile's windows. If each will take a lane, it also lists their Infos."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t pixel_bytes = job.inner * CELL_BYTES
    cdef int64_t depth, height, width, row, number, count = 0
    cdef Span slices, rows, columns
    cdef WindowInfo info
    cdef const Window* window
    for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
        slices = span_of(&axes[0], depth)
        for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
            rows = span_of(&axes[1], height)
            info = joined(info_along(job, 0, slices), info_along(job, 1, rows))
            row = row_start(job, 0, slices.first, rows.first) * CELL_BYTES
            for width in range(tile.begin[WIDTH], tile.end[WIDTH]):
                columns = span_of(&axes[2], width)
                loop.windows[count] = Window(
                    row + columns.first * pixel_bytes, slices.count, rows.count, columns.count,
                    info_along(job, 2, columns), info,
                )
                count += 1
    cdef int64_t total = count * size_along(tile, PLANE)
    for number in range(count, total):
        loop.windows[number] = loop.windows[number - count]
        loop.windows[number].source += job.pitches[PLANE] * CELL_BYTES
    if reducer.needs_infos() and has_adjacent_taps(job):
        for number in range(vectors_for(total) * LANES):
            window = &loop.windows[min(number, total - 1)]
            set_info(&loop.columns[number // LANES], number % LANES, window.column)
            set_info(&loop.rows[number // LANES], number % LANES, window.row)
        for number in range(vectors_for(total)):
            loop.rows[number] = as_rows(job, loop.rows[number])


cdef inline void reduce_neighbours(
    const LongWindow* loop, const char* source, const Window* windows, int64_t count, int64_t* work
) noexcept nogil:
    """Reduces windows that share their rows, lane by lane, into loop.partial_states."""
    cdef int64_t turn = ROWS_PER_TURN if count > 1 else windows.height
    cdef int64_t depth, height, stop, number
    empty_states(loop.partial_states, count)
    for depth in range(windows.depth):
        height = 0
        while height < windows.height:
            stop = min(height + turn, windows.height)
            for number in range(count):
                state = get_state(loop.partial_states, number)
                window = windows + number
                state = reduce_rows(loop, source, window, depth, height, stop, state, work)
                put_state(loop.partial_states, number, state)
            height = stop


cdef void reduce_along_rows(
    const LongWindow* shared, const char* source, int64_t count, int64_t across
) noexcept nogil:
    """Pools `count` windows of adjacent taps, each into a lane, and emits them to the buffer.

    Each row of outputs has `across` of them.
    """
    cdef LongWindow loop = shared[0]
    cdef int64_t first = 0, number, work = 0
    cdef State state
    empty_states(loop.states, vectors_for(count))
    while first < count:
        reduce_neighbours(&loop, source, loop.windows + first, across, &work)
        for number in range(across):
            state = across_lanes(get_state(loop.partial_states, number))
            if reducer.hides_order(state):
                state = first_zero(shared, source, loop.windows + first + number)
            put_lane(loop.states, first + number, state)
        first += across
    for number in range(vectors_for(count)):
        result = reducer.finish(
            &loop.constants, get_state(loop.states, number), infos_at(loop.columns + number),
            infos_at(loop.rows + number), ANYTHING,
        )
        emit(&loop.buffer, number * LANES, result)


cdef inline void reduce_group(
    const LongWindow* loop, const char* cells, int64_t taps, int64_t entry, int64_t vectors,
    bint guarded,
) noexcept nogil:
    """Adds `taps` neighbouring pixels to the loop's states, one vector of channels at a time."""
    cdef int64_t vector, tap
    cdef const char* place
    cdef State state, earlier
    for vector in range(vectors):
        state = reducer.empty(ANYTHING)
        for tap in range(taps - 1, -1, -1):
            place = cells + tap * loop.tap_bytes
            prefetch(place + loop.ahead)
            loaded = v_load_before(place, loop.end) if guarded else v_load(place)
            earlier = load_all(&loop.constants, loaded, i_all(entry + tap * loop.tap_entries))
            state = reducer.combine(earlier, state, FEW)
        state = reducer.combine(get_state(loop.states, vector), state, ANYTHING)
        put_state(loop.states, vector, state)
        cells += LANES * CELL_BYTES


cdef void append_channels(
    const LongWindow* shared, const char* source, const Window* window, int64_t position,
    int64_t vectors,
) noexcept nogil:
    """Adds a window, or a later piece of one, to the loop's states.

    Its first cell has this `position`.
    """
    cdef LongWindow loop = shared[0]
    cdef int64_t read = vectors * LANES * CELL_BYTES
    cdef int64_t depth, height, entry, left, taps, work = 0
    cdef const char* cells
    for depth in range(window.depth):
        for height in range(window.height):
            cells = source + window.source + depth * loop.slice_bytes + height * loop.row_bytes
            entry = position + depth * loop.slice_entries + height * loop.row_entries
            left = window.width
            while left:
                taps = min(left, <int64_t>TAPS_PER_GROUP)
                if taps == TAPS_PER_GROUP and cells + taps * loop.tap_bytes + read <= loop.end:
                    reduce_group(&loop, cells, TAPS_PER_GROUP, entry, vectors, False)
                else:
                    reduce_group(&loop, cells, taps, entry, vectors, True)
                cells += taps * loop.tap_bytes
                entry += taps * loop.tap_entries
                left -= taps
                count_work(&work, taps * vectors)


cdef void finish_channels(
    const Job* job, const LongWindow* loop, const Window* window, int64_t vectors, int64_t target
) noexcept nogil:
    """Turns the loop's states into one pixel's results, at cell `target` of the buffer."""
    cdef Infos column = infos_of(window.column), row = as_rows(job, infos_of(window.row))
    cdef int64_t vector
    for vector in range(vectors):
        state = get_state(loop.states, vector)
        result = reducer.finish(&loop.constants, state, column, row, ANYTHING)
        emit(&loop.buffer, target + vector * LANES, result)


cdef void start_long_window(
    const Job* job, const Operands* operands, LongWindow* loop
) noexcept nogil:
    """Sets the loop's values that are the same for all tiles."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t size = CELL_BYTES, pixel_bytes = job.inner * size
    loop.constants = reducer.constants_for(job)
    loop.end = source_end(job, operands)
    loop.tap_bytes = axes[2].dilation * pixel_bytes
    loop.ahead = max(TAPS_PER_GROUP * loop.tap_bytes, <int64_t>PREFETCH_BYTES)
    if loop.tap_bytes >= 2 * PREFETCH_BYTES:
        # Each tap is a stream. The next group's would fall in the cache sets of this one's.
        loop.ahead = PREFETCH_BYTES // 4
    loop.row_bytes = axes[1].dilation * job.pitches[HEIGHT] * size
    loop.slice_bytes = axes[0].dilation * job.pitches[DEPTH] * size
    loop.tap_entries = entry_per_tap(job, 2)
    loop.row_entries = entry_per_tap(job, 1)
    loop.slice_entries = entry_per_tap(job, 0)


cdef void run_long_window(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Tile tile = first_tile(&schedule.tiling, task), listed = no_tile()
    cdef int64_t count, number, pitch
    cdef const char* source
    cdef LongWindow loop
    allocate_long_window(job, schedule, &loop, <uintptr_t>task.scratch)
    start_long_window(job, operands, &loop)
    while tile.left:
        if not (same_rows(&tile, &listed) and same_range(&tile, &listed, WIDTH)):
            list_windows(job, &tile, &loop)
            listed = tile
        source = operands.source + row_start(job, tile.begin[PLANE], 0, 0) * CELL_BYTES
        source += tile.begin[CHANNEL] * CELL_BYTES
        count = rows_in(&tile) * size_along(&tile, WIDTH)
        if has_adjacent_taps(job):
            pitch = 1
            reduce_along_rows(&loop, source, count, size_along(&tile, WIDTH))
        else:
            pitch = size_along(&tile, CHANNEL)
            for number in range(count):
                window = &loop.windows[number]
                empty_states(loop.states, vectors_for(pitch))
                append_channels(&loop, source, window, 0, vectors_for(pitch))
                finish_channels(job, &loop, window, vectors_for(pitch), number * pitch)
        store_buffer(
            job, schedule, operands, &tile, &loop.buffer, size_along(&tile, WIDTH) * pitch, pitch
        )
        next_tile(&schedule.tiling, &tile)


cdef int64_t long_window_chain(const Job* job) noexcept nogil:
    """Gives the most additions in a row that one cell's value goes through."""
    cdef int64_t width = job.axes[2].reach
    cdef int64_t steps = ceil_div(width, TAPS_PER_GROUP)
    if has_adjacent_taps(job):
        steps = min(vectors_for(width), width // (4 * LANES) + 4)
    return job.axes[0].reach * job.axes[1].reach * steps + TAPS_PER_GROUP


cdef int64_t plan_long_window "pp_plan_long_window"(
    const Job* job, Schedule* schedule
) noexcept nogil:
    cdef LongWindow loop
    cdef int dim
    start_tiling(&schedule.tiling, job, False)
    cdef int64_t cells = cut(&schedule.tiling, CHANNEL, MOST_CHANNELS) * max(real_taps(job), 32)
    cdef int64_t across = LONG_TILE_CELLS // cells
    if has_adjacent_taps(job) and job.axes[1].reach > ROWS_PER_TURN:
        across = max(across, LONG_RUN_CELLS // max(job.axes[2].reach, job.axes[2].stride))
    cells *= cut(&schedule.tiling, WIDTH, across)
    for dim in range(HEIGHT, PLANE - 1, -1):
        cells *= cut(&schedule.tiling, dim, LONG_TILE_CELLS // cells)
    schedule.scratch_bytes = allocate_long_window(job, schedule, &loop, 0)
    schedule.run = run_long_window
    return long_window_chain(job)
