"""Rasters, photographs, audio and volumes, beside the tools that people use for them today."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import peers
from passes import Passes
from results import Result, Table
from suite import Options, require_all_agree
from timing import Call
from workloads import TINY, Array, Workload, normal

import pypool

_AUDIO = Workload("audio", "max", (32, 128, 4000), 4, 4, 0)
_VOLUME = Workload("volume", "max", (2, 32, 64, 64, 64), 2, 2, 0)
_PEERS = ("NumPy", "scikit-image", "SciPy", "OpenCV", "PyTorch", "onnxruntime")

Contenders = dict[str, Call]


def run(options: Options) -> Result:
    result = Result()
    rows: dict[str, Callable[[Options], Contenders]] = {
        "raster-max": _raster_max,
        "raster-nanmean": _raster_nanmean,
        "wide-window": _wide_window,
        "photo": _photo,
        "tiny": partial(_tensor, TINY),
        "audio": partial(_tensor, _AUDIO),
        "volume": partial(_tensor, _VOLUME),
    }
    table = result.table("array-work", "Array work, in ms.")
    for name in filter(options.wants, rows):
        contenders = rows[name](options)
        require_all_agree(name, contenders)
        table.rows[name] = options.race(contenders)
    _set_targets(result, table)
    _compare_windows(result, options)
    return result


def _raster(side: int, options: Options) -> Array:
    return normal((side // 8 if options.smoke else side,) * 2)


def _opencv() -> Any:
    import cv2

    cv2.setNumThreads(pypool.get_num_threads())
    return cv2


def _block_reduce(x: Array, block: tuple[int, ...], reduction: Callable[..., Any]) -> Call:
    from skimage.measure import block_reduce

    return partial(block_reduce, x, block, reduction)


def _raster_max(options: Options) -> Contenders:
    x = _raster(4096, options)
    contenders: Contenders = {"pypool": partial(pypool.max_pool, x, 2)}

    def rows_first() -> Any:
        rows = np.maximum(x[::2], x[1::2])
        return np.maximum(rows[:, ::2], rows[:, 1::2])

    def four_slices() -> Any:
        top = np.maximum(x[::2, ::2], x[::2, 1::2])
        return np.maximum(top, np.maximum(x[1::2, ::2], x[1::2, 1::2]), out=top)

    if options.peers:
        contenders |= {"NumPy/rows first": rows_first, "NumPy/four slices": four_slices}
        contenders["scikit-image"] = _block_reduce(x, (2, 2), np.max)
    return contenders


def _raster_nanmean(options: Options) -> Contenders:
    x = _raster(4096, options)
    x[np.random.default_rng(1).random(x.shape, np.float32) < 0.1] = np.nan
    contenders: Contenders = {"pypool": partial(pypool.avg_pool, x, 4, nan_policy="omit")}
    if options.peers:
        contenders["scikit-image"] = _block_reduce(x, (4, 4), np.nanmean)
    return contenders


def _wide_window(options: Options) -> Contenders:
    x = _raster(1024, options)
    contenders: Contenders = {"pypool": partial(pypool.max_pool, x, 31, 1, "same")}
    if options.peers:
        from scipy.ndimage import maximum_filter

        pool = peers.torch_forward(Workload("", "max", (1, 1, *x.shape), 31, 1, 15), x[None, None])
        contenders["SciPy"] = partial(maximum_filter, x, 31)
        contenders["OpenCV"] = partial(_opencv().dilate, x, np.ones((31, 31), np.uint8))
        contenders["PyTorch"] = lambda: pool()[0, 0]
    return contenders


def _photo(options: Options) -> Contenders:
    height, width = (216, 384) if options.smoke else (2160, 3840)
    x = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    contenders: Contenders = {"pypool": partial(pypool.avg_pool, x, 2, axes=(0, 1), dtype=np.uint8)}

    def rounded_mean(blocks: Array, axis: tuple[int, ...]) -> Any:
        return (blocks.mean(axis) + 0.5).astype(np.uint8)

    if options.peers:
        cv2, size = _opencv(), (width // 2, height // 2)
        contenders["scikit-image"] = _block_reduce(x, (2, 2, 1), rounded_mean)
        contenders["OpenCV"] = partial(cv2.resize, x, size, interpolation=cv2.INTER_AREA)
    return contenders


def _tensor(workload: Workload, options: Options) -> Contenders:
    [workload] = options.workloads([workload])
    x = normal(workload.shape)
    contenders: Contenders = {"pypool": Passes(workload, x).forward()}
    if options.peers:
        contenders["PyTorch"] = peers.torch_forward(workload, x)
    if options.peers and workload.name != TINY.name:
        contenders |= peers.onnxruntime_forward(workload, x)
    return contenders


def _set_targets(result: Result, table: Table) -> None:
    def only(row: str, ratios: dict[str, float]) -> dict[str, float]:
        return {name: ratio for name, ratio in ratios.items() if name == row}

    speeds = table.ratios(_PEERS, "pypool")
    result.each_at_least("Array work: speed over the fastest peer's", speeds, 0.9)
    for what, row, peer, bound in (
        ("Raster maximum: speed over NumPy's slices", "raster-max", "NumPy", 3),
        ("Raster mean with gaps: speed over block_reduce's", "raster-nanmean", "scikit-image", 20),
        ("Wide window: speed over SciPy's", "wide-window", "SciPy", 10),
        ("Tiny call: speed over PyTorch's", "tiny", "PyTorch", 1),
        ("Audio: speed over the fastest peer's", "audio", _PEERS, 1),
        ("Volume: speed over the fastest peer's", "volume", _PEERS, 1),
    ):
        result.each_at_least(what, only(row, table.ratios(peer, "pypool")), bound)
    over_opencv = table.ratios("pypool", "OpenCV")
    result.each_at_most("Wide window: time over OpenCV's", only("wide-window", over_opencv), 1.5)
    result.each_at_most("Photograph: time over OpenCV's", only("photo", over_opencv), 1.5)


def _compare_windows(result: Result, options: Options) -> None:
    x = _raster(1024, options)
    rows: dict[str, Callable[..., object]] = {
        "window-max": pypool.max_pool,
        "window-max-mask": partial(pypool.max_pool, return_mask=True),
        "window-min": pypool.min_pool,
        "window-avg": pypool.avg_pool,
    }
    table = result.table("window-size", "A 1024² float32 raster at stride 1, by window, in ms.")
    for name in filter(options.wants, rows):
        calls = {f"{k} wide": partial(rows[name], x, k, 1, "same") for k in (15, 31, 63)}
        table.rows[name] = options.race(calls)
    ratios = table.ratios("63 wide", "15 wide")
    result.each_at_most("A 63-wide window: time over a 15-wide one's", ratios, 1.5)
