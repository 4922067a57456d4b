"""Pyramids and area pooling, a row at a time, depth first.

A row of a level is made from the rows under it, which are made on demand and written out on the
way. So the source is read once, each level keeps only a row, and the next gets its exact totals in
place of its rounded results. Rows are added up first, across the lanes, which leaves few cells for
the windows along a row.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport size_of
from core.job cimport CHANNEL, DEPTH, HEIGHT, SOURCE, WHERE, WIDTH, Buffers, Job, Task
from core.missing cimport bits_of
from core.operations cimport AVERAGE, EXTREMUM, SUM
from core.pyramid cimport (
    LevelAxis, Pyramid, first_under, stop_before, units_inside, window_start,
)
from core.tiles cimport Tile, cut, first_tile, narrow_to, next_tile, size_along, start_tiling
from loops.area.source cimport load_row
from loops.area.work cimport (
    CELLS, COUNTS, ROW, Row, Work, as_number, carve_work, find_plane, from_cell, row_in, widened,
)
from platform.compiler cimport PREFETCH_BYTES
from platform.interrupt cimport count_work
from stages.boxes cimport operand_of
from stages.missing.marking cimport screen_for

# From loops/area/results.pxi: write_row

include "loops/area/results.pxi"

cdef extern from "loops/area/rows.h" nogil:
    int addend_type "pp_addend_type"(int type, int total_type)
    ctypedef struct Addends "pp_addends":
        const void* cells[2]
        int64_t weights[2]
        double scale
        int64_t count, ahead
        bint starts, pairs
    void pp_add_rows(void* totals, const Addends* rows, int type)
    void pp_keep_greater(
        void* totals, const void* cells, int type, int64_t count, int sign, bint starts
    )

cdef extern from "loops/area/windows.h" nogil:
    ctypedef struct RowWindows "pp_row_windows":
        int64_t outputs, channels, window_units, cell_units, offset_units
        bint weighs
    void pp_add_windows(void* totals, const void* cells, int type, RowWindows row)
    void pp_keep_greatest(void* totals, const void* cells, int type, RowWindows row)

cdef enum:
    MOST_CHANNELS = ROW // 4
    CELLS_PER_TILE = 64 * 1024  # of the source


cdef inline bint adds_pairs(const Work* work, int number, const Tile* row) noexcept nogil:
    """Whether the rows under one are halved as they are added up, which saves a pass."""
    cdef const LevelAxis* axes = &work.pyramid.levels[number].axes[0]
    return (
        axes[2].window_units == 2 and size_along(row, CHANNEL) == 1
        and axes[0].cell_units == axes[1].cell_units == axes[2].cell_units == 1
        and work.pyramid.job.operation != EXTREMUM
    )


cdef inline Addends one_row(int64_t count, bint starts, bint pairs) noexcept nogil:
    cdef Addends rows
    rows.cells[1], rows.weights[0], rows.weights[1], rows.scale, rows.ahead = NULL, 1, 1, 1, 0
    rows.count, rows.starts, rows.pairs = count, starts, pairs
    return rows


cdef inline void combine(
    const Work* work, int quantity, Row totals, Row cells, Addends* rows
) noexcept nogil:
    cdef bint compares = quantity == CELLS and work.pyramid.job.operation == EXTREMUM
    cdef int type = totals.type if compares else addend_type(cells.type, totals.type)
    rows.cells[0] = widened(cells, type, rows.count, work.spare[0])
    if compares:
        pp_keep_greater(totals.cells, rows.cells[0], type, rows.count, <int>rows.scale, rows.starts)
    else:
        pp_add_rows(totals.cells, rows, type)


cdef inline Row totals_for(const Work* work, int number, int quantity, int64_t pair) noexcept nogil:
    """The columns or, unless `pair` is -1, the level's row from that cell."""
    if pair < 0:
        return work.levels[number].columns[quantity]
    return from_cell(work.levels[number].rows[quantity], pair)


cdef void add_row_below(
    const Work* work, int number, int64_t count, int64_t weight, bint starts, int64_t pair
) noexcept nogil:
    cdef Addends rows = one_row(count, starts, pair >= 0)
    cdef int quantity
    for quantity in range(work.quantities):
        rows.weights[0] = 1 if quantity == COUNTS else weight
        rows.scale = work.levels[number].step_scale if quantity == CELLS else 1
        combine(
            work, quantity, totals_for(work, number, quantity, pair),
            work.levels[number - 1].rows[quantity], &rows,
        )


cdef inline bint adds_in_place(const Work* work, int64_t pair) noexcept nogil:
    cdef int type = work.source.operand.type
    return (
        work.quantities == 1 and work.source.has_dense_rows
        and work.pyramid.job.operation != EXTREMUM
        and addend_type(as_number(type), totals_for(work, 1, CELLS, pair).type) == type
    )


