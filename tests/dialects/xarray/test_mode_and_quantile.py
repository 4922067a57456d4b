"""The statistics that xarray lacks, against a loop over the windows."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pypool.xarray

PICKING = ["lower", "higher", "nearest"]


def smallest_mode(cells):
    counts = Counter(cells.tolist())
    return min(counts, key=lambda value: (-counts[value], value))


def first_mode(cells):
    top, seen = max(Counter(cells.tolist()).values()), Counter()
    for value in cells.tolist():
        seen[value] += 1
        if seen[value] == top:
            return value


def starts_of_blocks(length, size, boundary, side):
    count = length // size if boundary == "trim" else math.ceil(length / size)
    first = 0 if side == "left" else length - count * size
    return [first + n * size for n in range(count)]


def starts_of_moving_windows(length, size, center):
    return [n - (size // 2 if center else size - 1) for n in range(length)]


def naive(values, starts, sizes, least, statistic):
    result = np.full([len(each) for each in starts], np.nan)
    for index in np.ndindex(result.shape):
        firsts = [each[n] for each, n in zip(starts, index, strict=True)]
        window = tuple(slice(max(f, 0), f + n) for f, n in zip(firsts, sizes, strict=True))
        cells = values[window].ravel().astype(float)
        cells = cells[~np.isnan(cells)]
        if cells.size >= least:
            result[index] = statistic(cells)
    return result


@pytest.mark.parametrize("name", ["mode", "quantile"])
@pytest.mark.parametrize("method", ["coarsen", "rolling"])
@given(data=st.data())
def test_against_a_loop(method, name, data):
    def one_of(*values):
        return data.draw(st.sampled_from(values))

    shape = data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=3))
    sizes = [data.draw(st.integers(1, 7)) for _ in shape]
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    values = rng.integers(0, 4, shape).astype(one_of("f4", "f8", "u1", "i8", "?"), one_of("C", "F"))
    if values.dtype.kind == "f":
        values[rng.random(shape) < 0.2] = np.nan
    obj = xr.DataArray(values, dims=list("abc"[: len(shape)]))
    windows = dict(data.draw(st.permutations(list(zip(obj.dims, sizes, strict=True)))))
    skipna = one_of(None, True, False)
    if method == "coarsen":
        arguments = {"boundary": one_of("pad", "trim"), "side": one_of("left", "right")}
        starts = [starts_of_blocks(*pair, **arguments) for pair in zip(shape, sizes, strict=True)]
        least = 1
    else:
        center, least = one_of(False, True), data.draw(st.integers(1, 5))
        arguments = {"center": center, "min_periods": least}
        starts = [starts_of_moving_windows(*p, center) for p in zip(shape, sizes, strict=True)]
    if skipna is False:
        least = max(least, math.prod(sizes))
    if name == "mode":
        keywords = {"ties": one_of("smallest", "first")}
        statistic = smallest_mode if keywords["ties"] == "smallest" else first_mode
    else:
        keywords = {
            "q": one_of(0, 0.25, 0.5, 0.9, 1),
            "method": one_of("linear", "midpoint", *PICKING),
        }
        statistic = partial(np.quantile, **keywords)

    source = obj.chunk(4) if data.draw(st.booleans()) else obj
    windowed = getattr(pypool.xarray, method)(source, windows, **arguments)
    actual = getattr(windowed, name)(skipna=skipna, **keywords)
    assert actual.dims == obj.dims
    assert (actual.chunks is None) == (source.chunks is None)
    expected = naive(values, starts, sizes, least, statistic)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.values.astype(float), expected, 1e-6)


def test_labels_keep_their_type_unless_a_window_may_be_short():
    labels = xr.DataArray(np.uint64([2**63 + 1, 2**63 + 1, 5, 2**63 + 3]), dims="x")
    blocks = pypool.xarray.coarsen(labels, x=3, boundary="pad")
    assert blocks.mode().values.tolist() == [2**63 + 1, 2**63 + 3]
    assert blocks.quantile(1, method="higher").values.tolist() == [2**63 + 1, 2**63 + 3]
    assert pypool.xarray.rolling(labels, x=3, min_periods=1).mode().dtype == np.uint64
    assert blocks.mode(skipna=False).dtype == np.float64
    assert pypool.xarray.rolling(labels.astype("u1"), x=3).mode().dtype == np.float32


def test_times():
    days = xr.DataArray(np.array([3, 1, 3, 8, "NaT", 8], "m8[D]").astype("m8[ns]"), dims="x")
    start = np.datetime64("2000-01-01", "ns")
    blocks = pypool.xarray.coarsen(start + days, x=3)
    for statistic in blocks.mode, blocks.median, partial(blocks.quantile, 0.5):
        np.testing.assert_array_equal(statistic(skipna=True), start + days[[0, 3]])
        np.testing.assert_array_equal(statistic(), start + days[[0, 4]])


@pytest.mark.parametrize("q", [0.25, np.array(0.25), [0.25], (0.9, 0.1), np.array([0, 1])])
@pytest.mark.parametrize("lazy", [False, True])
def test_quantiles_are_labelled_as_xarray_labels_its_own(q, lazy):
    values = np.random.default_rng(0).random((2, 6))
    obj = xr.Dataset({"v": (("y", "x"), values, {"units": "m"}), "w": ("y", [1, 2])}, {"y": [5, 6]})
    actual = pypool.xarray.coarsen(obj.chunk(2) if lazy else obj, x=3).quantile(q)
    assert (actual.v.chunks is not None) == lazy
    blocks = obj.v.coarsen(x=3).construct(x=("x", "cell"))
    xr.testing.assert_allclose(actual.v, blocks.quantile(q, "cell"))
    assert actual.v.attrs == {"units": "m"}
    xr.testing.assert_equal(actual.w.variable, obj.w.variable)
