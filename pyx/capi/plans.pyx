"""Make a plan: choose its types and rules, prepare a job for each call, and answer queries."""

from libc.stdint cimport INT32_MAX, INT64_MAX, UINT8_MAX, UINT16_MAX, int32_t, int64_t
from libc.stdlib cimport calloc, free

from cells cimport *
from job cimport *
from plan cimport *
from pypool cimport capi as api


# The public numbers follow those of cells.h, with 0 for ABSENT.
cdef inline int cell_type(int dtype) noexcept nogil:
    return dtype - 1


cdef inline int public_dtype(int type) noexcept nogil:
    return type + 1


cdef void choose_rule(const api.pypool_params* params, Rule* rule) noexcept nogil:
    cdef int operation = params.operation
    if is_eltwise(operation):
        rule.kernel = ELTWISE
        rule.inputs = params.inputs
        rule.op = ELTWISE_SUM if operation == api.PYPOOL_ELTWISE_SUM else (
            ELTWISE_PROD if operation == api.PYPOOL_ELTWISE_PROD else ELTWISE_MAX
        )
    elif operation == api.PYPOOL_AVERAGE:
        rule.kernel = AVERAGE
    elif operation == api.PYPOOL_LP:
        rule.kernel = LP
    elif operation == api.PYPOOL_STOCHASTIC:
        rule.kernel = STOCHASTIC
    elif operation == api.PYPOOL_STOCHASTIC_INFERENCE:
        rule.kernel = EXPECTATION
    else:
        rule.kernel = EXTREMUM
    rule.minimum = operation == api.PYPOOL_MIN
    rule.omit_nan = (
        params.nan_policy != api.PYPOOL_NAN_PROPAGATE and is_floating(cell_type(params.dtype))
    )
    rule.fill_lowest = params.nan_policy == api.PYPOOL_NAN_LEGACY
    rule.count_padding = params.count_include_pad
    rule.divisor = params.divisor
    rule.p = params.p
    rule.scale = 1


cdef int choose_cell_types(const api.pypool_params* params, Job* job) noexcept nogil:
    cdef bint copies = picks_a_cell(params.operation) or job.rule.kernel == EXTREMUM
    if params.output_dtype == api.PYPOOL_BOOL:
        return fail(api.PYPOOL_BAD_TYPE, "output_dtype must be a number type, not PYPOOL_BOOL")
    job.source_type = cell_type(params.dtype)
    job.target_type = job.source_type if copies or is_floating(job.source_type) else FLOAT64
    if params.output_dtype != api.PYPOOL_DEFAULT_DTYPE:
        job.target_type = cell_type(params.output_dtype)
    job.mask_type = job.y_type = ABSENT
    job.x_type = job.source_type if job.rule.kernel == ELTWISE else ABSENT
    return api.PYPOOL_OK


cdef int64_t largest_index(int type) noexcept nogil:
    if type in (INT64, UINT64):
        return INT64_MAX
    if not is_floating(type):
        return (<int64_t>1 << (8 * size_of(type) - (not is_unsigned(type)))) - 1
    return <int64_t>1 << (
        8 if type == BFLOAT16 else 11 if type == FLOAT16 else 24 if type == FLOAT32 else 53
    )


cdef int choose_mask_type(const api.pypool_params* params, Job* job) noexcept nogil:
    """By the rules of pypool/_dtypes.py."""
    cdef bint eltwise = job.rule.kernel == ELTWISE, may_lack_winner = job.rule.omit_nan
    cdef int64_t taps = params.inputs if eltwise else 1
    cdef int64_t last = (params.inputs if eltwise else input_pixels(job)) - 1
    cdef int number, requested = cell_type(params.mask_dtype)
    if params.mask == api.PYPOOL_NO_MASK:
        return api.PYPOOL_OK
    for number in range(3):
        taps = capped_product(taps, job.axes[number].kernel)
        may_lack_winner = may_lack_winner or pp_find_empty_window(&job.axes[number]) >= 0
    if params.mask == api.PYPOOL_COMPACT_MASK and taps <= UINT16_MAX:
        job.mask_type = UINT8 if taps <= UINT8_MAX else UINT16
        job.rule.compact_mask = not eltwise
    elif requested == ABSENT:
        job.mask_type = INT32 if last <= INT32_MAX else INT64
    elif requested == BOOL:
        return fail(api.PYPOOL_BAD_TYPE, "mask_dtype must be a number type, not PYPOOL_BOOL")
    elif last > largest_index(requested):
        return fail(
            api.PYPOOL_BAD_TYPE, "mask_dtype holds indices up to %jd, but they reach %jd",
            largest_index(requested), last,
        )
    elif may_lack_winner and is_unsigned(requested):
        return fail(
            api.PYPOOL_BAD_TYPE,
            "mask_dtype is unsigned, so it cannot hold the -1 of a window without a winner",
        )
    else:
        job.mask_type = requested
    return api.PYPOOL_OK


