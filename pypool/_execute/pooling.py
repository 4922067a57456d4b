"""The window operations: check the arrays, choose result types, and run on a back end.

Functions, layers and dialects all come through here. All that does not depend on the arrays'
addresses or values is in the `_prepare` functions, whose answers the cache keeps.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._backends.base import Arrays, Backend, Result
from .._backends.cpu import CPU
from .._backends.placement import is_on_cuda
from .._core import DirectCall, are_plain, exceeded_limit, prepared
from .._spec import dtypes
from .._spec.dtypes import DType
from .._spec.missing import Markings, as_cell, typed
from .._spec.operations import Operation, Options
from .._spec.options import Spelling, gradient_options, spelled
from .._spec.plan import Plan, Planner, Shape
from .._spec.tables import is_table, require_table_axes
from .explanation import DryRun, Explanation
from .operands import (
    EXPOSED,
    NO_MASK,
    STORED,
    MaskMode,
    checked_input,
    checked_mask,
    checked_result,
    cuda,
    handed_back,
    split_out,
    stays_on_cuda,
    viewed,
    vouch_for,
)
from .screening import Screened, room_in, screened, with_gaps

_new_tuple = tuple.__new__  # several times faster than a named tuple's own constructor

REFUSES_MASKS = object()

_UNMARKED = Markings()
_ON_TIMES = (Operation.EXTREMUM, Operation.COUNT, Operation.QUANTILE, Operation.MODE)
_ON_COMPLEX = (Operation.SUM, Operation.AVERAGE)


class StoredMask(NamedTuple):
    """A mask for pypool's own use: tap numbers if `compact`, and indices otherwise."""

    array: Any
    compact: bool


@dataclass(frozen=True, slots=True)
class Prepared:
    plan: Plan
    options: Options
    gradient: Options | None
    shape: Shape  # of the result, as the caller sees it
    dtype: DType
    call: Any  # the back end's
    direct: DirectCall | None  # the same without a step in Python, where the CPU copies nothing
    launch: Any  # the same in few steps, where a CUDA device copies nothing


def pool(
    x: Any,
    windows: Planner | Spelling,
    options: Options | Spelling,
    device: Any = None,
    out: Any = None,
    mode: MaskMode = NO_MASK,
    mask_dtype: Any = None,
    dtype: Any = None,
    where: Any = REFUSES_MASKS,
    key: int = 0,
) -> tuple[Any, Any, Prepared]:
    """Any forward pass: y, the mask (None, a StoredMask or an array, by the mode), and the call.

    A caller that passes `where`, if only None, takes a masked x. The `key` is that of the
    stochastic draws.
    """
    mask_out = None
    if out is not None:
        out, mask_out = split_out(out, mode is EXPOSED)
    settings = (_prepare_pool, windows, options, mode, mask_dtype, dtype)
    given = out, mask_out
    backend: Backend = CPU
    plain = are_plain(device, (x, out, mask_out))
    if not plain and (where is None or where is REFUSES_MASKS) and stays_on_cuda(device, x):
        return _pool_on_cuda(x, settings, out, mask_out, key)
    if not plain:
        check_table(x, windows)
    if where is not REFUSES_MASKS and not (plain and where is None):
        x = screened(x, options, where, device, out)
        if type(x) is Screened:
            return _pool_screened(x, settings, device, out, mask_out)
    if not plain:
        backend, (x,), (out, mask_out) = viewed(device, {"x": x}, {"out": out, "out[1]": mask_out})
    call = prepared(settings, (backend, x, out, mask_out))
    # A direct call cannot be a dry run, and would hand back the view of an `out`.
    direct = (plain or are_plain(device, given)) and call.direct
    y, mask = (direct and direct.run(x, None, None, None, out, mask_out, key)) or _run(
        call, device, backend, [x, None, None, None], [out, mask_out], given, key
    )
    if mode is STORED and mask is not None:
        mask = _new_tuple(StoredMask, (mask, call.options.compact_mask))
    return y, mask, call


def check_table(x: Any, windows: Planner | Spelling) -> None:
    """If `x` is a table, require windows that say which of its axes to pool."""
    if is_table(x):
        planner = spelled(windows)
        require_table_axes(x, planner.axes, getattr(planner, "kernel", None))


def _pool_on_cuda(
    x: Any, settings: Spelling, out: Any, mask_out: Any, key: int
) -> tuple[Any, Any, Prepared]:
    module = cuda()
    x = module.imported("x", x)
    target = None if out is None else module.imported("out", out)
    new_mask = None if mask_out is None else module.imported("out[1]", mask_out)
    call = prepared(settings, (module.DeviceBackend(), x, target, new_mask))
    if call.launch and (fresh := call.launch.run((x, None, None, None, target, new_mask), key)):
        y, mask = fresh[0] if out is None else out, fresh[1] if mask_out is None else mask_out
    else:
        backend, (x,), outs = viewed(None, {"x": x}, {"out": target, "out[1]": new_mask})
        y, mask = _run(call, None, backend, [x, None, None, None], outs, (out, mask_out), key)
    if settings[3] is STORED and mask is not None:
        vouch_for(mask)
        mask = _new_tuple(StoredMask, (mask, call.options.compact_mask))
    return y, mask, call


