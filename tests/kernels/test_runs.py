"""Lp and stochastic pooling, along every kind of run of windows, and in windows that are split."""

import re

import numpy as np
import oracle
import pytest
from guard_pages import guarded_like

import pypool

RUNS = {
    "width": ((2, 6, 530), {"kernel": (2, 2)}),
    "padded": ((2, 9, 141), {"kernel": (3, 3), "stride": 1, "padding": 1}),
    "dilated": ((7, 300), {"kernel": (2, 3), "stride": 3, "dilation": 2, "ceil_mode": True}),
    "height": ((150, 5), {"kernel": (3, 5), "stride": (2, 5), "padding": (1, 0)}),
    "depth": ((1, 70, 2, 3), {"kernel": (2, 2, 3), "stride": 1}),
    "planes": ((133, 5, 5), {"kernel": (3, 3), "stride": 2, "padding": 1}),
    "channels": ((2, 5, 6, 139), {"kernel": (3, 2), "stride": 1, "axes": (1, 2)}),
    "few channels": ((6, 90, 3), {"kernel": (2, 2), "axes": (0, 1)}),
    "long": ((11, 40, 9), {"kernel": (20, 9)}),
    "split": ((2, 20, 150), {"kernel": (16, 67), "stride": (4, 40), "padding": (0, 3)}),
    "split channels": ((3, 19, 41, 2), {"kernel": (3, 19, 21), "stride": 20, "axes": (0, 1, 2)}),
    "split row": ((2300,), {"kernel": (1101,), "dilation": 2, "stride": 99}),
}
TOLERANCES = {"f2": 2e-3, "f4": 2e-7, "f8": 1e-13, "u1": 1e-13}
each_run = pytest.mark.parametrize(("shape", "window"), RUNS.values(), ids=RUNS)
each_type = pytest.mark.parametrize("dtype", TOLERANCES)


def cells(shape, dtype, signed=False):
    rng = np.random.default_rng(0)
    values = rng.uniform(-9 * (signed and dtype != "u1"), 9, shape) * (rng.random(shape) < 0.7)
    x = guarded_like(np.empty(shape, dtype), "end")
    x[...] = values
    return x


@each_run
@each_type
@pytest.mark.parametrize("p", [1, 2, 3, 2.5])
def test_lp(shape, window, dtype, p):
    x, layer, rtol = cells(shape, dtype, True), pypool.LpPool(**window, p=p), TOLERANCES[dtype]
    y = layer(x)
    np.testing.assert_allclose(y, oracle.lp_pool(x, window, p), rtol)
    dy = cells(y.shape, y.dtype)
    wanted = oracle.lp_pool_backward(dy, x, window, p)
    np.testing.assert_allclose(layer.backward(dy), wanted, rtol, rtol * 1e-3)


@each_run
@each_type
def test_stochastic(shape, window, dtype):
    x = cells(shape, dtype)
    y = pypool.stochastic_pool(x, **window, training=False)
    np.testing.assert_allclose(y, oracle.stochastic_expectation(x, window), TOLERANCES[dtype])
    got = pypool.stochastic_pool(x, **window, rng=5, return_mask=True)
    np.testing.assert_equal(got, oracle.stochastic_pool(x, window, oracle.stochastic_key(5)))


@each_run
def test_each_window_has_its_own_scale(shape, window):
    x = cells(shape, "f8") * 1e-200
    x.flat[:: x.size // 3] = 1e200
    np.testing.assert_allclose(pypool.lp_pool(x, **window), oracle.lp_pool(x, window), 1e-13)
    y = pypool.stochastic_pool(x, **window, training=False)
    np.testing.assert_allclose(y, oracle.stochastic_expectation(x, window), 1e-13)


@each_run
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("bad", [-1, np.inf, np.nan])
def test_the_first_bad_cell_is_named(shape, window, training, bad):
    x = cells(shape, "f4")
    ones = np.ones(oracle.output_shape(shape, window))
    read = np.flatnonzero(oracle.lp_pool_backward(ones, np.ones(shape), window, 1))
    first = read[len(read) * 3 // 5]
    x.flat[[first, read[-1]]] = bad
    index = ", ".join(map(str, np.unravel_index(first, shape)))
    with pytest.raises(ValueError, match=re.escape(f"x[{index}] is")):
        pypool.stochastic_pool(x, **window, training=training)
