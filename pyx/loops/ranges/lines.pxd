"""The geometry that the loops for ranges share.

They share work between the windows of one axis, which is the lead axis. A line is one window along
each other axis, in one plane and one channel. A tile has a run of outputs along the lead axis, for
a few adjacent lines. Its shape depends on the job and on the bounds, but not on the threads.
"""

from libc.stdint cimport int64_t

from core.bounds cimport Bounds, bounds_along, lead_axis, start_at, stop_at
from core.cells cimport INT64, size_of
from core.edges cimport cell_at, cells_before
from core.geometry cimport passes_through
from core.job cimport CHANNEL, DEPTH, DIMENSIONS, PLANE, TARGET, WIDTH, Axis, Job
from core.operands cimport NO_FAULT, Operands, cause_of, position_of_fault, refusal, report_fault
from core.schedule cimport Tiling
from core.tiles cimport Tile, cut, size_along, start_tiling
from core.windows cimport Span, cells_under, extent_of, span_of, weight_of_taps
from stages.block cimport position_in
from stages.boxes cimport Operand, convert, operand_of
from stages.missing.loading cimport pad_job
from stages.missing.results cimport (
    DECLARED_WEIGHT, REAL_CELLS, Results, finish_results, store_results,
)

cdef struct Lines:
    const Job* job
    const Operands* operands
    Job padded  # in which the boxes of cells lie: see stages/missing/loading.pxd
    int lead  # a dimension, from DEPTH to WIDTH
    const Bounds* bounds  # of the lead axis
    bint has_others  # some other axis has windows that are more than single cells


cdef inline bint pools_other_axes(const Job* job) noexcept nogil:
    cdef int number
    for number in range(3):
        if number != lead_axis(job) and not passes_through(&job.axes[number]):
            return True
    return False


cdef inline void start_lines(Lines* lines, const Job* job, const Operands* operands) noexcept nogil:
    lines.job, lines.operands, lines.lead = job, operands, DEPTH + lead_axis(job)
    lines.bounds = bounds_along(job, operands.bounds, lead_axis(job))
    lines.has_others = pools_other_axes(job)
    pad_job(&lines.padded, job)


cdef inline const Axis* axis_of(const Lines* lines, int dim) noexcept nogil:
    return &lines.padded.axes[dim - DEPTH]


cdef inline Span window_of(const Lines* lines, int dim, int64_t output) noexcept nogil:
    """The cells of one window along an axis of any kind."""
    cdef const Bounds* bounds
    cdef int64_t count
    if not axis_of(lines, dim).listed:
        return span_of(axis_of(lines, dim), output)
    bounds = bounds_along(lines.job, lines.operands.bounds, dim - DEPTH)
    count = stop_at(bounds, output) - start_at(bounds, output)
    return Span(start_at(bounds, output), count, 0, count)


cdef inline bint windows_overlap(const Lines* lines) noexcept nogil:
    """Whether the ranges hold each cell several times over."""
    return lines.bounds.survey.cells > 2.0 * axis_of(lines, lines.lead).length


