# The loop `ranges`, which runs a reducer over windows that are listed by their bounds.
#
# It works in lanes of 64 bits, and takes any types, layouts and missing cells itself. lines.pxd has
# the geometry, and the files below the steps, in the order in which the cells go through them.

from libc.math cimport ldexp
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from core.bounds cimport Bounds
from core.cells cimport ABSENT, FLOAT64, INT64
from core.choice.selection cimport RANGES
from core.job cimport SOURCE, X, Job, View, has_negative_taps, is_backward, output_pixels
from core.missing cimport may_miss_cells
from core.operands cimport Operands
from core.operations cimport COUNT, EXTREMUM, VARIANCE
from core.schedule cimport ZEROED_BYTES, Schedule, Task, Tiling, inner_task, share_of
from core.tiles cimport (
    Tile, allocate_from, cells_in, cut, cut_exactly, first_tile, next_tile, size_along,
)
from loops.ranges.lines cimport (
    Lines, as_int64, axis_of, cells_across, first_line, lines_in, start_lines, tile_lines,
    windows_overlap,
)
from loops.ranges.shares cimport shares_bytes, store_shares
from platform.float_state cimport OVERFLOW, UNDERFLOW, flags_show_overflow, took_flag
from platform.interrupt cimport clear
from reducers.presence cimport presence_for
from simd.vector cimport CELL_TYPE, FLOAT_LANES, LANES, lane_t
from stages.missing.loading cimport start_loader
from stages.missing.results cimport REAL_CELLS, REAL_WEIGHT, Results

include "loops/ranges/summaries.pxi"
include "loops/ranges/cells.pxi"
include "loops/ranges/in_place.pxi"
include "loops/ranges/tree.pxi"
include "loops/ranges/groups.pxi"
include "loops/ranges/divisors.pxi"
include "loops/ranges/results.pxi"

cdef extern from * nogil:
    int ACQUIRE_AND_RELEASE "__ATOMIC_ACQ_REL"
    int add_and_fetch "__atomic_add_fetch"(int* counter, int amount, int order)
    int fetch_and_or "__atomic_fetch_or"(int* flags, int flag, int order)

cdef enum:
    MOST_LINES = 512  # of a tile, or LONGEST_SCAN where ranges overlap, so that scans fit the cache
    MOST_OUTPUTS = 4096  # of a tile
    MOST_RANGES = 1024  # of a tile
    CELLS_PER_TILE = 16384
    DEEPEST = 48  # levels of halving a range
    # In an overflow pass, cells are divided by 2 to one of these powers.
    SUMS_EXPONENT = 64
    PRODUCTS_EXPONENT = 550  # and so are their weights
    SQUARES_EXPONENT = 600

# The start of the memory that the threads share. Any shares of a gradient and the tree follow it.
cdef struct Header:
    int finished_tasks  # of making the tree
    int flags  # OVERFLOW or UNDERFLOW, if making the tree raised them

cdef struct Loop:
    Source source
    Tree tree
    Groups groups
    Rows totals
    Outputs outputs
    int64_t* bounds[2]
    View on_demand  # which the loader insists on


cdef uintptr_t allocate_loop(Loop* loop, uintptr_t scratch) noexcept nogil:
    cdef Outputs* outputs = &loop.outputs
    cdef int64_t scan = (LONGEST_SCAN + 1) * LONGEST_SCAN, size = 8 * MOST_OUTPUTS
    cdef int number
    for number in range(2):
        loop.source.pieces[number].rows = allocate_rows(&scratch, scan)
        loop.bounds[number] = <int64_t*>allocate_from(&scratch, 8 * MOST_RANGES)
    loop.groups.suffixes = allocate_rows(&scratch, 2 * scan)
    loop.groups.prefixes = allocate_rows(&scratch, 2 * scan)
    loop.totals = allocate_rows(&scratch, MOST_OUTPUTS)
    outputs.values = <char*>allocate_from(&scratch, 2 * size)
    outputs.counts = <double*>allocate_from(&scratch, size)
    outputs.results.enough = <char*>allocate_from(&scratch, MOST_OUTPUTS)
    outputs.results.flags = <char*>allocate_from(&scratch, MOST_OUTPUTS)
    outputs.converted = <char*>allocate_from(&scratch, size)
    outputs.entries = <int64_t*>allocate_from(&scratch, size)
    outputs.mended = <double*>allocate_from(&scratch, size)
    outputs.divisors = <double*>allocate_from(&scratch, 3 * size)
    loop.tree.spare = allocate_rows(&scratch, DEEPEST * (MOST_LINES + LANES))
    return scratch


cdef inline bint reads_cells(const Job* job) noexcept nogil:
    """A gradient's divisors follow from the bounds alone, unless cells are missing or weighed."""
    if not is_backward(job):
        return True
    return output_pixels(job) and (may_miss_cells(job) or job.weights_type != ABSENT)


