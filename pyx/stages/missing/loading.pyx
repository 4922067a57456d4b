"""Load a box of the padded input, with its missing cells dealt with.

Edges come first, so the padding of an edge mode is missing wherever the cell that it repeats is.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

from core.bits cimport as_cell, bits_of
from core.cells cimport ABSENT, BOOL, size_of
from core.edges cimport NOT_PRESENT, PAD_VALUE, Segment, cells_before, segment_at
from core.job cimport (
    CHANNEL, DEPTH, DIMENSIONS, HEIGHT, PLANE, SOURCE, WEIGHTS, WHERE, WIDTH, Axis, Job, View,
)
from core.missing cimport may_miss_cells
from core.operands cimport NO_MEMORY, Operands, report_fault
from core.schedule cimport Task, more_scratch
from core.tiles cimport Tile, allocate_from, cells_in, narrow_to, size_along
from core.windows cimport Span, span_of
from platform.interrupt cimport checkpoint, clear
from stages.boxes cimport (
    Operand, convert, corner_of, lies_dense, lies_in_rows, load_turned, operand_of, stride_along,
)
from stages.missing.loading cimport (
    AS_STORED, CELL_WEIGHTS, NANS, PADDING, PRESENCE, REPLACED, WEIGHED, WIDENED, Loader, is_real,
    lacks_cells, load_cells, loaded_type,
)
from stages.missing.marking cimport (
    FLAG_NAN, FLAG_PRESENT, REPLACE, flag_other_cells, mark_cells, replace_where, test_for_missing,
    test_for_value,
)
from stages.missing.weighing cimport weigh_cells

cdef enum:
    SHORTEST_WEIGHED_ROW = 400  # cells
    MOST_ADDED_ROWS = 32  # which bounds the rounding error of their sum
    WEIGHING_BYTES = 17  # of scratch for each cell: a weight, a cell and a flag

# The filling of a dense box, segment by segment. The three values are as `as_cell` gives them.
cdef struct Filling:
    const Job* job
    const Operand* operand
    int64_t real, constant, absent  # the first serves where there is no operand
    char* dense
    Tile around, box
    int64_t first[5]
    int directions[5]


cdef void fill_with(const Filling* filling, const int64_t* cell) noexcept nogil:
    """Writes one value all over the current segment's box."""
    cdef Operand one = filling.operand[0]
    cdef int64_t first[5]
    cdef int directions[5]
    one.cells, one.view = <char*>cell, NULL
    one.type = BOOL if one.type == ABSENT else one.type
    memset(first, 0, sizeof(first))
    memset(directions, 0, sizeof(directions))
    load_turned(&one, first, directions, &filling.box, filling.dense, &filling.around)


cdef void fill_segments(Filling* filling, int dim, int64_t kind) noexcept nogil:
    """`kind` is PAD_VALUE or NOT_PRESENT if an earlier axis has made it so, and else 0."""
    cdef int64_t place = filling.around.begin[dim]
    cdef Segment segment
    if dim < CHANNEL:
        while place < filling.around.end[dim]:
            segment = segment_at(&filling.job.axes[dim - DEPTH], place, filling.around.end[dim])
            filling.first[dim], filling.directions[dim] = segment.cell, segment.direction
            filling.box.begin[dim], filling.box.end[dim] = place, place + segment.length
            fill_segments(filling, dim + 1, min(kind, segment.cell))
            place += segment.length
    elif kind or filling.operand.type == ABSENT:
        fill_with(
            filling,
            &filling.absent if kind == NOT_PRESENT
            else &filling.constant if kind == PAD_VALUE else &filling.real,
        )
    else:
        load_turned(
            filling.operand, filling.first, filling.directions, &filling.box, filling.dense,
            &filling.around,
        )
        checkpoint()


cdef const char* padded_cells(
    const Loader* loader, const Operand* operand, const Tile* box, char* buffer
) noexcept nogil:
    """Gives the dense cells of a box of the padded operand: where they lie, or in `buffer`."""
    cdef Filling filling
    cdef int dim
    if is_real(loader.job, box, &filling.around):
        if operand.type == ABSENT:
            return NULL
        if lies_dense(operand, &filling.around):
            return corner_of(operand, &filling.around)
    filling.job, filling.operand, filling.dense = loader.job, operand, buffer
    filling.box = filling.around
    if operand == &loader.where:
        filling.real = filling.constant = as_cell(not loader.test.where_hides, BOOL)
        filling.absent = as_cell(loader.test.where_hides, BOOL)
    elif operand == &loader.weights:
        filling.constant = filling.absent = as_cell(bits_of(1, operand.type), operand.type)
    else:
        filling.constant = filling.absent = as_cell(loader.job.pad_value, operand.type)
    for dim in range(DIMENSIONS):
        filling.first[dim], filling.directions[dim] = box.begin[dim], 1
    fill_segments(&filling, DEPTH, 0)
    return buffer


