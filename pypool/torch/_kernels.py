"""What the operators compute on real tensors.

`_windows` describes `size` and `window`.
A mask of uint8 holds tap numbers, and one of int32 or int64 indices. An average's is `where`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._backends.base import Result
from .._backends.cpu import CPU
from .._backends.dense import NO_FAULT
from .._spec import dtypes
from .._spec.operations import Missing, Operation, Options
from .._spec.options import average_options
from .._spec.plan import Axis, Plan, Shape
from .._spec.windows import adaptive, sliding
from . import _cuda
from ._tensors import advise_huge_pages, as_array, cells, empty, laid_out, numpy_dtype
from ._windows import parts

_EXTREMUM = Operation.EXTREMUM
_AVERAGING = (Operation.AVERAGE, Operation.AVERAGE_BACKWARD)


class _Call(NamedTuple):
    plan: Plan
    options: Options
    job: Any  # the CPU's
    programs: _cuda.Programs


def max_pool(x: Tensor, size: Sequence[int], window: Sequence[int], channels_last: bool) -> Tensor:
    call = _prepared(_EXTREMUM, x, None, size, window, channels_last)
    y = empty(x, size, x.dtype, channels_last)
    _launch(call, laid_out(x, channels_last), None, y, None)
    return y


def max_pool_with_mask(
    x: Tensor,
    size: Sequence[int],
    window: Sequence[int],
    channels_last: bool,
    mask_dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    return max_pool_where(x, None, size, window, channels_last, mask_dtype)


def max_pool_where(
    x: Tensor,
    where: Tensor | None,
    size: Sequence[int],
    window: Sequence[int],
    channels_last: bool,
    mask_dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    """The maxima, and the mask of the cells that they came from.

    Of several NaN in a window, PyTorch names the last and pypool's CPU kernels the first. So if
    there is a NaN among the maxima, a second pass finds the last NaN of each window.
    """
    call = _prepared(_EXTREMUM, x, mask_dtype, size, window, channels_last)
    y, mask = empty(x, size, x.dtype, channels_last), empty(x, size, mask_dtype, channels_last)
    if where is None:
        _launch(call, laid_out(x, channels_last), None, y, mask)
    else:
        _launch_where(call, laid_out(x, channels_last), where, y, mask)
    if y.is_cpu and _may_hold_nan(y):
        positions = _positions_of_nans(x, len(size))
        _, last_nans = max_pool_where(positions, where, size, window, channels_last, mask_dtype)
        torch.where(y.isnan(), last_nans, mask, out=mask)
    return y, mask


def _may_hold_nan(y: Tensor) -> bool:
    """A sum is the quickest test. Infinities of both signs fail it too, which only costs time."""
    return y.is_floating_point() and math.isnan(y.sum())


def _positions_of_nans(x: Tensor, rank: int) -> Tensor:
    """Each NaN's index among the last `rank` axes, and -1 for the other cells."""
    lengths = x.shape[-rank:]
    indices = torch.arange(math.prod(lengths), device=x.device).view(lengths)
    return torch.where(x.isnan(), indices, -1)


def linear(
    operation: Operation,
    unpooling: bool,
    values: Tensor,
    mask: Tensor | None,
    size: Sequence[int],
    window: Sequence[int],
    channels_last: bool,
    *averaging: Any,
) -> Tensor:
    """Any of the operators that are linear in `values`."""
    if mask is not None and operation in _AVERAGING:
        call = _prepared(operation, values, None, size, window, channels_last, *averaging)
        result = empty(values, size, values.dtype, channels_last)
        _launch_where(call, laid_out(values, channels_last), mask, result, None)
        return result
    mask_dtype, windows = None if mask is None else mask.dtype, None if unpooling else window
    call = _prepared(operation, values, mask_dtype, size, windows, channels_last, *averaging)
    if mask is not None:
        if mask.shape != call.plan.output_shape or mask.device != values.device:
            raise ValueError(
                f"indices has shape {tuple(mask.shape)} on {mask.device}, "
                f"but must have shape {call.plan.output_shape} on {values.device}"
            )
        mask = laid_out(mask, channels_last)
    result = empty(values, size, values.dtype, channels_last)
    _launch(call, laid_out(values, channels_last), mask, result, None)
    return result


def _prepared(
    operation: Operation, values: Tensor, mask: torch.dtype | None, *settings: Any
) -> _Call:
    dtype = numpy_dtype("input", values.dtype)
    mask_dtype = None if mask is None else numpy_dtype("mask", mask)
    call: _Call = _core.prepared((_prepare, operation, values.shape, dtype, mask_dtype, *settings))
    return call


