# The sweep for windows that overlap from row to row.
#
# For one vector of columns at a time, it pools each of the tile's input rows once, into a strip of
# states, and then joins those. Rows come before columns in C order, so ties keep their winner. The
# strip has rows for the padding too, so both loops have fixed strides and counts.


cdef inline int64_t strip_code(const Job* job, const Tile* tile, int64_t height) noexcept nogil:
    """Tags count rows from the top of the strip; this makes them an output row's mask entries."""
    cdef int64_t top = start_of(&job.axes[1], tile.begin[HEIGHT])
    return code_scale(job, 1) * (top - start_of(&job.axes[1], height) * job.rule.compact_mask)


cdef inline Quad tap_quad(
    const Sweep* sweep, const Segment* segment, const char* cells, int64_t step, int64_t tap,
    vec tag, Form form,
) noexcept nogil:
    return Quad(
        tap_state(sweep, segment, cells, tap, tag, form),
        tap_state(sweep, segment, cells + step, tap, tag, form),
        tap_state(sweep, segment, cells + 2 * step, tap, tag, form),
        tap_state(sweep, segment, cells + 3 * step, tap, tag, form),
    )


cdef inline Quad fold_quad(
    Sweep* sweep, const Segment* segment, const char* cells, int64_t step, Form form
) noexcept nogil:
    cdef Quad quad = tap_quad(sweep, segment, cells, step, 0, first_tag(sweep, form), form)
    cdef vec tag = t_all(0)
    cdef int64_t tap
    for tap in range(4):
        look_ahead(&sweep.cells_ahead)
    for tap in range(1, segment.taps):
        tag = t_add(tag, sweep.tap_code)
        quad = join_quads(quad, tap_quad(sweep, segment, cells, step, tap, tag, form), True)
    return quad


cdef inline void put_row(
    const Sweep* sweep, vec* strip, int64_t row, State state, vec* code
) noexcept nogil:
    put_state(strip, row, shifted(state, code[0]))
    code[0] = t_add(code[0], sweep.row_code)


cdef inline void fill_strip_as(
    Sweep* sweep, const Segment* segment, const Batch* batch, Form form
) noexcept nogil:
    cdef int64_t plane, row, step = sweep.input_row_bytes
    cdef const char* cells
    cdef vec* strip
    cdef vec code
    cdef Quad quad
    for plane in range(batch.planes):
        cells = batch.cells + plane * batch.plane_bytes
        strip = batch.strip + plane * batch.plane_states * state_vectors()
        code = t_all(batch.first_code)
        row = 0
        while form.quick and not form.taps and row + 4 <= batch.count:
            quad = fold_quad(sweep, segment, cells + row * step, step, form)
            put_row(sweep, strip, row, quad.first, &code)
            put_row(sweep, strip, row + 1, quad.second, &code)
            put_row(sweep, strip, row + 2, quad.third, &code)
            put_row(sweep, strip, row + 3, quad.fourth, &code)
            row += 4
        for row in range(row, batch.count):
            put_row(sweep, strip, row, fold_taps(sweep, segment, cells + row * step, form), &code)


cdef inline bint rolls(const Job* job, const Segment* segment) noexcept nogil:
    """Whether every window is three by three, so that the strip can stay in registers."""
    cdef const Axis* tall = &job.axes[1]
    if not (UNROLLED and tall.kernel == segment.taps == 3 and tall.before <= 1):
        return False
    return job.layout in (ALONG_ROW, CHANNELS) or (tall.stride == 2 and job.axes[2].dilation == 1)


cdef struct Cursor:
    const char* cells
    const char* stop
    vec code


cdef inline State next_row(
    Sweep* sweep, const Segment* segment, Cursor* cursor, Form form
) noexcept nogil:
    if unlikely(cursor.cells >= cursor.stop):
        return quick_empty()
    cdef State state = shifted(fold_taps(sweep, segment, cursor.cells, form), cursor.code)
    cursor.cells += sweep.input_row_bytes
    cursor.code = t_add(cursor.code, sweep.row_code)
    return state


