"""Rasters, photographs, series and volumes, beside the tools that people use for them today."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from harness.results import ONE_THREAD, Result
from harness.suite import Options, require_all_agree
from harness.timing import Call, CallInContext
from jobs import peers, resampling_rows, statistic_rows
from jobs.array_inputs import Contenders, counts, opencv, raster, series, with_gaps
from jobs.passes import Passes
from jobs.workloads import TINY, Array, Workload, normal

import pypool

_AUDIO = Workload("audio", "max", (32, 128, 4000), 4, 4, 0)
_VOLUME = Workload("volume", "max", (2, 32, 64, 64, 64), 2, 2, 0)
_AGREEMENT = resampling_rows.AGREEMENT | statistic_rows.AGREEMENT
_TOLERANCES = {
    # tinybrain rounds down, where pypool and OpenCV round half up.
    **dict.fromkeys(("halving-2d", "halving-3d", "fortran", "fortran-out"), 1),
    # bottleneck and numbagg keep a running sum, whose error grows along the series.
    **dict.fromkeys(("rolling-mean", "rolling-day"), 1e-10),
}


def run(options: Options) -> Result:
    result = Result()
    rows: dict[str, Callable[[Options], Contenders]] = {
        "raster-max": _raster_max,
        "raster-nanmean": _raster_nanmean,
        "wide-window": _wide_window,
        "photo": _photo,
        "halving-2d": _halving_2d,
        "halving-3d": _halving_3d,
        "fortran": partial(_fortran, False),
        "fortran-out": partial(_fortran, True),
        "crop": _crop,
        "binning": _binning,
        "nanmean": _nanmean,
        "rolling-max": _rolling_max,
        "rolling-mean": partial(_rolling_mean, 1000, 0.01),
        "rolling-day": partial(_rolling_mean, 86_400, 0),
        **resampling_rows.ROWS,
        **statistic_rows.ROWS,
        "lp": _lp,
        "stochastic": _stochastic,
        "tiny": partial(_tensor, TINY),
        "audio": partial(_tensor, _AUDIO),
        "volume": partial(_tensor, _VOLUME),
    }
    table = result.table("array-work", "Array work, in ms.")
    for name in filter(options.wants, rows):
        contenders = _also_on_one_thread(rows[name](options))
        _AGREEMENT.get(name, _agree)(name, contenders)
        table.rows[name] = options.race(contenders)
    _compare_windows(result, options)
    _compare_neighbours(result, options)
    _compare_nodata(result, options)
    return result


def _also_on_one_thread(contenders: Contenders) -> Contenders:
    """Many of the peers have no threads, so pypool takes a turn without them too."""
    ours = contenders["pypool"]
    return {"pypool": ours, ONE_THREAD: CallInContext(ours, _one_thread), **contenders}


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = pypool.get_num_threads()
    pypool.set_num_threads(1)
    try:
        yield
    finally:
        pypool.set_num_threads(threads)


def _agree(name: str, contenders: Contenders) -> None:
    require_all_agree(name, contenders, _TOLERANCES.get(name, 1e-5))


def _opencv_halving(x: Array) -> Call:
    cv2, size = opencv(), (x.shape[1] // 2, x.shape[0] // 2)
    return partial(cv2.resize, x, size, interpolation=cv2.INTER_AREA)


def _tinybrain_halving(x: Array) -> Call:
    """It copies anything but Fortran order, so an array in C order goes in transposed."""
    from tinybrain import downsample_with_averaging

    if x.flags.f_contiguous:
        return lambda: downsample_with_averaging(x, (2,) * x.ndim)[0]
    return lambda: downsample_with_averaging(x.T, (2,) * x.ndim)[0].T


def _block_sums(x: Array, side: int, dtype: Any = None) -> Any:
    """NumPy's quickest way, in two passes: whole rows first, then slices of columns."""
    if side == 2:
        rows = np.add(x[..., ::2, :], x[..., 1::2, :], dtype=dtype)
    else:
        rows = x.reshape(*x.shape[:-2], -1, side, x.shape[-1]).sum(-2, dtype)
    sums = rows[..., ::side] + rows[..., 1::side]
    for column in range(2, side):
        sums += rows[..., column::side]
    return sums


