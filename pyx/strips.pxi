# The sweep for windows that overlap from row to row.
#
# For one vector of columns at a time, it pools each of the tile's input rows once, into a strip of
# states, and then joins those. Rows come before columns in C order, so ties keep their winner. The
# strip has rows for the padding too, so both loops have fixed strides and counts.

cdef enum:
    # Rows that a loop over any number of taps handles at once, to share its overhead.
    GROUP = 4


cdef inline int64_t strip_code(const Job* job, const Tile* tile, int64_t height) noexcept nogil:
    """Tags count rows from the top of the strip; this makes them an output row's mask entries."""
    cdef int64_t top = start_of(&job.axes[1], tile.begin[HEIGHT])
    return code_scale(job, 1) * (top - start_of(&job.axes[1], height) * job.rule.compact_mask)


cdef inline void fill_strip_as(
    Sweep* sweep, const Segment* segment, const Batch* batch, Form form
) noexcept nogil:
    cdef int group = GROUP if form.quick and not form.taps else 1, member
    cdef const char* cells[GROUP]
    cdef State states[GROUP]
    cdef int64_t plane, row, tap
    cdef vec code, tag, valid
    cdef vec* strip
    cdef const char* first
    for plane in range(batch.planes):
        first = batch.cells + plane * batch.plane_bytes
        strip = batch.strip + plane * batch.plane_states * state_vectors()
        code = t_all(batch.first_code)
        row = 0
        while row < batch.count:
            for member in range(group):
                cells[member] = first
                if group == 1 or row + member + 1 < batch.count:
                    first += sweep.input_row_bytes
                states[member] = first_state(sweep, segment, cells[member], form)
            tag = t_all(0)
            for tap in range(1, form.taps if form.taps else segment.taps):
                tag = t_add(tag, sweep.tap_code)
                valid = valid_lanes(segment, tap, form)
                for member in range(group):
                    states[member] = next_state(
                        sweep, states[member], cells[member], tap, tag, valid, form
                    )
            for member in range(group):
                if member == 0 or row < batch.count:
                    put_state(strip, row, shifted(states[member], code))
                code = t_add(code, sweep.row_code)
                row += 1


cdef inline bint rolls(const Job* job) noexcept nogil:
    """Whether every window is three by three, so that the strip can stay in registers."""
    cdef const Axis* tall = &job.axes[1]
    return (
        UNROLLED and job.layout != CHANNELS and tall.stride == gap_of(job.layout)
        and tall.kernel == job.axes[2].kernel == extent_of(&job.axes[2]) == 3 and tall.before <= 1
    )


cdef struct Cursor:
    const char* cells
    const char* stop
    vec code


cdef inline State next_row(
    Sweep* sweep, const Segment* segment, Cursor* cursor, Form form
) noexcept nogil:
    if unlikely(cursor.cells >= cursor.stop):
        return empty()
    cdef State state = shifted(fold_taps(sweep, segment, cursor.cells, form), cursor.code)
    cursor.cells += sweep.input_row_bytes
    cursor.code = t_add(cursor.code, sweep.row_code)
    return state


cdef inline void roll_strip(
    Sweep* sweep, const Segment* segment, const Batch* batch, Form form
) noexcept nogil:
    cdef Strip strip = batch.rolled[0]
    cdef State column = batch.notes[0] if uses_notes() else empty()
    cdef State upper, lower, state
    cdef Cursor cursor, top
    cdef const Row* row
    cdef int64_t plane, target
    for plane in range(strip.planes):
        top.cells = batch.cells + plane * batch.plane_bytes
        top.stop = top.cells + batch.count * sweep.input_row_bytes
        top.code = t_all(batch.first_code)
        cursor = top
        upper = lower = next_row(sweep, segment, &cursor, form)
        if form.layout == ALONG_ROW and not strip.above:
            lower = next_row(sweep, segment, &cursor, form)
        elif strip.above:
            upper = as_padding(upper)
            if form.layout == EVERY_OTHER:
                cursor = top
        target = strip.target + plane * strip.plane_pitch
        row = strip.rows
        while row != strip.rows + strip.outputs:
            if form.layout == EVERY_OTHER:
                lower = next_row(sweep, segment, &cursor, form)
            state = quick_combine(upper, lower)
            upper = lower
            lower = next_row(sweep, segment, &cursor, form)
            if form.layout == EVERY_OTHER:
                upper = lower
            prefetch(sweep.sink.values + target * size_of(STORED_TYPE) + strip.ahead)
            finish_window(sweep, quick_combine(state, lower), &column, row, target, form)
            target += strip.row_pitch
            row += 1


