"""Check the bounds of a caller's ranges, before any loop takes them for addresses."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from core.bounds cimport Bounds, Survey, bounds_along, joined_surveys, lead_axis
from core.cells cimport INT32
from core.job cimport Job
from core.operations cimport OPERATIONS

cdef enum:
    BATCH = 1024  # ranges whose lengths are added up as integers
    LENGTH_BITS = 52  # no array is longer, and a batch of such lengths cannot overflow

ctypedef fused Bound:
    int32_t
    int64_t


cdef inline Bound minus(Bound first, Bound second) noexcept nogil:
    """It wraps around, as the differences of bad bounds may."""
    return <Bound>(<uint64_t>first - <uint64_t>second)


cdef inline void survey_batch(
    const Bound* starts, const Bound* stops, int64_t begin, int64_t end, Survey* survey,
    Bound* signs,
) noexcept nogil:
    """It has no branch, so that the compiler can vectorise it. A bad range makes `signs` negative.
    """
    cdef Bound length, left, entered, wrong = 0, steps = 0, greatest = 0, longest = 0, zero = 0
    cdef uint64_t cells = 0, moves = 0
    cdef int64_t at
    for at in range(begin, end):
        length = minus(stops[at], starts[at])
        left, entered = minus(starts[at], starts[at - 1]), minus(stops[at], stops[at - 1])
        wrong, steps = wrong | starts[at] | stops[at] | length, steps | left | entered
        greatest, longest = max(greatest, stops[at]), max(longest, length)
        left = min(max(left, minus(zero, left)), length)
        entered = min(max(entered, minus(zero, entered)), minus(length, left))
        cells += length
        moves += <uint64_t>left + entered
    signs[0] |= wrong | -(<int64_t>greatest >> LENGTH_BITS != 0)
    survey[0] = joined_surveys(survey[0], Survey(greatest, longest, cells, moves, steps >= 0))


cdef int64_t survey_as(
    const Bound* starts, const Bound* stops, int64_t begin, int64_t end, Survey* survey
) noexcept nogil:
    cdef Bound first[4]
    cdef Bound signs = 0
    cdef int64_t at = begin
    survey[0] = Survey(0, 0, 0, 0, True)
    if begin == 0 < end:  # the first range follows an empty one
        first[0], first[1], first[2], first[3], at = 0, starts[0], 0, stops[0], 1
        survey_batch(<const Bound*>first, <const Bound*>first + 2, 1, 2, survey, &signs)
    while at < end:
        survey_batch(starts, stops, at, min(at + BATCH, end), survey, &signs)
        at += BATCH
    for at in range(begin, end if signs < 0 else begin):
        if starts[at] < 0 or stops[at] < starts[at] or <int64_t>stops[at] >> LENGTH_BITS:
            return at
    return -1


cdef public int64_t pp_survey_bounds(
    const Bounds* bounds, int64_t begin, int64_t end, Survey* survey
) noexcept nogil:
    if bounds.type == INT32:
        return survey_as[int32_t](
            <const int32_t*>bounds.starts, <const int32_t*>bounds.stops, begin, end, survey
        )
    return survey_as[int64_t](
        <const int64_t*>bounds.starts, <const int64_t*>bounds.stops, begin, end, survey
    )


cdef public const char* pp_exceeded_visits(const Job* job, const Bounds* bounds) noexcept nogil:
    """Only the lead axis shares work between windows. The others visit every cell of each."""
    cdef bint sorts = OPERATIONS[job.operation].sorts
    cdef double cells = <double>job.outer * job.inner, visits = cells, window = 1, taps
    cdef const Survey* survey
    cdef int number
    for number in range(3):
        cells *= job.axes[number].length
        if not job.axes[number].listed:
            taps = job.axes[number].kernel
            if not (sorts or job.axes[number].pad_mode):
                taps = min(taps, <double>job.axes[number].length)
            visits, window = visits * job.axes[number].outputs * taps, window * taps
            continue
        survey = &bounds_along(job, bounds, number).survey
        window *= survey.longest
        if number != lead_axis(job):
            visits *= survey.cells
        else:
            visits *= survey.moves if sorts else job.axes[number].length
    if sorts and window >= 2.0**29:
        return "a window of a quantile or a mode has 2^29 cells or more"
    if visits > max(2.0**34 if sorts else 2.0**38, 4096 * cells):
        return (
            "the windows would visit each cell over 4096 times, and over 2^38 cells in all, or "
            "2^34 for a quantile or a mode"
        )
    return NULL
