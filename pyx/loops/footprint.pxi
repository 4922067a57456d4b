# Windows with a footprint, after Urbach and Wilkinson (2008).
#
# It writes only the windows that are full. The stage for missing cells pads for the others.
#
# A footprint is a list of runs along rows. Each row of cells is pooled once for each length of run,
# from two shorter lengths. A window then combines one state for each of its runs, so its cost grows
# with its height and not with its area. Runs are combined in C order, so the first tie wins.
#
# The states of all lengths for all rows of a window would not fit the cache. So the loop goes down
# a tile a few rows of cells at a time, and adds their runs to each row of outputs that needs them.

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from core.cells cimport size_of
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job, row_start
from core.operands cimport Operands, source_end
from core.schedule cimport Schedule, Task, Tiling
from core.taps cimport Footprint, RunLength
from core.tiles cimport (
    Tile, allocate_from, cells_in, cut, first_tile, narrow_to, next_tile, shrink_tiles, size_along,
    start_tiling, tile_offset,
)
from core.windows cimport (
    Span, ceil_div, entry_along, entry_per_tap, extent_of, inner_outputs, outputs_over, start_of,
)
from platform.compiler cimport prefetch
from platform.interrupt cimport count_work
from reducers.interface cimport ALIKE, ANYTHING, Infos, Result, WindowInfo, as_rows, infos_of
from simd.vector cimport (
    CELL_BYTES, LANES, LANE_BYTES, MASKING, i_all, i_set, lane_t, v_load_before, vec, vectors_for,
)
from stages.sink cimport (
    Sink, allocate_buffer, converts_results, emit, emit_first, sink_at, store_buffer,
)

# From loops/states.pxi: State, get_state, load_all, put_state, state_bytes, state_vectors
# From loops/lane_states.pxi: get_lanes, put_lanes

cdef enum:
    RUNS_AT_ONCE = 8
    RUN_STATES_BYTES = 384 * 1024  # for the states of a band's runs, unless rows would be short
    LONGEST_FOOTPRINT_ROW = 4096  # bytes in a row of a tile, unless the footprint is wide

# A run that a row of windows has yet to combine.
cdef struct PendingRun:
    const lane_t* states
    int64_t position  # of its first tap in a window

# A place is where a window would lie at a stride of 1. It has a lane for each channel of the tile.
cdef struct FootprintLoop:
    const Job* job
    int64_t band_rows  # the rows of cells that are pooled at a time
    int64_t pitch  # between the rows of lanes in `run_states`
    int64_t channels, places, cells  # of the tile's rows; the last two count lanes
    lane_t* run_states  # for each row of the band and each length, the states of the runs
    vec* windows  # the states so far, for each row of outputs that is under way
    int64_t open_rows  # how many rows `windows` has, which are used in turn
    vec* entries  # of the mask, for the first cell of each place
    Sink buffer
    int64_t work


cdef inline int64_t rows_of_lanes(const Job* job) noexcept nogil:
    """How many the states of all runs take, for one row of cells."""
    return job.footprint.length_count * state_vectors()


cdef uintptr_t allocate_footprint(
    FootprintLoop* loop, const Job* job, const Schedule* schedule, uintptr_t scratch
) noexcept nogil:
    cdef const Tiling* tiling = &schedule.tiling
    cdef int64_t pixels = (tiling.chunk[WIDTH] - 1) * job.axes[2].stride + 1
    cdef int64_t vectors = vectors_for(pixels * tiling.chunk[CHANNEL])
    loop.job, loop.band_rows, loop.work = job, schedule.form, 0
    # An odd number of vectors, so that the rows do not compete for the same sets of the cache.
    loop.pitch = vectors_for((pixels + extent_of(&job.axes[2])) * tiling.chunk[CHANNEL]) + 2 | 1
    loop.pitch *= LANES
    loop.open_rows = tiling.chunk[HEIGHT]
    if job.axes[0].kernel == 1:
        loop.open_rows = min(loop.open_rows, extent_of(&job.axes[1]) + loop.band_rows)
    loop.run_states = <lane_t*>allocate_from(
        &scratch, loop.band_rows * rows_of_lanes(job) * loop.pitch * LANE_BYTES
    )
    loop.windows = <vec*>allocate_from(&scratch, loop.open_rows * vectors * state_bytes())
    loop.entries = <vec*>allocate_from(&scratch, vectors * sizeof(vec) if MASKING else 0)
    loop.buffer = allocate_buffer(job, schedule, &scratch, vectors * LANES)
    return scratch


