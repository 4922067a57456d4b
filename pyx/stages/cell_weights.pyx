"""Check a caller's weights of the cells, before any result is written."""

from libc.float cimport DBL_MAX, FLT_MAX
from libc.stdint cimport int64_t

from core.cells cimport FLOAT32, FLOAT64, is_unsigned
from core.job cimport CHANNEL, PLANE, WEIGHTS, Job
from core.operands cimport BAD_WEIGHT, Operands, refusal, report_fault
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport Tile, cells_in, cut, first_tile, next_tile, start_tiling
from stages.block cimport position_in
from stages.boxes cimport Operand, corner_of, lies_dense, load_box, operand_of, stride_along

cdef enum:
    BATCH = 4096


cdef inline bint is_bad(const char* weights, int type, int64_t at) noexcept nogil:
    cdef float single
    cdef double weight
    if type == FLOAT32:
        single = (<const float*>weights)[at]
        return not ((single >= 0) & (single <= FLT_MAX))
    weight = (<const double*>weights)[at]
    return not ((weight >= 0) & (weight <= DBL_MAX))


cdef inline int64_t first_bad(const char* weights, int type, int64_t count) noexcept nogil:
    """Gives the position among float32 or float64 weights, or -1 if they are all good."""
    cdef int64_t at
    cdef int found = 0
    for at in range(count):
        found |= is_bad(weights, type, at)
    for at in range(count if found else 0):
        if is_bad(weights, type, at):
            return at
    return -1


cdef void tile_weights(Tiling* tiling, const Job* job, const Operand* weights) noexcept nogil:
    """Cuts the weights into batches. Of an axis along which they repeat, it takes the first."""
    cdef int64_t capacity = BATCH
    cdef int dim
    start_tiling(tiling, job, True)
    for dim in range(CHANNEL, PLANE - 1, -1):
        if stride_along(weights, dim) == 0 and weights.view.dims[dim].count == 1:
            tiling.extent[dim] = 1
        capacity //= cut(tiling, dim, capacity)


cdef void check_weights(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Operand weights = operand_of(job, operands, WEIGHTS)
    cdef int type = FLOAT32 if weights.type == FLOAT32 else FLOAT64
    cdef char* values
    cdef int64_t at
    cdef Tiling tiling
    tile_weights(&tiling, job, &weights)
    cdef Tile tile = first_tile(&tiling, task)
    while tile.left:
        if weights.type == type and lies_dense(&weights, &tile):
            values = corner_of(&weights, &tile)
        else:
            values = task.scratch
            load_box(&weights, &tile, values, type, values + BATCH * sizeof(double))
        if type == FLOAT32:
            at = first_bad(values, FLOAT32, cells_in(&tile))
        else:
            at = first_bad(values, FLOAT64, cells_in(&tile))
        if at >= 0:
            report_fault(operands, refusal(BAD_WEIGHT, position_in(&weights, &tile, at)))
        next_tile(&tiling, &tile)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """Adds the check to a schedule that already has its stage."""
    if not is_unsigned(job.weights_type):
        schedule.check = check_weights
        schedule.scratch_bytes = max(schedule.scratch_bytes, 2 * BATCH * <int64_t>sizeof(double))
    return True


include "core/choice/entry.pxi"
