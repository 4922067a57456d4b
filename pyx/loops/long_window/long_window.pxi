# The walk for long windows that hardly overlap, such as those of global and adaptive pooling.
#
# It reads each window in memory order. With one channel the vectors lie along the window, and
# their lanes are joined at the end. Otherwise they hold channels, and accumulate in scratch.

cdef enum:
    FOLD_TILE_CELLS = 16 * 1024
    FOLD_CHANNELS = 2048  # whose states stay in the first-level cache
    TAPS_PER_GROUP = 8  # streams read side by side


cdef struct Window:
    int64_t source  # bytes from the tile's first plane
    int64_t depth, height, width
    Note note


cdef struct Fold:
    Constants constants
    const char* end  # of the array
    int type
    int64_t tap_bytes, row_bytes, slice_bytes
    int64_t ahead  # bytes to the taps that are read next
    int64_t tap_code, row_code, slice_code
    Window* windows
    State* notes  # of the windows, one per lane
    vec* states
    Sink stage


cdef inline bint folds_along_rows(const Job* job) noexcept nogil:
    return job.inner == 1 and job.axes[2].dilation == 1


cdef uintptr_t carve_fold(const Job* job, Fold* fold, uintptr_t scratch) noexcept nogil:
    cdef int64_t windows = most_rows(&job.tiling) * job.tiling.chunk[WIDTH]
    cdef int64_t states = vectors_for(job.tiling.chunk[CHANNEL]), stage = windows * states
    if folds_along_rows(job):
        stage = states = vectors_for(windows)
    fold.windows = <Window*>carve(&scratch, windows * sizeof(Window))
    fold.notes = <State*>carve(&scratch, vectors_for(windows) * sizeof(State))
    fold.states = <vec*>carve(&scratch, states * state_bytes())
    fold.stage = carve_stage(job, &scratch, stage * LANES)
    return scratch


