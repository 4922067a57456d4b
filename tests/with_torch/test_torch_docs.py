"""The examples in the docstrings, on the manual's page and in examples/."""

import doctest
import runpy
from pathlib import Path

import pytest
import torch

import pypool.torch

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", pypool.torch.__all__)
def test_docstring(name):
    text, names = getattr(pypool.torch, name).__doc__, {"pypool": pypool, "torch": torch}
    examples = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


def test_page():
    failed, attempted = doctest.testfile(str(ROOT / "docs/pytorch.md"), False, encoding="utf-8")
    assert attempted and not failed


def test_digits_train_to_the_same_loss_curve(capsys):
    runpy.run_path(str(ROOT / "examples/torch_digits.py"), run_name="__main__")
    _, *rows, accuracy = capsys.readouterr().out.splitlines()
    _, theirs, ours = zip(*(map(float, row.split()) for row in rows), strict=True)
    assert ours == pytest.approx(theirs, abs=2e-6)
    assert ours[-1] < ours[0] / 5
    assert float(accuracy.split()[-1].rstrip("%")) > 80
