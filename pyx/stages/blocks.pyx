"""The stage around a loop, for operands of a type or a layout that it does not take.

It cuts the job into blocks that fit the cache. Each is loaded into dense scratch, in a type that
holds its cells exactly, pooled as a job of its own, and stored. An operand is used where it lies
whenever the block's job can do that. So each loop serves every type and layout, and no array is
copied whole.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset

from core.cells cimport ABSENT, FLOAT64, INT64, size_of
from core.job cimport (
    DEPTH, HEIGHT, MASK, NO_FAULT, NO_MEMORY, OPERANDS, SOURCE, TARGET, WIDTH, Buffers, Job, Task,
    counts_present_cells, has_checked_mask, input_pixels, is_written, more_scratch, output_pixels,
    prepare_part, report_fault, run_part, takes_pitches,
)
from core.operations cimport AVERAGE, SUM
from core.tiles cimport Tile, carve, cells_in, first_tile, next_tile
from stages.block cimport (
    BLOCK_BYTES, Block, block_of, box_of, cut_blocks, middle_block, narrow_indices, narrow_job,
    position_in,
)
from stages.boxes cimport (
    Operand, corner_of, lies_dense, lies_in_rows, load_box, operand_of, store_box,
)

# A block's operands in scratch. The last two are `spare` for load_box, and the divisors.
cdef enum:
    SPARE = OPERANDS
    DIVISORS
    ROOMS


cdef inline bint cuts_planes(const Job* job) noexcept nogil:
    return job.tiling.parts[DEPTH] * job.tiling.parts[HEIGHT] * job.tiling.parts[WIDTH] > 1


cdef inline bint narrows_indices(const Job* job) noexcept nogil:
    return has_checked_mask(job) and cuts_planes(job)


cdef int type_in_block(const Job* job, int role) noexcept nogil:
    if role == MASK and narrows_indices(job):
        return FLOAT64
    return (&job.source_type)[role]


cdef bint is_used_in_place(
    const Job* job, const Operand* operand, const Block* block, int role, int64_t* pitches
) noexcept nogil:
    cdef const Tile* box = box_of(job, block, role)
    if type_in_block(job, role) != operand.type or (role == MASK and narrows_indices(job)):
        return False
    if role == SOURCE and takes_pitches(job):
        return lies_in_rows(operand, box, pitches)
    if role == SOURCE and counts_present_cells(job):
        return False  # it is divided in scratch
    return lies_dense(operand, box) and (role != TARGET or cells_in(box) == cells_in(&block.kept))


cdef int64_t lay_out(const Job* job, const Block* block, uintptr_t* rooms) noexcept nogil:
    """Gives the bytes of scratch that a block needs, and the place of each room in them."""
    cdef int64_t pitches[3]
    cdef int64_t cells, spare = 0
    cdef uintptr_t scratch = 0
    cdef Operand operand
    cdef int role
    for role in range(OPERANDS):
        operand, cells = operand_of(job, NULL, role), cells_in(box_of(job, block, role))
        if operand.type == ABSENT or is_used_in_place(job, &operand, block, role, pitches):
            rooms[role] = -1
            continue
        rooms[role] = <uintptr_t>carve(&scratch, cells * size_of(type_in_block(job, role)))
        if type_in_block(job, role) != operand.type:
            spare = max(spare, cells * size_of(operand.type))
    rooms[SPARE] = <uintptr_t>carve(&scratch, spare)
    cells = cells_in(&block.outputs) if counts_present_cells(job) else 0
    rooms[DIVISORS] = <uintptr_t>carve(&scratch, cells * sizeof(double))
    return scratch


cdef bint divide_by_present_cells(
    Job* part, const Buffers* buffers, const Task* task, double* divisors
) noexcept nogil:
    """The gradient of an average that omits NaN is that of a sum, of dy over each window's divisor.

    Those come from a forward pass over x. store.pyx then gives the NaN cells no gradient.
    """
    cdef Job forward = part[0]
    cdef Buffers arrays = buffers[0]
    cdef double* terms = <double*>buffers.source
    cdef int64_t at
    forward.operation, forward.options.gives_divisors = AVERAGE, True
    forward.options.keep, forward.options.scale = 0, 1
    forward.options.missing.has_fill, forward.options.missing.fill = True, 0
    forward.options.missing.avoids = False
    forward.source_type = forward.cell_type = part.x_type
    forward.target_type, forward.x_type = FLOAT64, ABSENT
    arrays.source, arrays.target = buffers.x, <char*>divisors
    if not (prepare_part(&forward) and run_part(&forward, &arrays, task, False)):
        return False
    for at in range(part.outer * output_pixels(part) * part.inner):
        terms[at] = terms[at] / divisors[at] if divisors[at] else 0  # too few cells
    part.options.divisor = part.options.missing.min_count = 1
    return True


cdef bint run_block(
    const Job* job, const Buffers* buffers, const Task* task, const Block* block, bint checks
) noexcept nogil:
    """Only checks the block's mask, if `checks`. Gives False if memory ran out."""
    cdef uintptr_t rooms[ROOMS]
    cdef char* scratch = more_scratch(task, lay_out(job, block, rooms))
    cdef Task deeper = Task(0, 1, NULL, task.more + 1)
    cdef int64_t fault = NO_FAULT
    cdef Buffers arrays = buffers[0]
    cdef char** places = <char**>&arrays.source
    cdef Operand operand
    cdef const Tile* box
    cdef Job part
    cdef int role
    if scratch == NULL:
        return False
    narrow_job(&part, job, block)
    arrays.fault = &fault
    for role in range(MASK if checks else SOURCE, MASK + 1 if checks else OPERANDS):
        operand, box = operand_of(job, buffers, role), box_of(job, block, role)
        if operand.type != ABSENT and is_used_in_place(job, &operand, block, role, part.pitches):
            places[role] = corner_of(&operand, box)
        elif operand.type != ABSENT:
            places[role] = scratch + rooms[role]
            if role == SOURCE:
                memset(part.pitches, 0, sizeof(part.pitches))
            if not is_written(job, role) or (role == TARGET and job.options.keep != 0):
                load_box(
                    &operand, box, places[role], type_in_block(job, role), scratch + rooms[SPARE]
                )
    if narrows_indices(job):
        narrow_indices(arrays.mask, cells_in(&block.outputs), job, &block.cells)
        part.mask_type = INT64
    if counts_present_cells(job) and not divide_by_present_cells(
        &part, &arrays, &deeper, <double*>(scratch + rooms[DIVISORS])
    ):
        return False
    if not (prepare_part(&part) and run_part(&part, &arrays, &deeper, checks)):
        return False
    if fault != NO_FAULT:
        role = MASK if checks else TARGET if job.operation == SUM else SOURCE
        operand = operand_of(job, buffers, role)
        report_fault(buffers, position_in(&operand, box_of(job, block, role), fault))
    for role in range(TARGET, TARGET if checks else MASK + 1):
        if is_written(job, role) and rooms[role] != <uintptr_t>-1 and cells_in(&block.kept):
            operand = operand_of(job, buffers, role)
            store_box(&operand, &block.kept, places[role], box_of(job, block, role))
    return True


