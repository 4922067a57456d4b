"""The README's chart: pypool's speed over the fastest peer's on every row, losses included."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from results import Table

_AHEAD, _BEHIND = "#2b6cb0", "#dd6b20"
_PANELS = {
    "step-nchw": "Forward + backward, NCHW\nagainst PyTorch",
    "step-nhwc": "Forward + backward, NHWC\nagainst PyTorch",
    "forward-nchw": "Forward, NCHW, against the best of\nPyTorch, onnxruntime and OpenVINO",
    "forward-nhwc": "Forward, NHWC\nagainst PyTorch",
    "array-work": "Array work, against the best peer",
}
_MOSAIC: Any = [["step-nchw", "step-nhwc"], ["forward-nchw", "forward-nhwc"], ["array-work"] * 2]


def draw(tables: Mapping[str, Table], environment: Mapping[str, str], path: Path) -> None:
    speeds = {name: _speeds(tables[name]) for name in _PANELS}
    every_speed = [1.0, *(speed for rows in speeds.values() for speed in rows.values())]
    # A fixed salt and no date keep the file the same when the figures are.
    with matplotlib.rc_context({"font.size": 9, "svg.hashsalt": "", "svg.fonttype": "none"}):
        heights = [len(speeds[left]) for left, _ in _MOSAIC]
        figure = Figure(figsize=(8.5, 2 + 0.18 * sum(heights)), layout="constrained")
        panels = figure.subplot_mosaic(_MOSAIC, height_ratios=heights)
        for name, title in _PANELS.items():
            panels[name].set_title(title, loc="left", fontsize=9, fontweight="bold")
            _draw_bars(panels[name], speeds[name])
            panels[name].set_xlim(min(every_speed) / 1.5, max(every_speed) * 2)
        figure.supxlabel(
            "pypool's speed over the peer's, on a log scale. Orange, left of 1: pypool is slower.\n"
            f"{environment['processor']}; {environment['instruction set']}.",
            fontsize=9,
        )
        figure.savefig(path, metadata={"Date": None})


def _speeds(table: Table) -> dict[str, float]:
    """By the row's name, and by its best peer's where the rows have different peers."""
    name_the_peer = len(set(map(tuple, table.rows.values()))) > 1
    return {
        f"{name} ({peer})" if name_the_peer else name: speed
        for name, (peer, speed) in table.speeds().items()
    }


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
