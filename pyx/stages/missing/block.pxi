# Pool one block of a forward job in three steps: load it, pool it, and finish its results.

from libc.stdint cimport int32_t, int64_t, uintptr_t

from core.bits cimport bits_of
from core.cells cimport BOOL, INT64, UINT8, is_floating
from core.edges cimport cell_at, cells_before
from core.job cimport MASK, Axis, Job, View, real_taps
from core.missing cimport may_miss_cells, needs_missing_stage
from core.operands cimport NO_FAULT, NO_MEMORY, Operands
from core.operations cimport EXTREMUM, OPERATIONS, PRESENCE_FLAG, SORTS_LAST, SPARE_VALUE, Operation
from core.schedule cimport (
    Allowed, Schedule, Task, describe_part, inner_task, more_scratch, prepare_part,
)
from platform.interrupt cimport count_work
from stages.boxes cimport convert
from stages.missing.loading cimport pad_job
from stages.missing.marking cimport replace_where
from stages.missing.quantiles cimport choose_ranks
from stages.missing.results cimport Results, finish_results, store_result, store_results

# From stages/missing/parts.pxi: Parts, start_parts
# From stages/missing/stage.pxi: Stage, allocate_buffers, entry_type, names_padded_cells
# From stages/missing/statistics.pxi: pool_values, start_main_part

include "stages/missing/parts.pxi"
include "stages/missing/divisors.pxi"
include "stages/missing/totals.pxi"
include "stages/missing/stage.pxi"
include "stages/missing/gaps.pxi"
include "stages/missing/statistics.pxi"


cdef void set_job(Stage* stage, const Job* job, Allowed allowed) noexcept nogil:
    stage.job, stage.operands, stage.parts.allowed = job, NULL, allowed
    pad_job(&stage.parts.padded, job)


cdef void start_stage(
    Stage* stage, const Operands* operands, const Task* task, View* on_demand
) noexcept nogil:
    """Readies a stage that has its job. It leaves the task's first reserve for the buffers."""
    cdef const Job* job = stage.job
    cdef Task inner = inner_task(task, 1)
    stage.operands = operands
    start_parts(&stage.parts, job, operands, &inner, on_demand)
    if job.operation == EXTREMUM and not (job.missing.omit_nan or job.missing.has_nat):
        stage.parts.loader.test.magnitude = 0  # a NaN wins by itself, and need not be found


cdef bint describe_block(Stage* stage, Schedule* schedule) noexcept nogil:
    """Makes the schedule report the loop and memory of the stage's block, if it has a loop."""
    cdef const Job* job = &stage.parts.padded
    cdef const Operation* row = &OPERATIONS[job.operation]
    cdef double taps = real_taps(job), fraction
    cdef int32_t rank
    schedule.more_bytes += allocate_buffers(stage, 64)
    cdef Job* part = start_main_part(stage)
    if row.stand_in == PRESENCE_FLAG:
        part.source_type = part.cell_type = UINT8
    elif job.cell_type == BOOL and needs_missing_stage(job):
        part.source_type = part.cell_type = UINT8
    if row.stand_in == SORTS_LAST:
        choose_ranks(job.options.quantile, &part.ranks, &taps, 1, &rank, &fraction)
    elif row.stand_in == SPARE_VALUE and not (row.sorts or pools_by_totals(job)):
        part.missing.has_nodata |= may_miss_cells(job)
    if not prepare_part(&stage.parts.part, stage.parts.allowed):
        return False
    describe_part(schedule, &stage.parts.part.schedule)
    return True


cdef void name_real_cells(Stage* stage) noexcept nogil:
    """Turns the entries from indices in the padded plane into those of the caller's mask."""
    cdef const Job* padded = &stage.parts.padded
    cdef int64_t* entries = <int64_t*>stage.entries
    cdef int64_t at, rest, cell, index, scale, count = stage.results.count, work = 0
    cdef const Axis* axis
    cdef int number
    for at in range(count):
        rest, index, scale = entries[at], min(entries[at], 0), 1
        for number in range(2, -1, -1):
            axis = &stage.job.axes[number]
            if index >= 0 and padded.axes[number].length > 1:
                cell = rest % padded.axes[number].length - cells_before(stage.job, number)
                rest //= padded.axes[number].length
                cell = cell_at(axis, cell)
                index, scale = -1 if cell < 0 else index + cell * scale, scale * axis.length
        entries[at] = index
        count_work(&work, 16)
    convert(stage.other_entries, stage.job.mask_type, stage.entries, INT64, count)
    stage.entries = stage.other_entries


cdef void store_mask(Stage* stage) noexcept nogil:
    """A gap has no winner."""
    cdef const Results* results = &stage.results
    cdef int type = entry_type(stage.job)
    if results.has_gaps:
        replace_where(
            stage.entries, type, results.enough, False, results.count,
            bits_of(-1, type) if is_floating(type) else -1,
        )
    if names_padded_cells(stage.job):
        name_real_cells(stage)
    store_result(stage.job, stage.operands, MASK, &stage.parts.block.outputs, stage.entries)


cdef int64_t pool_block(Stage* stage, const Task* task) noexcept nogil:
    """Pools and stores the stage's block. A fault's position counts among the block's outputs."""
    cdef Parts* parts = &stage.parts
    cdef char* scratch = more_scratch(task, allocate_buffers(stage, 64))
    if scratch == NULL:
        return NO_MEMORY
    allocate_buffers(stage, <uintptr_t>scratch)
    parts.loader.found, parts.fault = 0, NO_FAULT
    stage.counted = stage.results.has_gaps = False
    pool_values(stage)
    if parts.fault == NO_FAULT and needs_missing_stage(&parts.padded):
        parts.fault = finish_results(stage.job, &stage.results)
    if parts.fault == NO_FAULT:
        store_results(stage.job, stage.operands, &parts.block.outputs, &stage.results)
        if stage.entries != NULL:
            store_mask(stage)
    return parts.fault
