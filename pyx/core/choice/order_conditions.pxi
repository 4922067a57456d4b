# The conditions of the loops for quantiles and modes: see loops.h.
#
# They all give the same bits. Apart from `columns`, a loop pays if it has the lowest estimate of
# the cycles for each window. The jobs are blocks whose windows are all full.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t

from core.cells cimport size_of
from core.choice.selection cimport (
    CLASS_COUNTS, HISTOGRAM, LOOP_COUNT, NETWORK, PAIRS, PIVOTS, SELECTION, SORTED_PLANE, TALLY,
    Unit,
)
from core.choice.thresholds cimport (
    FEWEST_COUNTED_CLASSES, MOST_HISTOGRAM_COLUMNS, SHORTEST_COLUMNS_ROW, class_cycles,
    gathered_cycles, histogram_cycles, lane_penalty, moving_cycles, network_cycles, pairs_cycles,
    pivot_cycles, shared_network_cycles, sorting_cycles,
)
from core.job cimport Axis, Job, declared_taps, input_pixels, output_pixels, real_taps
from core.operations cimport MODE, QUANTILE
from core.windows cimport extent_of
from loops.order.limits cimport (
    LARGEST_NETWORK, LONGEST_COLUMN, LONGEST_HISTOGRAM_SIDE, MOST_CLASSES, MOST_COLUMNS,
    MOST_COUNTED_TAPS, MOST_HALO_VECTORS, MOST_PAIRED_TAPS, WIDEST_PIVOT_WINDOW, moved_share,
    pivot_tile_cells, pivot_tile_outputs, shares_columns, sliding_axis,
)

# From core/choice/selection.pyx: NO_LOOP, Choice, is_available


cdef public bint pp_wants_mode(Choice* choice) noexcept nogil:
    return choice.job.operation == MODE


cdef public bint pp_wants_quantile(Choice* choice) noexcept nogil:
    return choice.job.operation == QUANTILE


cdef public bint pp_can_merge_columns(Choice* choice) noexcept nogil:
    """It finds the same rank in every window, and its merges must fit the registers."""
    cdef const Job* job = choice.job
    cdef const Axis* axis = &job.axes[2]
    return (
        pp_wants_quantile(choice) and job.ranks.lowest == job.ranks.highest and axis.stride == 1
        and 2 <= real_taps(job) // axis.kernel <= LONGEST_COLUMN
        and 2 <= axis.kernel <= MOST_COLUMNS
        and (extent_of(axis) - 1) * job.inner <= MOST_HALO_VECTORS * choice.unit.lanes
    )


cdef public bint pp_columns_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    return job.axes[2].outputs * job.inner >= SHORTEST_COLUMNS_ROW * choice.unit.lanes


cdef public bint pp_can_sort_by_network(Choice* choice) noexcept nogil:
    return pp_wants_quantile(choice) and real_taps(choice.job) <= LARGEST_NETWORK


cdef public bint pp_can_compare_pairs(Choice* choice) noexcept nogil:
    return pp_wants_mode(choice) and real_taps(choice.job) <= MOST_PAIRED_TAPS


cdef public bint pp_can_slide(Choice* choice) noexcept nogil:
    """Windows must share cells along the axis on which they slide.

    A footprint's cells do not enter in C order, so it cannot tell which value came first.
    """
    cdef const Job* job = choice.job
    if job.footprint != NULL and job.options.mode.first_tie:
        return False
    return moved_share(job, sliding_axis(job)) < INFINITY


cdef public bint pp_can_keep_pivots(Choice* choice) noexcept nogil:
    """It needs windows of adjacent cells of a plane, which share cells as they move down."""
    cdef const Job* job = choice.job
    cdef const Axis* axes = &job.axes[0]
    if not pp_wants_quantile(choice) or axes[0].kernel > 1 or moved_share(job, 1) == INFINITY:
        return False
    if max(axes[1].kernel, axes[2].kernel) > WIDEST_PIVOT_WINDOW:
        return False
    return axes[1].dilation == axes[2].dilation == 1


cdef public bint pp_can_count_bytes(Choice* choice) noexcept nogil:
    """It needs bytes, in windows of adjacent cells of a plane."""
    cdef const Job* job = choice.job
    return (
        pp_wants_quantile(choice) and size_of(job.source_type) == 1
        and max(job.axes[1].kernel, job.axes[2].kernel) <= LONGEST_HISTOGRAM_SIDE
        and job.axes[0].kernel == 1
        and job.axes[1].dilation == job.axes[2].dilation == 1
    )


