"""Sum pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from numpy.typing import DTypeLike

from .._core import Deferred, defer
from .._execute.pooling import pool
from .._spec.operations import Options
from .._spec.options import statistic_options
from .._spec.windows import Ints, Padding, PadMode, guarded
from . import hints
from .hints import Host, NumPy
from .layer_base import PaddedWindows, Summing

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def sum_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Sum]) -> NumPy: ...
@overload
def sum_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Sum]) -> Any: ...
# fmt: on
def sum_pool(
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
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The sum of each window. See `max_pool` for the shared parameters.

    Parameters
    ----------
    dtype : type of the result
        By default as in ``numpy.sum``. Integer sums are exact, and floating ones round half up to
        an integer type. A sum that an integer type cannot hold is a ValueError.
    fill : number
        Unless it is given, a sum must not equal `nodata`, which then marks the gaps. A floating
        one becomes the next value of its type, and an integer one is a ValueError.
    min_count : int
        With 0, a window without a present cell gives 0.

    Examples
    --------
    >>> pypool.sum_pool(np.array([200, 100, 7, 2], np.uint8), 2).tolist()
    [300, 9]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(statistic_options, "SUM", nan_policy, nodata, min_count, fill)
    return pool(x, windows, options, device, out, dtype=dtype, where=where)[0]


@dataclass(eq=False, kw_only=True)
class SumPool(Summing, PaddedWindows):
    """`sum_pool` as a layer. Missing cells get no gradient.

    >>> pool = pypool.SumPool(2, stride=1)
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0, 2.0]).tolist()
    ([6.0, 7.0], [1.0, 3.0, 2.0])
    """

    def _options(self) -> Deferred[Options]:
        return defer(
            statistic_options, "SUM", self.nan_policy, self.nodata, self.min_count, self.fill
        )
