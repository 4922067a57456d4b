# The loop for small planes and for odd strides, where vectors along one row would be half empty.
#
# It takes a patch as one flat run. A patch is a whole plane, or the cells under one row of outputs.
# First each row is pooled along its length: a step loads two vectors, and for each tap permutes
# them by a table, so that its lanes run on from one row into the next. Then the rows are joined by
# plain loads. Padding is a cell that changes no result. An average's gradient at a stride of 1 is
# the same sum, over dy.

from libc.stdint cimport int64_t, uintptr_t

from core.job cimport HEIGHT, PLANE, WIDTH, Job, is_backward, row_start
from core.operands cimport Operands, source_end
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport (
    Tile, cells_in, cut, first_tile, next_tile, no_tile, row_offset, same_range, size_along,
    start_tiling, tile_offset,
)
from core.windows cimport entry_per_tap, entry_scale
from loops.permuted.limits cimport permutes_whole_planes
from platform.compiler cimport PREFETCH_BYTES, prefetch, unlikely
from reducers.interface cimport (
    ANYTHING, QUICK, Infos, Result, WindowInfo, as_rows, infos_of, no_infos,
)
from simd.permutes cimport v_permute
from simd.vector cimport (
    CELL_BYTES, LANES, MASKING, i_add, i_all, i_and, i_below, lane_t, v_divide, v_load,
    v_load_before, v_load_lanes, v_multiply, v_store_lanes, vec, vectors_for,
)
from stages.sink cimport Sink, converts_results, emit, emit_first, sink_at, store_buffer

# From loops/lane_states.pxi: get_lanes, put_lanes
# From loops/nan_check.pxi: NanCheck, must_repeat, needs_care, start_nan_check
# From loops/permuted/tables.pxi: Permuted, Step, allocate_permuted, list_patch, padding_state
# From loops/states.pxi: State, combine_alike, infos_at

include "loops/permuted/tables.pxi"

cdef enum:
    GROUP_CELLS = 1024  # in a tile, unless one patch has more
    LONGEST_PATCH = 1024  # cells along a row

# Where the steps read their cells.
cdef enum:
    IN_SOURCE, NEAR_END, IN_SHARES

# The results of one patch.
cdef struct PatchResults:
    Sink sink
    int64_t first, stop  # a vector may run on past the patch's results, as far as `stop`
    Infos rows


cdef inline vec cells_of_step(
    const char* patch, int64_t cell, const char* end, int place
) noexcept nogil:
    if place == IN_SHARES:
        return v_load_lanes(<const lane_t*>patch + cell)
    if place == NEAR_END:
        return v_load_before(min(patch + cell * CELL_BYTES, end), end)
    prefetch(patch + cell * CELL_BYTES + PREFETCH_BYTES)
    return v_load(patch + cell * CELL_BYTES)


cdef inline void pool_rows_as(
    const Permuted* loop, const Job* job, const char* patch, const char* end, lane_t* states,
    int64_t taps, int place, bint quick,
) noexcept nogil:
    """Pools each of a patch's rows along its length, into `states`."""
    cdef reducer.Constants constants = loop.constants
    cdef const Step* step = loop.steps
    cdef const Step* stop = step + loop.step_count
    cdef const vec* picks = loop.picks
    cdef vec position, usable = loop.usable, tap_shift = i_all(entry_per_tap(job, 2) * MASKING)
    cdef int64_t tap, pitch = loop.pitch
    cdef int promise = QUICK if quick else ANYTHING
    cdef State first, second, state, later
    while step != stop:
        cells = cells_of_step(patch, step.first, end, place)
        first = reducer.load(&constants, cells, i_all(0), i_all(-1), promise)
        cells = cells_of_step(patch, step.second, end, place)
        second = reducer.load(&constants, cells, i_all(0), usable, promise)
        state, position = permuted_state(first, second, picks[0]), i_all(0)
        for tap in range(1, taps):
            position = i_add(position, tap_shift)
            later = reducer.shifted(permuted_state(first, second, picks[tap]), position)
            state = combine_alike(state, later, quick)
        put_lanes(states + step.target, pitch, state)
        step, picks = step + 1, picks + taps


