"""Build and load the C file that lies beside a benchmark module."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path


def load_c_helper(module_file: str, *flags: str) -> ctypes.CDLL:
    source, compiler = Path(module_file).with_suffix(".c"), shlex.split(os.environ.get("CC", "cc"))
    with tempfile.TemporaryDirectory() as directory:
        library = str(Path(directory, f"{source.stem}.so"))
        subprocess.run([*compiler, "-shared", "-fPIC", source, *flags, "-o", library], check=True)
        return ctypes.CDLL(library)
