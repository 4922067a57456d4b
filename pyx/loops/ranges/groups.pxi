# The summaries of a tile's ranges. Ranges that overlap share their work, in groups.
#
# The ranges of a group all hold one core, which is summarised once. A scan backward from the core
# gives the summary of each start, and a scan forward that of each stop. A range then takes one
# join, as in van Herk's method. No cell outside a range has any part in its result.

from libc.stdint cimport int64_t

from platform.interrupt cimport count_work
from simd.vector cimport LANES, vectors_for

# From loops/ranges/summaries.pxi: Rows, Summary, empty_rows, gather_summary, get_summary, join,
#   join_pairs, join_run, leading, moved, no_cells, put_summary, scanned, spread
# From loops/ranges/cells.pxi: Source, rows_at
# From loops/ranges/tree.pxi: LONG_RANGE, Tree, join_range

cdef enum:
    # The most rows in a scan: of one line, whose rows share a vector, and of several. They also
    # bound the rounding error of a sum.
    LONGEST_SERIES_SCAN = 256
    LONGEST_SCAN = 64

cdef struct Groups:
    const int64_t* starts  # of the tile's ranges
    const int64_t* stops
    Rows suffixes, prefixes  # the scans of one group


cdef inline int64_t longest_scan(const Source* source) noexcept nogil:
    return min(source.capacity, LONGEST_SERIES_SCAN if source.width == 1 else <int>LONGEST_SCAN)


cdef inline int64_t end_of_group(
    const Groups* groups, int64_t first, int64_t count, int64_t scan
) noexcept nogil:
    """Finds the first range that cannot join the group of range `first`, by bisection."""
    cdef int64_t last_start = min(groups.stops[first], groups.starts[first] + scan)
    cdef int64_t last_stop = groups.stops[first] + scan, half
    count = min(count - first, 2 * scan)
    while count > 1:
        half = count // 2
        first += half * (
            (groups.starts[first + half] <= last_start) & (groups.stops[first + half] <= last_stop)
        )
        count -= half
    return first + 1


cdef void pool_group_of_series(
    Source* source, const Tree* tree, const Groups* groups, Rows totals, int64_t first, int64_t end
) noexcept nogil:
    """For a tile of one line. The lanes of a vector hold adjacent rows, or adjacent ranges."""
    cdef int64_t start = groups.starts[first], stop = groups.stops[first]
    cdef int64_t count = groups.starts[end - 1] - start, at = count // LANES * LANES
    cdef Rows rows = rows_at(source, start, count), suffixes = groups.suffixes
    cdef Rows prefixes = groups.prefixes
    cdef Summary summary = scanned(leading(get_summary(rows, at), count - at), False)
    put_summary(suffixes, at, summary)
    while at:
        at -= LANES
        summary = join(scanned(get_summary(rows, at), False), spread(summary, False))
        put_summary(suffixes, at, summary)
    join_range(source, tree, prefixes, start + count, stop)
    count = groups.stops[end - 1] - stop
    rows, summary = rows_at(source, stop, count), spread(get_summary(prefixes, 0), False)
    while at < count:
        summary = join(spread(summary, True), scanned(get_summary(rows, at), True))
        put_summary(prefixes, at + 1, summary)
        at += LANES
    # The last vector runs on into the next group, whose bounds may lie beyond the scans.
    cdef int64_t starts[LANES]
    cdef int64_t stops[LANES]
    cdef const int64_t* own_starts
    cdef const int64_t* own_stops
    suffixes, prefixes = moved(suffixes, -start), moved(prefixes, -stop)
    while first < end:
        own_starts, own_stops = groups.starts + first, groups.stops + first
        if first + LANES > end:
            for at in range(LANES):
                starts[at] = groups.starts[min(first + at, end - 1)]
                stops[at] = groups.stops[min(first + at, end - 1)]
            own_starts, own_stops = &starts[0], &stops[0]
        summary = join(gather_summary(suffixes, own_starts), gather_summary(prefixes, own_stops))
        put_summary(totals, first, summary)
        first += LANES


cdef void pool_group_of_rows(
    Source* source, const Tree* tree, const Groups* groups, Rows totals, int64_t first, int64_t end
) noexcept nogil:
    """For a tile of several lines, which lie in the lanes of a vector."""
    cdef int64_t start = groups.starts[first], stop = groups.stops[first], width = source.width
    cdef int64_t count = groups.starts[end - 1] - start, pitch = vectors_for(width) * LANES, at
    cdef Rows rows = rows_at(source, start, count), scan = groups.suffixes
    empty_rows(moved(scan, count * pitch), width)
    for at in range(count - 1, -1, -1):
        join_pairs(
            moved(scan, at * pitch), moved(rows, at * width), moved(scan, (at + 1) * pitch), width
        )
    scan = groups.prefixes
    join_range(source, tree, scan, start + count, stop)
    count = groups.stops[end - 1] - stop
    rows = rows_at(source, stop, count)
    for at in range(count):
        join_pairs(
            moved(scan, (at + 1) * pitch), moved(scan, at * pitch), moved(rows, at * width), width
        )
    for at in range(first, end):
        join_pairs(
            moved(totals, at * width), moved(groups.suffixes, (groups.starts[at] - start) * pitch),
            moved(scan, (groups.stops[at] - stop) * pitch), width,
        )


cdef void pool_ranges(
    Source* source, const Tree* tree, const Groups* groups, Rows totals, int64_t count
) noexcept nogil:
    """Writes a row of `totals` for each of the tile's `count` ranges."""
    cdef int64_t at = 0, end, start, length, width = source.width, scan = longest_scan(source)
    cdef bint shares = source.lines.bounds.survey.ordered and scan > 2
    while at < count:
        start, length, end = groups.starts[at], groups.stops[at] - groups.starts[at], at + 1
        # A group pays if it has three ranges, which are too long to be read in a step or two.
        if shares and length > (LANES if width == 1 else 3) and at + 2 < count:
            if groups.starts[at + 2] < start + length:
                end = end_of_group(groups, at, count, scan)
        if end > at + 1 and width == 1:
            pool_group_of_series(source, tree, groups, totals, at, end)
        elif end > at + 1:
            pool_group_of_rows(source, tree, groups, totals, at, end)
        elif width == 1 and length < min(source.capacity, <int64_t>LONG_RANGE):
            put_summary(totals, at, join_run(rows_at(source, start, length), length))
        else:
            join_range(source, tree, moved(totals, at * width), start, start + length)
        at = end
    count_work(&source.work, count * width)
