"""Coarsen a global field in a NetCDF file, smooth it with wrapped longitude, and draw it.

The field, a sea surface temperature, is generated. It needs xarray, netCDF4 and matplotlib.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import pypool
import pypool.xarray


def smooth(field: xr.DataArray) -> xr.DataArray:
    """The mean of the sea in 7 x 7 cells. Longitude wraps, and latitude ends at the poles."""
    field = field.transpose(..., "lat", "lon")
    means = pypool.avg_pool(
        field.data, (7, 7), 1, "same", pad_mode=(None, "wrap"), nan_policy="omit"
    )
    return field.copy(data=means).where(field.notnull())  # or the sea would spread over the coast


def generate_temperatures(path: Path) -> None:
    """Three days at a quarter of a degree, with NaN on land and a warm patch on the date line."""
    lat, lon = np.arange(-89.875, 90, 0.25), np.arange(-179.875, 180, 0.25)
    north, east = np.radians(lat)[:, None], np.radians(lon)
    patch = 9 * np.exp(-40 * (north + 0.7) ** 2 - 40 * (1 + np.cos(east + 0.1)))
    eddies = 2 * np.sin(40 * east) * np.sin(36 * north + 3 * np.sin(5 * east))
    noise = np.random.default_rng(0).standard_normal((3, lat.size, lon.size))
    land = np.sin(2 * east + north) * np.cos(2 * north - 0.5) + 0.2 * np.sin(7 * north + 5 * east)
    celsius = np.where(land > 0.6, np.nan, 27 * np.cos(north) ** 2 + patch + eddies + noise)
    xr.Dataset(
        {"sst": (("time", "lat", "lon"), celsius.astype(np.float32), {"units": "degC"})},
        {
            "time": xr.date_range("2020-01-01", periods=3),
            "lat": ("lat", lat, {"units": "degrees_north"}),
            "lon": ("lon", lon, {"units": "degrees_east"}),
        },
        {"source": "generated, not observed"},
    ).to_netcdf(path, engine="netcdf4")


def draw(fields: dict[str, xr.DataArray], picture: Path) -> None:
    """The first day, with the date line in the middle, where a seam would show."""
    figure = Figure(figsize=(11, 2.6), layout="constrained")
    panels = figure.subplots(1, len(fields), sharey=True)
    for panel, (title, field) in zip(panels, fields.items(), strict=True):
        day = field.isel(time=0).assign_coords(lon=field.lon % 360).sortby("lon")
        mesh = panel.pcolormesh(day.lon, day.lat, day, cmap="RdYlBu_r", vmin=-2, vmax=30)
        panel.set(title=title, facecolor="0.6", xticks=[0, 90, 180, 270, 360], xlabel="longitude")
    panels[0].set_ylabel("latitude")
    figure.colorbar(mesh, label="°C")
    figure.savefig(picture, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    generate_temperatures(folder / "generated_sst.nc")

    fine = xr.load_dataset(folder / "generated_sst.nc")
    coarse = pypool.xarray.coarsen(fine, lat=8, lon=8).mean()
    result = coarse.assign(smooth_sst=smooth(coarse.sst))
    result.to_netcdf(folder / "coarse_sst.nc")

    fields = {"generated, 0.25°": fine.sst, "coarsened to 2°": result.sst}
    draw(fields | {"smoothed": result.smooth_sst}, folder / "netcdf_smoothing.png")
    print(f"Wrote coarse_sst.nc and netcdf_smoothing.png to {folder}")


if __name__ == "__main__":
    main()
