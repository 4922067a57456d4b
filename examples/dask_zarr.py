"""Pool a Zarr array that need not fit in memory: python examples/dask_zarr.py

It writes 8 GB to a temporary folder, pools them into a second array, and deletes both.
"""

from __future__ import annotations

import argparse
import math
import resource
import sys
import tempfile
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import zarr
from dask.diagnostics.progress import ProgressBar

import pypool

WORKERS = 2  # memory grows with the number of tasks that run at once


def store(array: Any, path: Path) -> Any:
    target: Any = zarr.create_array(
        path, shape=array.shape, chunks=array.chunksize, dtype=array.dtype, compressors=None
    )
    with ProgressBar(dt=1), dask.config.set(num_workers=WORKERS):
        da.store(array, target, lock=False)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=8, help="size of the raster (8)")
    parser.add_argument("--folder", type=Path, help="where to write; it must be on a disk")
    arguments = parser.parse_args()
    if not 1e-6 <= arguments.gigabytes <= 1e6:
        parser.error(f"--gigabytes must be between 1e-6 and 1e6, not {arguments.gigabytes}")
    side = math.ceil(math.sqrt(arguments.gigabytes * 1e9 / 4))

    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        noise = da.random.default_rng(0).random((side, side), np.float32, chunks=2048)
        print(f"Writing a {side} x {side} raster of {noise.nbytes / 1e9:.2f} GB")
        raster = store(noise, Path(folder, "raster.zarr"))

        print("Pooling it")
        lazy = pypool.max_pool(da.from_zarr(raster), 4, ceil_mode=True)
        pooled = store(lazy, Path(folder, "pooled.zarr"))

        in_memory = pypool.max_pool(raster[:2400, :2400], 4, ceil_mode=True)
        np.testing.assert_array_equal(pooled[:600, :600], in_memory)
        print(f"The result has shape {pooled.shape}, and its corner is the in-memory result's")

    unit = 1 if sys.platform == "darwin" else 1024
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
