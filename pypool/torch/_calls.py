"""The functions for any number of pooled axes: check the arguments, and choose the operator.

Each function has up to four routes. It calls PyTorch's own function where pypool's operators cannot
run, records a node for ``torch.fx``, composes PyTorch's operators where that function lacks an
option, or calls pypool's operator. Each result has the memory format that PyTorch's would have.

Sizes may be symbolic, so they are compared as in `_windows`.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor
from torch.fx import Proxy

from .._spec.arguments import flag, real
from .._spec.windows import Ints, Padding
from . import _composed, _layouts, _operators, _windows
from ._composed import Maxima, pytorch_function
from ._layouts import Pooling, is_channels_last, pooling_of
from ._modes import is_eager, is_transformed, needs_gradient, needs_pytorchs_operators
from ._tensors import empty
from ._windows import OutputSize


def max_pool(
    rank: int,
    x: Tensor,
    kernel: Ints,
    stride: Ints | None,
    padding: Padding,
    dilation: Ints,
    ceil_mode: bool,
    return_indices: bool,
    where: Tensor | None,
) -> Maxima:
    eager, window = is_eager(x), (kernel, stride, padding, dilation, ceil_mode)
    on_pytorch = not eager and needs_pytorchs_operators(x)
    if on_pytorch:
        if where is None and _windows.pytorch_has_padding(kernel, padding):
            return pytorch_function("max_pool", rank)(x, *window, return_indices)
        if isinstance(x, Proxy):
            return _fx_node(f"max_pool{rank}d", x, *window, return_indices, where=where)
    where, return_indices = _aligned(where, x), flag("return_indices", return_indices)
    if on_pytorch:
        settings = _windows.sliding(rank, x.shape, *window)
        return _composed.max_pool(x, where, *settings, return_indices)
    pooling = pooling_of(_layouts.sliding, rank, x, eager, *window)
    if rank == 3 and x.dim() == 4 and _is_one_channels_last_volume(x):
        batch = _max_pool(x[None], _aligned(where, x[None]), pooling, True, return_indices, eager)
        if isinstance(batch, Tensor):
            return batch[0]
        y, indices = batch
        return y[0], indices[0]
    # For this case PyTorch has a loop of its own, whose result is always contiguous.
    contiguous = rank == 1 and x.is_cpu and not (return_indices or needs_gradient(x))
    channels_last = pooling.channels_last and not contiguous
    return _max_pool(x, where, pooling, channels_last, return_indices, eager)


def adaptive_max_pool(
    rank: int, x: Tensor, output_size: OutputSize, return_indices: bool, where: Tensor | None
) -> Maxima:
    eager = is_eager(x)
    on_pytorch = not eager and needs_pytorchs_operators(x)
    if on_pytorch and isinstance(x, Proxy) and where is not None:
        return _fx_node(f"adaptive_max_pool{rank}d", x, output_size, return_indices, where=where)
    if on_pytorch and where is None:
        return pytorch_function("adaptive_max_pool", rank)(x, output_size, return_indices)
    _windows.pooled_lengths(rank, _windows.checked_tensor("input", x).shape)
    pooling = None if on_pytorch else pooling_of(_layouts.adaptive, rank, x, eager, output_size)
    size = pooling.size if pooling else _windows.adaptive(rank, x.shape, output_size)
    where, return_indices = _aligned(where, x), flag("return_indices", return_indices)
    if (math.prod(size) == 0) is True:
        return pytorch_function("adaptive_max_pool", rank)(x, size, return_indices)
    if pooling is None:
        return _composed.max_pool(x, where, size, [], return_indices)
    return _max_pool(x, where, pooling, rank < 3 and pooling.channels_last, return_indices, eager)


def _max_pool(
    x: Tensor,
    where: Tensor | None,
    pooling: Pooling,
    channels_last: bool,
    return_indices: bool,
    eager: bool,
) -> Maxima:
    """Call the cheapest operator that will do: with no mask, a small one, or the indices."""
    settings = pooling.size, pooling.window, channels_last
    if pooling.steps_over:
        return _stepping_over(x, where, *settings, return_indices)
    needs_mask = return_indices or needs_gradient(x) or (not eager and is_transformed(x))
    if where is None and not needs_mask:
        return _operators.max_pool(x, *settings, eager=eager)
    mask_dtype = torch.int64 if return_indices else pooling.mask_dtype
    if where is None:
        y, mask = _operators.max_pool_with_mask(x, *settings, mask_dtype, eager=eager)
    else:
        y, mask = _operators.max_pool_where(x, where, *settings, mask_dtype, eager=eager)
    return (y, mask) if return_indices else y


def _stepping_over(
    x: Tensor,
    where: Tensor | None,
    size: list[int],
    window: list[int],
    channels_last: bool,
    return_indices: bool,
) -> Maxima:
    """Max pooling where a dilated window may miss the input, which pypool's kernels refuse.

    Such a window gets the index -1. PyTorch's own function would name a cell outside the window,
    or even outside the input.
    """
    # Contiguous, since PyTorch's channels-last loop refuses large volumes of narrow integers.
    pair = _composed.max_pool(x.contiguous(), where, size, window, True)
    y, indices = [empty(x, size, each.dtype, channels_last).copy_(each) for each in pair]
    return (y, indices) if return_indices else y


def avg_pool(
    rank: int,
    x: Tensor,
    kernel: Ints,
    stride: Ints | None,
    padding: Padding,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
    where: Tensor | None,
) -> Tensor:
    eager = is_eager(x)
    on_pytorch = not eager and needs_pytorchs_operators(x)
    on_pytorch = on_pytorch or _windows.checked_tensor("input", x).dtype == torch.int64
    if on_pytorch:
        arguments = x, kernel, [] if stride is None else stride, padding, ceil_mode
        counting = (count_include_pad,) if rank == 1 else (count_include_pad, divisor)
        if where is None and _windows.pytorch_has_padding(kernel, padding):
            return pytorch_function("avg_pool", rank)(*arguments, *counting)
        if isinstance(x, Proxy):
            return _fx_node(f"avg_pool{rank}d", *arguments, *counting, where=where)
    if divisor is not None:
        divisor = _windows.checked_integer("divisor_override", divisor, -(2**63), 2**63 - 1)
    if (divisor == 0) is True:
        raise ValueError("divisor_override must not be 0")
    where, counted = _aligned(where, x), flag("count_include_pad", count_include_pad)
    window = kernel, stride, padding, 1, ceil_mode
    if on_pytorch:
        settings = _windows.sliding(rank, x.shape, *window)
        return _composed.avg_pool(x, where, *settings, counted, divisor)
    pooling = pooling_of(_layouts.sliding, rank, x, eager, *window)
    channels_last = rank < 3 and pooling.channels_last
    return _operators.avg_pool(
        x, where, pooling.size, pooling.window, channels_last, counted, divisor, eager=eager
    )


def adaptive_avg_pool(
    rank: int, x: Tensor, output_size: OutputSize, where: Tensor | None
) -> Tensor:
    eager = is_eager(x)
    on_pytorch = not eager and needs_pytorchs_operators(x)
    if on_pytorch and isinstance(x, Proxy) and where is not None:
        return _fx_node(f"adaptive_avg_pool{rank}d", x, output_size, where=where)
    if on_pytorch and where is None:
        return pytorch_function("adaptive_avg_pool", rank)(x, output_size)
    pooling = None if on_pytorch else pooling_of(_layouts.adaptive, rank, x, eager, output_size)
    size = pooling.size if pooling else _windows.adaptive(rank, x.shape, output_size)
    outputs = math.prod(size)
    is_mean = (outputs == 1) is True and x.dim() >= max(rank, 2)
    if is_mean and where is None and _has_only_a_mean(rank, x):
        return pytorch_function("adaptive_avg_pool", rank)(x, 1)
    if (outputs == 0) is True or (not x.is_floating_point() and (x.numel() == 0) is True):
        return pytorch_function("adaptive_avg_pool", rank)(x, size)
    _windows.pooled_lengths(rank, x.shape)
    where = _aligned(where, x)
    if pooling is None:
        return _composed.avg_pool(x, where, size, [], False, None)
    channels_last = (rank < 3 or is_mean) and pooling.channels_last
    return _operators.avg_pool(x, where, size, [], channels_last, False, None, eager=eager)


def lp_pool(
    rank: int,
    x: Tensor,
    p: float | Tensor,
    kernel: Ints,
    stride: Ints | None,
    ceil_mode: bool,
    padding: Padding,
    where: Tensor | None,
) -> Tensor:
    """The root of the windows' mean powers, each times the kernel's size.

    That is PyTorch's definition. It takes no magnitudes, and scales up a window that overhangs.
    """
    if needs_pytorchs_operators(x):
        if where is None and type(padding) is int and padding == 0:
            return pytorch_function("lp_pool", rank)(x, p, kernel, stride, ceil_mode)
        if isinstance(x, Proxy):
            arguments = x, p, kernel, stride, ceil_mode
            return _fx_node(f"lp_pool{rank}d", *arguments, padding=padding, where=where)
    where = _aligned(where, _windows.checked_tensor("input", x))
    if isinstance(p, float) and abs(p) == math.inf:
        cells = x.abs() if p > 0 else -x.abs()
        maxima = max_pool(rank, cells, kernel, stride, padding, 1, ceil_mode, False, where)
        largest = cast(Tensor, maxima)
        return largest if p > 0 else -largest
    if not isinstance(p, Tensor) and real("norm_type", p) == 0:
        raise ValueError("norm_type must not be 0")
    # Whatever a missing cell holds must reach neither the sum nor the gradient of p.
    powers = x.pow(p) if where is None else x.where(where, 1).pow(p).where(where, 0)
    means = avg_pool(rank, powers, kernel, stride, padding, ceil_mode, True, None, None)
    # The values stay as they are. This is how PyTorch cuts off the root's infinite slope at 0, and
    # other ways to do so give other gradients where a mean is NaN.
    means = means.sign() * means.abs().relu()
    return (means * math.prod(_windows.per_axis("kernel_size", kernel, rank, 1))).pow(1.0 / p)


def max_unpool(
    rank: int,
    y: Tensor,
    indices: Tensor,
    kernel: Ints,
    stride: Ints | None,
    padding: Padding,
    output_size: Sequence[int] | None,
) -> Tensor:
    eager = is_eager(y)
    on_pytorch = not eager and needs_pytorchs_operators(y)
    if on_pytorch:
        arguments = y, indices, kernel, stride, padding, output_size
        if _windows.pytorch_has_padding(kernel, padding):
            return pytorch_function("max_unpool", rank)(*arguments)
        if isinstance(y, Proxy):
            return _fx_node(f"max_unpool{rank}d", *arguments)
    size = _windows.unpooled(rank, y, kernel, stride, padding, output_size)
    if not isinstance(indices, Tensor) or indices.dtype not in (torch.int32, torch.int64):
        found = getattr(indices, "dtype", type(indices).__name__)
        raise TypeError(f"indices must be a tensor of int64 or int32, not {found}")
    if (math.prod(size) == 0) is True:
        return pytorch_function("max_unpool", rank)(y, indices, kernel, stride, padding, size)
    if on_pytorch:
        return _composed.max_unpool(y, indices, size)
    images = y if rank == 2 else y.unsqueeze(-1)
    channels_last = rank < 3 and is_channels_last(2, images.shape, images.stride())
    return _operators.max_unpool(y, indices, size, [], channels_last, False, None, eager=eager)


def _fx_node(name: str, x: Proxy, *args: object, **kwargs: object) -> Tensor:
    """Record a call of the public function `name`, since ``torch.fx`` knows no shapes."""
    function = getattr(sys.modules["pypool.torch"], name)
    node: Tensor = torch.overrides.handle_torch_function(function, (x,), x, *args, **kwargs)
    return node


def _aligned(where: Tensor | None, x: Tensor) -> Tensor | None:
    """Check `where` against `x`, and return it with as many axes as `x`."""
    if where is None:
        return None
    _windows.checked_tensor("input", x)
    mask = _windows.checked_tensor("where", where)
    if mask.dtype != torch.bool:
        raise TypeError(f"where must be a tensor of booleans, but has dtype {mask.dtype}")
    pairs = [(mask.size(axis), x.size(axis)) for axis in range(-min(mask.dim(), x.dim()), 0)]
    misfit = any((own != 1) is True and (own != length) is True for own, length in pairs)
    if misfit or mask.dim() > x.dim() or mask.device != x.device:
        raise ValueError(
            f"where has shape {tuple(mask.shape)} on {mask.device}, "
            f"but must broadcast to the input's {tuple(x.shape)} on {x.device}"
        )
    return mask[(None,) * (x.dim() - mask.dim())]


def _has_only_a_mean(rank: int, x: Tensor) -> bool:
    """Whether only ``Tensor.mean``, which PyTorch calls for a single output, can take `x`."""
    return x.dim() - rank not in (1, 2) or x.is_complex() or (x.numel() == 0) is True


def _is_one_channels_last_volume(x: Tensor) -> bool:
    """Whether `x` is (C, D, H, W) with C last in memory, an order that max_pool3d keeps."""
    return (x.stride(0) == 1) is True and x.movedim(0, -1).is_contiguous() and not x.is_contiguous()
