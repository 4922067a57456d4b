"""The examples in the docstrings, on the manual's page and in examples/."""

import runpy

import pytest
import torch
from documents import ROOT, examples, run_docstring

import pypool.torch


@pytest.mark.parametrize("name", pypool.torch.__all__)
def test_docstring(name):
    run_docstring(getattr(pypool.torch, name), pypool=pypool, torch=torch)


def test_the_modules_docstring():
    run_docstring(pypool.torch)


@pytest.mark.usefixtures("real_thresholds")
@pytest.mark.parametrize("example", examples("torch"), ids=str)
def test_page(example):
    example.run()


@pytest.mark.usefixtures("real_thresholds")
def test_digits_train_to_the_same_loss_curve(capsys):
    runpy.run_path(str(ROOT / "examples/torch_digits.py"), run_name="__main__")
    first, second, _, *rows, accuracy = capsys.readouterr().out.splitlines()
    assert first.endswith("pypool") and second.endswith("pypool")
    _, theirs, ours = zip(*(map(float, row.split()) for row in rows), strict=True)
    assert ours == pytest.approx(theirs, abs=2e-6)
    assert ours[-1] < ours[0] / 5
    assert float(accuracy.split()[-1].rstrip("%")) > 80
