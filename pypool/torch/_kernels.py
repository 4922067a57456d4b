"""What the operators compute on real tensors.

`_windows` describes `size` and `window`. A mask of uint8 holds the number of each winner's tap
within its window, and a mask of int32 or int64 holds its index within the plane. The operators that
average take `where` as their mask.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._backends.base import present
from .._backends.cpu import CPU
from .._backends.faults import NO_FAULT
from .._core import ByRole
from .._spec import dtypes
from .._spec.operations import Missing, Operation, Options
from .._spec.options import average_options
from .._spec.plan import Axis, Plan, Shape
from .._spec.planning import EXPOSED, STORED, Job, mask_type
from .._spec.windows import adaptive, sliding
from . import _cuda
from ._tensors import (
    advise_huge_pages,
    as_array,
    cells,
    empty,
    laid_out,
    numpy_dtype,
    on_pytorchs_threads,
)
from ._windows import has_ceil_mode, unpacked

_EXTREMUM = Operation.EXTREMUM
_AVERAGING = (Operation.AVERAGE, Operation.AVERAGE_BACKWARD)


class _Call(NamedTuple):
    """What is worked out once for all calls with the same shape, types and settings."""

    plan: Plan
    job: Job
    cpu_kernel: _core.PreparedJob | None  # None if the result is empty
    cuda_programs: _cuda.Programs


def max_pool(x: Tensor, size: Sequence[int], window: Sequence[int], channels_last: bool) -> Tensor:
    call = _prepared(_EXTREMUM, x, None, size, window, channels_last)
    y = empty(x, size, x.dtype, channels_last)
    _launch(call, ByRole(laid_out(x, channels_last), y))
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
        _launch(call, ByRole(laid_out(x, channels_last), y, mask))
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
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    """Compute any of the operators that are linear in `values`, into a new tensor."""
    averaging = count_include_pad, divisor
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
    _launch(call, ByRole(laid_out(values, channels_last), result, mask))
    return result


def _prepared(
    operation: Operation,
    values: Tensor,
    mask: torch.dtype | None,
    size: Sequence[int],
    window: Sequence[int] | None,
    channels_last: bool,
    count_include_pad: bool = False,
    divisor: int | None = None,
) -> _Call:
    """The result of `_prepare`, from the cache."""
    dtype = numpy_dtype("input", values.dtype)
    mask_dtype = None if mask is None else numpy_dtype("mask", mask)
    settings = size, window, channels_last, count_include_pad, divisor
    return _core.prepared(_prepare, operation, values.shape, dtype, mask_dtype, *settings)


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
    """Check all that the kernels trust, and plan the call. Unpooling has None for `window`."""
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
    if not _mask_fits(operation, plan, mask_dtype, unpooling=window is None):
        name = mask_dtype and f"torch.{mask_dtype}"
        raise TypeError(f"a mask of {name} cannot index {input_shape} with these windows")
    options = Options(operation, compact)
    if operation in _AVERAGING:
        options = average_options(count_include_pad, divisor)._replace(operation=operation)
    order = (0, *range(2, len(shape)), 1) if channels_last else tuple(range(len(shape)))
    results = ByRole(target=dtype, mask=mask_dtype if operation.writes_mask else None)
    kernel = None
    if 0 not in target:
        types = ByRole(dtype, dtype, mask_dtype)
        kernel = CPU.dense_kernel(plan.geometry(order), options, types, ByRole())
    return _Call(plan, Job(plan, options, results), kernel, {})


def _mask_fits(
    operation: Operation, plan: Plan, dtype: dtypes.DType | None, unpooling: bool
) -> bool:
    """Whether the operation can work with a mask of this type, or without one if it is None."""
    if dtype is None:
        return not operation.reads_mask
    if dtype == dtypes.UINT8:
        return not unpooling and mask_type(plan, STORED) == dtypes.UINT8
    return dtype in (dtypes.INT64, mask_type(plan, EXPOSED))


def _plan(shape: Shape, size: Shape, window: Sequence[int] | None) -> Plan:
    """The plan for pooling the last axes of `shape` to `size`."""
    rank = len(size)
    if min(shape[-rank:]) < 1:
        raise ValueError(f"the last {rank} axes of shape {shape} must not be empty")
    if window is None:
        axes = tuple(range(len(shape) - rank, len(shape)))
        return Plan(shape, axes, tuple(map(Axis, shape[-rank:], size)))
    if not window:
        return adaptive(size).plan(shape)
    kernel, stride, before, after, dilation = unpacked(rank, window)
    padding = list(zip(before, after, strict=True))
    return sliding(kernel, stride, padding, dilation, has_ceil_mode(window)).plan(shape)


def _launch(call: _Call, tensors: ByRole[Tensor]) -> None:
    """Run the kernel on tensors that are dense in the planned memory format."""
    source, target = present(tensors.source), present(tensors.target)
    if call.cpu_kernel is None:
        return
    if not source.is_cpu:
        _cuda.launch_dense(call.job, call.cuda_programs, tensors)
        return
    advise_huge_pages(target)
    if call.job.results.mask is not None:
        advise_huge_pages(present(tensors.mask))
    with on_pytorchs_threads():
        fault = call.cpu_kernel.run(tensors.map(cells))
    if fault != NO_FAULT:  # the general route finds the bad index again, and raises the error
        _compute(call.job, tensors)


def _launch_where(
    call: _Call, source: Tensor, where: Tensor, target: Tensor, new_mask: Tensor | None
) -> None:
    """As `_launch`, leaving out the cells at which `where` is false. An empty window gives 0."""
    shape = call.plan.input_shape
    fits = where.dim() == len(shape) and all(
        n in (1, m) for n, m in zip(where.shape, shape, strict=True)
    )
    if not fits or where.dtype != torch.bool or where.device != source.device:
        raise ValueError(
            f"where is {where.dtype} of shape {tuple(where.shape)} on {where.device}, "
            f"but must be booleans that expand to {shape} on {source.device}"
        )
    if call.cpu_kernel is None:
        return
    job = call.job
    if job.options.operation.to_outputs:
        job = job._replace(options=job.options._replace(missing=Missing(fill=0)))
    launch = _compute if source.is_cpu else _cuda.launch
    launch(job, ByRole(source, target, new_mask, where=where.contiguous().expand(shape)))


def _compute(job: Job, tensors: ByRole[Tensor]) -> None:
    """The CPU's general route. It takes a broadcast `where`, and raises for a bad index."""
    with on_pytorchs_threads():
        CPU.compute(job, tensors.map(as_array))
