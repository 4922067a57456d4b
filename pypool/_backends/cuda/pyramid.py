"""Make the levels of a pyramid on the card, with one call for each. x is copied there once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..._spec.dtypes import BOOL, DType, native
from ..._spec.operations import Options
from ..._spec.plan import Plan
from ..base import Result
from ..dense import DenseBackend
from ..layout import Order, memory_order
from .array import DeviceArray
from .device_backend import DeviceBackend
from .host_backend import HostBackend
from .support import require_supported

HostArray = NDArray[Any]
EitherArray = TypeVar("EitherArray", HostArray, DeviceArray)


class Levels(NamedTuple):
    """The request for a pyramid."""

    plans: list[Plan]  # one for each level
    first: Options  # of the first level
    later: Options  # of all the others
    dtype: DType  # of every level
    chained: bool  # each level pools the one before, whose gaps are its `where`, and not x
    gives_gaps: bool


class Level(NamedTuple):
    values: DeviceArray
    gaps: DeviceArray | None  # true for the windows with too few present cells


def require_levels(levels: Levels, x: HostArray | DeviceArray) -> None:
    """Refuse a level that the kernels cannot make, before any is made."""
    for number, plan in enumerate(levels.plans, 1):
        try:
            require_supported(plan.for_kernel(), levels.first, x.dtype)
        except NotImplementedError as error:
            if number == 1:
                raise
            remedy = f"Level {number} needs that, so pass levels={number - 1} or fewer"
            raise NotImplementedError(f"{error}. {remedy}") from None


def on_device(
    backend: DenseBackend,
    levels: Levels,
    x: DeviceArray,
    where: DeviceArray | None,
    outs: Sequence[DeviceArray | None],
) -> Iterator[Level]:
    """Make each level in turn, in its element of `outs`, or in a new array if that is None."""
    order = _order_for(levels, x)
    options, source = levels.first, _dense(backend, x, order)
    if where is not None:
        where = _dense(backend, where, order)
    for plan, out in zip(levels.plans, outs, strict=True):
        inputs, results = [source, None, None, None], [Result(levels.dtype, out), None]
        if where is not None:
            inputs.append(where)
        if levels.gives_gaps:
            results.append(Result(BOOL))
        values, _, gaps, *_ = *backend.compute(plan, options, inputs, results), None
        level = Level(values, gaps)
        yield level
        options = levels.later
        if levels.chained:
            source, where = level.values, level.gaps


def from_host(
    host: HostBackend,
    levels: Levels,
    x: HostArray,
    where: HostArray | None,
    outs: Sequence[HostArray | None],
    gaps: Sequence[HostArray | None],
) -> None:
    """Make the levels of a NumPy array, and copy them to those `outs` and `gaps` that are given."""
    backend, order = DeviceBackend(None), _order_for(levels, x)
    source = backend.view("x", host.uploaded(_dense(host, x, order)))
    present = None
    if where is not None:
        present = backend.view("where", host.uploaded(_dense(host, where, order)))
    made = on_device(backend, levels, source, present, [None] * len(outs))
    for level, out, out_gaps in zip(made, outs, gaps, strict=True):
        if out is not None:
            np.copyto(out, level.values.get())
        if out_gaps is not None:
            assert level.gaps is not None
            np.copyto(out_gaps, level.gaps.get())


def _order_for(levels: Levels, x: HostArray | DeviceArray) -> Order:
    """Choose one memory order that the kernels take, so that no level copies its source again."""
    return memory_order(x.shape, x.strides, levels.plans[0].for_kernel().axes)


def _dense(backend: DenseBackend, array: EitherArray, order: Order) -> EitherArray:
    """Give `array` if it is dense in this order, and otherwise a copy that is."""
    if backend.is_ready(array, order):
        return array
    copy: EitherArray = backend.empty(array.shape, native(array.dtype), order)
    backend.copy(copy, array)
    return copy
