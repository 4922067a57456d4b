"""When a module or a patched call runs PyTorch's own operator. docs/pytorch.md has the list.

Each answer is a reason to show to the user, or None for pypool's function.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import cast

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from .._backends import cuda
from .._spec.arguments import is_sequence
from ._modes import (
    ORDINARY_TYPES,
    is_eager,
    is_exporting,
    is_jit_tracing,
    is_transformed,
    needs_gradient,
)
from ._windows import pytorch_has_padding

# The numbers of taps from which pypool makes up for its higher fixed cost, by the kind of loop that
# it replaces. The taps are the input's cells times the number of windows over each cell.
_BEATS_SCALAR_MAXIMA = 2**16  # with a gradient, twice as many
_BEATS_SCALAR_LOOPS = 2**17  # with a gradient, twice as many
_BEATS_OVERLAPPING_VECTORS = 2**21
_BEATS_VECTOR_LOOPS = 2**22
_BEATS_A_STREAM = math.inf  # a single pass that already runs at the memory's speed
_BEATS_A_COMPILED_GRADIENT = 2**19
# On a card, PyTorch's time grows only with the square root of the windows over each cell. So this
# counts the cells times that root. Volumes need twice as many.
_BEATS_A_CUDA_KERNEL = 80e6

_MAXIMA = (nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d)
_NORMS = (nn.LPPool1d, nn.LPPool2d, nn.LPPool3d)
_UNPOOLING = (nn.MaxUnpool1d, nn.MaxUnpool2d, nn.MaxUnpool3d)
_ADAPTIVE_AVERAGES = (nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d, nn.AdaptiveAvgPool3d)
_AVERAGES = (nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d, *_ADAPTIVE_AVERAGES)
_WITHOUT_CHANNELS_LAST = (nn.AvgPool3d, nn.LPPool3d, nn.AdaptiveMaxPool3d)
_GLOBAL = (1, (1,), (1, 1), (1, 1, 1), [1], [1, 1], [1, 1, 1])
_CHANNELS_IN_A_VECTOR = 8
# With fewer windows over each cell, the compiler gains more by fusing than its search for the
# winners costs.
_MANY_WINDOWS = 9
_PYTORCHS_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)

_UNUSUAL = "a tracer, a transform, or an unusual tensor"
_COMPILED = "torch.compile fuses PyTorch's operator"

_has_cuda_back_end = cache(cuda.is_installed)


def for_module(module: nn.Module, x: Tensor) -> str | None:
    """Why this call of a converted module should run PyTorch's operator, if it should."""
    if is_beyond_pytorch(module):
        return None
    if type(x) not in ORDINARY_TYPES:
        return _UNUSUAL
    if x.dtype not in (torch.float32, torch.float64) and _pytorch_lacks(module, x):
        return None
    if is_dynamo_compiling():
        return None if _gains_when_compiled(module, x) else _COMPILED
    if not is_jit_tracing() and _pytorch_is_quicker(module, x):
        return "it is quicker on this input"
    return for_call(type(module).__name__.lower(), x)


def for_call(name: str, x: Tensor) -> str | None:
    """Why an eager call of the function or module `name` needs PyTorch, whatever its size."""
    if not is_eager(x):
        return _UNUSUAL
    if x.is_cuda and not _has_cuda_back_end():
        return "PyCUDA or a CUDA compiler is missing"
    if x.is_cpu and x.element_size() == 2 and _may_be_widened(name):
        return "autocast"
    return None


def is_beyond_pytorch(module: nn.Module) -> bool:
    """Whether the module has a padding or a ``norm_type`` that needs pypool's class."""
    settings = module.__dict__
    padding = settings.get("padding", 0)
    if isinstance(module, _NORMS):
        return padding != 0 or learns_norm_type(module)
    return not pytorch_has_padding(settings.get("kernel_size"), padding)


def learns_norm_type(module: nn.Module) -> bool:
    """Whether ``norm_type`` is a parameter, a buffer or another tensor that needs a gradient."""
    if "norm_type" not in module.__dict__:  # nn.Module keeps parameters and buffers elsewhere
        return True
    return isinstance(module.norm_type, Tensor) and module.norm_type.requires_grad


