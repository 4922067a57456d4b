# The loop for small planes and for odd strides, where vectors along one row would be half empty.
#
# It takes a patch as one flat run. A patch is a whole plane, or the cells under one row of outputs.
# First each row is pooled along its length: a step loads two vectors, and for each tap permutes
# them by a table, so that its lanes run on from one row into the next. Then the rows are joined by
# plain loads. Padding is a cell that changes no result. An average's gradient at a stride of 1 is
# the same sum, over dy.

from libc.stdint cimport int64_t, uint64_t, uintptr_t

from core.job cimport HEIGHT, PLANE, WIDTH, Job, is_backward, row_start
from core.operands cimport Operands, source_end
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport (
    Tile, cells_in, cut, first_tile, next_tile, no_tile, same_range, size_along, start_tiling,
    tile_offset,
)
from core.windows cimport entry_per_tap, entry_scale
from loops.permuted.limits cimport MOST_PERMUTED_ROWS, permutes_whole_planes
from platform.compiler cimport PREFETCH_BYTES, prefetch, unlikely
from reducers.interface cimport (
    ANYTHING, QUICK, Infos, Result, WindowInfo, as_rows, infos_of, no_infos,
)
from simd.permutes cimport v_permute
from simd.vector cimport (
    CELL_BYTES, LANES, MASKING, VECTOR_BYTES, i_add, i_all, i_and, i_below, lane_t, v_divide,
    v_load, v_load_before, v_load_lanes, v_multiply, v_store_lanes, vec, vectors_for,
)
from stages.sink cimport Sink, converts_results, emit, emit_first, sink_at, store_buffer

# From loops/lane_states.pxi: get_lanes, put_lanes
# From loops/nan_check.pxi: NanCheck, must_repeat, needs_care, start_nan_check
# From loops/permuted/tables.pxi: Permuted, Step, allocate_permuted, list_patch, padding_state
# From loops/states.pxi: State, combine_alike, infos_at

include "loops/permuted/tables.pxi"

cdef enum:
    GROUP_CELLS = 1536  # in a tile, unless one patch has more
    LONGEST_PATCH = 1024  # cells along a row

# Where the steps read their cells.
cdef enum:
    IN_SOURCE, NEAR_END, IN_SHARES

# The cells of a tile's patches, which are evenly spaced.
cdef struct Patches:
    const char* cells
    const char* end  # of the array
    int64_t count, spacing  # the second is in bytes
    lane_t* states

# Where the results of a tile's patches go. All numbers count results from the sink's first.
cdef struct PatchResults:
    Sink sink
    int64_t count, spacing
    # A vector may run on past a patch's results, as far as `stop`. That moves on by `stop_spacing`.
    int64_t stop, stop_spacing
    Infos rows
    vec entry_spacing  # what each patch adds to the mask's entries


cdef inline vec cells_of_step(
    const char* patch, int64_t cell, const char* end, int place
) noexcept nogil:
    if place == IN_SHARES:
        return v_load_lanes(<const lane_t*>patch + cell)
    if place == NEAR_END:
        return v_load_before(min(patch + cell * CELL_BYTES, end), end)
    prefetch(patch + cell * CELL_BYTES + PREFETCH_BYTES)
    return v_load(patch + cell * CELL_BYTES)


cdef inline State permuted_state(State first, State second, vec picks) noexcept nogil:
    """Picks among two states of single cells. Only their first vectors differ from lane to lane."""
    (<vec*>&first)[0] = v_permute((<vec*>&first)[0], (<vec*>&second)[0], picks)
    return first


