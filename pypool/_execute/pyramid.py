"""Check a pyramid's arrays, and choose how its levels are made.

A level comes from the states of the one before, from that level's own values, or from x itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from .._backends.base import AnyBackend, present
from .._backends.cpu import CPU
from .._backends.cpu.kernels import HostArrays
from .._backends.cpu.levels import explain_levels, write_levels
from .._backends.cpu.mode_levels import write_modes
from .._backends.dense import AnyDenseBackend, DenseBackend
from .._backends.layout import has_distinct_cells
from .._backends.numpy_arrays import NumpyBackend
from .._core import ByRole, prepared
from .._spec.arguments import integers
from .._spec.dtypes import BOOL, FLOAT64, UINT8, DType
from .._spec.levels import Factors, Levels, factors_by_level, level_plans, plans_from_x
from .._spec.operations import METHODS, Operation, Options
from .._spec.plan import Plan, Shape
from .._spec.planning import CellTypes, Markings, cell_types, plan_job
from .._spec.tables import require_table_axes
from .._spec.windows import Ints
from .explanation import DryRun, Explanation
from .marked import Marked, cells_of_masked_out, split, with_gaps, with_markings, with_weights
from .operands import checked_out, handed_back, viewed
from .pooling import pool


@dataclass(frozen=True)
class _Pyramid:
    """A checked request for levels, which does not depend on the arrays' addresses or values."""

    options: Options  # as the caller gave them
    types: CellTypes
    levels: Levels
    hides_gaps: bool  # a level's gaps cannot be told by their value

    @property
    def plans(self) -> list[Plan]:
        return self.levels.plans

    @property
    def is_chained(self) -> bool:
        """Whether each level is simply pooled from the values of the one before."""
        if self.options.operation is Operation.EXTREMUM:
            return not self.hides_gaps
        return self.options.operation is Operation.QUANTILE

    @property
    def passes_states(self) -> bool:
        """Whether each level can be made from the totals or label counts of the one before."""
        if self.is_chained or not self.plans or 0 in self.plans[0].input_shape:
            return False
        if self.options.operation is Operation.MODE:
            return True
        if self.types.source.kind in "mMc" or self.options.average.divisor:
            return False
        if self.options.average.has_weights and self.options.missing.min_count > 1:
            return False  # a state has the cells' weight in place of their number
        if self.options.average.has_weights and self.types.source == FLOAT64:
            return False  # a cell times its weight may overflow, which only an ordinary call mends
        return sum(w.kernel > 1 for w in plans_from_x(self.plans)[-1].windows) <= 3

    def planned(self, x: Marked, types: CellTypes) -> Options:
        """The options of a level that is pooled from this source."""
        return plan_job(None, self.options, types, x.markings()).job.options

    def dtype_to_request(self, source: DType) -> DType | None:
        """The `dtype` to ask of one call that makes a level from cells of this type."""
        if self.types.target == cell_types(self.options, source).target:
            return None
        if self.types.target == BOOL:
            raise TypeError("these levels of an x of dtype bool cannot be bool: pass a dtype")
        return self.types.target


