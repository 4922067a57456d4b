"""The forms of the loop in mask_gather.pxi, which say what the lanes of a vector hold."""

from libc.stdint cimport int64_t

from core.cells cimport UINT8
from core.job cimport Axis, Job

cdef enum:
    NOT_GATHERED  # no form can run the job
    # Any neighbouring cells. dy has the input's shape, so each tap lies at a fixed offset.
    FLAT
    # The channels of one cell.
    BY_CELL
    # Cells along a row: all of them, or for a stride of 2 the even and then the odd ones.
    BY_ROW

cdef enum:
    MOST_COVERS = 9  # windows over one cell
    MOST_TAPS = 0x7F  # the highest bit marks the lanes that lie outside a row
    LONGEST_ROW = 1 << 14  # cells, for which the loop keeps tables


cdef inline int mask_gather_form(const Job* job, int64_t lanes) noexcept nogil:
    """Gives the form that can run a gradient by a mask, or NOT_GATHERED."""
    cdef const Axis* axis
    cdef int64_t covers = 1, taps = 1
    cdef bint keeps_shape = True
    cdef int number
    if job.mask_type != UINT8 or not job.compact_mask:
        return NOT_GATHERED
    if job.axes[0].length > 1 or job.axes[0].outputs > 1 or job.axes[0].kernel > 1:
        return NOT_GATHERED
    for number in range(1, 3):
        axis = &job.axes[number]
        if axis.adaptive or axis.dilation > 1 or not 0 <= axis.before < axis.kernel:
            return NOT_GATHERED
        covers, taps = covers * ((axis.kernel - 1) // axis.stride + 1), taps * axis.kernel
        # In a block of a larger job, a tap that won may lie outside the block.
        if not (axis.stride == 1 and axis.outputs == axis.length == axis.place.all_cells):
            keeps_shape = False
    if covers > MOST_COVERS or taps > MOST_TAPS:
        return NOT_GATHERED
    if keeps_shape:
        return FLAT
    if job.inner >= lanes:
        return BY_CELL if axis.length <= LONGEST_ROW else NOT_GATHERED
    if axis.stride == 1 or (axis.stride == 2 and job.inner == 1):
        return BY_ROW if axis.length * job.inner <= LONGEST_ROW else NOT_GATHERED
    return NOT_GATHERED