cdef void add_source_rows(Work* work, const Tile* row, Tile* below, int64_t pair) noexcept nogil:
    """Where they lie, two at a time."""
    cdef const LevelAxis* axes = &work.pyramid.levels[1].axes[0]
    cdef int64_t count = size_along(below, WIDTH) * size_along(below, CHANNEL)
    cdef Addends rows = one_row(count, True, pair >= 0)
    cdef char* totals = totals_for(work, 1, CELLS, pair).cells
    cdef int64_t slice = row.begin[DEPTH], line = row.begin[HEIGHT], depth, height
    cdef int held = 0
    rows.scale, rows.ahead = work.levels[1].step_scale, work.ahead
    for depth in range(first_under(&axes[0], slice), stop_before(&axes[0], slice + 1)):
        for height in range(first_under(&axes[1], line), stop_before(&axes[1], line + 1)):
            below.begin[DEPTH], below.begin[HEIGHT] = depth, height
            rows.cells[held] = row_in(&work.source, below)
            rows.weights[held] = (
                units_inside(&axes[0], slice, depth) * units_inside(&axes[1], line, height)
            )
            held = not held
            if not held:
                pp_add_rows(totals, &rows, work.source.operand.type)
                rows.starts = False
            count_work(&work.since_checkpoint, count + 64)
    if held:
        rows.cells[1], rows.weights[1] = NULL, 1
        pp_add_rows(totals, &rows, work.source.operand.type)


cdef void pool_windows(
    const Work* work, int quantity, Row totals, const char* cells, RowWindows windows
) noexcept nogil:
    if quantity == CELLS and work.pyramid.job.operation == EXTREMUM:
        pp_keep_greatest(totals.cells, cells, totals.type, windows)
    else:
        pp_add_windows(totals.cells, cells, totals.type, windows)


cdef void pool_columns(
    const Work* work, int number, int64_t first, int64_t outputs, const Tile* below, int64_t at
) noexcept nogil:
    """Into the row from its cell `at`. The columns may hold only a part of the last window."""
    cdef const LevelAxis* axis = &work.pyramid.levels[number].axes[2]
    cdef int64_t channels = size_along(below, CHANNEL), unit = axis.cell_units
    cdef int64_t begin = below.begin[WIDTH] * unit, last = window_start(axis, first + outputs - 1)
    cdef int64_t start = max(last, begin)
    cdef int64_t length = min(last + axis.window_units, below.end[WIDTH] * unit) - start
    cdef bint continues = last < begin
    cdef int quantity
    cdef Row totals, part
    cdef Addends pixel = one_row(channels, False, False)
    cdef const char* cells
    cdef RowWindows whole = RowWindows(
        outputs - 1, channels, axis.window_units, unit, window_start(axis, first) - begin, True
    )
    cdef RowWindows rest = RowWindows(1, channels, length, unit, (start - begin) % unit, True)
    for quantity in range(work.quantities):
        totals = from_cell(work.levels[number].rows[quantity], at)
        cells = widened(
            work.levels[number].columns[quantity], totals.type,
            size_along(below, WIDTH) * channels, work.spare[1],
        )
        whole.weighs = rest.weighs = quantity != COUNTS
        pool_windows(work, quantity, totals, cells, whole)
        cells += (start - begin) // unit * channels * size_of(totals.type)
        totals = from_cell(totals, whole.outputs * channels)
        part = Row(work.spare[2], totals.type) if continues else totals
        pool_windows(work, quantity, part, cells, rest)
        if continues:
            combine(work, quantity, totals, part, &pixel)


cdef void pool_row(Work* work, int number, const Tile* row) noexcept nogil:
    """Leaves the totals in the level's rows. Those below are taken in pieces that fit theirs."""
    cdef const LevelAxis* axes = &work.pyramid.levels[number].axes[0]
    cdef int64_t channels = size_along(row, CHANNEL), batch = work.levels[number].batch
    cdef int64_t first = row.begin[WIDTH], outputs, stop, at, pair
    cdef bint pairs = adds_pairs(work, number, row)
    cdef Tile below = row[0]
    while first < row.end[WIDTH]:
        outputs, at = min(batch, row.end[WIDTH] - first), (first - row.begin[WIDTH]) * channels
        pair, stop = at if pairs else -1, stop_before(&axes[2], first + outputs)
        below.end[WIDTH] = first_under(&axes[2], first)
        while below.end[WIDTH] < stop:
            below.begin[WIDTH] = below.end[WIDTH]
            below.end[WIDTH] = min(below.begin[WIDTH] + work.pixels, stop)
            if number == 1 and adds_in_place(work, pair):
                add_source_rows(work, row, &below, pair)
            else:
                add_rows_under(work, number, row, &below, pair)
            if not pairs:
                pool_columns(work, number, first, outputs, &below, at)
        first += outputs
    write_row(work, number, row)


