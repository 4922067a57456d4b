"""Time windows, bins and segments beside Polars, pandas, NumPy and PyTorch.

"pypool" includes making the Ranges, and "given Ranges" does not. "regular" is pypool on regular
windows of the same mean length.
"""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from harness.floor import Floor
from harness.results import Result
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.array_inputs import Contenders, noise
from jobs.peers import load_torch
from jobs.workloads import Array

import pypool

_BRIEFLY = Effort(rounds=3)
_POOLS: dict[str, Callable[..., Any]] = {
    "mean": pypool.avg_pool,
    "max": pypool.max_pool,
    "median": pypool.median_pool,
    "std": partial(pypool.std_pool, ddof=1),
}
_WORKLOAD = ("mean", "max", "median")

# The statistic, the number of readings, and the length of a window in seconds.
TRAILING = [(name, 10_000_000, 100) for name in _WORKLOAD]
TRAILING_NEIGHBOURS = [
    ("std", 3_000_000, 300),
    ("mean", 3_000_000, 5),
    ("mean", 3_000_000, 20_000),
    ("max", 200_000, 30),
    ("median", 1_000_000, 12),
    ("median", 1_000_000, 3000),
    ("mean", 5000, 60),
]
BINS = [(name, 10_000_000, 60) for name in _WORKLOAD]
BIN_NEIGHBOURS = [
    ("std", 3_000_000, 300),
    ("mean", 3_000_000, 6),
    ("max", 3_000_000, 3600),
    ("median", 3_000_000, 10),
    ("median", 3_000_000, 3600),
    ("mean", 5000, 60),
]
# The statistic, the number of segments, their mean length, and the number of channels.
SEGMENTS = [("mean", 2000, 50, 96), ("max", 2000, 50, 96)]
SEGMENT_NEIGHBOURS = [
    ("mean", 32, 25, 64),
    ("max", 128, 30, 300),
    ("mean", 50_000, 6, 32),
    ("max", 16, 4000, 128),
]


def _readings(count: int) -> tuple[Array, Array]:
    """Times in microseconds, at random and about a second apart, and a value for each."""
    gaps = np.random.default_rng(0).exponential(1e6, count)
    return np.cumsum(gaps.astype(np.int64) + 1).view("M8[us]"), noise((count,), "float64")


def _trailing(name: str, count: int, seconds: int) -> Contenders:
    import pandas as pd
    import polars as pl

    (times, x), pool = _readings(count), _POOLS[name]
    ranges = partial(pypool.Ranges.trailing, times, np.timedelta64(seconds, "s"))
    by_polars = getattr(pl.Series(x), f"rolling_{name}_by")
    rolling = partial(pd.Series(x, pd.DatetimeIndex(times)).rolling, f"{seconds}s")
    return {
        "pypool": lambda: pool(x, ranges()),
        "Polars": partial(by_polars, pl.Series(times).set_sorted(), f"{seconds}s"),
        "pandas": lambda: getattr(rolling(), name)(),
        "given Ranges": partial(pool, x, ranges()),
        "regular": partial(pool, x, seconds, 1, "causal"),
        "floor": Floor([([times, x], [np.empty_like(x)])]),
    }


def _bins(name: str, count: int, seconds: int) -> Contenders:
    """Each contender starts from the same labels."""
    import polars as pl

    (times, x), pool = _readings(count), _POOLS[name]
    labels = times.view(np.int64) // (seconds * 10**6)
    table = pl.DataFrame({"bin": labels, "x": x}).set_sorted("bin")
    statistic = getattr(pl.col("x"), name)()

    def by_numpy() -> Array:
        starts = np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1]]))
        if name == "max":
            return np.maximum.reduceat(x, starts)
        return np.asarray(np.add.reduceat(x, starts) / np.diff(starts, append=count))

    return {
        "pypool": lambda: pool(x, pypool.Ranges.from_labels(labels)),
        "Polars": lambda: table.group_by("bin", maintain_order=True).agg(statistic)["x"],
        **({"NumPy": by_numpy} if name in ("mean", "max") else {}),
        "given Ranges": partial(pool, x, pypool.Ranges.from_labels(labels)),
        "regular": partial(pool, x, seconds),
        "floor": Floor([([labels, x], [])]),
    }


