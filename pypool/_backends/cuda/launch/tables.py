"""Put a table that the host has made for one run on the card."""

from __future__ import annotations

from ..runtime.launcher import Launcher
from ..runtime.streams import Memory


def uploaded(launcher: Launcher, content: bytes) -> Memory:
    """Copy `content` into memory for the launcher's work."""
    memory = launcher.allocate(len(content))
    with launcher:
        refuse_capture(launcher)
        launcher.context.driver.upload(memory.address, content, launcher.stream.handle)
    return memory


def refuse_capture(launcher: Launcher) -> None:
    """A graph would outlive the table. The launcher must be entered."""
    if launcher.is_capturing():
        raise RuntimeError(
            "a call with Ranges or boxes cannot be captured in a CUDA graph: the host checks "
            "them, and copies them to the card"
        )
