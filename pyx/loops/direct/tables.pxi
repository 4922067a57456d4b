# The tables of the direct loop: how a tile's columns fall into vectors, and its rows.

from libc.stdint cimport int64_t, uintptr_t

from core.choice.selection cimport SEPARABLE
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job, row_start
from core.schedule cimport Schedule, Tiling
from core.tiles cimport Tile, allocate_from, most_rows, row_offset, rows_in, same_range, size_along
from core.windows cimport (
    Span, ceil_div, entry_scale, extent_of, overhang_of, span_from, span_of, start_of,
)
from loops.direct.forms cimport CHANNELS, MOST_GAP, PICKED, picked_cell
from reducers.interface cimport Infos, WindowInfo, as_rows, info_along, infos_of, joined, set_info
from simd.vector cimport (
    CAN_PICK, CELL_BYTES, LANES, MASKING, VECTOR_BYTES, i_and, i_first, i_leading, i_not, integer_t,
    lane_t, v_first, v_unorder, vec,
)
from stages.sink cimport Sink, allocate_buffer, converts_results

# From loops/direct/lanes.pxi: filled_lanes, is_unordered, lane_stride, lanes_along, lanes_before,
#   slots_for
# From loops/states.pxi: state_bytes

cdef enum:
    TILE_BYTES = 16 * 1024  # of input, so that a tile stays in cache from segment to segment
    STRIP_TILE_BYTES = 64 * 1024  # the most that the rows of a tile of strips may add up to


# A stretch of a row whose vectors all have the same taps.
cdef struct Segment:
    int64_t source  # bytes from the tile's first window to the first tap
    int64_t target  # lanes from the start of the tile's row
    int64_t last  # the lane where the last vector starts; it may overlap the one before
    int64_t pixels
    int64_t taps
    const vec* valid  # lanes, per tap, for a vector that meets an edge; otherwise NULL
    const Infos* infos  # per pixel for CHANNELS, otherwise per vector


# One row of a tile's outputs.
cdef struct Row:
    int64_t source  # bytes from the tile's first plane to the window's first row
    int64_t target
    int64_t height, count  # of the window's rows: in one slice, and in all
    lane_t divisor  # one lane of the row's Infos
    integer_t detail


cdef struct Tables:
    Segment* segments
    vec* valid
    Infos* infos
    Row* rows
    vec* strip  # a state per row of the tile's windows, for one vector of columns
    Sink buffer
    int64_t segment_count
    int64_t row_pitch, pixel_pitch  # of the buffer
    bint buffered


cdef inline int64_t strip_height(const Job* job, int64_t outputs) noexcept nogil:
    """Gives the rows under so many rows of outputs, padding included."""
    return (outputs - 1) * job.axes[1].stride + job.axes[1].kernel


cdef inline int64_t strip_entry(const Job* job, const Tile* tile, int64_t height) noexcept nogil:
    """Gives what turns a position, which counts from the strip's top, into a mask entry of this
    output row.
    """
    cdef int64_t top = start_of(&job.axes[1], tile.begin[HEIGHT])
    if job.compact_mask:  # whose entries count from the window's first row
        top -= start_of(&job.axes[1], height)
    return entry_scale(job, 1) * top


cdef uintptr_t allocate_tables(
    const Job* job, const Schedule* schedule, Tables* tables, uintptr_t scratch
) noexcept nogil:
    """Places the tables and buffers from `scratch` on, and gives the address after them."""
    cdef const Tiling* tiling = &schedule.tiling
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t slots = slots_for(job, schedule.form, tiling.chunk[WIDTH], tiling.chunk[CHANNEL])
    cdef int64_t pieces = tiling.chunk[WIDTH], edges = 0, input_rows = 0
    if schedule.form != CHANNELS:
        pieces = slots
        edges = (axis.before + overhang_of(axis) + 1) * job.inner
        edges = min(slots, ceil_div(edges, filled_lanes(job, schedule.form)) + 4)
    if schedule.loop == SEPARABLE:
        input_rows = tiling.chunk[PLANE] * strip_height(job, tiling.chunk[HEIGHT])
    tables.segments = <Segment*>allocate_from(&scratch, pieces * sizeof(Segment))
    tables.valid = <vec*>allocate_from(&scratch, edges * axis.kernel * VECTOR_BYTES)
    tables.infos = <Infos*>allocate_from(
        &scratch, pieces * sizeof(Infos) if reducer.needs_infos() else 0
    )
    tables.rows = <Row*>allocate_from(&scratch, most_rows(tiling) * sizeof(Row))
    tables.strip = <vec*>allocate_from(&scratch, input_rows * state_bytes())
    tables.buffer = allocate_buffer(job, schedule, &scratch, most_rows(tiling) * slots * LANES)
    return scratch


