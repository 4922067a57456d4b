# The direct loop's inner loops: one vector of windows, and one row of such vectors.

from libc.stdint cimport int64_t

from loops.direct.forms cimport ALONG_ROW, EVERY_FOURTH, EVERY_OTHER, MOST_GAP, PICKED
from platform.compiler cimport prefetch, unlikely
from platform.interrupt cimport checkpoint
from reducers.interface cimport ANYTHING, QUICK, Infos, Result
from simd.vector cimport (
    CAN_PICK, CELLS_PER_LANE, CELL_BYTES, LANES, copy_within, i_add, i_all, i_load_every, v_all,
    v_evens, v_held, v_load, v_odds, v_pick, v_reorder, vec,
)
from stages.sink cimport Sink, emit

# From loops/direct/lanes.pxi: filled_lanes, gap_of, is_unordered
# From loops/direct/prefetch.pxi: Lookahead, look_ahead
# From loops/direct/tables.pxi: Row, Segment
# From loops/states.pxi: State, combine_alike, infos_at

cdef enum:
    MOST_QUICK_TAPS = 2048  # since only the careful bodies have checkpoints within a tile


# All that the inner loops read. They work on a local copy, so that it can stay in registers.
cdef struct Direct:
    reducer.Constants constants
    vec picks, first_valid_position, tap_shift, row_shift, slice_shift
    const char* source  # of the tile
    const char* begin  # of the array
    const char* end
    vec* spare  # holds a copy of the cells near either end of the array
    int form
    Sink sink
    Lookahead cells_ahead, results_ahead
    int64_t tap_bytes, row_bytes, slice_bytes  # from tap to tap
    int64_t input_row_bytes, pixel_bytes, pixel_pitch
    int64_t tap_entries, row_entries  # tap_shift and row_shift as numbers
    # A pixel's channels are read beside the next pixel's. To prefetch them in memory order all the
    # same, the lead gains on each vector.
    int64_t first_lead, lead, lead_gain
    int64_t origin_entry
    int64_t infos_per_vector
    int64_t stride, filled_lanes, second_half  # for PICKED, as is `picks`
    bint adjacent_taps, careful


# Which copy of the inner loops to generate. Callers pass literals, so the compiler drops the
# branches on them. A 0 in `taps` or `height` means that the count is read at run time.
cdef struct Body:
    int form
    int64_t taps, height
    bint at_edge  # a single vector that meets an edge
    bint quick  # see QUICK in reducers/interface.pxd
    bint guarded  # against reading outside the array


cdef inline Body body_of(int form, int64_t taps, bint at_edge, bint quick) noexcept nogil:
    return Body(form, taps, 0, at_edge, quick, False)


cdef inline vec load_alternate(
    const Direct* direct, const char* cells, bint odd, Body body
) noexcept nogil:
    """Loads the even or the odd cells of two vectors' worth. The lanes may be out of order."""
    if CELLS_PER_LANE >= 2:
        return i_load_every(cells, 2, odd)
    cdef vec first = v_load(cells)
    cdef vec second = v_load(cells + LANES * CELL_BYTES)
    if body.form == EVERY_OTHER:
        first, second = v_held(first), v_held(second)
    return v_odds(first, second) if odd else v_evens(first, second)


cdef inline vec load_tap(
    const Direct* direct, const char* cells, int64_t tap, Body body
) noexcept nogil:
    """Loads one tap of a vector of windows, whose first tap lies at `cells`."""
    cdef int64_t size = CELL_BYTES
    cdef int64_t read = (MOST_GAP if body.form == PICKED else gap_of(body.form)) * LANES * size
    cdef vec first, second
    if body.form == EVERY_OTHER:
        # Later taps start one cell early and take the odd lanes, so as to read nothing past them.
        cells += tap * (size if body.taps else direct.tap_bytes) - size if tap else 0
    elif body.form != EVERY_FOURTH:
        cells += tap * direct.tap_bytes
    if body.guarded and (cells < direct.begin or cells + read > direct.end):
        cells = copy_within(direct.spare, cells, read, direct.begin, direct.end)
    if CAN_PICK and body.form == PICKED:
        return v_pick(cells, cells + direct.second_half, direct.picks)
    if not CAN_PICK and body.form == EVERY_OTHER:
        return load_alternate(direct, cells, tap != 0, body)
    if body.form == EVERY_FOURTH and CELLS_PER_LANE >= 4:
        return i_load_every(cells, 4, tap)
    if body.form == EVERY_FOURTH:
        first = load_alternate(direct, cells, tap & 1, body)
        second = load_alternate(direct, cells + 2 * LANES * size, tap & 1, body)
        if is_unordered(EVERY_OTHER):
            first, second = v_reorder(first), v_reorder(second)
        return v_odds(first, second) if tap & 2 else v_evens(first, second)
    return v_load(cells)


cdef inline State tap_state(
    const Direct* direct, const Segment* segment, const char* cells, int64_t tap, vec position,
    Body body,
) noexcept nogil:
    """Gives the state of one tap of a vector of windows."""
    return reducer.load(
        &direct.constants, load_tap(direct, cells, tap, body), position,
        segment.valid[tap] if body.at_edge else i_all(-1), QUICK if body.quick else ANYTHING,
    )


