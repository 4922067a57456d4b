"""Unpooling and its gradient, which move cells of any type by a mask, one plane at a time.

A mask may name any cell of its plane, so stages/blocks.pyx could not cut a large one. Here its
outputs are buffered a box at a time instead, and its cells are reached where they lie.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from core.cells cimport FLOAT64, size_of
from core.choice.selection cimport BY_INDEX
from core.job cimport (
    CHANNEL, DEPTH, HEIGHT, MASK, PLANE, SOURCE, TARGET, WIDTH, Axis, Job, ViewDim,
    has_checked_mask, input_pixels, output_pixels,
)
from core.masks cimport mask_entry
from core.operands cimport Operands, report_fault
from core.operations cimport UNPOOL, UNPOOL_BACKWARD
from core.schedule cimport Schedule, Task, Tiling, task_begin, task_end
from core.tiles cimport (
    Tile, cells_in, cut, first_tile, narrow_to, next_tile, size_along, start_tiling, tile_offset,
)
from core.windows cimport start_of
from platform.compiler cimport unlikely
from platform.interrupt cimport CELLS_PER_CHECKPOINT, checkpoint, clear, count_work
from stages.boxes cimport Operand, load_box, offset_along, operand_of, store_box

cdef enum:
    LARGE_PLANE = 8 * 1024  # pixels, of which a block may hold 128 bytes each
    BOX_CELLS = 4096

# Some outputs of one plane, in order. Their mask entries and values are dense.
cdef struct Part:
    int64_t first_pixel, pixels, first_channel, channels
    const char* mask
    char* values

cdef struct Buffer:
    double mask[BOX_CELLS]
    double values[BOX_CELLS]


cdef inline bint marks_taken_cells(const Job* job) noexcept nogil:
    return job.operation == UNPOOL_BACKWARD and job.options.unpool.last_writer


cdef inline int64_t quotient(int64_t index, int64_t length) noexcept nogil:
    """Quicker than in integers, and exact for any index below 2**51."""
    return <int64_t>((index + 0.5) / length)


cdef inline char* cell_at(const Operand* x, int64_t index, int64_t channel) noexcept nogil:
    """In the plane that `x.cells` points to. Each pooled dimension is one axis of the view."""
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
    """The index that a compact mask's entry stands for, or -1."""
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
    """Runs backward, so that the last writer is the first to claim its cell's bit in `taken`."""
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
    if size == 4:
        move_part_as(job, x, part, 4, viewed, taken)
    else:
        move_part_as(job, x, part, size, viewed, taken)


