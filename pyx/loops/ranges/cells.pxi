# Turn the cells under a tile's lines into rows of summaries, one for each place on the lead axis.
#
# This deals with types, layouts, missing cells, weights and the windows along the other axes. What
# follows it sees only a series of rows. Two pieces of that series are kept, so that the starts and
# the stops of long windows each find their cells at hand.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport ABSENT, FLOAT32, FLOAT64, INT64, size_of
from core.geometry cimport passes_through
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job, has_negative_taps
from core.missing cimport lanes_round_cells, may_miss_cells
from core.operands cimport NO_MEMORY, report_fault
from core.options cimport none_missing, plain_sum
from core.schedule cimport Task, more_scratch
from core.tiles cimport Tile, allocate_from, cells_in, size_along
from core.windows cimport Span
from loops.ranges.lines cimport Lines, axis_of, cells_inside, cells_outside, window_of
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport clear, count_work
from reducers.interface cimport ANYTHING
from reducers.presence cimport Presence, is_present, presence_for
from simd.vector cimport (
    CELL_TYPE, LANES, MASKING, copy_within, i_add, i_all, i_and, i_equal, i_load_bytes, i_not,
    i_ramp, integer_t, lane_t, v_all, v_equal, v_load_lanes, v_multiply, v_store_lanes, vec,
)
from stages.boxes cimport Operand, convert, corner_of, even_run, stride_along
from stages.missing.loading cimport AS_STORED, CELL_WEIGHTS, PRESENCE, Loader, is_real, load_cells

# From loops/ranges/summaries.pxi: Rows, State, Summary, count_parts, empty_rows, join_rows,
#   moved, put_summary, v_load_floats

cdef enum:
    PIECE_LANES = 2048  # the size of a piece, and of a box of cells that is loaded at once
    NEARBY_ROWS = 64

# The rows from `begin` to `end` along the lead axis.
cdef struct Piece:
    Rows rows
    int64_t begin, end

# Adjacent cells, in a type that the lanes can load.
cdef struct Run:
    const char* cells
    int type
    const char* flags  # of presence, or NULL if the cells' own values tell
    const double* weights  # or NULL
    int64_t count
    int64_t ahead  # how far on to prefetch, in bytes


cdef struct Source:
    Lines lines
    Loader loader
    Task task  # for the buffers of a box
    reducer.Constants constants
    Presence presence
    double scale  # by which cells are divided, in a pass that mends an overflow
    # The tile.
    Tile tile, across
    int64_t width  # its number of lines
    int64_t capacity  # of a piece, in rows
    int64_t limit  # no window of the tile stops later
    Piece pieces[2]
    Run in_place  # the tile's first row, if its rows can be joined where they lie
    int64_t pitch  # between those, in bytes
    int recent  # the piece that was used last
    int64_t work


cdef inline void forget_pieces(Source* source) noexcept nogil:
    source.pieces[0].begin = source.pieces[0].end = -1
    source.pieces[1].begin = source.pieces[1].end = -1


cdef void set_scale(Source* source, double scale) noexcept nogil:
    """Makes the reducer's constants. It is told of no missing cells, since it is given none."""
    cdef Job job = source.lines.job[0]
    job.missing, job.options.average, job.target_type = none_missing(), plain_sum(), job.source_type
    if CELL_TYPE != INT64:
        job.target_type = FLOAT64
    job.is_overflow_pass, job.options.blend.scale = scale != 1 and not weighs(), scale
    source.constants, source.scale = reducer.constants_for(&job), scale
    forget_pieces(source)


cdef inline bint lanes_find_missing(const Job* job) noexcept nogil:
    """Whether the values in the lanes show which cells are missing, so that no flags are made."""
    if CELL_TYPE == INT64 or weighs() or lanes_round_cells(job):
        return not may_miss_cells(job)
    return job.where_type == ABSENT and not job.missing.has_nat


cdef inline int shift_of_times(const Job* job) noexcept nogil:
    """What is subtracted from times, so that NaT wraps around and wins a maximum."""
    return job.missing.has_nat and not job.options.extremum.minimum


