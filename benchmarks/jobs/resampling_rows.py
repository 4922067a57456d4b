"""Array work that builds pyramids, or resamples by area."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from harness.suite import Options, require_agreement

import pypool
from jobs.array_inputs import Contenders, counts, opencv
from jobs.workloads import Array, Shape

Row = Callable[[Options], Contenders]

_LEVELS = 4


def _cells(shape: Shape, dtype: str, options: Options, channels: int = 1) -> Array:
    x = counts((*shape[:-1], shape[-1] * channels), "u1" if dtype == "uint8" else "u2", options)
    return (x if channels == 1 else x.reshape(len(x), -1, channels)).astype(dtype)


def _opencv_pyramid(x: Array, factor: int) -> Callable[[], list[Array]]:
    cv2 = opencv()

    def chained() -> list[Array]:
        levels = [x]
        for _ in range(_LEVELS):
            height, width = (length // factor for length in levels[-1].shape[:2])
            levels.append(cv2.resize(levels[-1], (width, height), interpolation=cv2.INTER_AREA))
        return levels[1:]

    return chained


def _tinybrain_pyramid(x: Array) -> Callable[[], list[Array]]:
    """It takes Fortran order, which the transpose has."""
    from tinybrain import downsample_with_averaging

    volume, factor = np.atleast_3d(x.T), (2, 2, 2 if x.ndim == 3 else 1)
    return lambda: [a.T.squeeze() for a in downsample_with_averaging(volume, factor, _LEVELS)]


def _pyramid_2d(
    side: int, dtype: str, options: Options, channels: int = 1, factor: int = 2
) -> Contenders:
    x = _cells((side, side), dtype, options, channels)
    whole = len(x) - len(x) % factor**_LEVELS  # the peers have no windows that are cut short
    x = np.ascontiguousarray(x[:whole, :whole])
    ours = partial(pypool.pyramid, x, "avg", factor, levels=_LEVELS, axes=(0, 1))
    contenders: Contenders = {"pypool": ours}
    if options.peers:
        contenders["OpenCV"] = _opencv_pyramid(x, factor)
    if options.peers and (channels, factor) == (1, 2):
        contenders["tinybrain"] = _tinybrain_pyramid(x)
    return contenders


def _pyramid_3d(shape: Shape, dtype: str, options: Options) -> Contenders:
    x = _cells(shape, dtype, options._replace(smoke=False))
    x = x[:32, :32, :32].copy() if options.smoke else x
    contenders: Contenders = {
        "pypool": partial(pypool.pyramid, x, "avg", (2, 2, 2), levels=_LEVELS)
    }
    if options.peers:
        contenders["tinybrain"] = _tinybrain_pyramid(x)
    return contenders


def _area(side: int, dtype: str, options: Options, channels: int = 1) -> Contenders:
    x, side = _cells((4096, 4096), dtype, options, channels), side // (8 if options.smoke else 1)
    contenders: Contenders = {
        "pypool": partial(pypool.area_pool, x, side, axes=(0, 1), dtype=dtype)
    }
    if options.peers:
        cv2 = opencv()
        contenders["OpenCV"] = partial(cv2.resize, x, (side, side), interpolation=cv2.INTER_AREA)
    return contenders


def _levels_agree(name: str, contenders: Contenders) -> None:
    """OpenCV rounds each level from the one before, and tinybrain rounds down."""
    expected: Any = contenders["pypool"]()
    for peer, call in contenders.items():
        levels: Any = call()
        for number, (got, wanted) in enumerate(zip(levels, expected, strict=True), 1):
            tolerance = 1e-5 if wanted.dtype.kind == "f" else number
            require_agreement(f"{name}: {peer}, level {number}", got, wanted, tolerance)


def _areas_agree(name: str, contenders: Contenders) -> None:
    """OpenCV's weights are float32, and it drops those under a thousandth."""
    expected = np.asarray(contenders["pypool"]())
    for peer, call in contenders.items():
        got, what = np.asarray(call()), f"{name}: {peer}"
        if expected.dtype.kind == "u":
            require_agreement(what, got, expected, 1)
        else:
            require_agreement(what, got / expected.max(), expected / expected.max(), 2e-3)


ROWS: dict[str, Row] = {
    "pyramid-2d": partial(_pyramid_2d, 8192, "uint16"),
    "pyramid-3d": partial(_pyramid_3d, (128, 512, 512), "uint16"),
    "area": partial(_area, 1500, "float32"),
}
NEIGHBOURS: dict[str, Row] = {
    "pyramid-2d uint8": partial(_pyramid_2d, 8192, "uint8"),
    "pyramid-2d float32": partial(_pyramid_2d, 6000, "float32"),
    "pyramid-2d RGB": partial(_pyramid_2d, 4096, "uint8", channels=3),
    "pyramid-2d 2000": partial(_pyramid_2d, 2000, "uint16"),
    "pyramid-2d 3x3": partial(_pyramid_2d, 6561, "uint16", factor=3),
    "pyramid-3d uint8": partial(_pyramid_3d, (320, 320, 320), "uint8"),
    "pyramid-3d float32": partial(_pyramid_3d, (64, 640, 480), "float32"),
    "area 3001": partial(_area, 3001, "float32"),
    "area 300": partial(_area, 300, "float32"),
    "area uint16": partial(_area, 1500, "uint16"),
    "area RGB": partial(_area, 1500, "uint8", channels=3),
}
AGREEMENT: dict[str, Callable[[str, Contenders], None]] = {
    "pyramid-2d": _levels_agree,
    "pyramid-3d": _levels_agree,
    "area": _areas_agree,
}
