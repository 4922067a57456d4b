"""A forward and a backward pass of any layer, the same when recording and when testing."""

import numpy as np

from pypool import caffe, paddle


def _gradient_like(y):
    return np.linspace(0.5, 2, y.size, dtype=y.dtype).reshape(y.shape)


def _through_caffe(layer, arrays):
    bottom, top = [caffe.Blob(*array.shape) for array in arrays], [caffe.Blob()]
    for blob, array in zip(bottom, arrays, strict=True):
        blob.data = array
    layer.setup(bottom, top)
    layer.forward(bottom, top)
    if getattr(layer, "phase", None) == "TEST":
        return [top[0].data]
    top[0].diff = _gradient_like(top[0].data)
    layer.backward(top, [True] * len(bottom), bottom)
    return [top[0].data, *(blob.diff for blob in bottom)]


def results(layer, inputs):
    """The arrays that the passes give. A Blob gives what it holds."""
    if isinstance(layer, caffe.Blob):
        return [np.array(layer.shape, np.int64), layer.data, layer.diff]
    if isinstance(layer, (caffe.PoolingLayer, caffe.EltwiseLayer)):
        return _through_caffe(layer, inputs)
    if getattr(layer, "mask_dtype", None) is not None:
        y, mask = layer.forward(*inputs, return_mask=True)
        return [y, mask, layer.backward(_gradient_like(y), mask)]
    y = layer.forward(*inputs)
    if isinstance(layer, paddle.PoolProjection):
        dx = np.ones_like(inputs[0])
        layer.backward(_gradient_like(y), dx, 0.5, 2)
        return [y, dx]
    if not getattr(layer, "training", True):
        return [y]
    return [y, np.asarray(layer.backward(_gradient_like(y)))]
