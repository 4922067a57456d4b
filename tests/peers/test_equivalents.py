"""Evaluate both calls of each row of docs/equivalents.md, and check the difference that it names.

Every row runs on sizes that its blocks divide, and on sizes that leave partial blocks.
"""

import re
from typing import NamedTuple

import bottleneck
import cv2
import numpy as np
import pandas as pd
import pytest
import rasterio
import tinybrain
import xarray as xr
from astropy.convolution import Gaussian2DKernel, convolve
from documents import ROOT
from scipy import ndimage
from skimage.measure import block_reduce
from skimage.morphology import white_tophat

import pypool
import pypool.xarray

EVEN, ODD = (48, 96), (45, 91)
NODATA = -9999
THEIR_NAMES = vars(tinybrain) | {
    "block_reduce": block_reduce,
    "bn": bottleneck,
    "convolve": convolve,
    "cv2": cv2,
    "disk": pypool.disk,
    "Gaussian2DKernel": Gaussian2DKernel,
    "ndimage": ndimage,
    "pd": pd,
    "Resampling": rasterio.enums.Resampling,
    "white_tophat": white_tophat,
}
OUR_NAMES = vars(pypool) | vars(pypool.xarray)


def inputs(shape):
    rng = np.random.default_rng(0)

    def with_gaps(x, gap=np.nan):
        x = np.where(rng.random(x.shape) < 0.1, gap, x)
        x[12:24] = gap  # so that some windows are empty
        return x

    gaps = with_gaps(rng.standard_normal(shape))
    coordinates = {"lat": np.linspace(-80, 80, shape[0]), "lon": np.arange(shape[1]) * 2.0}
    return {
        "x": rng.standard_normal(shape),
        "gaps": gaps,
        "rgb": rng.integers(0, 256, (*shape, 3), np.uint8),
        "series": with_gaps(rng.standard_normal(5 * shape[1])),
        "field": xr.DataArray(gaps, coordinates, name="sst", attrs={"units": "K"}),
        "dem": with_gaps(rng.integers(-400, 3000, shape, np.int16), NODATA),
        "classes": with_gaps(rng.integers(0, 5, shape, np.int16), NODATA),
        "volume": rng.integers(0, 2**16, (*shape, 16), np.uint16),
        "labels": rng.integers(2**60, 2**60 + 4, (*shape, 16), np.uint64),
        "alpha": rng.integers(0, 256, (*shape, 1), np.uint8),
    }


class Row(NamedTuple):
    their_call: str
    our_call: str
    difference: str

    def theirs(self, arrays):
        bands = np.stack([arrays["dem"], arrays["classes"]])
        place = {"transform": rasterio.Affine.scale(2, -2), "dtype": bands.dtype, "nodata": NODATA}
        with rasterio.MemoryFile() as file:
            with file.open("GTiff", *bands.shape[::-1], **place) as raster:
                raster.write(bands)
            with file.open() as raster:
                return eval(self.their_call, THEIR_NAMES | arrays | {"np": np, "raster": raster})

    def ours(self, arrays):
        return eval(self.our_call, OUR_NAMES | arrays | {"np": np})

    def assert_agrees(self, *shapes):
        for shape in shapes:
            assert_same(self.ours(inputs(shape)), self.theirs(inputs(shape)))


def rows():
    page = (ROOT / "docs/equivalents.md").read_text(encoding="utf-8")
    lines = re.search(r"^\| library .*\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)[1].splitlines()
    return [Row(*(cell.strip(" `") for cell in line.split("|")[2:-1])) for line in lines]


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, list):
        for levels in zip(ours, theirs, strict=True):
            assert_same(*levels)
    elif isinstance(ours, xr.DataArray):
        assert_same(ours.values, theirs.values)
        xr.testing.assert_identical(ours, theirs.copy(data=ours.values))
    else:
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 0, 1e-6)  # OpenCV's weights are float32
        else:
            np.testing.assert_array_equal(ours, theirs)


def with_one_cell(name, value):
    arrays = inputs(EVEN)
    arrays[name][(40,) * arrays[name].ndim] = value
    return arrays


def none(row):
    row.assert_agrees(EVEN, ODD)


def zeros_in_partial_blocks(row):
    row.assert_agrees(EVEN)
    arrays = inputs(ODD)
    assert_same(row.ours({"x": np.pad(arrays["x"], (0, 1))}), row.theirs(arrays))
    assert not np.allclose(row.ours(arrays), row.theirs(arrays))


