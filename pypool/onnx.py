"""ONNX's pooling operators on pypool's kernels, for ``onnx.reference.ReferenceEvaluator``.

`OPS` holds MaxPool, AveragePool, LpPool, MaxUnpool, GlobalMaxPool, GlobalAveragePool,
GlobalLpPool, MaxRoiPool and RoiAlign. Install with the extra ``[onnx]``.

>>> import numpy as np
>>> from onnx.helper import make_node
>>> from onnx.reference import ReferenceEvaluator
>>> from pypool.onnx import OPS
>>> node = make_node("MaxPool", ["x"], ["y", "indices"], kernel_shape=[2], strides=[2])
>>> x = np.array([[[1, 5], [7, 2]]], np.float32)
>>> y, indices = ReferenceEvaluator(node, new_ops=OPS).run(None, {"x": x})
>>> y.tolist(), indices.tolist()
([[[5.0], [7.0]]], [[[1], [2]]])
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import avg_pool, global_avg_pool, global_max_pool, lp_pool, max_pool, roi_align, roi_pool
from ._backends.cpu import CPU
from ._backends.layout import pieces
from ._core import defer
from ._execute.pooling import pool, transfer
from ._spec.arguments import array_shape, choice, flag, integer
from ._spec.operations import UNPOOL
from ._spec.options import lp_options
from ._spec.plan import Axis, Plan, Shape
from ._spec.windows import PaddingName, whole

try:
    from onnx.reference.op_run import OpRun
except ImportError as error:
    raise ImportError("pypool.onnx needs onnx: install pypool with the extra [onnx]") from error

__all__ = ["OPS"]

_Tensor = NDArray[Any]
_Attribute = Sequence[int] | None
_Padding = PaddingName | tuple[tuple[int, int], ...]
_AUTO_PADS: dict[str, PaddingName] = {
    "SAME_UPPER": "same",
    "SAME_LOWER": "same_lower",
    "VALID": "valid",
}


class _Window(TypedDict):
    """The window arguments of pypool's functions."""

    kernel: list[int]
    stride: list[int]
    padding: _Padding
    dilation: list[int]
    ceil_mode: bool
    axes: range


def _spatial_shape(x: _Tensor) -> Shape:
    if x.ndim < 2:
        raise ValueError(f"X has shape {x.shape}, but must have shape (N, C, D1, ..., Dn)")
    return tuple(x.shape[2:])


def _entries(name: str, values: _Attribute, count: int, least: int) -> list[int]:
    """An attribute with `count` entries. ONNX's defaults are also its least values."""
    if values is None:
        return [least] * count
    if len(values) != count:
        raise ValueError(f"{name} {list(values)} must have {count} entries for the rank of X")
    return [integer(f"each entry of {name}", value, least) for value in values]


