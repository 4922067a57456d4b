"""Statistics, missing cells and edges give the oracle's results for any chunks."""

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from listed_windows import with_ranges
from shaped_windows import shaped, with_cell_weights, with_footprint
from statistic_checks import LAYERS, NAMES, check_gradient, check_statistic, problems
from strategies import FLOATS, cases

import pypool

SLIDING = cases(cells=500, widest=20)
WHOLE = cases("adaptive", cells=500, widest=20) | cases("global", cells=500, widest=20)


@pytest.fixture(autouse=True, scope="module")
def on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(seed):
    """Each array gets chunks of its own, up to three along an axis."""
    rng = np.random.default_rng(seed)

    def lengths(length):
        return tuple(
            np.diff(np.unique([0, *rng.integers(0, length, rng.integers(3)), length])).tolist()
        )

    return lambda array: da.from_array(array, tuple(map(lengths, array.shape)), name=False)


@pytest.mark.parametrize("name", NAMES)
@given(st.data())
def test_sliding_windows(name, draws):
    problem = draws.draw(problems([name], SLIDING))
    check_statistic(*problem.arguments(), chunked(problem.case.seed))


@pytest.mark.parametrize("name", ["max", "min", "avg"])
@given(st.data())
def test_adaptive_and_global_windows(name, draws):
    problem = draws.draw(problems([name], WHOLE))
    check_statistic(*problem.arguments(), chunked(problem.case.seed))


@pytest.mark.parametrize("name", LAYERS)
@given(st.data())
def test_gradients(name, draws):
    kinds = SLIDING | WHOLE if name in ("max", "avg") else SLIDING
    problem = draws.draw(problems([name], kinds, FLOATS[:2]))
    check_gradient(*problem.arguments(), chunked(problem.case.seed))


@given(with_footprint(problems(NAMES, SLIDING)))
def test_footprints(problem):
    check_statistic(*problem.arguments(), chunked(problem.case.seed))


@given(shaped(problems(["avg", "sum"], SLIDING)) | with_cell_weights(problems(["avg"], WHOLE)))
def test_weights(problem):
    check_statistic(*problem.arguments(), chunked(problem.case.seed))


@given(
    with_footprint(problems(list(LAYERS), SLIDING, FLOATS[:2]))
    | shaped(problems(["avg", "sum"], SLIDING, FLOATS[:2]))
    | with_cell_weights(problems(["avg"], WHOLE, FLOATS[:2]))
)
def test_gradients_of_shaped_windows(problem):
    check_gradient(*problem.arguments(), chunked(problem.case.seed))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kernel", [(2, 3), (6, 9)])
def test_masked_chunks_give_masked_chunks(name, kernel):
    x = np.ma.masked_less(np.arange(108, dtype="i2").reshape(2, 6, 9) % 71, 57)
    x[1] = np.ma.masked
    function = getattr(pypool, f"{name}_pool")
    options = {"q": 0.25} if name == "quantile" else {}
    lazy = function(da.from_array(x, (1, 4, 4), asarray=False), kernel, **options)
    actual, expected = lazy.compute(), function(x, kernel, **options)
    assert isinstance(lazy._meta, np.ma.MaskedArray)
    assert (actual.dtype, actual.tolist()) == (expected.dtype, expected.tolist())
    assert expected.mask[1].all() == (name != "count")


def test_longitude_wraps_across_chunks_and_latitude_does_not():
    x = np.random.default_rng(0).standard_normal((12, 24))
    window = {"kernel": 5, "stride": 1, "padding": "same", "pad_mode": (None, "wrap")}
    lazy = pypool.median_pool(da.from_array(x, 6), **window)
    assert lazy.chunks == ((6, 6), (6, 6, 6, 6))
    np.testing.assert_array_equal(lazy.compute(), pypool.median_pool(x, **window))


@pytest.mark.parametrize("kernel", [(3, 1, 2, 2), (2, 2, 2, 2), (6, 2, 4, 6)])
def test_a_kernel_entry_for_every_axis(kernel):
    x = np.random.default_rng(0).standard_normal((6, 2, 4, 6))
    lazy = pypool.max_pool(da.from_array(x, 3), kernel, return_mask=True)
    np.testing.assert_equal(dask.compute(*lazy), pypool.max_pool(x, kernel, return_mask=True))


