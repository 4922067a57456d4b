"""What stands behind a pypool_plan, and what the units of the C interface share.

The engine trusts its caller, so these units make every check that pypool's Python layer makes. Like
the kernels they hold no Python object and no module state. Their functions give a status.
"""

from libc.stdint cimport int64_t

from core.job cimport Job
from core.operations cimport (
    AVERAGE, COUNT, ELEMENTWISE, ELTWISE_MAX, ELTWISE_PROD, ELTWISE_SUM, EXTREMUM, LP, MODE,
    NO_OPERATION, OPERATIONS, QUANTILE, STOCHASTIC, STOCHASTIC_INFERENCE, SUM, VARIANCE,
    WRITES_MASK,
)
from pypool cimport capi as api

cdef extern from "capi/support.h" nogil:
    int fail "pp_fail"(int status, const char* format, ...)
    void in_parallel "pp_in_parallel"(
        int threads, void (*body)(void* context, int thread) noexcept nogil, void* context
    )

cdef struct Plan:
    api.pypool_params params
    int64_t output_shape[3]
    int64_t input_cells, output_cells
    # Each has its types. It has a kernel too, unless the batch is empty or calls.pyx refuses it.
    Job forward, backward, unpool, unpool_backward
    double* ones  # the coefficients of a plain sum, allocated with the plan

# parameters.pyx. `whole` gets the defaults of the fields that an older program does not know.
cdef extern int pp_read_parameters(
    const api.pypool_params* given, api.pypool_params* whole
) noexcept nogil
# special_values.pyx
cdef extern int pp_choose_special_values(const api.pypool_params* params, Job* job) noexcept nogil
# shapes.pyx
cdef extern int pp_plan_shapes(Plan* plan) noexcept nogil


cdef inline int64_t capped_product(int64_t first, int64_t second) noexcept nogil:
    """Of two numbers that are not negative. The cap lies above every limit."""
    cdef int64_t cap = <int64_t>1 << 62
    return cap if second and first > cap // second else first * second


# The public numbers follow those of cells.h, with 0 for ABSENT.
cdef inline int cell_type(int dtype) noexcept nogil:
    return dtype - 1


cdef inline int operation_of(int number) noexcept nogil:
    """The row of core/operations.h for a valid pypool_operation."""
    cdef int[17] rows = [
        NO_OPERATION, EXTREMUM, EXTREMUM, AVERAGE, LP, STOCHASTIC, STOCHASTIC_INFERENCE, EXTREMUM,
        ELTWISE_SUM, ELTWISE_PROD, ELTWISE_MAX, SUM, COUNT, VARIANCE, VARIANCE, QUANTILE, MODE,
    ]
    return rows[number]


cdef inline bint is_eltwise(int operation) noexcept nogil:
    return OPERATIONS[operation_of(operation)].direction == ELEMENTWISE


cdef inline bint picks_a_cell(int operation) noexcept nogil:
    """Whether a mask can say which."""
    cdef bint writes_mask = OPERATIONS[operation_of(operation)].mask == WRITES_MASK
    return writes_mask and operation != api.PYPOOL_MAX_ALL_TIES


cdef inline int null_pointer(const char* name) noexcept nogil:
    return fail(api.PYPOOL_NULL_POINTER, "%s is NULL", name)


cdef inline const char* why_no_gradient(const Plan* plan) noexcept nogil:
    """NULL if the plan has a backward pass for floating types."""
    if OPERATIONS[plan.forward.operation].gradient == NO_OPERATION:
        return "this plan's operation has no gradient"
    if picks_a_cell(plan.params.operation) and plan.params.mask == api.PYPOOL_NO_MASK:
        return "this operation's gradient needs a plan with a mask"
    return NULL


cdef inline bint can_unpool(const Plan* plan) noexcept nogil:
    return plan.params.mask == api.PYPOOL_EXPOSED_MASK and not is_eltwise(plan.params.operation)
