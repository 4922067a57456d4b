"""The README's chart: pypool's speed over the fastest peer's on every row, losses included."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from highlights import ARRAY_WORK
from matplotlib.figure import Figure
from results import Result

_AHEAD, _BEHIND = "#2b6cb0", "#dd6b20"
_LAYER_PANELS = {
    "step-nchw": "Forward + backward,\nNCHW, against the better\nof oneDNN and PyTorch",
    "step-nhwc": "Forward + backward,\nNHWC, against PyTorch",
    "forward-nchw": "Forward, NCHW, against the\nbest of oneDNN, PyTorch,\nonnxruntime, OpenVINO",
    "forward-nhwc": "Forward, NHWC,\nagainst PyTorch",
}
_HEADING: dict[str, Any] = {"x": 0.01, "ha": "left", "fontsize": 11, "fontweight": "bold"}


def draw(array_work: Result, networks: Result, path: Path) -> None:
    fastest_first = sorted(array_work["array-work"].speeds().items(), key=lambda row: -row[1].ratio)
    arrays = {
        f"{ARRAY_WORK.get(row, row).replace('`', '')} ({peer})": speed
        for row, (peer, speed) in fastest_first
    }
    layers = {
        title: {row: speed for row, (_, speed) in networks[name].speeds().items()}
        for name, title in _LAYER_PANELS.items()
    }
    # A fixed salt and no date keep the file the same when the figures are.
    with matplotlib.rc_context({"font.size": 9, "svg.hashsalt": "", "svg.fonttype": "none"}):
        inches = [0.6 + 0.18 * len(arrays), 1.1 + 0.18 * max(map(len, layers.values()))]
        figure = Figure(figsize=(8.5, 0.3 + sum(inches)), layout="constrained")
        upper, lower = figure.subfigures(2, height_ratios=inches, squeeze=False).flat

        upper.suptitle("Array work, against the fastest peer on each job", **_HEADING)
        upper.supxlabel(f"{array_work.machine}. Some of these peers have one thread.", fontsize=8)
        panel = upper.subplots()
        _draw_bars(panel, arrays)
        panel.set_xlim(min(1, *arrays.values()) / 1.1, max(1, *arrays.values()) * 1.5)

        lower.suptitle("Pooling layers of networks, called on NumPy arrays", **_HEADING)
        lower.supxlabel(f"{networks.machine}. oneDNN cannot run psp.", fontsize=8)
        every_speed = [1.0, *(speed for speeds in layers.values() for speed in speeds.values())]
        panels = lower.subplots(1, len(layers), sharey=True)
        for panel, (title, speeds) in zip(panels, layers.items(), strict=True):
            panel.set_title(title, loc="left", fontsize=9)
            _draw_bars(panel, speeds)
            panel.set_xlim(min(every_speed) / 1.1, max(every_speed) * 2.5)

        figure.supxlabel(
            "pypool's speed over the peer's, on a log scale. Orange, left of 1: pypool is slower.",
            fontsize=9,
        )
        figure.savefig(path, metadata={"Date": None})


def _draw_bars(panel: Any, speeds: Mapping[str, float]) -> None:
    for name, speed in speeds.items():
        panel.barh(name, speed - 1, left=1, color=_AHEAD if speed >= 1 else _BEHIND)
        label = f"{speed:.2f}" if speed < 1 else f"{speed:.1f}"
        end = (max(speed, 1), name)
        panel.annotate(label, end, (3, 0), textcoords="offset points", va="center")
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_xscale("log")
    panel.set_xticks([])
    panel.minorticks_off()
    panel.set_ylim(len(speeds) - 0.4, -0.6)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
