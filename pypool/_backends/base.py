"""What the operations ask of a back end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from .._spec.dtypes import DType
from .._spec.operations import EltwiseRule, Rule
from .._spec.plan import Plan, Shape

# A back end's own view of an array. It has at least `shape` and `dtype`.
Array = Any


class Result(NamedTuple):
    """An array to produce: into `out` (a view from `view_out`), or afresh if that is None."""

    dtype: DType
    out: Array | None = None


class Backend(Protocol):
    """Runs checked calls. Shapes and types are right by the time they get here."""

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

    def pool(
        self,
        plan: Plan,
        rule: Rule,
        source: Array,
        target: Result,
        new_mask: Result | None = None,
        mask: Array | None = None,
        x: Array | None = None,
        y: Array | None = None,
    ) -> tuple[Array, Array | None]:
        """Run a window kernel, and return the target and the new mask."""

    def eltwise(
        self, rule: EltwiseRule, inputs: Sequence[Array], target: Result, new_mask: Result | None
    ) -> tuple[Array, Array | None]:
        """Combine the inputs, and return the target and the new mask."""

    def eltwise_backward(
        self,
        rule: EltwiseRule,
        dy: Array,
        inputs: Sequence[Array],
        mask: Array | None,
        targets: Sequence[Result | None],
    ) -> list[Array | None]:
        """One gradient per target that is not None. PROD has `inputs`, and MAX a `mask`."""
