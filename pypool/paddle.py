"""Legacy PaddlePaddle's PoolProjection, with its sizes, ties and divisors.

>>> from pypool import paddle
>>> pool = paddle.PoolProjection(pool_type="avg-projection", channels=1, size_x=2, img_size=2)
>>> pool.forward([[1.0, 2.0, 3.0, 6.0]]).tolist()
[[3.0]]
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from . import _core
from ._backends import backend_for
from ._backends.base import Array, present
from ._backends.cpu import CPU
from ._backends.dense import AnyDenseBackend, DenseBackend
from ._core import ByRole
from ._dialect import MAX, PADDED_AVERAGE, Configured
from ._execute.operands import checked_input, checked_out, handed_back
from ._execute.pooling import pool, transfer
from ._spec import dtypes
from ._spec.arguments import Int, Real, choice, flag, integer, real
from ._spec.operations import Average, Blend, Operation, Options
from ._spec.plan import Axis, Plan, Shape
from ._spec.planning import cell_types

__all__ = ["PoolProjection"]

_PoolType = Literal["max-projection", "avg-projection"]

# In the order of _Side, each with its least value.
_WIDTH_FIELDS = {"img_size": 0, "size_x": 1, "stride": 1, "padding": 0}


class _Side(NamedTuple):
    length: int
    kernel: int
    stride: int
    padding: int


class _Settings(NamedTuple):
    options: Options
    channels: int
    height: _Side
    width: _Side


class _ForwardPass(NamedTuple):
    plan: Plan
    options: Options
    images: Array | None  # the input, which only the gradient of a maximum reads


@dataclass(eq=False, repr=False, kw_only=True)
class PoolProjection(Configured[_Settings]):
    """Paddle's pooling of matrices whose rows are flattened (C, H, W) images.

    Arrays on a CUDA device are pooled there.

    Parameters
    ----------
    pool_type : {"max-projection", "avg-projection"}
        The statistic.
    channels : int
        The number of channels of an image.
    size_x : int
        The width of a window.
    img_size : int
        The width of an image. 0 leaves the size to `forward`.
    stride : int, default 1
        The distance from one window to the next along the width.
    padding : int, default 0
        The positions to add at both ends of the width.
    size_y, img_size_y, stride_y, padding_y : int, optional
        The same four numbers for the height. Each defaults to its value for the width.
    output_x, output_y : int, optional
        The width and the height of the output. pypool computes them, and ignores what you pass.
    exclude_mode : bool, optional
        With None, the average divides by the cells and padding under the window. With True, it
        divides by the cells alone, and with False always by ``size_x * size_y``.

    Returns
    -------
    projection : PoolProjection
        Its `forward` pools a matrix, and its `backward` accumulates the gradient.

    See Also
    --------
    pypool.MaxPool : Max pooling of plain arrays.
    pypool.AvgPool : Average pooling of plain arrays.

    Examples
    --------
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

    pool_type: _PoolType
    channels: Int
    size_x: Int
    img_size: Int
    stride: Int = 1
    padding: Int = 0
    size_y: Int | None = None
    img_size_y: Int | None = None
    stride_y: Int | None = None
    padding_y: Int | None = None
    output_x: Int = 0
    output_y: Int = 0
    exclude_mode: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _, _, height, width = self._settings
        self.output_y = _axis("height", height).outputs if height.length else 0
        self.output_x = _axis("width", width).outputs if width.length else 0

    def _translate(self) -> _Settings:
        height = self._side("img_size_y", "size_y", "stride_y", "padding_y")
        width = self._side(*_WIDTH_FIELDS)
        kind = choice("pool_type", self.pool_type, get_args(_PoolType))
        if self.exclude_mode is None:
            average = PADDED_AVERAGE
        elif flag("exclude_mode", self.exclude_mode):
            average = Options(Operation.AVERAGE)
        else:
            average = Options(
                Operation.AVERAGE, average=Average(divisor=float(height.kernel * width.kernel))
            )
        options = MAX if kind == "max-projection" else average
        return _Settings(options, integer("channels", self.channels, 1), height, width)

    def _side(self, *names: str) -> _Side:
        """Check the four fields of one axis. A field that is None takes the width's value."""
        numbers = []
        for name, (of_width, least) in zip(names, _WIDTH_FIELDS.items(), strict=True):
            given = of_width if getattr(self, name) is None else name
            numbers.append(integer(given, getattr(self, given), least))
        return _Side(*numbers)

    def get_size(self, frame_height: Int = 0, frame_width: Int = 0) -> int:
        """Give the number of columns of the output.

        Like Paddle's ``getSize``, it sets `output_y` and `output_x`.

        Parameters
        ----------
        frame_height, frame_width : int, default 0
            A size other than 0 overrides the configured size of an image.

        Returns
        -------
        columns : int
            The number of channels, times the height and the width of the output.

        Examples
        --------
        >>> paddle.PoolProjection(
        ...     pool_type="max-projection", channels=3, size_x=2, stride=2, img_size=8
        ... ).get_size()
        48
        """
        _, channels, height, width = self._settings
        plan = _plan(1, frame_height, frame_width, channels, height, width)
        self._note_outputs(plan)
        _, columns = _flat(plan.output_shape)
        return columns

    def _note_outputs(self, plan: Plan) -> None:
        """Set `output_y` and `output_x`. They are results, so the settings stay as they are."""
        fields = self.__dict__
        _, _, fields["output_y"], fields["output_x"] = plan.output_shape

    def forward(
        self, value: Any, frame_height: Int = 0, frame_width: Int = 0, out: Any = None
    ) -> Any:
        """Pool a matrix of images.

        As in Paddle, max keeps `value` itself and not a copy, so leave it unchanged until the
        backward pass.

        Parameters
        ----------
        value : array_like
            A matrix of the shape (batch, C * H * W).
        frame_height, frame_width : int, default 0
            A size other than 0 overrides the configured size of an image, for this call and its
            backward pass.
        out : array, optional
            A matrix to overwrite. It may be a column slice of a wider matrix.

        Returns
        -------
        output : array
            A matrix with one pooled image in each row.
        """
        options, channels, height, width = self._settings
        backend: AnyDenseBackend = CPU
        matrix, result = value, out
        if not (plain := value is not None and _core.are_plain(None, ByRole(value, out))):
            backend = _backend_for(value, out)
            matrix = backend.view("value", value)
            result = None if out is None else backend.view_out("out", out)
        plan, allocation = _core.prepared(
            _prepare,
            options,
            frame_height,
            frame_width,
            channels,
            height,
            width,
            backend,
            ByRole(matrix, result),
        )
        if out is None:
            result = backend.allocate(allocation)
        # Splitting the columns gives a view whatever the strides, so writes reach the matrix.
        images = backend.reshape(matrix, plan.input_shape)
        pool(images, plan, options, None, backend.reshape(result, plan.output_shape))
        self.__dict__["_saved"] = _ForwardPass(plan, options, images if options is MAX else None)
        self._note_outputs(plan)
        return result if plain else handed_back(backend, out, result)

    def backward(
        self, out_grad: Any, in_grad: Any, scale_targets: Real = 1, scale_output: Real = 1
    ) -> None:
        """Set `in_grad` to ``scale_targets * in_grad + scale_output * gradient``.

        In max, every cell that equals its window's output gets the whole of that output's gradient.

        Parameters
        ----------
        out_grad : array_like
            The gradient with respect to the last output.
        in_grad : array or None
            The matrix to update, in the shape of the last input. With None, nothing is done.
        scale_targets : float, default 1
            The factor of what `in_grad` holds already.
        scale_output : float, default 1
            The factor of the new gradient.
        """
        if in_grad is None:
            return
        saved: _ForwardPass | None = self._saved
        if saved is None:
            raise RuntimeError("PoolProjection.backward was called before forward")
        plan, options, x = saved
        keep, scale = real("scale_targets", scale_targets), real("scale_output", scale_output)
        backend = _backend_for(out_grad, in_grad, x)
        dy = checked_input(backend, "out_grad", out_grad, _flat(plan.output_shape))
        dtypes.require_floating("out_grad", dy.dtype)
        dtype = dtypes.supported("out_grad", dy.dtype)
        dx = checked_out(backend, "in_grad", in_grad, _flat(plan.input_shape), dtype)
        if options is MAX:
            # Pooled again, since callers apply their activation to the output in place.
            y, _, _ = pool(x, plan, options)
            options = Options(Operation.ALL_TIES_BACKWARD, blend=Blend(keep, scale))
        else:
            y = None
            options = options._replace(
                operation=Operation.AVERAGE_BACKWARD, blend=Blend(keep, scale)
            )
        dy, dx = backend.reshape(dy, plan.output_shape), backend.reshape(dx, plan.input_shape)
        transfer("out_grad", dy, plan, options, None, dx, x=x, y=y)


