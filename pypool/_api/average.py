"""Average pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from numpy.typing import DTypeLike

from .._core import Deferred, defer
from .._execute.pooling import pool, transfer
from .._spec.operations import Options
from .._spec.options import average_options
from .._spec.planning import gradient_of
from .._spec.windows import (
    Ints,
    Padding,
    PadMode,
    guarded,
    guarded_adaptive,
    planned,
    sliding,
    whole,
)
from . import hints
from .hints import Host, NumPy
from .layer_base import AdaptiveWindows, GlobalWindow, PaddedWindows, Summing

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def avg_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Average]) -> NumPy: ...
@overload
def avg_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Average]) -> Any: ...
# fmt: on
def avg_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Any = 0,
    count_include_pad: bool = False,
    divisor: float | None = None,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The mean of each window. See `max_pool` for the shared parameters.

    Parameters
    ----------
    count_include_pad : bool
        Count declared padding in the divisor. The overhang of `ceil_mode` never counts.
    divisor : number
        Divide every sum by this instead.
    dtype : type of the result
        By default that of `x`, or float64 for integers and bool. An integer type rounds half
        up and saturates. A NaN becomes `fill` there, and is a ValueError without one.
    nodata : number
        Missing cells are left out of the sum and the divisor. A mean that would equal `nodata`
        becomes the next value of its type.

    Examples
    --------
    >>> pypool.avg_pool([1, 2, 3, 4], 3, stride=2, padding=1, ceil_mode=True).tolist()
    [1.5, 3.0, 4.0]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(
        average_options, count_include_pad, divisor, nan_policy, nodata, min_count, fill
    )
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]


# fmt: off
@overload
def adaptive_avg_pool(x: Host, output_size: Ints,
    **keywords: Unpack[hints.AdaptiveAverage]) -> NumPy: ...
@overload
def adaptive_avg_pool(x: object, output_size: Ints,
    **keywords: Unpack[hints.AdaptiveAverage]) -> Any: ...
# fmt: on
def adaptive_avg_pool(
    x: Any,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Average pooling over the windows of `adaptive_max_pool`. See `avg_pool` for the rest.

    >>> pypool.adaptive_avg_pool([1, 2, 3, 4, 5], 3).tolist()
    [1.5, 3.0, 4.5]
    """
    options = defer(average_options, False, None, nan_policy, nodata, min_count, fill)
    return pool(
        x,
        defer(guarded_adaptive, output_size, axes),
        options,
        device,
        out,
        dtype=dtype,
        where=where,
    )[0]


# fmt: off
@overload
def global_avg_pool(x: Host, **keywords: Unpack[hints.GlobalAverage]) -> NumPy: ...
@overload
def global_avg_pool(x: object, **keywords: Unpack[hints.GlobalAverage]) -> Any: ...
# fmt: on
def global_avg_pool(
    x: Any,
    *,
    axes: Ints | None = None,
    keepdims: bool = True,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The mean over the pooled axes, which stay with length 1 if `keepdims`.

    See `avg_pool` for the other parameters.

    >>> pypool.global_avg_pool([[1, 5], [3, 4]], axes=(1,), keepdims=False).tolist()
    [3.0, 3.5]
    """
    options = defer(average_options, False, None, nan_policy, nodata, min_count, fill)
    return pool(x, defer(whole, axes, keepdims), options, device, out, dtype=dtype, where=where)[0]


# fmt: off
@overload
def avg_pool_backward(dy: Host, input_shape: Sequence[int], kernel: Ints, stride: Ints | None = ...,
    padding: Padding = ..., **keywords: Unpack[hints.AverageBackward]) -> NumPy: ...
@overload
def avg_pool_backward(dy: object, input_shape: Sequence[int], kernel: Ints,
    stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.AverageBackward]) -> Any: ...
# fmt: on
def avg_pool_backward(
    dy: Any,
    input_shape: Sequence[int],
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Any = 0,
    count_include_pad: bool = False,
    divisor: float | None = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The gradient of `avg_pool` with respect to its input. Pass the forward call's window.

    With missing cells the gradient depends on the input, so it comes from `AvgPool`.

    >>> pypool.avg_pool_backward([1.0, 1.0], (3,), 2, stride=1).tolist()
    [0.5, 1.0, 0.5]
    """
    windows = defer(
        sliding, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    plan = defer(planned, windows, input_shape)
    options = defer(gradient_of, defer(average_options, count_include_pad, divisor))
    return transfer("dy", dy, plan, options, device, out)


class _Average(Summing):
    def _options(self) -> Deferred[Options]:
        return defer(
            average_options, False, None, self.nan_policy, self.nodata, self.min_count, self.fill
        )


@dataclass(eq=False, kw_only=True)
class AvgPool(_Average, PaddedWindows):
    """`avg_pool` as a layer. Missing cells get no gradient.

    >>> pool = pypool.AvgPool(2)
    >>> pool([1.0, 5.0]).tolist(), pool.backward([3.0]).tolist()
    ([3.0], [1.5, 1.5])
    """

    count_include_pad: bool = False
    divisor: float | None = None

    def _options(self) -> Deferred[Options]:
        return defer(
            average_options,
            self.count_include_pad,
            self.divisor,
            self.nan_policy,
            self.nodata,
            self.min_count,
            self.fill,
        )


@dataclass(eq=False)
class AdaptiveAvgPool(_Average, AdaptiveWindows):
    """`adaptive_avg_pool` as a layer.

    >>> pool = pypool.AdaptiveAvgPool(2)
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0, 1.0]).tolist()
    ([3.0, 3.5], [0.5, 1.0, 0.5])
    """


@dataclass(eq=False)
class GlobalAvgPool(_Average, GlobalWindow):
    """`global_avg_pool` as a layer.

    >>> pool = pypool.GlobalAvgPool()
    >>> pool([1.0, 5.0]).tolist(), pool.backward([1.0]).tolist()
    ([3.0], [0.5, 0.5])
    """
