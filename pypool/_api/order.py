"""Quantiles, the median and the mode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, overload

from numpy.typing import DTypeLike

from .._core import defer
from .._execute.pooling import pool
from .._execute.quantiles import pool_quantiles
from .._spec.arguments import Int, Real, is_sequence
from .._spec.dtypes import HostArray
from .._spec.options import Method, NanPolicy, Ties, mode_options, quantile_options, share_of
from .._spec.windows import Ints, Kernel, Padding, PadMode, Steps, guarded
from . import hints
from .hints import AnyArray, Host, NumPy, Value

if TYPE_CHECKING:
    from typing_extensions import Unpack

Quantiles = Real | Sequence[Real] | HostArray


class _QuantileKeywords(hints.Statistic, total=False):
    method: Method


class _ModeKeywords(hints.PaddedWindow, hints.Missing, total=False):
    ties: Ties


# fmt: off
@overload
def quantile_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    *, q: Quantiles, **keywords: Unpack[_QuantileKeywords]) -> NumPy: ...
@overload
def quantile_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    *, q: Quantiles, **keywords: Unpack[_QuantileKeywords]) -> AnyArray: ...
# fmt: on
def quantile_pool(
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
    q: Quantiles,
    method: Method = "linear",
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take a quantile of each window, as ``numpy.quantile`` does.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    q : float or sequence of float
        The quantile, from 0 for the smallest value to 1 for the largest. A sequence gives the
        result a new first axis, with an entry for each.
    %(method)s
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
    median_pool : The quantile at 0.5.
    min_pool : The smallest value of each window.
    max_pool : The largest value of each window.

    Examples
    --------
    >>> pypool.quantile_pool([4, 1, 3, 2], 4, q=0.25).tolist()
    [1.75]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    if type(q) is not float and is_sequence(q):
        shares = [share_of(each) for each in q]
        common = quantile_options(0.5, method, nan_policy, nodata, min_count, fill)
        return pool_quantiles(x, windows, common, shares, device, out, dtype, where)
    options = defer(quantile_options, q, method, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]


# fmt: off
@overload
def median_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_QuantileKeywords]) -> NumPy: ...
@overload
def median_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_QuantileKeywords]) -> AnyArray: ...
# fmt: on
def median_pool(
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
    method: Method = "linear",
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the median of each window.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    %(method)s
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
    quantile_pool : Any other quantile.
    mode_pool : The commonest value of each window, for labels.
    avg_pool : The mean of each window.

    Examples
    --------
    >>> pypool.median_pool([3, 90, 4, 5, 6, 7], 3).tolist()
    [4.0, 6.0]

    This is a median filter that repeats the edges and keeps the type of its input.

    >>> pypool.median_pool([1, 9, 2, 3], 3, 1, "same", pad_mode="edge", method="lower").tolist()
    [1, 2, 3, 3]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(quantile_options, 0.5, method, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]


# fmt: off
@overload
def mode_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_ModeKeywords]) -> NumPy: ...
@overload
def mode_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_ModeKeywords]) -> AnyArray: ...
# fmt: on
def mode_pool(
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
    ties: Ties = "smallest",
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the commonest value of each window. The result has the type of `x`.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    ties : {"smallest", "first"}, default "smallest"
        Which of several equally common values to take. "smallest" is SciPy's rule. "first" is
        GDAL's, and takes the value that first reaches the highest count in C order.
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
    pyramid : Modes at several scales, from one read of the input.
    median_pool : The median of each window.

    Examples
    --------
    >>> pypool.mode_pool([7, 2, 7, 2], 4).tolist()
    [2]
    >>> pypool.mode_pool([7, 2, 7, 2], 4, ties="first").tolist()
    [7]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(mode_options, ties, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, where=where)[0]
