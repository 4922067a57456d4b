"""Filters of a raster on CUDA, beside those of CuPy's ``cupyx.scipy.ndimage``."""

from __future__ import annotations

import importlib
import math
from functools import partial
from itertools import product

import numpy as np
from harness.results import Result, Row
from harness.suite import Options, require_agreement
from jobs.workloads import cells

import pypool
from cuda_suites.cuda_card import add_row, device_times, least_bytes, on_card

_CUPYS = {"max": "maximum_filter", "avg": "uniform_filter", "median": "median_filter"}
_FILTERS = (
    *product(["max", "avg"], [3, 15, 63], ["float32"]),
    *product(["median"], [3, 5, 9], ["float32"]),
    *product(["max", "median"], [3], ["uint8"]),
)
_LEAST_SIDE = 64


def run(options: Options) -> Result:
    with on_card() as result:
        table = result.table(
            "cuda-filters", "Square filters of a square raster with mirrored edges, in ms."
        )
        for op, size, dtype in _FILTERS:
            measure = partial(_row, options, op, size, dtype)
            add_row(options, result, table, f"{op} {size} {dtype}", measure)
    return result


def _row(options: Options, op: str, size: int, dtype: str) -> Row:
    cupy, ndimage = map(importlib.import_module, ["cupy", "cupyx.scipy.ndimage"])
    side = max(_LEAST_SIDE, math.isqrt(least_bytes(options) // np.dtype(dtype).itemsize))
    x = cupy.asarray(cells((side, side), dtype))
    ours = partial(getattr(pypool, f"{op}_pool"), x, size, 1, "same", pad_mode="symmetric")
    theirs = partial(getattr(ndimage, _CUPYS[op]), x, size, mode="reflect")
    require_agreement(f"{op} {size}", ours().get(), theirs().get(), 1e-4)
    return {"side": side, **device_times(options, {"pypool": ours, "CuPy": theirs})}
