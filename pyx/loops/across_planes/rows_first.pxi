# Sums over windows that are several rows apart. Rows are added where they lie, with the lanes along
# them, so only one row for each row of windows is transposed.

from libc.stdint cimport int64_t

from reducers.interface cimport ANYTHING, QUICK
from simd.vector cimport CELL_BYTES, LANES, i_all, v_load, v_transpose, vec

# From loops/across_planes/transposing.pxi: prefetch_lines
# From loops/states.pxi: State, put_state, quick_combine


cdef inline void add_square(
    const reducer.Constants* constants, vec* sums, const char* cells, int64_t plane_bytes,
    int64_t row_bytes, int64_t rows, int promise, const char** ahead, int64_t lines,
) noexcept nogil:
    """Adds `rows` rows of LANES columns in each plane, and writes the transposed sums to `sums`.

    It prefetches `lines` cache lines from `ahead` for each plane.
    """
    cdef vec square[LANES]
    cdef State state
    cdef int64_t row
    cdef int lane
    for lane in range(LANES):
        prefetch_lines(ahead, lines)
        state = reducer.load(constants, v_load(cells), i_all(0), i_all(-1), promise)
        for row in range(1, rows):
            state = quick_combine(
                state,
                reducer.load(
                    constants, v_load(cells + row * row_bytes), i_all(0), i_all(-1), promise
                ),
            )
        put_state(square, lane, state)
        cells += plane_bytes
    v_transpose(square)
    for lane in range(LANES):
        sums[lane] = square[lane]


cdef void add_rows(
    const reducer.Constants* shared, vec* sums, const char* planes, int64_t plane_cells,
    int64_t columns, int64_t first, int64_t rows, bint careful, const char** next, int64_t lines,
) noexcept nogil:
    """Adds `rows` rows from row `first` on, and writes a vector of planes to `sums` for each
    column.

    The last square may start early, so that it ends within the plane. So `sums` needs LANES spare
    vectors before it.
    """
    cdef reducer.Constants constants = shared[0]
    cdef int64_t at = 0, last = plane_cells - (first + rows - 1) * columns - LANES
    cdef int64_t pitch = plane_cells * CELL_BYTES, step = columns * CELL_BYTES
    cdef const char* ahead = next[0]
    cdef const char* cells
    while at < columns:
        at = min(at, last)
        cells = planes + (first * columns + at) * CELL_BYTES
        if careful:
            add_square(&constants, sums + at, cells, pitch, step, rows, ANYTHING, &ahead, lines)
        elif rows == 3:
            add_square(&constants, sums + at, cells, pitch, step, 3, QUICK, &ahead, lines)
        elif rows == 5:
            add_square(&constants, sums + at, cells, pitch, step, 5, QUICK, &ahead, lines)
        else:
            add_square(&constants, sums + at, cells, pitch, step, rows, QUICK, &ahead, lines)
        at += LANES
    next[0] = ahead
