"""Average pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from numpy.typing import DTypeLike

from .._core import Deferred, defer
from .._execute.pooling import pool, transfer
from .._spec.arguments import Int, Real
from .._spec.operations import Options
from .._spec.options import NanPolicy, average_options
from .._spec.planning import gradient_of
from .._spec.windows import (
    Ints,
    Kernel,
    Padding,
    PadMode,
    Steps,
    guarded,
    guarded_adaptive,
    planned,
    sliding,
    whole,
)
from . import hints
from .hints import AnyArray, Host, NumPy, Value
from .layer_base import AdaptiveWindows, GlobalWindow, PaddedWindows, Summing

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _AverageBackwardKeywords(hints.PaddedWindow, total=False):
    count_include_pad: bool
    divisor: Real | None


class _AverageKeywords(_AverageBackwardKeywords, hints.Weighted): ...


class _GlobalAverageKeywords(hints.Weighted, total=False):
    keepdims: bool


# fmt: off
@overload
def avg_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_AverageKeywords]) -> NumPy: ...
@overload
def avg_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_AverageKeywords]) -> AnyArray: ...
# fmt: on
def avg_pool(
    x: object,
    kernel: Kernel,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Value = 0,
    count_include_pad: bool = False,
    divisor: Real | None = None,
    weights: object = None,
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the mean of each window.

    Missing cells are left out of both the sum and the divisor. A mean that would equal `nodata`
    becomes the next value of its type, so that it does not read as a gap.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    %(divisor)s
    %(weights)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out)s

    Returns
    -------
    %(y)s

    See Also
    --------
    AvgPool : The same as a layer, with a backward pass.
    sum_pool : The sum of each window.
    area_pool : Means for an output of any size, weighted by area.
    pyramid : Means at several scales, from one read of the input.

    Examples
    --------
    >>> pypool.avg_pool([[1, 5, 2, 0], [3, 3, 8, 6]], 2).tolist()
    [[3.0, 4.0]]

    This is a moving average that skips NaN.

    >>> pypool.avg_pool([1.0, np.nan, 3.0, 5.0], 2, 1, "causal", nan_policy="omit").tolist()
    [1.0, 1.0, 3.0, 4.0]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(
        average_options, count_include_pad, divisor, nan_policy, nodata, min_count, fill
    )
    return pool(x, windows, options, device, out, dtype=dtype, where=where, weights=weights)[0]


# fmt: off
@overload
def adaptive_avg_pool(x: Host, output_size: Ints,
    **keywords: Unpack[hints.Weighted]) -> NumPy: ...
@overload
def adaptive_avg_pool(x: object, output_size: Ints,
    **keywords: Unpack[hints.Weighted]) -> AnyArray: ...
# fmt: on
def adaptive_avg_pool(
    x: object,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    weights: object = None,
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the mean of each window, for an output of a given size.

    With n outputs along an axis of length L, window i starts at floor(i * L / n) and ends before
    ceil((i + 1) * L / n). Neighbouring windows may therefore share a cell.

    Parameters
    ----------
    %(x)s
    %(output_size)s
    %(axes)s
    %(weights)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out)s

    Returns
    -------
    %(y)s

    See Also
    --------
    AdaptiveAvgPool : The same as a layer, with a backward pass.
    area_pool : Splits a shared cell between its windows, which keeps the mean of the whole.
    avg_pool : The same, for windows of a given size.

    Examples
    --------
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
        weights=weights,
    )[0]


# fmt: off
@overload
def global_avg_pool(x: Host, **keywords: Unpack[_GlobalAverageKeywords]) -> NumPy: ...
@overload
def global_avg_pool(x: object, **keywords: Unpack[_GlobalAverageKeywords]) -> AnyArray: ...
# fmt: on
def global_avg_pool(
    x: object,
    *,
    axes: Ints | None = None,
    keepdims: bool = True,
    weights: object = None,
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the mean over the pooled axes.

    Parameters
    ----------
    %(x)s
    %(axes)s
    %(keepdims)s
    %(weights)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out)s

    Returns
    -------
    %(y)s

    See Also
    --------
    GlobalAvgPool : The same as a layer, with a backward pass.
    adaptive_avg_pool : The same, for an output of any size.
    global_max_pool : The largest value over the pooled axes.

    Examples
    --------
    >>> pypool.global_avg_pool([[1, 5], [3, 4]], axes=(1,), keepdims=False).tolist()
    [3.0, 3.5]
    """
    options = defer(average_options, False, None, nan_policy, nodata, min_count, fill)
    return pool(
        x,
        defer(whole, axes, keepdims),
        options,
        device,
        out,
        dtype=dtype,
        where=where,
        weights=weights,
    )[0]


