# From a row of totals to a row of its level.

from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from core.cells cimport ABSENT, FLOAT64, INT128, INT32, is_floating, size_of, wide
from core.job cimport (
    CHANNEL, DEPTH, EQUALS_FILL, HEIGHT, IS_NAN, WIDTH, Job, refusal, report_fault,
)
from core.missing cimport fill_of, next_after, refuses_avoided, rounds_floats
from core.operations cimport AVERAGE, SUM
from core.pyramid cimport Partial, weight_along
from core.tiles cimport Tile, size_along
from loops.area.work cimport (
    CELLS, WEIGHTS, LevelWork, Row, Work, as_number, from_cell, position_of, row_in, widened,
)
from stages.boxes cimport Operand, convert, store_box
from stages.missing.marking cimport (
    FLAG_PRESENT, FOUND_MISSING, REPLACE, Screen, replace_where, screen_cells, screen_of_value,
)

cdef extern from "core/wide.h" nogil:
    wide pp_wide_mean(wide total, wide count, double divisor, double rest)

cdef extern from "loops/area/means.h" nogil:
    bint pp_divide_totals(
        char* means, int type, const char* totals, int total_type, int64_t count, int64_t weight,
        double scale, int64_t ahead,
    )


cdef inline int64_t full_weight(
    const Work* work, int number, const Tile* row, int64_t column
) noexcept nogil:
    return (
        weight_along(work.pyramid, number, 0, row.begin[DEPTH])
        * weight_along(work.pyramid, number, 1, row.begin[HEIGHT])
        * weight_along(work.pyramid, number, 2, column)
    )


cdef const double* weights_of(const Work* work, int number, const Tile* row) noexcept nogil:
    cdef int64_t at, channels = size_along(row, CHANNEL), count = size_along(row, WIDTH) * channels
    cdef double* weights = <double*>work.spare[2]
    if work.quantities > 1:
        return <double*>widened(work.levels[number].rows[WEIGHTS], FLOAT64, count, <char*>weights)
    cdef double weight = full_weight(work, number, row, row.begin[WIDTH])
    for at in range(count - channels):
        weights[at] = weight
    weight = full_weight(work, number, row, row.end[WIDTH] - 1)  # only the last may be cut short
    for at in range(count - channels, count):
        weights[at] = weight
    return weights


cdef bint divide_quickly(
    const Work* work, int number, const Tile* row, char* results
) noexcept nogil:
    """Straight into the results, for common means without missing cells. Gives whether it did."""
    cdef const Job* job = &work.pyramid.job
    cdef const LevelWork* own = &work.levels[number]
    cdef Row totals = own.rows[CELLS]
    cdef int type = as_number(job.target_type)
    if job.operation != AVERAGE or job.target_type != job.cell_type or work.quantities > 1:
        return False
    if job.options.missing.avoids:
        return False
    cdef int64_t channels = size_along(row, CHANNEL), count = size_along(row, WIDTH) * channels
    cdef int64_t weight = full_weight(work, number, row, row.begin[WIDTH]), at
    cdef int64_t last_weight = full_weight(work, number, row, row.end[WIDTH] - 1)
    cdef double* means = <double*>work.spare[0]
    if type == FLOAT64 and last_weight != weight and last_weight & (last_weight - 1):
        return False  # rounding could make that mean overflow
    if not pp_divide_totals(
        results, type, totals.cells, totals.type, count, weight, own.scale, own.target.height
    ):
        return False
    if last_weight != weight:
        count -= channels
        convert(<char*>means, FLOAT64, from_cell(totals, count).cells, totals.type, channels)
        for at in range(channels):
            means[at] /= last_weight * own.scale
        convert(results + count * size_of(type), type, <char*>means, FLOAT64, channels)
    return True


cdef Row final_values(const Work* work, int number, const Tile* row, int64_t count) noexcept nogil:
    """The means, sums or extrema, not yet in the target's type, in a spare row."""
    cdef const Job* job = &work.pyramid.job
    cdef Row totals = work.levels[number].rows[CELLS]
    cdef double scale = work.levels[number].scale
    cdef const double* weights = weights_of(work, number, row) if job.operation == AVERAGE else NULL
    cdef wide* exact = <wide*>work.spare[0]
    cdef double* values = <double*>work.spare[0]
    cdef int64_t at
    if totals.type == INT128:
        for at in range(count):
            exact[at] = (<wide*>totals.cells)[at] * <int>scale
            if weights != NULL:
                exact[at] = pp_wide_mean(exact[at], max(<int64_t>weights[at], 1), 0, 0)
        return Row(<char*>exact, INT128)
    cdef const double* sums = <double*>widened(totals, FLOAT64, count, work.spare[1])
    if weights == NULL:
        for at in range(count):
            values[at] = sums[at] * (1 / scale)
        return Row(<char*>values, FLOAT64)
    for at in range(count):
        values[at] = sums[at] / (weights[at] * scale)
    for at in range(count if job.cell_type == FLOAT64 else 0):
        if fabs(sums[at]) <= DBL_MAX:  # rounding must not make the mean of finite cells infinite
            values[at] = min(max(values[at], -DBL_MAX), DBL_MAX) if weights[at] else 0
    return Row(<char*>values, FLOAT64)


