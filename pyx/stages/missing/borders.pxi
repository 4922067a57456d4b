# A job with thin edges first runs as if it had none. Then its borders are done again.

from libc.stdint cimport int64_t

from core.cells cimport is_floating
from core.job cimport (
    CHANNEL, DEPTH, NO_FAULT, NO_MEMORY, NO_PAD_MODE, Axis, Buffers, Job, Task, more_scratch,
    prepare_part, report_fault,
)
from core.missing cimport needs_screening
from core.operations cimport SUM
from core.choice.selection cimport VAN_HERK
from core.tiles cimport Tile, cells_in
from core.windows cimport Span, ceil_div, cells_under, extent_of
from stages.block cimport Block

# From stages/missing/parts.pxi: Stage
# From stages/missing/forward.pyx: run_block


cdef Span inner_outputs(const Axis* axis) noexcept nogil:
    """Those whose windows the edge mode does not reach."""
    cdef int64_t first = min(ceil_div(axis.before, axis.stride), axis.outputs)
    cdef int64_t stop = ceil_div(axis.length + axis.before - extent_of(axis) + 1, axis.stride)
    if not axis.pad_mode:
        return Span(0, axis.outputs, 0, 0)
    return Span(first, max(min(stop, axis.outputs) - first, 0), 0, 0)


cdef Block block_under(const Job* job, const Tile* outputs) noexcept nogil:
    cdef Block block = Block(outputs[0], outputs[0], outputs[0])
    cdef Span under
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        under = cells_under(&job.axes[dim - DEPTH], outputs.begin[dim], outputs.end[dim])
        block.cells.begin[dim], block.cells.end[dim] = under.first, under.first + under.count
    return block


cdef void run_borders(Stage* stage, const Task* task, Tile rest) noexcept nogil:
    """The parts of a tile that edge modes reach, a side at a time."""
    cdef int64_t first, stop
    cdef Span inner
    cdef Tile border
    cdef int dim, side
    stage.fault = NO_FAULT
    for dim in range(DEPTH, CHANNEL):
        inner = inner_outputs(&stage.job.axes[dim - DEPTH])
        first = min(max(inner.first, rest.begin[dim]), rest.end[dim])
        stop = min(max(inner.first + inner.count, first), rest.end[dim])
        for side in range(2):
            border = rest
            border.begin[dim] = stop if side else rest.begin[dim]
            border.end[dim] = rest.end[dim] if side else first
            if cells_in(&border) and stage.fault != NO_MEMORY:
                stage.block = block_under(&stage.padded, &border)
                run_block(stage, task)
        rest.begin[dim], rest.end[dim] = first, stop


cdef bint prepare_plain(Job* plain, const Job* job) noexcept nogil:
    """The job without its edge modes. Gives whether that is one phase, and worth running first."""
    cdef double inner = 1
    cdef int number
    plain[0] = job[0]
    for number in range(3):
        inner *= <double>inner_outputs(&job.axes[number]).count / job.axes[number].outputs
        plain.axes[number].pad_mode = NO_PAD_MODE
    # A part of a sum may not fit where the whole does.
    if job.operation == SUM and not is_floating(job.target_type):
        return False
    if needs_screening(job) or inner < 0.8:
        return False
    if not prepare_part(plain) or plain.earlier[0] != NULL or plain.has_empty_windows:
        return False
    return plain.loop != VAN_HERK  # beside which a copy costs less than thin borders do


cdef void run_plain(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef Job* plain = &(<Stage*>task.scratch).part
    prepare_plain(plain, job)
    cdef Task own = Task(
        task.number, task.count, more_scratch(task, plain.scratch_bytes), task.more + 1
    )
    if own.scratch == NULL:
        report_fault(buffers, NO_MEMORY)
    else:
        plain.run(plain, buffers, &own)
