"""Filters of a raster on CUDA, beside those of CuPy's ``cupyx.scipy.ndimage``."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from harness.results import Result, Row
from harness.suite import Options
from jobs.workloads import cells
from torch.utils import dlpack

import pypool
from cuda_suites.cuda_card import Call, add_row, device_times, least_bytes, on_card

_CUPYS = {"max": "maximum_filter", "avg": "uniform_filter", "median": "median_filter"}
# A statistic, the side of its box or a disk's radius or a Gaussian's sigma, and a type.
_FILTERS = (
    *product(["max", "avg"], [3, 15, 63], ["float32"]),
    *product(["max", "avg"], [10], ["float64"]),
    *product(["max"], [3, 21], ["uint8"]),
    *product(["median"], [3, 5, 9, 15], ["float32"]),
    *product(["median"], [3, 11], ["uint8"]),
    *product(["disk max"], [3, 10], ["float32"]),
    *product(["gaussian"], [1, 2, 5], ["float32"]),
    *product(["rolling max", "rolling avg"], [100, 1000], ["float32"]),
)
_LEAST_SIDE = 64
_SIDE_OF_SLOW_JOBS = 2048  # where arithmetic sets the pace, so that the cache makes no difference


def run(options: Options) -> Result:
    with on_card() as result:
        table = result.table(
            "cuda-filters",
            "Filters of a square raster with mirrored edges, in ms. The number is the side of a "
            "box, the radius of a disk or the sigma of a Gaussian. A rolling statistic takes the "
            "raster's cells as one series.",
        )
        for op, size, dtype in _FILTERS:
            measure = partial(_row, options, op, size, dtype)
            add_row(options, result, table, f"{op} {size} {dtype}", measure)
    return result


def _row(options: Options, op: str, size: int, dtype: str) -> Row:
    side = max(_LEAST_SIDE, math.isqrt(least_bytes(options) // np.dtype(dtype).itemsize))
    if op == "median" and size > 5:
        side = min(side, _SIDE_OF_SLOW_JOBS)
    shape = (side * side,) if op.startswith("rolling") else (side, side)
    x = importlib.import_module("cupy").asarray(cells(shape, dtype))
    ours, theirs = _contenders(x, op.removeprefix("rolling "), size)
    results = (dlpack.from_dlpack(call()).float() for call in (ours, theirs))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    return {"side": side, **device_times(options, {"pypool": ours, "CuPy": theirs})}


def _contenders(x: Any, op: str, size: int) -> tuple[Call, Call]:
    ndimage = importlib.import_module("cupyx.scipy.ndimage")
    function: Callable[..., Any]
    kernel: object
    if op == "gaussian":
        function, kernel = pypool.avg_pool, (pypool.gaussian(size),) * 2
        theirs = partial(ndimage.gaussian_filter, x, size)
    elif op == "disk max":
        function, kernel = pypool.max_pool, pypool.disk(size)
        footprint = importlib.import_module("cupy").asarray(kernel)
        theirs = partial(ndimage.maximum_filter, x, footprint=footprint)
    else:
        function, kernel = getattr(pypool, f"{op}_pool"), size
        theirs = partial(getattr(ndimage, _CUPYS[op]), x, size)
    # Of an even box, CuPy has the odd cell before the centre.
    ours = partial(function, x, kernel, 1, "same_lower", pad_mode="symmetric")
    return ours, partial(theirs, mode="reflect")
