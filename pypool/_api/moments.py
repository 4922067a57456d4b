"""The count, the variance and the standard deviation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from numpy.typing import DTypeLike

from .._core import defer
from .._execute.pooling import pool
from .._spec.options import statistic_options, variance_options
from .._spec.windows import Ints, Padding, PadMode, guarded
from . import hints
from .hints import Host, NumPy

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def count_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Count]) -> NumPy: ...
@overload
def count_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Count]) -> Any: ...
# fmt: on
def count_pool(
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
    dtype: DTypeLike | None = None,
    nan_policy: str = "omit",
    nodata: Any = None,
    where: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The number of present cells in each window, by default as int64.

    See `max_pool` for the parameters. Here NaN is missing unless ``nan_policy="propagate"``.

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
def var_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Variance]) -> NumPy: ...
@overload
def var_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Variance]) -> Any: ...
# fmt: on
def var_pool(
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
    ddof: int = 0,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The variance of each window. See `max_pool` for the shared parameters.

    Parameters
    ----------
    ddof : int
        The divisor is the count less this. A window with no more cells gives `fill`.
    dtype : type of the result
        As in `avg_pool`.
    fill : number
        By default NaN, even with `nodata`, since a variance is not the value of a cell.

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
def std_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Variance]) -> NumPy: ...
@overload
def std_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Variance]) -> Any: ...
# fmt: on
def std_pool(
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
    ddof: int = 0,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The standard deviation of each window: the root of `var_pool`, with its parameters.

    >>> pypool.std_pool([1e17, 1, 1, 5], 2, 1, "causal")[2:].tolist()
    [0.0, 2.0]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(variance_options, True, ddof, nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]
