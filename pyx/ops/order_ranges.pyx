"""The loop `sorted_ranges`: quantiles and modes of windows that are listed by their bounds.

It loads the keys under a run of ranges at a time. Its results are exact, so its tiles may follow
the number of threads.
"""

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memset

from core.bounds cimport Survey, start_at, stop_at
from core.choice.selection cimport SORTED_RANGES
from core.geometry cimport passes_through
from core.job cimport DEPTH, SOURCE, Job, View, has_ranges
from core.operands cimport NO_MEMORY, Operands, report_fault
from core.operations cimport MODE, OPERATIONS
from core.schedule cimport Schedule, Task, Tiling, inner_task, more_scratch
from core.tiles cimport Tile, allocate_from, cells_in, cut, first_tile, next_tile
from core.windows cimport ceil_div
from loops.ranges.lines cimport Lines, axis_of, cells_across, lines_in, start_lines, tile_lines
from simd.vector cimport LANES, VECTOR_BYTES, vec
from stages.missing.loading cimport start_loader

# From loops/ranges/keys.pxi: MOST_PICKS, Keys, Picks, arrange_in_rows, count_taps, finish_picks,
#   load_box_of_keys, start_keys
# From loops/order/window_keys.pxi: Entry, Gathered, allocate_gathered
# From loops/ranges/separate.pxi: LONGEST_NETWORK, pick_separately
# From loops/ranges/sliding.pxi: Sliding, allocate_sliding, pick_by_sliding, rank_cells

include "loops/ranges/keys.pxi"
include "loops/order/window_keys.pxi"
include "loops/ranges/separate.pxi"
include "loops/ranges/sliding.pxi"

cdef enum:
    RUN_KEYS = 4096  # that are loaded at once, unless the windows need more
    WINDOWS_PER_RUN = 4  # times the longest window: the least that is sorted for windows to slide
    MOST_LINES = 64
    # What it costs to sort a cell, or to move it, in keys of a separate window.
    SORTING_COST = 16
    MOVING_COST = 8
    # The buffers of a run take the first reserve of a task.
    PICKING_RESERVE = 1
    LOADING_RESERVE = 2

cdef struct Loop:
    Keys keys
    Picks picks
    Sliding sliding
    Gathered gathered
    bint slides
    int64_t longest  # of the run's windows, in keys
    vec* sorted
    # Only where there are other axes: the keys of a box, before they are arranged in rows.
    int64_t* box_keys
    uint8_t* box_marks
    char* spare
    View on_demand  # which the loader insists on


cdef uintptr_t allocate_picks(Loop* loop, const Job* job, uintptr_t scratch) noexcept nogil:
    cdef Picks* picks = &loop.picks
    cdef int64_t size = 8 * MOST_PICKS, quantiles = max(job.terms, 1)
    loop.sorted = <vec*>allocate_from(&scratch, LONGEST_NETWORK * VECTOR_BYTES)
    picks.lower = <int64_t*>allocate_from(&scratch, quantiles * size)
    picks.upper = <int64_t*>allocate_from(&scratch, quantiles * size)
    picks.fractions = <double*>allocate_from(&scratch, quantiles * size)
    picks.counts = <double*>allocate_from(&scratch, size)
    picks.values = <char*>allocate_from(&scratch, size)
    picks.converted = <char*>allocate_from(&scratch, size)
    picks.nans = <char*>allocate_from(&scratch, MOST_PICKS)
    picks.results.enough = <char*>allocate_from(&scratch, MOST_PICKS)
    picks.results.flags = <char*>allocate_from(&scratch, MOST_PICKS)
    return scratch


cdef uintptr_t allocate_run(Loop* loop, int64_t box_cells, uintptr_t scratch) noexcept nogil:
    cdef Keys* keys = &loop.keys
    cdef const Job* job = keys.lines.job
    cdef int64_t count = (keys.end - keys.begin) * keys.taps * keys.width
    keys.keys = loop.box_keys = <int64_t*>allocate_from(&scratch, 8 * (count + LONGEST_NETWORK))
    keys.marks = loop.box_marks = <uint8_t*>allocate_from(&scratch, count)
    if keys.lines.has_others:
        loop.box_keys = <int64_t*>allocate_from(&scratch, 8 * box_cells)
        loop.box_marks = <uint8_t*>allocate_from(&scratch, box_cells)
    loop.spare = <char*>allocate_from(&scratch, 8 * box_cells)
    if loop.slides:
        return allocate_sliding(&loop.sliding, job, count, scratch)
    return allocate_gathered(&loop.gathered, loop.longest, job.operation == MODE, scratch)


cdef bint sliding_pays(const Lines* lines) noexcept nogil:
    cdef const Job* job = lines.job
    cdef const Survey* survey = &lines.bounds.survey
    cdef double length = min(axis_of(lines, lines.lead).length, survey.cells)
    cdef double cost = 6 if job.operation == MODE else 1  # of a key of a separate window
    cdef int dim
    if job.options.mode.first_tie:  # cells must then enter in C order
        for dim in range(DEPTH, lines.lead):
            if not passes_through(&job.axes[dim - DEPTH]):
                return False
        if not survey.ordered:
            return False
    return cost * survey.cells > SORTING_COST * length + MOVING_COST * survey.moves


