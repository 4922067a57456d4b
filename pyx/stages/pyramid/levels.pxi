# The geometry of a pyramid's levels, which are numbered from 0.

from libc.stdint cimport int64_t

from core.cells cimport BOOL, UINT8
from core.geometry cimport pp_complete_axes, unit_axis
from core.job cimport CHANNEL, DEPTH, GAPS, TARGET, Axis, AxisPlace, Job
from core.operations cimport OPERATIONS
from core.tiles cimport Tile
from core.windows cimport ceil_div
from stages.block cimport Block


cdef void tile_axis(Axis* axis, int64_t length, int64_t kernel) noexcept nogil:
    """Sets windows that tile an axis, with a shorter last one if they do not fit."""
    axis[0] = unit_axis()
    axis.length, axis.outputs = length, ceil_div(length, kernel)
    axis.kernel = axis.stride = min(kernel, length)
    axis.place = AxisPlace(0, 0, length, axis.outputs)


cdef int64_t kernel_over_source(const Job* job, int level, int axis) noexcept nogil:
    cdef int64_t kernel = 1
    cdef int number
    for number in range(level + 1):
        kernel = min(kernel * job.pyramid.levels[number].kernel[axis], job.axes[axis].length)
    return kernel


cdef void make_level_job(Job* level, const Job* job, int number) noexcept nogil:
    """Writes the ordinary job that would pool one level straight from the pyramid's source."""
    cdef int axis
    level[0] = job[0]
    level.pyramid = NULL
    level.views[TARGET] = job.pyramid.levels[number].target_view
    level.views[GAPS] = job.pyramid.levels[number].gaps_view
    if level.target_type == BOOL and OPERATIONS[job.operation].adds:
        level.target_type = level.cell_type = UINT8  # so that a mean of booleans is rounded
    for axis in range(3):
        tile_axis(&level.axes[axis], job.axes[axis].length, kernel_over_source(job, number, axis))
    pp_complete_axes(level, False)


cdef void make_step_job(Job* step, const Job* job, int number) noexcept nogil:
    """Writes the job that pools one level from the level before, or the first from the source."""
    cdef int64_t length
    cdef int axis
    step[0] = job[0]
    for axis in range(3):
        length = ceil_div(job.axes[axis].length, kernel_over_source(job, number - 1, axis))
        tile_axis(&step.axes[axis], length, job.pyramid.levels[number].kernel[axis])
    pp_complete_axes(step, False)


cdef Block block_over(const Job* job, const Tile* cells) noexcept nogil:
    """The block of a job whose windows tile these cells."""
    cdef Block block = Block(cells[0], cells[0], cells[0])
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        block.outputs.begin[dim] = cells.begin[dim] // job.axes[dim - DEPTH].kernel
        block.outputs.end[dim] = ceil_div(cells.end[dim], job.axes[dim - DEPTH].kernel)
    block.kept = block.outputs
    return block
