"""The loop `spreading`: the gradients of ranges.

A tile is a run of places along the lead axis, with all cells of the other axes and some channels.
It adds up, in float64 and in the order of the outputs, what the windows that reach it hand on. No
other tile writes its cells, so the result is the same on any number of threads.
"""

from libc.stdint cimport int64_t, uintptr_t

from core.bounds cimport Bounds, Survey, bound_at, lead_axis, start_at, stop_at
from core.cells cimport ABSENT, FLOAT64
from core.choice.selection cimport SPREADING
from core.edges cimport cell_at, cells_before
from core.geometry cimport passes_through
from core.job cimport CHANNEL, DEPTH, PLANE, TARGET, WIDTH, X, Axis, Job, View, input_pixels
from core.missing cimport blends_target, may_miss_cells
from core.operands cimport NO_MEMORY, Operands, report_fault
from core.operations cimport EXTREMUM_BACKWARD
from core.schedule cimport ZEROED_BYTES, Schedule, Task, Tiling, inner_task, more_scratch
from core.tiles cimport (
    Tile, allocate_from, cells_in, cut, first_tile, next_tile, size_along, start_tiling,
)
from core.windows cimport Span
from loops.ranges.lines cimport Lines, axis_of, cells_inside, cells_outside, start_lines, window_of
from loops.ranges.shares cimport shares_operand
from platform.interrupt cimport clear, count_work
from stages.boxes cimport Operand, convert, load_box, operand_of
from stages.missing.loading cimport CELL_WEIGHTS, PRESENCE, Loader, load_cells, start_loader
from stages.missing.marking cimport replace_where
from stages.missing.results cimport place_in_result, store_result
from stages.missing.weighing cimport weigh_cells

# From loops/ranges/winners.pxi: add_winners, check_winners
# From loops/ranges/segments.pxi: write_segments

cdef enum:
    TILE_CELLS = 4096
    MOST_CHANNELS = 512
    BATCH_OUTPUTS = 2048
    # A range adds its share to the nodes of a tree, each of which stands for FAN_OUT below it.
    FAN_OUT = 16
    LONGEST_DIRECT = 64  # a shorter range adds it to each cell

cdef struct Spreading:
    Lines lines
    Loader loader
    View on_demand  # which the loader insists on
    Tile cells  # the tile
    Tile outputs  # all those that may reach it
    int64_t batch  # how many of their places along the lead axis are loaded at once
    double* sums[2]  # the second is for the next step
    double* values  # a batch of dy or of its shares
    double* entries  # a batch of the mask
    char* spare
    int64_t work

include "loops/ranges/winners.pxi"
include "loops/ranges/segments.pxi"


cdef int64_t count_below(const Bounds* bounds, const char* ends, int64_t limit) noexcept nogil:
    """How many of the starts or the stops of ordered ranges are less than `limit`."""
    cdef int64_t low = 0, high = bounds.count, middle
    while low < high:
        middle = (low + high) // 2
        if bound_at(ends, bounds.type, middle) < limit:
            low = middle + 1
        else:
            high = middle
    return low


cdef void enter_tile(Spreading* loop, const Tile* tile) noexcept nogil:
    cdef const Bounds* bounds = loop.lines.bounds
    cdef int dim, lead = loop.lines.lead
    loop.cells = loop.outputs = tile[0]
    for dim in range(DEPTH, CHANNEL):
        loop.outputs.begin[dim], loop.outputs.end[dim] = 0, axis_of(&loop.lines, dim).outputs
    if bounds.survey.ordered:
        loop.outputs.begin[lead] = count_below(bounds, bounds.stops, tile.begin[lead] + 1)
        loop.outputs.end[lead] = count_below(bounds, bounds.starts, tile.end[lead])


