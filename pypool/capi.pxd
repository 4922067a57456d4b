"""pypool's C interface for Cython: `from pypool cimport capi`. pypool.h documents each name.

Compile and link with the flags of `pypool-config --cflags --libs`.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

cdef extern from "pypool.h" nogil:
    enum:
        PYPOOL_VERSION_MAJOR, PYPOOL_VERSION_MINOR, PYPOOL_VERSION_PATCH, PYPOOL_VERSION

    enum:
        PYPOOL_OK, PYPOOL_NULL_POINTER, PYPOOL_BAD_PARAMETER, PYPOOL_BAD_TYPE, PYPOOL_TOO_LARGE
        PYPOOL_BAD_BUFFER, PYPOOL_BAD_MASK, PYPOOL_BAD_INPUT, PYPOOL_WRONG_PLAN, PYPOOL_NO_MEMORY

    enum:
        PYPOOL_MAX, PYPOOL_MIN, PYPOOL_AVERAGE, PYPOOL_LP, PYPOOL_STOCHASTIC
        PYPOOL_STOCHASTIC_INFERENCE, PYPOOL_MAX_ALL_TIES
        PYPOOL_ELTWISE_SUM, PYPOOL_ELTWISE_PROD, PYPOOL_ELTWISE_MAX, PYPOOL_SUM
        PYPOOL_COUNT, PYPOOL_VARIANCE, PYPOOL_DEVIATION, PYPOOL_QUANTILE, PYPOOL_MODE

    enum:
        PYPOOL_DEFAULT_DTYPE, PYPOOL_BOOL, PYPOOL_INT8, PYPOOL_UINT8, PYPOOL_INT16, PYPOOL_UINT16
        PYPOOL_INT32, PYPOOL_UINT32, PYPOOL_INT64, PYPOOL_UINT64
        PYPOOL_FLOAT16, PYPOOL_BFLOAT16, PYPOOL_FLOAT32, PYPOOL_FLOAT64

    enum:
        PYPOOL_FLOOR, PYPOOL_CEIL, PYPOOL_SAME, PYPOOL_SAME_LOWER, PYPOOL_ADAPTIVE, PYPOOL_GLOBAL
        PYPOOL_CAFFE, PYPOOL_PADDLE, PYPOOL_CAUSAL

    enum:
        PYPOOL_PAD_ABSENT, PYPOOL_PAD_CONSTANT, PYPOOL_PAD_EDGE, PYPOOL_PAD_REFLECT
        PYPOOL_PAD_SYMMETRIC, PYPOOL_PAD_WRAP

    enum:
        PYPOOL_LINEAR, PYPOOL_MIDPOINT, PYPOOL_LOWER, PYPOOL_HIGHER, PYPOOL_NEAREST

    enum:
        PYPOOL_SMALLEST, PYPOOL_FIRST

    enum:
        PYPOOL_NO_MASK, PYPOOL_COMPACT_MASK, PYPOOL_EXPOSED_MASK

    enum:
        PYPOOL_NAN_PROPAGATE, PYPOOL_NAN_OMIT, PYPOOL_NAN_LEGACY

    ctypedef struct pypool_params:
        int32_t struct_size, operation, dtype, output_dtype, mask, mask_dtype
        int32_t size_rule, nan_policy, count_include_pad, rank
        int64_t outer, inner
        int64_t input_shape[3]
        int64_t kernel[3]
        int64_t stride[3]
        int64_t dilation[3]
        int64_t pad_before[3]
        int64_t pad_after[3]
        int64_t output_size[3]
        int64_t inputs
        double divisor, p, dx_keep, dx_scale
        int32_t pad_mode[3]
        int32_t takes_where, method, ties
        int64_t min_count, ddof
        double q
        const void* nodata
        const void* fill
        const void* pad_value
        const void* footprint
        const double* kernel_weights[3]
        int64_t weights_dtype
        int64_t ranges[3]

    ctypedef struct pypool_ranges:
        const int64_t* starts
        const int64_t* stops

    ctypedef struct pypool_roi_params:
        int32_t struct_size, operation, dtype, channels_last, nan_policy, aligned
        int64_t sampling_ratio, images, channels, height, width, output_height, output_width
        double spatial_scale

    ctypedef struct pypool_plan

    int pypool_params_init(pypool_params* params, size_t struct_size)
    int pypool_plan_create(const pypool_params* params, pypool_plan** plan)
    void pypool_plan_destroy(pypool_plan* plan)

    int pypool_output_shape(const pypool_plan* plan, int64_t* shape)
    int pypool_output_bytes(const pypool_plan* plan, size_t* bytes)
    int pypool_output_dtype(const pypool_plan* plan, int32_t* dtype)
    int pypool_mask_bytes(const pypool_plan* plan, size_t* bytes)
    int pypool_mask_dtype(const pypool_plan* plan, int32_t* dtype)

    int pypool_forward(const pypool_plan* plan, const void* x, void* y, void* mask)
    int pypool_stochastic_forward(
        const pypool_plan* plan, const void* x, void* y, void* mask, uint64_t key
    )
    int pypool_backward(
        const pypool_plan* plan, const void* dy, const void* mask, const void* x, const void* y,
        void* dx,
    )
    int pypool_forward_where(
        const pypool_plan* plan, const void* x, const void* where, void* y, void* mask
    )
    int pypool_backward_where(
        const pypool_plan* plan, const void* dy, const void* mask, const void* x, const void* where,
        void* dx,
    )
    int pypool_forward_weighted(
        const pypool_plan* plan, const void* x, const void* where, const void* weights, void* y
    )
    int pypool_backward_weighted(
        const pypool_plan* plan, const void* dy, const void* x, const void* where,
        const void* weights, void* dx,
    )
    int pypool_forward_ranges(
        const pypool_plan* plan, const pypool_ranges* ranges, const void* x, const void* where,
        const void* weights, void* y, void* mask,
    )
    int pypool_backward_ranges(
        const pypool_plan* plan, const pypool_ranges* ranges, const void* dy, const void* mask,
        const void* x, const void* where, const void* weights, void* dx,
    )
    int pypool_unpool(const pypool_plan* plan, const void* y, const void* mask, void* x)
    int pypool_unpool_backward(const pypool_plan* plan, const void* dx, const void* mask, void* dy)
    int pypool_eltwise_forward(
        const pypool_plan* plan, const void* const* xs, const double* coeffs, void* y, void* mask
    )
    int pypool_eltwise_backward(
        const pypool_plan* plan, const void* dy, const void* mask, const void* const* xs,
        const double* coeffs, void* const* dxs,
    )

    int pypool_roi_params_init(pypool_roi_params* params, size_t struct_size)
    int pypool_roi_forward(
        const pypool_roi_params* params, const double* boxes, int64_t count, const void* x, void* y,
        int32_t* mask,
    )
    int pypool_roi_backward(
        const pypool_roi_params* params, const double* boxes, int64_t count, const void* dy,
        const int32_t* mask, void* dx,
    )

    const char* pypool_status_message(int status)
    const char* pypool_last_error()

    int pypool_version()
    const char* pypool_instruction_set()
    int pypool_set_num_threads(int count)
    int pypool_get_num_threads()