def _block_reduce(x: Array, block: tuple[int, ...], reduction: Callable[..., Any]) -> Call:
    from skimage.measure import block_reduce

    return partial(block_reduce, x, block, reduction)


def _raster_max(options: Options) -> Contenders:
    x = raster(4096, options)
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
    x = with_gaps(raster(4096, options), 0.1)
    contenders = _means_omitting_nan(x, options)
    if options.peers:
        contenders["scikit-image"] = _block_reduce(x, (4, 4), np.nanmean)
    return contenders


def _wide_window(options: Options) -> Contenders:
    x = raster(1024, options)
    contenders: Contenders = {"pypool": partial(pypool.max_pool, x, 31, 1, "same")}
    if options.peers:
        from scipy.ndimage import maximum_filter

        pool = peers.torch_forward(Workload("", "max", (1, 1, *x.shape), 31, 1, 15), x[None, None])
        contenders["SciPy"] = partial(maximum_filter, x, 31)
        contenders["OpenCV"] = partial(opencv().dilate, x, np.ones((31, 31), np.uint8))
        contenders["PyTorch"] = lambda: pool()[0, 0]
    return contenders


def _photo(options: Options) -> Contenders:
    height, width = (216, 384) if options.smoke else (2160, 3840)
    x = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    contenders: Contenders = {"pypool": partial(pypool.avg_pool, x, 2, axes=(0, 1), dtype=np.uint8)}

    def rounded_mean(blocks: Array, axis: tuple[int, ...]) -> Any:
        return (blocks.mean(axis) + 0.5).astype(np.uint8)

    if options.peers:
        contenders["scikit-image"] = _block_reduce(x, (2, 2, 1), rounded_mean)
        contenders["OpenCV"] = _opencv_halving(x)
    return contenders


def _halving_2d(options: Options) -> Contenders:
    x = counts((8192, 8192), np.uint16, options)
    contenders: Contenders = {"pypool": partial(pypool.avg_pool, x, 2, dtype=np.uint16)}
    if options.peers:
        contenders |= {"OpenCV": _opencv_halving(x), "tinybrain": _tinybrain_halving(x)}
    return contenders


def _halving_3d(options: Options) -> Contenders:
    x = counts((128, 512, 512), np.uint16, options)
    contenders: Contenders = {"pypool": partial(pypool.avg_pool, x, (2, 2, 2), dtype=np.uint16)}
    if options.peers:
        contenders["tinybrain"] = _tinybrain_halving(x)
    return contenders


def _fortran(keep_order: bool, options: Options) -> Contenders:
    """pypool's own result is in C order. tinybrain's is in Fortran order, as an `out` can be."""
    x = counts((128, 512, 512), np.uint8, options).T
    halve, shape = partial(pypool.avg_pool, x, (2, 2, 2), dtype=np.uint8), x[::2, ::2, ::2].shape
    contenders: Contenders = {
        "pypool": (lambda: halve(out=np.empty(shape, np.uint8, "F"))) if keep_order else halve
    }
    if options.peers:
        contenders["tinybrain"] = _tinybrain_halving(x)
    return contenders


def _crop(options: Options) -> Contenders:
    margin = 19 if options.smoke else 152
    x = raster(4400, options)[margin:-margin, margin:-margin]
    contenders: Contenders = {"pypool": partial(pypool.avg_pool, x, 2)}
    if options.peers:
        contenders |= {"OpenCV": _opencv_halving(x), "NumPy": lambda: _block_sums(x, 2) / 4}
    return contenders


def _binning(options: Options) -> Contenders:
    x = counts((4096, 4096), np.uint16, options)
    contenders: Contenders = {"pypool": partial(pypool.sum_pool, x, 4, dtype=np.uint32)}
    if options.peers:
        contenders["NumPy"] = partial(_block_sums, x, 4, np.uint32)
    return contenders