def _segments(name: str, count: int, mean_length: int, channels: int) -> Contenders:
    """A step under autograd, with the gradient as its result."""
    torch, rng = load_torch(), np.random.default_rng(0)
    segment_pool = importlib.import_module("pypool.torch").segment_pool
    lengths = torch.from_numpy(rng.integers(1, 2 * mean_length, count))
    offsets = torch.cat([torch.zeros(1, dtype=torch.int64), lengths.cumsum(0)])
    cells = rng.standard_normal((int(offsets[-1]), channels), np.float32)
    x, dy = torch.from_numpy(cells).requires_grad_(), torch.ones(count, channels)
    rows, owners = torch.arange(len(x)), torch.repeat_interleave(lengths)
    reduction = {"mean": "mean", "max": "amax"}[name]
    forward = {
        "pypool": lambda: segment_pool(x, offsets, name),
        "PyTorch/segment_reduce": lambda: torch.segment_reduce(x, name, offsets=offsets),
        "PyTorch/embedding_bag": lambda: torch.nn.functional.embedding_bag(
            rows, x, offsets, mode=name, include_last_offset=True
        ),
        "PyTorch/index_reduce": lambda: dy.index_reduce(
            0, owners, x, reduction, include_self=False
        ),
    }
    layer = pypool.AvgPool if name == "mean" else pypool.MaxPool

    def step(call: Callable[[], Any]) -> Any:
        return torch.autograd.grad(call(), x, dy)[0]

    def layer_step(pool: Any) -> Any:
        return pool.backward(pool(cells))

    warnings.filterwarnings("ignore", "index_reduce")  # PyTorch says that it is in beta
    ranges = pypool.Ranges.from_offsets(offsets.numpy())
    return {
        **{contender: partial(step, call) for contender, call in forward.items()},
        "given Ranges": partial(layer_step, layer(ranges, axes=0)),
        "regular": partial(layer_step, layer(mean_length, axes=0)),
        "floor": Floor([([cells], []), ([], [np.empty_like(cells)])]),
    }


def _require_peers_agree(row: str, contenders: Contenders) -> None:
    expected = np.asarray(contenders["pypool"]())
    for name in contenders.keys() - {"pypool", "given Ranges", "regular", "floor"}:
        require_agreement(f"{row}: {name}", np.asarray(contenders[name]()), expected)


def run(options: Options) -> Result:
    result = Result()
    for name, caption, trailing, bins, segments in (
        ("ranges", "Irregular windows, in ms.", TRAILING, BINS, SEGMENTS),
        (
            "ranges-neighbours",
            "The same on other sizes, in ms.",
            TRAILING_NEIGHBOURS,
            BIN_NEIGHBOURS,
            SEGMENT_NEIGHBOURS,
        ),
    ):
        table = result.table(name, caption)
        rows: dict[str, Callable[[], Contenders]] = {}
        for kind, contenders_for, jobs in ("trailing", _trailing, trailing), ("bins", _bins, bins):
            for statistic, count, seconds in jobs:
                row = f"{statistic}, {kind} of {seconds} s, {count:,} readings"
                size = min(count, 50_000) if options.smoke else count
                rows[row] = partial(contenders_for, statistic, size, seconds)
        for job in segments:
            rows["{} step, {:,} segments of {} x {}".format(*job)] = partial(_segments, *job)
        for row, make in rows.items():
            if options.wants(row) and options.wants_table(name):
                contenders = make()
                _require_peers_agree(row, contenders)
                table.rows[row] = options.race(contenders, _BRIEFLY)
    return result