cdef inline vec first_position(const Direct* direct, Body body) noexcept nogil:
    """Gives the position of a row's first tap.

    In a QUICK body padding may tie with a real cell, so the first tap carries the position of the
    first real cell.
    """
    return direct.first_valid_position if body.quick and body.at_edge else i_all(0)


cdef inline State reduce_taps(
    Direct* direct, const Segment* segment, const char* cells, Body body
) noexcept nogil:
    """Gives the state of one row of a vector of windows."""
    if not body.quick and segment.taps == 0:
        return reducer.empty(ANYTHING)
    if body.form != PICKED:  # which is bound by its loads, not by memory
        look_ahead(&direct.cells_ahead)
    cdef State later, state = tap_state(
        direct, segment, cells, 0, first_position(direct, body), body
    )
    cdef vec position = i_all(0)
    cdef int64_t tap
    for tap in range(1, body.taps if body.taps else segment.taps):
        if not body.quick and unlikely(tap % 64 == 0):
            checkpoint()
        position = i_add(position, direct.tap_shift)
        later = tap_state(direct, segment, cells, tap, position, body)
        state = reducer.combine(state, later, QUICK if body.quick else ANYTHING)
    return state


cdef inline State reduce_streamed(
    Direct* direct, const Segment* segment, const char* cells, Body body
) noexcept nogil:
    """Does reduce_taps, and prefetches further along the same row."""
    prefetch(cells + direct.lead)
    if body.form == EVERY_FOURTH:
        prefetch(cells + direct.lead + 64)
    return reduce_taps(direct, segment, cells, body)


cdef inline State reduce_window(
    Direct* direct, const Segment* segment, const Row* row, const char* cells, Body body
) noexcept nogil:
    """Gives the state of a vector of whole windows, by combining their rows in C order."""
    if not body.quick and row.count == 0:
        return reducer.empty(ANYTHING)
    cdef State later, state = reduce_streamed(direct, segment, cells, body)
    cdef vec entry = i_all(0), slice_shift = entry
    cdef const char* slice_cells = cells
    cdef int64_t number, left = row.height
    for number in range(1, body.height if body.height else row.count):
        if not body.quick and unlikely(number % 32 == 0):
            checkpoint()
        left -= 1
        if body.height or left:
            cells += direct.row_bytes
            entry = i_add(entry, direct.row_shift)
        else:
            left = row.height
            cells = slice_cells = slice_cells + direct.slice_bytes
            entry = slice_shift = i_add(slice_shift, direct.slice_shift)
        later = reducer.shifted(reduce_streamed(direct, segment, cells, body), entry)
        state = combine_alike(state, later, body.quick)
    return state


cdef inline void finish_window(
    Direct* direct, State state, const Infos* column, const Row* row, int64_t target, Body body
) noexcept nogil:
    """Turns a vector of states into results, and emits them at cell `target` of the sink."""
    cdef Infos rows = Infos(v_all(row.divisor), i_all(row.detail + direct.origin_entry))
    cdef Result result = reducer.finish(
        &direct.constants, state, infos_at(column), rows, QUICK if body.quick else ANYTHING
    )
    if is_unordered(body.form):
        result = Result(v_reorder(result.values), v_reorder(result.extra))
    look_ahead(&direct.results_ahead)
    emit(&direct.sink, target, result)


cdef inline int64_t lane_bytes(const Direct* direct, Body body) noexcept nogil:
    """Gives the bytes of input from one vector to the next, for each lane between them."""
    if CAN_PICK and body.form == PICKED:
        return direct.stride
    return CELL_BYTES * gap_of(body.form)


cdef inline int64_t vector_step(const Direct* direct, Body body) noexcept nogil:
    return direct.filled_lanes if CAN_PICK and body.form == PICKED else LANES


cdef inline void pool_row(
    Direct* direct, const Segment* segment, const Row* listed, Body body
) noexcept nogil:
    """Pools and emits one row of a segment.

    The last vector steps back to overlap the one before it.
    """
    cdef Row row = listed[0]
    cdef const Infos* infos = segment.infos
    cdef int64_t pixel, left, target, step = vector_step(direct, body)
    cdef const char* cells
    for pixel in range(1 if body.at_edge or body.form != ALONG_ROW else segment.pixels):
        cells = direct.source + row.source + segment.source + pixel * direct.pixel_bytes
        target = row.target + segment.target + pixel * direct.pixel_pitch
        left = 0 if body.at_edge else segment.last
        direct.lead = direct.first_lead
        while True:
            finish_window(
                direct, reduce_window(direct, segment, &row, cells, body), infos, &row, target, body
            )
            if body.form == ALONG_ROW:
                direct.lead += direct.lead_gain
            infos += direct.infos_per_vector if body.form == ALONG_ROW else 1
            if unlikely(left < step):
                if left == 0:
                    break
                cells -= (step - left) * lane_bytes(direct, body)
                target -= step - left
                left = step
            cells += step * lane_bytes(direct, body)
            target += step
            left -= step
        infos += 1 - direct.infos_per_vector
