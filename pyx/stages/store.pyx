"""The stage after a loop: move a tile from scratch into the result, packed, converted, blended.

This lets a loop store whole vectors of one type, whatever the width and type of the result.
"""

from libc.math cimport isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.cells cimport FLOAT64, INT128, size_of
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Job
from core.missing cimport must_fit
from core.operands cimport Operands, report_fault
from core.schedule cimport Schedule, Tiling
from core.tiles cimport Tile, column_offset, row_offset, rows_in, size_along, tile_offset
from platform.interrupt cimport CELLS_PER_CHECKPOINT, count_work
from stages.boxes cimport convert
from stages.store cimport Buffered

cdef enum:
    BATCH = 128  # cells blended at a time

# How cells are written to the target or the mask.
cdef struct Destination:
    int type
    double keep, scale
    bint keeps_finite  # cells of the target, after an overflow
    bint takes_finite  # results only, after an underflow
    bint must_fit, blends, as_is
    const Operands* operands
    int64_t work  # since the last checkpoint


cdef inline int64_t cell_of(const Destination* to, const char* target) noexcept nogil:
    """Gives the number of the target's cell at this address."""
    return (target - to.operands.target) // size_of(to.type)


cdef void convert_cells(
    const Destination* to, char* target, const char* source, int source_type, int64_t count
) noexcept nogil:
    """Converts cells into the target. If they must fit, it reports the first that does not."""
    cdef int64_t at, size = size_of(to.type), step = size_of(source_type)
    if convert(target, to.type, source, source_type, count) and to.must_fit:
        for at in range(count):
            if convert(target + at * size, to.type, source + at * step, source_type, 1):
                report_fault(to.operands, cell_of(to, target) + at)
                return


cdef void blend_cells(
    const Destination* to, char* target, const char* source, int source_type, int count
) noexcept nogil:
    """Writes keep * target + scale * source, for at most BATCH cells.

    An overflow pass instead picks the better of the two.
    """
    cdef double values[BATCH]
    cdef double kept[BATCH]
    cdef int i
    convert(<char*>values, FLOAT64, source, source_type, count)
    if to.scale != 1:
        for i in range(count):
            values[i] *= to.scale
    if to.keep != 0 or to.keeps_finite or to.takes_finite:
        convert(<char*>kept, FLOAT64, target, to.type, count)
        for i in range(count):
            if to.keeps_finite:
                values[i] = kept[i] if isfinite(kept[i]) else values[i]
            elif to.takes_finite:
                values[i] = values[i] if isfinite(values[i]) else kept[i]
            else:
                values[i] += to.keep * kept[i]
    convert_cells(to, target, <char*>values, FLOAT64, count)


cdef void move_cells(
    Destination* to, char* target, const char* source, int source_type, int64_t cells
) noexcept nogil:
    """Copies, converts or blends a dense run of cells, as the destination asks."""
    cdef int count
    while cells > 0:
        count = <int>min(cells, <int64_t>(BATCH if to.blends else CELLS_PER_CHECKPOINT))
        if to.as_is:
            memcpy(target, source, count * size_of(source_type))
        elif to.blends:
            blend_cells(to, target, source, source_type, count)
        else:
            convert_cells(to, target, source, source_type, count)
        count_work(&to.work, count)
        source += count * size_of(source_type)
        target += count * size_of(to.type)
        cells -= count


cdef inline void compact_by(
    char* target, const char* source, int64_t size, int64_t pitch, int64_t pixels, int move
) noexcept nogil:
    """Packs pixels by copying a literal `move` bytes of each.

    The next pixel overwrites any excess.
    """
    cdef int64_t pixel, _pixel
    while pixels > 4:
        for pixel in range(4):
            memcpy(target + pixel * size, source + pixel * pitch, move)
        target += 4 * size
        source += 4 * pitch
        pixels -= 4
    for _pixel in range(pixels - 1):
        memcpy(target, source, move)
        target += size
        source += pitch
    memcpy(target, source, size)


