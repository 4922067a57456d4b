"""The installed header, library and bindings hold exactly the pinned interface."""

import ctypes
import re
from pathlib import Path

import pytest
from embed import pinned
from embed.toolchain import EXAMPLES, HEADER, STRICT, config, run

import pypool

CONSTANTS = {f"PYPOOL_{name}": number for name, number in pinned.CONSTANTS.items()}
CYTHON_DECLARATIONS = Path(pypool.__file__).with_name("capi.pxd")


def compile_c(folder, text, *flags, compiler="cc", name="probe.c"):
    (folder / name).write_text(f"#include <pypool.h>\n{text}\n")
    return run(compiler, *flags, *STRICT, f"-I{HEADER.parent}", "-fsyntax-only", folder / name)


def test_the_library_exports_only_the_pinned_functions():
    listing = run("nm", "-D", "--defined-only", config("--library")).stdout
    exported = {line.split()[-1] for line in listing.splitlines()}
    assert exported == {*pinned.FUNCTIONS, "pypool_private_kernels"}


def test_the_library_needs_only_the_c_and_openmp_runtimes():
    needed = re.findall(
        r"\(NEEDED\).*\[(.*?)\.so", run("readelf", "-d", config("--library")).stdout
    )
    assert "libc" in needed
    allowed = r"libc|libm|libpthread|libdl|ld-linux.*|libgomp|libomp"
    assert [name for name in needed if not re.fullmatch(allowed, name)] == []


def test_the_library_calls_nothing_that_prints_or_ends_the_process():
    listing = run("nm", "-D", "--undefined-only", config("--library")).stdout
    called = {line.split()[-1].partition("@")[0] for line in listing.splitlines()}
    assert "malloc" in called
    banned = r"_*(Py.*|abort|exit|assert_fail|v?f?printf(_chk)?|f?puts|f?write|perror|raise)"
    assert [name for name in called if re.fullmatch(banned, name)] == []


@pytest.mark.parametrize(
    ("compiler", "standard", "name"), [("cc", "c89", "probe.c"), ("c++", "c++98", "probe.cpp")]
)
def test_the_header_suits_old_languages(tmp_path, compiler, standard, name):
    twice = "#include <pypool.h>"
    assert not compile_c(tmp_path, twice, f"-std={standard}", compiler=compiler, name=name).stderr


def test_the_header_has_the_pinned_layout_numbers_and_signatures(tmp_path):
    facts = [f"sizeof(pypool_params) == {pinned.STRUCT_SIZE}"]
    facts += [f"{name} == {number}" for name, number in CONSTANTS.items()]
    c_types = {ctypes.c_int32: "int32_t", ctypes.c_int64: "int64_t", ctypes.c_double: "double"}
    c_types |= {ctypes.c_int32 * 3: "int32_t *", ctypes.c_void_p: "const void *"}
    c_types[ctypes.c_void_p * 3] = "const double **"
    for name, (offset, kind) in pinned.FIELDS.items():
        field = f"((pypool_params *)0)->{name}"
        facts += [
            f"offsetof(pypool_params, {name}) == {offset}",
            f"sizeof {field} == {ctypes.sizeof(kind)}",
            f"_Generic({field}, {c_types.get(kind, 'int64_t *')}: 1)",
        ]
    for name, declaration in pinned.FUNCTIONS.items():
        facts.append(f"_Generic(&{name}, {declaration.replace('(*f)', '(*)')}: 1)")
    for part, number in zip(
        ("MAJOR", "MINOR", "PATCH"), pypool.__version__.split("."), strict=True
    ):
        facts.append(f"PYPOOL_VERSION_{part} == {number}")
    assertions = [f'_Static_assert({fact}, "{fact}");' for fact in facts]
    assert not compile_c(tmp_path, "\n".join([pinned.SHORTHANDS, *assertions]), "-std=c11").stderr


@pytest.mark.parametrize(
    "path",
    [HEADER, HEADER.with_suffix(".f90"), CYTHON_DECLARATIONS],
    ids=lambda path: path.name,
)
def test_each_language_declares_every_name(path):
    text = path.read_text()
    assert set(re.findall(r"\b(pypool_\w+)\(", text)) == set(pinned.FUNCTIONS)
    constants = set(re.findall(r"\bPYPOOL_(?!VERSION|API\b|H\b)\w+", text))
    assert constants == set(CONSTANTS)
    assert set(pinned.FIELDS) <= set(re.findall(r"\w+", text))


def test_fortran_has_the_pinned_layout_and_numbers(tmp_path):
    expected = {**CONSTANTS, "c_sizeof(params)": pinned.STRUCT_SIZE}
    for name, (offset, _) in pinned.FIELDS.items():
        expected[f"loc(params%{name}) - loc(params)"] = offset
    lines = [
        *("use iso_c_binding", "use pypool", "implicit none", "type(pypool_params) :: params"),
        *(f"print *, {expression}" for expression in expected),
        *("print *, pypool_set_num_threads(-3)", "print *, pypool_last_error()", "end"),
    ]
    (tmp_path / "probe.f90").write_text("\n".join(lines))
    command = 'gfortran "$(pypool-config --fortran-module)" probe.f90 $(pypool-config --libs)'
    *numbers, status, error = run(
        "sh", "-c", f"{command} && ./a.out", cwd=tmp_path
    ).stdout.splitlines()
    assert dict(zip(expected, map(int, numbers), strict=True)) == expected
    assert int(status) == pinned.STATUSES["BAD_PARAMETER"]
    assert error.strip() == "count must be between 0 and 1024, not -3"


def test_the_ctypes_example_has_the_fields_of_the_first_struct():
    text = (EXAMPLES / "pool_ctypes.py").read_text()
    first = [name for name, (offset, _) in pinned.FIELDS.items() if offset < 264]
    assert re.findall(r'\("(\w+)", ctypes', text) == first


def test_the_config_command():
    both = run("pypool-config", "--cflags", "--libs").stdout
    assert both == f"{config('--cflags')} {config('--libs')}\n"
    assert config("--version") == pypool.__version__
    assert Path(config("--cuda-dir"), "ops", "extremum.cu").is_file()
    assert "give at least one option" in run("pypool-config", status=2).stderr
    assert "--static" in run("pypool-config", "--static", status=2).stderr