def _pool_screened(
    x: Screened, settings: Spelling, device: Any, out: Any, mask_out: Any
) -> tuple[Any, Any, Prepared]:
    given = room_in(out) if x.masked and out is not None else out, mask_out
    inputs, outs = {"x": x.cells, "where": x.where}, {"out": given[0], "out[1]": mask_out}
    backend, (cells, where), views = viewed(device, inputs, outs)
    call = prepared(settings, (backend, cells, *views, where, x.markings()))
    operands = [cells, None, None, None, *([] if where is None else [where])]
    y, mask, *gaps = _run(call, device, backend, operands, views, given)
    if settings[3] is STORED and mask is not None:
        vouch_for(mask)
        mask = StoredMask(mask, call.options.compact_mask)
    if gaps:
        y = with_gaps(y, gaps[0], call.options.fill_value, out)
    return y, mask, call


def transfer(
    name: str,
    values: Any,
    plan: Plan | Spelling,
    options: Options | Spelling,
    device: Any = None,
    out: Any = None,
    mask: Any = None,
    x: Any = None,
    y: Any = None,
    where: Any = None,
) -> Any:
    """Any backward pass or unpooling of `values`, which errors call `name`.

    The result has the type of `values`. The mask is a StoredMask or an exposed one.
    """
    compact = False
    if type(mask) is StoredMask:
        mask, compact = mask.array, mask.compact
    settings = (_prepare_transfer, name, plan, options, compact)
    given = out, None
    backend: Backend = CPU
    if not (plain := are_plain(device, (values, mask, x, y, where, out))):
        if where is None and stays_on_cuda(device, values):
            return _transfer_on_cuda(settings, values, mask, x, y, out)
        named = {name: values, "mask": mask, "the saved x": x, "the saved y": y, "where": where}
        backend, (values, mask, x, y, where), (out,) = viewed(device, named, {"out": out})
    call = prepared(settings, (backend, out, values, mask, x, y, where))
    direct = (plain or are_plain(device, given)) and call.direct
    if direct and (results := direct.run(values, mask, x, y, out, None, 0)):
        return results[0]
    return _run(call, device, backend, _inputs(values, mask, x, y, where), [out, None], given)[0]


def _transfer_on_cuda(settings: Spelling, values: Any, mask: Any, x: Any, y: Any, out: Any) -> Any:
    module = cuda()
    values = module.imported(settings[1], values)
    mask = None if mask is None else module.imported("mask", mask)
    x = None if x is None else module.imported("the saved x", x)
    y = None if y is None else module.imported("the saved y", y)
    target = None if out is None else module.imported("out", out)
    call = prepared(settings, (module.DeviceBackend(), target, values, mask, x, y, None))
    if call.launch and (fresh := call.launch.run((values, mask, x, y, target, None), 0)):
        return fresh[0] if out is None else out
    named = {settings[1]: values, "mask": mask, "the saved x": x, "the saved y": y}
    backend, inputs, outs = viewed(None, named, {"out": target})
    return _run(call, None, backend, inputs, [*outs, None], (out, None))[0]


def _inputs(source: Any, mask: Any, x: Any, y: Any, where: Any) -> Arrays:
    return [source, mask, x, y] if where is None else [source, mask, x, y, where]


def _prepare_pool(
    windows: Planner | Spelling,
    spelling: Options | Spelling,
    mode: MaskMode,
    mask_dtype: Any,
    dtype: Any,
    backend: Backend,
    x: Any,
    out: Any,
    mask_out: Any,
    where: Any = None,
    markings: Markings = _UNMARKED,
) -> Prepared:
    planner, options = spelled(windows), spelled(spelling)
    operation = options.operation
    if mask_dtype is not None:
        mask_dtype = dtypes.numeric("mask_dtype", mask_dtype)
    source_dtype, dtype = cell_types(options, backend.view("x", x).dtype, dtype)
    plan = planner.plan(x.shape)
    options = typed(options, source_dtype, dtype, markings)
    constant = plan.pads_with_constant
    if constant:
        options = options._replace(pad_value=_pad_cell(plan.pad_value, source_dtype))
    gradient = gradient_options(options)
    target, new_mask = checked_result(backend, "out", out, plan.visible_shape, dtype), None
    if mode is EXPOSED and not operation.writes_mask:
        raise ValueError("return_mask needs training=True: inference picks no cell")
    if mode is not NO_MASK and operation.writes_mask:
        compact = mode is STORED and len(plan.lean().axes) <= 3
        index_dtype = dtypes.compact_mask(plan.taps) if compact else None
        options = options._replace(compact_mask=index_dtype is not None)
        if index_dtype is None:
            requested = mask_dtype if mode is EXPOSED else None
            excludes = where is not None or options.missing.nodata is not None or constant
            may_lack = excludes or options.omit_nan or options.missing.min_count > 1
            index_dtype = dtypes.exposed_mask(plan.cells, requested, may_lack)
        new_mask = checked_result(backend, "out[1]", mask_out, plan.visible_shape, index_dtype)
    results = [target, new_mask, *([Result(dtypes.BOOL)] if markings.masked else [])]
    return _prepare(backend, plan, options, gradient, _inputs(x, None, None, None, where), results)


