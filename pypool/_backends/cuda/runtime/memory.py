"""Reuse device memory, because allocating and freeing it both wait for the device.

A block is reused only on the stream that it was made for, which needs no synchronisation.
PyCUDA's own pool aborts the process when a block dies in a thread without a current context.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

from .driver import driver
from .streams import Memory

_SMALLEST = 512  # bytes
_CLASS_BITS = 3  # 8 sizes between two powers of two, so under an eighth of a block is wasted


@lru_cache(maxsize=1024)
def size_class(size: int) -> int:
    """Round a size up to one of the few that the pool keeps, so that blocks can be reused."""
    if size <= _SMALLEST:
        return _SMALLEST
    step = 1 << size.bit_length() - 1 - _CLASS_BITS
    return -(-size // step) * step


class Block(Memory):
    """Device memory that goes back to its pool when the last reference dies, in any thread."""

    __slots__ = ("_idle", "_pool")

    def __init__(self, pool: MemoryPool, address: int, idle: list[int]) -> None:
        self._pool, self.address, self.owner, self._idle = pool, address, None, idle

    def __del__(self) -> None:
        self._idle.append(self.address)
        if self._pool.total_bytes > self._pool.idle_limit:
            self._pool.keep_to_limit()


class _Allocation(NamedTuple):
    pycuda_object: Any
    size: int


class MemoryPool:
    """The device memory of one context, of which up to `idle_limit` bytes are kept for reuse.

    Taking and returning an idle block need no lock, since a list's pop and append are atomic.
    """

    def __init__(self, context: AbstractContextManager[None], idle_limit: int):
        self.idle_limit = idle_limit
        self.total_bytes = 0  # idle or not
        self._context = context
        self._driver = driver()
        self._allocations: dict[int, _Allocation] = {}  # by address
        self._idle: dict[tuple[int, int], list[int]] = {}  # by size class and stream
        self._odd: list[int] = []  # idle, but of no size class
        self._in_graphs: list[Block] = []
        self._lock = threading.RLock()  # the garbage collector may free a block while it is held

    def allocate(self, size: int, stream: int) -> Block:
        """Give a block of at least `size` bytes for use on `stream`, an idle one if there is one.

        A block too large to be kept has the exact size, so a memory checker sees overruns. If the
        card is full, the idle blocks are released and the allocation is tried once more.
        """
        if self._driver.forked:
            self._driver.require_own_process()
        rounded, idle = size, self._odd
        if size <= self.idle_limit:
            rounded = size_class(size)
            idle = self._idle.setdefault((rounded, stream), [])
            try:
                return Block(self, idle.pop(), idle)
            except IndexError:
                pass
        try:
            return Block(self, self._allocate_afresh(rounded), idle)
        except MemoryError:
            gc.collect()
            self.release_idle()
        return Block(self, self._allocate_afresh(size), self._odd)

    def keep_for_graphs(self, blocks: Iterable[Block]) -> None:
        """Keep `blocks` for good.

        A graph writes to them whenever it is launched, and nothing tells when the graph is gone.
        """
        self._in_graphs.extend(blocks)

    def keep_to_limit(self) -> None:
        """Release all idle blocks if they exceed the limit, or if one of them cannot be reused."""
        idle_bytes = sum(size * len(idle) for (size, _), idle in self._idle.copy().items())
        if self._odd or idle_bytes > self.idle_limit:
            with suppress(RuntimeError):  # after a fork or its context's end, it is gone anyway
                self.release_idle()

    def release_idle(self) -> int:
        """Give all idle blocks back to the driver, and say how many bytes they held."""
        released = 0
        with self._context, self._driver.beside_capture(), self._lock:
            for idle in self._odd, *self._idle.copy().values():
                with suppress(IndexError):
                    while True:
                        allocation = self._allocations.pop(idle.pop())
                        allocation.pycuda_object.free()
                        self.total_bytes -= allocation.size
                        released += allocation.size
        return released

    def _allocate_afresh(self, size: int) -> int:
        pycuda = self._driver.pycuda
        with self._context, self._driver.beside_capture(), self._lock:
            try:
                allocation = pycuda.mem_alloc(size)
            except pycuda.MemoryError:
                raise MemoryError(f"the CUDA device cannot allocate {size} more bytes") from None
            self._allocations[int(allocation)] = _Allocation(allocation, size)
            self.total_bytes += size
        return int(allocation)
