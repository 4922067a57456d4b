"""Choose the shape of a job's blocks."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from core.cells cimport ABSENT, size_of
from core.job cimport (
    CHANNEL, DEPTH, DIMENSIONS, PLANE, ROLES, SOURCE, TARGET, Axis, Job, is_backward, type_of,
)
from core.schedule cimport Tiling
from core.tiles cimport cut, must_stay_whole, start_tiling
from core.windows cimport ceil_div, extent_of, most_cells_under
from stages.boxes cimport Operand, is_like_input, operand_of, stride_along

# The bytes of an operand that a block holds side by side: at least, and preferably.
cdef enum:
    SHORTEST_RUN = 64
    LONG_RUN = 512


cdef int64_t outputs_along(const Job* job, int dim) noexcept nogil:
    if dim == PLANE:
        return job.outer
    return job.inner if dim == CHANNEL else job.axes[dim - DEPTH].outputs


cdef int64_t cells_per_output(const Job* job, int dim) noexcept nogil:
    if dim == PLANE or dim == CHANNEL:
        return 1
    return ceil_div(job.axes[dim - DEPTH].length, job.axes[dim - DEPTH].outputs)


cdef int64_t least_outputs(const Job* job, int dim) noexcept nogil:
    """Cells that two blocks share are loaded twice, so keep them a small part of a block."""
    if dim == PLANE or dim == CHANNEL:
        return 1
    cdef const Axis* axis = &job.axes[dim - DEPTH]
    if must_stay_whole(job, dim):
        return axis.outputs
    cdef int64_t overlap = extent_of(axis) - axis.stride
    return max((8 if is_backward(job) else 4) * overlap // axis.stride, 1)


cdef double bytes_in_block(const Job* job, const int64_t* chunk) noexcept nogil:
    """The size of all operands, in a block that has `chunk` outputs along each dimension."""
    cdef double count, outputs = 1, cells = 1, total = 0
    cdef int dim, role
    for dim in range(DIMENSIONS):
        outputs *= chunk[dim]
        if dim == PLANE or dim == CHANNEL:
            cells *= chunk[dim]
        elif chunk[dim] == outputs_along(job, dim):
            cells *= job.axes[dim - DEPTH].length
        else:
            cells *= most_cells_under(&job.axes[dim - DEPTH], chunk[dim])
    for role in range(ROLES):
        if type_of(job, role) != ABSENT:
            count = cells if is_like_input(job, role) else outputs
            total += count * size_of(type_of(job, role))
    return total


cdef void order_by_strides(const Operand* operand, int* dims) noexcept nogil:
    """Lists the dimensions from the fastest in memory to the slowest."""
    cdef int dim, at
    for dim in range(CHANNEL, PLANE - 1, -1):
        at = CHANNEL - dim
        while at and llabs(stride_along(operand, dims[at - 1])) > llabs(stride_along(operand, dim)):
            dims[at] = dims[at - 1]
            at -= 1
        dims[at] = dim


cdef inline int largest_role(const Job* job) noexcept nogil:
    return TARGET if is_backward(job) else SOURCE


cdef void lengthen_runs_of(
    const Job* job, const Operand* operand, int role, int64_t* chunk, int64_t shortest
) noexcept nogil:
    """Widens a block until its part of the operand lies in runs of `shortest` bytes."""
    cdef int dims[5]
    cdef int64_t step, run = size_of(operand.type)
    cdef int dim, rank
    order_by_strides(operand, dims)
    for rank in range(DIMENSIONS):
        dim = dims[rank]
        step = cells_per_output(job, dim) if is_like_input(job, role) else 1
        chunk[dim] = max(chunk[dim], min(ceil_div(shortest, run * step), outputs_along(job, dim)))
        run = min(run * step * chunk[dim], shortest)


cdef void lengthen_runs(const Job* job, int64_t* chunk, int64_t least) noexcept nogil:
    """Widens a block until each operand has runs of `least` bytes, in memory and in scratch."""
    cdef Operand operand
    cdef int role
    for role in range(ROLES):
        operand = operand_of(job, NULL, role)
        if operand.type == ABSENT:
            continue
        if role == largest_role(job) and least > SHORTEST_RUN:
            lengthen_runs_of(job, &operand, role, chunk, 4 * least)
        else:
            lengthen_runs_of(job, &operand, role, chunk, least)
        operand.view, operand.pitches = NULL, NULL  # as it will lie in scratch
        lengthen_runs_of(job, &operand, role, chunk, least)


cdef public void pp_cut_blocks(Tiling* tiling, const Job* job, int64_t capacity) noexcept nogil:
    """Blocks hold whole cache lines of every operand, and grow along the largest one's memory."""
    cdef int64_t chunk[5]
    cdef int64_t wider[5]
    cdef int dims[5]
    cdef int64_t fewer, run = SHORTEST_RUN
    cdef Operand operand
    cdef int dim, rank
    start_tiling(tiling, job, False)
    cdef const int64_t* extent = tiling.extent
    for dim in range(DIMENSIONS):
        wider[dim] = min(least_outputs(job, dim), extent[dim])
    while run <= LONG_RUN:
        lengthen_runs(job, wider, run)
        if run == SHORTEST_RUN or bytes_in_block(job, wider) <= capacity:
            memcpy(chunk, wider, sizeof(chunk))
        run *= 2
    operand = operand_of(job, NULL, largest_role(job))
    order_by_strides(&operand, dims)
    for rank in range(DIMENSIONS):
        dim = dims[rank]
        fewer = chunk[dim]
        chunk[dim] = <int64_t>min(fewer * capacity / bytes_in_block(job, chunk), extent[dim])
        chunk[dim] = cut(tiling, dim, max(chunk[dim], fewer))
