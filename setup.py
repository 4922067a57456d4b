"""Builds libpypool and the extension, with $CC, $CFLAGS and $LDFLAGS, a cross-compiler's too.

PYPOOL_OPENMP=0 builds without threads, and =1 insists on them. PYPOOL_AVX2=0 and PYPOOL_AVX512=0
leave out those sets.
PYPOOL_WIDE_ON_AVX2=1 is for tests: it makes "avx512" of portable 64-byte vectors, which AVX2 runs.
PYPOOL_BUILD_CACHE names a folder in which generated C and kernel objects are kept by content, so
that later builds, for any Python, reuse them.
PYPOOL_WINDOWS_PYTHON names the folder of the Python for which a cross-compiler builds.

`python setup.py build_library -b DIR` builds only DIR/pypool/lib/libpypool.so, or with `--static`
libpypool.a.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent))  # pip runs this file without its folder on the path

from pyx.buildtools import units
from pyx.buildtools.objects import COMMON_FLAGS, INCLUDES, ObjectCache
from pyx.buildtools.toolchain import Toolchain, flags_from
from pyx.buildtools.units import PYX

LIBRARY = "pypool.lib.libpypool"
CAPI = PYX / "capi"
C_SOURCES = [path.as_posix() for path in sorted(PYX.glob("platform/*.c"))]
# The extension loads its kernels from libpypool, but keeps thread settings of its own.
BINDING_SOURCES = [str(PYX / "platform" / name) for name in ("machine.c", "quota.c", "pages.c")]
WINDOWS_PYTHON = os.environ.get("PYPOOL_WINDOWS_PYTHON")
PYTHON_INCLUDE = f"{WINDOWS_PYTHON}/include" if WINDOWS_PYTHON else sysconfig.get_path("include")
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


class BuildKernels(build_ext):
    @cached_property
    def toolchain(self) -> Toolchain:
        return Toolchain()

    def build_extensions(self) -> None:
        toolchain = self.toolchain
        table = toolchain.output_of(*units.TABLE_FLAGS, "-E", str(PYX / "simd/instruction_sets.h"))
        sets = units.instruction_sets(table)
        wanted = [s for s in sets if os.environ.get(f"PYPOOL_{s.name.upper()}") != "0"]
        built = [s for s in wanted if toolchain.links(s.flags)]
        if not built:
            raise SystemExit(f"pypool needs a compiler that links, and its {sets[0].name} kernels")
        self.openmp = toolchain.openmp()
        self.machine_flags = [
            *("-O2", *COMMON_FLAGS, *units.TABLE_FLAGS, *toolchain.own_flags),
            *self.openmp.compiling,
            *(f"-DPP_BUILT_{s.name}={int(s in built)}" for s in sets),
        ]
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        cache = Path(os.environ.get("PYPOOL_BUILD_CACHE") or self.build_temp)
        with tempfile.TemporaryDirectory() as preludes:
            self.objects = ObjectCache(cache, preludes, toolchain, PYTHON_INCLUDE)
            vector_units, registry = units.vector_units(sets, built)
            include = f"-I{self.objects.folder_with_registry(registry)}"
            shared = units.plain_units(units.SHARED_UNITS, include)
            self.kernel_units = [*shared, *vector_units]
            super().build_extensions()  # the binding and the library, side by side

    def build_extension(self, ext: Extension) -> None:
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        if ext.name == LIBRARY:
            self.link_library(target)
            return
        binding = Path(self.build_temp, "_core.c")
        shutil.copyfile(self.objects.cythonize("python/_core"), binding)
        ext.sources = [str(binding), *BINDING_SOURCES]
        ext.extra_objects = self.objects.compile_units(units.plain_units(units.PLANNER_UNITS))
        if self.toolchain.system == "windows":
            self.link_windows_extension([*ext.sources, *ext.extra_objects], target)
            return
        ext.include_dirs = [str(PYX)]
        ext.extra_compile_args = self.machine_flags
        ext.extra_link_args = [*self.openmp.linking, "-lm"]
        super().build_extension(ext)

    def link_windows_extension(self, inputs: list[str], target: Path) -> None:
        """setuptools would take MSVC on Windows, and the host's settings elsewhere."""
        name = f"python3{sys.version_info.minor}{'t' * FREE_THREADED}.dll"
        flags = [f"-I{PYTHON_INCLUDE}", "-DNDEBUG", *["-DPy_GIL_DISABLED=1"] * FREE_THREADED]
        python = Path(WINDOWS_PYTHON or sys.base_prefix, name)
        self.link([*inputs, str(python)], ["-shared", "-fwrapv", *flags], target)

    def library_inputs(self) -> tuple[list[str], list[str]]:
        """Its C sources and its objects."""
        interface = units.plain_units(f"capi/{path.stem}" for path in sorted(CAPI.glob("*.pyx")))
        sources = [*C_SOURCES, *map(str, sorted(CAPI.glob("*.c")))]
        return sources, self.objects.compile_units([*interface, *self.kernel_units])

    def link_library(self, target: Path) -> None:
        sources, objects = self.library_inputs()
        self.link([*sources, *objects], self.toolchain.library_flags, target)
        if self.toolchain.system == "windows":
            self.toolchain.copy_runtime_beside(target)

    def c_command(self) -> list[str]:
        flags = ["-fPIC", "-pthread", *self.machine_flags, *INCLUDES, *flags_from("CFLAGS")]
        return [*self.toolchain.cc, *flags]

    def link(self, inputs: list[str], flags: list[str], target: Path) -> None:
        # In a file, since Windows limits a command to 32 kB.
        listing = Path(self.build_temp, f"{target.name}.inputs")
        listing.write_text("".join(f'"{Path(path).as_posix()}"\n' for path in inputs))
        libraries = [*flags_from("LDFLAGS"), *self.openmp.linking, "-lm"]
        command = [*self.c_command(), f"@{listing}", *flags, *libraries, "-o", str(target)]
        subprocess.run(command, check=True)

    def copy_extensions_to_source(self) -> None:
        super().copy_extensions_to_source()
        for dll in Path(self.build_lib, "pypool/lib").glob("*.dll"):
            shutil.copy(dll, "pypool/lib")

    def get_ext_filename(self, fullname: str) -> str:
        if fullname.endswith("libpypool"):  # some callers leave out the package
            return os.path.join(*fullname.split(".")) + self.toolchain.library_suffix
        return super().get_ext_filename(fullname)


