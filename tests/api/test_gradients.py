"""Each backward pass against central differences of its own forward pass."""

import numpy as np
import pytest

import pypool

STEP = 1e-5
WINDOWS = {
    "1d": ((2, 9), {"kernel": 3, "stride": 2, "padding": 1, "axes": 1}),
    "2d": ((2, 1, 5, 6), {"kernel": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    "channels-last": ((5, 6, 2), {"kernel": 2, "stride": 1, "dilation": 2, "axes": (0, 1)}),
    "3d": ((3, 4, 5), {"kernel": (2, 3, 2), "stride": (1, 2, 2), "padding": "same"}),
    "long": ((50,), {"kernel": 21, "stride": 1, "padding": [(3, 8)]}),
}
each_window = pytest.mark.parametrize(("shape", "window"), WINDOWS.values(), ids=WINDOWS)


def distinct(shape):
    """Values so far from each other and from zero that a step changes no winner and no sign."""
    count = np.prod(shape)
    return (np.random.default_rng(0).permutation(count) - count // 2 + 0.5).reshape(shape) / 10


def assert_gradient(forward, backward, x):
    y = forward(x)
    dy = np.random.default_rng(1).standard_normal(y.shape)
    dx = backward(dy)
    slopes = np.empty_like(x)
    for cell in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[cell] = STEP
        slopes[cell] = np.nansum(dy * (forward(x + step) - forward(x - step))) / (2 * STEP)
    assert slopes.any()
    np.testing.assert_allclose(dx, slopes, rtol=1e-5, atol=1e-7)


@each_window
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pypool.MaxPool, {}),
        (pypool.MinPool, {}),
        (pypool.AvgPool, {}),
        (pypool.AvgPool, {"count_include_pad": True}),
        (pypool.AvgPool, {"divisor": 2.5}),
        *((pypool.LpPool, {"p": p}) for p in (1, 1.5, 2, 4)),
    ],
)
def test_sliding_layers(kind, options, shape, window):
    layer = kind(**window, **options)
    assert_gradient(layer, layer.backward, distinct(shape))


@each_window
@pytest.mark.parametrize("kind", [pypool.MaxPool, pypool.MinPool, pypool.AvgPool])
def test_missing_cells(kind, shape, window):
    x, layer = distinct(shape), kind(**window, nan_policy="omit")
    x[np.random.default_rng(2).random(shape) < 0.5] = np.nan
    assert_gradient(layer, layer.backward, x)


@pytest.mark.parametrize(
    "layer",
    [
        pypool.AdaptiveMaxPool((3, 4)),
        pypool.AdaptiveAvgPool((3, 4)),
        pypool.AdaptiveAvgPool(8, axes=(0, 1)),
        pypool.GlobalMaxPool(axes=(1, 2)),
        pypool.GlobalAvgPool(axes=(0, 2), keepdims=False),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_adaptive_and_global_layers(layer):
    assert_gradient(layer, layer.backward, distinct((2, 5, 7)))


@each_window
def test_stochastic_with_its_draws_held_fixed(shape, window):
    layer = pypool.StochasticPool(**window)

    def forward(x):
        layer.rng = 3
        return layer(x)

    assert_gradient(forward, layer.backward, np.abs(distinct(shape)))


@each_window
def test_unpool(shape, window):
    y, mask = pypool.max_pool(distinct(shape), **window, return_mask=True)
    layer = pypool.MaxUnpool(**window)
    assert_gradient(lambda y: layer(y, mask, shape), layer.backward, y)


@pytest.mark.parametrize(("op", "coeffs"), [("sum", [2, -1, 0.5]), ("prod", None), ("max", None)])
def test_eltwise(op, coeffs):
    layer = pypool.Eltwise(op, coeffs=coeffs)
    assert_gradient(lambda x: layer(list(x)), layer.backward, distinct((3, 11)))
