# While the direct loop works on a tile, it prefetches the next one, a little with each vector.
#
# Memory is slow to serve short rows column after column, so whole rows are asked for in order.
# Parts of rows lie on separate pages, and there the loop's own order does better.

from libc.stdint cimport int64_t

from core.cells cimport size_of
from core.choice.selection cimport SEPARABLE
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job
from core.operands cimport Operands
from core.schedule cimport Schedule, Tiling
from core.tiles cimport Tile, rows_in, size_along, tile_offset
from core.windows cimport Span, ceil_div, cells_under
from platform.compiler cimport prefetch
from simd.vector cimport CELL_BYTES

cdef enum:
    # Long rows that are read side by side are each prefetched as a stream, this many bytes ahead.
    STREAM_LEAD = 512
    LONG_ROW = 4096


# A stream of prefetches, which look_ahead advances by one step.
cdef struct Lookahead:
    const char* next
    int64_t rate  # bytes per step


cdef inline void look_ahead(Lookahead* ahead) noexcept nogil:
    prefetch(ahead.next)
    ahead.next += ahead.rate


cdef inline Lookahead down_column(const char* top, int64_t pitch, int64_t rows) noexcept nogil:
    """Gives a stream down the same column, which starts `rows` further down."""
    return Lookahead(top + rows * pitch, pitch)


cdef inline bint has_whole_rows(const Tiling* tiling) noexcept nogil:
    return tiling.parts[WIDTH] == tiling.parts[CHANNEL] == 1


cdef inline bint has_wide_gaps(const Job* job) noexcept nogil:
    """Whether over a third of the memory from row to row is unused, as in a narrow crop."""
    return 2 * job.pitches[HEIGHT] > 3 * job.axes[2].length * job.inner


cdef inline int64_t stream_lead(const Job* job) noexcept nogil:
    """Gives how many bytes ahead of a load to prefetch.

    Short rows with gaps between them are no stream, so their lead is some windows further down.
    """
    cdef int64_t row_bytes = job.axes[2].length * job.inner * CELL_BYTES
    if row_bytes >= LONG_ROW or not has_wide_gaps(job):
        return STREAM_LEAD
    cdef int64_t rows = (2 * STREAM_LEAD // row_bytes + 1) * job.axes[1].stride
    return rows * job.pitches[HEIGHT] * CELL_BYTES


cdef Lookahead next_cells(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* tile,
    int64_t vectors,
) noexcept nogil:
    """Gives a stream over the input rows after the tile's, or one that stands still if that would
    not help.

    It takes one step for each row that a vector of windows reads. A row has `vectors` of those.
    """
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t pitch = job.pitches[HEIGHT] * CELL_BYTES
    cdef int64_t last = (tile.end[PLANE] - 1) * job.pitches[PLANE]
    cdef int64_t rows = size_along(tile, PLANE), steps = vectors
    cdef Span under
    cdef int axis
    if has_wide_gaps(job):
        return Lookahead(operands.source, 0)  # it would mostly fetch what lies between the rows
    if (
        not has_whole_rows(&schedule.tiling)
        or (pitch >= LONG_ROW and axes[1].reach <= axes[1].stride)
    ):
        return Lookahead(operands.source, 0)
    for axis in range(2):
        under = cells_under(&axes[axis], tile.begin[DEPTH + axis], tile.end[DEPTH + axis])
        last += (under.first + under.count - 1) * job.pitches[DEPTH + axis]
        if schedule.tiling.parts[DEPTH + axis] == 1:
            rows *= axes[axis].length
        else:
            rows *= min(size_along(tile, DEPTH + axis) * axes[axis].stride, under.count)
    if schedule.loop == SEPARABLE:
        steps *= size_along(tile, PLANE) * max(under.count, 1)
    else:
        steps *= rows_in(tile) * axes[0].reach * axes[1].reach
    return Lookahead(operands.source + last * CELL_BYTES + pitch, ceil_div(rows * pitch, steps))


cdef Lookahead next_results(
    const Job* job, const Tiling* tiling, const Operands* operands, const Tile* tile,
    int64_t vectors, bint buffered,
) noexcept nogil:
    """Gives a stream over the next tile's results, with one step for each vector.

    Buffered results are written late, so for those it covers this tile's own.
    """
    cdef int64_t size = size_of(job.target_type)
    cdef int64_t row_bytes = size_along(tile, WIDTH) * size_along(tile, CHANNEL) * size
    cdef const char* first = operands.target + tile_offset(tiling, tile) * size
    if not buffered:
        first += rows_in(tile) * row_bytes if has_whole_rows(tiling) else STREAM_LEAD
    return Lookahead(first, ceil_div(row_bytes, vectors))
