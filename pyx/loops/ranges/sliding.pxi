# Quantiles and modes of one line's ranges, where they overlap much.
#
# The keys under a run of ranges are sorted once, as in loops/order/sorted_plane.pxi. Each window is
# then made from the one before, and pays only for the cells that enter and leave it.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport llabs

from core.bounds cimport start_at, stop_at
from core.job cimport Job
from core.operations cimport MODE
from core.tiles cimport Tile, allocate_from
from loops.order.rank_set cimport (
    LEVELS, RankSet, add_rank, find_rank, first_from, remove_rank, words_in,
)
from loops.order.sorting cimport SORT_COUNTERS, sort_indices
from loops.order.tournament cimport count_in_tournament, winning_tie
from platform.interrupt cimport clear, count_work

# From loops/ranges/keys.pxi: MOST_PICKS, Keys, Picks, choose_rank, note_tally, tally_of

# Where the search for one of several quantiles stands: see RankSet.
cdef struct Cursor:
    int64_t rank, below

cdef struct Sliding:
    uint64_t* order  # the cells by their rank; for a mode, one cell of each value
    uint64_t* spare  # after the sort, a mode's tournament
    uint32_t* counters
    uint32_t* ranks  # of each cell; for a mode, the number of its value
    int64_t values  # distinct ones
    RankSet members  # with the cursor of the first quantile
    Cursor* cursors  # for the others
    int64_t first, stop  # the cells in the window
    int64_t tally  # of their marks


cdef uintptr_t allocate_sliding(
    Sliding* window, const Job* job, int64_t cells, uintptr_t scratch
) noexcept nogil:
    cdef int64_t spare = 2 * cells + 2 if job.operation == MODE else cells
    cdef int level
    window.order = <uint64_t*>allocate_from(&scratch, cells * sizeof(uint64_t))
    window.spare = <uint64_t*>allocate_from(&scratch, spare * sizeof(uint64_t))
    window.counters = <uint32_t*>allocate_from(&scratch, SORT_COUNTERS * sizeof(uint32_t))
    window.ranks = <uint32_t*>allocate_from(&scratch, cells * sizeof(uint32_t))
    window.cursors = <Cursor*>allocate_from(&scratch, job.terms * sizeof(Cursor))
    for level in range(LEVELS):
        window.members.words[level] = <uint64_t*>allocate_from(&scratch, 8 * words_in(cells, level))
    return scratch


cdef void rank_cells(Keys* keys, Sliding* window) noexcept nogil:
    """Sorts the loaded keys, and empties the window."""
    cdef const Job* job = keys.lines.job
    cdef int64_t at, cells = (keys.end - keys.begin) * keys.taps, values = 0
    cdef uint64_t* order = window.order
    cdef uint32_t* ranks = window.ranks
    cdef uint32_t cell
    cdef int level
    for at in range(cells if keys.marks != NULL else 0):  # the sort is quicker on a narrow range
        if not keys.marks[at]:
            keys.keys[at] = keys.keys[at - 1] if at else 0
    sort_indices(keys.keys, order, window.spare, cells, window.counters)
    if job.operation == MODE:
        for at in range(cells):
            cell = <uint32_t>order[at]
            if not values or keys.keys[cell] != keys.keys[order[values - 1]]:
                order[values], values = cell, values + 1
            ranks[cell] = values - 1
        clear(window.spare, 2 * max(values, 1) * sizeof(uint64_t))
    else:
        for at in range(cells):
            ranks[<uint32_t>order[at]] = at
    for level in range(LEVELS):
        clear(window.members.words[level], 8 * words_in(cells, level))
    clear(window.cursors, job.terms * sizeof(Cursor))
    window.values, window.members.cursor, window.members.below = values, 0, 0
    window.first = window.stop = window.tally = 0