cdef inline void each_block(
    const Job* job, const Buffers* buffers, const Task* task, bint checks
) noexcept nogil:
    cdef Tile tile = first_tile(&job.tiling, task)
    cdef Block block
    while tile.left:
        block = block_of(job, &tile)
        if not run_block(job, buffers, task, &block, checks):
            report_fault(buffers, NO_MEMORY)
            return
        next_tile(&job.tiling, &tile)


cdef void check_blocks(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    each_block(job, buffers, task, True)


cdef void run_blocks(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    each_block(job, buffers, task, False)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    """For a job that has its loop, were its operands dense and its source of `source_type`."""
    cdef Job* job = <Job*>opaque
    cdef uintptr_t rooms[ROOMS]
    cdef Job part
    cdef int64_t room = BLOCK_BYTES
    # A source that is read where it lies takes no scratch, and is quicker to read in long runs.
    if takes_pitches(job) and job.views[SOURCE] == NULL and job.source_type == job.stored_type:
        room *= min(max(input_pixels(job) // output_pixels(job), 1), 8)
    cut_blocks(job, room)
    job.check = NULL
    if has_checked_mask(job):
        job.check = check_blocks
    job.run, job.scratch_bytes, job.shared_bytes = run_blocks, 0, 0
    memset(job.earlier, 0, sizeof(job.earlier))
    cdef Block block = middle_block(job)
    narrow_job(&part, job, &block)
    if counts_present_cells(job):
        part.options.divisor = part.options.missing.min_count = 1
    if not prepare_part(&part):
        return False
    job.loop, job.instruction_set = part.loop, part.instruction_set
    job.more_bytes = lay_out(job, &block, rooms) + part.scratch_bytes + part.shared_bytes
    job.more_bytes += part.more_bytes
    return True