def pyramid(
    x: object,
    options: Options,
    factor: Factors,
    count: object,
    axes: Ints | None,
    where: object = None,
    weights: object = None,
    dtype: object = None,
    device: object = None,
    out: object = None,
) -> Any:
    """The list of levels, or for a dry run the Explanation of the first."""
    if out is not None and not isinstance(out, (list, tuple)):
        raise TypeError(f"out must be a list with an array per level, not {type(out).__name__}")
    for each in factors_by_level(factor) or [factor]:
        require_table_axes(x, axes, integers("factor", each, 1))
    source = with_markings(x, options, where, device, out[0] if out else None)
    marked = source if isinstance(source, Marked) else Marked(source)
    if weights is not None:
        marked, options = with_weights(marked, weights, x), options.with_weights()
    backend, inputs = viewed(device, marked.inputs(), {"source": "x", "where": "where"})
    cells = present(inputs.source)
    if isinstance(backend, DenseBackend):
        marked = marked._replace(cells=cells, where=inputs.where, weights=inputs.weights)
    has_where = where is not None or (marked.where is not None and not marked.masked)
    request = prepared(
        _prepare,
        options,
        factor,
        count,
        axes,
        dtype,
        cells.shape,
        cells.dtype,
        marked.markings(),
        has_where,
    )
    levels = request.levels
    if out is not None:
        _check_outs(backend, request, marked, out)
    if type(device) is DryRun:
        return _explain(request, marked, backend, device)
    outs = _new_levels(backend, levels, marked) if out is None else list(out)
    if isinstance(backend, DenseBackend) and backend is not CPU:
        return _on_cuda(backend, request, marked, outs)
    if request.is_chained:
        return _level_by_level(request, marked, device, outs)
    if not request.passes_states:
        pairs = zip(plans_from_x(levels.plans), outs, strict=True)
        return [_pool(request, marked, plan, levels.cell_dtype, device, own) for plan, own in pairs]
    if backend is CPU:
        write = write_modes if options.operation is Operation.MODE else write_levels
        write(levels, marked.inputs(), _host_outputs(marked, outs))
        return outs
    from .._backends.dask.pyramid import lazy_levels

    return [
        level.target
        if level.gaps is None
        else with_gaps(level.target, level.gaps, levels.options.fill_value)
        for level in lazy_levels(levels, inputs)
    ]


def _prepare(
    given: Options,
    factor: Factors,
    count: object,
    axes: Ints | None,
    dtype: object,
    shape: Shape,
    source: DType,
    markings: Markings,
    has_where: bool,
) -> _Pyramid:
    plans = level_plans(shape, factor, count, axes)
    options, types = _level_types(given, source, dtype)
    planned = plan_job(None, options, types, markings).job.options
    weights = [1, *(plan.taps for plan in plans_from_x(plans))]
    levels = Levels(plans, weights, planned, types.source, types.target, markings.masked)
    hides_gaps = has_where or options.missing.fill is not None or options.missing.min_count > 1
    return _Pyramid(options, types, levels, hides_gaps)


def _level_types(options: Options, source: DType, requested: object) -> tuple[Options, CellTypes]:
    """Levels keep x's type, unless they are sums or the caller chooses another."""
    types = cell_types(options, source, requested)
    if requested is not None or options.operation is Operation.SUM:
        return options, types
    if types.source == BOOL and options.operation is Operation.QUANTILE and types.target != BOOL:
        higher = options.quantile._replace(method=METHODS.index("higher"))  # which rounds half up
        options = options._replace(quantile=higher)
    return options, CellTypes(types.source, types.source)


def _explain(request: _Pyramid, x: Marked, backend: AnyBackend, device: DryRun) -> Explanation:
    plans = request.plans
    if not plans:
        raise ValueError("this pyramid has no level, so there is nothing to explain")
    if backend is CPU and request.passes_states and request.options.operation is not Operation.MODE:
        work = explain_levels(request.levels, x.inputs())
        return Explanation(plans[0].output_shape, request.types.target, **work)
    dtype = request.types.target
    if dtype == BOOL and request.options.operation.adds:
        request = replace(request, types=CellTypes(BOOL, UINT8))  # as the kernels see such means
    first: Explanation = _pool(request, x, plans[0], request.types.source, device, None)
    return replace(first, dtype=dtype)


def _new_levels(backend: AnyBackend, levels: Levels, x: Marked) -> list[Any]:
    """An array for each level if they are to lie in host memory, and otherwise None for each."""
    if not isinstance(backend, NumpyBackend):
        return [None] * len(levels.plans)
    arrays = [
        CPU.empty_in_order_of(x.cells, plan.output_shape, levels.dtype) for plan in levels.plans
    ]
    if not x.masked:
        return arrays
    fill_value = levels.options.fill_value
    return [
        with_gaps(array, CPU.empty_in_order_of(array, array.shape, BOOL), fill_value)
        for array in arrays
    ]


