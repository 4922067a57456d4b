"""Elementwise sums, products and maxima."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, overload

from .._core import defer, prepared
from .._execute.eltwise import combine, distribute
from .._execute.operands import mask_mode, snapshot
from .._execute.stored_masks import term_numbers
from .._spec.arguments import Real, flag
from .._spec.operations import Options
from .._spec.options import EltwiseOp, eltwise_options, term_count
from .._spec.plan import Shape
from .._spec.planning import EXPOSED, STORED
from . import hints
from .hints import AnyArray, Host, NumPy
from .layer_base import Layer, ReturnsMask

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Coeffs = Sequence[Real] | NumPy


class _EltwiseKeywords(hints.Computing, total=False):
    coeffs: _Coeffs | None


# fmt: off
@overload
def eltwise(op: EltwiseOp, arrays: Sequence[Host], *, return_mask: Literal[False] = ...,
    **keywords: Unpack[_EltwiseKeywords]) -> NumPy: ...
@overload
def eltwise(op: EltwiseOp, arrays: Sequence[Host], *, return_mask: Literal[True],
    **keywords: Unpack[_EltwiseKeywords]) -> tuple[NumPy, NumPy]: ...
@overload
def eltwise(op: EltwiseOp, arrays: Sequence[object], *, return_mask: Literal[True],
    **keywords: Unpack[_EltwiseKeywords]) -> tuple[AnyArray, AnyArray]: ...
@overload
def eltwise(op: EltwiseOp, arrays: Sequence[object], *, return_mask: bool = ...,
    **keywords: Unpack[_EltwiseKeywords]) -> AnyArray: ...
# fmt: on
def eltwise(
    op: EltwiseOp,
    arrays: Sequence[object],
    *,
    coeffs: _Coeffs | None = None,
    return_mask: bool = False,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the elementwise sum, product or maximum of several arrays, in one pass.

    `out` may be one of the inputs.

    Parameters
    ----------
    %(op)s
    %(arrays)s
    %(coeffs)s
    return_mask : bool, default False
        For "max" only, whether to return the mask too.
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(combined)s

    See Also
    --------
    Eltwise : The same as a layer, with a backward pass.

    Examples
    --------
    >>> pypool.eltwise("sum", [[5.0, 2.0], [1.0, 4.0]], coeffs=[1, -1]).tolist()
    [4.0, -2.0]
    """
    options = defer(eltwise_options, op, coeffs, term_count(arrays))
    y, mask = combine(options, arrays, device, out, mask_mode(return_mask))
    return y if mask is None else (y, mask)


class _Pass(NamedTuple):
    """What a forward pass leaves for the backward pass."""

    options: Options
    shape: Shape
    terms: list[object]  # copies, if the gradient reads them
    mask: object


@dataclass(eq=False)
class Eltwise(Layer[_Pass], Generic[ReturnsMask]):
    """The elementwise sum, product or maximum of several arrays, as a layer.

    The gradient of a product multiplies the other inputs and never divides, so zeros are safe. Only
    "max" has a mask.

    Parameters
    ----------
    %(op)s
    %(coeffs)s
    %(layer_return_mask)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    eltwise : The same as a function, which remembers nothing.

    Examples
    --------
    >>> product = pypool.Eltwise("prod")
    >>> product([[0.0], [2.0], [3.0]]).tolist()
    [0.0]
    >>> [gradient.tolist() for gradient in product.backward([1.0])]
    [[6.0], [0.0], [0.0]]
    """

    op: EltwiseOp
    _: KW_ONLY
    coeffs: _Coeffs | None = None
    return_mask: ReturnsMask = False  # type: ignore[assignment]  # the default of the TypeVar

    def _check_parameters(self) -> None:
        options = eltwise_options(self.op, self.coeffs)
        if flag("return_mask", self.return_mask) and not options.operation.writes_mask:
            raise ValueError(f"return_mask applies only to op 'max', not to {self.op!r}")

    @property
    def mask(self) -> AnyArray | None:
        """The mask that the last forward pass of "max" stored, or None if it stored none.

        Each read gives a new array, equal to the one that ``return_mask=True`` would have given.
        A CUDA mask is translated on the host, and then copied back to the card.
        """
        saved: _Pass | None = self._saved
        return None if saved is None or saved.mask is None else term_numbers(saved.mask)

    @overload
    def forward(
        self: Eltwise[Literal[False]],
        arrays: Sequence[Host],
        *,
        return_mask: None = ...,
        out: object = ...,
    ) -> NumPy: ...
    @overload
    def forward(
        self: Eltwise[Literal[True]],
        arrays: Sequence[Host],
        *,
        return_mask: None = ...,
        out: object = ...,
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(
        self, arrays: Sequence[Host], *, return_mask: Literal[False], out: object = ...
    ) -> NumPy: ...
    @overload
    def forward(
        self, arrays: Sequence[Host], *, return_mask: Literal[True], out: object = ...
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(
        self, arrays: Sequence[object], *, return_mask: bool | None = ..., out: object = ...
    ) -> AnyArray: ...
    def forward(
        self, arrays: Sequence[object], *, return_mask: bool | None = None, out: object = None
    ) -> AnyArray:
        """Combine the arrays. "max" stores or returns its mask, and "prod" copies the inputs.

        Parameters
        ----------
        %(arrays)s
        %(forward_return_mask)s
        %(out_with_mask)s

        Returns
        -------
        %(combined)s
        """
        options = prepared(eltwise_options, self.op, self.coeffs, term_count(arrays))
        kept = []
        if options.gradient_reads_x:
            kept = [snapshot(f"arrays[{n}]", array, self.device) for n, array in enumerate(arrays)]
        mode = mask_mode(self.return_mask if return_mask is None else return_mask, STORED)
        y, mask = combine(options, arrays, self.device, out, mode)
        if mode is EXPOSED:
            self._saved = _Pass(options, tuple(y.shape), kept, None)
            return y, mask
        self._saved = _Pass(options, tuple(y.shape), kept, mask)
        return y

    if TYPE_CHECKING:
        __call__ = forward

    @overload
    def backward(self, dy: Host, mask: Host | None = ..., *, out: object = ...) -> list[NumPy]: ...
    @overload
    def backward(self, dy: object, mask: object = ..., *, out: object = ...) -> list[AnyArray]: ...
    def backward(self, dy: object, mask: object = None, *, out: object = None) -> list[AnyArray]:
        """Compute the gradients for the last forward pass.

        Parameters
        ----------
        %(dy)s
        %(backward_mask)s
        out : list of array, optional
            An array for each gradient to be written into.

        Returns
        -------
        gradients : list of array
            The gradient with respect to each input.
        """
        options, shape, arrays, stored = self._from_forward()
        if options.operation.writes_mask:
            mask = self._chosen_mask(mask, stored)
        return distribute(options, dy, shape, arrays, mask, self.device, out)