def _backend_for(*arrays: object) -> AnyDenseBackend:
    backend = backend_for(None, *arrays)
    if backend is not CPU and not isinstance(backend, DenseBackend):
        raise TypeError("PoolProjection takes NumPy or CUDA arrays: compute a Dask array first")
    return backend


def _flat(shape: Shape) -> Shape:
    """The shape of the matrix that holds one (C, H, W) image in each row."""
    batch, channels, height, width = shape
    return batch, channels * height * width


def _axis(name: str, side: _Side) -> Axis:
    """Paddle's windows along one axis, of which the last may be empty."""
    length, kernel, stride, padding = side
    outputs = _core.count_windows(_core.TRUNCATE, length, kernel, stride, padding, padding)
    if outputs < 1:
        raise ValueError(
            f"the {name} {length} gives no output "
            f"with size {kernel}, stride {stride} and padding {padding}"
        )
    return Axis(length, outputs, kernel, stride, 1, padding, padding)


def _plan(
    batch: int, frame_height: Int, frame_width: Int, channels: int, height: _Side, width: _Side
) -> Plan:
    """Plan the pooling of a batch. A frame size other than 0 replaces the configured one."""
    height = height._replace(length=integer("frame_height", frame_height, 0) or height.length)
    width = width._replace(length=integer("frame_width", frame_width, 0) or width.length)
    if not (height.length and width.length):
        raise ValueError(
            f"the image is {height.length} by {width.length}: "
            "give img_size, or pass frame_height and frame_width"
        )
    images = batch, channels, height.length, width.length
    return Plan(images, (2, 3), (_axis("height", height), _axis("width", width)))


def _prepare(
    options: Options,
    frame_height: Int,
    frame_width: Int,
    channels: int,
    height: _Side,
    width: _Side,
    backend: AnyDenseBackend,
    matrices: ByRole[Array],
) -> tuple[Plan, object]:
    """Check the matrices, and return the plan and the allocation of the result."""
    value = present(matrices.source)
    batch = value.shape[0] if value.shape else 0
    plan = _plan(batch, frame_height, frame_width, channels, height, width)
    if value.shape != _flat(plan.input_shape):
        _, _, rows, columns = plan.input_shape
        raise ValueError(
            f"value has shape {value.shape}, but must be (batch, {channels * rows * columns}) "
            f"for {channels} channel(s) of {rows} by {columns}"
        )
    shape = _flat(plan.output_shape)
    dtype = cell_types(options, dtypes.supported("value", value.dtype)).target
    checked_out(backend, "out", matrices.target, shape, dtype)
    return plan, backend.allocation(shape, dtype, (0, 1))
