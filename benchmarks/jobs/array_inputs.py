"""What the rows of array work share."""

from __future__ import annotations

from typing import Any

import numpy as np
from harness.suite import Options
from harness.timing import Call

import pypool
from jobs.workloads import Array, Shape, normal

Contenders = dict[str, Call]


def raster(side: int, options: Options) -> Array:
    return normal((side // 8 if options.smoke else side,) * 2)


def counts(shape: Shape, dtype: Any, options: Options) -> Array:
    """Unsigned integers over their type's whole range."""
    shape = tuple(n // 8 for n in shape) if options.smoke else shape
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def noise(shape: Shape, dtype: str) -> Array:
    """Noise over the whole range of an unsigned type, or from 0 to 1."""
    rng = np.random.default_rng(0)
    if dtype.startswith("float"):
        return rng.random(shape).astype(dtype)
    return rng.integers(0, np.iinfo(dtype).max, shape, np.dtype(dtype), endpoint=True)


def series(options: Options) -> Array:
    return np.random.default_rng(0).standard_normal(200_000 if options.smoke else 4_000_000)


def with_gaps(x: Array, share: float) -> Array:
    x[np.random.default_rng(1).random(x.shape, np.float32) < share] = np.nan
    return x


def opencv() -> Any:
    import cv2

    cv2.setNumThreads(pypool.get_num_threads())
    return cv2