cdef bint flag_gaps(const Work* work, int number, int64_t count) noexcept nogil:
    """Fills the first row of flags, and gives whether any is true."""
    cdef char* gaps = work.flags[0]
    if work.quantities == 1:
        return False
    cdef Row counts = work.levels[number].rows[work.quantities - 1]
    cdef int64_t at, least = work.pyramid.job.options.missing.min_count
    cdef int32_t narrow = <int32_t>min(least, <int64_t>0x7FFFFFFF)
    cdef char found = 0
    if counts.type == INT32:
        for at in range(count):
            gaps[at] = (<int32_t*>counts.cells)[at] < narrow
    else:
        for at in range(count):
            gaps[at] = (<double*>counts.cells)[at] < least
    for at in range(count):
        found |= gaps[at]
    return found


cdef bint flag_nans(char* gaps, const double* values, int64_t count, bint has_gaps) noexcept nogil:
    """Adds the NaNs to the gaps, which are unset unless `has_gaps`. Gives whether there are any."""
    cdef char found = 0
    cdef int64_t at
    if not has_gaps:
        memset(gaps, 0, count)
    for at in range(count):
        gaps[at] |= values[at] != values[at]
        found |= gaps[at]
    return found


cdef void avoid_fill(
    const Work* work, int number, char* results, int64_t count, bint has_gaps
) noexcept nogil:
    """Keeps the results that are not gaps from having the avoided value."""
    cdef const Job* job = &work.pyramid.job
    cdef int type = as_number(job.target_type)
    cdef int64_t next = next_after(job.options.missing.avoided, type)
    cdef Screen test = screen_of_value(job.options.missing.avoided, type)
    if not refuses_avoided(job):
        screen_cells(results, results, NULL, count, &test, next, REPLACE)
        return
    if has_gaps:
        replace_where(results, type, work.flags[0], True, count, next)
    if screen_cells(work.flags[1], results, NULL, count, &test, 0, FLAG_PRESENT) & FOUND_MISSING:
        report_fault(work.buffers, refusal(EQUALS_FILL, number))


cdef bint convert_values(
    const Work* work, int number, const Tile* row, char* results, bint has_gaps
) noexcept nogil:
    """Gives whether there are gaps, among which it counts the NaNs of an integer mean."""
    cdef const Job* job = &work.pyramid.job
    cdef int64_t at, count = size_along(row, WIDTH) * size_along(row, CHANNEL)
    cdef int type = as_number(job.target_type)
    cdef bint must_fit = job.operation == SUM and not is_floating(type)
    cdef Row values = work.levels[number].rows[CELLS]
    if not must_fit or has_gaps or is_floating(job.cell_type):
        values = final_values(work, number, row, count)
    if rounds_floats(job) and not must_fit:
        has_gaps = flag_nans(work.flags[0], <double*>values.cells, count, has_gaps)
    if rounds_floats(job) and has_gaps and not job.options.missing.has_fill:
        report_fault(work.buffers, refusal(IS_NAN, number))
    for at in range(count if must_fit and has_gaps else 0):
        if work.flags[0][at]:
            memset(values.cells + at * size_of(values.type), 0, size_of(values.type))
    if convert(results, type, values.cells, values.type, count) and must_fit:
        report_fault(work.buffers, number)
    if job.options.missing.avoids:
        avoid_fill(work, number, results, count, has_gaps)
    if has_gaps:
        replace_where(results, type, work.flags[0], True, count, fill_of(job))
    return has_gaps


cdef void save_partials(const Work* work, int number, const Tile* row) noexcept nogil:
    cdef Partial* pixel = <Partial*>work.buffers.mask
    cdef Row totals = work.levels[number].rows[CELLS]
    cdef const double* weights = weights_of(work, number, row)
    cdef int64_t size = size_of(totals.type), at = 0, channel, _pixel
    pixel += position_of(&work.levels[number].target.operand, row)
    for _pixel in range(size_along(row, WIDTH)):
        for channel in range(size_along(row, CHANNEL)):
            memset(pixel[channel].total, 0, sizeof(pixel.total))
            memcpy(pixel[channel].total, totals.cells + at * size, size)
            pixel[channel].weight = weights[at]
            at += 1
        pixel += work.pyramid.job.inner


cdef void write_row(const Work* work, int number, const Tile* row) noexcept nogil:
    cdef int64_t count = size_along(row, WIDTH) * size_along(row, CHANNEL)
    cdef bint in_place = work.levels[number].target.has_dense_rows
    cdef char* results = row_in(&work.levels[number].target, row) if in_place else work.spare[3]
    cdef bint has_gaps = flag_gaps(work, number, count)
    cdef Operand gaps
    if not divide_quickly(work, number, row, results):
        has_gaps = convert_values(work, number, row, results, has_gaps)
    if not in_place:
        store_box(&work.levels[number].target.operand, row, results, row)
    if work.pyramid.job.gaps_type != ABSENT:
        gaps = work.pyramid.levels[number].gaps
        gaps.cells = work.buffers.targets[2 * number - 1]
        if not has_gaps:
            memset(work.flags[0], 0, count)
        store_box(&gaps, row, work.flags[0], row)
    if number == work.pyramid.depth and work.buffers.mask != NULL:
        save_partials(work, number, row)
