"""Compile a kernel with NVRTC or nvcc, through a cache on disk.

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

from ...._paths import CUDA_SOURCES
from .driver import driver
from .nvrtc import Nvrtc, installed_nvrtc

# Fused multiply-adds would round differently from the CPU.
OPTIONS = ("-std=c++17", "--fmad=false")

_DIGEST_BYTES = hashlib.sha256().digest_size
_OLDEST_CAPABILITY_OF_CUDA_13 = 75  # it dropped Maxwell, Pascal and Volta


def module_for(text: str, architecture: str) -> tuple[Any, bytes]:
    """Load a kernel's source into the current context. Gives PyCUDA's module, and its code."""
    pycuda = driver().pycuda
    key = repr((text, architecture, OPTIONS, pycuda.get_driver_version()))
    path = _cache_directory() / hashlib.sha256(_sources_digest() + key.encode()).hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest == hashlib.sha256(code).digest():
            return pycuda.module_from_buffer(code), code
    driver_major = pycuda.get_driver_version() // 1000
    nvrtc = _chosen_nvrtc(architecture, driver_major)
    if nvrtc:
        code = nvrtc.compiled(text, architecture, OPTIONS)
    else:
        try:
            code = compiled(text, architecture)
        except pycuda.CompileError as error:
            raise RuntimeError(
                f"{error}\nIf this nvcc does not know the card's {architecture}, let NVRTC "
                f"compile instead: {_how_to_get_nvrtc(architecture, driver_major)}"
            ) from error
    # Loaded before it is kept, or the cache would outlive the mending of a wrong toolkit.
    try:
        module = pycuda.module_from_buffer(code)
    except pycuda.Error as error:
        compiler = nvrtc.path if nvrtc else shutil.which("nvcc")
        raise RuntimeError(
            f"the driver cannot load what {compiler} compiled ({error}): check that "
            "this toolkit is no newer than the CUDA version that `nvidia-smi` shows"
        ) from error
    with suppress(OSError):  # a cache that cannot be written only costs time
        _write_at_once(path, hashlib.sha256(code).digest() + code)
    return module, code


def has_compiler() -> bool:
    return shutil.which("nvcc") is not None or installed_nvrtc() is not None


def describe_compilers() -> str:
    nvrtc = installed_nvrtc()
    nvcc = shutil.which("nvcc") or "not on PATH"
    return f"nvcc is {nvcc}; NVRTC is {nvrtc.path if nvrtc else 'not installed'}"


def _chosen_nvrtc(architecture: str, driver_major: int) -> Nvrtc | None:
    """Give the NVRTC that is to compile for this card and driver, or None if nvcc is to.

    It reads PYPOOL_CUDA_COMPILER, and raises an error if no compiler that it allows can serve.
    """
    choice = os.environ.get("PYPOOL_CUDA_COMPILER", "")
    if choice not in ("", "nvrtc", "nvcc"):
        raise ValueError(f"PYPOOL_CUDA_COMPILER is {choice!r}, but must be 'nvrtc' or 'nvcc'")
    if choice == "nvcc":
        return None
    nvrtc = installed_nvrtc()
    if nvrtc is None:
        lack = "NVRTC is not installed"
    elif nvrtc.major > driver_major:
        lack = f"{nvrtc.path} is for CUDA {nvrtc.major}, but the driver is for CUDA {driver_major}"
    elif architecture not in nvrtc.architectures:
        lack = f"{nvrtc.path} does not know this card's {architecture}"
    else:
        return nvrtc
    if not choice and shutil.which("nvcc"):
        return None
    if not choice:
        lack = f"nvcc is not on PATH and {lack}"
    raise RuntimeError(
        f"CUDA kernels are compiled on first use, but {lack}: "
        f"{_how_to_get_nvrtc(architecture, driver_major)}"
    )


def _how_to_get_nvrtc(architecture: str, driver_major: int) -> str:
    """The commands that install the newest NVRTC that suits both the card and the driver."""
    capability = int(architecture.removeprefix("sm_"))
    install = "pip install --upgrade"
    if driver_major >= 13 and capability >= _OLDEST_CAPABILITY_OF_CUDA_13:
        return f"run `{install} 'nvidia-cuda-nvrtc=={driver_major}.*'`"
    # The wheels of later versions have another name, and are found first if both are installed.
    for_cuda_12 = "'cuda-bindings==12.*' nvidia-cuda-nvrtc-cu12"
    return f"run `pip uninstall nvidia-cuda-nvrtc` and `{install} {for_cuda_12}`"


def compiled(text: str, architecture: str) -> bytes:
    """Compile a kernel's source with nvcc, and give the machine code."""
    if shutil.which("nvcc") is None:
        raise RuntimeError("CUDA kernels are compiled on first use, but nvcc is not on PATH")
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
    """Hash the templates, so that a change to any of them makes the cached kernels stale."""
    paths = sorted(CUDA_SOURCES.rglob("*.cu*"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).digest()


def _write_at_once(path: Path, content: bytes) -> None:
    """Write a file through a temporary one, so that no other process sees half of it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    os.replace(file.name, path)
