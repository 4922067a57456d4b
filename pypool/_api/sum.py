"""Sum pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from numpy.typing import DTypeLike

from .._core import Deferred, defer
from .._execute.pooling import pool
from .._spec.arguments import Int
from .._spec.operations import Options
from .._spec.options import NanPolicy, statistic_options
from .._spec.windows import Ints, Kernel, Padding, PadMode, Steps, guarded
from . import hints
from .hints import AnyArray, Host, NumPy, Value
from .layer_base import PaddedWindows, Summing

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def sum_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.WeightedStatistic]) -> NumPy: ...
@overload
def sum_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.WeightedStatistic]) -> AnyArray: ...
# fmt: on
def sum_pool(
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
    """Take the sum of each window.

    With ``min_count=0``, a window without a present cell gives 0. Otherwise, unless you pass
    `fill`, `nodata` marks the gaps, and so a sum must not equal it. Such a floating sum becomes the
    next value of its type, and such an integer sum is a ValueError.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    %(weights)s
    %(sum_dtype)s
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
    SumPool : The same as a layer, with a backward pass.
    avg_pool : The mean of each window.
    count_pool : The number of present cells in each window.

    Examples
    --------
    >>> pypool.sum_pool(np.array([200, 100, 7, 2], np.uint8), 2).tolist()
    [300, 9]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(statistic_options, "SUM", nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where, weights=weights)[0]


@dataclass(eq=False, kw_only=True)
class SumPool(Summing, PaddedWindows):
    """Sum pooling as a layer. Missing cells get no gradient.

    Parameters
    ----------
    %(window)s
    %(axes)s
    %(edges)s
    %(weights)s
    %(sum_dtype)s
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
    sum_pool : The same as a function, which remembers nothing.
    AvgPool : The layer for the mean of each window.

    Examples
    --------
    >>> pool = pypool.SumPool(2, stride=1)
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0, 2.0]).tolist()
    ([6.0, 7.0], [1.0, 3.0, 2.0])
    """

    def _options(self) -> Deferred[Options]:
        return defer(
            statistic_options, "SUM", self.nan_policy, self.nodata, self.min_count, self.fill
        )
