"""The stage that makes several levels of a pyramid from one read of its source.

It cuts the source into blocks that fit the cache and that split no window of the last level. In a
block, ordinary jobs give the first level's states, which are exact totals and counts. Every later
level merges the states of the one before, by ordinary jobs too, so rounding and gaps never
accumulate. Each level's results then come from its states.

With weights of the cells, a total is of the weighed cells, and a count is their weight.

A job can save the states of its last level, and another can resume from them. That is how the
smallest levels stay exact, and also those whose windows span Dask chunks.

A fault's position is the number of the level whose result was refused.
"""

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport ABSENT, FLOAT64, INT128, INT32, UINT16, UINT8, size_of
from core.job cimport MOST_LEVELS, TARGET, Job, Pyramid, View, sum_fits
from core.operands cimport NO_FAULT, NO_MEMORY, Operands, cause_of, refusal, report_fault
from core.operations cimport AVERAGE, EXTREMUM, OPERATIONS
from core.schedule cimport Schedule, Task, describe_part, inner_task, more_scratch, prepare_part
from core.tiles cimport Tile, allocate_from, cells_in, first_tile, next_tile
from reducers.byte_sums cimport MOST_SUMMED_BYTES
from stages.block cimport Block, block_under, cut_blocks, middle_block
from stages.missing.results cimport (
    REAL_CELLS, Results, list_window_sizes, place_in_result, store_results,
)

# From stages/missing/parts.pxi: Parts, MOST_LOADED_CELLS, allocate_cell_buffers, start_parts
# From stages/missing/totals.pxi: scale_of_totals, start_totals, type_of_totals
# From stages/pyramid/levels.pxi: block_over, make_level_job, make_step_job
# From stages/pyramid/states.pxi: States, merge_states, pool_states, prefer_rows, restore_states,
#   save_states, saved_type
# From stages/pyramid/results.pxi: finish_level

include "stages/missing/parts.pxi"
include "stages/missing/totals.pxi"
include "stages/pyramid/levels.pxi"
include "stages/pyramid/states.pxi"
include "stages/pyramid/results.pxi"

cdef enum:
    SOURCE_BLOCK_BYTES = 256 * 1024

# What a thread keeps while it works on a pyramid.
cdef struct Work:
    const Job* job
    const Operands* operands
    Job levels[MOST_LEVELS]  # each as if it were pooled from the source
    Job steps[MOST_LEVELS]  # each from the level before
    Parts parts
    View on_demand
    int totals_type
    States states[2]  # of one level and of the next, in turn
    Results results
    double* spare


cdef int type_of_all_totals(const Job* job) noexcept nogil:
    """The narrowest type that holds the totals of every level of the job."""
    cdef double weight = job.pyramid.levels[job.pyramid.depth - 1].weight
    if job.pyramid.resumes or job.options.average.has_weights:
        return saved_type(job)
    if OPERATIONS[job.operation].adds and sum_fits(job.cell_type, weight, 30):
        return INT32
    return type_of_totals(job, weight)


cdef int type_of_first_totals(const Job* job) noexcept nogil:
    """The first level has the most totals. For a mean of bytes, 16 bits mostly hold them."""
    if job.operation == AVERAGE and job.cell_type == UINT8 and not job.pyramid.resumes:
        if job.pyramid.levels[0].weight <= MOST_SUMMED_BYTES and job.weights_type == ABSENT:
            return UINT16
    return type_of_all_totals(job)


cdef inline int64_t loaded_size(const Job* job) noexcept nogil:
    return size_of(job.cell_type if job.weights_type == ABSENT else FLOAT64)


cdef uintptr_t allocate_buffers(Work* work, uintptr_t scratch) noexcept nogil:
    """Allocates the buffers for the first level's block from `scratch`, and gives their end."""
    cdef const Job* job = work.job
    cdef const Block* block = &work.parts.block
    cdef int64_t outputs = cells_in(&block.outputs)
    cdef int64_t[2] counts = [outputs, cells_in(&block.cells) if job.pyramid.resumes else outputs]
    cdef int number
    allocate_cell_buffers(&work.parts, &scratch, loaded_size(job))
    for number in range(2):
        work.states[number].totals = <char*>allocate_from(
            &scratch, counts[number] * size_of(work.totals_type)
        )
        work.states[number].counts = <double*>allocate_from(
            &scratch, counts[number] * sizeof(double)
        )
    work.spare = <double*>allocate_from(&scratch, outputs * sizeof(double))
    work.results.finished = <char*>allocate_from(&scratch, outputs * size_of(job.target_type))
    work.results.enough = <char*>allocate_from(&scratch, outputs)
    work.results.flags = <char*>allocate_from(&scratch, outputs)
    return scratch


