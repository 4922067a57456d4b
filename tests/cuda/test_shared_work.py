"""The loops in which windows share their work, on arrays that take several blocks of each.

The oracle would be slow at these sizes, so the CPU, which is tested against it, gives the values.
"""

import numpy as np
import pytest
from checks import assert_same, gradient_like
from gpu import cases, rig
from resampling import assert_agree, largest_finite
from strategies import DTYPES, FLOATS, data, in_order

import pypool

SLIDING = {"stride": 1, "padding": "same"}

# A shape, a memory order and a window, by what they reach.
BOXES = {
    "several-patches": ((19, 900), None, {"kernel": (7, 7), **SLIDING}),
    "several-planes-in-a-patch": ((45, 6, 5), None, {"kernel": (7, 7), **SLIDING}),
    "a-last-patch-of-few-channels": ((1, 37, 9, 60), cases.CHANNELS_LAST, {"kernel": 9, **SLIDING}),
    "strided": ((2, 40, 333), None, {"kernel": (11, 19), "stride": (2, 3), "padding": (5, 0)}),
    "blocks": ((45, 700), None, {"kernel": (10, 12), "ceil_mode": True}),
    "volume": ((7, 20, 21), None, {"kernel": (3, 5, 4), "stride": (2, 1, 1), "padding": 1}),
    "series": ((9000,), None, {"kernel": (40,), "stride": 1, "padding": "causal"}),
    "edges": ((40, 70), None, {"kernel": (3, 3), **SLIDING, "pad_mode": "reflect"}),
    "constant-edges": (
        (40, 70),
        None,
        {"kernel": (5, 3), **SLIDING, "pad_mode": "constant", "pad_value": 0.1},
    ),
}
FOOTPRINTS = {
    "long-stripes": ((30, 33), None, {"kernel": pypool.disk(6), **SLIDING, "pad_mode": "wrap"}),
    "ring": ((1, 3, 21, 22), cases.CHANNELS_LAST, {"kernel": pypool.disk(4, inner=2), **SLIDING}),
    "ball": ((6, 13, 9), None, {"kernel": pypool.disk(2, ndim=3), **SLIDING}),
}
SCANNED = {
    "warps": ((3, 2700), None, {"kernel": (1500,), "stride": 1}),
    "blocks": ((7000,), None, {"kernel": (2500,), **SLIDING, "pad_mode": "wrap"}),
    "longer-than-the-data": ((2100,), None, {"kernel": (9000,), **SLIDING}),
    "table": ((1300, 3), None, {"kernel": (1000,), "stride": 1, "padding": "causal", "axes": 0}),
    "after-another-pass": ((600, 5), None, {"kernel": (300, 2), **SLIDING}),
}
RANKED = {
    "several-tiles": ((2, 37, 45), None, {"kernel": (9, 9), **SLIDING}),
    "strided": ((41, 90), None, {"kernel": (8, 13), "stride": (2, 3), "ceil_mode": True}),
    "channels-last": ((1, 3, 20, 21), cases.CHANNELS_LAST, {"kernel": 7, **SLIDING}),
    "volume": ((6, 12, 13), None, {"kernel": (3, 5, 4), **SLIDING, "pad_mode": "edge"}),
    "series": ((700,), None, {"kernel": (101,), "stride": 1, "padding": "causal"}),
    "disk": FOOTPRINTS["long-stripes"],
}


def each_of(problems):
    return pytest.mark.parametrize("problem", problems.values(), ids=problems)


def array_of(problem, dtype, fill):
    shape, order, _ = problem
    return in_order(data(shape, np.dtype(dtype), fill), order or range(len(shape)))


def on_both(function, loop, x, **arguments):
    """Give the result of each device with the CPU's, after checking which loop made it."""
    report = pypool.explain(function, x, **arguments, device="cuda")
    assert report.loop.split(", ")[-1] == loop
    on_cpu = function(x, **arguments)
    return [(function(x, **arguments, device=device), on_cpu) for device in rig.DEVICES]


def assert_same_winners(function, loop, x, **arguments):
    for (y, mask), (cpu_y, cpu_mask) in on_both(function, loop, x, **arguments, return_mask=True):
        assert_same(y, cpu_y)
        assert_same(mask, cpu_mask)
    for y, on_cpu in on_both(function, loop, x, **arguments):
        assert_same(y, on_cpu)


@each_of(BOXES)
def test_maxima_of_boxes(problem):
    for fill in "zeros", "extremes":
        x = array_of(problem, "f4", fill)
        assert_same_winners(pypool.max_pool, "separable", x, **problem[2])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("function", [pypool.max_pool, pypool.min_pool])
def test_keys_keep_the_order_of_each_type(function, dtype):
    for fill in "zeros", "extremes", "lowest", "highest", "subnormal", "any_finite":
        x = data((12, 13), dtype, fill)
        assert_same_winners(function, "separable", x, kernel=(4, 6), **SLIDING)


@pytest.mark.parametrize("shape", [(64, 64), (17, 241)], ids=["last-that-fits", "first-too-large"])
def test_a_position_does_not_reach_the_rank_of_a_half_type(shape):
    x = data(shape, np.dtype("f2"), "any_finite")
    window = {"kernel": (6, 6), "stride": 1, "pad_mode": "constant", "pad_value": 0.1}
    assert_same_winners(pypool.max_pool, "separable", x, **window)
    assert_same_winners(pypool.max_pool, "separable", -abs(x[:9]), **window, padding=2)


