"""Compiles Cython files to objects that need no Python, and caches both steps by content.

A cached file is named after a hash of its command and of the project's files that went into it.
Only the compiler knows which files those are, so each compilation stores the list of files that it
read. A later build hashes the files on that list as they are then, and looks for that name. A new
`#include` or `cimport` cannot go unnoticed, because it changes a file that is on the list already.

No hash holds the path of the clone or the version of Python, so clones and Pythons share a cache.
"""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import Cython

from .toolchain import Toolchain, flags_from
from .units import PYX, Unit

DIRECTIVES = "language_level=3,boundscheck=False,wraparound=False,cdivision=True"

COMMON_FLAGS = [
    *(
        "-g0",
        "-fno-asynchronous-unwind-tables",
        "-fvisibility=hidden",
        "-ffunction-sections",
        "-fdata-sections",
    ),
    # No fused multiply-add, so that results do not depend on the instruction set.
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing"),
    *("-Wno-unused-function", "-Wno-unused-variable", "-Wno-psabi", "-Wno-maybe-uninitialized"),
]
# A static module initialiser is unused, so the compiler drops it, and all of Python with it.
SERIAL_FLAGS = [
    "-DPyMODINIT_FUNC=static PyObject*",
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    # GCC would otherwise pack scalars into vectors only to take them out again.
    "-fno-tree-slp-vectorize",
    # Unrolls loops of literal length. Clang does that unasked, and would warn.
    *("-fpeel-loops", "-Wno-ignored-optimization-argument"),
]

INCLUDES = [f"-I{PYX}", "-Ipypool/include"]
# On Windows, Python.h would replace the macro that makes the initialiser static.
PRELUDE = """#pragma push_macro("PyMODINIT_FUNC")
#undef PyMODINIT_FUNC
#include <Python.h>
#pragma pop_macro("PyMODINIT_FUNC")
#ifdef __clang__
/* It warns of each INDEPENDENT loop whose type has no vectors. */
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
#ifdef __AVX2__
#include <immintrin.h>
#elif defined __ARM_NEON
#include <arm_neon.h>
#endif
"""

# The folders of the project whose files a compiler may read. Files elsewhere belong to Cython, the
# C compiler or Python. The first two enter a key by their versions, and objects do not use Python.
SOURCE_FOLDERS = (PYX, Path("pypool"))
TRACED_CYTHON = Path(__file__).with_name("traced_cython.py")

Item = TypeVar("Item")
# Writes the file at the given path, and returns the names of the files that it read to do so.
Builder = Callable[[Path], list[str]]


def digest(*parts: object) -> str:
    """A short hash of the parts' `repr`, fit for a file name."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def digest_of_code(c_file: Path) -> str:
    """A hash of generated C without its comments, which quote the Cython source."""
    return digest(re.sub(rb"/\*.*?\*/", b"", c_file.read_bytes(), flags=re.DOTALL))


def project_files(names: Iterable[str]) -> list[str]:
    """The named files that lie in SOURCE_FOLDERS, sorted, and relative to the project's root."""
    root = Path.cwd()
    paths = {Path(os.path.abspath(name)) for name in names}
    return sorted(
        path.relative_to(root).as_posix()
        for path in paths
        if any(path.is_relative_to(root / folder) for folder in SOURCE_FOLDERS)
    )


def prerequisites_of(rule: str) -> list[str]:
    """The files after the colon of a Makefile rule, such as a compiler writes for -MMD."""
    words = re.split(r"(?<!\\)\s+", rule.replace("\\\n", " ").strip())
    return [word.replace("\\ ", " ") for word in words[1:]]


def in_parallel(function: Callable[[Item], Path], items: Iterable[Item]) -> list[Path]:
    """Maps a function that waits for a compiler over the items, with a thread for each core."""
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        return list(workers.map(function, items))


