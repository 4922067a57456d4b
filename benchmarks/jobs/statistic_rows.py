"""Array work with missing cells, edge modes, deviations, medians and modes."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from harness.suite import Options, require_agreement, require_all_agree
from harness.timing import Call

import pypool
from jobs.array_inputs import Contenders, counts, opencv, raster, series, with_gaps
from jobs.workloads import Array, Shape, normal

Row = Callable[[Options], Contenders]


def with_nodata(dtype: np.dtype[Any], options: Options) -> tuple[Array, int]:
    nodata = 0 if dtype.kind == "u" else -32768
    x = (1 + counts((4096, 4096), np.uint8, options) // 2).astype(dtype)
    x[np.random.default_rng(1).random(x.shape, np.float32) < 0.2] = nodata
    return x, nodata


def _patches(shape: Shape, classes: int, dtype: Any, options: Options) -> Any:
    """Patches of about 7 cells a side, whose borders follow no grid of windows."""
    shape, rng = tuple(n // 8 for n in shape) if options.smoke else shape, np.random.default_rng(0)
    labels = rng.integers(1, classes, [n // 5 + 2 for n in shape], dtype, endpoint=True)
    return labels[np.ix_(*(np.cumsum(rng.random(n) < 1 / 7) % (n // 5 + 2) for n in shape))]


def _gdal(x: Array, side: int, resampling: str, nodata: int | None = None) -> Call:
    import rasterio

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        height, width = x.shape
        dataset = rasterio.open("", "w+", "MEM", width, height, 1, dtype=x.dtype, nodata=nodata)
    dataset.write(x, 1)
    how = rasterio.enums.Resampling[resampling]
    return partial(dataset.read, 1, out_shape=(height // side, width // side), resampling=how)


def _nodata(dtype: str, side: int, options: Options) -> Contenders:
    x, nodata = with_nodata(np.dtype(dtype), options)
    contenders: Contenders = {
        "pypool": partial(pypool.avg_pool, x, side, nodata=nodata, dtype=dtype)
    }
    if options.peers:
        contenders["GDAL"] = _gdal(x, side, "average", nodata)
    return contenders


def _tinybrain_mode(x: Array, levels: int = 1) -> Call:
    from tinybrain import downsample_segmentation

    factor = (2, 2, 2 if x.ndim == 3 else 1)
    shape = [n // 2 for n in x.shape]
    return lambda: downsample_segmentation(np.atleast_3d(x.T), factor, levels)[0].T.reshape(shape)


def _mode(side: int, dtype: str, options: Options) -> Contenders:
    x = _patches((4096 // side * side,) * 2, 12, dtype, options)
    x = x[: len(x) // side * side, : len(x) // side * side]
    contenders: Contenders = {"pypool": partial(pypool.mode_pool, x, side, ties="first")}
    if options.peers:
        contenders["GDAL"] = _gdal(x, side, "mode")
    if options.peers and side == 2:
        contenders["tinybrain"] = _tinybrain_mode(x)
    return contenders


def _mode_3d(dtype: str, options: Options) -> Contenders:
    x = _patches((128, 256, 256), np.iinfo(dtype).max, dtype, options)
    contenders: Contenders = {"pypool": partial(pypool.mode_pool, x, (2, 2, 2), ties="first")}
    if options.peers:
        contenders["tinybrain"] = _tinybrain_mode(x)
    return contenders


def _mode_pyramid(shape: Shape, dtype: str, options: Options) -> Contenders:
    """Each makes four levels, and gives the first, since tinybrain's others are approximate."""
    x, factor = _patches(shape, 12, dtype, options), (2,) * len(shape)
    levels = partial(pypool.pyramid, x, "mode", factor, levels=4, ties="first")
    contenders: Contenders = {"pypool": lambda: levels()[0]}
    if options.peers:
        contenders["tinybrain"] = _tinybrain_mode(x, levels=4)
    return contenders


def _agree_but_for_ties(name: str, contenders: Contenders) -> None:
    """tinybrain has a rule of its own for ties, which are few among patches."""
    expected = np.asarray(contenders["pypool"]())
    for peer, call in contenders.items():
        differing = np.mean(call() != expected)
        require_agreement(f"{name}: {peer}", differing, 0.0, 0.15 if peer == "tinybrain" else 0)


