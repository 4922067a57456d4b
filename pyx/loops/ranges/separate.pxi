# Quantiles and modes of ranges that overlap little, each from its own keys.
#
# Short windows are sorted a vector of them at a time, by Batcher's bitonic network, in the form in
# which every comparison puts the lesser key first. So those past the last key can be left out.

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t

from core.bounds cimport start_at, stop_at
from core.job cimport Job
from core.operations cimport MODE
from core.schedule cimport Task, more_scratch
from core.tiles cimport Tile
from loops.order.sorting cimport sort_indices
from platform.interrupt cimport count_work
from simd.vector cimport (
    LANES, i_all, i_below, i_ramp, integer_t, v_load_lanes, v_max, v_min, v_select, v_transpose,
    vec,
)

# From loops/ranges/keys.pxi: IS_PRESENT, MOST_PICKS, Keys, Picks, choose_rank, note_tally, tally_of
# From loops/order/window_keys.pxi: Gathered
# From loops/order/selection.pxi: select_keys
# From loops/order/tally.pxi: sort_for_mode, tally_keys

cdef enum:
    LONGEST_NETWORK = 512  # keys
    BLOCK = 8  # keys that are sorted, or finish a merge, in registers

# A window among the loaded keys. Its keys are a tile's width apart.
cdef struct Window:
    int64_t first, count
    int64_t pick  # its number in the batch


cdef inline void order_pair(vec* keys, int64_t first, int64_t second) noexcept nogil:
    cdef vec low = keys[first], high = keys[second]
    keys[first], keys[second] = v_min(low, high), v_max(low, high)


cdef inline void merge_in_block(vec* keys, int run, bint mirrors) noexcept nogil:
    """One step of a merge: it compares keys `run` apart, or else each with its mirror image."""
    cdef int at
    for at in range(BLOCK):
        if not at & run:
            order_pair(keys, at, at ^ (2 * run - 1 if mirrors else run))


