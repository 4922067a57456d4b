"""Reuse device memory, because allocating and freeing it both wait for the device.

Reuse needs no synchronisation, since all of pypool's work in a context is on one stream.
PyCUDA's own pool aborts the process when a block dies in a thread without a current context.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from .driver import driver


class Block:
    """Device memory that goes back to its pool when the last reference dies, in any thread."""

    __slots__ = ("_pool", "_size", "address")

    def __init__(self, pool: MemoryPool, address: int, size: int) -> None:
        self._pool, self.address, self._size = pool, address, size

    def __del__(self) -> None:
        self._pool.take_back(self.address, self._size)


class MemoryPool:
    """Blocks are kept by their exact size, so a memory checker still sees every overrun."""

    def __init__(self, activate: Callable[[], AbstractContextManager[Any]], idle_limit: int):
        self._activate = activate
        self._idle_limit = idle_limit
        self._allocations: dict[int, Any] = {}
        self._idle: dict[int, list[int]] = {}
        self._idle_bytes = 0
        self._lock = threading.RLock()  # the garbage collector may free a block while it is held

    def allocate(self, size: int) -> Block:
        driver().require_own_process()
        with self._lock:
            try:
                address = self._idle[size].pop()
            except LookupError:
                pass
            else:
                self._idle_bytes -= size
                return Block(self, address, size)
        try:
            return self._allocate_afresh(size)
        except MemoryError:
            gc.collect()
            self.release_idle()
        return self._allocate_afresh(size)

    def take_back(self, address: int, size: int) -> None:
        with self._lock:
            self._idle.setdefault(size, []).append(address)
            self._idle_bytes += size
        if self._idle_bytes > self._idle_limit:
            with suppress(RuntimeError):  # after a fork or its context's end, it is gone anyway
                self.release_idle()

    def release_idle(self) -> None:
        with self._activate(), self._lock:
            while self._idle:
                size, addresses = self._idle.popitem()
                while addresses:
                    self._idle_bytes -= size
                    self._allocations.pop(addresses.pop()).free()

    def _allocate_afresh(self, size: int) -> Block:
        pycuda = driver().pycuda
        with self._activate():
            try:
                allocation = pycuda.mem_alloc(size)
            except pycuda.MemoryError:
                raise MemoryError(f"the CUDA device has no room for {size} more bytes") from None
        self._allocations[int(allocation)] = allocation
        return Block(self, int(allocation), size)
