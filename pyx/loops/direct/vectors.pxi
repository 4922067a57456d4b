# The sweep's inner loops: one vector of windows, and one row of such vectors.

cdef enum:
    MOST_QUICK_TAPS = 2048  # since only the careful forms have checkpoints within a tile


cdef struct Sweep:
    Constants constants
    vec picks, first_valid_tag, tap_code, row_code, slice_code
    const char* source  # of the tile
    const char* begin  # of the array
    const char* end
    vec* spare  # a copy of cells near either
    int type, layout
    Sink sink
    Lookahead cells_ahead, results_ahead
    int64_t tap_bytes, row_bytes, slice_bytes  # from tap to tap
    int64_t input_row_bytes, pixel_bytes, pixel_pitch
    int64_t tap_codes, row_codes  # tap_code and row_code as numbers
    # A pixel's channels are read beside the next pixel's. To prefetch them in memory order all the
    # same, the lead gains on each vector.
    int64_t lead, lead_gain
    int64_t origin_code
    int64_t notes_per_vector
    int64_t stride, filled_lanes, second_half  # for PICKED, as is `picks`
    bint adjacent_taps, careful


# Which body to generate: literals where it matters, and 0 in `taps` or `height` for "any".
# A literal height of 2 also promises that the rule can finish quickly.
cdef struct Form:
    int layout
    int64_t taps, height
    bint masked  # a single vector that meets an edge
    bint quick  # see the rule
    bint guarded  # against reading outside the array


cdef inline Form form_of(int layout, int64_t taps, bint masked, bint quick) noexcept nogil:
    return Form(layout, taps, 0, masked, quick, False)


cdef inline vec load_alternate(
    const Sweep* sweep, const char* cells, bint odd, Form form
) noexcept nogil:
    cdef vec first = v_load(cells, sweep.type)
    cdef vec second = v_load(cells + LANES * cell_bytes(sweep.type), sweep.type)
    if form.layout == EVERY_OTHER:
        first, second = v_held(first), v_held(second)
    return v_odds(first, second) if odd else v_evens(first, second)


cdef inline vec load_tap(
    const Sweep* sweep, const char* cells, int64_t tap, Form form
) noexcept nogil:
    cdef int64_t size = cell_bytes(sweep.type)
    cdef int64_t read = (MOST_GAP if form.layout == PICKED else gap_of(form.layout)) * LANES * size
    cdef vec first, second
    if form.layout == EVERY_OTHER:
        # Later taps start one cell early and take the odd lanes, so as to read nothing past them.
        cells += tap * (size if form.taps else sweep.tap_bytes) - size if tap else 0
    elif form.layout != EVERY_FOURTH:
        cells += tap * sweep.tap_bytes
    if form.guarded and (cells < sweep.begin or cells + read > sweep.end):
        cells = copy_within(sweep.spare, cells, read, sweep.begin, sweep.end)
    if CAN_PICK and form.layout == PICKED:
        return v_pick(cells, cells + sweep.second_half, sweep.picks)
    if not CAN_PICK and form.layout == EVERY_OTHER:
        return load_alternate(sweep, cells, tap != 0, form)
    if UNROLLED and form.layout == EVERY_FOURTH:
        first = v_untangle(load_alternate(sweep, cells, tap & 1, form))
        second = v_untangle(load_alternate(sweep, cells + 2 * LANES * size, tap & 1, form))
        return v_odds(first, second) if tap & 2 else v_evens(first, second)
    return v_load(cells, sweep.type)


cdef inline State tap_state(
    const Sweep* sweep, const Segment* segment, const char* cells, int64_t tap, vec tag, Form form
) noexcept nogil:
    cdef vec cell = load_tap(sweep, cells, tap, form)
    cdef vec open_gate = quick_gate(all_valid())
    cdef vec gate = segment.gates[tap] if form.masked else open_gate
    if form.quick:
        return quick_seed(&sweep.constants, cell, tag, gate, form.masked)
    return seed(&sweep.constants, cell, tag, t_equal(gate, open_gate))


cdef inline vec first_tag(const Sweep* sweep, Form form) noexcept nogil:
    return sweep.first_valid_tag if form.quick and form.masked else t_all(0)