def _window(
    x: _Tensor,
    *,
    kernel_shape: _Attribute,
    strides: _Attribute,
    pads: _Attribute,
    dilations: _Attribute = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> _Window:
    """Check a node's attributes against the rank of `x`, and translate them."""
    rank = len(_spatial_shape(x))
    sides = _entries("pads", pads, 2 * rank, 0)
    padding: _Padding = tuple(zip(sides[:rank], sides[rank:], strict=True))
    if choice("auto_pad", auto_pad, ("NOTSET", *_AUTO_PADS)) != "NOTSET":
        if any(sides):
            raise ValueError(f"pads {sides} cannot be used together with auto_pad {auto_pad}")
        padding = _AUTO_PADS[auto_pad]
    return {
        "kernel": _entries("kernel_shape", kernel_shape, rank, 1),
        "stride": _entries("strides", strides, rank, 1),
        "padding": padding,
        "dilation": _entries("dilations", dilations, rank, 1),
        "ceil_mode": flag("ceil_mode", ceil_mode),
        "axes": range(2, x.ndim),
    }


def _pooling_window(x: _Tensor, **attributes: Any) -> _Window:
    """As `_window`, for an operator that needs a spatial axis."""
    if not _spatial_shape(x):
        raise ValueError(f"X has shape {x.shape}, but a window needs at least one spatial axis")
    return _window(x, **attributes)


def _tensor_indices(mask: _Tensor, x: _Tensor, column_major: bool) -> _Tensor:
    """Turn indices within a plane into indices within the whole tensor."""
    spatial = _spatial_shape(x)
    planes = np.arange(x.shape[0] * x.shape[1], dtype=np.int64).reshape(_one_per_plane(x))
    indices = np.empty_like(mask, np.int64)
    for piece in pieces(mask.shape, mask.strides):
        within = mask[piece]
        if column_major:
            within = np.ravel_multi_index(np.unravel_index(within, spatial), spatial, order="F")
        np.add(within, planes[piece[:2]] * math.prod(spatial), out=indices[piece])
    return indices


def _in_c_order(x: _Tensor) -> _Tensor:
    """`x`, or a copy in C order. Unlike the copy that reshaping makes, Ctrl-C can stop it."""
    if x.flags.c_contiguous:
        return x
    copy = np.empty(x.shape, x.dtype)
    CPU.copy(copy, x)
    return copy


def _flat_planes(x: _Tensor) -> _Tensor:
    """`x` with one spatial axis, so that the global operators take any rank."""
    x = CPU.view("X", x)
    spatial = _spatial_shape(x)
    steps = [(n, step) for n, step in zip(spatial, x.strides[2:], strict=True) if n > 1]
    if any(slower != n * step for (_, slower), (n, step) in pairwise(steps)):
        x = _in_c_order(x)
    return x.reshape(*x.shape[:2], math.prod(spatial))


def _one_per_plane(x: _Tensor) -> Shape:
    """The shape of `x` with a length of 1 along each spatial axis."""
    return (*x.shape[:2], *(1,) * (x.ndim - 2))


def _unpooled_shape(x: _Tensor, window: _Window) -> list[int]:
    """The shape that MaxUnpool gives without an `output_shape`."""
    pads = window["padding"]
    if isinstance(pads, str):
        raise ValueError("MaxUnpool takes pads, and no auto_pad")
    per_axis = zip(x.shape[2:], window["kernel"], window["stride"], pads, strict=True)
    lengths = [(n - 1) * stride + kernel - sum(sides) for n, kernel, stride, sides in per_axis]
    return [*x.shape[:2], *lengths]


# The evaluator matches these to nodes by class name, and passes attributes as keywords.


class MaxPool(OpRun):
    def _run(self, x: _Tensor, *, storage_order: int, **attributes: Any) -> tuple[_Tensor, ...]:
        window = _pooling_window(x, **attributes)
        column_major = integer("storage_order", storage_order, 0, 1) == 1
        if len(self.output) == 1:
            return (max_pool(x, **window),)
        y, mask = max_pool(x, **window, return_mask=True)
        return y, _tensor_indices(mask, x, column_major)


class AveragePool(OpRun):
    def _run(self, x: _Tensor, *, count_include_pad: int, **attributes: Any) -> tuple[_Tensor]:
        window = _pooling_window(x, **attributes)
        counted = flag("count_include_pad", count_include_pad)
        return (avg_pool(x, **window, count_include_pad=counted),)


class LpPool(OpRun):
    def _run(self, x: _Tensor, *, p: float, **attributes: Any) -> tuple[_Tensor]:
        return (lp_pool(x, **_pooling_window(x, **attributes), p=p),)


class MaxUnpool(OpRun):
    def _run(
        self, x: _Tensor, indices: _Tensor, output_shape: _Tensor | None = None, **attributes: Any
    ) -> tuple[_Tensor]:
        x, indices = CPU.view("X", x), CPU.view("I", indices)
        inferred = _unpooled_shape(x, _window(x, **attributes))
        shape = array_shape("output_shape", inferred if output_shape is None else output_shape)
        if len(shape) != x.ndim:
            raise ValueError(f"output_shape {shape} must have the rank of X, which is {x.ndim}")
        if indices.shape != x.shape:
            raise ValueError(f"I has shape {indices.shape}, but X has shape {x.shape}")
        if x.size == 0:
            return (np.zeros(shape, x.dtype),)
        cells = math.prod(shape)
        # The kernel would take -1 for "no cell", which ONNX does not know.
        for piece in pieces(indices.shape, indices.strides):
            for index in (indices[piece].min(), indices[piece].max()):
                if not 0 <= index < cells:
                    raise ValueError(
                        f"I holds {index}, but the output {shape} has {cells} elements"
                    )
        one_plane = Plan((cells,), (0,), (Axis(cells, x.size),))
        values, mask = _in_c_order(x).ravel(), _in_c_order(indices).ravel()
        return (transfer("X", values, one_plane, UNPOOL, mask=mask).reshape(shape),)


class GlobalMaxPool(OpRun):
    def _run(self, x: _Tensor) -> tuple[_Tensor]:
        return (global_max_pool(_flat_planes(x), axes=2).reshape(_one_per_plane(x)),)


class GlobalAveragePool(OpRun):
    def _run(self, x: _Tensor) -> tuple[_Tensor]:
        return (global_avg_pool(_flat_planes(x), axes=2).reshape(_one_per_plane(x)),)


class GlobalLpPool(OpRun):
    def _run(self, x: _Tensor, *, p: float) -> tuple[_Tensor]:
        y, _, _ = pool(_flat_planes(x), defer(whole, 2), defer(lp_options, p))
        return (y.reshape(_one_per_plane(x)),)


class MaxRoiPool(OpRun):
    def _run(
        self, x: _Tensor, rois: _Tensor, *, pooled_shape: Sequence[int], spatial_scale: float
    ) -> tuple[_Tensor]:
        return (roi_pool(x, rois, list(pooled_shape), spatial_scale),)


class RoiAlign(OpRun):
    def _run(
        self,
        x: _Tensor,
        rois: _Tensor,
        batch_indices: _Tensor,
        *,
        mode: str,
        output_height: int,
        output_width: int,
        sampling_ratio: int,
        spatial_scale: float,
        coordinate_transformation_mode: str,
    ) -> tuple[_Tensor]:
        if choice("mode", mode, ("avg", "max")) == "max":
            raise NotImplementedError("pypool's RoiAlign takes the mode 'avg', but not 'max'")
        if rois.ndim != 2 or rois.shape != (*batch_indices.shape, 4):
            raise ValueError(
                f"rois has shape {rois.shape} and batch_indices {batch_indices.shape}, but they "
                "must have the shapes (K, 4) and (K,)"
            )
        # Before opset 16 there was no such attribute, and no shift by half a pixel.
        name, modes = "coordinate_transformation_mode", ("half_pixel", "output_half_pixel")
        aligned = choice(name, coordinate_transformation_mode, modes) == "half_pixel"
        aligned &= self.run_params["opsets"][self.onnx_node.domain] >= 16
        boxes = np.column_stack([batch_indices, rois.astype(np.float64)])
        size = output_height, output_width
        return (roi_align(x, boxes, size, spatial_scale, sampling_ratio, aligned),)


OPS: list[type[OpRun]] = [
    MaxPool,
    AveragePool,
    LpPool,
    MaxUnpool,
    GlobalMaxPool,
    GlobalAveragePool,
    GlobalLpPool,
    MaxRoiPool,
    RoiAlign,
]
"""The operators, for the ``new_ops`` of ONNX's ReferenceEvaluator."""
