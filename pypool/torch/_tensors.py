"""Hand tensors to the back ends without a copy, and allocate results for them."""

from __future__ import annotations

import ctypes
import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._core import TYPE_NAMES, allocate, set_local_threads
from .._spec.dtypes import UINT8, DType

_DTYPES = {
    getattr(torch, name): np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    for name in TYPE_NAMES
}
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
_HUGE_PAGES_FROM = 4 << 20  # bytes, as in NumPy's allocator
_RECYCLED_FROM = 32 << 20  # the C library reuses smaller blocks itself


def empty(like: Tensor, size: Sequence[int], dtype: torch.dtype, channels_last: bool) -> Tensor:
    """A tensor with the leading axes of `like`, and then pooled axes of `size`."""
    shape = [*like.shape]
    shape[-len(size) :] = size
    if channels_last and len(shape) == 3:  # PyTorch has the order, but no name for it
        return torch.empty_permuted(shape, (0, 2, 1), dtype=dtype, device=like.device)
    layout = _CHANNELS_LAST[len(shape)] if channels_last else torch.contiguous_format
    return torch.empty(*shape, dtype=dtype, device=like.device, memory_format=layout)


def recycled(like: Tensor, shape: Sequence[int]) -> Tensor:
    """A contiguous tensor like another. A large one on the CPU reuses an earlier result's memory.

    Faulting in new pages would take most of the call's time, even huge ones. The price is that such
    a tensor cannot grow in place.
    """
    size = math.prod(shape) * like.element_size()
    if not like.is_cpu or size < _RECYCLED_FROM:
        return like.new_empty(shape)
    memory = torch.from_numpy(allocate((size,), UINT8, None)).untyped_storage()
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return like.new_empty(0).set_(memory, 0, shape, strides)


def laid_out(tensor: Tensor, channels_last: bool) -> Tensor:
    """`tensor`, copied only if it is not dense in that memory format, or not aligned."""
    if tensor.data_ptr() % tensor.element_size():  # torch.frombuffer takes any offset
        tensor = tensor.clone()
    if channels_last and tensor.dim() == 3:
        return tensor.mT.contiguous().mT
    if channels_last:
        return tensor.contiguous(memory_format=_CHANNELS_LAST[tensor.dim()])
    return tensor.contiguous()


def require_like(
    name: str, tensor: Tensor, shape: Sequence[int], dtype: torch.dtype, device: torch.device
) -> None:
    """Check what a kernel would trust, since anyone may call an operator."""
    if tensor.shape != tuple(shape) or tensor.dtype != dtype or tensor.device != device:
        raise ValueError(
            f"{name} is {tensor.dtype} of shape {tuple(tensor.shape)} on {tensor.device}, "
            f"but must be {dtype} of shape {tuple(shape)} on {device}"
        )


def numpy_dtype(name: str, dtype: torch.dtype) -> DType:
    if dtype not in _DTYPES:
        raise TypeError(f"{name} has dtype {dtype}; pypool takes {', '.join(TYPE_NAMES)}")
    return _DTYPES[dtype]


class _Bytes:
    """Shows NumPy the bytes of a dense CPU tensor, and keeps that tensor alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "shape": (tensor.nbytes,),
            "typestr": "|u1",
            "data": (tensor.data_ptr(), False),
        }


def cells(tensor: Tensor) -> NDArray[np.generic]:
    """The memory of a dense CPU tensor as a flat array.

    ``Tensor.numpy`` would do, but it forbids ever resizing the caller's tensor again.
    """
    return np.asarray(_Bytes(tensor)).view(_DTYPES[tensor.dtype])


def as_array(tensor: Tensor) -> NDArray[np.generic]:
    """A dense CPU tensor as an array of its shape."""
    strides = [step * tensor.element_size() for step in tensor.stride()]
    return np.ndarray(tensor.shape, _DTYPES[tensor.dtype], cells(tensor).view("u1"), 0, strides)


@contextmanager
def on_pytorchs_threads() -> Iterator[None]:
    """Give this thread's kernels PyTorch's number of threads."""
    threads = set_local_threads(torch.get_num_threads())
    try:
        yield
    finally:
        set_local_threads(threads)


def advise_huge_pages(fresh: Tensor) -> None:
    """Ask Linux for huge pages under a large new CPU tensor.

    Faulting in its small pages would cost more than the pooling does.
    """
    if fresh.nbytes >= _HUGE_PAGES_FROM and fresh.is_cpu and hasattr(mmap, "MADV_HUGEPAGE"):
        skipped = -fresh.data_ptr() % mmap.PAGESIZE
        _madvise()(fresh.data_ptr() + skipped, fresh.nbytes - skipped, mmap.MADV_HUGEPAGE)


@lru_cache(maxsize=1)
def _madvise() -> Callable[[int, int, int], int]:
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    return prototype(("madvise", ctypes.CDLL(None)))
