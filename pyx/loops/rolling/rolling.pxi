# The loop for long windows that overlap along one axis: van Herk's method in two levels.
#
# The series is cut into short blocks. The windows that start in one block share a range of whole
# blocks, whose state comes from totals.pxi. Each adds a suffix of its first block and a prefix of
# its last cells, which come from scan.pxi. So neither the time nor the use of the cache depends on
# the window's length, and nothing is ever subtracted. Where the stride is long, it is the block,
# and nothing needs scanning. With several channels, a tile has one vector of them in its lanes.

from libc.math cimport ilogb
from libc.stdint cimport int64_t, uint64_t, uintptr_t

from core.cells cimport size_of
from core.job cimport CHANNEL, SOURCE, WIDTH, Axis, Job, is_backward
from core.operands cimport Operands
from core.schedule cimport Schedule, Task
from core.tiles cimport (
    Tile, allocate_from, cut, cut_exactly, first_tile, next_tile, size_along, start_tiling,
    tile_offset,
)
from core.windows cimport Span, ceil_div, cells_under, counted_along, most_cells_under, start_of
from loops.rolling.limits cimport BLOCK_VECTORS
from platform.interrupt cimport count_work
from reducers.interface cimport ANYTHING, Infos, WindowInfo, as_rows, infos_of, no_infos, set_info
from simd.vector cimport (
    CELL_BYTES, FLOAT_LANES, LANES, LANE_BITS, LANE_LEVELS, MASKING, integer_t, v_add, v_all, vec,
    vectors_for,
)
from stages.boxes cimport has_only_source_view
from stages.sink cimport Sink, allocate_buffer, converts_results, emit, sink_at, store_buffer

# From loops/long_window/rows.pxi: LongWindow, Window, append_rows, row_info
# From loops/rolling/pixels.pxi: Pixels, add_prefixes, append_pixels, set_suffixes
# From loops/rolling/scan.pxi: Scan, join_scans, scan
# From loops/rolling/series.pxi: SERIES_RUN, Loaded, Series, fetch, has_full_windows, open_series,
#   rolling_span
# From loops/rolling/totals.pxi: Totals, join_blocks, put_total, total_of
# From loops/states.pxi: State, empty_states, get_state, infos_at, put_lane, put_state, state_bytes,
#   state_vectors

include "loops/rolling/pixels.pxi"
include "loops/rolling/scan.pxi"
include "loops/rolling/series.pxi"
include "loops/rolling/totals.pxi"

cdef enum:
    LEAST_UNSCANNED_STRIDE = 16  # in vectors
    LEAST_ROLLING_TILE = 16 * 1024  # cells
    MOST_BYTES_AHEAD = 4 * 1024 * 1024  # that the last cache would keep
    WINDOWS_PER_TILE = 4  # in its length, since each tile makes its own totals

# One thread's values and buffers.
cdef struct Rolling:
    LongWindow rows
    Series series
    Loaded runs[2]
    Totals totals
    Scan scan
    int64_t ahead  # cells from this tile to the next, whose totals will need them
    Axis axis  # of the windows over the series
    bint scans
    int64_t block, blocks, head  # before its scanned cells, a window has `blocks` and a `head`