def _prepare(
    operation: Operation,
    shape: Shape,
    dtype: dtypes.DType,
    mask_dtype: dtypes.DType | None,
    size: Sequence[int],
    window: Sequence[int] | None,
    channels_last: bool,
    count_include_pad: bool = False,
    divisor: int | None = None,
) -> _Call:
    """Check all that the kernels trust, once. Unpooling has None for a `window`."""
    rank, source = len(size), tuple(shape)
    target = (*source[:-rank], *size)
    input_shape, output_shape = (source, target) if operation.to_outputs else (target, source)
    plan = _plan(input_shape, output_shape[-rank:], window)
    if plan.output_shape != output_shape:
        raise ValueError(f"pooling {input_shape} gives {plan.output_shape}, not {output_shape}")
    if not (operation.writes_mask or operation.moves_cells or dtypes.is_floating(dtype)):
        raise TypeError(
            f"input has dtype torch.{dtype}, but averages and gradients need a floating type"
        )

    compact = mask_dtype is not None and mask_dtype == dtypes.UINT8
    if mask_dtype is None:
        fits = not operation.reads_mask
    elif compact:
        fits = window is not None and dtypes.compact_mask(plan.taps) == dtypes.UINT8
    else:
        fits = mask_dtype in (dtypes.INT64, dtypes.exposed_mask(plan.cells, None, False))
    if not fits:
        name = mask_dtype and f"torch.{mask_dtype}"
        raise TypeError(f"a mask of {name} cannot index {input_shape} with these windows")
    options = Options(operation, compact)
    if operation in _AVERAGING:
        options = average_options(count_include_pad, divisor)._replace(operation=operation)
    order = (0, *range(2, len(shape)), 1) if channels_last else tuple(range(len(shape)))
    masks = (None, mask_dtype) if operation.writes_mask else (mask_dtype, None)
    read, written = [dtype, masks[0], None, None], [dtype, masks[1]]
    job = None if 0 in target else CPU.job(plan.geometry(order), options, read, written, ())
    return _Call(plan, options, job, {})


def _plan(shape: Shape, size: Shape, window: Sequence[int] | None) -> Plan:
    rank = len(size)
    if min(shape[-rank:]) < 1:
        raise ValueError(f"the last {rank} axes of shape {shape} must not be empty")
    if window is None:
        axes = tuple(range(len(shape) - rank, len(shape)))
        return Plan(shape, axes, tuple(map(Axis, shape[-rank:], size)))
    if not window:
        return adaptive(size).plan(shape)
    kernel, stride, before, after, dilation = parts(rank, window)
    padding = list(zip(before, after, strict=True))
    return sliding(kernel, stride, padding, dilation, bool(window[-1])).plan(shape)


def _launch(
    call: _Call, source: Tensor, mask: Tensor | None, target: Tensor, new_mask: Tensor | None
) -> None:
    """The tensors are dense in the planned order, so on the CPU no layout needs working out."""
    if call.job is None:
        return
    if not source.is_cpu:
        _cuda.launch_dense(call.plan, call.options, call.programs, source, mask, target, new_mask)
        return
    advise_huge_pages(target)
    if new_mask is not None:
        advise_huge_pages(new_mask)
    inputs = cells(source), None if mask is None else cells(mask), None, None
    results = cells(target), None if new_mask is None else cells(new_mask)
    if _on_pytorchs_threads(CPU.launch, call.job, call.options, inputs, results, 0) != NO_FAULT:
        _compute(call.plan, call.options, [source, mask, None, None], [target, new_mask])


def _launch_where(
    call: _Call, source: Tensor, where: Tensor, target: Tensor, new_mask: Tensor | None
) -> None:
    shape = call.plan.input_shape
    fits = where.dim() == len(shape) and all(
        n in (1, m) for n, m in zip(where.shape, shape, strict=True)
    )
    if not fits or where.dtype != torch.bool or where.device != source.device:
        raise ValueError(
            f"where is {where.dtype} of shape {tuple(where.shape)} on {where.device}, "
            f"but must be booleans that expand to {shape} on {source.device}"
        )
    if call.job is None:
        return
    options = call.options
    if options.operation.to_outputs:
        options = options._replace(missing=Missing(fill=0))
    inputs = [source, None, None, None, where.contiguous().expand(shape)]
    launch = _compute if source.is_cpu else _cuda.launch
    launch(call.plan, options, inputs, [target, new_mask])


def _compute(
    plan: Plan, options: Options, inputs: Sequence[Tensor | None], results: Sequence[Tensor | None]
) -> None:
    """The CPU's general way, which takes a broadcast `where`, and words a bad index."""
    arrays = [None if tensor is None else as_array(tensor) for tensor in inputs]
    outs = [None if tensor is None else as_array(tensor) for tensor in results]
    places = [None if out is None else Result(out.dtype, out) for out in outs]
    _on_pytorchs_threads(CPU.compute, plan, options, arrays, places)


def _on_pytorchs_threads(function: Callable[..., Any], *args: Any) -> Any:
    threads = _core.set_local_threads(torch.get_num_threads())
    try:
        return function(*args)
    finally:
        _core.set_local_threads(threads)
