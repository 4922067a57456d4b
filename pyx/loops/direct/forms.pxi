# How the lanes of one of the direct loop's vectors map to outputs.

from libc.stdint cimport int64_t

from core.job cimport Axis, Job
from core.schedule cimport Schedule
from core.windows cimport ceil_div, extent_of, overhang_of
from simd.vector cimport CAN_PICK, CELLS_PER_LANE, LANES, i_set, vec, vectors_for

cdef enum:
    # Neighbouring cells of a row. With a stride, every position is pooled, and store_tile keeps
    # those that are outputs.
    ALONG_ROW
    # Neighbouring outputs of stride 2, with one channel.
    EVERY_OTHER
    # The same for a window and stride of 4.
    EVERY_FOURTH
    # Neighbouring results of a small stride and few channels. Only bytes are cheap to pick.
    PICKED
    # The channels of one output. This serves any window.
    CHANNELS

cdef enum:
    MOST_GAP = 4  # no tap of a vector reads further than this many vectors of cells
    WIDEST_KERNEL = 32
    WIDEST_EXTENT = 1024


cdef inline int64_t gap_of(int form) noexcept nogil:
    """The cells from one lane to the next."""
    return 2 if form == EVERY_OTHER else 4 if form == EVERY_FOURTH else 1


cdef inline bint is_unordered(int form) noexcept nogil:
    """Whether its loads shuffle, and so leave lanes for v_reorder."""
    return gap_of(form) > CELLS_PER_LANE


cdef inline int64_t lane_stride(const Job* job, const Schedule* schedule) noexcept nogil:
    """The pixels of the input from one pixel of a vector to the next."""
    return 1 if schedule.form == ALONG_ROW else job.axes[2].stride


cdef int64_t lanes_before(const Job* job, const Schedule* schedule, int64_t cell) noexcept nogil:
    """How many lanes lie before `cell`, which counts from a vector's first."""
    cdef int64_t pitch = lane_stride(job, schedule) * job.inner
    if cell <= 0 or pitch == job.inner:
        return max(cell, 0)
    return cell // pitch * job.inner + min(cell % pitch, job.inner)


cdef int64_t picked_cell(const Job* job, int64_t lane) noexcept nogil:
    return lane // job.inner * job.axes[2].stride * job.inner + lane % job.inner


cdef inline int64_t filled_lanes(const Job* job, const Schedule* schedule) noexcept nogil:
    """Per vector. Picking fills as many whole pixels as its two loads reach."""
    if not (CAN_PICK and schedule.form == PICKED):
        return LANES
    cdef int64_t reached = lanes_before(job, schedule, picked_cell(job, LANES // 2) + LANES)
    return min(reached, LANES) // job.inner * job.inner


cdef bint suits_picking(const Job* job) noexcept nogil:
    """Whether the first load fills its half, and the second stays near."""
    return (
        CAN_PICK and job.axes[2].stride > 1 and job.inner <= LANES // 2
        and picked_cell(job, LANES // 2 - 1) < LANES
        and picked_cell(job, LANES // 2) + LANES <= MOST_GAP * LANES
    )


cdef vec picks_for(const Job* job) noexcept nogil:
    cdef vec picks
    cdef int64_t lane, half = LANES // 2
    for lane in range(LANES):
        i_set(&picks, lane, picked_cell(job, lane) - picked_cell(job, lane // half * half))
    return picks


cdef inline int64_t lanes_along(
    const Job* job, const Schedule* schedule, int64_t pixels
) noexcept nogil:
    return (
        ((pixels - 1) * (job.axes[2].stride if schedule.form == ALONG_ROW else 1) + 1) * job.inner
    )


cdef inline int64_t slots_for(
    const Job* job, const Schedule* schedule, int64_t pixels, int64_t channels
) noexcept nogil:
    if schedule.form == CHANNELS:
        return pixels * vectors_for(channels)
    return ceil_div(lanes_along(job, schedule, pixels), filled_lanes(job, schedule))


cdef int direct_form(const Job* job) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    if (
        axis.adaptive or axis.kernel > WIDEST_KERNEL
        or max(extent_of(axis), axis.before, overhang_of(axis)) > WIDEST_EXTENT
    ):
        return CHANNELS
    if suits_picking(job):
        return PICKED
    if axis.stride == 2 and job.inner == 1:
        return EVERY_OTHER
    if axis.stride == axis.kernel == extent_of(axis) == 4 and job.inner == 1:
        return EVERY_FOURTH
    # Compare the lanes spent per output pixel. Long runs of channels need no edge masks.
    cdef int64_t stride = axis.stride if axis.outputs > 1 else 1
    if job.inner >= 4 * LANES or stride * job.inner >= vectors_for(job.inner) * LANES:
        return CHANNELS
    return ALONG_ROW
