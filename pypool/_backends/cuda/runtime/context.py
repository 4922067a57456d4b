"""A CUDA context with its kernels, memory and streams."""

from __future__ import annotations

import ctypes
import threading
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from .driver import driver
from .loaded_kernel import LoadedKernel
from .memory import MemoryPool
from .source import BLOCK, Source
from .streams import DEFAULT_STREAM, Stream

_WAVES = 8  # of blocks; beyond them, threads take several items each
_IDLE_SHARE = 8  # at most this part of the card's memory is kept for reuse


class _Held(NamedTuple):
    """Arrays that must stay alive until an event has passed."""

    event: object
    arrays: object


class Context:
    """pypool's state in one CUDA context.

    ``with context:`` makes it current in this thread, as its other methods need.
    """

    def __init__(self, pycuda_context: Any, ordinal: int, is_primary: bool) -> None:
        self.pycuda_context = pycuda_context
        self.ordinal = ordinal
        self.is_primary = is_primary
        self.handle: int = pycuda_context.handle
        self.driver = driver()
        with self:
            card = self.driver.pycuda.Device(ordinal)
            self._architecture = "sm_{}{}".format(*card.compute_capability())
            resident = card.multiprocessor_count * card.max_threads_per_multiprocessor
            self.most_blocks: int = resident * _WAVES // BLOCK
            self.memory = MemoryPool(self, card.total_memory() // _IDLE_SHARE)
            self._event = self.driver.new_event()
        self.default = Stream(DEFAULT_STREAM)
        self.named_default = Stream(DEFAULT_STREAM)  # where an array insists on it
        self.torch_streams: dict[int, Stream] = {}
        self.kernels: dict[Source, LoadedKernel] = {}
        self._held: deque[_Held] = deque()
        self._spare_events: list[object] = []
        self._loading = threading.Lock()
        self._lock = threading.RLock()  # letting go of an array can run any code

    def __enter__(self) -> None:
        if self.driver.forked:
            self.driver.require_own_process()
        try:
            self.pycuda_context.push()
        except self.driver.pycuda.Error as error:
            raise RuntimeError(f"the CUDA context cannot be used: {error}") from error

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.pycuda_context.pop()  # a thread that ends without this aborts
        if error is not None and isinstance(error, self.driver.pycuda.Error):
            raise RuntimeError(f"CUDA failed: {error}") from error

    def load(self, kernel: Source, argument_size: int) -> LoadedKernel:
        """Give `kernel` as loaded into this context, and compile and load it if it is not yet."""
        with self._loading, self.driver.beside_capture():
            if kernel not in self.kernels:
                self.kernels[kernel] = LoadedKernel(kernel, self._architecture, argument_size)
        return self.kernels[kernel]

    def is_capturing(self, stream: int) -> bool:
        return stream != DEFAULT_STREAM and self.driver.is_capturing(stream)

    def order(self, earlier: int, later: int) -> None:
        """Make one stream wait for what another holds now.

        A graph can depend on nothing outside it: whoever launches it must see to that order.
        """
        if self.is_capturing(earlier) == self.is_capturing(later):
            with self._lock:
                self.driver.record(self._event, earlier)
                self.driver.wait(later, self._event)

    def hold(self, stream: int, arrays: object) -> None:
        """Keep `arrays` alive until the work now on `stream` has ended."""
        with self._lock:
            self.let_go()
            event = self._spare_events.pop() if self._spare_events else self.driver.new_event()
            self.driver.record(event, stream)
            self._held.append(_Held(event, arrays))

    def let_go(self) -> None:
        """Drop the arrays from `hold` whose work has ended. It does not wait."""
        with self._lock, self.driver.beside_capture():
            while self._held and not self.driver.is_pending(self._held[0].event):
                self._spare_events.append(self._held.popleft().event)


# Keyed by the driver's ID. A new context may get the handle of one that has ended, and PyCUDA makes
# a new object for the same context whenever a program retains it or attaches to it.
_contexts: dict[int, Context] = {}
_primaries: dict[int, Context] = {}  # by the card's ordinal
_creating = threading.RLock()
# Leave them to the operating system at exit. PyCUDA's destructors would call a driver that may
# have shut down or, in a forked child, was never there, and would end a context others still use.
ctypes.pythonapi.Py_IncRef(ctypes.py_object((_contexts, _primaries)))


def context_for(ordinal: int | None, handle: int = 0) -> Context:
    """Give PyCUDA's current context if it is on this card and has this `handle`.

    Otherwise give the card's primary context, in which PyTorch and CuPy work. An `ordinal` of None
    and a `handle` of 0 match any.
    """
    loaded = driver()
    if loaded.forked:
        loaded.require_own_process()
    current = loaded.pycuda.Context.get_current()
    if current is not None and handle in (0, current.handle):
        context = _contexts.get(loaded.context_id(current.handle)) or _adopt(current)
        if ordinal is None or ordinal == context.ordinal:
            return context
    return _primaries.get(ordinal or 0) or primary_context(ordinal or 0)


def _adopt(current: Any) -> Context:
    """The `Context` for PyCUDA's current context, which pypool may not have met before.

    pypool retains a primary context for itself, because the caller may detach its own object.
    """
    loaded = driver()
    pycuda = loaded.pycuda
    cards = [pycuda.Device(number) for number in range(pycuda.Device.count())]
    ordinal = cards.index(pycuda.Context.get_device())
    # Retaining a primary context that is not active would create it, which takes memory.
    if loaded.has_active_primary_context(ordinal):
        primary = primary_context(ordinal)
        if primary.handle == current.handle:
            return primary
    context_id = loaded.context_id(current.handle)
    with _creating:
        if context_id not in _contexts:
            _contexts[context_id] = Context(current, ordinal, is_primary=False)
    return _contexts[context_id]


def primary_context(ordinal: int) -> Context:
    """Give the primary context of card `ordinal`, which pypool retains on first use."""
    if context := _primaries.get(ordinal):
        return context
    pycuda = driver().pycuda
    count = pycuda.Device.count()
    if ordinal >= count:
        raise RuntimeError(f"there is no device cuda:{ordinal}: CUDA sees {count} cards")
    with _creating:
        if ordinal not in _primaries:
            try:
                retained = pycuda.Device(ordinal).retain_primary_context()
            except pycuda.Error as error:
                raise RuntimeError(f"cuda:{ordinal} cannot be used: {error}") from error
            context = Context(retained, ordinal, is_primary=True)
            _primaries[ordinal] = _contexts[driver().context_id(context.handle)] = context
    return _primaries[ordinal]


def release_memory() -> int:
    """Give the driver the idle memory of every context, and say how many bytes that was."""
    released = 0
    for context in list(_contexts.values()):
        # After a fork or its context's end, it is gone anyway.
        with suppress(RuntimeError), context:
            context.let_go()
            released += context.memory.release_idle()
    return released
