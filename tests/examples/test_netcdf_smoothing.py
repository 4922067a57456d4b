"""The written fields are those that xarray's own methods give."""

import xarray as xr


def test_the_written_fields(example, tmp_path):
    example("netcdf_smoothing")
    fine = xr.load_dataset(tmp_path / "generated_sst.nc")
    result = xr.load_dataset(tmp_path / "coarse_sst.nc")

    coarse = fine.sst.coarsen(lat=8, lon=8).mean()
    assert 0 < coarse.isnull().mean() < fine.sst.isnull().mean()
    xr.testing.assert_allclose(result.sst, coarse, atol=1e-5)

    wrapped = coarse.pad(lon=3, mode="wrap").rolling(lat=7, lon=7, center=True, min_periods=1)
    smooth = wrapped.mean().isel(lon=slice(3, -3)).where(coarse.notnull())
    xr.testing.assert_allclose(result.smooth_sst, smooth, atol=1e-5)

    assert result.attrs == fine.attrs
    assert (result.smooth_sst.units, result.lon.units) == ("degC", "degrees_east")
