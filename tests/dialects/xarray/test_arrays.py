"""What is read, copied and computed, and arrays of unusual sizes."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import xarray as xr

import pypool.xarray

STATISTICS = ["mean", "sum", "min", "max", "var", "std", "median", "count", "mode"]


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_nothing_lazy_is_computed(statistic, dtype):
    def unreadable(chunk):
        raise OSError("a chunk was read")

    lazy = da.zeros((7, 9), dtype=dtype, chunks=4).map_blocks(
        unreadable, meta=np.empty((0, 0), dtype)
    )
    obj = xr.Dataset(
        {"v": (("y", "x"), lazy)}, {"lat": (("y", "x"), lazy), "row": ("y", lazy[:, 0])}
    )
    blocks = pypool.xarray.coarsen(obj, y=2, x=2, boundary={"y": "pad", "x": "trim"})
    for windows in blocks, pypool.xarray.rolling(obj, y=3, x=2):
        result = getattr(windows, statistic)()
        with pytest.raises(OSError, match="a chunk was read"):
            result.v.variable.compute()


def test_rolling_keeps_chunks_that_are_smaller_than_a_window():
    obj = xr.DataArray(np.arange(11.0), dims="x").chunk(2)
    assert pypool.xarray.rolling(obj, x=5).mean().chunks == obj.chunks


@pytest.mark.parametrize("method", ["coarsen", "rolling"])
def test_the_coordinates_of_a_result_have_attributes_of_their_own(method):
    obj = xr.DataArray(np.ones((2, 4)), {"y": [0, 1], "x": range(4)})
    for coordinate in getattr(pypool.xarray, method)(obj, x=2).mean().coords.values():
        coordinate.attrs["units"] = "m"
    assert obj.x.attrs == obj.y.attrs == {}


@pytest.mark.parametrize("boundary", ["pad", "trim"])
@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_coarsen_copies_no_input(dtype, statistic, boundary):
    obj = xr.DataArray(np.ones((1501, 1501), dtype), dims=("y", "x")).T
    method = getattr(pypool.xarray.coarsen(obj, y=20, x=20, boundary=boundary), statistic)
    assert peak_bytes(method) < obj.nbytes / 4


@pytest.mark.parametrize("statistic", ["mean", "max", "std", "median"])
def test_rolling_copies_no_input(statistic):
    obj = xr.DataArray(np.ones((500, 500), "f4"), dims=("y", "x"))
    method = getattr(pypool.xarray.rolling(obj, y=5, center=True), statistic)
    assert peak_bytes(method) < 1.25 * obj.nbytes


def peak_bytes(call):
    call()  # which may import modules
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", ["coarsen", "rolling"])
def test_a_result_shares_no_data_with_its_input(method):
    obj = xr.Dataset(
        {"v": ("x", np.ones(4), {"units": "m"}), "w": ("y", np.ones(2))}, attrs={"a": 1}
    )
    before = obj.copy(deep=True)
    result = getattr(pypool.xarray, method)(obj, x=1).max()
    for variable in result.variables.values():
        variable.values[:] = 7
        variable.attrs["units"] = "km"
    result.attrs["a"] = 2
    xr.testing.assert_identical(obj, before)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("lazy", [False, True])
def test_empty_arrays(statistic, lazy):
    def reduced(method, rows, **arguments):
        obj = xr.DataArray(np.ones((rows, 6), "i2"), {"y": np.arange(rows), "x": np.arange(6)})
        windows = getattr(pypool.xarray, method)(obj.chunk(2) if lazy else obj, **arguments)
        result = getattr(windows, statistic)()
        assert (result.chunks is not None) == lazy
        return result.compute()

    blocks, moving = reduced("coarsen", 2, x=2), reduced("rolling", 2, x=2)
    for actual, expected in [
        (reduced("coarsen", 0, x=2), blocks[:0]),
        (reduced("coarsen", 0, x=2, y=3, boundary="pad"), blocks[:0]),
        (reduced("coarsen", 2, x=2, y=3, boundary="trim"), blocks[:0]),
        (reduced("coarsen", 2, x=2, y=3, boundary="trim", side="right"), blocks[:0]),
        (reduced("rolling", 0, x=2), moving[:0]),
        (reduced("rolling", 0, y=3, center=True), moving[:0]),
    ]:
        xr.testing.assert_equal(actual, expected)
        assert actual.dtype == expected.dtype


@pytest.mark.parametrize("statistic", STATISTICS)
def test_a_huge_window_costs_no_more_than_the_whole_axis(statistic):
    obj = xr.DataArray([[1.0, 5.0, 2.0]], dims=("y", "x"))
    huge, whole = {"x": 2**31 - 1, "y": 2**31 - 1}, {"x": 3}
    for method, arguments in ("coarsen", {"boundary": "pad"}), ("rolling", {"min_periods": 1}):
        actual, expected = (
            getattr(getattr(pypool.xarray, method)(obj, windows, **arguments), statistic)()
            for windows in (huge, whole)
        )
        xr.testing.assert_allclose(actual, expected)
    assert getattr(pypool.xarray.rolling(obj, huge), statistic)().isnull().all()