def _check_outs(backend: AnyBackend, request: _Pyramid, x: Marked, outs: Sequence[object]) -> None:
    plans = request.plans
    if len(outs) != len(plans):
        raise ValueError(f"out has {len(outs)} entries, but there are {len(plans)} levels")
    views: dict[str, Any] = {}
    for number, (plan, out) in enumerate(zip(plans, outs, strict=True)):
        name = f"out[{number}]"
        view = backend.view_out(name, cells_of_masked_out(out) if x.masked else out)
        checked_out(backend, name, view, plan.output_shape, request.types.target)
        if view.size and not has_distinct_cells(view.shape, view.strides, view.dtype.itemsize):
            raise ValueError(f"{name} has strides {view.strides}, so its cells may overlap")
        views[name] = view
    if not isinstance(backend, DenseBackend):
        return
    arrays = {**views, "x": x.cells, "where": x.where, "weights": x.weights}
    for first, second in combinations(arrays, 2):
        is_compared = first in views and arrays[second] is not None
        if is_compared and backend.overlaps(views[first], arrays[second]):
            raise ValueError(f"{first} and {second} overlap in memory")


def _pool(
    request: _Pyramid, x: Marked, plan: Plan, cell_dtype: DType, device: object, out: object
) -> Any:
    """One level, by an ordinary call."""
    is_plain = not x.masked and x.where is None and x.nodata is None and x.weights is None
    source = x.cells if is_plain else x
    dtype = request.dtype_to_request(cell_dtype)
    return pool(source, plan, request.options, device, out, dtype=dtype, where=None)[0]


def _level_by_level(request: _Pyramid, x: Marked, device: object, outs: list[Any]) -> list[Any]:
    """Pool each level from the one before, whose gaps stay missing."""
    cell_dtype = request.types.source
    levels, source = [], x._replace(masked=x.masked or request.hides_gaps)
    borrows_mask = source.masked and not x.masked  # only to carry the gaps to the next level
    for plan, out in zip(request.plans, outs, strict=True):
        place = np.ma.MaskedArray(out) if borrows_mask and out is not None else out
        level = _pool(request, source, plan, cell_dtype, device, place)
        cells, gaps = split("x", level)
        levels.append(out if out is not None else cells if borrows_mask else level)
        source, cell_dtype = _next_source(source, cells, gaps), request.types.target
    return levels


def _next_source(source: Marked, cells: object, gaps: object) -> Marked:
    """A level as the input of the next. If a mask tells its gaps, no value of it does."""
    nodata = None if source.masked else source.nodata
    return source._replace(cells=cells, where=gaps, hides=True, nodata=nodata)


def _host_outputs(x: Marked, outs: list[Any]) -> list[HostArrays]:
    """The NumPy arrays that each level is written to."""
    if not x.masked:
        return [ByRole(target=CPU.view("out", out)) for out in outs]
    for out in outs:
        out.mask = False  # which makes it an array
    return [ByRole(target=CPU.view("out", cells_of_masked_out(out)), gaps=out.mask) for out in outs]


def _on_cuda(backend: AnyDenseBackend, request: _Pyramid, x: Marked, outs: list[Any]) -> list[Any]:
    """Pool each level from the one before if it is chained, and otherwise from x."""
    from .._backends.cuda import DeviceBackend, HostBackend
    from .._backends.cuda import pyramid as cuda

    types, chained = request.types, request.is_chained
    if request.options.average.divisor:
        request.dtype_to_request(types.source)  # such a mean of booleans need not be one
    if not request.plans:
        return []
    source = x._replace(masked=x.masked or (chained and request.hides_gaps))
    first = later = request.planned(source, types)
    if chained:
        later = request.planned(
            _next_source(source, None, None), CellTypes(types.target, types.target)
        )
    plans = request.plans if chained else plans_from_x(request.plans)
    levels = cuda.Levels(plans, first, later, types.target, chained, source.masked)
    cuda.require_levels(levels, x.cells)
    inputs = x.inputs()
    if isinstance(backend, HostBackend):
        cuda.from_host(backend, levels, inputs, _host_outputs(x, outs))
        return outs
    assert isinstance(backend, DeviceBackend)
    views = [None if out is None else backend.view_out("out", out) for out in outs]
    made = cuda.on_device(backend, levels, inputs, views)
    return [handed_back(backend, out, level.target) for out, level in zip(outs, made, strict=True)]
