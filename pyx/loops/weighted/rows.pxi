# Read and write single rows of an operand that may have any type and layout.

from libc.stdint cimport int64_t, uint64_t

from core.cells cimport FLOAT64, INT128, UINT64, read_integer, wide
from core.job cimport CHANNEL, DEPTH, HEIGHT, WIDTH
from core.tiles cimport Tile, cells_in
from stages.boxes cimport Operand, convert, corner_of, lies_dense, load_box, store_box, stride_along

# The rows of one plane of an operand, within some channels.
cdef struct Rows:
    Operand operand
    bint are_dense
    char* corner
    int64_t depth, height, width  # strides


cdef const char* widened(
    const char* cells, int type, int wider, int64_t count, char* buffer
) noexcept nogil:
    """The cells in a type that holds them all: where they lie, or else in `buffer`."""
    cdef int64_t at
    if type == wider:
        return cells
    if wider != INT128:
        convert(buffer, wider, cells, type, count)
    elif type == FLOAT64:
        for at in range(count):
            (<wide*>buffer)[at] = <int64_t>(<const double*>cells)[at]
    elif type == UINT64:
        for at in range(count):
            (<wide*>buffer)[at] = (<const uint64_t*>cells)[at]
    else:
        for at in range(count):
            (<wide*>buffer)[at] = read_integer(cells, type, at)
    return buffer


cdef void find_rows(Rows* rows, const Tile* tile) noexcept nogil:
    cdef const Operand* operand = &rows.operand
    cdef Tile row = tile[0]
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        row.begin[dim], row.end[dim] = 0, operand.extent[WIDTH] if dim == WIDTH else 1
    rows.are_dense = lies_dense(operand, &row)
    rows.corner = corner_of(operand, &row) if rows.are_dense else NULL
    rows.depth, rows.height = stride_along(operand, DEPTH), stride_along(operand, HEIGHT)
    rows.width = stride_along(operand, WIDTH)


cdef inline char* row_in(const Rows* rows, const Tile* row) noexcept nogil:
    return (
        rows.corner + row.begin[DEPTH] * rows.depth + row.begin[HEIGHT] * rows.height
        + row.begin[WIDTH] * rows.width
    )


cdef inline const char* read_row(
    const Rows* rows, const Tile* row, int type, char* buffer, char* spare
) noexcept nogil:
    """Gives a dense row in the given type: where it lies, or else in `buffer`."""
    cdef char* cells = buffer if type == rows.operand.type else spare
    if rows.are_dense:
        cells = row_in(rows, row)
    else:
        load_box(&rows.operand, row, cells, rows.operand.type, NULL)
    return widened(cells, rows.operand.type, type, cells_in(row), buffer)


cdef inline char* place_for_row(const Rows* rows, const Tile* row, char* buffer) noexcept nogil:
    """Gives where to write a row of results, before store_row."""
    return row_in(rows, row) if rows.are_dense else buffer


cdef inline void store_row(const Rows* rows, const Tile* row, const char* results) noexcept nogil:
    if not rows.are_dense:
        store_box(&rows.operand, row, results, row)
