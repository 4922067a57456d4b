"""A block of a job, as a smaller job of its own. Every stage works on such blocks."""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job, input_pixels, is_backward
from core.schedule cimport Task, Tiling, share_of
from core.tiles cimport Tile, first_tile, size_along
from core.windows cimport Span, cells_under, outputs_over, start_of
from stages.boxes cimport Operand, is_like_input

cdef enum:
    BLOCK_BYTES = 192 * 1024

cdef struct Block:
    Tile outputs, cells  # that its job has
    Tile kept  # the part of its target that is stored; the rest is a halo

# In cuts.pyx. It tiles the job's outputs, so that a block's parts of all operands take about
# `capacity` bytes, if the windows allow that.
cdef extern void cut_blocks "pp_cut_blocks"(
    Tiling* tiling, const Job* job, int64_t capacity
) noexcept nogil


cdef inline int64_t first_cell_of(const Axis* axis, int64_t output) noexcept nogil:
    """Going backward, a block keeps the cells from its first window's start to the next block's."""
    if output == 0 or output == axis.outputs:
        return axis.length if output else 0
    return min(max(start_of(axis, output), 0), axis.length)


cdef inline void widen(Tile* box, int dim, Span span) noexcept nogil:
    """Makes the box hold the span too."""
    if span.count:
        box.begin[dim] = min(box.begin[dim], span.first)
        box.end[dim] = max(box.end[dim], span.first + span.count)


cdef inline Block block_of(const Job* job, const Tiling* tiling, const Tile* tile) noexcept nogil:
    """The block for a tile of outputs. Going backward, it takes in the windows that overlap it."""
    cdef Block block = Block(tile[0], tile[0], tile[0])
    cdef const Axis* axis
    cdef Span under
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        axis = &job.axes[dim - DEPTH]
        if is_backward(job) or tiling.parts[dim] == 1:
            block.cells.begin[dim] = first_cell_of(axis, tile.begin[dim])
            block.cells.end[dim] = first_cell_of(axis, tile.end[dim])
        else:
            under = cells_under(axis, tile.begin[dim], tile.end[dim])
            block.cells.begin[dim], block.cells.end[dim] = under.first, under.first + under.count
        if is_backward(job):
            block.kept.begin[dim] = block.cells.begin[dim]
            block.kept.end[dim] = block.cells.end[dim]
            widen(
                &block.outputs, dim, outputs_over(axis, block.kept.begin[dim], block.kept.end[dim])
            )
            under = cells_under(axis, block.outputs.begin[dim], block.outputs.end[dim])
            widen(&block.cells, dim, under)
    return block


cdef inline Block middle_block(const Job* job, const Tiling* tiling) noexcept nogil:
    """Blocks ask for their scratch and choose their loops as they go. This one is typical."""
    cdef Task middle = (
        share_of(1, 3) if tiling.count > 2 else share_of(tiling.count - 1, tiling.count)
    )
    cdef Tile tile = first_tile(tiling, &middle)
    return block_of(job, tiling, &tile)


cdef inline Block block_under(const Job* job, const Tile* outputs) noexcept nogil:
    """The block of a forward job that has just these outputs, and the cells under them."""
    cdef Block block = Block(outputs[0], outputs[0], outputs[0])
    cdef Span under
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        under = cells_under(&job.axes[dim - DEPTH], outputs.begin[dim], outputs.end[dim])
        block.cells.begin[dim], block.cells.end[dim] = under.first, under.first + under.count
    return block


cdef inline const Tile* box_of(const Job* job, const Block* block, int role) noexcept nogil:
    return &block.cells if is_like_input(job, role) else &block.outputs


cdef inline void narrow_job(Job* part, const Job* job, const Block* block) noexcept nogil:
    """Makes `part` the job of a block whose operands are dense. It is yet to be prepared."""
    cdef Axis* axis
    cdef int dim
    part[0] = job[0]
    part.pyramid = NULL
    memset(part.views, 0, sizeof(part.views))
    memset(part.pitches, 0, sizeof(part.pitches))
    part.outer, part.inner = size_along(&block.cells, PLANE), size_along(&block.cells, CHANNEL)
    part.place.first_plane += block.cells.begin[PLANE]
    part.place.first_channel += block.cells.begin[CHANNEL]
    for dim in range(DEPTH, CHANNEL):
        axis = &part.axes[dim - DEPTH]
        if axis.adaptive:
            axis.units.offset += block.outputs.begin[dim] * axis.units.window
            axis.units.offset -= block.cells.begin[dim] * axis.units.cell
        else:
            axis.before = block.cells.begin[dim] - start_of(axis, block.outputs.begin[dim])
        if block.cells.end[dim] < axis.length:
            axis.after = 0
        axis.place.first_cell += block.cells.begin[dim]
        axis.place.first_output += block.outputs.begin[dim]
        axis.length, axis.outputs = size_along(&block.cells, dim), size_along(&block.outputs, dim)


cdef inline int64_t position_in(
    const Operand* operand, const Tile* box, int64_t position
) noexcept nogil:
    """From a position in the box to that in the whole operand, were it dense."""
    cdef int64_t whole = 0, scale = 1
    cdef int dim
    for dim in range(CHANNEL, PLANE - 1, -1):
        whole += (box.begin[dim] + position % size_along(box, dim)) * scale
        position //= size_along(box, dim)
        scale *= operand.extent[dim]
    return whole


cdef inline void narrow_indices(
    char* mask, int64_t count, const Job* job, const Tile* cells
) noexcept nogil:
    """Turns float64 indices in the plane into int64 ones among `cells`, or -2 if they are none."""
    cdef int64_t wide = job.axes[2].length, tall = job.axes[1].length, at, index, row, depth
    cdef uint64_t widths = size_along(cells, WIDTH), heights = size_along(cells, HEIGHT)
    cdef uint64_t depths = size_along(cells, DEPTH), width, height, slice
    cdef double entry, limit = input_pixels(job)
    for at in range(count):
        entry = (<const double*>mask)[at]
        index = <int64_t>entry if 0 <= entry < limit else -1
        row = index // wide
        depth = row // tall if job.axes[0].length > 1 else 0
        width = index - row * wide - cells.begin[WIDTH]
        height, slice = row - depth * tall - cells.begin[HEIGHT], depth - cells.begin[DEPTH]
        if index == entry and width < widths and height < heights and slice < depths:
            (<int64_t*>mask)[at] = (slice * heights + height) * widths + width
        else:
            (<int64_t*>mask)[at] = -1 if entry == -1 else -2