cdef void describe_backward(const api.pypool_params* params, Job* job) noexcept nogil:
    """`job` starts as a copy of the forward one."""
    cdef int forward = job.rule.kernel, x_type = job.source_type
    job.source_type = job.target_type
    job.rule.keep = params.dx_keep
    job.rule.scale = params.dx_scale
    if forward == ELTWISE:
        job.rule.kernel = ELTWISE_BACKWARD
    elif forward == LP:
        job.rule.kernel = LP_BACKWARD
        job.x_type = x_type
    elif forward == AVERAGE:
        job.rule.kernel = AVERAGE_BACKWARD
        job.rule.omit_nan = params.nan_policy == api.PYPOOL_NAN_OMIT
        job.x_type = x_type if job.rule.omit_nan else ABSENT
    elif params.operation == api.PYPOOL_MAX_ALL_TIES:
        job.rule.kernel = TIES
        job.x_type = job.y_type = x_type
    else:
        job.rule.kernel = ROUTE


cdef int prepare(const Plan* plan, Job* job, bint wanted) noexcept nogil:
    if not wanted or plan.input_cells == 0 or pp_prepare(job):
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_BAD_TYPE, "no kernel of operation %d takes dtype %d",
        plan.params.operation, plan.params.dtype,
    )


cdef int prepare_jobs(Plan* plan) noexcept nogil:
    plan.backward = plan.unpool = plan.unpool_backward = plan.forward
    describe_backward(&plan.params, &plan.backward)
    plan.unpool.rule.kernel = UNPOOL
    plan.unpool_backward.rule.kernel = GATHER
    plan.unpool_backward.rule.last_writer = True
    cdef bint floating = is_floating(plan.forward.target_type)
    return (
        prepare(plan, &plan.forward, True)
        or prepare(plan, &plan.backward, floating and why_no_gradient(plan) == NULL)
        or prepare(plan, &plan.unpool, can_unpool(plan))
        or prepare(plan, &plan.unpool_backward, floating and can_unpool(plan))
    )


cdef public int pypool_plan_create(
    const api.pypool_params* params, api.pypool_plan** made
) noexcept nogil:
    if made == NULL:
        return null_pointer("plan")
    made[0] = NULL
    if params == NULL:
        return null_pointer("params")
    if not pp_instruction_set_is_known():
        return fail(api.PYPOOL_BAD_PARAMETER, "the variable PYPOOL_ISA names no instruction set")
    cdef int status = pp_check_parameters(params)
    if status:
        return status
    cdef size_t size = sizeof(Plan) + params.inputs * sizeof(double)
    cdef Plan* plan = <Plan*>calloc(1, size)
    if plan == NULL:
        return fail(api.PYPOOL_NO_MEMORY, "could not allocate a plan of %zu bytes", size)
    plan.params = params[0]
    plan.ones = <double*>(plan + 1)
    cdef int64_t number
    for number in range(params.inputs):
        plan.ones[number] = 1
    choose_rule(params, &plan.forward.rule)
    status = (
        pp_plan_shapes(plan) or choose_cell_types(params, &plan.forward)
        or choose_mask_type(params, &plan.forward) or prepare_jobs(plan)
    )
    if status:
        free(plan)
    else:
        made[0] = <api.pypool_plan*>plan
    return status


cdef public void pypool_plan_destroy(api.pypool_plan* plan) noexcept nogil:
    free(plan)


cdef int check_query(const Plan* plan, const char* name, const void* answer) noexcept nogil:
    if plan == NULL:
        return null_pointer("plan")
    return null_pointer(name) if answer == NULL else api.PYPOOL_OK


cdef public int pypool_output_shape(const api.pypool_plan* handle, int64_t* shape) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    cdef int axis, status = check_query(plan, "shape", shape)
    if status:
        return status
    if is_eltwise(plan.params.operation):
        return fail(api.PYPOOL_WRONG_PLAN, "an elementwise plan has no pooled axes")
    for axis in range(plan.params.rank):
        shape[axis] = plan.output_shape[axis]
    return api.PYPOOL_OK


cdef public int pypool_output_bytes(const api.pypool_plan* handle, size_t* size) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    cdef int status = check_query(plan, "bytes", size)
    if not status:
        size[0] = plan.output_cells * size_of(plan.forward.target_type)
    return status


cdef public int pypool_output_dtype(const api.pypool_plan* handle, int32_t* dtype) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    cdef int status = check_query(plan, "dtype", dtype)
    if not status:
        dtype[0] = public_dtype(plan.forward.target_type)
    return status


cdef public int pypool_mask_bytes(const api.pypool_plan* handle, size_t* size) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    cdef int status = check_query(plan, "bytes", size)
    if not status:
        size[0] = plan.output_cells * size_of(plan.forward.mask_type) if plan.params.mask else 0
    return status


cdef public int pypool_mask_dtype(const api.pypool_plan* handle, int32_t* dtype) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    cdef int status = check_query(plan, "dtype", dtype)
    if not status:
        dtype[0] = public_dtype(plan.forward.mask_type)
    return status
