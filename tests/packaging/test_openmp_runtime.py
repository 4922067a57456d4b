"""Which libgomp a wheel that brings its own loads. Copies of the compiler's stand for them all."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

LOADED = """
import pypool
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line})
"""


def copy_libgomp(folder: Path, version: str) -> Path:
    """The loader ignores bytes at the end of a file, but pypool finds the version in them."""
    original = subprocess.check_output(["gcc", "-print-file-name=libgomp.so.1"], text=True).strip()
    folder.mkdir(parents=True, exist_ok=True)
    copy = Path(shutil.copy(original, folder))
    copy.write_bytes(copy.read_bytes() + f"\0GOMP_{version}\0".encode())
    return copy


@pytest.fixture
def site(wheel, tmp_path):
    """A folder with pypool, a bundled libgomp, and a PyTorch that must not be imported."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    copy_libgomp(tmp_path / "pypool/lib/openmp", "99.9")
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("raise SystemExit('imported')")
    return tmp_path


@pytest.mark.parametrize(("version", "is_loaded"), [("99.10", True), ("99.9", False)])
def test_pytorchs_copy_is_loaded_only_if_it_is_newer(site, from_wheel, version, is_loaded):
    pytorchs = copy_libgomp(site / "torch/lib", version)
    (loaded,) = from_wheel.output_of("-c", LOADED, cwd=site).split()
    assert (loaded == str(pytorchs)) == is_loaded


def test_the_newest_copy_that_can_be_loaded_wins(site, from_wheel):
    copy_libgomp(site / "torch/lib", "100.0")
    newest = copy_libgomp(site / "newest", "101.0")
    (site / "libgomp.so.1").write_bytes(b"for another processor\0GOMP_102.0\0")
    # The loader has read this variable by now, so only pypool heeds the change.
    script = f"import os; os.environ['LD_LIBRARY_PATH'] = '{site}:{newest.parent}'\n{LOADED}"
    assert from_wheel.output_of("-c", script, cwd=site) == f"{newest}\n"


def test_a_copy_that_is_loaded_already_stays_the_only_one(site, from_wheel):
    copy_libgomp(site / "torch/lib", "100.0")
    first = copy_libgomp(site / "first", "1.0")
    script = f"import ctypes; ctypes.CDLL('{first}')\n{LOADED}"
    assert from_wheel.output_of("-c", script, cwd=site) == f"{first}\n"


def test_the_systems_copy_is_considered(from_wheel, tmp_path):
    script = "from pypool._dll_search import _other_copies; print(*_other_copies())"
    considered = from_wheel.output_of("-c", script, cwd=tmp_path).split()
    systems = from_wheel.output_of("-c", LOADED, cwd=tmp_path).strip()
    assert Path(systems) in {Path(path).resolve() for path in considered}
