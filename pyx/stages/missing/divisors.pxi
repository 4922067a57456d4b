# What divides the total of each window in a block, for a sum or a mean and for their gradient.
#
# An earlier load must have shown if cells are missing. Each array has an entry for each output.

from libc.stdint cimport int64_t

from core.cells cimport ABSENT, FLOAT64
from core.job cimport Job, has_negative_taps, has_weighted_windows
from core.tiles cimport cells_in
from stages.missing.loading cimport CELL_WEIGHTS, PADDING
from stages.missing.results cimport DECLARED_WEIGHT, REAL_WEIGHT, list_window_sizes

# From stages/missing/parts.pxi: Parts, count_present_cells, found_missing, load, run, start_count


cdef void weigh_padding(Parts* parts, double* padding, double* spare) noexcept nogil:
    """Writes the weight of each window's taps in the declared padding that has no edge mode."""
    cdef int64_t at
    if parts.padded.footprint != NULL:
        start_count(parts, <char*>padding, FLOAT64, False)
        load(parts, PADDING, 0)
        run(parts)
        return
    list_window_sizes(padding, &parts.padded, &parts.block.outputs, DECLARED_WEIGHT)
    list_window_sizes(spare, &parts.padded, &parts.block.outputs, REAL_WEIGHT)
    for at in range(cells_in(&parts.block.outputs)):
        padding[at] -= spare[at]


cdef void weigh_windows(Parts* parts, double* weights, double* spare) noexcept nogil:
    """Writes the weight of each window's present cells, and of its padding if that counts."""
    cdef bint counts_padding = parts.padded.options.average.count_padding
    cdef int64_t at
    if counts_padding:
        weigh_padding(parts, spare, weights)
    if parts.padded.weights_type == ABSENT:
        count_present_cells(parts, weights, True)
    else:
        start_count(parts, <char*>weights, FLOAT64, True)
        load(parts, CELL_WEIGHTS, 0)
        run(parts)
    for at in range(cells_in(&parts.block.outputs) if counts_padding else 0):
        weights[at] += spare[at]


cdef void drop_incomplete_windows(Parts* parts, double* divisors, double* spare) noexcept nogil:
    """Writes the divisors of a sum, with 0 where a tap that has weight lies on a missing cell.

    It compares two counts of such taps, which are exact where sums of the weights are not.
    """
    cdef Job weighted = parts.padded
    cdef int64_t at
    cdef int number
    for number in range(3):
        if weighted.axes[number].weights != NULL:
            parts.padded.axes[number].weights = weighted.axes[number].weights.support
    count_present_cells(parts, spare, True)
    list_window_sizes(divisors, &parts.padded, &parts.block.outputs, REAL_WEIGHT)
    parts.padded = weighted
    for at in range(cells_in(&parts.block.outputs)):
        divisors[at] = weighted.options.average.divisor if spare[at] == divisors[at] else 0


cdef void list_divisors(Parts* parts, double* divisors, double* spare) noexcept nogil:
    """Writes each window's divisor, which is 1 for a sum, or 0 if the window is a gap."""
    cdef const Job* job = &parts.padded
    cdef int64_t at, count = cells_in(&parts.block.outputs), least = job.missing.min_count
    cdef double given = job.options.average.divisor
    cdef const double* counts = divisors
    if has_negative_taps(job) and found_missing(parts):
        drop_incomplete_windows(parts, divisors, spare)
    elif given:
        for at in range(count):
            divisors[at] = given
    else:
        weigh_windows(parts, divisors, spare)
    cdef bint weighs_present_cells = not (given or job.options.average.count_padding)
    if least == 0 or (least == 1 and (weighs_present_cells or not found_missing(parts))):
        return
    if not weighs_present_cells or has_weighted_windows(job) or job.weights_type != ABSENT:
        count_present_cells(parts, spare, False)  # min_count is about cells, whatever they weigh
        counts = spare
    for at in range(count):
        divisors[at] = divisors[at] if counts[at] >= least else 0
