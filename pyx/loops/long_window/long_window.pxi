# The loop for long windows that hardly overlap, such as those of global and adaptive pooling.
#
# It reads each window in memory order. With one channel the vectors lie along the window, and
# their lanes are joined at the end. Otherwise they hold channels, and accumulate in scratch.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport ANY, read_cell
from core.job cimport (
    CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Buffers, Job, Task, input_pixels, real_taps,
    source_end,
)
from core.selection cimport has_adjacent_taps
from core.tiles cimport (
    Tile, carve, cut, first_tile, most_rows, next_tile, no_tile, rows_in, same_range, same_rows,
    size_along, start_tiling,
)
from core.windows cimport Span, ceil_div, entry_per_tap, span_of
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport CELLS_PER_CHECKPOINT, count_work
from reducers.interface cimport (
    ANYTHING, FEW, Infos, WindowInfo, as_rows, info_along, infos_of, joined, set_info,
)
from simd.vector cimport (
    CELL_TYPE, LANES, LANE_LEVELS, cell_bytes, i_add, i_all, i_first, i_leading, i_ramp, i_set,
    v_all, v_load, v_load_before, v_swap, vec, vectors_for,
)
from stages.sink cimport Sink, carve_stage, emit, store_stage

# From loops/states.pxi: State, get_state, infos_at, load_all, put_state, state_bytes, state_vectors

cdef enum:
    LONG_TILE_CELLS = 16 * 1024
    MOST_CHANNELS = 2048  # whose states stay in the first-level cache
    TAPS_PER_GROUP = 8  # streams read side by side


cdef struct Window:
    int64_t source  # bytes from the tile's first plane
    int64_t depth, height, width
    WindowInfo column, row


cdef struct LongWindow:
    reducer.Constants constants
    const char* end  # of the array
    int type
    int64_t tap_bytes, row_bytes, slice_bytes
    int64_t ahead  # bytes to the taps that are read next
    int64_t tap_entries, row_entries, slice_entries
    Window* windows
    Infos* columns  # of the windows, one per lane
    Infos* rows
    vec* states
    Sink stage


cdef uintptr_t carve_long_window(
    const Job* job, LongWindow* loop, uintptr_t scratch
) noexcept nogil:
    cdef int64_t windows = most_rows(&job.tiling) * job.tiling.chunk[WIDTH]
    cdef int64_t states = vectors_for(job.tiling.chunk[CHANNEL]), stage = windows * states
    if has_adjacent_taps(job):
        stage = states = vectors_for(windows)
    loop.windows = <Window*>carve(&scratch, windows * sizeof(Window))
    loop.columns = <Infos*>carve(&scratch, vectors_for(windows) * sizeof(Infos))
    loop.rows = <Infos*>carve(&scratch, vectors_for(windows) * sizeof(Infos))
    loop.states = <vec*>carve(&scratch, states * state_bytes())
    loop.stage = carve_stage(job, &scratch, stage * LANES)
    return scratch


