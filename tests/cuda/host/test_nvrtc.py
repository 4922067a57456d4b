"""NVRTC: every kernel compiles under it, and it is chosen where it can serve."""

import importlib.metadata
import json
import runpy
from pathlib import Path

import pytest
from gpu import processes

from pypool._backends.cuda.runtime.nvrtc import installed_nvrtc

# The emulator loads real machine code only if launches do nothing.
POOL = """
import numpy as np, pypool
from gpu import rig
if rig.EMULATED:
    rig.controls().dry = 1
def pool():
    try:
        print(pypool.max_pool(np.ones((4, 4), "f"), 2, device="cuda").shape)
    except (RuntimeError, ValueError) as error:
        print(error)
"""
NO_NVRTC = """
from cuda import pathfinder
def load_all_but_nvrtc(name, load=pathfinder.load_nvidia_dynamic_lib):
    if name == "nvrtc":
        raise pathfinder.DynamicLibNotFoundError(name)
    return load(name)
pathfinder.load_nvidia_dynamic_lib = load_all_but_nvrtc
"""
CHANGED = """
from pypool._backends.cuda.runtime.nvrtc import installed_nvrtc
nvrtc = installed_nvrtc()
"""


def pool(folder, before="", **environment):
    environment = {"PYPOOL_CUDA_CACHE": str(folder), "PYPOOL_CUDA_COMPILER": "", **environment}
    return processes.run(f"{POOL}\n{before}\npool()", folder, **environment)


# A process holds one NVRTC, and uses the one that is loaded already. Some wheels of NVRTC cannot
# find their own library of built-ins, which cuda-pathfinder would otherwise load for them.
COMPILE_ALL = """
import ctypes, json, pathlib
for builtins in pathlib.Path({library!r}).parent.glob("libnvrtc-builtins.so.*"):
    ctypes.CDLL(builtins)
ctypes.CDLL({library!r})
from pypool._backends.cuda.runtime import compiler
from pypool._backends.cuda.runtime.nvrtc import installed_nvrtc
for name, text in json.loads(pathlib.Path("kernels.json").read_text()):
    code = installed_nvrtc().compiled(text, {architecture!r}, compiler.OPTIONS)
    assert code.startswith(b"\\x7fELF") and name.encode() in code
print(installed_nvrtc().path)
"""


def library_of(wheel: str) -> str:
    """The path of the NVRTC that one of NVIDIA's wheels has installed."""
    files = importlib.metadata.files(wheel)
    (library,) = (file for file in files if file.name.startswith("libnvrtc.so."))
    return str(library.locate().resolve())


@pytest.mark.parametrize(
    ("wheel", "architecture"),
    # tox.ini pins the first wheel to the oldest supported NVRTC, and lets the second be the newest.
    [("nvidia-cuda-nvrtc-cu12", "sm_70"), ("nvidia-cuda-nvrtc", "sm_90")],
    ids=["oldest", "newest"],
)
def test_every_template_compiles_without_a_header(wheel, architecture, tmp_path):
    groups = runpy.run_path(Path(__file__).with_name("test_real_nvcc.py"))["GROUPS"]
    # One kernel for each choice of template and files, with half types and without.
    sources = {
        (source.name, source.text.split("struct Spec")[0], "float16" in source.text): source
        for group in groups
        for source in group()
    }
    (tmp_path / "kernels.json").write_text(json.dumps(list(sources.values())))
    library = library_of(wheel)
    script = COMPILE_ALL.format(library=library, architecture=architecture)
    assert processes.run(script, tmp_path) == f"{library}\n"


def test_an_error_is_quoted():
    with pytest.raises(RuntimeError, match='identifier "missing" is undefined'):
        installed_nvrtc().compiled("__device__ int f() { return missing; }", "sm_90", [])


def test_it_needs_no_program_on_the_path(tmp_path):
    assert pool(tmp_path, PATH="") == "(2, 2)\n"
    (stored,) = tmp_path.iterdir()
    assert b"\x7fELF" in stored.read_bytes()[:40]


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (NO_NVRTC, "NVRTC is not installed"),
        (CHANGED + "nvrtc.major = 99", "is for CUDA 99, but the driver is for CUDA 13"),
        (CHANGED + "nvrtc.architectures = ()", "does not know this card's sm_90"),
    ],
    ids=["missing", "too-new", "too-old"],
)
def test_nvcc_serves_where_it_cannot(change, message, tmp_path):
    refusal = pool(tmp_path, change, PATH="")
    assert message in refusal
    assert "pip install" in refusal
    assert pool(tmp_path, change) == "(2, 2)\n"
    (stored,) = tmp_path.iterdir()
    assert b"EMULATED" in stored.read_bytes()[:40]


NVRTC_12 = (
    "run `pip uninstall nvidia-cuda-nvrtc` and "
    "`pip install --upgrade 'cuda-bindings==12.*' nvidia-cuda-nvrtc-cu12`\n"
)
NVRTC_13 = "run `pip install --upgrade 'nvidia-cuda-nvrtc==13.*'`\n"
V100 = "rig.controls().capability = 70"


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        (V100, NVRTC_12),
        (f"{V100}{NO_NVRTC}", NVRTC_12),
        (f"rig.controls().capability = 75{NO_NVRTC}", NVRTC_13),
        ("rig.controls().driver_version = 12080", NVRTC_12),
    ],
    ids=["V100-with-13", "V100-with-none", "T4-with-none", "driver-for-12"],
)
def test_the_advised_nvrtc_suits_the_card_and_the_driver(machine, advice, tmp_path):
    assert pool(tmp_path, machine, PATH="").endswith(advice)


@pytest.mark.emulator
def test_a_v100_gets_the_same_advice_when_nvcc_does_not_know_it(tmp_path):
    (tmp_path / "nvcc").write_text("#!/bin/sh\necho Unsupported gpu architecture >&2; exit 1\n")
    (tmp_path / "nvcc").chmod(0o700)
    refusal = pool(tmp_path, V100, PATH=str(tmp_path), TMPDIR=str(tmp_path))
    assert "Unsupported gpu architecture" in refusal
    assert refusal.endswith(NVRTC_12)


@pytest.mark.emulator
def test_nvrtc_12_serves_a_v100_under_a_later_driver(tmp_path):
    load = f"import ctypes; ctypes.CDLL({library_of('nvidia-cuda-nvrtc-cu12')!r})"
    assert pool(tmp_path, f"{V100}; {load}", PATH="") == "(2, 2)\n"


def test_an_unknown_compiler_is_refused(tmp_path):
    assert "PYPOOL_CUDA_COMPILER is 'clang'" in pool(tmp_path, PYPOOL_CUDA_COMPILER="clang")