cdef inline State fold_taps(
    Sweep* sweep, const Segment* segment, const char* cells, Form form
) noexcept nogil:
    if not form.quick and segment.taps == 0:
        return empty()
    if form.layout != PICKED:  # which is bound by its loads, not by memory
        look_ahead(&sweep.cells_ahead)
    cdef State later, state = tap_state(sweep, segment, cells, 0, first_tag(sweep, form), form)
    cdef vec tag = t_all(0)
    cdef int64_t tap
    for tap in range(1, form.taps if form.taps else segment.taps):
        if not form.quick and unlikely(tap % 64 == 0):
            checkpoint()
        tag = t_add(tag, sweep.tap_code)
        later = tap_state(sweep, segment, cells, tap, tag, form)
        state = quick_combine(state, later) if form.quick else combine(state, later, False)
    return state


cdef inline State fold_streamed(
    Sweep* sweep, const Segment* segment, const char* cells, Form form
) noexcept nogil:
    prefetch(cells + sweep.lead)
    if form.layout == EVERY_FOURTH:
        prefetch(cells + sweep.lead + 64)
    return fold_taps(sweep, segment, cells, form)


cdef inline State fold_window(
    Sweep* sweep, const Segment* segment, const Row* row, const char* cells, Form form
) noexcept nogil:
    if not form.quick and row.count == 0:
        return empty()
    cdef State later, state = fold_streamed(sweep, segment, cells, form)
    cdef vec code = t_all(0), slice_code = code
    cdef const char* slice_cells = cells
    cdef int64_t number, left = row.height
    for number in range(1, form.height if form.height else row.count):
        if not form.quick and unlikely(number % 32 == 0):
            checkpoint()
        left -= 1
        if form.height or left:
            cells += sweep.row_bytes
            code = t_add(code, sweep.row_code)
        else:
            left = row.height
            cells = slice_cells = slice_cells + sweep.slice_bytes
            code = slice_code = t_add(slice_code, sweep.slice_code)
        later = shifted(fold_streamed(sweep, segment, cells, form), code)
        state = join(state, later, form.quick)
    return state


cdef inline void finish_window(
    Sweep* sweep, State state, const State* column, const Row* row, int64_t target, Form form
) noexcept nogil:
    cdef State column_note = column[0] if uses_notes() else empty()
    cdef vec row_extra = t_all(row.note_extra + sweep.origin_code)
    cdef State row_note = state_of(v_all(row.note_value), row_extra)
    if gap_of(form.layout) > 1:
        state = State(v_untangle(state.value), v_untangle(state.extra), v_untangle(state.error))
    cdef bint quick = form.quick and (form.height == 2 or can_finish_quickly(&sweep.constants))
    state = finish(&sweep.constants, state, column_note, row_note, quick)
    look_ahead(&sweep.results_ahead)
    emit(&sweep.sink, target, state)


cdef inline int64_t lane_bytes(const Sweep* sweep, Form form) noexcept nogil:
    """Of the input, from one vector to the next, for each lane between them."""
    if CAN_PICK and form.layout == PICKED:
        return sweep.stride
    return cell_bytes(sweep.type) * gap_of(form.layout)


cdef inline int64_t vector_step(const Sweep* sweep, Form form) noexcept nogil:
    return sweep.filled_lanes if CAN_PICK and form.layout == PICKED else LANES


cdef inline void sweep_row(
    Sweep* sweep, const Segment* segment, const Row* listed, Form form
) noexcept nogil:
    cdef Row row = listed[0]
    cdef const State* notes = segment.notes
    cdef int64_t pixel, left, target, step = vector_step(sweep, form)
    cdef const char* cells
    for pixel in range(1 if form.masked or form.layout != ALONG_ROW else segment.pixels):
        cells = sweep.source + row.source + segment.source + pixel * sweep.pixel_bytes
        target = row.target + segment.target + pixel * sweep.pixel_pitch
        left = 0 if form.masked else segment.last
        sweep.lead = STREAM_LEAD
        while True:
            finish_window(
                sweep, fold_window(sweep, segment, &row, cells, form), notes, &row, target, form
            )
            if form.layout == ALONG_ROW:
                sweep.lead += sweep.lead_gain
            notes += sweep.notes_per_vector if form.layout == ALONG_ROW else 1
            if unlikely(left < step):
                if left == 0:
                    break
                cells -= (step - left) * lane_bytes(sweep, form)
                target -= step - left
                left = step
            cells += step * lane_bytes(sweep, form)
            target += step
            left -= step
        notes += 1 - sweep.notes_per_vector
