"""The window operations: check the arrays, choose result types, and run on a back end.

Functions, layers and dialects all come through here.
"""

from __future__ import annotations

from enum import Enum
from typing import Any, NamedTuple

from .._backends import backend_for
from .._backends.base import Backend, Result
from .._backends.cpu import CPU, REPLAYS
from .._spec import dtypes
from .._spec.arguments import flag
from .._spec.dtypes import DType
from .._spec.operations import FORWARD_KERNELS, Kernel, Rule
from .._spec.plan import Plan, Planner
from .operands import checked_input, checked_mask, checked_result, handed_back, split_out

_SELECTING = frozenset({Kernel.EXTREMUM, Kernel.STOCHASTIC})
_MASK_READING = frozenset({Kernel.ROUTE, Kernel.UNPOOL, Kernel.GATHER})
_MOVING = frozenset({Kernel.UNPOOL, Kernel.GATHER})
_new_tuple = tuple.__new__  # several times faster than a named tuple's own constructor


class MaskMode(Enum):
    NONE = 0
    STORED = 1
    EXPOSED = 2


def mask_mode(return_mask: bool, otherwise: MaskMode = MaskMode.NONE) -> MaskMode:
    if return_mask is False:
        return otherwise
    return MaskMode.EXPOSED if flag("return_mask", return_mask) else otherwise


class StoredMask(NamedTuple):
    """A mask for pypool's own use: tap numbers if `compact`, and indices otherwise."""

    array: Any
    compact: bool


class Pooled(NamedTuple):
    """The result of `pool`. The mask is None, a StoredMask or an array, by the mode."""

    y: Any
    mask: Any
    plan: Plan


def pool(
    x: Any,
    windows: Planner,
    rule: Rule,
    device: str | None = None,
    out: Any = None,
    mode: MaskMode = MaskMode.NONE,
    mask_dtype: Any = None,
    dtype: Any = None,
) -> Pooled:
    """Any forward pass. EXTREMUM and STOCHASTIC can give a mask."""
    mask_out = None
    if out is not None:
        out, mask_out = split_out(out, mode is MaskMode.EXPOSED)
    # Settings go by identity, so none may be an object that the caller can change.
    if dtype is not None:
        dtype = dtypes.numeric("dtype", dtype)
    if mask_dtype is not None:
        mask_dtype = dtypes.numeric("mask_dtype", mask_dtype)
    call = (windows, rule, mode, device, mask_dtype, dtype), (x, out, mask_out)
    replayed = REPLAYS.replay(*call)
    if replayed is not None:
        y, mask, (plan, compact) = replayed
        return _new_tuple(Pooled, (y, mask if compact is None else StoredMask(mask, compact), plan))

    backend = backend_for(device, x, out, mask_out)
    source = backend.view("x", x)
    result_dtype = dtypes.supported("x", source.dtype)
    plan = windows.plan(source.shape)
    if rule.omit_nan and not dtypes.is_floating(result_dtype):
        rule = rule._replace(omit_nan=False)
    if dtype is not None:
        result_dtype = dtype
    elif rule.kernel not in _SELECTING:
        result_dtype = dtypes.floating(result_dtype)
    target = checked_result(backend, "out", out, plan.visible_shape, result_dtype)

    new_mask: Result | None = None
    if mode is not MaskMode.NONE:
        if rule.kernel not in _SELECTING:
            raise ValueError("return_mask needs training=True: inference picks no cell")
        rule, index_dtype = _mask_form(plan, rule, mode, mask_dtype)
        new_mask = checked_result(backend, "out[1]", mask_out, plan.visible_shape, index_dtype)
    if plan.keepdims:
        y, mask = backend.pool(plan, rule, source, target, new_mask)
        if backend is CPU:
            compact = rule.compact_mask if mode is MaskMode.STORED else None
            CPU.record(call, plan, rule, (source, y, mask), (plan, compact))
    else:
        new_mask = new_mask and _with_pooled_axes(backend, plan, new_mask)
        y, mask = backend.pool(
            plan, rule, source, _with_pooled_axes(backend, plan, target), new_mask
        )
        y = backend.reshape(y, plan.visible_shape)
        mask = None if mask is None else backend.reshape(mask, plan.visible_shape)
    mask = handed_back(backend, mask_out, mask)
    if mode is MaskMode.STORED:
        mask = StoredMask(mask, rule.compact_mask)
    return Pooled(handed_back(backend, out, y), mask, plan)


def _with_pooled_axes(backend: Backend, plan: Plan, result: Result) -> Result:
    if result.out is None:
        return result
    return Result(result.dtype, backend.reshape(result.out, plan.output_shape))


def _mask_form(
    plan: Plan, rule: Rule, mode: MaskMode, requested: DType | None
) -> tuple[Rule, DType]:
    if mode is MaskMode.EXPOSED:
        return rule, dtypes.exposed_mask(plan.cells, requested, rule.omit_nan)
    compact = dtypes.compact_mask(plan.taps)
    if compact is None:
        return rule, dtypes.exposed_mask(plan.cells, None, rule.omit_nan)
    return rule._replace(compact_mask=True), compact


def transfer(
    name: str,
    values: Any,
    plan: Plan,
    rule: Rule,
    device: str | None = None,
    out: Any = None,
    mask: Any = None,
    x: Any = None,
    y: Any = None,
) -> Any:
    """Any backward pass, UNPOOL or GATHER of `values`, which errors call `name`.

    The result has the type of `values`. The mask is a StoredMask or an exposed one.
    """
    compact = None
    if isinstance(mask, StoredMask):
        mask, compact = mask
    call = (plan, rule, compact, device), (values, out, mask)
    reads_more = x is not None or y is not None
    replayed = None if reads_more else REPLAYS.replay(*call)
    if replayed is not None:
        return replayed[0]

    if compact is not None:
        rule = rule._replace(compact_mask=compact)
    backend = backend_for(device, values, out, mask, x, y)
    shapes = (plan.input_shape, plan.visible_shape)
    source_shape, target_shape = shapes if rule.kernel in FORWARD_KERNELS else shapes[::-1]
    source = checked_input(backend, name, values, source_shape)
    dtype = dtypes.supported(name, source.dtype)
    if rule.kernel not in _MOVING or rule.last_writer:
        dtypes.require_floating(name, dtype)
    if rule.kernel in _MASK_READING:
        mask = checked_mask(backend, mask, plan.visible_shape)
    if not plan.keepdims:
        source = backend.reshape(source, plan.output_shape)
        mask = None if mask is None else backend.reshape(mask, plan.output_shape)
    x = None if x is None else checked_input(backend, "x", x, plan.input_shape)
    y = None if y is None else checked_input(backend, "y", y, plan.output_shape)
    target = checked_result(backend, "out", out, target_shape, dtype)
    written, _ = backend.pool(plan, rule, source, target, None, mask, x, y)
    if backend is CPU and plan.keepdims and not reads_more:
        CPU.record(call, plan, rule, (source, written, mask), None)
    return handed_back(backend, out, written)


def snapshot(name: str, array: Any, device: str | None = None) -> Any:
    """A private copy, for a layer to keep until its backward pass."""
    backend = backend_for(device, array)
    return backend.export(backend.snapshot(checked_input(backend, name, array)))
