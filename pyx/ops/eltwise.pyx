"""The elementwise sum and product, and the gradients of all three elementwise operations."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.cells cimport ANY, size_of
from core.job cimport Job, is_elementwise
from core.operands cimport Operands
from core.operations cimport (
    ELTWISE_MAX, ELTWISE_MAX_BACKWARD, ELTWISE_PROD_BACKWARD, ELTWISE_SUM, ELTWISE_SUM_BACKWARD,
    NO_OPERATION, OPERATIONS,
)
from core.schedule cimport Schedule, Task, task_begin, task_end
from loops.elementwise.blocks cimport BLOCK_CELLS, load_part, plan_blocks
from platform.compiler cimport unlikely
from platform.interrupt cimport checkpoint
from simd.vector cimport (
    CELL_TYPE, LANES, STORED_TYPE, VECTOR_BYTES, i_and, v_add, v_all, v_equal, v_multiply, v_store,
    vec,
)


cdef inline void store_part(char* array, int64_t at, int64_t count, vec values) noexcept nogil:
    """Stores the first `count` lanes from cell `at` on."""
    cdef vec whole
    array += at * size_of(STORED_TYPE)
    if count == LANES:
        v_store(array, values)
    else:
        v_store(<char*>&whole, values)
        memcpy(array, &whole, count * size_of(STORED_TYPE))


cdef inline void combine_cells(
    const Job* job, const Operands* operands, const vec* coeffs, int64_t at, int64_t count
) noexcept nogil:
    """Writes the weighted sum or the product of the terms, for `count` cells from cell `at` on."""
    cdef int type = job.source_type if CELL_TYPE == ANY else CELL_TYPE
    cdef vec result = load_part(operands.terms[0], type, at, count), cells
    cdef int64_t number
    if job.operation == ELTWISE_SUM:
        result = v_multiply(result, coeffs[0])
    for number in range(1, job.terms):
        cells = load_part(operands.terms[number], type, at, count)
        if job.operation == ELTWISE_SUM:
            result = v_add(result, v_multiply(cells, coeffs[number]))
        else:
            result = v_multiply(result, cells)
    store_part(operands.target, at, count, result)


cdef inline void distribute_cells(
    const Job* job, const Operands* operands, vec* factors, int64_t at, int64_t count
) noexcept nogil:
    """Writes each term's gradient, for `count` cells from cell `at` on.

    For a sum, `factors` holds the coefficients. For a product it is scratch memory, which gets the
    product of the terms after each term. So nothing is divided, and a zero does no harm.
    """
    cdef vec dy = load_part(operands.source, STORED_TYPE, at, count), gradient, winners = dy
    cdef vec earlier = v_all(1)
    cdef int64_t number, inputs = job.terms
    if job.operation == ELTWISE_MAX_BACKWARD:
        winners = load_part(operands.mask, job.mask_type, at, count)
    elif job.operation == ELTWISE_PROD_BACKWARD:
        factors[inputs - 1] = v_all(1)
        for number in range(inputs - 1, 0, -1):
            factors[number - 1] = v_multiply(
                factors[number], load_part(operands.terms[number], job.x_type, at, count)
            )
    for number in range(inputs):
        if job.operation == ELTWISE_MAX_BACKWARD:
            gradient = i_and(dy, v_equal(winners, v_all(number)))
        elif job.operation == ELTWISE_SUM_BACKWARD:
            gradient = v_multiply(dy, factors[number])
        else:
            gradient = v_multiply(dy, v_multiply(earlier, factors[number]))
            earlier = v_multiply(earlier, load_part(operands.terms[number], job.x_type, at, count))
        if operands.gradients[number] != NULL:
            store_part(operands.gradients[number], at, count, gradient)


cdef void eltwise(
    const Job* shared, const Schedule* schedule, const Operands* given, const Task* task
) noexcept nogil:
    # Local copies, which no store to the results can alias.
    cdef Job job = shared[0]
    cdef Operands operands = given[0]
    cdef vec* factors = <vec*>task.scratch
    cdef int64_t at = task_begin(task, schedule.tiling.count) * BLOCK_CELLS, number
    cdef int64_t stop = task_end(task, schedule.tiling.count) * BLOCK_CELLS
    cdef bint backward = OPERATIONS[job.operation].gradient == NO_OPERATION
    stop = min(stop, job.outer)
    for number in range(job.terms):
        factors[number] = v_all(operands.coeffs[number])
    while at < stop:
        if backward:
            distribute_cells(&job, &operands, factors, at, min(stop - at, LANES))
        elif at + LANES <= stop:
            combine_cells(&job, &operands, factors, at, LANES)
        else:
            combine_cells(&job, &operands, factors, at, stop - at)
        at += LANES
        if unlikely(at % BLOCK_CELLS == 0):
            checkpoint()


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if not is_elementwise(job) or job.operation == ELTWISE_MAX:
        return False
    if CELL_TYPE != ANY and job.source_type != CELL_TYPE:
        return False
    plan_blocks(job, schedule, eltwise, job.terms * VECTOR_BYTES)
    return True


include "core/choice/entry.pxi"