cdef inline void roll_strip(
    Sweep* sweep, const Segment* segment, const Batch* batch, int64_t stride, Form form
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
        if stride == 1 and not strip.above:
            lower = next_row(sweep, segment, &cursor, form)
        elif strip.above:
            upper = as_padding(upper)
            if stride == 2:
                cursor = top
        target = strip.target + plane * strip.plane_pitch
        row = strip.rows
        while row != strip.rows + strip.outputs:
            if stride == 2:
                lower = next_row(sweep, segment, &cursor, form)
            state = quick_combine(upper, lower)
            upper = lower
            lower = next_row(sweep, segment, &cursor, form)
            if stride == 2:
                upper = lower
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


cdef inline Quad strided_windows(const vec* states, int64_t kernel, int64_t step) noexcept nogil:
    """Four windows of `kernel` states, which start `step` apart."""
    cdef Quad quad = get_quad(states, step)
    cdef int64_t _tap
    for _tap in range(1, kernel):
        states += state_vectors()
        quad = join_quads(quad, get_quad(states, step), True)
    return quad


cdef inline Quad sliding_windows(const vec* states, int64_t kernel) noexcept nogil:
    """The same for a step of 1 and a kernel of 4 or more, joining what all four hold only once."""
    cdef State shared = get_state(states, 3), ahead = get_state(states, kernel)
    cdef int64_t tap
    for tap in range(4, kernel):
        shared = quick_combine(shared, get_state(states, tap))
    cdef State from_third = quick_combine(get_state(states, 2), shared)
    cdef State from_second = quick_combine(get_state(states, 1), from_third)
    cdef State two_ahead = quick_combine(ahead, get_state(states, kernel + 1))
    return Quad(
        quick_combine(get_state(states, 0), from_second),
        quick_combine(from_second, ahead),
        quick_combine(from_third, two_ahead),
        quick_combine(shared, quick_combine(two_ahead, get_state(states, kernel + 2))),
    )


cdef inline void finish_row(
    Sweep* sweep, const Strip* strip, int64_t row, State state, const State* column, Form form
) noexcept nogil:
    cdef int64_t target = strip.target + row * strip.row_pitch
    finish_window(sweep, state, column, strip.rows + row, target, form)


cdef inline void join_strip_as(
    Sweep* shared, const Strip* given, const State* notes, Form form
) noexcept nogil:
    cdef Sweep sweep = shared[0]
    cdef Strip strip = given[0]
    cdef State state, column = notes[0] if uses_notes() else empty()
    cdef bint slides = regroups_freely() and strip.stride == 1 and strip.kernel >= 4
    cdef const vec* window
    cdef int64_t _plane, row, tap
    cdef Quad quad
    for _plane in range(strip.planes):
        for row in range(strip.above):
            put_state(strip.states, row, as_padding(get_state(strip.states, strip.above)))
        for row in range(strip.below, strip.height):
            put_state(strip.states, row, quick_empty() if form.quick else empty())
        row = 0
        while row < strip.outputs:
            if form.quick and strip.outputs >= 4:
                row = min(row, strip.outputs - 4)
                window = strip.states + row * strip.stride * state_vectors()
                if slides:
                    quad = sliding_windows(window, strip.kernel)
                else:
                    quad = strided_windows(window, strip.kernel, strip.stride)
                finish_row(&sweep, &strip, row, quad.first, &column, form)
                finish_row(&sweep, &strip, row + 1, quad.second, &column, form)
                finish_row(&sweep, &strip, row + 2, quad.third, &column, form)
                finish_row(&sweep, &strip, row + 3, quad.fourth, &column, form)
                row += 4
            else:
                window = strip.states + row * strip.stride * state_vectors()
                state = get_state(window, 0)
                for tap in range(1, strip.kernel):
                    state = join(state, get_state(window, tap), form.quick)
                finish_row(&sweep, &strip, row, state, &column, form)
                row += 1
        strip.states += strip.height * state_vectors()
        strip.target += strip.plane_pitch
    shared.results_ahead.next = sweep.results_ahead.next


cdef void join_strip(
    Sweep* sweep, const Strip* strip, const State* notes, bint may_leave
) noexcept nogil:
    # Guarded rows took the careful forms, which may leave an empty state and no flag.
    if sweep.careful or may_leave:
        join_strip_as(sweep, strip, notes, form_of(sweep.layout, 0, False, False))
    elif sweep.layout == EVERY_OTHER:
        join_strip_as(sweep, strip, notes, form_of(EVERY_OTHER, 0, False, True))
    else:
        join_strip_as(sweep, strip, notes, form_of(ALONG_ROW, 0, False, True))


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
    return strip


cdef inline void look_down(Sweep* sweep, const Strip* strip, const char* cells) noexcept nogil:
    cdef int64_t size = size_of(STORED_TYPE)
    sweep.cells_ahead = down_column(cells, sweep.input_row_bytes, strip.outputs * strip.stride)
    sweep.results_ahead = down_column(
        sweep.sink.values + strip.target * size, strip.row_pitch * size, strip.outputs
    )


cdef void sweep_strips(
    const Job* job, const Tile* tile, const Tables* tables, Sweep* sweep, const Segment* segment,
    bint may_leave,
) noexcept nogil:
    cdef Strip strip = strip_for(job, tile, tables)
    cdef int64_t first_row = start_of(&job.axes[1], tile.begin[HEIGHT]) + strip.above
    cdef const char* source = sweep.source + segment.source + first_row * sweep.input_row_bytes
    cdef Form form = form_of(sweep.layout, 0, False, False)
    cdef int64_t pixel, lane
    cdef const State* notes = segment.notes
    cdef Batch batch = Batch(
        strip.below - strip.above, NULL, NULL, strip.states + strip.above * state_vectors(),
        strip.planes, job.axes[1].length * sweep.input_row_bytes, strip.height,
        strip.above * sweep.row_codes, NULL, NULL,
    )
    if rolls(job, segment) and not (may_leave or sweep.careful):
        batch.rolled = &strip
    for pixel in range(segment.pixels):
        lane = 0
        while True:
            batch.cells = source + pixel * sweep.pixel_bytes + lane * lane_bytes(sweep, form)
            batch.notes = notes
            strip.target = strip.rows[0].target + segment.target + pixel * sweep.pixel_pitch + lane
            if job.tiling.parts[WIDTH] > 1:
                look_down(sweep, &strip, batch.cells)
            fill_strip(sweep, segment, &batch, may_leave)
            if batch.rolled == NULL:
                join_strip(sweep, &strip, notes, may_leave)
            notes += sweep.notes_per_vector
            if lane == segment.last:
                break
            lane = min(lane + vector_step(sweep, form), segment.last)
        notes += 1 - sweep.notes_per_vector
