"""Average pooling through ctypes, for any Python from 2.7 on. It needs no package, even NumPy.

python2.7 pool_ctypes.py "$(pypool-config --library)"
"""

import ctypes
import sys

PYPOOL_AVERAGE = 3
PYPOOL_FLOAT64 = 13


class Params(ctypes.Structure):
    """It may end at dx_scale, if the later fields are to keep their defaults."""

    _fields_ = (
        ("struct_size", ctypes.c_int32),
        ("operation", ctypes.c_int32),
        ("dtype", ctypes.c_int32),
        ("output_dtype", ctypes.c_int32),
        ("mask", ctypes.c_int32),
        ("mask_dtype", ctypes.c_int32),
        ("size_rule", ctypes.c_int32),
        ("nan_policy", ctypes.c_int32),
        ("count_include_pad", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("outer", ctypes.c_int64),
        ("inner", ctypes.c_int64),
        ("input_shape", ctypes.c_int64 * 3),
        ("kernel", ctypes.c_int64 * 3),
        ("stride", ctypes.c_int64 * 3),
        ("dilation", ctypes.c_int64 * 3),
        ("pad_before", ctypes.c_int64 * 3),
        ("pad_after", ctypes.c_int64 * 3),
        ("output_size", ctypes.c_int64 * 3),
        ("inputs", ctypes.c_int64),
        ("divisor", ctypes.c_double),
        ("p", ctypes.c_double),
        ("dx_keep", ctypes.c_double),
        ("dx_scale", ctypes.c_double),
    )


library = ctypes.CDLL(sys.argv[1])
library.pypool_last_error.restype = ctypes.c_char_p
library.pypool_plan_destroy.restype = None

params, plan = Params(), ctypes.c_void_p()
x, y = (ctypes.c_double * 6)(1, 3, 2, 6, 5, 9), (ctypes.c_double * 3)()
dy, dx = (ctypes.c_double * 3)(2, 4, 6), (ctypes.c_double * 6)()

status = library.pypool_params_init(ctypes.byref(params), ctypes.c_size_t(ctypes.sizeof(params)))
params.operation = PYPOOL_AVERAGE
params.dtype = PYPOOL_FLOAT64
params.rank = 1
params.input_shape[0] = len(x)
params.kernel[0] = 2
status = (
    status
    or library.pypool_plan_create(ctypes.byref(params), ctypes.byref(plan))
    or library.pypool_forward(plan, x, y, None)
    or library.pypool_backward(plan, dy, None, None, None, dx)
)
library.pypool_plan_destroy(plan)

if status:
    sys.exit(library.pypool_last_error().decode())
if list(y) != [2, 4, 7] or list(dx) != [1, 1, 2, 2, 3, 3]:
    sys.exit("wrong result")
print("ok: y = " + str(list(y)))
