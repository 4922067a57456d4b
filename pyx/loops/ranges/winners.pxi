# The gradient of the maximum or minimum of ranges, and the check of its mask.
#
# Entries are read as float64, in which every index is exact and any other entry stays wrong.

from libc.math cimport floor
from libc.stdint cimport INT64_MIN, int64_t

from core.cells cimport FLOAT64
from core.edges cimport tap_on
from core.job cimport (
    CHANNEL, DEPTH, HEIGHT, MASK, PLANE, SOURCE, WIDTH, Axis, Job, input_pixels, output_pixels,
)
from core.operands cimport NO_MEMORY, Operands, report_fault
from core.schedule cimport Schedule, Task, Tiling, more_scratch
from core.tiles cimport Tile, cells_in, cut, first_tile, next_tile, size_along, start_tiling
from core.windows cimport Span
from loops.ranges.lines cimport Lines, axis_of, start_lines, window_of
from platform.interrupt cimport clear, count_work
from stages.block cimport position_in
from stages.boxes cimport Operand, load_box, operand_of

# From loops/ranges/spreading.pyx: BATCH_OUTPUTS, Spreading, next_batch


cdef inline bint is_one_line(const Lines* lines) noexcept nogil:
    """Whether an index in the plane is simply a place along the lead axis."""
    return not lines.has_others and input_pixels(lines.job) == axis_of(lines, lines.lead).length


cdef bint lies_in_window(const Lines* lines, const int64_t* output, double entry) noexcept nogil:
    """`output` has the window's number along each dimension."""
    cdef const Axis* axis
    cdef int64_t cell, rest
    cdef Span span
    cdef int dim
    if not (0 <= entry < input_pixels(lines.job) and entry == floor(entry)):
        return False
    rest = <int64_t>entry
    for dim in range(WIDTH, PLANE, -1):
        axis = &lines.job.axes[dim - DEPTH]
        cell, rest = rest % axis.length, rest // axis.length
        if axis.listed:
            span = window_of(lines, dim, output[dim])
            if not 0 <= cell - span.first < span.count:
                return False
        elif tap_on(axis, output[dim], cell) == INT64_MIN:
            return False
    return True


cdef bint all_lie_between(
    const double* entries, int64_t count, double first, double stop
) noexcept nogil:
    cdef int64_t at, wrong = 0
    cdef double entry
    for at in range(count):
        entry = entries[at]
        wrong |= (entry != -1) & ((entry < first) | (entry >= stop) | (entry != floor(entry)))
    return not wrong


cdef int64_t first_stray(
    const Lines* lines, const Tile* tile, const double* entries
) noexcept nogil:
    """The position in the tile of the first entry that is not -1 or in its window, or else -1."""
    cdef int64_t depth, height, width, at = 0, stop, channels = size_along(tile, CHANNEL)
    cdef bint is_simple = is_one_line(lines)
    cdef int64_t output[5]
    cdef Span span
    for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
        for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
            for width in range(tile.begin[WIDTH], tile.end[WIDTH]):
                output[DEPTH], output[HEIGHT], output[WIDTH] = depth, height, width
                span, stop = window_of(lines, lines.lead, output[lines.lead]), at + channels
                if is_simple and all_lie_between(
                    entries + at, channels, span.first, span.first + span.count
                ):
                    at = stop
                while at < stop:
                    if entries[at] != -1 and not lies_in_window(lines, output, entries[at]):
                        return at
                    at += 1
    return -1


cdef void check_winners(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Lines* lines = &(<Spreading*>task.scratch).lines
    cdef Operand mask = operand_of(job, operands, MASK)
    cdef double* entries = <double*>more_scratch(task, 16 * BATCH_OUTPUTS)
    cdef int64_t stray, capacity = BATCH_OUTPUTS
    cdef Tiling tiling
    cdef int dim
    if entries == NULL:
        report_fault(operands, NO_MEMORY)
    if entries == NULL or output_pixels(job) == 0:
        return
    start_lines(lines, job, operands)
    start_tiling(&tiling, job, False)
    for dim in range(CHANNEL, PLANE, -1):
        capacity //= cut(&tiling, dim, capacity)
    cdef Tile tile = first_tile(&tiling, task)
    while tile.left:
        load_box(&mask, &tile, <char*>entries, FLOAT64, <char*>(entries + BATCH_OUTPUTS))
        stray = first_stray(lines, &tile, entries)
        if stray >= 0:
            report_fault(operands, position_in(&mask, &tile, stray))
        next_tile(&tiling, &tile)


cdef void add_batch(Spreading* loop, int64_t pixels) noexcept nogil:
    """Adds each loaded value of dy to its winner, if that lies in the tile."""
    cdef const Job* job = loop.lines.job
    cdef int lead = loop.lines.lead, dim
    cdef int64_t channels = size_along(&loop.cells, CHANNEL), length = job.axes[lead - DEPTH].length
    cdef int64_t step = 1, _pixel, channel, index, outer = 0
    for dim in range(lead + 1, CHANNEL):
        step *= job.axes[dim - DEPTH].length
    # The tile has one run of indices for each cell of the axes that are slower than the lead.
    cdef int64_t first = loop.cells.begin[lead] * step, run = size_along(&loop.cells, lead) * step
    cdef bint has_one_run = length * step == input_pixels(job)
    cdef const double* entries = loop.entries
    cdef const double* values = loop.values
    cdef double* sums = loop.sums[0]
    for _pixel in range(pixels):
        for channel in range(channels):
            index = <int64_t>entries[channel]
            if not has_one_run and index >= 0:
                outer, index = index // (length * step), index % (length * step)
            if <size_t>(index - first) < <size_t>run:
                sums[(outer * run + index - first) * channels + channel] += values[channel]
        entries, values = entries + channels, values + channels


cdef void add_winners(Spreading* loop) noexcept nogil:
    cdef Operand dy = operand_of(loop.lines.job, loop.lines.operands, SOURCE)
    cdef Operand mask = operand_of(loop.lines.job, loop.lines.operands, MASK)
    cdef Tile batch = loop.outputs
    clear(loop.sums[0], cells_in(&loop.cells) * sizeof(double))
    batch.end[loop.lines.lead] = batch.begin[loop.lines.lead]
    while next_batch(loop, &batch):
        load_box(&dy, &batch, <char*>loop.values, FLOAT64, loop.spare)
        load_box(&mask, &batch, <char*>loop.entries, FLOAT64, loop.spare)
        add_batch(loop, cells_in(&batch) // size_along(&batch, CHANNEL))
        count_work(&loop.work, cells_in(&batch))
