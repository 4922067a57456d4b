"""Stochastic pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, overload

from .._core import Deferred, defer
from .._execute.operands import mask_mode
from .._execute.pooling import REFUSES_MASKS, pool
from .._spec.operations import Options
from .._spec.options import (
    generator,
    stochastic_key,
    stochastic_options,
)
from .._spec.windows import Ints, Padding, Steps, guarded
from . import hints
from .hints import AnyArray, Host, NumPy
from .layer_base import ReturnsMask, Selecting, SlidingWindows

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .._spec.options import Seed


class _StochasticKeywords(hints.Window, total=False):
    training: bool
    rng: Seed


# fmt: off
@overload
def stochastic_pool(x: Host, kernel: Ints, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[False] = ..., **keywords: Unpack[_StochasticKeywords]) -> NumPy: ...
@overload
def stochastic_pool(x: Host, kernel: Ints, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[_StochasticKeywords]) -> tuple[NumPy, NumPy]: ...
@overload
def stochastic_pool(x: object, kernel: Ints, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True],
    **keywords: Unpack[_StochasticKeywords]) -> tuple[AnyArray, AnyArray]: ...
@overload
def stochastic_pool(x: object, kernel: Ints, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: bool = ..., **keywords: Unpack[_StochasticKeywords]) -> AnyArray: ...
# fmt: on
def stochastic_pool(
    x: object,
    kernel: Ints,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    training: bool = True,
    rng: Seed = None,
    return_mask: bool = False,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Pick a cell of each window at random, with a probability in proportion to its value.

    This is the stochastic pooling of Zeiler and Fergus (2013). The cells must be finite and not
    negative. If all cells of a window are 0, the first one is picked.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(draws)s
    %(return_mask)s
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(y)s
    %(mask)s

    See Also
    --------
    StochasticPool : The same as a layer, with a backward pass.
    max_pool_backward : The gradient, from the mask.

    Examples
    --------
    >>> pypool.stochastic_pool([0.0, 2.0, 7.0, 0.0], 2, rng=1).tolist()
    [2.0, 7.0]
    >>> pypool.stochastic_pool([1.0, 3.0], 2, training=False).round(6).tolist()
    [2.5]
    """
    windows = defer(guarded, kernel, stride, padding, dilation, ceil_mode, axes)
    options, key = defer(stochastic_options, training), stochastic_key(training, rng)
    y, mask, _ = pool(x, windows, options, device, out, mask_mode(return_mask), key=key)
    return y if mask is None else (y, mask)


@dataclass(eq=False, kw_only=True)
class StochasticPool(Selecting[ReturnsMask], SlidingWindows):
    """Stochastic pooling as a layer.

    It makes its generator once, so each pass makes new draws. For inference, set the attribute
    `training` to False.

    Parameters
    ----------
    %(window)s
    %(axes)s
    %(draws)s
    %(layer_return_mask)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    stochastic_pool : The same as a function, which remembers nothing.
    MaxPool : The layer that always picks the largest cell.

    Examples
    --------
    >>> pool = pypool.StochasticPool(2, rng=1)
    >>> pool([0.0, 2.0]).tolist(), pool.backward([3.0]).tolist()
    ([2.0], [0.0, 3.0])
    """

    training: bool = True
    rng: Seed = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self.rng = generator(self.rng)

    def _options(self) -> Deferred[Options]:
        return defer(stochastic_options, self.training)

    @overload
    def forward(
        self: StochasticPool[Literal[False]], x: Host, *, return_mask: None = ..., out: object = ...
    ) -> NumPy: ...
    @overload
    def forward(
        self: StochasticPool[Literal[True]], x: Host, *, return_mask: None = ..., out: object = ...
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(self, x: Host, *, return_mask: Literal[False], out: object = ...) -> NumPy: ...
    @overload
    def forward(
        self, x: Host, *, return_mask: Literal[True], out: object = ...
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(
        self, x: object, *, return_mask: bool | None = ..., out: object = ...
    ) -> AnyArray: ...
    def forward(
        self, x: object, *, return_mask: bool | None = None, out: object = None
    ) -> AnyArray:
        """Pool `x`. In training, also store or return the mask.

        Parameters
        ----------
        %(x)s
        %(forward_return_mask)s
        %(out_with_mask)s

        Returns
        -------
        %(y)s
        %(mask)s
        """
        self.rng = generator(self.rng)  # in case a seed was assigned since
        key = stochastic_key(self.training, self.rng)
        return self._select(x, return_mask, out, REFUSES_MASKS, None, key)

    if TYPE_CHECKING:
        __call__ = forward
