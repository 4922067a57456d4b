"""Explicit per-axis numbers for one input shape."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._core import Keyed, key_of
from .arguments import LARGEST_SIZE
from .footprints import Footprint
from .numbers import Scalar
from .weights import Weights

Shape = tuple[int, ...]
Outputs = TypeVar("Outputs", int, NDArray[np.int64])

PAD_MODES = (None, "constant", "edge", "reflect", "symmetric", "wrap")  # by their numbers


class Axis(NamedTuple):
    """The windows along one pooled axis.

    Window i starts at ``i * stride - before``. If `adaptive`, it spans floor(i * length /
    outputs) to ceil((i + 1) * length / outputs) instead, and `kernel` is the longest span.
    Kernels take any number of outputs, so the dialects may plan windows that are empty.

    An adaptive axis with `cell_units` weighs its cells by area: see Units in ``pyx/core/job.pxd``.
    """

    length: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    adaptive: bool = False
    pad_mode: int = 0  # among PAD_MODES
    window_units: int = 0
    cell_units: int = 0
    offset_units: int = 0  # of the first window, in a part of such an axis
    weights: Weights | None = None  # of the taps of a sliding axis
    listed: int = 0  # the number, from 1, of its Ranges among those that each run brings

    @classmethod
    def of_ranges(cls, length: int, count: int, number: int) -> Axis:
        """A listed axis. `start` and `stop` do not apply to it, and `kernel` is only a bound."""
        return cls(length, count, max(length, 1), listed=number)

    def start(self, output: Outputs) -> Outputs:
        """The first cell of a window, or of an array of windows. It may lie in the padding."""
        if self.adaptive:
            return output * self.length // self.outputs
        return output * self.stride - self.before

    def stop(self, output: Outputs) -> Outputs:
        if self.adaptive:
            return -(-(output + 1) * self.length // self.outputs)
        return self.start(output) + self.dilation * (self.kernel - 1) + 1

    @property
    def passes_through(self) -> bool:
        """Whether each window is the cell at its own place."""
        own_cell = (self.kernel, self.stride, self.before, self.outputs) == (1, 1, 0, self.length)
        return own_cell and not (self.cell_units or self.listed) and self.weights is None


class Geometry(NamedTuple):
    """A problem as it lies in memory: (outer, D, H, W, inner), dense, in C order."""

    outer: int
    windows: tuple[Axis, Axis, Axis]
    inner: int
    footprint: Footprint | None = None  # over the last of the windows, if it has fewer dimensions

    @classmethod
    def of_cells(cls, count: int) -> Geometry:
        """The geometry of an elementwise operation."""
        return cls(count, (Axis(1, 1), Axis(1, 1), Axis(1, 1)), 1)


class Planner(Protocol):
    """Checked window arguments, which give a plan once they meet a shape."""

    def plan(self, shape: Shape) -> Plan: ...


class Plan(Keyed):
    """The windows along the pooled `axes` of an input shape. Treat it as immutable.

    Back ends always work with `output_shape`. Without `keepdims`, callers see it with the
    pooled axes left out, as `visible_shape`.
    """

    def __init__(
        self,
        input_shape: Shape,
        axes: Shape,
        windows: tuple[Axis, ...],
        keepdims: bool = True,
        pad_value: Scalar = 0,
        footprint: Footprint | None = None,
    ):
        outputs = {axis: window.outputs for axis, window in zip(axes, windows, strict=True)}
        self.cache_key = key_of((input_shape, axes, *map(tuple, windows), keepdims, footprint))
        self.input_shape = input_shape
        self.output_shape = tuple(outputs.get(axis, n) for axis, n in enumerate(input_shape))
        self.visible_shape = tuple(
            n for axis, n in enumerate(self.output_shape) if keepdims or axis not in axes
        )
        self.keepdims = keepdims
        self.pad_value = pad_value  # as given; calls take it from their Options
        self.has_edges = any(window.pad_mode for window in windows)
        self.pads_with_constant = any(PAD_MODES[w.pad_mode] == "constant" for w in windows)
        self.weighs_area = any(window.cell_units for window in windows)
        self.weighs_taps = any(window.weights is not None for window in windows)
        self.has_ranges = any(window.listed for window in windows)
        self.footprint = footprint  # with a dimension for each pooled axis
        self.axes = axes
        self.windows = windows
        self.cells = math.prod(window.length for window in windows)
        self.outputs = math.prod(window.outputs for window in windows)
        self.taps = math.prod(window.kernel for window in windows)
        if math.prod(n or 1 for n in self.output_shape) > LARGEST_SIZE:
            raise ValueError(
                f"the output shape {self.output_shape} has more than {LARGEST_SIZE} elements"
            )

    def plan(self, shape: Shape) -> Plan:
        if shape != self.input_shape:
            raise ValueError(f"the input has shape {shape}, not the planned {self.input_shape}")
        return self

    def squeezed(self) -> Plan:
        """The plan without the axes whose windows are single cells. One axis always stays."""
        kept = [n for n, window in enumerate(self.windows) if not window.passes_through] or [-1]
        if len(kept) == len(self.axes):
            return self
        axes, windows = zip(*((self.axes[n], self.windows[n]) for n in kept), strict=True)
        footprint = self.footprint and self.footprint.along(kept)
        return Plan(self.input_shape, axes, windows, footprint=footprint)

    def for_kernel(self) -> Plan:
        """The plan, squeezed if it has more than the three axes that a kernel takes."""
        return self.squeezed() if len(self.axes) > 3 else self

    def without_pad_value(self) -> Plan:
        return Plan(self.input_shape, self.axes, self.windows, footprint=self.footprint)

    def without_footprint(self) -> Plan:
        return Plan(self.input_shape, self.axes, self.windows, self.keepdims, self.pad_value)

    def without_ranges(self) -> Plan:
        """The plan for a mask that may name any cell, so only the numbers of windows matter."""
        windows = [Axis(w.length, w.outputs) if w.listed else w for w in self.windows]
        return Plan(self.input_shape, self.axes, tuple(windows), self.keepdims)

    def geometry(self, order: tuple[int, ...]) -> Geometry:
        """The problem for arrays whose axes lie in memory in `order`, slowest first."""
        first = min(map(order.index, self.axes))
        lengths = [self.input_shape[axis] for axis in order]
        numbers = [self.axes.index(axis) for axis in order if axis in self.axes]
        depth, height, width = (Axis(1, 1), Axis(1, 1), *(self.windows[n] for n in numbers))[-3:]
        return Geometry(
            math.prod(lengths[:first]),
            (depth, height, width),
            math.prod(lengths[first + len(self.axes) :]),
            self.footprint and self.footprint.along(numbers),
        )