def cell_types(options: Options, source: DType, requested: Any) -> tuple[DType, DType]:
    """Those of x and of the result."""
    operation = options.operation
    is_complex = dtypes.is_complex(source) and operation in _ON_COMPLEX
    if not (is_complex or (dtypes.is_time(source) and operation in _ON_TIMES)):
        dtypes.supported("x", source)
    source = dtypes.native(source)
    default = operation.result_dtype(source, options.method)
    if requested is None:
        return source, default
    target = dtypes.numeric("dtype", requested, is_complex)
    if default.kind in "mMc" and target.kind != default.kind:
        raise TypeError(f"dtype is {target}, which cannot hold a result from x of dtype {source}")
    return source, target


def _pad_cell(value: Any, dtype: DType) -> Any:
    is_zero = type(value) is int and value == 0
    return 0 if is_zero else as_cell("pad_value", value, dtype, "x")


def _prepare_transfer(
    name: str,
    planned: Plan | Spelling,
    spelling: Options | Spelling,
    compact: bool,
    backend: Backend,
    out: Any,
    values: Any,
    mask: Any,
    x: Any,
    y: Any,
    where: Any,
) -> Prepared:
    plan, options = spelled(planned), spelled(spelling)
    options, operation = options._replace(compact_mask=compact), options.operation
    shapes = (plan.input_shape, plan.visible_shape)
    source_shape, target_shape = shapes if operation.to_outputs else shapes[::-1]
    dtype = dtypes.supported(name, checked_input(backend, name, values, source_shape).dtype)
    if not operation.moves_cells or options.last_writer:
        dtypes.require_floating(name, dtype)
    if operation.reads_mask:
        checked_mask(backend, mask, plan.visible_shape)
    for saved, array, shape in ("x", x, plan.input_shape), ("y", y, plan.output_shape):
        if array is not None:
            checked_input(backend, saved, array, shape)
    target = checked_result(backend, "out", out, target_shape, dtype)
    return _prepare(
        backend, plan, options, None, _inputs(values, mask, x, y, where), [target, None]
    )


def _prepare(
    backend: Backend,
    plan: Plan,
    options: Options,
    gradient: Options | None,
    inputs: Arrays,
    results: list[Any],
) -> Prepared:
    _require_within_limits(plan, options)
    inputs, target = _with_pooled_axes(backend, plan, inputs), results[0]
    outs = _with_pooled_axes(backend, plan, [result and result.out for result in results])
    results = [r and r._replace(out=out) for r, out in zip(results, outs, strict=True)]
    call = backend.prepare(plan, options, inputs, results)
    reshapes = options.operation.to_outputs and not plan.keepdims
    direct = CPU.direct(call, outs) if backend is CPU and not reshapes else None
    shape = plan.visible_shape if options.operation.to_outputs else plan.input_shape
    on_device = not reshapes and is_on_cuda(inputs[0])
    launch = cuda().direct_launch(call, inputs, outs) if on_device else None
    return Prepared(plan, options, gradient, shape, target.dtype, call, direct, launch)


def _require_within_limits(plan: Plan, options: Options) -> None:
    planes = math.prod(plan.input_shape) // plan.cells
    fault = exceeded_limit(plan.windows, planes, options.operation, options.first_tie)
    if options.operation == Operation.STOCHASTIC and len(plan.lean().axes) > 3:
        fault = "stochastic pooling draws from windows over 3 axes at most"
    if fault:
        kernel = tuple(window.kernel for window in plan.windows)
        padding = tuple((window.before, window.after) for window in plan.windows)
        raise ValueError(
            f"with kernel {kernel} and padding {padding} on {plan.input_shape}, {fault}"
        )


def _with_pooled_axes(backend: Backend, plan: Plan, arrays: Arrays) -> Arrays:
    """Back ends know nothing of `keepdims`."""
    if plan.keepdims:
        return arrays
    shape = plan.output_shape
    return [a if a is None or a.ndim == len(shape) else backend.reshape(a, shape) for a in arrays]


def _run(
    call: Prepared,
    device: Any,
    backend: Backend,
    inputs: Arrays,
    outs: Arrays,
    given: tuple[Any, Any],
    key: int = 0,
) -> tuple[Any, ...]:
    """The target, the new mask, and any gaps. `outs` are the views of the `given` ones."""
    plan = call.plan
    if not plan.keepdims:
        inputs, outs = (_with_pooled_axes(backend, plan, arrays) for arrays in (inputs, outs))
    if type(device) is DryRun:
        return Explanation(call.shape, call.dtype, **backend.explain(call.call, inputs, outs)), None
    results = backend.run(call.call, inputs, outs, key)
    if not plan.keepdims and call.options.operation.to_outputs:
        results = [None if r is None else backend.reshape(r, call.shape) for r in results]
    target, mask, *gaps = results
    return handed_back(backend, given[0], target), handed_back(backend, given[1], mask), *gaps
