"""A layer's `return_mask`, and its property `mask`."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from stored_masks import CASES, MANY_AXES, assert_identical, stored_and_returned

import pypool

X = [0.0, 5.0, 7.0, 0.0]
# Each layer that has a mask, with an input and its mask.
each_layer = pytest.mark.parametrize(
    ("kind", "arguments", "x", "mask"),
    [
        (pypool.MaxPool, [2], X, [1, 2]),
        (pypool.MinPool, [2], X, [0, 3]),
        (pypool.AdaptiveMaxPool, [2], X, [1, 2]),
        (pypool.GlobalMaxPool, [], X, [2]),
        (pypool.StochasticPool, [2], X, [1, 2]),
        (pypool.Eltwise, ["max"], [X, [1.0] * 4], [1, 0, 0, 1]),
    ],
)


@each_layer
def test_the_layers_return_mask_is_the_default_of_each_call(kind, arguments, x, mask):
    layer = kind(*arguments, return_mask=True)
    y, returned = layer(x)
    assert returned.tolist() == mask
    assert layer.mask is None
    dx = layer.backward(y, returned)
    assert_identical(layer.forward(x, return_mask=False), y)
    assert layer.mask.tolist() == mask
    np.testing.assert_equal(layer.backward(y), dx)
    assert pickle.loads(pickle.dumps(layer))(x)[1].tolist() == mask
    layer.return_mask = False
    assert_identical(layer(x), y)


@each_layer
def test_only_parameters_are_copied_and_shown(kind, arguments, x, mask):
    layer = kind(*arguments)
    assert dict(inspect.getmembers(layer))["mask"] is None
    before = repr(layer)
    layer(x)
    assert dict(inspect.getmembers(layer))["mask"].tolist() == mask
    assert repr(layer) == before
    assert layer.__getstate__().keys() == inspect.signature(kind).parameters.keys()
    assert copy.copy(layer).mask is None
    assert pickle.loads(pickle.dumps(layer)).mask is None


@each_layer
def test_writing_to_the_mask_does_not_reach_the_layer(kind, arguments, x, mask):
    layer = kind(*arguments)
    layer(x)
    layer.mask[...] = -1
    assert layer.mask.tolist() == mask


@each_layer
def test_a_bad_return_mask_is_refused_at_once(kind, arguments, x, mask):
    with pytest.raises(TypeError, match="return_mask must be True or False"):
        kind(*arguments, return_mask="yes")


@pytest.mark.parametrize("name", CASES | MANY_AXES)
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.uint8])
def test_the_stored_mask_reads_as_the_returned_one(name, convert):
    assert_identical(*stored_and_returned((CASES | MANY_AXES)[name], convert))


@pytest.mark.parametrize("name", ["plain", "reflect", "adaptive", "global-dropped", "four-axes"])
def test_the_stored_mask_of_a_masked_array(name):
    case = (CASES | MANY_AXES)[name]
    assert_identical(*stored_and_returned(case, lambda x: np.ma.masked_greater(x, 0)))


def test_the_mask_keeps_the_memory_order_of_a_channels_last_input():
    def channels_last(x):
        return np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)

    stored, returned = stored_and_returned(CASES["padded"], channels_last)
    assert_identical(stored, returned)
    assert stored.strides == returned.strides


def test_the_mask_of_dates_with_a_constant_padding():
    days = np.array([3, 1, 9, 2], "M8[D]")
    layer = pypool.MaxPool(2, 2, 1, pad_mode="constant", pad_value=np.datetime64(2, "D"))
    layer(days)
    assert layer.mask.tolist() == layer(days, return_mask=True)[1].tolist() == [0, 2, 3]


def test_the_mask_follows_the_last_pass_and_not_later_parameters():
    layer = pypool.MaxPool(2, mask_dtype=np.int8)
    layer(X)
    layer.kernel, layer.mask_dtype = 4, None
    assert_identical(layer.mask, np.int8([1, 2]))


def test_a_mask_dtype_that_cannot_hold_the_mask_is_refused():
    layer = pypool.GlobalMaxPool(mask_dtype=np.uint8, nodata=0)
    layer(np.ones(300))
    with pytest.raises(ValueError, match="holds indices up to 255"):
        _ = layer.mask
    layer(np.zeros(3))
    with pytest.raises(ValueError, match="cannot hold the -1"):
        _ = layer.mask


def test_a_pass_without_a_mask_stores_none():
    stochastic, total = pypool.StochasticPool(2), pypool.Eltwise("sum")
    stochastic(X)
    stochastic.training = False
    stochastic(X)
    total([X, X])
    assert (stochastic.mask, total.mask) == (None, None)
    with pytest.raises(ValueError, match="return_mask applies only to op 'max'"):
        pypool.Eltwise("sum", return_mask=True)
