"""Write a 3-D image and its labels as an OME-Zarr pyramid, without holding them, and draw it.

The image, of nuclei, is generated chunk by chunk. It needs ome-zarr and matplotlib.
"""

from __future__ import annotations

import argparse
import resource
import sys
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.diagnostics.progress import ProgressBar
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr.writer import write_label_metadata, write_multiscales_metadata

import pypool

LEVELS = 4
CHUNKS = (64, 256, 256)  # multiples of 2**LEVELS, so that no block straddles two chunks
WORKERS = 2  # memory grows with the number of tasks that run at once
MICROMETRES = 0.25  # the side of a voxel
RADIUS = 40  # of a nucleus, in voxels


def write_pyramid(image: Any, labels: Any, path: Path) -> None:
    root = zarr.open_group(path, mode="w")
    # No two tasks may write to one chunk of a Zarr array, so the chunks must be of equal size.
    # That holds for the levels if it holds for their source.
    image, labels = image.rechunk(image.chunksize), labels.rechunk(labels.chunksize)
    images = [image, *pypool.pyramid(image, "avg", (2, 2, 2), levels=LEVELS)]
    # The mean of two labels would be a third, so take the commonest.
    masks = [labels, *pypool.pyramid(labels, "mode", (2, 2, 2), levels=LEVELS)]
    targets = create_levels(root, images) + create_levels(root.create_group("labels/nuclei"), masks)
    write_label_metadata(root["labels"], "nuclei", source={"image": "../../"})
    # One call for all the levels reads each chunk once.
    with ProgressBar(dt=0.5):
        da.store(images + masks, targets, lock=False, num_workers=WORKERS)


def create_levels(group: zarr.Group, levels: list[Any]) -> list[Any]:
    datasets = []
    for n in range(len(levels)):
        side = MICROMETRES * 2**n
        # Coordinates are those of voxels' centres, and a block's is not its first voxel's.
        placement = [
            {"type": "scale", "scale": [side] * 3},
            {"type": "translation", "translation": [(side - MICROMETRES) / 2] * 3},
        ]
        datasets.append({"path": str(n), "coordinateTransformations": placement})
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    write_multiscales_metadata(group, datasets, axes=axes)
    # Chunks halve with each level. Joining them into larger ones would hold many in memory.
    return [
        group.create_array(
            str(n), shape=x.shape, dtype=x.dtype, chunks=x.chunksize, dimension_names=list("zyx")
        )
        for n, x in enumerate(levels)
    ]


def generate_nuclei(shape: list[int]) -> tuple[Any, Any]:
    """A made-up image of balls that are brightest in the middle, and their labels. Both lazy."""
    centres = np.random.default_rng(0).integers(0, shape, (1 + np.prod(shape) // 120**3, 3))
    distance = np.linalg.norm(np.indices((2 * RADIUS,) * 3) - RADIUS, axis=0) / RADIUS

    def chunk(labelled: bool, block_info: Any) -> NDArray[Any]:
        start, stop = np.transpose(block_info[None]["array-location"])
        voxels = np.full(stop - start, 0 if labelled else 100, np.uint32 if labelled else np.uint16)
        for index in np.flatnonzero(
            ((centres + RADIUS > start) & (centres - RADIUS < stop)).all(1)
        ):
            corner = centres[index] - RADIUS
            low, high = np.maximum(corner, start), np.minimum(corner + 2 * RADIUS, stop)
            part = distance[tuple(map(slice, low - corner, high - corner))]
            ball = index + 1 if labelled else 4000 - 3000 * part**2
            target = voxels[tuple(map(slice, low - start, high - start))]
            np.copyto(target, ball, "unsafe", where=part < 1)
        return voxels

    chunks = da.core.normalize_chunks(CHUNKS, tuple(shape))
    image = da.map_blocks(chunk, False, chunks=chunks, meta=np.empty((0, 0, 0), np.uint16))
    labels = da.map_blocks(chunk, True, chunks=chunks, meta=np.empty((0, 0, 0), np.uint32))
    return image, labels


def draw(path: Path, picture: Path) -> None:
    """A plane of every other level, as the ome-zarr package reads it."""
    image, _, labels = Reader(parse_url(path))()
    figure = Figure(figsize=(9, 6.2), layout="constrained")
    panels = figure.subplots(2, 3, subplot_kw={"xticks": [], "yticks": []})
    for (above, below), n in zip(panels.T, range(0, LEVELS + 1, 2), strict=True):
        z = len(image.data[0]) // 2 >> n
        plane, mask = da.compute(image.data[n][z], labels.data[n][z], num_workers=WORKERS)
        above.imshow(plane, "gray", vmin=0, vmax=4000)
        above.set_title(f"level {n}: {image.data[n].shape}")
        colours = colormaps["tab20"](mask % 20, bytes=True)
        below.imshow(colours * (mask > 0)[..., None])
    panels[0, 0].set_ylabel("generated image: mean")
    panels[1, 0].set_ylabel("labels: mode")
    figure.savefig(picture, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("--shape", type=int, nargs=3, default=[500, 1001, 1001], help="z, y and x")
    parser.add_argument("--memory", type=int, default=600, help="fail above this many MB (600)")
    arguments = parser.parse_args()
    if min(arguments.shape) < 1:
        parser.error(f"--shape must be positive, not {arguments.shape}")

    image, labels = generate_nuclei(arguments.shape)
    print(f"Image: {image.nbytes / 1e6:.0f} MB. Labels: {labels.nbytes / 1e6:.0f} MB.")
    write_pyramid(image, labels, arguments.folder / "nuclei.ome.zarr")
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    print(f"Peak memory: {peak:.0f} MB.")
    if peak > arguments.memory:
        sys.exit(f"That is more than the {arguments.memory} MB allowed.")
    draw(arguments.folder / "nuclei.ome.zarr", arguments.folder / "ome_zarr_pyramid.png")
    print(f"Wrote nuclei.ome.zarr and ome_zarr_pyramid.png to {arguments.folder}")


if __name__ == "__main__":
    main()