cdef int64_t choose_run(Loop* loop, int64_t first, int64_t end) noexcept nogil:
    """Takes ranges from `first` on while their cells are few and close, and gives their end."""
    cdef Keys* keys = &loop.keys
    cdef int64_t row = max(keys.taps * keys.width, 1), cells = 0, longest = 0
    cdef int64_t start, stop, low, high
    keys.begin, keys.end = start_at(keys.lines.bounds, first), stop_at(keys.lines.bounds, first)
    cdef int64_t rows = RUN_KEYS // row
    while first < end:
        start, stop = start_at(keys.lines.bounds, first), stop_at(keys.lines.bounds, first)
        low, high, cells = min(keys.begin, start), max(keys.end, stop), cells + stop - start
        if high - low > keys.end - keys.begin:
            if high - low > min(max(rows, WINDOWS_PER_RUN * longest * loop.slides), 2 * cells + 64):
                break
        keys.begin, keys.end, longest, first = low, high, max(longest, stop - start), first + 1
    loop.longest = longest * keys.taps
    return first


cdef bint pool_run(Loop* loop, int64_t first, int64_t end, const Task* task) noexcept nogil:
    """Pools the outputs from `first` to `end`. Gives False if memory ran out."""
    cdef Keys* keys = &loop.keys
    cdef int lead = keys.lines.lead
    cdef Tile box = cells_across(&keys.lines, &keys.tile), batch = keys.tile
    cdef Task picking = inner_task(task, PICKING_RESERVE)
    box.begin[lead], box.end[lead] = keys.begin, keys.end
    cdef char* scratch = more_scratch(task, allocate_run(loop, cells_in(&box), 0))
    if scratch == NULL:
        return False
    allocate_run(loop, cells_in(&box), <uintptr_t>scratch)
    if not cells_in(&box) or not load_box_of_keys(
        keys, &box, loop.box_keys, loop.box_marks, loop.spare
    ):
        keys.marks = loop.box_marks = NULL
    if keys.lines.has_others:
        arrange_in_rows(keys, &box, loop.box_keys, loop.box_marks)
    if loop.slides:
        rank_cells(keys, &loop.sliding)
    elif keys.lines.job.operation == MODE:
        memset(loop.gathered.table, 0, sizeof(Entry) << loop.gathered.table_bits)
    while first < end:
        batch.begin[lead], batch.end[lead] = first, min(first + MOST_PICKS // keys.width, end)
        if loop.slides:
            pick_by_sliding(keys, &loop.sliding, &loop.picks, &batch)
        elif not pick_separately(keys, &loop.picks, &batch, &loop.gathered, loop.sorted, &picking):
            return False
        finish_picks(keys, &loop.picks, &batch)
        first = batch.end[lead]
    return True


cdef void cut_outputs(Tiling* tiling, const Loop* loop, const Task* task) noexcept nogil:
    """Cuts the lead axis only as the tasks need, since each part sorts its first window anew."""
    cdef const Lines* lines = &loop.keys.lines
    cdef int64_t longest = max(lines.bounds.survey.longest, 1), count = lines.bounds.count
    cdef int64_t most = min(max(RUN_KEYS // longest, <int64_t>LANES), <int64_t>MOST_LINES)
    tile_lines(tiling, lines.job, 1 if loop.slides or longest > 16 * RUN_KEYS else most)
    cut(tiling, lines.lead, count)
    cdef int64_t parts = ceil_div(task.count, tiling.count)
    if loop.slides:
        parts = min(parts, max(axis_of(lines, lines.lead).length // longest, 4))
    cut(tiling, lines.lead, ceil_div(count, parts))


cdef void run_sorted_ranges(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Loop* loop = <Loop*>task.scratch
    cdef Keys* keys = &loop.keys
    cdef Task loading = inner_task(task, LOADING_RESERVE)
    cdef int64_t first, end
    cdef Tiling tiling
    allocate_picks(loop, job, <uintptr_t>task.scratch + (sizeof(Loop) + 63) // 64 * 64)
    start_lines(&keys.lines, job, operands)
    start_loader(&keys.loader, job, operands, SOURCE, &loading, &loop.on_demand)
    start_keys(keys)
    loop.slides = sliding_pays(&keys.lines)
    cut_outputs(&tiling, loop, task)
    keys.tile = first_tile(&tiling, task)
    while keys.tile.left:
        keys.width, first = lines_in(&keys.lines, &keys.tile), keys.tile.begin[keys.lines.lead]
        count_taps(keys)
        while first < keys.tile.end[keys.lines.lead]:
            end = choose_run(loop, first, keys.tile.end[keys.lines.lead])
            if not pool_run(loop, first, end, task):
                report_fault(operands, NO_MEMORY)
                return
            first = end
        next_tile(&tiling, &keys.tile)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Loop loop
    if not (OPERATIONS[job.operation].sorts and has_ranges(job)):
        return False
    schedule.loop, schedule.run = SORTED_RANGES, run_sorted_ranges
    schedule.work = schedule.tiling.count = min(schedule.work, <int64_t>1 << 56) * 8
    schedule.scratch_bytes = sizeof(Loop) + 64 + allocate_picks(&loop, job, 0)
    schedule.more_bytes = 40 * RUN_KEYS
    return True


include "core/choice/entry.pxi"
