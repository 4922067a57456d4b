"""Shorthand for making blobs and matrices, and running layers on them."""

from types import SimpleNamespace

import numpy as np
from hypothesis import strategies as st

from pypool import caffe
from pypool._backends.cuda import DeviceArray

POISON = 777  # in every output beforehand, so that a cell that is skipped or added to shows


def blob(values, dtype=np.float32, shape=None):
    values = np.asarray(values, dtype)
    made = caffe.Blob(shape or values.shape, dtype=dtype)
    made.data, made.diff = values.reshape(made.shape), POISON
    return made


def row(values, dtype=np.float32):
    return blob(values, dtype, (1, 1, 1, len(values)))


def forward(layer, bottom, tops=1):
    top = [caffe.Blob(dtype=bottom[0].dtype) for _ in range(tops)]
    layer.setup(bottom, top)
    for each in top:
        each.data = POISON
    layer.forward(bottom, top)
    return top


def backward(layer, bottom, top, dy=1):
    top[0].diff = dy
    layer.backward(top, [True] * len(bottom), bottom)
    return [each.const_diff for each in bottom]


def flat(array):
    return array.ravel().tolist()


def contents(blobs):
    return [(each.shape, each.const_data.tobytes(), each.const_diff.tobytes()) for each in blobs]


def small_integers(seed, shape, dtype=np.float32, specials=()):
    """Values that tie often and add exactly."""
    choices = np.array([-2, -1, 0, 1, 2, *specials], dtype)
    return np.random.default_rng(seed).choice(choices, shape)


def assert_close(actual, expected, tolerance=1e-6):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


def placed(mode, array):
    """`array` on the side where `mode` computes."""
    return DeviceArray.from_host(array) if mode == "gpu" else array


def taken(array):
    return array if isinstance(array, np.ndarray) else array.get()


def columns(matrix, margin):
    """A view of a dense matrix, on either side, without `margin` columns at each edge."""
    rows, width = matrix.shape
    if isinstance(matrix, np.ndarray):
        return matrix[:, margin : width - margin]
    interface, step = matrix.__cuda_array_interface__, matrix.dtype.itemsize
    narrowed = {
        "shape": (rows, width - 2 * margin),
        "strides": (width * step, step),
        "data": (interface["data"][0] + margin * step, False),
    }
    return SimpleNamespace(__cuda_array_interface__={**interface, **narrowed}, owner=matrix)
