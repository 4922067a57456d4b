# What the forward and the backward pass over regions share.
#
# Both work on a block of channels at a time, which they copy so that a pixel's channels are
# adjacent. The lanes of a vector then hold channels, whatever the caller's memory order.

from libc.stdint cimport int64_t

from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Job
from core.operands cimport Operands
from core.regions cimport Interval, Region
from core.tiles cimport Tile, size_along
from simd.vector cimport LANES, VECTOR_BYTES, lane_t
from stages.boxes cimport Operand, operand_of

cdef extern from *:
    """
    #define VECTORS (VECTOR_BYTES == 64 ? 2 : 4)
    #define BLOCK_CHANNELS (VECTORS * LANES)
    """
    enum:
        VECTORS, BLOCK_CHANNELS

# A rectangle of one image, for one block of channels. Vectors may run on past a pixel's channels.
cdef struct Patch:
    Tile box
    lane_t* cells
    int64_t channels
    int64_t pitch  # between rows


cdef inline Tile box_of(int64_t plane, int64_t block, const Job* job) noexcept nogil:
    """A box of one plane and one block of channels. Its rows and columns are yet to be set."""
    cdef Tile box
    box.begin[PLANE], box.end[PLANE], box.begin[DEPTH], box.end[DEPTH] = plane, plane + 1, 0, 1
    box.begin[CHANNEL] = block * BLOCK_CHANNELS
    box.end[CHANNEL] = min((block + 1) * BLOCK_CHANNELS, job.inner)
    return box


cdef inline Tile outputs_of(const Job* job, const Region* region, int64_t block) noexcept nogil:
    cdef Tile box = box_of(region.number, block, job)
    box.begin[HEIGHT], box.end[HEIGHT] = 0, job.axes[1].outputs
    box.begin[WIDTH], box.end[WIDTH] = 0, job.axes[2].outputs
    return box


cdef inline Operand like_outputs(const Job* job, const Operands* operands, int role) noexcept nogil:
    cdef Operand operand = operand_of(job, operands, role)
    operand.extent[PLANE], operand.pitches = job.regions.count, NULL
    return operand


cdef inline const Interval* bins_of(const Job* job, const Region* region) noexcept nogil:
    return job.regions.bins + region.number * (job.axes[1].outputs + job.axes[2].outputs)


cdef inline Patch patch_at(const Tile* box, char* cells) noexcept nogil:
    cdef int64_t channels = size_along(box, CHANNEL)
    return Patch(box[0], <lane_t*>cells, channels, size_along(box, WIDTH) * channels)


cdef inline int64_t origin_of(const Patch* patch) noexcept nogil:
    """Where the image's first pixel would lie, counted from the patch's first cell."""
    return -patch.box.begin[HEIGHT] * patch.pitch - patch.box.begin[WIDTH] * patch.channels


cdef inline int64_t count_blocks(const Job* job) noexcept nogil:
    return (job.inner + BLOCK_CHANNELS - 1) // BLOCK_CHANNELS
