"""Windows over more axes than the three of a kernel.

Axes whose windows are single cells count as carried ones, but for the indices in a mask. If more
than three are left, each window along all but the last two is gathered, and pooled as one axis.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..._core import ByRole
from ..._spec.dtypes import INT64, HostArray
from ..._spec.edges import NOT_PRESENT, PAD_VALUE, cells_at
from ..._spec.indices import along, lengths, ravel, unravel
from ..._spec.plan import Axis, Plan, Shape
from ..._spec.planning import Job
from ..base import present
from ..faults import NO_FAULT
from .kernels import HostArrays, SeveralCalls


class _Slab(NamedTuple):
    """One window along the leading axes."""

    output: Shape
    cells: list[HostArray]  # along each of them
    indices: HostArray  # of all its cells among those axes, or -1 for a constant
    window: Axis  # over all its cells, as one axis

    def outputs_in(self, array: HostArray) -> HostArray:
        """Its part of an array like the output, with one axis in place of the leading ones."""
        return array[(..., *self.output, None, slice(None), slice(None))]


class ManyAxesKernel(SeveralCalls):
    def run(self, arrays: HostArrays, key: int) -> int:
        last = range(-len(self.plan.axes), 0)
        pooled_last = arrays.map(lambda array: np.moveaxis(array, self.plan.axes, last))
        if self.options.operation.moves_cells:
            self._unpool(pooled_last)
        elif self.plan.squeezed() is not self.plan:
            self._without_single_cells(arrays, key)
        elif self.options.operation.to_outputs:
            for slab in self._slabs():
                self._pool_slab(pooled_last, slab)
        else:
            self._add_gradients(pooled_last)
        return NO_FAULT

    def _add_gradients(self, arrays: HostArrays) -> None:
        """Add up the gradients of all slabs. Half types must accumulate in float32."""
        dx = present(arrays.target)
        total = np.empty(dx.shape, np.float32) if dx.itemsize == 2 else dx
        total[...] = 0
        for slab in self._slabs():
            self._add_gradient_of_slab(arrays.replace(target=total), slab)
        if total is not dx:
            with np.errstate(over="ignore"):
                dx[...] = total

    def _unpool(self, arrays: HostArrays) -> None:
        """Its mask may name any cell, so windows do not matter, and each plane is one line."""
        plan, target = self.plan, present(arrays.target)
        carried = target.shape[: -len(plan.axes)]
        line = Plan((*carried, plan.cells), (len(carried),), (Axis(plan.cells, plan.outputs),))
        flat = arrays.replace(target=None).map(lambda array: array.reshape(*carried, -1))
        result = self.compute(self.job._replace(plan=line), flat, 0).target
        target[...] = present(result).reshape(target.shape)

    def _without_single_cells(self, arrays: HostArrays, key: int) -> None:
        """Pool the other axes, and translate the indices of any mask that counts through all."""
        plan, squeezed, mask = self.plan, self.plan.squeezed(), arrays.mask
        job = self.job._replace(plan=squeezed)
        if mask is None or self.options.compact_mask:
            self.compute(job, arrays, key)
            return
        own = {a: along(plan, a, np.arange(plan.input_shape[a])) for a in plan.axes}
        if job.results.mask is None:
            cells = dict(zip(plan.axes, unravel(self._indices(mask), lengths(plan)), strict=True))
            for axis in {*plan.axes} - {*squeezed.axes}:
                _require_in_window(mask, cells[axis] == own[axis])
            indices = ravel([cells[axis] for axis in squeezed.axes], lengths(squeezed))
            self.compute(job, arrays.replace(mask=np.where(mask == -1, -1, indices)), key)
        else:
            job = job._replace(results=job.results.replace(mask=INT64))
            indices = present(self.compute(job, arrays.replace(mask=None), key).mask)
            own.update(zip(squeezed.axes, unravel(indices, lengths(squeezed)), strict=True))
            mask[...] = np.where(indices < 0, -1, ravel(list(own.values()), lengths(plan)))

    def _indices(self, mask: HostArray) -> HostArray:
        with np.errstate(invalid="ignore"):
            indices = mask.astype(np.int64)
        _require_in_window(mask, (indices >= 0) & (indices < self.plan.cells) & (indices == mask))
        return indices

    def _slabs(self) -> Iterator[_Slab]:
        windows = self.plan.windows[:-2]
        for output in product(*(range(window.outputs) for window in windows)):
            places = [_taps(window, n) for window, n in zip(windows, output, strict=True)]
            cells = [cells_at(w, taps) for w, taps in zip(windows, places, strict=True)]
            cells = [each[each != NOT_PRESENT] for each in cells]
            grid = np.ix_(*cells)
            indices = ravel(grid, [window.length for window in windows])
            constant = sum(each == PAD_VALUE for each in grid)
            declared = math.prod(
                int((taps < w.length + w.after).sum())
                for w, taps in zip(windows, places, strict=True)
            )
            window = Axis(indices.size, 1, declared, declared, 1, 0, declared - indices.size)
            yield _Slab(output, cells, np.where(constant, -1, indices).ravel(), window)

    def _gathered(self, array: HostArray | None, slab: _Slab, constant: object) -> HostArray | None:
        """The cells of a slab along one axis, with `constant` in its constant padding."""
        if array is None:
            return None
        index: tuple[Any, ...] = (..., *np.ix_(*slab.cells), slice(None), slice(None))
        cells: HostArray = array[index]
        cells = cells.reshape(*array.shape[: -len(self.plan.axes)], -1, *array.shape[-2:])
        cells[..., slab.indices < 0, :, :] = constant
        return cells

    def _plan_of_slab(self, arrays: HostArrays, slab: _Slab) -> Plan:
        carried = present(arrays.source).shape[: -len(self.plan.axes)]
        shape = (*carried, slab.window.length, *lengths(self.plan)[-2:])
        axes = tuple(range(len(carried), len(shape)))
        return Plan(shape, axes, (slab.window, *self.plan.windows[-2:]))

    def _pool_slab(self, arrays: HostArrays, slab: _Slab) -> None:
        results, area = self.job.results, math.prod(lengths(self.plan)[-2:])
        outs = ByRole(target=arrays.target, gaps=arrays.gaps).map(slab.outputs_in)
        part = outs.replace(
            source=self._gathered(arrays.source, slab, self.options.pad_value),
            where=self._gathered(arrays.where, slab, not self.options.missing.where_hides),
            weights=self._gathered(arrays.weights, slab, 1),
        )
        if arrays.mask is not None:
            results = results.replace(mask=INT64)
        found = self.compute(
            Job(self._plan_of_slab(arrays, slab), self.options, results), part, 0
        ).mask
        if arrays.mask is not None and found is not None:
            leading = slab.indices[found // area]
            named = (found >= 0) & (leading >= 0)
            slab.outputs_in(arrays.mask)[...] = np.where(named, leading * area + found % area, -1)

    def _add_gradient_of_slab(self, arrays: HostArrays, slab: _Slab) -> None:
        dx, mask = present(arrays.target), arrays.mask
        dtype, area = np.result_type(dx.dtype, np.float32), math.prod(lengths(self.plan)[-2:])
        part = ByRole(
            source=slab.outputs_in(present(arrays.source)).astype(dtype),
            mask=None if mask is None else self._in_slab(slab.outputs_in(mask), slab, area),
            x=self._gathered(arrays.x, slab, self.options.pad_value),
            where=self._gathered(arrays.where, slab, not self.options.missing.where_hides),
            weights=self._gathered(arrays.weights, slab, 1),
        )
        job = Job(self._plan_of_slab(arrays, slab), self.options, ByRole(target=dtype))
        gradient = present(self.compute(job, part, 0).target)
        for tap, cell in enumerate(product(*slab.cells)):
            if PAD_VALUE not in cell:
                with np.errstate(all="ignore"):
                    dx[(..., *cell, slice(None), slice(None))] += gradient[..., tap, :, :]

    def _in_slab(self, mask: HostArray, slab: _Slab, area: int) -> HostArray:
        """Turn indices in the whole plane into indices among the slab's cells."""
        leading, rest = np.divmod(self._indices(mask), area)
        order = np.argsort(slab.indices, kind="stable")
        taps = order[np.searchsorted(slab.indices, leading, sorter=order).clip(0, order.size - 1)]
        _require_in_window(mask, slab.indices[taps] == leading)
        return np.where(mask == -1, -1, taps * area + rest)


def _taps(window: Axis, output: int) -> HostArray:
    return np.arange(window.start(output), window.stop(output), window.dilation)


def _require_in_window(mask: HostArray, valid: HostArray) -> None:
    valid = valid | (mask == -1)
    if not valid.all():
        raise ValueError(
            f"mask has the entry {mask[~valid][0]}, which is neither -1 nor the index of a cell in "
            "that output's window"
        )
