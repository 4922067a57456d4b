"""Compile a kernel with PyCUDA, through a cache on disk.

PyCUDA's own cache runs nvcc even on a hit, and trusts a file that was cut short.
"""

from __future__ import annotations

import hashlib
import importlib
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..._paths import CUDA_SOURCES
from .driver import driver

# Fused multiply-adds would round differently from the CPU.
OPTIONS = ("-std=c++17", "--fmad=false")

_DIGEST_BYTES = hashlib.sha256().digest_size


def module_for(text: str, architecture: str) -> Any:
    """A kernel's source text, loaded into the current context."""
    pycuda = driver().pycuda
    key = repr((text, architecture, OPTIONS, pycuda.get_driver_version()))
    path = _cache_directory() / hashlib.sha256(_sources_digest() + key.encode()).hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest == hashlib.sha256(code).digest():
            return pycuda.module_from_buffer(code)
    code = compiled(text, architecture)
    # Loaded before it is kept, or the cache would outlive the mending of a wrong toolkit.
    try:
        module = pycuda.module_from_buffer(code)
    except pycuda.Error as error:
        raise RuntimeError(
            f"the driver cannot load what {shutil.which('nvcc')} compiled ({error}): check that "
            "this toolkit is no newer than the CUDA version that `nvidia-smi` shows"
        ) from error
    with suppress(OSError):  # a cache that cannot be written only costs time
        _write_at_once(path, hashlib.sha256(code).digest() + code)
    return module


def compiled(text: str, architecture: str) -> bytes:
    if shutil.which("nvcc") is None:
        raise RuntimeError(
            "CUDA kernels are compiled on first use, but nvcc is not on PATH: install the toolkit "
            "from https://developer.nvidia.com/cuda-downloads and add its bin directory to PATH"
        )
    code: bytes = importlib.import_module("pycuda.compiler").compile(
        text,
        options=list(OPTIONS),
        no_extern_c=True,
        arch=architecture,
        cache_dir=False,
        include_dirs=[str(CUDA_SOURCES)],
    )
    return code


def _cache_directory() -> Path:
    if chosen := os.environ.get("PYPOOL_CUDA_CACHE"):
        return Path(chosen)
    return Path(importlib.import_module("platformdirs").user_cache_dir("pypool"), "cuda")


@cache
def _sources_digest() -> bytes:
    paths = sorted(CUDA_SOURCES.rglob("*.cu*"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).digest()


def _write_at_once(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    os.replace(file.name, path)
