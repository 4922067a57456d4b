"""Draw pooling jobs at random, from all that users may ask for."""

from __future__ import annotations

import math
import random
from typing import Any, NamedTuple

import numpy as np

from jobs.views import VIEWS, View
from jobs.workloads import Array, cells

_STATISTICS = ("max", "max", "min", "avg", "avg", "avg", "sum", "count", "std", "median", "mode")
_TYPES = (
    *("uint8", "uint8", "int8", "uint16", "uint16", "int16", "int32", "uint32", "int64"),
    *("float16", "float32", "float32", "float32", "float64", "float64"),
)
_WINDOWS = ((2, 2), (3, 3), (4, 4), (8, 8), (20, 20), (3, 2), (3, 1), (5, 1), (9, 1), (21, 1))
_DENSE = {
    "raster": View(np.asarray),
    "picture": View(np.asarray, (640, 3)),
    "volume": View(np.asarray, (100, 136), (0, 1, 2)),
    "planes": View(np.asarray, (28, 28), (1, 2)),
    "series": View(np.asarray, (), (0,)),
    "table": View(np.asarray, (30,), (0,)),
}
# Layouts whose views have other axes than their dense arrays, or that concern `out`, are left out.
_LAYOUTS = _DENSE | {n: v for n, v in VIEWS.items() if not (v.own_axes or v.arrange_out)}
NODATA = 0


class Job(NamedTuple):
    """Windows that overlap have "same" padding. Other windows have none."""

    interface: str
    statistic: str
    dtype: str
    layout: str
    kernel: int
    stride: int
    pad_mode: str | None
    missing: str | None  # "nan", "nodata", "where" or "min_count"

    def __str__(self) -> str:
        words = [self.interface, self.statistic, f"{self.kernel}/{self.stride}", self.dtype]
        return " ".join(filter(None, [*words, self.layout, self.pad_mode, self.missing]))

    @property
    def axes(self) -> tuple[int, ...]:
        return _LAYOUTS[self.layout].axes

    @property
    def overlaps(self) -> bool:
        return self.stride < self.kernel

    def neighbour(self) -> Job:
        """The same job on float32 cells, without an edge mode or missing cells."""
        return self._replace(dtype="float32", pad_mode=None, missing=None)

    def array(self, count: int, dense: bool = False) -> Array:
        """About `count` cells from 1 to 100, or in 11 classes. One in twenty may be missing."""
        view = _LAYOUTS[self.layout]
        scale = min(count / math.prod(view.inner) / 64, 1) ** (1 / (len(view.inner) + 1))
        inner = [n if n <= 30 else max(int(n * scale), 2 * self.kernel) for n in view.inner]
        shape = (max(count // math.prod(inner), 2 * self.kernel), *inner)
        x = cells(shape, "float32")
        x = (1 + (x // 9.1 if self.statistic == "mode" else x)).astype(self.dtype)
        if self.missing in ("nan", "nodata"):
            x[~_present(x.shape)] = np.nan if self.missing == "nan" else NODATA
        return x if dense else view.arrange(x)

    def arguments(self, x: Array) -> dict[str, Any]:
        """The keywords for pypool's own function. Means and medians keep the type of x."""
        arguments: dict[str, Any] = {"kernel": self.kernel, "stride": self.stride}
        arguments |= {"axes": self.axes, "padding": "same" if self.overlaps else 0}
        if self.pad_mode:
            arguments["pad_mode"] = self.pad_mode
        if self.statistic in ("avg", "median"):
            arguments["dtype"] = self.dtype
        if self.missing in ("where", "min_count") and self.statistic != "count":
            arguments["fill"] = 0
        by_kind: dict[str | None, dict[str, Any]] = {
            "nan": {"nan_policy": "omit"},
            "nodata": {"nodata": NODATA},
            "where": {"where": _present(x.shape)},
            "min_count": {"min_count": self.kernel ** len(self.axes)},
        }
        return arguments | by_kind.get(self.missing, {})


def _present(shape: tuple[int, ...]) -> Array:
    return np.resize(np.random.default_rng(1).random(100_019) >= 0.05, shape)


def draw(count: int, seed: int) -> list[Job]:
    """So many different jobs, each of which its interface can express."""
    rng = random.Random(seed)
    jobs: dict[Job, None] = {}
    while len(jobs) < count:
        interface = rng.choice(("NumPy", "NumPy", "NumPy", "xarray", "Dask", "PyTorch", "C"))
        while not _is_possible(job := _draw_one(rng, interface)):
            pass
        jobs[job] = None
    return list(jobs)


def _draw_one(rng: random.Random, interface: str) -> Job:
    return Job(
        interface,
        rng.choice(_STATISTICS),
        rng.choice(_TYPES),
        rng.choice(list(_DENSE if rng.random() < 0.7 else _LAYOUTS)),
        *rng.choice(_WINDOWS),
        rng.choice((None, None, None, "edge", "reflect", "wrap")),
        rng.choice((None, None, None, "nan", "nodata", "where", "min_count")),
    )


def _is_possible(job: Job) -> bool:
    is_plain, is_floating = not (job.pad_mode or job.missing), job.dtype.startswith("float")
    if (job.pad_mode and not job.overlaps) or (job.missing == "nan" and not is_floating):
        return False
    if job.statistic == "count" and job.missing in (None, "min_count"):
        return False
    if job.statistic in ("median", "mode") and job.kernel ** len(job.axes) > 500:
        return False  # these take seconds
    if job.interface == "PyTorch":
        is_layer = job.statistic in ("max", "avg") and job.layout in ("planes", "raster")
        return is_layer and is_plain and is_floating
    if job.interface == "xarray":
        has_method = job.stride in (1, job.kernel) and job.statistic != "mode"
        return has_method and not job.pad_mode and job.missing in (None, "nan")
    return job.interface != "C" or job.layout in _DENSE
