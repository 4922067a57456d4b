"""Builds the kernels once per variant and instruction set, for both the extension and libpypool.

PYPOOL_OPENMP=0 builds without threads, and PYPOOL_AVX2=0 with the baseline kernels only.
PYPOOL_BUILD_CACHE names a folder in which generated C and kernel objects are kept by content, so
that later builds, for any Python, reuse them. `python setup.py build_library -b DIR` builds only
DIR/pypool/lib/libpypool.so, with $CC, $CFLAGS and $LDFLAGS, which may be a cross-compiler's.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import Cython
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

PYX = Path("pyx")
SHARED_UNITS = ("geometry", "spans", "tiling", "dispatch", "sharing")
UNITS_PER_INSTRUCTION_SET = ("deliver", "mask_check")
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
INSTRUCTION_SETS = {"baseline": [], "avx2": ["-mavx2", "-mf16c"]}

LIBRARY = "pypool.lib.libpypool"
CAPI = PYX / "capi"
CAPI_HEADERS = [*sorted(CAPI.glob("*.h")), Path("pypool/include/pypool.h")]
CAPI_DECLARATIONS = [*sorted(CAPI.glob("*.pxd")), Path("pypool/capi.pxd")]
if sys.platform == "darwin":
    LIBRARY_SUFFIX = ".dylib"
    LIBRARY_FLAGS = ["-dynamiclib", "-Wl,-dead_strip,-install_name,@rpath/libpypool.dylib"]
else:
    LIBRARY_SUFFIX = ".so"
    LIBRARY_FLAGS = [
        *("-shared", "-Wl,-soname,libpypool.so", f"-Wl,--version-script={CAPI / 'exports.map'}"),
        # A use of Python that outlives the collection of unused code fails the link.
        *("-Wl,--gc-sections", "-Wl,--no-undefined"),
        # Unloading would take the OpenMP runtime from under its idle threads.
        "-Wl,-z,nodelete",
    ]


class Unit(NamedTuple):
    """One compilation of a .pyx file without Python."""

    source: str
    name: str
    flags: list[str]


def serial_units(instruction_sets: list[str]) -> Iterator[Unit]:
    has_avx2 = ["-DPP_HAS_AVX2"] if "avx2" in instruction_sets else []
    for source in SHARED_UNITS:
        yield Unit(source, source, ["-O2", *has_avx2])
    variants = re.findall(r"^VARIANT\((.*)\)$", (PYX / "variants.h").read_text(), re.MULTILINE)
    for isa in instruction_sets:
        flags = [f"-DPP_ISA={isa}", *INSTRUCTION_SETS[isa]]
        for source in UNITS_PER_INSTRUCTION_SET:
            yield Unit(source, f"{source}_{isa}", ["-O3", *flags])
        for variant in variants:
            source, cell, lane, *switches, unrolled, optional = re.split(", +", variant)
            masking, omitting, compensated = switches
            name = f"{source}_{cell}_{lane}_{masking}{omitting}{compensated}_{isa}"
            defines = [
                *(f"-Dpp_variant=pp_{name}", f"-DPP_CELL=PP_{cell}", f"-DPP_LANE=PP_{lane}"),
                *(f"-DPP_MASKING={masking}", f"-DPP_OMITTING={omitting}"),
                f"-DPP_COMPENSATED={compensated}",
            ]
            # Rare types and old processors do not repay much build time.
            if isa == instruction_sets[-1]:
                effort = "-O1" if (unrolled, optional) == ("0", "1") else "-O2"
                yield Unit(source, name, [effort, f"-DPP_UNROLLED={unrolled}", *flags, *defines])
            elif optional == "0":
                yield Unit(source, name, ["-O1", "-DPP_UNROLLED=0", *flags, *defines])


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def contents(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(PYX.glob(pattern))]


def in_parallel(function: Callable[[Any], Path], items: Iterable[Any]) -> list[Path]:
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        return list(workers.map(function, items))


def flags_from(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


class BuildKernels(build_ext):
    def build_extensions(self) -> None:
        if self.compiler.compiler_type != "unix":
            raise SystemExit("pypool needs GCC or Clang: its kernels use their vector types")
        self.cache = Path(os.environ.get("PYPOOL_BUILD_CACHE") or self.build_temp)
        self.cache.mkdir(parents=True, exist_ok=True)
        self.cc = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
        self.cc_version = subprocess.check_output([*self.cc, "--version"])
        has_openmp = self.enabled("PYPOOL_OPENMP", "omp.h", "-fopenmp")
        has_avx2 = self.enabled("PYPOOL_AVX2", "immintrin.h", *INSTRUCTION_SETS["avx2"])
        self.openmp = ["-fopenmp"] * has_openmp
        self.machine_flags = ["-O2", *COMMON_FLAGS, *self.openmp, *(["-DPP_HAS_AVX2"] * has_avx2)]
        units = serial_units(["baseline", "avx2"] if has_avx2 else ["baseline"])
        self.kernels = self.compile_units(list(units))
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        if ext.name == LIBRARY:
            self.link_library(Path(self.get_ext_fullpath(ext.name)))
            return
        binding = Path(self.build_temp, "_core.c")
        binding.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.cythonize("_core"), binding)
        ext.sources = [str(binding), *map(str, sorted(PYX.glob("*.c")))]
        ext.extra_objects = self.kernels
        ext.include_dirs = [str(PYX)]
        ext.extra_compile_args = self.machine_flags
        ext.extra_link_args = [*self.openmp, "-lm"]
        super().build_extension(ext)

    def link_library(self, target: Path) -> None:
        includes = [f"-I{folder}" for folder in sorted({path.parent for path in CAPI_HEADERS})]
        names = sorted(path.stem for path in CAPI.glob("*.pyx"))
        units = [Unit(f"capi/{name}", name, ["-O2", *includes]) for name in names]
        target.parent.mkdir(parents=True, exist_ok=True)
        command = [
            *(*self.cc, "-fPIC", "-pthread", *self.machine_flags, f"-I{PYX}", *includes),
            *flags_from("CFLAGS"),
            *(*sorted(PYX.glob("*.c")), *sorted(CAPI.glob("*.c"))),
            *(*self.compile_units(units), *self.kernels),
            *(*LIBRARY_FLAGS, *flags_from("LDFLAGS"), "-lm", "-o", target),
        ]
        subprocess.run(command, check=True)

    def get_ext_filename(self, fullname: str) -> str:
        if fullname.endswith("libpypool"):  # some callers leave out the package
            return os.path.join(*fullname.split(".")) + LIBRARY_SUFFIX
        return super().get_ext_filename(fullname)

    def enabled(self, switch: str, header: str, *flags: str) -> bool:
        """Whether a feature is wanted, and a program that uses it links."""
        if os.environ.get(switch) == "0":
            return False
        with tempfile.TemporaryDirectory() as folder:
            probe = subprocess.run(
                [*self.cc, *flags, "-x", "c", "-", "-o", f"{folder}/probe"],
                input=f"#include <{header}>\nint main(void) {{ return 0; }}\n".encode(),
                capture_output=True,
            )
        return probe.returncode == 0

    def cached(self, file_name: str, command: list[str]) -> Path:
        """The file that `command -o` writes. It appears whole or not at all."""
        target = self.cache / file_name
        if not target.exists():
            with tempfile.TemporaryDirectory(dir=self.cache) as folder:
                partial = Path(folder, "generated" + target.suffix)
                subprocess.run([*command, "-o", str(partial)], check=True)
                partial.replace(target)
        return target

    def cythonize(self, source: str) -> Path:
        inputs, name = contents(f"{source}.pyx", "*.pxd", "*.pxi"), Path(source).name
        module = "pypool._core" if source == "_core" else name
        command = [sys.executable, "-m", "cython", "-X", DIRECTIVES, "--module-name", module]
        if source.startswith("capi/"):
            inputs += [path.read_bytes() for path in CAPI_DECLARATIONS]
            command += [f"-I{CAPI}", f"-I{PYX}", "-I."]
        key = digest(Cython.__version__, DIRECTIVES, inputs)
        return self.cached(f"{name}-{key}.c", [*command, str(PYX / f"{source}.pyx")])

    def compile_units(self, units: list[Unit]) -> list[str]:
        sources = sorted({unit.source for unit in units})
        generated = dict(zip(sources, in_parallel(self.cythonize, sources), strict=True))
        objects = in_parallel(lambda unit: self.compile_unit(unit, generated[unit.source]), units)
        return [str(path) for path in objects]

    def compile_unit(self, unit: Unit, generated: Path) -> Path:
        flags = [
            *("-fPIC", *unit.flags, *COMMON_FLAGS, *SERIAL_FLAGS),
            f"-D__pyx_module_is_main_{Path(unit.source).name}=pp_unused_{unit.name}",
            *flags_from("CFLAGS"),
        ]
        # Comments quote the Cython source, and may change without changing the code.
        code = re.sub(rb"/\*.*?\*/", b"", generated.read_bytes(), flags=re.DOTALL)
        headers = contents("*.h")
        if unit.source.startswith("capi/"):
            headers += [path.read_bytes() for path in CAPI_HEADERS]
        key = digest(self.cc_version, flags, code, headers)
        includes = [f"-I{PYX}", f"-I{sysconfig.get_path('include')}"]
        return self.cached(
            f"{unit.name}-{key}.o", [*self.cc, *flags, *includes, "-c", str(generated)]
        )


class BuildLibrary(BuildKernels):
    description = "build libpypool without the Python extension"

    def build_extension(self, ext: Extension) -> None:
        if ext.name == LIBRARY:
            super().build_extension(ext)


setup(
    packages=[*find_packages(include=["pypool", "pypool.*"]), "pypool._cuda_sources"],
    package_dir={"pypool._cuda_sources": "cuda"},
    include_package_data=False,
    package_data={
        "pypool": ["py.typed", "*.pyi", "*.pxd", "include/*", "lib/cmake/pypool/*"],
        "pypool._cuda_sources": ["**/*.cu", "**/*.cuh"],
    },
    ext_modules=[Extension(name, [str(PYX / "machine.c")]) for name in ("pypool._core", LIBRARY)],
    cmdclass={"build_ext": BuildKernels, "build_library": BuildLibrary},
    options={"build_ext": {"force": True, "parallel": 2}},
)
