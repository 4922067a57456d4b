"""Each example builds outside the checkout, by the command in its heading, and checks itself."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import documents
import pytest
from embed.toolchain import EXAMPLES, HEADER, HERE, STRICT, config, run

from pypool import _core


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLES, tmp_path / "examples")


def heading_command(folder, name):
    text = re.sub(r"\\+\n\W*?(?=[\w\"])", "", (folder / name).read_text())
    return re.search(r"^\W*(\w.*\$\(pypool-config .*)$", text, re.MULTILINE)[1]


def follow_heading(folder, name):
    return run("sh", "-c", heading_command(folder, name), cwd=folder).stdout.splitlines()[-1]


@pytest.mark.parametrize("name", ["pool.c", "pooling_layer.cpp", "pool.f90"])
def test_a_program_runs_without_python_or_an_environment(folder, name):
    assert follow_heading(folder, name).startswith("ok: ")
    assert run(folder / "a.out", env={}).stdout.startswith("ok: ")
    libraries = re.findall(r"^\s*(\S+)", run("ldd", folder / "a.out").stdout, re.MULTILINE)
    assert "libpypool.so" in libraries
    assert not [library for library in libraries if "python" in library]


@pytest.mark.parametrize(
    "command",
    [
        ("cc", "-std=c89", "pool.c"),
        ("c++", "-std=c++98", "pooling_layer.cpp"),
        ("gfortran", "-std=f2018", "-Wno-compare-reals", HEADER.with_suffix(".f90"), "pool.f90"),
    ],
    ids=lambda command: command[1],
)
def test_a_program_keeps_to_its_standard(folder, command):
    assert not run(*command, *STRICT, f"-I{HEADER.parent}", "-fsyntax-only", cwd=folder).stderr


@pytest.mark.parametrize("example", documents.examples("compiled"), ids=str)
def test_a_program_of_the_manual_prints_what_the_page_shows(example, tmp_path):
    program, console = example.blocks
    command, printed = console.text.removeprefix("$ ").split("\n", 1)
    [name] = re.findall(r"\w+\.(?:c|f90)\b", command)
    (tmp_path / name).write_text(program.text, encoding="utf-8")
    strict_command = command.replace(name, " ".join([*STRICT, name]))
    assert run("sh", "-c", strict_command, cwd=tmp_path).stdout == printed


def test_the_readme_command_builds_and_runs_a_program(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples" / "embed")
    readme = (documents.ROOT / "README.md").read_text(encoding="utf-8")
    [command] = re.findall(r"^cc .*", readme, re.MULTILINE)
    assert run("sh", "-c", command, cwd=tmp_path).stdout.startswith("ok: ")


def test_the_manual_names_every_field_and_call_of_the_header():
    header = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.DOTALL)
    struct = re.search(r"struct pypool_params \{(.*?)\}", header, re.DOTALL)[1]
    fields = re.findall(r"(\w+)(?:\[3\])?;", struct)
    calls = re.findall(r"\b(pypool_\w+)\(", header)
    page = (documents.ROOT / "docs/embedding.md").read_text(encoding="utf-8")
    assert "rank" in fields and "pypool_forward" in calls
    assert [name for name in fields + calls if not re.search(rf"`{name}\b", page)] == []


def test_the_instruction_set_is_chosen_at_run_time(folder):
    assert f"with {_core.instruction_set()} kernels" in follow_heading(folder, "pool.c")
    for level in _core.instruction_sets():
        assert f"with {level} kernels" in run(folder / "a.out", env={"PYPOOL_ISA": level}).stdout
    assert "PYPOOL_ISA" in run(folder / "a.out", env={"PYPOOL_ISA": "sse9"}, status=1).stderr


def test_cmake(folder):
    follow_heading(folder, "CMakeLists.txt")
    for program in ("pool_c", "pooling_layer", "pool_fortran"):
        assert run(folder / "build" / program, env={}).stdout.startswith("ok: ")


def test_cmake_without_a_fortran_compiler(folder):
    environment = {**os.environ, "FC": "absent-compiler"}
    process = run(
        "sh", "-c", heading_command(folder, "CMakeLists.txt"), cwd=folder, env=environment
    )
    assert "leaving out pool_fortran" in process.stdout
    assert run(folder / "build" / "pool_c", env={}).stdout.startswith("ok: ")


def test_pkg_config(folder):
    environment = {**os.environ, "PKG_CONFIG_PATH": config("--pkgconfig-dir")}
    run("sh", "-c", "cc pool.c $(pkg-config --cflags --libs pypool)", cwd=folder, env=environment)
    assert run(folder / "a.out", env={}).stdout.startswith("ok: ")
    version = run("pkg-config", "--modversion", "pypool", env=environment).stdout
    assert version.strip() == config("--version")


def test_python_dash_m(tmp_path):
    command = sys.executable, "-m", "pypool"
    assert f"instruction set: {_core.instruction_set()}" in run(*command, cwd=tmp_path).stdout
    flags = run(*command, "--cflags", "--libs", cwd=tmp_path).stdout
    assert flags == f"{config('--cflags')} {config('--libs')}\n"
    assert "python -m pypool" in run(*command, "--cxxflags", cwd=tmp_path, status=2).stderr


def test_cmake_refuses_a_version_that_is_too_old(tmp_path):
    lines = ["cmake_minimum_required(VERSION 3.15)", "project(p NONE)"]
    (tmp_path / "CMakeLists.txt").write_text(
        "\n".join([*lines, "find_package(pypool 99 REQUIRED)"])
    )
    process = run("cmake", ".", f"-Dpypool_DIR={config('--cmake-dir')}", cwd=tmp_path, status=1)
    assert f"version: {config('--version')}" in process.stderr


def test_cython(folder):
    assert follow_heading(folder, "pool_cython.pyx").startswith("ok: ")


def test_ctypes(folder):
    process = run(sys.executable, "pool_ctypes.py", config("--library"), cwd=folder)
    assert process.stdout.startswith("ok: ")


def test_ctypes_on_python_2(folder):
    # pyenv has a command for each of its versions, which fails unless that version is selected.
    probe = subprocess.run("python2.7 -V", shell=True, capture_output=True)
    if probe.returncode != 0:
        pytest.skip("python2.7 is not on PATH")
    assert follow_heading(folder, "pool_ctypes.py").startswith("ok: ")


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="nvcc is not on PATH")
def test_the_cuda_example_builds_with_nvcc(folder):
    run("sh", "-c", heading_command(folder, "pool.cu"), cwd=folder)
    assert config("--library") in run("ldd", folder / "a.out").stdout


def test_the_cuda_example_is_right_as_host_code(folder):
    includes = [HERE / "host_cuda", HERE.parent / "cuda/emulator/include", config("--cuda-dir")]
    run(
        *("c++", "-std=c++17", "-x", "c++", "pool.cu", *(f"-I{path}" for path in includes)),
        *shlex.split(f"{config('--cflags')} {config('--libs')}"),
        cwd=folder,
    )
    assert run(folder / "a.out").stdout.startswith("ok: ")


@pytest.mark.parametrize(("kind", "status"), [("logical(c_bool)", 0), ("logical", 1)])
def test_fortran_takes_only_a_where_of_single_bytes(tmp_path, kind, status):
    program = f"""
        use, intrinsic :: iso_c_binding
        use pypool
        type(c_ptr) :: plan
        real :: x(4, 4), y(2, 2)
        {kind} :: present_cells(4, 4)
        print *, pypool_forward_where(plan, x, present_cells, y)
        print *, pypool_backward_where(plan, y, where=present_cells, dx=x)
        end
    """
    (tmp_path / "where.f90").write_text(program)
    command = "gfortran", "-fsyntax-only", HEADER.with_suffix(".f90"), "where.f90"
    errors = run(*command, cwd=tmp_path, status=status).stderr
    assert errors.count("Type mismatch") == 2 * status
