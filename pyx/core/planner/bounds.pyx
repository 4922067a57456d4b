"""Check the bounds of a caller's ranges, before any loop takes them for addresses."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs

from core.bounds cimport Bounds, Survey, bound_at, bounds_along, lead_axis
from core.cells cimport INT32, INT64
from core.job cimport Job
from core.operations cimport OPERATIONS

cdef enum:
    BATCH = 1024  # ranges whose lengths are added up as integers
    LENGTH_BITS = 52  # no array is longer, and a batch of such lengths cannot overflow


cdef inline int64_t survey_as(
    const Bounds* bounds, int type, int64_t begin, int64_t end, Survey* survey
) noexcept nogil:
    cdef const char* starts = bounds.starts
    cdef const char* stops = bounds.stops
    cdef int64_t at, start, stop, last_start = 0, last_stop = 0, cells, moves
    cdef int64_t greatest = 0, longest = 0, steps = 0
    survey.cells = survey.moves = 0
    if begin:
        last_start, last_stop = bound_at(starts, type, begin - 1), bound_at(stops, type, begin - 1)
    while begin < end:
        cells = moves = 0
        for at in range(begin, min(begin + BATCH, end)):
            start, stop = bound_at(starts, type, at), bound_at(stops, type, at)
            if start < 0 or stop < start or stop >> LENGTH_BITS:
                return at
            greatest, longest = max(greatest, stop), max(longest, stop - start)
            steps |= (start - last_start) | (stop - last_stop)
            cells += stop - start
            moves += min(llabs(start - last_start) + llabs(stop - last_stop), stop - start)
            last_start, last_stop = start, stop
        survey.cells += cells
        survey.moves += moves
        begin += BATCH
    survey.end, survey.longest, survey.ordered = greatest, longest, steps >= 0
    return -1


cdef public int64_t pp_survey_bounds(
    const Bounds* bounds, int64_t begin, int64_t end, Survey* survey
) noexcept nogil:
    if bounds.type == INT32:
        return survey_as(bounds, INT32, begin, end, survey)
    return survey_as(bounds, INT64, begin, end, survey)


cdef public const char* pp_exceeded_visits(const Job* job, const Bounds* bounds) noexcept nogil:
    """Only the lead axis shares work between windows. The others visit every cell of each."""
    cdef bint sorts = OPERATIONS[job.operation].sorts
    cdef double cells = <double>job.outer * job.inner, visits = cells, window = 1
    cdef const Survey* survey
    cdef int number
    for number in range(3):
        cells *= job.axes[number].length
        if not job.axes[number].listed:
            visits *= <double>job.axes[number].outputs * job.axes[number].kernel
            window *= job.axes[number].kernel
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
