"""What the loops for quantiles and modes share with their conditions in core/choice/."""

from libc.math cimport INFINITY

from core.cells cimport size_of
from core.choice.thresholds cimport LONGEST_SHARED_BYTES
from core.job cimport Axis, Job
from core.operations cimport MODE
from core.windows cimport ceil_div, cover_step, extent_of

cdef enum:
    # Taps in a window. A rank of `network` and a signed count of `pairs` must fit a lane of one
    # byte, and a count of `histogram` must fit 16 bits.
    LARGEST_NETWORK = 256
    MOST_PAIRED_TAPS = 127
    LARGEST_HISTOGRAM = 0xFFFF
    # `class_counts` keeps a count and the number of its class in one int32.
    MOST_CLASSES = 256
    MOST_COUNTED_TAPS = (1 << 23) - 1
    # The largest window of `columns`, and how far it may reach past a run of vectors.
    LONGEST_COLUMN = 5
    MOST_COLUMNS = 6
    MOST_HALO_VECTORS = 4


cdef inline bint shares_columns(const Job* job) noexcept nogil:
    """Whether `network` sorts each column once, for all the windows that hold it."""
    cdef const Axis* axis = &job.axes[2]
    cdef double reach = <double>(extent_of(axis) - 1) * job.inner * size_of(job.source_type)
    return axis.stride == 1 and 0 < reach <= LONGEST_SHARED_BYTES


cdef inline double moved_share(const Axis* axis) noexcept nogil:
    """The part of a window that is new at each step along an axis, counting the first window.

    It is infinite if neighbouring windows share no cell.
    """
    cdef double windows = ceil_div(axis.outputs, cover_step(axis))
    cdef double share = <double>(axis.stride // axis.common) / axis.kernel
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
        elif moved_share(&job.axes[number]) < moved_share(&job.axes[best]):
            best = number
    return best
