"""Draw the tutorial's diagrams as SVG files beside this script.

pypool computes every result that they show. A test fails if the files differ from what this script
draws, so run it after a change.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pypool

SERIES = np.array([2, 7, 1, 4, 3])
IMAGE = np.array([[1, 5, 2, 0], [3, 4, 8, 6], [9, 2, 1, 1], [0, 6, 3, 7]])
OUTPUT_GRADIENT = np.array([[4.0, 8.0], [12.0, 16.0]])

CELL = 30  # the side of a cell, in pixels
INK, FAINT, WHITE = "#1c2128", "#8c959f", "#ffffff"
COLOURS = ["#b6d7f7", "#fbd3a6", "#bfe6c0", "#e2cbf3", "#f8e58c"]  # one for each window


class Drawing:
    """An SVG picture on a white ground. Positions and sizes are measured in cells."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.shapes: list[str] = []

    def text(self, x: float, y: float, words: str, colour: str = INK, bold: bool = False) -> None:
        """Write `words` with their centre at (x, y)."""
        weight = "bold" if bold else "normal"
        self.shapes.append(
            f'<text x="{x * CELL:g}" y="{y * CELL + 5:g}" fill="{colour}" font-weight="{weight}">'
            f"{words}</text>"
        )

    def box(self, x: float, y: float, fill: str, outline: str = INK, dashed: bool = False) -> None:
        """Draw an empty cell with its top left corner at (x, y)."""
        dashes = "3 3" if dashed else "none"
        self.shapes.append(
            f'<rect x="{x * CELL + 1:g}" y="{y * CELL + 1:g}" width="{CELL - 2}" '
            f'height="{CELL - 2}" fill="{fill}" stroke="{outline}" stroke-dasharray="{dashes}"/>'
        )

    def cell(self, x: float, y: float, value: float, fill: str) -> None:
        """Draw a cell that holds `value`. A white cell is drawn faintly."""
        ink = FAINT if fill == WHITE else INK
        self.box(x, y, fill, ink)
        self.text(x + 0.5, y + 0.5, f"{value:g}", ink)

    def arrow(self, x: float, y: float, length: float) -> None:
        """Draw an arrow that points right from (x, y)."""
        path = f"M{x * CELL:g} {y * CELL:g} h{length * CELL:g} m-6 -4 l6 4 l-6 4"
        self.shapes.append(f'<path d="{path}" fill="none" stroke="{INK}"/>')

    def svg(self) -> str:
        width, height = f"{self.width * CELL:g}", f"{self.height * CELL:g}"
        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
            'font-size="14" text-anchor="middle">'
        )
        ground = f'<rect width="{width}" height="{height}" rx="6" fill="{WHITE}"/>'
        return "\n".join([opening, ground, *self.shapes, "</svg>\n"])


def draw_windows(
    drawing: Drawing, left: float, title: str, before: int, options: dict[str, Any]
) -> None:
    """Draw SERIES once for each window of `max_pool`, with that window's maximum beside it.

    `before` is the number of padded positions that `options` put in front of the series.
    """
    kernel, dilation = options["kernel"], options.get("dilation", 1)
    stride = options.get("stride", kernel)
    maxima = pypool.max_pool(SERIES, **options)
    windows = [
        [number * stride - before + tap * dilation for tap in range(kernel)]
        for number in range(len(maxima))
    ]
    end = max(len(SERIES), windows[-1][-1] + 1)
    origin = left + before
    drawing.text(left + (before + end + 2.3) / 2, 0.6, title, bold=True)
    for number, (window, maximum) in enumerate(zip(windows, maxima, strict=True)):
        assert maximum == max(SERIES[i] for i in window if 0 <= i < len(SERIES)), title
        top, colour = 1.2 + 1.15 * number, COLOURS[number]
        for position in range(-before, end):
            fill = colour if position in window else WHITE
            if 0 <= position < len(SERIES):
                drawing.cell(origin + position, top, SERIES[position], fill)
            else:
                drawing.box(origin + position, top, fill, FAINT, dashed=True)
        drawing.arrow(origin + end + 0.25, top + 0.5, 0.8)
        drawing.cell(origin + end + 1.3, top, maximum, colour)


