"""Shapes that random small cases do not reach: many tiles along each axis, and huge windows."""

import math
from functools import partial

import checks
import numpy as np
import oracle
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from strategies import AVERAGE_OPTIONS, DTYPES, FLOATS, GRADIENT_FILLS, NAN_POLICIES, stretched

import pypool


def window(kernel, stride=None, padding=0, *, axes, **more):
    return {"kernel": kernel, "stride": stride, "padding": padding, "axes": axes, **more}


MANY_TILES = {
    "outer-small-planes": ((3001, 7, 7), window(3, 1, 1, axes=(1, 2))),
    "outer-halving": ((901, 14, 14), window(2, axes=(1, 2))),
    "outer-odd-planes": ((61, 55, 55), window(3, 2, axes=(1, 2))),
    "outer-short-rows": ((30_011, 5), window(2, 1, axes=(1,))),
    "outer-global": ((3001, 7, 7), {"axes": (1, 2)}),
    "depth": ((1501, 9, 11), window(3, 2, 1, axes=(0, 1, 2))),
    "volume": ((41, 67, 70), window(2, axes=(0, 1, 2), ceil_mode=True)),
    "volume-inner": ((21, 23, 25, 17), window(3, (1, 2, 2), 1, axes=(0, 1, 2))),
    "volume-overlapping": ((21, 40, 43), window(4, 1, "same", axes=(0, 1, 2))),
    "volume-upsampled": ((2, 3, 5), {"output_size": (21, 31, 41), "axes": (0, 1, 2)}),
    "plane-dilated": ((91, 203), window(7, 1, "same", axes=(0, 1), dilation=3)),
    "height": ((9001, 19), window(3, 2, 1, axes=(0, 1))),
    "height-dilated": ((5001, 19), window(3, 1, 2, axes=(0, 1), dilation=2)),
    "height-long": ((3001, 37), window((31, 1), 1, "same", axes=(0, 1))),
    "width": ((7, 30_011), window(3, 2, 1, axes=(0, 1))),
    "width-1d": ((300_007,), window(4, axes=(0,), ceil_mode=True)),
    "width-1d-overlapping": ((150_001,), window(5, 1, 2, axes=(0,))),
    "width-long": ((70_001,), window(63, 1, "same", axes=(0,))),
    "width-long-pair": ((2, 9001, 3), window(30, 4, 7, axes=(1,), ceil_mode=True)),
    "width-long-rows": ((9, 5003), window(21, 2, 10, axes=(1,))),
    "width-long-dilated": ((2, 70_001), window(20, 3, 11, axes=(1,), dilation=2)),
    "width-long-apart": ((3, 90_001), window(500, axes=(1,), ceil_mode=True)),
    "plane": ((601, 603), window(2, axes=(0, 1))),
    "plane-long": ((171, 173), window(15, 1, "same", axes=(0, 1))),
    "plane-adaptive": ((401, 403), {"output_size": (97, 150), "axes": (0, 1)}),
    "plane-upsampled": ((101, 103), {"output_size": (250, 333), "axes": (0, 1)}),
    "photograph": ((301, 403, 3), window(2, axes=(0, 1))),
    "channels-last": ((2, 37, 39, 67), window(3, 2, 1, axes=(1, 2))),
    "channels-last-halving": ((3, 91, 45, 19), window(2, axes=(1, 2))),
    "channels-last-wide": ((23, 29, 72), window(7, 1, 3, axes=(0, 1))),
    "two-channels": ((301, 83, 2), window(3, 2, 1, axes=(0, 1))),
    "channels-last-long": ((19, 19, 131), window(13, 1, 6, axes=(0, 1))),
    "inner": ((5, 6, 6007), window(3, 1, 1, axes=(0, 1))),
    "inner-only": ((4, 50_021), window(2, 1, axes=(0,))),
    "outer-inner-global": ((9, 15, 13, 11), {"axes": (1, 2)}),
    "inner-global": ((3, 7, 7, 2051), {"axes": (1, 2)}),
}
MANY_TAPS = {
    "255": ((2, 30, 35), window((15, 17), (15, 9), axes=(1, 2))),
    "256": ((2, 32, 35, 3), window(16, (16, 9), axes=(1, 2))),
    "257": ((2, 600), window(257, 49, 7, axes=(1,))),
    "4900": ((75, 79), window(70, 1, 3, axes=(0, 1))),
    "global": ((2, 61, 67), {"axes": (1, 2)}),
    "global-inner": ((37, 41, 9), {"axes": (0, 1)}),
}
SHAPES = {**MANY_TILES, **{f"taps-{name}": case for name, case in MANY_TAPS.items()}}
each_shape = pytest.mark.parametrize(("shape", "window"), SHAPES.values(), ids=SHAPES)


cases = partial(strategies.cases, fills=strategies.ALL_FILLS)
STRETCHED = stretched(cases(cells=2000) | cases("long", cells=2000))
ANY_DTYPE = st.sampled_from(FLOATS) | st.sampled_from(DTYPES)


@given(STRETCHED | stretched(cases("adaptive", widest=12)), ANY_DTYPE, NAN_POLICIES, GRADIENT_FILLS)
def test_max_of_stretched_cases(case, dtype, nan_policy, dy_fill):
    checks.check_max_pool(case.array(dtype), case.window, nan_policy=nan_policy, dy_fill=dy_fill)