cdef inline void pool_rows_as(
    const Permuted* loop, Patches patches, int64_t taps, int place, bint quick
) noexcept nogil:
    """Pools each row of the patches along its length, into their states."""
    cdef reducer.Constants constants = loop.constants
    cdef const Step* steps = loop.steps
    cdef const Step* stop = steps + loop.step_count
    cdef const Step* step
    cdef const vec* all_picks = loop.picks
    cdef const vec* picks
    cdef vec position, usable = loop.usable, tap_shift = loop.tap_shift
    cdef int64_t tap, pitch = loop.pitch, patch_lanes = loop.patch_lanes
    cdef int promise = QUICK if quick else ANYTHING
    cdef State first, second, state, later
    while patches.count:
        step, picks = steps, all_picks
        while step != stop:
            cells = cells_of_step(patches.cells, step.first, patches.end, place)
            first = reducer.load(&constants, cells, i_all(0), i_all(-1), promise)
            cells = cells_of_step(patches.cells, step.second, patches.end, place)
            second = reducer.load(&constants, cells, i_all(0), usable, promise)
            state, position = permuted_state(first, second, picks[0]), i_all(0)
            for tap in range(1, taps):
                position = i_add(position, tap_shift)
                later = reducer.shifted(permuted_state(first, second, picks[tap]), position)
                state = combine_alike(state, later, quick)
            put_lanes(patches.states + step.target, pitch, state)
            step, picks = step + 1, picks + taps
        patches.cells += patches.spacing
        patches.states += patch_lanes
        patches.count -= 1


cdef void pool_rows(const Permuted* loop, const Patches* patches, bint careful) noexcept nogil:
    """Calls pool_rows_as, with literals for the common windows."""
    cdef const char* last = patches.cells + (patches.count - 1) * patches.spacing
    cdef int64_t taps = loop.wide.kernel
    if careful or last + loop.reach * CELL_BYTES > patches.end:
        pool_rows_as(loop, patches[0], taps, NEAR_END, False)
    elif taps == 2:
        pool_rows_as(loop, patches[0], 2, IN_SOURCE, True)
    elif taps == 3:
        pool_rows_as(loop, patches[0], 3, IN_SOURCE, True)
    elif taps == 5:
        pool_rows_as(loop, patches[0], 5, IN_SOURCE, True)
    else:
        pool_rows_as(loop, patches[0], taps, IN_SOURCE, True)


cdef void pool_shares(const Permuted* loop, const Job* job, Patches patches) noexcept nogil:
    """Divides planes of dy by their windows' divisors, and pools the rows of those shares."""
    cdef vec chosen = as_rows(job, no_infos()).divisor
    cdef const Infos* infos = loop.infos
    cdef const char* dy
    cdef lane_t* shares = loop.shares
    cdef int64_t plane, vector, vectors = vectors_for(loop.tall.length * loop.wide.length)
    for plane in range(patches.count):
        dy = patches.cells + plane * patches.spacing
        for vector in range(vectors):
            prefetch(dy + PREFETCH_BYTES)
            divisors = v_multiply(infos[vector].divisor, chosen)
            v_store_lanes(shares, v_divide(v_load_before(dy, patches.end), divisors))
            dy, shares = dy + LANES * CELL_BYTES, shares + LANES
    patches.cells, patches.spacing = <const char*>loop.shares, vectors * VECTOR_BYTES
    if loop.wide.kernel == 3:
        pool_rows_as(loop, patches, 3, IN_SHARES, True)
    else:
        pool_rows_as(loop, patches, loop.wide.kernel, IN_SHARES, True)


cdef void pool_patches(
    const Job* job, const Operands* operands, const Permuted* loop, const Tile* tile, bint careful
) noexcept nogil:
    """Pools the rows of all the tile's patches, into the loop's states."""
    cdef int64_t left = max(tile.begin[WIDTH] * loop.wide.stride - loop.wide.before, 0)
    cdef int64_t cell = row_start(job, tile.begin[PLANE], 0, tile.begin[HEIGHT] * loop.tall.stride)
    cdef Patches patches = Patches(
        operands.source + (cell + left) * CELL_BYTES, loop.end, patches_in(loop, tile),
        loop.patch_spacing * CELL_BYTES, loop.states,
    )
    if has_gradient() and is_backward(job):
        patches.cells = operands.source + tile.begin[PLANE] * patches.spacing
        pool_shares(loop, job, patches)
    else:
        pool_rows(loop, &patches, careful)


