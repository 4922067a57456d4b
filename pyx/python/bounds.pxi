# The owner of the bounds in core/bounds.pxd, and the making of trailing windows from their times.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cython.parallel cimport prange
from libc.stdint cimport INT64_MIN, int32_t, int64_t

from core.bounds cimport Bounds, Survey, joined_surveys, survey_bounds
from core.cells cimport INT32, INT64
from platform.machine cimport pp_thread_limit

# From python/arrays.pxi: type_number

cdef enum:
    MOST_PARTS = 64  # into which threads divide the ranges
    SMALLEST_PART = 1 << 16
    STREAMS = 4  # searches that take turns, since each step of one waits for the step before
    LOOKAHEAD = 4  # times that a search compares at once

ctypedef fused Time:
    int64_t
    double

# Where trailing windows go.
cdef struct Trailing:
    char* starts
    char* stops
    int type
    bint holds_own_time


cdef char* address_of_bounds(array, int type, int64_t count, int flags) except? NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS | flags)
    PyBuffer_Release(&buffer)
    if type not in (INT32, INT64) or type_number(array.dtype) != type or array.size != count:
        raise ValueError(f"bounds cannot be {array.size} of {array.dtype}")
    return <char*>buffer.buf


cdef inline int count_parts(int64_t count) noexcept nogil:
    return min(count // SMALLEST_PART + 1, <int64_t>MOST_PARTS)


cdef inline int64_t first_of(const int64_t* positions, int count) noexcept nogil:
    cdef int part
    for part in range(count):
        if positions[part] >= 0:
            return positions[part]
    return -1


@cython.final
cdef class BoundsTable:
    cdef Bounds bounds
    cdef readonly object starts, stops
    cdef readonly int64_t first_bad, end

    def __cinit__(self, starts, stops):
        cdef Bounds* bounds = &self.bounds
        cdef Survey surveys[MOST_PARTS]
        cdef int64_t bad[MOST_PARTS]
        self.starts, self.stops = starts, stops
        bounds.type, bounds.count = type_number(starts.dtype), starts.size
        bounds.starts = address_of_bounds(starts, bounds.type, bounds.count, 0)
        bounds.stops = address_of_bounds(stops, bounds.type, bounds.count, 0)
        cdef int part, parts = count_parts(bounds.count)
        if parts == 1:
            bad[0] = survey_bounds(bounds, 0, bounds.count, &surveys[0])
        else:
            for part in prange(parts, nogil=True, num_threads=min(pp_thread_limit(), parts)):
                bad[part] = survey_bounds(
                    bounds, bounds.count * part // parts, bounds.count * (part + 1) // parts,
                    &surveys[part],
                )
        self.first_bad, bounds.survey = first_of(bad, parts), surveys[0]
        for part in range(1, parts if self.first_bad < 0 else 0):
            bounds.survey = joined_surveys(bounds.survey, surveys[part])
        self.end = bounds.survey.end

    @property
    def survey(self):
        return self.bounds.survey


cdef inline bint is_too_old(Time time, Time now, Time reach) noexcept nogil:
    if Time is double:
        return now - time > reach
    else:
        return time < max(now, INT64_MIN + reach) - reach


cdef inline void put_bound(char* bounds, int type, int64_t at, int64_t bound) noexcept nogil:
    if type == INT32:
        (<int32_t*>bounds)[at] = bound
    else:
        (<int64_t*>bounds)[at] = bound


cdef int64_t search_start(const Time* times, int64_t first, int64_t at, Time reach) noexcept nogil:
    """The first cell from `first` on that is not too old for the window of cell `at`."""
    cdef int64_t middle, last = at
    while first < last:
        middle = (first + last) // 2
        if is_too_old(times[middle], times[at], reach):
            first = middle + 1
        else:
            last = middle
    return first


cdef inline int64_t next_start(
    const Time* times, int64_t start, int64_t at, Time reach
) noexcept nogil:
    """Moves a start on, mostly without a branch. LOOKAHEAD sorted times must follow cell `at`."""
    cdef int step, old = LOOKAHEAD
    while old == LOOKAHEAD:
        old = 0
        for step in range(LOOKAHEAD):
            old += is_too_old(times[start + step], times[at], reach)
        start += old
    return start


cdef int64_t list_trailing_run(
    const Time* times, int64_t group, int64_t begin, int64_t end, Time reach, Trailing windows
) noexcept nogil:
    """Writes the windows of some cells of the group that starts at cell `group`.

    It gives the first of those cells whose time is before the last one's, or -1.
    """
    cdef int64_t at, each = max(end - begin - LOOKAHEAD, 0) // STREAMS
    cdef int64_t starts[STREAMS]
    cdef int stream
    for at in range(max(begin, group + 1), end):
        if not times[at - 1] <= times[at]:
            return at
    cdef int64_t stop = search_start(times, group, begin, <Time>0)
    for at in range(begin, end):
        if windows.holds_own_time:
            stop = at + 1
        elif at > begin and times[at] != times[at - 1]:
            stop = at
        put_bound(windows.stops, windows.type, at, stop)
    for stream in range(STREAMS):
        starts[stream] = search_start(times, group, begin + stream * each, reach)
    for at in range(begin, begin + each):
        for stream in range(STREAMS):
            starts[stream] = next_start(times, starts[stream], at + stream * each, reach)
            put_bound(windows.starts, windows.type, at + stream * each, starts[stream])
    for at in range(begin + STREAMS * each, end):
        put_bound(windows.starts, windows.type, at, search_start(times, group, at, reach))
    return -1


cdef int64_t list_trailing_part(
    const Time* times, const int64_t* offsets, int64_t groups, int64_t begin, int64_t end,
    Time reach, Trailing windows,
) noexcept nogil:
    cdef int64_t group, unsorted = -1
    for group in range(groups):
        if unsorted < 0 and max(offsets[group], begin) < min(offsets[group + 1], end):
            unsorted = list_trailing_run(
                times, offsets[group], max(offsets[group], begin), min(offsets[group + 1], end),
                reach, windows,
            )
    return unsorted


cdef int64_t list_trailing_as(
    const Time* times, const int64_t[::1] offsets, Time reach, Trailing windows
) noexcept:
    cdef int64_t groups = len(offsets) - 1, count = offsets[groups]
    cdef int part, parts = count_parts(count)
    cdef int64_t unsorted[MOST_PARTS]
    for part in prange(parts, nogil=True, num_threads=min(pp_thread_limit(), parts)):
        unsorted[part] = list_trailing_part(
            times, &offsets[0], groups, count * part // parts, count * (part + 1) // parts, reach,
            windows,
        )
    return first_of(unsorted, parts)


def list_trailing(times, const int64_t[::1] offsets, reach, bint holds_own_time, starts, stops):
    cdef const int64_t[::1] whole
    cdef const double[::1] real
    cdef int type = type_number(starts.dtype)
    cdef int64_t group, count = len(times)
    cdef Trailing windows = Trailing(
        address_of_bounds(starts, type, count, PyBUF_WRITABLE),
        address_of_bounds(stops, type, count, PyBUF_WRITABLE), type, holds_own_time,
    )
    if not len(offsets) or offsets[len(offsets) - 1] != count or not reach >= 0:
        raise ValueError(f"{count} times cannot have these groups, or the reach {reach}")
    for group in range(len(offsets)):
        if not 0 <= offsets[group] <= count:
            raise ValueError(f"a group of {count} times cannot start at {offsets[group]}")
    if not count:
        return -1
    if times.dtype.kind == "f":
        real = times
        return list_trailing_as[double](&real[0], offsets, reach, windows)
    whole = times
    return list_trailing_as[int64_t](&whole[0], offsets, reach, windows)
