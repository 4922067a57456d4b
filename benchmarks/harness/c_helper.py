"""Build and load the C file that lies beside a benchmark module."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pypool


def load_c_helper(module_file: str, *flags: str) -> ctypes.CDLL:
    source, compiler = Path(module_file).with_suffix(".c"), shlex.split(os.environ.get("CC", "cc"))
    with tempfile.TemporaryDirectory() as directory:
        library = str(Path(directory, f"{source.stem}.so"))
        subprocess.run([*compiler, "-shared", "-fPIC", source, *flags, "-o", library], check=True)
        return ctypes.CDLL(library)


def load_c_caller(module_file: str) -> ctypes.CDLL:
    """The same for a C file that calls libpypool, whose functions the result has too."""
    include = Path(pypool.get_include())
    lib = include.with_name("lib")
    flags = ("-O2", f"-I{include}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lpypool")
    caller = load_c_helper(module_file, *flags)
    caller.pypool_last_error.restype = ctypes.c_char_p
    return caller
