"""Edge modes: which cell the padding stands for, as in numpy.pad."""

from libc.stdint cimport INT64_MIN, int64_t

from core.job cimport CONSTANT, EDGE, NO_PAD_MODE, REFLECT, WRAP, Axis, Job
from core.operations cimport OPERATIONS
from core.windows cimport ceil_div, extent_of, overhang_of, start_of

# In place of a cell.
cdef enum:
    PAD_VALUE = -1
    NOT_PRESENT = -2

# Places along a padded axis whose cells are evenly spaced.
cdef struct Segment:
    int64_t cell, length
    int direction  # 1, 0 or -1


cdef inline bint has_edges(const Job* job) noexcept nogil:
    return job.axes[0].pad_mode or job.axes[1].pad_mode or job.axes[2].pad_mode


cdef inline bint needs_full_windows(const Job* job) noexcept nogil:
    """Whether the loop must be given all padding as cells, with or without an edge mode."""
    return OPERATIONS[job.operation].sorts or job.footprint != NULL


cdef inline bint has_short_window(const Axis* axis) noexcept nogil:
    """Whether some tap is neither a real cell nor padding that an edge mode fills."""
    if axis.pad_mode:
        return overhang_of(axis) > axis.after
    return axis.before or overhang_of(axis)


cdef inline int64_t cells_before(const Job* job, int number) noexcept nogil:
    """The place of an axis's first real cell, once it is padded."""
    return job.axes[number].before if job.axes[number].pad_mode or needs_full_windows(job) else 0


cdef inline void pad_axis(Axis* axis, bint fully) noexcept nogil:
    """Turns the padding of an edge mode into cells, or if `fully` all that a window reaches."""
    if axis.pad_mode or fully:
        axis.length += axis.before + max(axis.after, overhang_of(axis) if fully else 0)
        axis.place.all_cells, axis.before, axis.after = axis.length, 0, 0
    axis.pad_mode = NO_PAD_MODE


cdef inline int64_t period_of(const Axis* axis) noexcept nogil:
    if axis.pad_mode == WRAP:
        return axis.length
    return 2 * (axis.length - (axis.pad_mode == REFLECT))


cdef inline bint repeats_edge(const Axis* axis) noexcept nogil:
    return axis.pad_mode == EDGE or axis.length == 1


cdef inline Segment segment_at(const Axis* axis, int64_t place, int64_t stop) noexcept nogil:
    """Places count from the first real cell. The segment ends by `stop`."""
    if 0 <= place < axis.length:
        return Segment(place, min(stop, axis.length) - place, 1)
    if axis.pad_mode != NO_PAD_MODE and place >= axis.length + axis.after:
        return Segment(NOT_PRESENT, stop - place, 0)
    if place < 0 or axis.pad_mode != NO_PAD_MODE:
        stop = min(stop, 0 if place < 0 else axis.length + axis.after)
    if axis.pad_mode in (NO_PAD_MODE, CONSTANT):
        return Segment(PAD_VALUE if axis.pad_mode == CONSTANT else NOT_PRESENT, stop - place, 0)
    if repeats_edge(axis):
        return Segment(0 if place < 0 else axis.length - 1, stop - place, 0)
    cdef int64_t period = period_of(axis), phase = (place % period + period) % period
    if phase < axis.length:
        return Segment(phase, min(stop - place, axis.length - phase), 1)
    cdef int64_t mirrored = period - phase - (axis.pad_mode != REFLECT)
    return Segment(mirrored, min(stop - place, period - phase), -1)


cdef inline int64_t cell_at(const Axis* axis, int64_t place) noexcept nogil:
    return segment_at(axis, place, place + 1).cell


cdef inline int64_t tap_on(const Axis* axis, int64_t output, int64_t cell) noexcept nogil:
    """The place of a tap of this window that stands for `cell`, or INT64_MIN."""
    cdef int64_t start = start_of(axis, output), step = axis.dilation, place, period
    cdef int64_t stop = min(start + extent_of(axis), axis.length + axis.after)
    cdef int mirrored
    if start <= cell < stop and (cell - start) % step == 0:
        return cell
    if axis.pad_mode in (NO_PAD_MODE, CONSTANT):
        return INT64_MIN
    if repeats_edge(axis):
        place = start + (ceil_div(stop - start, step) - 1) * step
        if cell_at(axis, start) == cell or cell_at(axis, place) == cell:
            return start if cell_at(axis, start) == cell else place
    else:
        period = period_of(axis)
        for mirrored in range(1 + (axis.pad_mode != WRAP)):
            place = -cell - (axis.pad_mode != REFLECT) if mirrored else cell
            place = start + ((place - start) % period + period) % period
            while place < stop and (place - start) % step:
                place += period
            if place < stop:
                return place
    return INT64_MIN
