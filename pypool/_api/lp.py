"""Lp pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from .._core import Deferred, defer
from .._execute.pooling import pool
from .._spec.operations import Options
from .._spec.options import lp_options
from .._spec.windows import Ints, Padding, guarded
from . import hints
from .hints import Host, NumPy
from .layer_base import Blending, SlidingWindows

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def lp_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Lp]) -> NumPy: ...
@overload
def lp_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Lp]) -> Any: ...
# fmt: on
def lp_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    p: float = 2,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The p-norm of each window, for finite p >= 1. See `max_pool` for the other parameters.

    >>> pypool.lp_pool([3, -4, 0, 2], 2).tolist()
    [5.0, 2.0]
    """
    windows = defer(guarded, kernel, stride, padding, dilation, ceil_mode, axes)
    return pool(x, windows, defer(lp_options, p), device, out)[0]


@dataclass(eq=False, kw_only=True)
class LpPool(Blending, SlidingWindows):
    """`lp_pool` as a layer. The gradient is 0 where the result is 0.

    >>> pool = pypool.LpPool(2, p=1)
    >>> pool([3.0, -4.0]).tolist(), pool.backward([1.0]).tolist()
    ([7.0], [1.0, -1.0])
    """

    p: float = 2

    def _options(self) -> Deferred[Options]:
        return defer(lp_options, self.p)
