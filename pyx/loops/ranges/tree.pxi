# The summary of any one range, in a logarithmic number of steps.
#
# If some ranges are long, all threads first summarise the lead axis in blocks of FAN_OUT rows, and
# those blocks in larger ones. A long range is then a few rows at each end of each level. So one
# range that holds nearly all cells is shared between the threads, and nothing is ever subtracted.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.bounds cimport lead_axis
from core.job cimport Job
from loops.ranges.lines cimport Lines, axis_of, count_lines, first_line, windows_overlap
from simd.vector cimport LANES, lane_t

# From loops/ranges/summaries.pxi: LONGEST_CHAIN, Rows, count_parts, join_pairs, join_rows, moved
# From loops/ranges/cells.pxi: Source, rows_at
# From loops/ranges/in_place.pxi: can_join_in_place, join_in_place

cdef enum:
    FAN_OUT = 64
    MOST_IN_PLACE = 64  # rows, which stay in the cache while their columns are joined
    LONG_RANGE = 512  # a shorter one is read cell by cell
    LEAST_SHARES = 32  # a range that is read cell by cell is no more than one of so many of a job

cdef struct Tree:
    Rows nodes  # of all lines and levels; NULL if there is no tree
    int64_t count  # of one line's nodes
    Rows spare  # a row for each level of a recursion


cdef int64_t count_nodes(const Job* job) noexcept nogil:
    """The nodes of one line. Those for the last few rows of a level are left out."""
    cdef int64_t length = job.axes[lead_axis(job)].length, count = 0
    if length < LONG_RANGE:
        return 0
    while length:
        length //= FAN_OUT
        count += length
    return count


cdef inline int64_t tree_pitch(const Job* job) noexcept nogil:
    return count_nodes(job) * count_lines(job) + 2 * LANES


cdef bint needs_tree(const Lines* lines) noexcept nogil:
    """Whether long ranges overlap, or one of them is too large a part of the job for one thread."""
    cdef double longest = lines.bounds.survey.longest
    cdef double shares = lines.bounds.survey.cells * count_lines(lines.job)
    if longest < LONG_RANGE:
        return False
    return windows_overlap(lines) or LEAST_SHARES * longest * min(lines.job.inner, 512) > shares


cdef Rows level_of(const Source* source, const Tree* tree, int level) noexcept nogil:
    """The rows of the tile's lines at a level, from 1 up."""
    cdef int64_t length = axis_of(&source.lines, source.lines.lead).length, skipped = 0
    cdef int _below
    for _below in range(1, level):
        length //= FAN_OUT
        skipped += length
    return moved(
        tree.nodes, first_line(&source.lines, &source.tile) * tree.count + skipped * source.width
    )


cdef void join_cells(
    Source* source, Rows spare, Rows total, bint continues, int64_t first, int64_t stop
) noexcept nogil:
    """Joins rows of cells into `total`. Many go by halves, with a spare row for each level."""
    cdef int64_t count, middle = first + (stop - first) // 2, width = source.width
    cdef bint in_place = can_join_in_place() and source.in_place.cells != NULL
    if stop - first > (MOST_IN_PLACE if in_place else max(source.capacity, 2 * LONGEST_CHAIN)):
        join_cells(source, spare, total, continues, first, middle)
        join_cells(source, moved(spare, width + LANES), spare, False, middle, stop)
        join_pairs(total, total, spare, width)
        return
    if in_place:
        join_in_place(source, spare if continues else total, first, stop)
        if continues:
            join_pairs(total, total, spare, width)
        return
    while first < stop or not continues:
        count = min(stop - first, source.capacity)
        join_rows(total, continues, rows_at(source, first, count), count, width, width, NULL)
        first, continues = first + count, True


cdef void join_level(
    Source* source, const Tree* tree, Rows total, int level, int64_t first, int64_t stop
) noexcept nogil:
    """Joins some rows of one level into `total`, which has those before them unless it is 0."""
    cdef int64_t width = source.width, inner = (first + FAN_OUT - 1) // FAN_OUT
    cdef Rows rows = level_of(source, tree, level)
    if stop - first >= 2 * FAN_OUT:
        join_level(source, tree, total, level, first, inner * FAN_OUT)
        join_level(source, tree, total, level + 1, inner, stop // FAN_OUT)
        first = stop // FAN_OUT * FAN_OUT
    join_rows(total, True, moved(rows, first * width), stop - first, width, width, NULL)


cdef void join_range(
    Source* source, const Tree* tree, Rows total, int64_t first, int64_t stop
) noexcept nogil:
    """Writes the summary of the cells from `first` to `stop`, for each line of the tile."""
    cdef int64_t inner = (first + FAN_OUT - 1) // FAN_OUT
    if tree.nodes.lanes == NULL or stop - first < LONG_RANGE or source.scale != 1:
        join_cells(source, tree.spare, total, False, first, stop)
        return
    join_cells(source, tree.spare, total, False, first, inner * FAN_OUT)
    join_level(source, tree, total, 1, inner, stop // FAN_OUT)
    join_cells(source, tree.spare, total, True, stop // FAN_OUT * FAN_OUT, stop)


cdef void store_nodes(Rows nodes, Rows rows, int64_t lanes) noexcept nogil:
    """Copies exactly these lanes, since the next ones may belong to another thread."""
    cdef int part
    for part in range(count_parts()):
        memcpy(
            nodes.lanes + part * nodes.pitch, rows.lanes + part * rows.pitch, lanes * sizeof(lane_t)
        )


cdef void make_leaves(
    Source* source, const Tree* tree, Rows buffer, int64_t first, int64_t stop
) noexcept nogil:
    """Writes some nodes of level 1 for the tile's lines. `buffer` must hold them all."""
    cdef int64_t node, width = source.width
    for node in range(first, stop):
        join_cells(
            source, tree.spare, moved(buffer, (node - first) * width), False, node * FAN_OUT,
            (node + 1) * FAN_OUT,
        )
    store_nodes(moved(level_of(source, tree, 1), first * width), buffer, (stop - first) * width)


cdef void make_upper_levels(const Source* source, const Tree* tree) noexcept nogil:
    cdef int64_t count = axis_of(&source.lines, source.lines.lead).length // FAN_OUT, node
    cdef int64_t width = source.width
    cdef Rows below = level_of(source, tree, 1), above
    while count >= FAN_OUT:
        above, count = moved(below, count * width), count // FAN_OUT
        for node in range(count):
            join_rows(
                tree.spare, False, moved(below, node * FAN_OUT * width), FAN_OUT, width, width, NULL
            )
            store_nodes(moved(above, node * width), tree.spare, width)
        below = above
