"""Hand tensors to the back ends without a copy, and allocate results for them."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch import Tensor

from .._dtypes import NAMES, DType

_DTYPES = {
    getattr(torch, name): np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    for name in NAMES
}
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
_HUGE_PAGES_FROM = 4 << 20  # bytes, as in NumPy's allocator


def empty(like: Tensor, size: Sequence[int], dtype: torch.dtype, channels_last: bool) -> Tensor:
    """A tensor with the leading axes of `like`, and then pooled axes of `size`."""
    shape = (*like.shape[: -len(size)], *size)
    layout = _CHANNELS_LAST[len(shape)] if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=dtype, device=like.device, memory_format=layout)


def laid_out(tensor: Tensor, channels_last: bool) -> Tensor:
    """`tensor`, copied only if it is not dense in that memory format."""
    if channels_last:
        return tensor.contiguous(memory_format=_CHANNELS_LAST[tensor.dim()])
    return tensor.contiguous()


class _HostMemory:
    """``Tensor.numpy`` would do, but it forbids ever resizing the caller's tensor again."""

    def __init__(self, tensor: Tensor, dtype: DType) -> None:
        self._owner = tensor
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data_ptr(), False),
            "shape": tuple(tensor.shape),
            "strides": tuple([step * dtype.itemsize for step in tensor.stride()]),
            "typestr": dtype.str,
        }


def numpy_dtype(name: str, tensor: Tensor) -> DType:
    if tensor.dtype not in _DTYPES:
        raise TypeError(f"{name} has dtype {tensor.dtype}; pypool takes {', '.join(NAMES)}")
    return _DTYPES[tensor.dtype]


def as_array(name: str, tensor: Tensor) -> Any:
    """What the back ends take for `tensor`. The CUDA one finds PyTorch's stream by itself."""
    dtype = numpy_dtype(name, tensor)
    if not tensor.is_cpu:
        return tensor.detach()
    return np.asarray(_HostMemory(tensor, dtype)).view(dtype)


def as_out(tensor: Tensor) -> Any:
    """`as_array` for a fresh result, whose pages have yet to be touched."""
    if tensor.nbytes >= _HUGE_PAGES_FROM and tensor.is_cpu and hasattr(mmap, "MADV_HUGEPAGE"):
        # Faulting small pages in costs more than pooling does. Advice may be refused.
        skipped = -tensor.data_ptr() % mmap.PAGESIZE
        _madvise()(tensor.data_ptr() + skipped, tensor.nbytes - skipped, mmap.MADV_HUGEPAGE)
    return as_array("out", tensor)


@lru_cache(maxsize=1)
def _madvise() -> Callable[[int, int, int], int]:
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    return prototype(("madvise", ctypes.CDLL(None)))
