"""What `explain` asks of a call, and what it gets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .._spec.dtypes import DType
from .._spec.plan import Shape


class DryRun(NamedTuple):
    """As a call's `device`, it has the call prepared and explained, but not run."""

    device: object


@dataclass(frozen=True)
class Explanation:
    """How a call would run. None stands for what does not apply, or is not known in advance."""

    output_shape: Shape
    dtype: DType
    backend: str
    loop: str | None = None
    instruction_set: str | None = None
    threads: int | None = None
    scratch_bytes: int | None = None
    copied_bytes: int | None = None

    def __str__(self) -> str:
        return "\n".join(f"{name:<16} {value}" for name, value in vars(self).items())
