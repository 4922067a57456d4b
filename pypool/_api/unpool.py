"""Max unpooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from .._core import defer, prepared
from .._execute.operands import snapshot
from .._execute.pooling import transfer
from .._spec.operations import UNPOOL, Operation, Options, Unpool
from .._spec.windows import Ints, Padding, planned, sliding
from . import hints
from .hints import Host, NumPy
from .layer_base import SlidingWindows, WindowPass

if TYPE_CHECKING:
    from typing_extensions import Unpack

_GRADIENT = Options(Operation.UNPOOL_BACKWARD, unpool=Unpool(last_writer=True))


# fmt: off
@overload
def max_unpool(y: Host, mask: Host, input_shape: Sequence[int], kernel: Ints,
    stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Window]) -> NumPy: ...
@overload
def max_unpool(y: object, mask: object, input_shape: Sequence[int], kernel: Ints,
    stride: Ints | None = ..., padding: Padding = ..., **keywords: Unpack[hints.Window]) -> Any: ...
# fmt: on
def max_unpool(
    y: Any,
    mask: Any,
    input_shape: Sequence[int],
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Put each value of `y` back at the cell that `mask` names, and zeros elsewhere.

    A mask entry may name any cell of its plane, or be -1 for none. The last writer wins.

    >>> y, mask = pypool.max_pool([1, 5, 7, 2], 2, return_mask=True)
    >>> pypool.max_unpool(y, mask, (4,), 2).tolist()
    [0, 5, 7, 0]
    """
    windows = defer(sliding, kernel, stride, padding, dilation, ceil_mode, axes)
    plan = defer(planned, windows, input_shape)
    return transfer("y", y, plan, UNPOOL, device, out, mask)


@dataclass(eq=False)
class MaxUnpool(SlidingWindows):
    """`max_unpool` as a layer. Of the values that name one cell, only the last gets gradient.

    >>> unpool = pypool.MaxUnpool(2, stride=1)
    >>> unpool([5.0, 5.0], [1, 1], (3,)).tolist(), unpool.backward([1.0, 2.0, 3.0]).tolist()
    ([0.0, 5.0, 0.0], [0.0, 2.0])
    """

    def _options(self) -> Options:
        return UNPOOL

    @overload
    def forward(
        self, y: Host, mask: Host, input_shape: Sequence[int], *, out: Any = ...
    ) -> NumPy: ...
    @overload
    def forward(
        self, y: object, mask: object, input_shape: Sequence[int], *, out: Any = ...
    ) -> Any: ...
    def forward(self, y: Any, mask: Any, input_shape: Sequence[int], *, out: Any = None) -> Any:
        """Unpool `y`, keeping a copy of `mask`."""
        plan = prepared(planned, self._windows(), input_shape)
        kept = snapshot("mask", mask, self.device)
        unpooled = transfer("y", y, plan, self._options(), self.device, out, kept)
        self._saved = WindowPass(plan, _GRADIENT, mask=kept)
        return unpooled

    if TYPE_CHECKING:
        __call__ = forward

    @overload
    def backward(self, dy: Host, mask: Host | None = ..., *, out: Any = ...) -> NumPy: ...
    @overload
    def backward(self, dy: object, mask: object = ..., *, out: Any = ...) -> Any: ...
    def backward(self, dy: Any, mask: Any = None, *, out: Any = None) -> Any:
        """The gradient with respect to `y`. A `mask` overrides the stored one."""
        saved = self._from_forward()
        mask = self._chosen_mask(mask, saved.mask)
        return transfer("dy", dy, saved.plan, _GRADIENT, self.device, out, mask)
