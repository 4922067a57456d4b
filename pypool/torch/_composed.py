"""Pooling on PyTorch's own operators, with the paddings and the `where` that those lack.

Tracers get standard nodes. The arguments are those of pypool's operators, checked.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ._windows import unpacked

Maxima = Tensor | tuple[Tensor, Tensor]  # alone, or with their indices


def max_pool(
    x: Tensor, where: Tensor | None, size: list[int], window: list[int], return_indices: bool
) -> Maxima:
    """Pool `x` with the lowest value in its padding and missing cells.

    Pooling ones and zeros in the same way tells which windows have no cell.
    """
    lowest = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min

    def pool(cells: Tensor, absent: float, with_indices: bool = False) -> Tensor:
        if not window:
            return pytorch_function("adaptive_max_pool", len(size))(cells, size, with_indices)
        sliding = unpacked(len(size), window)
        padded = functional.pad(cells, _margins(x, size, window), value=absent)
        return pytorch_function("max_pool", len(size))(
            padded, sliding.kernels, sliding.strides, 0, sliding.dilations, False, with_indices
        )

    cells = x if where is None else x.masked_fill(~where, lowest)
    if where is None and not return_indices:
        return pool(cells, lowest)
    present = _presence(x, where, torch.float32)
    if not return_indices:
        return pool(cells, lowest).masked_fill(pool(present, 0) == 0, 0)
    y, indices = pool(cells, lowest, True)
    any_present, first_present = pool(present, 0, True)
    indices = torch.where(y == lowest, first_present, indices)  # an absent cell must not win a tie
    if window:
        indices = _without_margins(indices, x, size, window)
    empty = any_present == 0
    return y if where is None else y.masked_fill(empty, 0), indices.masked_fill(empty, -1)


def avg_pool(
    x: Tensor,
    where: Tensor | None,
    size: list[int],
    window: list[int],
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    """Divide each window's sum of present cells by their count, or by `divisor`."""
    exact = x.dtype == torch.int64  # as in PyTorch, whose averages of it truncate
    cells = x if where is None else x.masked_fill(~where, 0)
    cells = cells.float() if x.element_size() == 2 else cells
    present = _presence(x, where, cells.dtype)
    if not window:
        pool = pytorch_function("adaptive_avg_pool", len(size))
        total, count = pool(cells, size), pool(present, size)
        return (total / count.masked_fill(count == 0, 1)).to(x.dtype)

    rank, margins = len(size), _margins(x, size, window)
    kernels, strides, before, after, _ = unpacked(rank, window)
    taps = math.prod(kernels)

    def window_sums(values: Tensor, margins: list[int]) -> Tensor:
        padded = functional.pad(values, margins)
        if not exact:
            means = pytorch_function("avg_pool", len(size))(padded, kernels, strides)
            return means * taps
        for axis, kernel, stride in zip(range(-rank, 0), kernels, strides, strict=True):
            padded = padded.unfold(axis, kernel, stride).sum(-1)
        return padded

    total = window_sums(cells, margins)
    if count_include_pad:
        declared = [n for pair in zip(before[::-1], after[::-1], strict=True) for n in pair]
        present = functional.pad(present, declared, value=1)
        margins = [margin - pad for margin, pad in zip(margins, declared, strict=True)]
    counts = window_sums(present, margins).clamp(min=1) if divisor is None else divisor
    return torch.div(total, counts, rounding_mode="trunc" if exact else None).to(x.dtype)


def max_unpool(y: Tensor, indices: Tensor, size: list[int]) -> Tensor:
    carried = y.dim() - len(size)
    planes = y.new_zeros((*y.shape[:carried], 1 + math.prod(size)))  # cell 0 takes the index -1
    planes = planes.scatter(-1, indices.flatten(carried).long() + 1, y.flatten(carried))
    return planes[..., 1:].reshape(*y.shape[:carried], *size).contiguous()


def pytorch_function(name: str, rank: int) -> Callable[..., Tensor]:
    """The function of ``torch.nn.functional`` with that name and number of pooled axes."""
    function: Callable[..., Tensor] = getattr(functional, f"{name}{rank}d")
    return function


def _presence(x: Tensor, where: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Ones in the shape of `x`, with zeros at its missing cells."""
    ones = torch.ones_like(x, dtype=dtype)
    return ones if where is None else ones.masked_fill(~where, 0)


def _margins(x: Tensor, size: list[int], window: list[int]) -> list[int]:
    """What `functional.pad` must add or crop for the last window to end with its axis."""
    margins: list[int] = []
    axes = zip(x.shape[-len(size) :], size, *unpacked(len(size), window), strict=True)
    for length, outputs, kernel, stride, before, _, dilation in axes:
        end = (outputs - 1) * stride + dilation * (kernel - 1) + 1
        margins = [before, end - before - length, *margins]
    return margins


def _without_margins(indices: Tensor, x: Tensor, size: list[int], window: list[int]) -> Tensor:
    """Turn indices into the padded planes into indices into the planes of `x`."""
    margins, result, step = _margins(x, size, window), torch.zeros_like(indices), 1
    for axis in range(len(size)):  # from the last
        length, before = x.shape[-1 - axis], margins[2 * axis]
        padded = before + length + margins[2 * axis + 1]
        result = result + (indices % padded - before) * step
        indices, step = indices // padded, step * length
    return result
