"""The current streams of PyTorch and CuPy, and PyTorch's allocator. Neither is ever imported."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from .context import Context
from .streams import DEFAULT_STREAM, Memory, Stream

_PER_THREAD_STREAM = 2  # one handle for a stream of each thread


def current_stream(context: Context) -> Stream:
    """Give the side stream that is current in PyTorch or CuPy, or else the default stream."""
    stream = torch_stream(context)
    if stream is None or stream.handle == DEFAULT_STREAM:
        stream = cupy_stream(context)
    return stream if stream and context.is_primary else context.default


def torch_stream(context: Context) -> Stream | None:
    """Give PyTorch's current stream on the context's card, or None if it has not started CUDA."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return None
    handle = torch.cuda.current_stream(context.ordinal).cuda_stream
    stream = context.torch_streams.get(handle)
    if stream is None:
        stream = Stream(handle or DEFAULT_STREAM)
        stream.allocator = partial(_torch_memory, torch, torch.device("cuda", context.ordinal))
        context.torch_streams[handle] = stream
    return stream


def cupy_stream(context: Context) -> Stream | None:
    """Give CuPy's current stream, or None if that is the default one or CuPy is not loaded."""
    cuda = sys.modules.get("cupy.cuda")
    if cuda is None:
        return None
    stream = cuda.get_current_stream(context.ordinal)
    if stream.ptr <= DEFAULT_STREAM:
        return None
    home = context.default if stream.ptr == _PER_THREAD_STREAM else None
    return Stream(stream.ptr, stream, home)


def _torch_memory(torch: Any, device: Any, size: int) -> Memory:
    """Take `size` bytes from PyTorch's allocator.

    They belong to the current stream, or to the graph that is being captured there.
    """
    try:
        tensor = torch.empty(size, dtype=torch.uint8, device=device)
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError(f"the CUDA device cannot allocate {size} more bytes") from error
    return Memory(tensor.data_ptr(), tensor)
