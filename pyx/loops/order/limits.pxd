"""What the loops for quantiles and modes share with their conditions in core/choice/."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from core.cells cimport size_of
from core.choice.thresholds cimport LONGEST_SHARED_BYTES
from core.job cimport Axis, Job
from core.operations cimport MODE
from core.windows cimport ceil_div, cover_step, extent_of

cdef enum:
    # Taps in a window. A rank of `network` and a signed count of `pairs` must fit a lane of one
    # byte. `histogram` counts a column's cells in 15 bits, and a window's in 31.
    LARGEST_NETWORK = 256
    MOST_PAIRED_TAPS = 127
    LONGEST_HISTOGRAM_SIDE = 0x7FFF
    # `class_counts` keeps a count and the number of its class in one int32.
    MOST_CLASSES = 256
    MOST_COUNTED_TAPS = (1 << 23) - 1
    # The largest window of `columns`, and how far it may reach past a run of vectors.
    LONGEST_COLUMN = 5
    MOST_COLUMNS = 6
    MOST_HALO_VECTORS = 4
    # `pivots` keeps the number of a group of ranks in 15 bits, which limits its tiles.
    RANKS_PER_GROUP = 64
    MOST_PIVOT_CELLS = RANKS_PER_GROUP * 0x7FFF
    WIDEST_PIVOT_WINDOW = 1024  # cells along each axis


cdef inline bint shares_columns(const Job* job) noexcept nogil:
    """Whether `network` sorts each column once, for all the windows that hold it."""
    cdef const Axis* axis = &job.axes[2]
    cdef double reach = <double>(extent_of(axis) - 1) * job.inner * size_of(job.source_type)
    return job.footprint == NULL and axis.stride == 1 and 0 < reach <= LONGEST_SHARED_BYTES


cdef inline double moved_share(const Job* job, int number) noexcept nogil:
    """The part of a window that is new at each step along an axis, counting the first window.

    It is infinite if neighbouring windows share no cell.
    """
    cdef const Axis* axis = &job.axes[number]
    cdef double windows = ceil_div(axis.outputs, cover_step(axis))
    cdef double moved = axis.stride // axis.common, share = moved / axis.kernel
    if job.footprint != NULL:
        share = moved * job.footprint.runs_along[number] / job.footprint.taps
    return share + 1 / windows if share < 1 else INFINITY


cdef inline int sliding_axis(const Job* job) noexcept nogil:
    """The axis along which sorted_plane moves its window, which is where the fewest cells change.

    If the first of tied values wins a mode, cells must enter in C order. The window then moves
    along its slowest axis.
    """
    cdef int number, best = 2
    for number in range(1, -1, -1):
        if job.operation == MODE and job.options.mode.first_tie:
            if job.axes[number].kernel > 1:
                best = number
        elif moved_share(job, number) < moved_share(job, best):
            best = number
    return best


cdef inline int64_t pivot_tile_outputs(const Job* job, int number) noexcept nogil:
    """The outputs along an axis in a tile of `pivots`.

    A larger tile sorts fewer cells twice, but has more cells outside each window to search past.
    """
    cdef const Axis* axis = &job.axes[number]
    cdef int64_t places = max(2 * axis.kernel, 64)
    places = min(places, 1440 - axis.kernel)  # the square root of MOST_PIVOT_CELLS
    return ceil_div(axis.outputs, ceil_div(axis.outputs, ceil_div(places, axis.stride)))


cdef inline int64_t pivot_tile_cells(const Job* job, int number) noexcept nogil:
    return (pivot_tile_outputs(job, number) - 1) * job.axes[number].stride + job.axes[number].kernel