def _field(side: int, options: Options) -> tuple[Array, Array]:
    x = with_gaps(normal((1 if options.smoke else 12, 4, 360, 720)), 0.2)
    return x, x.reshape(*x.shape[:2], -1, side, x.shape[-1] // side, side)


def _nanstd(side: int, options: Options) -> Contenders:
    x, blocks = _field(side, options)
    contenders: Contenders = {"pypool": partial(pypool.std_pool, x, side, nan_policy="omit")}
    if options.peers:
        from numbagg import nanstd

        contenders["numbagg"] = partial(nanstd, blocks, axis=(3, 5), ddof=0)
    return contenders


def _nanmedian(side: int, options: Options) -> Contenders:
    x, blocks = _field(side, options)
    contenders: Contenders = {"pypool": partial(pypool.median_pool, x, side, nan_policy="omit")}

    def windows() -> Array:
        return blocks.swapaxes(3, 4).reshape(*blocks.shape[:3], -1, side * side)

    def by_sorting() -> Any:
        cells = windows()
        cells.sort()
        present = (cells == cells).sum(-1, keepdims=True, dtype=np.int16)
        lower, upper = (np.take_along_axis(cells, (present - n) // 2, -1) for n in (1, 0))
        return ((lower + upper) / 2)[..., 0]

    if options.peers:
        from bottleneck import nanmedian

        contenders |= {"NumPy": by_sorting, "bottleneck": lambda: nanmedian(windows(), -1)}
    return contenders


def _rolling_std(k: int, options: Options) -> Contenders:
    x = series(options)
    contenders: Contenders = {"pypool": partial(pypool.std_pool, x, k, 1, "causal", ddof=1)}
    if options.peers:
        import bottleneck
        import numbagg

        contenders["bottleneck"] = partial(bottleneck.move_std, x, k, min_count=2, ddof=1)
        contenders["numbagg"] = partial(numbagg.move_std, x, window=k, min_count=2)
    return contenders


def _rolling_median(k: int, options: Options) -> Contenders:
    """Only full windows are compared, since the peers treat the ends differently."""
    x = series(options)[:1_000_000]
    contenders: Contenders = {"pypool": partial(pypool.median_pool, x, k, 1)}
    if options.peers:
        from bottleneck import move_median
        from scipy.ndimage import median_filter

        contenders["bottleneck"] = lambda: move_median(x, k)[k - 1 :]
        contenders["SciPy"] = lambda: median_filter(x, k)[k // 2 : -(k // 2)]
    return contenders


def _box(k: int, options: Options) -> Contenders:
    x = raster(2048, options)
    blur = partial(pypool.avg_pool, x, k, 1, "same", pad_mode="symmetric")
    contenders: Contenders = {"pypool": blur}
    if options.peers:
        cv2 = opencv()
        contenders["OpenCV"] = partial(cv2.blur, x, (k, k), borderType=cv2.BORDER_REFLECT)
    return contenders


def _median_filter(k: int, dtype: str, options: Options) -> Contenders:
    x = raster(2048, options) if dtype == "float32" else counts((2048, 2048), dtype, options)
    median = partial(pypool.median_pool, x, k, 1, "same", pad_mode="edge", method="lower")
    contenders: Contenders = {"pypool": median}
    if options.peers:
        contenders["OpenCV"] = partial(opencv().medianBlur, x, k)
    return contenders


ROWS: dict[str, Row] = {
    "nodata": partial(_nodata, "int16", 2),
    "mode-2": partial(_mode, 2, "uint8"),
    "mode-8": partial(_mode, 8, "uint8"),
    "mode-3d": partial(_mode_3d, "uint64"),
    "nanstd": partial(_nanstd, 4),
    "nanmedian": partial(_nanmedian, 4),
    "rolling-std": partial(_rolling_std, 1000),
    "rolling-median": partial(_rolling_median, 101),
    "box": partial(_box, 15),
    "median-filter": partial(_median_filter, 5, "uint16"),
}
NEIGHBOURS: dict[str, Row] = {
    "nodata float32 4x4": partial(_nodata, "float32", 4),
    "mode-2 uint16": partial(_mode, 2, "uint16"),
    "mode-8 3x3": partial(_mode, 3, "uint8"),
    "mode-8 16x16": partial(_mode, 16, "uint8"),
    "mode-3d uint32": partial(_mode_3d, "uint32"),
    "mode-2 pyramid": partial(_mode_pyramid, (4096, 4096), "uint8"),
    "mode-3d pyramid": partial(_mode_pyramid, (128, 256, 256), "uint32"),
    "nanstd 3x3": partial(_nanstd, 3),
    "nanmedian 3x3": partial(_nanmedian, 3),
    "nanmedian 20x20": partial(_nanmedian, 20),
    **{f"rolling-std {k}": partial(_rolling_std, k) for k in (10, 100, 86_400)},
    **{f"rolling-median {k}": partial(_rolling_median, k) for k in (11, 1001)},
    **{f"box {k}x{k}": partial(_box, k) for k in (3, 7, 31)},
    **{
        f"median-filter {dtype} {k}x{k}": partial(_median_filter, k, dtype)
        for dtype, k in (("uint16", 3), ("float32", 5), ("uint8", 5), ("uint8", 9), ("uint8", 31))
    },
}
AGREEMENT: dict[str, Callable[[str, Contenders], None]] = {
    "mode-2": _agree_but_for_ties,
    "mode-3d": _agree_but_for_ties,
    # The peers' running sums drift.
    "rolling-std": partial(require_all_agree, tolerance=1e-6),
}
