"""The C interface as released. Add to these lists; never change or remove an entry."""

import ctypes

FUNCTIONS = {
    "pypool_params_init": "int (*f)(pypool_params *, size_t)",
    "pypool_plan_create": "int (*f)(const pypool_params *, pypool_plan **)",
    "pypool_plan_destroy": "void (*f)(pypool_plan *)",
    "pypool_output_shape": "int (*f)(PLAN, int64_t *)",
    "pypool_output_bytes": "int (*f)(PLAN, size_t *)",
    "pypool_output_dtype": "int (*f)(PLAN, int32_t *)",
    "pypool_mask_bytes": "int (*f)(PLAN, size_t *)",
    "pypool_mask_dtype": "int (*f)(PLAN, int32_t *)",
    "pypool_forward": "int (*f)(PLAN, IN, OUT, OUT)",
    "pypool_stochastic_forward": "int (*f)(PLAN, IN, OUT, OUT, uint64_t)",
    "pypool_backward": "int (*f)(PLAN, IN, IN, IN, IN, OUT)",
    "pypool_forward_where": "int (*f)(PLAN, IN, IN, OUT, OUT)",
    "pypool_backward_where": "int (*f)(PLAN, IN, IN, IN, IN, OUT)",
    "pypool_forward_weighted": "int (*f)(PLAN, IN, IN, IN, OUT)",
    "pypool_backward_weighted": "int (*f)(PLAN, IN, IN, IN, IN, OUT)",
    "pypool_forward_ranges": "int (*f)(PLAN, const pypool_ranges *, IN, IN, IN, OUT, OUT)",
    "pypool_backward_ranges": "int (*f)(PLAN, const pypool_ranges *, IN, IN, IN, IN, IN, OUT)",
    "pypool_roi_params_init": "int (*f)(pypool_roi_params *, size_t)",
    "pypool_roi_forward": "int (*f)(ROI, const double *, int64_t, IN, OUT, int32_t *)",
    "pypool_roi_backward": "int (*f)(ROI, const double *, int64_t, IN, const int32_t *, OUT)",
    "pypool_unpool": "int (*f)(PLAN, IN, IN, OUT)",
    "pypool_unpool_backward": "int (*f)(PLAN, IN, IN, OUT)",
    "pypool_eltwise_forward": "int (*f)(PLAN, const IN *, const double *, OUT, OUT)",
    "pypool_eltwise_backward": "int (*f)(PLAN, IN, IN, const IN *, const double *, const OUT *)",
    "pypool_status_message": "const char *(*f)(int)",
    "pypool_last_error": "const char *(*f)(void)",
    "pypool_version": "int (*f)(void)",
    "pypool_instruction_set": "const char *(*f)(void)",
    "pypool_set_num_threads": "int (*f)(int)",
    "pypool_get_num_threads": "int (*f)(void)",
}
SHORTHANDS = (
    "typedef const pypool_plan *PLAN; typedef const pypool_roi_params *ROI; "
    "typedef const void *IN; typedef void *OUT;"
)


def _numbered(first, names):
    return {name: number for number, name in enumerate(names.split(), first)}


STATUSES = _numbered(
    0,
    "OK NULL_POINTER BAD_PARAMETER BAD_TYPE TOO_LARGE BAD_BUFFER BAD_MASK BAD_INPUT WRONG_PLAN "
    "NO_MEMORY",
)
DTYPES = _numbered(
    0,
    "DEFAULT_DTYPE BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT16 BFLOAT16 FLOAT32 "
    "FLOAT64",
)
CONSTANTS = {
    **STATUSES,
    **DTYPES,
    **_numbered(
        1,
        "MAX MIN AVERAGE LP STOCHASTIC STOCHASTIC_INFERENCE MAX_ALL_TIES ELTWISE_SUM ELTWISE_PROD "
        "ELTWISE_MAX SUM COUNT VARIANCE DEVIATION QUANTILE MODE",
    ),
    **_numbered(0, "FLOOR CEIL SAME SAME_LOWER ADAPTIVE GLOBAL CAFFE PADDLE CAUSAL"),
    **_numbered(0, "PAD_ABSENT PAD_CONSTANT PAD_EDGE PAD_REFLECT PAD_SYMMETRIC PAD_WRAP"),
    **_numbered(0, "LINEAR MIDPOINT LOWER HIGHER NEAREST"),
    **_numbered(0, "SMALLEST FIRST"),
    **_numbered(0, "NO_MASK COMPACT_MASK EXPOSED_MASK"),
    **_numbered(0, "NAN_PROPAGATE NAN_OMIT NAN_LEGACY"),
}

_INT32, _INT64, _PER_AXIS = ctypes.c_int32, ctypes.c_int64, ctypes.c_int64 * 3
# name: (offset, type)
FIELDS = {
    "struct_size": (0, _INT32),
    "operation": (4, _INT32),
    "dtype": (8, _INT32),
    "output_dtype": (12, _INT32),
    "mask": (16, _INT32),
    "mask_dtype": (20, _INT32),
    "size_rule": (24, _INT32),
    "nan_policy": (28, _INT32),
    "count_include_pad": (32, _INT32),
    "rank": (36, _INT32),
    "outer": (40, _INT64),
    "inner": (48, _INT64),
    "input_shape": (56, _PER_AXIS),
    "kernel": (80, _PER_AXIS),
    "stride": (104, _PER_AXIS),
    "dilation": (128, _PER_AXIS),
    "pad_before": (152, _PER_AXIS),
    "pad_after": (176, _PER_AXIS),
    "output_size": (200, _PER_AXIS),
    "inputs": (224, _INT64),
    "divisor": (232, ctypes.c_double),
    "p": (240, ctypes.c_double),
    "dx_keep": (248, ctypes.c_double),
    "dx_scale": (256, ctypes.c_double),
    "pad_mode": (264, _INT32 * 3),
    "takes_where": (276, _INT32),
    "method": (280, _INT32),
    "ties": (284, _INT32),
    "min_count": (288, _INT64),
    "ddof": (296, _INT64),
    "q": (304, ctypes.c_double),
    "nodata": (312, ctypes.c_void_p),
    "fill": (320, ctypes.c_void_p),
    "pad_value": (328, ctypes.c_void_p),
    "footprint": (336, ctypes.c_void_p),
    "kernel_weights": (344, ctypes.c_void_p * 3),
    "weights_dtype": (368, _INT64),
    "ranges": (376, _PER_AXIS),
}
STRUCT_SIZE = 400
