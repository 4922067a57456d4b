"""What the operators compute on real tensors.

Every operator takes `size`, the lengths of its result's pooled axes, which are the last ones.
Its `window` is empty for adaptive pooling and unpooling. Otherwise it lists each axis's kernel,
then each stride, padding and dilation, and last `ceil_mode`.
A mask of uint8 holds tap numbers, and one of int32 or int64 indices.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._backends import backend_for
from .._backends.base import Result
from .._backends.cpu import CPU
from .._backends.dense import NO_FAULT
from .._spec import dtypes
from .._spec.operations import FORWARD_KERNELS, Kernel, Rule
from .._spec.options import average_rule
from .._spec.plan import Axis, Geometry, Plan, Shape
from .._spec.windows import adaptive, sliding
from ._tensors import advise_huge_pages, as_array, cells, empty, laid_out, numpy_dtype

_AVERAGES = (Kernel.AVERAGE, Kernel.AVERAGE_BACKWARD)


class _Call(NamedTuple):
    plan: Plan
    geometry: Geometry
    rule: Rule


def max_pool(x: Tensor, size: Sequence[int], window: Sequence[int], channels_last: bool) -> Tensor:
    call = _planned(Kernel.EXTREMUM, x.shape, x.dtype, None, (*size,), (*window,), channels_last)
    y = empty(x, size, x.dtype, channels_last)
    _launch(call, laid_out(x, channels_last), y, None)
    return y


def max_pool_with_mask(
    x: Tensor,
    size: Sequence[int],
    window: Sequence[int],
    channels_last: bool,
    mask_dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    call = _planned(
        Kernel.EXTREMUM, x.shape, x.dtype, mask_dtype, (*size,), (*window,), channels_last
    )
    y, mask = empty(x, size, x.dtype, channels_last), empty(x, size, mask_dtype, channels_last)
    advise_huge_pages(mask)
    _launch(call, laid_out(x, channels_last), y, mask)
    return y, mask


def linear(
    kernel: Kernel,
    unpooling: bool,
    values: Tensor,
    mask: Tensor | None,
    size: Sequence[int],
    window: Sequence[int],
    channels_last: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    """Any of the operators that are linear in `values`."""
    call = _planned(
        kernel,
        values.shape,
        values.dtype,
        None if mask is None else mask.dtype,
        (*size,),
        None if unpooling else (*window,),
        channels_last,
        count_include_pad,
        divisor,
    )
    if mask is not None:
        if mask.shape != call.plan.output_shape or mask.device != values.device:
            raise ValueError(
                f"indices has shape {tuple(mask.shape)} on {mask.device}, "
                f"but must have shape {call.plan.output_shape} on {values.device}"
            )
        mask = laid_out(mask, channels_last)
    result = empty(values, size, values.dtype, channels_last)
    _launch(call, laid_out(values, channels_last), result, mask)
    return result


@lru_cache(maxsize=1024)
def _planned(
    kernel: Kernel,
    shape: Shape,
    dtype: torch.dtype,
    mask_dtype: torch.dtype | None,
    size: Shape,
    window: Shape | None,
    channels_last: bool,
    count_include_pad: bool = False,
    divisor: int | None = None,
) -> _Call:
    """Check all that the kernels trust, once. Unpooling has None for a `window`."""
    rank = len(size)
    source, target = tuple(shape), (*shape[:-rank], *size)
    input_shape, output_shape = (source, target) if kernel in FORWARD_KERNELS else (target, source)
    plan = _plan(input_shape, output_shape[-rank:], window)
    if plan.output_shape != output_shape:
        raise ValueError(f"pooling {input_shape} gives {plan.output_shape}, not {output_shape}")
    element = numpy_dtype("input", dtype)
    if kernel in (*_AVERAGES, Kernel.ROUTE) and not dtypes.is_floating(element):
        raise TypeError(f"input has dtype {dtype}, but averages and gradients need a floating type")

    compact = mask_dtype == torch.uint8
    if mask_dtype is None:
        fits = kernel in (*_AVERAGES, Kernel.EXTREMUM)
    elif compact:
        fits = window is not None and dtypes.compact_mask(plan.taps) is dtypes.UINT8
    else:
        fits = mask_dtype == torch.int64 or (mask_dtype == torch.int32 and plan.cells <= 2**31)
    if not fits:
        raise TypeError(f"a mask of {mask_dtype} cannot index {input_shape} with these windows")
    rule = Rule(kernel, compact)
    if kernel in _AVERAGES:
        rule = average_rule(count_include_pad, divisor)._replace(kernel=kernel)
    order = (0, *range(2, len(shape)), 1) if channels_last else tuple(range(len(shape)))
    return _Call(plan, plan.geometry(order), rule)


def _plan(shape: Shape, size: Shape, window: Shape | None) -> Plan:
    rank = len(size)
    if min(shape[-rank:]) < 1:
        raise ValueError(f"the last {rank} axes of shape {shape} must not be empty")
    if window is None:
        axes = tuple(range(len(shape) - rank, len(shape)))
        return Plan(shape, axes, tuple(map(Axis, shape[-rank:], size)))
    if not window:
        return adaptive(size).plan(shape)
    kernel, stride, padding, dilation = (window[n * rank : (n + 1) * rank] for n in range(4))
    return sliding(kernel, stride, padding, dilation, bool(window[-1])).plan(shape)


def _launch(call: _Call, source: Tensor, target: Tensor, mask: Tensor | None) -> None:
    """The tensors are dense in the planned order, so on the CPU no layout needs working out."""
    if not target.numel():
        return
    if source.is_cpu:
        advise_huge_pages(target)
        arrays = cells(source), cells(target), None if mask is None else cells(mask)
        threads = _core.set_local_threads(torch.get_num_threads())
        try:
            if CPU.launch(call.geometry, call.rule, *arrays, None, None) == NO_FAULT:
                return
        finally:
            _core.set_local_threads(threads)
    _through_backend(call, source, target, mask)


def _through_backend(call: _Call, source: Tensor, target: Tensor, mask: Tensor | None) -> None:
    """The way to a CUDA device, and to the wording of a bad index."""
    values, out = as_array(source), as_array(target)
    indices = None if mask is None else as_array(mask)
    backend = backend_for(None, values, out, indices)

    def result(array: object) -> Result:
        view = backend.view_out("out", array)
        return Result(view.dtype, view)

    writes_mask = call.rule.kernel == Kernel.EXTREMUM
    backend.pool(
        call.plan,
        call.rule,
        backend.view("input", values),
        result(out),
        result(indices) if indices is not None and writes_mask else None,
        backend.view("indices", indices) if indices is not None and not writes_mask else None,
    )
