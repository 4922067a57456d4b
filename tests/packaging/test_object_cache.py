"""The build's cache rebuilds the units that depend on a changed file, and no others.

The tests compile a project of three tiny units, with the real Cython and C compiler.
"""

import importlib
import os
import shutil
import sysconfig
import time
from pathlib import Path

import pytest

pytest.importorskip("Cython")

ROOT = Path(__file__).parents[2]
FUNCTION = '\n\ncdef public int answer "{}"() noexcept nogil:\n    return {}\n'
FILES = {
    "pyx/by_header.pyx": 'cdef extern from "outer.h" nogil:\n    int VALUE'
    + FUNCTION.format("by_header", "VALUE"),
    "pyx/outer.h": "#include CHOSEN_HEADER\n",
    "pyx/inner.h": "#define VALUE 1\n",
    "pyx/by_pxd.pyx": 'include "part.pxi"' + FUNCTION.format("by_pxd", "c.value()"),
    "pyx/part.pxi": "from pypool cimport capi as c\n",
    "pypool/__init__.py": "",
    "pypool/capi.pxd": "# A comment.\ncdef inline int value() noexcept nogil:\n    return 1\n",
    "pyx/alone.pyx": FUNCTION.format("alone", "1"),
}


@pytest.fixture(scope="module")
def objects():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        patch.syspath_prepend(ROOT)
        return importlib.import_module("pyx.buildtools.objects")


@pytest.fixture(scope="module")
def build(objects, tmp_path_factory):
    """Builds a clone into one shared cache, and returns the path of each unit's object."""
    folders = tmp_path_factory.mktemp("cache"), str(tmp_path_factory.mktemp("preludes"))
    toolchain = objects.Toolchain()
    flags = ["-O1", '-DCHOSEN_HEADER="inner.h"']
    units = [objects.Unit(name, name, flags) for name in ("by_header", "by_pxd", "alone")]

    def build(clone, python_include=None):
        include = python_include or sysconfig.get_path("include")
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(clone)
            paths = objects.ObjectCache(*folders, toolchain, include).compile_units(units)
        return {unit.name: path for unit, path in zip(units, paths, strict=True)}

    return build


def write_clone(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def original(build, tmp_path_factory):
    return build(write_clone(tmp_path_factory.mktemp("original")))


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "a clone").mkdir()
    return write_clone(tmp_path / "a clone")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize(
    ("name", "old", "new", "dependents"),
    [
        ("pyx/inner.h", "VALUE 1", "VALUE 2", {"by_header"}),
        ("pypool/capi.pxd", "return 1", "return 2", {"by_pxd"}),
        ("pypool/capi.pxd", "# A comment.", "# Another comment,\n# on two lines.", set()),
    ],
    ids=["header", "pxd", "comment"],
)
def test_a_change_rebuilds_exactly_its_dependents(
    build, original, clone, name, old, new, dependents
):
    edit(clone / name, old, new)
    rebuilt = build(clone)
    assert changed(original, rebuilt) == dependents
    for unit in dependents:
        assert Path(rebuilt[unit]).read_bytes() != Path(original[unit]).read_bytes()


def test_another_clone_and_python_run_no_compiler(objects, build, original, clone, monkeypatch):
    monkeypatch.delattr(objects, "subprocess")
    assert build(clone, python_include="/another/python") == original


def test_a_new_header_is_followed_and_the_old_objects_stay(
    objects, build, original, clone, monkeypatch
):
    shutil.move(clone / "pyx/inner.h", clone / "pyx/new.h")
    edit(clone / "pyx/outer.h", "CHOSEN_HEADER", '"new.h"')
    with_new_header = build(clone)
    edit(clone / "pyx/new.h", "VALUE 1", "VALUE 3")
    assert changed(with_new_header, build(clone)) == {"by_header"}
    monkeypatch.delattr(objects, "subprocess")
    assert build(write_clone(clone)) == original


def test_an_edit_during_a_compilation_leaves_nothing_stale(objects, clone, monkeypatch):
    monkeypatch.chdir(clone)
    header = Path("pyx/inner.h")

    def copy_and_then_edit(output):
        shutil.copy(header, output)
        if "VALUE 1" in header.read_text():
            edit(header, "VALUE 1", "VALUE 2")
            now = time.time()  # a file's own clock is coarser, and could lag behind
            os.utime(header, (now, now))
        return [str(header)]

    cache = objects.ObjectCache(clone / "cache", "", None, "")
    assert "VALUE 2" in cache.cached("copy", ".h", "key", copy_and_then_edit).read_text()
