"""The examples on the manual's page and in examples/."""

import runpy

from documents import ROOT, run_examples


def test_page():
    assert run_examples("docs/dask.md") > 0


def test_the_zarr_example_at_a_small_size(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["dask_zarr.py", "--gigabytes=0.03", f"--folder={tmp_path}"])
    runpy.run_path(str(ROOT / "examples/dask_zarr.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert "100% Completed" in output
    assert "shape (685, 685)" in output
    assert not list(tmp_path.iterdir())
