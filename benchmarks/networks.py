"""Layers of well-known networks in both layouts, with a warm heap, beside peers and the floor."""

from __future__ import annotations

from itertools import product

import numpy as np
from layer_rows import ALL_LAYERS, PEERS, time_layers, warm_heap
from passes import Passes
from results import Result, Table
from suite import Options
from timing import Effort
from workloads import normal

from pypool import _core


def run(options: Options) -> Result:
    warm_heap()
    result = Result()
    _set_targets(result, time_layers(result, options, ALL_LAYERS, "", floors=True))
    if options.wants_table("half-types"):
        _time_half_types(result, options)
    return result


def _set_targets(result: Result, tables: dict[str, Table]) -> None:
    wide = _core.instruction_set() == "avx512"  # with which oneDNN is near the floor
    # Each mean is over the layers that its peer runs: oneDNN has no adaptive windows.
    means = {
        "Forward, NCHW": ("oneDNN", 1.05 if wide else 1.2),
        "Step, NCHW": ("oneDNN", 1.3 if wide else 1.6),
        "Step, NHWC": ("PyTorch", 3),
    }
    for title, table in tables.items():
        if title in means:
            peer, bound = means[title]
            speeds = table.run_by(peer).ratios(PEERS, "pypool")
            what = f"{title}: speed over the fastest peer's where {peer} runs"
            result.mean_at_least(what, speeds, bound)
        speeds = table.ratios(PEERS, "pypool")
        result.each_at_least(f"{title}: speed over the fastest peer's", speeds, 0.75, 1)
        over_floor, bound = table.ratios("with out=", "floor"), 1.8 if "Step" in title else 1.6
        result.mean_at_most(f"{title}, with out=: time over the floor", over_floor, bound)


def _time_half_types(result: Result, options: Options) -> None:
    from ml_dtypes import bfloat16

    table = result.table("half-types", "Forward alone and the step, NCHW, by type, in ms.")
    for workload in options.workloads(ALL_LAYERS):
        x, dy = normal(workload.shape), normal(workload.output_shape, seed=1)
        calls = {}
        for dtype in map(np.dtype, (np.float32, np.float16, bfloat16)):
            passes = Passes(workload, x.astype(dtype))
            calls[f"forward {dtype.name}"] = passes.forward()
            calls[f"step {dtype.name}"] = passes.step(dy.astype(dtype))
        table.rows[workload.name] = options.race(calls, Effort(rounds=3, pause=False))
    for kind, name in product(("forward", "step"), ("float16", "bfloat16")):
        ratios = table.ratios(f"{kind} {name}", f"{kind} float32")
        result.mean_at_most(f"{kind.capitalize()}, {name}: time over float32's", ratios, 1)
