"""The stage that makes several levels of a pyramid from one read of its source.

It cuts the source into blocks that fit the cache and that split no window of the last level. In a
block, the first level is the ordinary job of its statistic. The second gets its states, which are
exact totals and counts, from the same cells. Every later level merges the states of the one before,
so rounding and gaps never accumulate. All of these steps are ordinary jobs too.

A job can save the states of its last level, and another can resume from them. That is how the
smallest levels stay exact, and also those whose windows span Dask chunks.

A fault's position is the number of the level whose result was refused.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset

from core.cells cimport ABSENT, INT128, size_of
from core.job cimport MOST_LEVELS, TARGET, Job, Pyramid, View, needs_exact_sums
from core.operands cimport NO_FAULT, NO_MEMORY, Operands, cause_of, refusal, report_fault
from core.operations cimport EXTREMUM, OPERATIONS
from core.schedule cimport Allowed, Schedule, Task, inner_task, more_scratch
from core.tiles cimport Tile, allocate_from, cells_in, first_tile, next_tile
from stages.block cimport Block, block_under, cut_blocks, middle_block
from stages.missing.results cimport (
    REAL_CELLS, Results, divide_totals, finish_results, flag_gaps, list_window_sizes,
    place_in_result, store_results,
)

# From stages/missing/parts.pxi: Parts, allocate_cell_buffers, count_present_cells, found_missing,
#   start_parts
# From stages/missing/totals.pxi: pool_totals, scale_of_totals, type_of_totals
# From stages/missing/stage.pxi: Stage
# From stages/missing/block.pxi: describe_block, pool_block, set_job, start_stage
# From stages/pyramid/levels.pxi: block_over, make_level_job, make_step_job
# From stages/pyramid/states.pxi: States, merge_states, restore_states, save_states

include "stages/missing/block.pxi"
include "stages/pyramid/levels.pxi"
include "stages/pyramid/states.pxi"

cdef enum:
    SOURCE_BLOCK_BYTES = 256 * 1024

# What a thread keeps while it works on a pyramid.
cdef struct Work:
    const Job* job
    const Operands* operands
    Job levels[MOST_LEVELS]  # each as if it were pooled from the source
    Job steps[MOST_LEVELS]  # each from the level before
    Operands first_operands
    Stage first  # pools the first level
    Parts parts  # make the states
    int totals_type
    States states[2]  # of one level and of the next, in turn
    Results results
    View on_demand[2]


cdef inline int first_with_states(const Pyramid* pyramid) noexcept nogil:
    """The first level whose states this job makes. It is `depth` if there is none."""
    return 0 if pyramid.resumes or (pyramid.depth == 1 and pyramid.saves) else 1


cdef int type_of_all_totals(const Job* job) noexcept nogil:
    if job.pyramid.resumes and needs_exact_sums(job):
        return INT128
    return type_of_totals(job, job.pyramid.levels[job.pyramid.depth - 1].weight)


cdef uintptr_t allocate_states(Work* work, int64_t count, uintptr_t scratch) noexcept nogil:
    """Allocates the buffers for `count` states from `scratch`, and gives where they end."""
    cdef int number
    allocate_cell_buffers(&work.parts, &scratch, size_of(work.job.cell_type))
    for number in range(2):
        work.states[number].totals = <char*>allocate_from(
            &scratch, count * size_of(work.totals_type)
        )
        work.states[number].counts = <double*>allocate_from(&scratch, count * sizeof(double))
    work.results.finished = <char*>allocate_from(&scratch, count * size_of(work.job.target_type))
    work.results.enough = <char*>allocate_from(&scratch, count)
    work.results.flags = <char*>allocate_from(&scratch, count)
    return scratch


cdef void pool_first_states(Work* work, int number, States* states) noexcept nogil:
    """Makes a level's states from the cells of the parts' block."""
    cdef Parts* parts = &work.parts
    states.box = parts.block.outputs
    states.scale = scale_of_totals(work.job, work.job.pyramid.levels[number].weight)
    parts.padded, parts.loader.found = work.levels[number], 0
    pool_totals(parts, states.totals, work.totals_type, states.scale)
    states.counted = found_missing(parts)
    if states.counted:
        count_present_cells(parts, states.counts, False)


cdef void merge_into(Work* work, int number, const States* below, States* states) noexcept nogil:
    cdef Parts* parts = &work.parts
    parts.padded, parts.block = work.steps[number], block_over(&work.steps[number], &below.box)
    states.box = parts.block.outputs
    states.scale = scale_of_totals(work.job, work.job.pyramid.levels[number].weight)
    merge_states(parts, below, states, work.totals_type)


cdef int64_t write_level(Work* work, int number, States* states) noexcept nogil:
    """Saves the states if they are the last, and then turns them into the level's results."""
    cdef const Pyramid* pyramid = work.job.pyramid
    cdef const Job* level = &work.levels[number]
    cdef Operands arrays = work.operands[0]
    cdef Results results = work.results
    if not states.counted:
        list_window_sizes(states.counts, level, &states.box, REAL_CELLS)
    if pyramid.saves and number == pyramid.depth - 1:
        save_states(level, states, work.totals_type, arrays.saved_states)
    if number == 0 and not pyramid.resumes:
        return NO_FAULT  # its own job has written it
    arrays.target, arrays.gaps = arrays.levels[number].target, arrays.levels[number].gaps
    results.count, results.has_gaps = cells_in(&states.box), False
    results.values, results.value_type = states.totals, work.totals_type
    cdef char* place = place_in_result(level, &arrays, TARGET, &states.box)
    if place != NULL:
        results.finished = place
    if states.counted or level.missing.min_count > 1:
        flag_gaps(&results, states.counts, level.missing.min_count)
    if OPERATIONS[level.operation].adds:
        divide_totals(level, &results, states.counts, states.scale)
    cdef int64_t fault = finish_results(level, &results)
    store_results(level, &arrays, &states.box, &results)
    return fault


