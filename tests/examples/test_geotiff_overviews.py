"""Each overview cell is the mean of the source cells that its own transform puts it over."""

import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp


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


def overview_of(example, folder, bands, prepare, **profile):
    """The first overview of a raster, to which `prepare` has added something."""
    source, transform = folder / "own.tif", rasterio.Affine(10, 0, 0, 0, -10, 0)
    bands = np.tile(np.uint8(bands), (1, 8, 4))
    with rasterio.open(
        source, "w", "GTiff", *bands.shape[::-1], "EPSG:3857", transform, "uint8", **profile
    ) as raster:
        prepare(raster)
        raster.write(bands)
    example("geotiff_overviews", "--source", source)
    return rasterio.open(folder / "overview_2.tif")


ROW = [200, 0, 0, 0, 10, 30]  # the three zeros are hidden


def test_a_scale_an_offset_and_a_mask_band(example, tmp_path):
    def prepare(raster):
        raster.scales, raster.offsets, raster.units = [0.5], [100], ["m"]
        raster.write_mask(np.tile(np.array(ROW) > 0, (8, 4)))

    with overview_of(example, tmp_path, [[ROW]], prepare) as overview:
        assert (overview.scales, overview.offsets, overview.units) == ((0.5,), (100,), ("m",))
        assert overview.read(1, masked=True)[0, :3].tolist() == [200, None, 20]


def test_an_alpha_band(example, tmp_path):
    bands = [[ROW], [ROW], [ROW], [[255, 0, 0, 0, 255, 255]]]
    with overview_of(example, tmp_path, bands, id, photometric="RGB", alpha="YES") as overview:
        assert overview.colorinterp[3] == ColorInterp.alpha
        assert overview.read(1, masked=True)[0, :3].tolist() == [200, None, 20]
        assert overview.read(4)[0, :3].tolist() == [128, 0, 255]


def test_a_palette(example, tmp_path):
    colours = {10: (255, 0, 0, 255), 30: (0, 0, 255, 255)}
    with overview_of(
        example, tmp_path, [[ROW]], lambda r: r.write_colormap(1, colours)
    ) as overview:
        assert overview.read(1)[0, :3].tolist() == [0, 0, 10]
        assert overview.colormap(1)[10] == colours[10]
