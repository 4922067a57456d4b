"""The examples on the manual's page and in examples/."""

import doctest
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_page():
    failed, attempted = doctest.testfile(str(ROOT / "docs/dask.md"), False, encoding="utf-8")
    assert attempted and not failed


def test_the_zarr_example_at_a_small_size(tmp_path):
    command = [sys.executable, ROOT / "examples/dask_zarr.py", "--gigabytes=0.03", "--folder=."]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "100% Completed" in output
    assert "shape (685, 685)" in output
    assert not list(tmp_path.iterdir())
