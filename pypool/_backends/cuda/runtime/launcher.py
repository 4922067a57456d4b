"""Put one call's work on its stream, in order with the streams of its other arrays."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Protocol

from .context import Context
from .memory import Block
from .neighbours import current_stream
from .source import BLOCK, Source
from .streams import DEFAULT_STREAM, Memory, Stream

FAULT_WORD = struct.Struct("=q")  # see report_fault in cuda/core/grid.cuh

_NO_MEMORY = Memory(0)


class OnStream(Protocol):
    """What `launcher_for` reads of a `DeviceArray`."""

    context: Context
    stream: Stream
    base: object
    origin: object


class Loan:
    """Memory whose library knows nothing of pypool's stream, and could reuse it once it is free."""

    __slots__ = ("owner",)

    def __init__(self, owner: object) -> None:
        self.owner = owner


class Launcher:
    """Puts the work of one call on a stream.

    Allocate first. Then launch within ``with launcher:``, which makes the context current.
    """

    _others: tuple[int, ...] = ()  # the handles of the streams that it follows
    _held: tuple[object, ...] = ()  # what must live until the work has ended
    _blocks: tuple[Block, ...] = ()  # that a graph would go on using

    def __init__(self, context: Context, stream: Stream) -> None:
        self.context = context
        self.stream = stream

    def follow(self, other: Stream) -> None:
        """Work after what `other` holds, and before whatever it gets next."""
        if other.handle != self.stream.handle and other.handle not in self._others:
            self._others += (other.handle,)

    def hold(self, owner: object) -> None:
        """Keep `owner` alive until the work has ended."""
        self._held += (owner,)

    def allocate(self, size: int) -> Memory:
        """Give `size` bytes for work on this stream. No bytes have the null address."""
        if not size:
            return _NO_MEMORY
        stream = self.stream
        if stream.allocator is not None:
            return stream.allocator(size)
        if stream.home is not None:
            self.follow(stream.home)
        block = self.context.memory.allocate(size, (stream.home or stream).handle)
        if stream.handle != DEFAULT_STREAM:
            self._blocks += (block,)
        return block

    def __enter__(self) -> Launcher:
        self.context.__enter__()
        if self._others:
            try:
                for other in self._others:
                    self.context.order(other, self.stream.handle)
            except BaseException:
                self.context.__exit__(None, None, None)
                raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if self._others or self._held or self._blocks:
                self._finish()
        finally:
            self.context.__exit__(kind, error, traceback)

    def launch(self, kernel: Source, items: int, argument: bytes) -> None:
        """Launch `kernel` on its packed `argument`, with up to a thread for each item.

        The kernel is compiled and loaded first, if the context does not have it yet.
        """
        context = self.context
        loaded = context.kernels.get(kernel) or context.load(kernel, len(argument))
        blocks = min(-(-items // BLOCK), context.most_blocks)
        loaded.launch(blocks, self.stream.handle, argument)

    def zero(self, address: int, size: int) -> None:
        self.context.driver.zero(address, size, self.stream.handle)

    def is_capturing(self) -> bool:
        return self.context.is_capturing(self.stream.handle)

    def first_fault(self, address: int) -> int:
        """Wait for a kernel's fault word: the offset that it reported, or -1 for none."""
        content = self.context.driver.download(address, FAULT_WORD.size, self.stream.handle)
        (word,) = FAULT_WORD.unpack(content)
        return ~int(word)

    def _finish(self) -> None:
        """Make the followed streams wait for this one, and keep alive what its work still needs."""
        context, handle = self.context, self.stream.handle
        for other in self._others:
            context.order(handle, other)
        if (self._held or self._blocks) and self.is_capturing():
            context.memory.keep_for_graphs(self._blocks)
        elif self._held:
            context.hold(handle, self._held)
        self._blocks = ()


def launcher_for(context: Context, arrays: Sequence[OnStream | None]) -> Launcher | None:
    """Give the launcher for a call on `arrays`, or None if one of them lies in another context.

    The first array that brings a stream decides the stream. Without one, it is the caller's current
    stream.
    """
    default = context.default
    for array in arrays:
        if array is not None and array.origin is not None and array.stream is not default:
            stream = array.stream
            break
    else:
        stream = current_stream(context)
    launcher = Launcher(context, stream)
    for array in arrays:
        if array is not None:
            if array.context is not context:
                return None
            if array.stream is not stream:
                launcher.follow(array.stream)
            if type(array.base) is Loan:
                launcher.hold(array.base)
    return launcher