cdef inline WindowInfo column_info(
    const Job* job, Span span, int64_t cell, int64_t tap, int64_t origin
) noexcept nogil:
    """Describes a window along the width, given the `cell` and `tap` whose position is 0.

    Indices count from the tile's `origin`, so that one table serves all inner tiles.
    """
    cdef WindowInfo info = info_along(job, 2, span)
    info.entry = tap if job.compact_mask else cell - origin
    return info


cdef void list_pixels(const Job* job, const Tile* tile, Tables* tables) noexcept nogil:
    """Lists the segments of the form CHANNELS. Evenly spaced pixels with as many taps share one."""
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t channels = size_along(tile, CHANNEL), origin = start_of(axis, tile.begin[WIDTH])
    cdef int64_t pixel, source, pixel_bytes = job.inner * CELL_BYTES
    cdef Segment* segment = NULL
    cdef Span span
    tables.buffered = tables.buffered or channels < LANES
    tables.pixel_pitch = max(channels, LANES) if tables.buffered else job.inner
    tables.row_pitch = size_along(tile, WIDTH) * tables.pixel_pitch
    for pixel in range(size_along(tile, WIDTH)):
        span = span_of(axis, tile.begin[WIDTH] + pixel)
        source = (span.first - origin) * pixel_bytes
        if reducer.needs_infos():
            tables.infos[pixel] = infos_of(column_info(job, span, span.first, span.tap, origin))
        if (
            segment != NULL and segment.taps == span.count
            and source == segment.source + segment.pixels * axis.stride * pixel_bytes
        ):
            segment.pixels += 1
            continue
        segment = &tables.segments[tables.segment_count]
        tables.segment_count += 1
        segment[0] = Segment(
            source, pixel * tables.pixel_pitch, max(channels - LANES, 0), 1, span.count,
            NULL, tables.infos + pixel,
        )


cdef void list_infos(
    const Job* job, int form, Infos* infos, int64_t first_lane, int64_t origin, bint uniform
) noexcept nogil:
    """Writes the Infos of the vector that starts at `first_lane`.

    If `uniform`, its first window stands for all.
    """
    cdef int64_t lane, start = origin + first_lane // job.inner * lane_stride(job, form)
    cdef int64_t channel = first_lane % job.inner
    infos[0] = infos_of(column_info(job, span_from(&job.axes[2], start), start, 0, origin))
    if uniform:
        return
    for lane in range(LANES):
        set_info(infos, lane, column_info(job, span_from(&job.axes[2], start), start, 0, origin))
        channel += 1
        if channel == job.inner:
            channel = 0
            start += lane_stride(job, form)
    if is_unordered(form):
        infos[0] = Infos(v_unorder(infos.divisor), v_unorder(infos.detail))


cdef void list_valid_lanes(const Job* job, int form, vec* valid, int64_t first_cell) noexcept nogil:
    """Flags, for each tap of a vector, the lanes whose cell lies within the row."""
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t tap, cell, early, in_time
    for tap in range(axis.kernel):
        cell = first_cell + tap * axis.dilation * job.inner
        early = min(lanes_before(job, form, -cell), LANES)
        in_time = min(lanes_before(job, form, axis.length * job.inner - cell), LANES)
        valid[tap] = i_and(i_not(i_leading(early)), i_leading(in_time))
        if is_unordered(form):
            valid[tap] = v_unorder(valid[tap])


