"""Run a plan: check the call and its buffers, start the threads, and word any fault."""

from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memset

from capi.plan cimport (
    Plan, can_unpool, cell_type, fail, in_parallel, is_eltwise, null_pointer, why_no_gradient,
)
from core.cells cimport ABSENT, is_floating, read_cell, size_of
from core.job cimport (
    EQUALS_FILL, IS_NAN, NO_FAULT, NO_MEMORY, POSITION_BITS, Buffers, Job, refusal,
)
from core.operations cimport (
    COUNT, ELTWISE_MAX_BACKWARD, ELTWISE_PROD, ELTWISE_SUM, EXTREMUM_BACKWARD, STOCHASTIC,
    STOCHASTIC_INFERENCE, SUM,
)
from core.scheduler cimport count_threads, pp_run, pp_work
from pypool cimport capi as api

# A caller's buffer. One that the call does not use has no bytes.
cdef struct Array:
    const char* name
    uintptr_t address, size, alignment


cdef inline Array array(
    const char* name, const void* address, int64_t cells, int type
) noexcept nogil:
    return Array(
        name, <uintptr_t>address, 0 if type == ABSENT else cells * size_of(type), size_of(type)
    )


cdef inline int check_place(Array buffer) noexcept nogil:
    if buffer.size and not buffer.address:
        return null_pointer(buffer.name)
    if buffer.size and buffer.address & (buffer.alignment - 1):
        return fail(
            api.PYPOOL_BAD_BUFFER, "%s is at %p, which is not aligned to %zu bytes",
            buffer.name, <void*>buffer.address, buffer.alignment,
        )
    return api.PYPOOL_OK


cdef inline int check_apart(Array written, Array other) noexcept nogil:
    # A negative distance wraps to one that is larger than any buffer.
    if written.size and other.size and (
        other.address - written.address < written.size
        or written.address - other.address < other.size
    ):
        return fail(api.PYPOOL_BAD_BUFFER, "%s overlaps %s", written.name, other.name)
    return api.PYPOOL_OK


cdef inline int check_input(Array read, Array written) noexcept nogil:
    return check_place(read) or check_apart(written, read)


cdef inline int check_same_or_apart(Array written, Array read) noexcept nogil:
    if written.address == read.address and written.size == read.size:
        return api.PYPOOL_OK
    return check_apart(written, read)


cdef inline int check_results(Array y, Array mask, const Plan* plan) noexcept nogil:
    if mask.address and plan.params.mask == api.PYPOOL_NO_MASK:
        return fail(api.PYPOOL_WRONG_PLAN, "mask is not NULL, but the plan has no mask")
    return check_place(y) or check_place(mask) or check_apart(mask, y)


cdef inline int check_kind(const Plan* plan, bint eltwise) noexcept nogil:
    if plan == NULL:
        return null_pointer("plan")
    if is_eltwise(plan.params.operation) == eltwise:
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_WRONG_PLAN, "the pypool_eltwise calls take elementwise plans, and no other "
        "call does; this plan has operation %d", plan.params.operation,
    )


cdef inline int check_where(const Plan* plan, bint has_where) noexcept nogil:
    if has_where == plan.params.takes_where:
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_WRONG_PLAN, "the pypool_..._where calls take the plans with takes_where, and no "
        "other call does; this plan has takes_where %d", plan.params.takes_where,
    )


cdef inline int check_floating(const Plan* plan) noexcept nogil:
    if is_floating(plan.forward.target_type):
        return api.PYPOOL_OK
    return fail(api.PYPOOL_BAD_TYPE, "gradients have the output's type, which must be floating")


cdef inline int check_gradient(const Plan* plan) noexcept nogil:
    cdef const char* reason = why_no_gradient(plan)
    return check_floating(plan) if reason == NULL else fail(api.PYPOOL_WRONG_PLAN, "%s", reason)


cdef inline int check_unpooling(const Plan* plan) noexcept nogil:
    if can_unpool(plan):
        return api.PYPOOL_OK
    return fail(api.PYPOOL_WRONG_PLAN, "unpooling needs a plan with PYPOOL_EXPOSED_MASK")


