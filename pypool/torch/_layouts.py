"""What an input's shape and strides decide about its call. Sizes are compared as in `_windows`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._core import prepared
from .._spec.plan import Shape
from .._spec.windows import Ints, Padding
from . import _windows

# As plain numbers, which torch.compile can trace. A byte's last value means "no winner".
_MOST_TAPS_IN_A_BYTE = torch.iinfo(torch.uint8).max
_MOST_CELLS_IN_INT32 = torch.iinfo(torch.int32).max + 1


class Pooling(NamedTuple):
    """The checked settings of an operator, for an input of one shape and one set of strides."""

    size: list[int]
    window: list[int]
    channels_last: bool  # whether the input is
    mask_dtype: torch.dtype  # the smallest that will do
    steps_over: bool = False  # whether all taps of a window that PyTorch accepts may miss the input


def pooling_of(
    form: Callable[..., Pooling], rank: int, x: Tensor, eager: bool, *arguments: object
) -> Pooling:
    """Apply `sliding` or `adaptive` to `x`. An eager call may find the result in the cache."""
    if eager:
        return prepared(form, rank, x.shape, x.stride(), *arguments)
    return form(rank, _windows.checked_tensor("input", x).shape, x.stride(), *arguments)


def sliding(
    rank: int,
    shape: Shape,
    strides: Shape,
    kernel: Ints,
    stride: Ints | None,
    padding: Padding,
    dilation: Ints,
    ceil_mode: bool,
) -> Pooling:
    size, window = _windows.sliding(rank, shape, kernel, stride, padding, dilation, ceil_mode)
    mask_dtype = _smallest_mask(shape[-rank:], _windows.unpacked(rank, window).kernels)
    misses = _may_step_over(rank, shape, window) and _windows.pytorch_has_padding(kernel, padding)
    return Pooling(size, window, is_channels_last(rank, shape, strides), mask_dtype, misses)


def adaptive(rank: int, shape: Shape, strides: Shape, output_size: _windows.OutputSize) -> Pooling:
    """It leaves the check of the shape to the caller, since a global average takes more shapes."""
    size, lengths = _windows.adaptive(rank, shape, output_size), shape[-rank:]
    mask_dtype = torch.uint8
    if (math.prod(size) == 0) is not True:  # then no window is longer than these
        kernels = [(length + 2 * n - 2) // n for length, n in zip(lengths, size, strict=False)]
        mask_dtype = _smallest_mask(lengths, kernels)
    return Pooling(size, [], is_channels_last(rank, shape, strides), mask_dtype)


def _may_step_over(rank: int, shape: Shape, window: list[int]) -> bool:
    """Whether all taps of a window may miss the input: PyTorch gives -inf, a kernel an error."""
    sliding = _windows.unpacked(rank, window)
    if max(sliding.dilations) == 1:
        return False
    axes = zip(shape[-rank:], sliding.before, sliding.dilations, strict=True)
    return any((pad > 0) is True and (dilation > length) is True for length, pad, dilation in axes)


def is_channels_last(rank: int, shape: Shape, strides: Shape) -> bool:
    """PyTorch's rule: the strides grow from the channels, through the pooled axes, to the batch.

    A symbolic stride spans a whole axis, so it is taken for the larger. Either answer is safe.
    """
    if len(strides) != rank + 2 or (strides[1] > 0) is not True:
        return False
    span = 0
    for axis in (1, *range(rank + 1, 1, -1)):
        if (strides[axis] < span) is True:
            return False
        span = strides[axis] * shape[axis]
    is_empty = (math.prod(shape) == 0) is True
    return not ((strides[0] < span) is True or (span == strides[1]) is True or is_empty)


def _smallest_mask(lengths: Sequence[int], kernels: Sequence[int]) -> torch.dtype:
    """The smallest type for a mask: a byte for the taps of a small window, or else indices."""
    if (math.prod(kernels) <= _MOST_TAPS_IN_A_BYTE) is True:
        return torch.uint8
    return torch.int32 if (math.prod(lengths) <= _MOST_CELLS_IN_INT32) is True else torch.int64
