"""The defaults of pypool_params, and the values that each field may take."""

from libc.math cimport isfinite
from libc.stdint cimport INT32_MAX, INT64_MAX, int64_t
from libc.string cimport memcpy, memset

from capi.plan cimport between, fail, has_winners, is_eltwise, null_pointer, row_of
from core.operations cimport NO_OPERATION, NO_STAND_IN, Operation
from pypool cimport capi as api
from pypool.capi cimport pypool_params

cdef enum:
    MOST_INPUTS = 4096  # each call compares their buffers in pairs
    FIRST_STRUCT_SIZE = 264  # up to dx_scale
    SECOND_STRUCT_SIZE = 336  # up to pad_value


cdef int check_struct_size(size_t size) noexcept nogil:
    if size in (FIRST_STRUCT_SIZE, SECOND_STRUCT_SIZE, sizeof(api.pypool_params)):
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_BAD_PARAMETER,
        "struct_size is %zu, but pypool_params has %zu bytes in this library: call "
        "pypool_params_init, and compile with a header that is no newer than the library",
        size, sizeof(api.pypool_params),
    )


cdef void set_defaults(api.pypool_params* params) noexcept nogil:
    memset(params, 0, sizeof(api.pypool_params))
    params.operation = api.PYPOOL_MAX
    params.dtype = api.PYPOOL_FLOAT32
    params.rank = params.inputs = 2
    params.outer = params.inner = 1
    params.dilation[0] = params.dilation[1] = params.dilation[2] = 1
    params.p = 2
    params.dx_scale = params.min_count = 1
    params.q = 0.5


cdef public int pypool_params_init(api.pypool_params* params, size_t struct_size) noexcept nogil:
    cdef pypool_params whole
    if params == NULL:
        return null_pointer("params")
    cdef int status = check_struct_size(struct_size)
    if not status:
        set_defaults(&whole)
        whole.struct_size = <int>struct_size
        memcpy(params, &whole, struct_size)
    return status


cdef int option(const char* name, double value, double unset, bint applies) noexcept nogil:
    """A field that does not apply to this plan must still have its `unset` value."""
    if not isfinite(value):
        return fail(api.PYPOOL_BAD_PARAMETER, "%s must be finite, not %g", name, value)
    if applies or value == unset:
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_BAD_PARAMETER, "%s is %g, but does not apply to this plan: leave it at %g",
        name, value, unset,
    )


cdef int per_axis(
    const char* name, const int64_t* values, int axes, int64_t least, int64_t most, int64_t unset
) noexcept nogil:
    """The field applies to the first `axes` axes."""
    cdef int axis
    for axis in range(3):
        if axis < axes and not least <= values[axis] <= most:
            return fail(
                api.PYPOOL_BAD_PARAMETER, "%s[%d] must be between %jd and %jd, not %jd",
                name, axis, least, most, values[axis],
            )
        if axis >= axes and values[axis] != unset:
            return fail(
                api.PYPOOL_BAD_PARAMETER,
                "%s[%d] is %jd, but does not apply to this operation, rank and size_rule: "
                "leave it at %jd",
                name, axis, values[axis], unset,
            )
    return api.PYPOOL_OK


cdef int check_limits(const api.pypool_params* params) noexcept nogil:
    return (
        between("operation", params.operation, api.PYPOOL_MAX, api.PYPOOL_MODE)
        or between("dtype", params.dtype, api.PYPOOL_BOOL, api.PYPOOL_FLOAT64)
        or between("output_dtype", params.output_dtype, 0, api.PYPOOL_FLOAT64)
        or between("mask", params.mask, 0, api.PYPOOL_EXPOSED_MASK)
        or between("mask_dtype", params.mask_dtype, 0, api.PYPOOL_FLOAT64)
        or between("size_rule", params.size_rule, 0, api.PYPOOL_CAUSAL)
        or between("nan_policy", params.nan_policy, 0, api.PYPOOL_NAN_LEGACY)
        or between("count_include_pad", params.count_include_pad, 0, 1)
        or between("rank", params.rank, 1, 3)
        or between("outer", params.outer, 0, INT64_MAX)
        or between("inner", params.inner, 0, INT64_MAX)
        or between("inputs", params.inputs, 2, MOST_INPUTS)
        or between("takes_where", params.takes_where, 0, 1)
        or between("method", params.method, 0, api.PYPOOL_NEAREST)
        or between("ties", params.ties, 0, api.PYPOOL_FIRST)
        or between("min_count", params.min_count, 0, <int64_t>1 << 60)
        or between("ddof", params.ddof, 0, INT32_MAX)
        or between("weights_dtype", params.weights_dtype, 0, api.PYPOOL_FLOAT64)
    )