cdef void cut_boxes(Tiling* tiling, const Job* job, bint over_input) noexcept nogil:
    cdef int64_t capacity = BOX_CELLS
    cdef int dim
    start_tiling(tiling, job, over_input)
    for dim in range(CHANNEL, PLANE, -1):
        cut(tiling, dim, capacity)
        capacity = max(capacity // tiling.extent[dim], 1)


cdef Tile box_at(const Tiling* tiling, int64_t plane, int64_t number) noexcept nogil:
    cdef Tile box
    cdef int dim
    for dim in range(CHANNEL, PLANE, -1):
        box.begin[dim] = number % tiling.parts[dim] * tiling.chunk[dim]
        box.end[dim] = min(box.begin[dim] + tiling.chunk[dim], tiling.extent[dim])
        number //= tiling.parts[dim]
    narrow_to(&box, PLANE, plane)
    return box


cdef void clear_boxes(
    const Job* job, const Schedule* schedule, const Operand* x, int64_t plane, char* zeros
) noexcept nogil:
    cdef Tiling over_input
    cdef int64_t number
    cut_boxes(&over_input, job, True)
    clear(zeros, BOX_CELLS * size_of(x.type))
    for number in range(over_input.count // job.outer):
        box = box_at(&over_input, plane, number)
        store_box(x, &box, zeros, &box)
        checkpoint()


cdef void move_boxes(
    const Job* job, const Schedule* schedule, const Operands* operands, const Operand* x,
    int64_t plane, Buffer* buffer,
) noexcept nogil:
    cdef bint forward = job.operation == UNPOOL
    cdef Operand mask = operand_of(job, operands, MASK)
    cdef Operand y = operand_of(job, operands, SOURCE if forward else TARGET)
    cdef int64_t number, count = schedule.tiling.count // job.outer
    cdef Part part
    part.mask, part.values = <char*>buffer.mask, <char*>buffer.values
    for number in range(count):
        box = box_at(&schedule.tiling, plane, number if forward else count - 1 - number)
        part.first_pixel = tile_offset(&schedule.tiling, &box) // job.inner % output_pixels(job)
        part.first_channel, part.channels = box.begin[CHANNEL], size_along(&box, CHANNEL)
        part.pixels = cells_in(&box) // part.channels
        load_box(&mask, &box, <char*>buffer.mask, mask.type, NULL)
        if forward:
            load_box(&y, &box, part.values, y.type, NULL)
        if x.view == NULL:
            move_part(job, x, part, size_of(x.type), False, <uint8_t*>(buffer + 1))
        else:
            move_part(job, x, part, size_of(x.type), True, <uint8_t*>(buffer + 1))
        if not forward:
            store_box(&y, &box, part.values, &box)
        checkpoint()


cdef void check_boxes(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Operand mask = operand_of(job, operands, MASK)
    cdef Buffer* buffer = <Buffer*>task.scratch
    cdef Tile box = first_tile(&schedule.tiling, task)
    cdef double entry, limit = input_pixels(job)
    cdef int64_t at
    while box.left:
        load_box(&mask, &box, <char*>buffer.mask, FLOAT64, <char*>buffer.values)
        for at in range(cells_in(&box)):
            entry = buffer.mask[at]
            if not (-1 <= entry < limit and entry == <int64_t>entry):
                report_fault(operands, tile_offset(&schedule.tiling, &box) + at)
                break
        next_tile(&schedule.tiling, &box)


cdef void move_planes(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef bint forward = job.operation == UNPOOL
    cdef Operand whole = operand_of(job, operands, TARGET if forward else SOURCE), x = whole
    cdef int64_t cells = input_pixels(job) * job.inner, outputs = output_pixels(job) * job.inner
    cdef int64_t plane, offset, size = size_of(x.type), work = 0
    cdef Buffer* buffer = <Buffer*>task.scratch
    cdef uint8_t* taken = <uint8_t*>(buffer + schedule.loads_boxes)
    cdef char* y = <char*>operands.source if forward else operands.target
    cdef Part part = Part(0, output_pixels(job), 0, job.inner, NULL, NULL)
    for plane in range(task_begin(task, job.outer), task_end(task, job.outer)):
        count_work(&work, cells + outputs)
        offset = (
            offset_along(&whole, PLANE, plane) if schedule.loads_boxes else plane * cells * size
        )
        x.cells = whole.cells + offset
        if forward and x.view != NULL:
            clear_boxes(job, schedule, &whole, plane, <char*>buffer.values)
        elif forward:
            clear(x.cells, cells * size)
        elif job.options.unpool.last_writer:
            clear(taken, cells // 8 + 1)
        if schedule.loads_boxes:
            move_boxes(job, schedule, operands, &x, plane, buffer)
        else:
            part.mask = operands.mask + plane * outputs * size_of(job.mask_type)
            part.values = y + plane * outputs * size
            move_part(job, &x, part, size, False, taken)


cdef void plan_by_index(const Job* job, Schedule* schedule) noexcept nogil:
    start_tiling(&schedule.tiling, job, False)
    schedule.tiling.count = job.outer
    schedule.scratch_bytes = (
        input_pixels(job) * job.inner // 8 + 1 if marks_taken_cells(job) else 0
    )
    schedule.loop, schedule.run = BY_INDEX, move_planes
    if max(input_pixels(job), output_pixels(job)) >= LARGE_PLANE:
        schedule.loads_boxes = not job.views[SOURCE] == job.views[TARGET] == job.views[MASK] == NULL
    if schedule.loads_boxes:
        cut_boxes(&schedule.tiling, job, False)
        schedule.scratch_bytes += sizeof(Buffer)
        if has_checked_mask(job):
            schedule.check = check_boxes


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != UNPOOL and job.operation != UNPOOL_BACKWARD:
        return False
    plan_by_index(job, schedule)
    return True


include "core/choice/entry.pxi"
