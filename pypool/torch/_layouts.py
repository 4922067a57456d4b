"""What an input's shape and strides decide about its call. Sizes are compared as in `_windows`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from . import _windows

# As plain numbers, which torch.compile can trace. A byte's last value means "no winner".
_MOST_TAPS_IN_A_BYTE = torch.iinfo(torch.uint8).max
_MOST_CELLS_IN_INT32 = torch.iinfo(torch.int32).max + 1


def may_step_over(rank: int, x: Tensor, window: list[int]) -> bool:
    """Whether all taps of a window may miss the input: PyTorch gives -inf, a kernel an error."""
    sliding = _windows.unpacked(rank, window)
    if max(sliding.dilations) == 1:
        return False
    axes = zip(x.shape[-rank:], sliding.before, sliding.dilations, strict=True)
    return any((pad > 0) is True and (dilation > length) is True for length, pad, dilation in axes)


def is_channels_last(rank: int, x: Tensor) -> bool:
    """PyTorch's rule: the strides grow from the channels, through the pooled axes, to the batch.

    A symbolic stride spans a whole axis, so it is taken for the larger. Either answer is safe.
    """
    strides = x.stride()
    if len(strides) != rank + 2 or (strides[1] > 0) is not True:
        return False
    shape, span = x.shape, 0
    for axis in (1, *range(rank + 1, 1, -1)):
        if (strides[axis] < span) is True:
            return False
        span = strides[axis] * shape[axis]
    return not (
        (strides[0] < span) is True or (span == strides[1]) is True or (x.numel() == 0) is True
    )


def smallest_mask(x: Tensor, size: Sequence[int], window: Sequence[int]) -> torch.dtype:
    """The smallest type for a mask: a byte for the taps of a small window, or else indices."""
    lengths = x.shape[-len(size) :]
    if window:
        kernels = _windows.unpacked(len(size), window).kernels
    else:  # no adaptive window is longer than these
        kernels = [(length + 2 * n - 2) // n for length, n in zip(lengths, size, strict=True)]
    if (math.prod(kernels) <= _MOST_TAPS_IN_A_BYTE) is True:
        return torch.uint8
    return torch.int32 if (math.prod(lengths) <= _MOST_CELLS_IN_INT32) is True else torch.int64
