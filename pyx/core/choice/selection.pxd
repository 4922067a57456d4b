"""Choose the loop for a job. The choice depends on the job and a vector's `lanes` alone."""

from libc.stdint cimport int64_t

from core.cells cimport ABSENT, UINT8
from core.geometry cimport passes_through
from core.job cimport WIDTH, Axis, Job, input_pixels, is_backward, output_pixels, real_taps
from core.operations cimport VARIANCE
from core.schedule cimport Schedule
from core.windows cimport extent_of, overhang_of, span_of
from platform.interrupt cimport MOST_UNINTERRUPTED

# In the order of LOOPS in python/_core.pyx, which has their names.
cdef enum:
    DIRECT, SEPARABLE, VAN_HERK, ROLLING, LONG_WINDOW, SPLIT_WINDOW, PER_WINDOW
    GATHER, SCATTER, DISJOINT, BROADCAST, BY_INDEX, CELL_BY_CELL
    NETWORK, SELECTION, PAIRS, TALLY, SORTED_PLANE, HISTOGRAM, COLUMNS
    ACROSS_PLANES, MASK_GATHER, AREA

cdef enum:
    # Windows from this long take van Herk's method, or the second with many channels or divisions.
    SHORTEST_VAN_HERK = 14
    SHORTEST_WITH_MANY_CHANNELS = 7
    LEAST_VAN_HERK_OVERLAP = 48  # or else this many windows over each cell
    # From this long, van Herk's method takes two levels. With channels and for gradients, that
    # pays only once one level would outgrow the cache.
    SHORTEST_ROLLING = 256
    SHORTEST_OTHER_ROLLING = 512
    SHORTEST_ROLLING_VARIANCE = 2048  # each of its steps divides, so it pays to take the fewest
    SMALLEST_SPLIT_WINDOW = 64 * 1024  # cells, in up to 16 channels
    SHORTEST_LONG_ROW = 8
    LARGEST_LONE_PLANE = 8 * 1024  # cells that are not worth splitting between threads


cdef inline bint suits_van_herk(const Job* job, int64_t lanes) noexcept nogil:
    cdef const Axis* axis
    cdef int number, shortest = SHORTEST_VAN_HERK
    cdef double overlap = 1
    if (job.inner >= 4 * lanes and not is_backward(job)) or job.operation == VARIANCE:
        shortest = SHORTEST_WITH_MANY_CHANNELS
    for number in range(3):
        axis = &job.axes[number]
        if axis.outputs >= 4 and axis.reach >= max(shortest, 3 * axis.stride):
            return True
        # Adaptive windows overlap only if they are tiny, and far-flung taps would need huge tiles.
        if axis.adaptive or (axis.dilation > 1 and extent_of(axis) > 64):
            overlap = 0
        overlap *= <double>axis.reach * axis.outputs / axis.length
    # SEPARABLE pools a row only once if it is in a plane and its windows have no gaps.
    return overlap >= LEAST_VAN_HERK_OVERLAP and (job.axes[0].reach > 1 or job.axes[1].dilation > 1)


cdef inline bint suits_rolling(const Job* job, int64_t lanes) noexcept nogil:
    """For a job that suits van Herk's method."""
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t shortest = max(lanes * lanes + 1, <int64_t>SHORTEST_ROLLING)  # a square to scan
    if job.inner > 1 or is_backward(job):
        shortest = SHORTEST_OTHER_ROLLING
    elif job.operation == VARIANCE:
        shortest = SHORTEST_ROLLING_VARIANCE
    return (
        axis.reach >= shortest and axis.dilation == 1 and not axis.adaptive
        and passes_through(&job.axes[0]) and passes_through(&job.axes[1])
    )


cdef inline bint has_adjacent_taps(const Job* job) noexcept nogil:
    return job.inner == 1 and job.axes[2].dilation == 1


cdef inline bint suits_long_window(const Job* job) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    cdef double strides = <double>job.axes[0].stride * job.axes[1].stride * axis.stride
    if has_adjacent_taps(job):
        return axis.adaptive or (
            axis.reach >= SHORTEST_LONG_ROW and real_taps(job) >= 16
            and (axis.stride >= SHORTEST_LONG_ROW or axis.outputs < 4)
        )
    return axis.reach >= SHORTEST_LONG_ROW and 32 < real_taps(job) <= 4 * strides


cdef inline bint suits_split_window(const Job* job) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    return (
        real_taps(job) * min(job.inner, 16) >= SMALLEST_SPLIT_WINDOW
        and axes[0].dilation == axes[1].dilation == axes[2].dilation == 1
        and axes[2].reach >= SHORTEST_LONG_ROW
        and (suits_long_window(job) or output_pixels(job) < 4)
    )


cdef inline int forward_loop(const Job* job, int64_t lanes) noexcept nogil:
    """DIRECT becomes SEPARABLE where its own layout allows: see loops/direct/direct.pxi."""
    if suits_van_herk(job, lanes):
        return ROLLING if suits_rolling(job, lanes) else VAN_HERK
    if suits_split_window(job):
        return SPLIT_WINDOW
    return LONG_WINDOW if suits_long_window(job) else DIRECT


cdef inline bint suits_disjoint(
    const Job* job, const Schedule* schedule, int64_t lanes
) noexcept nogil:
    """For a job that is cut into bands."""
    cdef const Axis* axis
    cdef int number
    for number in range(3):
        axis = &job.axes[number]
        if axis.adaptive or axis.before or not axis.kernel == axis.stride == extent_of(axis):
            return False
    if job.mask_type == ABSENT:
        if overhang_of(&job.axes[1]):
            return False
    elif not (job.compact_mask and job.mask_type == UINT8):
        return False
    return (
        (job.inner >= lanes or (job.inner == 1 and axis.kernel == 2))
        and axis.outputs == axis.length // axis.kernel and schedule.tiling.parts[WIDTH] == 1
        and job.axes[0].kernel == job.axes[0].length == job.axes[0].outputs == 1
        and axis.length * job.inner <= MOST_UNINTERRUPTED
    )


cdef inline bint suits_broadcast(const Job* job, int64_t lanes) noexcept nogil:
    """A plane is never split between threads, so there must be several or they must be small."""
    cdef int64_t cells = input_pixels(job) * job.inner
    cdef int axis
    for axis in range(3):
        if span_of(&job.axes[axis], 0).count != job.axes[axis].length:
            return False
    return (
        output_pixels(job) == 1 and (job.inner >= lanes or (job.inner == 1 and cells >= lanes))
        and cells <= (MOST_UNINTERRUPTED if job.outer >= 8 else LARGEST_LONE_PLANE)
    )


cdef inline int backward_loop(
    const Job* job, const Schedule* schedule, int64_t lanes, bint stores_as_is
) noexcept nogil:
    """For the gradient of an average, or by a mask."""
    if stores_as_is and job.mask_type == ABSENT and suits_broadcast(job, lanes):
        return BROADCAST
    if stores_as_is and suits_disjoint(job, schedule, lanes):
        return DISJOINT
    if job.mask_type != ABSENT:
        return SCATTER
    if suits_van_herk(job, lanes):
        return ROLLING if suits_rolling(job, lanes) else VAN_HERK
    return GATHER