def slivers_dropped(row):
    row.assert_agrees(EVEN, ODD)
    wide = Row(*(call.replace("30", "3001") for call in row))
    x = np.zeros((20, 4096))
    [output] = [i for i in range(3001) if i * 4096 % 3001 == 3000]
    x[:, output * 4096 // 3001] = 1  # the cell of which that output has 1/3001
    assert wide.ours({"x": x})[0, output] > 0 == wide.theirs(inputs(EVEN) | {"x": x})[0, output]


def halves_rounded_down(row):
    unrounded = row._replace(our_call=re.sub(r"dtype=np\.\w+", "dtype=float", row.our_call))
    lower = 0
    for arrays in map(inputs, (EVEN, ODD)):
        ours, theirs, means = row.ours(arrays), row.theirs(arrays), unrounded.ours(arrays)
        down = (abs(means % 1 - 0.5) < 1e-3) & (theirs < means)
        assert_same(ours, np.where(down, ours, theirs))
        lower += np.count_nonzero(ours != theirs)
    assert lower


def nan_spreads(row):
    row.assert_agrees(EVEN, ODD)
    arrays = with_one_cell("x", np.nan)
    assert np.isnan(row.ours(arrays)).sum() == 5 * 5 < np.isnan(row.theirs(arrays)).sum()


def nan_passed_over(row):
    row.assert_agrees(EVEN, ODD)
    arrays = with_one_cell("x", np.nan)
    assert np.any(np.isnan(row.ours(arrays)) & ~np.isnan(row.theirs(arrays)))


def huge_value_lingers(row):
    row.assert_agrees(EVEN, ODD)
    arrays, expected = with_one_cell("series", 1e20), row.theirs(inputs(EVEN))[50:]
    assert_same(row.ours(arrays)[50:], expected)
    assert not np.allclose(row.theirs(arrays)[50:], expected, 0, 1e-3, equal_nan=True)


def infinity_is_a_gap(row):
    row.assert_agrees(EVEN, ODD)
    arrays = with_one_cell("series", np.inf)
    assert_same(row.ours(with_one_cell("series", np.nan)), row.theirs(arrays))
    assert not np.allclose(row.ours(arrays), row.theirs(arrays), equal_nan=True)


def blocks_stretched(row):
    ours, theirs = row.ours(inputs(EVEN)), row.theirs(inputs(EVEN))
    empty = ours == NODATA
    assert_same(ours[~empty], theirs[~empty])
    if rasterio.__gdal_version__.startswith("3.10."):
        assert set(theirs[empty]) == {0}
    arrays = inputs(ODD)
    arrays["classes"][:] = NODATA
    arrays["classes"][-1, -1] = 3  # beyond the last whole block
    assert (row.ours(arrays)[-1, -1], row.theirs(arrays)[-1, -1]) == (NODATA, 3)


def rounded_down_and_uneven(row):
    def floors(volume):
        return [level.astype(volume.dtype) for level in row.ours({"volume": volume.astype(float)})]

    arrays = inputs(EVEN)
    assert_same(floors(arrays["volume"]), row.theirs(arrays))
    for ours, theirs in zip(row.ours(arrays), row.theirs(arrays), strict=True):
        assert ours.dtype == theirs.dtype and set(np.unique(ours - theirs)) == {0, 1}
    arrays = inputs(ODD)
    ours, theirs = floors(arrays["volume"])[-1], row.theirs(arrays)[-1]
    assert_same(ours[:-1, :-1], theirs[:-1, :-1])
    assert not np.allclose(ours, theirs, 0, 1)


def odd_sizes_refused(row):
    row.assert_agrees(EVEN)
    assert row.ours(inputs(ODD))[-1].shape == (6, 12, 16)
    with pytest.raises(ValueError):
        row.theirs(inputs(ODD))


def other_ties(row):
    for arrays in map(inputs, (EVEN, ODD)):
        [ours], [theirs] = row.ours(arrays), row.theirs(arrays)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.any(ours != theirs)
        for index in np.argwhere(ours != theirs):
            block = arrays["labels"][tuple(map(slice, 2 * index, 2 * index + 2))]
            assert np.sum(block == ours[tuple(index)]) == np.sum(block == theirs[tuple(index)])


DIFFERENCES = {
    "": none,
    "It fills partial blocks with zeros.": zeros_in_partial_blocks,
    "It drops any part of a cell that is under a thousandth of it.": slivers_dropped,
    "It may round a half down.": halves_rounded_down,
    "Its running sum carries a NaN beyond its windows.": nan_spreads,
    "It may pass over a NaN.": nan_passed_over,
    "A huge value spoils its later windows.": huge_value_lingers,
    "It takes an infinity for a gap.": infinity_is_a_gap,
    "It stretches blocks to fit the size. "
    "In 3.10, an empty int16 block gives 0 if no-data is negative.": blocks_stretched,
    "It rounds down, and weighs the cells of a partial block unevenly.": rounded_down_and_uneven,
    "It refuses odd sizes.": odd_sizes_refused,
    "It breaks ties in another way.": other_ties,
}


@pytest.mark.filterwarnings("ignore:Mean of empty slice")  # NumPy's, under block_reduce
@pytest.mark.filterwarnings("ignore::DeprecationWarning:tinybrain")
@pytest.mark.parametrize("row", rows(), ids=lambda row: row.their_call)
def test_row(row):
    DIFFERENCES[row.difference](row)


def test_each_difference_is_in_the_table():
    assert {row.difference for row in rows()} == set(DIFFERENCES)
