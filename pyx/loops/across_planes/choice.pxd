"""Which jobs put planes across the lanes."""

from libc.stdint cimport int64_t

from core.cells cimport FLOAT64, is_floating
from core.job cimport PLANE, SOURCE, Axis, Job, input_pixels, is_backward, output_pixels, real_taps
from core.missing cimport skips_cells
from core.operations cimport AVERAGE, AVERAGE_BACKWARD, EXTREMUM, SUM

cdef enum:
    MOST_LANES = 16  # so that the choice is the same for every instruction set
    LARGEST_PLANE = 64 * 64
    LONGEST_ROW = 192
    NARROW_ROW = 24
    MOST_TAPS_ALONG = 16
    LARGEST_WHOLE_PLANE = 192  # that one window covers


cdef inline bint has_one_window(const Job* job) noexcept nogil:
    return output_pixels(job) == 1 and real_taps(job) == input_pixels(job) == job.axes[2].length


cdef inline bint can_go_across_planes(const Job* job) noexcept nogil:
    cdef int64_t source = output_pixels(job) if is_backward(job) else input_pixels(job)
    cdef const Axis* axis
    cdef int number
    if job.operation not in (EXTREMUM, AVERAGE, SUM, AVERAGE_BACKWARD) or skips_cells(job):
        return False
    if not is_floating(job.cell_type) or job.source_type == FLOAT64 or job.has_empty_windows:
        return False
    if job.inner > 1 or job.outer < MOST_LANES or job.views[SOURCE] != NULL:
        return False
    if not is_backward(job) and job.pitches[PLANE] != input_pixels(job):
        return False
    if job.axes[0].length > 1 or job.axes[0].outputs > 1 or job.axes[0].kernel > 1:
        return False
    for number in range(1, 3):
        axis = &job.axes[number]
        if axis.dilation > 1 or max(axis.length, axis.outputs) > LONGEST_ROW:
            return False
    return source >= MOST_LANES and max(input_pixels(job), output_pixels(job)) <= LARGEST_PLANE


cdef inline bint suits_across_planes(const Job* job) noexcept nogil:
    """Where vectors along a row would waste more than the transposing costs."""
    cdef const Axis* axis = &job.axes[2]
    if not can_go_across_planes(job):
        return False
    if has_one_window(job):
        return not is_backward(job) and MOST_LANES <= axis.length <= LARGEST_WHOLE_PLANE
    if max(job.axes[1].reach, axis.reach) > MOST_TAPS_ALONG:
        return False
    if axis.adaptive or axis.stride == 1:
        return axis.adaptive or (
            axis.length <= NARROW_ROW and axis.kernel >= (2 if is_backward(job) else 5)
        )
    if is_backward(job):
        return not axis.kernel == axis.stride == 2  # which loops/backward/disjoint.pxi takes
    return axis.stride > 2 and not (axis.kernel == axis.stride == 4 and axis.length > NARROW_ROW)
