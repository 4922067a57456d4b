"""The rules for footprints and weights, each with a value that can be worked out by hand."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pypool
from pypool import Weights, disk, gaussian

NAN = np.nan
GRID = np.arange(36.0).reshape(6, 6)


def test_a_mean_divides_by_the_weight_of_the_present_cells():
    assert pypool.avg_pool([1, NAN, 3], Weights([1, 2, 1]), nan_policy="omit").tolist() == [2]


def test_a_transparent_pixel_does_not_dilute_its_neighbour():
    picture = np.array([[[255, 0, 0, 255], [0, 0, 255, 0]]], np.uint8)
    colours, alpha = picture[..., :3], picture[..., 3:]
    options = {"kernel": (1, 2), "axes": (0, 1), "dtype": np.uint8}
    assert pypool.avg_pool(colours, **options, weights=alpha).tolist() == [[[255, 0, 0]]]
    assert pypool.avg_pool(alpha, **options).tolist() == [[[128]]]


def test_nothing_is_mirrored():
    assert pypool.sum_pool([1, 10, 100], np.array([True, True, False])).tolist() == [11]
    assert pypool.sum_pool([1, 10, 100], Weights([3, 2, 1])).tolist() == [123]
    assert pypool.max_pool(GRID[:2, :2], [[0, 1], [0, 0]]).tolist() == [[1]]


def test_disks():
    assert disk(0).tolist() == [[True]]
    assert disk(1.5).all()
    assert (disk(5).sum(), disk(5, inner=3).sum(), disk(1, ndim=3).sum()) == (81, 52, 7)


@pytest.mark.parametrize("kernel", [disk(1), np.ones((3, 3), int), Weights([1, 1, 1])])
def test_the_stride_defaults_to_one(kernel):
    assert pypool.sum_pool(GRID, kernel).shape == (4, 4)
    assert pypool.sum_pool(GRID, kernel, 3).shape == (2, 2)


def test_integers_in_one_dimension_are_still_the_sizes_of_a_box():
    assert pypool.sum_pool(GRID, np.array([1, 1])).shape == (6, 6)


def test_a_window_whose_taps_all_lie_in_the_padding_is_a_gap():
    ahead = np.array([False, False, True])
    y, mask = pypool.max_pool([1.0, 2, 3], ahead, padding=1, return_mask=True)
    assert_array_equal(y, [2, 3, NAN])
    assert mask.tolist() == [1, 2, -1]
    assert pypool.max_pool([1, 2, 3], ahead, padding=1, fill=0).tolist() == [2, 3, 0]
    with pytest.raises(ValueError, match="fill"):
        pypool.max_pool([1, 2, 3], ahead, padding=1)


def test_a_cell_without_weight_adds_nothing_even_if_it_is_nan():
    assert pypool.avg_pool([1, NAN, 3], Weights([1, 0, 1])).tolist() == [2]
    assert pypool.avg_pool([1, np.inf, NAN, 3], 4, weights=[1, 0, 0, 1]).tolist() == [2]


def test_a_window_without_weight():
    assert pypool.sum_pool([1.0, 2], 2, weights=[0, 0]).tolist() == [0]
    assert_array_equal(pypool.avg_pool([1.0, 2], 2, weights=[0, 0]), [NAN])
    assert pypool.avg_pool([1.0, 2], 2, weights=0, fill=-1).tolist() == [-1]


def test_a_derivative_needs_all_its_cells():
    slope = pypool.sum_pool([0, 1, NAN, 9, 16], Weights([-1, 0, 1]), nan_policy="omit")
    assert_array_equal(slope, [NAN, 8, NAN])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_changed_footprint_is_not_taken_for_the_old_one(dtype):
    x, footprint = GRID.astype(dtype), disk(1)
    layer = pypool.SumPool(footprint)
    before = layer(x)
    footprint[0, 0] = True
    assert_array_equal(pypool.sum_pool(x, footprint), before + x[:4, :4])
    assert layer.backward(np.ones_like(before))[0, 0] == 0


def test_an_anti_aliased_layer():
    layer = pypool.AvgPool(Weights([1, 2, 1]), 2, 1)
    assert_allclose(layer(np.array([3.0, 0, 8, 0])), [2, 4])
    assert_allclose(layer.backward(np.array([3.0, 4])), [2, 2, 2, 1])
    assert_allclose(pypool.avg_pool_backward([3.0, 4], (4,), layer.kernel, 2, 1), [2, 2, 2, 1])


@pytest.mark.parametrize("kernel", [disk(2, inner=1), gaussian(0.5), (Weights([1, 3]), 2)])
def test_layers_are_pickled_with_their_kernel(kernel):
    layer = pypool.AvgPool(kernel, padding="same")
    assert_array_equal(pickle.loads(pickle.dumps(layer))(GRID), layer(GRID))


def test_weights_in_other_means():
    x, weights = np.random.default_rng(0).random((2, 8, 12))
    expected = pypool.sum_pool(x * weights, 4) / pypool.sum_pool(weights, 4)
    assert_allclose(pypool.area_pool(x, (2, 3), weights=weights), expected)
    assert_allclose(pypool.adaptive_avg_pool(x, (2, 3), weights=weights), expected)
    assert_allclose(pypool.pyramid(x, "avg", levels=2, weights=weights)[1], expected)
    assert_allclose(pypool.global_avg_pool(x, weights=weights), np.average(x, weights=weights))
    sums = pypool.pyramid(x, "sum", levels=2, weights=weights)[1]
    assert_allclose(sums, pypool.sum_pool(x * weights, 4))
    uneven = pypool.area_pool(x * weights, (3, 5)) / pypool.area_pool(weights, (3, 5))
    assert_allclose(pypool.area_pool(x, (3, 5), weights=weights), uneven)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_weighted_pyramid_with_gaps_and_ragged_edges(dtype):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(0, 9, (301, 1203)).astype(dtype), rng.integers(0, 3, (301, 1))
    levels = pypool.pyramid(x, "avg", levels=4, weights=weights, nodata=0)
    for number, level in enumerate(levels, 1):
        options = {"ceil_mode": True, "weights": weights, "nodata": 0, "dtype": dtype}
        assert_allclose(level, pypool.avg_pool(x, 2**number, **options), 1e-6)


def stripes(shape):
    """Each step down moves the median from the lowest half of all ranks to the highest."""
    return np.indices(shape)[0] % 2 * 30_000 + np.random.default_rng(0).integers(0, 9999, shape)


@pytest.mark.parametrize("kernel", [np.ones((41, 41), bool), disk(20), disk(20, inner=12)])
@pytest.mark.parametrize(
    "picture",
    [stripes, np.zeros, lambda shape: np.indices(shape).sum(0), lambda shape: 9 * np.tri(*shape)],
    ids=["stripes", "constant", "gradient", "edge"],
)
def test_large_medians_of_awkward_pictures(picture, kernel):
    x = picture((130, 190)).astype(np.uint16)
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape)[::3, ::5]
    expected = np.quantile(windows[..., kernel], 0.5, axis=-1, method="lower")
    assert_array_equal(pypool.median_pool(x, kernel, method="lower")[::3, ::5], expected)


def test_a_median_of_more_bytes_than_16_bits_can_count():
    x = np.random.default_rng(0).integers(0, 256, (320, 330), np.uint8)
    x[:, :250] //= 64
    assert pypool.explain(pypool.median_pool, x, 301, 1).loop == "histogram"
    windows = np.lib.stride_tricks.sliding_window_view(x, (301, 301))[::6, ::7]
    for q in (0.5, 0.9):
        expected = np.quantile(windows, q, axis=(2, 3), method="lower")
        assert_array_equal(pypool.quantile_pool(x, 301, 1, q=q, method="lower")[::6, ::7], expected)


def test_bytes_are_rounded_half_up_and_a_sum_must_fit():
    x = np.array([0, 1, 254, 255], np.uint8)
    assert pypool.avg_pool(x, Weights([1, 1]), dtype=np.uint8).tolist() == [1, 128, 255]
    with pytest.raises((OverflowError, ValueError), match="uint8"):
        pypool.sum_pool(x, Weights([1, 1]), dtype=np.uint8)


HUGE_RANDOM = np.random.default_rng(0).random((1500, 1500)) < 0.5
BAD_CALLS = [
    (lambda: pypool.max_pool(GRID, np.zeros((3, 3), bool)), "kernel .* no true entry"),
    (lambda: pypool.max_pool(GRID, np.zeros((0, 3), bool)), "kernel .* no true entry"),
    (lambda: pypool.max_pool(GRID, disk(1, ndim=3)), "kernel"),
    (lambda: pypool.max_pool(GRID, disk(1), axes=0), "kernel"),
    (lambda: pypool.max_pool(GRID, 2 * disk(1)), "kernel is a footprint of integers from 0 to 2"),
    (lambda: pypool.avg_pool(GRID, np.ones((3, 3))), "kernel .* must hold booleans"),
    (lambda: pypool.avg_pool(GRID, np.array([0.2, 0.8])), r"pypool.Weights\(kernel\)"),
    (lambda: pypool.lp_pool(GRID, disk(1)), "kernel is a footprint"),
    (lambda: pypool.max_pool(GRID, gaussian(0.5)), "kernel has Weights"),
    (lambda: pypool.median_pool(GRID, gaussian(0.5)), "kernel has Weights"),
    (lambda: pypool.avg_pool(GRID, Weights([1, -1])), "kernel has negative Weights"),
    (lambda: Weights([1, NAN]), "Weights .* value 1 is nan"),
    (lambda: Weights([]), r"Weights .* shape \(0,\)"),
    (lambda: Weights([[1, 2]]), r"Weights .* shape \(1, 2\)"),
    (lambda: Weights([1j]), "Weights must be real"),
    (lambda: pypool.avg_pool(GRID, 2, weights=1 - GRID), r"weights .*\(0, 2\) has the weight -1"),
    (lambda: pypool.avg_pool(GRID, 4, weights=[1, 1, 1, 1, 1, NAN]), "weights .* nan"),
    (lambda: pypool.sum_pool(GRID, 2, weights=np.float32("inf")), "weights .* inf"),
    (lambda: pypool.avg_pool(GRID, 2, weights=np.ones(5)), r"weights has shape \(5,\)"),
    (lambda: pypool.pyramid(GRID, "max", weights=GRID), "weights"),
    (lambda: pypool.max_pool(np.zeros((3000, 3000), "u1"), HUGE_RANDOM), "kernel"),
    (lambda: disk(-1), "radius must not be negative"),
    (lambda: disk(10**6), "radius 1000000"),
    (lambda: disk(2, inner=2), "inner 2"),
    (lambda: gaussian(NAN), "sigma"),
    (lambda: gaussian(1e9), "sigma"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS, ids=[text for _, text in BAD_CALLS])
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