cdef inline Summary summary_of(
    const Source* source, const reducer.Constants* constants, const Presence* presence, Run run,
    vec cells, int64_t at,
) noexcept nogil:
    cdef vec valid = i_all(-1), weight = v_all(1)
    if count_part() >= 0:
        if run.flags != NULL:
            valid = i_not(i_equal(i_load_bytes(run.flags + at), i_all(0)))
        elif CELL_TYPE != INT64 and not weighs():
            valid = is_present(presence, cells)
    if weighs():
        weight = v_load_lanes(run.weights + at) if run.weights != NULL else i_and(weight, valid)
        cells = i_and(v_multiply(cells, v_all(1 / source.scale)), i_not(v_equal(weight, v_all(0))))
        weight = v_multiply(weight, v_all(1 / source.scale))
        cells = v_multiply(cells, weight)
        if has_negative_taps(source.lines.job):  # a sum has no use for its weight
            weight = i_and(v_all(1), i_not(valid))
    if MASKING and CELL_TYPE == INT64:
        cells = i_add(cells, i_all(-shift_of_times(source.lines.job)))
    cdef State state = reducer.load(constants, cells, i_all(0), valid, ANYTHING)
    return Summary(state, i_and(v_all(1), valid), weight)


cdef inline void summarise_as(const Source* source, Rows rows, Run run, int size) noexcept nogil:
    cdef reducer.Constants constants = source.constants
    cdef Presence presence = source.presence
    cdef const char* end = run.cells + run.count * size
    cdef const char* cells
    cdef int64_t at = 0
    cdef vec last, loaded
    while at < run.count:
        cells = run.cells + at * size
        prefetch(cells + run.ahead)
        if at + LANES > run.count:
            cells = copy_within(&last, cells, LANES * size, cells, end)
        loaded = v_load_floats(cells) if size == 4 else v_load_lanes(cells)
        put_summary(rows, at, summary_of(source, &constants, &presence, run, loaded, at))
        at += LANES


cdef void summarise(const Source* source, Rows rows, Run run) noexcept nogil:
    """Writes the summary of each cell in a run."""
    if CELL_TYPE != INT64 and run.type == FLOAT32:
        summarise_as(source, rows, run, 4)
    else:
        summarise_as(source, rows, run, 8)


cdef inline bint lanes_load(int type) noexcept nogil:
    if CELL_TYPE == INT64:
        return size_of(type) == 8
    return type == FLOAT32 or type == FLOAT64


cdef Run first_row_of(const Source* source, const Tile* box) noexcept nogil:
    """Gives a box's first row where it lies, or NULL for cells that need more than being read."""
    cdef const Operand* cells = &source.loader.cells
    cdef const Job* job = source.lines.job
    cdef int64_t width = size_along(box, CHANNEL)
    cdef Run row = Run(NULL, cells.type, NULL, NULL, width, PREFETCH_BYTES)
    cdef Tile real
    if cells.type == ABSENT or job.weights_type != ABSENT or not lanes_load(cells.type):
        return row
    if not (lanes_find_missing(job) and is_real(job, box, &real)):
        return row
    if cells.view != NULL and (cells.view.swapped or cells.view.unaligned):
        return row
    if cells_in(box) != size_along(box, source.lines.lead) * width:
        return row
    if width > even_run(cells, CHANNEL, box.begin[CHANNEL]):
        return row
    if width == 1 or stride_along(cells, CHANNEL) == size_of(cells.type):
        row.cells = corner_of(cells, &real)
    return row


