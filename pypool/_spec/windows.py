"""Check the arguments that describe windows, have the planner resolve them, and word its errors."""

from __future__ import annotations

import datetime
import itertools
import numbers
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._core import Deferred, Refusal
from .arguments import (
    LARGEST_PARAMETER,
    MOST_AXES,
    Int,
    array_shape,
    choice,
    few_entries,
    flag,
    integer,
    integers,
    is_sequence,
    synonyms,
)
from .footprints import Footprint, checked_flags, is_footprint
from .listed import listed_in, passing_over
from .numbers import Scalar, scalar
from .plan import PAD_MODES, Axis, Plan, Planner, Shape
from .ranges import Ranges
from .weights import Weights

Ints = Int | Sequence[Int] | NDArray[np.integer[Any]]
AxisKernel = Int | Weights | Ranges
Kernel = Ints | NDArray[np.bool_] | Sequence[Sequence[Int]] | AxisKernel | Sequence[AxisKernel]
Steps = Ints | Sequence[Int | None]  # with None for an axis that has ranges
PaddingName = Literal["valid", "same", "same_lower", "causal"]
Padding = PaddingName | Ints | Sequence[Ints | None]
PadModeName = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
PadMode = PadModeName | Sequence[PadModeName | None] | None

_PerAxis = int | tuple[int, ...]
_Pair = tuple[int, int]
_Entry = TypeVar("_Entry")

_PADDING_NAMES: tuple[str, ...] = get_args(PaddingName)
_PAD_MODE_NAMES: tuple[str, ...] = get_args(PadModeName)

# The pad modes of scipy.ndimage, PyTorch, OpenCV and Dask, with NumPy's name for each.
_FOREIGN_PAD_MODES = {
    "nearest": "edge",
    "replicate": "edge",
    "mirror": "reflect",
    "reflect_101": "reflect",
    "grid-mirror": "symmetric",
    "grid-wrap": "wrap",
    "circular": "wrap",
    "periodic": "wrap",
    "grid-constant": "constant",
    "zeros": "constant",
}
_TWO_REFLECTS = " (as in numpy.pad; what scipy.ndimage calls 'reflect' is 'symmetric' here)"

_PAD_MODE_ADVICE = {
    **synonyms("pad_mode", _FOREIGN_PAD_MODES),
    "mirror": f"write pad_mode='reflect'{_TWO_REFLECTS}",
    **{name: f"write padding={name!r}" for name in _PADDING_NAMES},
}
_PADDING_ADVICE = {
    **{name: f"write padding='same', pad_mode={name!r}" for name in _PAD_MODE_NAMES},
    **{name: f"write padding='same', pad_mode={own!r}" for name, own in _FOREIGN_PAD_MODES.items()},
    **dict.fromkeys(
        ("reflect", "mirror"), f"write padding='same', pad_mode='reflect'{_TWO_REFLECTS}"
    ),
    **synonyms("padding", {"same_upper": "same", "center": "same_lower"}),
    "full": "write the length of the kernel minus 1 as the padding",
}


