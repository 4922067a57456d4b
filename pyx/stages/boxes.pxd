"""Moving a box of an operand to or from dense scratch (boxes.pyx), and converting (convert.pyx)."""

from libc.stdint cimport int64_t

from core.cells cimport size_of
from core.job cimport (
    CHANNEL, DEPTH, DIMENSIONS, HEIGHT, PLANE, ROLES, SOURCE, TARGET, WEIGHTS, WHERE, WIDTH, X, Job,
    View, ViewDim, is_backward, takes_pitches, type_of,
)
from core.operands cimport Operands, field_of
from core.tiles cimport Tile, size_along

cdef extern from *:
    """
    #define pp_load_box PP_JOIN(pp_load_box_, PP_ISA)
    #define pp_load_turned PP_JOIN(pp_load_turned_, PP_ISA)
    #define pp_store_box PP_JOIN(pp_store_box_, PP_ISA)
    #define pp_convert PP_JOIN(pp_convert_, PP_ISA)
    """

# One of a job's arrays. Without a view it is aligned, in native byte order, and dense but for gaps
# between its rows.
cdef struct Operand:
    char* cells
    int type
    const View* view
    int64_t extent[5]
    const int64_t* pitches  # see Job; NULL if it has no such gaps

# `dense` has the box's shape and `type`. Unless that is the operand's, `spare` must be large enough
# for the box in the operand's type.
cdef extern void load_box "pp_load_box"(
    const Operand* operand, const Tile* box, char* dense, int type, char* spare
) noexcept nogil
# Loads a box that lies within a dense one `around` it. Its cells start at the operand's `first`,
# and go on along each dimension in a direction: 1, -1 or 0.
cdef extern void load_turned "pp_load_turned"(
    const Operand* operand, const int64_t* first, const int* directions, const Tile* box,
    char* dense, const Tile* around,
) noexcept nogil
# `dense` has the operand's type, and the shape of a box `around` the one that is stored.
cdef extern void store_box "pp_store_box"(
    const Operand* operand, const Tile* box, const char* dense, const Tile* around
) noexcept nogil
# Integer types round half up and saturate, and take NaN as 0. Gives whether any cell did not fit.
cdef extern bint convert "pp_convert"(
    char* target, int target_type, const char* source, int source_type, int64_t count
) noexcept nogil


cdef inline bint is_like_input(const Job* job, int role) noexcept nogil:
    """Whether the array of this role has the input's shape, and not the output's."""
    return role in (X, WHERE, WEIGHTS) or role == (TARGET if is_backward(job) else SOURCE)


cdef inline Operand operand_of(const Job* job, const Operands* operands, int role) noexcept nogil:
    """Describes one array of a job. Without `operands`, its address is NULL."""
    cdef Operand operand
    cdef int axis
    operand.cells = NULL if operands == NULL else field_of(operands, role)[0]
    operand.type = job.stored_type if role == SOURCE else type_of(job, role)
    operand.view = job.views[role]
    operand.pitches = NULL
    if role == SOURCE and takes_pitches(job) and job.pitches[HEIGHT]:
        operand.pitches = &job.pitches[0]
    operand.extent[PLANE], operand.extent[CHANNEL] = job.outer, job.inner
    for axis in range(3):
        operand.extent[DEPTH + axis] = (
            job.axes[axis].length if is_like_input(job, role) else job.axes[axis].outputs
        )
    return operand


cdef inline bint has_only_source_view(const Job* job) noexcept nogil:
    """Whether a loop that loads boxes can take the other operands as they are."""
    cdef int role
    for role in range(TARGET, ROLES):
        if job.views[role] != NULL:
            return False
    return True


cdef inline int64_t stride_along(const Operand* operand, int dim) noexcept nogil:
    """In bytes. Where a dimension stands for several axes, that of the fastest."""
    cdef int64_t stride = size_of(operand.type)
    cdef int later
    if operand.view != NULL:
        return operand.view.dims[dim].strides[0]
    if operand.pitches != NULL and dim < WIDTH:
        return stride * operand.pitches[dim]
    for later in range(dim + 1, DIMENSIONS):
        stride *= operand.extent[later]
    return stride


cdef inline int64_t offset_along(const Operand* operand, int dim, int64_t index) noexcept nogil:
    """The distance in bytes from index 0 to `index` along one dimension."""
    if operand.view == NULL or operand.view.dims[dim].count == 1:
        return index * stride_along(operand, dim)
    cdef const ViewDim* axes = &operand.view.dims[dim]
    cdef int64_t offset = 0
    cdef int axis
    for axis in range(axes.count):
        offset += index % axes.lengths[axis] * axes.strides[axis]
        index //= axes.lengths[axis]
    return offset


cdef inline int64_t even_run(const Operand* operand, int dim, int64_t index) noexcept nogil:
    """How many cells from `index` on are evenly spaced."""
    if operand.view == NULL or operand.view.dims[dim].count == 1:
        return operand.extent[dim] - index
    return operand.view.dims[dim].lengths[0] - index % operand.view.dims[dim].lengths[0]


cdef inline char* corner_of(const Operand* operand, const Tile* box) noexcept nogil:
    cdef char* corner = operand.cells
    cdef int dim
    for dim in range(DIMENSIONS):
        corner += offset_along(operand, dim, box.begin[dim])
    return corner


cdef inline bint lies_in_rows(
    const Operand* operand, const Tile* box, int64_t* pitches
) noexcept nogil:
    """Whether a loop can read the box where it lies. If so, `pitches` gets its Job.pitches."""
    cdef int64_t size = size_of(operand.type), dense = size, stride, row = size
    cdef int dim
    if operand.view != NULL and (
        operand.view.swapped or operand.view.unaligned or operand.view.make != NULL
    ):
        return False
    for dim in range(CHANNEL, PLANE - 1, -1):
        stride = stride_along(operand, dim) if size_along(box, dim) > 1 else dense
        if size_along(box, dim) > even_run(operand, dim, box.begin[dim]):
            return False
        if stride != dense if dim >= WIDTH else stride < row:
            return False
        dense = stride * size_along(box, dim)
        if dim >= WIDTH:
            row = dense
        else:
            pitches[dim] = stride // size
    return True


cdef inline bint lies_dense(const Operand* operand, const Tile* box) noexcept nogil:
    """Whether the box is one unbroken run of aligned, native cells in C order."""
    cdef int64_t pitches[3]
    cdef int64_t dense = size_along(box, WIDTH) * size_along(box, CHANNEL)
    cdef int dim
    if not lies_in_rows(operand, box, pitches):
        return False
    for dim in range(HEIGHT, PLANE - 1, -1):
        if pitches[dim] != dense:
            return False
        dense *= size_along(box, dim)
    return True
