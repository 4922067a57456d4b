"""The window operations: check the arrays, choose result types, and run on a back end.

Functions, layers and dialects all come through here. All that does not depend on the arrays'
addresses or values is in the `_prepare` functions, whose answers the cache keeps.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._backends.base import Arrays, Backend, Result
from .._backends.cpu import CPU
from .._core import DirectCall, are_plain, prepared
from .._spec import dtypes
from .._spec.dtypes import DType
from .._spec.operations import Options
from .._spec.options import Spelling, gradient_options, spelled
from .._spec.plan import Plan, Planner, Shape
from .explanation import DryRun, Explanation
from .operands import (
    EXPOSED,
    NO_MASK,
    STORED,
    MaskMode,
    checked_input,
    checked_mask,
    checked_result,
    handed_back,
    split_out,
    viewed,
)

_new_tuple = tuple.__new__  # several times faster than a named tuple's own constructor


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


def pool(
    x: Any,
    windows: Planner | Spelling,
    options: Options | Spelling,
    device: Any = None,
    out: Any = None,
    mode: MaskMode = NO_MASK,
    mask_dtype: Any = None,
    dtype: Any = None,
    key: int = 0,
) -> tuple[Any, Any, Prepared]:
    """Any forward pass: y, the mask (None, a StoredMask or an array, by the mode), and the call.

    The `key` is that of the stochastic draws.
    """
    mask_out = None
    if out is not None:
        out, mask_out = split_out(out, mode is EXPOSED)
    settings = (_prepare_pool, windows, options, mode, mask_dtype, dtype)
    given = out, mask_out
    backend: Backend = CPU
    if not (plain := are_plain(device, (x, out, mask_out))):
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
    if not (plain := are_plain(device, (values, mask, x, y, out))):
        named = {name: values, "mask": mask, "the saved x": x, "the saved y": y}
        backend, (values, mask, x, y), (out,) = viewed(device, named, {"out": out})
    call = prepared(settings, (backend, values, mask, x, y, out))
    direct = (plain or are_plain(device, given)) and call.direct
    return (
        (direct and direct.run(values, mask, x, y, out, None, 0))
        or _run(call, device, backend, [values, mask, x, y], [out, None], given)
    )[0]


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
) -> Prepared:
    planner, options = spelled(windows), spelled(spelling)
    operation, gradient = options.operation, gradient_options(options)
    if dtype is not None:
        dtype = dtypes.numeric("dtype", dtype)
    if mask_dtype is not None:
        mask_dtype = dtypes.numeric("mask_dtype", mask_dtype)
    source_dtype = dtypes.supported("x", backend.view("x", x).dtype)
    plan = planner.plan(x.shape)
    if not dtypes.is_floating(source_dtype):
        options = options._replace(omit_nan=False)
    if dtype is None:
        dtype = operation.result_dtype(source_dtype)
    target, new_mask = checked_result(backend, "out", out, plan.visible_shape, dtype), None
    if mode is EXPOSED and not operation.writes_mask:
        raise ValueError("return_mask needs training=True: inference picks no cell")
    if mode is not NO_MASK and operation.writes_mask:
        index_dtype = dtypes.compact_mask(plan.taps) if mode is STORED else None
        options = options._replace(compact_mask=index_dtype is not None)
        if index_dtype is None:
            requested = mask_dtype if mode is EXPOSED else None
            index_dtype = dtypes.exposed_mask(plan.cells, requested, options.omit_nan)
        new_mask = checked_result(backend, "out[1]", mask_out, plan.visible_shape, index_dtype)
    return _prepare(backend, plan, options, gradient, [x, None, None, None], target, new_mask)


def _prepare_transfer(
    name: str,
    planned: Plan | Spelling,
    spelling: Options | Spelling,
    compact: bool,
    backend: Backend,
    values: Any,
    mask: Any,
    x: Any,
    y: Any,
    out: Any,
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
    return _prepare(backend, plan, options, None, [values, mask, x, y], target, None)


def _prepare(
    backend: Backend,
    plan: Plan,
    options: Options,
    gradient: Options | None,
    inputs: Arrays,
    target: Result,
    new_mask: Result | None,
) -> Prepared:
    inputs = _with_pooled_axes(backend, plan, inputs)
    outs = _with_pooled_axes(backend, plan, [target.out, new_mask and new_mask.out])
    results = [target._replace(out=outs[0]), new_mask and new_mask._replace(out=outs[1])]
    call = backend.prepare(plan, options, inputs, results)
    reshapes = options.operation.to_outputs and not plan.keepdims
    direct = CPU.direct(call, outs) if backend is CPU and not reshapes else None
    shape = plan.visible_shape if options.operation.to_outputs else plan.input_shape
    return Prepared(plan, options, gradient, shape, target.dtype, call, direct)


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
) -> tuple[Any, Any]:
    """`outs` are the views of the `given` ones."""
    plan = call.plan
    if not plan.keepdims:
        inputs, outs = (_with_pooled_axes(backend, plan, arrays) for arrays in (inputs, outs))
    if type(device) is DryRun:
        return Explanation(call.shape, call.dtype, **backend.explain(call.call, inputs, outs)), None
    target, mask = backend.run(call.call, inputs, outs, key)
    if not plan.keepdims and call.options.operation.to_outputs:
        target = backend.reshape(target, call.shape)
        mask = None if mask is None else backend.reshape(mask, call.shape)
    return handed_back(backend, given[0], target), handed_back(backend, given[1], mask)
