"""What a thread keeps while it works on a pyramid, and the types of its totals."""

from libc.math cimport ilogb, ldexp
from libc.stdint cimport int64_t, uint64_t, uintptr_t

from core.cells cimport (
    ABSENT, BOOL, FLOAT64, INT128, INT32, UINT64, UINT8, is_floating, read_integer, size_of, wide,
)
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Buffers, Job, omits_nan
from core.operations cimport EXTREMUM
from core.pyramid cimport MOST_LEVELS, Pyramid
from core.tiles cimport Tile, carve
from stages.boxes cimport Operand, convert, lies_dense, offset_along, stride_along
from stages.missing.marking cimport Screen

cdef enum:
    ROW = 4096  # the most cells in a row of any level

# What is added up for each window. Only area pooling can tell the last two apart.
cdef enum:
    CELLS, WEIGHTS, COUNTS, QUANTITIES

cdef struct Row:
    char* cells
    int type

# Where the rows of one plane of an operand lie, within some channels.
cdef struct Plane:
    Operand operand
    char* corner
    int64_t depth, height, width  # strides
    bint has_dense_rows

cdef struct LevelWork:
    Row rows[QUANTITIES]
    Row columns[QUANTITIES]  # the rows under one, added up
    double scale, step_scale  # of its CELLS; and over that of the level below
    int64_t batch  # outputs whose cells fit a row of the level below
    Plane target

cdef struct Work:
    const Pyramid* pyramid
    const Buffers* buffers
    int quantities
    int64_t pixels  # that fit a row
    int64_t ahead  # from a row of the source to the same row of the next window
    Plane source, where
    Screen test
    int64_t stand_in
    int64_t since_checkpoint
    # No call that pools a deeper row comes between writing one of these and reading it.
    char* spare[4]
    char* flags[2]
    LevelWork levels[MOST_LEVELS + 1]


cdef inline int as_number(int type) noexcept nogil:
    return UINT8 if type == BOOL else type


cdef inline Row from_cell(Row row, int64_t cell) noexcept nogil:
    return Row(row.cells + cell * size_of(row.type), row.type)


cdef inline int count_quantities(const Pyramid* pyramid) noexcept nogil:
    cdef const Job* job = &pyramid.job
    cdef int axis
    if job.options.missing.min_count > 1:
        for axis in range(3):
            if pyramid.levels[1].axes[axis].cell_units > 1:
                return 3
        return 2
    return 1 + (
        pyramid.resumes or omits_nan(job) or job.options.missing.has_nodata
        or job.where_type != ABSENT
    )


cdef inline int total_type(const Pyramid* pyramid, int quantity, double weight) noexcept nogil:
    """The narrowest that is exact, where the result needs that."""
    cdef const Job* job = &pyramid.job
    cdef double most = weight * ldexp(1, 8 * size_of(job.cell_type))
    if quantity != CELLS:
        return INT32 if weight <= 2.0**30 and not pyramid.resumes else FLOAT64
    if is_floating(job.cell_type):
        return FLOAT64
    if job.operation == EXTREMUM:
        return FLOAT64 if size_of(job.cell_type) < 8 else INT128
    if most <= 2.0**30:
        return INT32
    return FLOAT64 if most <= 2.0**52 or is_floating(job.target_type) else INT128


cdef inline double total_scale(const Job* job, double weight) noexcept nogil:
    """A power of two that keeps a total of float64 cells finite, or -1 for a minimum."""
    if job.operation == EXTREMUM:
        return -1 if job.options.minimum else 1
    return ldexp(0.25, -ilogb(weight)) if job.cell_type == FLOAT64 else 1


cdef inline uintptr_t carve_work(Work* work, const Pyramid* pyramid, uintptr_t end) noexcept nogil:
    cdef LevelWork* own
    cdef double weight, in_column
    cdef int number, quantity
    work.pyramid, work.quantities = pyramid, count_quantities(pyramid)
    for number in range(4):
        work.spare[number] = <char*>carve(&end, ROW * size_of(INT128))
    for number in range(2):
        work.flags[number] = <char*>carve(&end, ROW)
    for number in range(pyramid.depth + 1):
        own, weight = &work.levels[number], pyramid.levels[number].weight
        own.scale = total_scale(&pyramid.job, weight) if number or pyramid.resumes else 1
        in_column = weight
        if number:
            own.step_scale = own.scale / work.levels[number - 1].scale
            in_column = min(
                weight,
                pyramid.levels[number - 1].weight * pyramid.levels[number].axes[0].window_units
                * pyramid.levels[number].axes[1].window_units,
            )
        for quantity in range(work.quantities):
            own.rows[quantity] = carve_row(&end, total_type(pyramid, quantity, weight))
            own.columns[quantity] = carve_row(&end, total_type(pyramid, quantity, in_column))
    return end


cdef inline Row carve_row(uintptr_t* end, int type) noexcept nogil:
    return Row(<char*>carve(end, ROW * size_of(type)), type)


cdef inline void find_plane(Plane* plane, const Tile* tile) noexcept nogil:
    cdef const Operand* operand = &plane.operand
    cdef Tile row = tile[0]
    cdef int dim
    if operand.type == ABSENT:
        return
    for dim in range(DEPTH, CHANNEL):
        row.begin[dim], row.end[dim] = 0, operand.extent[WIDTH] if dim == WIDTH else 1
    plane.has_dense_rows = lies_dense(operand, &row)
    plane.corner = operand.cells + offset_along(operand, PLANE, tile.begin[PLANE])
    plane.corner += offset_along(operand, CHANNEL, tile.begin[CHANNEL])
    plane.depth, plane.height = stride_along(operand, DEPTH), stride_along(operand, HEIGHT)
    plane.width = stride_along(operand, WIDTH)


cdef inline char* row_in(const Plane* plane, const Tile* row) noexcept nogil:
    return (
        plane.corner + row.begin[DEPTH] * plane.depth + row.begin[HEIGHT] * plane.height
        + row.begin[WIDTH] * plane.width
    )


cdef inline int64_t position_of(const Operand* operand, const Tile* row) noexcept nogil:
    """Of a row's first cell, in a dense array of the operand's shape."""
    cdef int64_t position = 0
    cdef int dim
    for dim in range(CHANNEL + 1):
        position = position * operand.extent[dim] + row.begin[dim]
    return position


cdef inline char* widened(Row row, int type, int64_t count, char* room) noexcept nogil:
    """The cells in a type that holds them: where they lie, or else in `room`."""
    if row.type == type:
        return row.cells
    cdef int64_t at
    if type != INT128:
        convert(room, type, row.cells, row.type, count)
    elif row.type == FLOAT64:
        for at in range(count):
            (<wide*>room)[at] = <int64_t>(<double*>row.cells)[at]
    elif row.type == UINT64:
        for at in range(count):
            (<wide*>room)[at] = (<uint64_t*>row.cells)[at]
    else:
        for at in range(count):
            (<wide*>room)[at] = read_integer(row.cells, row.type, at)
    return room