cdef double cycles_across_lanes(const Job* job, int64_t lanes) noexcept nogil:
    """For `network` and `pairs`. They also work on the places at the ends of rows where no window
    starts, and on at least one whole vector."""
    cdef double cycles, taps = real_taps(job), places = 1
    cdef const Axis* axis
    cdef int number
    if job.operation == MODE:
        cycles = pairs_cycles(taps, job.has_presence)
    elif shares_columns(job):
        cycles = shared_network_cycles(taps, taps / job.axes[2].kernel)
    else:
        cycles = network_cycles(taps)
    for number in range(3):
        axis = &job.axes[number]
        places *= axis.outputs + (extent_of(axis) - 1) // axis.stride
    cdef double vectors = max(places / lanes, 1.0 / (job.outer * job.inner)) / output_pixels(job)
    return cycles * vectors * lane_penalty(size_of(job.source_type))


cdef double cycles_in_sorted_plane(const Job* job) noexcept nogil:
    cdef double sorting = sorting_cycles(size_of(job.source_type))
    cdef double moved = real_taps(job) * moved_share(job, sliding_axis(job))
    cdef double moving = moved * moving_cycles(job.operation == MODE)
    return sorting * input_pixels(job) / output_pixels(job) + moving


cdef double cycles_with_pivots(const Job* job) noexcept nogil:
    cdef double cells = <double>pivot_tile_cells(job, 1) * pivot_tile_cells(job, 2)
    cdef double windows = <double>pivot_tile_outputs(job, 1) * pivot_tile_outputs(job, 2)
    cdef double moved = real_taps(job) * moved_share(job, 1) * job.axes[2].stride
    return (
        sorting_cycles(size_of(job.source_type)) * cells / windows
        + pivot_cycles(moved, cells / real_taps(job))
    )


cdef double cycles_for_each_window(const Choice* choice, int loop) noexcept nogil:
    cdef const Job* job = choice.job
    cdef const Axis* axes = &job.axes[0]
    if loop == NETWORK or loop == PAIRS:
        return cycles_across_lanes(job, choice.unit.lanes)
    if loop == PIVOTS:
        return cycles_with_pivots(job)
    if loop == SORTED_PLANE:
        return cycles_in_sorted_plane(job)
    if loop == SELECTION or loop == TALLY:
        return gathered_cycles(declared_taps(job), loop == TALLY)
    if loop == HISTOGRAM and axes[2].length <= MOST_HISTOGRAM_COLUMNS:
        return histogram_cycles(axes[1].length, axes[2].length, axes[1].outputs, axes[2].outputs)
    return INFINITY


cdef public bint pp_is_cheapest(Choice* choice) noexcept nogil:
    """Whether no available loop from this row down has a lower estimate. The earlier wins a tie.

    The first row that asks makes all the estimates, and the later rows get the same answer.
    """
    cdef double cycles, least
    cdef int loop
    if choice.cheapest == NO_LOOP:
        choice.cheapest, least = choice.loop, cycles_for_each_window(choice, choice.loop)
        for loop in range(choice.loop + 1, LOOP_COUNT):
            if is_available(choice, loop):
                cycles = cycles_for_each_window(choice, loop)
                if cycles < least:
                    choice.cheapest, least = loop, cycles
    return choice.cheapest == choice.loop


cdef public bint pp_can_count_classes(Choice* choice) noexcept nogil:
    """Counts cannot tell which class reached its count first."""
    cdef const Job* job = choice.job
    if not pp_wants_mode(choice) or job.options.mode.first_tie:
        return False
    return real_taps(job) <= MOST_COUNTED_TAPS


cdef public int pp_most_classes(const Job* job, Unit unit, uint32_t disabled) noexcept nogil:
    """Gives how many classes `class_counts` can count in the time that the next best loop takes."""
    cdef Choice choice = Choice(job, unit, disabled, CLASS_COUNTS, NO_LOOP)
    cdef double least = INFINITY
    cdef int loop
    for loop in range(CLASS_COUNTS + 1, LOOP_COUNT):
        if is_available(&choice, loop):
            least = min(least, cycles_for_each_window(&choice, loop))
    cdef double cells = <double>input_pixels(job) / output_pixels(job)
    return <int>min(least / class_cycles(cells), <double>MOST_CLASSES)


cdef public bint pp_class_counts_pays(Choice* choice) noexcept nogil:
    return pp_most_classes(choice.job, choice.unit, choice.disabled) >= FEWEST_COUNTED_CLASSES
