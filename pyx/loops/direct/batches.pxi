# Pool a batch of rows for one segment, with the body that suits its form and taps.

from libc.stdint cimport int64_t

from core.job cimport HEIGHT, PLANE, WIDTH, Job
from core.schedule cimport Schedule
from core.tiles cimport Tile
from core.windows cimport start_of
from loops.direct.forms cimport ALONG_ROW, CHANNELS, EVERY_FOURTH, EVERY_OTHER, MOST_GAP, PICKED
from reducers.interface cimport Infos
from simd.vector cimport CAN_PICK, CELL_BYTES, LANES, MASKING, UNROLLED, i_all, v_select, vec

# From loops/direct/prefetch.pxi: down_column
# From loops/direct/separable.pxi: Batch, Strip, fill_strip_as, join_strip, roll_strip, rolls,
#   strip_for
# From loops/direct/tables.pxi: Row, Segment, Tables
# From loops/direct/vectors.pxi: Body, Direct, body_of, lane_bytes, pool_row, vector_step
# From loops/states.pxi: state_vectors


cdef inline void pool_rows(
    Direct* shared, const Segment* listed, const Batch* given, Body body
) noexcept nogil:
    """Pools a batch for one segment. It is inlined once for each literal `body`.

    The batch says whether to keep a strip in registers, to fill a strip, or to pool whole windows.
    """
    # Local copies, which no store to the results can alias.
    cdef Direct direct = shared[0]
    cdef Segment segment = listed[0]
    cdef Batch batch = given[0]
    cdef Body square = body
    cdef vec valid[4]
    cdef int64_t number
    square.height = body.taps
    # Three taps by three rows mostly overlap, and then only many channels come this way.
    cdef bint squares = body.taps == 2 or (
        body.taps == 3 and body.form == ALONG_ROW and not body.at_edge
    )
    if body.at_edge and body.taps:
        for number in range(body.taps):
            valid[number] = segment.valid[number]
        segment.valid = valid
    if MASKING and body.at_edge:
        for number in range((body.taps if body.taps else segment.taps) - 1, -1, -1):
            direct.first_valid_position = v_select(
                segment.valid[number], i_all(number * direct.tap_entries),
                direct.first_valid_position,
            )
    if body.taps == 3 and batch.rolled != NULL:
        if body.form == ALONG_ROW and batch.rolled.stride == 1:
            roll_strip(&direct, &segment, &batch, 1, body)
        else:
            roll_strip(&direct, &segment, &batch, 2, body)
    elif body.form != EVERY_FOURTH and batch.strip != NULL:
        fill_strip_as(&direct, &segment, &batch, body)
    else:
        for number in range(batch.count):
            if squares and batch.rows.count == body.taps and batch.rows.height == body.taps:
                pool_row(&direct, &segment, batch.rows, square)
            else:
                pool_row(&direct, &segment, batch.rows, body)
            batch.rows += 1
    shared.cells_ahead.next = direct.cells_ahead.next
    shared.results_ahead.next = direct.results_ahead.next


cdef inline void pool_quickly(
    Direct* direct, const Segment* segment, const Batch* batch, int form, bint at_edge
) noexcept nogil:
    """Calls pool_rows with a QUICK body, which is unrolled for two or three taps."""
    cdef bint unrolls = UNROLLED and (form != EVERY_OTHER or direct.adjacent_taps)
    if unrolls and segment.taps == 2:
        pool_rows(direct, segment, batch, body_of(form, 2, at_edge, True))
    elif unrolls and segment.taps == 3:
        pool_rows(direct, segment, batch, body_of(form, 3, at_edge, True))
    else:
        pool_rows(direct, segment, batch, body_of(form, 0, at_edge, True))


cdef void pool_batch(
    Direct* direct, const Segment* segment, const Batch* batch, bint guarded
) noexcept nogil:
    """Calls pool_rows with the body that suits the form and the segment.

    The bodies that are careful or guarded are rare, so they share one general copy.
    """
    cdef bint at_edge = segment.valid != NULL
    cdef int strided = PICKED if CAN_PICK else EVERY_OTHER
    cdef int form = ALONG_ROW if direct.form == CHANNELS else direct.form
    if guarded or direct.careful:
        pool_rows(direct, segment, batch, Body(form, 0, 0, at_edge, False, guarded))
    elif form == EVERY_FOURTH and at_edge:
        pool_rows(direct, segment, batch, body_of(EVERY_FOURTH, 4, True, True))
    elif form == EVERY_FOURTH:
        pool_rows(direct, segment, batch, body_of(EVERY_FOURTH, 4, False, True))
    elif form == strided and at_edge:
        pool_quickly(direct, segment, batch, strided, True)
    elif form == strided:
        pool_quickly(direct, segment, batch, strided, False)
    elif at_edge:
        pool_quickly(direct, segment, batch, ALONG_ROW, True)
    else:
        pool_quickly(direct, segment, batch, ALONG_ROW, False)


cdef inline int64_t bytes_read(const Direct* direct, const Segment* segment) noexcept nogil:
    """Gives how many bytes a vector of windows may read in one row, from its first tap on."""
    return (segment.taps - 1) * direct.tap_bytes + MOST_GAP * LANES * CELL_BYTES


