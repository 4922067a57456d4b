"""Cut the array that a loop writes into tiles, and go through those of a task."""

from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t

from core.geometry cimport pp_find_empty_window
from core.job cimport CHANNEL, DEPTH, DIMENSIONS, HEIGHT, PLANE, WIDTH, Axis, Job
from core.operations cimport MASK_IN_RANGE, OPERATIONS
from core.schedule cimport Schedule, Task, Tiling, task_begin, task_end
from core.tiles cimport Measure, Tile, cut_exactly
from core.windows cimport ceil_div, extent_of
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


cdef public bint pp_must_stay_whole(const Job* job, int dim) noexcept nogil:
    """Whether no stage may cut this pooled dimension into blocks.

    Some masks may name any cell of their plane, and a block needs a cell under its first window.
    """
    if OPERATIONS[job.operation].mask == MASK_IN_RANGE:
        return True
    return pp_find_empty_window(&job.axes[dim - DEPTH]) >= 0


cdef double times_read(const Job* job, const Tiling* tiling, int dim) noexcept nogil:
    """How often a cell is read, on average, because neighbouring tiles along `dim` overlap."""
    if dim == PLANE:
        return 1
    cdef const Axis* axis = &job.axes[dim - DEPTH]
    cdef int64_t step = axis.stride if tiling.extent[dim] == axis.outputs else 1
    cdef double shared = max(<double>extent_of(axis) / step - 1, 0)
    return (tiling.chunk[dim] + shared) / tiling.chunk[dim]


cdef public bint pp_shrink_tiles(
    const Job* job, Schedule* schedule, Measure measure
) noexcept nogil:
    """Cuts the tiles smaller until their scratch memory is within what the schedule allows.

    Each step takes the dimension that adds the least repeated work for the memory that it saves.
    It stops early if no step saves much. Its last call of `measure` is for the tiles that it
    leaves, and it gives whether those can run.
    """
    cdef Tiling* tiling = &schedule.tiling
    cdef Tiling before, best
    cdef double price, best_price, saving, size = measure(job, schedule)
    cdef int dim
    while size > schedule.allowed.scratch_bytes:
        before, best, best_price = tiling[0], tiling[0], INFINITY
        for dim in range(PLANE, CHANNEL):
            if before.chunk[dim] == 1 or (dim != PLANE and pp_must_stay_whole(job, dim)):
                continue
            pp_cut(tiling, dim, before.chunk[dim] * 2 // 3)
            saving = log(size / measure(job, schedule))
            price = log(times_read(job, tiling, dim) / times_read(job, &before, dim)) / saving
            if saving > 0.1 and price < best_price:
                best, best_price = tiling[0], price
            tiling[0] = before
        tiling[0] = best
        size = measure(job, schedule)
        if best_price == INFINITY:
            break
    return size >= 0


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
