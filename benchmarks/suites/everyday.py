"""Everyday work on pictures, rasters, volumes and tables, beside the fastest wheel for each job.

Each job is also timed on other sizes, channel counts and windows, which are its neighbours.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from harness.results import Result
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.array_inputs import Contenders, noise, opencv, with_gaps
from jobs.workloads import Array, Shape

import pypool

RGB_HD, RGBA_4K = (1080, 1920, 3), (2160, 3840, 4)


class Job(NamedTuple):
    """`contenders` takes the input and the `size`, which is mostly the side of a window."""

    contenders: Callable[[Array, int], Contenders]
    shape: Shape
    dtype: str
    size: int

    def __str__(self) -> str:
        name = self.contenders.__name__.strip("_").replace("_", " ")
        return f"{name} {self.size}, {'x'.join(map(str, self.shape))} {self.dtype}"


def _blur(x: Array, side: int) -> Contenders:
    ours = partial(pypool.avg_pool, x, side, 1, "same", pad_mode="reflect", dtype=x.dtype)
    return {"pypool": partial(ours, axes=(0, 1)), "OpenCV": partial(opencv().blur, x, (side, side))}


def _dilation(x: Array, side: int) -> Contenders:
    return {
        "pypool": partial(pypool.max_pool, x, side, 1, "same", axes=(0, 1)),
        "OpenCV": partial(opencv().dilate, x, np.ones((side, side), np.uint8)),
    }


def _median(x: Array, side: int) -> Contenders:
    ours = partial(pypool.median_pool, x, side, 1, "same", pad_mode="edge", method="lower")
    return {"pypool": partial(ours, axes=(0, 1)), "OpenCV": partial(opencv().medianBlur, x, side)}


def _resized(x: Array, height: int, width: int) -> Any:
    cv2 = opencv()
    return cv2.resize(x, (width, height), interpolation=cv2.INTER_AREA)


def _pyramid(x: Array, levels: int) -> Contenders:
    """Each contender makes all levels, and gives the first for the comparison."""

    def chained() -> Any:
        found = [x]
        for _ in range(levels):
            found.append(_resized(found[-1], len(found[-1]) // 2, found[-1].shape[1] // 2))
        return found[1]

    return {"pypool": lambda: pypool.pyramid(x, levels=levels, axes=(0, 1))[0], "OpenCV": chained}


def _resizing_to(x: Array, height: int) -> Contenders:
    width = height * x.shape[1] // x.shape[0]
    return {
        "pypool": partial(pypool.area_pool, x, (height, width), axes=(0, 1), dtype=x.dtype),
        "OpenCV": partial(_resized, x, height, width),
    }


def _block_mean(x: Array, side: int) -> Contenders:
    def by_rows() -> Any:
        rows = x.reshape(-1, side, x.shape[1]).sum(1)
        return rows.reshape(len(rows), -1, side).sum(2) / side**2

    return {
        "pypool": partial(pypool.avg_pool, x, side, dtype=x.dtype),
        "OpenCV": partial(_resized, x, len(x) // side, x.shape[1] // side),
        **({"NumPy": by_rows} if x.dtype.kind == "f" else {}),
    }


def _mode_of_11_classes(x: Array, side: int) -> Contenders:
    cv2, labels = opencv(), x % 11
    depth = cv2.CV_8U if side < 16 else cv2.CV_16U

    def box_sum_for_each_class() -> Any:
        modes, most = np.zeros_like(labels), 0
        for label in range(11):
            flags = (labels == label).view(np.uint8)
            count = cv2.boxFilter(flags, depth, (side, side), None, (-1, -1), False, 0)
            modes += (count > most) * (label - modes)
            most = np.maximum(most, count)
        return modes

    ours = partial(pypool.mode_pool, labels, side, 1, "same")
    return {"pypool": ours, "OpenCV": box_sum_for_each_class}


def _maximum_in_3d(x: Array, side: int) -> Contenders:
    cv2 = opencv()

    def two_passes() -> Any:
        planes = np.empty_like(x)
        for plane, result in zip(x, planes, strict=True):
            cv2.dilate(plane, np.ones((side, side), np.uint8), result)
        return cv2.dilate(planes.reshape(len(x), -1), np.ones((side, 1), np.uint8)).reshape(x.shape)

    return {"pypool": partial(pypool.max_pool, x, (side,) * 3, 1, "same"), "OpenCV": two_passes}


def _masked_maximum(x: Array, side: int) -> Contenders:
    cv2, box = opencv(), np.ones((side, side), np.uint8)
    masked = np.ma.array(x, mask=np.random.default_rng(1).random(x.shape) < 0.1)

    def cells_and_mask() -> Any:
        gaps = cv2.erode(masked.mask.view(np.uint8), box).view(bool)
        return np.ma.array(cv2.dilate(x * ~masked.mask, box), mask=gaps)

    return {"pypool": partial(pypool.max_pool, masked, side, 1, "same"), "OpenCV": cells_and_mask}


def _nanmax_over_time(x: Array, days: int) -> Contenders:
    x = with_gaps(x, 0.1)
    return {
        "pypool": partial(pypool.max_pool, x, days, axes=0, nan_policy="omit"),
        "NumPy": partial(np.fmax.reduce, x.reshape(-1, days, *x.shape[1:]), 1),
    }


def _rolling_maximum(x: Array, rows: int) -> Contenders:
    import bottleneck
    import polars

    table = polars.DataFrame(x)
    return {
        "pypool": partial(pypool.max_pool, x, rows, 1, "causal", axes=0, min_count=rows),
        "Polars": partial(table.select, polars.all().rolling_max(rows)),
        "bottleneck": partial(bottleneck.move_max, x, rows, axis=0),
    }


def _rolling_deviation(x: Array, rows: int) -> Contenders:
    """The table is in Fortran order, as pandas keeps it."""
    import bottleneck
    import numbagg

    x = np.asfortranarray(x)
    return {
        "pypool": partial(pypool.std_pool, x, rows, 1, "causal", axes=0, ddof=1),
        "numbagg": partial(numbagg.move_std, x, window=rows, min_count=2, axis=0),
        "bottleneck": partial(bottleneck.move_std, x, rows, min_count=2, ddof=1, axis=0),
    }


def _local_deviation(x: Array, side: int) -> Contenders:
    cv2 = opencv()
    depth = cv2.CV_32F if x.dtype == np.float32 else cv2.CV_64F

    def two_box_filters() -> Any:
        mean, squares = (box(x, depth, (side, side)) for box in (cv2.boxFilter, cv2.sqrBoxFilter))
        squares -= np.square(mean, out=mean)
        return np.sqrt(squares, out=squares)

    ours = partial(pypool.std_pool, x, side, 1, "same", pad_mode="reflect")
    return {"pypool": ours, "OpenCV": two_box_filters}


JOBS = [
    Job(_blur, RGB_HD, "uint8", 15),
    Job(_blur, RGB_HD, "uint8", 101),
    Job(_dilation, RGB_HD, "uint8", 15),
    Job(_median, RGB_HD, "uint8", 3),
    Job(_median, (1024, 1024), "float32", 3),
    Job(_pyramid, RGBA_4K, "uint8", 4),
    Job(_resizing_to, RGB_HD, "uint8", 2160),
    Job(_resizing_to, (1024, 1024), "float32", 2500),
    Job(_block_mean, (64, 64), "uint8", 2),
    Job(_blur, (64, 64), "float32", 5),
    Job(_block_mean, (4200, 4200), "float32", 100),
    Job(_mode_of_11_classes, (1024, 1024), "uint8", 15),
    Job(_maximum_in_3d, (64, 256, 256), "uint16", 3),
    Job(_masked_maximum, (2000, 2000), "uint16", 9),
    Job(_nanmax_over_time, (360, 180, 360), "float32", 30),
    Job(_rolling_maximum, (2520, 1000), "float64", 250),
    Job(_rolling_deviation, (250_000, 8), "float64", 10_000),
    Job(_local_deviation, (2048, 2048), "float32", 7),
    Job(_local_deviation, (2048, 2048), "uint16", 31),
]
NEIGHBOURS = [
    Job(_blur, (1500, 2100), "uint8", 5),
    Job(_blur, (720, 1280, 4), "uint8", 41),
    Job(_blur, (2000, 1500), "uint16", 25),
    Job(_dilation, (1500, 2100), "uint8", 31),
    Job(_dilation, (720, 1280, 4), "uint16", 9),
    Job(_median, (1500, 2100), "uint16", 3),
    Job(_pyramid, (1536, 2048, 3), "uint8", 5),
    Job(_pyramid, (2400, 3200), "float32", 3),
    Job(_resizing_to, (720, 1280, 4), "uint8", 1080),
    Job(_resizing_to, (600, 900), "uint16", 2000),
    Job(_block_mean, (128, 96), "float32", 2),
    Job(_blur, (96, 80, 3), "uint8", 3),
    Job(_block_mean, (3000, 5000), "float32", 40),
    Job(_mode_of_11_classes, (900, 1400), "uint8", 7),
    Job(_mode_of_11_classes, (900, 1400), "uint8", 41),
    Job(_maximum_in_3d, (100, 200, 300), "uint8", 5),
    Job(_masked_maximum, (1500, 1700), "float32", 5),
    Job(_nanmax_over_time, (364, 100, 300), "float64", 7),
    Job(_rolling_maximum, (20_000, 100), "float32", 60),
    Job(_rolling_deviation, (100_000, 30), "float64", 500),
    Job(_local_deviation, (1500, 2100), "uint8", 11),
    Job(_local_deviation, (1500, 2100), "float32", 21),
]


def run(options: Options) -> Result:
    result = Result()
    for name, jobs, caption in (
        ("everyday", JOBS, "Everyday jobs, in ms."),
        ("everyday-neighbours", NEIGHBOURS, "The same jobs on other sizes and types, in ms."),
    ):
        table = result.table(name, caption)
        for job in jobs:
            if options.wants_table(name) and options.wants(str(job)):
                table.rows[str(job)] = options.race(_checked_contenders(job, options))
    if options.wants_table("options"):
        _time_options(result, options)
    return result


def _checked_contenders(job: Job, options: Options) -> Contenders:
    """Peers may round an integer the other way, and some keep floating weights or running sums."""
    contenders = job.contenders(noise(job.shape, job.dtype), job.size)
    if not options.peers:
        return {"pypool": contenders["pypool"]}
    expected = np.asarray(contenders["pypool"]())
    is_rounded = job.contenders in (_blur, _pyramid, _resizing_to, _block_mean)
    tolerance = 1e-3 if expected.dtype.kind == "f" else int(is_rounded)
    for peer, call in contenders.items():
        require_agreement(f"{job}: {peer}", np.asarray(call()), expected, tolerance)
    return contenders


def _time_options(result: Result, options: Options) -> None:
    """One cell in twenty is missing. Means keep the input's type."""
    table = result.table("options", "Sliding windows, plain and with one option each, in ms.")
    sizes = ((64, 5), (1500, 3), (1500, 15))
    for name, dtype, (side, kernel) in product(("max", "avg", "std"), ("uint8", "float32"), sizes):
        row = f"{name} {kernel}, {side}x{side} {dtype}"
        if not options.wants(row):
            continue
        x = np.maximum(noise((side, side), dtype), 1 if dtype == "uint8" else 0.01)
        present = np.random.default_rng(1).random(x.shape) >= 0.05
        function = getattr(pypool, f"{name}_pool")
        pool = partial(function, kernel=kernel, stride=1, padding="same")
        if name == "avg":
            pool = partial(pool, dtype=dtype)
        marks = {"fill": 0} if dtype == "uint8" and name != "std" else {}
        calls: Contenders = {
            "plain": partial(pool, x),
            "pad_mode": partial(pool, x, pad_mode="reflect"),
            "min_count": partial(pool, x, min_count=kernel**2, **marks),
            "nodata": partial(pool, x * present, nodata=0),
            "where": partial(pool, x, where=present, **marks),
            "masked": partial(pool, np.ma.array(x, mask=~present)),
        }
        table.rows[row] = options.race(calls, Effort(rounds=3, pause=False))
