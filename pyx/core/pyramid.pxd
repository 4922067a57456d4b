"""A job with several levels, each of which pools the one before. Area pooling has a single one.

Along an axis, output i covers the units from i * window_units + offset_units, for window_units of
them, and cell j those from j * cell_units. A cell weighs as many units as it has in the window.
"""

from libc.stdint cimport int64_t

from core.job cimport Job
from stages.boxes cimport Operand

cdef enum:
    MOST_LEVELS = 12  # of one job, since each takes a frame of the stack

cdef struct LevelAxis:
    int64_t length, outputs, window_units, cell_units, offset_units
    int64_t source_units  # of the job's source, in a whole window

cdef struct Level:
    LevelAxis axes[3]
    double weight  # no window has more, in any part of the array
    Operand target, gaps  # but for their cells

# What a later job needs of an output, to go on from it.
cdef struct Partial:
    char total[16]
    double weight

# Its Buffers have each level's target and gaps in `targets`, and the last one's Partials in `mask`.
cdef struct Pyramid:
    Job job  # whose axes have only their lengths, and whose cell_type is x's
    bint resumes  # the source is dense Partials
    int depth
    Level levels[MOST_LEVELS + 1]  # the first stands for the source, and has only a weight

# dispatch.pyx
cdef extern bint prepare_pyramid "pp_prepare_pyramid"(
    Pyramid* pyramid, int best_instruction_set
) noexcept nogil


cdef inline int64_t window_start(const LevelAxis* axis, int64_t output) noexcept nogil:
    return output * axis.window_units + axis.offset_units


cdef inline int64_t first_under(const LevelAxis* axis, int64_t output) noexcept nogil:
    cdef int64_t start = window_start(axis, output)
    return start if axis.cell_units == 1 else start // axis.cell_units


cdef inline int64_t stop_before(const LevelAxis* axis, int64_t output) noexcept nogil:
    """The end of the cells under the earlier outputs."""
    cdef int64_t stop = window_start(axis, output)
    return min(stop if axis.cell_units == 1 else (stop - 1) // axis.cell_units + 1, axis.length)


cdef inline int64_t units_inside(
    const LevelAxis* axis, int64_t output, int64_t cell
) noexcept nogil:
    cdef int64_t start = window_start(axis, output), first = cell * axis.cell_units
    return min(start + axis.window_units, first + axis.cell_units) - max(start, first)


cdef inline int64_t weight_along(
    const Pyramid* pyramid, int level, int axis, int64_t output
) noexcept nogil:
    """One axis's factor of a window's weight, if no cell is missing."""
    cdef const LevelAxis* first = &pyramid.levels[1].axes[axis]
    cdef int64_t whole = pyramid.levels[level].axes[axis].source_units
    return min(whole, first.length * first.cell_units - first.offset_units - output * whole)
