"""Finds the C compiler, and chooses the flags that depend on it and on the target system."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

from .units import PYX

NO_COMPILER = """\
pypool needs GCC or Clang, since its kernels use their vector types, and `{}` {}.
On Windows, MSVC will not do: put the `gcc` of MinGW-w64 on PATH and leave CC unset, or install a
wheel file that was built with it. docs/platforms.md has the steps."""
LIBRARY_SUFFIXES = {"windows": ".dll", "macos": ".dylib", "unix": ".so"}
EXPORTS = f"-Wl,--version-script={(PYX / 'capi/exports.map').as_posix()}"
LIBRARY_FLAGS = {
    "windows": ["-shared", EXPORTS, "-Wl,--gc-sections"],
    "macos": ["-dynamiclib", "-Wl,-dead_strip", "-Wl,-install_name,@rpath/libpypool.dylib"],
    "unix": [
        *("-shared", "-Wl,-soname,libpypool.so", EXPORTS),
        # A use of Python that outlives the collection of unused code fails the link.
        *("-Wl,--gc-sections", "-Wl,--no-undefined"),
        # The variants of a function then lie together, and the wheel is a fifth smaller.
        "-Wl,--sort-section=name",
        # Unloading would take the OpenMP runtime from under its idle threads.
        "-Wl,-z,nodelete",
    ],
}
CLANG_FLAGS = [
    "-Wno-unknown-warning-option",
    *("-Wno-tautological-compare", "-Wno-bitwise-conditional-parentheses"),
]
SYSTEM_FLAGS = {
    # The pyconfig.h of older Pythons finds that out only under MSVC.
    "windows": ["-DMS_WIN64="],
    # There int64_t is as wide as the intmax_t of "%jd", but is another type.
    "macos": ["-Wno-format"],
    "unix": [],
}
# Windows aligns the stack to 16 bytes, yet GCC spills wider vectors with aligned moves.
MINGW_GCC_FLAGS = ["-Wa,-muse-unaligned-vector-move"]


class OpenMP(NamedTuple):
    """The flags that turn OpenMP on. Both lists are empty in a build without threads."""

    compiling: list[str]
    linking: list[str]


OPENMP_FORMS = [
    OpenMP(["-fopenmp"], ["-fopenmp"]),
    # Apple's driver refuses the option, but the compiler behind it takes it.
    OpenMP(["-Xpreprocessor", "-fopenmp"], ["-lomp"]),
]
OPENMP_PROGRAM = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < _OPENMP; }"


def words_of(text: str) -> list[str]:
    """Splits a command line into its arguments, as a shell would."""
    # A shell's rules would drop the backslashes of a Windows path.
    return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)


def flags_from(variable: str) -> list[str]:
    """The arguments in an environment variable such as CFLAGS, or none if it is unset."""
    return words_of(os.environ.get(variable, ""))


class Toolchain:
    """The compiler that $CC names, or else the one that built Python. It must be GCC or Clang.

    The target system is read from the compiler's predefined macros, so cross-compilers work too.
    """

    def __init__(self) -> None:
        # Python for Windows names no compiler.
        self.cc = flags_from("CC") or words_of(sysconfig.get_config_var("CC") or "gcc")
        if shutil.which(self.cc[0]) is None:
            raise SystemExit(NO_COMPILER.format(self.cc[0], "was not found"))
        if sys.platform == "darwin":
            # The kernels suit one processor, but setuptools would follow a universal Python.
            self.cc += words_of(os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}"))
        listing = subprocess.run(
            [*self.cc, "-dM", "-E", "-x", "c", "-"], input="", capture_output=True, text=True
        )
        macros = set(re.findall(r"#define (\w+)", listing.stdout))
        if "__GNUC__" not in macros:
            raise SystemExit(NO_COMPILER.format(" ".join(self.cc), "does not answer as they do"))
        self.version = subprocess.check_output([*self.cc, "--version"])
        self.system = (
            "windows" if "_WIN32" in macros else "macos" if "__APPLE__" in macros else "unix"
        )
        self.library_suffix = LIBRARY_SUFFIXES[self.system]
        self.library_flags = LIBRARY_FLAGS[self.system]
        # The flags that this compiler needs for every file that it compiles for this system.
        self.own_flags = list(SYSTEM_FLAGS[self.system])
        if "__clang__" in macros:
            self.own_flags += CLANG_FLAGS
        elif self.system == "windows":
            self.own_flags += MINGW_GCC_FLAGS

    def output_of(self, *arguments: str) -> str:
        """Runs the compiler with $CFLAGS and the arguments, and returns what it prints."""
        command = [*self.cc, *flags_from("CFLAGS"), *arguments]
        return subprocess.check_output(command, text=True).strip()

    def links(self, flags: list[str], program: str = "int main(void) { return 0; }") -> bool:
        """Whether the C `program` compiles and links with `flags`. It is not run."""
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(f"{program}\n")
            command = [*self.cc, str(source), *self.own_flags, *flags, "-o", f"{folder}/probe"]
            return subprocess.run(command, capture_output=True).returncode == 0

    def openmp(self) -> OpenMP:
        """The first of OPENMP_FORMS that links, or no flags if none does.

        PYPOOL_OPENMP=0 turns OpenMP off, and with PYPOOL_OPENMP=1 its absence stops the build.
        """
        wanted = os.environ.get("PYPOOL_OPENMP")
        if wanted == "0":
            return OpenMP([], [])
        flags = [*flags_from("CFLAGS"), *flags_from("LDFLAGS")]
        for form in OPENMP_FORMS:
            if self.links([*flags, *form.compiling, *form.linking], OPENMP_PROGRAM):
                return form
        if wanted == "1":
            raise SystemExit(f"PYPOOL_OPENMP is 1, but `{' '.join(self.cc)}` finds no OpenMP")
        return OpenMP([], [])

    def program(self, name: str) -> list[str]:
        """The command for a tool of the target's binutils, such as "ar", which $AR overrides."""
        return flags_from(name.upper()) or [self.output_of(f"-print-prog-name={name}")]

    def copy_runtime_beside(self, dll: Path) -> None:
        """Copies the compiler's DLLs that `dll` needs, and those that they need, into its folder.

        Python does not look for a DLL's dependencies on PATH.
        """
        headers = subprocess.check_output([*self.program("objdump"), "-p", str(dll)], text=True)
        programs = Path(shutil.which(self.cc[0]) or "").parent
        # The names of Windows' own DLLs do not start with "lib".
        for name in re.findall(r"DLL Name: (lib\S+)", headers):
            source = programs / name
            if not source.is_file():
                source = Path(self.output_of(f"-print-file-name={name}"))
            copy = dll.with_name(name)
            command = [*self.program("objcopy"), "--strip-debug", str(source), str(copy)]
            subprocess.run(command, check=True)
            self.copy_runtime_beside(copy)
