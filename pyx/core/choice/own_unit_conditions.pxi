# The conditions of the loops that have units of their own, and come first in loops.h.

from libc.stdint cimport int64_t

from core.cells cimport BOOL, FLOAT64, INT128, INT16, UINT16, UINT8, is_floating, size_of
from core.choice.thresholds cimport (
    FEWEST_RUNNING_BYTE_ROWS, FEWEST_RUNNING_ROWS, FEWEST_RUNNING_VARIANCE_ROWS, FEW_OUTPUTS,
    LARGEST_ACROSS_PLANE, LEAST_PERMUTED_OUTPUTS, LEAST_PERMUTED_PATCHES, LEAST_RUNNING_OVERLAP,
    LEAST_RUNNING_STRIDES, LEAST_WIDENED_RUNNING_OVERLAP, LONGEST_ACROSS_ROW, LONGEST_PERMUTED_ROW,
    MOST_ACROSS_TAPS, MOST_LANES, NARROWEST_ACROSS_GRADIENT_KERNEL, NARROWEST_ACROSS_KERNEL,
    NARROWEST_RUNNING_KERNEL, NARROW_ROW, SHORTEST_DISJOINT_ROW, SHORTEST_PERMUTED_GRADIENT_ROW,
    SHORTEST_RUNNING_ROW, SHORTEST_VAN_HERK, SHORTEST_WIDE_RUNNING_ROW, WIDEST_SUMMED_BYTES,
)
from core.job cimport (
    PLANE, SOURCE, Axis, Job, has_weighted_windows, input_pixels, is_backward, output_pixels,
    real_taps, sums_fit,
)
from core.missing cimport skips_cells
from core.operations cimport AVERAGE_BACKWARD, EXTREMUM, OPERATIONS, VARIANCE
from core.windows cimport overhang_of
from loops.across_planes.limits cimport has_one_window
from loops.permuted.limits cimport MOST_PERMUTED_ROWS, permutes_whole_planes
from loops.running_sums.limits cimport MOST_ROW_CHANNELS, MOST_WINDOW_ROW_CELLS
from reducers.byte_sums cimport has_sums_of_16_bits

# From core/choice/forward_conditions.pxi: has_flat_planes, window_spacing
# From core/choice/selection.pyx: Choice


cdef public bint pp_has_weighted_windows(Choice* choice) noexcept nogil:
    return has_weighted_windows(choice.job)


cdef public bint pp_can_keep_running_sums(Choice* choice) noexcept nogil:
    """It needs integers whose sums float64 holds exactly, in sliding windows of adjacent cells."""
    cdef const Job* job = choice.job
    cdef int number
    if not (OPERATIONS[job.operation].adds or job.operation == VARIANCE):
        return False
    if is_floating(job.source_type) or job.source_type == BOOL or job.target_type == INT128:
        return False
    for number in range(3):
        if job.axes[number].adaptive or job.axes[number].dilation > 1:
            return False
    if job.axes[2].kernel * min(job.inner, <int64_t>MOST_ROW_CHANNELS) > MOST_WINDOW_ROW_CELLS:
        return False
    if job.axes[2].outputs > 1 and job.axes[2].stride > job.axes[2].kernel:
        return False
    cdef int bits = 8 * size_of(job.cell_type) if job.operation == VARIANCE else 0
    return sums_fit(job, 52 - bits)


cdef inline bint blocks_suit_running_sums(const Job* job) noexcept nogil:
    """Whether windows that hardly overlap add so many rows that finishing them costs little."""
    cdef int64_t rows = job.axes[0].reach * job.axes[1].reach
    if job.operation == VARIANCE:
        return rows >= FEWEST_RUNNING_VARIANCE_ROWS
    return rows >= (FEWEST_RUNNING_BYTE_ROWS if has_sums_of_16_bits(job) else FEWEST_RUNNING_ROWS)


cdef public bint pp_running_sums_pays(Choice* choice) noexcept nogil:
    """It finishes a sum at every place along a row, so windows must overlap, or else be tall."""
    cdef const Job* job = choice.job
    cdef const Axis* columns = &job.axes[2]
    cdef int64_t shortest = SHORTEST_RUNNING_ROW
    cdef double overlap = real_taps(job) / window_spacing(job)
    if columns.reach >= SHORTEST_VAN_HERK:
        shortest = SHORTEST_WIDE_RUNNING_ROW
    if columns.length * job.inner < shortest or columns.outputs < FEW_OUTPUTS:
        return False
    if job.inner > choice.unit.lanes and real_taps(job) == columns.reach:
        return False  # with no rows to add, it would only copy the cells
    if columns.stride > 1 and columns.reach < LEAST_RUNNING_STRIDES * columns.stride:
        return blocks_suit_running_sums(job)
    if job.operation == VARIANCE or job.source_type not in (UINT8, UINT16, INT16):
        return overlap >= LEAST_WIDENED_RUNNING_OVERLAP  # the other loops would convert the cells
    if has_sums_of_16_bits(job) and columns.reach <= WIDEST_SUMMED_BYTES:
        return False
    if columns.reach < NARROWEST_RUNNING_KERNEL:
        return job.axes[0].reach > 1 and overlap >= LEAST_RUNNING_OVERLAP
    return overlap >= LEAST_RUNNING_OVERLAP