cdef void fill_strip(
    Sweep* sweep, const Segment* segment, const Batch* whole, bint may_leave
) noexcept nogil:
    """Takes the rows that could leave the array one by one, guarded."""
    cdef Batch batch = whole[0]
    cdef int64_t plane, row, rows, reach = bytes_read(sweep, segment)
    cdef bint inside
    if not may_leave:
        sweep_batch(sweep, segment, whole, False)
        return
    batch.planes = 1
    for plane in range(whole.planes):
        row = 0
        while row < whole.count:
            batch.cells = whole.cells + plane * whole.plane_bytes + row * sweep.input_row_bytes
            batch.strip = whole.strip + (plane * whole.plane_states + row) * state_vectors()
            batch.first_code = whole.first_code + row * sweep.row_codes
            inside = sweep.begin <= batch.cells and batch.cells + reach <= sweep.end
            batch.count = 1
            if inside:
                rows = (sweep.end - reach - batch.cells) // sweep.input_row_bytes + 1
                batch.count = min(rows, whole.count - row)
            sweep_batch(sweep, segment, &batch, not inside)
            row += batch.count


cdef inline void join_strip_as(
    const Sweep* shared, const Strip* given, const State* notes, bint quick
) noexcept nogil:
    cdef Form form = form_of(shared.layout, 0, False, quick)
    cdef Sweep sweep = shared[0]
    cdef Strip strip = given[0]
    cdef int group = GROUP if quick else 1, member
    cdef const vec* windows[GROUP]
    cdef State states[GROUP]
    cdef State lower, column = notes[0] if uses_notes() else empty()
    cdef const vec* first
    cdef int64_t _plane, row, tap, target
    for _plane in range(strip.planes):
        for row in range(strip.above):
            put_state(strip.states, row, as_padding(get_state(strip.states, strip.above)))
        for row in range(strip.below, strip.height):
            put_state(strip.states, row, empty())
        first = strip.states
        target = strip.target
        row = 0
        while row < strip.outputs:
            for member in range(group):
                windows[member] = first
                if group == 1 or row + member + 1 < strip.outputs:
                    first += strip.stride * state_vectors()
                states[member] = get_state(windows[member], 0)
            for tap in range(1, strip.kernel):
                for member in range(group):
                    lower = get_state(windows[member], tap)
                    states[member] = join_down(states[member], lower, form)
            for member in range(group):
                if member == 0 or row < strip.outputs:
                    prefetch(sweep.sink.values + target * size_of(STORED_TYPE) + strip.ahead)
                    finish_window(&sweep, states[member], &column, strip.rows + row, target, form)
                target += strip.row_pitch
                row += 1
        strip.states += strip.height * state_vectors()
        strip.target += strip.plane_pitch


cdef void join_strip(const Sweep* sweep, const Strip* strip, const State* notes) noexcept nogil:
    if sweep.careful:
        join_strip_as(sweep, strip, notes, False)
    else:
        join_strip_as(sweep, strip, notes, True)


cdef vec sum_of_run(const char* cells, int64_t count, int type, const char* end) noexcept nogil:
    """May add a few cells past the run, which at worst causes needless care."""
    cdef int64_t step = LANES * cell_bytes(type)
    cdef const char* stop = cells + count * cell_bytes(type)
    cdef vec total = t_all(0), first, second
    while cells + 4 * step <= stop:
        first = v_add(v_load(cells, type), v_load(cells + step, type))
        second = v_add(v_load(cells + 2 * step, type), v_load(cells + 3 * step, type))
        total = v_add(total, v_add(first, second))
        cells += 4 * step
    while cells < stop:
        total = v_add(total, v_load_before(cells, type, end))
        cells += step
    return total


