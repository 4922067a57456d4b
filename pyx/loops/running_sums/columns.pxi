# The running sums down the columns: rows of the source enter and leave a row of states.

from libc.stdint cimport int64_t

from core.cells cimport FLOAT64, INT16, INT8, size_of
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, SOURCE, WIDTH, Job, row_start
from core.operands cimport Operands, source_end
from core.tiles cimport Tile, narrow_to
from platform.compiler cimport prefetch, unlikely
from platform.interrupt cimport count_work
from reducers.interface cimport ANYTHING
from simd.vector cimport (
    FLOAT_LANES, LANES, LANE_BYTES, copy_within, i_all, i_leading, i_load_bytes, i_load_pairs,
    i_subtract, i_xor, lane_t, v_load_lanes, v_subtract, vec,
)
from stages.boxes cimport Operand, load_box, operand_of

# From loops/lane_states.pxi: get_lanes, put_lanes
# From loops/states.pxi: State, state_vectors

cdef enum:
    NO_ROW = -1

# How one thread reads the rows of the source.
cdef struct Reader:
    reducer.Constants constants
    Operand source
    Tile row  # the cells to read
    int64_t count  # of those cells
    int64_t pitch  # between the rows of lanes that make up a row of states
    bint in_place  # otherwise the cells are loaded into `buffers`
    int size  # of a cell as it is read
    vec sign  # the sign bit of such a cell, if it has one
    const char* end  # of the array
    int64_t ahead  # in bytes, what to prefetch
    char* buffers[3]  # for the row that enters, for the row that leaves, and for load_box
    int64_t work


cdef inline State without(State whole, State part) noexcept nogil:
    """Takes some cells out of a state, all of whose vectors are exact sums."""
    cdef vec* sums = <vec*>&whole
    cdef int number
    for number in range(state_vectors()):
        if FLOAT_LANES:
            sums[number] = v_subtract(sums[number], (<vec*>&part)[number])
        else:
            sums[number] = i_subtract(sums[number], (<vec*>&part)[number])
    return whole


cdef void start_reader(Reader* reader, const Job* job, const Operands* operands) noexcept nogil:
    """Sets the values that are the same for all tiles. Integer lanes widen their own cells."""
    reader.constants, reader.source = reducer.constants_for(job), operand_of(job, operands, SOURCE)
    reader.size = LANE_BYTES if FLOAT_LANES else size_of(job.source_type)
    reader.sign = i_all(0x80 if job.source_type == INT8 else 0x8000 * (job.source_type == INT16))
    reader.end, reader.work = source_end(job, operands), 0


cdef const char* cells_of_row(
    Reader* reader, const Job* job, int64_t depth, int64_t height, char* buffer
) noexcept nogil:
    """Gives the reader's cells in one row: where they lie, or else in `buffer`."""
    cdef int64_t cell
    if depth == NO_ROW or height == NO_ROW:
        return NULL
    if reader.in_place:
        cell = row_start(job, reader.row.begin[PLANE], depth, height)
        cell += reader.row.begin[WIDTH] * job.inner + reader.row.begin[CHANNEL]
        return reader.source.cells + cell * reader.size
    narrow_to(&reader.row, DEPTH, depth)
    narrow_to(&reader.row, HEIGHT, height)
    load_box(
        &reader.source, &reader.row, buffer, FLOAT64 if FLOAT_LANES else job.source_type,
        reader.buffers[2],
    )
    return buffer


cdef inline State state_of(
    const reducer.Constants* constants, const char* cells, int size, vec sign, vec valid
) noexcept nogil:
    """Gives the state of one vector of cells, which have a literal `size`."""
    cdef vec lanes
    if FLOAT_LANES:
        lanes = v_load_lanes(cells)
    else:
        lanes = i_load_bytes(cells) if size == 1 else i_load_pairs(cells)
        lanes = i_subtract(i_xor(lanes, sign), sign)
    return reducer.load(constants, lanes, i_all(0), valid, ANYTHING)