cdef void start_level(Work* work, int number, const Tile* below, States* states) noexcept nogil:
    """Readies the parts to pool one level from a box of the level below."""
    work.parts.padded = work.steps[number]
    work.parts.block = block_over(&work.steps[number], below)
    states.box = work.parts.block.outputs
    states.type = work.totals_type if number else type_of_first_totals(work.job)
    states.scale = scale_of_totals(work.job, work.job.pyramid.levels[number].weight)


cdef int64_t write_level(Work* work, int number, States* states) noexcept nogil:
    """Saves the states if they are the last, and then turns them into the level's results."""
    cdef const Pyramid* pyramid = work.job.pyramid
    cdef const Job* level = &work.levels[number]
    cdef Operands arrays = work.operands[0]
    cdef Results results = work.results
    if pyramid.saves and number == pyramid.depth - 1:
        if not states.counted:
            list_window_sizes(states.counts, level, &states.box, REAL_CELLS)
        save_states(level, states, arrays.saved_states)
    arrays.target, arrays.gaps = arrays.levels[number].target, arrays.levels[number].gaps
    cdef char* place = place_in_result(level, &arrays, TARGET, &states.box)
    if place != NULL:
        results.finished = place
    cdef int64_t fault = finish_level(level, states, &results, work.spare)
    if fault != NO_FAULT:
        return refusal(cause_of(fault), number)
    store_results(level, &arrays, &states.box, &results)
    return NO_FAULT


cdef int64_t pool_levels(Work* work, const Tile* cells, const Task* task) noexcept nogil:
    """Writes every level for one block of the source, and gives any fault."""
    cdef const Pyramid* pyramid = work.job.pyramid
    cdef Parts* parts = &work.parts
    cdef States* states = &work.states[0]
    cdef States* other = &work.states[1]
    cdef int number
    start_level(work, 0, cells, states)
    cdef char* scratch = more_scratch(task, allocate_buffers(work, 64))
    if scratch == NULL:
        return NO_MEMORY
    allocate_buffers(work, <uintptr_t>scratch)
    parts.fault = NO_FAULT
    if pyramid.resumes:
        other.box, other.scale = cells[0], scale_of_totals(work.job, pyramid.source_weight)
        other.type = work.totals_type
        restore_states(work.job, other, work.operands.states_below)
        merge_states(parts, other, states)
    else:
        pool_states(parts, states)
    for number in range(pyramid.depth):
        if number + 1 < pyramid.depth:  # before write_level overwrites the totals
            start_level(work, number + 1, &states.box, other)
            merge_states(parts, states, other)
        if parts.fault == NO_FAULT:
            parts.fault = write_level(work, number, states)
        if parts.fault != NO_FAULT:
            return parts.fault
        states, other = other, states
    return NO_FAULT


cdef void run_blocks(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Work* work = <Work*>task.scratch
    cdef Task inner = inner_task(task, 1)
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef Block block
    cdef int64_t fault = NO_FAULT
    cdef int number
    work.job, work.operands, work.totals_type = job, operands, type_of_all_totals(job)
    for number in range(job.pyramid.depth):
        make_level_job(&work.levels[number], job, number)
        make_step_job(&work.steps[number], job, number)
    work.parts.allowed = schedule.allowed
    start_parts(&work.parts, job, operands, &inner, &work.on_demand)
    while tile.left and fault != NO_MEMORY:
        block = block_under(&work.levels[job.pyramid.depth - 1], &tile)
        fault = pool_levels(work, &block.cells, task)
        if fault != NO_FAULT:
            report_fault(operands, fault)
        next_tile(&schedule.tiling, &tile)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """The tiles are boxes of the last level. The schedule reports the first level's loop."""
    cdef Job last
    cdef Parts parts
    if not (OPERATIONS[job.operation].adds or job.operation == EXTREMUM):
        return False
    make_level_job(&last, job, job.pyramid.depth - 1)
    last.target_type = last.gaps_type = ABSENT  # so that only the source shapes the blocks
    if job.pyramid.resumes:
        last.source_type = last.stored_type = INT128
    cut_blocks(&schedule.tiling, &last, SOURCE_BLOCK_BYTES)
    cdef Block block = middle_block(&last, &schedule.tiling)
    schedule.run, schedule.scratch_bytes = run_blocks, sizeof(Work)
    make_step_job(&parts.padded, job, 0)
    parts.block = block_over(&parts.padded, &block.cells)
    # The cells and their flags, and for each output two states, a spare value and a result.
    schedule.more_bytes = (
        min(cells_in(&block.cells), MOST_LOADED_CELLS) * (loaded_size(job) + 1)
    )
    schedule.more_bytes += (
        cells_in(&parts.block.outputs) * (2 * size_of(type_of_all_totals(job)) + 34)
    )
    prefer_rows(start_totals(&parts, NULL, type_of_first_totals(job), 1))
    if not prepare_part(&parts.part, schedule.allowed):
        return False
    describe_part(schedule, &parts.part.schedule)
    return True


include "core/choice/entry.pxi"
