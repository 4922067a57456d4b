"""Turn PyTorch's window arguments into the operators' `size` and `window`.

`size` holds the lengths of the result's pooled axes, which are the last ones. `window` is a flat
list of integers, since an operator's schema takes no record. It is empty for adaptive pooling and
unpooling. Otherwise it lists each axis's kernel, then each stride, each padding before the axis and
each dilation, then each padding after the axis if those may differ, and last `ceil_mode`. Exported
programs hold these lists, so their order must not change.

``torch.compile`` traces this module, perhaps with symbolic sizes. That is why it counts windows
in Python; the kernels refuse a count that differs from their own.

A branch on a symbolic size would tie the graph to the example's side of it. So comparisons of sizes
are tested with ``is True`` or ``is False``: a symbolic one is neither, and is not asked for its
value. The kernels then check the real sizes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeGuard, cast

import torch
from torch import Tensor

from .._spec.arguments import LARGEST_PARAMETER, choice, flag, integer, is_sequence
from .._spec.plan import Shape
from .._spec.windows import Ints, Padding

OutputSize = int | Sequence[int | None] | None  # None keeps a length

_NAMED_PADDINGS = ("valid", "same", "same_lower", "causal")


class Window(NamedTuple):
    """The contents of a `window` list. Each sequence has one entry for each pooled axis."""

    kernels: Sequence[int]
    strides: Sequence[int]
    before: Sequence[int]
    after: Sequence[int]
    dilations: Sequence[int]


def unpacked(rank: int, window: Sequence[int]) -> Window:
    kernels, strides, before, dilations = [window[n * rank : (n + 1) * rank] for n in range(4)]
    return Window(kernels, strides, before, window[4 * rank : -1] or before, dilations)


def has_ceil_mode(window: Sequence[int]) -> bool:
    return bool(window[-1])


def sliding(
    rank: int,
    shape: Shape,
    kernel: Ints,
    stride: Ints | None,
    padding: Padding,
    dilation: Ints,
    ceil_mode: bool,
) -> tuple[list[int], list[int]]:
    """Check the arguments of a sliding window, and return `size` and `window`."""
    lengths = pooled_lengths(rank, shape)
    kernels, strides = _kernels_and_strides(rank, kernel, stride)
    dilations = per_axis("dilation", dilation, rank, 1)
    ceil_mode = flag("ceil_mode", ceil_mode)
    reaches = [step * (taps - 1) for taps, step in zip(kernels, dilations, strict=True)]
    if isinstance(padding, str):
        name, ceil_mode = choice("padding", padding, _NAMED_PADDINGS), False
        pairs = [_named_padding(name, lengths[n], reaches[n], strides[n]) for n in range(rank)]
        before, after = [first for first, _ in pairs], [last for _, last in pairs]
    else:
        before, after = _paddings(rank, padding)
    size = [
        _count_windows(
            lengths[n], reaches[n], strides[n], before[n], (after or before)[n], ceil_mode
        )
        for n in range(rank)
    ]
    if any((outputs < 1) is True for outputs in size):
        raise ValueError(
            f"input of shape {tuple(shape)} has no output for kernel_size {kernels}, "
            f"stride {strides}, padding {padding!r} and dilation {dilations}"
        )
    return size, [*kernels, *strides, *before, *dilations, *after, int(ceil_mode)]


def adaptive(rank: int, shape: Shape, output_size: OutputSize) -> list[int]:
    """The `size` of adaptive pooling. An entry of None keeps that axis's length."""
    lengths = shape[-rank:]
    if output_size is None:
        output_size = lengths
    elif _has_entries(output_size) and len(output_size) == len(lengths):
        pairs = zip(output_size, lengths, strict=True)
        output_size = [length if wanted is None else wanted for wanted, length in pairs]
    return per_axis("output_size", output_size, rank, 0)


def unpooled(
    rank: int,
    y: Tensor,
    kernel: Ints,
    stride: Ints | None,
    padding: Padding,
    output_size: Sequence[int] | None,
) -> list[int]:
    """The `size` of unpooling `y`: the usual one, or an `output_size` within a stride of that."""
    lengths = pooled_lengths(rank, checked_tensor("input", y).shape)
    kernels, strides = _kernels_and_strides(rank, kernel, stride)
    if isinstance(padding, str) and choice("padding", padding, _NAMED_PADDINGS) != "valid":
        usual = [lengths[n] * strides[n] for n in range(rank)]
    else:
        before, after = _paddings(rank, 0 if isinstance(padding, str) else padding)
        usual = [
            (lengths[n] - 1) * strides[n] + kernels[n] - before[n] - (after or before)[n]
            for n in range(rank)
        ]
    size = usual
    if output_size is not None:
        whole_shape = is_sequence(output_size) and len(output_size) == rank + 2
        size = per_axis("output_size", output_size[2:] if whole_shape else output_size, rank, 0)
    for wanted, length, step in zip(size, usual, strides, strict=True):
        if (wanted < 0) is True or (abs(wanted - length) >= step) is True:
            raise ValueError(
                f"output_size {size} must not be negative, nor a stride {strides} from {usual}"
            )
    return size


