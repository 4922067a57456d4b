"""What a container says about its values is honoured, or the container is refused."""

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xarray as xr
from astropy.nddata import CCDData

import pypool

BIG = 2**53 + 1


def raster(cells, dtype="i2", **attrs):
    return xr.DataArray(np.array(cells, dtype), dims="x", attrs=attrs)


@pytest.mark.parametrize(
    "x",
    [
        raster([100, -9999, 3, 5], _FillValue=-9999),
        raster([100, -9999, 3, 5], missing_value=np.array([-9999.0])),
        raster([100, -9999, 3, 5], missing_value="-9999"),
        raster([100, -9999, 3, 5], _FillValue=-1, missing_value=[-2, -9999]),
        raster([100, -9999.9, 3, 5], "f4", _FillValue=-9999.9),
        raster([100, -9999, 3, 5], _FillValue=-9999).variable,
    ],
)
def test_a_fill_value_is_missing(x):
    assert pypool.avg_pool(x, 2).tolist() == [100, 4]
    assert pypool.avg_pool(x, 2, nodata=5).tolist() == [100, 3]
    assert pypool.avg_pool(x, 2, where=[True, True, False, True]).tolist() == [100, 5]
    assert pypool.count_pool(x, 2).tolist() == [1, 2]
    assert pypool.avg_pool([x, x], (2, 2)).tolist() == [[100, 4]]
    for op, last in ("avg", 36), ("min", 3), ("median", 52), ("mode", 3):
        assert pypool.pyramid(x, op)[-1].tolist() == [last]
    layer = pypool.AvgPool(2)
    assert layer.backward(np.ones_like(layer(x))).tolist() == [1, 0, 0.5, 0.5]
    with pytest.raises(TypeError, match="fill values, which pypool would ignore"):
        pypool.lp_pool(x, 2)


def test_a_fill_value_marks_the_gaps_as_nodata_does():
    x = raster([0, 0, 5, -5], _FillValue=0)
    assert pypool.avg_pool(x, 2, dtype="i2").tolist() == [0, 1]
    assert pypool.avg_pool(x, 2, dtype="i2", fill=9).tolist() == [9, 0]
    assert pypool.pyramid(x, "median", fill=9)[-1].tolist() == [0]


@pytest.mark.parametrize("value", [np.nan, 1e9, 0.5])
def test_a_fill_value_that_no_cell_can_have_changes_nothing(value):
    assert pypool.avg_pool(raster([0, 2], _FillValue=value), 2).tolist() == [1]


def test_a_fill_value_that_is_no_number_is_refused():
    with pytest.raises(TypeError, match="_FillValue='AAAA', which is not a number"):
        pypool.avg_pool(raster([0, 2], _FillValue="AAAA"), 2)