cdef void compact(
    char* target, const char* source, int64_t size, int64_t pitch, int64_t pixels
) noexcept nogil:
    """Packs pixels of `size` bytes, which lie `pitch` bytes apart.

    A move is shorter than two pixels, so only the last could run over, and that one is copied
    exactly.
    """
    if size == 1:
        compact_by(target, source, 1, pitch, pixels, 1)
    elif size == 2:
        compact_by(target, source, 2, pitch, pixels, 2)
    elif size == 4:
        compact_by(target, source, 4, pitch, pixels, 4)
    elif size == 3:
        compact_by(target, source, 3, pitch, pixels, 4)
    elif size <= 8:
        compact_by(target, source, size, pitch, pixels, 8)
    elif size <= 16:
        compact_by(target, source, size, pitch, pixels, 16)
    else:
        compact_by(target, source, size, pitch, pixels, 32)


cdef inline void move_row(
    Destination* to, char* target, int64_t target_pitch, const char* source,
    const Buffered* buffered, int64_t pixels, int64_t channels,
) noexcept nogil:
    """Moves a row of pixels into the target, where they lie `target_pitch` cells apart."""
    cdef double packed[BATCH]
    cdef int64_t size = channels * size_of(buffered.type)
    cdef int64_t pitch = buffered.pixel_pitch * size_of(buffered.type)
    cdef int64_t count
    if channels == target_pitch and pitch == size:
        move_cells(to, target, source, buffered.type, pixels * channels)
    elif channels == target_pitch and size <= 32 and to.as_is:
        compact(target, source, size, pitch, pixels)
    else:
        while pixels > 0:
            count = 1
            if channels == target_pitch and size <= 32:
                count = min(pixels, 8 * BATCH // size)
                compact(<char*>packed, source, size, pitch, count)
                move_cells(to, target, <char*>packed, buffered.type, count * channels)
            else:
                move_cells(to, target, source, buffered.type, channels)
            source += count * pitch
            target += count * target_pitch * size_of(to.type)
            pixels -= count


cdef bint is_contiguous(const Tiling* tiling, const Tile* tile) noexcept nogil:
    """Whether the tile is one unbroken stretch of its array."""
    cdef int dim = PLANE
    while dim < CHANNEL and size_along(tile, dim) == 1:
        dim += 1
    for dim in range(dim + 1, CHANNEL + 1):
        if size_along(tile, dim) != tiling.extent[dim]:
            return False
    return True


cdef public void pp_store_tile(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* tile,
    const Buffered* buffered, bint is_mask,
) noexcept nogil:
    """Moves a tile from a loop's buffer into the target, or into the mask if `is_mask`.

    An overflow pass replaces only the cells that it may improve: see loops/overflow.pxi.
    """
    cdef const Tiling* tiling = &schedule.tiling
    cdef char* array = operands.mask if is_mask else operands.target
    cdef int type = job.mask_type if is_mask else job.target_type
    cdef Destination to = Destination(
        type=type, keep=0, scale=1, keeps_finite=False, takes_finite=False, must_fit=False,
        blends=False, as_is=False, operands=operands, work=0,
    )
    if not is_mask:
        to.keep, to.scale = job.options.blend.keep, job.options.blend.scale
        to.keeps_finite = job.is_overflow_pass and to.scale > 1
        to.takes_finite = job.is_overflow_pass and to.scale < 1
        to.must_fit = must_fit(job)
    to.blends = buffered.type != INT128 and (to.keep != 0 or to.scale != 1)
    to.as_is = type == buffered.type and not to.blends
    cdef int64_t pixels = size_along(tile, WIDTH), channels = size_along(tile, CHANNEL)
    cdef int64_t pitch = tiling.extent[CHANNEL], size = size_of(type)
    cdef const char* source = buffered.cells
    cdef int64_t plane, depth, height, offset
    if buffered.row_pitch == pixels * buffered.pixel_pitch and is_contiguous(tiling, tile):
        array += tile_offset(tiling, tile) * size
        move_row(&to, array, pitch, source, buffered, rows_in(tile) * pixels, channels)
        return
    array += column_offset(tiling, tile) * size
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        for depth in range(tile.begin[DEPTH], tile.end[DEPTH]):
            for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
                offset = row_offset(tiling, plane, depth, height)
                move_row(&to, array + offset * size, pitch, source, buffered, pixels, channels)
                source += buffered.row_pitch * size_of(buffered.type)