class BuildLibrary(BuildKernels):
    description = "build libpypool without the Python extension"
    user_options: ClassVar = [*build_ext.user_options, ("static", None, "make libpypool.a")]
    static = False

    def build_extension(self, ext: Extension) -> None:
        if ext.name == LIBRARY:
            super().build_extension(ext)

    def link_library(self, target: Path) -> None:
        if not self.static:
            super().link_library(target)
            return
        sources, objects = self.library_inputs()
        for source in sources:
            objects.append(str(Path(self.build_temp, f"{Path(source).stem}.o")))
            subprocess.run([*self.c_command(), "-c", source, "-o", objects[-1]], check=True)
        archive = target.with_suffix(".a")
        archive.unlink(missing_ok=True)
        subprocess.run([*self.toolchain.program("ar"), "rcs", str(archive), *objects], check=True)


setup(
    packages=[*find_packages(include=["pypool", "pypool.*"]), "pypool._cuda_sources"],
    package_dir={"pypool._cuda_sources": "cuda"},
    include_package_data=False,
    package_data={
        "pypool": [
            "py.typed",
            "*.pyi",
            "*.pxd",
            "include/*",
            "lib/pkgconfig/*",
            "lib/cmake/pypool/*",
        ],
        "pypool._cuda_sources": ["**/*.cu", "**/*.cuh"],
    },
    ext_modules=[Extension(name, C_SOURCES) for name in ("pypool._core", LIBRARY)],
    cmdclass={"build_ext": BuildKernels, "build_library": BuildLibrary},
    options={"build_ext": {"force": True, "parallel": 2}},
)
