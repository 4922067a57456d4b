"""A deviation is right where its square, or its cells, do not fit in float64."""

import numpy as np
import pytest
from statistic_checks import check_statistic

import pypool

# They reach the direct, van Herk, rolling, long-window and split-window loops.
GEOMETRIES = [
    ((40, 50), {"kernel": 3, "stride": 1}),
    ((40, 50, 3), {"kernel": 15, "stride": 1, "axes": (0, 1)}),
    ((3000,), {"kernel": (200,), "stride": 1, "padding": "causal"}),
    ((3, 700), {"kernel": (700,)}),
    ((2**21,), {"kernel": (2**21,)}),
]


@pytest.mark.parametrize("exponent", [1020, 600, -540, -1000])
@pytest.mark.parametrize(("shape", "window"), GEOMETRIES, ids=str)
def test_scaling_the_cells_scales_the_deviation(shape, window, exponent):
    x = np.random.default_rng(0).integers(-15, 16, shape).astype(float)
    wanted = np.ldexp(pypool.std_pool(x, **window), exponent)
    np.testing.assert_array_equal(pypool.std_pool(np.ldexp(x, exponent), **window), wanted)


def test_each_window_has_its_own_scale():
    x = [1e200, -1e200, 1e-200, -1e-200, 1e300, 1e300, 1, 3, 0, np.inf, np.nan, np.nan]
    wanted = [1e200, 1e-200, 0, 1, np.nan, -1e-300]
    np.testing.assert_array_equal(pypool.std_pool(x, 2, nan_policy="omit", fill=-1e-300), wanted)


def test_a_variance_is_finite_where_the_sum_of_squares_is_not():
    x = np.tile([1e154, -1e154], 50)
    np.testing.assert_allclose(pypool.var_pool(x, 100), [1e308], 1e-14)
    assert pypool.var_pool([1e200, -1e200], 2).tolist() == [np.inf]


@pytest.mark.parametrize(
    "offset", [np.int64(17 * 10**17), np.int64(-(2**63)), np.uint64(2**64 - 99)]
)
@pytest.mark.parametrize(("shape", "window"), GEOMETRIES, ids=str)
def test_an_offset_changes_no_deviation_of_integers(shape, window, offset):
    x = np.random.default_rng(0).integers(0, 99, shape).astype(offset.dtype)
    for nodata in None, 5:
        shifted = None if nodata is None else int(offset) + nodata
        y = pypool.std_pool(x + offset, **window, nodata=shifted)
        np.testing.assert_allclose(y, pypool.std_pool(x, **window, nodata=nodata), 1e-12)


def test_a_cell_may_have_the_value_that_stands_in_for_missing_ones():
    stand_in = 1442695040888963407
    x = np.int64([stand_in, stand_in + 100, 7, 0])
    assert pypool.std_pool(x, 2, where=[True, True, True, False]).tolist() == [50, 0]


def test_the_whole_range_of_64_bit_integers():
    x = np.int64([-(2**63), 2**63 - 1, 2**63 - 3, -1, 1, 3])
    check_statistic("std", x, {"kernel": (2,), "stride": 1}, {})
