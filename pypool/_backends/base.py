"""What the operations ask of a back end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from .._spec.dtypes import DType
from .._spec.operations import Options
from .._spec.plan import Plan, Shape

# A back end's own view of an array. It has at least `shape` and `dtype`.
Array = Any
Arrays = Sequence[Array | None]


class Result(NamedTuple):
    """An array to produce: into `out` (a view from `view_out`), or afresh if that is None."""

    dtype: DType
    out: Array | None = None


Results = Sequence[Result | None]


class Backend(Protocol):
    """Runs checked calls. Shapes and types are right by the time they get here.

    A window operation's inputs are (source, mask, x, y), and its results (target, new mask).
    They may go on with `where`, and with `gaps`: true for the windows with too few cells. An
    elementwise one has no plan, and its inputs are (dy, mask, *arrays); going backward it has a
    result for each term. None stands for whatever an operation does not have.
    """

    def view(self, name: str, array: Any) -> Array:
        """The caller's input `array`, or an error that names it."""

    def view_out(self, name: str, array: Any) -> Array:
        """The caller's output `array`, which must be writable."""

    def export(self, array: Array) -> Any:
        """A fresh result as the caller gets it. `view` takes it back."""

    def reshape(self, array: Array, shape: Shape) -> Array:
        """A view of `array` with an axis split, or axes of length 1 added or removed."""

    def snapshot(self, array: Array) -> Array:
        """A copy that later changes to `array` do not reach."""

    def prepare(self, plan: Plan | None, options: Options, inputs: Arrays, results: Results) -> Any:
        """A call that serves any arrays of the same layouts. It holds none of these."""

    def run(self, call: Any, inputs: Arrays, outs: Arrays, key: int = 0) -> list[Array | None]:
        """The results of a prepared call. The `key` is that of the stochastic draws."""

    def explain(self, call: Any, inputs: Arrays, outs: Arrays) -> dict[str, Any]:
        """What `run` would do, as fields of an Explanation."""
