# From the summaries of a tile's windows to its results.
#
# The unit defines finished(constants, state), which gives a reducer's Result but divides no sum.

from libc.math cimport isfinite, isnan
from libc.stdint cimport int32_t, int64_t

from core.cells cimport ABSENT, INT128, INT32, INT64
from core.edges cimport has_edges
from core.job cimport MASK, TARGET, Job
from core.operations cimport AVERAGE, COUNT, VARIANCE
from loops.ranges.lines cimport real_index, store_tile
from reducers.interface cimport Result
from simd.vector cimport (
    CELL_TYPE, LANES, LANE_TYPE, MASKING, i_add, i_all, v_store_lanes, v_store_pairs,
)
from stages.boxes cimport convert
from stages.missing.marking cimport replace_where
from stages.missing.results cimport (
    Results, divide_totals, flag_gaps, place_in_result, store_result,
)

# From loops/ranges/summaries.pxi: Rows, get_summary
# From loops/ranges/cells.pxi: Source, shift_of_times

# Each array has an entry for each output of a tile, unless it says otherwise.
cdef struct Outputs:
    Results results
    char* values  # of 16 bytes
    double* mended  # the values of an overflow pass
    char* converted
    int64_t* entries
    double* counts
    double* divisors  # three for each output


cdef inline int value_type(const Job* job) noexcept nogil:
    """The type of the values that `finished` gives."""
    if LANE_TYPE == INT64:
        return job.source_type
    return LANE_TYPE


cdef void finish_summaries(
    const Source* source, Rows totals, char* values, int64_t* entries, int64_t count
) noexcept nogil:
    cdef reducer.Constants constants = source.constants
    cdef int64_t at = 0
    cdef Result result
    while at < count:
        result = finished(&constants, get_summary(totals, at).state)
        if MASKING and CELL_TYPE == INT64:
            result.values = i_add(result.values, i_all(shift_of_times(source.lines.job)))
        if LANE_TYPE == INT128:
            v_store_pairs(values + 16 * at, result.values, result.extra)
        else:
            v_store_lanes(values + 8 * at, result.values)
        if MASKING:
            v_store_lanes(entries + at, result.extra)
        at += LANES


cdef void find_gaps(
    const Job* job, Results* results, const double* counts, const double* divisors
) noexcept nogil:
    cdef int64_t at
    flag_gaps(results, counts, 0 if job.operation == COUNT else job.missing.min_count)
    for at in range(results.count if weighs() and job.operation != COUNT else 0):
        if divisors[at] == 0:
            results.enough[at], results.has_gaps = False, True


cdef void divide_sums(
    const Source* source, Results* results, const double* divisors
) noexcept nogil:
    """Divides the totals, and undoes the scale of an overflow pass.

    That pass has divided a weight by the scale, and a cell times its weight by the square.
    """
    cdef const Job* job = source.lines.job
    cdef double* values = <double*>results.values
    cdef bint scales_twice = weighs() and source.scale != 1
    cdef int64_t at
    divide_totals(job, results, divisors, source.scale)
    if scales_twice and (job.operation != AVERAGE or job.options.average.divisor):
        for at in range(results.count):
            values[at] *= source.scale


cdef void take_mended(
    const Source* source, double* values, const double* mended, int64_t count
) noexcept nogil:
    """Takes those results of an overflow pass that are better than the first ones."""
    cdef double value, factor = source.scale if source.lines.job.operation == VARIANCE else 1
    cdef int64_t at
    for at in range(count):
        value = mended[at] * factor
        if isfinite(value) if source.scale < 1 else not (isfinite(values[at]) or isnan(value)):
            values[at] = value


cdef void store_mask(const Source* source, Outputs* outputs) noexcept nogil:
    cdef const Job* job = source.lines.job
    cdef int64_t* entries = outputs.entries
    cdef int64_t at, count = outputs.results.count
    if has_edges(job):
        for at in range(count):
            entries[at] = real_index(&source.lines, entries[at]) if entries[at] >= 0 else -1
    if outputs.results.has_gaps:
        replace_where(<char*>entries, INT64, outputs.results.enough, False, count, -1)
    if job.mask_type == INT32:
        for at in range(count):
            (<int32_t*>outputs.converted)[at] = entries[at]
    else:
        convert(outputs.converted, job.mask_type, <char*>entries, INT64, count)
    store_result(job, source.lines.operands, MASK, &source.tile, outputs.converted)


cdef void store_outputs(const Source* source, Outputs* outputs) noexcept nogil:
    cdef const Job* job = source.lines.job
    cdef Results* results = &outputs.results
    results.finished = place_in_result(job, source.lines.operands, TARGET, &source.tile)
    if results.finished == NULL:
        results.finished = outputs.converted
    store_tile(&source.lines, &source.tile, results)
    if MASKING and job.mask_type != ABSENT:
        store_mask(source, outputs)
