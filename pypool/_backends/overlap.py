"""Find which of many arrays may share memory, without comparing each with every other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from .._spec.dtypes import DType
from .._spec.plan import Shape


class Strided(Protocol):
    """An array whose cells lie in memory at strides given in bytes."""

    @property
    def shape(self) -> Shape: ...
    @property
    def strides(self) -> Shape: ...
    @property
    def dtype(self) -> DType: ...


A = TypeVar("A", bound=Strided)

_FEW = 8  # arrays, which are quicker to compare than to sort


def overlap_groups(arrays: Sequence[A], address: Callable[[A], int]) -> list[list[int]]:
    """The numbers of `arrays`, of one shape, in groups that share no memory with each other."""
    numbers = list(range(len(arrays)))
    if len(arrays) <= _FEW:
        return [numbers]
    if 0 in arrays[0].shape:
        return []
    reaches = [
        [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
        for array in arrays
    ]
    firsts = [address(a) + sum(min(r, 0) for r in reaches[n]) for n, a in enumerate(arrays)]

    def split(group: list[int], period: int) -> list[list[int]]:
        """By the bytes that each array spans, modulo `period` unless that is 0."""
        origin = min(firsts[n] for n in group)
        spans = []
        for n in group:
            steps = zip(arrays[n].strides, reaches[n], strict=True)
            size = sum(abs(reach) for step, reach in steps if not period or step % period)
            start = (firsts[n] - origin) % period if period else firsts[n]
            spans.append((start, start + size + arrays[n].dtype.itemsize, n))
        if period and any(stop > period for _, stop, _ in spans):
            return [group]
        parts: list[list[int]] = []
        end = 0
        for start, stop, n in sorted(spans):
            if start >= end:
                parts.append([])
            parts[-1].append(n)
            end = max(end, stop)
        return parts

    groups = []
    for group in split(numbers, 0):
        # Slices that interleave, such as a matrix's columns, lie apart within one stride.
        parts = [group]
        for period in sorted(map(abs, arrays[group[0]].strides), reverse=True):
            parts = [p for part in parts for p in (split(part, period) if part[1:] else [part])]
        groups += parts
    return groups
