"""Load a box of the padded input, with its missing cells dealt with.

Edges come first, so the padding of an edge mode is missing wherever the cell that it repeats is.
"""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset

from core.cells cimport ABSENT, BOOL, size_of, write_integer
from core.edges cimport NOT_PRESENT, PAD_VALUE, Segment, segment_at
from core.job cimport (
    CHANNEL, DEPTH, DIMENSIONS, NO_MEMORY, SOURCE, WHERE, Buffers, Job, Task, View,
    more_scratch, report_fault,
)
from core.missing cimport bits_of, signed_type
from core.tiles cimport Tile, carve, cells_in, size_along
from platform.interrupt cimport checkpoint, clear
from stages.boxes cimport (
    Operand, convert, corner_of, lies_dense, lies_in_rows, load_turned, operand_of, stride_along,
)
from stages.missing.loading cimport (
    AS_STORED, MARKED, MARKS, NANS, REPLACED, Loader, is_real, lacks_cells,
    load_cells, loaded_type,
)
from stages.missing.marking cimport (
    FLAG_NAN, FLAG_PRESENT, REPLACE, Screen, replace_where, screen_cells, screen_for,
    screen_of_value,
)

# The filling of a dense box, segment by segment. The three cells stand in the first bytes.
cdef struct Filling:
    const Job* job
    const Operand* operand
    int64_t real, constant, absent  # the first serves where there is no operand
    char* dense
    Tile around, box
    int64_t first[5]
    int directions[5]


cdef int64_t as_cell(int64_t bits, int type) noexcept nogil:
    cdef int64_t cell = 0
    write_integer(<char*>&cell, signed_type(size_of(type)), 0, bits)
    return cell


cdef void fill_with(const Filling* filling, const int64_t* cell) noexcept nogil:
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
    const Loader* loader, const Operand* operand, const Tile* box, char* room
) noexcept nogil:
    """Dense, where they lie or else in `room`."""
    cdef Filling filling
    cdef int dim
    if is_real(loader.job, box, &filling.around):
        if operand.type == ABSENT:
            return NULL
        if lies_dense(operand, &filling.around):
            return corner_of(operand, &filling.around)
    filling.job, filling.operand, filling.dense = loader.job, operand, room
    filling.box = filling.around
    if operand == &loader.where:
        filling.real = filling.constant = as_cell(not loader.test.where_hides, BOOL)
        filling.absent = as_cell(loader.test.where_hides, BOOL)
    else:
        filling.constant = filling.absent = as_cell(loader.job.options.pad_value, operand.type)
    for dim in range(DIMENSIONS):
        filling.first[dim], filling.directions[dim] = box.begin[dim], 1
    fill_segments(&filling, DEPTH, 0)
    return room


cdef public void pp_load_cells(Loader* loader, const Tile* box, char* dense) noexcept nogil:
    cdef int loading = loader.loading, stored = loader.cells.type
    cdef int type = loaded_type(loading, stored)
    cdef int64_t count = cells_in(box)
    cdef bint keeps_size = loading in (AS_STORED, REPLACED)
    cdef uintptr_t size = 0
    cdef uintptr_t flags = <uintptr_t>carve(&size, 0 if loading == AS_STORED else count)
    cdef uintptr_t raw = <uintptr_t>carve(&size, 0 if keeps_size else count * size_of(stored))
    cdef char* scratch = more_scratch(&loader.task, size)
    if scratch == NULL:
        report_fault(loader.buffers, NO_MEMORY)
        clear(dense, count * size_of(type))
        return
    cdef char* room = dense if keeps_size else scratch + raw
    cdef const char* cells = room
    if stored == ABSENT:  # a gradient that only `where` or min_count tell apart
        clear(room, count)
    else:
        cells = padded_cells(loader, &loader.cells, box, room)
    cdef const char* where = NULL
    cdef Screen zero = screen_of_value(0, BOOL)
    if loading == AS_STORED:
        if cells != dense:
            convert(dense, type, cells, type, count)
        return
    if stored == BOOL:  # any byte but 0 is true
        screen_cells(room, cells, NULL, count, &zero, 0, FLAG_PRESENT)
        cells = room
    if loader.where.type != ABSENT or lacks_cells(loader.job, box):
        where = padded_cells(loader, &loader.where, box, scratch + flags)
    loader.found |= screen_cells(
        scratch + flags if loading in (MARKED, MARKS) else dense, cells, where, count, &loader.test,
        loader.stand_in, REPLACE if keeps_size else FLAG_NAN if loading == NANS else FLAG_PRESENT,
    )
    if loading == MARKED:
        convert(dense, type, cells, stored, count)
    elif loading == MARKS:
        clear(dense, count * size_of(type))
    if loading in (MARKED, MARKS):
        replace_where(dense, type, scratch + flags, False, count, bits_of(NAN, type))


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
    Loader* loader, const Tile* box, Job* part, char* room
) noexcept nogil:
    cdef Tile real
    cdef int dim
    part.source_type = part.cell_type = loaded_type(loader.loading, loader.cells.type)
    if loader.loading == AS_STORED and is_real(loader.job, box, &real):
        if lies_in_rows(&loader.cells, &real, part.pitches):
            return corner_of(&loader.cells, &real)
    memset(part.pitches, 0, sizeof(part.pitches))
    if room != NULL:
        load_cells(loader, box, room)
        return room
    loader.box, part.views[SOURCE] = box[0], loader.made
    for dim in range(DIMENSIONS):
        loader.made.dims[dim].count = 1
        loader.made.dims[dim].lengths[0] = size_along(box, dim)
        loader.made.dims[dim].strides[0] = stride_along(&loader.cells, dim)
    return NULL


cdef public void pp_start_loader(
    Loader* loader, const Job* job, const Buffers* buffers, int role, const Task* task, View* made
) noexcept nogil:
    loader.job, loader.buffers, loader.task = job, buffers, task[0]
    loader.cells, loader.where = operand_of(job, buffers, role), operand_of(job, buffers, WHERE)
    loader.test = screen_for(&job.options, loader.cells.type)
    loader.loading, loader.stand_in, loader.found = AS_STORED, 0, 0
    loader.made = made
    made.swapped, made.unaligned, made.make, made.maker = False, False, make_cells, loader
