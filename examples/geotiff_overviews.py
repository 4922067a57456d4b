"""Write the overviews of a GeoTIFF that has a no-data value, each as a GeoTIFF, and draw them.

Without --source it uses a generated island. It needs rasterio, affine 3 and matplotlib.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import rasterio
from matplotlib.figure import Figure

import pypool

LEVELS = 5


def write_overviews(source: Path, folder: Path) -> list[Path]:
    with rasterio.open(source) as raster:
        bands, crs, transform, nodata = raster.read(), raster.crs, raster.transform, raster.nodata
    paths = []
    for n, level in enumerate(pypool.pyramid(bands, levels=LEVELS, axes=(1, 2), nodata=nodata), 1):
        count, height, width = level.shape
        # A cell spans exactly 2**n of the source's. The ratio of the sizes would misplace the
        # cells wherever a size is odd, since the last block is then a partial one.
        coarser = transform @ rasterio.Affine.scale(2**n)
        paths.append(folder / f"overview_{2**n}.tif")
        with rasterio.open(
            paths[-1], "w", "GTiff", width, height, count, crs, coarser, level.dtype, nodata
        ) as overview:
            overview.write(level)
    return paths


def generate_island(path: Path) -> None:
    """Made-up heights in metres, on 30 m cells. The sea has no data."""
    height, width, nodata = 601, 803, -32768
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    noise = np.fft.rfft2(np.random.default_rng(3).standard_normal((height, width)))
    hills = np.fft.irfft2(noise / (frequency + 0.004) ** 2, (height, width))
    from_centre = np.hypot(np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width))
    metres = 900 - 1200 * from_centre + 220 * hills / hills.std()
    transform = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, "EPSG:32626", transform, "int16", nodata
    ) as raster:
        raster.write(np.where(metres > 0, metres, nodata).astype(np.int16), 1)


def draw(paths: list[Path], picture: Path) -> None:
    figure = Figure(figsize=(10, 5.4), layout="constrained")
    for panel, path in zip(
        figure.subplots(2, 3, sharex=True, sharey=True).flat, paths, strict=True
    ):
        with rasterio.open(path) as raster:
            band, (left, bottom, right, top) = raster.read(1, masked=True), raster.bounds
        if path == paths[0]:
            low, high = band.min(), band.max()
        extent = left, right, bottom, top
        panel.imshow(band, vmin=low, vmax=high, extent=extent, interpolation="nearest")
        panel.set(title=f"{path.name}, {band.shape[0]} x {band.shape[1]}", xticks=[], yticks=[])
    figure.savefig(picture, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("--source", type=Path, help="a GeoTIFF of your own")
    arguments = parser.parse_args()
    folder, source = arguments.folder, arguments.source
    folder.mkdir(parents=True, exist_ok=True)
    if source is None:
        generate_island(source := folder / "generated_island.tif")
    overviews = write_overviews(source, folder)
    draw([source, *overviews], folder / "geotiff_overviews.png")
    print(f"Wrote {len(overviews)} overviews and geotiff_overviews.png to {folder}")


if __name__ == "__main__":
    main()
