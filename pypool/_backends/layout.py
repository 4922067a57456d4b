"""Choose the memory order that a call works in, and walk an array in its own."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product

from .._spec.plan import Shape

Order = tuple[int, ...]

PIECE_CELLS = 2**20  # NumPy ignores Ctrl-C within a step, so no step takes more


def memory_order(shape: Shape, strides: Shape, axes: tuple[int, ...]) -> Order:
    """The axes from slowest to fastest, with the pooled `axes` adjacent and in order.

    It is the array's own order wherever that has the pooled axes so.
    """
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    by_stride = sorted(long_axes, key=lambda axis: -abs(strides[axis]))
    pooled = [axis for axis in axes if shape[axis] > 1]
    first = by_stride.index(pooled[0]) if pooled else len(by_stride)
    if by_stride == long_axes or by_stride[first : first + len(pooled)] != pooled:
        return c_order(len(shape), axes)
    unit = [axis for axis in range(len(shape)) if axis not in long_axes and axis not in axes]
    return (*unit, *by_stride[:first], *axes, *by_stride[first + len(pooled) :])


def stride_order(shape: Shape, strides: Shape, axes: tuple[int, ...], permutes: bool) -> Order:
    """The order nearest to the array's own that has the pooled `axes` adjacent.

    They stay in order unless `permutes`.
    """
    # An axis of one cell, or a broadcast one, has no place of its own.
    steps = [
        abs(stride) if n > 1 and stride else math.inf
        for n, stride in zip(shape, strides, strict=True)
    ]
    by_stride = sorted(range(len(shape)), key=lambda axis: -steps[axis])
    pooled = [axis for axis in by_stride if axis in axes] if permutes else axes
    fastest = min(steps[axis] for axis in axes)
    inner = [axis for axis in by_stride if steps[axis] < fastest < math.inf]
    return (*(a for a in by_stride if a not in axes and a not in inner), *pooled, *inner)


def c_order(rank: int, axes: tuple[int, ...]) -> Order:
    """C order, but with any axis that lies between pooled axes moved before them."""
    last = axes[-1] if axes else -1
    return (*(axis for axis in range(last) if axis not in axes), *axes, *range(last + 1, rank))


def carries_in_order(order: Order, shape: Shape, axes: tuple[int, ...]) -> bool:
    """Whether the axes that are not pooled keep their C order."""
    carried = [axis for axis in order if axis not in axes and shape[axis] > 1]
    return carried == sorted(carried)


def dense_strides(shape: Shape, itemsize: int, order: Order) -> Shape:
    strides = [0] * len(shape)
    for axis in reversed(order):
        strides[axis] = itemsize
        itemsize *= shape[axis]
    return tuple(strides)


def is_dense(shape: Shape, strides: Shape, itemsize: int, order: Order) -> bool:
    for axis in reversed(order):
        if shape[axis] != 1 and strides[axis] != itemsize:
            return False
        itemsize *= shape[axis]
    return True


def has_distinct_cells(shape: Shape, strides: Shape, itemsize: int) -> bool:
    """True only if no two cells share a byte."""
    for stride, length in sorted((abs(s), n) for s, n in zip(strides, shape, strict=True) if n > 1):
        if stride < itemsize:
            return False
        itemsize += stride * (length - 1)
    return True


def pieces(
    shape: Shape, strides: Shape, capacity: int = PIECE_CELLS
) -> Iterator[tuple[slice, ...]]:
    """Indices that divide an array into parts of at most `capacity` cells, compact in memory."""
    cuts: list[list[slice]] = [[] for _ in shape]
    for axis in sorted(range(len(shape)), key=lambda axis: abs(strides[axis])):
        step = max(1, min(capacity, shape[axis]))
        cuts[axis] = [slice(first, first + step) for first in range(0, shape[axis], step)]
        capacity //= step
    return product(*cuts)
