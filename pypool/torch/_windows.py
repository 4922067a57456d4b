"""Turn PyTorch's window arguments into the operators' `size` and `window`.

`size` holds the lengths of the result's pooled axes, which are the last ones. `window` is empty for
adaptive pooling and unpooling. Otherwise it lists each axis's kernel, then each stride, padding and
dilation, then each padding at the end if that may differ, and last `ceil_mode`.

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

from .._spec.arguments import LARGEST_PARAMETER, choice, flag, integer, is_sequence

_NAMED_PADDINGS = ("valid", "same", "same_lower", "causal")


def sliding(
    rank: int, x: Tensor, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> tuple[list[int], list[int]]:
    lengths = pooled_lengths(rank, x)
    kernels, strides = _kernels_and_strides(rank, kernel, stride)
    dilations = per_axis("dilation", dilation, rank, 1)
    ceil_mode = flag("ceil_mode", ceil_mode)
    if isinstance(padding, str):
        name, ceil_mode = choice("padding", padding, _NAMED_PADDINGS), False
        axes = zip(lengths, kernels, strides, dilations, strict=True)
        pairs = [_named_padding(name, length, d * (k - 1), s) for length, k, s, d in axes]
        before, after = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    else:
        before, after = _paddings(rank, padding)
    size = []
    axes = zip(lengths, kernels, strides, before, after or before, dilations, strict=True)
    for length, k, s, p, q, d in axes:
        last_start = q - d * (k - 1) - 1  # of a window that fits, from the input's end
        if ceil_mode:  # rounds up, but starts no window past the input
            outputs = 1 + _divided_up(length + p + _smaller(last_start, -s), s)
        else:
            outputs = 1 + (length + p + last_start) // s
        if (outputs < 1) is True:
            raise ValueError(
                f"input of shape {tuple(x.shape)} has no output for kernel_size {kernels}, "
                f"stride {strides}, padding {padding!r} and dilation {dilations}"
            )
        size.append(outputs)
    return size, [*kernels, *strides, *before, *dilations, *after, int(ceil_mode)]


def parts(rank: int, window: Sequence[int]) -> list[Sequence[int]]:
    """The kernels, strides, paddings before and after, and dilations."""
    kernels, strides, before, dilations = [window[n * rank : (n + 1) * rank] for n in range(4)]
    return [kernels, strides, before, window[4 * rank : -1] or before, dilations]


def adaptive(rank: int, x: Tensor, output_size: Any) -> list[int]:
    """An entry of None keeps that axis's length."""
    lengths = x.shape[-rank:]
    if output_size is None:
        output_size = lengths
    elif is_sequence(output_size) and len(output_size) == len(lengths):
        pairs = zip(output_size, lengths, strict=True)
        output_size = [length if wanted is None else wanted for wanted, length in pairs]
    return per_axis("output_size", output_size, rank, 0)


def unpooled(
    rank: int, y: Tensor, kernel: Any, stride: Any, padding: Any, output_size: Any
) -> list[int]:
    lengths = pooled_lengths(rank, y)
    kernels, strides = _kernels_and_strides(rank, kernel, stride)
    if isinstance(padding, str) and choice("padding", padding, _NAMED_PADDINGS) != "valid":
        usual = [length * s for length, s in zip(lengths, strides, strict=True)]
    else:
        before, after = _paddings(rank, 0 if isinstance(padding, str) else padding)
        axes = zip(lengths, kernels, strides, before, after or before, strict=True)
        usual = [(length - 1) * s + k - p - q for length, k, s, p, q in axes]
    size = usual
    if output_size is not None:
        whole_shape = is_sequence(output_size) and len(output_size) == rank + 2
        size = per_axis("output_size", output_size[2:] if whole_shape else output_size, rank, 0)
    for wanted, length, s in zip(size, usual, strides, strict=True):
        if (wanted < 0) is True or (abs(wanted - length) >= s) is True:
            raise ValueError(
                f"output_size {size} must not be negative, nor a stride {strides} from {usual}"
            )
    return size


