"""Write the overviews of a GeoTIFF that has gaps, each as a GeoTIFF, and draw them.

Without --source it uses a generated island. It needs rasterio, affine 3 and matplotlib.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from matplotlib.figure import Figure
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags

import pypool

LEVELS = 5


def write_overviews(source: Path, folder: Path) -> list[Path]:
    paths = []
    with rasterio.open(source) as raster:
        for n, (bands, coverage) in enumerate(pool_levels(raster), 1):
            paths.append(folder / f"overview_{2**n}.tif")
            write_overview(paths[-1], raster, 2**n, bands, coverage)
    return paths


def pool_levels(raster: rasterio.DatasetReader) -> list[tuple[NDArray[Any], NDArray[Any] | None]]:
    """Each level's bands and, if the raster has a mask or an alpha band, its pixels with data."""
    bands, nodata = raster.read(), raster.nodata
    # The mean of two entries of a palette would be a third colour, so take the commonest.
    op = "mode" if ColorInterp.palette in raster.colorinterp else "avg"
    pyramid = partial(pypool.pyramid, levels=LEVELS, axes=(-2, -1))
    alpha = [n for n, kind in enumerate(raster.colorinterp) if kind == ColorInterp.alpha]
    if not (alpha or has_mask_band(raster)):
        return [(level, None) for level in pyramid(bands, op, nodata=nodata)]

    visible = (bands[alpha] > 0).all(axis=0)
    if has_mask_band(raster):
        visible &= raster.dataset_mask() > 0
    levels = pyramid(bands, op, nodata=nodata, where=visible, fill=nodata or 0)
    coverages = pyramid(visible, "max")
    for level, opacity, coverage in zip(levels, pyramid(bands[alpha]), coverages, strict=True):
        # Transparent pixels count towards the opacity, but must not round a visible one away.
        level[alpha] = np.where(coverage & (opacity == 0), 1, opacity)
    return list(zip(levels, coverages, strict=True))


def has_mask_band(raster: rasterio.DatasetReader) -> bool:
    flags = raster.mask_flag_enums[0]
    return MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags


def write_overview(
    path: Path,
    raster: rasterio.DatasetReader,
    side: int,
    bands: NDArray[Any],
    coverage: NDArray[Any] | None,
) -> None:
    """Write a level, with all that the raster says about the meaning of its values."""
    count, height, width = bands.shape
    # A cell spans exactly `side` of the source's. The ratio of the sizes would misplace the cells
    # wherever a size is odd, since the last block is then a partial one.
    coarser = raster.transform @ rasterio.Affine.scale(side)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, raster.crs, coarser, bands.dtype, raster.nodata
    ) as overview:
        for name in ("colorinterp", "scales", "offsets", "units", "descriptions"):
            setattr(overview, name, getattr(raster, name))
        if ColorInterp.palette in raster.colorinterp:
            overview.write_colormap(1, raster.colormap(1))
        overview.write(bands)
        if has_mask_band(raster):
            overview.write_mask(coverage)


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