cdef inline State permuted_state(State first, State second, vec picks) noexcept nogil:
    """Picks among two states of single cells. Only their first vectors differ from lane to lane."""
    (<vec*>&first)[0] = v_permute((<vec*>&first)[0], (<vec*>&second)[0], picks)
    return first


cdef void pool_rows(
    const Permuted* loop, const Job* job, const char* patch, const char* end, lane_t* states,
    bint careful,
) noexcept nogil:
    """Calls pool_rows_as, with literals for the common windows."""
    cdef int64_t taps = loop.wide.kernel
    if careful or patch + loop.reach * CELL_BYTES > end:
        pool_rows_as(loop, job, patch, end, states, taps, NEAR_END, False)
    elif taps == 2:
        pool_rows_as(loop, job, patch, end, states, 2, IN_SOURCE, True)
    elif taps == 3:
        pool_rows_as(loop, job, patch, end, states, 3, IN_SOURCE, True)
    elif taps == 5:
        pool_rows_as(loop, job, patch, end, states, 5, IN_SOURCE, True)
    else:
        pool_rows_as(loop, job, patch, end, states, taps, IN_SOURCE, True)


cdef void pool_shares(
    const Permuted* loop, const Job* job, const char* dy, const char* end, lane_t* states
) noexcept nogil:
    """Divides a plane of dy by its windows' divisors, and pools its rows into `states`."""
    cdef vec chosen = as_rows(job, no_infos()).divisor
    cdef const Infos* infos = loop.infos
    cdef lane_t* shares = loop.shares
    cdef int64_t vector, vectors = vectors_for(loop.tall.length * loop.wide.length)
    for vector in range(vectors):
        prefetch(dy + PREFETCH_BYTES)
        share = v_divide(v_load_before(dy, end), v_multiply(infos[vector].divisor, chosen))
        v_store_lanes(shares + vector * LANES, share)
        dy += LANES * CELL_BYTES
    if loop.wide.kernel == 3:
        pool_rows_as(loop, job, <const char*>shares, NULL, states, 3, IN_SHARES, True)
    else:
        pool_rows_as(loop, job, <const char*>shares, NULL, states, loop.wide.kernel, IN_SHARES, True)


cdef inline State from_first_real_cell(State state, vec skipped) noexcept nogil:
    """Counts a mask's positions from each window's first real cell, as `finish` expects.

    Padding wins only a tie with all the real cells, and then the first of those takes its place.
    """
    state = reducer.shifted(state, skipped)
    cdef vec* position = <vec*>&state + 1
    position[0] = i_and(position[0], i_below(i_all(0), position[0]))
    return state


cdef inline void join_rows_as(
    const Permuted* loop, const Job* job, const lane_t* states, PatchResults results, int64_t rows,
    bint quick, bint backward,
) noexcept nogil:
    """Joins the pooled rows of each window of a patch, and emits the results."""
    cdef reducer.Constants constants = loop.constants
    cdef const int64_t* offsets = &loop.row_offsets[0]
    cdef const Infos* infos = loop.infos
    cdef const vec* skipped = loop.skipped
    cdef vec position, row_shift = i_all(entry_per_tap(job, 1) * MASKING)
    cdef int64_t row, at = results.first, pitch = loop.pitch
    cdef int64_t last = at + loop.rows * loop.columns
    cdef State state
    cdef Result result
    while at < last:
        state, position = get_lanes(states, pitch), i_all(0)
        for row in range(1, rows):
            position = i_add(position, row_shift)
            later = reducer.shifted(get_lanes(states + offsets[row], pitch), position)
            state = combine_alike(state, later, quick)
        if MASKING:
            state = from_first_real_cell(state, skipped[0])
        if backward:
            result = Result((<vec*>&state)[0], i_all(0))
        else:
            result = reducer.finish(
                &constants, state, infos_at(infos), results.rows, QUICK if quick else ANYTHING
            )
        if unlikely(at + LANES > results.stop):
            emit_last(results.sink, at, result, last - at, &loop.spare)
            return
        prefetch(results.sink.values + at * CELL_BYTES + PREFETCH_BYTES)
        emit(&results.sink, at, result)
        at, states, infos, skipped = at + LANES, states + LANES, infos + 1, skipped + 1


