"""Tiles of the array that a loop writes, and where they lie in it."""

from libc.stdint cimport int64_t, uintptr_t

from core.job cimport CHANNEL, DEPTH, DIMENSIONS, HEIGHT, PLANE, WIDTH, Job
from core.schedule cimport Schedule, Task, Tiling

cdef public struct Tile:
    int64_t begin[5]
    int64_t end[5]
    int64_t left  # in this task, this one included

# Gives the scratch memory that a thread needs for the schedule's tiles, or -1 if they cannot run.
ctypedef public int64_t (*Measure)(const Job* job, Schedule* schedule) noexcept nogil

# tiles.pyx
cdef extern void start_tiling "pp_start_tiling"(
    Tiling* tiling, const Job* job, bint over_input
) noexcept nogil
cdef extern int64_t cut_exactly "pp_cut_exactly"(
    Tiling* tiling, int dim, int64_t chunk
) noexcept nogil
cdef extern int64_t cut "pp_cut"(Tiling* tiling, int dim, int64_t wanted) noexcept nogil
cdef extern bint must_stay_whole "pp_must_stay_whole"(const Job* job, int dim) noexcept nogil
cdef extern bint shrink_tiles "pp_shrink_tiles"(
    const Job* job, Schedule* schedule, Measure measure
) noexcept nogil
cdef extern Tile first_tile "pp_first_tile"(const Tiling* tiling, const Task* task) noexcept nogil
cdef extern void next_tile "pp_next_tile"(const Tiling* tiling, Tile* tile) noexcept nogil


cdef inline void narrow_to(Tile* tile, int dim, int64_t index) noexcept nogil:
    tile.begin[dim], tile.end[dim] = index, index + 1


cdef inline int64_t size_along(const Tile* tile, int dim) noexcept nogil:
    return tile.end[dim] - tile.begin[dim]


cdef inline int64_t rows_in(const Tile* tile) noexcept nogil:
    return size_along(tile, PLANE) * size_along(tile, DEPTH) * size_along(tile, HEIGHT)


cdef inline int64_t cells_in(const Tile* tile) noexcept nogil:
    return rows_in(tile) * size_along(tile, WIDTH) * size_along(tile, CHANNEL)


cdef inline Tile whole_box(const int64_t* extent) noexcept nogil:
    cdef Tile box
    cdef int dim
    for dim in range(DIMENSIONS):
        box.begin[dim], box.end[dim] = 0, extent[dim]
    box.left = 1
    return box


cdef inline int64_t most_rows(const Tiling* tiling) noexcept nogil:
    return tiling.chunk[PLANE] * tiling.chunk[DEPTH] * tiling.chunk[HEIGHT]


cdef inline bint same_range(const Tile* first, const Tile* second, int dim) noexcept nogil:
    return first.begin[dim] == second.begin[dim] and first.end[dim] == second.end[dim]


cdef inline bint same_rows(const Tile* first, const Tile* second) noexcept nogil:
    """Whether a table of rows for one, counted from its first plane, serves the other."""
    return (
        same_range(first, second, HEIGHT) and same_range(first, second, DEPTH)
        and size_along(first, PLANE) == size_along(second, PLANE)
    )


cdef inline Tile no_tile() noexcept nogil:
    cdef Tile tile
    cdef int dim
    for dim in range(DIMENSIONS):
        tile.begin[dim] = tile.end[dim] = -1
    tile.left = 0
    return tile


cdef inline int64_t row_offset(
    const Tiling* tiling, int64_t plane, int64_t depth, int64_t height
) noexcept nogil:
    cdef int64_t row = (plane * tiling.extent[DEPTH] + depth) * tiling.extent[HEIGHT] + height
    return row * tiling.extent[WIDTH] * tiling.extent[CHANNEL]


cdef inline int64_t column_offset(const Tiling* tiling, const Tile* tile) noexcept nogil:
    return tile.begin[WIDTH] * tiling.extent[CHANNEL] + tile.begin[CHANNEL]


cdef inline int64_t tile_offset(const Tiling* tiling, const Tile* tile) noexcept nogil:
    cdef int64_t row = row_offset(tiling, tile.begin[PLANE], tile.begin[DEPTH], tile.begin[HEIGHT])
    return row + column_offset(tiling, tile)


cdef inline void* allocate_from(uintptr_t* scratch, int64_t size) noexcept nogil:
    """Takes an aligned piece from the scratch memory at `scratch`, and advances that address.

    Each piece has slack for two vectors. Starting from the address 0 measures the memory needed.
    """
    cdef uintptr_t piece = scratch[0]
    scratch[0] += (size + 191) // 64 * 64
    return <void*>piece
