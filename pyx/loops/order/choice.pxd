"""Choose the loop for a quantile or a mode, by estimates of the cycles for each window.

All of them give the same bits.
"""

from libc.math cimport INFINITY, log2
from libc.stdint cimport int64_t

from core.cells cimport size_of
from core.choice.selection cimport (
    COLUMNS, HISTOGRAM, NETWORK, PAIRS, SELECTION, SORTED_PLANE, TALLY,
)
from core.job cimport Axis, Job, input_pixels, output_pixels, real_taps
from core.operations cimport MODE
from core.windows cimport ceil_div, cover_step, extent_of

cdef enum:
    # Ranks and counts must fit a lane of one byte.
    LARGEST_NETWORK = 256
    MOST_PAIRED_TAPS = 127
    LONGEST_SHARED_BYTES = 1024
    MOST_HISTOGRAM_COLUMNS = 6000
    LONGEST_COLUMN = 5
    MOST_COLUMNS = 6
    MOST_HALO_VECTORS = 4


cdef inline bint shares_columns(const Job* job) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    cdef double reach = <double>(extent_of(axis) - 1) * job.inner * size_of(job.source_type)
    return axis.stride == 1 and 0 < reach <= LONGEST_SHARED_BYTES


cdef inline bint suits_columns(const Job* job, int64_t lanes) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    return (
        job.operation != MODE and job.ranks.lowest == job.ranks.highest and axis.stride == 1
        and 2 <= real_taps(job) // axis.kernel <= LONGEST_COLUMN
        and 2 <= axis.kernel <= MOST_COLUMNS
        and (extent_of(axis) - 1) * job.inner <= MOST_HALO_VECTORS * lanes
        and axis.outputs * job.inner >= 2 * lanes
    )


cdef inline double moved_share(const Axis* axis) noexcept nogil:
    """The part of a window that is new at each step along an axis, counting the first window."""
    cdef double windows = ceil_div(axis.outputs, cover_step(axis))
    cdef double share = <double>(axis.stride // axis.common) / axis.kernel
    return share + 1 / windows if share < 1 else INFINITY


cdef inline int sliding_axis(const Job* job) noexcept nogil:
    """For the first of tied values, cells must enter in C order."""
    cdef int number, best = 2
    for number in range(1, -1, -1):
        if job.operation == MODE and job.options.mode.first_tie:
            best = number if job.axes[number].kernel > 1 else best
        elif moved_share(&job.axes[number]) < moved_share(&job.axes[best]):
            best = number
    return best


cdef inline double cycles_across_lanes(const Job* job, int64_t lanes) noexcept nogil:
    cdef double taps = real_taps(job), levels = log2(taps), tall = taps / job.axes[2].kernel
    cdef double cycles = taps * levels * levels * 0.4, places = 1
    cdef const Axis* axis
    cdef int number
    if taps > (MOST_PAIRED_TAPS if job.operation == MODE else LARGEST_NETWORK):
        return INFINITY
    if job.operation == MODE:
        cycles = taps * (taps * (0.6 if not job.has_presence else 0.9) + 4)
    elif shares_columns(job):
        cycles = taps * levels * 1.6 + tall * log2(tall) * log2(tall) * 0.4
    for number in range(3):
        axis = &job.axes[number]
        places *= axis.outputs + (extent_of(axis) - 1) // axis.stride
    places = max(places / lanes, 1.0 / (job.outer * job.inner)) / output_pixels(job)
    return cycles * places * (1.5 if size_of(job.source_type) == 8 else 1)


cdef inline double cycles_in_sorted_plane(const Job* job) noexcept nogil:
    cdef double moved = real_taps(job) * moved_share(&job.axes[sliding_axis(job)])
    cdef double sorting = 15 + 5 * size_of(job.source_type)
    return sorting * input_pixels(job) / output_pixels(job) + moved * (
        60 if job.operation == MODE else 25
    )


cdef inline double cycles_in_histograms(const Job* job) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    if job.operation == MODE or size_of(job.source_type) > 1 or real_taps(job) > 0xFFFF:
        return INFINITY
    if axes[0].kernel > 1 or max(axes[1].dilation, axes[2].dilation) > 1 or (
        axes[2].length > MOST_HISTOGRAM_COLUMNS
    ):
        return INFINITY
    return 45 + axes[2].length * (30.0 + 12 * axes[1].length) / axes[1].outputs / axes[2].outputs


cdef inline int order_loop(const Job* job, int64_t lanes) noexcept nogil:
    cdef bint mode = job.operation == MODE
    if suits_columns(job, lanes):
        return COLUMNS
    cdef double across = cycles_across_lanes(job, lanes), sliding = cycles_in_sorted_plane(job)
    cdef double counting = cycles_in_histograms(job)
    cdef double least = min(across, sliding, counting, 6.0 * real_taps(job) + (40 if mode else 500))
    if least == across:
        return PAIRS if mode else NETWORK
    if least == sliding or least == counting:
        return SORTED_PLANE if least == sliding else HISTOGRAM
    return TALLY if mode else SELECTION
