"""Make a plan: choose its types and options, prepare a job for each call, and answer queries."""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free

from capi.plan cimport (
    Plan, can_unpool, cell_type, fail, is_eltwise, null_pointer, operation_of,
    pp_choose_special_values, pp_plan_shapes, pp_read_parameters, why_no_gradient,
)
from core.cells cimport ABSENT, BOOL, is_floating, is_unsigned, size_of
from core.geometry cimport pp_find_empty_window
from core.job cimport CONSTANT, Job, Options, declared_taps, input_pixels, prepare, reads_x
from core.missing cimport none_missing
from core.operations cimport (
    ALL_TIES_BACKWARD, AVERAGE_BACKWARD, NO_OPERATION, OPERATIONS, UNPOOL, UNPOOL_BACKWARD,
    compact_mask_type, index_mask_type, largest_index, result_type,
)
from platform.machine cimport pp_instruction_set, pp_instruction_set_is_known
from pypool cimport capi as api
from pypool.capi cimport pypool_params


cdef inline int public_dtype(int type) noexcept nogil:
    return type + 1


cdef void choose_options(const api.pypool_params* params, Options* options) noexcept nogil:
    options.inputs = params.inputs
    options.minimum = params.operation == api.PYPOOL_MIN
    options.omit_nan = (
        params.nan_policy != api.PYPOOL_NAN_PROPAGATE and is_floating(cell_type(params.dtype))
    )
    options.fill_lowest = params.nan_policy == api.PYPOOL_NAN_LEGACY
    options.count_padding = params.count_include_pad
    options.divisor = 1 if params.operation == api.PYPOOL_SUM else params.divisor
    options.p = params.p
    options.scale = 1
    options.root, options.ddof = params.operation == api.PYPOOL_DEVIATION, params.ddof
    options.q, options.method, options.first_tie = params.q, params.method, params.ties


cdef int choose_cell_types(const api.pypool_params* params, Job* job) noexcept nogil:
    if params.output_dtype == api.PYPOOL_BOOL:
        return fail(api.PYPOOL_BAD_TYPE, "output_dtype must be a number type, not PYPOOL_BOOL")
    job.source_type = cell_type(params.dtype)
    job.target_type = result_type(job.operation, job.source_type, job.options.method)
    if params.output_dtype != api.PYPOOL_DEFAULT_DTYPE:
        job.target_type = cell_type(params.output_dtype)
    job.mask_type = job.y_type = job.gaps_type = ABSENT
    job.where_type = BOOL if params.takes_where else ABSENT
    job.x_type = job.source_type if reads_x(job) else ABSENT
    return api.PYPOOL_OK


cdef int choose_mask_type(const api.pypool_params* params, Job* job) noexcept nogil:
    cdef bint eltwise = is_eltwise(params.operation), may_lack_winner = job.options.omit_nan
    if params.takes_where or params.nodata != NULL or params.min_count > 1:
        may_lack_winner = True
    cdef int compact = compact_mask_type(params.inputs if eltwise else declared_taps(job))
    cdef int64_t last = (params.inputs if eltwise else input_pixels(job)) - 1
    cdef int number, requested = cell_type(params.mask_dtype)
    if params.mask == api.PYPOOL_NO_MASK:
        return api.PYPOOL_OK
    for number in range(3):
        may_lack_winner = may_lack_winner or job.axes[number].pad_mode == CONSTANT or (
            not job.axes[number].pad_mode and pp_find_empty_window(&job.axes[number]) >= 0
        )
    if params.mask == api.PYPOOL_COMPACT_MASK and compact != ABSENT:
        job.mask_type = compact
        job.options.compact_mask = not eltwise
    elif requested == ABSENT:
        job.mask_type = index_mask_type(last + 1)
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
    cdef int x_type = job.source_type
    job.operation = OPERATIONS[job.operation].gradient
    if params.operation == api.PYPOOL_MAX_ALL_TIES:
        job.operation, job.y_type = ALL_TIES_BACKWARD, x_type
    job.source_type = job.target_type
    job.options.keep = params.dx_keep
    job.options.scale = params.dx_scale
    if params.nan_policy == api.PYPOOL_NAN_LEGACY:
        job.options.omit_nan = False
    if job.operation != AVERAGE_BACKWARD:  # the mask says it all
        job.options.missing, job.where_type = none_missing(), ABSENT
    job.x_type = x_type if job.operation != NO_OPERATION and reads_x(job) else ABSENT


cdef int prepare_if(const Plan* plan, Job* job, bint wanted) noexcept nogil:
    if not wanted or plan.input_cells == 0 or prepare(job, pp_instruction_set()):
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_BAD_TYPE, "no kernel of operation %d takes dtype %d",
        plan.params.operation, plan.params.dtype,
    )


cdef int prepare_jobs(Plan* plan) noexcept nogil:
    cdef int number
    plan.backward = plan.unpool = plan.forward
    describe_backward(&plan.params, &plan.backward)
    plan.unpool.options.missing, plan.unpool.where_type = none_missing(), ABSENT
    for number in range(3):
        plan.unpool.axes[number].pad_mode = 0  # the mask names real cells
    plan.unpool_backward = plan.unpool
    plan.unpool.operation = UNPOOL
    plan.unpool_backward.operation = UNPOOL_BACKWARD
    plan.unpool_backward.options.last_writer = True
    cdef bint floating = is_floating(plan.forward.target_type)
    return (
        prepare_if(plan, &plan.forward, True)
        or prepare_if(plan, &plan.backward, floating and why_no_gradient(plan) == NULL)
        or prepare_if(plan, &plan.unpool, can_unpool(plan))
        or prepare_if(plan, &plan.unpool_backward, floating and can_unpool(plan))
    )


cdef public int pypool_plan_create(
    const api.pypool_params* given, api.pypool_plan** made
) noexcept nogil:
    cdef pypool_params whole
    cdef const api.pypool_params* params = &whole
    if made == NULL:
        return null_pointer("plan")
    made[0] = NULL
    if given == NULL:
        return null_pointer("params")
    if not pp_instruction_set_is_known():
        return fail(api.PYPOOL_BAD_PARAMETER, "the variable PYPOOL_ISA names no instruction set")
    cdef int status = pp_read_parameters(given, &whole)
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
    plan.forward.operation = operation_of(params.operation)
    choose_options(params, &plan.forward.options)
    status = (
        pp_plan_shapes(plan) or choose_cell_types(params, &plan.forward)
        or pp_choose_special_values(params, &plan.forward)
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
