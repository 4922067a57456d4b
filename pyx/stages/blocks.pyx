"""The stage around a loop, for operands of a type or a layout that it does not take.

It cuts the job into blocks that fit the cache. Each is loaded into dense scratch, in a type that
holds its cells exactly, pooled as a job of its own, and stored. An operand is used where it lies
whenever the block's job can do that. So each loop serves every type and layout, and no array is
copied whole.
"""

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport ABSENT, FLOAT64, INT64, size_of
from core.job cimport (
    DEPTH, HEIGHT, MASK, ROLES, SOURCE, TARGET, WIDTH, Job, has_checked_mask, input_pixels,
    is_written, output_pixels, takes_pitches, type_of,
)
from core.operands cimport NO_FAULT, NO_MEMORY, Operands, field_of, report_fault
from core.operations cimport OPERATIONS
from core.schedule cimport (
    Plan, Schedule, Task, Tiling, allowed_for_parts, check_part, describe_part, inner_task,
    more_scratch, prepare_part, run_part,
)
from core.tiles cimport Tile, allocate_from, cells_in, first_tile, next_tile, shrink_tiles
from stages.block cimport (
    BLOCK_BYTES, Block, block_of, box_of, cut_blocks, middle_block, narrow_indices, narrow_job,
    position_in,
)
from stages.boxes cimport (
    Operand, corner_of, lies_dense, lies_in_rows, load_box, operand_of, store_box,
)

cdef enum:
    IN_PLACE = -1

# Where a block's buffers lie, in bytes from the start of its scratch.
cdef struct Buffers:
    int64_t offsets[8]  # by role, or IN_PLACE for an operand that needs none
    int64_t spare  # for load_box
    int64_t size  # of them all
    bint narrows_indices  # the mask's indices must be made to count within the block


cdef int type_in_block(const Job* job, const Buffers* buffers, int role) noexcept nogil:
    return FLOAT64 if role == MASK and buffers.narrows_indices else type_of(job, role)


cdef bint can_stay_in_place(
    const Job* job, const Operand* operand, const Block* block, int role
) noexcept nogil:
    """Whether the block's job can use its part of an operand where that lies."""
    cdef const Tile* box = box_of(job, block, role)
    cdef int64_t pitches[3]
    if type_of(job, role) != operand.type:
        return False
    if role == SOURCE and takes_pitches(job):
        return lies_in_rows(operand, box, pitches)
    return lies_dense(operand, box) and (role != TARGET or cells_in(box) == cells_in(&block.kept))


cdef Buffers buffers_for(const Job* job, const Tiling* tiling, const Block* block) noexcept nogil:
    cdef int64_t cells, spare = 0
    cdef uintptr_t end = 0
    cdef Buffers buffers
    cdef Operand operand
    cdef int role, type
    cdef bint cuts_planes = tiling.parts[DEPTH] * tiling.parts[HEIGHT] * tiling.parts[WIDTH] > 1
    buffers.narrows_indices = cuts_planes and has_checked_mask(job)
    for role in range(ROLES):
        operand, type = operand_of(job, NULL, role), type_in_block(job, &buffers, role)
        buffers.offsets[role] = IN_PLACE
        if operand.type == ABSENT:
            continue
        if (
            (role == MASK and buffers.narrows_indices)
            or not can_stay_in_place(job, &operand, block, role)
        ):
            cells = cells_in(box_of(job, block, role))
            buffers.offsets[role] = <uintptr_t>allocate_from(&end, cells * size_of(type))
            if type != operand.type:
                spare = max(spare, cells * size_of(operand.type))
    buffers.spare = <uintptr_t>allocate_from(&end, spare)
    buffers.size = end
    return buffers


cdef char* load_operand(
    const Job* job, const Operands* operands, const Block* block, const Buffers* buffers,
    char* scratch, int role,
) noexcept nogil:
    """Gives the address of the block's part of an operand, after loading it if that is needed."""
    cdef Operand operand = operand_of(job, operands, role)
    cdef const Tile* box = box_of(job, block, role)
    if operand.type == ABSENT:
        return NULL
    if buffers.offsets[role] == IN_PLACE:
        return corner_of(&operand, box)
    cdef char* buffer = scratch + buffers.offsets[role]
    if not is_written(job, role) or (role == TARGET and job.options.blend.keep != 0):
        load_box(&operand, box, buffer, type_in_block(job, buffers, role), scratch + buffers.spare)
    return buffer


