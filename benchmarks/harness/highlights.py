"""The tables of the performance pages: mean speed ratios, and the rows on which pypool loses."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from harness.results import ONE_THREAD, Result, Speed, grid, rounded

_LAYERS = {
    "step-nchw": "forward and backward, NCHW",
    "step-nhwc": "forward and backward, channels-last",
    "forward-nchw": "forward, NCHW",
    "forward-nhwc": "forward, channels-last",
}
ARRAY_JOBS = {
    "photo": "halving a 4K photograph",
    "halving-2d": "halving a uint16 raster",
    "halving-3d": "halving a uint16 volume",
    "pyramid-2d": "a 4-level pyramid of a uint16 raster",
    "pyramid-3d": "a 4-level pyramid of a uint16 volume",
    "area": "resampling a float32 raster by area",
    "binning": "4x4 sums of a uint16 raster",
    "nanmean": "4x4 means that omit NaN",
    "wide-window": "a 31x31 maximum filter",
    "rolling-max": "a rolling maximum of 1,000 samples",
    "rolling-mean": "a rolling mean of 1,000 samples that omits NaN",
    "nodata": "halving an int16 raster with a no-data value",
    "mode-2": "the 2x2 mode of a class map",
    "mode-3d": "the 2x2x2 mode of uint64 labels",
    "nanstd": "4x4 standard deviations that omit NaN",
    "nanmedian": "4x4 medians that omit NaN",
    "median-filter": "a 5x5 median filter",
    "box": "a 15x15 box blur with mirrored edges",
    "rolling-median": "a rolling median of 101 samples",
    "rolling-std": "a rolling standard deviation of 1,000 samples",
    "rolling-day": "a rolling mean of 86,400 samples",
    "fortran": "halving a uint8 volume in Fortran order, to C order",
    "fortran-out": "halving a uint8 volume in Fortran order, into such an `out`",
    "crop": "halving a crop of a float32 raster",
    "lp": "2x2 Lp pooling",
    "stochastic": "2x2 stochastic inference",
    "raster-max": "block maxima of a raster",
    "raster-nanmean": "block means of a raster with NaN",
    "mode-8": "the 8x8 mode of a class map",
    "audio": "max pooling of audio features",
    "volume": "max pooling of 3-D features",
    "tiny": "a call on 8x8 cells",
}
_WITHOUT_THREADS = ("NumPy", "scikit-image", "SciPy", "bottleneck", "tinybrain", "GDAL")
_RATIO, _RATIO_ON_ONE_THREAD = "speed ratio", "with pypool on one thread"
_HEADER = ["work", "fastest peer", _RATIO]


def array_means(result: Result) -> str:
    speeds = result["array-work"].speeds()
    on_one_thread = result["array-work"].speeds(ONE_THREAD)
    unthreaded = [job for job, speed in speeds.items() if speed.peer in _WITHOUT_THREADS]
    groups = {
        "all jobs": list(speeds),
        "jobs whose fastest peer has no threads": unthreaded,
        "the other jobs": [job for job in speeds if job not in unthreaded],
    }
    header = ["", "jobs", _RATIO]
    if on_one_thread:
        header.append(_RATIO_ON_ONE_THREAD)
    lines = []
    for group, jobs in groups.items():
        line = [group, str(len(jobs)), _mean(speeds[job] for job in jobs)]
        if on_one_thread:
            line.append(_mean(on_one_thread[job] for job in jobs))
        lines.append(line)
    return _measured(result, grid(header, lines, range(1, len(header))))


def everyday_means(result: Result) -> str:
    lines = []
    for name, jobs in (("everyday", "the jobs"), ("everyday-neighbours", "their variations")):
        speeds = result[name].speeds()
        lines.append([jobs, str(len(speeds)), _mean(speeds.values())])
    return _measured(result, grid(["", "jobs", _RATIO], lines, [1, 2]))


def means_and_lowest(suite: str, result: Result) -> str:
    lines = []
    for name, jobs in ((suite, "the jobs"), (f"{suite}-neighbours", "their variations")):
        speeds = result[name].speeds()
        lowest = min(speed.ratio for speed in speeds.values())
        lines.append([jobs, str(len(speeds)), _mean(speeds.values()), f"{lowest:.2f}"])
    return _measured(result, grid(["", "jobs", _RATIO, "lowest"], lines, [1, 2, 3]))


def median_means(result: Result) -> str:
    table, yardstick = result["large-medians"], "OpenCV, uint8 box"
    rows = [f"scene {width}" for width in (15, 21, 31, 51, 75, 101)]
    lines = []
    for column in table.rows[rows[0]]:
        if column != yardstick:
            ratios = [table.rows[row][yardstick] / table.rows[row][column] for row in rows]
            lines.append([column, rounded(statistics.geometric_mean(ratios)), f"{min(ratios):.2f}"])
    return _measured(result, grid(["", _RATIO, "lowest"], lines, [1, 2]))


def everyday_losses(result: Result) -> str:
    speeds = result["everyday"].speeds() | result["everyday-neighbours"].speeds()
    lines = [[job, peer, f"{ratio:.2f}"] for job, (peer, ratio) in speeds.items() if ratio < 1]
    return _measured(result, grid(_HEADER, lines, [2]))


def array_losses(result: Result) -> str:
    """Every array job, and every variation of one, on which a peer was faster."""
    lines = [
        [f"{ARRAY_JOBS[job]} (`{job}`)", speed.peer, f"{speed.ratio:.2f}"]
        for job, speed in result["array-work"].speeds().items()
        if speed.ratio < 1
    ]
    lines += [
        [f"the variation `{row}`", speed.peer, f"{speed.ratio:.2f}"]
        for row, speed in result["neighbours"].speeds().items()
        if speed.ratio < 1
    ]
    return _measured(result, grid(_HEADER, lines, [2]))


def xarray_means(result: Result) -> str:
    methods = {
        "xarray-coarsen": "`coarsen`",
        "xarray-rolling": "`rolling` along one dimension",
        "xarray-resample": "`resample`",
    }
    lines = []
    for name, method in methods.items():
        speeds = result[name].speeds()
        lines.append([method, str(len(speeds)), _mean(speeds.values())])
    return _measured(result, grid(["xarray's method", "cases", _RATIO], lines, [1, 2]))


def layer_means(result: Result) -> str:
    """Against PyTorch, and against the fastest peer on the layers that all of the peers run."""
    lines = []
    for name, work in _LAYERS.items():
        lines.append(_mean_over_pytorch(work, result[name].ratios("PyTorch", "pypool")))
        if speeds := result[name].run_by("oneDNN").speeds():
            peers = " or ".join(sorted({speed.peer for speed in speeds.values()}, key=str.lower))
            lines.append([work, peers, str(len(speeds)), _mean(speeds.values())])
    for name, work in (("step", "forward and backward"), ("forward", "forward")):
        speeds = result[f"{name}-blocked"].speeds()
        lines.append(
            [f"{work}, oneDNN's layout", "oneDNN", str(len(speeds)), _mean(speeds.values())]
        )
    return _measured(result, _means_of_layers(lines))


def autograd_means(result: Result) -> str:
    lines = [
        _mean_over_pytorch(_LAYERS[f"step-{layout}"], table.ratios("PyTorch", "pypool"))
        for layout, table in (("nchw", result["autograd-nchw"]), ("nhwc", result["autograd-nhwc"]))
    ]
    return _measured(result, _means_of_layers(lines))


def _mean_over_pytorch(work: str, ratios: Mapping[str, float]) -> list[str]:
    return [work, "PyTorch", str(len(ratios)), rounded(statistics.geometric_mean(ratios.values()))]


def _means_of_layers(lines: list[list[str]]) -> str:
    return grid(["work", "peer", "layers", _RATIO], lines, [2, 3])


def layer_losses(result: Result) -> str:
    lines = [
        [f"{layer}, {work}", speed.peer, f"{speed.ratio:.2f}"]
        for name, work in _LAYERS.items()
        for layer, speed in result[name].speeds().items()
        if speed.ratio < 1
    ]
    return _measured(result, grid(_HEADER, lines, [2]))


def model_speeds(result: Result) -> str:
    eager, compiled = (
        result[f"models-{mode}"].ratios("PyTorch", "pypool") for mode in ("eager", "compiled")
    )
    lines = []
    for step in [row.removesuffix(" NCHW") for row in compiled]:
        speeds = eager[f"{step} NCHW"], eager[f"{step} NHWC"], compiled[f"{step} NCHW"]
        lines.append([step, *(f"{speed:.2f}" for speed in speeds)])
    header = ["", "eager, NCHW", "eager, channels-last", "compiled, NCHW"]
    return _measured(result, grid(header, lines, [1, 2, 3]))


def cuda_layer_means(result: Result) -> str:
    lines = []
    for table in result.tables:
        _, dtype, layout = table.name.split("-")
        speeds = table.ratios("PyTorch step", "step").values()
        shares = [100 * share for share in table.ratios("copy", "step").values()]
        lines.append(
            [
                f"{dtype}, {'NCHW' if layout == 'nchw' else 'channels-last'}",
                str(len(speeds)),
                *(f"{summary(speeds):.1f}" for summary in (statistics.geometric_mean, min)),
                *(f"{summary(shares):.0f}%" for summary in (statistics.geometric_mean, min)),
            ]
        )
    header = ["", "layers", _RATIO, "lowest", "share of a copy's speed", "lowest"]
    return _on_card(result, grid(header, lines, range(1, 6)))


def cuda_filter_means(result: Result) -> str:
    kinds: dict[str, list[float]] = {}
    for row, ratio in result["cuda-filters"].ratios("CuPy", "pypool").items():
        kinds.setdefault(row.rsplit(" ", 2)[0], []).append(ratio)  # without its size and type
    kinds["all"] = [ratio for ratios in kinds.values() for ratio in ratios]
    lines = [
        [kind, str(len(ratios)), f"{statistics.geometric_mean(ratios):.1f}", f"{min(ratios):.1f}"]
        for kind, ratios in kinds.items()
    ]
    return _on_card(result, grid(["", "jobs", _RATIO, "lowest"], lines, [1, 2, 3]))


def cuda_autograd_speeds(result: Result) -> str:
    eager = result["cuda-torch"].ratios("PyTorch", "pypool")
    graphs = result["cuda-torch"].ratios("PyTorch, graph", "pypool, graph")
    lines = [
        [row, f"{ratio:.2f}", f"{graphs[row]:.2f}" if row in graphs else ""]
        for row, ratio in eager.items()
    ]
    return _on_card(result, grid(["", "eager", "in a CUDA graph"], lines, [1, 2]))


def _on_card(result: Result, table: str) -> str:
    return f"{table}\n\nMeasured on {result.environment['GPU']}."


def _mean(speeds: Iterable[Speed]) -> str:
    return rounded(statistics.geometric_mean(speed.ratio for speed in speeds))


def _measured(result: Result, table: str) -> str:
    return f"{table}\n\nMeasured on {result.machine}."


# Each summary by its name in a page, with the suite whose result it takes.
SUMMARIES: dict[str, tuple[str, Callable[[Result], str]]] = {
    "array-means": ("arrays", array_means),
    "everyday-means": ("everyday", everyday_means),
    "everyday-losses": ("everyday", everyday_losses),
    "shape-means": ("shapes", partial(means_and_lowest, "shapes")),
    "range-means": ("ranges", partial(means_and_lowest, "ranges")),
    "region-means": ("regions", partial(means_and_lowest, "regions")),
    "table-means": ("tables", partial(means_and_lowest, "tables")),
    "median-means": ("shapes", median_means),
    "xarray-means": ("xarray", xarray_means),
    "array-losses": ("arrays", array_losses),
    "layer-means": ("networks", layer_means),
    "layer-losses": ("networks", layer_losses),
    "autograd-means": ("torch", autograd_means),
    "models": ("models", model_speeds),
    "cuda-layer-means": ("cuda", cuda_layer_means),
    "cuda-half-means": ("cuda-half", cuda_layer_means),
    "cuda-filter-means": ("cuda-filters", cuda_filter_means),
    "cuda-autograd-speeds": ("cuda-torch", cuda_autograd_speeds),
}
