# The gradient of ranges that share no cell. Nothing is added, so rows go straight into the result.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.bounds cimport Bounds, start_at, stop_at
from core.cells cimport ABSENT, FLOAT64, size_of
from core.job cimport CHANNEL, MASK, SOURCE, TARGET, Job
from core.missing cimport blends_target, may_miss_cells
from core.operations cimport EXTREMUM_BACKWARD
from core.tiles cimport Tile, cells_in, size_along
from loops.ranges.shares cimport shares_operand
from platform.interrupt cimport clear, count_work
from stages.boxes cimport Operand, convert, load_box, operand_of
from stages.missing.results cimport place_in_result

# From loops/ranges/spreading.pyx: Spreading, next_batch
# From loops/ranges/winners.pxi: is_one_line

cdef enum:
    SHORTEST_COPIED_ROW = 8  # cells


cdef bint has_segments(const Spreading* loop) noexcept nogil:
    """Whether no two ranges that reach the tile overlap, and their shares go on unchanged."""
    cdef const Job* job = loop.lines.job
    cdef const Bounds* bounds = loop.lines.bounds
    cdef int64_t at
    if not (bounds.survey.ordered and is_one_line(&loop.lines) and size_of(job.target_type) >= 4):
        return False
    if may_miss_cells(job) or job.weights_type != ABSENT or blends_target(job):
        return False
    for at in range(loop.outputs.begin[loop.lines.lead] + 1, loop.outputs.end[loop.lines.lead]):
        if start_at(bounds, at) < stop_at(bounds, at - 1):
            return False
    return size_along(&loop.cells, CHANNEL) >= SHORTEST_COPIED_ROW


cdef void load_as_results(Spreading* loop, const Operand* values, const Tile* batch) noexcept nogil:
    """Leaves the values in `spare`, in the result's type. As in a sum, -0 becomes 0."""
    cdef int64_t at, count = cells_in(batch)
    load_box(values, batch, <char*>loop.values, FLOAT64, loop.spare)
    for at in range(count):
        loop.values[at] += 0.0
    convert(loop.spare, loop.lines.job.target_type, <char*>loop.values, FLOAT64, count)


cdef inline void put_winners(
    const Spreading* loop, char* rows, int64_t outputs, int64_t size
) noexcept nogil:
    cdef int64_t channels = size_along(&loop.cells, CHANNEL), _output, channel, row
    cdef int64_t first = loop.cells.begin[loop.lines.lead]
    cdef size_t length = size_along(&loop.cells, loop.lines.lead)
    cdef const double* entries = loop.entries
    cdef const char* values = loop.spare
    for _output in range(outputs):
        for channel in range(channels):
            row = <int64_t>entries[channel] - first
            if <size_t>row < length:
                memcpy(rows + (row * channels + channel) * size, values + channel * size, size)
        entries, values = entries + channels, values + channels * size


cdef void copy_shares(const Spreading* loop, char* rows, const Tile* batch) noexcept nogil:
    cdef int lead = loop.lines.lead
    cdef int64_t size = size_along(batch, CHANNEL) * size_of(loop.lines.job.target_type)
    cdef int64_t output, row, first = loop.cells.begin[lead], stop = loop.cells.end[lead]
    cdef const char* shares = loop.spare
    for output in range(batch.begin[lead], batch.end[lead]):
        for row in range(
            max(start_at(loop.lines.bounds, output), first),
            min(stop_at(loop.lines.bounds, output), stop),
        ):
            memcpy(rows + (row - first) * size, shares, size)
        shares += size


cdef bint write_segments(Spreading* loop, char* all_shares) noexcept nogil:
    """Writes the tile's gradient. Gives False, and does nothing, if it needs sums."""
    cdef const Job* job = loop.lines.job
    cdef char* rows = place_in_result(job, loop.lines.operands, TARGET, &loop.cells)
    if rows == NULL or not has_segments(loop):
        return False
    cdef Operand dy = operand_of(job, loop.lines.operands, SOURCE)
    cdef Operand mask = operand_of(job, loop.lines.operands, MASK)
    cdef Tile batch = loop.outputs
    cdef int lead = loop.lines.lead
    if job.operation != EXTREMUM_BACKWARD:
        dy = shares_operand(job, all_shares)
    clear(rows, cells_in(&loop.cells) * size_of(job.target_type))
    batch.end[lead] = batch.begin[lead]
    while next_batch(loop, &batch):
        if job.operation == EXTREMUM_BACKWARD:
            load_box(&mask, &batch, <char*>loop.entries, FLOAT64, loop.spare)
        load_as_results(loop, &dy, &batch)
        if job.operation != EXTREMUM_BACKWARD:
            copy_shares(loop, rows, &batch)
        elif job.target_type == FLOAT64:
            put_winners(loop, rows, size_along(&batch, lead), 8)
        else:
            put_winners(loop, rows, size_along(&batch, lead), 4)
    count_work(&loop.work, cells_in(&loop.cells))
    return True