cdef void emit_last(
    Sink sink, int64_t at, Result result, int64_t count, const Sink* spare
) noexcept nogil:
    emit_first(&sink, at, result, min(count, LANES), spare)


cdef void join_patch(
    const Permuted* loop, const Job* job, const lane_t* states, const PatchResults* results,
    bint careful,
) noexcept nogil:
    """Calls join_rows_as, with literals for the common windows."""
    cdef int64_t rows = loop.tall.kernel
    if not reducer.quick_fears_nan() and is_backward(job):
        if rows == 3:
            join_rows_as(loop, job, states, results[0], 3, True, True)
        else:
            join_rows_as(loop, job, states, results[0], rows, True, True)
    elif reducer.quick_fears_nan() and careful:
        join_rows_as(loop, job, states, results[0], rows, False, False)
    elif rows == 2:
        join_rows_as(loop, job, states, results[0], 2, True, False)
    elif rows == 3:
        join_rows_as(loop, job, states, results[0], 3, True, False)
    elif rows == 5:
        join_rows_as(loop, job, states, results[0], 5, True, False)
    else:
        join_rows_as(loop, job, states, results[0], rows, True, False)


cdef void pool_patches(
    const Job* job, const Operands* operands, const Permuted* loop, const Tile* tile, bint careful
) noexcept nogil:
    """Pools the rows of all the tile's patches, into the loop's states."""
    cdef const char* end = source_end(job, operands)
    cdef lane_t* states = loop.states
    cdef int64_t plane, height, cell, top
    cdef int64_t left = max(tile.begin[WIDTH] * loop.wide.stride - loop.wide.before, 0)
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        height = tile.begin[HEIGHT]
        while height < tile.end[HEIGHT]:
            top = max(height * loop.tall.stride - loop.tall.before, 0)
            if not reducer.quick_fears_nan() and is_backward(job):
                cell = plane * loop.tall.length * loop.wide.length
                pool_shares(loop, job, operands.source + cell * CELL_BYTES, end, states)
            else:
                cell = row_start(job, plane, 0, top) + left
                pool_rows(loop, job, operands.source + cell * CELL_BYTES, end, states, careful)
            height, states = height + loop.rows, states + loop.patch_lanes


cdef void join_patches(
    const Job* job, const Schedule* schedule, const Operands* operands, const Permuted* loop,
    const Tile* tile, bint careful,
) noexcept nogil:
    """Turns the loop's states into the tile's results, in the target or in the loop's buffer."""
    cdef const Tiling* tiling = &schedule.tiling
    cdef bint buffered = converts_results(job, schedule)
    cdef bint has_gaps = not buffered and tiling.parts[WIDTH] > 1  # between the patches' results
    cdef int64_t count = loop.rows * loop.columns, _plane, height
    cdef int64_t row_entries = 0 if job.compact_mask else entry_scale(job, 1) * loop.tall.stride
    cdef const lane_t* states = loop.states
    cdef PatchResults results
    results.sink, results.first, results.stop = loop.buffer, 0, cells_in(tile)
    if not buffered:
        results.sink = sink_at(job, schedule, operands, tile_offset(tiling, tile))
    results.rows = as_rows(job, no_infos())
    for _plane in range(size_along(tile, PLANE)):
        height = tile.begin[HEIGHT]
        while height < tile.end[HEIGHT]:
            if MASKING and loop.rows < tiling.extent[HEIGHT]:
                entry = (height - loop.listed.begin[HEIGHT]) * row_entries
                results.rows = as_rows(job, infos_of(WindowInfo(1, 1, entry)))
            if has_gaps:
                results.stop = results.first + count
            join_patch(loop, job, states, &results, careful)
            results.first += row_offset(tiling, 0, 0, 1) if has_gaps else count
            height, states = height + loop.rows, states + loop.patch_lanes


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
        loop.row_pitch = loop.wide.length if is_backward(job) else job.pitches[HEIGHT]
        loop.listed = no_tile()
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
