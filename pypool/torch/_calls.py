"""Turn PyTorch's arguments into calls of the operators, for any number of pooled axes.

``torch.compile`` traces this module, perhaps with symbolic sizes. That is why it counts windows
in Python; the kernels refuse a count that differs from their own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arguments import LARGEST_PARAMETER, flag, integer, is_sequence
from . import _operators
from ._modes import transforming

_MOST_TAPS_IN_A_BYTE = 255


def sliding(
    rank: int, x: Tensor, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> tuple[list[int], list[int]]:
    """The operators' `size` and `window`."""
    lengths = _pooled_lengths(rank, x)
    kernels, strides, pads = _window(rank, kernel, stride, padding)
    dilations = _each("dilation", dilation, rank, 1)
    ceil_mode = flag("ceil_mode", ceil_mode)
    size = []
    for length, k, s, p, d in zip(lengths, kernels, strides, pads, dilations, strict=True):
        outputs = (length + 2 * p - d * (k - 1) - 1 + (s - 1 if ceil_mode else 0)) // s + 1
        if ceil_mode and (outputs - 1) * s >= length + p:
            outputs -= 1
        if outputs < 1:
            raise ValueError(
                f"input of shape {tuple(x.shape)} has no output for kernel_size {kernels}, "
                f"stride {strides}, padding {pads} and dilation {dilations}"
            )
        size.append(outputs)
    return size, [*kernels, *strides, *pads, *dilations, int(ceil_mode)]


def adaptive(rank: int, x: Tensor, output_size: Any) -> tuple[list[int], list[int]]:
    """Like `sliding`. An entry of None keeps that axis's length."""
    lengths = _pooled_lengths(rank, x)
    if output_size is None:
        output_size = lengths
    elif is_sequence(output_size) and len(output_size) == rank:
        pairs = zip(output_size, lengths, strict=True)
        output_size = [length if wanted is None else wanted for wanted, length in pairs]
    return _each("output_size", output_size, rank, 1), []


def max_pool(x: Tensor, size: list[int], window: list[int], return_indices: bool) -> Any:
    arguments = (x, size, window, _is_channels_last(len(size), x))
    if flag("return_indices", return_indices):
        return _operators.max_pool_with_mask(*arguments, torch.int64)
    if (x.requires_grad and torch.is_grad_enabled()) or transforming():
        return _operators.max_pool_with_mask(*arguments, _mask_dtype(x, size, window))[0]
    return _operators.max_pool(*arguments)


def avg_pool(
    x: Tensor,
    size: list[int],
    window: list[int],
    count_include_pad: bool = False,
    divisor_override: int | None = None,
) -> Tensor:
    if divisor_override is not None:
        divisor_override = integer("divisor_override", divisor_override, -(2**31))
    if divisor_override == 0:
        raise ValueError("divisor_override must not be 0")
    counted = flag("count_include_pad", count_include_pad)
    channels_last = _is_channels_last(len(size), x)
    return _operators.avg_pool(x, None, size, window, channels_last, counted, divisor_override)


def max_unpool(
    rank: int, y: Tensor, indices: Tensor, kernel: Any, stride: Any, padding: Any, output_size: Any
) -> Tensor:
    lengths = _pooled_lengths(rank, y)
    if not isinstance(indices, Tensor) or indices.dtype not in (torch.int32, torch.int64):
        found = getattr(indices, "dtype", type(indices).__name__)
        raise TypeError(f"indices must be a tensor of int64 or int32, not {found}")
    kernels, strides, pads = _window(rank, kernel, stride, padding)
    per_axis = zip(lengths, kernels, strides, pads, strict=True)
    size = usual = [(length - 1) * s + k - 2 * p for length, k, s, p in per_axis]
    if output_size is not None:
        whole_shape = is_sequence(output_size) and len(output_size) == rank + 2
        size = _each("output_size", output_size[2:] if whole_shape else output_size, rank, 1)
    for wanted, length, s in zip(size, usual, strides, strict=True):
        if wanted < 1 or not length - s < wanted < length + s:
            raise ValueError(
                f"output_size {size} must be positive, and less than stride {strides} from {usual}"
            )
    return _operators.max_unpool(y, indices, size, [], _is_channels_last(rank, y), False, None)


def _pooled_lengths(rank: int, x: Tensor) -> Sequence[int]:
    if not isinstance(x, Tensor):
        raise TypeError(f"input must be a tensor, not {type(x).__name__}")
    lengths = x.shape[-rank:]
    if x.dim() not in (rank + 1, rank + 2) or 0 in lengths:
        raise ValueError(
            f"input has shape {tuple(x.shape)}, but {rank}d pooling needs {rank + 1} or "
            f"{rank + 2} dimensions, of which the last {rank} are not empty"
        )
    return lengths


def _window(rank: int, kernel: Any, stride: Any, padding: Any) -> list[list[int]]:
    kernels = _each("kernel_size", kernel, rank, 1)
    unset = stride is None or (isinstance(stride, (tuple, list)) and not stride)
    strides = kernels if unset else _each("stride", stride, rank, 1)
    return [kernels, strides, _each("padding", padding, rank, 0)]


def _each(name: str, value: Any, rank: int, least: int) -> list[int]:
    if type(value) is int and least <= value <= LARGEST_PARAMETER:  # the usual case, quickly
        return [value] * rank
    entries = value if is_sequence(value) else (value,)
    if len(entries) not in (1, rank):
        raise ValueError(f"{name} has {len(entries)} entries, but {rank}d pooling needs {rank}")
    checked = [n if isinstance(n, torch.SymInt) else integer(name, n, least) for n in entries]
    return checked * (rank // len(checked))  # type: ignore[return-value]


def _is_channels_last(rank: int, x: Tensor) -> bool:
    """As in PyTorch, a slice of a channels-last tensor counts too."""
    # A branch turns a symbolic comparison into a bool; PyTorch 2.6 cannot trace bool() of one.
    if rank > 1 and x.dim() == rank + 2 and 0 < x.stride(1) < x.stride(-1):  # noqa: SIM103
        return True
    return False


def _mask_dtype(x: Tensor, size: list[int], window: list[int]) -> torch.dtype:
    lengths = x.shape[-len(size) :]
    kernels = window[: len(size)] or [
        (length + 2 * n - 2) // n  # no adaptive window is longer
        for length, n in zip(lengths, size, strict=True)
    ]
    if math.prod(kernels) <= _MOST_TAPS_IN_A_BYTE:
        return torch.uint8
    return torch.int32 if math.prod(lengths) <= 2**31 else torch.int64
