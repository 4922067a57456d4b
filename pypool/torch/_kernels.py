"""What the operators compute on real tensors.

Every operator takes `size`, the lengths of its result's pooled axes, which are the last ones.
Its `window` is empty for adaptive pooling and unpooling. Otherwise it lists each axis's kernel,
then each stride, padding and dilation, and last `ceil_mode`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from .. import _core
from .._backends import backend_for
from .._dtypes import UINT8, compact_mask
from .._operands import checked_result
from .._operations import MaskMode, StoredMask, pool, transfer
from .._options import average_rule, extremum_rule
from .._plan import Axis, Plan, Shape
from .._rule import FORWARD_KERNELS, Kernel, Rule
from .._window import adaptive, sliding
from ._tensors import as_array, as_out, empty, laid_out, numpy_dtype

_MAXIMUM = extremum_rule(False, "propagate")
_MAXIMUM_WITH_TAPS = _MAXIMUM._replace(compact_mask=True)


@lru_cache(maxsize=1024)
def _pooling_plan(shape: Shape, size: Shape, window: Shape) -> Plan:
    rank = len(size)
    if not window:
        return adaptive(size).plan(shape)
    kernel, stride, padding, dilation = (window[n * rank : (n + 1) * rank] for n in range(4))
    return sliding(kernel, stride, padding, dilation, bool(window[-1])).plan(shape)


@lru_cache(maxsize=1024)
def _unpooling_plan(shape: Shape, size: Shape, window: Shape) -> Plan:
    axes = tuple(range(len(shape) - len(size), len(shape)))
    return Plan(shape, axes, tuple(map(Axis, shape[-len(size) :], size)))


@lru_cache(maxsize=256)
def _linear_rule(kernel: Kernel, count_include_pad: bool, divisor: int | None) -> Rule:
    if kernel in (Kernel.AVERAGE, Kernel.AVERAGE_BACKWARD):
        return average_rule(count_include_pad, divisor, kernel=kernel)
    return Rule(kernel)


def on_torch_threads(kernel: Callable[..., Any], *args: Any) -> Any:
    threads = _core.set_local_threads(torch.get_num_threads())
    try:
        return kernel(*args)
    finally:
        _core.set_local_threads(threads)


def max_pool(x: Tensor, size: Sequence[int], window: Sequence[int], channels_last: bool) -> Tensor:
    plan = _pooling_plan(tuple(x.shape), tuple(size), tuple(window))
    y = empty(x, size, x.dtype, channels_last)
    if y.numel():
        pool(as_array("input", laid_out(x, channels_last)), plan, _MAXIMUM, out=as_out(y))
    return y


def max_pool_with_mask(
    x: Tensor,
    size: Sequence[int],
    window: Sequence[int],
    channels_last: bool,
    mask_dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    """A mask of uint8 holds tap numbers, and one of any other type indices."""
    plan = _pooling_plan(tuple(x.shape), tuple(size), tuple(window))
    y, mask = empty(x, size, x.dtype, channels_last), empty(x, size, mask_dtype, channels_last)
    if not y.numel():
        return y, mask
    source = as_array("input", laid_out(x, channels_last))
    out, mask_out = as_out(y), as_out(mask)
    if mask_dtype != torch.uint8:
        index_dtype = numpy_dtype("mask", mask)
        pool(source, plan, _MAXIMUM, None, (out, mask_out), MaskMode.EXPOSED, index_dtype)
        return y, mask
    if compact_mask(plan.taps) is not UINT8:
        raise ValueError(f"a mask of uint8 cannot number the {plan.taps} taps of a window")
    # `pool` would allocate a stored mask itself, and PyTorch must own what autograd saves.
    backend = backend_for(None, source, out, mask_out)
    backend.pool(
        plan,
        _MAXIMUM_WITH_TAPS,
        backend.view("input", source),
        checked_result(backend, "out", out, plan.output_shape, numpy_dtype("input", x)),
        checked_result(backend, "mask", mask_out, plan.output_shape, UINT8),
    )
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
    shape, rank = tuple(values.shape), len(size)
    planner = _unpooling_plan if unpooling else _pooling_plan
    if kernel in FORWARD_KERNELS:
        plan = planner(shape, tuple(size), tuple(window))
    else:
        plan = planner((*shape[:-rank], *size), shape[-rank:], tuple(window))
    rule = _linear_rule(kernel, count_include_pad, divisor)
    result = empty(values, size, values.dtype, channels_last)
    if not result.numel():
        return result
    source = as_array("input", laid_out(values, channels_last))
    if kernel == Kernel.AVERAGE:
        pool(source, plan, rule, out=as_out(result))
        return result
    stored = None
    if mask is not None:
        indices = as_array("indices", laid_out(mask, channels_last))
        stored = StoredMask(indices, compact=mask.dtype == torch.uint8)
    transfer("input", source, plan, rule, out=as_out(result), mask=stored)
    return result
