"""Where a quantile lies among a window's sorted cells, by the rules of numpy.quantile."""

from libc.math cimport INFINITY, ceil, fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from core.cells cimport FLOAT64, INT128, is_floating, size_of, wide
from core.job cimport Ranks
from core.options cimport QuantileOptions
from platform.interrupt cimport count_work
from stages.boxes cimport convert
from stages.missing.quantiles cimport rank_among

cdef extern from "core/wide.h" nogil:
    wide pp_wide_between(int64_t lower, int64_t upper, int type, double fraction)

cdef enum:
    BATCH = 128


cdef public void pp_choose_ranks(
    QuantileOptions options, Ranks* limits, const double* counts, int64_t windows, int32_t* ranks,
    double* fractions,
) noexcept nogil:
    cdef int32_t rank, lowest = INT32_MAX, highest = 0
    cdef int between = 0
    cdef int64_t at
    for at in range(windows):
        ranks[at] = rank = rank_among(options, <int32_t>counts[at], &fractions[at])
        lowest, highest = min(lowest, rank), max(highest, rank)
        between |= <int32_t>ceil(fractions[at])
    limits[0] = Ranks(lowest, highest, between != 0)


cdef inline double lerp(double lower, double upper, double fraction) noexcept nogil:
    """NumPy's formula where the distance is finite."""
    cdef double distance = upper - lower, value = lower + distance * fraction
    value = upper - distance * (1 - fraction) if fraction >= 0.5 else value
    value = value if fabs(distance) < INFINITY else lower * (1 - fraction) + upper * fraction
    return lower if fraction == 0 else value


cdef void interpolate_wide(
    char* target, int target_type, const int64_t* lower, const int64_t* upper, int type,
    const double* fractions, int count,
) noexcept nogil:
    cdef int64_t halves[2 * BATCH]
    cdef wide value
    cdef int at
    for at in range(count):
        value = pp_wide_between(lower[at], upper[at], type, fractions[at])
        halves[2 * at], halves[2 * at + 1] = <int64_t>value, <int64_t>(value >> 64)
    convert(target, target_type, <char*>halves, INT128, count)


cdef void interpolate_floats(
    char* target, int target_type, const char* lower, const char* upper, int type,
    const double* fractions, int count,
) noexcept nogil:
    cdef double values[BATCH]
    cdef double uppers[BATCH]
    cdef int at
    convert(<char*>values, FLOAT64, lower, type, count)
    convert(<char*>uppers, FLOAT64, upper, type, count)
    for at in range(count):
        values[at] = lerp(values[at], uppers[at], fractions[at])
    convert(target, target_type, <char*>values, FLOAT64, count)


cdef public void pp_interpolate(
    char* target, int target_type, const char* lower, const char* upper, int type,
    const double* fractions, bint varies, int64_t windows,
) noexcept nogil:
    cdef bint exact = size_of(type) == 8 and not (is_floating(type) or is_floating(target_type))
    cdef int64_t first = 0, size = size_of(type), work = 0
    cdef double same[BATCH]
    cdef double* own
    cdef int count
    if upper == NULL and not exact:
        convert(target, target_type, lower, type, windows)
        return
    if upper == NULL:
        upper = lower
    for count in range(BATCH):
        same[count] = fractions[0]
    while first < windows:
        count = min(windows - first, <int64_t>BATCH)
        own = <double*>fractions + first if varies else &same[0]
        if exact:
            interpolate_wide(
                target, target_type, <const int64_t*>lower, <const int64_t*>upper, type, own, count
            )
        else:
            interpolate_floats(target, target_type, lower, upper, type, own, count)
        target += count * size_of(target_type)
        lower += count * size
        upper += count * size
        first += count
        count_work(&work, count)