cdef uintptr_t allocate_tile(Spreading* loop, uintptr_t scratch) noexcept nogil:
    cdef int64_t row = size_along(&loop.cells, CHANNEL), outputs = row
    cdef int dim, lead = loop.lines.lead
    for dim in range(DEPTH, CHANNEL):
        if dim != lead:
            row *= max(size_along(&loop.cells, dim), size_along(&loop.outputs, dim))
            outputs *= size_along(&loop.outputs, dim)
    cdef int64_t cells = row * size_along(&loop.cells, lead)
    loop.batch = max(BATCH_OUTPUTS // max(outputs, 1), 1)
    loop.sums[0] = <double*>allocate_from(&scratch, 8 * cells)
    loop.sums[1] = <double*>allocate_from(&scratch, 8 * cells)
    loop.values = <double*>allocate_from(&scratch, 8 * loop.batch * outputs)
    loop.entries = <double*>allocate_from(&scratch, 8 * loop.batch * outputs)
    loop.spare = <char*>allocate_from(&scratch, 8 * max(loop.batch * outputs, cells))
    return scratch


cdef bint next_batch(const Spreading* loop, Tile* batch) noexcept nogil:
    """Moves on to the next outputs of which some reach the tile, or gives False if none do."""
    cdef const Bounds* bounds = loop.lines.bounds
    cdef int lead = loop.lines.lead
    cdef int64_t at = batch.end[lead], end = loop.outputs.end[lead]
    cdef int64_t first = loop.cells.begin[lead], stop = loop.cells.end[lead]
    while at < end and (stop_at(bounds, at) <= first or start_at(bounds, at) >= stop):
        at += 1
    batch.begin[lead], batch.end[lead] = at, min(at + loop.batch, end)
    while batch.end[lead] > at + 1 and (
        stop_at(bounds, batch.end[lead] - 1) <= first
        or start_at(bounds, batch.end[lead] - 1) >= stop
    ):
        batch.end[lead] -= 1
    return at < end and cells_in(batch) > 0


cdef inline void add_row(double* target, const double* row, int64_t width) noexcept nogil:
    cdef int64_t at
    for at in range(width):
        target[at] += row[at]


cdef void add_to_rows(double* rows, int64_t count, const double* row, int64_t width) noexcept nogil:
    cdef double share = row[0]
    cdef int64_t at
    if width == 1:
        for at in range(count):
            rows[at] += share
    for at in range(count if width > 1 else 0):
        add_row(rows + at * width, row, width)


cdef void add_to_range(
    double* rows, double* above, int64_t length, int64_t first, int64_t stop, const double* row,
    int64_t width,
) noexcept nogil:
    """Adds a row of shares to a range of `length` rows, mostly by way of the levels `above`."""
    cdef int64_t inner, outer
    while stop - first > LONGEST_DIRECT:
        inner, outer, length = (first + FAN_OUT - 1) // FAN_OUT, stop // FAN_OUT, length // FAN_OUT
        add_to_rows(rows + first * width, inner * FAN_OUT - first, row, width)
        add_to_rows(rows + outer * FAN_OUT * width, stop - outer * FAN_OUT, row, width)
        rows, above, first, stop = above, above + length * width, inner, outer
    add_to_rows(rows + first * width, stop - first, row, width)


cdef void hand_down(double* rows, double* above, int64_t length, int64_t width) noexcept nogil:
    """Adds what each node of the tree has got to the rows below it."""
    cdef int64_t node, nodes = length // FAN_OUT
    if length <= LONGEST_DIRECT:
        return
    hand_down(above, above + nodes * width, nodes, width)
    for node in range(nodes):
        add_to_rows(rows + node * FAN_OUT * width, FAN_OUT, above + node * width, width)


cdef void spread_along_lead(Spreading* loop, const Operand* shares) noexcept nogil:
    """Writes sums[0], which has the tile's cells along the lead axis and outputs along the others.

    The upper levels of the tree lie in sums[1], where each line has as much room.
    """
    cdef int lead = loop.lines.lead
    cdef Tile batch = loop.outputs
    cdef int64_t lines = cells_outside(&batch, lead), width = cells_inside(&batch, lead)
    cdef int64_t begin = loop.cells.begin[lead], length = size_along(&loop.cells, lead)
    cdef int64_t line, output, first, stop, pitch = length * width
    cdef bint has_tree = min(loop.lines.bounds.survey.longest, length) > LONGEST_DIRECT
    cdef const double* row
    clear(loop.sums[0], lines * pitch * sizeof(double))
    for line in range(lines if has_tree else 0):
        clear(loop.sums[1] + line * pitch, pitch // (FAN_OUT - 1) * sizeof(double))
    batch.end[lead] = batch.begin[lead]
    while next_batch(loop, &batch):
        load_box(shares, &batch, <char*>loop.values, FLOAT64, NULL)
        row = loop.values
        for line in range(lines):
            for output in range(batch.begin[lead], batch.end[lead]):
                first = max(start_at(loop.lines.bounds, output) - begin, 0)
                stop = min(stop_at(loop.lines.bounds, output) - begin, length)
                if first < stop:
                    add_to_range(
                        loop.sums[0] + line * pitch, loop.sums[1] + line * pitch, length, first,
                        stop, row, width,
                    )
                row += width
        count_work(&loop.work, LONGEST_DIRECT * cells_in(&batch))
    for line in range(lines if has_tree and width else 0):
        hand_down(loop.sums[0] + line * pitch, loop.sums[1] + line * pitch, length, width)


cdef void spread_across(Spreading* loop, Tile* box, int dim) noexcept nogil:
    """Hands the sums of a box on from the outputs of another axis to its cells, tap by tap."""
    cdef const Axis* axis = &loop.lines.job.axes[dim - DEPTH]
    cdef int64_t lines = cells_outside(box, dim), width = cells_inside(box, dim)
    cdef int64_t before = cells_before(loop.lines.job, dim - DEPTH), output, tap, cell, line, at
    cdef const double* row
    cdef double* target
    cdef double weight
    cdef Span span
    clear(loop.sums[1], lines * axis.length * width * sizeof(double))
    for output in range(axis.outputs):
        span = window_of(&loop.lines, dim, output)
        for tap in range(span.count):
            cell = cell_at(axis, span.first + tap * axis.dilation - before)
            weight = 1 if axis.weights == NULL else axis.weights.values[span.tap + tap]
            for line in range(lines if cell >= 0 and weight != 0 else 0):
                row = loop.sums[0] + (line * axis.outputs + output) * width
                target = loop.sums[1] + (line * axis.length + cell) * width
                for at in range(width):
                    target[at] += weight * row[at]
            count_work(&loop.work, lines * width)
    box.end[dim] = axis.length
    loop.sums[0], loop.sums[1] = loop.sums[1], loop.sums[0]


cdef void leave_out_missing(Spreading* loop) noexcept nogil:
    """Multiplies the sums by any weights of the cells, and takes them from the missing cells."""
    cdef const Job* job = loop.lines.job
    cdef int64_t count = cells_in(&loop.cells)
    cdef Tile box = loop.cells
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        box.begin[dim] += cells_before(job, dim - DEPTH)
        box.end[dim] += cells_before(job, dim - DEPTH)
    if job.weights_type != ABSENT:
        loop.loader.loading = CELL_WEIGHTS
        load_cells(&loop.loader, &box, <char*>loop.sums[1])
        weigh_cells(
            loop.sums[1], False, <char*>loop.sums[1], FLOAT64, <char*>loop.sums[0], FLOAT64, count,
            1,
        )
        loop.sums[0], loop.sums[1] = loop.sums[1], loop.sums[0]
    elif may_miss_cells(job):
        loop.loader.loading = PRESENCE
        load_cells(&loop.loader, &box, loop.spare)
        replace_where(<char*>loop.sums[0], FLOAT64, loop.spare, False, count, 0)


cdef void add_shares(Spreading* loop, char* all_shares) noexcept nogil:
    cdef Operand shares = shares_operand(loop.lines.job, all_shares)
    cdef Tile box = loop.outputs
    cdef int dim, lead = loop.lines.lead
    spread_along_lead(loop, &shares)
    box.begin[lead], box.end[lead] = loop.cells.begin[lead], loop.cells.end[lead]
    for dim in range(WIDTH, PLANE, -1):
        if dim != lead and not passes_through(&loop.lines.job.axes[dim - DEPTH]):
            spread_across(loop, &box, dim)
    leave_out_missing(loop)


cdef void store_sums(Spreading* loop) noexcept nogil:
    cdef const Job* job = loop.lines.job
    cdef Operand target = operand_of(job, loop.lines.operands, TARGET)
    cdef double keep = job.options.blend.keep, scale = job.options.blend.scale
    cdef int64_t at, count = cells_in(&loop.cells)
    cdef double* sums = loop.sums[0]
    if keep != 0:
        load_box(&target, &loop.cells, <char*>loop.sums[1], FLOAT64, loop.spare)
    for at in range(count if blends_target(job) else 0):
        sums[at] = scale * sums[at] + (keep * loop.sums[1][at] if keep != 0 else 0)
    cdef char* dense = place_in_result(job, loop.lines.operands, TARGET, &loop.cells)
    if dense == NULL:
        dense = loop.spare
    convert(dense, target.type, <char*>sums, FLOAT64, count)
    store_result(job, loop.lines.operands, TARGET, &loop.cells, dense)


cdef void cut_cells(Tiling* tiling, const Lines* lines) noexcept nogil:
    """Cuts tiles that are long enough for each range to be looked at only a few times."""
    cdef const Survey* survey = &lines.bounds.survey
    cdef double length = axis_of(lines, lines.lead).length, count = lines.bounds.count
    cdef double reach = 8 * survey.cells if survey.ordered else length * count / 4
    cdef int64_t rows = <int64_t>(reach / (length + count)) + 1, others = 1
    cdef int dim
    start_tiling(tiling, lines.job, True)
    for dim in range(DEPTH, CHANNEL):
        if dim != lines.lead:
            others *= cut(tiling, dim, tiling.extent[dim])
    cdef int64_t channels = min(max(16 * TILE_CELLS // (rows * others), 8), <int64_t>MOST_CHANNELS)
    channels = cut(tiling, CHANNEL, channels)
    cut(tiling, lines.lead, max(rows, TILE_CELLS // (channels * others)))


cdef void run_spreading(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Spreading* loop = <Spreading*>task.scratch
    cdef Task loader_task = inner_task(task, 1)
    cdef char* shares = NULL if job.operation == EXTREMUM_BACKWARD else task.shared + ZEROED_BYTES
    cdef char* scratch
    cdef Tiling tiling
    start_lines(&loop.lines, job, operands)
    start_loader(&loop.loader, job, operands, X, &loader_task, &loop.on_demand)
    cut_cells(&tiling, &loop.lines)
    cdef Tile tile = first_tile(&tiling, task)
    loop.work = 0
    while tile.left:
        enter_tile(loop, &tile)
        scratch = more_scratch(task, allocate_tile(loop, 0))
        if scratch == NULL:
            report_fault(operands, NO_MEMORY)
            return
        allocate_tile(loop, <uintptr_t>scratch)
        if not write_segments(loop, shares):
            if job.operation == EXTREMUM_BACKWARD:
                add_winners(loop)
            else:
                add_shares(loop, shares)
            store_sums(loop)
        next_tile(&tiling, &tile)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """For a sum or a mean, the schedule already has the loop that writes the shares."""
    if job.operation == EXTREMUM_BACKWARD:
        schedule.check = check_winners
    else:
        schedule.before_run = schedule.run
    schedule.loop, schedule.run, schedule.tiling.count = SPREADING, run_spreading, schedule.work
    schedule.scratch_bytes = max(schedule.scratch_bytes, <int64_t>sizeof(Spreading))
    schedule.more_bytes = 24 * max(input_pixels(job) // job.axes[lead_axis(job)].length, TILE_CELLS)
    return True


include "core/choice/entry.pxi"