cdef void list_vectors(const Job* job, int form, const Tile* tile, Tables* tables) noexcept nogil:
    """Lists the segments of the forms whose vectors lie along a row.

    Neighbouring vectors that read only real cells share a segment. A vector that meets an edge has
    a segment of its own, with its valid lanes.
    """
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t lanes = lanes_along(job, form, size_along(tile, WIDTH))
    cdef int64_t gap = lane_stride(job, form), filled = filled_lanes(job, form)
    cdef int64_t origin = start_of(axis, tile.begin[WIDTH])
    cdef int64_t read = LANES * gap + max(extent_of(axis) - gap, 0) * job.inner
    if CAN_PICK and form == PICKED:
        read = picked_cell(job, LANES // 2) + LANES + (extent_of(axis) - 1) * job.inner
    cdef int64_t slot, lane, cell
    cdef bint inside, indexed = MASKING and not job.compact_mask
    cdef vec* valid = tables.valid
    cdef Segment* segment = NULL
    tables.pixel_pitch = axis.stride // gap * job.inner if axis.outputs > 1 else job.inner
    tables.row_pitch = lanes if lanes <= filled else lanes + LANES - filled
    tables.buffered = (
        tables.buffered or min(lanes, filled) < LANES or tables.pixel_pitch != job.inner
    )
    for slot in range(ceil_div(lanes, filled)):
        lane = max(min(slot * filled, lanes - filled), 0)
        cell = origin * job.inner + lane * gap
        inside = cell >= 0 and cell + read <= axis.length * job.inner
        if inside and segment != NULL and segment.valid == NULL:
            segment.last = lane - segment.target
            if reducer.needs_infos() and not indexed:
                tables.infos[slot] = tables.infos[slot - 1]
                continue
        else:
            segment = &tables.segments[tables.segment_count]
            tables.segment_count += 1
            segment[0] = Segment(
                lane * gap * CELL_BYTES, lane, 0, 1, axis.kernel, NULL,
                tables.infos + slot,
            )
            if not inside:
                list_valid_lanes(job, form, valid, cell)
                segment.valid = valid
                valid += axis.kernel
        if reducer.needs_infos():
            list_infos(job, form, tables.infos + slot, lane, origin, inside and not indexed)


cdef void list_columns(
    const Job* job, const Schedule* schedule, const Tile* tile, Tables* tables
) noexcept nogil:
    """Lists the tile's segments, and decides whether its results go through the buffer."""
    tables.segment_count = 0
    tables.buffered = converts_results(job, schedule)
    if schedule.form == CHANNELS:
        list_pixels(job, tile, tables)
    else:
        list_vectors(job, schedule.form, tile, tables)


cdef inline bint clears_edges(const Job* job, const Tile* tile) noexcept nogil:
    """Whether no vector of the tile comes near either end of a row."""
    cdef const Axis* axis = &job.axes[2]
    return (
        not axis.adaptive and start_of(axis, tile.begin[WIDTH]) >= 0
        and start_of(axis, tile.end[WIDTH]) + extent_of(axis) + MOST_GAP * LANES <= axis.length
    )


cdef inline bint same_columns(const Job* job, const Tile* first, const Tile* second) noexcept nogil:
    """Whether one tile's segments serve the other."""
    if size_along(first, CHANNEL) != size_along(second, CHANNEL):
        return False
    return same_range(first, second, WIDTH) or (
        size_along(first, WIDTH) == size_along(second, WIDTH)
        and clears_edges(job, first) and clears_edges(job, second)
    )


cdef void list_rows(
    const Job* job, const Schedule* schedule, const Tile* tile, Tables* tables
) noexcept nogil:
    """Lists the rows of the tile's first plane, and repeats them for its other planes."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t depth, height, number
    cdef Span slices, rows
    cdef WindowInfo info, slice_info
    cdef Infos infos
    cdef Row* row = tables.rows
    for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
        slices = span_of(&axes[0], depth)
        slice_info = info_along(job, 0, slices)
        for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
            rows = span_of(&axes[1], height)
            row.source = row_start(job, 0, slices.first, rows.first) * CELL_BYTES
            row.target = row_offset(&schedule.tiling, 0, depth, height)
            if tables.buffered:
                row.target = (row - tables.rows) * tables.row_pitch
            row.height = rows.count
            row.count = slices.count * rows.count
            info = joined(slice_info, info_along(job, 1, rows))
            if schedule.loop == SEPARABLE:
                info.entry = strip_entry(job, tile, height)
            infos = as_rows(job, infos_of(info))
            row.divisor, row.detail = v_first(infos.divisor), i_first(infos.detail)
            row += 1

    cdef int64_t per_plane = row - tables.rows
    cdef int64_t plane_target = row_offset(&schedule.tiling, 1, 0, 0)
    if tables.buffered:
        plane_target = per_plane * tables.row_pitch
    if schedule.loop != SEPARABLE:
        for number in range(per_plane, rows_in(tile)):
            row = &tables.rows[number]
            row[0] = row[-per_plane]
            row.source += job.pitches[PLANE] * CELL_BYTES
            row.target += plane_target
