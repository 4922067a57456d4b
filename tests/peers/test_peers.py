"""The statistics agree with the libraries that people use for them."""

import bottleneck
import numpy as np
import pytest
import rasterio
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, stats

import pypool

SCIPY_MODES = {"edge": "nearest", "reflect": "mirror", "symmetric": "reflect", "wrap": "wrap"}


def with_gaps(shape):
    rng = np.random.default_rng(1)
    return np.where(rng.random(shape) < 0.2, np.nan, rng.standard_normal(shape))


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
@pytest.mark.parametrize("q", [0, 0.1, 0.3, 0.5, 0.7, 0.99, 1])
@pytest.mark.parametrize("kernel", [6, 11, 300])
def test_numpy_quantiles(kernel, q, method):
    x = with_gaps(700)
    expected = np.nanquantile(sliding_window_view(x, kernel), q, -1, method=method)
    actual = pypool.quantile_pool(x, kernel, 1, q=q, method=method, nan_policy="omit")
    np.testing.assert_allclose(actual, expected, 0, 1e-14)


@pytest.mark.parametrize("pad_mode", [*SCIPY_MODES, "constant"])
@pytest.mark.parametrize("size", [(3, 3), (5, 9), (17, 19)])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_scipy_filters(dtype, size, pad_mode):
    x = np.random.default_rng(2).integers(0, 200, (40, 90)).astype(dtype)
    ours = {"kernel": size, "stride": 1, "padding": "same", "pad_mode": pad_mode}
    ours |= {"pad_value": 7} if pad_mode == "constant" else {}
    theirs = {"size": size, "mode": SCIPY_MODES.get(pad_mode, pad_mode), "cval": 7}
    median = pypool.median_pool(x, **ours, method="lower")
    np.testing.assert_array_equal(median, ndimage.median_filter(x, **theirs), strict=True)
    np.testing.assert_array_equal(pypool.max_pool(x, **ours), ndimage.maximum_filter(x, **theirs))
    np.testing.assert_array_equal(pypool.min_pool(x, **ours), ndimage.minimum_filter(x, **theirs))
    blurred = ndimage.uniform_filter(x.astype(float), **theirs)
    np.testing.assert_allclose(pypool.avg_pool(x, **ours), blurred, 1e-6)


@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (3, 1), (12, 12), (15, 1)])
def test_scipy_mode(kernel, stride):
    x = np.random.default_rng(3).integers(-4, 9, (36, 48))
    windows = sliding_window_view(x, (kernel, kernel))[::stride, ::stride]
    expected = stats.mode(windows.reshape(*windows.shape[:2], -1), -1).mode
    np.testing.assert_array_equal(pypool.mode_pool(x, kernel, stride), expected)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "min", "max", "median"])
@pytest.mark.parametrize(("window", "min_count"), [(4, 1), (5, 4), (100, 80), (1000, 1)])
def test_bottleneck(name, window, min_count):
    x, function = with_gaps((2, 5000)), getattr(pypool, f"{name.replace('mean', 'avg')}_pool")
    actual = function(x, (window,), 1, "causal", nan_policy="omit", min_count=min_count)
    expected = getattr(bottleneck, f"move_{name}")(x, window, min_count)
    np.testing.assert_allclose(actual, expected, 0, 1e-6 if name == "std" else 1e-11)


def gdal(x, side, resampling, nodata=None):
    height, width = x.shape
    place = {"transform": rasterio.Affine(2, 0, 0, 0, -2, 0), "dtype": x.dtype, "nodata": nodata}
    with rasterio.open("", "w+", "MEM", width, height, 1, **place) as dataset:
        dataset.write(x, 1)
        how = rasterio.enums.Resampling[resampling]
        return dataset.read(1, out_shape=(height // side, width // side), resampling=how)


@pytest.mark.parametrize("side", [2, 3, 8])
@pytest.mark.parametrize(("dtype", "nodata"), [("u1", 0), ("u1", 3), ("i2", -32768), ("f4", -9999)])
def test_gdal_average_with_nodata(dtype, nodata, side):
    rng = np.random.default_rng(4)
    x = np.where(rng.random((48, 96)) < 0.6, nodata, rng.integers(1, 7, (48, 96))).astype(dtype)
    actual = pypool.avg_pool(x, side, nodata=nodata, dtype=dtype)
    np.testing.assert_allclose(actual, gdal(x, side, "average", nodata), 1e-6)


@pytest.mark.parametrize("nodata", [None, 2])
@pytest.mark.parametrize("side", [2, 3, 12])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_gdal_mode(dtype, side, nodata):
    x = np.random.default_rng(5).integers(0, 5, (48, 96)).astype(dtype)
    actual = pypool.mode_pool(x, side, ties="first", nodata=nodata)
    np.testing.assert_array_equal(actual, gdal(x, side, "mode", nodata), strict=True)