cdef void load_single_cells(
    const FootprintLoop* loop, lane_t* states, const char* cells, const char* end
) noexcept nogil:
    """Writes the states of the runs of length 1. A tile of some channels goes pixel by pixel."""
    cdef reducer.Constants constants = reducer.constants_for(loop.job)
    cdef int64_t length = loop.cells if loop.channels == loop.job.inner else loop.channels
    cdef int64_t at, first = 0, pitch = loop.pitch
    cdef vec vector
    while first < loop.cells:
        at = 0
        while at < length:
            vector = v_load_before(cells + at * CELL_BYTES, end)
            put_lanes(states + first + at, pitch, load_all(&constants, vector, i_all(0)))
            at += LANES
        first += length
        cells += loop.job.inner * CELL_BYTES
    put_lanes(states + loop.cells, pitch, reducer.empty(ANYTHING))  # for the last vector's excess


cdef void pool_runs(const FootprintLoop* loop, lane_t* states, const char* ahead) noexcept nogil:
    """Writes the states of all longer runs in one row, after those of length 1.

    Meanwhile it prefetches the row at `ahead`, which the processor would not foresee.
    """
    cdef const Job* job = loop.job
    cdef const RunLength* lengths = job.footprint.lengths
    cdef int64_t step = job.axes[2].dilation * loop.channels, pitch = loop.pitch, at, count, taps
    cdef const lane_t* earlier
    cdef const lane_t* later
    cdef lane_t* joined
    cdef State second
    cdef vec shift
    cdef int number
    for number in range(1, job.footprint.length_count):
        taps = lengths[lengths[number].first].taps
        joined = states + number * state_vectors() * pitch
        earlier = states + lengths[number].first * state_vectors() * pitch
        later = states + lengths[number].second * state_vectors() * pitch + taps * step
        shift, count = i_all(taps * entry_per_tap(job, 2)), loop.cells
        count -= (lengths[number].taps - 1) * step
        at = 0
        while at < count:
            second = reducer.shifted(get_lanes(later + at, pitch), shift)
            second = reducer.combine(get_lanes(earlier + at, pitch), second, ALIKE)
            put_lanes(joined + at, pitch, second)
            prefetch(ahead + at * CELL_BYTES)
            at += LANES
        put_lanes(joined + at, pitch, reducer.empty(ANYTHING))


cdef inline State state_of_run(PendingRun run, int64_t lane, int64_t pitch) noexcept nogil:
    return reducer.shifted(get_lanes(run.states + lane, pitch), i_all(run.position))


cdef inline State state_of_runs(
    const PendingRun* runs, int count, int64_t lane, int64_t pitch
) noexcept nogil:
    """Combines the first four runs, or as many as there are, in pairs."""
    cdef State later, state = state_of_run(runs[0], lane, pitch)
    if count > 1:
        state = reducer.combine(state, state_of_run(runs[1], lane, pitch), ALIKE)
    if count > 2:
        later = state_of_run(runs[2], lane, pitch)
        if count > 3:
            later = reducer.combine(later, state_of_run(runs[3], lane, pitch), ALIKE)
        state = reducer.combine(state, later, ALIKE)
    return state


cdef void combine_runs(
    FootprintLoop* loop, vec* windows, const PendingRun* pending, int count, bint starts
) noexcept nogil:
    """Combines `count` runs into a row of windows. If `starts`, they replace its old states."""
    cdef int64_t at, pitch = loop.pitch
    cdef PendingRun runs[RUNS_AT_ONCE]  # a copy stays in registers
    cdef State state
    memcpy(runs, pending, sizeof(runs))
    for at in range(vectors_for(loop.places)):
        state = state_of_runs(runs, count, at * LANES, pitch)
        if count > 4:
            state = reducer.combine(
                state, state_of_runs(runs + 4, count - 4, at * LANES, pitch), ALIKE
            )
        if not starts:
            state = reducer.combine(get_state(windows, at), state, ALIKE)
        put_state(windows, at, state)
    count_work(&loop.work, loop.places)


