# The inner loops of by_index.pxi, which move the cells of some outputs of one plane.

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from core.job cimport CHANNEL, DEPTH, HEIGHT, WIDTH, Axis, Job, ViewDim
from core.operations cimport UNPOOL
from core.windows cimport start_of
from platform.compiler cimport unlikely
from platform.interrupt cimport CELLS_PER_CHECKPOINT, checkpoint
from stages.boxes cimport Operand, offset_along
from stages.masks cimport mask_entry

# Some outputs of one plane, in order. Their mask entries and values are dense.
cdef struct Part:
    int64_t first_pixel, pixels, first_channel, channels
    const char* mask
    char* values


cdef inline int64_t quotient(int64_t index, int64_t length) noexcept nogil:
    """Gives index // length.

    This is quicker than in integers, and exact for any index below 2**51.
    """
    return <int64_t>((index + 0.5) / length)


cdef inline char* cell_at(const Operand* x, int64_t index, int64_t channel) noexcept nogil:
    """Gives the address of a cell of the plane that `x.cells` points to.

    Each pooled dimension must be a single axis of the view.
    """
    cdef const ViewDim* dims = &x.view.dims[0]
    cdef int64_t row = quotient(index, x.extent[WIDTH])
    cdef int64_t depth = quotient(row, x.extent[HEIGHT]) if x.extent[DEPTH] > 1 else 0
    cdef char* cell = x.cells + (offset_along(x, CHANNEL, channel) if channel else 0)
    cell += depth * dims[DEPTH].strides[0]
    cell += (row - depth * x.extent[HEIGHT]) * dims[HEIGHT].strides[0]
    return cell + (index - row * x.extent[WIDTH]) * dims[WIDTH].strides[0]


cdef inline void move_cell(
    char* target, const char* source, int64_t size, bint swapped
) noexcept nogil:
    cdef int64_t at
    if swapped:
        for at in range(size):
            target[at] = source[size - 1 - at]
    else:
        memcpy(target, source, size)


cdef inline void unpool_part(
    const Job* job, const Operand* x, Part part, int64_t size, bint viewed
) noexcept nogil:
    """Copies each of the part's values to the cell of x that its mask entry names."""
    cdef int64_t at, index, channel = part.first_channel, inner = job.inner
    cdef int64_t stop = channel + part.channels
    cdef int mask_type = job.mask_type
    cdef char* cells = x.cells
    cdef char* cell
    for at in range(part.pixels * part.channels):
        if unlikely(~at & (CELLS_PER_CHECKPOINT - 1) == 0):
            checkpoint()
        index = mask_entry(part.mask, mask_type, at)
        if index >= 0:
            cell = cells + (index * inner + channel) * size
            cell = cell_at(x, index, channel) if viewed else cell
            move_cell(cell, part.values + at * size, size, viewed and x.view.swapped)
        channel = channel + 1 if channel + 1 < stop else part.first_channel


cdef int64_t index_of_tap(const Job* job, int64_t pixel, int64_t tap) noexcept nogil:
    """Gives the index that a compact mask's entry stands for, or -1."""
    cdef const Axis* axis
    cdef int64_t cell, index = 0, scale = 1
    cdef int number
    for number in range(2, -1, -1):
        axis = &job.axes[number]
        cell = start_of(axis, pixel % axis.outputs) + tap % axis.kernel * axis.dilation
        if not 0 <= cell < axis.length:
            return -1
        index += cell * scale
        scale *= axis.length
        pixel //= axis.outputs
        tap //= axis.kernel
    return -1 if tap else index


cdef inline void read_part(
    const Job* job, const Operand* x, Part part, int64_t size, bint viewed, uint8_t* taken
) noexcept nogil:
    """Copies into each of the part's values the cell of x that its mask entry names.

    It runs backward, so that the last writer is the first to claim its cell's bit in `taken`.
    """
    cdef int64_t at, index, cell, pixel = part.first_pixel + part.pixels, inner = job.inner
    cdef int64_t channel = part.first_channel
    cdef int mask_type = job.mask_type
    cdef bint compact = job.compact_mask, last_writer = job.options.unpool.last_writer
    cdef char* cells = x.cells
    cdef const char* source
    for at in range(part.pixels * part.channels - 1, -1, -1):
        if unlikely(~at & (CELLS_PER_CHECKPOINT - 1) == 0):
            checkpoint()
        if channel == part.first_channel:
            pixel, channel = pixel - 1, channel + part.channels
        channel -= 1
        index = mask_entry(part.mask, mask_type, at)
        if compact:
            index = index_of_tap(job, pixel, index)
        cell = index * inner + channel
        if index < 0 or (last_writer and taken[cell >> 3] >> (cell & 7) & 1):
            memset(part.values + at * size, 0, size)
            continue
        source = cell_at(x, index, channel) if viewed else cells + cell * size
        move_cell(part.values + at * size, source, size, viewed and x.view.swapped)
        if last_writer:
            taken[cell >> 3] |= 1 << (cell & 7)


cdef inline void move_part_as(
    const Job* job, const Operand* x, Part part, int64_t size, bint viewed, uint8_t* taken
) noexcept nogil:
    if job.operation == UNPOOL:
        unpool_part(job, x, part, size, viewed)
    else:
        read_part(job, x, part, size, viewed, taken)


cdef inline void move_part(
    const Job* job, const Operand* x, Part part, int64_t size, bint viewed, uint8_t* taken
) noexcept nogil:
    """Moves a part in the job's direction. Cells of 4 bytes get a body of their own."""
    if size == 4:
        move_part_as(job, x, part, 4, viewed, taken)
    else:
        move_part_as(job, x, part, size, viewed, taken)
