"""A sequence of q gives what a call for each gives, whichever way it is computed."""

import numpy as np
import pytest
from checks import assert_same, poisoned
from hypothesis import given
from listed_windows import with_ranges
from statistic_checks import problems
from strategies import ALL_FILLS, cases, data

import pypool

SHARES = [0.9, 0, 0.25, 0.5, 1]
QUANTILES = problems(["quantile"], cases(fills=ALL_FILLS, cells=2000, widest=30))


def check(x, **arguments):
    together = pypool.quantile_pool(x, **arguments, q=SHARES)
    for share, result in zip(SHARES, together, strict=True):
        expected = pypool.quantile_pool(x, **arguments, q=share)
        assert_same(np.ma.getdata(result), np.ma.getdata(expected), zero_signs=False)
        assert np.array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(expected))


@given(QUANTILES | with_ranges(QUANTILES))
def test_drawn_problems(problem):
    _, x, window, options = problem.arguments()
    check(x, **window, **{name: value for name, value in options.items() if name != "q"})


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i8", "M8[s]"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    "window",
    [
        {"kernel": 120, "stride": 1, "padding": "same", "axes": 1},
        {"kernel": 600, "ceil_mode": True, "axes": 1},
        {"kernel": (5, 8), "padding": (2, 0), "pad_mode": ("reflect", None), "axes": (0, 1)},
        {"kernel": 3, "stride": 1, "axes": (0, 1)},
    ],
)
def test_large_windows(dtype, masked, window):
    x = data((9, 700, 2), np.dtype("i8" if dtype == "M8[s]" else dtype), "spread").astype(dtype)
    if masked:
        x = np.ma.MaskedArray(x, np.random.default_rng(0).random(x.shape) < 0.9)
    check(x, **window, method="lower" if dtype == "M8[s]" else "linear")


def test_it_is_numpys():
    x = data((6, 64), np.float64, "normal")
    result = pypool.quantile_pool(x, 64, axes=1, q=np.array(SHARES))
    np.testing.assert_allclose(result, np.quantile(x, SHARES, 1, keepdims=True))
    assert pypool.quantile_pool(x, 2, q=[]).shape == (0, 3, 32)
    assert pypool.explain(pypool.quantile_pool, x, 2, q=SHARES).output_shape == (5, 3, 32)


def test_out_may_overlap_x():
    both = poisoned((2, 5), np.float64)
    both[0] = [3, 1, 4, 1, 5]
    assert pypool.quantile_pool(both[0], 3, 1, "same", q=(0, 1), out=both) is both
    assert both.tolist() == [[1, 1, 1, 1, 1], [3, 4, 4, 5, 5]]


def test_refusals():
    with pytest.raises(ValueError, match=r"write q=0\.9"):
        pypool.quantile_pool([1, 2], 2, q=[0.5, 90])
    with pytest.raises(TypeError, match="q must be"):
        pypool.quantile_pool([1, 2], 2, q=[[0.5]])
    with pytest.raises(ValueError, match="out has shape"):
        pypool.quantile_pool([1.0, 2], 2, q=[0.5], out=np.ones(1))
    with pytest.raises(ValueError, match="fill"):
        pypool.quantile_pool([1, 2], pypool.Ranges([0], [0]), q=SHARES, method="lower")
