"""Make the levels of a pyramid on the card, with one call for each. x is copied there once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._spec.dtypes import BOOL, DType, native
from ..._spec.operations import Options
from ..._spec.plan import Plan
from ..base import Array, Arrays, Result
from ..dense import DenseBackend
from ..layout import memory_order
from .device_backend import DeviceBackend
from .host_backend import HostBackend
from .support import require_support


class Levels(NamedTuple):
    plans: list[Plan]
    first: Options
    later: Options
    dtype: DType
    chained: bool  # each pools the one before, whose gaps are its `where`, and not x
    gives_gaps: bool


def require_levels(levels: Levels, x: Array) -> None:
    """Refuse a level that the kernels cannot make, before any is made."""
    for number, plan in enumerate(levels.plans, 1):
        try:
            require_support(plan.lean(), levels.first, [x], [])
        except NotImplementedError as error:
            if number == 1:
                raise
            remedy = f"Level {number} needs that, so pass levels={number - 1} or fewer"
            raise NotImplementedError(f"{error}. {remedy}") from None


def on_device(
    backend: DenseBackend, levels: Levels, x: Array, where: Array, outs: Arrays
) -> Iterator[tuple[Array, Array]]:
    """The values of each level, and its gaps or None."""
    options, (source, where) = levels.first, _dense(backend, levels.plans[0], x, where)
    for plan, out in zip(levels.plans, outs, strict=True):
        inputs = [source, None, None, None, *([] if where is None else [where])]
        results = [Result(levels.dtype, out), None, *[Result(BOOL)] * levels.gives_gaps]
        values, _, gaps = [*backend.compute(plan, options, inputs, results), None][:3]
        yield values, gaps
        options = levels.later
        if levels.chained:
            source, where = values, gaps


def from_host(
    host: HostBackend, levels: Levels, x: Array, where: Array, outs: Arrays, gaps: Arrays
) -> None:
    """Write the NumPy arrays `outs`, and those of `gaps` that are not None."""
    backend = DeviceBackend(None)
    x, where = (
        None if array is None else backend.view(name, host.uploaded(array))
        for name, array in zip(("x", "where"), _dense(host, levels.plans[0], x, where), strict=True)
    )
    made = on_device(backend, levels, x, where, [None] * len(outs))
    for results, places in zip(made, zip(outs, gaps, strict=True), strict=True):
        for result, place in zip(results, places, strict=True):
            if place is not None:
                np.copyto(place, result.get())


def _dense(backend: DenseBackend, plan: Plan, x: Array, where: Array) -> list[Array]:
    """In one order that the kernels take, so that no level copies them again."""
    order, arrays = memory_order(x.shape, x.strides, plan.lean().axes), []
    for array in x, where:
        if array is None or backend.is_ready(array, order):
            arrays.append(array)
        else:
            arrays.append(backend.empty(array.shape, native(array.dtype), order))
            backend.copy(arrays[-1], array)
    return arrays
