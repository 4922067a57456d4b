"""The ome-zarr package reads back the right levels, and the volume was never in memory."""

import re
import runpy

import dask.array as da
import numpy as np
import pytest
from documents import ROOT
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader


def blocks(volume, side):
    """The last axis has each block's voxels, masked beyond the volume."""
    counts = [-(-length // side) for length in volume.shape]
    padded = np.ma.masked_all([count * side for count in counts], volume.dtype)
    padded[tuple(map(slice, volume.shape))] = volume
    split = padded.reshape(counts[0], side, counts[1], side, counts[2], side)
    return split.transpose(0, 2, 4, 1, 3, 5).reshape(*counts, -1)


def smallest_mode(cells):
    labels = np.unique(cells.compressed())
    return labels[np.argmax([(cells == label).filled(False).sum(-1) for label in labels], 0)]


def test_a_volume_larger_than_the_memory_allowed(example, tmp_path):
    printed = example("ome_zarr_pyramid")
    image, _, labels = Reader(parse_url(tmp_path / "nuclei.ome.zarr"))()
    assert "100% Completed" in printed
    assert int(re.search(r"Peak memory: (\d+) MB", printed)[1]) <= 600 < image.data[0].nbytes / 1e6

    # The far corner, which has the partial blocks, and a border between chunks on each axis.
    def corner(levels, n):
        return levels[n][432 >> n :, 736 >> n :, 736 >> n :].compute()

    assert len(image.data) == len(labels.data) == 5
    assert len(np.unique(corner(labels.data, 4))) > 2
    voxels = corner(image.data, 0)
    for n in range(1, 5):
        means = np.floor(blocks(voxels, 2**n).mean(-1).data + 0.5).astype(np.uint16)
        np.testing.assert_array_equal(corner(image.data, n), means, strict=True)
        modes = smallest_mode(blocks(corner(labels.data, 0), 2**n))
        np.testing.assert_array_equal(corner(labels.data, n), modes, strict=True)

    for node in (image, labels):
        for n, (scale, translation) in enumerate(node.metadata["coordinateTransformations"]):
            centres = (0.25 * np.arange(2 * 2**n)).reshape(2, -1).mean(1)
            assert translation["translation"] == [centres[0]] * 3
            assert scale["scale"] == [centres[1] - centres[0]] * 3


@pytest.mark.filterwarnings("ignore:Call to deprecated class Scaler")  # within ome-zarr
@pytest.mark.parametrize("chunks", [(16, 500, 500), ((5, 27), (300, 700), (999, 1))], ids=str)
def test_nothing_is_lost_whatever_the_chunks(tmp_path, chunks):
    write_pyramid = runpy.run_path(ROOT / "examples/ome_zarr_pyramid.py")["write_pyramid"]
    ones = da.ones((32, 1000, 1000), chunks=chunks, dtype="u1")
    write_pyramid(ones, ones, tmp_path / "ones.ome.zarr")
    image, _, labels = Reader(parse_url(tmp_path / "ones.ome.zarr"))()
    assert all(level.all().compute() for level in (*image.data, *labels.data))


def test_it_fails_above_the_memory_allowed(python, tmp_path):
    script = ROOT / "examples/ome_zarr_pyramid.py"
    process = python(script, tmp_path, "--shape", 9, 9, 9, "--memory", 10, check=False)
    assert process.returncode == 1
    assert "more than the 10 MB allowed" in process.stderr