def _nanmean(options: Options) -> Contenders:
    x = with_gaps(normal((1 if options.smoke else 12, 4, 360, 720)), 0.2)
    return _means_omitting_nan(x, options)


def _means_omitting_nan(x: Array, options: Options) -> Contenders:
    contenders: Contenders = {"pypool": partial(pypool.avg_pool, x, 4, nan_policy="omit")}

    def sums_over_counts() -> Any:
        present = x == x
        cells = (x.view(np.int32) * present).view(np.float32)  # np.where would branch on each
        return _block_sums(cells, 4) / _block_sums(present.view(np.uint8), 4, np.uint8)

    if options.peers:
        from numbagg import nanmean

        blocks = x.reshape(*x.shape[:-2], -1, 4, x.shape[-1] // 4, 4)
        contenders["numbagg"] = partial(nanmean, blocks, axis=(x.ndim - 1, x.ndim + 1))
        contenders["NumPy"] = sums_over_counts
    return contenders


def _rolling_max(options: Options) -> Contenders:
    x, k = series(options), 1000
    contenders: Contenders = {"pypool": partial(pypool.max_pool, x, k, 1, "causal")}
    if options.peers:
        from bottleneck import move_max
        from scipy.ndimage import maximum_filter1d

        contenders["bottleneck"] = partial(move_max, x, k, min_count=1)
        contenders["SciPy"] = partial(maximum_filter1d, x, k, mode="nearest", origin=(k - 1) // 2)
    return contenders


def _rolling_mean(k: int, gaps: float, options: Options) -> Contenders:
    x = with_gaps(series(options), gaps)
    mean = partial(pypool.avg_pool, x, k, 1, "causal")
    contenders: Contenders = {"pypool": partial(mean, nan_policy="omit") if gaps else mean}
    if options.peers:
        import bottleneck
        import numbagg

        contenders["bottleneck"] = partial(bottleneck.move_mean, x, k, min_count=1)
        contenders["numbagg"] = partial(numbagg.move_mean, x, window=k, min_count=1)
    return contenders


def _lp(options: Options) -> Contenders:
    x = raster(2048, options)
    contenders: Contenders = {"pypool": partial(pypool.lp_pool, x, 2)}
    if options.peers:
        contenders["NumPy"] = lambda: np.sqrt(_block_sums(x * x, 2))
    return contenders


def _stochastic(options: Options) -> Contenders:
    x = np.abs(raster(2048, options))
    contenders: Contenders = {"pypool": partial(pypool.stochastic_pool, x, 2, training=False)}
    if options.peers:
        contenders["NumPy"] = lambda: _block_sums(x * x, 2) / _block_sums(x, 2)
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


def _compare_windows(result: Result, options: Options) -> None:
    x = raster(1024, options)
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


def _compare_neighbours(result: Result, options: Options) -> None:
    table = result.table("neighbours", "Some of those rows with other windows and types, in ms.")
    for name, row in (resampling_rows.NEIGHBOURS | statistic_rows.NEIGHBOURS).items():
        if options.wants(name):
            contenders = _also_on_one_thread(row(options))
            _AGREEMENT.get(name.split()[0], _agree)(name, contenders)
            table.rows[name] = options.race(contenders)


def _compare_nodata(result: Result, options: Options) -> None:
    table = result.table("nodata", "A 4096² raster, a fifth of it nodata, in ms.")
    functions: list[Callable[..., object]] = [
        *(pypool.avg_pool, pypool.max_pool, pypool.std_pool, pypool.median_pool, pypool.mode_pool)
    ]
    for function, dtype, side in product(functions, ("uint8", "int16", "float32"), (2, 4)):
        name = f"nodata {function.__name__} {dtype} {side}x{side}"
        if options.wants(name):
            x, nodata = statistic_rows.with_nodata(np.dtype(dtype), options)
            keeps_type = function in (pypool.avg_pool, pypool.median_pool)
            call = partial(function, x, side, **({"dtype": dtype} if keeps_type else {}))
            table.rows[name] = options.race({"without": call, "with": partial(call, nodata=nodata)})
