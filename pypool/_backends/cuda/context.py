"""A CUDA context with its kernels and memory, and the order of work among streams.

All of pypool's work goes to the default stream, the only one that PyCUDA shares with other
libraries. Events put that work after and before their streams.
"""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Collection
from typing import Any

import numpy as np

from .compiler import module_for
from .driver import driver
from .memory import Block, MemoryPool
from .source import BLOCK, Source

DEFAULT_STREAM = 1  # CUDA's handle for the legacy default stream
_WAVES = 8  # of blocks; beyond them, threads take several items each
_IDLE_SHARE = 8  # at most this part of the card's memory is kept for reuse


class Context:
    """Use `active` around `launch` and PyCUDA's calls."""

    def __init__(self, pycuda_context: Any) -> None:
        self.pycuda_context = pycuda_context
        self.handle: int = pycuda_context.handle
        pycuda = driver().pycuda
        with self.current():
            card = pycuda.Context.get_device()
            cards = map(pycuda.Device, range(pycuda.Device.count()))
            self.ordinal = next(number for number, other in enumerate(cards) if other == card)
            self._architecture = "sm_{}{}".format(*card.compute_capability())
            resident = card.multiprocessor_count * card.max_threads_per_multiprocessor
            self._most_blocks: int = resident * _WAVES // BLOCK
            self.memory = MemoryPool(self.current, card.total_memory() // _IDLE_SHARE)
            self._event = driver().new_event()
        self._event_lock = threading.Lock()
        self._functions: dict[Source, Any] = {}
        self._loading = threading.Lock()

    def current(self) -> _Active:
        """Make the context current in this thread, for work that touches no array."""
        return _Active(self, ())

    def active(self, streams: Collection[int] = ()) -> _Active:
        """Make the context current, and put the work done meanwhile in order with `streams`."""
        # PyTorch neither names its stream in the array interface nor heeds the one named there.
        torch = sys.modules.get("torch")
        if torch is not None and torch.cuda.is_initialized() and self._is_primary():
            stream = torch.cuda.current_stream(self.ordinal).cuda_stream
            if stream > DEFAULT_STREAM and stream not in streams:
                streams = [*streams, stream]
        return _Active(self, streams)

    def launch(self, kernel: Source, items: int, job: bytes) -> None:
        function = self._functions.get(kernel) or self._load(kernel)
        blocks = min(-(-items // BLOCK), self._most_blocks)
        # What PyCUDA's prepared_call ends in, after packing arguments that are packed already.
        function._launch_kernel((blocks,), (BLOCK,), job, 0, None)

    def zeroed(self, size: int) -> Block:
        block = self.memory.allocate(size)
        driver().pycuda.memset_d8(block.address, 0, size)
        return block

    def first_fault(self, address: int) -> int:
        """Wait for a kernel's fault word: the offset that it reported, or -1 for none."""
        word = np.empty(1, np.int64)
        driver().pycuda.memcpy_dtoh(word, address)
        return ~int(word[0])

    def order(self, earlier: int, later: int) -> None:
        with self._event_lock:
            driver().order(self._event, earlier, later)

    def _is_primary(self) -> bool:
        return self.handle == _primary(self.ordinal).handle

    def _load(self, kernel: Source) -> Any:
        # A module must never be dropped: PyCUDA cannot unload it from just any thread.
        with self._loading:
            if kernel not in self._functions:
                module = module_for(kernel.text, self._architecture)
                self._functions[kernel] = module.get_function(kernel.name)
        return self._functions[kernel]


class _Active:
    __slots__ = ("_context", "_streams")

    def __init__(self, context: Context, streams: Collection[int]) -> None:
        self._context, self._streams = context, streams

    def __enter__(self) -> None:
        loaded = driver()
        loaded.require_own_process()
        try:
            self._context.pycuda_context.push()
        except loaded.pycuda.Error as error:
            raise RuntimeError(f"the CUDA context cannot be used: {error}") from error
        try:
            for stream in self._streams:
                self._context.order(stream, DEFAULT_STREAM)
        except BaseException:
            self._context.pycuda_context.pop()
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            for stream in self._streams:
                self._context.order(DEFAULT_STREAM, stream)
        finally:
            self._context.pycuda_context.pop()  # a thread that ends without this aborts
        if error is not None and isinstance(error, driver().pycuda.Error):
            raise RuntimeError(f"CUDA failed: {error}") from error


# Keyed by PyCUDA's object, since a new context may get the handle of one that has ended.
_contexts: dict[Any, Context] = {}
_primaries: dict[int, Context] = {}
_creating = threading.RLock()
# Leave them to the operating system at exit. PyCUDA's destructors would call a driver that may
# have shut down or, in a forked child, was never there, and would end a context others still use.
ctypes.pythonapi.Py_IncRef(ctypes.py_object((_contexts, _primaries)))


def context_for(ordinal: int | None, handle: int = 0) -> Context:
    """PyCUDA's current context if it is on this card and has this `handle`, or else the primary.

    None and 0 stand for any. PyTorch and CuPy work in the primary context.
    """
    driver().require_own_process()
    current = driver().pycuda.Context.get_current()
    if current is not None and handle in (0, current.handle):
        context = _contexts.get(current) or _adopt(current)
        if ordinal is None or ordinal == context.ordinal:
            return context
    return _primary(ordinal or 0)


def _adopt(pycuda_context: Any) -> Context:
    with _creating:
        if pycuda_context not in _contexts:
            _contexts[pycuda_context] = Context(pycuda_context)
    return _contexts[pycuda_context]


def _primary(ordinal: int) -> Context:
    if context := _primaries.get(ordinal):
        return context
    pycuda = driver().pycuda
    count = pycuda.Device.count()
    if ordinal >= count:
        raise RuntimeError(f"there is no device cuda:{ordinal}: CUDA sees {count} cards")
    with _creating:
        if ordinal not in _primaries:
            try:
                _primaries[ordinal] = _adopt(pycuda.Device(ordinal).retain_primary_context())
            except pycuda.Error as error:
                raise RuntimeError(f"cuda:{ordinal} cannot be used: {error}") from error
    return _primaries[ordinal]