cdef inline bint is_statistic(int operation) noexcept nogil:
    return row_of(operation).stand_in != NO_STAND_IN and operation != api.PYPOOL_MAX_ALL_TIES


cdef inline bint has_legacy_sizes(const api.pypool_params* params) noexcept nogil:
    return params.size_rule in (api.PYPOOL_CAFFE, api.PYPOOL_PADDLE)


cdef inline bint takes_missing_cells(const api.pypool_params* params) noexcept nogil:
    """The legacy rules know neither missing cells nor edge modes."""
    if has_legacy_sizes(params) or params.nan_policy == api.PYPOOL_NAN_LEGACY:
        return False
    return is_statistic(params.operation)


cdef int check_statistics(const api.pypool_params* params) noexcept nogil:
    cdef int operation = params.operation
    cdef const Operation* row = row_of(operation)
    cdef bint may_miss = takes_missing_cells(params)
    cdef bint fills = may_miss and operation != api.PYPOOL_COUNT
    cdef bint constant = api.PYPOOL_PAD_CONSTANT in (
        params.pad_mode[0], params.pad_mode[1], params.pad_mode[2]
    )
    if params.q < 0 or params.q > 1:
        return fail(api.PYPOOL_BAD_PARAMETER, "q must be between 0 and 1, not %g", params.q)
    # The legacy frameworks have only the statistics that have gradients.
    if is_statistic(operation) and row.gradient == NO_OPERATION and not may_miss:
        return option("size_rule", params.size_rule, 0, False)
    if row.sorts and params.size_rule == api.PYPOOL_ADAPTIVE:
        return option("size_rule", params.size_rule, 0, False)
    return (
        option("takes_where", params.takes_where, 0, may_miss)
        or option("method", params.method, 0, operation == api.PYPOOL_QUANTILE)
        or option("q", params.q, 0.5, operation == api.PYPOOL_QUANTILE)
        or option("ties", params.ties, 0, operation == api.PYPOOL_MODE)
        or option("ddof", params.ddof, 0, operation in (api.PYPOOL_VARIANCE, api.PYPOOL_DEVIATION))
        or option("min_count", params.min_count, 1, fills)
        or option("weights_dtype", params.weights_dtype, 0, may_miss and row.adds)
        or option("nodata != NULL", params.nodata != NULL, 0, may_miss)
        or option("fill != NULL", params.fill != NULL, 0, fills)
        or option("pad_value != NULL", params.pad_value != NULL, 0, constant)
    )


cdef int check_options(const api.pypool_params* params) noexcept nogil:
    cdef int operation = params.operation
    cdef bint windowed = not is_eltwise(operation), averages = operation == api.PYPOOL_AVERAGE
    cdef bint takes_policy = operation in (api.PYPOOL_MAX, api.PYPOOL_MAX_ALL_TIES) or (
        params.nan_policy == api.PYPOOL_NAN_OMIT and is_statistic(operation)
    )
    if operation == api.PYPOOL_LP and params.p < 1:
        return fail(api.PYPOOL_BAD_PARAMETER, "p must be at least 1, not %g", params.p)
    return (
        option("output_dtype", params.output_dtype, 0, row_of(operation).takes_dtype)
        or option("mask", params.mask, 0, has_winners(operation))
        or option("mask_dtype", params.mask_dtype, 0, params.mask == api.PYPOOL_EXPOSED_MASK)
        or option("size_rule", params.size_rule, 0, windowed)
        or option("nan_policy", params.nan_policy, 0, takes_policy)
        or option("count_include_pad", params.count_include_pad, 0, averages)
        or option("rank", params.rank, 2, windowed)
        or option("inputs", params.inputs, 2, not windowed)
        or option("divisor", params.divisor, 0, averages)
        or option("p", params.p, 2, operation == api.PYPOOL_LP)
        or option("dx_keep", params.dx_keep, 0, windowed)
        or option("dx_scale", params.dx_scale, 1, windowed)
    )


