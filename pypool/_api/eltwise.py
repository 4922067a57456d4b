"""Elementwise sums, products and maxima."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

from .._core import defer, prepared
from .._execute.eltwise import combine, distribute
from .._execute.operands import mask_mode, snapshot
from .._spec.operations import Options
from .._spec.options import eltwise_options, term_count
from .._spec.plan import Shape
from .._spec.planning import EXPOSED, STORED
from . import hints
from .hints import Host, NumPy
from .layer_base import Layer

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def eltwise(op: str, arrays: Sequence[Host], *, return_mask: Literal[False] = ...,
    **keywords: Unpack[hints.Eltwise]) -> NumPy: ...
@overload
def eltwise(op: str, arrays: Sequence[Host], *, return_mask: Literal[True],
    **keywords: Unpack[hints.Eltwise]) -> tuple[NumPy, NumPy]: ...
@overload
def eltwise(op: str, arrays: Sequence[object], *, return_mask: Literal[True],
    **keywords: Unpack[hints.Eltwise]) -> tuple[Any, Any]: ...
@overload
def eltwise(op: str, arrays: Sequence[object], *, return_mask: bool = ...,
    **keywords: Unpack[hints.Eltwise]) -> Any: ...
# fmt: on
def eltwise(
    op: str,
    arrays: Sequence[Any],
    *,
    coeffs: Sequence[float] | None = None,
    return_mask: bool = False,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The "sum", "prod" or "max" of two or more arrays of one shape and type, in one pass.

    "sum" takes one of `coeffs` per array. For "max" the first array wins a tie, and the mask is
    the winner's number. The sum and product of integers are float64. `out` may be an input.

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
class Eltwise(Layer[_Pass]):
    """`eltwise` as a layer. The product's gradient multiplies the other inputs; it never divides.

    >>> product = pypool.Eltwise("prod")
    >>> product([[0.0], [2.0], [3.0]]).tolist()
    [0.0]
    >>> [gradient.tolist() for gradient in product.backward([1.0])]
    [[6.0], [0.0], [0.0]]
    """

    op: str
    _: KW_ONLY
    coeffs: Sequence[float] | None = None

    def _check_parameters(self) -> None:
        eltwise_options(self.op, self.coeffs)

    @overload
    def forward(
        self, arrays: Sequence[Host], *, return_mask: Literal[False] = ..., out: Any = ...
    ) -> NumPy: ...
    @overload
    def forward(
        self, arrays: Sequence[Host], *, return_mask: Literal[True], out: Any = ...
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(
        self, arrays: Sequence[object], *, return_mask: bool = ..., out: Any = ...
    ) -> Any: ...
    def forward(self, arrays: Sequence[Any], *, return_mask: bool = False, out: Any = None) -> Any:
        """Combine a list of arrays. "max" stores its mask, and "prod" copies of the inputs."""
        options = prepared(eltwise_options, self.op, self.coeffs, term_count(arrays))
        kept = []
        if options.gradient_reads_x:
            kept = [snapshot(f"arrays[{n}]", array, self.device) for n, array in enumerate(arrays)]
        mode = mask_mode(return_mask, STORED)
        y, mask = combine(options, arrays, self.device, out, mode)
        exposed = mode is EXPOSED
        self._saved = _Pass(options, tuple(y.shape), kept, None if exposed else mask)
        return (y, mask) if exposed else y

    if TYPE_CHECKING:
        __call__ = forward

    @overload
    def backward(self, dy: Host, mask: Host | None = ..., *, out: Any = ...) -> list[NumPy]: ...
    @overload
    def backward(self, dy: object, mask: object = ..., *, out: Any = ...) -> list[Any]: ...
    def backward(self, dy: Any, mask: Any = None, *, out: Any = None) -> list[Any]:
        """One gradient per input, written into the list `out` if that is given."""
        options, shape, arrays, stored = self._from_forward()
        if options.operation.writes_mask:
            mask = self._chosen_mask(mask, stored)
        return distribute(options, dy, shape, arrays, mask, self.device, out)
