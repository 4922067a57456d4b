# The counts and the divisors of a tile's windows, from their summaries or from their bounds.

from libc.math cimport NAN, isinf
from libc.stdint cimport int64_t

from core.cells cimport FLOAT64, INT64
from core.job cimport CHANNEL, Job, has_negative_taps
from core.tiles cimport size_along
from loops.ranges.lines cimport size_across
from simd.vector cimport (
    FLOAT_LANES, LANES, i_or, i_subtract, v_all, v_load_lanes, v_store_lanes, v_subtract, vec,
)
from stages.boxes cimport convert
from stages.missing.results cimport DECLARED_WEIGHT, REAL_CELLS, REAL_WEIGHT

# From loops/ranges/summaries.pxi: Rows, count_parts
# From loops/ranges/cells.pxi: Source
# From loops/ranges/groups.pxi: Groups


cdef void list_sizes(
    const Source* source, const Groups* groups, double* sizes, int64_t count, int measure
) noexcept nogil:
    """Writes the size that each window of `count` ranges has if no cell is missing."""
    cdef int64_t at, column, channel, channels = size_along(&source.tile, CHANNEL)
    cdef int64_t width = source.width
    cdef vec lengths, bias = v_all(2.0**52)
    cdef double across
    if FLOAT_LANES and width == 1 and not source.lines.has_others:
        at = 0
        while at < count:  # the bias has room for an integer in its low bits
            lengths = i_subtract(v_load_lanes(groups.stops + at), v_load_lanes(groups.starts + at))
            v_store_lanes(sizes + at, v_subtract(i_or(lengths, bias), bias))
            at += LANES
        return
    for column in range(width // channels):
        across = size_across(&source.lines, &source.tile, column, measure)
        for at in range(count):
            for channel in range(channels):
                sizes[at * width + column * channels + channel] = across * (
                    groups.stops[at] - groups.starts[at]
                )


cdef const double* counts_of(
    const Source* source, const Groups* groups, Rows totals, int64_t count, double* buffer
) noexcept nogil:
    """Gives the number of present cells in each window: where it lies, or in `buffer`."""
    cdef char* counts = <char*>(totals.lanes + count_part() * totals.pitch)
    if count_part() < 0:
        list_sizes(source, groups, buffer, count, REAL_CELLS)
    elif FLOAT_LANES:
        return <const double*>counts
    else:
        convert(<char*>buffer, FLOAT64, counts, INT64, count * source.width)
    return buffer


cdef void add_padding(
    const Source* source, const Groups* groups, double* divisors, int64_t count, double* spare
) noexcept nogil:
    """Adds the weight of each window's taps in the declared padding of the other axes."""
    cdef int64_t at, outputs = count * source.width
    list_sizes(source, groups, spare, count, DECLARED_WEIGHT)
    list_sizes(source, groups, spare + outputs, count, REAL_WEIGHT)
    for at in range(outputs):
        divisors[at] += (spare[at] - spare[outputs + at]) / (source.scale if weighs() else 1)


cdef const double* divisors_of(
    const Source* source, const Groups* groups, Rows totals, const double* counts, int64_t count,
    double* buffer,
) noexcept nogil:
    """Gives what divides each total of a sum or a mean, which is 0 if its window is a gap.

    That is mostly `counts`. Otherwise it lies in `buffer`, which holds three for each output.
    """
    cdef const Job* job = source.lines.job
    cdef const double* weights = <const double*>(totals.lanes + (count_parts() - 1) * totals.pitch)
    cdef double given = job.options.average.divisor
    cdef bint counts_padding = job.options.average.count_padding and source.lines.has_others
    cdef int64_t at, outputs = count * source.width
    if not (weighs() or given or counts_padding):
        return counts
    for at in range(outputs):
        buffer[at] = given if given else weights[at] if weighs() else counts[at]
    if weighs() and has_negative_taps(job):  # then the weight is that of the missing cells
        for at in range(outputs):
            buffer[at] = given if weights[at] == 0 else 0
    if counts_padding and not given:
        add_padding(source, groups, buffer, count, buffer + outputs)
    for at in range(outputs if weighs() else 0):  # a NaN result calls for the overflow pass
        buffer[at] = NAN if isinf(buffer[at]) else buffer[at]
    return buffer
