# The conditions of the loops that run a reducer over windows: see loops.h.
#
# van_herk and rolling also run the average's gradient.

from libc.stdint cimport int64_t

from core.cells cimport ABSENT, FLOAT16, size_of
from core.choice.thresholds cimport (
    FEW_CHANNELS, FEW_OUTPUTS, FEW_SEPARABLE_FLOAT16_TAPS, FEW_SEPARABLE_TAPS,
    LEAST_VAN_HERK_OUTPUTS, LEAST_VAN_HERK_OVERLAP, LEAST_VAN_HERK_STRIDES, MANY_CHANNEL_VECTORS,
    MOST_COUNTED_CHANNELS, MOST_LONG_WINDOW_OVERLAP, MOST_SEPARABLE_CHANNELS,
    SHORTEST_BYTES_VAN_HERK, SHORTEST_COSTLY_ROLLING, SHORTEST_EARLY_VAN_HERK,
    SHORTEST_LONG_NARROW_ROW, SHORTEST_LONG_ROW, SHORTEST_OTHER_ROLLING, SHORTEST_ROLLING,
    SHORTEST_UNTRANSPOSED_VAN_HERK, SHORTEST_VAN_HERK, SMALLEST_LONG_WINDOW,
    SMALLEST_LONG_WINDOW_OF_CHANNELS, SMALLEST_SPLIT_WINDOW, TALLEST_SEPARABLE,
    WIDEST_DILATED_VAN_HERK, WIDEST_ROW_KERNEL,
)
from core.geometry cimport passes_through
from core.job cimport Axis, Job, is_backward, output_pixels, real_taps
from core.operations cimport EXTREMUM, OPERATIONS
from core.windows cimport extent_of
from loops.direct.forms cimport CHANNELS, EVERY_FOURTH, direct_form
from loops.long_window.limits cimport has_adjacent_taps
from loops.rolling.limits cimport BLOCK_VECTORS

# From core/choice/selection.pyx: Choice


cdef inline bint has_costly_steps(const Job* job) noexcept nogil:
    """Whether combining two states takes more than an addition or a comparison, as a variance's
    division does."""
    return OPERATIONS[job.operation].blends and not OPERATIONS[job.operation].adds


cdef inline double window_spacing(const Job* job) noexcept nogil:
    """The input pixels for each output. A window of n times so many lies n deep over each cell."""
    return <double>job.axes[0].stride * job.axes[1].stride * job.axes[2].stride


cdef inline bint has_flat_planes(const Job* job) noexcept nogil:
    """Whether the job pools two axes at most."""
    return job.axes[0].length == job.axes[0].outputs == job.axes[0].kernel == 1


cdef public bint pp_can_roll(Choice* choice) noexcept nogil:
    """It pools one axis, and each window must hold a whole block and a whole stride."""
    cdef const Job* job = choice.job
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t shortest_block = BLOCK_VECTORS
    if job.inner == 1:
        shortest_block = choice.unit.lanes * choice.unit.lanes  # a square that it transposes
    return (
        axis.reach > max(shortest_block, axis.stride) and axis.dilation == 1 and not axis.adaptive
        and passes_through(&job.axes[0]) and passes_through(&job.axes[1])
    )


cdef public bint pp_rolling_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    cdef int64_t shortest = SHORTEST_ROLLING
    if job.inner > 1 or is_backward(job):
        shortest = SHORTEST_OTHER_ROLLING
    elif has_costly_steps(job):
        shortest = SHORTEST_COSTLY_ROLLING
    return job.axes[2].reach >= shortest and pp_van_herk_pays(choice)