cdef inline void move_cells(
    const Keys* keys, Sliding* window, int64_t first, int64_t stop, int sign, bint is_plain
) noexcept nogil:
    """Adds some cells to the window if `sign` is 1, and removes them if it is -1.

    A job `is_plain` if it has one quantile.
    """
    cdef const Job* job = keys.lines.job
    cdef int64_t cell, number, tally = 1
    cdef uint32_t rank
    for cell in range(first, stop):
        if keys.marks != NULL:
            tally = tally_of(keys.marks[cell])
            if not tally:
                continue
        window.tally, rank = window.tally + sign * tally, window.ranks[cell]
        if not is_plain and job.operation == MODE:
            count_in_tournament(
                window.spare, window.values + rank, cell if job.options.mode.first_tie else rank,
                sign > 0,
            )
            continue
        if sign > 0:
            add_rank(&window.members, rank)
        else:
            remove_rank(&window.members, rank)
        for number in range(1, 0 if is_plain else job.terms):
            window.cursors[number].below += sign * (rank < window.cursors[number].rank)


cdef inline void move_window(
    const Keys* keys, Sliding* window, int64_t first, int64_t stop, bint is_plain
) noexcept nogil:
    """Cells leave before others enter, so that a mode's tie is broken by a cell that stays."""
    move_cells(keys, window, window.first, min(first, window.stop), -1, is_plain)
    if stop < window.stop or first < window.first:
        move_cells(keys, window, max(stop, window.first), window.stop, -1, False)
        move_cells(keys, window, first, min(stop, window.first), 1, False)
    move_cells(keys, window, max(first, window.stop), stop, 1, is_plain)
    window.first, window.stop = first, stop


cdef inline void pick_quantile(
    const Keys* keys, Sliding* window, RankSet* members, Picks* picks, int64_t number, int64_t pick,
    int32_t count,
) noexcept nogil:
    cdef int64_t rank = choose_rank(keys, picks, number, pick, count), place = 0, next_place = 0
    pick += number * MOST_PICKS
    if count:
        place = find_rank(members, rank)
        next_place = first_from(members, place + (picks.fractions[pick] != 0))
        place, next_place = <uint32_t>window.order[place], <uint32_t>window.order[next_place]
    picks.lower[pick], picks.upper[pick] = keys.keys[place], keys.keys[next_place]


cdef inline void slide_as(
    Keys* keys, Sliding* given, Picks* picks, const Tile* batch, bint is_plain
) noexcept nogil:
    cdef const Job* job = keys.lines.job
    cdef int64_t first_output = batch.begin[keys.lines.lead], pick, first, stop, number, cell
    cdef Sliding window = given[0]
    cdef RankSet members
    cdef int32_t count
    for pick in range(batch.end[keys.lines.lead] - first_output):
        first = (start_at(keys.lines.bounds, first_output + pick) - keys.begin) * keys.taps
        stop = (stop_at(keys.lines.bounds, first_output + pick) - keys.begin) * keys.taps
        count_work(&keys.work, 8 * (llabs(first - window.first) + llabs(stop - window.stop)))
        move_window(keys, &window, first, stop, is_plain)
        count = note_tally(picks, pick, window.tally)
        if not is_plain and job.operation == MODE:
            cell = winning_tie(window.spare)
            if cell >= 0 and not job.options.mode.first_tie:
                cell = window.order[cell]
            picks.lower[pick] = keys.keys[max(cell, 0)]
            continue
        pick_quantile(keys, &window, &window.members, picks, 0, pick, count)
        for number in range(1, 0 if is_plain else job.terms):
            members = window.members
            members.cursor = window.cursors[number].rank
            members.below = window.cursors[number].below
            pick_quantile(keys, &window, &members, picks, number, pick, count)
            window.cursors[number] = Cursor(members.cursor, members.below)
    given[0] = window


cdef void pick_by_sliding(
    Keys* keys, Sliding* window, Picks* picks, const Tile* batch
) noexcept nogil:
    if keys.lines.job.operation != MODE and keys.lines.job.terms <= 1:
        slide_as(keys, window, picks, batch, True)
    else:
        slide_as(keys, window, picks, batch, False)