cdef inline int64_t fault_in_level(int64_t fault, int number) noexcept nogil:
    return fault if fault < 0 else refusal(cause_of(fault), number)


cdef int64_t pool_upper_levels(Work* work, const Tile* cells, const Task* task) noexcept nogil:
    """Writes the levels that come from states, for one block of the source."""
    cdef const Pyramid* pyramid = work.job.pyramid
    cdef int number, first = first_with_states(pyramid)
    cdef States* states = &work.states[0]
    cdef States* other = &work.states[1]
    work.parts.block, work.parts.fault = block_over(&work.levels[first], cells), NO_FAULT
    cdef int64_t fault, count = cells_in(cells if pyramid.resumes else &work.parts.block.outputs)
    cdef char* scratch = more_scratch(task, allocate_states(work, count, 64))
    if scratch == NULL:
        return NO_MEMORY
    allocate_states(work, count, <uintptr_t>scratch)
    if pyramid.resumes:
        other.box, other.scale = cells[0], scale_of_totals(work.job, pyramid.source_weight)
        restore_states(work.job, other, work.totals_type, work.operands.states_below)
        merge_into(work, first, other, states)
    else:
        pool_first_states(work, first, states)
    for number in range(first, pyramid.depth):
        if number + 1 < pyramid.depth:  # before write_level overwrites the totals
            merge_into(work, number + 1, states, other)
        if work.parts.fault != NO_FAULT:
            return work.parts.fault
        fault = write_level(work, number, states)
        if fault != NO_FAULT:
            return fault_in_level(fault, number)
        states, other = other, states
    return NO_FAULT


cdef int64_t pool_levels(Work* work, const Tile* cells, const Task* task) noexcept nogil:
    cdef const Pyramid* pyramid = work.job.pyramid
    cdef int64_t fault = NO_FAULT
    if not pyramid.resumes:
        work.first.parts.block = block_over(&work.levels[0], cells)
        fault = fault_in_level(pool_block(&work.first, task), 0)
    if fault == NO_FAULT and first_with_states(pyramid) < pyramid.depth:
        fault = pool_upper_levels(work, cells, task)
    return fault


cdef void start_work(
    Work* work, const Job* job, Allowed allowed, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Task inner = inner_task(task, 1)
    cdef int number
    work.job, work.operands, work.totals_type = job, operands, type_of_all_totals(job)
    for number in range(job.pyramid.depth):
        make_level_job(&work.levels[number], job, number)
        make_step_job(&work.steps[number], job, number)
    work.first_operands = operands[0]
    work.first_operands.target = operands.levels[0].target
    work.first_operands.gaps = operands.levels[0].gaps
    set_job(&work.first, &work.levels[0], allowed)
    start_stage(&work.first, &work.first_operands, task, &work.on_demand[0])
    work.parts.allowed, work.parts.padded = allowed, job[0]
    start_parts(&work.parts, job, operands, &inner, &work.on_demand[1])


cdef void run_blocks(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Work* work = <Work*>task.scratch
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef Block block
    cdef int64_t fault = NO_FAULT
    start_work(work, job, schedule.allowed, operands, task)
    while tile.left and fault != NO_MEMORY:
        block = block_under(&work.levels[job.pyramid.depth - 1], &tile)
        fault = pool_levels(work, &block.cells, task)
        if fault != NO_FAULT:
            report_fault(operands, fault)
        next_tile(&schedule.tiling, &tile)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """The tiles are boxes of the last level. The schedule reports the first level's loop."""
    cdef Job level
    cdef Stage stage
    if not (OPERATIONS[job.operation].adds or job.operation == EXTREMUM):
        return False
    make_level_job(&level, job, job.pyramid.depth - 1)
    level.target_type = level.gaps_type = ABSENT  # so that only the source shapes the blocks
    if job.pyramid.resumes:
        level.source_type = level.stored_type = INT128
    cut_blocks(&schedule.tiling, &level, SOURCE_BLOCK_BYTES)
    cdef Block block = middle_block(&level, &schedule.tiling)
    schedule.run, schedule.scratch_bytes = run_blocks, sizeof(Work)
    schedule.work = 2 * min(schedule.work, <int64_t>1 << 56)
    memset(&stage, 0, sizeof(stage))
    make_level_job(&level, job, 0)
    set_job(&stage, &level, schedule.allowed)
    stage.parts.block = block_over(&level, &block.cells)
    return describe_block(&stage, schedule)


include "core/choice/entry.pxi"
