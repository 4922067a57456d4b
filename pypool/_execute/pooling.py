"""The window operations: view the arrays, have the job planned, and run it on a back end.

Functions, layers and dialects all come through here. All that does not depend on the arrays'
addresses or values is in the `_prepare` functions, whose answers the cache keeps.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._backends.base import AnyBackend, Array
from .._backends.cpu import CPU
from .._backends.placement import is_on_cuda
from .._core import ByRole, Deferred, are_plain, prepared, resolve
from .._spec import dtypes
from .._spec.dtypes import DType
from .._spec.listed import fitting, ranges_in
from .._spec.operations import Options
from .._spec.plan import Plan, Planner, Shape
from .._spec.planning import (
    EXPOSED,
    NO_MASK,
    STORED,
    Job,
    Markings,
    MaskMode,
    cell_types,
    plan_job,
    require_within_limits,
)
from .._spec.ranges import Ranges
from .._spec.tables import is_table, require_table_axes
from .explanation import DryRun, Explanation
from .marked import Marked, cells_of_masked_out, with_gaps, with_markings, with_weights
from .operands import (
    checked_input,
    checked_mask,
    checked_out,
    handed_back,
    mark_as_checked,
    split_out,
    viewed,
)

_new_tuple = tuple.__new__  # several times faster than a named tuple's own constructor

# As the `where` of a function that has no such parameter, and so must refuse a masked x.
REFUSES_MASKS = object()

_FORWARD_NAMES = {"source": "x", "where": "where", "target": "out", "mask": "out[1]"}
_TRANSFER_NAMES = {
    "target": "out",
    "mask": "mask",
    "x": "the saved x",
    "y": "the saved y",
    "where": "where",
}


class StoredMask(NamedTuple):
    """A mask for pypool's own use: tap numbers if `compact`, and indices otherwise."""

    array: Any
    compact: bool


@dataclass(frozen=True, slots=True)
class Prepared:
    """A window operation that is ready for any arrays of the same layouts."""

    plan: Plan
    options: Options
    gradient: Options | None
    shape: Shape  # of the result, as the caller sees it
    dtype: DType
    call: object  # the back end's

    def run_without_keepdims(
        self, backend: AnyBackend, arrays: ByRole[Array], key: int
    ) -> ByRole[Array]:
        """Run a call whose caller sees the outputs without their pooled axes."""
        results = backend.run(self.call, _with_pooled_axes(backend, self.plan, arrays), key)
        if not self.options.operation.to_outputs:
            return results
        written = ByRole(None, results.target, results.mask, gaps=results.gaps)
        return _reshaped(backend, written, self.shape)

    def explain(self, backend: AnyBackend, arrays: ByRole[Array]) -> Explanation:
        work = backend.explain(self.call, _with_pooled_axes(backend, self.plan, arrays))
        return Explanation(self.shape, self.dtype, **work)


def pool(
    x: object,
    windows: Planner | Deferred[Planner],
    options: Options | Deferred[Options],
    device: object = None,
    out: object = None,
    mode: MaskMode = NO_MASK,
    mask_dtype: object = None,
    dtype: object = None,
    where: object = REFUSES_MASKS,
    key: int = 0,
    weights: object = None,
) -> tuple[Any, Any, Prepared]:
    """Any forward pass. It gives y, the mask, and the prepared call.

    By the `mode`, the mask is None, a StoredMask or an array. A caller that passes `where`, if only
    None, takes a masked x. The `key` is that of the stochastic draws.
    """
    mask_out = None
    if out is not None:
        out, mask_out = split_out(out, mode is EXPOSED)
    arrays: ByRole[Any] = ByRole(x, out, mask_out)
    backend: AnyBackend = CPU
    markings = None
    marks_cells = (where is not None and where is not REFUSES_MASKS) or weights is not None
    plain = not marks_cells and are_plain(device, arrays)
    if not plain:
        if marks_cells or not is_on_cuda(x):  # a CUDA array is no table, and has no mask
            check_table(x, windows)
            arrays, markings = _taken_apart(arrays, options, where, weights, device)
        backend, arrays = viewed(device, arrays, _FORWARD_NAMES)
    call = prepared(
        _prepare_pool, windows, options, mode, mask_dtype, dtype, markings, backend, arrays
    )
    if call.plan.has_ranges:
        arrays = arrays.with_ranges(fitting(ranges_in(windows), call.plan))
    if type(device) is DryRun:
        return call.explain(backend, arrays), None, call
    if call.plan.keepdims:
        results = backend.run(call.call, arrays, key)
    else:
        results, plain = call.run_without_keepdims(backend, arrays, key), False
    y, mask = results.target, results.mask
    if not plain:
        y = handed_back(backend, out, y)
        if mask is not None:
            mask = handed_back(backend, mask_out, mask)
        if mode is STORED:
            mark_as_checked(mask)
        if results.gaps is not None:
            y = with_gaps(y, results.gaps, call.options.fill_value, out)
    if mode is STORED and mask is not None:
        mask = _new_tuple(StoredMask, (mask, call.options.compact_mask))
    return y, mask, call