cdef int report(const Job* job, const Buffers* buffers, int64_t fault) noexcept nogil:
    if fault == NO_MEMORY:
        return fail(
            api.PYPOOL_NO_MEMORY, "could not allocate %jd bytes of scratch per thread",
            job.scratch_bytes + job.more_bytes,
        )
    if job.operation in (STOCHASTIC, STOCHASTIC_INFERENCE):
        return fail(
            api.PYPOOL_BAD_INPUT,
            "x[%jd] is %g, but stochastic pooling needs finite values that are not negative",
            fault, read_cell(buffers.source, job.stored_type, fault),
        )
    if fault >> POSITION_BITS == IS_NAN:
        return fail(
            api.PYPOOL_BAD_INPUT, "y[%jd] does not fit output_dtype, because it is NaN: set fill",
            fault - refusal(IS_NAN, 0),
        )
    if fault >> POSITION_BITS == EQUALS_FILL:
        return fail(
            api.PYPOOL_BAD_INPUT, "the sum y[%jd] equals nodata, and would read as a gap: set fill",
            fault - refusal(EQUALS_FILL, 0),
        )
    if job.operation == SUM:
        return fail(api.PYPOOL_BAD_INPUT, "the sum y[%jd] does not fit output_dtype", fault)
    if job.operation == COUNT:
        return fail(api.PYPOOL_BAD_INPUT, "the count y[%jd] does not fit output_dtype", fault)
    cdef const char* wanted = "an index within the pooled axes"
    if job.operation == EXTREMUM_BACKWARD:
        wanted = "the index of a cell in that output's window"
    elif job.operation == ELTWISE_MAX_BACKWARD:
        wanted = "the number of an input"
    return fail(
        api.PYPOOL_BAD_MASK, "mask[%jd] is %.17g, which is neither -1 nor %s",
        fault, read_cell(buffers.mask, job.mask_type, fault), wanted,
    )


cdef void launch(void* team, int threads) noexcept nogil:
    in_parallel(threads, pp_work, team)


cdef int run(const Plan* plan, const Job* job, const Buffers* buffers) noexcept nogil:
    if plan.input_cells == 0:
        return api.PYPOOL_OK
    cdef int64_t fault = pp_run(job, buffers, count_threads(job), launch, NULL)
    return api.PYPOOL_OK if fault == NO_FAULT else report(job, buffers, fault)


cdef inline Buffers buffers_of(Array source, Array target, Array mask) noexcept nogil:
    cdef Buffers buffers
    memset(&buffers, 0, sizeof(buffers))
    buffers.source = <const char*>source.address
    buffers.target = <char*>target.address
    buffers.mask = <char*>mask.address if mask.size else NULL
    return buffers


cdef inline Array mask_array(const Plan* plan, const void* mask) noexcept nogil:
    return array("mask", mask, plan.output_cells, plan.forward.mask_type)


cdef int pool(
    const Plan* plan, const void* x, const void** where, void* y, void* mask, bint keyed,
    uint64_t key,
) noexcept nogil:
    """`where` points to the argument, if the call has one."""
    cdef int status = check_kind(plan, False) or check_where(plan, where != NULL)
    if status:
        return status
    cdef const Job* job = &plan.forward
    if keyed != (job.operation == STOCHASTIC):
        return fail(
            api.PYPOOL_WRONG_PLAN, "pypool_stochastic_forward takes PYPOOL_STOCHASTIC plans, and "
            "pypool_forward the others; this plan has operation %d", plan.params.operation,
        )
    cdef Array source = array("x", x, plan.input_cells, cell_type(plan.params.dtype))
    cdef Array target = array("y", y, plan.output_cells, job.target_type)
    cdef Array winners = mask_array(plan, mask)
    cdef Buffers buffers = buffers_of(source, target, winners)
    buffers.key = key
    if where != NULL:
        buffers.where = <const char*>where[0]
    cdef Array present = array("where", buffers.where, plan.input_cells, job.where_type)
    return (
        check_results(target, winners, plan) or check_input(source, target)
        or check_apart(winners, source) or check_input(present, target)
        or check_apart(winners, present) or run(plan, job, &buffers)
    )


cdef public int pypool_forward(
    const api.pypool_plan* plan, const void* x, void* y, void* mask
) noexcept nogil:
    return pool(<const Plan*>plan, x, NULL, y, mask, False, 0)


cdef public int pypool_forward_where(
    const api.pypool_plan* plan, const void* x, const void* where, void* y, void* mask
) noexcept nogil:
    return pool(<const Plan*>plan, x, &where, y, mask, False, 0)


cdef public int pypool_stochastic_forward(
    const api.pypool_plan* plan, const void* x, void* y, void* mask, uint64_t key
) noexcept nogil:
    return pool(<const Plan*>plan, x, NULL, y, mask, True, key)


cdef int transfer(
    const Plan* plan, const Job* job, Array source, Array target, const void* mask,
    const void* x, const void* y, const void* where,
) noexcept nogil:
    cdef Array winners = mask_array(plan, mask)
    cdef Buffers buffers = buffers_of(source, target, winners)
    buffers.x = <const char*>x
    buffers.y, buffers.where = <const char*>y, <const char*>where
    return (
        check_place(target) or check_input(source, target) or check_input(winners, target)
        or check_input(array("x", x, plan.input_cells, job.x_type), target)
        or check_input(array("y", y, plan.output_cells, job.y_type), target)
        or check_input(array("where", where, plan.input_cells, job.where_type), target)
        or run(plan, job, &buffers)
    )