cdef bint summarise_in_place(const Source* source, Rows rows, const Tile* box) noexcept nogil:
    """Reads the cells where they lie. Gives False, and does nothing, if that will not do."""
    cdef Run run = first_row_of(source, box)
    if run.cells == NULL:
        return False
    cdef int64_t pitch = stride_along(&source.loader.cells, source.lines.lead), row
    cdef int64_t width = run.count, size = size_of(run.type)
    if pitch == width * size:
        run.count = cells_in(box)
        summarise(source, rows, run)
        return True
    if width < 2 * LANES:
        return False
    run.ahead = pitch * (PREFETCH_BYTES // (width * size) + 1)
    for row in range(size_along(box, source.lines.lead)):
        summarise(source, moved(rows, row * width), run)
        run.cells += pitch
    return True


cdef void summarise_copy(
    Source* source, Rows rows, const Tile* box, uintptr_t spare
) noexcept nogil:
    """Has the loader bring the cells, their flags and their weights. Each gets a `spare` buffer."""
    cdef Loader* loader = &source.loader
    cdef int64_t count = cells_in(box)
    cdef char* cells = <char*>allocate_from(&spare, 8 * count)
    cdef char* other = <char*>allocate_from(&spare, 8 * count)
    cdef char* flags = <char*>allocate_from(&spare, count)
    cdef Run run = Run(cells, loader.cells.type, NULL, NULL, count, 0)
    loader.loading = AS_STORED
    if run.type == ABSENT:  # in a gradient that does not read x
        clear(cells, 8 * count)
    elif lanes_load(run.type):
        load_cells(loader, box, cells)
    else:
        load_cells(loader, box, other)
        convert(cells, CELL_TYPE, other, run.type, count)
    if not lanes_find_missing(source.lines.job):
        loader.loading, run.flags = PRESENCE, flags
        load_cells(loader, box, flags)
    if weighs() and loader.weights.type != ABSENT:
        loader.loading, run.weights = CELL_WEIGHTS, <const double*>other
        load_cells(loader, box, other)
    summarise(source, rows, run)


cdef void add_positions(const Source* source, Rows rows, const Tile* box) noexcept nogil:
    """Adds each cell's index in the padded plane to its position, which is 0 if it is present."""
    cdef const Axis* axes = &source.lines.padded.axes[0]
    cdef lane_t* positions = rows.lanes + rows.pitch
    cdef int64_t depth, height, pixel, index, channels = size_along(box, CHANNEL)
    cdef int64_t pixels = size_along(box, WIDTH)
    for depth in range(box.begin[DEPTH], box.end[DEPTH]):
        for height in range(box.begin[HEIGHT], box.end[HEIGHT]):
            index = (depth * axes[1].length + height) * axes[2].length + box.begin[WIDTH]
            if channels == 1:
                add_indices(positions, pixels, index, 1)
            for pixel in range(pixels if channels > 1 else 0):
                add_indices(positions + pixel * channels, channels, index + pixel, 0)
            positions += pixels * channels


cdef inline void add_indices(
    lane_t* positions, int64_t count, int64_t index, int64_t step
) noexcept nogil:
    cdef vec indices = i_add(i_all(index), i_and(i_ramp(), i_all(-step)))
    cdef int64_t at = 0
    while at + LANES <= count:
        v_store_lanes(positions + at, i_add(v_load_lanes(positions + at), indices))
        indices, at = i_add(indices, i_all(step * LANES)), at + LANES
    for at in range(at, count):
        (<integer_t*>positions)[at] += index + at * step


cdef void pool_across(
    const Source* source, Rows target, Rows rows, Tile* box, int dim
) noexcept nogil:
    """Pools the summaries of a box along an axis that is not the lead, and shrinks the box."""
    cdef const Axis* axis = axis_of(&source.lines, dim)
    cdef int64_t inner = cells_inside(box, dim), length = size_along(box, dim), outer, output
    cdef int64_t begin = source.tile.begin[dim], end = source.tile.end[dim]
    cdef const double* weights = NULL
    cdef Span span
    for outer in range(cells_outside(box, dim)):
        for output in range(begin, end):
            span = window_of(&source.lines, dim, output)
            if axis.weights != NULL:
                weights = axis.weights.values + span.tap
            join_rows(
                target, False, moved(rows, (outer * length + span.first - box.begin[dim]) * inner),
                span.count, axis.dilation * inner, inner, weights,
            )
            target = moved(target, inner)
    box.begin[dim], box.end[dim] = begin, end


cdef inline Rows allocate_rows(uintptr_t* scratch, int64_t lanes) noexcept nogil:
    cdef int64_t pitch = (lanes // 8 + 3) * 8  # the slack also keeps parts out of one cache set
    return Rows(<lane_t*>allocate_from(scratch, count_parts() * pitch * sizeof(lane_t)), pitch)


cdef uintptr_t allocate_box(Rows* buffers, int64_t cells, uintptr_t scratch) noexcept nogil:
    buffers[0] = allocate_rows(&scratch, cells)
    buffers[1] = allocate_rows(&scratch, cells)
    return scratch


cdef inline int last_other_axis(const Lines* lines) noexcept nogil:
    """The fastest dimension, apart from the lead, whose windows are not single cells."""
    cdef int dim
    for dim in range(WIDTH, PLANE, -1):
        if dim != lines.lead and not passes_through(axis_of(lines, dim)):
            return dim
    return PLANE


cdef void load_rows(Source* source, Rows rows, int64_t begin, int64_t end) noexcept nogil:
    """Writes the rows from `begin` to `end`, from one box of cells."""
    cdef int dim, last = last_other_axis(&source.lines), turn = 0
    cdef Tile box = source.across
    cdef Rows buffers[2]
    box.begin[source.lines.lead], box.end[source.lines.lead] = begin, end
    cdef int64_t lanes = max(cells_in(&box), (end - begin) * source.width)
    cdef uintptr_t size = allocate_box(buffers, lanes, 0)
    cdef char* scratch = more_scratch(&source.task, size + 17 * lanes + 1024)
    if scratch == NULL:
        report_fault(source.lines.operands, NO_MEMORY)
    if scratch == NULL or cells_in(&box) == 0:
        empty_rows(rows, (end - begin) * source.width)
        return
    cdef uintptr_t spare = allocate_box(buffers, lanes, <uintptr_t>scratch)
    cdef Rows cells = rows if last == PLANE else buffers[0], pooled
    if not summarise_in_place(source, cells, &box):
        summarise_copy(source, cells, &box, spare)
    if MASKING:
        add_positions(source, cells, &box)
    count_work(&source.work, lanes)
    for dim in range(DEPTH, last + 1):
        if dim != source.lines.lead and not passes_through(axis_of(&source.lines, dim)):
            turn = 1 - turn
            pooled = rows if dim == last else buffers[turn]
            pool_across(source, pooled, cells, &box, dim)
            cells = pooled


cdef Piece* load_piece(Source* source, int64_t first, int64_t count) noexcept nogil:
    """Loads these rows in place of an old piece. Where they follow one, it reads on past them."""
    cdef Piece* piece
    cdef int number, chosen = 1 - source.recent
    cdef int64_t wanted = count
    for number in range(2):
        piece = &source.pieces[number]
        if 0 <= piece.begin <= first <= piece.end + NEARBY_ROWS:
            chosen, wanted = number, min(8 * (piece.end - piece.begin), source.capacity)
    source.recent, piece = chosen, &source.pieces[chosen]
    piece.begin, piece.end = first, max(min(first + wanted, source.limit), first + count)
    cdef int64_t step = max(PIECE_LANES // max(cells_in(&source.across), 1), 1)
    if not source.lines.has_others:
        step = source.capacity
    while first < piece.end:
        load_rows(
            source, moved(piece.rows, (first - piece.begin) * source.width), first,
            min(first + step, piece.end),
        )
        first += step
    return piece


cdef inline Rows rows_at(Source* source, int64_t first, int64_t count) noexcept nogil:
    """Gives some rows, which stay valid until the next call. A piece must be able to hold them."""
    cdef Piece* piece = &source.pieces[source.recent]
    if count == 0:
        return piece.rows
    if first < piece.begin or first + count > piece.end:
        piece = &source.pieces[1 - source.recent]
        if first < piece.begin or first + count > piece.end:
            piece = load_piece(source, first, count)
        else:
            source.recent = 1 - source.recent
    return moved(piece.rows, (first - piece.begin) * source.width)
