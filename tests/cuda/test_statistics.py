"""The statistics, missing cells and edge modes, against the oracle and the CPU."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from checks import assert_same
from gpu import rig, statistics
from gpu.foreign import Foreign
from resampling import assert_agree, exact_area_means, largest_finite
from statistic_checks import LAYERS, PAD_MODES, check_gradient, check_statistic, function_for
from strategies import DTYPES, data
from window_statistics import PICKING

import pypool
from pypool import _core
from pypool._backends.cuda.planning import planner, sorting

WRAPPED = {"padding": [(0, 1)], "pad_mode": "wrap"}


def on_each_device(problem):
    name, x, window, options = problem.arguments()
    return [(name, x, window, {**options, "device": device}) for device in rig.DEVICES]


@pytest.mark.parametrize("problem", statistics.PROBLEMS.values(), ids=statistics.PROBLEMS)
def test_values(problem):
    name, x, window, options = problem.arguments()
    on_cpu = function_for(name, window)(x, **window, **options)
    for arguments in on_each_device(problem):
        y = check_statistic(*arguments)
        if name not in ("avg", "sum", "var", "std") or y.dtype.kind in "iu":
            assert_same(y, on_cpu)


@pytest.mark.parametrize("problem", statistics.LAYERS.values(), ids=statistics.LAYERS)
def test_gradients(problem):
    for arguments in on_each_device(problem):
        check_gradient(*arguments)


@pytest.mark.parametrize("problem", statistics.AREAS.values(), ids=statistics.AREAS)
def test_area(problem):
    _, x, window, options = problem.arguments()
    on_cpu = pypool.area_pool(x, **window, **options)
    for device in rig.DEVICES:
        y = pypool.area_pool(x, **window, **options, device=device)
        assert_agree(y, on_cpu, largest_finite(x))
    if x.size < 1000 and not options:
        means, _ = exact_area_means(x, np.ones(x.shape, bool), y.shape, range(x.ndim))
        assert_agree(y, means.astype(y.dtype), largest_finite(x))


def reversed_on_device(values):
    """A view with gaps between its cells, and a negative stride."""
    return Foreign(np.repeat(values[..., ::-1], 2, axis=-1), lambda whole: whole[..., ::-2])


@pytest.mark.parametrize("key", ["count-k3s1-wide-rows-f4", "std-series-f8", "median-k5s1-f4"])
def test_strided_device_arrays(key):
    name, x, window, options = statistics.PROBLEMS[key].arguments()
    function = partial(function_for(name, window), **window, **options)
    wanted = function(x, device="cuda")
    assert_same(function(reversed_on_device(x)).get(), wanted)
    out = reversed_on_device(np.zeros_like(wanted))
    assert function(Foreign(x), out=out) is out
    assert_same(out.get(), wanted)


@pytest.mark.parametrize("key", ["max-k3s2-padded-wide-rows-f4", "avg-wide-f8"])
def test_a_layer_on_device_arrays(key):
    name, x, window, options = statistics.LAYERS[key].arguments()
    layer = getattr(pypool, LAYERS[name])(**window, **options, device="cuda")
    y = layer(x)
    dy = data(y.shape, y.dtype, "normal")
    dx = layer.backward(dy)
    assert_same(layer(reversed_on_device(x)).get(), y)
    out = reversed_on_device(np.ones_like(dx))
    layer.backward(reversed_on_device(dy), out=out)
    assert_same(out.get(), dx)


@pytest.mark.parametrize("name", ["count", "var", "median", "mode", "area"])
def test_an_empty_batch(name):
    x, function = np.zeros((0, 3, 4, 6), "i2"), getattr(pypool, f"{name}_pool")
    assert_same(function(x, 3, nodata=0, device="cuda"), function(x, 3, nodata=0))


@pytest.mark.parametrize("kernel", [(1, 1, 2, 2), (2, 1, 1, 2)])
def test_axes_with_a_kernel_of_1_do_not_count(kernel):
    x, window = data((4, 3, 2, 6), "f4", "spread"), {"kernel": kernel}
    check_statistic("median", x, window, {"device": "cuda"})
    layers = pypool.MaxPool(kernel), pypool.MaxPool(kernel, device="cuda")
    assert_same(*(layer.backward(layer(x)) for layer in layers))


@pytest.mark.parametrize("dtype", DTYPES[rig.SAMPLE], ids=str)
def test_each_type_is_sorted_in_its_own_order(dtype):
    window = {"kernel": (5,), "stride": 2}
    for fill, q in product(("extremes", "any_finite", "subnormal"), (0, 0.5, 1)):
        options = {"q": q, "method": "lower", "nan_policy": "omit", "device": "cuda"}
        check_statistic("quantile", data((3, 40), dtype, fill), window, options)


@pytest.mark.parametrize(
    ("dtype", "kernel", "loop", "in_scratch"),
    [
        ("f4", (7, 8), "network", False),
        ("f4", (8, 8), "gathered", False),
        ("f4", (64, 128), "gathered", False),
        ("f8", (64, 128), "gathered", True),
    ],
)
def test_where_a_window_is_sorted(dtype, kernel, loop, in_scratch):
    report = pypool.explain(pypool.median_pool, np.zeros((256, 256), dtype), kernel, device="cuda")
    assert (report.loop, report.scratch_bytes > 0) == (loop, in_scratch)


def test_an_area_mean_of_the_largest_floats_is_finite():
    x = np.full((2, 3, 5), np.finfo("f8").min)
    np.testing.assert_allclose(pypool.area_pool(x, (2, 7, 9), device="cuda"), x[0, 0, 0], 1e-15)


def test_any_edge_mode_folds_back_at_any_padding():
    """Windows this long are read at run time, and so are the modes: all share a few kernels."""
    rng = np.random.default_rng(0)
    for mode, length in product(PAD_MODES[:-1], (1, 2, 7, 30)):
        pair = rng.integers(15, 40, 2).tolist()
        window = {"kernel": (17,), "stride": 3, "padding": [pair], "pad_mode": mode}
        window |= {"dilation": int(rng.integers(1, 2 + sum(pair) // 40)), "ceil_mode": True}
        x = data((2, length), "f4", "spread")
        check_gradient("max", x, window, {"device": rig.DEVICES[-1]})


@pytest.mark.parametrize("method", ["linear", "midpoint", *PICKING])
def test_each_method_of_a_quantile(method):
    x, window = data((3, 9), "f8", "normal"), {"kernel": (4,), "stride": 1, "padding": 3}
    for q in 0, 0.1, 0.25, 0.5, 5 / 6, 1:
        y = check_statistic("quantile", x, window, {"q": q, "method": method, "device": "cuda"})
        assert_same(y, pypool.quantile_pool(x, **window, q=q, method=method))


def test_the_largest_window_is_sorted():
    x = np.random.default_rng(0).permutation(2**16).astype("u4")
    x[-1] = x[-2]
    assert pypool.mode_pool(x, x.size, ties="first", device="cuda").tolist() == [x[-1]]


def test_blocks_that_sort_take_several_turns(monkeypatch):
    monkeypatch.setattr(sorting, "_MOST_BLOCKS", 2)
    x = data((5, 31), "f8", "normal")
    check_statistic("median", x, {"kernel": (40,), "stride": 1, "padding": 20}, {"device": "cuda"})


@pytest.mark.parametrize("kernel", [3, 40])
def test_variance_is_zero_on_equal_cells_and_forgets_a_spike(kernel):
    x = np.full((2, 150), 101325.1)
    x[0, 9], x[1, 9] = 1e150, np.inf
    y = pypool.var_pool(x, (kernel,), 1, "causal", device="cuda")
    assert (y[0, 9 : 9 + kernel] > 1e290).all()
    assert np.isnan(y[1, 9 : 9 + kernel]).all()
    assert not np.delete(y, range(9, 9 + kernel), axis=1).any()


@pytest.mark.parametrize(
    ("function", "x", "options", "wanted"),
    [
        (pypool.avg_pool, np.int8([-1, 1, 0, 0]), {"nodata": 0, "dtype": "i1"}, [1, 0]),
        (pypool.avg_pool, np.float16([-1, 1, 0, 0]), {"nodata": 0}, [2**-24, 0]),
        (pypool.median_pool, np.float32([1, 3, 2, 2]), {"nodata": 2}, [2 + 2**-22, 2]),
        (
            pypool.median_pool,
            np.int16([999, 3, 127, 127]),
            {"nodata": 127, "dtype": "i1"},
            [126, 127],
        ),
    ],
)
def test_data_never_turns_into_nodata(function, x, options, wanted):
    assert function(x, 2, **options, device="cuda").tolist() == wanted


@pytest.mark.parametrize(
    ("function", "x", "options"),
    [
        (pypool.sum_pool, np.int16([1, 0, 100, 100]), {"nodata": 0}),
        (pypool.sum_pool, np.float32([1, 2, np.nan, np.nan]), {"nan_policy": "omit", **WRAPPED}),
        (pypool.count_pool, np.float32([np.nan] * 200 + [1] * 200), {}),
    ],
)
def test_a_result_that_does_not_fit_is_named_as_on_the_cpu(function, x, options):
    for device in None, "cuda":
        with pytest.raises(ValueError, match=r"output at \(1,\) does not fit dtype int8"):
            function(x, x.size // 2, dtype="i1", **options, device=device)


def test_a_mask_entry_must_lie_in_its_window_or_be_repeated_there():
    dy, window = np.float32([1, 2, 4]), {"kernel": 2, "padding": 1, "pad_mode": "wrap"}
    gradient = pypool.max_pool_backward(dy, np.int32([3, -1, 3]), (4,), **window, device="cuda")
    assert gradient.tolist() == [0, 0, 0, 5]
    for entry in 1, 4, -2:
        with pytest.raises(ValueError, match=rf"mask\[2\] is {entry}, which is neither"):
            pypool.max_pool_backward(dy, np.int32([3, 1, entry]), (4,), **window, device="cuda")


@pytest.mark.parametrize("name", ["max", "avg", "median", "count"])
def test_masked_input_gives_a_masked_result(name):
    cells = data((6, 9), "i2", "spread")
    x, function = np.ma.masked_greater(cells, -40), getattr(pypool, f"{name}_pool")
    wanted = function(x, 2, ceil_mode=True)
    assert wanted.mask.any() == (name != "count")
    assert_agree(function(x, 2, ceil_mode=True, device="cuda"), wanted)
    out = np.ma.zeros(wanted.shape, wanted.dtype, order="F")
    assert function(x, 2, ceil_mode=True, device="cuda", out=out) is out
    assert_agree(out, wanted)


def test_a_masked_cell_gets_no_gradient():
    x = np.ma.masked_equal(np.float32([1, 9, 2, 3, 9, 9]), 9)
    layer = pypool.AvgPool(2, device="cuda")
    assert layer(x).tolist() == [1, 2.5, None]
    assert layer.backward(np.float32([2, 4, np.inf])).tolist() == [2, 0, 2, 2, 0, 0]


@pytest.mark.parametrize("key", ["max-k3s2-padded-wide-rows-f4", "mode-k13s1-u8", "var-blocks-i2"])
def test_64_bit_indices(key, monkeypatch):
    _core.forget_prepared()
    monkeypatch.setattr(planner, "NARROW_LIMIT", 0)
    try:
        check = check_gradient if key in statistics.LAYERS else check_statistic
        check(*on_each_device(statistics.PROBLEMS[key])[0])
    finally:
        _core.forget_prepared()
