"""What stands behind a pypool_plan, and what the units of the C interface share.

These units check a C caller's parameters and buffers, hand the parameters to the planner, and word
its verdict. Like the kernels they hold no Python object and no module state. Their functions give a
status.
"""

from libc.stdint cimport int64_t

from core.job cimport Axis
from core.operands cimport Operands
from core.operations cimport (
    AVERAGE, COUNT, ELEMENTWISE, ELTWISE_MAX, ELTWISE_PROD, ELTWISE_SUM, EXTREMUM, LP, MODE,
    NO_OPERATION, OPERATIONS, QUANTILE, STOCHASTIC, STOCHASTIC_INFERENCE, SUM, VARIANCE,
    WRITES_MASK, Operation,
)
from core.schedule cimport Plan
from core.scheduler cimport count_threads, pp_run, pp_work
from core.taps cimport Footprint, TapWeights
from pypool cimport capi as api

cdef extern from "capi/support.h" nogil:
    int fail "pp_fail"(int status, const char* format, ...)
    void in_parallel "pp_in_parallel"(
        int threads, void (*body)(void* context, int thread) noexcept nogil, void* context
    )

cdef struct Handle:
    api.pypool_params params
    int64_t output_shape[3]
    int64_t input_cells, output_cells
    # Each has its job. It has a schedule too, unless the batch is empty or calls.pyx refuses it.
    Plan forward, backward, unpool, unpool_backward
    double* ones  # the coefficients of a plain sum, allocated with the plan
    # The plan owns these. Each may be NULL.
    Footprint* footprint
    TapWeights* tap_weights[3]  # in the order of the caller's axes

# parameters.pyx. `whole` gets the defaults of the fields that an older program does not know.
cdef extern int pp_read_parameters(
    const api.pypool_params* given, api.pypool_params* whole
) noexcept nogil
# tables.pyx. It writes the plan's footprint and the weights of its taps.
cdef extern int pp_make_tables(Handle* plan) noexcept nogil
# shapes.pyx. It writes the plan's sizes, and three axes, of which the first may be unused.
cdef extern int pp_plan_shapes(Handle* plan, Axis* axes) noexcept nogil
# request.pyx. It writes plan.forward.job.
cdef extern int pp_plan_forward(Handle* plan) noexcept nogil


cdef inline void launch(void* team, int threads) noexcept nogil:
    in_parallel(threads, pp_work, team)


cdef inline int64_t run_in_parallel(const Plan* call, const Operands* operands) noexcept nogil:
    return pp_run(call, operands, count_threads(&call.schedule), launch, NULL)


cdef inline int64_t capped_product(int64_t first, int64_t second) noexcept nogil:
    """Of two numbers that are not negative. The cap lies above every limit."""
    cdef int64_t cap = <int64_t>1 << 62
    return cap if second and first > cap // second else first * second


# The public numbers follow those of cells.h, with 0 for ABSENT.
cdef inline int cell_type(int dtype) noexcept nogil:
    return dtype - 1


cdef inline int operation_of(int number) noexcept nogil:
    """The number in core/operations.h of a valid pypool_operation."""
    cdef int[17] rows = [
        NO_OPERATION, EXTREMUM, EXTREMUM, AVERAGE, LP, STOCHASTIC, STOCHASTIC_INFERENCE, EXTREMUM,
        ELTWISE_SUM, ELTWISE_PROD, ELTWISE_MAX, SUM, COUNT, VARIANCE, VARIANCE, QUANTILE, MODE,
    ]
    return rows[number]


cdef inline const Operation* row_of(int number) noexcept nogil:
    return &OPERATIONS[operation_of(number)]


cdef inline bint is_eltwise(int operation) noexcept nogil:
    return row_of(operation).direction == ELEMENTWISE


cdef inline bint has_winners(int operation) noexcept nogil:
    """Whether each result is one of the cells, which a mask can name."""
    cdef bint writes_mask = row_of(operation).mask == WRITES_MASK
    return writes_mask and operation != api.PYPOOL_MAX_ALL_TIES


cdef inline bint has_tap_weights(const api.pypool_params* params) noexcept nogil:
    cdef int axis
    for axis in range(3):
        if params.kernel_weights[axis] != NULL:
            return True
    return False


cdef inline bint takes_ranges(const api.pypool_params* params) noexcept nogil:
    return params.ranges[0] or params.ranges[1] or params.ranges[2]


cdef inline int null_pointer(const char* name) noexcept nogil:
    return fail(api.PYPOOL_NULL_POINTER, "%s is NULL", name)


cdef inline int between(
    const char* name, int64_t value, int64_t least, int64_t most
) noexcept nogil:
    if least <= value <= most:
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_BAD_PARAMETER, "%s must be between %jd and %jd, not %jd",
        name, least, most, value,
    )


cdef inline const char* why_no_gradient(const Handle* plan) noexcept nogil:
    """NULL if the plan has a backward pass for floating types."""
    if row_of(plan.params.operation).gradient == NO_OPERATION:
        return "this plan's operation has no gradient"
    if has_winners(plan.params.operation) and plan.params.mask == api.PYPOOL_NO_MASK:
        return "this operation's gradient needs a plan with a mask"
    return NULL


cdef inline bint can_unpool(const Handle* plan) noexcept nogil:
    return plan.params.mask == api.PYPOOL_EXPOSED_MASK and not is_eltwise(plan.params.operation)
