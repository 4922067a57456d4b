"""The gradient of max, min and stochastic pooling: add each value of dy where its mask points."""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from bands cimport *
from cells cimport *
from job cimport *
from lanes cimport *
from masks cimport mask_entry, pp_check_mask
from tiles cimport *
from windows cimport *

cdef enum:
    CLEARED_AHEAD = 2048  # cells; clearing just ahead of the scatter keeps them in cache


cdef struct Band:
    lane_t* sums
    uint64_t cells
    const int64_t* tap_offsets  # per entry of a compact mask
    int64_t inner


cdef inline bint sums_in_place(const Job* job) noexcept nogil:
    return CELL_TYPE == LANE_TYPE and job.rule.keep == 0 and job.rule.scale == 1


cdef inline int64_t offset_count(const Job* job) noexcept nogil:
    if not job.rule.compact_mask:
        return 0
    return 0x100 if job.mask_type == UINT8 else 0x10000


cdef void list_tap_offsets(const Job* job, int64_t* offsets) noexcept nogil:
    """Entries that are no tap, such as "no winner", point far outside any band."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t depth, height, width, row, number = 0
    for depth in range(axes[0].kernel):
        for height in range(axes[1].kernel):
            row = (depth * axes[0].dilation * axes[1].length + height * axes[1].dilation)
            for width in range(axes[2].kernel):
                offsets[number] = (row * axes[2].length + width * axes[2].dilation) * job.inner
                number += 1
    for number in range(number, offset_count(job)):
        offsets[number] = <int64_t>1 << 62


cdef inline void route_cells(
    const Band* band, const char* dy, const char* mask, int mask_type, bint compact,
    int64_t first, int64_t count, int64_t origin, int64_t advance,
) noexcept nogil:
    """`origin` is the place of mask entry 0 for the first value, and moves on by `advance`."""
    cdef int64_t at, entry
    cdef uint64_t place
    for at in range(first, first + count):
        entry = mask_entry(mask, mask_type, at)
        place = origin + (band.tap_offsets[entry] if compact else entry * band.inner)
        if place < band.cells and (compact or entry >= 0):
            band.sums[place] += <lane_t>read_cell(dy, CELL_TYPE, at)
        origin += advance


cdef inline void route_band(
    const Job* job, const Buffers* buffers, const Tile* tile, Band band,
    int mask_type, bint compact, bint one_channel,
) noexcept nogil:
    cdef Axis deep = job.axes[0], tall = job.axes[1], wide = job.axes[2]
    cdef const char* dy = buffers.source
    cdef const char* mask = buffers.mask
    cdef Span slices = outputs_over(&deep, tile.begin[DEPTH], tile.end[DEPTH])
    cdef Span rows = outputs_over(&tall, tile.begin[HEIGHT], tile.end[HEIGHT])
    cdef Span columns = outputs_over(&wide, tile.begin[WIDTH], tile.end[WIDTH])
    if one_channel:
        band.inner = 1
    cdef int64_t row_cells = wide.length * band.inner, slice_cells = tall.length * row_cells
    cdef int64_t window_cells = (extent_of(&deep) - 1) * slice_cells + extent_of(&tall) * row_cells
    cdef int64_t first_column = start_of(&wide, columns.first)
    cdef int64_t plane, depth, height, column, plane_origin, row_origin, output, origin
    cdef int64_t reached, cleared = 0
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        plane_origin = plane * deep.length * slice_cells - tile_offset(&job.tiling, tile)
        for depth in range(slices.first, slices.first + slices.count):
            output = (plane * deep.outputs + depth) * tall.outputs + rows.first
            output = output * wide.outputs + columns.first
            for height in range(rows.first, rows.first + rows.count):
                row_origin = plane_origin + start_of(&deep, depth) * slice_cells
                row_origin += start_of(&tall, height) * row_cells
                if cleared < min(row_origin + window_cells, <int64_t>band.cells):
                    reached = min(row_origin + window_cells + CLEARED_AHEAD, <int64_t>band.cells)
                    memset(band.sums + cleared, 0, (reached - cleared) * LANE_BYTES)
                    cleared = reached
                if one_channel and not (compact and wide.adaptive):
                    route_cells(
                        &band, dy, mask, mask_type, compact, output, columns.count,
                        row_origin + first_column if compact else plane_origin,
                        wide.stride if compact else 0,
                    )
                else:
                    for column in range(columns.count):
                        origin = row_origin + start_of(&wide, columns.first + column) * band.inner
                        route_cells(
                            &band, dy, mask, mask_type, compact, (output + column) * band.inner,
                            band.inner, origin if compact else plane_origin, 1,
                        )
                output += wide.outputs
    memset(band.sums + cleared, 0, (band.cells - cleared) * LANE_BYTES)


cdef inline void route_by_mask(
    const Job* job, const Buffers* buffers, const Tile* tile, Band band, bint one_channel
) noexcept nogil:
    if job.rule.compact_mask and job.mask_type == UINT8:
        route_band(job, buffers, tile, band, UINT8, True, one_channel)
    elif job.rule.compact_mask:
        route_band(job, buffers, tile, band, UINT16, True, one_channel)
    elif job.mask_type == INT32:
        route_band(job, buffers, tile, band, INT32, False, one_channel)
    else:
        route_band(job, buffers, tile, band, job.mask_type, False, one_channel)


cdef int64_t route(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Tile tile = first_tile(&job.tiling, share, shares)
    cdef Band band = Band(NULL, 0, <int64_t*>scratch, job.inner)
    cdef char* stage = scratch + offset_count(job) * sizeof(int64_t)
    if job.rule.compact_mask:
        list_tap_offsets(job, <int64_t*>scratch)
    while tile.left:
        band.cells = cells_in(&tile)
        band.sums = <lane_t*>stage
        if sums_in_place(job):
            band.sums = <lane_t*>buffers.target + tile_offset(&job.tiling, &tile)
        if job.inner == 1:
            route_by_mask(job, buffers, &tile, band, True)
        else:
            route_by_mask(job, buffers, &tile, band, False)
        if not sums_in_place(job):
            deliver_band(job, buffers, &tile, stage, LANE_TYPE)
        next_tile(&job.tiling, &tile)
    return NO_FAULT


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.rule.kernel != ROUTE or job.source_type != CELL_TYPE:
        return False
    cdef int64_t cells = plan_bands(job, 16 if sums_in_place(job) else 4)
    job.scratch_bytes = offset_count(job) * sizeof(int64_t)
    if not sums_in_place(job):
        job.scratch_bytes += cells * LANE_BYTES
    if not job.rule.compact_mask:
        job.check = pp_check_mask
    job.run = route
    return True