def series_figure(*panels: tuple[str, int, dict[str, Any]]) -> Drawing:
    """Panels side by side. Each is given by the last three arguments of `draw_windows`."""
    rows = max(pypool.output_shape(SERIES.shape, **options)[0] for _, _, options in panels)
    panel_width = 10.3
    drawing = Drawing(panel_width * len(panels), 1.4 + 1.15 * rows)
    for number, panel in enumerate(panels):
        draw_windows(drawing, 0.4 + panel_width * number, *panel)
    return drawing


def draw_grid(
    drawing: Drawing, left: float, title: str, values: NDArray[Any], coloured: Any = True
) -> None:
    """Draw a 4 x 4 input or a 2 x 2 output, with each `coloured` cell in its window's colour."""
    side = len(values)
    top, window_side = 1.2 + (4 - side) / 2, side // 2
    drawing.text(left + side / 2, top - 0.6, title, bold=True)
    coloured = np.broadcast_to(coloured, values.shape)
    for row, column in np.ndindex(side, side):
        window = 2 * (row // window_side) + column // window_side
        fill = COLOURS[window] if coloured[row, column] else WHITE
        drawing.cell(left + column, top + row, values.item(row, column), fill)


def kernel_figure() -> Drawing:
    drawing = Drawing(9, 5.6)
    draw_grid(drawing, 0.4, "x", IMAGE)
    drawing.arrow(4.8, 3.2, 1.4)
    draw_grid(drawing, 6.6, "y", pypool.max_pool(IMAGE, 2))
    return drawing


def mask_figure() -> Drawing:
    y, mask = pypool.max_pool(IMAGE, 2, return_mask=True)
    indices = np.arange(IMAGE.size).reshape(IMAGE.shape)
    winners = np.isin(indices, mask)
    drawing = Drawing(18.6, 5.6)
    for left, titles, cells, outputs in [
        (0.4, ("x", "y"), IMAGE, y),
        (10.2, ("index of each cell", "mask"), indices, mask),
    ]:
        draw_grid(drawing, left, titles[0], cells, winners)
        drawing.arrow(left + 4.4, 3.2, 1.2)
        draw_grid(drawing, left + 6, titles[1], outputs)
    return drawing


def gradient_figure() -> Drawing:
    drawing = Drawing(18.6, 5.6)
    layers: list[pypool.MaxPool | pypool.AvgPool] = [pypool.MaxPool(2), pypool.AvgPool(2)]
    for left, layer in zip([0.4, 10.2], layers, strict=True):
        layer.forward(IMAGE)
        dx = layer.backward(OUTPUT_GRADIENT)
        draw_grid(drawing, left, "dy", OUTPUT_GRADIENT)
        drawing.arrow(left + 2.4, 3.2, 1.2)
        draw_grid(drawing, left + 4, f"dx of {type(layer).__name__}", dx, dx != 0)
    return drawing


def figures() -> dict[str, Drawing]:
    """Each diagram, by the name of its file."""
    sliding = {"kernel": 3, "stride": 1}
    return {
        "kernel.svg": kernel_figure(),
        "stride.svg": series_figure(
            ("kernel 2, stride 2", 0, {"kernel": 2}),
            ("kernel 2, stride 1", 0, {"kernel": 2, "stride": 1}),
        ),
        "ceil_mode.svg": series_figure(
            ("kernel 2, ceil_mode=True", 0, {"kernel": 2, "ceil_mode": True})
        ),
        "padding.svg": series_figure(
            ("kernel 3, stride 2, padding 1", 1, {"kernel": 3, "stride": 2, "padding": 1})
        ),
        "same_causal.svg": series_figure(
            ('kernel 3, stride 1, "same"', 1, {**sliding, "padding": "same"}),
            ('kernel 3, stride 1, "causal"', 2, {**sliding, "padding": "causal"}),
        ),
        "dilation.svg": series_figure(
            ("kernel 2, stride 1, dilation 2", 0, {"kernel": 2, "stride": 1, "dilation": 2})
        ),
        "mask.svg": mask_figure(),
        "gradient.svg": gradient_figure(),
    }


if __name__ == "__main__":
    for name, figure in figures().items():
        Path(__file__).with_name(name).write_text(figure.svg(), encoding="utf-8")