cdef int check_listed_axis(const api.pypool_params* params, int axis) noexcept nogil:
    """An axis with ranges has no window of its own."""
    if not (
        params.kernel[axis] or params.stride[axis] or params.dilation[axis] != 1
        or params.pad_before[axis] or params.pad_after[axis] or params.pad_mode[axis]
        or params.kernel_weights[axis] != NULL or params.footprint != NULL
    ):
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_BAD_PARAMETER, "axis %d has ranges, so it takes no kernel, stride, dilation, "
        "padding, pad_mode, kernel_weights or footprint", axis,
    )


cdef int check_axes(const api.pypool_params* params) noexcept nogil:
    cdef int rule = params.size_rule, rank = 0 if is_eltwise(params.operation) else params.rank
    cdef int sliding = 0 if rule in (api.PYPOOL_ADAPTIVE, api.PYPOOL_GLOBAL) else rank
    cdef bint pads_itself = rule in (api.PYPOOL_SAME, api.PYPOOL_SAME_LOWER, api.PYPOOL_CAUSAL)
    cdef int padded = 0 if pads_itself else sliding
    cdef int with_modes = sliding if takes_missing_cells(params) else 0
    cdef int64_t[3] modes = [params.pad_mode[0], params.pad_mode[1], params.pad_mode[2]]
    cdef int dilated = 0 if has_legacy_sizes(params) else sliding
    cdef int adaptive = rank if rule == api.PYPOOL_ADAPTIVE else 0
    cdef int axis, weighted = with_modes if row_of(params.operation).adds else 0
    cdef int64_t has_weights[3]
    cdef int64_t kernel[3]
    cdef int status = per_axis("ranges", params.ranges, with_modes, 0, <int64_t>1 << 48, 0)
    for axis in range(3):
        has_weights[axis] = params.kernel_weights[axis] != NULL
        kernel[axis] = 1 if params.ranges[axis] else params.kernel[axis]
        if params.ranges[axis]:
            status = status or check_listed_axis(params, axis)
    if params.footprint != NULL:
        weighted = 0
    return (
        status or option("footprint != NULL", params.footprint != NULL, 0, with_modes > 0)
        or per_axis("kernel_weights", has_weights, weighted, 0, 1, 0)
        or per_axis("input_shape", params.input_shape, rank, 1, INT64_MAX, 0)
        or per_axis("kernel", kernel, sliding, 1, INT32_MAX, 0)
        or per_axis("stride", params.stride, sliding, 0, INT32_MAX, 0)
        or per_axis("dilation", params.dilation, dilated, 1, INT32_MAX, 1)
        or per_axis("pad_before", params.pad_before, padded, 0, INT32_MAX, 0)
        or per_axis("pad_after", params.pad_after, padded, 0, INT32_MAX, 0)
        or per_axis("output_size", params.output_size, adaptive, 1, INT32_MAX, 0)
        or per_axis("pad_mode", modes, with_modes, 0, api.PYPOOL_PAD_WRAP, 0)
    )


cdef public int pp_read_parameters(
    const api.pypool_params* given, api.pypool_params* whole
) noexcept nogil:
    cdef int status = check_struct_size(<unsigned int>given.struct_size)
    if status:
        return status
    set_defaults(whole)
    memcpy(whole, given, given.struct_size)
    return (
        check_limits(whole) or check_options(whole) or check_statistics(whole) or check_axes(whole)
    )
