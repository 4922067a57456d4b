"""Where the C interface is installed, for build scripts and the ``pypool-config`` command."""

from __future__ import annotations

from pathlib import Path

from .._paths import CUDA_SOURCES, LIBRARY, PACKAGE
from .config import VERSION


def get_include() -> str:
    """Give the folder of ``pypool.h``, the header of the C library, and of its Fortran module.

    The command ``pypool-config --cflags --libs`` prints all the flags that a program needs.

    Returns
    -------
    folder : str
        The path to pass to the compiler with ``-I``.

    See Also
    --------
    show_config : Prints the version of this installation.

    Examples
    --------
    >>> import os
    >>> sorted(os.listdir(pypool.get_include()))
    ['pypool.f90', 'pypool.h']
    """
    return str(PACKAGE / "include")


def main(command: str = "pypool-config") -> None:
    """The ``pypool-config`` command."""
    import argparse  # here, to keep `import pypool` quick
    import shlex

    include, lib = Path(get_include()), LIBRARY.parent
    answers = {
        "--cflags": (shlex.join([f"-I{include}"]), "compiler flags, quoted for a shell"),
        "--libs": (
            shlex.join([f"-L{lib}", f"-Wl,-rpath,{lib}", "-lpypool"]),
            "linker flags with the run path, quoted for a shell",
        ),
        "--library": (LIBRARY, "the path of the shared library"),
        "--fortran-module": (include / "pypool.f90", "the path of the Fortran module's source"),
        "--cmake-dir": (lib / "cmake" / "pypool", "the value for CMake's pypool_DIR"),
        "--pkgconfig-dir": (lib / "pkgconfig", "the folder to put on PKG_CONFIG_PATH"),
        "--cuda-dir": (CUDA_SOURCES, "the folder of the CUDA sources"),
        "--version": (VERSION, "pypool's version"),
    }
    parser = argparse.ArgumentParser(
        prog=command, description="Print what a program needs to use libpypool."
    )
    for option, (answer, meaning) in answers.items():
        parser.add_argument(option, dest="words", action="append_const", const=answer, help=meaning)
    words = parser.parse_args().words
    if words is None:
        parser.error("give at least one option")
    print(*words)
