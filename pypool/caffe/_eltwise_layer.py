"""Caffe's Eltwise layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast

from .._backends.base import present
from .._execute.eltwise import combine, distribute
from .._execute.operands import snapshot
from .._spec.arguments import Real, flag, is_sequence, real
from .._spec.operations import Operation, Options
from .._spec.planning import STORED
from . import _layer
from ._blob import buffers
from ._buffers import Buffer
from ._enums import EltwiseOp, Engine, enum_name
from ._layer import Blobs, Flags, Layer
from ._memory import Array, moved
from ._mode import on_gpu

_Entry = TypeVar("_Entry")
_LABELS = {Operation.ELTWISE_SUM: "operation SUM", Operation.ELTWISE_PROD: "operation PROD"}


class _Kept(NamedTuple):
    mask: Array | None  # of MAX: the number of the bottom that won each cell
    replaced: dict[int, Array]  # of PROD: a copy of each bottom that the top overwrote, by number


@dataclass(eq=False, repr=False, kw_only=True)
class EltwiseLayer(Layer[Options, _Kept]):
    """Caffe's Eltwise layer. The keywords are the fields of ``eltwise_param``.

    It takes two or more bottoms of one shape, and one top, which may be one of the bottoms.

    Parameters
    ----------
    operation : {"SUM", "PROD", "MAX"} or int, default "SUM"
        The operation, or Caffe's number for it. In MAX, bottom 1 wins a tie with bottom 0, later
        bottoms lose ties, and NaN propagates.
    coeff : sequence of float, optional
        For SUM, the number by which to multiply each bottom. PROD refuses it, and MAX ignores it.
    stable_prod_grad : bool, default True
        It is ignored, because the gradient of PROD never divides.
    engine : str or int, default "DEFAULT"
        It must be the name or number of an engine of Caffe or its forks, and is otherwise ignored.

    Returns
    -------
    layer : EltwiseLayer
        Call its `setup` once, and then `forward` and `backward`, each with lists of blobs.

    See Also
    --------
    read_layers : Makes the layers of a prototxt file.
    pypool.Eltwise : The same operations on plain arrays.

    Examples
    --------
    >>> layer = caffe.EltwiseLayer(operation="SUM", coeff=[1, -1])
    >>> bottom, top = [caffe.Blob(2), caffe.Blob(2)], [caffe.Blob()]
    >>> bottom[0].data[...], bottom[1].data[...] = [5, 7], [1, 2]
    >>> layer.setup(bottom, top)
    >>> layer.forward(bottom, top)
    >>> top[0].data.tolist()
    [4.0, 5.0]
    """

    operation: EltwiseOp = "SUM"
    coeff: Sequence[Real] = ()
    stable_prod_grad: bool = True
    engine: Engine = "DEFAULT"

    def __post_init__(self) -> None:
        self.operation = cast(EltwiseOp, enum_name("operation", self.operation))
        self.coeff = self._translate().coeffs
        super().__post_init__()

    def _translate(self) -> Options:
        op = Operation.named("ELTWISE_" + enum_name("operation", self.operation))
        flag("stable_prod_grad", self.stable_prod_grad)
        enum_name("engine", self.engine)
        given = () if self.coeff is None else self.coeff
        if not is_sequence(given):
            raise TypeError(f"coeff must be a list with one number per bottom, not {given!r}")
        coeffs = tuple(real("each entry of coeff", entry) for entry in given)
        if coeffs and op == Operation.ELTWISE_PROD:
            raise ValueError(f"operation PROD takes no coeff, but has {len(coeffs)}")
        return Options(op, coeffs=coeffs)

    def _checked(self, bottom: Blobs, top: Blobs) -> tuple[Options, list[Buffer], Buffer]:
        """Check the blobs. Return the options, the bottoms' data in tie order, and the top's."""
        op, coeffs = self._settings.operation, self._settings.coeffs
        inputs = _layer.counted("Eltwise", "bottom", buffers("bottom", bottom, "data"), 2, None)
        (y,) = _layer.counted("Eltwise", "top", buffers("top", top, "data"), 1, 1)
        if coeffs and len(coeffs) != len(inputs):
            raise ValueError(f"coeff has {len(coeffs)} entries for {len(inputs)} bottoms")
        shape, dtype = inputs[0].shape, inputs[0].dtype
        if not op.writes_mask:
            _layer.require_floating(_LABELS[op], dtype)
        for number, x in enumerate(inputs):
            _layer.require_shape(f"bottom[{number}]", x, shape)
            _layer.require_dtype(f"bottom[{number}]", x, dtype)
        _layer.require_top_dtype("top[0]", y, dtype)
        if op != Operation.ELTWISE_SUM or not coeffs:
            coeffs = (1.0,) * len(inputs)
        return Options(op, coeffs=coeffs), _in_tie_order(op, inputs), y

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Give the top the shape of the bottoms. `forward` does this too.

        Parameters
        ----------
        %(blobs)s
        """
        _, inputs, y = self._checked(bottom, top)
        _layer.reshaped(top, [y], inputs[0].shape)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        """Combine the bottoms' data into the top's, on the current mode's side.

        Parameters
        ----------
        %(blobs)s
        """
        options, inputs, y = self._checked(bottom, top)
        shape, gpu = inputs[0].shape, on_gpu()
        (y,) = _layer.reshaped(top, [y], shape)
        arrays = [x.read(gpu) for x in inputs]
        self._saved = None
        # The product's gradient needs every input, also one that the top is about to replace.
        replaced = {
            number: snapshot("bottom", arrays[number])
            for number, x in enumerate(inputs)
            if options.operation == Operation.ELTWISE_PROD and x.overlaps(y)
        }
        _, mask = combine(options, arrays, None, y.to_overwrite(gpu), STORED)
        y.written(gpu)
        self._store([shape] * len(inputs), _Kept(mask, replaced))

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Overwrite the diff of each bottom whose flag is true.

        A blob that is several of the bottoms gets the sum of their gradients, as in a Caffe net.

        Parameters
        ----------
        %(backward_blobs)s
        """
        options, inputs, y = self._checked(bottom, top)
        wanted = _in_tie_order(options.operation, _layer.flags(propagate_down, len(inputs)))
        if not any(wanted):
            return
        shape, gpu = inputs[0].shape, on_gpu()
        _layer.require_floating("a gradient", inputs[0].dtype)
        shapes, mask, arrays = [shape] * len(inputs), None, []
        if options.operation == Operation.ELTWISE_MAX:
            mask = moved(present(self._stored(shapes).mask), gpu)
        _layer.require_shape("top[0]", y, shape)
        if options.operation == Operation.ELTWISE_PROD:
            replaced = self._stored(shapes).replaced if any(x.overlaps(y) for x in inputs) else {}
            arrays = [
                moved(replaced[number], gpu) if number in replaced else x.read(gpu)
                for number, x in enumerate(inputs)
            ]
        dy = buffers("top", top, "diff")[0].read(gpu)
        diffs = _in_tie_order(options.operation, buffers("bottom", bottom, "diff"))
        uses: dict[int, list[int]] = {}  # for each diff's memory, the bottoms that share it
        for number, diff in enumerate(diffs):
            if wanted[number]:
                uses.setdefault(id(diff.storage), []).append(number)
        outs: list[Array | None] = [None] * len(diffs)
        for first, *_ in uses.values():
            outs[first] = diffs[first].to_overwrite(gpu)
        gradients = distribute(options, dy, shape, arrays, mask, None, outs, wanted)
        for numbers in uses.values():
            if len(numbers) > 1:
                total = Options(Operation.ELTWISE_SUM, coeffs=(1.0,) * len(numbers))
                combine(total, [gradients[number] for number in numbers], None, outs[numbers[0]])
            diffs[numbers[0]].written(gpu)


def _in_tie_order(op: Operation, entries: list[_Entry]) -> list[_Entry]:
    """The core gives a tie to its first input, and Caffe's MAX to its second."""
    return [entries[1], entries[0], *entries[2:]] if op == Operation.ELTWISE_MAX else entries
