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

from .._spec.dtypes import INT64
from .._spec.edges import NOT_PRESENT, PAD_VALUE, cells_at
from .._spec.indices import along, lengths, ravel, unravel
from .._spec.operations import Options
from .._spec.plan import Axis, Plan, Shape
from .base import Array, Arrays, Result
from .dense import DenseBackend
from .other_types import into


class _Slab(NamedTuple):
    """One window along the leading axes."""

    output: Shape
    cells: list[Array]  # along each of them
    indices: Array  # of all its cells among those axes, or -1 for a constant
    window: Axis


class ManyAxesJob(NamedTuple):
    plan: Plan
    options: Options

    def run(self, backend: DenseBackend, inputs: Arrays, results: Arrays, key: int) -> None:
        if self.options.operation.moves_cells:
            self._unpool(backend, inputs, results)
        elif self.plan.lean().axes != self.plan.axes:
            self._without_single_cells(backend, inputs, results, key)
        else:
            self._slab_by_slab(backend, self._pooled_last(inputs), self._pooled_last(results))

    def _pooled_last(self, arrays: Arrays) -> list[Any]:
        last = range(-len(self.plan.axes), 0)
        return [None if a is None else np.moveaxis(a, self.plan.axes, last) for a in arrays]

    def _unpool(self, backend: DenseBackend, inputs: Arrays, results: Arrays) -> None:
        """Its mask may name any cell, so windows do not matter."""
        plan, (source, mask, *_) = self.plan, self._pooled_last(inputs)
        target, carried = self._pooled_last(results)[0], source.shape[: -len(plan.axes)]
        line = Plan((*carried, plan.cells), (len(carried),), (Axis(plan.cells, plan.outputs),))
        flat = [source.reshape(*carried, -1), mask.reshape(*carried, -1), None, None]
        result = backend.compute(line, self.options, flat, [Result(target.dtype), None])[0]
        target[...] = result.reshape(target.shape)

    def _without_single_cells(
        self, backend: DenseBackend, inputs: Arrays, results: Arrays, key: int
    ) -> None:
        plan, lean, (source, mask, *others) = self.plan, self.plan.lean(), inputs
        own = {a: along(plan, a, np.arange(plan.input_shape[a])) for a in plan.axes}
        translates = not self.options.compact_mask
        if mask is not None and translates:
            cells = dict(zip(plan.axes, unravel(self._indices(mask), lengths(plan)), strict=True))
            indices = ravel([cells[axis] for axis in lean.axes], lengths(lean))
            for axis in {*plan.axes} - {*lean.axes}:
                _require_in_window(mask, cells[axis] == own[axis])
            mask = np.where(mask == -1, -1, indices)
        wanted, new_mask = into(results), results[1]
        if new_mask is not None and translates:
            wanted[1] = Result(INT64)
        indices = backend.compute(lean, self.options, [source, mask, *others], wanted, key)[1]
        if new_mask is not None and translates:
            own.update(zip(lean.axes, unravel(indices, lengths(lean)), strict=True))
            new_mask[...] = np.where(indices < 0, -1, ravel(list(own.values()), lengths(plan)))

    def _indices(self, mask: Array) -> Array:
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

    def _gathered(self, array: Array | None, slab: _Slab, constant: Any) -> Array | None:
        if array is None:
            return None
        cells = array[(..., *np.ix_(*slab.cells), slice(None), slice(None))]
        cells = cells.reshape(*array.shape[: -len(self.plan.axes)], -1, *array.shape[-2:])
        cells[..., slab.indices < 0, :, :] = constant
        return cells

    def _slab_by_slab(self, backend: DenseBackend, inputs: list[Any], results: list[Any]) -> None:
        plan, options, (source, mask, x, _, *where) = self.plan, self.options, inputs
        carried, area = source.shape[: -len(plan.axes)], math.prod(lengths(plan)[-2:])
        axes = tuple(range(len(carried), len(carried) + 3))
        if not options.operation.to_outputs:
            results[0][...] = 0
        for slab in self._slabs():
            shape = (*carried, slab.window.length, *lengths(plan)[-2:])
            part = Plan(shape, axes, (slab.window, *plan.windows[-2:]))
            own = (..., *slab.output, None, slice(None), slice(None))
            extras = [self._gathered(w, slab, not options.missing.where_hides) for w in where]
            if options.operation.to_outputs:
                cells = self._gathered(source, slab, options.pad_value)
                wanted = into([None if result is None else result[own] for result in results])
                wanted[1] = wanted[1] and Result(INT64)
                found = backend.compute(part, options, [cells, None, None, None, *extras], wanted)[
                    1
                ]
                if found is not None:
                    leading = slab.indices[found // area]
                    named = (found >= 0) & (leading >= 0)
                    results[1][own] = np.where(named, leading * area + found % area, -1)
                continue
            local = None if mask is None else self._in_slab(mask[own], slab, area)
            operands = [source[own], local, self._gathered(x, slab, options.pad_value), None]
            wanted = [Result(np.result_type(results[0].dtype, np.float32)), None]
            operands[0] = operands[0].astype(wanted[0].dtype)  # type: ignore[union-attr]
            gradient = backend.compute(part, options, [*operands, *extras], wanted)[0]
            for tap, cell in enumerate(product(*slab.cells)):
                if PAD_VALUE not in cell:
                    with np.errstate(all="ignore"):
                        results[0][(..., *cell, slice(None), slice(None))] += gradient[
                            ..., tap, :, :
                        ]

    def _in_slab(self, mask: Array, slab: _Slab, area: int) -> Array:
        leading, rest = np.divmod(self._indices(mask), area)
        order = np.argsort(slab.indices, kind="stable")
        taps = order[np.searchsorted(slab.indices, leading, sorter=order).clip(0, order.size - 1)]
        _require_in_window(mask, slab.indices[taps] == leading)
        return np.where(mask == -1, -1, taps * area + rest)


def _taps(window: Axis, output: int) -> Array:
    return np.arange(window.start(output), window.stop(output), window.dilation)


def _require_in_window(mask: Array, valid: Array) -> None:
    valid = valid | (mask == -1)
    if not valid.all():
        raise ValueError(
            f"mask has the entry {mask[~valid][0]}, which is neither -1 nor the index of a cell in "
            "that output's window"
        )
