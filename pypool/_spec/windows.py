"""Turn each public spelling of the windows into a plan, and word the errors."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import _core
from .arguments import (
    LARGEST_PARAMETER,
    LARGEST_SIZE,
    MOST_AXES,
    array_shape,
    choice,
    few_entries,
    flag,
    integer,
    integers,
    is_sequence,
)
from .edges import padded
from .missing import scalar
from .options import Spelling, spelled
from .plan import PAD_MODES, Axis, Plan, Planner, Shape

Ints = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]
PadMode = str | Sequence[str | None] | None

_PerAxis = int | tuple[int, ...]
_Pair = tuple[int, int]
_Entry = TypeVar("_Entry")


class Sliding(NamedTuple):
    """Checked window arguments, before they meet a shape."""

    kernel: _PerAxis
    stride: _PerAxis
    padding: int | str | tuple[_Pair, ...]
    dilation: _PerAxis
    ceil_mode: bool
    axes: tuple[int, ...] | None
    pad_mode: _PerAxis
    pad_value: Any
    may_be_picture: bool = False  # see `refuse_colours`

    def plan(self, shape: Shape) -> Plan:
        axes = pooled_axes(shape, self.axes, "kernel", self.kernel)
        if self.may_be_picture and self.axes is None:
            refuse_colours(shape, axes)
        per_axis = zip(
            axes,
            for_each_axis("kernel", self.kernel, axes),
            for_each_axis("stride", self.stride, axes),
            for_each_axis("dilation", self.dilation, axes),
            for_each_axis("padding", self.padding, axes),
            for_each_axis("pad_mode", self.pad_mode, axes),
            strict=True,
        )
        windows = [_sliding_axis(shape, self.ceil_mode, *own) for own in per_axis]
        return Plan(shape, axes, tuple(windows), pad_value=self.pad_value)


class Adaptive(NamedTuple):
    """Checked arguments of adaptive pooling. Global pooling has the size 1."""

    output_size: _PerAxis
    axes: tuple[int, ...] | None
    keepdims: bool = True
    by_area: bool = False
    may_be_picture: bool = False  # see `refuse_colours`

    def plan(self, shape: Shape) -> Plan:
        axes = pooled_axes(shape, self.axes, "output_size", self.output_size)
        if self.may_be_picture and self.axes is None:
            refuse_colours(shape, axes)
        windows = []
        for axis, outputs in zip(
            axes, for_each_axis("output_size", self.output_size, axes), strict=True
        ):
            if shape[axis] * outputs > LARGEST_SIZE:
                raise ValueError(
                    f"output_size {outputs} times the length {shape[axis]} of axis {axis} "
                    f"is above {LARGEST_SIZE}"
                )
            window = Axis(*_core.adaptive_axis(shape[axis], outputs))
            if self.by_area and window.adaptive:
                common = math.gcd(shape[axis], outputs)
                window = window._replace(
                    window_units=shape[axis] // common, cell_units=outputs // common
                )
            windows.append(window)
        plan = Plan(shape, axes, tuple(windows), self.keepdims)
        if plan.weighs_area and len(plan.lean().axes) > 3:
            raise ValueError(
                f"output_size {self.output_size} changes {len(plan.lean().axes)} axes of shape "
                f"{shape}, but area pooling takes 3 at most"
            )
        return plan


def sliding(
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Any = 0,
) -> Sliding:
    sizes, pad_value = integers("kernel", kernel, 1), scalar("pad_value", pad_value)
    if ignores_pad_value(pad_mode, pad_value):
        raise ValueError(
            f"pad_value is {pad_value!r}, but pad_mode is {pad_mode!r}, so the padding would not "
            "have that value: pass pad_mode='constant' too"
        )
    return Sliding(
        sizes,
        sizes if stride is None else integers("stride", stride, 1),
        _checked_padding(padding),
        integers("dilation", dilation, 1),
        flag("ceil_mode", ceil_mode),
        checked_axes(axes),
        _checked_pad_mode(pad_mode),
        pad_value,
    )


def ignores_pad_value(pad_mode: PadMode, pad_value: Any) -> bool:
    modes = np.ravel(_checked_pad_mode(pad_mode))
    is_default = isinstance(pad_value, (numbers.Number, np.bool_)) and pad_value == 0
    return not is_default and PAD_MODES.index("constant") not in modes


def guarded(*arguments: Any) -> Sliding:
    """The `sliding` windows of a forward function, which may be given a picture."""
    return sliding(*arguments)._replace(may_be_picture=True)


def adaptive(output_size: Ints, axes: Ints | None = None) -> Adaptive:
    return Adaptive(integers("output_size", output_size, 1), checked_axes(axes))


def guarded_adaptive(output_size: Ints, axes: Ints | None = None) -> Adaptive:
    """The `adaptive` windows of a forward function, which may be given a picture."""
    return adaptive(output_size, axes)._replace(may_be_picture=True)


def by_area(output_size: Ints, axes: Ints | None = None) -> Adaptive:
    return guarded_adaptive(output_size, axes)._replace(by_area=True)


def whole(axes: Ints | None = None, keepdims: bool = True) -> Adaptive:
    return Adaptive(1, checked_axes(axes), flag("keepdims", keepdims))


def planned(windows: Spelling, input_shape: Any) -> Plan:
    planner: Planner = spelled(windows)
    return planner.plan(array_shape("input_shape", input_shape))


def _checked_padding(padding: Any) -> int | str | tuple[_Pair, ...]:
    if isinstance(padding, str):
        return choice("padding", padding, ("valid", "same", "same_lower", "causal"))
    if not is_sequence(padding):
        return integer("padding", padding, 0)
    pairs = []
    for entry in few_entries("padding", padding, MOST_AXES):
        sides = integers("padding", entry, 0)
        if isinstance(sides, int):
            sides = (sides, sides)
        if len(sides) != 2:
            raise ValueError(f"padding entry {sides} must be an integer or a (before, after) pair")
        pairs.append((sides[0], sides[1]))
    return tuple(pairs)


def _checked_pad_mode(pad_mode: Any) -> _PerAxis:
    def number(mode: Any) -> int:
        return 0 if mode is None else PAD_MODES.index(choice("pad_mode", mode, PAD_MODES[1:]))

    if not is_sequence(pad_mode):
        return number(pad_mode)
    return tuple(map(number, few_entries("pad_mode", pad_mode, MOST_AXES)))


def checked_axes(axes: Any) -> tuple[int, ...] | None:
    if axes is None:
        return None
    checked = integers("axes", axes, -LARGEST_PARAMETER)
    return (checked,) if isinstance(checked, int) else checked


def pooled_axes(
    shape: Shape, axes: tuple[int, ...] | None, name: str, sizes: _PerAxis
) -> tuple[int, ...]:
    rank = len(shape)
    if rank == 0:
        raise ValueError("the input has shape (), so there is no axis to pool")
    if axes is None:
        if isinstance(sizes, int) and rank not in (1, 2, 4):
            choices = (
                "axes=(1, 2) for (C, H, W), axes=(0, 1) for (H, W, C), axes=(2,) for (N, C, L) "
                "or axes=(0, 1, 2) for (D, H, W)"
                if rank == 3
                else "axes=(-3, -2, -1) for (N, C, D, H, W), axes=(1, 2, 3) for (N, D, H, W, C) "
                "or axes=(-2, -1) for a stack of planes"
            )
            raise ValueError(f"the axes to pool in shape {shape} are ambiguous: pass {choices}")
        count = min(rank, 2) if isinstance(sizes, int) else len(sizes)
        if not 1 <= count <= rank:
            raise ValueError(f"{name} {sizes} must have 1 to {rank} entries for {shape}")
        axes = tuple(range(-count, 0))
    if not axes:
        raise ValueError(f"axes {axes} must name at least one axis")
    if not all(-rank <= axis < rank for axis in axes):
        raise ValueError(f"axes {axes} are out of range for shape {shape}")
    pooled = tuple(axis % rank for axis in axes)
    if list(pooled) != sorted(set(pooled)):
        raise ValueError(f"axes {axes} must be distinct and in increasing order for shape {shape}")
    for axis in pooled:
        if shape[axis] == 0:
            raise ValueError(f"axis {axis} of shape {shape} has length 0, so it cannot be pooled")
    return pooled


def refuse_colours(shape: Shape, pooled: Shape) -> None:
    """Refuse the default axes where they look like the width and the colours of a picture.

    Layers, global pooling, gradients and the dialects do not ask, since a network knows its layout.
    """
    if len(pooled) == 2 and len(shape) > 2 and shape[-1] in (3, 4) and min(shape[-3:-1]) >= 16:
        raise ValueError(
            f"x has shape {shape}, whose last axis looks like the colours of a picture: pass "
            "axes=(-3, -2) to pool its height and width, or axes=(-2, -1) to pool the last two axes"
        )


def for_each_axis(name: str, value: _Entry | tuple[_Entry, ...], axes: Shape) -> tuple[_Entry, ...]:
    if not isinstance(value, tuple):
        return (value,) * len(axes)
    if len(value) != len(axes):
        hint = "; a (before, after) pair is one entry: [(1, 2)]" if name == "padding" else ""
        raise ValueError(
            f"{name} has {len(value)} entries, but needs one for each of axes {axes}{hint}"
        )
    return value


def _sliding_axis(
    shape: Shape,
    ceil_mode: bool,
    axis: int,
    kernel: int,
    stride: int,
    dilation: int,
    padding: Any,
    pad_mode: int,
) -> Axis:
    length = shape[axis]
    described = f"axis {axis} (length {length}, kernel {kernel}, dilation {dilation}"
    extent = dilation * (kernel - 1) + 1
    if extent > LARGEST_PARAMETER:
        raise ValueError(f"{described}) has a kernel extent of {extent}, above {LARGEST_PARAMETER}")
    if isinstance(padding, int):
        before = after = padding
    elif isinstance(padding, tuple):
        before, after = padding
    elif padding == "valid":
        before = after = 0
    elif padding == "causal":
        before, after = extent - 1, 0
    else:
        before, after = _core.same_padding(length, extent, stride, padding == "same_lower")
    rounding = _core.CEIL if ceil_mode and not isinstance(padding, str) else _core.FLOOR
    window = Axis(length, 1, kernel, stride, dilation, before, after)
    window = window._replace(pad_mode=pad_mode if before or after else 0)
    cells = padded(window)
    outputs = _core.count_windows(rounding, cells.length, extent, stride, cells.before, cells.after)
    described += f", stride {stride}, padding ({before}, {after}))"
    if outputs < 1:
        raise ValueError(
            f"{described} has no output: the kernel spans {extent} cells, "
            f"and the padded input only {length + before + after}"
        )
    window = window._replace(outputs=outputs)
    empty = _core.find_empty_window(padded(window))
    if empty >= 0:
        raise ValueError(f"on {described}, every tap of window {empty} falls in the padding")
    return window
