# The making of trailing windows from their times.

from cpython.buffer cimport PyBUF_WRITABLE
from cython.parallel cimport prange
from libc.stdint cimport INT64_MIN, int32_t, int64_t

from core.cells cimport INT32, INT64
from platform.machine cimport pp_thread_limit

# From python/arrays.pxi: type_number
# From python/bounds.pxi: MOST_PARTS, address_of_bounds, count_parts, first_of

cdef enum:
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
    cdef Time now = times[at]
    cdef int64_t old = LOOKAHEAD
    while old == LOOKAHEAD:
        old = is_too_old(times[start], now, reach) + is_too_old(times[start + 1], now, reach)
        old += is_too_old(times[start + 2], now, reach) + is_too_old(times[start + 3], now, reach)
        start += old
    return start


cdef inline void list_starts(
    const Time* times, int64_t group, int64_t begin, int64_t each, Time reach, char* bounds,
    int type,
) noexcept nogil:
    """Writes the starts of STREAMS runs of `each` cells."""
    cdef int64_t at, first = search_start(times, group, begin, reach)
    cdef int64_t second = search_start(times, first, begin + each, reach)
    cdef int64_t third = search_start(times, second, begin + 2 * each, reach)
    cdef int64_t fourth = search_start(times, third, begin + 3 * each, reach)
    for at in range(begin, begin + each):
        first = next_start(times, first, at, reach)
        second = next_start(times, second, at + each, reach)
        third = next_start(times, third, at + 2 * each, reach)
        fourth = next_start(times, fourth, at + 3 * each, reach)
        put_bound(bounds, type, at, first)
        put_bound(bounds, type, at + each, second)
        put_bound(bounds, type, at + 2 * each, third)
        put_bound(bounds, type, at + 3 * each, fourth)


cdef inline int64_t list_stops(
    const Time* times, int64_t group, int64_t begin, int64_t end, Trailing windows, int type
) noexcept nogil:
    """Gives the first cell whose time is before the last one's, or -1."""
    cdef int64_t at, stop = search_start(times, group, begin, <Time>0)
    put_bound(windows.stops, type, begin, begin + 1 if windows.holds_own_time else stop)
    for at in range(max(begin, group + 1), end):
        if not times[at - 1] <= times[at]:
            return at
        stop = stop if times[at] == times[at - 1] else at
        put_bound(windows.stops, type, at, at + 1 if windows.holds_own_time else stop)
    return -1


cdef inline int64_t list_trailing_run(
    const Time* times, int64_t group, int64_t begin, int64_t end, Time reach, Trailing windows,
    int type,
) noexcept nogil:
    """Writes the windows of some cells of the group that starts at cell `group`."""
    cdef int64_t at, each = max(end - begin - LOOKAHEAD, 0) // STREAMS
    cdef int64_t unsorted = list_stops(times, group, begin, end, windows, type)
    if unsorted < 0:
        list_starts(times, group, begin, each, reach, windows.starts, type)
        for at in range(begin + STREAMS * each, end):
            put_bound(windows.starts, type, at, search_start(times, group, at, reach))
    return unsorted


cdef int64_t list_trailing_part(
    const Time* times, const int64_t* offsets, int64_t groups, int64_t begin, int64_t end,
    Time reach, Trailing windows,
) noexcept nogil:
    """Gives the first cell whose time is before the last one's, or -1."""
    cdef int64_t group, first, stop, unsorted = -1
    for group in range(groups):
        first, stop = max(offsets[group], begin), min(offsets[group + 1], end)
        if unsorted >= 0 or first >= stop:
            continue
        if windows.type == INT32:
            unsorted = list_trailing_run(times, offsets[group], first, stop, reach, windows, INT32)
        else:
            unsorted = list_trailing_run(times, offsets[group], first, stop, reach, windows, INT64)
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