@given(STRETCHED, ANY_DTYPE, AVERAGE_OPTIONS, st.booleans(), GRADIENT_FILLS)
def test_average_of_stretched_cases(case, dtype, options, keeps_type, dy_fill):
    result_dtype = dtype if keeps_type and dtype.kind != "b" else None
    checks.check_avg_pool(
        case.array(dtype), case.window, dtype=result_dtype, dy_fill=dy_fill, **options
    )


@each_shape
@pytest.mark.parametrize(
    ("dtype", "fill", "nan_policy"),
    [
        ("float32", "few_nans", "propagate"),
        ("float16", "many_nans", "omit"),
        ("uint8", "spread", "omit"),
    ],
)
def test_max(shape, window, dtype, fill, nan_policy):
    checks.check_max_pool(strategies.data(shape, dtype, fill), window, nan_policy=nan_policy)


@each_shape
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_max_with_lone_nans(shape, window, nan_policy):
    """Most tiles then have none, and take the quick forms."""
    x = strategies.data(shape, np.float32)
    x.flat[[x.size // 3, -1]] = np.nan
    checks.check_max_pool(x, window, nan_policy=nan_policy)


@each_shape
@pytest.mark.parametrize(
    ("dtype", "fill", "options"),
    [
        ("float32", "normal", {"dy_fill": "normal"}),
        ("float32", "no_data", {}),
        ("float64", "offset", {"dy_fill": "offset"}),
        ("float32", "many_nans", {"nan_policy": "omit"}),
        ("uint8", "spread", {"dtype": "uint8"}),
    ],
    ids=["float32", "no-data", "float64", "omit", "uint8"],
)
def test_average(shape, window, dtype, fill, options):
    checks.check_avg_pool(strategies.data(shape, dtype, fill), window, **options)


@pytest.mark.parametrize("name", ["outer-odd-planes", "depth", "height", "width", "inner"])
def test_lp_stochastic_and_unpool(name):
    shape, window = MANY_TILES[name]
    x = strategies.data(shape, np.float32)
    checks.check_lp_pool(x, window)
    checks.check_stochastic_pool(np.abs(x), window)
    checks.check_max_unpool(x, window)


@pytest.mark.parametrize("kernel", [(15, 17), (16, 16), (255, 257), (256, 256), (257, 259)])
@pytest.mark.parametrize("inner", [1, 9])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_the_last_tap_survives_in_a_stored_mask(kernel, inner, nan_policy):
    """Stored masks change their type past 255 and past 65535 taps."""
    height, width = kernel
    x = np.zeros((height, 2 * width, inner), np.float32)
    x[-1, width - 1] = 1
    x[:, width:] = np.nan
    layer = pypool.MaxPool(kernel, axes=(0, 1), nan_policy=nan_policy)
    dx = layer.backward(np.ones_like(layer(x)))
    expected = (x == 1).astype(np.float32)
    expected[0, width] = nan_policy == "propagate"
    checks.assert_same(dx, expected)


@pytest.mark.parametrize("shape", [(300, 301), (300, 301, 5)])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16"])
def test_overlapping_windows_of_more_than_65535_taps(shape, dtype):
    x = strategies.data(shape, dtype, "spread")
    options = {"kernel": 260, "stride": 20, "axes": (0, 1)}
    y, mask = pypool.max_pool(x, **options, return_mask=True)
    mean = pypool.avg_pool(x, **options)
    assert y.shape[:2] == oracle.output_shape(shape[:2], options) == (3, 3)
    for row, column in np.ndindex(3, 3):
        block = x[20 * row :, 20 * column :][:260, :260].reshape(260**2, *shape[2:])
        down, across = np.divmod(block.argmax(axis=0), 260)
        assert (y[row, column] == block.max(axis=0)).all()
        assert (mask[row, column] == (20 * row + down) * 301 + 20 * column + across).all()
        np.testing.assert_allclose(mean[row, column], block.mean(axis=0, dtype=float), atol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("fill", ["offset", "tenths"])
@pytest.mark.parametrize("shape", [(10**6, 1), (1000, 1000, 1), (10**6, 3), (1000, 1000, 3)])
def test_the_mean_and_norm_of_a_million_cells(shape, fill, dtype):
    x = np.full(shape, 0.1, dtype) if fill == "tenths" else strategies.data(shape, dtype, fill)
    window = {"kernel": shape[:-1], "axes": tuple(range(len(shape) - 1))}
    planes = x.reshape(10**6, -1).T.astype(np.float64)
    total, squares = (np.array(list(map(math.fsum, planes**p))) for p in (1, 2))
    checks.assert_close(pypool.avg_pool(x, **window).ravel(), total / 10**6, dtype)
    checks.assert_close(pypool.lp_pool(x, **window).ravel(), np.sqrt(squares), dtype)
    y = pypool.stochastic_pool(x, **window, training=False)
    checks.assert_close(y.ravel(), squares / total, dtype)


def test_the_gradient_of_a_cell_that_wins_a_million_windows():
    x = np.zeros((2001, 2001), np.float32)
    x[1000, 1000] = 1
    layer = pypool.MaxPool(1001, stride=1)
    dx = layer.backward(np.full_like(layer(x), 0.1))
    np.testing.assert_allclose(dx[1000, 1000], 0.1 * 1001**2, rtol=1e-5)
