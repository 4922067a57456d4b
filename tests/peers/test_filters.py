"""Footprints and weights beside the filters of SciPy, scikit-image, OpenCV and astropy."""

import cv2
import numpy as np
import pytest
from astropy.convolution import convolve
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import morphology
from skimage.filters import rank

import pypool

RNG = np.random.default_rng(0)
FLOATS = RNG.standard_normal((70, 93))
BYTES = RNG.integers(0, 256, FLOATS.shape, np.uint8)
FOOTPRINTS = {
    "disk": pypool.disk(6),
    "ring": pypool.disk(9, inner=6),
    "triangle": np.tri(5, 7, dtype=bool),
    "even": RNG.random((4, 6)) < 0.6,
}
SCIPY_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}
footprints = pytest.mark.parametrize("footprint", FOOTPRINTS.values(), ids=FOOTPRINTS)


@footprints
@pytest.mark.parametrize("mode", SCIPY_MODES)
def test_scipy_filters(footprint, mode):
    ours = {"kernel": footprint, "padding": "same_lower", "pad_mode": SCIPY_MODES[mode]}
    theirs = {"footprint": footprint, "mode": mode}
    assert_array_equal(pypool.max_pool(FLOATS, **ours), ndimage.maximum_filter(FLOATS, **theirs))
    assert_array_equal(pypool.min_pool(FLOATS, **ours), ndimage.minimum_filter(FLOATS, **theirs))
    medians = pypool.median_pool(FLOATS, **ours, method="higher")
    assert_array_equal(medians, ndimage.median_filter(FLOATS, **theirs))
    sums = ndimage.correlate(FLOATS, footprint, mode=mode)
    assert_allclose(pypool.sum_pool(FLOATS, **ours), sums, atol=1e-12)


@pytest.mark.parametrize("sigma", [0.1, 0.8, 3, 30])
@pytest.mark.parametrize("mode", SCIPY_MODES)
def test_scipy_gaussian_filter(sigma, mode):
    kernel = (pypool.gaussian(sigma), pypool.gaussian(2))
    smooth = pypool.avg_pool(FLOATS, kernel, padding="same", pad_mode=SCIPY_MODES[mode])
    assert_allclose(smooth, ndimage.gaussian_filter(FLOATS, (sigma, 2), mode=mode), atol=1e-13)


def test_scipy_sobel():
    kernel = (pypool.Weights([1, 2, 1]), pypool.Weights([-1, 0, 1]))
    slope = pypool.sum_pool(FLOATS, kernel, padding="same", pad_mode="symmetric")
    assert_allclose(slope, ndimage.sobel(FLOATS), atol=1e-13)


@pytest.mark.parametrize("radius", [1, 4, 15])
def test_scikit_image_rank_filters(radius):
    """They too leave out the padding and the masked cells."""
    footprint, present = morphology.disk(radius), FLOATS > -0.8
    assert_array_equal(pypool.disk(radius), footprint)
    ours = {"kernel": footprint, "padding": "same", "where": present}
    theirs = {"footprint": footprint, "mask": present}
    pairs = [
        (pypool.max_pool(BYTES, **ours, fill=0), rank.maximum),
        (pypool.min_pool(BYTES, **ours, fill=0), rank.minimum),
        (pypool.avg_pool(BYTES, **ours, fill=0).astype(np.uint8), rank.mean),
        (pypool.median_pool(BYTES, **ours, method="higher", fill=0), rank.median),
        (pypool.mode_pool(BYTES, **ours, fill=0), rank.modal),
        (pypool.count_pool(BYTES, **ours).astype(np.uint8), rank.pop),
    ]
    for result, peer in pairs:
        assert_array_equal(result, peer(BYTES, **theirs), peer.__name__)


@footprints
def test_opencv_morphology(footprint):
    ours = {"kernel": footprint, "padding": "same_lower"}
    element = footprint.astype(np.uint8)
    assert_array_equal(pypool.max_pool(BYTES, **ours, fill=0), cv2.dilate(BYTES, element))
    assert_array_equal(pypool.min_pool(BYTES, **ours, fill=255), cv2.erode(BYTES, element))


def test_opencv_gaussian_blur():
    x, weights = FLOATS.astype(np.float32), pypool.gaussian(2.5)
    smooth = pypool.avg_pool(x, weights, padding="same", pad_mode="reflect")
    assert_allclose(smooth, cv2.GaussianBlur(x, (len(weights),) * 2, 2.5), atol=1e-6)


@pytest.mark.parametrize("side", [15, 51])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_opencv_large_medians(side, dtype):
    medians = pypool.median_pool(BYTES.astype(dtype), side, 1, "same", pad_mode="edge")
    assert_array_equal(medians, cv2.medianBlur(BYTES, side))


@pytest.mark.parametrize(
    ("boundary", "pad_mode"), [("fill", None), ("wrap", "wrap"), ("extend", "edge")]
)
def test_astropy_interpolates_over_nan(boundary, pad_mode):
    x, weights = np.where(BYTES < 80, np.nan, FLOATS), pypool.gaussian(1.5)
    kernels = [(weights, np.outer(weights.values, weights.values)), (pypool.disk(4),) * 2]
    for ours, theirs in kernels:
        smooth = pypool.avg_pool(x, ours, padding="same", pad_mode=pad_mode, nan_policy="omit")
        expected = convolve(x, theirs.astype(float), boundary, fill_value=np.nan)
        assert_allclose(smooth, expected, atol=1e-13)