cdef void list_windows(const Job* job, const Tile* tile, LongWindow* loop) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t pixel_bytes = job.inner * cell_bytes(job.source_type)
    cdef int64_t depth, height, width, pixel, number, count = 0
    cdef Span slices, rows, columns
    cdef WindowInfo info
    cdef const Window* window
    for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
        slices = span_of(&axes[0], depth)
        for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
            rows = span_of(&axes[1], height)
            info = joined(info_along(job, 0, slices), info_along(job, 1, rows))
            pixel = (slices.first * axes[1].length + rows.first) * axes[2].length
            for width in range(tile.begin[WIDTH], tile.end[WIDTH]):
                columns = span_of(&axes[2], width)
                loop.windows[count] = Window(
                    (pixel + columns.first) * pixel_bytes, slices.count, rows.count, columns.count,
                    info_along(job, 2, columns), info,
                )
                count += 1
    cdef int64_t total = count * size_along(tile, PLANE)
    for number in range(count, total):
        loop.windows[number] = loop.windows[number - count]
        loop.windows[number].source += input_pixels(job) * pixel_bytes
    if reducer.needs_infos() and has_adjacent_taps(job):
        for number in range(vectors_for(total) * LANES):
            window = &loop.windows[min(number, total - 1)]
            set_info(&loop.columns[number // LANES], number % LANES, window.column)
            set_info(&loop.rows[number // LANES], number % LANES, window.row)
        for number in range(vectors_for(total)):
            loop.rows[number] = as_rows(job, loop.rows[number])


cdef inline State load_state(
    const LongWindow* loop, const char* cells, vec position
) noexcept nogil:
    return load_all(&loop.constants, v_load(cells, loop.type), position)


cdef inline State reduce_run(
    const LongWindow* loop, const char* cells, int64_t width, int64_t entry, State state
) noexcept nogil:
    """Adds one row of a window to `state`, lane by lane."""
    cdef int64_t step = LANES * cell_bytes(loop.type)
    cdef vec position = i_add(i_ramp(), i_all(entry)), last
    cdef State pair[2]
    cdef int half
    # Four vectors at a time keep the chain of dependent steps short.
    while width >= 4 * LANES:
        prefetch(cells + PREFETCH_BYTES)
        prefetch(cells + PREFETCH_BYTES + 2 * step)
        for half in range(2):
            pair[half] = reducer.combine(
                load_state(loop, cells, position),
                load_state(loop, cells + step, i_add(position, i_all(LANES))), FEW,
            )
            cells += 2 * step
            position = i_add(position, i_all(2 * LANES))
        state = reducer.combine(state, reducer.combine(pair[0], pair[1], FEW), ANYTHING)
        width -= 4 * LANES
    while width >= LANES:
        prefetch(cells + PREFETCH_BYTES)
        state = reducer.combine(state, load_state(loop, cells, position), ANYTHING)
        cells += step
        position = i_add(position, i_all(LANES))
        width -= LANES
    if width:
        last = v_load_before(cells, loop.type, loop.end)
        pair[0] = reducer.load(&loop.constants, last, position, i_leading(width), ANYTHING)
        state = reducer.combine(state, pair[0], ANYTHING)
    return state


cdef inline State across_lanes(State state) noexcept nogil:
    """Combines all lanes, into each."""
    cdef State partner = state
    cdef int level, part
    for level in range(1, LANE_LEVELS + 1):
        for part in range(state_vectors()):
            (<vec*>&partner)[part] = v_swap((<vec*>&state)[part], LANES >> level)
        state = reducer.combine_unordered(state, partner)
    return state


cdef State first_zero(
    const LongWindow* loop, const char* source, const Window* window
) noexcept nogil:
    cdef int type = loop.type if CELL_TYPE == ANY else CELL_TYPE
    cdef int64_t depth, height, width, work = 0
    cdef const char* row
    cdef double cell
    for depth in range(window.depth):
        for height in range(window.height):
            row = source + window.source + depth * loop.slice_bytes + height * loop.row_bytes
            for width in range(window.width):
                count_work(&work, 1)
                cell = read_cell(row, type, width)
                if cell == 0:
                    return load_all(&loop.constants, v_all(cell), i_all(0))
    return reducer.empty(ANYTHING)


cdef void reduce_along_rows(
    const LongWindow* shared, const char* source, int64_t count
) noexcept nogil:
    cdef LongWindow loop = shared[0]
    cdef const Window* window
    cdef vec* states
    cdef const char* cells
    cdef int64_t number, depth, height, entry, left, run, work = 0
    cdef State state
    cdef int part
    for number in range(vectors_for(count)):
        put_state(loop.states, number, reducer.empty(ANYTHING))
    for number in range(count):
        window = &loop.windows[number]
        state = reducer.empty(ANYTHING)
        for depth in range(window.depth):
            for height in range(window.height):
                cells = source + window.source + depth * loop.slice_bytes + height * loop.row_bytes
                entry, left = depth * loop.slice_entries + height * loop.row_entries, window.width
                while left:
                    run = min(left, <int64_t>CELLS_PER_CHECKPOINT)
                    state = reduce_run(&loop, cells, run, entry, state)
                    count_work(&work, run)
                    cells += run * cell_bytes(loop.type)
                    entry, left = entry + run, left - run
        state = across_lanes(state)
        if reducer.hides_order(state):
            state = first_zero(shared, source, window)
        states = loop.states + <uintptr_t>number // LANES * state_vectors()
        for part in range(state_vectors()):
            i_set(states + part, <uintptr_t>number % LANES, i_first((<vec*>&state)[part]))
    for number in range(vectors_for(count)):
        result = reducer.finish(
            &loop.constants, get_state(loop.states, number), infos_at(loop.columns + number),
            infos_at(loop.rows + number), ANYTHING,
        )
        emit(&loop.stage, number * LANES, result)


cdef inline void reduce_group(
    const LongWindow* loop, const char* cells, int64_t taps, int64_t entry, int64_t vectors,
    bint guarded,
) noexcept nogil:
    cdef int64_t vector, tap
    cdef const char* place
    cdef int type = loop.type
    cdef State state, earlier
    for vector in range(vectors):
        state = reducer.empty(ANYTHING)
        for tap in range(taps - 1, -1, -1):
            place = cells + tap * loop.tap_bytes
            prefetch(place + loop.ahead)
            loaded = v_load_before(place, type, loop.end) if guarded else v_load(place, type)
            earlier = load_all(&loop.constants, loaded, i_all(entry + tap * loop.tap_entries))
            state = reducer.combine(earlier, state, FEW)
        state = reducer.combine(get_state(loop.states, vector), state, ANYTHING)
        put_state(loop.states, vector, state)
        cells += LANES * cell_bytes(loop.type)


cdef void reduce_channels(
    const Job* job, const LongWindow* shared, const char* source, const Window* window,
    int64_t vectors, int64_t target,
) noexcept nogil:
    cdef LongWindow loop = shared[0]
    cdef int64_t read = vectors * LANES * cell_bytes(loop.type)
    cdef int64_t vector, depth, height, entry, left, taps, work = 0
    cdef const char* cells
    cdef Infos column = infos_of(window.column), row = as_rows(job, infos_of(window.row))
    for vector in range(vectors):
        put_state(loop.states, vector, reducer.empty(ANYTHING))
    for depth in range(window.depth):
        for height in range(window.height):
            cells = source + window.source + depth * loop.slice_bytes + height * loop.row_bytes
            entry = depth * loop.slice_entries + height * loop.row_entries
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
    for vector in range(vectors):
        state = get_state(loop.states, vector)
        result = reducer.finish(&loop.constants, state, column, row, ANYTHING)
        emit(&loop.stage, target + vector * LANES, result)


cdef void run_long_window(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t size = cell_bytes(job.source_type), pixel_bytes = job.inner * size
    cdef Tile tile = first_tile(&job.tiling, task), listed = no_tile()
    cdef int64_t count, number, pitch
    cdef const char* source
    cdef LongWindow loop
    carve_long_window(job, &loop, <uintptr_t>task.scratch)
    loop.constants = reducer.constants_for(job)
    loop.end = source_end(job, buffers)
    loop.type = job.source_type
    loop.tap_bytes = axes[2].dilation * pixel_bytes
    loop.ahead = max(TAPS_PER_GROUP * loop.tap_bytes, <int64_t>PREFETCH_BYTES)
    loop.row_bytes = axes[1].dilation * axes[2].length * pixel_bytes
    loop.slice_bytes = axes[0].dilation * axes[1].length * axes[2].length * pixel_bytes
    loop.tap_entries = entry_per_tap(job, 2)
    loop.row_entries = entry_per_tap(job, 1)
    loop.slice_entries = entry_per_tap(job, 0)
    while tile.left:
        if not (same_rows(&tile, &listed) and same_range(&tile, &listed, WIDTH)):
            list_windows(job, &tile, &loop)
            listed = tile
        source = buffers.source + tile.begin[PLANE] * input_pixels(job) * pixel_bytes
        source += tile.begin[CHANNEL] * size
        count = rows_in(&tile) * size_along(&tile, WIDTH)
        if has_adjacent_taps(job):
            pitch = 1
            reduce_along_rows(&loop, source, count)
        else:
            pitch = size_along(&tile, CHANNEL)
            for number in range(count):
                reduce_channels(
                    job, &loop, source, &loop.windows[number], vectors_for(pitch), number * pitch
                )
        store_stage(job, buffers, &tile, &loop.stage, size_along(&tile, WIDTH) * pitch, pitch)
        next_tile(&job.tiling, &tile)


cdef int64_t long_window_chain(const Job* job) noexcept nogil:
    """The most steps that one value goes through."""
    cdef int64_t width = job.axes[2].reach
    cdef int64_t steps = ceil_div(width, TAPS_PER_GROUP)
    if has_adjacent_taps(job):
        steps = min(vectors_for(width), width // (4 * LANES) + 4)
    return job.axes[0].reach * job.axes[1].reach * steps + TAPS_PER_GROUP


cdef void plan_long_window(Job* job) noexcept nogil:
    cdef LongWindow loop
    cdef int dim
    start_tiling(job, False)
    cdef int64_t cells = cut(&job.tiling, CHANNEL, MOST_CHANNELS) * max(real_taps(job), 32)
    for dim in range(WIDTH, PLANE - 1, -1):
        cells *= cut(&job.tiling, dim, LONG_TILE_CELLS // cells)
    job.scratch_bytes = carve_long_window(job, &loop, 0)
    job.run = run_long_window
