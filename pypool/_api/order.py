"""Quantiles, the median and the mode."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from numpy.typing import DTypeLike

from .._core import defer
from .._execute.pooling import pool
from .._spec.options import mode_options, quantile_options
from .._spec.windows import Ints, Padding, PadMode, guarded
from . import hints
from .hints import Host, NumPy

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def quantile_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    *, q: float, **keywords: Unpack[hints.Quantile]) -> NumPy: ...
@overload
def quantile_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    *, q: float, **keywords: Unpack[hints.Quantile]) -> Any: ...
# fmt: on
def quantile_pool(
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
    q: float,
    method: str = "linear",
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """A quantile of each window, as ``numpy.quantile``. See `max_pool` for the shared parameters.

    Parameters
    ----------
    q : number from 0 to 1
    method : "linear", "midpoint", "lower", "higher" or "nearest"
        The last three pick a cell, and keep the type of `x`.
    dtype : type of the result
        As in `avg_pool`.

    Examples
    --------
    >>> pypool.quantile_pool([4, 1, 3, 2], 4, q=0.25).tolist()
    [1.75]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(quantile_options, q, method, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]


# fmt: off
@overload
def median_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Quantile]) -> NumPy: ...
@overload
def median_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Quantile]) -> Any: ...
# fmt: on
def median_pool(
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
    method: str = "linear",
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The median of each window: `quantile_pool` with ``q=0.5``.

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
def mode_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Mode]) -> NumPy: ...
@overload
def mode_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Mode]) -> Any: ...
# fmt: on
def mode_pool(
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
    ties: str = "smallest",
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The commonest value of each window. See `max_pool` for the shared parameters.

    Parameters
    ----------
    ties : "smallest" or "first"
        SciPy's rule, or GDAL's: the first value, in C order, to reach the top count.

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
