"""Where the arrays of one run of a job lie, and how that run reports a fault."""

from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from core.bounds cimport Bounds
from core.cells cimport size_of
from core.job cimport Job, is_backward, output_pixels, row_start

# A run gives one of these, or else the position of the first bad mask entry, input or result.
cdef enum:
    NO_FAULT = -1
    NO_MEMORY = -2
    INTERRUPTED = -4

# Why a result or a weight was refused. The cause lies in the top bits of the fault, above the
# position.
cdef enum:
    OUT_OF_RANGE, IS_NAN, EQUALS_FILL, BAD_WEIGHT
cdef enum:
    POSITION_BITS = 61

# The results of one level of a pyramid.
cdef struct LevelArrays:
    char* target
    char* gaps

# What a later job needs of one output of a pyramid, to make the next levels from it.
cdef struct SavedState:
    char total[16]
    double count

# A job reads only those that its operation and its types call for.
cdef struct Operands:
    # One for each role in job.pxd.
    const char* source
    char* target
    char* mask
    const char* x
    const char* y
    const char* where
    char* gaps
    const char* weights
    const Bounds* bounds  # one for each axis that has ranges
    # Stochastic pooling.
    uint64_t key  # of the random draws
    # Quantiles and modes: see loops/order/keys.pxd.
    const int32_t* ranks
    char* next_cells
    const uint8_t* presence
    # Elementwise operations. Each array has an entry per term. A NULL gradient is not computed.
    # Several quantiles of ranges are terms too: each has its q in `coeffs`, and its result here.
    const char** terms
    char** gradients
    const double* coeffs
    # Pyramids. The states are dense.
    const LevelArrays* levels
    const SavedState* states_below
    SavedState* saved_states
    # The scheduler sets this, for report_fault.
    int64_t* fault

# In scheduler.pyx. The least position that any thread reports becomes the fault of the run.
cdef extern void report_fault "pp_report_fault"(
    const Operands* operands, int64_t position
) noexcept nogil


cdef inline int64_t refusal(int cause, int64_t position) noexcept nogil:
    """The fault to report for a result that its type cannot hold."""
    return (<int64_t>cause << POSITION_BITS) + position


cdef inline int cause_of(int64_t fault) noexcept nogil:
    return fault >> POSITION_BITS


cdef inline int64_t position_of_fault(int64_t fault) noexcept nogil:
    return fault - refusal(cause_of(fault), 0)


cdef inline char** field_of(const Operands* operands, int role) noexcept nogil:
    """The field that holds the address of the array of this role."""
    cdef const void* fields[8]
    fields[:] = [
        &operands.source, &operands.target, &operands.mask, &operands.x, &operands.y,
        &operands.where, &operands.gaps, &operands.weights,
    ]
    return <char**>fields[role]


cdef inline const char* source_end(const Job* job, const Operands* operands) noexcept nogil:
    """The address past which a vector load must not read."""
    if operands.source == NULL:  # its cells are made on demand
        return NULL
    cdef int64_t cells = row_start(
        job, job.outer - 1, job.axes[0].length - 1, job.axes[1].length - 1
    )
    cells += job.axes[2].length * job.inner
    if is_backward(job):
        cells = job.outer * output_pixels(job) * job.inner
    return operands.source + cells * size_of(job.source_type)
