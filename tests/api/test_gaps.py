"""Data never turns into a gap, and a gap never turns into data."""

import numpy as np
import pytest
from gap_rules import REFUSALS, VALUES, check_result
from guard_pages import view_like

import pypool


@pytest.mark.parametrize(("function", "x", "options", "wanted"), VALUES)
def test_values(function, x, options, wanted):
    check_result(function(x, **options), wanted)


@pytest.mark.parametrize(("function", "x", "options", "message"), REFUSALS)
def test_refusals(function, x, options, message):
    with pytest.raises(ValueError, match=message):
        function(x, **options)


@pytest.mark.parametrize("seed", range(40))
def test_an_integer_result_is_the_floating_one_rounded(seed):
    rng = np.random.default_rng(seed)
    shape = [(3, 500, 401), (400_000, 1, 1), (60, 50, 7)][seed % 3]
    x = rng.integers(-40, 40, shape).astype(rng.choice(["f2", "f4", "f8"]))
    x[rng.random(shape) < rng.choice([1e-4, 0.5])] = np.nan
    function = getattr(pypool, rng.choice(["avg_pool", "std_pool", "median_pool"]))
    kernel = [min(int(rng.choice([1, 2, 5, 30])), length) for length in shape]
    options = {"stride": kernel if seed % 2 else 2, "padding": "same"}
    options |= {"pad_mode": [None, "reflect"][rng.integers(2)], "min_count": rng.choice([1, 3])}
    options |= {"nan_policy": rng.choice(["omit", "propagate"])}
    floats = function(x, kernel, **options, dtype="f8")
    wanted = np.where(np.isnan(floats), -99, np.floor(floats + 0.5)).astype("i1")
    out = view_like(np.zeros_like(wanted), rng)
    function(view_like(x, rng), kernel, **options, dtype="i1", fill=-99, out=out)
    np.testing.assert_array_equal(out, wanted)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_first_refused_output_is_named(order):
    x = np.ones((1000, 1200), "f4", order)
    x[701, 903] = np.nan
    with pytest.raises(ValueError, match=r"average for the output at \(350, 451\) does not fit"):
        pypool.AvgPool(2, dtype="u1")(x)
    x[701, 903] = 4
    with pytest.raises(ValueError, match=r"sum for the output at \(350, 451\) is 7"):
        pypool.SumPool(2, nodata=7)(x.astype("i2"))


def test_a_mean_that_overflowed_avoids_a_nodata_of_zero():
    x = np.float32([3e38, 3e38, -3e38, -3e38] * 2)
    assert 0 < pypool.avg_pool(x, 4, 1, nodata=0).min() < 1e-40


def test_the_fill_is_the_fill_value_of_a_masked_result():
    x = np.ma.masked_equal(np.int16([-9999, -9999, 1, 3]), -9999)
    for options, fill in ({}, -9999), ({"fill": 7}, 7), ({"nodata": -1}, -1):
        y = pypool.max_pool(x, 2, **options)
        assert y.data.tolist() == y.filled().tolist() == [fill, 3]


def test_pooling_leaves_the_fill_value_of_x_unset():
    x = np.ma.masked_array(np.int8([1, 2]), [True, False])
    pypool.max_pool(x, 2)
    assert x.astype("f8").fill_value == 1e20
