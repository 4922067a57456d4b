# How the lanes of one of the direct loop's vectors map to outputs, in each form of forms.pxd.

from libc.stdint cimport int64_t

from core.job cimport Job
from core.windows cimport ceil_div
from loops.direct.forms cimport ALONG_ROW, CHANNELS, EVERY_FOURTH, EVERY_OTHER, PICKED, picked_cell
from simd.vector cimport CAN_PICK, CELLS_PER_LANE, LANES, i_set, vec, vectors_for


cdef inline int64_t gap_of(int form) noexcept nogil:
    """Gives the cells from one lane to the next."""
    return 2 if form == EVERY_OTHER else 4 if form == EVERY_FOURTH else 1


cdef inline bint is_unordered(int form) noexcept nogil:
    """Whether the form's loads shuffle, and so leave the lanes in an order that v_reorder must
    undo.
    """
    return gap_of(form) > CELLS_PER_LANE


cdef inline int64_t lane_stride(const Job* job, int form) noexcept nogil:
    """Gives the pixels of the input from one pixel of a vector to the next."""
    return 1 if form == ALONG_ROW else job.axes[2].stride


cdef int64_t lanes_before(const Job* job, int form, int64_t cell) noexcept nogil:
    """Gives how many lanes lie before `cell`, which counts from a vector's first cell."""
    cdef int64_t pitch = lane_stride(job, form) * job.inner
    if cell <= 0 or pitch == job.inner:
        return max(cell, 0)
    return cell // pitch * job.inner + min(cell % pitch, job.inner)


cdef inline int64_t filled_lanes(const Job* job, int form) noexcept nogil:
    """Gives the lanes of a vector that hold results.

    PICKED fills only as many whole pixels as its two loads reach.
    """
    if not (CAN_PICK and form == PICKED):
        return LANES
    cdef int64_t reached = lanes_before(job, form, picked_cell(job, LANES // 2) + LANES)
    return min(reached, LANES) // job.inner * job.inner


cdef vec picks_for(const Job* job) noexcept nogil:
    """Gives the byte that each lane of the form PICKED takes from its half's load."""
    cdef vec picks
    cdef int64_t lane, half = LANES // 2
    for lane in range(LANES):
        i_set(&picks, lane, picked_cell(job, lane) - picked_cell(job, lane // half * half))
    return picks


cdef inline int64_t lanes_along(const Job* job, int form, int64_t pixels) noexcept nogil:
    """Gives the lanes that a row of so many output pixels spans, in any form but CHANNELS."""
    return (
        ((pixels - 1) * (job.axes[2].stride if form == ALONG_ROW else 1) + 1) * job.inner
    )


cdef inline int64_t slots_for(
    const Job* job, int form, int64_t pixels, int64_t channels
) noexcept nogil:
    """Gives the vectors that a row of so many output pixels needs."""
    if form == CHANNELS:
        return pixels * vectors_for(channels)
    return ceil_div(lanes_along(job, form, pixels), filled_lanes(job, form))
