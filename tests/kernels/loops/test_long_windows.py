"""The rolling and split-window loops: values, the same bits on any threads, and scratch."""

import checks
import numpy as np
import oracle
import pytest
from guard_pages import guarded_like
from strategies import data

import pypool

MIB = 2**20
TYPES = ["f8", "f4", "f2", "u1", "i2", "i4", "i8"]


def sliding(kernel, stride, padding=0, axes=(0,), **more):
    return {"kernel": kernel, "stride": stride, "padding": padding, "axes": axes, **more}


ROLLING = {
    "plain": ((900,), sliding(300, 1)),
    "causal": ((1100,), sliding(777, 1, [(776, 0)])),
    "longer-than-the-data": ((300,), sliding(1200, 1, 600)),
    "whole-blocks": ((2, 1400), sliding(1025, 1, 3, (1,))),
    "short-stride": ((4000,), sliding(901, 7, 450, ceil_mode=True)),
    "long-stride": ((9000,), sliding(2000, 613, 1000, ceil_mode=True)),
    "stride-divides": ((70_000,), sliding(3000, 600)),
    "stride-of-many-runs": ((50_000,), sliding(16_000, 5000, 77)),
    "few-channels": ((2, 700, 3), sliding(600, 1, 50, (1,))),
    "many-channels": ((3000, 37), sliding(520, 11, 500)),
    "channels-far-apart": ((20_000, 9), sliding(700, 200, 100)),
}
SPLIT = {
    "series": ((70_001,), sliding(70_001, 1)),
    "volume": ((3, 150, 151), sliding((3, 150, 151), 1, 0, (0, 1, 2))),
    "clipped": ((2, 420, 330), sliding(300, 200, 40, (1, 2))),
    "colours": ((150, 160, 3), sliding((150, 160), 1, 0, (0, 1))),
    "channels": ((70, 130, 19), sliding((70, 60), (70, 60), 0, (0, 1))),
}
CASES = [("rolling", *case) for case in ROLLING.values()]
CASES += [("split_window", *case) for case in SPLIT.values()]
each_case = pytest.mark.parametrize(("loop", "shape", "window"), CASES, ids=[*ROLLING, *SPLIT])


def guarded(array, side):
    copy = guarded_like(array, side)
    copy[...] = array
    return copy


def each_window(x, window):
    """Each result's index, its cells in order and their places. The oracle goes tap by tap."""
    windows = oracle.Windows(x.shape, window)
    columns = windows.columns(x)
    for number, index in enumerate(np.ndindex(*(table.shape[1] for table in windows.tables))):
        taps = [table[:, at] for table, at in zip(windows.tables, index, strict=True)]
        places = np.ravel_multi_index(np.ix_(*(t[t >= 0] for t in taps)), windows.lengths).ravel()
        yield number, columns[places], places


def check_windows(x, window, nan_policy="propagate"):
    columns = oracle.Windows(x.shape, window).columns
    options = {**window, "nan_policy": nan_policy}
    plain, means = (columns(f(x, **options)) for f in (pypool.max_pool, pypool.avg_pool))
    values, mask = map(columns, pypool.max_pool(x, **options, return_mask=True))
    for number, cells, places in each_window(x, window):
        present = ~np.isnan(cells) | (nan_policy == "propagate")
        winners = np.where(present, cells, -np.inf).argmax(0)
        best = cells[winners, np.arange(cells.shape[1])]
        for got in plain[number], values[number]:
            assert ((got == best) & (np.signbit(got) == np.signbit(best)) | np.isnan(best)).all()
            assert (np.isnan(got) == np.isnan(best)).all()
        assert (mask[number] == np.where(present.any(0), places[winners], -1)).all()
        with np.errstate(invalid="ignore"):
            mean = np.where(present, cells, 0).sum(0, np.float64) / present.sum(0)
        error = 4 * np.finfo(means.dtype).eps * np.nanmax(np.abs(cells * 1.0), initial=1)
        assert np.allclose(means[number], mean, 0, error, equal_nan=True)


@pytest.mark.parametrize(
    "name", ["causal", "longer-than-the-data", "short-stride", "many-channels"]
)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_against_the_oracle(name, dtype):
    shape, window = ROLLING[name]
    x = data(shape, dtype, "spread")
    checks.check_max_pool(x, window)
    checks.check_avg_pool(x, window, count_include_pad=dtype == "f8")


