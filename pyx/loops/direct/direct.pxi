# The loop for ordinary windows: each vector of outputs reads its taps straight from the input.
#
# It also runs the loop that is called `separable`, which differs in how it joins a window's rows.
#
# tables.pxi cuts a tile's columns into segments, whose vectors all have the same taps. batches.pxi
# picks a body for a segment, and runs it down the tile's rows. The bodies are in vectors.pxi and
# separable.pxi. forms.pxd and lanes.pxi say what the lanes hold.

from libc.stdint cimport int64_t, uintptr_t

from core.choice.selection cimport SEPARABLE
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job, real_taps, row_start
from core.operands cimport Operands, source_end
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport (
    Tile, column_offset, cut, first_tile, next_tile, no_tile, row_offset, rows_in, same_rows,
    size_along, start_tiling,
)
from core.windows cimport Span, cells_under, entry_per_tap, most_cells_under, overhang_of, start_of
from loops.direct.forms cimport CHANNELS, MOST_GAP, PICKED, direct_form, picked_cell
from simd.vector cimport CAN_PICK, CELL_BYTES, LANES, MASKING, i_all, vec
from stages.sink cimport sink_at, store_buffer

# From loops/direct/batches.pxi: pool_strips, pool_windows
# From loops/direct/lanes.pxi: filled_lanes, picks_for, slots_for
# From loops/direct/prefetch.pxi: next_cells, next_results, stream_lead
# From loops/direct/tables.pxi: STRIP_TILE_BYTES, TILE_BYTES, Segment, Tables, allocate_tables,
#   list_columns, list_rows, same_columns
# From loops/direct/vectors.pxi: MOST_QUICK_TAPS, Direct
# From loops/nan_check.pxi: NanCheck, must_repeat, needs_care, start_nan_check

include "loops/direct/lanes.pxi"
include "loops/direct/tables.pxi"
include "loops/direct/prefetch.pxi"
include "loops/direct/vectors.pxi"
include "loops/direct/separable.pxi"
include "loops/direct/batches.pxi"


cdef Direct direct_for(const Job* job, int form, const Operands* operands) noexcept nogil:
    """Gives the loop's values that are the same for all tiles."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t pixel_bytes = job.inner * CELL_BYTES
    cdef Direct direct
    direct.constants = reducer.constants_for(job)
    direct.tap_entries = entry_per_tap(job, 2)
    direct.tap_shift = i_all(direct.tap_entries)
    direct.row_entries = entry_per_tap(job, 1)
    direct.row_shift = i_all(direct.row_entries)
    direct.slice_shift = i_all(entry_per_tap(job, 0))
    direct.begin = operands.source
    direct.end = source_end(job, operands)
    direct.form = form
    direct.input_row_bytes = job.pitches[HEIGHT] * CELL_BYTES
    direct.first_valid_position = i_all(0)
    direct.tap_bytes = axes[2].dilation * pixel_bytes
    direct.pixel_bytes = axes[2].stride * pixel_bytes
    direct.row_bytes = axes[1].dilation * direct.input_row_bytes
    direct.slice_bytes = axes[0].dilation * job.pitches[DEPTH] * CELL_BYTES
    direct.stride, direct.filled_lanes = axes[2].stride, filled_lanes(job, form)
    if CAN_PICK and form == PICKED:
        direct.second_half, direct.picks = picked_cell(job, LANES // 2), picks_for(job)
    direct.first_lead, direct.lead_gain = stream_lead(job), 0
    if form == CHANNELS:
        direct.lead_gain = min(axes[2].stride, axes[2].reach) - 1
        direct.lead_gain *= LANES * CELL_BYTES
    direct.infos_per_vector = 0 if form == CHANNELS else 1
    direct.adjacent_taps = axes[2].dilation == 1
    return direct


cdef inline bint is_near_ends(const Job* job, int form, const Tile* tile) noexcept nogil:
    """Whether a vector that runs past the ends of the tile's rows could leave the array."""
    cdef Span slices = cells_under(&job.axes[0], tile.begin[DEPTH], tile.end[DEPTH])
    cdef Span rows = cells_under(&job.axes[1], tile.begin[HEIGHT], tile.end[HEIGHT])
    cdef int64_t overrun = MOST_GAP * LANES
    cdef int64_t before = row_start(job, tile.begin[PLANE], slices.first, rows.first)
    cdef int64_t after = row_start(
        job, job.outer - tile.end[PLANE], job.axes[0].length - slices.first - slices.count,
        job.axes[1].length - rows.first - rows.count,
    )
    if form != CHANNELS:
        overrun += (job.axes[2].before + overhang_of(&job.axes[2]) + 1) * job.inner
    return min(before, after) < overrun