@each_of(BOXES)
@pytest.mark.parametrize("function", [pypool.avg_pool, pypool.std_pool])
def test_means_and_deviations_of_boxes(function, problem):
    x = array_of(problem, "f4", "few_nans")
    for options in {}, {"nan_policy": "omit", "where": np.arange(x.shape[-1]) % 7 > 0}:
        for y, on_cpu in on_both(function, "separable", x, **problem[2], **options):
            assert_agree(y, on_cpu, largest_finite(x))


@each_of(SCANNED)
def test_long_windows(problem):
    for fill in "zeros", "spread":
        assert_same_winners(pypool.min_pool, "scan", array_of(problem, "f4", fill), **problem[2])
    x = array_of(problem, "f8", "few_nans")
    for function in pypool.avg_pool, pypool.std_pool:
        for y, on_cpu in on_both(function, "scan", x, **problem[2], nan_policy="omit"):
            assert_agree(y, on_cpu, largest_finite(x))


@pytest.mark.parametrize("kernel", [(3,), (40,), (9, 9)], ids=str)
def test_a_narrow_variance_is_right_far_from_zero_and_beside_a_spike(kernel):
    x = (1e6 + data((20, 90), np.dtype("f8"), "normal")).astype("f4")
    x[:, 40:], x[3, 5] = 101325.1, 1e18
    y = pypool.var_pool(x, kernel, 1, device="cuda")
    windows = np.lib.stride_tricks.sliding_window_view(x.astype("f8"), (1, *kernel)[-2:])
    np.testing.assert_allclose(y, windows.var((2, 3)), rtol=2e-7, atol=1e-15)
    assert not y[:, 40:].any()


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
@pytest.mark.parametrize("pad_mode", [None, "symmetric"])
def test_weights_of_the_taps(pad_mode, dtype):
    x = data((5, 30, 400), np.dtype(dtype), "spread")
    kernel = pypool.Weights([1, 3]), pypool.gaussian(1), pypool.gaussian(2.5)
    window = {"kernel": kernel, **SLIDING, "pad_mode": pad_mode}
    for y, on_cpu in on_both(pypool.avg_pool, "separable", x, **window):
        np.testing.assert_allclose(y, on_cpu, atol=4e-6 * largest_finite(x))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((9000, 9000), (0, 1)), ((3000, 3000, 9), (0, 1)), ((3000, 9, 3000), (0, 2))],
    ids=["plane", "channels-last", "channels-between"],
)
def test_a_wide_gaussian_of_a_large_raster_is_not_refused(shape, axes):
    window = {"kernel": (pypool.gaussian(31),) * 2, **SLIDING, "axes": axes, "device": "cuda"}
    assert pypool.explain(pypool.avg_pool, np.empty(shape), **window).loop.endswith("separable")


@each_of(FOOTPRINTS)
def test_footprints(problem):
    for fill in "zeros", "few_nans":
        x = array_of(problem, "f4", fill)
        assert_same_winners(pypool.max_pool, "stripes", x, **problem[2])
    for y, on_cpu in on_both(pypool.avg_pool, "stripes", x, **problem[2], nan_policy="omit"):
        assert_agree(y, on_cpu, largest_finite(x))


@each_of(RANKED)
def test_quantiles(problem):
    for fill, q in ("few_nans", 0.3), ("ties", 1), ("spread", 0):
        x = array_of(problem, "f4", fill)
        for y, on_cpu in on_both(pypool.quantile_pool, "ranked", x, **problem[2], q=q):
            assert_same(y, on_cpu)


@each_of(RANKED)
@pytest.mark.parametrize("ties", ["smallest", "first"])
def test_modes(ties, problem):
    x = array_of(problem, "u1", "ties")
    for y, on_cpu in on_both(pypool.mode_pool, "ranked", x, **problem[2], ties=ties, nodata=2):
        assert_same(y, on_cpu)


def test_medians_of_tiles_with_no_present_cell():
    x = data((30, 70), np.dtype("f8"), "normal")
    x[:, 10:] = np.nan
    window = {"kernel": 9, **SLIDING, "nan_policy": "omit"}
    for y, on_cpu in on_both(pypool.median_pool, "ranked", x, **window):
        assert_same(y, on_cpu)


def assert_gradients_agree(layer, x, **window):
    on_cpu = layer(**window)
    dy = gradient_like(on_cpu(x), fill="normal")
    for device in rig.DEVICES:
        on_card = layer(**window, device=device)
        on_card(x)
        assert_agree(on_card.backward(dy), on_cpu.backward(dy), largest_finite(dy))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    "window",
    [
        {"kernel": 5, "padding": 2, "count_include_pad": True},
        {"kernel": 7},
        {"kernel": 7, "padding": ((1, 6), (3, 0))},
        {"kernel": (4, 6), "padding": 3, "dilation": 2, "divisor": -2.5},
    ],
    ids=["padding-counts", "valid", "divisors-differ", "dilated"],
)
def test_an_averages_gradient_as_a_pooling(window, dtype):
    assert_gradients_agree(
        pypool.AvgPool, data((1, 2, 20, 24), dtype, "normal"), **window, stride=1
    )


@pytest.mark.parametrize("layer", [pypool.AdaptiveAvgPool, pypool.AdaptiveMaxPool])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), cases.CHANNELS_LAST], ids=["first", "last"])
def test_planes_share_the_search_for_their_windows(layer, order):
    x = in_order(data((19, 3, 7, 9), np.dtype("f4"), "normal"), order)
    assert_gradients_agree(layer, x, output_size=(3, 4))
