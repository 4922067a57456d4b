"""Which gradients by a mask are gathered, and how their lanes lie: see mask_gather.pxi."""

from libc.stdint cimport int64_t

from core.cells cimport UINT8
from core.job cimport Axis, Job
from core.operations cimport EXTREMUM_BACKWARD

cdef enum:
    NOT_GATHERED
    # Any neighbouring cells. The result has the input's shape, so taps have fixed offsets.
    FLAT
    # The channels of one cell.
    BY_CELL
    # Cells along a row: all of them, or for a stride of 2 the even and then the odd ones.
    BY_ROW

cdef enum:
    MOST_COVERS = 9  # windows over one cell
    MOST_TAPS = 0x7F  # the highest bit marks the lanes that lie outside a row
    SHORTEST_ROW = 20  # in cells, for BY_ROW
    LONGEST_ROW = 1 << 14  # that tables are kept for


cdef inline int mask_gather_form(const Job* job, int64_t lanes) noexcept nogil:
    cdef const Axis* axis
    cdef int64_t covers = 1, taps = 1
    cdef bint keeps_shape = True
    cdef int number
    if job.operation != EXTREMUM_BACKWARD or job.mask_type != UINT8 or not job.compact_mask:
        return NOT_GATHERED
    if job.axes[0].length > 1 or job.axes[0].outputs > 1 or job.axes[0].kernel > 1:
        return NOT_GATHERED
    for number in range(1, 3):
        axis = &job.axes[number]
        if axis.adaptive or axis.dilation > 1 or not 0 <= axis.before < axis.kernel:
            return NOT_GATHERED
        covers, taps = covers * ((axis.kernel - 1) // axis.stride + 1), taps * axis.kernel
        # In a block of a larger job, a tap that won may lie outside it.
        keeps_shape &= axis.stride == 1 and axis.outputs == axis.length == axis.place.all_cells
    if covers > MOST_COVERS or taps > MOST_TAPS:
        return NOT_GATHERED
    if keeps_shape:
        return FLAT
    if axis.length * (job.inner if job.inner < lanes else 1) > LONGEST_ROW:
        return NOT_GATHERED
    if job.inner >= lanes:
        return BY_CELL
    if axis.stride == 1 or (axis.stride == 2 and job.inner == 1):
        return BY_ROW if axis.length * job.inner >= SHORTEST_ROW else NOT_GATHERED
    return NOT_GATHERED
