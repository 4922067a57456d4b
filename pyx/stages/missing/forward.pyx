"""The stage around a forward loop, for missing cells and edge modes.

It goes through the padded input a block at a time. The loader puts a stand-in in each missing cell,
and the block is pooled as an ordinary job. Its cells are counted only where the values cannot tell
the gaps. One last step then applies min_count and the fill. The windows of a large block get their
cells on demand, so that a global window needs no copy of the input.

Floating results that are to be stored as integers pass through here too, since their NaNs are gaps.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from core.edges cimport has_edges
from core.job cimport TARGET, Job, View
from core.missing cimport needs_missing_stage
from core.operands cimport (
    NO_FAULT, NO_MEMORY, Operands, cause_of, position_of_fault, refusal, report_fault,
)
from core.operations cimport OPERATIONS, Operation
from core.schedule cimport Plan, Schedule, Task, allowed_for_parts, describe_part
from core.tiles cimport Tile, first_tile, next_tile, shrink_tiles
from stages.block cimport BLOCK_BYTES, block_of, cut_blocks, middle_block, position_in
from stages.boxes cimport Operand, operand_of
from stages.missing.loading cimport pad_job

# From stages/missing/stage.pxi: Stage
# From stages/missing/block.pxi: describe_block, pool_block, set_job, start_stage
# From stages/missing/borders.pxi: prepare_plain, run_borders, run_plain

include "stages/missing/block.pxi"
include "stages/missing/borders.pxi"

cdef enum:
    # Blocks that only have edges are mostly read where they lie, and need not fit the first cache.
    EDGE_BLOCK_BYTES = 768 * 1024


cdef bint run_block(Stage* stage, const Task* task) noexcept nogil:
    """Pools the stage's block and reports any fault. Gives False if memory ran out."""
    cdef Operand target = operand_of(stage.job, NULL, TARGET)
    cdef int64_t position, fault = pool_block(stage, task)
    if fault >= 0:
        position = position_in(&target, &stage.parts.block.outputs, position_of_fault(fault))
        fault = refusal(cause_of(fault), position)
    if fault != NO_FAULT:
        report_fault(stage.operands, fault)
    return fault != NO_MEMORY


cdef void run_blocks(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Stage* stage = <Stage*>task.scratch
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef bint has_memory = True
    set_job(stage, job, allowed_for_parts(schedule))
    start_stage(stage, operands, task, <View*>(stage + 1))
    while tile.left and has_memory:
        if schedule.before_run == NULL:
            stage.parts.block = block_of(&stage.parts.padded, &schedule.tiling, &tile)
            has_memory = run_block(stage, task)
        else:
            has_memory = run_borders(stage, task, tile)
        next_tile(&schedule.tiling, &tile)


cdef int64_t measure_blocks(const Job* job, Schedule* schedule) noexcept nogil:
    """Makes the schedule report a typical block's loop and memory. Gives -1 if it has no loop."""
    cdef Stage stage
    memset(&stage, 0, sizeof(stage))
    set_job(&stage, job, allowed_for_parts(schedule))
    stage.parts.block = middle_block(&stage.parts.padded, &schedule.tiling)
    schedule.more_bytes = 0
    return schedule.more_bytes if describe_block(&stage, schedule) else -1


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    cdef const Operation* row = &OPERATIONS[job.operation]
    cdef Job padded
    cdef Plan plain
    cdef bint runs_plain = prepare_plain(&plain, job, schedule.allowed)
    if not (runs_plain or has_edges(job) or needs_missing_stage(job)):
        return False
    pad_job(&padded, job)
    cdef bint marks_cells = needs_missing_stage(job) and not (runs_plain and job.footprint != NULL)
    cut_blocks(&schedule.tiling, &padded, BLOCK_BYTES if marks_cells else EDGE_BLOCK_BYTES)
    schedule.run, schedule.scratch_bytes = run_blocks, sizeof(Stage) + sizeof(View)
    if row.sorts or (row.blends and not row.adds):  # these take much longer than a sum does
        schedule.work = min(schedule.work, <int64_t>1 << 56) * 8
    if not shrink_tiles(job, schedule, measure_blocks):
        return False
    cdef int64_t border_bytes = schedule.more_bytes
    if runs_plain:
        schedule.before_run, schedule.more_bytes = run_plain, 0
        describe_part(schedule, &plain.schedule)
        schedule.more_bytes = max(schedule.more_bytes, border_bytes)
    return True


include "core/choice/entry.pxi"