cdef void mark_box(
    Loader* loader, int loading, const Tile* box, char* dense, char* raw, char* flags
) noexcept nogil:
    """Writes this kind of cells to `dense`. `raw` and `flags` are scratch of the box's size."""
    cdef int stored = loader.cells.type
    cdef int64_t count = cells_in(box)
    cdef const char* cells = raw
    cdef const char* where = NULL
    if stored == ABSENT:  # in a gradient that does not read x
        clear(raw, count)
    else:
        cells = padded_cells(loader, &loader.cells, box, raw)
    if stored == BOOL:  # any byte but 0 is true
        flag_other_cells(raw, cells, count, test_for_value(0, BOOL))
        cells = raw
    if loader.where.type != ABSENT or lacks_cells(loader.job, box):
        where = padded_cells(loader, &loader.where, box, flags)
    cdef int action = (
        REPLACE if loading == REPLACED else FLAG_NAN if loading == NANS else FLAG_PRESENT
    )
    loader.found |= mark_cells(
        flags if loading == WIDENED else dense, cells, where, count, &loader.test, loader.stand_in,
        action,
    )
    if loading == WIDENED:
        convert(dense, loaded_type(WIDENED, stored), cells, stored, count)
        replace_where(dense, loaded_type(WIDENED, stored), flags, False, count, loader.stand_in)


cdef void weigh_box(
    Loader* loader, const Tile* box, double* dense, bint adds, char* scratch
) noexcept nogil:
    """Writes or `adds` the weights or the weighed cells. `scratch` has WEIGHING_BYTES for each."""
    cdef const Job* job = loader.job
    cdef int64_t count = cells_in(box)
    cdef char* raw = scratch + count * sizeof(double)
    cdef char* flags = raw + count * sizeof(double)
    cdef const char* weights = padded_cells(loader, &loader.weights, box, scratch)
    cdef const char* cells = NULL
    if may_miss_cells(job) or lacks_cells(job, box):
        if weights != scratch:
            weights = <char*>memcpy(scratch, weights, count * size_of(job.weights_type))
        mark_box(loader, PRESENCE, box, flags, raw, flags)
        replace_where(scratch, job.weights_type, flags, False, count, 0)
    if loader.loading == WEIGHED:
        cells = padded_cells(loader, &loader.cells, box, raw)
    weigh_cells(
        dense, adds, weights, job.weights_type, cells, loader.cells.type, count, loader.factor
    )


cdef inline int64_t row_length(const Tile* box) noexcept nogil:
    return size_along(box, WIDTH) * size_along(box, CHANNEL)


cdef void add_weighed_rows(
    Loader* loader, Tile row, Span rows, int64_t step, double* totals, char* scratch
) noexcept nogil:
    """Writes the sum of some rows of `row`'s slice."""
    cdef int64_t number
    for number in range(rows.count):
        narrow_to(&row, HEIGHT, rows.first + number * step)
        weigh_box(loader, &row, totals, number > 0, scratch)
    if rows.count == 0:
        clear(totals, row_length(&row) * sizeof(double))


cdef void load_weighed(
    Loader* loader, const Tile* box, const Axis* windows, double* dense
) noexcept nogil:
    """Loads the weights or the weighed cells. Long rows go one by one, mostly from where they lie.

    Given the `windows` along the box's height, it writes one row for each: the sum of its rows.
    """
    cdef int64_t plane, depth, number, length = row_length(box), step = 1
    cdef int64_t count = length if length >= SHORTEST_WEIGHED_ROW else cells_in(box)
    cdef char* scratch = more_scratch(&loader.task, count * WEIGHING_BYTES)
    cdef Tile row = box[0]
    cdef Span rows
    if scratch == NULL:
        report_fault(loader.operands, NO_MEMORY)
        clear(dense, cells_in(box) * sizeof(double))
        return
    if length < SHORTEST_WEIGHED_ROW:
        weigh_box(loader, box, dense, False, scratch)
        return
    for plane in range(box.begin[PLANE], box.end[PLANE]):
        narrow_to(&row, PLANE, plane)
        for depth in range(box.begin[DEPTH], box.end[DEPTH]):
            narrow_to(&row, DEPTH, depth)
            for number in range(size_along(box, HEIGHT) if windows == NULL else windows.outputs):
                rows = Span(number, 1, 0, 0)
                if windows != NULL:
                    rows, step = span_of(windows, number), windows.dilation
                rows.first += box.begin[HEIGHT]
                add_weighed_rows(loader, row, rows, step, dense, scratch)
                dense += length


cdef bint adds_rows_while_loading(const Job* part, const Tile* box) noexcept nogil:
    """Whether that pays for weights, as it does if no two windows share a row."""
    cdef const Axis* rows = &part.axes[1]
    if rows.adaptive or rows.weights != NULL or part.footprint != NULL:
        return False
    if rows.kernel > min(rows.stride, <int64_t>MOST_ADDED_ROWS):
        return False
    return rows.outputs < rows.length and row_length(box) >= SHORTEST_WEIGHED_ROW


