"""A kernel that is loaded into a context, and its launch on any stream."""

from __future__ import annotations

from .compiler import module_for
from .driver import driver
from .source import BLOCK, Source
from .streams import DEFAULT_STREAM


class LoadedKernel:
    """Its context must be current, both to load it and to launch it.

    PyCUDA launches it on the default stream. PyCUDA can neither take another library's stream nor
    give out the handle of its function, so ``cuda.bindings`` loads the code again for those
    streams. Both copies are loaded at once, so that a call that is warm on one stream is warm on
    all of them.

    It must never be dropped, because PyCUDA cannot unload a module from just any thread.
    """

    def __init__(self, kernel: Source, architecture: str, argument_size: int) -> None:
        self._driver = driver()
        module, code = module_for(kernel.text, architecture)
        self._for_default_stream = module.get_function(kernel.name).prepare(f"{argument_size}s")
        self._for_other_streams = self._driver.load_function(code, kernel.name)

    def launch(self, blocks: int, stream: int, argument: bytes) -> None:
        """Launch so many `blocks`. The kernel's `argument` has `argument_size` bytes."""
        if stream == DEFAULT_STREAM:
            self._for_default_stream.prepared_call((blocks,), (BLOCK, 1, 1), argument)
        else:
            self._driver.launch(self._for_other_streams, blocks, BLOCK, stream, argument)
