"""Run a plan: check the call and its buffers, start the threads, and word any fault."""

from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from capi.buffers cimport Array, array, check_apart, check_input, check_place, check_same_or_apart
from capi.plan cimport (
    Handle, can_unpool, cell_type, fail, is_eltwise, null_pointer, run_in_parallel, takes_ranges,
    why_no_gradient,
)
from capi.ranges cimport read_ranges
from core.bounds cimport Bounds
from core.cells cimport is_floating, read_cell
from core.job cimport Job, has_ranges
from core.operands cimport (
    BAD_WEIGHT, EQUALS_FILL, IS_NAN, NO_FAULT, NO_MEMORY, Operands, cause_of, position_of_fault,
)
from core.operations cimport (
    COUNT, ELTWISE_MAX_BACKWARD, ELTWISE_PROD, ELTWISE_SUM, EXTREMUM_BACKWARD, OPERATIONS,
    STOCHASTIC,
)
from core.schedule cimport Plan
from pypool cimport capi as api


cdef inline int check_results(Array y, Array mask, const Handle* plan) noexcept nogil:
    if mask.address and plan.params.mask == api.PYPOOL_NO_MASK:
        return fail(api.PYPOOL_WRONG_PLAN, "mask is not NULL, but the plan has no mask")
    return check_place(y) or check_place(mask) or check_apart(mask, y)


cdef inline int check_kind(const Handle* plan, bint eltwise) noexcept nogil:
    if plan == NULL:
        return null_pointer("plan")
    if is_eltwise(plan.params.operation) == eltwise:
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_WRONG_PLAN, "the pypool_eltwise calls take elementwise plans, and no other "
        "call does; this plan has operation %d", plan.params.operation,
    )


cdef inline int check_where(const Handle* plan, bint has_where) noexcept nogil:
    if has_where == plan.params.takes_where:
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_WRONG_PLAN, "the pypool_..._where calls take the plans with takes_where, and no "
        "other call does; this plan has takes_where %d", plan.params.takes_where,
    )


cdef inline int check_weights(const Handle* plan, bint has_weights) noexcept nogil:
    if has_weights == (plan.params.weights_dtype != 0):
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_WRONG_PLAN, "the pypool_..._weighted calls take the plans with a weights_dtype, "
        "and no other call does; this plan has weights_dtype %jd", plan.params.weights_dtype,
    )


cdef inline int check_ranges(const Handle* plan, bint gives_ranges) noexcept nogil:
    if gives_ranges == takes_ranges(&plan.params):
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_WRONG_PLAN, "the pypool_..._ranges calls take the plans with ranges, and no "
        "other call does; this plan has %s", <const char*>("none" if gives_ranges else "some"),
    )


cdef inline int check_floating(const Handle* plan) noexcept nogil:
    if is_floating(plan.forward.job.target_type):
        return api.PYPOOL_OK
    return fail(api.PYPOOL_BAD_TYPE, "gradients have the output's type, which must be floating")


cdef inline int check_gradient(const Handle* plan) noexcept nogil:
    cdef const char* reason = why_no_gradient(plan)
    return check_floating(plan) if reason == NULL else fail(api.PYPOOL_WRONG_PLAN, "%s", reason)


cdef inline int check_extras(
    const Handle* plan, bint has_where, bint has_weights, bint gives_ranges
) noexcept nogil:
    """Checks that a call has just those further arguments that the plan was made for."""
    return (
        check_kind(plan, False) or check_ranges(plan, gives_ranges)
        or check_weights(plan, has_weights) or check_where(plan, has_where)
    )


cdef inline int check_backward(const Handle* plan, bint has_where, bint has_weights) noexcept nogil:
    return check_extras(plan, has_where, has_weights, False) or check_gradient(plan)


cdef inline int check_unpooling(const Handle* plan) noexcept nogil:
    if can_unpool(plan):
        return api.PYPOOL_OK
    return fail(api.PYPOOL_WRONG_PLAN, "unpooling needs a plan with PYPOOL_EXPOSED_MASK")