cdef inline int kind_of_place(const Job* job, int dim, int64_t place) noexcept nogil:
    """0 for a cell, 1 in declared padding that has no edge mode, and 2 beyond the padding."""
    cdef const Axis* axis = &job.axes[dim - DEPTH]
    place -= cells_before(job, dim - DEPTH)
    if place >= axis.length + axis.after:
        return 2
    return not (axis.pad_mode or 0 <= place < axis.length)


cdef void flag_padding(const Job* job, const Tile* box, char* flags) noexcept nogil:
    cdef int64_t _plane, depth, height, width, channels = size_along(box, CHANNEL)
    cdef int row
    for _plane in range(size_along(box, PLANE)):
        for depth in range(box.begin[DEPTH], box.end[DEPTH]):
            for height in range(box.begin[HEIGHT], box.end[HEIGHT]):
                row = max(kind_of_place(job, DEPTH, depth), kind_of_place(job, HEIGHT, height))
                for width in range(box.begin[WIDTH], box.end[WIDTH]):
                    memset(flags, max(row, kind_of_place(job, WIDTH, width)) == 1, channels)
                    flags += channels


cdef public void pp_load_cells(Loader* loader, const Tile* box, char* dense) noexcept nogil:
    cdef int stored = loader.cells.type
    cdef int64_t count = cells_in(box)
    cdef const char* cells
    if loader.loading == AS_STORED:
        cells = padded_cells(loader, &loader.cells, box, dense)
        if cells != dense:
            convert(dense, stored, cells, stored, count)
        return
    if loader.loading == PADDING:
        flag_padding(loader.job, box, dense)
        return
    if loader.loading in (CELL_WEIGHTS, WEIGHED):
        load_weighed(loader, box, NULL, <double*>dense)
        return
    cdef bint in_place = loader.loading == REPLACED
    cdef uintptr_t size = 0
    cdef uintptr_t flags = <uintptr_t>allocate_from(&size, count)
    cdef uintptr_t raw = <uintptr_t>allocate_from(&size, 0 if in_place else count * size_of(stored))
    cdef char* scratch = more_scratch(&loader.task, size)
    if scratch == NULL:
        report_fault(loader.operands, NO_MEMORY)
        clear(dense, count * size_of(loaded_type(loader.loading, stored)))
    else:
        mark_box(
            loader, loader.loading, box, dense, dense if in_place else scratch + raw,
            scratch + flags,
        )


cdef void make_cells(
    void* maker, const int64_t* begin, const int64_t* end, char* dense
) noexcept nogil:
    cdef Loader* loader = <Loader*>maker
    cdef Tile box = loader.box
    cdef int dim
    for dim in range(DIMENSIONS):
        box.begin[dim] = loader.box.begin[dim] + begin[dim]
        box.end[dim] = loader.box.begin[dim] + end[dim]
    load_cells(loader, &box, dense)


cdef public const char* pp_offer_cells(
    Loader* loader, const Tile* box, Job* part, char* buffer
) noexcept nogil:
    cdef bint weighs = loader.loading in (CELL_WEIGHTS, WEIGHED)
    cdef Axis* rows = &part.axes[1]
    cdef Tile real
    cdef int dim
    part.source_type = part.cell_type = loaded_type(loader.loading, loader.cells.type)
    if loader.loading == AS_STORED and is_real(loader.job, box, &real):
        if lies_in_rows(&loader.cells, &real, part.pitches):
            return corner_of(&loader.cells, &real)
    memset(part.pitches, 0, sizeof(part.pitches))
    if buffer != NULL and weighs and adds_rows_while_loading(part, box):
        load_weighed(loader, box, rows, <double*>buffer)
        rows.length, rows.before, rows.after = rows.outputs, 0, 0
        rows.kernel = rows.stride = rows.dilation = 1
        return buffer
    if buffer != NULL:
        load_cells(loader, box, buffer)
        return buffer
    loader.box, part.views[SOURCE] = box[0], loader.on_demand
    for dim in range(DIMENSIONS):
        loader.on_demand.dims[dim].count = 1
        loader.on_demand.dims[dim].lengths[0] = size_along(box, dim)
        loader.on_demand.dims[dim].strides[0] = stride_along(&loader.cells, dim)
    return NULL


cdef public void pp_start_loader(
    Loader* loader, const Job* job, const Operands* operands, int role, const Task* task,
    View* on_demand,
) noexcept nogil:
    loader.job, loader.operands, loader.task = job, operands, task[0]
    loader.cells, loader.where = operand_of(job, operands, role), operand_of(job, operands, WHERE)
    loader.weights = operand_of(job, operands, WEIGHTS)
    loader.test = test_for_missing(&job.missing, loader.cells.type)
    loader.loading, loader.stand_in, loader.found, loader.factor = AS_STORED, 0, 0, 1
    loader.on_demand = on_demand
    on_demand.swapped = on_demand.unaligned = False
    on_demand.make, on_demand.maker = make_cells, loader
