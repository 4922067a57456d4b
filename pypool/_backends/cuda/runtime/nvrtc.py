"""NVIDIA's run-time compiler, which needs neither the toolkit nor a host compiler."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ...._paths import CUDA_SOURCES
from .driver import checked_call

# What nvcc allows without asking: __int128, and generic lambdas with no __device__ of their own.
_OWN_OPTIONS = ("--device-int128", "--device-as-default-execution-space")


class Nvrtc:
    """The library at `path`, which must be the one that ``cuda.bindings`` has loaded."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._api: Any = importlib.import_module("cuda.bindings.nvrtc")
        self.major, _minor = checked_call(self._api.nvrtcVersion)
        (capabilities,) = checked_call(self._api.nvrtcGetSupportedArchs)
        self.architectures = {f"sm_{number}" for number in capabilities}

    def compiled(self, text: str, architecture: str, options: Sequence[str]) -> bytes:
        """Compile a kernel to machine code. A driver older than NVRTC could not compile its PTX."""
        api = self._api
        words = [*options, *_OWN_OPTIONS, f"-arch={architecture}", f"-I{CUDA_SOURCES}"]
        (program,) = checked_call(api.nvrtcCreateProgram, text.encode(), b"kernel.cu", 0, [], [])
        try:
            (status,) = api.nvrtcCompileProgram(program, len(words), list(map(os.fsencode, words)))
            if status:
                log = _fetched(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog, program)
                complaint = log.decode(errors="replace").rstrip("\0")
                raise RuntimeError(f"{self.path} could not compile a kernel:\n{complaint}")
            return _fetched(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN, program)
        finally:
            checked_call(api.nvrtcDestroyProgram, program)


def _fetched(get_size: Callable[..., Any], get: Callable[..., Any], program: object) -> bytes:
    """Read one of a compiled program's outputs, through NVRTC's two functions for it."""
    (size,) = checked_call(get_size, program)
    content = bytearray(size)
    checked_call(get, program, content)
    return bytes(content)


@cache
def installed_nvrtc() -> Nvrtc | None:
    """Find the NVRTC that this process has loaded, or else one from pip, conda or the toolkit."""
    try:
        importlib.import_module("cuda.bindings")
        pathfinder = importlib.import_module("cuda.pathfinder")  # which the bindings ask too
    except ImportError:
        return None
    try:
        return Nvrtc(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path)
    except pathfinder.DynamicLibNotFoundError:
        return None