cdef void list_windows(const Job* job, const Tile* tile, Fold* fold) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t pixel_bytes = job.inner * cell_bytes(job.source_type)
    cdef int64_t depth, height, width, pixel, number, count = 0
    cdef Span slices, rows, columns
    cdef Note note
    for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
        slices = span_of(&axes[0], depth)
        for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
            rows = span_of(&axes[1], height)
            note = joined(note_along(job, 0, slices), note_along(job, 1, rows))
            pixel = (slices.first * axes[1].length + rows.first) * axes[2].length
            for width in range(tile.begin[WIDTH], tile.end[WIDTH]):
                columns = span_of(&axes[2], width)
                fold.windows[count] = Window(
                    (pixel + columns.first) * pixel_bytes, slices.count, rows.count, columns.count,
                    joined(note, note_along(job, 2, columns)),
                )
                count += 1
    cdef int64_t total = count * size_along(tile, PLANE)
    for number in range(count, total):
        fold.windows[number] = fold.windows[number - count]
        fold.windows[number].source += input_pixels(job) * pixel_bytes
    if uses_notes() and folds_along_rows(job):
        for number in range(vectors_for(total) * LANES):
            note = fold.windows[min(number, total - 1)].note
            note_lane(&fold.notes[number // LANES], number % LANES, note)


cdef inline State seed_from(const Fold* fold, const char* cells, vec tag) noexcept nogil:
    return seed(&fold.constants, v_load(cells, fold.type), tag, all_valid())


cdef inline State fold_run(
    const Fold* fold, const char* cells, int64_t width, int64_t code, State state
) noexcept nogil:
    """Adds one row of a window to `state`, lane by lane."""
    cdef const Constants* constants = &fold.constants
    cdef int64_t step = LANES * cell_bytes(fold.type)
    cdef vec tag = t_add(t_ramp(), t_all(code))
    cdef State pair[2]
    cdef int half
    # Four vectors at a time keep the chain of dependent steps short.
    while width >= 4 * LANES:
        prefetch(cells + PREFETCH_BYTES)
        prefetch(cells + PREFETCH_BYTES + 2 * step)
        for half in range(2):
            pair[half] = combine_few(
                seed_from(fold, cells, tag), seed_from(fold, cells + step, t_add(tag, t_all(LANES)))
            )
            cells += 2 * step
            tag = t_add(tag, t_all(2 * LANES))
        state = combine(state, combine_few(pair[0], pair[1]), False)
        width -= 4 * LANES
    while width >= LANES:
        prefetch(cells + PREFETCH_BYTES)
        state = combine(state, seed_from(fold, cells, tag), False)
        cells += step
        tag = t_add(tag, t_all(LANES))
        width -= LANES
    if width:
        pair[0] = seed(constants, v_load_before(cells, fold.type, fold.end), tag, t_leading(width))
        state = combine(state, pair[0], False)
    return state


cdef inline State with_partner(State state, int distance) noexcept nogil:
    if distance >= LANES:
        return state
    cdef State partner = State(
        v_swap(state.value, distance), v_swap(state.extra, distance), v_swap(state.error, distance)
    )
    return combine_unordered(state, partner)


cdef State first_zero(const Fold* fold, const char* source, const Window* window) noexcept nogil:
    cdef int type = fold.type if CELL_TYPE == ANY else CELL_TYPE
    cdef int64_t depth, height, width, work = 0
    cdef const char* row
    cdef double cell
    for depth in range(window.depth):
        for height in range(window.height):
            row = source + window.source + depth * fold.slice_bytes + height * fold.row_bytes
            for width in range(window.width):
                count_work(&work, 1)
                cell = read_cell(row, type, width)
                if cell == 0:
                    return seed(&fold.constants, v_all(cell), t_all(0), all_valid())
    return empty()


cdef void fold_along_rows(const Fold* shared, const char* source, int64_t count) noexcept nogil:
    cdef Fold fold = shared[0]
    cdef const Window* window
    cdef vec* states
    cdef const char* cells
    cdef int64_t number, depth, height, code, left, run, work = 0
    cdef State state, no_note = note_all(Note(1, 1, 0))
    for number in range(vectors_for(count)):
        put_state(fold.states, number, empty())
    for number in range(count):
        window = &fold.windows[number]
        state = empty()
        for depth in range(window.depth):
            for height in range(window.height):
                cells = source + window.source + depth * fold.slice_bytes + height * fold.row_bytes
                code, left = depth * fold.slice_code + height * fold.row_code, window.width
                while left:
                    run = min(left, <int64_t>CELLS_PER_CHECKPOINT)
                    state = fold_run(&fold, cells, run, code, state)
                    count_work(&work, run)
                    cells, code, left = cells + run * cell_bytes(fold.type), code + run, left - run
        state = with_partner(with_partner(with_partner(state, 16), 8), 4)
        state = with_partner(with_partner(state, 2), 1)
        if hides_order(state):
            state = first_zero(shared, source, window)
        states = fold.states + <uintptr_t>number // LANES * state_vectors()
        v_set(states, <uintptr_t>number % LANES, v_first(state.value))
        if has_extra():
            t_set(states + 1, <uintptr_t>number % LANES, t_first(state.extra))
        if COMPENSATED:
            v_set(states + 2, <uintptr_t>number % LANES, v_first(state.error))
    for number in range(vectors_for(count)):
        state = get_state(fold.states, number)
        state = finish(&fold.constants, state, fold.notes[number], no_note, False)
        emit(&fold.stage, number * LANES, state)


cdef inline void fold_group(
    const Fold* fold, const char* cells, int64_t taps, int64_t code, int64_t vectors, bint guarded
) noexcept nogil:
    cdef int64_t vector, tap
    cdef const char* place
    cdef State state, earlier
    for vector in range(vectors):
        state = empty()
        for tap in range(taps - 1, -1, -1):
            place = cells + tap * fold.tap_bytes
            prefetch(place + fold.ahead)
            earlier = seed(
                &fold.constants,
                v_load_before(place, fold.type, fold.end) if guarded else v_load(place, fold.type),
                t_all(code + tap * fold.tap_code), all_valid(),
            )
            state = combine_few(earlier, state)
        put_state(fold.states, vector, combine(get_state(fold.states, vector), state, False))
        cells += LANES * cell_bytes(fold.type)


cdef void fold_channels(
    const Fold* shared, const char* source, const Window* window, int64_t vectors, int64_t target
) noexcept nogil:
    cdef Fold fold = shared[0]
    cdef int64_t read = vectors * LANES * cell_bytes(fold.type)
    cdef int64_t vector, depth, height, code, left, taps, work = 0
    cdef const char* cells
    cdef State state, note = note_all(window.note), no_note = note_all(Note(1, 1, 0))
    for vector in range(vectors):
        put_state(fold.states, vector, empty())
    for depth in range(window.depth):
        for height in range(window.height):
            cells = source + window.source + depth * fold.slice_bytes + height * fold.row_bytes
            code = depth * fold.slice_code + height * fold.row_code
            left = window.width
            while left:
                taps = min(left, <int64_t>TAPS_PER_GROUP)
                if taps == TAPS_PER_GROUP and cells + taps * fold.tap_bytes + read <= fold.end:
                    fold_group(&fold, cells, TAPS_PER_GROUP, code, vectors, False)
                else:
                    fold_group(&fold, cells, taps, code, vectors, True)
                cells += taps * fold.tap_bytes
                code += taps * fold.tap_code
                left -= taps
                count_work(&work, taps * vectors)
    for vector in range(vectors):
        state = finish(&fold.constants, get_state(fold.states, vector), note, no_note, False)
        emit(&fold.stage, target + vector * LANES, state)


cdef int64_t fold_windows(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t size = cell_bytes(job.source_type), pixel_bytes = job.inner * size
    cdef Tile tile = first_tile(&job.tiling, share, shares), listed = no_tile()
    cdef int64_t count, number, pitch
    cdef const char* source
    cdef Fold fold
    carve_fold(job, &fold, <uintptr_t>scratch)
    fold.constants = constants_for(job)
    fold.end = source_end(job, buffers)
    fold.type = job.source_type
    fold.tap_bytes = axes[2].dilation * pixel_bytes
    fold.ahead = max(TAPS_PER_GROUP * fold.tap_bytes, <int64_t>PREFETCH_BYTES)
    fold.row_bytes = axes[1].dilation * axes[2].length * pixel_bytes
    fold.slice_bytes = axes[0].dilation * axes[1].length * axes[2].length * pixel_bytes
    fold.tap_code = code_per_tap(job, 2)
    fold.row_code = code_per_tap(job, 1)
    fold.slice_code = code_per_tap(job, 0)
    while tile.left:
        if not (same_rows(&tile, &listed) and same_range(&tile, &listed, WIDTH)):
            list_windows(job, &tile, &fold)
            listed = tile
        source = buffers.source + tile.begin[PLANE] * input_pixels(job) * pixel_bytes
        source += tile.begin[CHANNEL] * size
        count = rows_in(&tile) * size_along(&tile, WIDTH)
        if folds_along_rows(job):
            pitch = 1
            fold_along_rows(&fold, source, count)
        else:
            pitch = size_along(&tile, CHANNEL)
            for number in range(count):
                fold_channels(
                    &fold, source, &fold.windows[number], vectors_for(pitch), number * pitch
                )
        deliver_stage(job, buffers, &tile, &fold.stage, size_along(&tile, WIDTH) * pitch, pitch)
        next_tile(&job.tiling, &tile)
    return NO_FAULT


cdef bint suits_fold(const Job* job) noexcept nogil:
    cdef const Axis* axis = &job.axes[2]
    cdef double strides = <double>job.axes[0].stride * job.axes[1].stride * axis.stride
    if folds_along_rows(job):
        return axis.adaptive or (
            axis.reach >= 8 and real_taps(job) >= 16 and (axis.stride >= 8 or axis.outputs < 4)
        )
    return axis.reach >= TAPS_PER_GROUP and 32 < real_taps(job) <= 4 * strides


cdef int64_t fold_chain(const Job* job) noexcept nogil:
    """The most steps that one value goes through."""
    cdef int64_t width = job.axes[2].reach
    cdef int64_t steps = ceil_div(width, TAPS_PER_GROUP)
    if folds_along_rows(job):
        steps = min(vectors_for(width), width // (4 * LANES) + 4)
    return job.axes[0].reach * job.axes[1].reach * steps + TAPS_PER_GROUP


cdef void plan_fold(Job* job) noexcept nogil:
    cdef Fold fold
    cdef int dim
    start_tiling(job, False)
    cdef int64_t cells = cut(&job.tiling, CHANNEL, FOLD_CHANNELS) * max(real_taps(job), 32)
    for dim in range(WIDTH, PLANE - 1, -1):
        cells *= cut(&job.tiling, dim, FOLD_TILE_CELLS // cells)
    job.scratch_bytes = carve_fold(job, &fold, 0)
    job.run = fold_windows
