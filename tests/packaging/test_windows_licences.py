"""The release's last step for a Windows wheel, on a wheel that holds only empty files."""

import subprocess
import sys
import zipfile
from pathlib import Path

from documents import ROOT
from wheel.wheelfile import WheelFile

NAME = "pypool-1.0-cp312-cp312-win_amd64.whl"
DLLS = ["libgomp-1.dll", "libgcc_s_seh-1.dll", "libwinpthread-1.dll"]


def add_licences(
    folder: Path, dlls: list[str], gpl: str = "GPL"
) -> subprocess.CompletedProcess[str]:
    with WheelFile(folder / NAME, "w") as wheel:
        wheel.writestr("pypool-1.0.dist-info/WHEEL", "Tag: cp312-cp312-win_amd64\n")
        for name in "libpypool.dll", *dlls:
            wheel.writestr(f"pypool/lib/{name}", "")
    for name in "GPL", "EXCEPTION", "COPYING":
        (folder / name).write_text(f"the text of {name}")
    command = [sys.executable, ROOT / ".ci/release/add_windows_licences.py", NAME, "dist"]
    command += ["--gcc", gpl, "EXCEPTION", "--mingw", "COPYING"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_wheel_gets_the_texts_and_a_notice_that_names_each_dll(tmp_path):
    assert add_licences(tmp_path, DLLS).returncode == 0
    licences = zipfile.Path(tmp_path / "dist" / NAME, "pypool-1.0.dist-info/licenses/")
    for path in "gcc/GPL", "gcc/EXCEPTION", "mingw-w64/COPYING":
        assert (licences / path).read_text() == f"the text of {Path(path).name}"
    notice = (licences / "NOTICE").read_text()
    assert [name for name in DLLS if name not in notice] == []
    assert subprocess.check_output(["gcc", "-dumpfullversion"], text=True).strip() in notice


def test_no_wheel_is_made_with_an_unknown_dll(tmp_path):
    assert "holds libssp-0.dll, whose licence" in add_licences(tmp_path, ["libssp-0.dll"]).stderr
    assert not (tmp_path / "dist").exists()


def test_no_wheel_is_made_without_a_text(tmp_path):
    assert "FileNotFoundError" in add_licences(tmp_path, DLLS, gpl="absent").stderr
    assert not (tmp_path / "dist").exists()
