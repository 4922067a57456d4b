# A large job with thin edges first runs as if it had no edge mode, and no min_count that only its
# borders can fall short of. Then its borders are pooled again. That saves copying and counting the
# many cells that no edge reaches.

from libc.stdint cimport int64_t

from core.cells cimport size_of
from core.choice.selection cimport VAN_HERK
from core.job cimport CHANNEL, DEPTH, NO_PAD_MODE, Axis, Job, input_pixels
from core.missing cimport has_gaps_only_at_borders, must_fit, needs_missing_stage
from core.operands cimport NO_MEMORY, Operands, report_fault
from core.schedule cimport Allowed, Plan, Schedule, Task, inner_task, more_scratch, prepare_part
from core.tiles cimport Tile, cells_in
from core.windows cimport Span, inner_outputs
from stages.block cimport block_under

# From stages/missing/stage.pxi: Stage
# From stages/missing/forward.pyx: run_block

cdef enum:
    # Each border is a job of its own. For a smaller input, one padded copy costs less than they do.
    LEAST_BORDERED_BYTES = 256 * 1024


cdef Span unpadded_outputs(const Job* job, int number) noexcept nogil:
    """The outputs along an axis that the first run gets right."""
    cdef const Axis* axis = &job.axes[number]
    if axis.pad_mode or job.missing.misses_padding or has_gaps_only_at_borders(job):
        return inner_outputs(axis)
    return Span(0, axis.outputs, 0, 0)


cdef bint run_border(Stage* stage, const Task* task, const Tile* border) noexcept nogil:
    if cells_in(border) == 0:
        return True
    stage.parts.block = block_under(&stage.parts.padded, border)
    return run_block(stage, task)


cdef bint run_borders(Stage* stage, const Task* task, Tile rest) noexcept nogil:
    """Pools the parts of a tile that edge modes reach. Gives False if memory ran out."""
    cdef Span inner
    cdef Tile before, after
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        inner, before, after = unpadded_outputs(stage.job, dim - DEPTH), rest, rest
        before.end[dim] = min(max(inner.first, rest.begin[dim]), rest.end[dim])
        after.begin[dim] = min(max(inner.first + inner.count, before.end[dim]), rest.end[dim])
        if not (run_border(stage, task, &before) and run_border(stage, task, &after)):
            return False
        rest.begin[dim], rest.end[dim] = before.end[dim], after.begin[dim]
    return True


cdef double unpadded_share(const Job* job) noexcept nogil:
    cdef double share = 1
    cdef int number
    for number in range(3):
        share *= <double>unpadded_outputs(job, number).count / job.axes[number].outputs
    return share


cdef bint prepare_plain(Plan* plain, const Job* job, Allowed allowed) noexcept nogil:
    """Prepares the job without its borders' rules. Gives whether it is worth running that first."""
    cdef double inner = unpadded_share(job)
    cdef int number
    plain.job = job[0]
    plain.job.missing.misses_padding = False
    for number in range(3):
        plain.job.axes[number].pad_mode = NO_PAD_MODE
    if has_gaps_only_at_borders(job):
        plain.job.missing.min_count = 1
    # A part of a sum may not fit where the whole does.
    if must_fit(job) or needs_missing_stage(&plain.job):
        return False
    # The loop for footprints leaves the borders out, and so they cost it nothing twice.
    if inner < (0.5 if job.missing.misses_padding else 0.8):
        return False
    cdef int64_t cells = job.outer * input_pixels(job) * job.inner
    if inner < 1 and cells < LEAST_BORDERED_BYTES // size_of(job.cell_type):
        return False
    if not prepare_part(plain, allowed):
        return False
    if plain.schedule.before_run != NULL or plain.job.has_empty_windows:
        return False
    # Beside that loop, a copy costs less than thin borders do, though a count does not.
    return plain.schedule.loop != VAN_HERK or has_gaps_only_at_borders(job)


cdef void run_plain(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Plan* plain = &(<Stage*>task.scratch).parts.part
    cdef Task own = inner_task(task, 1)
    prepare_plain(plain, job, schedule.allowed)
    own.number, own.count = task.number, task.count
    own.scratch = more_scratch(task, plain.schedule.scratch_bytes)
    if own.scratch == NULL:
        report_fault(operands, NO_MEMORY)
    else:
        plain.schedule.run(&plain.job, &plain.schedule, operands, &own)