class Sliding(NamedTuple):
    """Checked window arguments, before they meet a shape."""

    kernel: _PerAxis
    stride: _PerAxis
    padding: int | str | tuple[_Pair, ...]
    dilation: _PerAxis
    ceil_mode: bool
    axes: tuple[int, ...] | None
    pad_mode: _PerAxis
    pad_value: Scalar
    footprint: Footprint | None  # then `kernel` is its shape
    weights: Weights | tuple[Weights | None, ...] | None
    ranges: tuple[Ranges | None, ...] = ()  # if there are any, an entry for each pooled axis
    may_be_picture: bool = False  # see `refuse_colours`

    def plan(self, shape: Shape) -> Plan:
        if self.footprint is not None:
            _require_rank(self.footprint, shape, self.axes)
        axes = self._pooled_axes(shape)
        per_axis = zip(
            axes,
            for_each_axis("kernel", self.kernel, axes),
            for_each_axis("stride", self.stride, axes),
            for_each_axis("dilation", self.dilation, axes),
            for_each_axis("padding", self.padding, axes),
            for_each_axis("pad_mode", self.pad_mode, axes),
            for_each_axis("kernel", self.weights, axes),
            strict=True,
        )
        windows, counter = [], itertools.count(1)
        for own, ranges in itertools.zip_longest(per_axis, self.ranges):
            if ranges is None:
                windows.append(_sliding_axis(shape, self.ceil_mode, *own))
            else:
                windows.append(Axis.of_ranges(shape[own[0]], len(ranges), next(counter)))
        footprint = self.footprint
        if footprint is not None and footprint.flags.all():
            footprint = None  # the loops for boxes are quicker
        if footprint is not None and sum(not window.passes_through for window in windows) > 3:
            raise ValueError(
                f"kernel is a footprint of shape {self.kernel}, but a footprint changes 3 axes "
                "at most"
            )
        return Plan(shape, axes, tuple(windows), pad_value=self.pad_value, footprint=footprint)

    def _pooled_axes(self, shape: Shape) -> Shape:
        if self.axes is None and len(self.ranges) == 1 and len(shape) > 1:
            raise ValueError(
                f"kernel is a Ranges, which pools one axis, so axes must say which of shape {shape}"
            )
        listed = [number for number, ranges in enumerate(self.ranges) if ranges is not None]
        axes = pooled_axes(shape, self.axes, "kernel", self.kernel, listed)
        if self.may_be_picture and self.axes is None:
            refuse_colours(shape, axes)
        return axes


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
        sizes = zip(axes, for_each_axis("output_size", self.output_size, axes), strict=True)
        windows = [_adaptive_axis(shape, axis, outputs, self.by_area) for axis, outputs in sizes]
        return Plan(shape, axes, tuple(windows), self.keepdims)


def sliding(
    kernel: Kernel,
    stride: Steps | None = None,
    padding: Padding = 0,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: object = 0,
) -> Sliding:
    if ranges := listed_in(kernel):
        kernel, stride, padding, dilation, pad_mode = passing_over(
            ranges, kernel, stride, padding, dilation, pad_mode
        )
    footprint = Footprint(checked_flags(kernel)) if is_footprint(kernel) else None
    sizes, weights = _checked_kernel(kernel if footprint is None else footprint.flags.shape)
    default_stride = sizes if footprint is None and weights is None else 1
    constant = scalar("pad_value", pad_value)
    if ignores_pad_value(pad_mode, constant):
        raise ValueError(
            f"pad_value is {pad_value!r}, but pad_mode is {pad_mode!r}, so the padding would not "
            "have that value: pass pad_mode='constant' too"
        )
    return Sliding(
        sizes,
        default_stride if stride is None else _checked_stride(stride),
        _checked_padding(padding),
        integers("dilation", dilation, 1),
        flag("ceil_mode", ceil_mode),
        checked_axes(axes),
        _checked_pad_mode(pad_mode),
        constant,
        footprint,
        weights,
        ranges,
    )


def ignores_pad_value(pad_mode: object, pad_value: object) -> bool:
    """Whether a `pad_value` was given although no axis is padded with a constant."""
    modes = np.ravel(_checked_pad_mode(pad_mode))
    is_default = isinstance(pad_value, (numbers.Number, np.bool_)) and pad_value == 0
    return not is_default and PAD_MODES.index("constant") not in modes


def guarded(
    kernel: Kernel,
    stride: Steps | None,
    padding: Padding,
    dilation: Steps,
    ceil_mode: bool,
    axes: Ints | None,
    pad_mode: PadMode = None,
    pad_value: object = 0,
) -> Sliding:
    """The `sliding` windows of a forward function, which may be given a picture."""
    windows = sliding(kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value)
    return windows._replace(may_be_picture=True)


def adaptive(output_size: Ints, axes: Ints | None = None) -> Adaptive:
    return Adaptive(_checked_output_size(output_size), checked_axes(axes))


