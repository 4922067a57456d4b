"""An argument is never ignored, and default axes never pool the colours of a picture."""

import pickle

import numpy as np
import pytest

import pypool

FORWARD = [name for name in pypool.__all__ if name.endswith("_pool") and "global" not in name]
FORWARD.remove("roi_pool")  # which takes only (N, C, H, W)
PICTURE = np.ones((16, 18, 3), np.float32)


def call(name, x, size, **options):
    return getattr(pypool, name)(x, size, **options, **({"q": 0.5} if "quantile" in name else {}))


@pytest.mark.parametrize("name", FORWARD)
def test_the_colours_of_a_picture_are_not_pooled_by_default(name):
    for x, size in (PICTURE, (2, 2)), (np.ones((8, 32, 32, 4)), 2):
        with pytest.raises(ValueError, match=r"colours.*axes=\(-3, -2\).*axes=\(-2, -1\)"):
            call(name, x, size)
    assert call(name, PICTURE, 2, axes=(-3, -2)).shape[-1] == 3
    assert call(name, PICTURE, 2, axes=(-2, -1)).shape[0] == 16


def test_a_pyramid_and_explain_refuse_the_colours_too():
    with pytest.raises(ValueError, match="colours"):
        pypool.pyramid(PICTURE, factor=(2, 2))
    with pytest.raises(ValueError, match="colours"):
        pypool.explain(pypool.avg_pool, PICTURE, (2, 2))


@pytest.mark.parametrize(
    ("shape", "kernel"),
    [
        ((15, 18, 3), (2, 2)),
        ((16, 15, 3), (2, 2)),
        ((16, 16, 2), (2, 2)),
        ((16, 16, 5), (2, 2)),
        ((16, 16, 3), (2, 2, 1)),
        ((16, 16, 3), (3,)),
        ((16, 3), 2),
    ],
)
def test_other_shapes_and_kernels_are_no_picture(shape, kernel):
    assert pypool.max_pool(np.ones(shape), kernel).shape == pypool.output_shape(shape, kernel)


def test_networks_know_their_layout():
    x = np.ones((2, 16, 16, 4), np.float32)
    for layer in pypool.MaxPool(2), pypool.LpPool(2), pypool.AdaptiveAvgPool((8, 2)):
        assert layer.backward(layer(x)).shape == x.shape
    assert pypool.global_avg_pool(x).shape == (2, 16, 1, 1)
    y, mask = pypool.MaxPool(2)(x, return_mask=True)
    assert pypool.max_pool_backward(y, mask, x.shape, 2).shape == x.shape
    assert pypool.max_unpool(y, mask, x.shape, 2).shape == x.shape
    assert pypool.avg_pool_backward(y, x.shape, 2).shape == x.shape


@pytest.mark.parametrize("pad_mode", [None, "edge", ("wrap",)])
@pytest.mark.parametrize(
    "attempt",
    [
        lambda **edges: pypool.max_pool([1, 2, 3], 2, 1, 1, **edges),
        lambda **edges: pypool.AvgPool(2, 1, 1, **edges),
        lambda **edges: pypool.avg_pool_backward(np.ones(4), (3,), 2, 1, 1, **edges),
    ],
)
def test_pad_value_needs_constant_padding(attempt, pad_mode):
    for value in 9, np.nan:
        with pytest.raises(ValueError, match=f"pad_value is {value}.*pad_mode='constant'"):
            attempt(pad_mode=pad_mode, pad_value=value)
    assert attempt(pad_mode=pad_mode, pad_value=0.0) is not None


def test_a_pickled_pad_value_is_dropped_only_if_it_had_no_effect():
    layer = pypool.MaxPool(2, 1, 1, pad_mode="constant", pad_value=9)
    assert pickle.loads(pickle.dumps(layer))([1, 2, 3]).tolist() == [9, 2, 3, 9]
    layer.pad_mode = None
    assert pickle.loads(pickle.dumps(layer))([1, 2, 3]).tolist() == [1, 2, 3, 3]
