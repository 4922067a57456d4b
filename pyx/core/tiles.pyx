"""Cut the array that a loop writes into tiles, and go through those of a task."""

from libc.stdint cimport int64_t

from core.job cimport CHANNEL, DEPTH, DIMENSIONS, HEIGHT, PLANE, WIDTH, Job
from core.schedule cimport Task, Tiling, task_begin, task_end
from core.tiles cimport Tile, cut_exactly
from core.windows cimport ceil_div
from platform.interrupt cimport checkpoint


cdef public void pp_start_tiling(Tiling* tiling, const Job* job, bint over_input) noexcept nogil:
    """Tiles of one cell. Widen them with `cut`, from CHANNEL to PLANE."""
    cdef int dim
    tiling.extent[PLANE] = job.outer
    tiling.extent[CHANNEL] = job.inner
    for dim in range(3):
        tiling.extent[DEPTH + dim] = job.axes[dim].length if over_input else job.axes[dim].outputs
    tiling.count = 1
    tiling.columns_slowest = False
    for dim in range(DIMENSIONS):
        tiling.chunk[dim] = 1
        tiling.parts[dim] = tiling.extent[dim]
        tiling.count *= tiling.parts[dim]


cdef public int64_t pp_cut_exactly(Tiling* tiling, int dim, int64_t chunk) noexcept nogil:
    tiling.count //= tiling.parts[dim]
    tiling.chunk[dim] = min(chunk, tiling.extent[dim])
    tiling.parts[dim] = ceil_div(tiling.extent[dim], chunk)
    tiling.count *= tiling.parts[dim]
    # Loops keep tables per range of columns, so a range should last for many tiles.
    tiling.columns_slowest = tiling.parts[DEPTH] * tiling.parts[HEIGHT] < 8
    return tiling.chunk[dim]


cdef public int64_t pp_cut(Tiling* tiling, int dim, int64_t wanted) noexcept nogil:
    """Sets even chunks of at most `wanted` cells, but at least one, and gives their length."""
    cdef int64_t extent = tiling.extent[dim]
    return cut_exactly(tiling, dim, ceil_div(extent, ceil_div(extent, max(wanted, 1))))


cdef inline int dim_at(const Tiling* tiling, int rank) noexcept nogil:
    """The dimension that changes `rank`-th fastest from one tile to the next."""
    if rank < 3:
        return HEIGHT if rank == 0 else DEPTH if rank == 1 else CHANNEL
    return PLANE if (rank == 3) == tiling.columns_slowest else WIDTH


cdef public Tile pp_first_tile(const Tiling* tiling, const Task* task) noexcept nogil:
    cdef Tile tile
    cdef int64_t number = 0
    cdef int rank, dim
    tile.left = tiling.count
    if task.count > 1:
        number = task_begin(task, tiling.count)
        tile.left = task_end(task, tiling.count) - number
    for rank in range(DIMENSIONS):
        dim = dim_at(tiling, rank)
        tile.begin[dim] = 0
        if number:
            tile.begin[dim] = number % tiling.parts[dim] * tiling.chunk[dim]
            number //= tiling.parts[dim]
        tile.end[dim] = min(tile.begin[dim] + tiling.chunk[dim], tiling.extent[dim])
    return tile


cdef public void pp_next_tile(const Tiling* tiling, Tile* tile) noexcept nogil:
    cdef int rank, dim
    checkpoint()
    tile.left -= 1
    for rank in range(DIMENSIONS):
        dim = dim_at(tiling, rank)
        tile.begin[dim] = tile.end[dim] if tile.end[dim] < tiling.extent[dim] else 0
        tile.end[dim] = min(tile.begin[dim] + tiling.chunk[dim], tiling.extent[dim])
        if tile.begin[dim]:
            return