cdef inline int64_t tile_lines(Tiling* tiling, const Job* job, int64_t most) noexcept nogil:
    """Starts a tiling of the outputs whose tiles have up to `most` lines, and gives their number.

    Those are adjacent channels, and then adjacent windows of a regular last axis.
    """
    cdef const Axis* columns = &job.axes[2]
    start_tiling(tiling, job, False)
    cdef int64_t count = cut(tiling, CHANNEL, most)
    if not columns.listed and count == job.inner:
        count *= cut(tiling, WIDTH, most // count // min(columns.stride, extent_of(columns)))
    return count


cdef inline int64_t lines_in(const Lines* lines, const Tile* tile) noexcept nogil:
    return size_along(tile, CHANNEL) * (1 if lines.lead == WIDTH else size_along(tile, WIDTH))


cdef inline int64_t count_lines(const Job* job) noexcept nogil:
    cdef int64_t count = job.outer * job.inner
    cdef int number
    for number in range(3):
        count *= 1 if number == lead_axis(job) else job.axes[number].outputs
    return count


cdef inline int64_t first_line(const Lines* lines, const Tile* tile) noexcept nogil:
    """The number of a tile's first line among all of the job's. Its other lines follow it."""
    cdef int64_t number = tile.begin[PLANE]
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        if dim != lines.lead:
            number = number * axis_of(lines, dim).outputs + tile.begin[dim]
    return number * lines.job.inner + tile.begin[CHANNEL]


cdef inline Tile cells_across(const Lines* lines, const Tile* tile) noexcept nogil:
    """The box of the cells under a tile's lines, at the first place along the lead axis."""
    cdef Tile box = tile[0]
    cdef Span span
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        if dim == lines.lead:
            span = Span(0, 1, 0, 0)
        elif axis_of(lines, dim).listed:
            span = window_of(lines, dim, tile.begin[dim])
        else:
            span = cells_under(axis_of(lines, dim), tile.begin[dim], tile.end[dim])
        box.begin[dim], box.end[dim] = span.first, span.first + span.count
    return box


cdef inline int64_t cells_outside(const Tile* box, int dim) noexcept nogil:
    """The product of a box's sizes along the dimensions that are slower than `dim`."""
    cdef int64_t count = 1
    cdef int other
    for other in range(dim):
        count *= size_along(box, other)
    return count


cdef inline int64_t cells_inside(const Tile* box, int dim) noexcept nogil:
    """The same for the dimensions that are faster."""
    cdef int64_t count = 1
    cdef int other
    for other in range(dim + 1, DIMENSIONS):
        count *= size_along(box, other)
    return count


cdef inline const int64_t* as_int64(
    const char* bounds, int type, int64_t first, int64_t count, int64_t* buffer
) noexcept nogil:
    """Gives a copy of some starts or stops, in `buffer`."""
    convert(<char*>buffer, INT64, bounds + first * size_of(type), type, count)
    return buffer


cdef inline double size_across(
    const Lines* lines, const Tile* tile, int64_t column, int measure
) noexcept nogil:
    """The size of a line's window along all axes but the lead, if no cell is missing.

    `column` counts the tile's outputs along a last axis that is not the lead.
    """
    cdef double size = 1
    cdef Span span
    cdef int dim
    for dim in range(DEPTH, CHANNEL if lines.has_others else DEPTH):
        if dim != lines.lead:
            span = window_of(lines, dim, tile.begin[dim] + (column if dim == WIDTH else 0))
            if measure == REAL_CELLS:
                size *= span.count
            elif measure == DECLARED_WEIGHT:
                size *= weight_of_taps(axis_of(lines, dim), 0, span.declared)
            else:
                size *= weight_of_taps(axis_of(lines, dim), span.tap, span.count)
    return size


cdef inline int64_t real_index(const Lines* lines, int64_t index) noexcept nogil:
    """Turns an index in the padded plane into that of the cell that it stands for, or -1."""
    cdef int64_t real = 0, scale = 1, cell
    cdef int number
    for number in range(2, -1, -1):
        cell = index % lines.padded.axes[number].length - cells_before(lines.job, number)
        cell = cell_at(&lines.job.axes[number], cell)
        if cell < 0:
            return -1
        real, scale = real + cell * scale, scale * lines.job.axes[number].length
        index //= lines.padded.axes[number].length
    return real


cdef inline void store_tile(const Lines* lines, const Tile* tile, Results* results) noexcept nogil:
    """Takes the last step on a tile's values, and stores them or reports one that it refuses."""
    cdef Operand target = operand_of(lines.job, NULL, TARGET)
    cdef int64_t position, fault = finish_results(lines.job, results)
    if fault == NO_FAULT:
        store_results(lines.job, lines.operands, tile, results)
    else:
        position = position_in(&target, tile, position_of_fault(fault))
        report_fault(lines.operands, refusal(cause_of(fault), position))