def pooled_lengths(rank: int, x: Tensor) -> Sequence[int]:
    lengths = checked_tensor("input", x).shape[-rank:]
    if x.dim() not in (rank + 1, rank + 2) or (math.prod(lengths) == 0) is True:
        raise ValueError(
            f"input has shape {tuple(x.shape)}, but {rank}d pooling needs {rank + 1} or "
            f"{rank + 2} dimensions, of which the last {rank} are not empty"
        )
    return lengths


def pytorch_has_padding(kernel: Any, padding: Any) -> bool:
    """Whether PyTorch has this padding: the same on both sides, and at most half the kernel."""
    if type(padding) is int and (padding == 0 or type(kernel) is int):
        return padding == 0 or (2 * padding > kernel) is not True
    if isinstance(padding, str):
        return False
    pads = list(padding) if isinstance(padding, (tuple, list)) else [padding]
    kernels = list(kernel) if isinstance(kernel, (tuple, list)) and kernel else [kernel]
    pads = pads * len(kernels) if len(pads) == 1 else pads
    for axis, p in enumerate(pads):
        k = kernels[axis % len(kernels)]
        if isinstance(p, (tuple, list)) or (type(p) is type(k) is int and (2 * p > k) is True):
            return False
    return True


def _kernels_and_strides(rank: int, kernel: Any, stride: Any) -> tuple[list[int], list[int]]:
    kernels = per_axis("kernel_size", kernel, rank, 1)
    unset = stride is None or (isinstance(stride, (tuple, list)) and not stride)
    return kernels, kernels if unset else per_axis("stride", stride, rank, 1)


def _paddings(rank: int, padding: Any) -> tuple[list[int], list[int]]:
    """Before and after each axis. The second is empty if no entry is a pair."""
    if not isinstance(padding, (tuple, list)) or not any(is_sequence(p) for p in padding):
        return per_axis("padding", padding, rank, 0), []
    pairs = [entry if is_sequence(entry) else (entry, entry) for entry in padding]
    for pair in pairs:
        if len(pair) != 2:
            raise ValueError(f"padding entry {pair} must be an integer or a (before, after) pair")
    before, after = [
        per_axis("padding", [pair[side] for pair in pairs], rank, 0) for side in (0, 1)
    ]
    return before, after


def _named_padding(name: str, length: int, reach: int, stride: int) -> tuple[int, int]:
    """`reach` is the distance from a window's first tap to its last."""
    if name in ("valid", "causal"):
        return reach if name == "causal" else 0, 0
    total = reach if (stride == 1) is True else reach - (length - 1) % stride
    if (stride - 1 <= reach) is not True:
        total = (total + abs(total)) // 2  # at least 0, in a way that every tracer follows
    half = total // 2
    return (half, total - half) if name == "same" else (total - half, half)


def checked_tensor(name: str, value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
    return value


def per_axis(name: str, value: Any, rank: int, least: int) -> list[int]:
    if type(value) is int:  # the usual case, quickly
        return [checked_integer(name, value, least)] * rank
    entries = value if is_sequence(value) else (value,)
    if len(entries) not in (1, rank):
        raise ValueError(f"{name} has {len(entries)} entries, but {rank}d pooling needs {rank}")
    return [checked_integer(name, n, least) for n in entries] * (rank // len(entries))


def checked_integer(name: str, value: Any, least: int, most: int = LARGEST_PARAMETER) -> Any:
    # To torch.compile and strict export, the type of a symbolic size is int.
    is_whole = type(value) is int or isinstance(value, torch.SymInt)
    if is_whole and (value < least) is not True and (value > most) is not True:
        return value
    return integer(name, value, least, most)


def _divided_up(length: Any, stride: int) -> Any:
    if isinstance(length, Tensor):  # TorchScript's tracer, whose ONNX export rounds towards zero
        return (length + stride - 1) // stride
    return -(-length // stride)  # which a symbolic stride cancels out of


def _smaller(first: Any, second: Any) -> Any:
    if (first < second) is True:
        return first
    return second if (first < second) is False else torch.sym_min(first, second)
