"""A CUDA stream, whoever made it."""

from __future__ import annotations

from collections.abc import Callable

DEFAULT_STREAM = 1  # CUDA's handle for the legacy default stream

# Gives the address of so many bytes, and the object whose end frees them in the stream's order.
Allocator = Callable[[int], tuple[int, object]]


class Stream:
    __slots__ = ("allocator", "handle", "home", "owner")

    def __init__(self, handle: int, owner: object = None, home: Stream | None = None) -> None:
        self.handle = handle
        self.owner = owner  # keeps it from being destroyed
        self.home = home  # where its results belong, if it may be destroyed at any time
        self.allocator: Allocator | None = None  # its library's, in the place of pypool's