cdef public bint pp_van_herk_pays(Choice* choice) noexcept nogil:
    """It pays if the windows are long and overlap along one axis, or overlap much along all."""
    cdef const Job* job = choice.job
    cdef const Axis* axis
    cdef int64_t shortest = SHORTEST_VAN_HERK
    cdef double overlap = 1
    cdef int number
    cdef bint has_many_channels = job.inner >= MANY_CHANNEL_VECTORS * choice.unit.lanes
    if (has_many_channels and not is_backward(job)) or has_costly_steps(job):
        shortest = SHORTEST_EARLY_VAN_HERK
    elif job.inner > choice.unit.lanes and not is_backward(job):
        shortest = SHORTEST_UNTRANSPOSED_VAN_HERK
    elif job.operation == EXTREMUM and size_of(job.source_type) == 1 and job.mask_type == ABSENT:
        shortest = SHORTEST_BYTES_VAN_HERK
    for number in range(3):
        axis = &job.axes[number]
        if axis.reach >= max(shortest, LEAST_VAN_HERK_STRIDES * axis.stride):
            if axis.outputs >= LEAST_VAN_HERK_OUTPUTS:
                return True
    # `separable` pools each row once too, if the window lies in a plane and its rows are adjacent.
    if job.axes[0].reach == 1 and job.axes[1].dilation == 1:
        return False
    for number in range(3):
        axis = &job.axes[number]
        # Adaptive windows overlap only if they are tiny.
        if axis.adaptive or (axis.dilation > 1 and extent_of(axis) > WIDEST_DILATED_VAN_HERK):
            return False
        overlap *= <double>axis.reach * axis.outputs / axis.length
    return overlap >= LEAST_VAN_HERK_OVERLAP


cdef public bint pp_can_split_window(Choice* choice) noexcept nogil:
    """It reads a window as boxes of adjacent cells."""
    cdef const Axis* axes = &choice.job.axes[0]
    return axes[0].dilation == axes[1].dilation == axes[2].dilation == 1


cdef public bint pp_split_window_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    if real_taps(job) * min(job.inner, <int64_t>MOST_COUNTED_CHANNELS) < SMALLEST_SPLIT_WINDOW:
        return False
    if job.axes[2].reach < SHORTEST_LONG_ROW:
        return False
    return output_pixels(job) < FEW_OUTPUTS or pp_long_window_pays(choice)


cdef public bint pp_long_window_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t shortest, taps = real_taps(job)
    if has_adjacent_taps(job) and axis.adaptive:
        return True  # `direct` would fill only one lane
    if axis.reach < SHORTEST_LONG_ROW:
        return False
    if has_adjacent_taps(job):
        shortest = SHORTEST_LONG_NARROW_ROW if size_of(job.source_type) <= 2 else SHORTEST_LONG_ROW
        return taps >= SMALLEST_LONG_WINDOW and (
            axis.stride >= shortest or axis.outputs < FEW_OUTPUTS
        )
    if job.inner <= FEW_CHANNELS and axis.outputs >= FEW_OUTPUTS:
        if axis.reach <= WIDEST_ROW_KERNEL:
            return False  # most lanes would be empty
    return (
        SMALLEST_LONG_WINDOW_OF_CHANNELS <= taps <= MOST_LONG_WINDOW_OVERLAP * window_spacing(job)
    )


cdef inline int form_of_direct(const Choice* choice) noexcept nogil:
    return direct_form(choice.job, choice.unit.lanes, choice.unit.can_pick)


cdef public bint pp_can_separate(Choice* choice) noexcept nogil:
    """It needs sliding windows of adjacent rows, which overlap from one output row to the next."""
    cdef const Job* job = choice.job
    cdef const Axis* rows = &job.axes[1]
    if rows.adaptive or rows.dilation > 1 or rows.kernel <= rows.stride:
        return False
    if job.has_empty_windows or not has_flat_planes(job):
        return False
    return form_of_direct(choice) != EVERY_FOURTH  # that form has no body for single rows


cdef public bint pp_separable_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    cdef const Axis* rows = &job.axes[1]
    cdef int64_t few_taps = FEW_SEPARABLE_TAPS
    if rows.kernel > TALLEST_SEPARABLE or job.inner > MOST_SEPARABLE_CHANNELS:
        return False
    if rows.kernel == job.axes[2].kernel == 2:  # `direct` has an unrolled body for those
        return False
    if job.source_type == FLOAT16:
        few_taps = FEW_SEPARABLE_FLOAT16_TAPS
    if rows.kernel * job.axes[2].reach > few_taps * rows.stride:
        return True
    return form_of_direct(choice) != CHANNELS or job.inner <= choice.unit.lanes
