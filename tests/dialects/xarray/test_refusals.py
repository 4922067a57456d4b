"""Bad arguments, and what is not supported, are refused by name."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from pypool.xarray import coarsen, rolling

ARRAY = xr.DataArray(np.arange(6.0), {"x": np.arange(6)})
WORDS = xr.Dataset({"v": ARRAY, "site": ("x", list("abcdef"))})
UNSIZED = xr.DataArray(da.arange(6)[da.arange(6) > 1], dims="x")


@pytest.mark.parametrize("method", [coarsen, rolling])
@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda f: f(ARRAY.values, x=2), TypeError, "obj must be .* not ndarray"),
        (lambda f: f(ARRAY, "x"), TypeError, "dim must map"),
        (lambda f: f(ARRAY, {"x": 2}, x=2), ValueError, "not both"),
        (lambda f: f(UNSIZED, x=2), ValueError, "'x' has unknown chunk sizes"),
        (lambda f: f(ARRAY, x=0), ValueError, "window of 'x' .* not 0"),
        (lambda f: f(ARRAY, x=2.0), TypeError, "window of 'x' .* not 2.0"),
        (lambda f: f(ARRAY, x=2).mean(skipna="no"), TypeError, "skipna"),
        (lambda f: f(ARRAY, x=2).mean("x"), TypeError, "keep_attrs"),
        (lambda f: f(ARRAY, x=2).mean(keepdims=True), TypeError, "keepdims"),
        (lambda f: f(ARRAY, x=2).mean(dtype=int), TypeError, "dtype is int64"),
        (lambda f: f(ARRAY, x=2).mean(dtype="wide"), TypeError, "dtype .* 'wide'"),
        (lambda f: f(ARRAY, x=2).std(ddof=-1), ValueError, "ddof .* not -1"),
        (lambda f: f(ARRAY, x=2).var(ddof=0.5), TypeError, "ddof .* not 0.5"),
        (lambda f: f(ARRAY, x=2).mode(ties="last"), ValueError, "ties .* 'last'"),
        (lambda f: f(ARRAY, x=2).quantile(50), ValueError, "q .* not 50"),
        (lambda f: f(ARRAY, x=2).quantile([]), ValueError, "q must hold"),
        (lambda f: f(ARRAY, x=2).quantile([[0.5]]), TypeError, "q must be a real number"),
        (lambda f: f(ARRAY, x=2).quantile(0.5, method="hazen"), ValueError, "method .* 'hazen'"),
        (lambda f: f(ARRAY.expand_dims("quantile"), x=2).quantile(1), ValueError, "'quantile'"),
        (lambda f: f(WORDS, x=2).mean(), TypeError, "mean of variable 'site'"),
        (lambda f: f(WORDS, x=2).mode(), TypeError, "mode of variable 'site'"),
        (lambda f: f(ARRAY * 1j, x=2).quantile(1), TypeError, r"quantile .* \(complex128\)"),
        (lambda f: f(ARRAY, x=2).construct, AttributeError, "no construct: use xarray's"),
        (lambda f: f(ARRAY, x=2).reduce, AttributeError, "no reduce: use xarray's"),
        (lambda f: f(ARRAY, x=2).prod, AttributeError, "no prod: use xarray's"),
        (lambda f: f(ARRAY, x=2).average, AttributeError, "average"),
    ],
)
def test_by_both(method, call, error, words):
    with pytest.raises(error, match=words):
        call(method)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: coarsen(ARRAY, y=2), ValueError, r"no dimension 'y', only \('x',\)"),
        (lambda: coarsen(ARRAY, x=4), ValueError, "'x' has length 6, which windows of 4"),
        (lambda: coarsen(ARRAY, x=2, boundary="wrap"), ValueError, "boundary .* 'wrap'"),
        (lambda: coarsen(ARRAY, x=2, boundary={}), ValueError, "boundary .* 'x'"),
        (lambda: coarsen(ARRAY, x=2, side={"x": "top"}), ValueError, r"side\['x'\] .* 'top'"),
        (lambda: coarsen(ARRAY, x=4, boundary="pad", side={}), ValueError, "side .* 'x'"),
        (lambda: coarsen(ARRAY, x=2, coord_func=3), TypeError, "coord_func .* not 3"),
        (lambda: coarsen(ARRAY, x=2, coord_func="mid").max(), ValueError, "coord_func 'mid'"),
        (lambda: coarsen(ARRAY, x=2).sum(min_count=-1), ValueError, "min_count .* not -1"),
        (lambda: coarsen(WORDS.set_coords("site"), x=2).max(), TypeError, "coordinate 'site'"),
        (lambda: coarsen(ARRAY.astype(int) + 2**62, x=2).sum(), ValueError, "sum of the array"),
        (lambda: rolling(ARRAY, y=2), KeyError, "no dimension 'y'"),
        (lambda: rolling(ARRAY), ValueError, "needs a window"),
        (lambda: rolling(ARRAY, x=2, min_periods=0), ValueError, "min_periods .* not 0"),
        (lambda: rolling(ARRAY, x=2, center="yes"), TypeError, "center .* 'yes'"),
        (lambda: rolling(ARRAY, x=2).sum(min_count=1), TypeError, "min_count"),
        (lambda: iter(rolling(ARRAY, x=2)), TypeError, "not iterable"),
    ],
)
def test_by_one(call, error, words):
    with pytest.raises(error, match=words):
        call()


class Lengths(np.lib.mixins.NDArrayOperatorsMixin):
    """An array with units, which a conversion to NumPy would drop."""

    shape, ndim, dtype = (6,), 1, np.dtype(float)

    def __array__(self, dtype=None, copy=None):
        return np.ones(6)

    def __array_function__(self, *arguments):
        return NotImplemented

    def __array_ufunc__(self, *arguments, **keywords):
        return NotImplemented


@pytest.mark.parametrize("method", [coarsen, rolling])
@pytest.mark.parametrize("data", [Lengths(), pd.Categorical(list("aabbcc"))])
def test_other_kinds_of_array(method, data):
    with pytest.raises(TypeError, match=r"variable 'v'.* only NumPy and Dask"):
        method(xr.Dataset({"v": ("x", data)}), x=2).max()
