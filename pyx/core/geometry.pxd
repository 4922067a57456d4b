"""The size arithmetic of geometry.pyx, which Python and C callers share."""

from libc.stdint cimport int64_t

from core.job cimport NO_PAD_MODE, Axis, AxisPlace, Job, Units

# Ways of rounding the number of windows.
cdef enum:
    FLOOR
    CEIL  # drops a last window that starts past the data
    CEIL_KEEP  # drops nothing: Caffe without padding
    TRUNCATE  # Paddle's

cdef extern int64_t pp_count_windows(
    int rounding, int64_t length, int64_t extent, int64_t stride, int64_t before, int64_t after
) noexcept nogil
cdef extern int pp_caffe_rounding(bint ceil_mode, bint any_axis_padded) noexcept nogil
cdef extern void pp_same_padding(
    int64_t length, int64_t extent, int64_t stride, bint lower, int64_t* before, int64_t* after
) noexcept nogil
cdef extern void pp_adaptive_axis(Axis* axis, int64_t length, int64_t outputs) noexcept nogil
cdef extern int64_t pp_find_empty_window(const Axis* axis) noexcept nogil
cdef extern void pp_complete_axes(Job* job, bint simplifies) noexcept nogil


cdef inline Axis unit_axis() noexcept nogil:
    return Axis(
        length=1, outputs=1, kernel=1, stride=1, dilation=1, before=0, after=0,
        pad_mode=NO_PAD_MODE, adaptive=False, weighs_area=False, units=Units(1, 1, 0),
        listed=0, weights=NULL, reach=1, common=1, inverse=0, place=AxisPlace(0, 0, 1, 1),
    )


cdef inline Axis listed_axis(int64_t length, int64_t ranges, int number) noexcept nogil:
    """An axis whose windows are the bounds of this `number`, counted from 1, in each run."""
    cdef Axis axis = unit_axis()
    axis.length, axis.outputs, axis.kernel, axis.listed = length, ranges, max(length, 1), number
    return axis


cdef inline bint is_whole_axis(const Axis* axis) noexcept nogil:
    """Whether one window holds exactly the axis."""
    return (
        axis.outputs == 1 and axis.before == 0 and axis.kernel == axis.length
        and axis.dilation == 1 and not axis.weighs_area and axis.weights == NULL
        and not axis.listed
    )


cdef inline bint passes_through(const Axis* axis) noexcept nogil:
    """Whether each window is the one cell at its own place."""
    if axis.adaptive or axis.listed or axis.weights != NULL:
        return False
    return (
        axis.kernel == 1 and axis.stride == 1 and axis.before == 0 and axis.outputs == axis.length
    )
