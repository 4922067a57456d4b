"""Draws docs/speed.svg: pypool's speed over a peer's on a dozen jobs, wins and losses alike."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from harness.highlights import ARRAY_JOBS
from harness.results import Result, Speed, Table

_FASTER, _SLOWER = "#2b6cb0", "#dd6b20"
_TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128)
_JOBS = (
    *("nodata", "nanmean", "rolling-max", "mode-2"),
    *("pyramid-3d", "median-filter", "photo", "rolling-mean"),
)


class _Bar(NamedTuple):
    work: str
    speed: Speed


def draw(results: Mapping[str, Result], path: Path) -> None:
    """Write the chart to `path`, in the format of its suffix. `results` are by suite."""
    bars = sorted(_bars(results), key=lambda bar: bar.speed.ratio)
    ratios = [bar.speed.ratio for bar in bars]
    # A fixed salt and no date keep the file the same when the figures are.
    with matplotlib.rc_context({"font.size": 10, "svg.hashsalt": "", "svg.fonttype": "none"}):
        figure = Figure(figsize=(9, 4.8), layout="constrained")
        axes = figure.subplots()
        for work, (peer, ratio) in bars:
            name = f"{work[0].upper()}{work[1:]} ({peer})"
            axes.barh(name, ratio - 1, left=1, color=_FASTER if ratio >= 1 else _SLOWER)
            label = f"{ratio:.2f}" if ratio < 1.1 else f"{ratio:.1f}"
            end = (max(ratio, 1), len(axes.patches) - 1)
            axes.annotate(label, end, (4, 0), textcoords="offset points", va="center")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log")
        axes.set_xticks(_TICKS, [f"{tick:g}\N{MULTIPLICATION SIGN}" for tick in _TICKS])
        axes.minorticks_off()
        axes.set_xlim(min(0.5, *ratios) / 1.15, max(ratios) * 1.7)
        axes.set_ylim(-0.7, len(bars) - 0.3)
        axes.set_xlabel("The other library's time divided by pypool's (log scale)")
        axes.grid(axis="x", color="0.88")
        axes.set_axisbelow(True)
        axes.tick_params(axis="y", length=0)
        axes.spines[["left", "right", "top"]].set_visible(False)
        figure.suptitle("How many times as fast is pypool? Orange bars are losses.", weight="bold")
        figure.supxlabel(_machines(results), fontsize=8, color="0.3")
        figure.savefig(path, metadata={"Date": None})


def _bars(results: Mapping[str, Result]) -> list[_Bar]:
    jobs = results["arrays"]["array-work"].speeds()
    variations = results["arrays"]["neighbours"].speeds()
    steps = results["networks"]["step-nchw"]
    forward = results["networks"]["forward-nchw"].speeds()
    return [
        *(_Bar(ARRAY_JOBS[job], jobs[job]) for job in _JOBS),
        _mean_of_layers(steps, "PyTorch"),
        _mean_of_layers(steps, "oneDNN"),
        _Bar("Darknet's max-pooling layer, forward", forward["darknet"]),
        _Bar("a 4-level pyramid of a small uint16 raster", variations["pyramid-2d 2000"]),
    ]


def _mean_of_layers(steps: Table, peer: str) -> _Bar:
    ratios = steps.ratios(peer, "pypool").values()
    mean = Speed(peer, statistics.geometric_mean(ratios))
    return _Bar(f"{len(ratios)} NCHW layers, forward and backward, mean", mean)


def _machines(results: Mapping[str, Result]) -> str:
    """The footnote. The two suites may have been recorded on different processors."""
    arrays, networks = results["arrays"].machine, results["networks"].machine
    machines = arrays if arrays == networks else f"Arrays: {arrays}.\nLayers: {networks}"
    return f"{machines}.\nNumPy, bottleneck, tinybrain, GDAL and OpenCV's median use one thread."