cdef uintptr_t allocate_rolling(
    const Job* job, const Schedule* schedule, Rolling* loop, uintptr_t scratch
) noexcept nogil:
    """Places the loop's buffers from `scratch` on, and gives the address after them."""
    cdef const Axis* axis = &loop.axis
    cdef int64_t blocks = most_cells_under(axis, schedule.tiling.chunk[WIDTH]) // loop.block + 2
    cdef int64_t capacity = SERIES_RUN * schedule.tiling.chunk[CHANNEL]
    if job.views[SOURCE] == NULL and job.stored_type == job.source_type and not is_backward(job):
        capacity = 0  # the cells are read where they lie
    loop.totals.channels = job.inner > 1
    loop.totals.nodes = <integer_t*>allocate_from(
        &scratch, 3 * blocks * state_bytes() // (1 if job.inner > 1 else LANES)
    )
    loop.runs[0].buffer = <char*>allocate_from(&scratch, capacity * CELL_BYTES)
    loop.runs[1].buffer = <char*>allocate_from(&scratch, capacity * CELL_BYTES)
    loop.series.spare = <char*>allocate_from(&scratch, capacity * size_of(job.stored_type))
    loop.series.terms = <char*>allocate_from(
        &scratch, capacity * CELL_BYTES if is_backward(job) else 0
    )
    loop.rows.states = <vec*>allocate_from(&scratch, BLOCK_VECTORS * state_bytes())
    loop.scan.buffer = <char*>allocate_from(&scratch, BLOCK_VECTORS * LANES * CELL_BYTES)
    loop.scan.suffixes = <vec*>allocate_from(&scratch, BLOCK_VECTORS * state_bytes())
    loop.scan.prefixes = <vec*>allocate_from(&scratch, BLOCK_VECTORS * state_bytes())
    loop.rows.columns = <Infos*>allocate_from(&scratch, BLOCK_VECTORS * sizeof(Infos))
    loop.rows.buffer = allocate_buffer(job, schedule, &scratch, BLOCK_VECTORS * LANES)
    return scratch