def pooled_lengths(rank: int, shape: Shape) -> Sequence[int]:
    """The lengths of an input's last `rank` axes, after checking that it can be pooled."""
    lengths = shape[-rank:]
    if len(shape) not in (rank + 1, rank + 2) or (math.prod(lengths) == 0) is True:
        raise ValueError(
            f"input has shape {tuple(shape)}, but {rank}d pooling needs {rank + 1} or "
            f"{rank + 2} dimensions, of which the last {rank} are not empty"
        )
    return lengths


def pytorch_has_padding(kernel: object, padding: object) -> bool:
    """Whether PyTorch has this padding: the same on both sides, and at most half the kernel.

    The arguments are not yet checked. If they are malformed, whichever library runs will say so.
    """
    if type(padding) is int and padding == 0:
        return True
    if isinstance(padding, str):
        return False
    pads = list(padding) if isinstance(padding, (tuple, list)) else [padding]
    kernels = list(kernel) if isinstance(kernel, (tuple, list)) and kernel else [kernel]
    pads = pads * len(kernels) if len(pads) == 1 else pads
    for axis, pad in enumerate(pads):
        taps = kernels[axis % len(kernels)]
        if isinstance(pad, (tuple, list)):
            return False
        if type(pad) is int and type(taps) is int and (2 * pad > taps) is True:
            return False
    return True


def checked_tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
    return value


def per_axis(name: str, value: object, rank: int, least: int) -> list[int]:
    """One checked integer for each pooled axis, from a number or a sequence of one or `rank`."""
    if type(value) is int:  # the usual case, quickly
        return [checked_integer(name, value, least)] * rank
    entries = value if _has_entries(value) else (value,)
    if len(entries) not in (1, rank):
        raise ValueError(f"{name} has {len(entries)} entries, but {rank}d pooling needs {rank}")
    return [checked_integer(name, entry, least) for entry in entries] * (rank // len(entries))


def checked_integer(name: str, value: object, least: int, most: int = LARGEST_PARAMETER) -> int:
    """An integer within the bounds. A symbolic one stays symbolic."""
    # To torch.compile and strict export, the type of a symbolic size is int.
    if type(value) is int or isinstance(value, torch.SymInt):
        number = cast(int, value)
        if (number < least) is not True and (number > most) is not True:
            return number
    return integer(name, value, least, most)


def _has_entries(value: object) -> TypeGuard[Sequence[int]]:
    return is_sequence(value)


def _kernels_and_strides(
    rank: int, kernel: Ints, stride: Ints | None
) -> tuple[list[int], list[int]]:
    """As in PyTorch, a stride that is None or empty is the kernel."""
    kernels = per_axis("kernel_size", kernel, rank, 1)
    unset = stride is None or (isinstance(stride, (tuple, list)) and not stride)
    return kernels, kernels if unset else per_axis("stride", stride, rank, 1)


def _paddings(rank: int, padding: Padding) -> tuple[list[int], list[int]]:
    """The padding before and after each axis. The second list is empty if no entry is a pair."""
    if not isinstance(padding, (tuple, list)) or not any(is_sequence(p) for p in padding):
        return per_axis("padding", padding, rank, 0), []
    pairs = [entry if _has_entries(entry) else (entry, entry) for entry in padding]
    for pair in pairs:
        if len(pair) != 2:
            raise ValueError(f"padding entry {pair} must be an integer or a (before, after) pair")
    before, after = [first for first, _ in pairs], [last for _, last in pairs]
    return per_axis("padding", before, rank, 0), per_axis("padding", after, rank, 0)


def _named_padding(name: str, length: int, reach: int, stride: int) -> tuple[int, int]:
    """The padding before and after an axis. `reach` is from a window's first tap to its last."""
    if name in ("valid", "causal"):
        return reach if name == "causal" else 0, 0
    total = reach if (stride == 1) is True else reach - (length - 1) % stride
    if (stride - 1 <= reach) is not True:
        total = (total + abs(total)) // 2  # at least 0, in a way that every tracer follows
    half = total // 2
    return (half, total - half) if name == "same" else (total - half, half)


def _count_windows(
    length: int, reach: int, stride: int, before: int, after: int, ceil_mode: bool
) -> int:
    last_start = after - reach - 1  # of a window that fits, counted from the input's end
    if ceil_mode:  # rounds up, but starts no window past the input
        return 1 + _divided_up(length + before + _smaller(last_start, -stride), stride)
    return 1 + (length + before + last_start) // stride


def _divided_up(length: int, stride: int) -> int:
    # TorchScript's tracer has tensors for lengths, and its ONNX export rounds towards zero.
    if torch.is_tensor(length):
        return (length + stride - 1) // stride
    return -(-length // stride)  # in this form a symbolic stride cancels out


def _smaller(first: int, second: int) -> int:
    """The minimum, which is symbolic only if the comparison is."""
    if (first < second) is True:
        return first
    if (first < second) is False:
        return second
    smaller: int = torch.sym_min(first, second)
    return smaller
