"""The indices in a mask, and their coordinates along the pooled axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .plan import Plan, Shape


def unravel(indices: Any, lengths: Sequence[int]) -> list[Any]:
    """Like ``numpy.unravel_index``, but it lets -1 pass, and dividing by a scalar is quicker."""
    coordinates = []
    for length in reversed(lengths[1:]):
        slower = indices // length
        coordinates.append(indices - slower * length)
        indices = slower
    return [indices, *reversed(coordinates)]


def ravel(coordinates: Sequence[Any], lengths: Sequence[int]) -> Any:
    indices = coordinates[0]
    for coordinate, length in zip(coordinates[1:], lengths[1:], strict=True):
        indices = indices * length + coordinate
    return indices


def along(plan: Plan, axis: int, values: Any) -> Any:
    """One value per position on `axis`, shaped to broadcast over the other axes."""
    return values.reshape(-1, *(1,) * (len(plan.input_shape) - axis - 1))


def lengths(plan: Plan) -> Shape:
    return tuple(window.length for window in plan.windows)
