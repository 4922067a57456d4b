"""Disks, Gaussians and large medians beside OpenCV, and what the weights of cells cost."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from harness.results import Result
from harness.suite import Options, require_all_agree
from harness.timing import Effort
from jobs.array_inputs import Contenders, noise, opencv
from jobs.workloads import Array, Shape

import pypool

SQUARE, RGB_HD = (1024, 1024), (1080, 1920, 3)
_BRIEFLY = Effort(rounds=3, pause=False)


def _disk_maximum(x: Array, radius: int) -> Contenders:
    disk = pypool.disk(radius)
    return {
        "pypool": partial(pypool.max_pool, x, disk, padding="same", axes=(0, 1)),
        "OpenCV": partial(opencv().dilate, x, disk.astype(np.uint8)),
    }


def _disk_mean(x: Array, radius: int) -> Contenders:
    disk = pypool.disk(radius)
    return {
        "pypool": _smoothing(x, disk),
        "OpenCV": partial(opencv().filter2D, x, -1, (disk / disk.sum()).astype(np.float32)),
    }


def _gaussian(x: Array, sigma: int) -> Contenders:
    weights = pypool.gaussian(sigma)
    return {
        "pypool": _smoothing(x, weights),
        "OpenCV": partial(opencv().GaussianBlur, x, (len(weights),) * 2, sigma),
    }


def _smoothing(x: Array, kernel: Array | pypool.Weights) -> Callable[[], Array]:
    """A mean with OpenCV's default border, in the type of x."""
    mean = partial(pypool.avg_pool, x, kernel, padding="same", pad_mode="reflect")
    return partial(mean, axes=(0, 1), dtype=x.dtype)


Filter = tuple[Callable[[Array, int], Contenders], Shape, str, int]
FILTERS: list[Filter] = [
    *[(_disk_maximum, SQUARE, "float32", radius) for radius in (3, 10, 30)],
    *[(_disk_mean, SQUARE, "float32", radius) for radius in (3, 10, 30)],
    *[(_gaussian, (2048, 2048), "float32", sigma) for sigma in (2, 10)],
    (_gaussian, RGB_HD, "uint8", 2),
]
NEIGHBOURS: list[Filter] = [
    (_disk_maximum, RGB_HD, "uint8", 2),
    (_disk_maximum, (1500, 1100), "uint16", 7),
    (_disk_maximum, (300, 400), "uint8", 15),
    (_disk_maximum, (1500, 1100), "float64", 50),
    (_disk_mean, RGB_HD, "uint8", 2),
    (_disk_mean, (1500, 1100), "uint16", 7),
    (_disk_mean, (300, 400), "float64", 15),
    (_disk_mean, (1500, 1100), "float32", 50),
    (_gaussian, (1500, 1100), "uint16", 1),
    (_gaussian, (300, 400), "float32", 3),
    (_gaussian, (1500, 1100), "float64", 5),
    (_gaussian, (720, 1280, 4), "uint8", 6),
    (_gaussian, (1500, 1100), "float32", 25),
]