cdef inline int64_t outputs_within(const LevelAxis* axis, int64_t cells) noexcept nogil:
    """How many windows lie within so many cells, wherever they start; but at least one."""
    return max((cells - (axis.cell_units > 1)) * axis.cell_units // axis.window_units, 1)


cdef inline void add_rows_under(
    Work* work, int number, const Tile* row, Tile* below, int64_t pair
) noexcept nogil:
    cdef const LevelAxis* axes = &work.pyramid.levels[number].axes[0]
    cdef int64_t count = size_along(below, WIDTH) * size_along(below, CHANNEL), depth, height
    cdef int64_t slice = row.begin[DEPTH], line = row.begin[HEIGHT]
    cdef bint starts = True
    for depth in range(first_under(&axes[0], slice), stop_before(&axes[0], slice + 1)):
        for height in range(first_under(&axes[1], line), stop_before(&axes[1], line + 1)):
            narrow_to(below, DEPTH, depth)
            narrow_to(below, HEIGHT, height)
            if number > 1:
                pool_row(work, number - 1, below)
            else:
                load_row(work, below)
            add_row_below(
                work, number, count,
                units_inside(&axes[0], slice, depth) * units_inside(&axes[1], line, height), starts,
                pair,
            )
            starts = False


cdef void start_work(Work* work, const Pyramid* pyramid, const Buffers* buffers) noexcept nogil:
    cdef const Job* job = &pyramid.job
    cdef int number, type = as_number(job.cell_type)
    carve_work(work, pyramid, (<uintptr_t>(work + 1) + 63) // 64 * 64)
    work.buffers, work.since_checkpoint, work.stand_in = buffers, 0, 0
    work.source.operand = operand_of(job, buffers, SOURCE)
    work.where.operand = operand_of(job, buffers, WHERE)
    work.test = screen_for(&job.options, type)
    if job.operation == EXTREMUM:
        work.stand_in = bits_of(INFINITY if job.options.minimum else -INFINITY, type)
    for number in range(1, pyramid.depth + 1):
        work.levels[number].target.operand = pyramid.levels[number].target
        work.levels[number].target.operand.cells = buffers.targets[2 * number - 2]


cdef void start_tile(Work* work, const Tile* tile) noexcept nogil:
    cdef const LevelAxis* rows = &work.pyramid.levels[1].axes[1]
    cdef int number
    work.pixels = ROW // size_along(tile, CHANNEL)
    find_plane(&work.source, tile)
    find_plane(&work.where, tile)
    work.ahead = PREFETCH_BYTES
    if rows.length > 1:
        work.ahead = work.source.height * min(max(rows.window_units // rows.cell_units, 1), 4)
    for number in range(1, work.pyramid.depth + 1):
        find_plane(&work.levels[number].target, tile)
        work.levels[number].batch = outputs_within(
            &work.pyramid.levels[number].axes[2], work.pixels
        )


cdef void pool_tiles(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef Work* work = <Work*>task.scratch
    cdef Tile row, tile = first_tile(&job.tiling, task)
    cdef int64_t height
    start_work(work, <const Pyramid*>job, buffers)
    while tile.left:
        start_tile(work, &tile)
        row = tile
        for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
            narrow_to(&row, HEIGHT, height)
            pool_row(work, work.pyramid.depth, &row)
        next_tile(&job.tiling, &tile)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    """Its tiles are rows of the last level, each over about one full row of the source."""
    cdef Pyramid* pyramid = <Pyramid*>opaque
    cdef Job* job = &pyramid.job
    cdef Work work
    cdef double cells = <double>job.outer * job.inner, shrinking = 1
    cdef int axis
    if job.operation not in (AVERAGE, SUM, EXTREMUM):
        return False
    for axis in range(3):
        job.axes[axis].outputs = pyramid.levels[pyramid.depth].axes[axis].outputs
        cells *= max(job.axes[axis].length, job.axes[axis].outputs)
        shrinking *= <double>job.axes[axis].length / job.axes[axis].outputs
    start_tiling(job, False)
    cdef int64_t channels = cut(&job.tiling, CHANNEL, MOST_CHANNELS), pixels = ROW // channels
    cdef double across = max(<double>job.axes[2].length / job.axes[2].outputs, 1)
    pixels = cut(&job.tiling, WIDTH, <int64_t>(pixels / across))
    cut(&job.tiling, HEIGHT, <int64_t>(CELLS_PER_TILE / (pixels * channels * max(shrinking, 1))))
    job.run, job.scratch_bytes = pool_tiles, carve_work(&work, pyramid, sizeof(Work) + 64)
    job.work = <int64_t>min(cells * max(size_of(job.cell_type), 2) * work.quantities, 1e18)
    return True