cdef int report_refused_result(const Job* job, int64_t fault) noexcept nogil:
    cdef int64_t position = position_of_fault(fault)
    if cause_of(fault) == IS_NAN and has_ranges(job):
        return fail(
            api.PYPOOL_BAD_INPUT, "y[%jd] has no cell or is NaN, and y's type has no NaN: set fill",
            position,
        )
    if cause_of(fault) == IS_NAN:
        return fail(
            api.PYPOOL_BAD_INPUT, "y[%jd] does not fit output_dtype, because it is NaN: set fill",
            position,
        )
    if cause_of(fault) == EQUALS_FILL:
        return fail(
            api.PYPOOL_BAD_INPUT, "the sum y[%jd] equals nodata, and would read as a gap: set fill",
            position,
        )
    if job.operation == COUNT:
        return fail(api.PYPOOL_BAD_INPUT, "the count y[%jd] does not fit output_dtype", position)
    return fail(api.PYPOOL_BAD_INPUT, "the sum y[%jd] does not fit output_dtype", position)


cdef int report(const Plan* call, const Operands* operands, int64_t fault) noexcept nogil:
    """Words the fault of a run, and gives its status."""
    cdef const Job* job = &call.job
    if fault == NO_MEMORY:
        return fail(
            api.PYPOOL_NO_MEMORY, "could not allocate %jd bytes of scratch per thread",
            call.schedule.scratch_bytes + call.schedule.more_bytes,
        )
    if cause_of(fault) == BAD_WEIGHT:
        fault = position_of_fault(fault)
        return fail(
            api.PYPOOL_BAD_INPUT, "weights[%jd] is %g, but must be finite and not negative",
            fault, read_cell(operands.weights, job.weights_type, fault),
        )
    if OPERATIONS[job.operation].weighs_by_value:
        return fail(
            api.PYPOOL_BAD_INPUT,
            "x[%jd] is %g, but stochastic pooling needs finite values that are not negative",
            fault, read_cell(operands.source, job.stored_type, fault),
        )
    if OPERATIONS[job.operation].takes_dtype or cause_of(fault) == IS_NAN:
        return report_refused_result(job, fault)
    cdef const char* wanted = "an index within the pooled axes"
    if job.operation == EXTREMUM_BACKWARD:
        wanted = "the index of a cell in that output's window"
    elif job.operation == ELTWISE_MAX_BACKWARD:
        wanted = "the number of an input"
    return fail(
        api.PYPOOL_BAD_MASK, "mask[%jd] is %.17g, which is neither -1 nor %s",
        fault, read_cell(operands.mask, job.mask_type, fault), wanted,
    )


cdef int run(const Handle* plan, const Plan* call, const Operands* operands) noexcept nogil:
    if plan.input_cells == 0:
        return api.PYPOOL_OK
    cdef int64_t fault = run_in_parallel(call, operands)
    return api.PYPOOL_OK if fault == NO_FAULT else report(call, operands, fault)


cdef inline Operands operands_of(Array source, Array target, Array mask) noexcept nogil:
    cdef Operands operands
    memset(&operands, 0, sizeof(operands))
    operands.source = <const char*>source.address
    operands.target = <char*>target.address
    operands.mask = <char*>mask.address if mask.size else NULL
    return operands


cdef inline Array mask_array(const Handle* plan, const void* mask) noexcept nogil:
    return array("mask", mask, plan.output_cells, plan.forward.job.mask_type)


cdef int pool(
    const Handle* plan, const void* x, const void** where, const void** weights, void* y,
    void* mask, bint keyed, uint64_t key, const api.pypool_ranges* ranges,
) noexcept nogil:
    """`where` and `weights` point to those arguments, if the call has them."""
    cdef int status = check_extras(plan, where != NULL, weights != NULL, ranges != NULL)
    cdef Bounds bounds[3]
    if status:
        return status
    cdef const Job* job = &plan.forward.job
    if keyed != (job.operation == STOCHASTIC):
        return fail(
            api.PYPOOL_WRONG_PLAN, "pypool_stochastic_forward takes PYPOOL_STOCHASTIC plans, and "
            "pypool_forward the others; this plan has operation %d", plan.params.operation,
        )
    cdef Array source = array("x", x, plan.input_cells, cell_type(plan.params.dtype))
    cdef Array target = array("y", y, plan.output_cells, job.target_type)
    cdef Array winners = mask_array(plan, mask)
    cdef Operands operands = operands_of(source, target, winners)
    operands.key, operands.bounds = key, bounds
    if where != NULL:
        operands.where = <const char*>where[0]
    if weights != NULL:
        operands.weights = <const char*>weights[0]
    cdef Array present = array("where", operands.where, plan.input_cells, job.where_type)
    return (
        check_results(target, winners, plan) or check_input(source, target)
        or check_apart(winners, source) or check_input(present, target)
        or check_input(
            array("weights", operands.weights, plan.input_cells, job.weights_type), target
        )
        or check_apart(winners, present) or read_ranges(plan, ranges, target, winners, bounds)
        or run(plan, &plan.forward, &operands)
    )