cdef bint suits_planes_units(const Job* job) noexcept nogil:
    """Their loops need float32 lanes, one channel, and windows of adjacent cells of a plane."""
    if job.inner > 1 or job.views[SOURCE] != NULL:
        return False
    if not (OPERATIONS[job.operation].adds or job.operation in (EXTREMUM, AVERAGE_BACKWARD)):
        return False
    if not is_floating(job.cell_type) or job.source_type == FLOAT64:
        return False
    if skips_cells(job) or job.has_empty_windows or not has_flat_planes(job):
        return False
    return job.axes[1].dilation == job.axes[2].dilation == 1


cdef public bint pp_can_permute(Choice* choice) noexcept nogil:
    """A row of a window must fit two vectors, and one table must serve many patches."""
    cdef const Job* job = choice.job
    cdef const Axis* rows = &job.axes[1]
    cdef const Axis* columns = &job.axes[2]
    if not suits_planes_units(job) or rows.adaptive or columns.adaptive:
        return False
    if columns.kernel >= 2 * choice.unit.lanes or rows.kernel > MOST_PERMUTED_ROWS:
        return False
    if is_backward(job):
        return rows.stride == columns.stride == 1 and permutes_whole_planes(job)
    return permutes_whole_planes(job) or not (rows.before or overhang_of(rows))


cdef public bint pp_permuted_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    cdef const Axis* rows = &job.axes[1]
    cdef const Axis* columns = &job.axes[2]
    cdef bint whole = permutes_whole_planes(job)
    if job.outer * (1 if whole else rows.outputs) < LEAST_PERMUTED_PATCHES:
        return False
    if columns.kernel > choice.unit.lanes or output_pixels(job) < LEAST_PERMUTED_OUTPUTS:
        return False
    if is_backward(job):
        return columns.length >= SHORTEST_PERMUTED_GRADIENT_ROW
    if columns.stride not in (1, 2, 4):  # for which `direct` has forms of its own
        if columns.length <= NARROW_ROW and columns.kernel > columns.stride:
            return False  # `across_planes` is quicker
        return columns.length >= MOST_LANES and (whole or rows.kernel <= rows.stride)
    if columns.stride == 1 and rows.kernel == columns.kernel == 3:  # `separable` has a body for it
        return whole and columns.length <= MOST_LANES
    return whole and columns.stride < 4 and columns.length <= LONGEST_PERMUTED_ROW


cdef public bint pp_can_go_across_planes(Choice* choice) noexcept nogil:
    """It needs enough dense planes and pixels to transpose a square of them."""
    cdef const Job* job = choice.job
    if not suits_planes_units(job) or job.outer < MOST_LANES:
        return False
    # It has no checkpoint within a plane, so this limit also bounds the wait for Ctrl-C.
    if max(input_pixels(job), output_pixels(job)) > LARGEST_ACROSS_PLANE:
        return False
    if is_backward(job):
        return True
    return job.pitches[PLANE] == input_pixels(job) >= MOST_LANES


cdef public bint pp_across_planes_pays(Choice* choice) noexcept nogil:
    cdef const Job* job = choice.job
    cdef const Axis* rows = &job.axes[1]
    cdef const Axis* columns = &job.axes[2]
    cdef bint is_narrow = columns.length <= NARROW_ROW
    if max(rows.length, rows.outputs, columns.length, columns.outputs) > LONGEST_ACROSS_ROW:
        return False
    if has_one_window(job):
        return not is_backward(job)  # `broadcast` takes those
    if max(rows.reach, columns.reach) > MOST_ACROSS_TAPS:
        return False
    if columns.adaptive:
        return True
    if is_backward(job):
        if columns.stride == 1:
            return is_narrow and columns.kernel >= NARROWEST_ACROSS_GRADIENT_KERNEL
        # `disjoint` has a form for those.
        return not columns.kernel == columns.stride == 2 or columns.length < SHORTEST_DISJOINT_ROW
    if columns.stride == 1:
        return is_narrow and columns.kernel >= NARROWEST_ACROSS_KERNEL
    # `direct` has forms for a stride of 2, and for windows of 4 at a stride of 4.
    if columns.kernel == columns.stride == 4:
        return is_narrow
    return columns.stride > 2
