# The loop for sums of integers over windows that overlap: it adds the cells that enter a window,
# and subtracts those that leave. Integer sums are exact, so nothing drifts.
#
# A thread keeps one row of sums down the columns (columns.pxi), and adds those up along the row
# (rows.pxi). If windows are deep, it also keeps a slab of sums through the slices. Every vector of
# the reducer's state must be an exact sum over the cells.

from libc.stdint cimport int64_t, uintptr_t

from core.choice.selection cimport NO_LOOP, RUNNING_UNIT, loop_ahead, plan_loop
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, SOURCE, WIDTH, Axis, Job, View
from core.operands cimport Operands
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport (
    Tile, allocate_from, cut, first_tile, narrow_to, next_tile, no_tile, row_offset, same_range,
    shrink_tiles, size_along, start_tiling, tile_offset,
)
from core.windows cimport Span, cells_under, most_cells_under, span_from, span_of, start_of
from loops.running_sums.limits cimport MOST_ROW_CHANNELS
from platform.interrupt cimport clear, count_work
from reducers.interface cimport Infos, as_rows, info_along, infos_of, joined, set_info
from simd.vector cimport FLOAT_LANES, LANES, LANE_BYTES, lane_t, vectors_for
from stages.boxes cimport has_only_source_view
from stages.sink cimport Sink, allocate_buffer, converts_results, sink_at, store_buffer

# From loops/running_sums/columns.pxi: NO_ROW, Reader, exchange_rows, exchange_states, start_reader
# From loops/running_sums/rows.pxi: RowOfWindows, choose_row_form, finish_row, warm_up_lanes
# From loops/states.pxi: state_vectors

include "loops/states.pxi"
include "loops/lane_states.pxi"
include "loops/running_sums/columns.pxi"
include "loops/running_sums/rows.pxi"

cdef enum:
    ROW_BYTES = 16 * 1024  # of the columns' states, where the windows allow
    TILE_CELLS = 32 * 1024
    LEAST_SLAB_DEPTH = 4  # for shallower windows, each slice's rows go straight to the columns

# What a thread keeps. It lies in scratch memory, so that it lasts from one task to the next.
cdef struct Running:
    Reader reader
    RowOfWindows row
    Tile listed  # whose columns the reader and the row describe
    lane_t* columns  # zeros, the sums of the real cells, and zeros again
    int64_t front  # the lanes before the real cells
    Span rows  # that `columns` holds, of this plane and this slice of outputs
    int64_t plane, depth
    lane_t* slab  # a row of states for each row under the tile, or NULL
    Span slices, slab_rows  # that it holds
    Sink buffer, spare


cdef inline int64_t places_along(const Axis* axis, int64_t outputs) noexcept nogil:
    """Gives the places from the first window's start to the last's. Each gets a sum."""
    return (outputs - 1) * axis.stride + 1


cdef inline int64_t row_of_states(const Running* loop) noexcept nogil:
    """Gives the lanes that a row of states takes."""
    return loop.reader.pitch * state_vectors()


cdef uintptr_t allocate_running(
    const Job* job, const Schedule* schedule, Running* loop, uintptr_t scratch
) noexcept nogil:
    """Places the loop's buffers from `scratch` on, and gives the address after them."""
    cdef const int64_t* chunk = &schedule.tiling.chunk[0]
    cdef int64_t lanes = places_along(&job.axes[2], chunk[WIDTH]) * chunk[CHANNEL]
    cdef int64_t pitch = (vectors_for(lanes + job.axes[2].kernel * chunk[CHANNEL]) + 4) * LANES
    cdef int64_t size = pitch * state_vectors() * LANE_BYTES
    cdef int number
    loop.reader.pitch = loop.row.pitch = pitch
    loop.columns = <lane_t*>allocate_from(&scratch, 2 * size)  # and the row's `earlier`
    loop.row.infos = <Infos*>allocate_from(&scratch, vectors_for(lanes) * sizeof(Infos))
    for number in range(3):
        loop.reader.buffers[number] = <char*>allocate_from(&scratch, pitch * LANE_BYTES)
    loop.buffer = allocate_buffer(job, schedule, &scratch, lanes)
    loop.spare = allocate_buffer(job, schedule, &scratch, LANES)
    loop.slab = NULL
    if job.axes[0].reach >= LEAST_SLAB_DEPTH * job.axes[0].stride:
        size *= most_cells_under(&job.axes[1], chunk[HEIGHT])
        loop.slab = <lane_t*>allocate_from(&scratch, size)
    return scratch


