"""Hand checked parameters to the planner, and word its verdict."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from capi.plan cimport (
    Handle, cell_type, fail, has_tap_weights, is_eltwise, operation_of, pp_plan_shapes,
)
from core.bits cimport bits_at
from core.cells cimport ABSENT, size_of
from core.job cimport Axis, Job, is_elementwise
from core.operations cimport OPERATIONS
from core.options cimport (
    AverageOptions, BlendOptions, ExtremumOptions, LpOptions, ModeOptions, Options, QuantileOptions,
    UnpoolOptions, VarianceOptions,
)
from core.planner.numbers cimport no_number, number_of
from core.planner.planner cimport (
    ACCEPTED, EXPOSED_MASK, MASK_TOO_NARROW, MASK_UNSIGNED, NEGATIVE_WEIGHTS, NODATA_NOT_IN_RESULT,
    REAL_NUMBER, STORED_MASK, UNREASONABLE, Number, Request, Verdict, plan_job, result_type,
)
from pypool cimport capi as api


cdef Number read_number(const void* given, int type) noexcept nogil:
    """The caller's cell, which may be NULL and need not be aligned."""
    cdef int64_t cell = 0
    if given == NULL:
        return no_number()
    memcpy(&cell, given, min(size_of(type), 8))
    return number_of(bits_at(&cell, type), type)


cdef Options options_of(const api.pypool_params* params) noexcept nogil:
    return Options(
        extremum=ExtremumOptions(
            params.operation == api.PYPOOL_MIN, params.nan_policy == api.PYPOOL_NAN_LEGACY
        ),
        average=AverageOptions(
            params.count_include_pad, params.divisor, 0,
            params.weights_dtype or has_tap_weights(params),
        ),
        variance=VarianceOptions(params.operation == api.PYPOOL_DEVIATION, params.ddof),
        quantile=QuantileOptions(params.q, params.method),
        mode=ModeOptions(params.ties == api.PYPOOL_FIRST),
        lp=LpOptions(params.p),
        unpool=UnpoolOptions(True),
        blend=BlendOptions(0, 1),
    )


cdef Request request_of(const api.pypool_params* params, const Axis* axes) noexcept nogil:
    cdef Request request
    memset(&request, 0, sizeof(request))
    request.operation, request.options = operation_of(params.operation), options_of(params)
    request.axes, request.rank = axes, 0 if is_eltwise(params.operation) else 3
    request.planes = <double>params.outer * params.inner
    request.terms = params.inputs if is_eltwise(params.operation) else 0
    request.source_type, request.mask_type = cell_type(params.dtype), cell_type(params.mask_dtype)
    request.target_type = cell_type(params.output_dtype)
    request.weights_type = cell_type(params.weights_dtype)
    if request.target_type == ABSENT:
        request.target_type = result_type(request.operation, request.source_type, &request.options)
    if params.mask != api.PYPOOL_NO_MASK:
        request.mask = STORED_MASK if params.mask == api.PYPOOL_COMPACT_MASK else EXPOSED_MASK
    request.omit_nan = params.nan_policy != api.PYPOOL_NAN_PROPAGATE
    request.has_where, request.min_count = params.takes_where, params.min_count
    request.nodata = read_number(params.nodata, request.source_type)
    request.pad_value = read_number(params.pad_value, request.source_type)
    request.fill = read_number(params.fill, request.target_type)
    return request


cdef int status_of(Verdict result, const Request* request) noexcept nogil:
    """The other causes cannot arise from parameters that have been checked."""
    cdef Number nodata = request.nodata
    if result.cause == ACCEPTED:
        return api.PYPOOL_OK
    if result.cause == UNREASONABLE:
        return fail(api.PYPOOL_TOO_LARGE, "with this kernel and padding, %s", result.reason)
    if result.cause == NODATA_NOT_IN_RESULT:
        return fail(
            api.PYPOOL_BAD_PARAMETER, "nodata is %.17g, which output_dtype cannot hold: set fill",
            nodata.real if nodata.kind == REAL_NUMBER else <double>nodata.whole,
        )
    if result.cause == NEGATIVE_WEIGHTS:
        return fail(api.PYPOOL_BAD_PARAMETER, "an average takes no negative kernel_weights")
    if result.cause == MASK_TOO_NARROW:
        return fail(
            api.PYPOOL_BAD_TYPE, "mask_dtype holds indices up to %jd, but they reach %jd",
            result.limit, result.found,
        )
    if result.cause == MASK_UNSIGNED:
        return fail(
            api.PYPOOL_BAD_TYPE,
            "mask_dtype is unsigned, so it cannot hold the -1 of a window without a winner",
        )
    cdef const char* remedy = "fill"
    if OPERATIONS[request.operation].like_cells:
        remedy = "fill or nodata"
    return fail(
        api.PYPOOL_BAD_PARAMETER, "under takes_where, min_count or ddof a window may have too few "
        "cells, and an integer result has no NaN to say so: set %s", remedy,
    )


cdef public int pp_plan_forward(Handle* plan) noexcept nogil:
    cdef const api.pypool_params* params = &plan.params
    cdef Job* job = &plan.forward.job
    cdef Axis axes[3]
    cdef int status = pp_plan_shapes(plan, axes)
    if status:
        return status
    if params.output_dtype == api.PYPOOL_BOOL:
        return fail(api.PYPOOL_BAD_TYPE, "output_dtype must be a number type, not PYPOOL_BOOL")
    if params.mask_dtype == api.PYPOOL_BOOL:
        return fail(api.PYPOOL_BAD_TYPE, "mask_dtype must be a number type, not PYPOOL_BOOL")
    cdef Request request = request_of(params, axes)
    request.footprint = plan.footprint
    status = status_of(plan_job(&request, job), &request)
    cdef int64_t box = axes[0].kernel * axes[1].kernel * axes[2].kernel if plan.footprint else 0
    if plan.footprint != NULL and plan.footprint.taps < box:
        job.footprint = plan.footprint  # a whole box goes to the loops for boxes, which are quicker
    memcpy(job.axes, axes, sizeof(axes))
    job.outer = plan.input_cells if is_elementwise(job) else params.outer
    job.inner = 1 if is_elementwise(job) else params.inner
    return status
