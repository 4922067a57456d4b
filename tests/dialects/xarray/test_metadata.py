"""Fill values, packing and georeferencing: a result's metadata describes the result."""

import astropy.units as u
import numpy as np
import pytest
import rioxarray  # noqa: F401  (it adds the accessor `rio`)
import xarray as xr
from affine import Affine

import pypool.xarray as px

# netCDF4's extension warns about the size of NumPy's types when it is imported.
pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")

PICKING = ("min", "max", "mode")
STATISTICS = (*PICKING, "mean", "sum", "var", "std", "median", "count")


def saved_and_read(obj, tmp_path):
    obj.to_netcdf(tmp_path / "result.nc")
    return xr.load_dataset(tmp_path / "result.nc")


@pytest.mark.parametrize("name", STATISTICS)
@pytest.mark.parametrize(("dtype", "fill"), [("i2", -9999), ("i2", 0), ("u1", 255), ("f4", -9.9)])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_fill_value_counts_as_nan_does(name, dtype, fill, lazy):
    rng = np.random.default_rng(0)
    cells = rng.choice([1, 1, 2, 254] if dtype == "u1" else [1, 1, -1, 7], (9, 14))
    cells = np.where(rng.random(cells.shape) < 0.6, fill, cells).astype(dtype)
    raw = xr.DataArray(cells, dims=("y", "x"), attrs={"_FillValue": fill, "units": "m"})
    decoded = raw.astype("f8").where(cells != np.array(fill, dtype)).drop_attrs()
    raw = raw.chunk(4) if lazy else raw
    for windows in (
        lambda obj: px.coarsen(obj, x=2),
        lambda obj: px.coarsen(obj, x=3, y=2, boundary="pad"),
        lambda obj: px.rolling(obj, x=2),
        lambda obj: px.rolling(obj, x=3, y=2, min_periods=1),
    ):
        for options in [{}] if name == "count" else [{}, {"skipna": False}]:
            result = getattr(windows(raw), name)(**options).compute()
            if name in PICKING:
                assert (result.dtype, result.attrs) == (dtype, raw.attrs)
                result = result.where(result != np.array(fill, dtype))
            else:
                assert result.attrs == {"units": "m"}
            wanted = getattr(windows(decoded), name)(**options)
            np.testing.assert_allclose(result, wanted, 1e-6)


def test_a_fill_value_is_missing_where_xarray_computes_the_statistic():
    raw = xr.DataArray([1j, -1j, -9, -9], dims="x", attrs={"_FillValue": -9})
    assert px.coarsen(raw, x=4).var().values.tolist() == [1]


def test_a_gap_keeps_its_attribute_even_without_keep_attrs():
    raw = xr.DataArray(np.int16([-1, -1]), dims="x", attrs={"missing_value": -1, "units": "m"})
    assert px.coarsen(raw, x=2).max(keep_attrs=False).attrs == {"missing_value": -1}


def test_a_fill_value_of_nan_changes_nothing():
    raw = xr.DataArray([1.0, np.nan], dims="x", attrs={"_FillValue": np.nan})
    xr.testing.assert_identical(px.coarsen(raw, x=2).mean(), raw.coarsen(x=2).mean())


def test_the_fill_value_of_a_coordinate_is_missing_too():
    depth = xr.Variable("x", [5, -1], {"_FillValue": -1})
    result = px.coarsen(xr.DataArray([1, 2], {"depth": depth}, "x"), x=2).max()
    assert (result.depth.values.tolist(), result.depth.attrs) == ([5], {})


def test_a_result_does_not_inherit_packing(tmp_path):
    source = xr.Dataset({"rain": ("x", [200.0, 200.0], {"valid_max": 30000})}, {"x": [0, 1]})
    packing = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -1, "zlib": True}
    source.to_netcdf(tmp_path / "packed.nc", encoding={"rain": packing})
    result = px.coarsen(xr.load_dataset(tmp_path / "packed.nc"), x=2).sum()
    again = saved_and_read(result, tmp_path)
    assert (again.rain.values.tolist(), again.x.values.tolist()) == ([400], [0.5])
    assert again.rain.encoding["zlib"]
    assert "valid_max" not in again.rain.attrs


@pytest.mark.parametrize("name", ["mean", "max", "var", "std", "count", "sum"])
def test_values_that_are_still_packed_unpack_to_their_statistic(name):
    attrs = {"scale_factor": 0.5, "add_offset": 0 if name == "sum" else 100}
    raw = xr.Dataset({"rain": ("x", np.int16([2, 10]), attrs)})
    result = xr.decode_cf(getattr(px.coarsen(raw, x=2), name)())
    xr.testing.assert_allclose(result, getattr(xr.decode_cf(raw).coarsen(x=2), name)())


def test_a_sum_of_values_with_an_offset_is_refused():
    raw = xr.DataArray(np.int16([2, 10]), dims="x", attrs={"add_offset": 100})
    with pytest.raises(ValueError, match=r"add_offset=100.*mask_and_scale=True"):
        px.coarsen(raw, x=2).sum()


def georeferenced(transform, shape=(5, 7)):
    raster = xr.DataArray(np.ones(shape), dims=("y", "x"), name="height")
    if transform.is_rectilinear:
        x = transform.c + transform.a * (np.arange(shape[1]) + 0.5)
        raster = raster.assign_coords(
            x=x, y=transform.f + transform.e * (np.arange(shape[0]) + 0.5)
        )
    return raster.rio.write_crs(32626, grid_mapping_name="crs").rio.write_transform(transform)


@pytest.mark.parametrize("as_dataset", [False, True])
def test_a_coarsened_raster_has_its_own_resolution(as_dataset):
    raster = georeferenced(Affine(10, 0, 500, 0, -10, 900), (4, 6))
    result = px.coarsen(raster.to_dataset() if as_dataset else raster, x=2, y=4).mean()
    assert (result.rio.resolution(), result.rio.bounds()) == ((20, -40), raster.rio.bounds())
    assert result.rio.crs == raster.rio.crs == px.rolling(raster, x=2).mean().rio.crs
    assert raster.rio.resolution() == (10, -10)


@pytest.mark.parametrize(
    ("boundary", "side", "first"),
    [("trim", "left", (0, 0)), ("trim", "right", (1, 1)), ("pad", "right", (-2, -1))],
)
def test_the_transform_places_the_blocks_of_a_rotated_raster(boundary, side, first):
    transform = Affine(8, 3, 1000, 2, -9, 5000)
    result = px.coarsen(georeferenced(transform), x=3, y=2, boundary=boundary, side=side).mean()
    numbers = map(float, result.crs.attrs["GeoTransform"].split())
    assert Affine.from_gdal(*numbers) == transform @ Affine.translation(*first) @ Affine.scale(3, 2)


def test_a_transform_over_unknown_dimensions_is_dropped():
    raster = georeferenced(Affine(8, 3, 1000, 2, -9, 5000)).rename(x="across")
    assert "GeoTransform" not in px.coarsen(raster, across=7).mean().crs.attrs


def test_a_quantity_is_refused():
    distance = xr.DataArray([1, 3] * u.km, dims="x")
    for windows in px.coarsen(distance, x=2), px.rolling(distance, x=2):
        with pytest.raises(TypeError, match="in the unit km, which pypool would drop"):
            windows.mean()
