"""The count, the variance and the standard deviation."""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

from numpy.typing import DTypeLike

from .._core import defer
from .._execute.pooling import pool
from .._spec.arguments import Int
from .._spec.options import NanPolicy, statistic_options, variance_options
from .._spec.windows import Ints, Kernel, Padding, PadMode, Steps, guarded
from . import hints
from .hints import AnyArray, Host, NumPy, Value

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _CountKeywords(hints.PaddedWindow, hints.Excluding, total=False):
    dtype: DTypeLike | None


class _VarianceKeywords(hints.Statistic, total=False):
    ddof: Int


# fmt: off
@overload
def count_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_CountKeywords]) -> NumPy: ...
@overload
def count_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_CountKeywords]) -> AnyArray: ...
# fmt: on
def count_pool(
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
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "omit",
    nodata: Value | None = None,
    where: object = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Count the cells of each window that are not missing.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    dtype : dtype, optional
        The type of the result. It defaults to int64.
    nan_policy : {"propagate", "omit"}, default "omit"
        With "omit", NaN cells are missing, and so are not counted. With "propagate", they count
        like any other cell. The other functions default to "propagate".
    %(markers)s
    %(device)s
    %(out)s

    Returns
    -------
    %(y)s

    See Also
    --------
    sum_pool : The sum of each window.
    avg_pool : The sum divided by this count.

    Examples
    --------
    >>> pypool.count_pool([1.0, np.nan, 3.0, 4.0], 2).tolist()
    [1, 2]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(statistic_options, "COUNT", nan_policy, nodata)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]


# fmt: off
@overload
def var_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_VarianceKeywords]) -> NumPy: ...
@overload
def var_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_VarianceKeywords]) -> AnyArray: ...
# fmt: on
def var_pool(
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
    ddof: Int = 0,
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the variance of each window.

    It is never negative, and is exactly 0 if all cells of the window are equal.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    %(ddof)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(spread_fill)s
    %(device)s
    %(out)s

    Returns
    -------
    %(y)s

    See Also
    --------
    std_pool : The square root of the variance.
    avg_pool : The mean of each window.

    Examples
    --------
    >>> pypool.var_pool([1, 3, 5, 5], 2).tolist()
    [1.0, 0.0]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(variance_options, False, ddof, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]


# fmt: off
@overload
def std_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_VarianceKeywords]) -> NumPy: ...
@overload
def std_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_VarianceKeywords]) -> AnyArray: ...
# fmt: on
def std_pool(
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
    ddof: Int = 0,
    dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the standard deviation of each window.

    pypool keeps no running sum, so a huge value leaves no trace once it is out of the window.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    %(ddof)s
    %(mean_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(spread_fill)s
    %(device)s
    %(out)s

    Returns
    -------
    %(y)s

    See Also
    --------
    var_pool : The square of the standard deviation.
    avg_pool : The mean of each window.

    Examples
    --------
    >>> pypool.std_pool([1e17, 1, 1, 5], 2, 1, "causal")[2:].tolist()
    [0.0, 2.0]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(variance_options, True, ddof, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]