# fmt: off
@overload
def avg_pool_backward(dy: Host, input_shape: Ints, kernel: Kernel, stride: Steps | None = ...,
    padding: Padding = ..., **keywords: Unpack[_AverageBackwardKeywords]) -> NumPy: ...
@overload
def avg_pool_backward(dy: object, input_shape: Ints, kernel: Kernel,
    stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_AverageBackwardKeywords]) -> AnyArray: ...
# fmt: on
def avg_pool_backward(
    dy: object,
    input_shape: Ints,
    kernel: Kernel,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Value = 0,
    count_include_pad: bool = False,
    divisor: Real | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Compute the gradient of average pooling with respect to its input.

    Pass the same window arguments as in the forward call. If cells are missing, the gradient
    depends on the input, so use `AvgPool` instead.

    Parameters
    ----------
    %(dy)s
    %(input_shape)s
    %(window)s
    %(axes)s
    %(edges)s
    %(divisor)s
    %(device)s
    %(out)s

    Returns
    -------
    %(dx)s

    See Also
    --------
    avg_pool : The forward pass.
    AvgPool : A layer that remembers the windows for you.

    Examples
    --------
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
    """What the layers of average pooling share, whatever their windows."""

    def _options(self) -> Deferred[Options]:
        return defer(
            average_options, False, None, self.nan_policy, self.nodata, self.min_count, self.fill
        )


@dataclass(eq=False, kw_only=True)
class AvgPool(_Average, PaddedWindows):
    """Average pooling as a layer. Missing cells get no gradient.

    Parameters
    ----------
    %(window)s
    %(axes)s
    %(edges)s
    %(divisor)s
    %(weights)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    avg_pool : The same as a function, which remembers nothing.
    SumPool : The layer for the sum of each window.

    Examples
    --------
    >>> pool = pypool.AvgPool(2)
    >>> pool([1.0, 5.0]).tolist(), pool.backward([3.0]).tolist()
    ([3.0], [1.5, 1.5])
    """

    count_include_pad: bool = False
    divisor: Real | None = None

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
    """Adaptive average pooling as a layer, which gives an output of a fixed size.

    Parameters
    ----------
    %(output_size)s
    %(axes)s
    %(weights)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    adaptive_avg_pool : The same as a function. It says where the windows lie.
    AvgPool : The layer for windows of a given size.

    Examples
    --------
    >>> pool = pypool.AdaptiveAvgPool(2)
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0, 1.0]).tolist()
    ([3.0, 3.5], [0.5, 1.0, 0.5])
    """


@dataclass(eq=False)
class GlobalAvgPool(_Average, GlobalWindow):
    """Global average pooling as a layer, which takes the mean over the pooled axes.

    Parameters
    ----------
    %(axes)s
    %(keepdims)s
    %(weights)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    global_avg_pool : The same as a function, which remembers nothing.
    GlobalMaxPool : The layer for the largest value over the pooled axes.

    Examples
    --------
    >>> pool = pypool.GlobalAvgPool()
    >>> pool([1.0, 5.0]).tolist(), pool.backward([1.0]).tolist()
    ([3.0], [0.5, 0.5])
    """
