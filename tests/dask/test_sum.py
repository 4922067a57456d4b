"""Sums of tiles, and the tree for a window that is the whole plane."""

import dask.array as da
import numpy as np
import pytest
import strategies
from checks import assert_same

import pypool


@pytest.mark.parametrize("window", [(3, 2, 1), ((9, 11),)], ids=["tiles", "tree"])
@pytest.mark.parametrize(
    ("source", "fill", "options"),
    [
        ("f4", "few_nans", {}),
        ("f8", "many_nans", {"nan_policy": "omit"}),
        ("f4", "spread", {"dtype": "i2"}),
        ("bool", "ties", {}),
        ("u1", "extremes", {}),
        ("i4", "extremes", {"dtype": "f8"}),
    ],
)
def test_the_lazy_sum_is_the_sum(window, source, fill, options):
    x = strategies.data((2, 3, 9, 11), source, fill)
    x[1, 2] = np.nan if "nans" in fill else 0
    lazy = pypool.sum_pool(da.from_array(x, (1, 2, 4, 3)), *window, **options)
    assert_same(lazy.compute(), pypool.sum_pool(x, *window, **options))


def test_the_tree_is_exact_and_refuses_what_does_not_fit():
    x = np.array([[2**63 - 1, 2**63 - 1, -(2**63), 0]] * 3)
    lazy = da.from_array(x, 2)
    assert pypool.explain(pypool.sum_pool, lazy, (4,)).loop == "tree"
    assert pypool.sum_pool(lazy, (4,)).compute().tolist() == [[2**63 - 2]] * 3
    x[2, 3] = 2
    with pytest.raises(ValueError, match=r"\[2:3, 0:1\].* at \(0, 0\) does not fit dtype int64"):
        pypool.sum_pool(da.from_array(x, 2), (4,)).compute()


def test_the_gradient():
    x, layer = strategies.data((9, 11), "f8", "many_nans"), pypool.SumPool(3, 2, nan_policy="omit")
    expected = layer.backward(dy := np.ones_like(layer(x)))
    layer(da.from_array(x, 4))
    assert_same(layer.backward(da.from_array(dy, 2)).compute(), expected)
