"""Area pooling against exact fractions, and against repeating the cells and averaging them."""

import math

import numpy as np
import oracle
import pytest
from guard_pages import view_like
from resampling import assert_agree, exact_area_means, largest_finite, pick, random_array, with_gaps
from strategies import data

import pypool


@pytest.mark.parametrize("seed", range(200))
def test_against_exact_fractions(seed):
    rng = np.random.default_rng(seed)
    cells, axes = random_array(rng, 150)
    x, options = with_gaps(rng, cells)
    size = [int(rng.integers(1, 1.5 * cells.shape[axis] + 2)) for axis in axes]
    rounds = cells.dtype.kind in "iu" and rng.random() < 0.6
    y = pypool.area_pool(x, size, axes=axes, dtype=x.dtype if rounds else None, **options)

    nodata, numbers = options.get("nodata"), cells.astype(np.float64)
    present = ~np.ma.getmaskarray(x) & options.get("where", True) & (numbers != nodata)
    present &= ~np.isnan(numbers) | (options.get("nan_policy") != "omit")
    means, counts = exact_area_means(cells, present, size, axes)
    gaps = counts < max(options.get("min_count", 1), 1)
    if rounds:
        whole = [math.floor((2 * mean + 1) / 2) for mean in means[~gaps]]
        means[~gaps] = [mean + (mean == nodata) for mean in whole]
    fill = options.get("fill", nodata)
    means[gaps] = fill if fill is not None else 0 if rounds else np.nan
    wanted = means.astype(y.dtype if rounds else np.float64).astype(y.dtype)
    if np.ma.isMaskedArray(x):
        wanted = np.ma.MaskedArray(wanted, gaps)
    assert_agree(y, wanted, largest_finite(x) + 1e-30)
    assert y.dtype == (x.dtype if rounds or oracle.is_floating(x.dtype) else np.float64)
    assert not (np.ma.getdata(y)[~gaps].astype(np.float64) == nodata).any()


@pytest.mark.parametrize("seed", range(100))
def test_large_views_against_repeated_cells(seed, set_threads):
    rng = np.random.default_rng(seed)
    x, axes = random_array(rng, 40_000, ("ties", "few_nans", "normal", "largest"))
    x = x.astype("f4") if x.dtype.kind == "V" else x
    ratios = [pick(rng, [(1, 1), (2, 1), (3, 2), (2, 3), (11, 4), (9001, 2)]) for _ in axes]
    for axis, (window, _) in zip(axes, ratios, strict=True):
        if x.size // x.shape[axis] * window < 200_000:
            x = x.take(np.arange(-(-x.shape[axis] // window) * window), axis, mode="wrap")
    ratios = [(1, 1) if x.shape[a] % r[0] else r for a, r in zip(axes, ratios, strict=True)]
    options = pick(rng, [{}, {"nodata": 1}, {"nan_policy": "omit"}])
    options |= {"dtype": x.dtype} if x.dtype.kind in "iu" else {}
    repeated = x
    for axis, (_, times) in zip(axes, ratios, strict=True):
        repeated = repeated.repeat(times, axis)
    wanted = pypool.avg_pool(repeated, [window for window, _ in ratios], axes=axes, **options)
    size, view = [wanted.shape[axis] for axis in axes], view_like(x, rng)
    results = []
    for threads, out in (1, None), (3, None), (2, view_like(np.zeros_like(wanted), rng)):
        set_threads(threads)
        results.append(pypool.area_pool(view, size, axes=axes, **options, out=out))
        assert_agree(results[-1], wanted, 20 * float(largest_finite(x)))
    assert results[0].tobytes() == results[1].tobytes()


def test_the_examples_of_the_manual():
    assert pypool.area_pool([3, 9, 3], 2).tolist() == [5, 5]
    assert pypool.area_pool([0, 10, 20, 30, 40], 3).tolist() == [4, 20, 36]


@pytest.mark.parametrize("size", [(1, 7), (31, 100), (211, 97), (500, 1)])
def test_the_total_is_kept(size):
    x = data((97, 211), "f8", "offset")
    assert pypool.area_pool(x, size).mean() == pytest.approx(x.mean(), rel=1e-14)


def test_a_nan_spoils_only_the_outputs_that_it_lies_in():
    x = np.ones(10)
    x[5] = np.nan  # it starts where output 1 ends
    assert np.isnan(pypool.area_pool(x, 4)).tolist() == [False, False, True, False]


def test_the_mean_of_the_largest_floats_is_finite():
    for dtype in "f2", "f4", "f8":
        x = np.full((37, 41), np.finfo(dtype).min, dtype)
        np.testing.assert_allclose(pypool.area_pool(x, (11, 13)), x[0, 0], rtol=1e-15)


def test_complex_cells_and_axes_that_stay():
    x = data((2, 5, 3, 7, 2), "f8", "normal") * (1 + 2j)
    y = pypool.area_pool(x, (2, 3, 3, 4, 2))
    np.testing.assert_allclose(y, pypool.area_pool(x.real, (3, 4), axes=(1, 3)) * (1 + 2j), 1e-13)


def test_explain():
    report = pypool.explain(pypool.area_pool, np.zeros((900, 900), "u1")[::-1], 700)
    assert (report.output_shape, report.loop, report.copied_bytes) == ((700, 700), "weighted", 0)
