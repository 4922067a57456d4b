"""Sums at the ends of a type's range, and over a million cells."""

import math
from fractions import Fraction

import numpy as np
import pytest
import strategies
from checks import assert_same

import pypool

WINDOWS = {
    "2x2": ((40, 50), {"kernel": 2}),
    "overlapping": ((40, 50), {"kernel": 3, "stride": 1, "padding": 1}),
    "wide": ((60, 70), {"kernel": 15, "stride": 1, "padding": "same"}),
    "wider": ((160, 170), {"kernel": 90, "stride": 2}),
    "blocks": ((48, 64), {"kernel": 16}),
    "channels-last": ((20, 22, 19), {"kernel": 3, "stride": 2, "axes": (0, 1)}),
    "channel-blocks": ((20, 22, 19), {"kernel": 10, "axes": (0, 1)}),
    "threaded": ((700, 900), {"kernel": 3, "stride": 2}),
}
WIDE_FLOATS = [dtype for dtype in strategies.FLOATS if dtype != np.float16]


def largest(dtype):
    return np.nextafter(np.array(np.inf, dtype), np.array(0, dtype))


@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize("dtype", WIDE_FLOATS, ids=str)
@pytest.mark.parametrize(("shape", "window"), WINDOWS.values(), ids=WINDOWS)
def test_the_mean_of_the_lowest_value_is_that_value(shape, window, dtype, nan_policy):
    with np.errstate(all="ignore"):
        x = np.full(shape, -largest(dtype))
    y = pypool.avg_pool(x, **window, nan_policy=nan_policy)
    np.testing.assert_allclose(y.astype(float) / float(x.flat[0]), 1, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("shape", "window"), WINDOWS.values(), ids=WINDOWS)
def test_an_overflow_changes_no_bit_of_other_windows(shape, window, dtype):
    x = np.random.default_rng(0).integers(0, 1000, shape) * np.finfo(dtype).smallest_subnormal
    x = x.astype(dtype)
    spoilt = x.copy()
    spoilt[:2, :2] = np.finfo(dtype).max
    apart = pypool.max_pool(spoilt, **window) < 1
    y = pypool.avg_pool(spoilt, **window)
    assert np.isfinite(y).all() and (y[~apart] > 1e30).all()
    assert_same(y[apart], pypool.avg_pool(x, **window)[apart])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("result", [None, "float32", "int16"])
def test_huge_cells_that_cancel(dtype, result):
    huge = np.finfo(dtype).max
    x = np.array([huge, huge, -huge, -huge, 1, 2, 3, 6], dtype)
    assert pypool.avg_pool(x, 4, dtype=result).tolist() == [0, 3]


def test_only_a_true_infinity_or_a_chosen_divisor_gives_one():
    huge = np.finfo("f4").max
    x = np.array([huge, huge, -np.inf, huge, huge, np.nan, huge, huge, 0], "f4")
    assert_same(pypool.avg_pool(x, 3), [-np.inf, np.nan, 2 * float(huge) / 3], "f4")
    assert_same(pypool.avg_pool(x, 3, divisor=1), [-np.inf, np.nan, np.inf], "f4")


MILLION = {
    "global": ((10**6,), {"kernel": 10**6}),
    "plane": ((1000, 1000), {"kernel": 1000}),
    "channels": ((10**6, 5), {"kernel": 10**6, "axes": 0}),
    "tall": ((10**6, 5), {"kernel": (10**6, 2), "stride": 1}),
    "rolling": ((10**6 + 50,), {"kernel": 10**6, "stride": 1}),
    "dilated": ((2 * 10**6,), {"kernel": 10**6, "dilation": 2}),
}


@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize(("shape", "window"), MILLION.values(), ids=MILLION)
def test_a_long_float64_mean_is_as_good_as_numpys(shape, window, nan_policy):
    y = pypool.avg_pool(np.full(shape, 0.1), **window, nan_policy=nan_policy)
    np.testing.assert_allclose(y, 0.1, rtol=1e-15)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_a_long_mean_of_large_offsets(dtype):
    x = (1e17 + 1e12 * np.random.default_rng(0).standard_normal(3 * 10**6)).astype(dtype)
    mean = pypool.global_avg_pool(x, dtype="f8").item()
    assert mean == pytest.approx(math.fsum(x.tolist()) / x.size, rel=1e-15)


def test_other_long_float64_sums():
    x = np.full(10**6, 0.1)
    assert pypool.lp_pool(x, x.size, p=1).item() == pytest.approx(1e5, rel=1e-15)
    dx = pypool.avg_pool_backward(x, (2 * x.size - 1,), x.size, 1)
    assert dx[x.size - 1] == pytest.approx(0.1, rel=1e-15)
    x[0] = 1
    expected = math.fsum(x * x) / math.fsum(x)
    assert pypool.stochastic_pool(x, x.size, training=False).item() == pytest.approx(
        expected, 1e-15
    )


@pytest.mark.parametrize("dtype", strategies.FLOATS, ids=str)
def test_a_cell_that_wins_a_million_windows(dtype):
    x = np.zeros((1001, 1001), dtype)
    x[500, 500] = 1
    layer = pypool.MaxPool(1001, 1, "same")
    dy = np.full_like(layer(x), 0.01)
    expected = x.astype(float) * (float(dy[0, 0]) * dy.size)
    expected = expected.astype(dtype).astype(float)
    np.testing.assert_allclose(layer.backward(dy).astype(float), expected, 1e-10)


@pytest.mark.parametrize("size", [1.5e308, 5e-324])
@pytest.mark.parametrize("p", [1, 2, 3.5])
def test_the_lp_gradient_where_the_norm_leaves_the_range(size, p):
    layer = pypool.LpPool(2, p=p)
    layer([size, -size])
    slope = 2 ** (1 / p - 1)
    np.testing.assert_allclose(layer.backward([1.0]), [slope, -slope], rtol=1e-15)


@pytest.mark.parametrize(
    "divisor", [2**62 + 1, -(2**62) - 1, 2**53 + 1, np.uint64(2**63 + 1), Fraction(2**64 + 1)]
)
def test_an_integer_mean_is_exact_for_any_whole_divisor(divisor):
    whole = int(divisor)
    cells = [abs(whole) * halves // 2 + step for halves in (1, 3) for step in (-1, 0, 1)]
    cells = [cell for cell in cells if cell < 2**64]
    y = pypool.avg_pool(np.array(cells, "u8"), 1, divisor=divisor, dtype="i8")
    assert y.tolist() == [math.floor(Fraction(cell, whole) + Fraction(1, 2)) for cell in cells]


def test_an_integer_mean_is_exact_with_much_counted_padding():
    side = 2**31 - 1
    for cell, mean in [(side**2 // 2, 0), (side**2 // 2 + 1, 1)]:
        y = pypool.avg_pool([[cell]], side, 1, "same", count_include_pad=True, dtype="i8")
        assert y.item() == mean