cdef inline bint has_gradient() noexcept nogil:
    """Whether this unit's reducer is the average's, which is the one that needs no NaN check."""
    return not reducer.quick_fears_nan()


cdef inline int64_t patches_in(const Permuted* loop, const Tile* tile) noexcept nogil:
    return size_along(tile, PLANE if loop.has_whole_planes else HEIGHT)


cdef inline State from_first_real_cell(State state, vec skipped) noexcept nogil:
    """Counts a mask's positions from each window's first real cell, as `finish` expects.

    Padding wins only a tie with all the real cells, and then the first of those takes its place.
    """
    state = reducer.shifted(state, skipped)
    cdef vec* position = <vec*>&state + 1
    position[0] = i_and(position[0], i_below(i_all(0), position[0]))
    return state


cdef void emit_last(
    Sink sink, int64_t at, Result result, int64_t count, const Sink* spare
) noexcept nogil:
    """Does emit_first out of line."""
    emit_first(&sink, at, result, min(count, LANES), spare)


cdef inline void join_rows_as(
    const Permuted* loop, PatchResults results, int64_t rows, bint quick, bint backward
) noexcept nogil:
    """Joins the pooled rows of each window of the patches, and emits the results."""
    cdef reducer.Constants constants = loop.constants
    cdef const lane_t* states = loop.states + loop.row_offsets[0]
    cdef const Infos* infos = loop.infos
    cdef const vec* skipped = loop.skipped
    cdef vec position, row_shift = loop.row_shift
    cdef int64_t row, first = 0, pitch = loop.pitch, patch_lanes = loop.patch_lanes
    cdef int64_t at, count = loop.rows * loop.columns
    cdef int64_t offsets[MOST_PERMUTED_ROWS]
    cdef State state
    cdef Result result
    for row in range(rows):
        offsets[row] = loop.row_offsets[row] - loop.row_offsets[0]
    while results.count:
        at = 0
        while at < count:
            state, position = get_lanes(states + at, pitch), i_all(0)
            for row in range(1, rows):
                position = i_add(position, row_shift)
                later = reducer.shifted(get_lanes(states + at + offsets[row], pitch), position)
                state = combine_alike(state, later, quick)
            if MASKING:
                state = from_first_real_cell(state, skipped[<uint64_t>at // LANES])
            result = Result((<vec*>&state)[0], i_all(0))
            if not backward:
                result = reducer.finish(
                    &constants, state, infos_at(infos + <uint64_t>at // LANES), results.rows,
                    QUICK if quick else ANYTHING,
                )
            if unlikely(first + at + LANES > results.stop):
                emit_last(results.sink, first + at, result, count - at, &loop.spare)
            else:
                prefetch(results.sink.values + (first + at) * CELL_BYTES + PREFETCH_BYTES)
                emit(&results.sink, first + at, result)
            at += LANES
        first, results.stop = first + results.spacing, results.stop + results.stop_spacing
        results.rows.detail = i_add(results.rows.detail, results.entry_spacing)
        states += patch_lanes
        results.count -= 1


cdef void join_patches(
    const Job* job, const Schedule* schedule, const Operands* operands, const Permuted* loop,
    const Tile* tile, bint careful,
) noexcept nogil:
    """Turns the loop's states into the tile's results, in the target or in the loop's buffer."""
    cdef const Tiling* tiling = &schedule.tiling
    cdef int64_t rows = loop.tall.kernel, entries = 0
    cdef PatchResults results
    results.sink, results.count = loop.buffer, patches_in(loop, tile)
    results.spacing = loop.rows * loop.columns
    results.stop, results.stop_spacing = cells_in(tile), 0
    if not converts_results(job, schedule):
        results.sink = sink_at(job, schedule, operands, tile_offset(tiling, tile))
        if tiling.parts[WIDTH] > 1:
            results.stop = loop.columns
            results.spacing = results.stop_spacing = tiling.extent[WIDTH]
    if MASKING and not (loop.has_whole_planes or job.compact_mask):
        entries = entry_scale(job, 1) * loop.tall.stride
    results.entry_spacing = i_all(entries)
    entries *= tile.begin[HEIGHT] - loop.listed.begin[HEIGHT]
    results.rows = as_rows(job, infos_of(WindowInfo(1, 1, entries)))
    if has_gradient() and is_backward(job):
        if rows == 3:
            join_rows_as(loop, results, 3, True, True)
        else:
            join_rows_as(loop, results, rows, True, True)
    elif reducer.quick_fears_nan() and careful:
        join_rows_as(loop, results, rows, False, False)
    elif rows == 2:
        join_rows_as(loop, results, 2, True, False)
    elif rows == 3:
        join_rows_as(loop, results, 3, True, False)
    elif rows == 5:
        join_rows_as(loop, results, 5, True, False)
    else:
        join_rows_as(loop, results, rows, True, False)


cdef void start_permuted(const Job* job, const Operands* operands, Permuted* loop) noexcept nogil:
    """Sets the loop's values that are the same for all tiles."""
    loop.listed, loop.end = no_tile(), source_end(job, operands)
    loop.tap_shift, loop.row_shift = i_all(entry_per_tap(job, 2)), i_all(entry_per_tap(job, 1))
    loop.row_pitch, loop.patch_spacing = job.pitches[HEIGHT], job.pitches[PLANE]
    if is_backward(job):
        loop.row_pitch, loop.patch_spacing = loop.wide.length, loop.tall.length * loop.wide.length
    elif not loop.has_whole_planes:
        loop.patch_spacing = loop.tall.stride * loop.row_pitch


cdef void run_permuted(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Pools the task's tiles, and repeats a tile in which it met a NaN.

    The tables lie in scratch memory, and last from one of a thread's tasks to the next.
    """
    cdef Permuted* loop = <Permuted*>task.scratch
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef NanCheck check = start_nan_check(job.is_overflow_pass)
    if not task.follows:
        allocate_permuted(job, schedule, loop, <uintptr_t>(task.scratch + permuted_bytes()))
        start_permuted(job, operands, loop)
    loop.constants = reducer.constants_for(job)
    while tile.left:
        if not same_range(&tile, &loop.listed, WIDTH):
            list_patch(job, loop, &tile)
        pool_patches(job, operands, loop, &tile, needs_care(&check))
        join_patches(job, schedule, operands, loop, &tile, needs_care(&check))
        if must_repeat(&check):
            continue
        if converts_results(job, schedule):
            store_buffer(job, schedule, operands, &tile, &loop.buffer, loop.columns, 1)
        next_tile(&schedule.tiling, &tile)


cdef inline int64_t permuted_bytes() noexcept nogil:
    return (sizeof(Permuted) + 63) // 64 * 64


cdef int64_t plan_permuted "pp_plan_permuted"(const Job* job, Schedule* schedule) noexcept nogil:
    """A tile is a few patches, so that no row is joined before its stores have settled."""
    cdef Tiling* tiling = &schedule.tiling
    cdef Permuted loop
    start_tiling(tiling, job, is_backward(job))
    cdef int64_t cells = job.axes[1].kernel
    if permutes_whole_planes(job):
        cut(tiling, WIDTH, tiling.extent[WIDTH])
        cut(tiling, HEIGHT, tiling.extent[HEIGHT])
        cut(tiling, PLANE, GROUP_CELLS // (job.axes[1].length * job.axes[2].length))
    else:
        cells *= cut(tiling, WIDTH, LONGEST_PATCH // job.axes[2].stride) * job.axes[2].stride
        cut(tiling, HEIGHT, 4 * GROUP_CELLS // cells)
    tiling.columns_slowest = True  # so that each table is listed once
    schedule.scratch_bytes = allocate_permuted(job, schedule, &loop, permuted_bytes())
    schedule.run = run_permuted
    return job.axes[1].kernel + job.axes[2].kernel - 1
