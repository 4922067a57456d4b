# The gradient of a sum over a footprint, as a forward sum over the mirrored footprint.
#
# Each output's share is put at the last tap of its window's box, in an array of zeros that has the
# block's cells and one extent more. The windows at stride 1 then each add up one cell's shares.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.cells cimport FLOAT64
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job
from core.operations cimport SUM
from core.tiles cimport Tile, size_along
from core.windows cimport extent_of, start_of
from platform.interrupt cimport clear

# From stages/missing/parts.pxi: Parts, start_part


cdef inline int64_t spread_length(const Parts* parts, int dim) noexcept nogil:
    return size_along(&parts.block.cells, dim) + extent_of(&parts.padded.axes[dim - DEPTH]) - 1


cdef int64_t spread_cells(const Parts* parts) noexcept nogil:
    cdef const Tile* cells = &parts.block.cells
    cdef int64_t count = size_along(cells, PLANE) * size_along(cells, CHANNEL)
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        count *= spread_length(parts, dim)
    return count


cdef inline int64_t spread_place(const Parts* parts, int dim, int64_t output) noexcept nogil:
    cdef const Axis* axis = &parts.padded.axes[dim - DEPTH]
    return start_of(axis, output) + extent_of(axis) - 1 - parts.block.cells.begin[dim]


cdef void spread_shares(const Parts* parts, double* spread, const double* shares) noexcept nogil:
    cdef const Tile* outputs = &parts.block.outputs
    cdef int64_t channels = size_along(outputs, CHANNEL), pixels = size_along(outputs, WIDTH)
    cdef int64_t stride = parts.padded.axes[2].stride, plane, depth, height, pixel, channel, place
    cdef double* row
    clear(spread, spread_cells(parts) * sizeof(double))
    for plane in range(size_along(outputs, PLANE)):
        for depth in range(outputs.begin[DEPTH], outputs.end[DEPTH]):
            for height in range(outputs.begin[HEIGHT], outputs.end[HEIGHT]):
                place = plane * spread_length(parts, DEPTH) + spread_place(parts, DEPTH, depth)
                place = place * spread_length(parts, HEIGHT) + spread_place(parts, HEIGHT, height)
                place *= spread_length(parts, WIDTH)
                row = spread + (place + spread_place(parts, WIDTH, outputs.begin[WIDTH])) * channels
                if stride == 1:
                    memcpy(row, shares, pixels * channels * sizeof(double))
                    shares += pixels * channels
                for pixel in range(pixels if stride > 1 else 0):
                    for channel in range(channels):
                        row[pixel * stride * channels + channel] = shares[channel]
                    shares += channels


cdef Job* start_spread_sum(
    Parts* parts, const double* spread, char* gradient, int type
) noexcept nogil:
    """Starts the part that turns the spread shares into the gradient of the block's cells."""
    cdef Job* part = start_part(parts, SUM, gradient, type)
    cdef Axis* axis
    cdef int dim
    part.footprint, parts.arrays.source = part.footprint.mirrored, <const char*>spread
    part.source_type = part.cell_type = FLOAT64
    for dim in range(DEPTH, CHANNEL):
        axis = &part.axes[dim - DEPTH]
        axis.length, axis.outputs = spread_length(parts, dim), size_along(&parts.block.cells, dim)
        axis.stride, axis.before, axis.after = 1, 0, 0
    return part
