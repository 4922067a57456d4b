"""How a back end views, makes, copies and compares NumPy arrays, wherever it computes."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import numpy as np

from .. import _core
from .._spec.conversion import unmasked
from .._spec.dtypes import DType, HostArray
from .._spec.plan import Shape
from .dense import DenseBackend
from .layout import PIECE_CELLS, Order, pieces, stride_order

_OVERLAP_EFFORT = 10_000  # candidate solutions; interleaved slices take a handful


Kernel = TypeVar("Kernel")


class Allocation(NamedTuple):
    """A new array, which is made dense in C order and then transposed."""

    shape: Shape
    dtype: DType
    transposition: Shape | None


class NumpyBackend(DenseBackend[HostArray, Allocation, Kernel]):
    def view(self, name: str, array: object) -> HostArray:
        return array if type(array) is np.ndarray else unmasked(name, array)

    def view_out(self, name: str, array: object) -> HostArray:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
        if not array.flags.writeable:
            raise ValueError(f"{name} is read-only")
        return self.view(name, array)

    def reshape(self, array: HostArray, shape: Shape) -> HostArray:
        return array.reshape(shape)

    def allocation(self, shape: Shape, dtype: DType, order: Order) -> Allocation:
        if order == tuple(range(len(order))):
            return Allocation(shape, dtype, None)
        transposition = tuple(map(order.index, range(len(order))))
        return Allocation(tuple([shape[axis] for axis in order]), dtype, transposition)

    def allocate(self, allocation: Allocation) -> HostArray:
        return _core.allocate(*allocation)

    def empty_in_order_of(self, like: HostArray, shape: Shape, dtype: DType) -> HostArray:
        """A new array whose axes lie in memory in the order of another's."""
        order = _core.prepared(
            stride_order, like.shape, like.strides, tuple(range(like.ndim)), True
        )
        return self.empty(shape, dtype, order)

    def copy(self, target: HostArray, source: HostArray) -> None:
        if target.size <= PIECE_CELLS:
            np.copyto(target, source)
        else:
            for piece in pieces(target.shape, target.strides):
                np.copyto(target[piece], source[piece])

    def is_native(self, array: HostArray) -> bool:
        return bool(array.flags.aligned and array.dtype.isnative)

    def overlaps(self, first: HostArray, second: HostArray) -> bool:
        return np.may_share_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type]

    def address(self, array: HostArray) -> int:
        return int(array.ctypes.data)

    def item(self, array: HostArray, index: Shape) -> object:
        return array[index]
