"""Legacy PaddlePaddle's PoolProjection, with its sizes, ties and divisors.

>>> from pypool import paddle
>>> pool = paddle.PoolProjection(pool_type="avg-projection", channels=1, size_x=2, img_size=2)
>>> pool.forward([[1.0, 2.0, 3.0, 6.0]]).tolist()
[[3.0]]
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple

from . import _core, _dtypes
from ._arguments import choice, flag, integer, real
from ._backends import backend_for
from ._backends.dense import DenseBackend
from ._operands import checked_input, checked_result, handed_back
from ._operations import pool, transfer
from ._plan import Axis, Plan, Shape
from ._rule import Kernel, Rule

__all__ = ["PoolProjection"]

_MAX = Rule(Kernel.EXTREMUM, omit_nan=True, fill_lowest=True)
_AVERAGES = {None: Rule(Kernel.AVERAGE, count_padding=True), True: Rule(Kernel.AVERAGE)}


class _Side(NamedTuple):
    length: int
    kernel: int
    stride: int
    padding: int


class _Saved(NamedTuple):
    plan: Plan
    rule: Rule
    images: Any  # of max only


@dataclass(eq=False, kw_only=True)
class PoolProjection:
    """Paddle's pooling of matrices whose rows are flattened (C, H, W) images.

    `pool_type` is "max-projection" or "avg-projection". `size_x`, `stride`, `img_size` and
    `padding` are for the width; their ``_y`` twins, for the height, default to them. An
    `img_size` of 0 leaves the size to `forward`. `output_x` and `output_y` are recomputed.

    The average divides by the cells and padding under the window if `exclude_mode` is None, by
    the cells alone if it is True, and always by ``size_x * size_y`` if it is False.

    Arrays on a CUDA device are pooled there.

    >>> pool = paddle.PoolProjection(
    ...     pool_type="max-projection", channels=1, size_x=2, size_y=1, stride=2, img_size=4
    ... )
    >>> pool.forward([[1.0, 5.0, 2.0, 2.0]], frame_height=1).tolist()
    [[5.0, 2.0]]
    >>> pool.output_y, pool.output_x
    (1, 2)
    >>> in_grad = np.ones((1, 4))
    >>> pool.backward([[10.0, 20.0]], in_grad)
    >>> in_grad.tolist()
    [[1.0, 11.0, 21.0, 21.0]]
    """

    pool_type: str
    channels: int
    size_x: int
    img_size: int
    stride: int = 1
    padding: int = 0
    size_y: int | None = None
    img_size_y: int | None = None
    stride_y: int | None = None
    padding_y: int | None = None
    output_x: int = 0
    output_y: int = 0
    exclude_mode: bool | None = None

    def __post_init__(self) -> None:
        self._saved: _Saved | None = None
        integer("channels", self.channels, 1)
        height, width = self._sides(0, 0)
        self._rule(height, width)
        self.output_y = height.length and _axis("height", height).outputs
        self.output_x = width.length and _axis("width", width).outputs

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        PoolProjection.__init__(self, **state)

    def _sides(self, frame_height: int, frame_width: int) -> tuple[_Side, _Side]:
        length = integer("img_size", self.img_size, 0)
        kernel = integer("size_x", self.size_x, 1)
        stride = integer("stride", self.stride, 1)
        padding = integer("padding", self.padding, 0)
        length_y = length if self.img_size_y is None else integer("img_size_y", self.img_size_y, 0)
        height = _Side(
            integer("frame_height", frame_height, 0) or length_y,
            kernel if self.size_y is None else integer("size_y", self.size_y, 1),
            stride if self.stride_y is None else integer("stride_y", self.stride_y, 1),
            padding if self.padding_y is None else integer("padding_y", self.padding_y, 0),
        )
        width = _Side(integer("frame_width", frame_width, 0) or length, kernel, stride, padding)
        return height, width

    def _rule(self, height: _Side, width: _Side) -> Rule:
        kind = choice("pool_type", self.pool_type, ("max-projection", "avg-projection"))
        exclude = None if self.exclude_mode is None else flag("exclude_mode", self.exclude_mode)
        if kind == "max-projection":
            return _MAX
        if exclude is False:
            return Rule(Kernel.AVERAGE, divisor=float(height.kernel * width.kernel))
        return _AVERAGES[exclude]

    def forward(
        self, value: Any, frame_height: int = 0, frame_width: int = 0, out: Any = None
    ) -> Any:
        """Pool the (batch, C*H*W) matrix `value`, overwriting `out` if that is given.

        `out` may be a column slice of a wider matrix. A frame size other than 0 overrides the
        configured one, for this call and its backward pass. As in Paddle, max keeps `value`
        itself and not a copy, so leave it unchanged until then.
        """
        height, width = self._sides(frame_height, frame_width)
        rule = self._rule(height, width)
        backend = _backend_for(value, out)
        matrix = checked_input(backend, "value", value)
        plan = _plan(matrix.shape, integer("channels", self.channels, 1), height, width)
        dtype = _dtypes.supported("value", matrix.dtype)
        if rule is not _MAX:
            dtype = _dtypes.floating(dtype)
        shape = _flat(plan.output_shape)
        if out is None:
            result = backend.empty(shape, dtype, (0, 1))
        else:
            result = checked_result(backend, "out", out, shape, dtype).out
        # Splitting the columns gives a view whatever the strides, so writes reach the matrix.
        images = backend.reshape(matrix, plan.input_shape)
        pool(images, plan, rule, None, backend.reshape(result, plan.output_shape))
        self._saved = _Saved(plan, rule, images if rule is _MAX else None)
        self.output_y, self.output_x = plan.output_shape[2:]
        return handed_back(backend, out, result)

    def backward(
        self, out_grad: Any, in_grad: Any, scale_targets: float = 1, scale_output: float = 1
    ) -> None:
        """Set `in_grad` to ``scale_targets * in_grad + scale_output * gradient``.

        An `in_grad` of None does nothing. In max, every cell that equals its window's output
        gets the whole of that output's gradient.
        """
        if in_grad is None:
            return
        if self._saved is None:
            raise RuntimeError("PoolProjection.backward was called before forward")
        plan, rule, x = self._saved
        keep, scale = real("scale_targets", scale_targets), real("scale_output", scale_output)
        backend = _backend_for(out_grad, in_grad, x)
        dy = checked_input(backend, "out_grad", out_grad, _flat(plan.output_shape))
        _dtypes.require_floating("out_grad", dy.dtype)
        dtype = _dtypes.supported("out_grad", dy.dtype)
        dx = checked_result(backend, "in_grad", in_grad, _flat(plan.input_shape), dtype).out
        if rule is _MAX:
            # Pooled again, since callers apply their activation to the output in place.
            y = pool(x, plan, rule).y
            rule = Rule(Kernel.TIES, keep=keep, scale=scale)
        else:
            y, rule = None, rule._replace(kernel=Kernel.AVERAGE_BACKWARD, keep=keep, scale=scale)
        dy, dx = backend.reshape(dy, plan.output_shape), backend.reshape(dx, plan.input_shape)
        transfer("out_grad", dy, plan, rule, None, dx, x=x, y=y)


def _backend_for(*arrays: Any) -> DenseBackend:
    backend = backend_for(None, *arrays)
    if not isinstance(backend, DenseBackend):
        raise TypeError("PoolProjection takes NumPy or CUDA arrays: compute a Dask array first")
    return backend


def _flat(shape: Shape) -> Shape:
    return shape[0], math.prod(shape[1:])


def _axis(name: str, side: _Side) -> Axis:
    length, kernel, stride, padding = side
    outputs = _core.count_windows(_core.TRUNCATE, length, kernel, stride, padding, padding)
    if outputs < 1:
        raise ValueError(
            f"the {name} {length} gives no output "
            f"with size {kernel}, stride {stride} and padding {padding}"
        )
    return Axis(length, outputs, kernel, stride, 1, padding, padding)


@lru_cache(maxsize=1024)
def _plan(shape: Shape, channels: int, height: _Side, width: _Side) -> Plan:
    image = (channels, height.length, width.length)
    if 0 in image:
        raise ValueError(
            f"the image is {height.length} by {width.length}: "
            "give img_size, or pass frame_height and frame_width"
        )
    if shape[1:] != (math.prod(image),):
        raise ValueError(
            f"value has shape {shape}, but must be (batch, {math.prod(image)}) "
            f"for {channels} channel(s) of {height.length} by {width.length}"
        )
    return Plan((shape[0], *image), (2, 3), (_axis("height", height), _axis("width", width)))
