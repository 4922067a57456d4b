"""The stage around a loop, for operands of a type or a layout that it does not take.

It cuts the job into blocks that fit the cache. Each is loaded into dense scratch, in a type that
holds its cells exactly, pooled as a job of its own, and stored. An operand is used where it lies
whenever the block's job can do that. So each loop serves every type and layout, and no array is
copied whole.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy, memset

from core.cells cimport ABSENT, FLOAT64, INT64, size_of
from core.geometry cimport pp_find_empty_window
from core.job cimport (
    CHANNEL, DEPTH, DIMENSIONS, HEIGHT, MASK, NO_FAULT, NO_MEMORY, OPERANDS, PLANE, SOURCE, TARGET,
    WIDTH, Axis, Buffers, Job, Task, counts_present_cells, has_checked_mask, is_backward,
    is_written, more_scratch, output_pixels, prepare_part, report_fault, run_part, takes_pitches,
)
from core.operations cimport AVERAGE, MASK_IN_RANGE, OPERATIONS, SUM
from core.tiles cimport Tile, carve, cells_in, cut, first_tile, next_tile, start_tiling
from core.windows cimport ceil_div, extent_of, most_cells_under
from stages.block cimport Block, block_of, box_of, narrow_indices, narrow_job, position_in
from stages.boxes cimport (
    Operand, corner_of, is_like_input, lies_dense, lies_in_rows, load_box, operand_of, store_box,
    stride_along,
)

cdef enum:
    BLOCK_BYTES = 192 * 1024  # in all operands, where the windows allow
    # The bytes of an operand that a block holds side by side: at least, and if there is room.
    SHORTEST_RUN = 64
    LONG_RUN = 512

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
    forward.source_type = forward.cell_type = part.x_type
    forward.target_type, forward.x_type = FLOAT64, ABSENT
    arrays.source, arrays.target = buffers.x, <char*>divisors
    if not (prepare_part(&forward) and run_part(&forward, &arrays, task, False)):
        return False
    for at in range(part.outer * output_pixels(part) * part.inner):
        terms[at] /= divisors[at]
    part.options.divisor = 1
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


cdef int64_t cells_per_output(const Job* job, int dim) noexcept nogil:
    if dim == PLANE or dim == CHANNEL:
        return 1
    return ceil_div(job.axes[dim - DEPTH].length, job.axes[dim - DEPTH].outputs)


cdef int64_t least_outputs(const Job* job, int dim) noexcept nogil:
    """Cells that two blocks share are loaded twice, so keep them a small part of a block."""
    if dim == PLANE or dim == CHANNEL:
        return 1
    cdef const Axis* axis = &job.axes[dim - DEPTH]
    # Such a mask may name any cell of its plane, and a block needs a cell under its first window.
    if OPERATIONS[job.operation].mask == MASK_IN_RANGE or pp_find_empty_window(axis) >= 0:
        return axis.outputs
    return max((4 + 4 * is_backward(job)) * (extent_of(axis) - axis.stride) // axis.stride, 1)


cdef double bytes_in_block(const Job* job, const int64_t* chunk) noexcept nogil:
    cdef double count, outputs = 1, cells = 1, total = 0
    cdef int dim, role
    for dim in range(DIMENSIONS):
        outputs *= chunk[dim]
        if dim == PLANE or dim == CHANNEL:
            cells *= chunk[dim]
        elif chunk[dim] == job.tiling.extent[dim]:
            cells *= job.axes[dim - DEPTH].length
        else:
            cells *= most_cells_under(&job.axes[dim - DEPTH], chunk[dim])
    for role in range(OPERANDS):
        if (&job.source_type)[role] != ABSENT:
            count = cells if is_like_input(job, role) else outputs
            total += count * size_of((&job.source_type)[role])
    return total


cdef void order_by_strides(const Operand* operand, int* dims) noexcept nogil:
    """From the fastest to the slowest."""
    cdef int dim, at
    for dim in range(CHANNEL, PLANE - 1, -1):
        at = CHANNEL - dim
        while at and llabs(stride_along(operand, dims[at - 1])) > llabs(stride_along(operand, dim)):
            dims[at] = dims[at - 1]
            at -= 1
        dims[at] = dim


cdef inline int largest_role(const Job* job) noexcept nogil:
    return TARGET if is_backward(job) else SOURCE


cdef void lengthen_runs(const Job* job, int64_t* chunk, int64_t least) noexcept nogil:
    """Widens a block until each operand has runs of `least` bytes, in memory and in scratch."""
    cdef int dims[5]
    cdef int64_t run, step, shortest
    cdef Operand operand
    cdef int dim, role, rank, place
    for place in range(2 * OPERANDS):
        role = place // 2
        operand = operand_of(job, NULL, role)
        shortest = 4 * least if place == 2 * largest_role(job) and least > SHORTEST_RUN else least
        if place % 2:
            operand.view = NULL
        order_by_strides(&operand, dims)
        run = shortest if operand.type == ABSENT else size_of(operand.type)
        for rank in range(DIMENSIONS):
            dim = dims[rank]
            step = cells_per_output(job, dim) if is_like_input(job, role) else 1
            chunk[dim] = max(
                chunk[dim], min(ceil_div(shortest, run * step), job.tiling.extent[dim])
            )
            run = min(run * step * chunk[dim], shortest)


cdef void cut_blocks(Job* job) noexcept nogil:
    """Blocks hold whole cache lines of every operand, and grow along the largest one's memory."""
    cdef int64_t chunk[5]
    cdef int64_t wider[5]
    cdef int dims[5]
    cdef int64_t fewer, run = SHORTEST_RUN
    cdef Operand operand
    cdef int dim, rank
    start_tiling(job, False)
    cdef const int64_t* extent = job.tiling.extent
    for dim in range(DIMENSIONS):
        wider[dim] = min(least_outputs(job, dim), extent[dim])
    while run <= LONG_RUN:
        lengthen_runs(job, wider, run)
        if run == SHORTEST_RUN or bytes_in_block(job, wider) <= BLOCK_BYTES:
            memcpy(chunk, wider, sizeof(chunk))
        run *= 2
    operand = operand_of(job, NULL, largest_role(job))
    order_by_strides(&operand, dims)
    for rank in range(DIMENSIONS):
        dim = dims[rank]
        fewer = chunk[dim]
        chunk[dim] = <int64_t>min(fewer * BLOCK_BYTES / bytes_in_block(job, chunk), extent[dim])
        chunk[dim] = cut(&job.tiling, dim, max(chunk[dim], fewer))


cdef public bint pp_variant(void* opaque) noexcept nogil:
    """For a job that has its loop, were its operands dense and its source of `source_type`."""
    cdef Job* job = <Job*>opaque
    cdef uintptr_t rooms[ROOMS]
    cdef Job part
    cut_blocks(job)
    job.check = NULL
    if has_checked_mask(job):
        job.check = check_blocks
    job.run, job.scratch_bytes, job.shared_bytes = run_blocks, 0, 0
    memset(job.earlier, 0, sizeof(job.earlier))
    # Blocks ask for their scratch as they go. That of one in the middle is typical.
    cdef Task middle = Task(1, 2 + (job.tiling.count > 2), NULL, NULL)
    if job.tiling.count == 1:
        middle = Task(0, 1, NULL, NULL)
    cdef Tile tile = first_tile(&job.tiling, &middle)
    cdef Block block = block_of(job, &tile)
    narrow_job(&part, job, &block)
    if counts_present_cells(job):
        part.options.divisor = 1
    if not prepare_part(&part):
        return False
    job.loop, job.instruction_set = part.loop, part.instruction_set
    job.more_bytes = lay_out(job, &block, rooms) + part.scratch_bytes + part.shared_bytes
    job.more_bytes += part.more_bytes
    return True
