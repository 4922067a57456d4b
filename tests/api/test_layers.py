"""What layers remember, and how they pickle."""

import copy
import inspect
import pickle
import tracemalloc

import numpy as np
import pytest
import strategies
from checks import assert_same

import pypool

WINDOW = {"kernel": 3, "stride": 2, "padding": ((1, 0), 1), "ceil_mode": True, "axes": (0, 1)}
LAYERS = {
    pypool.MaxPool: {**WINDOW, "mask_dtype": np.int16, "nan_policy": "omit"},
    pypool.MinPool: {**WINDOW, "dilation": 2},
    pypool.AvgPool: {**WINDOW, "count_include_pad": True, "nan_policy": "omit"},
    pypool.SumPool: {**WINDOW, "nan_policy": "omit"},
    pypool.LpPool: {**WINDOW, "p": 3},
    pypool.StochasticPool: {**WINDOW, "rng": 1},
    pypool.AdaptiveMaxPool: {"output_size": (3, 4)},
    pypool.AdaptiveAvgPool: {"output_size": 3, "axes": (0, 1)},
    pypool.GlobalMaxPool: {"axes": (1,), "keepdims": False},
    pypool.GlobalAvgPool: {"axes": (0, 1)},
    pypool.MaxUnpool: WINDOW,
    pypool.Eltwise: {"op": "prod"},
}
each_layer = pytest.mark.parametrize("kind", LAYERS)


def inputs_for(kind, shape=(9, 11, 2)):
    """The arguments of `forward`, and the arrays among them."""
    x = np.abs(strategies.data(shape, np.float32, "spread"))
    if kind is pypool.Eltwise:
        arrays = [x, x + 1]
        return [arrays], arrays
    if kind is pypool.MaxUnpool:
        arrays = pypool.max_pool(x, **WINDOW, return_mask=True)
        return [*arrays, shape], arrays
    return [x], [x]


def step(layer, shape=(9, 11, 2)):
    y = layer(*inputs_for(type(layer), shape)[0])
    return y, np.asarray(layer.backward(np.ones_like(y)))


def test_every_public_layer_is_listed():
    classes = {name for name in pypool.__all__ if name[0].isupper()}
    with_boxes = {"RoIPool", "RoIAlign"}  # see test_ranges_and_boxes.py
    assert {kind.__name__ for kind in LAYERS} == classes - {"Ranges", "Weights", *with_boxes}


@each_layer
def test_a_layer_takes_the_parameters_of_its_function(kind):
    [name] = (
        n for n in pypool.__all__ if n.islower() and n.replace("_", "") == kind.__name__.lower()
    )
    per_call = {"x", "y", "mask", "input_shape", "arrays", "out"}

    def parameters(target):
        found = inspect.signature(target).parameters.values()
        return {p.name: (p.kind, p.default) for p in found if p.name not in per_call}

    assert parameters(kind) == parameters(getattr(pypool, name))


@each_layer
def test_backward_before_forward(kind):
    with pytest.raises(RuntimeError, match=f"{kind.__name__}.backward .* before forward"):
        kind(**LAYERS[kind]).backward(np.ones(3))


@each_layer
def test_backward_repeats_and_ignores_later_changes_to_the_arrays(kind):
    layer, (arguments, arrays) = kind(**LAYERS[kind]), inputs_for(kind)
    y = layer.forward(*arguments)
    dy = np.ones_like(y)
    before = np.array(layer.backward(dy))
    for array in (y, *arrays):
        array[...] = np.nan if array.dtype.kind == "f" else 0
    assert_same(np.array(layer.backward(dy)), before)


@each_layer
def test_backward_follows_the_last_forward_pass_that_succeeded(kind):
    layer = kind(**LAYERS[kind])
    step(layer, (6, 7, 3))
    y, dx = step(layer)
    with pytest.raises(ValueError, match="out has shape"):
        layer(*inputs_for(kind, (6, 7, 3))[0], out=np.empty(1, np.float32))
    assert_same(np.asarray(layer.backward(np.ones_like(y))), dx)


@each_layer
@pytest.mark.parametrize("duplicate", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_a_copy_has_the_parameters_but_not_the_last_pass(kind, duplicate):
    layer = kind(**LAYERS[kind])
    y, _ = step(layer)
    copied = duplicate(layer)
    with pytest.raises(RuntimeError, match="before forward"):
        copied.backward(y)
    for ours, theirs in zip(step(layer), step(copied), strict=True):
        assert_same(ours, theirs)


@each_layer
def test_a_pickle_names_nothing_private(kind):
    layer = kind(**LAYERS[kind])
    step(layer)
    assert b"pypool._" not in pickle.dumps(layer)


@pytest.mark.parametrize("kind", [pypool.MaxPool, pypool.MinPool, pypool.StochasticPool])
def test_a_passed_mask_overrides_the_stored_one(kind):
    layer = kind(2)
    layer([0.0, 1.0, 1.0, 0.0])
    assert layer.backward([5.0, 6.0], [0, -1]).tolist() == [5, 0, 0, 0]
    assert layer.backward([5.0, 6.0], [1, 3]).tolist() == [0, 5, 0, 6]


def test_a_passed_mask_overrides_the_stored_one_in_unpool_and_eltwise():
    unpool, largest = pypool.MaxUnpool(2), pypool.Eltwise("max")
    unpool([1.0], [0], (2,))
    assert unpool.backward([5.0, 6.0], [1]).tolist() == [6]
    largest([[1.0, 1.0], [0.0, 0.0]])
    assert np.array(largest.backward([5.0, 6.0], [1, -1])).tolist() == [[0, 0], [5, 0]]


@pytest.mark.parametrize(
    ("layer", "x"), [(pypool.MaxPool(2), [1.0, 2.0]), (pypool.Eltwise("max"), [[1.0], [2.0]])]
)
def test_an_exposed_mask_replaces_the_stored_one(layer, x):
    layer(x)
    layer(x, return_mask=True)
    with pytest.raises(RuntimeError, match="pass that mask"):
        layer.backward([1.0])


def test_stochastic_inference_has_no_gradient():
    layer = pypool.StochasticPool(2)
    layer.training = False
    assert layer([1.0, 1.0]).tolist() == [1]
    with pytest.raises(RuntimeError, match="training=False"):
        layer.backward([1.0])


@pytest.mark.parametrize(
    ("layer", "bytes_per_output"),
    [(pypool.MaxPool(2), 1), (pypool.StochasticPool(2), 1), (pypool.AvgPool(2), 0)],
)
def test_a_layer_keeps_only_what_backward_needs(layer, bytes_per_output):
    layer(np.ones((1000, 1000), np.float32))  # or a cache that grows for this shape would count
    tracemalloc.start()
    try:
        outputs = layer(np.ones((1000, 1000), np.float32)).size
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept / outputs == pytest.approx(bytes_per_output, abs=0.1)