def guarded_adaptive(output_size: Ints, axes: Ints | None = None) -> Adaptive:
    """The `adaptive` windows of a forward function, which may be given a picture."""
    return adaptive(output_size, axes)._replace(may_be_picture=True)


def by_area(output_size: Ints, axes: Ints | None = None) -> Adaptive:
    return guarded_adaptive(output_size, axes)._replace(by_area=True)


def whole(axes: Ints | None = None, keepdims: bool = True) -> Adaptive:
    return Adaptive(1, checked_axes(axes), flag("keepdims", keepdims))


def planned(windows: Deferred[Planner], input_shape: object) -> Plan:
    return windows.resolve().plan(array_shape("input_shape", input_shape))


def _checked_kernel(kernel: object) -> tuple[_PerAxis, Weights | tuple[Weights | None, ...] | None]:
    """The number of taps, and their weights if there are any, for all axes or for each."""
    if isinstance(kernel, (str, datetime.timedelta, np.timedelta64)):  # as pandas takes them
        raise TypeError(
            f"kernel must be an integer or one for each pooled axis, not {kernel!r}: write the "
            "number of cells in a window, or for a duration pypool.Ranges.trailing(times, span)"
        )
    if isinstance(kernel, Weights):
        return len(kernel), kernel
    if isinstance(kernel, np.ndarray) and kernel.ndim and kernel.dtype.kind == "f":
        raise TypeError(
            f"kernel must be an integer or one for each pooled axis, not an array of "
            f"{kernel.dtype}: for weights, write pypool.Weights(kernel)"
        )
    if not (isinstance(kernel, (tuple, list)) and any(isinstance(k, Weights) for k in kernel)):
        return integers("kernel", kernel, 1), None
    sizes = [len(entry) if isinstance(entry, Weights) else entry for entry in kernel]
    weights = [entry if isinstance(entry, Weights) else None for entry in kernel]
    return integers("kernel", sizes, 1), tuple(weights)


def _require_rank(footprint: Footprint, shape: Shape, axes: tuple[int, ...] | None) -> None:
    problem = f"kernel is a footprint of shape {footprint.flags.shape}, but"
    if axes is not None and len(axes) != footprint.flags.ndim:
        raise ValueError(f"{problem} needs one dimension for each of axes {axes}")
    if footprint.flags.ndim > len(shape):
        raise ValueError(f"{problem} the input has only the shape {shape}")


def _checked_stride(stride: object) -> _PerAxis:
    """The stride is the third argument, where other libraries take a padding or a function."""
    if isinstance(stride, str):
        word = stride.lower()
        remedy = _PADDING_ADVICE.get(word, "a name belongs in padding or pad_mode")
        if word in _PADDING_NAMES:
            remedy = f"write padding={word!r}"
        raise TypeError(
            f"stride must be an integer, not {stride!r}: {remedy}, and add stride=1 for a window "
            "at every cell"
        )
    if callable(stride):
        raise TypeError(
            f"stride must be an integer, not {stride!r}: pypool takes no function, so call the "
            "one for your statistic, such as avg_pool or median_pool"
        )
    return integers("stride", stride, 1)


def _checked_output_size(output_size: object) -> _PerAxis:
    if isinstance(output_size, (tuple, list)) and any(size is None for size in output_size):
        raise TypeError(
            "output_size must be an integer, not None: to keep the length of an axis, write that "
            "length, or leave the axis out of axes"
        )
    return integers("output_size", output_size, 1)


def _checked_padding(padding: object) -> int | str | tuple[_Pair, ...]:
    """One number, the name of a rule, or a (before, after) pair for each axis."""
    if isinstance(padding, str):
        return choice("padding", padding, _PADDING_NAMES, _PADDING_ADVICE)
    if padding is None:
        raise TypeError("padding must be an integer, not None: write padding=0 for no padding")
    if not is_sequence(padding):
        return integer("padding", padding, 0)
    pairs = []
    for entry in few_entries("padding", padding, MOST_AXES):
        if isinstance(entry, str):
            raise TypeError(
                f"padding must be an integer on each axis, not {entry!r}: a name applies to all "
                "pooled axes, so write it once, as in padding='same'"
            )
        sides = integers("padding", entry, 0)
        if isinstance(sides, int):
            sides = (sides, sides)
        if len(sides) != 2:
            raise ValueError(f"padding entry {sides} must be an integer or a (before, after) pair")
        pairs.append((sides[0], sides[1]))
    return tuple(pairs)