cdef bint strips_hold_nan(const Job* job, const Buffers* buffers, const Tile* tile) noexcept nogil:
    """Looks at each cell once, where probing the taps would look at it once per window."""
    cdef Span rows = cells_under(&job.axes[1], tile.begin[HEIGHT], tile.end[HEIGHT])
    cdef Span columns = cells_under(&job.axes[2], tile.begin[WIDTH], tile.end[WIDTH])
    cdef int64_t size = cell_bytes(job.source_type), row_cells = job.axes[2].length * job.inner
    cdef int64_t first = (tile.begin[PLANE] * job.axes[1].length + rows.first) * row_cells
    cdef int64_t count = (size_along(tile, PLANE) - 1) * job.axes[1].length + rows.count
    cdef int64_t row, run = columns.count * job.inner
    cdef const char* end = source_end(job, buffers)
    cdef const char* cells
    cdef vec total = t_all(0)
    first += columns.first * job.inner
    if job.tiling.parts[WIDTH] == 1:
        run += (count - 1) * row_cells
        count = 1
    for row in range(count):
        cells = buffers.source + (first + row * row_cells) * size
        total = v_add(total, sum_of_run(cells, run, job.source_type, end))
    return v_has_nan(total)


cdef Strip strip_for(const Job* job, const Tile* tile, const Tables* tables) noexcept nogil:
    cdef const Axis* axis = &job.axes[1]
    cdef int64_t top = start_of(axis, tile.begin[HEIGHT])
    cdef Strip strip
    strip.states, strip.rows = tables.strip, tables.rows
    strip.planes, strip.outputs = size_along(tile, PLANE), size_along(tile, HEIGHT)
    strip.height = strip_height(job, strip.outputs)
    strip.above, strip.below = max(-top, 0), min(axis.length - top, strip.height)
    strip.kernel, strip.stride = axis.kernel, axis.stride
    strip.row_pitch = tables.row_pitch if tables.staged else row_offset(&job.tiling, 0, 0, 1)
    strip.plane_pitch = strip.outputs * strip.row_pitch
    strip.ahead = 0 if tables.staged else strip.planes * strip.plane_pitch * size_of(STORED_TYPE)
    return strip


cdef void sweep_strips(
    const Job* job, const Tile* tile, const Tables* tables, Sweep* sweep, const Segment* segment,
    bint may_leave,
) noexcept nogil:
    cdef Strip strip = strip_for(job, tile, tables)
    cdef int64_t first_row = start_of(&job.axes[1], tile.begin[HEIGHT]) + strip.above
    cdef const char* source = sweep.source + segment.source + first_row * sweep.input_row_bytes
    cdef int64_t step = lane_bytes(sweep, form_of(sweep.layout, 0, False, False))
    cdef int64_t pixel, lane
    cdef const State* notes = segment.notes
    cdef Batch batch = Batch(
        strip.below - strip.above, NULL, NULL, strip.states + strip.above * state_vectors(),
        strip.planes, job.axes[1].length * sweep.input_row_bytes, strip.height,
        strip.above * sweep.row_codes, NULL, NULL,
    )
    if rolls(job) and not (may_leave or sweep.careful):
        batch.rolled = &strip
    for pixel in range(segment.pixels):
        lane = 0
        while True:
            batch.cells = source + pixel * sweep.pixel_bytes + lane * step
            batch.notes = notes
            strip.target = strip.rows[0].target + segment.target + pixel * sweep.pixel_pitch + lane
            fill_strip(sweep, segment, &batch, may_leave)
            if batch.rolled == NULL:
                join_strip(sweep, &strip, notes)
            notes += sweep.notes_per_vector
            if lane == segment.last:
                break
            lane = min(lane + LANES, segment.last)
        notes += 1 - sweep.notes_per_vector
