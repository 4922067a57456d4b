"""The back end for NumPy arrays with ``device="cuda"``: copy over, launch, and copy back."""

from __future__ import annotations

from collections.abc import Sequence

from ..._spec.operations import FORWARD_KERNELS, EltwiseRule, Kernel, Rule
from ..._spec.plan import Geometry
from ..base import Array
from ..cpu import CpuBackend
from ..dense import NO_FAULT
from ..layout import memory_order
from .array import DeviceArray
from .context import Context
from .launches import launch_eltwise, launch_eltwise_backward, launch_windows

_MASK_WRITING = FORWARD_KERNELS - {Kernel.GATHER}


class HostBackend(CpuBackend):
    def __init__(self, context: Context) -> None:
        self._context = context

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
        writes_mask = rule.kernel in _MASK_WRITING
        operands = (
            self._uploaded(source),
            self._uploaded(target) if rule.keep else self._room_for(target),
            self._room_for(mask) if writes_mask else self._uploaded(mask),
            self._uploaded(x),
            self._uploaded(y),
        )
        with self._context.current():
            fault = launch_windows(self._context, geometry, rule, operands)
        if fault == NO_FAULT:
            _download([target, mask if writes_mask else None], operands[1:3])
        return fault

    def launch_eltwise(
        self, rule: EltwiseRule, inputs: Sequence[Array], target: Array, mask: Array | None
    ) -> None:
        read = list(map(self._uploaded, inputs))
        written = self._room_for(target), self._room_for(mask)
        with self._context.current():
            launch_eltwise(self._context, rule, read, *written)
        _download([target, mask], written)

    def launch_eltwise_backward(
        self,
        rule: EltwiseRule,
        dy: Array,
        inputs: Sequence[Array],
        mask: Array | None,
        targets: Sequence[Array | None],
    ) -> int:
        read = self._uploaded(dy), list(map(self._uploaded, inputs)), self._uploaded(mask)
        written = list(map(self._room_for, targets))
        with self._context.current():
            fault = launch_eltwise_backward(self._context, rule, *read, written)
        if fault == NO_FAULT:
            _download(targets, written)
        return fault

    def _room_for(self, array: Array | None) -> Array:
        if array is None:
            return None
        order = memory_order(array.shape, array.strides, ())
        return DeviceArray.empty(self._context, array.shape, array.dtype, order)

    def _uploaded(self, array: Array | None) -> Array:
        twin = self._room_for(array)
        if twin is not None:
            twin.set(array)
        return twin


def _download(arrays: Sequence[Array | None], twins: Sequence[Array]) -> None:
    for array, twin in zip(arrays, twins, strict=True):
        if array is not None:
            twin.get(array)
