"""Lp pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from .._core import Deferred, defer
from .._execute.pooling import pool
from .._spec.arguments import Real
from .._spec.operations import Options
from .._spec.options import lp_options
from .._spec.windows import Ints, Padding, Steps, guarded
from . import hints
from .hints import AnyArray, Host, NumPy
from .layer_base import Blending, SlidingWindows

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _LpKeywords(hints.Window, total=False):
    p: Real


# fmt: off
@overload
def lp_pool(x: Host, kernel: Ints, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_LpKeywords]) -> NumPy: ...
@overload
def lp_pool(x: object, kernel: Ints, stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[_LpKeywords]) -> AnyArray: ...
# fmt: on
def lp_pool(
    x: object,
    kernel: Ints,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    p: Real = 2,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the p-norm of each window, which is ``sum(abs(x) ** p) ** (1 / p)``.

    The result has the type of `x`, or is float64 for integers and booleans.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(p)s
    %(device)s
    %(out)s

    Returns
    -------
    %(y)s

    See Also
    --------
    LpPool : The same as a layer, with a backward pass.
    sum_pool : The sum of each window.

    Examples
    --------
    >>> pypool.lp_pool([3, -4, 0, 2], 2).tolist()
    [5.0, 2.0]
    """
    windows = defer(guarded, kernel, stride, padding, dilation, ceil_mode, axes)
    return pool(x, windows, defer(lp_options, p), device, out)[0]


@dataclass(eq=False, kw_only=True)
class LpPool(Blending, SlidingWindows):
    """Lp pooling as a layer. The gradient is 0 where the result is 0.

    Parameters
    ----------
    %(window)s
    %(axes)s
    %(p)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    lp_pool : The same as a function, which remembers nothing.

    Examples
    --------
    >>> pool = pypool.LpPool(2, p=1)
    >>> pool([3.0, -4.0]).tolist(), pool.backward([1.0]).tolist()
    ([7.0], [1.0, -1.0])
    """

    p: Real = 2

    def _options(self) -> Deferred[Options]:
        return defer(lp_options, self.p)
