"""Have the planner turn checked parameters into axes, and word its verdict."""

from libc.stdint cimport int64_t

from capi.plan cimport Handle, capped_product, fail, has_tap_weights, is_eltwise
from core.geometry cimport CEIL, FLOOR, TRUNCATE, listed_axis, pp_caffe_rounding, unit_axis
from core.job cimport Axis
from core.planner.planner cimport (
    ACCEPTED, CAUSAL_PADDING, EMPTY_WINDOW, EXTENT_TOO_LARGE, GIVEN_PADDING, NO_OUTPUT,
    SAME_LOWER_PADDING, SAME_PADDING, Verdict, plan_adaptive_axis, plan_sliding_axis,
)
from pypool cimport capi as api

cdef enum:
    # No real array bounds a plan's sizes, so they must stay far below 2**63 for any scratch.
    SIZE_BITS = 48


cdef int count_cells(
    const char* name, const api.pypool_params* params, const int64_t* shape, int rank,
    int64_t* cells,
) noexcept nogil:
    """An empty batch does not excuse the other sizes."""
    cdef int64_t count = capped_product(max(params.outer, 1), max(params.inner, 1))
    cdef int axis
    for axis in range(rank):
        count = capped_product(count, shape[axis])
    if count > <int64_t>1 << SIZE_BITS:
        return fail(
            api.PYPOOL_TOO_LARGE,
            "the %s has more than 2^%d elements: outer %jd, shape {%jd, %jd, %jd}, inner %jd",
            name, SIZE_BITS, params.outer, shape[0], shape[1], shape[2], params.inner,
        )
    cells[0] = count if params.outer and params.inner else 0
    return api.PYPOOL_OK


cdef int rounding_of(const api.pypool_params* params) noexcept nogil:
    cdef const int64_t* pads = &params.pad_before[0]
    if params.size_rule == api.PYPOOL_CAFFE:
        return pp_caffe_rounding(True, pads[0] != 0 or pads[1] != 0 or pads[2] != 0)
    if params.size_rule == api.PYPOOL_PADDLE:
        return TRUNCATE
    return CEIL if params.size_rule == api.PYPOOL_CEIL else FLOOR


cdef int refuse(int status, int number, const Axis* axis, const char* fault) noexcept nogil:
    return fail(
        status,
        "axis %d (length %jd, kernel %jd, stride %jd, dilation %jd, padding %jd and %jd) %s",
        number, axis.length, axis.kernel, axis.stride, axis.dilation, axis.before, axis.after,
        fault,
    )


cdef int padding_of(const api.pypool_params* params) noexcept nogil:
    if params.size_rule == api.PYPOOL_CAUSAL:
        return CAUSAL_PADDING
    if params.size_rule == api.PYPOOL_SAME_LOWER:
        return SAME_LOWER_PADDING
    return SAME_PADDING if params.size_rule == api.PYPOOL_SAME else GIVEN_PADDING


cdef int sliding_axis(const api.pypool_params* params, int number, Axis* axis) noexcept nogil:
    cdef int rule = params.size_rule, bad = api.PYPOOL_BAD_PARAMETER
    cdef bint legacy = rule in (api.PYPOOL_CAFFE, api.PYPOOL_PADDLE)
    axis.length = params.input_shape[number]
    axis.kernel = params.kernel[number]
    axis.stride = params.stride[number]
    if not axis.stride:
        axis.stride = 1 if params.footprint != NULL or has_tap_weights(params) else axis.kernel
    axis.dilation = params.dilation[number]
    axis.before = params.pad_before[number]
    axis.after = params.pad_after[number]
    axis.pad_mode = params.pad_mode[number]
    if legacy and axis.before != axis.after:
        return refuse(bad, number, axis, "must have equal padding on both sides")
    if rule == api.PYPOOL_CAFFE and axis.before >= axis.kernel:
        return refuse(bad, number, axis, "must have less padding than kernel")
    cdef int cause = plan_sliding_axis(axis, padding_of(params), rounding_of(params), legacy).cause
    if cause == EXTENT_TOO_LARGE:
        return refuse(api.PYPOOL_TOO_LARGE, number, axis, "has a kernel extent above 2147483647")
    if cause == NO_OUTPUT:
        return refuse(bad, number, axis, "has no output")
    if cause == EMPTY_WINDOW:
        return refuse(bad, number, axis, "has a window whose every tap falls in the padding")
    return api.PYPOOL_OK


cdef int any_axis(const api.pypool_params* params, int number, Axis* axis) noexcept nogil:
    if params.ranges[number]:
        axis[0] = listed_axis(params.input_shape[number], params.ranges[number], number + 1)
        return api.PYPOOL_OK
    if params.size_rule not in (api.PYPOOL_ADAPTIVE, api.PYPOOL_GLOBAL):
        return sliding_axis(params, number, axis)
    cdef int64_t length = params.input_shape[number], outputs = max(params.output_size[number], 1)
    cdef Verdict result = plan_adaptive_axis(axis, length, outputs, False)
    if result.cause == ACCEPTED:
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_TOO_LARGE, "output_size[%d] %jd times the length %jd is above %jd",
        number, outputs, length, result.limit,
    )


cdef public int pp_plan_shapes(Handle* plan, Axis* axes) noexcept nogil:
    cdef const api.pypool_params* params = &plan.params
    cdef int number, rank = 0 if is_eltwise(params.operation) else params.rank
    cdef int status = count_cells("input", params, params.input_shape, rank, &plan.input_cells)
    if status:
        return status
    axes[0] = axes[1] = axes[2] = unit_axis()
    for number in range(rank):
        status = any_axis(params, number, &axes[3 - rank + number])
        if status:
            return status
        axes[3 - rank + number].weights = plan.tap_weights[number]
        plan.output_shape[number] = axes[3 - rank + number].outputs
    return count_cells("output", params, plan.output_shape, rank, &plan.output_cells)