class ObjectCache:
    """Builds C files and objects into `folder`, unless they are there already.

    Several builds may share the folder, even at the same time. `preludes` is a folder for
    precompiled headers, which suit only this build's Python and so are not shared.
    """

    def __init__(self, folder: Path, preludes: str, toolchain: Toolchain, python_include: str):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.preludes, self.prelude_lock = folder, preludes, threading.Lock()
        self.toolchain, self.python_include = toolchain, f"-I{python_include}"

    def folder_with_registry(self, tables: str) -> Path:
        """Writes `tables` as registry.h, in a folder that is named after their hash.

        A unit names that folder in its flags, so other tables give the unit another key.
        """
        folder = self.folder / f"registry-{digest(tables)}"
        folder.mkdir(exist_ok=True)
        (folder / "registry.h").write_text(tables)
        return folder

    def compile_units(self, units: list[Unit]) -> list[str]:
        """Returns the path of each unit's object. Units with one source share its C file."""
        sources = sorted({unit.source for unit in units})
        c_files = dict(zip(sources, in_parallel(self.cythonize, sources), strict=True))
        digests = {source: digest_of_code(path) for source, path in c_files.items()}

        def object_of(unit: Unit) -> Path:
            return self.compile_unit(unit, c_files[unit.source], digests[unit.source])

        return [str(path) for path in in_parallel(object_of, units)]

    def cythonize(self, source: str) -> Path:
        """Returns the C file that Cython makes of pyx/`source`.pyx."""
        name = Path(source).name
        # Under its own name, Cython would take the .pxd beside it for that module's declarations.
        module = "pypool._core" if name == "_core" else f"pp_{name}"
        arguments = ["-X", DIRECTIVES, "--module-name", module, f"-I{PYX}", "-I."]
        arguments.append((PYX / f"{source}.pyx").as_posix())

        def build(output: Path) -> list[str]:
            listing = output.with_suffix(".txt")
            command = [sys.executable, str(TRACED_CYTHON), str(listing), *arguments]
            subprocess.run([*command, "-o", str(output)], check=True)
            return listing.read_text(encoding="utf-8").splitlines()

        return self.cached(name, ".c", digest(Cython.__version__, arguments), build)

    def compile_unit(self, unit: Unit, c_file: Path, code_digest: str) -> Path:
        """Returns the unit's object, given its C file and that file's `digest_of_code`."""
        outer_flags = [*self.toolchain.own_flags, *flags_from("CFLAGS")]
        flags = [
            *("-fPIC", *unit.flags, *COMMON_FLAGS, *SERIAL_FLAGS),
            f"-D__pyx_module_is_main_pp_{Path(unit.source).name}=pp_unused_{unit.name}",
            *outer_flags,
        ]

        def build(output: Path) -> list[str]:
            # Units that differ only in their macros can share a precompiled header.
            own = [flag for flag in unit.flags if not flag.startswith(("-D", "-I"))]
            prelude = self.precompiled(["-fPIC", *own, *COMMON_FLAGS, *SERIAL_FLAGS, *outer_flags])
            rule = output.with_suffix(".d")
            command = [
                *(*self.toolchain.cc, *flags, *INCLUDES, self.python_include),
                *("-include", str(prelude), "-MMD", "-MF", str(rule), "-MT", "object"),
                *("-c", str(c_file), "-o", str(output)),
            ]
            subprocess.run(command, check=True)
            return prerequisites_of(os.fsdecode(rule.read_bytes()).replace("\r", ""))

        key = digest(self.toolchain.version, flags, PRELUDE, code_digest)
        return self.cached(unit.name, ".o", key, build)

    def cached(self, name: str, suffix: str, key: str, build: Builder) -> Path:
        """Returns the file that `build` writes, and calls `build` only if the cache lacks it.

        `key` must cover everything that shapes the file, except the project's files that `build`
        reads. The file appears in the cache whole or not at all.
        """

        def path_for(inputs: list[str]) -> Path:
            paths = map(Path, inputs)
            contents = [path.read_bytes() if path.is_file() else None for path in paths]
            return self.folder / f"{name}-{digest(key, inputs, contents)}{suffix}"

        # One key can have several lists, since branches differ in which files include which.
        listings = self.folder / f"{name}-{key}.inputs"
        for listing in listings.glob("*.txt"):
            target = path_for(listing.read_text(encoding="utf-8").splitlines())
            if target.exists():
                return target

        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            output = Path(folder, f"generated{suffix}")
            started = time.time()
            inputs = project_files(build(output))
            target = path_for(inputs)
            if any(started <= os.path.getmtime(path) <= time.time() for path in inputs):
                # An input was edited meanwhile, so the output may not match the name of `target`.
                return self.cached(name, suffix, key, build)
            output.replace(target)
            listing = Path(folder, f"{digest(inputs)}.txt")
            listing.write_text("\n".join(inputs), encoding="utf-8")
            listings.mkdir(exist_ok=True)
            listing.replace(listings / listing.name)
        return target

    def precompiled(self, flags: list[str]) -> Path:
        """Returns a header that holds PRELUDE, and precompiles it with `flags` on first use.

        Parsing the system's headers anew for each unit would take a fifth of the build.
        """
        header = Path(self.preludes, f"{digest(flags)}.h")
        with self.prelude_lock:
            if not header.exists():
                header.write_text(PRELUDE)
                command = [*self.toolchain.cc, *flags, self.python_include, "-x", "c-header"]
                subprocess.run([*command, str(header), "-o", f"{header}.gch"], check=True)
        return header
