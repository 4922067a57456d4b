# The conditions of the loops that only run gradients: see loops.h.

from libc.stdint cimport int64_t

from core.cells cimport ABSENT, UINT8
from core.choice.thresholds cimport (
    LARGEST_LONE_PLANE, MANY_BROADCAST_PLANES, SHORTEST_DISJOINT_ROW, SHORTEST_GATHERED_ROW,
)
from core.job cimport Axis, Job, input_pixels, output_pixels
from core.windows cimport extent_of, overhang_of, span_of
from loops.backward.mask_forms cimport BY_ROW, NOT_GATHERED, mask_gather_form
from platform.interrupt cimport MOST_UNINTERRUPTED

# From core/choice/selection.pyx: Choice
# From core/choice/forward_conditions.pxi: has_flat_planes


cdef public bint pp_can_broadcast(Choice* choice) noexcept nogil:
    """It needs one window that covers the whole plane, and a whole vector of cells to store."""
    cdef const Job* job = choice.job
    cdef int64_t cells = input_pixels(job) * job.inner
    cdef int axis
    if output_pixels(job) > 1 or not choice.unit.stores_as_is:
        return False
    for axis in range(3):
        if span_of(&job.axes[axis], 0).count != job.axes[axis].length:
            return False
    if cells > MOST_UNINTERRUPTED:  # it has no checkpoint within a plane
        return False
    return (cells if job.inner == 1 else job.inner) >= choice.unit.lanes


cdef public bint pp_broadcast_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    return job.outer >= MANY_BROADCAST_PLANES or input_pixels(job) * job.inner <= LARGEST_LONE_PLANE


cdef public bint pp_can_write_disjoint(Choice* choice) noexcept nogil:
    """It needs windows that tile the plane, and vectors of channels or of pairs of cells."""
    cdef const Job* job = choice.job
    cdef const Axis* columns = &job.axes[2]
    cdef const Axis* axis
    cdef int number
    if not (choice.unit.stores_as_is and choice.unit.has_whole_rows and has_flat_planes(job)):
        return False
    for number in range(3):
        axis = &job.axes[number]
        if axis.adaptive or axis.before or not axis.kernel == axis.stride == extent_of(axis):
            return False
    if job.mask_type == ABSENT:
        if overhang_of(&job.axes[1]):  # all windows must have the same divisor
            return False
    elif not (job.compact_mask and job.mask_type == UINT8):
        return False
    if columns.outputs != columns.length // columns.kernel:
        return False
    if columns.length * job.inner > MOST_UNINTERRUPTED:  # it has no checkpoint within a row
        return False
    return job.inner >= choice.unit.lanes or (job.inner == 1 and columns.kernel == 2)


cdef public bint pp_disjoint_pays(Choice* choice) noexcept nogil:
    """On short rows, `scatter` is quicker. An average has no such loop."""
    cdef const Job* job = choice.job
    return job.mask_type == ABSENT or job.axes[2].length * job.inner >= SHORTEST_DISJOINT_ROW


cdef public bint pp_can_gather_by_mask(Choice* choice) noexcept nogil:
    if not choice.unit.stores_as_is:
        return False
    return mask_gather_form(choice.job, choice.unit.lanes) != NOT_GATHERED


cdef public bint pp_mask_gather_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    if job.axes[2].length * job.inner >= SHORTEST_GATHERED_ROW:
        return True
    return mask_gather_form(job, choice.unit.lanes) != BY_ROW
