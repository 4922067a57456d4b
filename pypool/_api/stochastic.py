"""Stochastic pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

from .._core import Deferred, defer
from .._execute.operands import mask_mode
from .._execute.pooling import pool
from .._spec.operations import Options
from .._spec.options import generator, stochastic_key, stochastic_options
from .._spec.windows import Ints, Padding, guarded
from . import hints
from .hints import Host, NumPy
from .layer_base import Selecting, SlidingWindows

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def stochastic_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[False] = ..., **keywords: Unpack[hints.Stochastic]) -> NumPy: ...
@overload
def stochastic_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[hints.Stochastic]) -> tuple[NumPy, NumPy]: ...
@overload
def stochastic_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[hints.Stochastic]) -> tuple[Any, Any]: ...
@overload
def stochastic_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: bool = ..., **keywords: Unpack[hints.Stochastic]) -> Any: ...
# fmt: on
def stochastic_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    training: bool = True,
    rng: Any = None,
    return_mask: bool = False,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Stochastic pooling (Zeiler and Fergus, 2013) of finite values that are not negative.

    In `training`, each window gives one cell, drawn with probability x / sum(x). Otherwise it
    gives sum(x**2) / sum(x). `rng` is anything ``numpy.random.default_rng`` takes; a seed draws
    the same cells at any thread count and on any device. See `max_pool` for the rest.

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
class StochasticPool(Selecting, SlidingWindows):
    """`stochastic_pool` as a layer. It makes its generator once, so each pass draws afresh.

    Set the attribute `training` to False for inference, which has no gradient.

    >>> pool = pypool.StochasticPool(2, rng=1)
    >>> pool([0.0, 2.0]).tolist(), pool.backward([3.0]).tolist()
    ([2.0], [0.0, 3.0])
    """

    training: bool = True
    rng: Any = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self.rng = generator(self.rng)

    def _options(self) -> Deferred[Options]:
        return defer(stochastic_options, self.training)

    def _key(self) -> int:
        self.rng = generator(self.rng)  # in case a seed was assigned since
        return stochastic_key(self.training, self.rng)