cdef void list_infos(const Job* job, RowOfWindows* row, int64_t start) noexcept nogil:
    """Describes the window in each lane of a row whose first window starts at the cell `start`."""
    cdef const Axis* axis = &job.axes[2]
    cdef Infos full = infos_of(info_along(job, 2, Span(0, axis.kernel, 0, axis.kernel)))
    cdef int64_t vector, lane, first, last
    for vector in range(vectors_for(row.lanes)):
        first = start + vector * LANES // row.channels
        last = start + (vector * LANES + LANES - 1) // row.channels
        row.infos[vector] = full
        if first < 0 or last + axis.kernel > axis.length:
            for lane in range(LANES):
                span = span_from(axis, start + (vector * LANES + lane) // row.channels)
                set_info(&row.infos[vector], lane, info_along(job, 2, span))


cdef void list_columns(
    const Job* job, const Schedule* schedule, Running* loop, const Tile* tile
) noexcept nogil:
    """Describes the tile's columns to the reader and to the row of windows."""
    cdef const Axis* axis = &job.axes[2]
    cdef Reader* reader = &loop.reader
    cdef RowOfWindows* row = &loop.row
    cdef Span under = cells_under(axis, tile.begin[WIDTH], tile.end[WIDTH])
    cdef int64_t start = start_of(axis, tile.begin[WIDTH]), channels = size_along(tile, CHANNEL)
    cdef int64_t padding = (under.first - start) * channels if under.count else 0
    reader.row, reader.count = tile[0], under.count * channels
    reader.row.begin[WIDTH], reader.row.end[WIDTH] = under.first, under.first + under.count
    reader.in_place = not (FLOAT_LANES or schedule.loads_boxes) and channels == job.inner
    reader.ahead = job.pitches[HEIGHT] * reader.size if reader.in_place else 0
    loop.front = vectors_for(padding + max(channels, LANES)) * LANES
    row.kernel, row.channels = axis.kernel, channels
    row.lanes = places_along(axis, size_along(tile, WIDTH)) * channels
    row.columns = loop.columns + loop.front - padding
    row.earlier = loop.columns + row_of_states(loop) + channels + warm_up_lanes(row)
    clear(loop.columns + row_of_states(loop), row_of_states(loop) * LANE_BYTES)
    choose_row_form(row)
    list_infos(job, row, start)
    loop.listed, loop.rows.count = tile[0], 0


cdef inline bint can_slide(Span held, Span wanted) noexcept nogil:
    """Whether moving on from the held rows or slices costs less than starting afresh."""
    cdef int64_t kept = held.first + held.count - wanted.first
    return held.first <= wanted.first and 2 * kept > held.count and kept <= wanted.count


cdef inline bint take_step(
    Span* held, Span wanted, int64_t* entering, int64_t* leaving
) noexcept nogil:
    """Moves each end of `held` one step towards `wanted`. Gives False if both were there."""
    cdef int64_t stop = held.first + held.count
    entering[0] = stop if stop < wanted.first + wanted.count else NO_ROW
    leaving[0] = held.first if held.first < wanted.first else NO_ROW
    if entering[0] != NO_ROW:
        held.count += 1
    if leaving[0] != NO_ROW:
        held.first, held.count = held.first + 1, held.count - 1
    return entering[0] != NO_ROW or leaving[0] != NO_ROW


cdef inline lane_t* slab_row(const Running* loop, int64_t height) noexcept nogil:
    if height == NO_ROW:
        return NULL
    return loop.slab + (height - loop.slab_rows.first) * row_of_states(loop)


cdef void slide_slab(const Job* job, Running* loop, Span slices) noexcept nogil:
    """Makes the slab hold the sums of these slices."""
    cdef int64_t entering, leaving, height
    if not can_slide(loop.slices, slices):
        clear(loop.slab, loop.slab_rows.count * row_of_states(loop) * LANE_BYTES)
        loop.slices.first, loop.slices.count = slices.first, 0
    while take_step(&loop.slices, slices, &entering, &leaving):
        for height in range(loop.slab_rows.first, loop.slab_rows.first + loop.slab_rows.count):
            exchange_rows(
                &loop.reader, job, slab_row(loop, height), entering, height, leaving, height
            )


cdef void slide_columns(const Job* job, Running* loop, Span slices, Span rows) noexcept nogil:
    """Makes the columns hold the sums of these rows, through these slices."""
    cdef lane_t* sums = loop.columns + loop.front
    cdef int64_t entering, leaving, depth
    if not can_slide(loop.rows, rows):
        clear(loop.columns, row_of_states(loop) * LANE_BYTES)
        loop.rows.first, loop.rows.count = rows.first, 0
    while loop.reader.count and take_step(&loop.rows, rows, &entering, &leaving):
        if loop.slab != NULL:
            exchange_states(&loop.reader, sums, slab_row(loop, entering), slab_row(loop, leaving))
        else:
            for depth in range(slices.first, slices.first + slices.count):
                exchange_rows(&loop.reader, job, sums, depth, entering, depth, leaving)


cdef void pool_slice(
    const Job* job, const Schedule* schedule, const Operands* operands, Running* loop, Tile tile
) noexcept nogil:
    """Pools a tile that has one plane and one slice of outputs, a row at a time."""
    cdef const Tiling* tiling = &schedule.tiling
    cdef Span rows, slices = span_of(&job.axes[0], tile.begin[DEPTH])
    cdef int64_t height, channels = size_along(&tile, CHANNEL), stride = job.axes[2].stride
    cdef bint buffered = converts_results(job, schedule) or stride > 1 or channels < job.inner
    cdef Sink sink = loop.buffer
    cdef int64_t ahead = 0 if buffered else row_offset(tiling, 0, 0, 1) * sink.size
    narrow_to(&loop.reader.row, PLANE, tile.begin[PLANE])
    if loop.slab != NULL or loop.plane != tile.begin[PLANE] or loop.depth != tile.begin[DEPTH]:
        loop.plane, loop.depth, loop.rows.count = tile.begin[PLANE], tile.begin[DEPTH], 0
    if loop.slab != NULL and loop.reader.count:
        slide_slab(job, loop, slices)
    for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
        rows = span_of(&job.axes[1], height)
        slide_columns(job, loop, slices, rows)
        narrow_to(&tile, HEIGHT, height)
        if not buffered:
            sink = sink_at(job, schedule, operands, tile_offset(tiling, &tile))
        info = joined(info_along(job, 0, slices), info_along(job, 1, rows))
        finish_row(&loop.row, as_rows(job, infos_of(info)), &sink, &loop.spare, ahead)
        if buffered:
            store_buffer(job, schedule, operands, &tile, &loop.buffer, 0, stride * channels)
        count_work(&loop.reader.work, loop.row.lanes)


cdef void run_running_sums(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Pools the task's tiles. A tile that lies under the last one goes on with that one's sums."""
    cdef Running* loop = <Running*>task.scratch
    cdef Tile part, tile = first_tile(&schedule.tiling, task)
    cdef int64_t plane, depth
    if not task.follows:
        allocate_running(job, schedule, loop, <uintptr_t>(task.scratch + running_bytes()))
        start_reader(&loop.reader, job, operands)
        loop.row.constants, loop.listed = loop.reader.constants, no_tile()
        loop.plane, loop.depth, loop.rows = -1, -1, Span(0, 0, 0, 0)
    while tile.left:
        listed = &loop.listed
        if not (same_range(&tile, listed, WIDTH) and same_range(&tile, listed, CHANNEL)):
            list_columns(job, schedule, loop, &tile)
        loop.slab_rows = cells_under(&job.axes[1], tile.begin[HEIGHT], tile.end[HEIGHT])
        part = tile
        for plane in range(tile.begin[PLANE], tile.end[PLANE]):
            loop.slices = Span(0, 0, 0, 0)
            for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
                narrow_to(&part, PLANE, plane)
                narrow_to(&part, DEPTH, depth)
                pool_slice(job, schedule, operands, loop, part)
        next_tile(&schedule.tiling, &tile)


cdef inline int64_t running_bytes() noexcept nogil:
    return (sizeof(Running) + 63) // 64 * 64


cdef int64_t measure_running(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Running loop
    schedule.scratch_bytes = allocate_running(job, schedule, &loop, running_bytes())
    return schedule.scratch_bytes


cdef int64_t plan_running_sums "pp_plan_running_sums"(
    const Job* job, Schedule* schedule
) noexcept nogil:
    """Cuts tiles whose rows of sums fit the first-level cache, unless the windows need more."""
    cdef Tiling* tiling = &schedule.tiling
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t lanes = ROW_BYTES // LANE_BYTES // state_vectors()
    cdef int64_t[3] windows = [4, 1, 4]  # the least length of a tile along each axis
    cdef int number
    if axes[0].reach > 1:  # then a tile cannot go on with the sums of the tile above it
        windows[1] = 4
    start_tiling(tiling, job, False)
    cdef int64_t wanted, cells = cut(tiling, CHANNEL, MOST_ROW_CHANNELS)
    for number in range(2, -1, -1):
        wanted = (lanes if number == 2 else TILE_CELLS) // cells
        wanted = max(wanted, windows[number] * axes[number].reach) // axes[number].stride
        cells *= cut(tiling, DEPTH + number, wanted) * min(axes[number].stride, axes[number].length)
    cut(tiling, PLANE, TILE_CELLS // cells)
    shrink_tiles(job, schedule, measure_running)
    cdef const View* view = job.views[SOURCE]
    schedule.loads_boxes = view != NULL and view.make != NULL and has_only_source_view(job)
    schedule.run = run_running_sums
    return 0


cdef bint plan_if_running(const Job* job, Schedule* schedule) noexcept nogil:
    """Plans this loop if the table gives it the job, and gives whether it did."""
    schedule.loop = loop_ahead(RUNNING_UNIT, LANES, job, schedule.allowed.disabled_loops)
    if schedule.loop == NO_LOOP:
        return False
    plan_loop(RUNNING_UNIT, job, schedule)
    return True