cdef inline bint leaves_array(
    const Direct* direct, const Segment* segment, const Row* row
) noexcept nogil:
    """Whether a load for this row of windows could reach outside the source."""
    cdef const char* first = direct.source + row.source + segment.source
    cdef int64_t reach = (segment.pixels - 1) * direct.pixel_bytes + bytes_read(direct, segment)
    reach += (row.height - 1) * direct.row_bytes
    if row.count > row.height:
        reach += (row.count // row.height - 1) * direct.slice_bytes
    return first < direct.begin or first + reach > direct.end


cdef inline Batch windows_of(const Row* rows, int64_t count) noexcept nogil:
    return Batch(count, rows, NULL, NULL, 0, 0, 0, 0, NULL, NULL)


cdef void pool_windows(
    Direct* direct, const Segment* segment, const Row* rows, int64_t count, bint may_leave
) noexcept nogil:
    """Pools rows of whole windows, and guards those that could read outside the array.

    The rows go in order, since a narrow row's vector runs on into the next row of the buffer.
    """
    cdef int64_t row, first = 0
    cdef Batch batch
    if may_leave:
        for row in range(count):
            if leaves_array(direct, segment, &rows[row]):
                if row > first:
                    batch = windows_of(rows + first, row - first)
                    pool_batch(direct, segment, &batch, False)
                batch = windows_of(rows + row, 1)
                pool_batch(direct, segment, &batch, True)
                first = row + 1
    batch = windows_of(rows + first, count - first)
    pool_batch(direct, segment, &batch, False)


cdef void fill_strip(
    Direct* direct, const Segment* segment, const Batch* whole, bint may_leave
) noexcept nogil:
    """Pools the batch's input rows into its strip.

    Rows that could read outside the array go one by one, with guarded loads.
    """
    cdef Batch batch = whole[0]
    cdef int64_t plane, row, rows, reach = bytes_read(direct, segment)
    cdef bint inside
    if not may_leave:
        pool_batch(direct, segment, whole, False)
        return
    batch.planes = 1
    for plane in range(whole.planes):
        row = 0
        while row < whole.count:
            batch.cells = whole.cells + plane * whole.plane_bytes + row * direct.input_row_bytes
            batch.strip = whole.strip + (plane * whole.plane_states + row) * state_vectors()
            batch.first_entry = whole.first_entry + row * direct.row_entries
            inside = direct.begin <= batch.cells and batch.cells + reach <= direct.end
            batch.count = 1
            if inside:
                rows = (direct.end - reach - batch.cells) // direct.input_row_bytes + 1
                batch.count = min(rows, whole.count - row)
            pool_batch(direct, segment, &batch, not inside)
            row += batch.count


cdef inline void look_down(Direct* direct, const Strip* strip, const char* cells) noexcept nogil:
    """Aims the prefetches at the same columns of the tile below."""
    cdef int64_t size = direct.sink.size
    direct.cells_ahead = down_column(cells, direct.input_row_bytes, strip.outputs * strip.stride)
    direct.results_ahead = down_column(
        direct.sink.values + strip.target * size, strip.row_pitch * size, strip.outputs
    )


cdef void pool_strips(
    const Job* job, const Schedule* schedule, const Tile* tile, const Tables* tables,
    Direct* direct, const Segment* segment, bint may_leave,
) noexcept nogil:
    """Pools a segment by the method of separable.pxi, one vector of columns at a time."""
    cdef Strip strip = strip_for(job, &schedule.tiling, tile, tables)
    cdef int64_t first_row = start_of(&job.axes[1], tile.begin[HEIGHT]) + strip.above
    cdef const char* source = direct.source + segment.source + first_row * direct.input_row_bytes
    cdef Body body = body_of(direct.form, 0, False, False)
    cdef int64_t pixel, lane
    cdef const Infos* infos = segment.infos
    cdef Batch batch = Batch(
        strip.below - strip.above, NULL, NULL, strip.states + strip.above * state_vectors(),
        strip.planes, job.pitches[PLANE] * CELL_BYTES, strip.height,
        strip.above * direct.row_entries, NULL, NULL,
    )
    if rolls(job, schedule.form, segment) and not (may_leave or direct.careful):
        batch.rolled = &strip
    for pixel in range(segment.pixels):
        lane = 0
        while True:
            batch.cells = source + pixel * direct.pixel_bytes + lane * lane_bytes(direct, body)
            batch.infos = infos
            strip.target = strip.rows[0].target + segment.target + pixel * direct.pixel_pitch + lane
            if schedule.tiling.parts[WIDTH] > 1:
                look_down(direct, &strip, batch.cells)
            fill_strip(direct, segment, &batch, may_leave)
            if batch.rolled == NULL:
                join_strip(direct, &strip, infos, may_leave)
            infos += direct.infos_per_vector
            if lane == segment.last:
                break
            lane = min(lane + vector_step(direct, body), segment.last)
        infos += 1 - direct.infos_per_vector
