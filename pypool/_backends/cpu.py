"""Run plans on NumPy arrays with the Cython kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .. import _core
from .._dtypes import NAMES, DType
from .._plan import Geometry, Plan, Shape
from .._rule import EltwiseRule, Kernel, Rule
from .base import Array
from .dense import NO_FAULT, DenseBackend
from .layout import Order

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


def _overlap(geometry: Geometry) -> float:
    """About how many windows hold each cell."""
    return math.prod(
        min(axis.kernel, axis.length) * axis.outputs / axis.length for axis in geometry.windows
    )


def _dtype(array: Array | None) -> DType | None:
    return None if array is None else array.dtype


class CpuBackend(DenseBackend):
    def view(self, name: str, array: Any) -> Array:
        if type(array) is np.ndarray:
            return array
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(
                f"{name} is a MaskedArray, whose mask pypool would ignore: "
                f"pass {name}.astype(float).filled(numpy.nan) with nan_policy='omit'"
            )
        try:
            return np.asarray(array)
        except ValueError as error:
            raise ValueError(f"{name} is not an array: {error}") from None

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
        np.copyto(target, source)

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
        if rule.kernel == Kernel.AVERAGE_BACKWARD and rule.omit_nan and _overlap(geometry) > 16:
            return self._spread_around_gaps(geometry, rule, source, target, x)
        # A key is used once, so its job would only push others out of the cache.
        prepare = _job.__wrapped__ if rule.key else _job
        job = prepare(
            geometry, rule, source.dtype, target.dtype, _dtype(mask), _dtype(x), _dtype(y)
        )
        return job.run(source, target, mask, x, y)

    def _spread_around_gaps(
        self, geometry: Geometry, rule: Rule, dy: Array, dx: Array, x: Array
    ) -> int:
        """The gradient of an average that omits NaN, from passes whose cost ignores the window.

        The mean of ones over their sum is one over the divisor, however the rule defines that.
        """
        gaps = np.isnan(x.ravel("K"))
        ones = np.where(gaps, np.nan, 1.0)
        means, sums = np.empty((2, dy.size))
        forward = rule._replace(kernel=Kernel.AVERAGE)
        self.launch(geometry, forward, ones, means, None, None, None)
        self.launch(geometry, forward._replace(divisor=1.0), ones, sums, None, None, None)
        with np.errstate(all="ignore"):
            shares = np.where(np.isnan(sums), 0, dy.ravel("K").astype(np.float64) * means / sums)
            plain = Rule(Kernel.AVERAGE_BACKWARD, divisor=1.0)
            self.launch(geometry, plain, shares, ones, None, None, None)
            dx.ravel("K")[:] = np.where(gaps, 0, ones)
        return NO_FAULT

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
