"""From the totals and counts of a block's windows to its results.

finish_results is the last step of every statistic that meets missing cells. It rounds, refuses what
does not fit, keeps real results from reading as gaps, and puts the fill in the gaps.
"""

from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs
from libc.stdint cimport int64_t
from libc.string cimport memchr

cimport stages.missing.results  # no-cython-lint: it names these functions for the instruction set
from core.bits cimport bits_of, next_after
from core.cells cimport FLOAT64, INT128, UINT8, is_floating, size_of, wide
from core.job cimport CHANNEL, DEPTH, PLANE, WIDTH, Axis, Job, weighs_area
from core.missing cimport can_fill, fill_of, must_fit, rounds_floats
from core.operands cimport EQUALS_FILL, IS_NAN, NO_FAULT, OUT_OF_RANGE, refusal
from core.operations cimport AVERAGE, SUM
from core.options cimport AverageOptions
from core.tiles cimport Tile, cells_in, size_along
from core.windows cimport Span, inner_outputs, span_of, weight_of_taps
from platform.interrupt cimport count_work
from stages.boxes cimport convert
from stages.missing.marking cimport (
    REPLACE, CellTest, flag_other_cells, mark_cells, replace_where, test_for_nan, test_for_value,
)
from stages.missing.results cimport DECLARED_WEIGHT, REAL_CELLS, Results

cdef extern from "core/wide.h" nogil:
    wide pp_wide_mean(wide total, wide count, double divisor, double rest)

cdef extern from "stages/missing/means.h" nogil:
    bint pp_divide_run(
        char* means, int type, const char* totals, int total_type, int64_t count, double divisor,
        bint any_tie,
    )

cdef enum:
    BATCH = 128


cdef double size_along_axis(const Axis* axis, int64_t output, int measure) noexcept nogil:
    if measure != REAL_CELLS and axis.weighs_area:
        return axis.units.window
    cdef Span span = span_of(axis, output)
    if measure == DECLARED_WEIGHT:
        return weight_of_taps(axis, 0, span.declared)
    return span.count if measure == REAL_CELLS else weight_of_taps(axis, span.tap, span.count)


cdef inline void write_multiple(
    double* target, const double* source, int64_t count, double factor
) noexcept nogil:
    cdef int64_t at
    for at in range(count):
        target[at] = source[at] * factor


cdef void extend_sizes(
    double* sizes, int64_t count, const Axis* axis, int64_t begin, int64_t end, int measure
) noexcept nogil:
    """Repeats the first `count` sizes for each output along an axis, times that output's size."""
    cdef Span full = Span(0, 0, 0, 0) if axis.adaptive else inner_outputs(axis)
    cdef int64_t output
    cdef double size
    for output in range(end - 1, begin - 1, -1):  # the first run is overwritten last
        if full.first <= output < full.first + full.count:
            size = axis.kernel if measure == REAL_CELLS else weight_of_taps(axis, 0, axis.kernel)
        else:
            size = size_along_axis(axis, output, measure)
        if count == 1:
            sizes[output - begin] = sizes[0] * size
        else:
            write_multiple(sizes + (output - begin) * count, sizes, count, size)


cdef public void pp_list_window_sizes(
    double* sizes, const Job* job, const Tile* outputs, int measure
) noexcept nogil:
    cdef int64_t at, count = size_along(outputs, CHANNEL)
    cdef int dim
    if job.footprint != NULL:  # then the windows are full
        for at in range(cells_in(outputs)):
            sizes[at] = job.footprint.taps
        return
    for at in range(count):
        sizes[at] = 1
    for dim in range(WIDTH, PLANE, -1):
        extend_sizes(
            sizes, count, &job.axes[dim - DEPTH], outputs.begin[dim], outputs.end[dim], measure
        )
        count *= size_along(outputs, dim)
    for at in range(1, size_along(outputs, PLANE)):
        write_multiple(sizes + at * count, sizes, count, 1)


cdef public void pp_flag_gaps(Results* results, const double* counts, int64_t least) noexcept nogil:
    cdef char* enough = results.enough
    cdef char everywhere = 1
    cdef int64_t at, count = results.count
    for at in range(count):
        enough[at] = counts[at] >= least
    for at in range(count):
        everywhere &= enough[at]
    results.has_gaps = not everywhere


cdef void divide_exactly(
    const Job* job, wide* totals, const double* counts, int64_t count
) noexcept nogil:
    cdef const AverageOptions* options = &job.options.average
    cdef int64_t at, work = 0
    for at in range(count):
        totals[at] = pp_wide_mean(
            totals[at], <wide>max(counts[at], 1.0), options.divisor, options.divisor_rest
        )
        count_work(&work, 16)


