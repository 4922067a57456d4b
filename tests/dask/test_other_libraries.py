"""The masks of netCDF4 and astropy are honoured; the labels of pandas and xarray are no masks."""

import dask.array as da
import netCDF4
import numpy as np
import pandas
import pytest
import xarray
from astropy.nddata import CCDData, NDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked

import pypool

X = np.array([[4.0, -9999.0], [2.0, 6.0]])
HIDDEN = X < 0


@pytest.fixture
def variable(tmp_path):
    with netCDF4.Dataset(tmp_path / "raster.nc", "w") as dataset:
        dataset.createDimension("side", 2)
        variable = dataset.createVariable("height", "f8", ("side", "side"), fill_value=-9999)
        variable[:] = X
        yield variable


def test_a_netcdf_variable_with_a_gap(variable):
    lazy = da.from_array(variable, chunks=1, lock=True)  # netCDF4 is not thread-safe
    for x in variable, [variable, variable], lazy:
        assert (np.asarray(pypool.avg_pool(x, (2, 2))) == 4).all()
    variable.set_always_mask(False)  # so that only the chunk with the gap shows a mask
    result = pypool.avg_pool(da.from_array(variable, chunks=1), 2)
    with pytest.raises(TypeError, match=r"chunk \(0, 1\) .* carries a mask"):
        result.compute(scheduler="sync")


def test_a_netcdf_variable_without_gaps(variable):
    variable[0, 1] = 8
    assert pypool.avg_pool(variable, 2).tolist() == [[5]]
    assert pypool.avg_pool([variable], (2, 2)).tolist() == [[[5]]]


@pytest.mark.parametrize(
    "x",
    [
        CCDData(X, unit="adu", mask=HIDDEN),
        Masked(X, mask=HIDDEN),
        MaskedColumn(X, mask=HIDDEN),
        [[1.0, Masked(2.0, mask=True)]],
    ],
    ids=lambda x: type(x).__name__,
)
def test_astropy_masks(x):
    for given in x, [x, x]:
        y = pypool.avg_pool(given, (1, 1))
        assert y.mask.sum() == 1 + (given is not x)
        assert y.min() >= 1


def test_astropy_masks_that_are_refused():
    with pytest.raises(TypeError, match="carries a mask"):
        pypool.max_pool(NDData(X, mask=HIDDEN), 1)  # which does not convert to an array
    with pytest.raises(TypeError, match=r"out .* carries a mask"):
        pypool.max_pool(X, 1, out=Masked(X.copy(), mask=HIDDEN))
    x = da.from_array(X, chunks=1).map_blocks(lambda b: Masked(b, mask=b < 0), meta=X[:0, :0])
    with pytest.raises(TypeError, match="carries a mask"):
        pypool.avg_pool(x, 2).compute(scheduler="sync")


@pytest.mark.parametrize(
    "x",
    [
        CCDData(X, unit="adu"),
        Masked(X),
        pandas.DataFrame(X, columns=["mask", "device"]),
        xarray.DataArray(X, dims=("y", "x"), coords={"mask": (("y", "x"), HIDDEN)}),
        xarray.DataArray(X, attrs={"mask": HIDDEN, "device": "lidar"}),
    ],
    ids=lambda x: type(x).__name__,
)
def test_what_hides_no_cell_is_pooled(x):
    assert pypool.min_pool(x, 2, axes=(0, 1)).tolist() == [[-9999]]


@pytest.mark.parametrize("dtype", ["Int64", "Float32"])
def test_the_nulls_of_pandas_are_missing(dtype):
    x = pandas.array([4, None, 2, 6], dtype)
    assert pypool.avg_pool(x, 4, nan_policy="omit").tolist() == [4]


def test_an_array_of_the_dask_array_package_is_refused_by_name():
    class Array:
        """The package is not a dependency, and pypool knows its arrays by their module."""

        __module__ = "dask_array._collection"

        def __dask_graph__(self):
            return {}

    with pytest.raises(TypeError, match="dask-array package"):
        pypool.avg_pool(Array(), 2)