cdef void store_results(
    const Job* job, const Operands* operands, const Block* block, const Buffers* buffers,
    const char* scratch,
) noexcept nogil:
    cdef Operand operand
    cdef int role
    for role in range(ROLES):
        if is_written(job, role) and buffers.offsets[role] != IN_PLACE and cells_in(&block.kept):
            operand = operand_of(job, operands, role)
            store_box(
                &operand, &block.kept, scratch + buffers.offsets[role], box_of(job, block, role)
            )


cdef bint run_block(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task,
    const Block* block, bint only_checks,
) noexcept nogil:
    """Pools the block, or only checks its part of the mask. Gives False if memory ran out."""
    cdef Buffers buffers = buffers_for(job, &schedule.tiling, block)
    cdef char* scratch = more_scratch(task, buffers.size)
    cdef Task inner = inner_task(task, 1)
    cdef int64_t fault = NO_FAULT
    cdef Operands arrays = operands[0]
    cdef Operand operand = operand_of(job, operands, SOURCE)
    cdef Plan part
    cdef int role
    if scratch == NULL:
        return False
    narrow_job(&part.job, job, block)
    arrays.fault = &fault
    for role in range(ROLES):
        if role == MASK or not only_checks:
            field_of(&arrays, role)[0] = load_operand(job, operands, block, &buffers, scratch, role)
    if buffers.offsets[SOURCE] == IN_PLACE and takes_pitches(job):
        lies_in_rows(&operand, &block.cells, part.job.pitches)
    if buffers.narrows_indices:
        narrow_indices(arrays.mask, cells_in(&block.outputs), job, &block.cells)
        part.job.mask_type = INT64
    if not prepare_part(&part, allowed_for_parts(schedule)):
        return False
    if only_checks:
        if not check_part(&part, &arrays, &inner):
            return False
    elif run_part(&part, &arrays, &inner):
        store_results(job, operands, block, &buffers, scratch)
    else:
        return False
    if fault != NO_FAULT:
        role = (
            MASK if only_checks else SOURCE if OPERATIONS[job.operation].weighs_by_value else TARGET
        )
        operand = operand_of(job, operands, role)
        report_fault(operands, position_in(&operand, box_of(job, block, role), fault))
    return True


cdef inline void each_block(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task,
    bint only_checks,
) noexcept nogil:
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef Block block
    while tile.left:
        block = block_of(job, &schedule.tiling, &tile)
        if not run_block(job, schedule, operands, task, &block, only_checks):
            report_fault(operands, NO_MEMORY)
            return
        next_tile(&schedule.tiling, &tile)


cdef void check_blocks(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    each_block(job, schedule, operands, task, True)


cdef void run_blocks(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    each_block(job, schedule, operands, task, False)


cdef int64_t measure_blocks(const Job* job, Schedule* schedule) noexcept nogil:
    """Makes the schedule report a typical block's loop and memory. Gives -1 if it has no loop."""
    cdef Block block = middle_block(job, &schedule.tiling)
    cdef Plan part
    narrow_job(&part.job, job, &block)
    if not prepare_part(&part, allowed_for_parts(schedule)):
        return -1
    schedule.more_bytes = buffers_for(job, &schedule.tiling, &block).size
    describe_part(schedule, &part.schedule)
    return schedule.more_bytes


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """Takes a job that a loop would take, if its operands were dense and of the types it reads."""
    cdef int64_t capacity = BLOCK_BYTES
    # A source that is read where it lies takes no scratch, and is quicker to read in long runs.
    if takes_pitches(job) and job.views[SOURCE] == NULL and job.source_type == job.stored_type:
        capacity *= min(max(input_pixels(job) // output_pixels(job), 1), 8)
    cut_blocks(&schedule.tiling, job, capacity)
    schedule.run = run_blocks
    if has_checked_mask(job):
        schedule.check = check_blocks
    return shrink_tiles(job, schedule, measure_blocks)


include "core/choice/entry.pxi"