cdef void cut_series(const Job* job, Rolling* loop) noexcept nogil:
    """Sets the windows over the series, the length of a block, and whether blocks are scanned."""
    cdef Axis* axis = &loop.axis
    axis[0] = job.axes[2]
    if is_backward(job):
        axis.length, axis.outputs = (axis.outputs - 1) * axis.stride + 1, axis.length
        axis.before, axis.stride = axis.kernel - 1 - axis.before, 1
    loop.series.job, loop.series.length = job, axis.length
    loop.scans, loop.block = axis.stride < LEAST_UNSCANNED_STRIDE * LANES, axis.stride
    if job.inner > 1:
        loop.scans, loop.block = axis.stride < BLOCK_VECTORS, max(axis.stride, BLOCK_VECTORS)
    elif loop.scans:
        loop.scan.pitch = min((axis.kernel - 1) // LANES, <int64_t>BLOCK_VECTORS) // LANES * LANES
        loop.scan.length, loop.block = axis.length, loop.scan.pitch * LANES
    # A window's last cell comes from a scanned prefix, if there is one.
    cdef int64_t unscanned = axis.kernel - 1 if loop.scans else axis.kernel
    loop.blocks, loop.head = unscanned // loop.block, unscanned % loop.block


cdef inline Pixels pixels_at(const Rolling* loop, const char* cells) noexcept nogil:
    cdef const Series* series = &loop.series
    return Pixels(loop.rows.constants, cells, series.end, series.length, series.pixel_bytes)


cdef inline void append_cells(
    Rolling* loop, int64_t first, int64_t stop, State* state, int64_t* work
) noexcept nogil:
    """Adds the real cells from `first` to `stop` to `state`."""
    cdef Window piece
    cdef const char* cells
    first, stop = max(first, 0), min(stop, loop.axis.length)
    piece.depth = piece.height = 1
    while first < stop:
        piece.source, piece.width = first * CELL_BYTES, min(stop - first, <int64_t>SERIES_RUN)
        cells = fetch(&loop.series, &loop.runs[0], first, first + piece.width)
        loop.rows.end = loop.series.end
        if loop.totals.channels:
            state[0] = append_pixels(pixels_at(loop, cells), first, first + piece.width, state[0])
            count_work(work, piece.width * LANES)
        else:
            append_rows(&loop.rows, cells, &piece, first, state, work)
        first += piece.width


cdef void total_blocks(Rolling* loop, int64_t origin, Span under) noexcept nogil:
    """Builds the tree of totals for the cells `under` a tile. Block 0 starts at cell `origin`."""
    cdef Totals* totals = &loop.totals
    cdef int64_t number, first, middle, stop = under.first + under.count, work = 0
    cdef State state
    totals.first = (under.first - origin) // loop.block
    totals.count = ceil_div(stop - origin, loop.block) - totals.first if under.count else 0
    for number in range(totals.count):
        first = origin + (totals.first + number) * loop.block
        middle, state = min(first + loop.head, stop), reducer.empty(ANYTHING)
        append_cells(loop, first, middle, &state, &work)
        put_total(totals, 2 * totals.count + number, state)
        if loop.blocks > (1 if loop.scans else 0):  # some window holds a whole block
            append_cells(loop, middle, min(first + loop.block, stop), &state, &work)
        put_total(totals, totals.count + number, state)
    join_blocks(totals)


cdef int64_t scan_block(
    Rolling* loop, int64_t origin, int64_t number, int64_t output, int64_t end,
    const char* target,
) noexcept nogil:
    """Writes the states of the windows that start in a block to loop.rows.states, and gives their
    count.

    The first is that of `output`, and they stop before `end`. `target` serves only for prefetching.
    """
    cdef int64_t first = origin + number * loop.block, stride = loop.axis.stride, at, lane
    cdef int64_t skipped = start_of(&loop.axis, output) - first
    cdef int64_t count = min(ceil_div(loop.block - skipped, stride), end - output)
    cdef State state = total_of(&loop.totals, number + 1, number + loop.blocks)
    cdef integer_t* lanes = <integer_t*>loop.rows.states
    cdef int part
    cdef int64_t last = first + loop.axis.kernel - 1
    cdef vec* states = loop.rows.states
    cells = fetch(&loop.series, &loop.runs[0], first, first + loop.block)
    if loop.totals.channels:
        set_suffixes(pixels_at(loop, cells), first, loop.block, state, states)
        cells = fetch(&loop.series, &loop.runs[1], last, last + loop.block)
        add_prefixes(pixels_at(loop, cells), last, loop.block, states)
        if stride > 1:
            for at in range(count):
                put_state(states, at, get_state(states, skipped + at * stride))
        return count
    scan(&loop.scan, cells, first, cells + (last + loop.ahead) * CELL_BYTES, False)
    cells = fetch(&loop.series, &loop.runs[1], last, last + loop.block)
    scan(&loop.scan, cells, last, target, True)
    join_scans(&loop.scan, state, states)
    if stride > 1:
        for at in range(count):
            lane = skipped + at * stride
            for part in range(state_vectors()):
                lanes[place_of(at, part)] = lanes[place_of(lane, part)]
    return count


cdef inline uint64_t place_of(uint64_t lane, int part) noexcept nogil:
    """Gives where one vector's part of a lane lies in a row of states, counted in lanes."""
    return (lane // LANES * state_vectors() + part) * LANES + lane % LANES


cdef inline WindowInfo rolling_info(
    const Job* job, const Axis* axis, int64_t output
) noexcept nogil:
    """Describes one window.

    Positions count from the series' start, but a compact mask's entries count from the window's
    start.
    """
    cdef Span span = rolling_span(axis, output)
    cdef int64_t entry = axis.before - output * axis.stride if job.compact_mask else 0
    if is_backward(job) or MASKING:
        return WindowInfo(1, 1, entry)
    return WindowInfo(counted_along(job, span), span.count, 0)


cdef bint list_rolling_infos(
    const Job* job, const Rolling* loop, int64_t output, int64_t count
) noexcept nogil:
    """Lists the Infos of `count` windows from `output` on.

    Gives False if they are all alike, and then writes only the first vector.
    """
    cdef Axis axis = loop.axis
    cdef Infos* columns = loop.rows.columns
    cdef WindowInfo first = rolling_info(job, &axis, output)
    cdef WindowInfo step = rolling_info(job, &axis, output + 1)
    cdef WindowInfo last = rolling_info(job, &axis, output + count - 1)
    cdef uint64_t lane, listed = vectors_for(count)
    step = WindowInfo(
        step.counted - first.counted, step.cells - first.cells, step.entry - first.entry
    )
    # Counts only ever rise more slowly or fall faster, so these three show if they go on evenly.
    cdef bint even = (
        last.counted == first.counted + (count - 1) * step.counted
        and last.cells == first.cells + (count - 1) * step.cells
        and (MASKING or not job.has_empty_windows)
    )
    if even and not (step.counted or step.cells or step.entry):
        columns[0] = infos_of(first)
        return False
    if even and FLOAT_LANES and LANE_BITS == 64 and not MASKING:
        listed = 1
    for lane in range(listed * LANES):
        set_info(&columns[lane // LANES], lane % LANES, rolling_info(job, &axis, output + lane))
    cdef Infos later = columns[0]
    for lane in range(listed, vectors_for(count)):
        later.divisor = v_add(later.divisor, v_all(LANES * step.counted))
        later.detail = v_add(later.detail, v_all(LANES * step.cells))
        columns[lane] = later
    return True


cdef void finish_rolling(
    const Job* job, const Schedule* schedule, const Operands* operands, const Rolling* loop,
    const Tile* outputs, Infos rows,
) noexcept nogil:
    """Turns the listed states into results and stores them, where each lane holds a window."""
    cdef int64_t count = size_along(outputs, WIDTH), vector
    cdef bint varies = reducer.needs_infos() and list_rolling_infos(
        job, loop, outputs.begin[WIDTH], count
    )
    cdef bint buffered = converts_results(job, schedule) or count % LANES
    cdef reducer.Constants constants = loop.rows.constants
    cdef const vec* states = loop.rows.states
    cdef const Infos* columns = loop.rows.columns
    cdef Sink sink = loop.rows.buffer
    if not buffered:
        sink = sink_at(job, schedule, operands, tile_offset(&schedule.tiling, outputs))
    cdef Infos infos = infos_at(columns)
    for vector in range(vectors_for(count)):
        state = get_state(states, vector)
        if varies:
            infos = infos_at(columns + vector)
        emit(&sink, vector * LANES, reducer.finish(&constants, state, infos, rows, ANYTHING))
    if buffered:
        store_buffer(job, schedule, operands, outputs, &loop.rows.buffer, count, 1)


cdef void finish_pixels(
    const Job* job, const Schedule* schedule, const Operands* operands, const Rolling* loop,
    const Tile* outputs, Infos rows,
) noexcept nogil:
    """Turns the listed states into results and stores them, where the lanes hold channels."""
    cdef int64_t count = size_along(outputs, WIDTH), first = outputs.begin[WIDTH], at, pitch = LANES
    cdef bint buffered = converts_results(job, schedule) or size_along(outputs, CHANNEL) < LANES
    cdef Axis axis = loop.axis
    cdef bint varies = job.compact_mask or not has_full_windows(&axis, first, first + count)
    cdef reducer.Constants constants = loop.rows.constants
    cdef const vec* states = loop.rows.states
    cdef Infos infos = no_infos()
    cdef Sink sink = loop.rows.buffer
    if not buffered:
        sink = sink_at(job, schedule, operands, tile_offset(&schedule.tiling, outputs))
        pitch = job.inner
    for at in range(count):
        if varies or at == 0:
            infos = infos_of(rolling_info(job, &axis, first + at))
        result = reducer.finish(&constants, get_state(states, at), infos, rows, ANYTHING)
        emit(&sink, at * pitch, result)
    if buffered:
        store_buffer(job, schedule, operands, outputs, &loop.rows.buffer, count * LANES, LANES)


cdef void roll_tile(
    const Job* job, const Schedule* schedule, const Operands* operands, Rolling* loop,
    const Tile* tile,
) noexcept nogil:
    """Totals the blocks under a tile, and then pools its windows, a batch at a time."""
    cdef int64_t output = tile.begin[WIDTH], end = tile.end[WIDTH], number = 0, count, at, work = 0
    cdef int64_t origin = start_of(&loop.axis, output)
    cdef Tile outputs = tile[0]
    cdef Infos rows = no_infos()
    if not is_backward(job):
        rows = as_rows(job, infos_of(row_info(job, tile)))
    open_series(&loop.series, operands, tile)
    loop.runs[0].first = loop.runs[0].stop = loop.runs[1].first = loop.runs[1].stop = 0
    total_blocks(loop, origin, cells_under(&loop.axis, output, end))
    while output < end:
        if loop.scans:
            target = (
                operands.target + tile_offset(&schedule.tiling, &outputs) * size_of(job.target_type)
            )
            count = scan_block(loop, origin, number, output, end, target)
            number += 1
        else:
            count = min(end - output, BLOCK_VECTORS * (1 if job.inner > 1 else LANES))
            empty_states(loop.rows.states, vectors_for(count))
            for at in range(count):
                state = total_of(&loop.totals, number, number + loop.blocks)
                if job.inner > 1:
                    put_state(loop.rows.states, at, state)
                else:
                    put_lane(loop.rows.states, at, state)
                number += 1
        outputs.end[WIDTH] = output + count
        if count and job.inner > 1:
            finish_pixels(job, schedule, operands, loop, &outputs, rows)
        elif count:
            finish_rolling(job, schedule, operands, loop, &outputs, rows)
        count_work(&work, BLOCK_VECTORS * LANES)
        output = outputs.begin[WIDTH] = output + count


cdef void run_rolling(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef Rolling loop
    cut_series(job, &loop)
    allocate_rolling(job, schedule, &loop, <uintptr_t>task.scratch)
    loop.rows.constants = loop.scan.constants = reducer.constants_for(job)
    loop.ahead = schedule.tiling.chunk[WIDTH] * loop.axis.stride
    if loop.ahead * CELL_BYTES > MOST_BYTES_AHEAD:
        loop.ahead = 0
    loop.rows.row_bytes = loop.rows.slice_bytes = 0
    loop.rows.row_entries = loop.rows.slice_entries = 0
    while tile.left:
        roll_tile(job, schedule, operands, &loop, &tile)
        next_tile(&schedule.tiling, &tile)


cdef int64_t plan_rolling "pp_plan_rolling"(const Job* job, Schedule* schedule) noexcept nogil:
    """A tile is a stretch of one series, a few windows long, with one vector of channels."""
    cdef Rolling loop
    cdef const Axis* axis = &loop.axis
    cut_series(job, &loop)
    start_tiling(&schedule.tiling, job, is_backward(job))
    cut_exactly(&schedule.tiling, CHANNEL, LANES)
    # Where tiles would be too few to share, they are shorter. That costs little beside scans.
    cdef int64_t cells = (
        axis.outputs * axis.stride // ceil_div(8, schedule.tiling.count // axis.outputs)
    )
    cells = max(cells, axis.reach // 2 if loop.scans else 2 * axis.reach)
    cells = min(cells, WINDOWS_PER_TILE * axis.reach)
    cells = max(cells, <int64_t>(LEAST_ROLLING_TILE if loop.scans else 4 * LEAST_ROLLING_TILE))
    cells = cut(&schedule.tiling, WIDTH, cells // axis.stride)
    if axis.stride == 1:
        cut_exactly(&schedule.tiling, WIDTH, ceil_div(cells, loop.block) * loop.block)
    schedule.scratch_bytes = allocate_rolling(job, schedule, &loop, 0)
    schedule.run, schedule.loads_boxes = run_rolling, has_only_source_view(job)
    cdef int64_t steps = loop.block
    if job.inner == 1:
        steps = min(steps, <int64_t>SERIES_RUN) // (4 * LANES) + steps // SERIES_RUN
        steps += 8 + LANE_LEVELS
    steps += ilogb(axis.reach // loop.block + 1) + 3
    return max(steps, BLOCK_VECTORS + 2 * LANE_LEVELS) + 4 if loop.scans else steps
