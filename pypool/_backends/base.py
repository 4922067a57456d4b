"""What the operations ask of a back end."""

from __future__ import annotations

from typing import Any, Protocol, TypedDict, TypeVar

from .._core import ByRole
from .._spec.dtypes import DType
from .._spec.plan import Shape
from .._spec.planning import Job


class Array(Protocol):
    """A back end's own view of an array."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> DType: ...


class Work(TypedDict, total=False):
    """The fields of an Explanation that a back end fills in."""

    backend: str
    loop: str | None
    instruction_set: str
    threads: int
    scratch_bytes: int
    copied_bytes: int


A = TypeVar("A", bound=Array)
Call = TypeVar("Call")
_Entry = TypeVar("_Entry")


class Backend(Protocol[A, Call]):
    """Runs planned jobs on arrays of one kind, whose shapes and types have been checked.

    The `arrays` of a call hold its inputs, and those of its results for which the caller gave an
    `out`. The job's `results` say which roles are written.
    """

    def view(self, name: str, array: object) -> A:
        """The caller's input `array`, or an error that names it."""

    def view_out(self, name: str, array: object) -> A:
        """The caller's output `array`, which must be writable."""

    def export(self, array: A) -> object:
        """A fresh result as the caller gets it. `view` takes it back."""

    def reshape(self, array: A, shape: Shape) -> A:
        """A view of `array` with an axis split, or axes of length 1 added or removed."""

    def snapshot(self, array: A) -> A:
        """A copy that later changes to `array` do not reach."""

    def prepare(self, job: Job, arrays: ByRole[A]) -> Call:
        """A call that serves any arrays of the same layouts. It holds none of these arrays."""

    def run(self, call: Call, arrays: ByRole[A], key: int = 0) -> ByRole[A]:
        """Give the arrays with all their results. The `key` is that of the stochastic draws."""

    def explain(self, call: Call, arrays: ByRole[A]) -> Work:
        """Say what `run` would do."""


# The caller's arrays choose the back end, so its kind of array is known only at run time.
AnyBackend = Backend[Any, Any]


def present(entry: _Entry | None) -> _Entry:
    """An entry of a ByRole that the operation is known to have."""
    assert entry is not None
    return entry