cdef inline void exchange_as(
    const Reader* reader, lane_t* sums, const char* entering, const char* leaving, int size,
    bint enters, bint leaves,
) noexcept nogil:
    """Adds one row of cells to `sums` and takes another out, as the literal flags say."""
    cdef reducer.Constants constants = reader.constants
    cdef int64_t at = 0, count = reader.count, pitch = reader.pitch, ahead = reader.ahead
    cdef vec sign = reader.sign, valid = i_all(-1)
    cdef vec copies[2]
    cdef State state
    while at + LANES <= count:
        state = get_lanes(sums + at, pitch)
        if enters:
            prefetch(entering + at * size + ahead)
            state = reducer.combine(
                state, state_of(&constants, entering + at * size, size, sign, valid), ANYTHING
            )
        if leaves:
            state = without(state, state_of(&constants, leaving + at * size, size, sign, valid))
        put_lanes(sums + at, pitch, state)
        at += LANES
    if at == count:
        return
    state, valid = get_lanes(sums + at, pitch), i_leading(count - at)
    if enters:
        entering = last_cells(reader, entering, at, &copies[0])
        state = reducer.combine(state, state_of(&constants, entering, size, sign, valid), ANYTHING)
    if leaves:
        leaving = last_cells(reader, leaving, at, &copies[1])
        state = without(state, state_of(&constants, leaving, size, sign, valid))
    put_lanes(sums + at, pitch, state)


cdef inline const char* last_cells(
    const Reader* reader, const char* row, int64_t at, vec* copy
) noexcept nogil:
    """Gives the cells of a row from `at` on, in a place from which a whole vector may be read."""
    cdef const char* cells = row + at * reader.size
    cdef int64_t size = LANES * reader.size
    if unlikely(reader.in_place and cells + size > reader.end):
        return copy_within(copy, cells, size, cells, reader.end)
    return cells


cdef inline void exchange_sized(
    const Reader* reader, lane_t* sums, const char* entering, const char* leaving, int size
) noexcept nogil:
    if entering != NULL and leaving != NULL:
        exchange_as(reader, sums, entering, leaving, size, True, True)
    elif entering != NULL:
        exchange_as(reader, sums, entering, leaving, size, True, False)
    elif leaving != NULL:
        exchange_as(reader, sums, entering, leaving, size, False, True)


cdef void exchange_rows(
    Reader* reader, const Job* job, lane_t* sums, int64_t entering_depth, int64_t entering_height,
    int64_t leaving_depth, int64_t leaving_height,
) noexcept nogil:
    """Adds one row of the source to `sums`, and takes another out. NO_ROW stands for none."""
    cdef const char* entering = cells_of_row(
        reader, job, entering_depth, entering_height, reader.buffers[0]
    )
    cdef const char* leaving = cells_of_row(
        reader, job, leaving_depth, leaving_height, reader.buffers[1]
    )
    if FLOAT_LANES:
        exchange_sized(reader, sums, entering, leaving, LANE_BYTES)
    elif reader.size == 1:
        exchange_sized(reader, sums, entering, leaving, 1)
    else:
        exchange_sized(reader, sums, entering, leaving, 2)
    count_work(&reader.work, reader.count + 64)


cdef void exchange_states(
    Reader* reader, lane_t* sums, const lane_t* entering, const lane_t* leaving
) noexcept nogil:
    """Adds one row of states to `sums`, and takes another out. Either may be NULL."""
    cdef int64_t at = 0, count = reader.count, pitch = reader.pitch
    while at < count:
        state = get_lanes(sums + at, pitch)
        if entering != NULL:
            state = reducer.combine(state, get_lanes(entering + at, pitch), ANYTHING)
        if leaving != NULL:
            state = without(state, get_lanes(leaving + at, pitch))
        put_lanes(sums + at, pitch, state)
        at += LANES
    count_work(&reader.work, count + 64)
