"""A CUDA stream, whoever made it."""

from __future__ import annotations

from collections.abc import Callable

DEFAULT_STREAM = 1  # CUDA's handle for the legacy default stream


class Memory:
    """Device memory that is freed, in the order of its stream, when this object dies."""

    __slots__ = ("address", "owner")

    def __init__(self, address: int, owner: object = None) -> None:
        self.address = address
        self.owner = owner  # another library's array, if the memory is that library's


class Stream:
    __slots__ = ("allocator", "handle", "home", "owner")

    def __init__(self, handle: int, owner: object = None, home: Stream | None = None) -> None:
        self.handle = handle
        self.owner = owner  # keeps it from being destroyed
        self.home = home  # where its results belong, if it may be destroyed at any time
        # Takes so many bytes from the allocator of the stream's library, in place of the pool.
        self.allocator: Callable[[int], Memory] | None = None