cdef void pool_tile(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* tile,
    const Tables* tables, Direct* direct,
) noexcept nogil:
    """Points `direct` at the tile's cells and results, and pools each of its segments."""
    cdef int64_t origin = start_of(&job.axes[2], tile.begin[WIDTH])
    cdef int64_t cell = row_start(job, tile.begin[PLANE], 0, 0) + origin * job.inner
    cdef int64_t target = row_offset(&schedule.tiling, tile.begin[PLANE], 0, 0)
    cdef bint narrow = schedule.form == CHANNELS and size_along(tile, CHANNEL) < LANES
    cdef bint may_leave, near_ends = is_near_ends(job, schedule.form, tile)
    cdef const Segment* segment
    cdef int64_t number
    direct.source = operands.source + (cell + tile.begin[CHANNEL]) * CELL_BYTES
    direct.origin_entry = origin if MASKING and not job.compact_mask else 0
    direct.pixel_pitch = tables.pixel_pitch
    direct.sink = tables.buffer
    if not tables.buffered:
        direct.sink = sink_at(
            job, schedule, operands, target + column_offset(&schedule.tiling, tile)
        )
    cdef int64_t vectors = slots_for(
        job, schedule.form, size_along(tile, WIDTH), size_along(tile, CHANNEL)
    )
    direct.cells_ahead = next_cells(job, schedule, operands, tile, vectors)
    direct.results_ahead = next_results(
        job, &schedule.tiling, operands, tile, vectors, tables.buffered
    )
    for number in range(tables.segment_count):
        segment = &tables.segments[number]
        may_leave = near_ends and (narrow or segment.valid != NULL)
        if schedule.loop == SEPARABLE:
            pool_strips(job, schedule, tile, tables, direct, segment, may_leave)
        else:
            pool_windows(direct, segment, tables.rows, rows_in(tile), may_leave)


cdef void run_direct(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Pools the task's tiles.

    It lists a table anew only when a tile needs another, and repeats a tile in which it met a NaN.
    """
    cdef Direct common = direct_for(job, schedule.form, operands)
    cdef Tile tile = first_tile(&schedule.tiling, task), listed = no_tile()
    cdef Tables tables
    cdef bint new_columns
    cdef NanCheck check = start_nan_check(
        job.has_empty_windows or job.is_overflow_pass or real_taps(job) > MOST_QUICK_TAPS
    )
    cdef vec spare[MOST_GAP]
    common.spare = spare
    allocate_tables(job, schedule, &tables, <uintptr_t>task.scratch)
    while tile.left:
        new_columns = not same_columns(job, &tile, &listed)
        if new_columns:
            list_columns(job, schedule, &tile, &tables)
        if new_columns or not same_rows(&tile, &listed):
            list_rows(job, schedule, &tile, &tables)
        listed = tile
        common.careful = needs_care(&check)
        pool_tile(job, schedule, operands, &tile, &tables, &common)
        if must_repeat(&check):
            continue
        if tables.buffered:
            store_buffer(
                job, schedule, operands, &tile, &tables.buffer, tables.row_pitch, tables.pixel_pitch
            )
        next_tile(&schedule.tiling, &tile)


cdef int64_t plan_direct "pp_plan_direct"(const Job* job, Schedule* schedule) noexcept nogil:
    """Chooses the form, and cuts tiles whose input stays in the first-level cache."""
    cdef Tiling* tiling = &schedule.tiling
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t size = CELL_BYTES, capacity = TILE_BYTES // size
    cdef int64_t row_capacity = 4 * capacity, least_rows = 1
    cdef int number
    cdef Tables tables
    schedule.form = direct_form(job, LANES, CAN_PICK)
    start_tiling(&schedule.tiling, job, False)
    if schedule.loop == SEPARABLE:
        # Rows that two tiles share are pooled twice, so keep them a small part of a tile.
        least_rows = min(8 * (axes[1].kernel - axes[1].stride) // axes[1].stride, axes[1].outputs)
        least_rows = max(least_rows, 1)
        row_capacity = STRIP_TILE_BYTES // size // most_cells_under(&axes[1], least_rows)
        row_capacity = max(row_capacity, 4 * LANES)
    cdef int64_t cells = cut(tiling, CHANNEL, 4 * capacity)
    cells = max(cells, LANES) if schedule.form == CHANNELS else cells
    cells *= min(axes[2].stride, axes[2].length)
    cells = max(cells * cut(tiling, WIDTH, row_capacity // cells), 2 * LANES)
    for number in range(1, -1, -1):
        cells *= min(axes[number].stride, axes[number].length)
        cells *= cut(tiling, DEPTH + number, max(capacity // cells, least_rows))
    if tiling.parts[DEPTH] == tiling.parts[HEIGHT] == 1:
        cut(tiling, PLANE, capacity // cells)
    schedule.scratch_bytes = allocate_tables(job, schedule, &tables, 0)
    schedule.run = run_direct
    return axes[0].reach * axes[1].reach + axes[2].reach