def _picture(kind: str) -> Array:
    """Cells from 0 to 1. A scene has detail at all scales, sharp outlines and some noise."""
    rng = np.random.default_rng(0)
    down, across = np.indices(SQUARE) / len(SQUARE) / SQUARE[0]
    if kind == "scene":
        frequencies = np.hypot(*np.ix_(*[np.fft.fftfreq(side) for side in SQUARE]))
        clouds = np.fft.ifft2(np.fft.fft2(rng.normal(size=SQUARE)) / (frequencies + 1e-3) ** 1.5)
        scene = clouds.real / clouds.real.std()
        scene += 2 * (scene > 0.5) + rng.normal(0, 0.05, SQUARE)
        return np.asarray((scene - scene.min()) / np.ptp(scene))
    pictures: dict[str, Array] = {
        "noise": rng.random(SQUARE),
        "constant": np.full(SQUARE, 0.5),
        "gradient": down + across,
        "edges": 0.8 * (np.indices(SQUARE) // 40).sum(0) % 1.6 + 0.1 * rng.random(SQUARE),
        "stripes": 0.8 * (np.indices(SQUARE)[0] % 2) + 0.1 * rng.random(SQUARE),
    }
    return pictures[kind]


def _medians(picture: Array, side: int) -> Contenders:
    """OpenCV has large medians for boxes of 8 bits only, so it is a yardstick and not a peer."""
    median = partial(pypool.median_pool, padding="same", pad_mode="edge", method="lower")
    cells = {
        "uint8": (picture * 255).astype(np.uint8),
        "uint16": (picture * 65535).astype(np.uint16),
        "float32": picture.astype(np.float32),
    }
    kernels = {"box": side, "disk": pypool.disk(side // 2)}
    contenders: Contenders = {
        f"{dtype} {shape}": partial(median, cells[dtype], kernels[shape], 1)
        for dtype, shape in product(cells, kernels)
    }
    return {**contenders, "OpenCV, uint8 box": partial(opencv().medianBlur, cells["uint8"], side)}


def _weighted_means(x: Array, window: dict[str, Any]) -> Contenders:
    mean = partial(pypool.avg_pool, x, **window, axes=(0, 1), dtype=x.dtype)
    if x.dtype.kind == "u":
        mean = partial(mean, fill=0)
    latitudes = np.cos(np.linspace(-1.5, 1.5, len(x))).reshape(-1, *[1] * (x.ndim - 1))
    each = noise((*x.shape[:2], *[1] * (x.ndim - 2)), x.dtype.name)
    return {
        "plain": mean,
        "a weight for each row": partial(mean, weights=latitudes),
        "for each pixel": partial(mean, weights=each),
    }


WEIGHTED: list[tuple[Shape, str, dict[str, Any]]] = [
    ((3600, 7200), "float32", {"kernel": 4}),
    ((720, 1440), "float32", {"kernel": 4}),
    ((720, 1440), "float64", {"kernel": 10}),
    ((1500, 1500), "float32", {"kernel": 5, "stride": 1, "padding": "same"}),
    ((1500, 1500), "float64", {"kernel": 15, "stride": 1, "padding": "same"}),
    (RGB_HD, "uint8", {"kernel": 4}),
    ((64, 64), "float32", {"kernel": 2}),
]


def _name(shape: Shape, dtype: str) -> str:
    return f"{'x'.join(map(str, shape))} {dtype}"


def _time_filters(result: Result, options: Options) -> None:
    for name, filters, caption in (
        ("shapes", FILTERS, "Disks by radius and Gaussians by sigma, in ms."),
        ("shapes-neighbours", NEIGHBOURS, "The same on other sizes and types, in ms."),
    ):
        table = result.table(name, caption)
        for contenders_for, shape, dtype, size in filters if options.wants_table(name) else []:
            statistic = contenders_for.__name__.strip("_").replace("_", " ")
            row = f"{statistic} {size}, {_name(shape, dtype)}"
            if options.wants(row):
                contenders = contenders_for(noise(shape, dtype), size)
                tolerance = 1e-5 if dtype.startswith("float") else 2  # OpenCV rounds its weights
                require_all_agree(row, contenders, tolerance)
                table.rows[row] = options.race(contenders)


def _time_medians(result: Result, options: Options) -> None:
    table = result.table("large-medians", "Medians of 1024x1024 cells, by their width, in ms.")
    rows = [*product(["scene"], (9, 15, 21, 31, 51, 75, 101, 201, 301))]
    rows += product(("noise", "constant", "gradient", "edges", "stripes"), (31, 101))
    for kind, side in rows:
        if options.wants(row := f"{kind} {side}"):
            contenders = _medians(_picture(kind), side)
            if side < 256:  # beyond that, OpenCV's counts overflow
                boxes = {name: call for name, call in contenders.items() if "uint8 box" in name}
                require_all_agree(row, boxes, 0)
            else:
                del contenders["OpenCV, uint8 box"]
            table.rows[row] = options.race(contenders, _BRIEFLY)


def _time_weights(result: Result, options: Options) -> None:
    table = result.table("cell-weights", "Means without and with `weights`, in ms.")
    for shape, dtype, window in WEIGHTED:
        kind = "sliding" if "stride" in window else "blocks of"
        if options.wants(row := f"{kind} {window['kernel']}, {_name(shape, dtype)}"):
            table.rows[row] = options.race(_weighted_means(noise(shape, dtype), window), _BRIEFLY)


def run(options: Options) -> Result:
    result = Result()
    _time_filters(result, options)
    if options.wants_table("large-medians"):
        _time_medians(result, options)
    if options.wants_table("cell-weights"):
        _time_weights(result, options)
    return result