cdef void add_band(
    FootprintLoop* loop, vec* windows, int64_t slice, int64_t top, int64_t rows
) noexcept nogil:
    """Combines the runs that lie in the band into one row of windows.

    The band has `rows` rows of cells, and serves one `slice` of the footprint. `top` is the row of
    the band at which the windows begin. It is negative if they began in an earlier band.
    """
    cdef const Job* job = loop.job
    cdef const Footprint* footprint = job.footprint
    cdef const int64_t* starts = footprint.row_starts + slice * footprint.shape[1]
    cdef int64_t dilation = job.axes[1].dilation, step = job.axes[2].dilation * loop.channels
    cdef int64_t first = ceil_div(-top, dilation), row, run = 0, first_tap, line
    cdef int64_t stop = min(ceil_div(rows - top, dilation), footprint.shape[1])
    cdef PendingRun pending[RUNS_AT_ONCE]
    cdef int count = 0
    for row in range(first, stop):
        for run in range(starts[row], starts[row + 1]):
            first_tap = footprint.runs[run].first_tap
            line = (top + row * dilation) * footprint.length_count + footprint.runs[run].length
            pending[count].states = loop.run_states + line * state_vectors() * loop.pitch
            pending[count].states += first_tap * step
            if MASKING:
                pending[count].position = (
                    slice * entry_per_tap(job, 0) + row * entry_per_tap(job, 1)
                    + first_tap * entry_per_tap(job, 2)
                )
            count += 1
            if count == RUNS_AT_ONCE or run + 1 == starts[stop]:
                combine_runs(loop, windows, pending, count, run + 1 == count)
                count = 0


cdef void finish_footprint_row(
    const FootprintLoop* loop, const Schedule* schedule, const Operands* operands, const Tile* row,
    const vec* windows,
) noexcept nogil:
    """Writes the results of one row of outputs. Strided windows are picked from a buffer."""
    cdef const Job* job = loop.job
    cdef reducer.Constants constants = reducer.constants_for(job)
    cdef int64_t at, entry = 0, taps = job.footprint.taps, vectors = vectors_for(loop.places)
    cdef int axis
    for axis in range(2):
        at = start_of(&job.axes[axis], row.begin[DEPTH + axis])
        entry += entry_along(job, axis, Span(at, 0, 0, 0))
    cdef Infos rows = infos_of(WindowInfo(1 if job.options.average.divisor else taps, taps, entry))
    cdef Infos columns = infos_of(WindowInfo(1, 1, 0))
    cdef bint is_buffered = (
        converts_results(job, schedule) or loop.channels < job.inner
        or loop.places > size_along(row, WIDTH) * loop.channels
    )
    cdef Sink sink = loop.buffer
    cdef int64_t size = size_of(job.target_type), ahead = 0
    cdef Result result
    rows = as_rows(job, rows)
    if not is_buffered:
        sink = sink_at(job, schedule, operands, tile_offset(&schedule.tiling, row))
        ahead = 2 * job.axes[2].outputs * job.inner
    for at in range(vectors):
        if MASKING:
            columns.detail = loop.entries[at]
        result = reducer.finish(&constants, get_state(windows, at), columns, rows, ANYTHING)
        if is_buffered or (at + 1) * LANES <= loop.places:
            emit(&sink, at * LANES, result)
            prefetch(sink.values + (at * LANES + ahead) * size)
        else:
            emit_first(&sink, at * LANES, result, loop.places - at * LANES, &loop.buffer)
    if is_buffered:
        store_buffer(job, schedule, operands, row, &sink, 0, job.axes[2].stride * loop.channels)


cdef void start_footprint_tile(FootprintLoop* loop, const Tile* tile) noexcept nogil:
    cdef const Axis* columns = &loop.job.axes[2]
    cdef int64_t lane, cell, pixels = (size_along(tile, WIDTH) - 1) * columns.stride + 1
    loop.channels = size_along(tile, CHANNEL)
    loop.places = pixels * loop.channels
    loop.cells = (pixels + extent_of(columns) - 1) * loop.channels
    for lane in range(loop.places if MASKING else 0):
        cell = start_of(columns, tile.begin[WIDTH]) + lane // loop.channels
        i_set(loop.entries, lane, entry_along(loop.job, 2, Span(cell, 0, 0, 0)))


