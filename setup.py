"""Builds libpypool, with each operation once per variant and instruction set, and the extension.

PYPOOL_OPENMP=0 builds without threads. PYPOOL_AVX2=0 and PYPOOL_AVX512=0 leave out those sets.
PYPOOL_WIDE_ON_AVX2=1 is for tests: it makes "avx512" of portable 64-byte vectors, which AVX2 runs.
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
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import Cython
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

PYX = Path("pyx")
SIZE_UNITS = ("geometry", "windows")
SHARED_UNITS = (
    *(f"core/{name}" for name in (*SIZE_UNITS, "tiles", "dispatch", "scheduler")),
    *("stages/cuts", "loops/order/sorting"),
)
# The extension loads its kernels from libpypool, but keeps thread settings of its own.
BINDING_SOURCES = ("machine.c", "quota.c")
# Units that learn their types at run time, and so are built once for each instruction set.
STAGES = (
    *("core/masks", "stages/blocks", "stages/missing", "stages/missing_backward"),
    "loops/pyramid/pyramid",
)
STAGE_HELPERS = ("boxes", "convert", "store", "screen", "loading", "quantiles")
# The others count on the compiler to vectorise their loops.
SCALAR_STAGES = ("stages/missing", "stages/loading")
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

LIBRARY = "pypool.lib.libpypool"
CAPI = PYX / "capi"
C_SOURCES = [str(path) for path in sorted(PYX.glob("platform/*.c"))]
INCLUDES = [f"-I{PYX}", "-Ipypool/include"]
PYTHON_INCLUDE = f"-I{sysconfig.get_path('include')}"
PRELUDE = """#include <Python.h>
#ifdef __AVX2__
#include <immintrin.h>
#elif defined __ARM_NEON
#include <arm_neon.h>
#endif
"""
WIDE_ON_AVX2 = os.environ.get("PYPOOL_WIDE_ON_AVX2") == "1"
TABLE_FLAGS = ["-DPP_WIDE_ON_AVX2"] * WIDE_ON_AVX2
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


class InstructionSet(NamedTuple):
    name: str
    vector_bytes: int
    tuned: bool
    wide: bool
    flags: list[str]


def rows_of(table: str, macro: str) -> list[list[str]]:
    rows = re.findall(rf"^{macro}\((.*)\)", table, re.MULTILINE)
    return [re.split(", +", row) for row in rows]


VARIANTS = rows_of((PYX / "core/variants.h").read_text(), "VARIANT")


def instruction_sets(cc: list[str]) -> list[InstructionSet]:
    """Those of the processor that this compiler builds for."""
    command = [*cc, *flags_from("CFLAGS"), *TABLE_FLAGS, "-E", str(PYX / "simd/instruction_sets.h")]
    rows = rows_of(subprocess.check_output(command, text=True), "INSTRUCTION_SET")
    return [
        InstructionSet(name, int(size), tuned == "1", wide == "1", flags.strip('"').split())
        for name, size, tuned, wide, flags, _ in rows
    ]


def isa_unit(isa: InstructionSet, source: str, suffix: str, flags: list[str]) -> Unit:
    name = f"{Path(source).name}{suffix}_{isa.name}"
    defines = [f"-Dpp_variant=pp_{name}", f"-DPP_ISA={isa.name}"]
    header = "portable" if isa.wide and WIDE_ON_AVX2 else isa.name
    defines += [f'-DPP_ISA_HEADER="simd/{header}.h"', f"-DVECTOR_BYTES={isa.vector_bytes}"]
    return Unit(source, name, [*flags, *isa.flags, *defines])


def variant_unit(isa: InstructionSet, variant: list[str]) -> Unit | None:
    source, cell, lane, masking, omitting, compensated, unrolled, optional, wide = variant
    if (optional == "1" and not isa.tuned) or (isa.wide and wide == "0"):
        return None
    flags = [
        # Rare types and old processors do not repay much build time.
        "-O2" if isa.tuned and (unrolled, optional) != ("0", "1") else "-O1",
        *(f"-DPP_CELL=PP_{cell}", f"-DPP_LANE=PP_{lane}", f"-DPP_MASKING={masking}"),
        *(f"-DPP_OMITTING={omitting}", f"-DPP_COMPENSATED={compensated}"),
        f"-DPP_UNROLLED={unrolled if isa.tuned else 0}",
    ]
    return isa_unit(isa, f"ops/{source}", f"_{cell}_{lane}_{masking}{omitting}{compensated}", flags)


def stage_unit(isa: InstructionSet, source: str) -> Unit:
    level = "-O1" if source in SCALAR_STAGES else "-O3"
    return isa_unit(isa, source, "", [level, "-DPP_CELL=PP_INT8", "-DPP_LANE=PP_INT8"])


def registry(
    sets: list[InstructionSet],
    variants: list[list[Unit | None]],
    stages: dict[str, list[Unit | None]],
) -> str:
    """The C tables that core/dispatch.pyx reads, with an entry per instruction set."""

    def row(units: list[Unit | None]) -> str:
        return "{" + ", ".join(f"pp_{unit.name}" if unit else "0" for unit in units) + "}"

    lines = [
        "typedef int (*pp_entry)(void *job);",
        f"enum {{ PP_VARIANT_COUNT = {len(VARIANTS)} }};",
        *(f"int pp_{unit.name}(void *);" for unit in chain(*variants, *stages.values()) if unit),
        "static const pp_entry pp_variants[][PP_VARIANT_COUNT] = {",
        *(f"{row(units)}," for units in variants),
        "};",
        f"static const int pp_is_wide[] = {{{', '.join(str(+s.wide) for s in sets)}}};",
        *(f"static const pp_entry pp_{name}[] = {row(units)};" for name, units in stages.items()),
    ]
    return "\n".join([*lines, ""])


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def declarations_of(source: Path, found: dict[Path, bytes]) -> dict[Path, bytes]:
    """A Cython file, and all that it includes or cimports from this project."""
    found[source] = source.read_bytes()
    text = found[source].decode()
    names = re.findall(r'^include "(.*)"', text, re.MULTILINE)
    modules = re.findall(r"^(?:from|cimport) ([\w.]+)", text, re.MULTILINE)
    names += [module.replace(".", "/") + ".pxd" for module in modules]
    names += ["pypool/capi.pxd"] * ("pypool" in modules)
    for path in (folder / name for name in names for folder in (PYX, Path())):
        if path.is_file() and path not in found:
            declarations_of(path, found)
    return found


def headers_in(code: bytes, found: dict[Path, bytes]) -> dict[Path, bytes]:
    """This project's headers that some C code or flags name, and those that they name."""
    names = map(bytes.decode, re.findall(rb'"([\w/]+\.h)"', code))
    for path in (Path(folder, name) for name in names for folder in (PYX, "pypool/include")):
        if path.is_file() and path not in found:
            found[path] = path.read_bytes()
            headers_in(found[path], found)
    return found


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
        self.openmp = ["-fopenmp"] * self.enabled("PYPOOL_OPENMP", ["-fopenmp"], "#include <omp.h>")
        sets = instruction_sets(self.cc)
        built = [s for s in sets if self.enabled(f"PYPOOL_{s.name.upper()}", s.flags)]
        if not built:
            raise SystemExit(f"pypool needs a compiler that links, and its {sets[0].name} kernels")
        self.machine_flags = ["-O2", *COMMON_FLAGS, *TABLE_FLAGS, *self.openmp]
        self.machine_flags += [f"-DPP_BUILT_{s.name}={int(s in built)}" for s in sets]
        self.preludes, self.prelude_lock = tempfile.TemporaryDirectory(), threading.Lock()
        with self.preludes:
            self.kernels = self.compile_units(self.kernel_units(sets, built))
            super().build_extensions()

    def kernel_units(self, sets: list[InstructionSet], built: list[InstructionSet]) -> list[Unit]:
        variants: list[list[Unit | None]] = []
        last_whole = [isa for isa in built if not isa.wide][-1]
        for isa in sets:
            best = isa._replace(tuned=isa.tuned or isa == last_whole)
            variants.append([variant_unit(best, row) if isa in built else None for row in VARIANTS])
        stages = {
            Path(source).name: [stage_unit(s, source) if s in built else None for s in sets]
            for source in STAGES
        }
        tables = registry(sets, variants, stages)
        folder = self.cache / f"registry-{digest(tables)}"
        folder.mkdir(exist_ok=True)
        (folder / "registry.h").write_text(tables)
        shared = [
            Unit(source, Path(source).name, ["-O2", f"-I{folder}"]) for source in SHARED_UNITS
        ]
        helpers = [stage_unit(isa, f"stages/{name}") for isa in built for name in STAGE_HELPERS]
        return [*shared, *helpers, *filter(None, chain(*stages.values(), *variants))]

    def build_extension(self, ext: Extension) -> None:
        if ext.name == LIBRARY:
            self.link_library(Path(self.get_ext_fullpath(ext.name)))
            return
        binding = Path(self.build_temp, "_core.c")
        binding.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.cythonize("python/_core"), binding)
        ext.sources = [str(binding), *(str(PYX / "platform" / name) for name in BINDING_SOURCES)]
        ext.extra_objects = self.compile_units([Unit(f"core/{n}", n, ["-O2"]) for n in SIZE_UNITS])
        ext.include_dirs = [str(PYX)]
        ext.extra_compile_args = self.machine_flags
        ext.extra_link_args = [*self.openmp, "-lm"]
        super().build_extension(ext)

    def link_library(self, target: Path) -> None:
        names = sorted(path.stem for path in CAPI.glob("*.pyx"))
        units = [Unit(f"capi/{name}", name, ["-O2"]) for name in names]
        target.parent.mkdir(parents=True, exist_ok=True)
        command = [
            *(*self.cc, "-fPIC", "-pthread", *self.machine_flags, *INCLUDES),
            *flags_from("CFLAGS"),
            *(*C_SOURCES, *sorted(CAPI.glob("*.c"))),
            *(*self.compile_units(units), *self.kernels),
            *(*LIBRARY_FLAGS, *flags_from("LDFLAGS"), "-lm", "-o", target),
        ]
        subprocess.run(command, check=True)

    def get_ext_filename(self, fullname: str) -> str:
        if fullname.endswith("libpypool"):  # some callers leave out the package
            return os.path.join(*fullname.split(".")) + LIBRARY_SUFFIX
        return super().get_ext_filename(fullname)

    def enabled(self, switch: str, flags: list[str], prelude: str = "") -> bool:
        """Whether a feature is wanted, and a program that uses it links."""
        if os.environ.get(switch) == "0":
            return False
        with tempfile.TemporaryDirectory() as folder:
            probe = subprocess.run(
                [*self.cc, *flags, "-x", "c", "-", "-o", f"{folder}/probe"],
                input=f"{prelude}\nint main(void) {{ return 0; }}\n".encode(),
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
        path, name = PYX / f"{source}.pyx", Path(source).name
        # Under its own name, Cython would take the .pxd beside it for that module's declarations.
        module = "pypool._core" if name == "_core" else f"pp_{name}"
        command = [sys.executable, "-m", "cython", "-X", DIRECTIVES, "--module-name", module]
        key = digest(Cython.__version__, DIRECTIVES, list(declarations_of(path, {}).values()))
        return self.cached(f"{name}-{key}.c", [*command, f"-I{PYX}", "-I.", str(path)])

    def compile_units(self, units: list[Unit]) -> list[str]:
        sources = sorted({unit.source for unit in units})
        generated = dict(zip(sources, in_parallel(self.cythonize, sources), strict=True))
        objects = in_parallel(lambda unit: self.compile_unit(unit, generated[unit.source]), units)
        return [str(path) for path in objects]

    def compile_unit(self, unit: Unit, generated: Path) -> Path:
        flags = [
            *("-fPIC", *unit.flags, *COMMON_FLAGS, *SERIAL_FLAGS),
            f"-D__pyx_module_is_main_pp_{Path(unit.source).name}=pp_unused_{unit.name}",
            *flags_from("CFLAGS"),
        ]
        # Comments quote the Cython source, and may change without changing the code.
        code = re.sub(rb"/\*.*?\*/", b"", generated.read_bytes(), flags=re.DOTALL)
        headers = headers_in(code + " ".join(unit.flags).encode(), {})
        key = digest(self.cc_version, flags, code, list(headers.values()))
        target = self.cache / f"{unit.name}-{key}.o"
        if target.exists():
            return target
        prelude = self.precompiled([flag for flag in flags if not flag.startswith(("-D", "-I"))])
        command = [*self.cc, *flags, *INCLUDES, PYTHON_INCLUDE, "-include", str(prelude)]
        return self.cached(target.name, [*command, "-c", str(generated)])

    def precompiled(self, flags: list[str]) -> Path:
        """Parsing the system's headers anew for each unit would take a fifth of the build."""
        header = Path(self.preludes.name, f"{digest(flags)}.h")
        with self.prelude_lock:
            if not header.exists():
                header.write_text(PRELUDE)
                command = [*self.cc, *flags, PYTHON_INCLUDE, "-x", "c-header", str(header)]
                subprocess.run([*command, "-o", f"{header}.gch"], check=True)
        return header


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
    ext_modules=[Extension(name, C_SOURCES) for name in ("pypool._core", LIBRARY)],
    cmdclass={"build_ext": BuildKernels, "build_library": BuildLibrary},
    options={"build_ext": {"force": True, "parallel": 2}},
)
