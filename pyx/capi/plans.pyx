"""Make a plan: prepare a job for each call that it allows, and answer queries."""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free

from capi.plan cimport (
    Handle, can_unpool, fail, is_eltwise, null_pointer, pp_make_tables, pp_plan_forward,
    pp_read_parameters, row_of, why_no_gradient,
)
from core.cells cimport is_floating, size_of
from core.job cimport NO_PAD_MODE, Job
from core.operations cimport ALL_TIES_BACKWARD, UNPOOL, UNPOOL_BACKWARD
from core.options cimport BlendOptions
from core.planner.planner cimport plan_gradient
from core.schedule cimport Allowed, Plan, prepare
from platform.machine cimport pp_instruction_set, pp_instruction_set_is_known
from pypool cimport capi as api
from pypool.capi cimport pypool_params


cdef inline int public_dtype(int type) noexcept nogil:
    return type + 1


cdef int prepare_if(const Handle* plan, Plan* call, bint wanted) noexcept nogil:
    cdef Allowed allowed = Allowed(pp_instruction_set(), 0, 0, -1)
    if not wanted or plan.input_cells == 0 or prepare(call, allowed):
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_BAD_TYPE, "no kernel of operation %d takes dtype %d",
        plan.params.operation, plan.params.dtype,
    )


cdef void plan_unpooling(Job* job, int operation) noexcept nogil:
    """`job` starts as a copy of the forward one."""
    cdef int number
    plan_gradient(job, operation)
    for number in range(3):
        job.axes[number].pad_mode = NO_PAD_MODE  # the mask names real cells
        if job.axes[number].listed:  # and it may name any, so the windows do not matter
            job.axes[number].listed, job.axes[number].kernel = 0, 1


cdef int prepare_jobs(Handle* plan) noexcept nogil:
    cdef const api.pypool_params* params = &plan.params
    cdef int gradient = row_of(params.operation).gradient
    if params.operation == api.PYPOOL_MAX_ALL_TIES:
        gradient = ALL_TIES_BACKWARD
    plan.backward.job = plan.unpool.job = plan.unpool_backward.job = plan.forward.job
    plan_gradient(&plan.backward.job, gradient)
    plan.backward.job.options.blend = BlendOptions(params.dx_keep, params.dx_scale)
    plan_unpooling(&plan.unpool.job, UNPOOL)
    plan_unpooling(&plan.unpool_backward.job, UNPOOL_BACKWARD)
    cdef bint floating = is_floating(plan.forward.job.target_type)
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
    cdef size_t size = sizeof(Handle) + params.inputs * sizeof(double)
    cdef Handle* plan = <Handle*>calloc(1, size)
    if plan == NULL:
        return fail(api.PYPOOL_NO_MEMORY, "could not allocate a plan of %zu bytes", size)
    plan.params = params[0]
    plan.ones = <double*>(plan + 1)
    cdef int64_t number
    for number in range(params.inputs):
        plan.ones[number] = 1
    status = pp_make_tables(plan) or pp_plan_forward(plan) or prepare_jobs(plan)
    if status:
        pypool_plan_destroy(<api.pypool_plan*>plan)
    else:
        made[0] = <api.pypool_plan*>plan
    return status


cdef public void pypool_plan_destroy(api.pypool_plan* handle) noexcept nogil:
    cdef Handle* plan = <Handle*>handle
    cdef int axis
    if plan == NULL:
        return
    free(plan.footprint)
    for axis in range(3):
        free(plan.tap_weights[axis])
    free(plan)


cdef int check_query(const Handle* plan, const char* name, const void* answer) noexcept nogil:
    if plan == NULL:
        return null_pointer("plan")
    return null_pointer(name) if answer == NULL else api.PYPOOL_OK


cdef public int pypool_output_shape(const api.pypool_plan* handle, int64_t* shape) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    cdef int axis, status = check_query(plan, "shape", shape)
    if status:
        return status
    if is_eltwise(plan.params.operation):
        return fail(api.PYPOOL_WRONG_PLAN, "an elementwise plan has no pooled axes")
    for axis in range(plan.params.rank):
        shape[axis] = plan.output_shape[axis]
    return api.PYPOOL_OK


cdef public int pypool_output_bytes(const api.pypool_plan* handle, size_t* size) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    cdef int status = check_query(plan, "bytes", size)
    if not status:
        size[0] = plan.output_cells * size_of(plan.forward.job.target_type)
    return status


cdef public int pypool_output_dtype(const api.pypool_plan* handle, int32_t* dtype) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    cdef int status = check_query(plan, "dtype", dtype)
    if not status:
        dtype[0] = public_dtype(plan.forward.job.target_type)
    return status


cdef public int pypool_mask_bytes(const api.pypool_plan* handle, size_t* size) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    cdef int status = check_query(plan, "bytes", size)
    if not status:
        size[0] = plan.output_cells * size_of(plan.forward.job.mask_type) if plan.params.mask else 0
    return status


cdef public int pypool_mask_dtype(const api.pypool_plan* handle, int32_t* dtype) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    cdef int status = check_query(plan, "dtype", dtype)
    if not status:
        dtype[0] = public_dtype(plan.forward.job.mask_type)
    return status
