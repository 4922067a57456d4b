"""Run plans on NumPy arrays with the Cython kernels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .. import _core
from .._spec.conversion import unmasked
from .._spec.dtypes import NAMES, DType
from .._spec.operations import EltwiseRule, Kernel, Rule
from .._spec.plan import Geometry, Plan, Shape
from .base import Array
from .dense import NO_FAULT, DenseBackend
from .gaps import needs_passes, spread_around_gaps
from .layout import PIECE_CELLS, Order, pieces

_OVERLAP_EFFORT = 10_000  # candidate solutions; interleaved slices take a handful


@lru_cache(maxsize=256)
def _type_number(dtype: DType | None) -> int:
    return -1 if dtype is None else NAMES.index(dtype.name)


@lru_cache(maxsize=1024)
def _job(geometry: Geometry, rule: Rule, *dtypes: DType | None) -> _core.WindowJob:
    return _core.WindowJob(geometry, rule, *map(_type_number, dtypes))


@lru_cache(maxsize=1024)
def _allocation(shape: Shape, order: Order) -> tuple[Shape, Order | None]:
    """The shape to allocate, and the transposition that gives `shape` if one is needed."""
    if order == tuple(range(len(order))):
        return shape, None
    return tuple(shape[axis] for axis in order), tuple(map(order.index, range(len(order))))


def _dtype(array: Array | None) -> DType | None:
    return None if array is None else array.dtype


class CpuBackend(DenseBackend):
    def view(self, name: str, array: Any) -> Array:
        return array if type(array) is np.ndarray else unmasked(name, array)

    def view_out(self, name: str, array: Any) -> Array:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
        if not array.flags.writeable:
            raise ValueError(f"{name} is read-only")
        return self.view(name, array)

    def export(self, array: Array) -> Any:
        return array

    def reshape(self, array: Array, shape: Shape) -> Array:
        return array.reshape(shape)

    def empty(self, shape: Shape, dtype: DType, order: Order) -> Array:
        in_memory, transposition = _allocation(shape, order)
        return _core.allocate(in_memory, dtype, transposition)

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

    def launch(
        self,
        geometry: Geometry,
        rule: Rule,
        source: Array,
        target: Array,
        mask: Array | None,
        x: Array | None,
        y: Array | None,
    ) -> int:
        if needs_passes(geometry, rule):
            run = partial(self.launch, geometry, mask=None, x=None, y=None)
            spread_around_gaps(run, rule, source, target, x)
            return NO_FAULT
        # A key is used once, so its job would only push others out of the cache.
        prepare = _job.__wrapped__ if rule.key else _job
        job = prepare(
            geometry, rule, source.dtype, target.dtype, _dtype(mask), _dtype(x), _dtype(y)
        )
        return job.run(source, target, mask, x, y)

    def record(
        self,
        call: tuple[tuple[Any, ...], tuple[Any, Any, Any]],
        plan: Plan,
        rule: Rule,
        arrays: tuple[Array, Array, Array | None],
        context: Any,
    ) -> None:
        """Note a finished call in REPLAYS, if its (source, target, mask) needed no copy."""
        source, target, mask = arrays
        order = self._working_order(plan, rule, source, target)
        if rule.key or 0 in target.shape:
            return
        if not all(array is None or self._is_ready(array, order) for array in arrays):
            return
        job = _job(plan.geometry(order), rule, source.dtype, target.dtype, _dtype(mask), None, None)
        shape, transposition = _allocation(target.shape, order)
        mask_spec = None
        if mask is not None and rule.kernel < Kernel.GATHER:
            mask_spec = (shape, mask.dtype, transposition)
        REPLAYS.record(*call, job, (shape, target.dtype, transposition), mask_spec, context)

    def launch_eltwise(
        self, rule: EltwiseRule, inputs: Sequence[Array], target: Array, mask: Array | None
    ) -> None:
        types = map(_type_number, (inputs[0].dtype, target.dtype, _dtype(mask)))
        _core.eltwise(rule, inputs, None, [target], mask, *types)

    def launch_eltwise_backward(
        self,
        rule: EltwiseRule,
        dy: Array,
        inputs: Sequence[Array],
        mask: Array | None,
        targets: Sequence[Array | None],
    ) -> int:
        types = map(_type_number, ((inputs[0] if inputs else dy).dtype, dy.dtype, _dtype(mask)))
        return _core.eltwise(rule, inputs, dy, targets, mask, *types)


CPU = CpuBackend()
REPLAYS = _core.Replays()