@pytest.mark.parametrize("kernel", [2, 8])
def test_times_and_complex_numbers(kernel):
    days = np.array([3, "NaT", 1, 9, 4, 4, 7, 2], "m8[D]")
    for function in pypool.max_pool, pypool.count_pool, pypool.median_pool:
        for policy in "omit", "propagate":
            lazy = function(da.from_array(days, 3), kernel, nan_policy=policy)
            expected = function(days, kernel, nan_policy=policy)
            np.testing.assert_array_equal(lazy.compute(), expected, strict=True)
    waves = np.exp(1j * np.arange(8))
    lazy = pypool.avg_pool(da.from_array(waves, 3), kernel)
    np.testing.assert_allclose(lazy.compute(), waves.reshape(-1, kernel).mean(1))


def test_weights_in_pyramids_and_areas():
    x, weights = np.random.default_rng(0).random((2, 37, 50))
    lazy, options = da.from_array(x, 8), {"weights": da.from_array(weights[:, :1], 11)}
    levels = dask.compute(*pypool.pyramid(lazy, "avg", levels=4, **options))
    expected = pypool.pyramid(x, "avg", levels=4, weights=weights[:, :1])
    for level, wanted in zip(levels, expected, strict=True):
        np.testing.assert_allclose(level, wanted, 1e-13)
    means = pypool.area_pool(lazy, (5, 7), **options).compute()
    np.testing.assert_allclose(means, pypool.area_pool(x, (5, 7), weights=weights[:, :1]), 1e-13)


@given(with_ranges(problems(NAMES, SLIDING), 4000, 300))
def test_ranges(problem):
    check_statistic(*problem.arguments(), chunked(problem.case.seed))


@given(with_ranges(problems(list(LAYERS), SLIDING, FLOATS), 4000, 300))
def test_gradients_of_ranges(problem):
    check_gradient(*problem.arguments(), chunked(problem.case.seed))


def test_the_chunks_follow_the_ranges():
    x = da.arange(100.0, chunks=25)
    y = pypool.sum_pool(x, pypool.Ranges.from_offsets([0, 5, 10, 40, 45, 60, 100]))
    assert y.chunks == ((3, 2, 1),)
    assert y.sum().compute() == x.sum().compute()


def test_ranges_that_print_alike_have_tasks_of_their_own():
    x, stops = da.ones(50, chunks=10), np.arange(1, 51)
    longer = np.where(stops == 20, 23, stops)
    sums = [pypool.sum_pool(x, pypool.Ranges(stops - 1, own)).sum() for own in (stops, longer)]
    assert dask.compute(*sums) == (50, 53)


def test_an_empty_axis_and_no_ranges():
    y = pypool.avg_pool(da.ones((0, 2)), pypool.Ranges([0], [0]), axes=0, fill=7)
    assert y.compute().tolist() == [[7, 7]]
    layer = pypool.AvgPool(pypool.Ranges([], []))
    assert layer.backward(layer(da.ones(4, chunks=2))).compute().tolist() == [0] * 4


def test_several_quantiles():
    x = np.random.default_rng(0).random((9, 12))
    expected = pypool.quantile_pool(x, 3, q=[0.1, 0.8])
    lazy = pypool.quantile_pool(da.from_array(x, 5), 3, q=[0.1, 0.8])
    assert np.array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("op", ["avg", "max", "mode", "median"])
def test_a_pyramid_with_a_factor_for_each_level(op):
    x, factors = (
        np.random.default_rng(0).integers(0, 4, (9, 23, 30), "u1"),
        [(1, 2, 2), (3, 1, 2), 2],
    )
    lazy = pypool.pyramid(da.from_array(x, (4, 7, 8)), op, factors)
    for level, expected in zip(lazy, pypool.pyramid(x, op, factors), strict=True):
        assert np.array_equal(level.compute(), expected)