cdef inline void sort_blocks(vec* keys, int64_t count, bint from_scratch) noexcept nogil:
    """Sorts each block, or only takes the last three steps of a longer merge."""
    cdef vec block[BLOCK]
    cdef int64_t first
    cdef int at
    for first in range(count // BLOCK):
        for at in range(BLOCK):
            block[at] = keys[first * BLOCK + at]
        if from_scratch:
            merge_in_block(block, 1, False)
            merge_in_block(block, 2, True)
            merge_in_block(block, 1, False)
        merge_in_block(block, 4, from_scratch)
        merge_in_block(block, 2, False)
        merge_in_block(block, 1, False)
        for at in range(BLOCK):
            keys[first * BLOCK + at] = block[at]


cdef void sort_lanes(vec* keys, int64_t count) noexcept nogil:
    """Sorts each lane of `count` vectors, which is a multiple of BLOCK."""
    cdef int64_t run = BLOCK, distance, first, mirror
    cdef int at
    sort_blocks(keys, count, True)
    while run < count:
        distance = run
        while distance >= BLOCK:
            first = distance
            while first < count:  # the blocks that take the greater keys
                mirror = first ^ (2 * run - 1)
                for at in range(BLOCK):
                    order_pair(
                        keys, mirror - at if distance == run else first - distance + at, first + at
                    )
                first = (first + BLOCK) | distance
            distance //= 2
        sort_blocks(keys, count, False)
        run *= 2


cdef int64_t tally_window(const Keys* keys, Window window) noexcept nogil:
    cdef int64_t at, tally = 0
    if keys.marks == NULL:
        return window.count
    for at in range(window.count):
        tally += tally_of(keys.marks[window.first + at * keys.width])
    return tally


cdef void pick_by_network(
    const Keys* keys, Picks* picks, const Window* windows, int count, vec* sorted
) noexcept nogil:
    """Takes up to LANES windows, which are those of adjacent lines if the tile has several."""
    cdef int64_t at = 0, longest = 1, number, rank, next_rank
    cdef const int64_t* lanes = <const int64_t*>sorted
    cdef vec rows[LANES]
    cdef Window window
    cdef int32_t present
    cdef int lane
    for lane in range(count):
        longest = max(longest, windows[lane].count)
    cdef int64_t padded = (longest + BLOCK - 1) // BLOCK * BLOCK
    while keys.width == 1 and at < padded:
        for lane in range(LANES):
            window = windows[min(lane, count - 1)]
            rows[lane] = v_select(
                i_below(i_ramp(), i_all(window.count - at)),
                v_load_lanes(keys.keys + window.first + at), i_all(INT64_MAX),
            )
        v_transpose(rows)
        for lane in range(LANES):
            sorted[at + lane] = rows[lane]
        at += LANES
    for at in range(at, padded):
        sorted[at] = i_all(INT64_MAX)
        if at < windows[0].count:
            sorted[at] = v_load_lanes(keys.keys + windows[0].first + at * keys.width)
    sort_lanes(sorted, padded)
    for lane in range(count):
        window = windows[lane]
        present = note_tally(picks, window.pick, tally_window(keys, window))
        for number in range(max(keys.lines.job.terms, 1)):
            rank = choose_rank(keys, picks, number, window.pick, present)
            next_rank = max(min(rank + 1, present - 1), 0)
            picks.lower[number * MOST_PICKS + window.pick] = lanes[rank * LANES + lane]
            picks.upper[number * MOST_PICKS + window.pick] = lanes[next_rank * LANES + lane]


cdef int64_t copy_present(const Keys* keys, Window window, integer_t* target) noexcept nogil:
    """Copies the keys of a window's present cells in C order, and gives their number."""
    cdef int64_t groups = keys.slower_taps, rows = 1, run = window.count
    cdef int64_t group, row, at, cell, count = 0, width = keys.width
    if groups > 1 and window.count:
        rows, run = window.count // keys.taps, keys.taps // groups
    for group in range(groups if window.count else 0):
        for row in range(rows):
            cell = window.first + (row * keys.taps + group * run) * width
            for at in range(run):
                target[count] = keys.keys[cell + at * width]
                count += 1 if keys.marks == NULL else keys.marks[cell + at * width] & IS_PRESENT
    return count


cdef bint pick_from_copy(
    const Keys* keys, Picks* picks, Window window, const Gathered* gathered, const Task* task
) noexcept nogil:
    """Takes a window of any length. Gives False if memory ran out."""
    cdef const Job* job = keys.lines.job
    cdef int64_t number, rank, count = copy_present(keys, window, gathered.keys)
    cdef integer_t found[2]
    cdef uint64_t* order
    note_tally(picks, window.pick, tally_window(keys, window))
    found[0] = found[1] = 0
    if job.terms > 1 and count:
        order = <uint64_t*>more_scratch(task, 2 * count * sizeof(uint64_t))
        if order == NULL:
            return False
        sort_indices(<int64_t*>gathered.keys, order, order + count, count, gathered.counters)
    for number in range(max(job.terms, 1)):
        rank = choose_rank(keys, picks, number, window.pick, count)
        if job.terms > 1 and count:
            found[0] = gathered.keys[<uint32_t>order[rank]]
            found[1] = gathered.keys[<uint32_t>order[min(rank + 1, count - 1)]]
        elif count and job.operation != MODE:
            select_keys(gathered, count, rank, found)
        elif count and not (
            tally_keys(gathered, count, job.options.mode.first_tie, found)
            or sort_for_mode(gathered, count, job.options.mode.first_tie, task, found)
        ):
            return False
        picks.lower[number * MOST_PICKS + window.pick] = found[0]
        picks.upper[number * MOST_PICKS + window.pick] = found[rank + 1 < count]
    return True


cdef bint pick_separately(
    Keys* keys, Picks* picks, const Tile* batch, const Gathered* gathered, vec* sorted,
    const Task* task,
) noexcept nogil:
    """Picks from each window of a batch of outputs. Gives False if memory ran out."""
    cdef int lead = keys.lines.lead, count = 0
    cdef int64_t output, line, start, pick = 0
    cdef bint has_network = keys.lines.job.operation != MODE
    cdef Window waiting[LANES]
    cdef Window window
    for output in range(batch.begin[lead], batch.end[lead]):
        start = start_at(keys.lines.bounds, output)
        window.count = (stop_at(keys.lines.bounds, output) - start) * keys.taps
        start = (start - keys.begin) * keys.taps * keys.width if window.count else 0
        for line in range(keys.width):
            window.first, window.pick, pick = start + line, pick, pick + 1
            if not has_network or window.count > LONGEST_NETWORK:
                if not pick_from_copy(keys, picks, window, gathered, task):
                    return False
                continue
            waiting[count], count = window, count + 1
            if count == LANES or 1 < keys.width == line + 1:
                pick_by_network(keys, picks, waiting, count, sorted)
                count = 0
        count_work(&keys.work, 4 * window.count * keys.width)
    if count:
        pick_by_network(keys, picks, waiting, count, sorted)
    return True