cdef public int pypool_forward(
    const api.pypool_plan* plan, const void* x, void* y, void* mask
) noexcept nogil:
    return pool(<const Handle*>plan, x, NULL, NULL, y, mask, False, 0, NULL)


cdef public int pypool_forward_where(
    const api.pypool_plan* plan, const void* x, const void* where, void* y, void* mask
) noexcept nogil:
    return pool(<const Handle*>plan, x, &where, NULL, y, mask, False, 0, NULL)


cdef public int pypool_forward_weighted(
    const api.pypool_plan* plan, const void* x, const void* where, const void* weights, void* y
) noexcept nogil:
    return pool(
        <const Handle*>plan, x, NULL if where == NULL else &where, &weights, y, NULL, False, 0,
        NULL,
    )


cdef public int pypool_forward_ranges(
    const api.pypool_plan* plan, const api.pypool_ranges* ranges, const void* x, const void* where,
    const void* weights, void* y, void* mask,
) noexcept nogil:
    if ranges == NULL:
        return null_pointer("ranges")
    return pool(
        <const Handle*>plan, x, NULL if where == NULL else &where,
        NULL if weights == NULL else &weights, y, mask, False, 0, ranges,
    )


cdef public int pypool_stochastic_forward(
    const api.pypool_plan* plan, const void* x, void* y, void* mask, uint64_t key
) noexcept nogil:
    return pool(<const Handle*>plan, x, NULL, NULL, y, mask, True, key, NULL)


cdef int transfer(
    const Handle* plan, const Plan* call, Array source, Array target, const void* mask,
    const void* x, const void* y, const void* where, const void* weights,
    const api.pypool_ranges* ranges=NULL,
) noexcept nogil:
    """Runs a backward pass or an unpooling, after checking its buffers."""
    cdef const Job* job = &call.job
    cdef Array winners = mask_array(plan, mask)
    cdef Operands operands = operands_of(source, target, winners)
    cdef Bounds bounds[3]
    operands.x, operands.bounds = <const char*>x, bounds
    operands.y, operands.where = <const char*>y, <const char*>where
    operands.weights = <const char*>weights
    return (
        check_place(target) or check_input(source, target) or check_input(winners, target)
        or check_input(array("x", x, plan.input_cells, job.x_type), target)
        or check_input(array("y", y, plan.output_cells, job.y_type), target)
        or check_input(array("where", where, plan.input_cells, job.where_type), target)
        or check_input(array("weights", weights, plan.input_cells, job.weights_type), target)
        or read_ranges(plan, ranges, target, target, bounds) or run(plan, call, &operands)
    )


cdef inline Array like_input(
    const Handle* plan, const char* name, const void* cells
) noexcept nogil:
    return array(name, cells, plan.input_cells, plan.forward.job.target_type)


cdef inline Array like_output(
    const Handle* plan, const char* name, const void* cells
) noexcept nogil:
    return array(name, cells, plan.output_cells, plan.forward.job.target_type)


cdef public int pypool_backward(
    const api.pypool_plan* handle, const void* dy, const void* mask, const void* x, const void* y,
    void* dx,
) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    return check_backward(plan, False, False) or transfer(
        plan, &plan.backward, like_output(plan, "dy", dy), like_input(plan, "dx", dx), mask, x, y,
        NULL, NULL,
    )


cdef public int pypool_backward_where(
    const api.pypool_plan* handle, const void* dy, const void* mask, const void* x,
    const void* where, void* dx,
) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    return check_backward(plan, True, False) or transfer(
        plan, &plan.backward, like_output(plan, "dy", dy), like_input(plan, "dx", dx), mask, x,
        NULL, where, NULL,
    )


cdef public int pypool_backward_weighted(
    const api.pypool_plan* handle, const void* dy, const void* x, const void* where,
    const void* weights, void* dx,
) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    return check_backward(plan, where != NULL, True) or transfer(
        plan, &plan.backward, like_output(plan, "dy", dy), like_input(plan, "dx", dx), NULL, x,
        NULL, where, weights,
    )


cdef public int pypool_backward_ranges(
    const api.pypool_plan* handle, const api.pypool_ranges* ranges, const void* dy,
    const void* mask, const void* x, const void* where, const void* weights, void* dx,
) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    if ranges == NULL:
        return null_pointer("ranges")
    cdef int status = check_extras(plan, where != NULL, weights != NULL, True)
    return status or check_gradient(plan) or transfer(
        plan, &plan.backward, like_output(plan, "dy", dy), like_input(plan, "dx", dx), mask, x,
        NULL, where, weights, ranges,
    )