def transfer(
    name: str,
    values: object,
    plan: Plan | Deferred[Plan],
    options: Options | Deferred[Options],
    device: object = None,
    out: object = None,
    mask: object = None,
    x: object = None,
    y: object = None,
    where: object = None,
    weights: object = None,
    ranges: tuple[Ranges, ...] = (),
) -> Any:
    """Any backward pass or unpooling of `values`, which errors call `name`.

    The result has the type of `values`. The mask is a StoredMask or an exposed one. A `plan`
    that is not deferred needs the `ranges` of any listed axes.
    """
    compact = False
    if type(mask) is StoredMask:
        mask, compact = mask.array, mask.compact
    arrays: ByRole[Any] = ByRole(values, out, mask, x, y, where, None, weights)
    backend: AnyBackend = CPU
    plain = are_plain(device, arrays)
    if not plain:
        backend, arrays = viewed(device, arrays, {"source": name, **_TRANSFER_NAMES})
    call = prepared(_prepare_transfer, name, plan, options, compact, backend, arrays)
    if call.plan.has_ranges:
        arrays = arrays.with_ranges(fitting(ranges or ranges_in(plan), call.plan))
    if type(device) is DryRun:
        return call.explain(backend, arrays)
    if call.plan.keepdims:
        result = backend.run(call.call, arrays).target
    else:
        result = call.run_without_keepdims(backend, arrays, 0).target
    return result if plain and out is None else handed_back(backend, out, result)


def check_table(x: object, windows: Planner | Deferred[Planner]) -> None:
    """If `x` is a table, require windows that say which of its axes to pool."""
    if is_table(x):
        planner = resolve(windows)
        require_table_axes(x, getattr(planner, "axes", None), getattr(planner, "kernel", None))


def _taken_apart(
    given: ByRole[object],
    options: Options | Deferred[Options],
    where: object,
    weights: object,
    device: object,
) -> tuple[ByRole[object], Markings | None]:
    """Separate the cells of x from whatever marks some of them as missing."""
    if where is REFUSES_MASKS:
        return given, None
    x = with_markings(given.source, options, where, device, given.target)
    if weights is not None:
        x = with_weights(x, weights, given.source)
    if not isinstance(x, Marked):
        return ByRole(x, given.target, given.mask), None
    out = given.target
    if x.masked and out is not None:
        out = cells_of_masked_out(out)
    return ByRole(x.cells, out, given.mask, where=x.where, weights=x.weights), x.markings()


def _prepare_pool(
    windows: Planner | Deferred[Planner],
    given: Options | Deferred[Options],
    mode: MaskMode,
    mask_dtype: object,
    dtype: object,
    markings: Markings | None,
    backend: AnyBackend,
    arrays: ByRole[Array],
) -> Prepared:
    planner, options = resolve(windows), resolve(given)
    index_dtype = None if mask_dtype is None else dtypes.numeric("mask_dtype", mask_dtype)
    x: Array = backend.view("x", arrays.source)
    types = cell_types(options, x.dtype, dtype)
    plan = planner.plan(x.shape)
    if plan.weighs_taps or arrays.weights is not None:
        options = options.with_weights()
        types = cell_types(options, x.dtype, dtype)
    if mode is EXPOSED and not options.operation.writes_mask:
        raise ValueError("return_mask needs training=True: inference picks no cell")
    job, gradient = plan_job(plan, options, types, markings, mode, index_dtype)
    checked_out(backend, "out", arrays.target, plan.visible_shape, types.target)
    if job.results.mask is not None:
        checked_out(backend, "out[1]", arrays.mask, plan.visible_shape, job.results.mask)
    call = backend.prepare(job, _with_pooled_axes(backend, plan, arrays))
    return Prepared(plan, job.options, gradient, plan.visible_shape, types.target, call)


def _prepare_transfer(
    name: str,
    planned: Plan | Deferred[Plan],
    given: Options | Deferred[Options],
    compact: bool,
    backend: AnyBackend,
    arrays: ByRole[Array],
) -> Prepared:
    plan, options = resolve(planned), resolve(given)._replace(compact_mask=compact)
    operation = options.operation
    shapes = (plan.input_shape, plan.visible_shape)
    source_shape, target_shape = shapes if operation.to_outputs else shapes[::-1]
    dtype = dtypes.native(checked_input(backend, name, arrays.source, source_shape).dtype)
    if not operation.moves_cells or options.unpool.last_writer:
        dtypes.require_floating(name, dtype)
    if operation.reads_mask:
        checked_mask(backend, arrays.mask, plan.visible_shape)
    if arrays.x is not None:
        checked_input(backend, "x", arrays.x, plan.input_shape)
    if arrays.y is not None:
        checked_input(backend, "y", arrays.y, plan.output_shape)
    checked_out(backend, "out", arrays.target, target_shape, dtype)
    require_within_limits(plan, options)
    if operation.reads_mask and plan.footprint is not None:
        plan = plan.without_footprint()  # the mask already says which cells took part
    if operation.moves_cells and plan.has_ranges:
        plan = plan.without_ranges()
    job = Job(plan, options, ByRole(target=dtype))
    call = backend.prepare(job, _with_pooled_axes(backend, plan, arrays))
    return Prepared(plan, options, None, target_shape, dtype, call)


def _with_pooled_axes(backend: AnyBackend, plan: Plan, arrays: ByRole[Array]) -> ByRole[Array]:
    """Back ends know nothing of `keepdims`, so give the pooled axes back to the outputs."""
    return arrays if plan.keepdims else _reshaped(backend, arrays, plan.output_shape)


def _reshaped(backend: AnyBackend, arrays: ByRole[Array], shape: Shape) -> ByRole[Array]:
    """Give `shape` to those of the arrays that have another rank."""
    return arrays.map(lambda a: a if len(a.shape) == len(shape) else backend.reshape(a, shape))
