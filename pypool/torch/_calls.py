"""Turn PyTorch's arguments into calls of the operators, for any number of pooled axes.

``torch.compile`` traces this module, perhaps with symbolic sizes. That is why it counts windows
in Python; the kernels refuse a count that differs from their own.

A branch on a symbolic size would tie the graph to the example's side of it. So comparisons of sizes
are tested with ``is True`` or ``is False``: a symbolic one is neither, and is not asked for its
value. The kernels then check the real sizes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._core import TYPE_NAMES, largest_index
from .._spec.arguments import LARGEST_PARAMETER, flag, integer, is_sequence
from . import _operators
from ._modes import transforming

# As plain numbers, which torch.compile can trace. A byte's last value means "no winner".
_MOST_TAPS_IN_A_BYTE = largest_index(TYPE_NAMES.index("uint8"))
_MOST_CELLS_IN_INT32 = largest_index(TYPE_NAMES.index("int32")) + 1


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
        last_start = p - d * (k - 1) - 1  # of a window that fits, from the input's end
        if ceil_mode:  # rounds up, but starts no window past the input
            outputs = 1 - -(length + p + _smaller(last_start, -s)) // s
        else:
            outputs = 1 + (length + p + last_start) // s
        if (outputs < 1) is True:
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
        divisor_override = _integer("divisor_override", divisor_override, -(2**31))
    if (divisor_override == 0) is True:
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
        if (wanted < 1) is True or (abs(wanted - length) >= s) is True:
            raise ValueError(
                f"output_size {size} must be positive, and less than stride {strides} from {usual}"
            )
    return _operators.max_unpool(y, indices, size, [], _is_channels_last(rank, y), False, None)


def _pooled_lengths(rank: int, x: Tensor) -> Sequence[int]:
    if not isinstance(x, Tensor):
        raise TypeError(f"input must be a tensor, not {type(x).__name__}")
    lengths = x.shape[-rank:]
    if x.dim() not in (rank + 1, rank + 2) or (math.prod(lengths) == 0) is True:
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
    if type(value) is int:  # the usual case, quickly
        return [_integer(name, value, least)] * rank
    entries = value if is_sequence(value) else (value,)
    if len(entries) not in (1, rank):
        raise ValueError(f"{name} has {len(entries)} entries, but {rank}d pooling needs {rank}")
    return [_integer(name, n, least) for n in entries] * (rank // len(entries))


def _integer(name: str, value: Any, least: int) -> Any:
    # To torch.compile and strict export, the type of a symbolic size is int.
    whole = type(value) is int or isinstance(value, torch.SymInt)
    if whole and (value < least) is not True and (value > LARGEST_PARAMETER) is not True:
        return value
    return integer(name, value, least)


def _smaller(first: Any, second: Any) -> Any:
    if (first < second) is True:
        return first
    return second if (first < second) is False else torch.sym_min(first, second)


def _is_channels_last(rank: int, x: Tensor) -> bool:
    """As in PyTorch, a slice of a channels-last tensor counts too.

    A symbolic stride spans a whole axis, so it is taken for the larger. Either answer is safe.
    """
    if rank == 1 or x.dim() != rank + 2:
        return False
    channel = x.stride(1)
    return (channel > 0) is True and (channel < x.stride(-1)) is not False


def _mask_dtype(x: Tensor, size: list[int], window: list[int]) -> torch.dtype:
    """The smallest type that is sure to do."""
    lengths = x.shape[-len(size) :]
    kernels = window[: len(size)] or [
        (length + 2 * n - 2) // n  # no adaptive window is longer
        for length, n in zip(lengths, size, strict=True)
    ]
    if (math.prod(kernels) <= _MOST_TAPS_IN_A_BYTE) is True:
        return torch.uint8
    return torch.int32 if (math.prod(lengths) <= _MOST_CELLS_IN_INT32) is True else torch.int64
