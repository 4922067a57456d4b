"""The stage around a forward loop, for missing cells and edge modes.

It goes through the padded input a block at a time. A loader puts a stand-in that the operation
passes over in each missing cell, and the block is pooled as a job of its own. Only if that met a
missing cell or a NaN do further jobs count them in each window. The windows of a large block get
their cells on demand, so that a global one needs no copy of the input.

Floating results that are to be stored as integers pass through here too, since their NaNs are gaps.
"""

from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memset

from core.cells cimport ABSENT, INT64, UINT8
from core.edges cimport cell_at, cells_before
from core.job cimport (
    GAPS, MASK, NO_FAULT, NO_MEMORY, SOURCE, TARGET, Axis, Buffers, Job, Task, View, more_scratch,
    refusal, report_fault,
)
from core.missing cimport needs_screening, rounds_floats
from core.operations cimport EXTREMUM, MODE, QUANTILE, VARIANCE
from core.tiles cimport Tile, cells_in, first_tile, next_tile
from platform.interrupt cimport count_work
from stages.block cimport BLOCK_BYTES, block_of, cut_blocks, middle_block, position_in
from stages.boxes cimport Operand, convert, operand_of, store_box
from stages.missing.loading cimport start_loader
from stages.missing.marking cimport replace_where

# From stages/missing/parts.pxi: Stage, carve_rooms, names_padded_cells, place_of, start_stage
# From stages/missing/gaps.pxi: finish_values, round_values
# From stages/missing/statistics.pxi: pool_values
# From stages/missing/borders.pxi: prepare_plain, run_borders

include "stages/missing/parts.pxi"
include "stages/missing/gaps.pxi"
include "stages/missing/statistics.pxi"
include "stages/missing/borders.pxi"


cdef void name_real_cells(Stage* stage) noexcept nogil:
    """From indices in the padded plane, in `entries`, to the mask's own, in `rivals`."""
    cdef int64_t* entries = <int64_t*>stage.entries
    cdef int64_t at, rest, cell, index, scale, work = 0
    cdef const Axis* axis
    cdef int number
    for at in range(stage.outputs):
        rest, index, scale = entries[at], min(entries[at], 0), 1
        for number in range(2, -1, -1):
            axis = &stage.job.axes[number]
            if index >= 0 and stage.padded.axes[number].length > 1:
                cell = rest % stage.padded.axes[number].length - cells_before(stage.job, number)
                rest //= stage.padded.axes[number].length
                cell = cell_at(axis, cell)
                index, scale = -1 if cell < 0 else index + cell * scale, scale * axis.length
        entries[at] = index
        count_work(&work, 16)
    convert(stage.rivals, stage.job.mask_type, stage.entries, INT64, stage.outputs)
    stage.entries = stage.rivals


cdef void store(const Stage* stage, int role, const char* results) noexcept nogil:
    cdef Operand operand = operand_of(stage.given, stage.buffers, role)
    if operand.type != ABSENT and results != place_of(stage, role):
        store_box(&operand, &stage.block.outputs, results, &stage.block.outputs)


cdef void run_block(Stage* stage, const Task* task) noexcept nogil:
    cdef Operand target = operand_of(stage.given, stage.buffers, TARGET)
    stage.outputs, stage.fault = cells_in(&stage.block.outputs), NO_MEMORY
    cdef char* scratch = more_scratch(task, carve_rooms(stage, 0))
    if scratch != NULL:
        carve_rooms(stage, <uintptr_t>scratch)
        pool_values(stage)
    if stage.fault != NO_MEMORY and needs_screening(&stage.padded):
        finish_values(stage)
    if stage.fault == NO_FAULT and rounds_floats(stage.given):
        round_values(stage)
    if stage.fault >= 0:
        stage.fault = refusal(stage.cause, position_in(&target, &stage.block.outputs, stage.fault))
    if stage.fault != NO_FAULT:
        report_fault(stage.buffers, stage.fault)
        return
    if names_padded_cells(stage.job):
        name_real_cells(stage)
    store(stage, TARGET, stage.results)
    store(stage, MASK, stage.entries)
    if stage.given.gaps_type != ABSENT:
        memset(stage.chosen, stage.has_gaps, stage.outputs)
        if stage.has_gaps:
            replace_where(stage.chosen, UINT8, stage.enough, True, stage.outputs, 0)
        store(stage, GAPS, stage.chosen)


cdef void run_blocks(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef Stage* stage = <Stage*>task.scratch
    cdef Task loading = Task(0, 1, NULL, task.more + 1)
    cdef Tile tile = first_tile(&job.tiling, task)
    start_stage(stage, job)
    stage.buffers, stage.arrays, stage.dry = buffers, buffers[0], False
    stage.arrays.fault, stage.deeper = &stage.fault, Task(0, 1, NULL, task.more + 2)
    start_loader(&stage.loader, job, buffers, SOURCE, &loading, <View*>(stage + 1))
    stage.loader.buffers = &stage.arrays
    if job.operation == EXTREMUM and not (job.options.omit_nan or job.options.missing.has_nat):
        stage.loader.test.magnitude = 0  # a NaN wins by itself, so there is no need to find it
    while tile.left:
        stage.block = block_of(&stage.padded, &tile)
        if job.earlier[0] == NULL:
            run_block(stage, task)
        else:
            run_borders(stage, task, stage.block.outputs)
        if stage.fault == NO_MEMORY:
            return
        next_tile(&job.tiling, &tile)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef int32_t rank
    cdef double fraction
    cdef Stage stage
    memset(&stage, 0, sizeof(stage))
    start_stage(&stage, job)
    stage.dry = True
    cut_blocks(&stage.padded, BLOCK_BYTES if needs_screening(job) else EDGE_BLOCK_BYTES)
    stage.block = middle_block(&stage.padded)
    stage.outputs = cells_in(&stage.block.outputs)
    job.more_bytes = carve_rooms(&stage, 64)
    stage.ranks, stage.fractions = &rank, &fraction
    pool_values(&stage)
    job.tiling, job.run, job.check = stage.padded.tiling, run_blocks, NULL
    memset(job.earlier, 0, sizeof(job.earlier))
    if stage.fault == NO_FAULT and prepare_plain(&stage.padded, job):
        job.earlier[0], job.more_bytes, stage.part = run_plain, 0, stage.padded
    job.scratch_bytes, job.shared_bytes = sizeof(Stage) + sizeof(View), 0
    job.loop, job.instruction_set = stage.part.loop, stage.part.instruction_set
    job.more_bytes += stage.part.scratch_bytes + stage.part.shared_bytes + stage.part.more_bytes
    if job.operation in (QUANTILE, MODE, VARIANCE):
        job.work = min(job.work, <int64_t>1 << 56) * 8
    return stage.fault == NO_FAULT
