"""Check a caller's weights of the cells, before any result is written."""

from libc.float cimport DBL_MAX
from libc.stdint cimport int64_t

from core.cells cimport FLOAT64, is_unsigned
from core.job cimport CHANNEL, PLANE, WEIGHTS, Job
from core.operands cimport BAD_WEIGHT, Operands, refusal, report_fault
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport Tile, cells_in, cut, first_tile, next_tile, start_tiling
from stages.block cimport position_in
from stages.boxes cimport Operand, load_box, operand_of, stride_along

cdef enum:
    BATCH = 2048


cdef inline bint is_bad(double weight) noexcept nogil:
    return not ((weight >= 0) & (weight <= DBL_MAX))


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
    cdef double* values = <double*>task.scratch
    cdef int64_t at, found
    cdef Tiling tiling
    tile_weights(&tiling, job, &weights)
    cdef Tile tile = first_tile(&tiling, task)
    while tile.left:
        load_box(&weights, &tile, <char*>values, FLOAT64, <char*>(values + BATCH))
        found = 0
        for at in range(cells_in(&tile)):
            found += is_bad(values[at])
        for at in range(cells_in(&tile) if found else 0):
            if is_bad(values[at]):
                report_fault(operands, refusal(BAD_WEIGHT, position_in(&weights, &tile, at)))
        next_tile(&tiling, &tile)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """Adds the check to a schedule that already has its stage."""
    if not is_unsigned(job.weights_type):
        schedule.check = check_weights
        schedule.scratch_bytes = max(schedule.scratch_bytes, 2 * BATCH * <int64_t>sizeof(double))
    return True


include "core/choice/entry.pxi"
