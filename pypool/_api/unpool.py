"""Max unpooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from .._core import defer, prepared
from .._execute.operands import snapshot
from .._execute.pooling import transfer
from .._spec.operations import UNPOOL, Operation, Options, Unpool
from .._spec.windows import Ints, Kernel, Padding, Steps, planned, sliding
from . import hints
from .hints import AnyArray, Host, NumPy
from .layer_base import SlidingWindows, WindowPass

if TYPE_CHECKING:
    from typing_extensions import Unpack

_GRADIENT = Options(Operation.UNPOOL_BACKWARD, unpool=Unpool(last_writer=True))


# fmt: off
@overload
def max_unpool(y: Host, mask: Host, input_shape: Ints, kernel: Kernel,
    stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Window]) -> NumPy: ...
@overload
def max_unpool(y: object, mask: object, input_shape: Ints, kernel: Kernel,
    stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.Window]) -> AnyArray: ...
# fmt: on
def max_unpool(
    y: object,
    mask: object,
    input_shape: Ints,
    kernel: Kernel,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Put each value of `y` back in the cell that `mask` names, with zeros elsewhere.

    If several entries name the same cell, the last one wins. Pass the same window arguments as in
    the call that pooled.

    Parameters
    ----------
    %(unpooled_from)s
    %(input_shape)s
    %(window)s
    %(axes)s
    %(device)s
    %(out)s

    Returns
    -------
    x : array
        An array of the shape `input_shape` and the type of `y`.

    See Also
    --------
    MaxUnpool : The same as a layer, with a backward pass.
    max_pool : Gives the values and the mask.

    Examples
    --------
    >>> y, mask = pypool.max_pool([1, 5, 7, 2], 2, return_mask=True)
    >>> pypool.max_unpool(y, mask, (4,), 2).tolist()
    [0, 5, 7, 0]
    """
    windows = defer(sliding, kernel, stride, padding, dilation, ceil_mode, axes)
    plan = defer(planned, windows, input_shape)
    return transfer("y", y, plan, UNPOOL, device, out, mask)


@dataclass(eq=False)
class MaxUnpool(SlidingWindows):
    """Unpooling as a layer. If several values name one cell, only the last gets a gradient.

    Parameters
    ----------
    %(window)s
    %(axes)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    max_unpool : The same as a function, which remembers nothing.
    MaxPool : Gives the values and the mask.

    Examples
    --------
    >>> unpool = pypool.MaxUnpool(2, stride=1)
    >>> unpool([5.0, 5.0], [1, 1], (3,)).tolist(), unpool.backward([1.0, 2.0, 3.0]).tolist()
    ([0.0, 5.0, 0.0], [0.0, 2.0])
    """

    def _options(self) -> Options:
        return UNPOOL

    @overload
    def forward(self, y: Host, mask: Host, input_shape: Ints, *, out: object = ...) -> NumPy: ...
    @overload
    def forward(
        self, y: object, mask: object, input_shape: Ints, *, out: object = ...
    ) -> AnyArray: ...
    def forward(
        self, y: object, mask: object, input_shape: Ints, *, out: object = None
    ) -> AnyArray:
        """Unpool `y`, and keep a copy of `mask`.

        Parameters
        ----------
        %(unpooled_from)s
        %(input_shape)s
        %(out)s

        Returns
        -------
        x : array
            An array of the shape `input_shape` and the type of `y`.
        """
        plan = prepared(planned, self._windows(), input_shape)
        kept = snapshot("mask", mask, self.device)
        unpooled = transfer("y", y, plan, self._options(), self.device, out, kept)
        self._saved = WindowPass(plan, _GRADIENT, mask=kept)
        return unpooled

    if TYPE_CHECKING:
        __call__ = forward

    @overload
    def backward(self, dy: Host, mask: Host | None = ..., *, out: object = ...) -> NumPy: ...
    @overload
    def backward(self, dy: object, mask: object = ..., *, out: object = ...) -> AnyArray: ...
    def backward(self, dy: object, mask: object = None, *, out: object = None) -> AnyArray:
        """Compute the gradient for the last forward pass.

        Parameters
        ----------
        %(dy)s
        mask : array_like, optional
            A mask to use in place of the stored one.
        %(out)s

        Returns
        -------
        gradient : array
            The gradient with respect to the pooled values. It has their shape, and the type of
            `dy`.
        """
        saved = self._from_forward()
        mask = self._chosen_mask(mask, saved.mask)
        return transfer("dy", dy, saved.plan, _GRADIENT, self.device, out, mask)