cdef public void pp_divide_totals(
    const Job* job, Results* results, const double* counts, double scale
) noexcept nogil:
    cdef double* values = <double*>results.values
    cdef double total, mean
    cdef int64_t at, count = results.count
    if results.value_type == INT128:
        if job.operation == AVERAGE:
            divide_exactly(job, <wide*>results.values, counts, count)
    elif job.operation == SUM:
        write_multiple(values, values, count, scale)
    elif scale == 1:
        for at in range(count):
            values[at] /= counts[at]
    else:
        for at in range(count):
            total = values[at]
            mean = total / (counts[at] * (1 / scale))
            # Rounding must not make the mean of finite cells infinite.
            values[at] = min(max(mean, -DBL_MAX), DBL_MAX) if fabs(total) <= DBL_MAX else mean


cdef public void pp_write_means(
    const Job* job, char* means, const char* totals, int total_type, int64_t count, double divisor
) noexcept nogil:
    cdef int type = job.target_type
    cdef double values[BATCH]
    cdef double quotients[BATCH]
    cdef wide exact[BATCH]
    cdef int64_t at, batch
    # A mean lies within the range of its cells' own type.
    if is_floating(type) or type == job.cell_type:
        if pp_divide_run(means, type, totals, total_type, count, divisor, weighs_area(job)):
            return
    while count > 0:
        batch = min(count, <int64_t>BATCH)
        if total_type == INT128:
            for at in range(batch):
                exact[at] = pp_wide_mean((<const wide*>totals)[at], <wide>divisor, 0, 0)
            convert(means, type, <char*>exact, INT128, batch)
        else:
            convert(<char*>values, FLOAT64, totals, total_type, batch)
            pp_divide_run(<char*>quotients, FLOAT64, <char*>values, FLOAT64, batch, divisor, False)
            convert(means, type, <char*>quotients, FLOAT64, batch)
        means, totals = means + batch * size_of(type), totals + batch * size_of(total_type)
        count -= batch


cdef void make_gaps_of_nans(Results* results) noexcept nogil:
    if results.has_gaps:
        replace_where(
            results.values, FLOAT64, results.enough, False, results.count, bits_of(NAN, FLOAT64)
        )
    results.has_gaps = flag_other_cells(
        results.enough, results.values, results.count, test_for_nan(FLOAT64)
    )


cdef int64_t convert_values(const Job* job, Results* results) noexcept nogil:
    """Gives NO_FAULT, or the first value that is no gap and is out of a range that it must fit."""
    cdef int type = job.target_type, value_type = results.value_type
    cdef int64_t at, cell
    if must_fit(job) and results.has_gaps and value_type == FLOAT64:  # to spare the search below
        replace_where(results.values, FLOAT64, results.enough, False, results.count, 0)
    if convert(results.finished, type, results.values, value_type, results.count) and must_fit(job):
        for at in range(results.count):
            if results.has_gaps and not results.enough[at]:
                continue
            if convert(
                <char*>&cell, type, results.values + at * size_of(value_type), value_type, 1
            ):
                return refusal(OUT_OF_RANGE, at)
    return NO_FAULT


cdef int64_t refuse_first(const char* accepted, int64_t count, int cause) noexcept nogil:
    """The fault for the first output whose flag is false, or NO_FAULT."""
    cdef const char* first = <const char*>memchr(accepted, 0, count)
    return NO_FAULT if first == NULL else refusal(cause, first - accepted)


cdef int64_t avoid_marker(const Job* job, Results* results) noexcept nogil:
    """Moves each result that equals the avoided value to the next. An exact one is refused."""
    cdef int64_t count = results.count, avoided = job.missing.avoided
    cdef CellTest test = test_for_value(avoided, job.target_type)
    if not must_fit(job):
        mark_cells(
            results.finished, results.finished, NULL, count, &test,
            next_after(avoided, job.target_type), REPLACE,
        )
        return NO_FAULT
    if not flag_other_cells(results.flags, results.finished, count, test):
        return NO_FAULT
    if results.has_gaps:
        replace_where(results.flags, UINT8, results.enough, False, count, 1)
    return refuse_first(results.flags, count, EQUALS_FILL)


cdef public int64_t pp_finish_results(const Job* job, Results* results) noexcept nogil:
    cdef int64_t fault = NO_FAULT
    # A sum must be exact or fail, so its NaN does not become a gap, and is out of range instead.
    if rounds_floats(job) and not must_fit(job):
        make_gaps_of_nans(results)
    if results.has_gaps and not can_fill(job):
        fault = refuse_first(results.enough, results.count, IS_NAN)
        if fault != NO_FAULT:
            return fault
        results.has_gaps = False  # it only said that there might be some
    if results.values != results.finished:
        fault = convert_values(job, results)
    if fault == NO_FAULT and job.missing.avoids:
        fault = avoid_marker(job, results)
    if results.has_gaps:
        replace_where(
            results.finished, job.target_type, results.enough, False, results.count, fill_of(job)
        )
    return fault
