"""Choose the OpenMP runtime that the extension will be linked to, before it is imported.

A wheel brings GCC's runtime with it. On Windows, the loader only needs to be told its folder.

On Linux a process holds one libgomp.so.1, and whichever copy is loaded first serves every library.
If that were the wheel's, a library that needs a newer one could no longer be imported. So the
newest copy on the machine is loaded here, unless the wheel's is as new.
"""

from __future__ import annotations

import ctypes
import importlib.util
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ._paths import LIBRARY

_LIBGOMP = "libgomp.so.1"
_BUNDLED = LIBRARY.parent / "openmp" / _LIBGOMP  # only the release wheels have it
_LOADER_CACHE = Path("/etc/ld.so.cache")


def _interface_version(library: Path) -> tuple[int, ...]:
    """Its highest symbol version, such as (5, 1) for GOMP_5.1, or () if it cannot be read."""
    try:
        content = library.read_bytes()
    except OSError:
        return ()
    versions = re.findall(rb"\0GOMP_(\d+(?:\.\d+)*)(?=\0)", content)
    return max((tuple(map(int, version.split(b"."))) for version in versions), default=())


def _other_copies() -> list[Path]:
    """Where other libraries would find libgomp: the loader's folders, conda's and PyTorch's."""
    folders = [Path(name) for name in os.environ.get("LD_LIBRARY_PATH", "").split(":") if name]
    folders += [Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib")]
    with suppress(OSError):
        names = _LOADER_CACHE.read_bytes().split(b"\0")
        suffix = f"/{_LIBGOMP}".encode()
        folders += [Path(os.fsdecode(name)).parent for name in names if name.endswith(suffix)]
    with suppress(ValueError):  # a stand-in in sys.modules has no spec
        if (torch := importlib.util.find_spec("torch")) and torch.origin:
            folders.append(Path(torch.origin).with_name("lib"))
    return [folder / _LIBGOMP for folder in dict.fromkeys(folders) if folder.is_absolute()]


def _load_newer_libgomp(bundled: Path, others: Iterable[Path]) -> None:
    """Load the newest of the `others` that is newer than `bundled`, if no copy is loaded yet."""
    with suppress(OSError):
        ctypes.CDLL(_LIBGOMP, os.RTLD_NOLOAD)
        return
    own_version = _interface_version(bundled)
    versions = {path: _interface_version(path) for path in others}
    newer = [path for path, version in versions.items() if version > own_version]
    for path in sorted(newer, key=versions.__getitem__, reverse=True):
        with suppress(OSError):  # it may be for another processor
            ctypes.CDLL(str(path))
            return


if sys.platform == "win32":
    os.add_dll_directory(str(LIBRARY.parent))
elif _BUNDLED.exists():
    _load_newer_libgomp(_BUNDLED, _other_copies())