@each_case
@pytest.mark.parametrize("dtype", TYPES)
def test_window_by_window(loop, shape, window, dtype):
    x = data(shape, dtype, "spread")
    assert pypool.explain(pypool.avg_pool, x * 1.0, **window).loop == loop
    for side in "start", "end":
        check_windows(guarded(x, side), window)


@each_case
def test_nan_and_the_signs_of_zeros(loop, shape, window):
    x = data(shape, np.float32, "zeros")
    check_windows(x, window)
    x.flat[[x.size // 7, x.size // 7 + 1]] = np.nan
    check_windows(x, window)
    x.flat[: x.size // 2] = np.nan
    check_windows(x, window, "omit")


@each_case
def test_sums_that_overflow_are_rescued(loop, shape, window):
    x = abs(data(shape, np.float64, "spread"))
    x.flat[x.size // 2 :] = 0
    means = pypool.avg_pool(x * 2.0**1016, **window)
    np.testing.assert_array_equal(means, pypool.avg_pool(x, **window) * 2.0**1016)


@each_case
@pytest.mark.parametrize("dtype", [">f8", "f4", ">u2", "i4"])
def test_views_are_read_in_runs(loop, shape, window, dtype):
    x = data(shape, dtype[-2:], "spread")
    wide = guarded(np.repeat(x[..., ::-1], 2, -1).astype(dtype), "end")
    for view in wide[..., ::-2], np.pad(x, [(0, 1)] * x.ndim)[tuple(map(slice, shape))]:
        np.testing.assert_array_equal(pypool.sum_pool(view, **window), pypool.sum_pool(x, **window))
        got, wanted = (pypool.max_pool(a, **window, return_mask=True) for a in (view, x))
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("kernel", [300, 5000, 86_400])
@pytest.mark.parametrize("stride", [1, 3, 70])
def test_many_tiles_against_exact_running_sums(kernel, stride):
    x = np.random.default_rng(0).integers(0, 1000, 400_003)
    window = sliding(kernel, stride, [(kernel - 1, 0)])
    ends = np.arange(1, len(x) + 1, stride)
    starts, running = np.maximum(ends - kernel, 0), np.r_[0, x.cumsum()]
    sums = running[ends] - running[starts]
    np.testing.assert_array_equal(pypool.sum_pool(x, **window), sums)
    np.testing.assert_array_equal(pypool.avg_pool(x * 1.0, **window), sums / (ends - starts))
    falling = np.arange(len(x), 0, -1, np.float32)
    np.testing.assert_array_equal(pypool.max_pool(falling, **window, return_mask=True)[1], starts)
    steps = np.zeros(len(x) + 1)
    np.add.at(steps, starts, x[::stride])
    np.add.at(steps, ends, -x[::stride])
    dx = pypool.avg_pool_backward(x[::stride] * 1.0, x.shape, **window, divisor=1)
    np.testing.assert_array_equal(dx, steps.cumsum()[:-1])


@pytest.mark.parametrize(("kernel", "stride"), [(10**6, 1), (10**6, 250_000), (2 * 10**6, 1)])
def test_equal_cells_do_not_drift(kernel, stride):
    means = pypool.avg_pool(np.full(2 * 10**6, 0.1), kernel, stride)
    np.testing.assert_allclose(means, 0.1, rtol=1e-14)


@pytest.mark.parametrize(("kernel", "stride"), [(1000, 1), (86_400, 1), (9000, 2000), (10**6, 1)])
def test_threads_share_the_work_and_change_no_bit(kernel, stride, set_threads):
    x = np.random.default_rng(0).standard_normal(10**6)
    means = []
    for threads in 1, 2, 5:
        set_threads(threads)
        report = pypool.explain(pypool.avg_pool, x, kernel, stride)
        assert report.threads == pypool.get_num_threads()
        means.append(pypool.avg_pool(x, kernel, stride).tobytes())
    assert len(set(means)) == 1


@pytest.mark.parametrize("dtype", ["u1", "f4", ">i4"])
@pytest.mark.parametrize(("kernel", "stride"), [(10**6, 1), (10**7, 2_500_000), (10**8, 1)])
def test_scratch_stays_small(dtype, kernel, stride):
    x = np.empty(10**8, dtype)
    for function in pypool.max_pool, pypool.avg_pool:
        assert pypool.explain(function, x, kernel, stride).scratch_bytes < 4 * MIB