@pytest.mark.parametrize(
    "x",
    [
        [1, 3] * u.km,
        pint.Quantity(np.ones(2), "km"),
        xr.DataArray([1, 3] * u.km),
        [1 * u.km, 3 * u.km],
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_quantity_is_refused(x):
    for attempt in pypool.avg_pool, pypool.lp_pool, lambda x, _: pypool.eltwise("max", [x, x]):
        with pytest.raises(TypeError, match=r"in the unit k.*, which pypool would drop"):
            attempt(x, 2)


def test_a_quantity_without_a_unit_and_an_image_with_one_are_pooled():
    assert pypool.avg_pool([1, 3] * u.one, 2).tolist() == [2]
    assert pypool.avg_pool(CCDData(np.ones((2, 2)), unit="adu"), 2).tolist() == [[1]]


def test_arrays_in_different_units_are_not_compared():
    for arrays in [[1] * u.km, [500] * u.m], [raster([1], units="km"), raster([500], units="m")]:
        with pytest.raises(ValueError, match=r"arrays\[1\] is in the unit m, but arrays\[0\]"):
            pypool.eltwise("max", arrays)
        with pytest.raises(ValueError, match=r"x\[1\] is in the unit m, but x\[0\] is in km"):
            pypool.max_pool(arrays, (2, 1))
    assert pypool.eltwise("prod", arrays).tolist() == [500]


GRID = xr.DataArray([[1, 2], [10, 20]], {"y": [0, 1]}, ("y", "x"))


def test_a_labelled_where_is_matched_by_name():
    rows, crossed = xr.DataArray([True, False], dims="y"), (GRID < 5).transpose()
    for where in rows, crossed:
        assert pypool.avg_pool(GRID, 2, where=where).tolist() == [[1.5]]
        assert pypool.AvgPool(2, where=where)(GRID).tolist() == [[1.5]]
        assert pypool.pyramid(GRID, "sum", where=where, fill=0)[0].tolist() == [[3]]
    frame = GRID.to_pandas()
    assert pypool.avg_pool(frame, 2, axes=0, where=frame[0] < 5).tolist() == [[1, 2]]


def test_labels_that_differ_are_refused():
    with pytest.raises(ValueError, match=r"where has the dimension 'z', but x has only \('y', 'x'"):
        pypool.avg_pool(GRID, 2, where=xr.DataArray([True, False], dims="z"))
    with pytest.raises(ValueError, match="where and x have different labels along 'y'"):
        pypool.avg_pool(GRID, 2, where=(GRID < 5)[::-1])
    series = pd.Series([1.0, 5.0])
    with pytest.raises(ValueError, match="different labels along 'index'"):
        pypool.avg_pool(series, 2, where=(series < 2)[::-1])
    with pytest.raises(ValueError, match=r"arrays\[1\] has the dimensions \('x', 'y'\)"):
        pypool.eltwise("sum", [GRID, GRID.transpose()])


TABLES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


@pytest.mark.parametrize("make", TABLES)
def test_a_table_needs_its_axes_named(make):
    table = make({"a": [1, 3], "b": [100.0, 300.0]})
    for attempt in (
        lambda: pypool.avg_pool(table, 2, 1, "causal"),
        lambda: pypool.max_pool(table, 10),
        lambda: pypool.lp_pool(table, (2,)),
        lambda: pypool.global_avg_pool(table),
        lambda: pypool.area_pool(table, (1, 1)),
        lambda: pypool.pyramid(table),
        lambda: pypool.AvgPool(2)(table),
        lambda: pypool.MaxPool(2)(table),
    ):
        with pytest.raises(ValueError, match=r"x is a table .*: pass axes=0"):
            attempt()
    wanted = [[1, 100], [2, 200]]
    assert pypool.avg_pool(table, 2, 1, "causal", axes=0).tolist() == wanted
    assert pypool.avg_pool(table, (2, 1), 1, "causal").tolist() == wanted


CELLS = [BIG, None, None, None, 1, 3]
COLUMNS = {
    "pandas": pd.Series(CELLS, dtype="Int64"),
    "pandas-array": pd.array(CELLS, "UInt64"),
    "pandas-index": pd.Index(pd.array(CELLS, "Int64")),
    "pandas-on-arrow": pd.Series(pd.arrays.ArrowExtensionArray(pa.array(CELLS))),
    "pandas-categories": pd.Series(pd.Categorical.from_codes([0, -1, -1, -1, 1, 2], [BIG, 1, 3])),
    "polars": pl.Series(CELLS),
    "arrow": pa.array(CELLS),
    "arrow-chunks": pa.chunked_array([CELLS[:3], CELLS[3:]]),
    "arrow-dictionary": pa.chunked_array([pa.array(CELLS).dictionary_encode()]),
    "arrow-dictionary-with-null": pa.array(CELLS).dictionary_encode(null_encoding="encode"),
}


@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_a_null_is_a_masked_cell(column, nan_policy):
    assert pypool.max_pool(column, 2, nan_policy=nan_policy).tolist() == [BIG, None, 3]
    assert type(pypool.max_pool(column[4:], 2)) is np.ndarray
    with pytest.raises(TypeError, match="nulls"):
        pypool.lp_pool(column, 2)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": COLUMNS["pandas"], "b": np.arange(6, dtype="i1")}),
        pl.DataFrame({"a": CELLS, "b": range(6)}),
        pa.table({"a": COLUMNS["arrow-dictionary"], "b": range(6)}),
    ],
    ids=["pandas", "polars", "arrow"],
)
def test_a_table_with_nulls(table):
    assert pypool.max_pool(table, 2, axes=0).tolist() == [[BIG, 1], [None, 3], [3, 5]]


def test_nulls_of_other_types():
    assert pypool.avg_pool(pl.Series([1.0, None, np.nan, 2.0]), 2).mask.tolist() == [False, False]
    assert pypool.max_pool(pa.array([True, None]), 2).tolist() == [True]
    assert pypool.max_pool(pa.array([5, None], pa.timestamp("s")), 2)[0] == np.datetime64(5, "s")
    assert pypool.avg_pool([1, 5], 2, where=pd.array([True, None], "boolean")).tolist() == [1]
    assert np.isnan(pypool.avg_pool(pd.Series([1, np.nan]), 2)).all()


@pytest.mark.parametrize("make", TABLES)
def test_columns_without_a_common_type_are_refused(make):
    with pytest.raises(ValueError, match=r"column 0 of x has integers beyond 2\*\*53"):
        pypool.max_pool(make({"a": [BIG], "b": [0.5]}), 1, axes=0)
    with pytest.raises(TypeError, match=r"x has columns of the dtypes .*int64"):
        pypool.max_pool(make({"a": [1], "b": ["text"]}), 1, axes=0)


def test_what_is_no_dense_array_is_named():
    with pytest.raises(TypeError, match=r"x is a sparse csr_array.*pass x.toarray\(\)"):
        pypool.max_pool(scipy.sparse.csr_array(np.ones((2, 2))), 2)
    with pytest.raises(TypeError, match="x is a dict, which is not an array"):
        pypool.max_pool({}, 2)