def _pytorch_lacks(module: nn.Module, x: Tensor) -> bool:
    """Whether PyTorch's module refuses the type of `x`, which is neither float32 nor float64."""
    if x.is_floating_point():
        widened = not x.is_cpu or torch.is_autocast_enabled("cpu")
        return isinstance(module, (nn.AvgPool3d, nn.LPPool3d)) and not widened
    if isinstance(module, _NORMS):
        return False  # their powers are floating
    takes_integers = isinstance(module, (nn.MaxPool2d, nn.MaxPool3d)) and not x.is_cuda
    return not (takes_integers and x.dtype in _PYTORCHS_INTEGERS)


def _gains_when_compiled(module: nn.Module, x: Tensor) -> bool:
    """Whether the module stays with pypool under ``torch.compile``.

    The compiler's own gradient of a maximum searches all the windows over each cell, which is slow
    where they overlap much.
    """
    if is_exporting() or is_transformed(x) or not x.is_cpu:
        return False
    if isinstance(module, _UNPOOLING):
        return True  # the compiler's own would take the index -1 for a cell
    if not (isinstance(module, _MAXIMA) and needs_gradient(x)):
        return False
    overlap = _overlap(module)
    return (
        overlap >= _MANY_WINDOWS and (x.numel() < _BEATS_A_COMPILED_GRADIENT / overlap) is not True
    )


def _pytorch_is_quicker(module: nn.Module, x: Tensor) -> bool:
    if x.is_cuda and isinstance(module, _UNPOOLING):
        return False  # PyTorch's would meet the index -1 with a fatal assertion
    overlap = _overlap(module)
    taps = x.numel() * overlap
    if taps < _BEATS_SCALAR_MAXIMA:  # the lowest of the thresholds
        return True
    if x.is_cuda:
        threshold = 2 * _BEATS_A_CUDA_KERNEL if x.dim() == 5 else _BEATS_A_CUDA_KERNEL
        return _is_global_average(module) or x.numel() * math.sqrt(overlap) < threshold
    trained, maximum = needs_gradient(x), isinstance(module, _MAXIMA)
    if trained and isinstance(module, _UNPOOLING):
        return taps < _BEATS_A_STREAM
    if not _pytorch_uses_vectors(module, x, trained):
        threshold = _BEATS_SCALAR_MAXIMA if maximum else _BEATS_SCALAR_LOOPS
        return taps < (2 * threshold if trained else threshold)
    if overlap > 1:
        return taps < _BEATS_OVERLAPPING_VECTORS
    gains = maximum or (trained and isinstance(module, _AVERAGES))
    return taps < (_BEATS_VECTOR_LOOPS if gains else _BEATS_A_STREAM)


def _pytorch_uses_vectors(module: nn.Module, x: Tensor, trained: bool) -> bool:
    """Whether PyTorch's CPU loop for this call is vectorised."""
    if _is_global_average(module):
        return True
    if isinstance(module, nn.MaxPool1d) and not (module.return_indices or trained):
        return True
    if isinstance(module, _WITHOUT_CHANNELS_LAST) or x.layout != torch.strided or x.is_nested:
        return False
    return x.dim() > 2 and x.stride(1) == 1 and x.size(1) >= _CHANNELS_IN_A_VECTOR


def _is_global_average(module: nn.Module) -> bool:
    return isinstance(module, _ADAPTIVE_AVERAGES) and module.output_size in _GLOBAL


def _overlap(module: nn.Module) -> float:
    """About how many windows lie over a cell."""
    kernel, stride = module.__dict__.get("kernel_size"), module.__dict__.get("stride")
    if kernel is stride or stride is None:
        return 1
    axes = 1 if isinstance(module, (nn.MaxPool1d, nn.LPPool1d)) else 2
    return _cells(kernel, axes) / max(_cells(stride, axes), 1)


def _cells(sides: object, axes: int) -> int:
    """The product of a kernel's or a stride's sides. A single number stands for `axes` of them."""
    if type(sides) is int:
        return sides if axes == 1 else sides * sides
    return math.prod(cast("Sequence[int]", sides)) if is_sequence(sides) else 1


def _may_be_widened(name: str) -> bool:
    """Whether CPU autocast would have PyTorch run the operation `name` in float32."""
    return torch.is_autocast_enabled("cpu") and ("3d" in name or "unpool" in name)
