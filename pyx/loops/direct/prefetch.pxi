# While the direct loop works on a tile, it prefetches the next one, a little with each vector.
#
# Memory is slow to serve short rows column after column, so whole rows are asked for in order.
# Parts of rows lie on separate pages, and there the loop's own order does better.

from libc.stdint cimport int64_t

from core.cells cimport size_of
from core.job cimport CHANNEL, DEPTH, PLANE, WIDTH, Axis, Buffers, Job, Tiling
from core.selection cimport SEPARABLE
from core.tiles cimport Tile, rows_in, size_along, tile_offset
from core.windows cimport Span, ceil_div, cells_under
from platform.compiler cimport prefetch
from simd.vector cimport cell_bytes

cdef enum:
    # Long rows that are read side by side are each prefetched as a stream, this many bytes ahead.
    STREAM_LEAD = 512
    LONG_ROW = 4096


cdef struct Lookahead:
    const char* next
    int64_t rate  # bytes per step


cdef inline void look_ahead(Lookahead* ahead) noexcept nogil:
    prefetch(ahead.next)
    ahead.next += ahead.rate


cdef inline Lookahead down_column(const char* top, int64_t pitch, int64_t rows) noexcept nogil:
    """The same column, `rows` further down."""
    return Lookahead(top + rows * pitch, pitch)


cdef inline bint has_whole_rows(const Tiling* tiling) noexcept nogil:
    return tiling.parts[WIDTH] == tiling.parts[CHANNEL] == 1


cdef Lookahead next_cells(
    const Job* job, const Buffers* buffers, const Tile* tile, int64_t vectors
) noexcept nogil:
    """The rows after the tile's, in one step for each row that its `vectors` of windows read."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t pitch = axes[2].length * job.inner * cell_bytes(job.source_type)
    cdef int64_t last = tile.end[PLANE] - 1, rows = size_along(tile, PLANE), steps = vectors
    cdef Span under
    cdef int axis
    if not has_whole_rows(&job.tiling) or (pitch >= LONG_ROW and axes[1].reach <= axes[1].stride):
        return Lookahead(buffers.source, 0)
    for axis in range(2):
        under = cells_under(&axes[axis], tile.begin[DEPTH + axis], tile.end[DEPTH + axis])
        last = last * axes[axis].length + under.first + under.count - 1
        if job.tiling.parts[DEPTH + axis] == 1:
            rows *= axes[axis].length
        else:
            rows *= min(size_along(tile, DEPTH + axis) * axes[axis].stride, under.count)
    if job.loop == SEPARABLE:
        steps *= size_along(tile, PLANE) * max(under.count, 1)
    else:
        steps *= rows_in(tile) * axes[0].reach * axes[1].reach
    return Lookahead(buffers.source + (last + 1) * pitch, ceil_div(rows * pitch, steps))


cdef Lookahead next_results(
    const Job* job, const Buffers* buffers, const Tile* tile, int64_t vectors, bint staged
) noexcept nogil:
    """In one step for each vector. Staged results are written late, so those are the tile's own."""
    cdef int64_t size = size_of(job.target_type)
    cdef int64_t row_bytes = size_along(tile, WIDTH) * size_along(tile, CHANNEL) * size
    cdef const char* first = buffers.target + tile_offset(&job.tiling, tile) * size
    if not staged:
        first += rows_in(tile) * row_bytes if has_whole_rows(&job.tiling) else STREAM_LEAD
    return Lookahead(first, ceil_div(row_bytes, vectors))
