"""The forms of the direct loop, which say what the lanes of a vector hold."""

from libc.stdint cimport int64_t

from core.choice.thresholds cimport MANY_CHANNEL_VECTORS, WIDEST_ROW_EXTENT, WIDEST_ROW_KERNEL
from core.job cimport Axis, Job
from core.windows cimport ceil_div, extent_of, overhang_of

cdef enum:
    # Neighbouring cells of a row. With a stride, every position is pooled, and store_tile keeps
    # those that are outputs.
    ALONG_ROW
    # Neighbouring outputs of stride 2, with one channel.
    EVERY_OTHER
    # Neighbouring outputs of a window and stride of 4, with one channel.
    EVERY_FOURTH
    # Neighbouring results of a small stride and few channels. Each half of the lanes picks its
    # cells from one load, which is cheap only for bytes.
    PICKED
    # The channels of one output. This form serves any window.
    CHANNELS

cdef enum:
    MOST_GAP = 4  # no tap of a vector reads further than this many vectors of cells


cdef inline int64_t picked_cell(const Job* job, int64_t lane) noexcept nogil:
    """The cell that a lane of the PICKED form reads, counted from the first lane's."""
    return lane // job.inner * job.axes[2].stride * job.inner + lane % job.inner


cdef inline bint suits_picking(const Job* job, int64_t lanes) noexcept nogil:
    """Whether the first load fills its half of the lanes, and the second load stays near it."""
    return (
        job.axes[2].stride > 1 and job.inner <= lanes // 2
        and picked_cell(job, lanes // 2 - 1) < lanes
        and picked_cell(job, lanes // 2) + lanes <= MOST_GAP * lanes
    )


cdef inline int direct_form(const Job* job, int64_t lanes, bint can_pick) noexcept nogil:
    """Gives the form that wastes the fewest lanes on the job."""
    cdef const Axis* axis = &job.axes[2]
    if axis.adaptive or axis.kernel > WIDEST_ROW_KERNEL:
        return CHANNELS
    if max(extent_of(axis), axis.before, overhang_of(axis)) > WIDEST_ROW_EXTENT:
        return CHANNELS
    if can_pick and suits_picking(job, lanes):
        return PICKED
    if axis.stride == 2 and job.inner == 1:
        return EVERY_OTHER
    if axis.stride == axis.kernel == extent_of(axis) == 4 and job.inner == 1:
        return EVERY_FOURTH
    if job.inner >= MANY_CHANNEL_VECTORS * lanes:  # they waste little, and never meet an edge
        return CHANNELS
    # Compare the lanes that the two remaining forms spend on each output pixel.
    cdef int64_t along_row = job.inner * (axis.stride if axis.outputs > 1 else 1)
    return CHANNELS if along_row >= ceil_div(job.inner, lanes) * lanes else ALONG_ROW
