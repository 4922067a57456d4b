"""Check a pyramid's arrays, and choose how its levels are made."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np

from .._backends.base import Array, Backend
from .._backends.cpu import CPU
from .._backends.dense import DenseBackend
from .._backends.layout import has_distinct_cells
from .._backends.mode_levels import write_modes
from .._backends.numpy_arrays import NumpyBackend
from .._backends.pyramid_jobs import write_levels
from .._spec.arguments import integers
from .._spec.dtypes import BOOL, DType, native
from .._spec.levels import Levels, level_plans, plans_from_x
from .._spec.missing import typed
from .._spec.operations import METHODS, Operation, Options
from .._spec.plan import Plan
from .._spec.tables import require_table_axes
from .._spec.windows import Ints
from .operands import NO_MASK, checked_result, handed_back, viewed
from .pooling import cell_types, pool
from .screening import Screened, room_in, screened, split, with_gaps


def pyramid(
    x: Any,
    options: Options,
    factor: Ints,
    count: Any,
    axes: Ints | None,
    where: Any = None,
    dtype: Any = None,
    device: Any = None,
    out: Any = None,
) -> list[Any]:
    if out is not None and not isinstance(out, (list, tuple)):
        raise TypeError(f"out must be a list with an array per level, not {type(out).__name__}")
    require_table_axes(x, axes, integers("factor", factor, 1))
    x = screened(x, options, where, device, out[0] if out else None)
    if type(x) is not Screened:
        x = Screened(x)
    backend, (cells, present), _ = viewed(device, {"x": x.cells, "where": x.where}, {})
    assert cells is not None
    if isinstance(backend, DenseBackend):
        x = x._replace(cells=cells, where=present)
    plans = level_plans(cells.shape, factor, count, axes)
    options, cell_dtype, dtype = _level_types(options, cells.dtype, dtype)
    final = typed(options, cell_dtype, dtype, x.markings())
    outs = _rooms(backend, x, plans, dtype, final.fill_value, out)
    missing, operation = options.missing, options.operation
    # Otherwise a level's gaps cannot be told by their value.
    has_where = where is not None or (x.where is not None and not x.masked)
    hides_gaps = has_where or missing.fill is not None or missing.min_count > 1
    chained = operation == Operation.QUANTILE or (
        operation == Operation.EXTREMUM and not hides_gaps
    )
    if isinstance(backend, DenseBackend) and backend is not CPU:
        return _on_cuda(backend, x, plans, options, dtype, outs, chained, hides_gaps)
    if chained:
        return _level_by_level(x, plans, options, cell_dtype, dtype, device, outs, hides_gaps)
    from_x = plans_from_x(plans)
    levels = Levels(plans, [1, *(plan.taps for plan in from_x)], final, cell_dtype, dtype, x.masked)
    if not (plans and cells.size and _passes_states(levels)):
        requested = _requested(options, cell_dtype, dtype)
        return [
            _pool(x, plan, options, requested, device, out)
            for plan, out in zip(from_x, outs, strict=True)
        ]
    if backend is CPU:
        write = write_modes if operation == Operation.MODE else write_levels
        write(levels, x.cells, x.where, *_targets_and_gaps(x, outs))
        return outs
    from .._backends.dask.pyramid import lazy_levels

    return [
        values if gaps is None else with_gaps(values, gaps, final.fill_value)
        for values, gaps in lazy_levels(levels, cells, present)
    ]


def _level_types(options: Options, source: DType, requested: Any) -> tuple[Options, DType, DType]:
    cell_dtype, dtype = cell_types(options, source, requested)
    if requested is not None or options.operation == Operation.SUM:
        return options, cell_dtype, dtype
    if cell_dtype == BOOL and options.operation == Operation.QUANTILE and dtype != BOOL:
        options = options._replace(method=METHODS.index("higher"))  # which rounds half up
    return options, cell_dtype, cell_dtype


def _requested(options: Options, source: DType, dtype: DType) -> DType | None:
    """The `dtype` to ask of one pass."""
    if dtype == options.operation.result_dtype(source, options.method):
        return None
    if dtype == BOOL:
        raise TypeError("these levels of an x of dtype bool cannot be bool: pass a dtype")
    return dtype


def _passes_states(levels: Levels) -> bool:
    """Whether each level can be made from the totals or label counts of the one before."""
    if levels.options.operation == Operation.MODE:
        return True
    shrunk = sum(window.kernel > 1 for window in levels.plans[0].windows)
    has_divisor = levels.options.operation == Operation.AVERAGE and levels.options.divisor
    return shrunk <= 3 and levels.cell_dtype.kind not in "mMc" and not has_divisor


def _rooms(
    backend: Backend, x: Screened, plans: list[Plan], dtype: DType, fill_value: Any, out: Any
) -> list[Any]:
    """The `out` for each level. In memory there is always one, and otherwise perhaps None."""
    if out is None and not isinstance(backend, NumpyBackend):
        return [None] * len(plans)
    if out is None:
        rooms = [CPU.empty_in_order_of(x.cells, plan.output_shape, dtype) for plan in plans]
        return [
            with_gaps(room, CPU.empty_in_order_of(room, room.shape, BOOL), fill_value)
            if x.masked
            else room
            for room in rooms
        ]
    if len(out) != len(plans):
        raise ValueError(f"out has {len(out)} entries, but there are {len(plans)} levels")
    views: dict[str, Array] = {}
    for number, (plan, given) in enumerate(zip(plans, out, strict=True)):
        name, room = f"out[{number}]", room_in(given) if x.masked else given
        room = backend.view_out(name, room)
        views[name] = checked_result(backend, name, room, plan.output_shape, dtype).out
    if isinstance(backend, DenseBackend):
        _require_apart(backend, views, x)
    return list(out)


def _require_apart(backend: DenseBackend, outs: dict[str, Array], x: Screened) -> None:
    for name, out in outs.items():
        if out.size and not has_distinct_cells(out.shape, out.strides, out.dtype.itemsize):
            raise ValueError(f"{name} has strides {out.strides}, so its cells may overlap")
    arrays = {**outs, "x": x.cells, "where": x.where}
    for first, second in combinations(arrays, 2):
        if (
            first in outs
            and arrays[second] is not None
            and backend.overlaps(outs[first], arrays[second])
        ):
            raise ValueError(f"{first} and {second} overlap in memory")


def _pool(x: Screened, plan: Plan, options: Options, dtype: Any, device: Any, out: Any) -> Any:
    source = x if x.masked or x.where is not None or x.nodata is not None else x.cells
    return pool(source, plan, options, device, out, NO_MASK, None, dtype, None)[0]


def _level_by_level(
    x: Screened,
    plans: list[Plan],
    options: Options,
    cell_dtype: DType,
    dtype: DType,
    device: Any,
    outs: list[Any],
    hides_gaps: bool,
) -> list[Any]:
    """Each from the one before, whose gaps stay missing."""
    levels, source = [], x._replace(masked=x.masked or hides_gaps)
    for plan, out in zip(plans, outs, strict=True):
        borrows_mask = source.masked and not x.masked
        room = np.ma.MaskedArray(out) if borrows_mask and out is not None else out
        level = _pool(source, plan, options, _requested(options, cell_dtype, dtype), device, room)
        cells, gaps = split("x", level)
        levels.append(out if out is not None else cells if borrows_mask else level)
        source, cell_dtype = _next_source(source, cells, gaps), dtype
    return levels


def _next_source(source: Screened, cells: Any, gaps: Any) -> Screened:
    """A level as the input of the next. If a mask tells its gaps, no value of it does."""
    nodata = None if source.masked else source.nodata
    return source._replace(cells=cells, where=gaps, hides=True, nodata=nodata)


def _targets_and_gaps(x: Screened, outs: list[Any]) -> tuple[list[Any], list[Any]]:
    """The NumPy arrays to write."""
    targets = [CPU.view("out", room_in(out) if x.masked else out) for out in outs]
    for out in outs if x.masked else ():
        out.mask = False  # which makes it an array
    return targets, [out.mask if x.masked else None for out in outs]


def _on_cuda(
    backend: DenseBackend,
    x: Screened,
    plans: list[Plan],
    options: Options,
    dtype: DType,
    outs: list[Any],
    chained: bool,
    hides_gaps: bool,
) -> list[Any]:
    """Each level from the one before if `chained`, and otherwise from x."""
    from .._backends.cuda import HostBackend
    from .._backends.cuda import pyramid as cuda

    cell_dtype = native(x.cells.dtype)
    if options.operation == Operation.AVERAGE and options.divisor:
        _requested(options, cell_dtype, dtype)  # such a mean of booleans need not be one
    if not plans:
        return []
    gaps = x.masked or (chained and hides_gaps)
    source = x._replace(masked=gaps)
    first = later = typed(options, cell_dtype, dtype, source.markings())
    if chained:
        later = typed(options, dtype, dtype, _next_source(source, None, None).markings())
    levels = cuda.Levels(
        plans if chained else plans_from_x(plans), first, later, dtype, chained, gaps
    )
    cuda.require_levels(levels, x.cells)
    if isinstance(backend, HostBackend):
        cuda.from_host(backend, levels, x.cells, x.where, *_targets_and_gaps(x, outs))
        return outs
    views = [None if out is None else backend.view_out("out", out) for out in outs]
    made = cuda.on_device(backend, levels, x.cells, x.where, views)
    return [handed_back(backend, out, level) for out, (level, _) in zip(outs, made, strict=True)]
