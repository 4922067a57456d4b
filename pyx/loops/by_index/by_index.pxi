# The loop for unpooling and its gradient. It moves cells of any type by a mask, a plane at a time.
#
# A mask may name any cell of its plane, so stages/blocks.pyx could not cut a large plane. Where a
# large plane has a view, this loop takes its outputs through a buffer, a box at a time, and reaches
# its cells where they lie.

from libc.stdint cimport int64_t, uint8_t

from core.cells cimport FLOAT64, size_of
from core.choice.selection cimport BY_INDEX
from core.job cimport (
    CHANNEL, MASK, PLANE, SOURCE, TARGET, Job, has_checked_mask, input_pixels, output_pixels,
)
from core.operands cimport Operands, report_fault
from core.operations cimport UNPOOL, UNPOOL_BACKWARD
from core.schedule cimport Schedule, Task, Tiling, task_begin, task_end
from core.tiles cimport (
    Tile, cells_in, cut, first_tile, narrow_to, next_tile, size_along, start_tiling, tile_offset,
)
from platform.interrupt cimport checkpoint, clear, count_work
from stages.boxes cimport Operand, load_box, offset_along, operand_of, store_box

# From loops/by_index/parts.pxi: Part, move_part

include "loops/by_index/parts.pxi"

cdef enum:
    LARGE_PLANE = 8 * 1024  # pixels, of which a block may hold 128 bytes each
    BOX_CELLS = 4096

# The mask entries and the values of one box of outputs, in any type of up to 8 bytes.
cdef struct Buffer:
    double mask[BOX_CELLS]
    double values[BOX_CELLS]


cdef inline bint marks_taken_cells(const Job* job) noexcept nogil:
    """Whether the loop keeps a bit for each cell, to give its gradient to only one output."""
    return job.operation == UNPOOL_BACKWARD and job.options.unpool.last_writer


cdef void cut_boxes(Tiling* tiling, const Job* job, bint over_input) noexcept nogil:
    """Cuts each plane of the input or of the output into boxes that fit the buffer."""
    cdef int64_t capacity = BOX_CELLS
    cdef int dim
    start_tiling(tiling, job, over_input)
    for dim in range(CHANNEL, PLANE, -1):
        cut(tiling, dim, capacity)
        capacity = max(capacity // tiling.extent[dim], 1)


cdef Tile box_at(const Tiling* tiling, int64_t plane, int64_t number) noexcept nogil:
    """Gives a plane's box of this number, counting in C order."""
    cdef Tile box
    cdef int dim
    for dim in range(CHANNEL, PLANE, -1):
        box.begin[dim] = number % tiling.parts[dim] * tiling.chunk[dim]
        box.end[dim] = min(box.begin[dim] + tiling.chunk[dim], tiling.extent[dim])
        number //= tiling.parts[dim]
    narrow_to(&box, PLANE, plane)
    return box


cdef void clear_boxes(const Job* job, const Operand* x, int64_t plane, char* zeros) noexcept nogil:
    """Fills one plane of a target that has a view with zeros. It overwrites `zeros`."""
    cdef Tiling over_input
    cdef int64_t number
    cut_boxes(&over_input, job, True)
    clear(zeros, BOX_CELLS * size_of(x.type))
    for number in range(over_input.count // job.outer):
        box = box_at(&over_input, plane, number)
        store_box(x, &box, zeros, &box)
        checkpoint()


cdef void move_boxes(
    const Job* job, const Tiling* tiling, const Operands* operands, const Operand* x, int64_t plane,
    Buffer* buffer,
) noexcept nogil:
    """Moves the cells of one plane, taking its outputs through the buffer a box at a time."""
    cdef bint forward = job.operation == UNPOOL
    cdef Operand mask = operand_of(job, operands, MASK)
    cdef Operand y = operand_of(job, operands, SOURCE if forward else TARGET)
    cdef int64_t number, count = tiling.count // job.outer
    cdef Part part
    part.mask, part.values = <char*>buffer.mask, <char*>buffer.values
    for number in range(count):
        box = box_at(tiling, plane, number if forward else count - 1 - number)
        part.first_pixel = tile_offset(tiling, &box) // job.inner % output_pixels(job)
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
    """Reports the first mask entry of each box that is neither -1 nor an index of the plane."""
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
    """Does the task's planes.

    `x` is the array of the input's shape, and `y` that of the output's.
    """
    cdef bint forward = job.operation == UNPOOL
    cdef Operand whole = operand_of(job, operands, TARGET if forward else SOURCE), x = whole
    cdef int64_t cells = input_pixels(job) * job.inner, outputs = output_pixels(job) * job.inner
    cdef int64_t plane, offset, size = size_of(x.type), work = 0
    cdef Buffer* buffer = <Buffer*>task.scratch
    cdef uint8_t* taken = <uint8_t*>(buffer + 1 if schedule.loads_boxes else buffer)
    cdef char* y = <char*>operands.source if forward else operands.target
    cdef Part part = Part(0, output_pixels(job), 0, job.inner, NULL, NULL)
    for plane in range(task_begin(task, job.outer), task_end(task, job.outer)):
        count_work(&work, cells + outputs)
        offset = (
            offset_along(&whole, PLANE, plane) if schedule.loads_boxes else plane * cells * size
        )
        x.cells = whole.cells + offset
        if forward and x.view != NULL:
            clear_boxes(job, &whole, plane, <char*>buffer.values)
        elif forward:
            clear(x.cells, cells * size)
        elif job.options.unpool.last_writer:
            clear(taken, cells // 8 + 1)
        if schedule.loads_boxes:
            move_boxes(job, &schedule.tiling, operands, &x, plane, buffer)
        else:
            part.mask = operands.mask + plane * outputs * size_of(job.mask_type)
            part.values = y + plane * outputs * size
            move_part(job, &x, part, size, False, taken)


cdef void plan_by_index(const Job* job, Schedule* schedule) noexcept nogil:
    """A tile is a plane. Large planes that have views are cut into boxes, within that tile."""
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