def _checked_pad_mode(pad_mode: object) -> _PerAxis:
    """The number of the mode in PAD_MODES, for all axes or for each."""

    def number(mode: object) -> int:
        if mode is None:
            return 0
        return PAD_MODES.index(choice("pad_mode", mode, _PAD_MODE_NAMES, _PAD_MODE_ADVICE))

    if not is_sequence(pad_mode):
        return number(pad_mode)
    return tuple(map(number, few_entries("pad_mode", pad_mode, MOST_AXES)))


def checked_axes(axes: object) -> tuple[int, ...] | None:
    if axes is None:
        return None
    if isinstance(axes, str):  # a data format of Keras, or a dimension of xarray or pandas
        raise TypeError(
            f"axes must be an integer or several, not {axes!r}: write the numbers of the axes to "
            "pool, such as axes=(1, 2) for channels-last images or axes=0 for the rows of a table"
        )
    checked = integers("axes", axes, -LARGEST_PARAMETER)
    return (checked,) if isinstance(checked, int) else checked


def pooled_axes(
    shape: Shape,
    axes: tuple[int, ...] | None,
    name: str,
    sizes: _PerAxis,
    may_be_empty: Sequence[int] = (),
) -> tuple[int, ...]:
    """The axes to pool, counted from 0. By default they follow from the argument `sizes`.

    Only those at the positions `may_be_empty` among them may have length 0.
    """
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
        raise ValueError(
            f"axes {axes} must be distinct and in increasing order for shape {shape}: write "
            f"axes={tuple(sorted(set(pooled)))}, and give any sizes for each axis in that order"
        )
    for position, axis in enumerate(pooled):
        if shape[axis] == 0 and position not in may_be_empty:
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
    padding: int | str | _Pair,
    pad_mode: int,
    weights: Weights | None,
) -> Axis:
    window = Axis(shape[axis], 1, kernel, stride, dilation, pad_mode=pad_mode, weights=weights)
    rule = None
    if isinstance(padding, str):
        rule, ceil_mode = None if padding == "valid" else padding, False
    else:
        before, after = (padding, padding) if isinstance(padding, int) else padding
        window = window._replace(before=before, after=after)
    try:
        return _core.plan_sliding_axis(window, rule, _core.CEIL if ceil_mode else _core.FLOOR)
    except Refusal as refusal:
        raise ValueError(_worded(refusal, axis, window, rule)) from None


def _worded(refusal: Refusal, axis: int, window: Axis, rule: str | None) -> str:
    sizes = f"length {window.length}, kernel {window.kernel}, dilation {window.dilation}"
    if refusal.cause == "extent too large":
        return (
            f"axis {axis} ({sizes}) has a kernel extent of {refusal.found}, above {refusal.limit}"
        )
    padding = repr(rule) if rule else (window.before, window.after)
    described = f"axis {axis} ({sizes}, stride {window.stride}, padding {padding})"
    if refusal.cause == "no output":
        return (
            f"{described} has no output: the kernel spans {refusal.found} cells, "
            f"and the padded input only {refusal.limit}"
        )
    return f"on {described}, every tap of window {refusal.found} falls in the padding"


def _adaptive_axis(shape: Shape, axis: int, outputs: int, by_area: bool) -> Axis:
    try:
        return _core.plan_adaptive_axis(Axis(shape[axis], outputs), by_area)
    except Refusal as refusal:
        raise ValueError(
            f"output_size {outputs} times the length {shape[axis]} of axis {axis} "
            f"is above {refusal.limit}"
        ) from None
