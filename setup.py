"""Builds the kernels once per variant and instruction set, and links them into the extension.

PYPOOL_OPENMP=0 builds without threads. PYPOOL_BUILD_CACHE names a folder in which generated C
and kernel objects are kept by content, so that later builds, for any Python, reuse them.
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
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import Cython
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

PYX = Path("pyx")
SHARED_UNITS = ("geometry", "dispatch")
UNITS_PER_INSTRUCTION_SET = ("deliver", "mask_check")
DIRECTIVES = "language_level=3,boundscheck=False,wraparound=False,cdivision=True"

COMMON_FLAGS = [
    *("-g0", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"),
    # No fused multiply-add, so that results do not depend on the instruction set.
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing"),
    *("-Wno-unused-function", "-Wno-unused-variable", "-Wno-psabi", "-Wno-maybe-uninitialized"),
]
# A static module initialiser is unused, so the compiler drops it, and all of Python with it.
SERIAL_FLAGS = [
    "-DPyMODINIT_FUNC=static PyObject*",
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]
INSTRUCTION_SETS = {"baseline": [], "avx2": ["-mavx2", "-mf16c"]}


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
            source, cell, lane, masking, omitting, unrolled = variant.replace(" ", "").split(",")
            name = f"{source}_{cell}_{lane}_{masking}{omitting}_{isa}"
            defines = [
                *(f"-Dpp_variant=pp_{name}", f"-DPP_CELL=PP_{cell}", f"-DPP_LANE=PP_{lane}"),
                *(f"-DPP_MASKING={masking}", f"-DPP_OMITTING={omitting}"),
                f"-DPP_UNROLLED={unrolled}",
            ]
            yield Unit(source, name, ["-O2", "-fpeel-loops", *flags, *defines])


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def contents(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(PYX.glob(pattern))]


class BuildKernels(build_ext):
    def build_extension(self, ext: Extension) -> None:
        if self.compiler.compiler_type != "unix":
            raise SystemExit("pypool needs GCC or Clang: its kernels use their vector types")
        self.cache = Path(os.environ.get("PYPOOL_BUILD_CACHE") or self.build_temp)
        self.cache.mkdir(parents=True, exist_ok=True)
        self.cc = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
        self.cc_version = subprocess.check_output([*self.cc, "--version"])
        wants_openmp = os.environ.get("PYPOOL_OPENMP") != "0"
        openmp = ["-fopenmp"] if wants_openmp and self.links("#include <omp.h>", "-fopenmp") else []
        has_avx2 = self.links("#include <immintrin.h>", *INSTRUCTION_SETS["avx2"])
        units = list(serial_units(["baseline", "avx2"] if has_avx2 else ["baseline"]))
        sources = sorted({"_core", *(unit.source for unit in units)})
        with ThreadPoolExecutor(os.cpu_count()) as workers:
            generated = dict(zip(sources, workers.map(self.cythonize, sources), strict=True))
            objects = list(
                workers.map(lambda unit: self.compile_unit(unit, generated[unit.source]), units)
            )
        binding = Path(self.build_temp, "_core.c")
        binding.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(generated["_core"], binding)
        ext.sources = [str(binding), str(PYX / "machine.c")]
        ext.extra_objects = [str(path) for path in objects]
        ext.include_dirs = [str(PYX)]
        ext.extra_compile_args = [*COMMON_FLAGS, *openmp, *(["-DPP_HAS_AVX2"] * has_avx2)]
        ext.extra_link_args = [*openmp, "-lm"]
        super().build_extension(ext)

    def links(self, preamble: str, *flags: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = subprocess.run(
                [*self.cc, *flags, "-x", "c", "-", "-o", f"{folder}/probe"],
                input=f"{preamble}\nint main(void) {{ return 0; }}\n".encode(),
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
        key = digest(Cython.__version__, DIRECTIVES, contents(f"{source}.pyx", "*.pxd", "*.pxi"))
        module = "pypool._core" if source == "_core" else source
        command = [sys.executable, "-m", "cython", "-X", DIRECTIVES, "--module-name", module]
        return self.cached(f"{source}-{key}.c", [*command, str(PYX / f"{source}.pyx")])

    def compile_unit(self, unit: Unit, generated: Path) -> Path:
        flags = [
            *("-fPIC", *unit.flags, *COMMON_FLAGS, *SERIAL_FLAGS),
            f"-D__pyx_module_is_main_{unit.source}=pp_unused_{unit.name}",
            *shlex.split(os.environ.get("CFLAGS", "")),
        ]
        # Comments quote the Cython source, and may change without changing the code.
        code = re.sub(rb"/\*.*?\*/", b"", generated.read_bytes(), flags=re.DOTALL)
        key = digest(self.cc_version, flags, code, contents("*.h"))
        includes = [f"-I{PYX}", f"-I{sysconfig.get_path('include')}"]
        return self.cached(
            f"{unit.name}-{key}.o", [*self.cc, *flags, *includes, "-c", str(generated)]
        )


setup(
    packages=[*find_packages(include=["pypool", "pypool.*"]), "pypool._cuda_sources"],
    package_dir={"pypool._cuda_sources": "cuda"},
    package_data={"pypool": ["py.typed", "*.pyi"], "pypool._cuda_sources": ["*.cu", "*.cuh"]},
    ext_modules=[Extension("pypool._core", [str(PYX / "machine.c")])],
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"force": True}},
)