cdef void pool_footprint_slice(
    FootprintLoop* loop, const Schedule* schedule, const Operands* operands, const Tile* tile,
    int64_t slice,
) noexcept nogil:
    """Adds one slice of the footprint to the tile's windows, and finishes them after the last."""
    cdef const Job* job = loop.job
    cdef const Axis* rows = &job.axes[1]
    cdef int64_t depth = start_of(&job.axes[0], tile.begin[DEPTH]) + slice * job.axes[0].dilation
    cdef int64_t column = start_of(&job.axes[2], tile.begin[WIDTH]) * job.inner
    column += tile.begin[CHANNEL]
    cdef int64_t first = start_of(rows, tile.begin[HEIGHT]), count, line, cell, output, top
    cdef int64_t stop = start_of(rows, tile.end[HEIGHT] - 1) + extent_of(rows)
    cdef int64_t ahead = loop.band_rows * row_start(job, 0, 0, 1)
    cdef const char* end = source_end(job, operands)
    cdef Tile row = tile[0]
    cdef lane_t* states
    cdef vec* windows
    cdef Span over
    while first < stop:
        count = min(loop.band_rows, stop - first)
        for line in range(count):
            states = loop.run_states + line * rows_of_lanes(job) * loop.pitch
            cell = row_start(job, tile.begin[PLANE], depth, first + line) + column
            load_single_cells(loop, states, operands.source + cell * CELL_BYTES, end)
            pool_runs(loop, states, operands.source + (cell + ahead) * CELL_BYTES)
            count_work(&loop.work, loop.cells * job.footprint.length_count)
        over = outputs_over(rows, first, first + count)
        for output in range(
            max(over.first, tile.begin[HEIGHT]), min(over.first + over.count, tile.end[HEIGHT])
        ):
            line, top = output % loop.open_rows, start_of(rows, output) - first
            windows = loop.windows + line * vectors_for(loop.places) * state_vectors()
            add_band(loop, windows, slice, top, count)
            if slice + 1 == job.axes[0].kernel and top + extent_of(rows) <= count:
                narrow_to(&row, HEIGHT, output)
                finish_footprint_row(loop, schedule, operands, &row, windows)
        first += count


cdef inline Tile full_windows_in(const Job* job, Tile tile) noexcept nogil:
    cdef Span inner
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        inner = inner_outputs(&job.axes[dim - DEPTH])
        tile.begin[dim] = max(tile.begin[dim], inner.first)
        tile.end[dim] = max(min(tile.end[dim], inner.first + inner.count), tile.begin[dim])
    return tile


cdef void run_footprint(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Tile full, tile = first_tile(&schedule.tiling, task)
    cdef FootprintLoop loop
    cdef int64_t slice
    allocate_footprint(&loop, job, schedule, <uintptr_t>task.scratch)
    while tile.left:
        full = full_windows_in(job, tile)
        if cells_in(&full):
            start_footprint_tile(&loop, &full)
            for slice in range(job.axes[0].kernel):
                pool_footprint_slice(&loop, schedule, operands, &full, slice)
        next_tile(&schedule.tiling, &tile)


cdef int64_t measure_footprint(const Job* job, Schedule* schedule) noexcept nogil:
    cdef FootprintLoop loop
    schedule.scratch_bytes = allocate_footprint(&loop, job, schedule, 0)
    return schedule.scratch_bytes


cdef int64_t plan_footprint "pp_plan_footprint"(const Job* job, Schedule* schedule) noexcept nogil:
    """The schedule's form is the number of rows in a band."""
    cdef const Footprint* footprint = job.footprint
    cdef Tiling* tiling = &schedule.tiling
    cdef int64_t extent = extent_of(&job.axes[2]), rows = extent_of(&job.axes[1])
    schedule.form = min(<int64_t>RUNS_AT_ONCE, rows)
    cdef int64_t lanes = RUN_STATES_BYTES // (schedule.form * rows_of_lanes(job) * LANE_BYTES)
    lanes = min(lanes, LONGEST_FOOTPRINT_ROW // LANE_BYTES)
    start_tiling(tiling, job, False)
    cdef int64_t channels = cut(tiling, CHANNEL, max(lanes // (4 * extent), <int64_t>LANES))
    cut(tiling, WIDTH, max(lanes // channels, 4 * extent) // job.axes[2].stride)
    cut(tiling, HEIGHT, max(8 * rows, 128) // job.axes[1].stride)
    schedule.run = run_footprint
    shrink_tiles(job, schedule, measure_footprint)
    # The result bounds the additions in a row, which decides the type of a sum's lanes. Making a
    # run takes `depth`, joining a group of runs takes 3, and a window adds its groups one by one.
    # No group spans two bands.
    cdef int64_t bands = min(ceil_div(rows, schedule.form) + 1, footprint.shape[1])
    cdef int64_t groups = ceil_div(footprint.runs_along[2], RUNS_AT_ONCE)
    bands *= footprint.shape[0]
    if footprint.runs_along[2] > footprint.shape[0] * footprint.shape[1]:
        bands += groups
    return footprint.depth + 3 + max(bands, groups)
