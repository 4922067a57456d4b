"""Each overview cell is the mean of the source cells that its own transform puts it over."""

import numpy as np
import pytest
import rasterio


def check_overviews(source, folder):
    with rasterio.open(source) as raster:
        bands, profile = raster.read(masked=True), raster.profile
    rows, columns = np.indices(bands.shape[1:]).reshape(2, -1) + 0.5
    for side in (2, 4, 8, 16, 32):
        with rasterio.open(folder / f"overview_{side}.tif") as overview:
            level, placed = overview.read(masked=True), overview.profile
        for key in ("crs", "dtype", "nodata", "count"):
            np.testing.assert_equal(placed[key], profile[key])
        assert level.shape[1:] == tuple(-(-length // side) for length in bands.shape[1:])
        column, row = (~placed["transform"] @ profile["transform"]) @ (columns, rows)
        cell = np.ravel_multi_index(np.floor([row, column]).astype(int), level.shape[1:])
        for band, actual in zip(bands, level, strict=True):
            counts = np.bincount(cell, ~np.ma.getmaskarray(band).ravel())
            means = np.bincount(cell, band.filled(0).ravel())[counts > 0] / counts[counts > 0]
            np.testing.assert_array_equal(np.ma.getmaskarray(actual).ravel(), counts == 0)
            expected = means if band.dtype.kind == "f" else np.floor(means + 0.5)
            np.testing.assert_allclose(actual.compressed(), expected, 1e-6)
    return bands


def test_the_generated_island(example, tmp_path):
    example("geotiff_overviews")
    bands = check_overviews(tmp_path / "generated_island.tif", tmp_path)
    assert 0.2 < bands.mask.mean() < 0.8


@pytest.mark.parametrize(
    ("shape", "dtype", "nodata"), [((3, 64, 97), "uint8", 0), ((1, 9, 5), "float32", np.nan)]
)
def test_a_rotated_raster_of_ones_own(example, tmp_path, shape, dtype, nodata):
    rng = np.random.default_rng(0)
    bands = np.where(rng.random(shape) < 0.5, nodata, rng.integers(1, 256, shape)).astype(dtype)
    transform, source = rasterio.Affine(8, 3, 1000, 2, -9, 5000), tmp_path / "own.tif"
    with rasterio.open(
        source, "w", "GTiff", *shape[::-1], "EPSG:3857", transform, dtype, nodata
    ) as raster:
        raster.write(bands)
    example("geotiff_overviews", "--source", source)
    check_overviews(source, tmp_path)
