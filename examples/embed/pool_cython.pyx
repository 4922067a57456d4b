"""A Cython module that halves an image with libpypool, without the GIL.

    CFLAGS=$(pypool-config --cflags) LDFLAGS="-Wl,--no-as-needed $(pypool-config --libs)" \\
        cythonize -i pool_cython.pyx && python -c "import pool_cython; pool_cython.main()"
"""

import numpy as np

from libc.stdint cimport int64_t

from pypool cimport capi


cdef int check(int status) except -1 nogil:
    if status != capi.PYPOOL_OK:
        with gil:
            raise ValueError(capi.pypool_last_error().decode())
    return 0


def halve(const unsigned char[:, :, ::1] image):
    """The means of the 2x2 blocks of an (H, W, C) image, rounded half up."""
    cdef capi.pypool_params params
    cdef capi.pypool_plan* plan
    cdef int64_t shape[2]
    cdef unsigned char[:, :, ::1] half
    check(capi.pypool_params_init(&params, sizeof(params)))
    params.operation = capi.PYPOOL_AVERAGE
    params.dtype = params.output_dtype = capi.PYPOOL_UINT8
    params.input_shape[0] = image.shape[0]
    params.input_shape[1] = image.shape[1]
    params.inner = image.shape[2]
    params.kernel[0] = params.kernel[1] = 2
    check(capi.pypool_plan_create(&params, &plan))
    try:
        check(capi.pypool_output_shape(plan, shape))
        half = np.empty((shape[0], shape[1], params.inner), np.uint8)
        with nogil:
            check(capi.pypool_forward(plan, &image[0, 0, 0], &half[0, 0, 0], NULL))
    finally:
        capi.pypool_plan_destroy(plan)
    return half.base


def main():
    image = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    sums = image.reshape(24, 2, 32, 2, 3).sum(axis=(1, 3))
    np.testing.assert_array_equal(halve(image), (sums + 2) // 4)
    print("ok: halved an image of shape", image.shape)