cdef public int pypool_unpool(
    const api.pypool_plan* handle, const void* y, const void* mask, void* x
) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    return check_kind(plan, False) or check_unpooling(plan) or transfer(
        plan, &plan.unpool, like_output(plan, "y", y), like_input(plan, "x", x), mask, NULL, NULL,
        NULL, NULL,
    )


cdef public int pypool_unpool_backward(
    const api.pypool_plan* handle, const void* dx, const void* mask, void* dy
) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    return check_kind(plan, False) or check_unpooling(plan) or check_floating(plan) or transfer(
        plan, &plan.unpool_backward, like_input(plan, "dx", dx), like_output(plan, "dy", dy),
        mask, NULL, NULL, NULL, NULL,
    )


cdef int set_coeffs(const Handle* plan, const double* coeffs, Operands* operands) noexcept nogil:
    cdef int64_t number
    operands.coeffs = coeffs if coeffs != NULL else <const double*>plan.ones
    if coeffs != NULL and plan.forward.job.operation != ELTWISE_SUM:
        return fail(api.PYPOOL_WRONG_PLAN, "coeffs apply only to PYPOOL_ELTWISE_SUM")
    for number in range(plan.params.inputs):
        if not isfinite(operands.coeffs[number]):
            return fail(
                api.PYPOOL_BAD_PARAMETER, "coeffs[%jd] must be finite, not %g",
                number, coeffs[number],
            )
    return api.PYPOOL_OK


cdef inline Array input_of(const Handle* plan, const void* cells) noexcept nogil:
    return array("an entry of xs", cells, plan.input_cells, plan.forward.job.x_type)


cdef public int pypool_eltwise_forward(
    const api.pypool_plan* handle, const void* const* xs, const double* coeffs, void* y, void* mask
) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    cdef int status = check_kind(plan, True)
    if status:
        return status
    if xs == NULL:
        return null_pointer("xs")
    cdef Array target = like_output(plan, "y", y), winners = mask_array(plan, mask), source
    cdef Operands operands = operands_of(input_of(plan, NULL), target, winners)
    cdef int64_t number
    operands.terms = <const char**>xs
    status = set_coeffs(plan, coeffs, &operands) or check_results(target, winners, plan)
    for number in range(plan.params.inputs):
        source = input_of(plan, xs[number])
        status = status or check_input(source, winners) or check_same_or_apart(target, source)
    return status or run(plan, &plan.forward, &operands)


cdef int check_gradients(
    const Handle* plan, Array dy, Array mask, const void* const* xs, void* const* dxs
) noexcept nogil:
    cdef int64_t number, other
    cdef Array target
    cdef int status = check_place(dy) or check_place(mask)
    for number in range(plan.params.inputs):
        if xs != NULL:
            status = status or check_place(input_of(plan, xs[number]))
        if status or dxs[number] == NULL:
            continue
        target = like_input(plan, "an entry of dxs", dxs[number])
        status = check_place(target) or check_same_or_apart(target, dy) or check_apart(target, mask)
        for other in range(plan.params.inputs):
            if xs != NULL:
                status = status or check_apart(target, input_of(plan, xs[other]))
            if other < number and dxs[other] != NULL:
                status = status or check_apart(target, like_input(plan, "another", dxs[other]))
    return status


cdef public int pypool_eltwise_backward(
    const api.pypool_plan* handle, const void* dy, const void* mask, const void* const* xs,
    const double* coeffs, void* const* dxs,
) noexcept nogil:
    cdef const Handle* plan = <const Handle*>handle
    cdef int status = check_kind(plan, True) or check_gradient(plan)
    if status:
        return status
    if plan.forward.job.operation != ELTWISE_PROD:
        xs = NULL
    elif xs == NULL:
        return null_pointer("xs")
    if dxs == NULL:
        return null_pointer("dxs")
    cdef Array source = like_output(plan, "dy", dy), winners = mask_array(plan, mask)
    cdef Operands operands = operands_of(source, like_input(plan, "dx", NULL), winners)
    operands.terms = <const char**>xs
    operands.gradients = <char**>dxs
    return (
        set_coeffs(plan, coeffs, &operands) or check_gradients(plan, source, winners, xs, dxs)
        or run(plan, &plan.backward, &operands)
    )