cdef inline Array like_input(const Plan* plan, const char* name, const void* cells) noexcept nogil:
    return array(name, cells, plan.input_cells, plan.forward.target_type)


cdef inline Array like_output(const Plan* plan, const char* name, const void* cells) noexcept nogil:
    return array(name, cells, plan.output_cells, plan.forward.target_type)


cdef public int pypool_backward(
    const api.pypool_plan* handle, const void* dy, const void* mask, const void* x, const void* y,
    void* dx,
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    return check_kind(plan, False) or check_where(plan, False) or check_gradient(plan) or transfer(
        plan, &plan.backward, like_output(plan, "dy", dy), like_input(plan, "dx", dx), mask, x, y,
        NULL,
    )


cdef public int pypool_backward_where(
    const api.pypool_plan* handle, const void* dy, const void* mask, const void* x,
    const void* where, void* dx,
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    return check_kind(plan, False) or check_where(plan, True) or check_gradient(plan) or transfer(
        plan, &plan.backward, like_output(plan, "dy", dy), like_input(plan, "dx", dx), mask, x,
        NULL, where,
    )


cdef public int pypool_unpool(
    const api.pypool_plan* handle, const void* y, const void* mask, void* x
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    return check_kind(plan, False) or check_unpooling(plan) or transfer(
        plan, &plan.unpool, like_output(plan, "y", y), like_input(plan, "x", x), mask, NULL, NULL,
        NULL,
    )


cdef public int pypool_unpool_backward(
    const api.pypool_plan* handle, const void* dx, const void* mask, void* dy
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    return check_kind(plan, False) or check_unpooling(plan) or check_floating(plan) or transfer(
        plan, &plan.unpool_backward, like_input(plan, "dx", dx), like_output(plan, "dy", dy),
        mask, NULL, NULL, NULL,
    )


cdef int set_coeffs(const Plan* plan, const double* coeffs, Buffers* buffers) noexcept nogil:
    cdef int64_t number
    buffers.coeffs = coeffs if coeffs != NULL else <const double*>plan.ones
    if coeffs != NULL and plan.forward.operation != ELTWISE_SUM:
        return fail(api.PYPOOL_WRONG_PLAN, "coeffs apply only to PYPOOL_ELTWISE_SUM")
    for number in range(plan.params.inputs):
        if not isfinite(buffers.coeffs[number]):
            return fail(
                api.PYPOOL_BAD_PARAMETER, "coeffs[%jd] must be finite, not %g",
                number, coeffs[number],
            )
    return api.PYPOOL_OK


cdef inline Array input_of(const Plan* plan, const void* cells) noexcept nogil:
    return array("an entry of xs", cells, plan.input_cells, plan.forward.x_type)


cdef public int pypool_eltwise_forward(
    const api.pypool_plan* handle, const void* const* xs, const double* coeffs, void* y, void* mask
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>handle
    cdef int status = check_kind(plan, True)
    if status:
        return status
    if xs == NULL:
        return null_pointer("xs")
    cdef Array target = like_output(plan, "y", y), winners = mask_array(plan, mask), source
    cdef Buffers buffers = buffers_of(input_of(plan, NULL), target, winners)
    cdef int64_t number
    buffers.inputs = <const char**>xs
    status = set_coeffs(plan, coeffs, &buffers) or check_results(target, winners, plan)
    for number in range(plan.params.inputs):
        source = input_of(plan, xs[number])
        status = status or check_input(source, winners) or check_same_or_apart(target, source)
    return status or run(plan, &plan.forward, &buffers)


cdef int check_gradients(
    const Plan* plan, Array dy, Array mask, const void* const* xs, void* const* dxs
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
    cdef const Plan* plan = <const Plan*>handle
    cdef int status = check_kind(plan, True) or check_gradient(plan)
    if status:
        return status
    if plan.forward.operation != ELTWISE_PROD:
        xs = NULL
    elif xs == NULL:
        return null_pointer("xs")
    if dxs == NULL:
        return null_pointer("dxs")
    cdef Array source = like_output(plan, "dy", dy), winners = mask_array(plan, mask)
    cdef Buffers buffers = buffers_of(source, like_input(plan, "dx", NULL), winners)
    buffers.inputs = <const char**>xs
    buffers.targets = <char**>dxs
    return (
        set_coeffs(plan, coeffs, &buffers) or check_gradients(plan, source, winners, xs, dxs)
        or run(plan, &plan.backward, &buffers)
    )
