"""Pooling a Dask array, against dask.array.coarsen."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from harness.results import Result
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.workloads import normal

import pypool


def run(options: Options) -> Result:
    side, chunk = (256, 64) if options.smoke else (8192, 2048)
    result = Result()
    table = result.table(
        "dask",
        f"A {side} x {side} float32 Dask array, held in memory in {chunk} x {chunk} chunks, on the "
        "threaded scheduler. Building the graph and computing it, in ms. "
        "For the mean, 5% of the cells are NaN.",
    )
    values = normal((side, side))
    with_gaps = np.where(values > 1.645, np.nan, values)
    rows: dict[str, tuple[Any, int, Any, Callable[[Any], Any]]] = {
        "max 2x2": (values, 2, np.max, lambda x: pypool.max_pool(x, 2)),
        "nanmean 4x4": (
            with_gaps,
            4,
            np.nanmean,
            lambda x: pypool.avg_pool(x, 4, nan_policy="omit"),
        ),
    }
    for name, (data, kernel, reduction, pool) in rows.items():
        if options.wants(name):
            # Each chunk in memory of its own, as it is when read from a store.
            x = da.from_array(data, chunks=chunk, name=False).map_blocks(np.copy).persist()
            table.rows[name] = _race(options, name, x, kernel, reduction, pool)
    return result


def _race(
    options: Options, name: str, x: Any, kernel: int, reduction: Any, pool: Callable[[Any], Any]
) -> dict[str, float]:
    contenders = {"pypool": lambda: pool(x).compute()}
    if options.peers:
        contenders["coarsen"] = lambda: da.coarsen(reduction, x, {0: kernel, 1: kernel}).compute()
        require_agreement(name, contenders["pypool"](), contenders["coarsen"]())
    return options.race(contenders, Effort(rounds=3))