cdef Loop* start_loop(const Job* job, const Operands* operands, const Task* task) noexcept nogil:
    cdef Loop* loop = <Loop*>task.scratch
    cdef Source* source = &loop.source
    cdef Task loader_task = inner_task(task, 1)
    allocate_loop(loop, <uintptr_t>task.scratch + (sizeof(Loop) + 63) // 64 * 64)
    start_lines(&source.lines, job, operands)
    start_loader(
        &source.loader, job, operands, X if is_backward(job) else SOURCE, &loader_task,
        &loop.on_demand,
    )
    source.task = task[0]
    if CELL_TYPE != INT64:  # those cells come with flags, and their lanes may hold no NaN
        source.presence = presence_for(job, 1)
    source.recent = source.work = source.width = 0
    set_scale(source, 1)
    loop.tree.nodes, loop.tree.count = Rows(NULL, tree_pitch(job)), count_nodes(job)
    if reads_cells(job) and needs_tree(&source.lines):
        loop.tree.nodes.lanes = <lane_t*>(task.shared + ZEROED_BYTES + shares_bytes(job))
    return loop


cdef int64_t cut_lines(Tiling* tiling, const Source* source) noexcept nogil:
    cdef int64_t most = LONGEST_SCAN if windows_overlap(&source.lines) else <int>MOST_LINES
    return tile_lines(tiling, source.lines.job, most)


cdef void enter_tile(Source* source, const Tile* tile) noexcept nogil:
    """The pieces that are loaded stay, if the tile has the same lines as the last."""
    cdef const Lines* lines = &source.lines
    if not source.width or first_line(lines, tile) != first_line(lines, &source.tile):
        forget_pieces(source)
    source.tile, source.across = tile[0], cells_across(lines, tile)
    source.width, source.limit = lines_in(lines, tile), lines.bounds.survey.end
    source.capacity = PIECE_LANES // source.width
    if windows_overlap(lines):
        source.capacity = max(source.capacity, <int64_t>LONGEST_SCAN)
    find_rows_in_place(source)


cdef inline int raised_flags() noexcept nogil:
    return OVERFLOW * took_flag(OVERFLOW) | UNDERFLOW * took_flag(UNDERFLOW)


cdef void make_tree(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """All tasks make the leaves. The last to finish adds the upper levels, which are small."""
    cdef Loop* loop = start_loop(job, operands, task)
    cdef Source* source = &loop.source
    cdef Header* header = <Header*>task.shared
    cdef int lead = source.lines.lead
    cdef Tiling tiling
    if loop.tree.nodes.lanes == NULL:
        return
    cdef int64_t width = cut_lines(&tiling, source)
    cdef int64_t leaves = axis_of(&source.lines, lead).length // FAN_OUT
    tiling.extent[lead] = leaves
    cut(&tiling, lead, CELLS_PER_TILE // FAN_OUT // width)
    cdef Tile tile = first_tile(&tiling, task)
    raised_flags()
    while tile.left:
        enter_tile(source, &tile)
        source.limit = tile.end[lead] * FAN_OUT
        make_leaves(source, &loop.tree, loop.totals, tile.begin[lead], tile.end[lead])
        next_tile(&tiling, &tile)
    fetch_and_or(&header.flags, raised_flags(), ACQUIRE_AND_RELEASE)
    if add_and_fetch(&header.finished_tasks, 1, ACQUIRE_AND_RELEASE) < task.count:
        return
    cdef Task whole = share_of(0, 1)
    cut_exactly(&tiling, lead, leaves)
    tile = first_tile(&tiling, &whole)
    while tile.left:
        enter_tile(source, &tile)
        make_upper_levels(source, &loop.tree)
        next_tile(&tiling, &tile)
    header.flags |= raised_flags()


cdef void compute_values(Loop* loop, Results* results) noexcept nogil:
    """Writes the tile's values to `results`, and finds its gaps."""
    cdef Source* source = &loop.source
    cdef const Job* job = source.lines.job
    cdef Outputs* outputs = &loop.outputs
    cdef int64_t count = size_along(&source.tile, source.lines.lead)
    pool_ranges(source, &loop.tree, &loop.groups, loop.totals, count)
    cdef const double* counts = counts_of(source, &loop.groups, loop.totals, count, outputs.counts)
    cdef const double* divisors = counts
    if job.operation == COUNT:
        memcpy(results.values, counts, results.count * sizeof(double))
    else:
        finish_summaries(source, loop.totals, results.values, outputs.entries, results.count)
    if job.operation not in (COUNT, EXTREMUM, VARIANCE):
        divisors = divisors_of(source, &loop.groups, loop.totals, counts, count, outputs.divisors)
        divide_sums(source, results, divisors)
    find_gaps(job, results, counts, divisors)


cdef void run_overflow_pass(Loop* loop, int exponent) noexcept nogil:
    """Pools the tile again on scaled cells, and mends the results that had left the range."""
    cdef Results* first = &loop.outputs.results
    cdef Results second = first[0]
    second.values, second.enough = <char*>loop.outputs.mended, first.flags
    set_scale(&loop.source, ldexp(1, exponent))
    compute_values(loop, &second)
    take_mended(&loop.source, <double*>first.values, loop.outputs.mended, first.count)
    set_scale(&loop.source, 1)


cdef void pool_tile(Loop* loop, int known_flags) noexcept nogil:
    """`known_flags` are taken as raised, whatever the tile's own arithmetic raises."""
    cdef const Job* job = loop.source.lines.job
    cdef Results* results = &loop.outputs.results
    cdef bint may_overflow = FLOAT_LANES and job.operation not in (COUNT, EXTREMUM) and (
        job.cell_type == FLOAT64 or weighs()
    )
    results.count, results.values = cells_in(&loop.source.tile), loop.outputs.values
    results.value_type = value_type(job)
    if may_overflow:
        raised_flags()
    compute_values(loop, results)
    cdef int flags = known_flags | raised_flags() if may_overflow else 0
    if job.operation == VARIANCE:
        if flags & OVERFLOW:
            run_overflow_pass(loop, SQUARES_EXPONENT)
        if flags & UNDERFLOW:
            run_overflow_pass(loop, -SQUARES_EXPONENT)
    elif flags & OVERFLOW:
        run_overflow_pass(loop, PRODUCTS_EXPONENT if weighs() else <int>SUMS_EXPONENT)
    store_outputs(&loop.source, &loop.outputs)


cdef void share_tile(Loop* loop, char* shares) noexcept nogil:
    """Divides a tile of dy by its windows' divisors, for the gradient of a sum or a mean."""
    cdef Source* source = &loop.source
    cdef Outputs* outputs = &loop.outputs
    cdef Rows totals = loop.totals
    cdef int64_t count = size_along(&source.tile, source.lines.lead)
    cdef double* counts = <double*>(totals.lanes + count_part() * totals.pitch)
    cdef double* weights = <double*>(totals.lanes + (count_parts() - 1) * totals.pitch)
    if reads_cells(source.lines.job):
        pool_ranges(source, &loop.tree, &loop.groups, totals, count)
    else:
        list_sizes(source, &loop.groups, counts, count, REAL_CELLS)
        list_sizes(source, &loop.groups, weights, count, REAL_WEIGHT)
        if has_negative_taps(source.lines.job):
            clear(weights, cells_in(&source.tile) * sizeof(double))
    store_shares(
        &source.lines, &source.tile, shares, counts,
        divisors_of(source, &loop.groups, totals, counts, count, outputs.divisors),
        <double*>outputs.values, outputs.converted,
    )


cdef void cut_outputs(Tiling* tiling, const Source* source) noexcept nogil:
    """Gives a tile ranges enough to share work, but few enough to share them among threads."""
    cdef const Lines* lines = &source.lines
    cdef int64_t width = cut_lines(tiling, source), length = axis_of(lines, lines.lead).length
    cdef double cells = min(lines.bounds.survey.cells, length) / lines.bounds.count
    cdef int64_t wanted = min(MOST_OUTPUTS // width, <int64_t>MOST_RANGES)
    if not windows_overlap(lines):
        wanted = <int64_t>min(wanted, CELLS_PER_TILE / max(cells * width, 1.0))
    cut(tiling, lines.lead, wanted)


cdef void run_ranges(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    if output_pixels(job) == 0:  # only a gradient has anything to write then
        return
    cdef Loop* loop = start_loop(job, operands, task)
    cdef Source* source = &loop.source
    cdef const Bounds* bounds = source.lines.bounds
    cdef int flags = (<Header*>task.shared).flags if flags_show_overflow() else OVERFLOW | UNDERFLOW
    cdef int64_t first, count
    cdef Tiling tiling
    cut_outputs(&tiling, source)
    cdef Tile tile = first_tile(&tiling, task)
    while tile.left:
        enter_tile(source, &tile)
        first, count = tile.begin[source.lines.lead], size_along(&tile, source.lines.lead)
        loop.groups.starts = as_int64(bounds.starts, bounds.type, first, count, loop.bounds[0])
        loop.groups.stops = as_int64(bounds.stops, bounds.type, first, count, loop.bounds[1])
        if bounds.survey.ordered:
            source.limit = loop.groups.stops[count - 1]
        if weighs() and is_backward(job):
            share_tile(loop, task.shared + ZEROED_BYTES)
        else:
            pool_tile(loop, flags)
        next_tile(&tiling, &tile)


cdef int64_t plan_ranges "pp_plan_ranges"(const Job* job, Schedule* schedule) noexcept nogil:
    """The tiles depend on the bounds, so each run cuts its own."""
    cdef Loop loop
    schedule.loop, schedule.run, schedule.tiling.count = RANGES, run_ranges, schedule.work
    schedule.scratch_bytes = sizeof(Loop) + 64 + allocate_loop(&loop, 0)
    schedule.shared_bytes = ZEROED_BYTES + shares_bytes(job)
    if reads_cells(job) and count_nodes(job):
        schedule.make_tables = make_tree
        schedule.shared_bytes += count_parts() * tree_pitch(job) * sizeof(lane_t)
    return 0
