"""How a back end views, makes, copies and compares NumPy arrays, wherever it computes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._spec.conversion import unmasked
from .._spec.dtypes import DType
from .._spec.plan import Shape
from .base import Array
from .dense import Allocation, DenseBackend
from .layout import PIECE_CELLS, Order, pieces, stride_order

_OVERLAP_EFFORT = 10_000  # candidate solutions; interleaved slices take a handful


class NumpyBackend(DenseBackend):
    def view(self, name: str, array: Any) -> Array:
        return array if type(array) is np.ndarray else unmasked(name, array)

    def view_out(self, name: str, array: Any) -> Array:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
        if not array.flags.writeable:
            raise ValueError(f"{name} is read-only")
        return self.view(name, array)

    def allocation(self, shape: Shape, dtype: DType, order: Order) -> Allocation:
        if order == tuple(range(len(order))):
            return shape, dtype, None
        transposition = tuple(map(order.index, range(len(order))))
        return tuple([shape[axis] for axis in order]), dtype, transposition

    def allocate(self, allocation: Allocation) -> Array:
        return _core.allocate(*allocation)

    def empty_in_order_of(self, like: Array, shape: Shape, dtype: DType) -> Array:
        order = stride_order(like.shape, like.strides, tuple(range(like.ndim)), True)
        return self.empty(shape, dtype, order)

    def copy(self, target: Array, source: Array) -> None:
        if target.size <= PIECE_CELLS:
            np.copyto(target, source)
        else:
            for piece in pieces(target.shape, target.strides):
                np.copyto(target[piece], source[piece])

    def is_native(self, array: Array) -> bool:
        return bool(array.flags.aligned and array.dtype.isnative)

    def overlaps(self, first: Array, second: Array) -> bool:
        return np.may_share_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type]

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def item(self, array: Array, index: Shape) -> Any:
        return array[index]
