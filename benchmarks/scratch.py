"""The memory that a step needs beyond its results and its mask."""

from __future__ import annotations

import math
from functools import partial

from footprint import peak_bytes
from passes import Passes
from results import Result
from suite import Options
from timing import Call
from workloads import LAYOUTS, NETWORK_LAYERS, Layout, Workload, ones

import pypool

_RASTERS = (
    Workload("raster", "max", (1, 1, 4096, 4096), 3, 2, 1),
    Workload("wide-max", "max", (1, 1, 1024, 1024), 15, 1, 7),
    Workload("wide-avg", "avg", (1, 1, 1024, 1024), 31, 1, 15),
)
_FEW_ROWS = 8
_SMALL_PLANE_KIB = 256


def run(options: Options) -> Result:
    result = Result()
    table = result.table(
        "scratch", "Memory of a first step beyond its results and mask, for each thread, in KiB."
    )
    shares = {}
    for workload in options.workloads((*NETWORK_LAYERS, *_RASTERS)):
        row = table.rows[workload.name] = {"input": 4 * math.prod(workload.shape) / 1024}
        channels, width = workload.shape[1], workload.shape[-1]
        mask_bytes = math.prod(workload.output_shape) if workload.op == "max" else 0
        for layout in LAYOUTS if channels > 1 else LAYOUTS[:1]:
            spare = peak_bytes(partial(_step, workload, layout)) - mask_bytes
            row[layout] = spare / pypool.get_num_threads() / 1024
            row_kib = 4 * width * (channels if layout == "NHWC" else 1) / 1024
            allowance = max(_FEW_ROWS * row_kib, _SMALL_PLANE_KIB)
            shares[f"{workload.name}, {layout}"] = row[layout] / allowance
    what = f"Scratch for each thread, over {_FEW_ROWS} rows or a plane of {_SMALL_PLANE_KIB} KiB"
    result.each_at_most(what, shares, 1)
    return result


def _step(workload: Workload, layout: Layout) -> Call:
    x, dx = (ones(workload.shape, layout) for _ in range(2))
    y, dy = (ones(workload.output_shape, layout) for _ in range(2))
    return Passes(workload, x).step(dy, y, dx)
