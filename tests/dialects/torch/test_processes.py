"""Sharing a process, and its OpenMP runtime, with PyTorch."""

import os
import subprocess
import sys

import pytest
import torch

import pypool.torch
from pypool import _core
from pypool.torch import _kernels

# Only PyTorch has started threads by the first fork, which is enough to hang libgomp in a child.
SCRIPT = """
import multiprocessing
import numpy as np

def in_child(x, expected):
    assert np.array_equal(pypool.max_pool(x.numpy(), 2), expected.numpy())

def fork(x, expected):
    child = multiprocessing.get_context("fork").Process(
        target=in_child, args=(x, expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0, child.exitcode

torch.set_num_threads(2)
pypool.set_num_threads(2)
x = torch.rand(4, 8, 256, 256)
expected = torch.nn.functional.max_pool2d(x, 2)
fork(x, expected)

import pypool.torch
assert torch.equal(pypool.torch.max_pool2d(x, 2), expected)
assert torch.get_num_threads() == 2
fork(x, expected)

def collate(samples):
    torch.set_num_threads(2)
    return pypool.torch.max_pool2d(x, 2)

loader = torch.utils.data.DataLoader(
    range(2), num_workers=2, collate_fn=collate, multiprocessing_context="fork", timeout=60
)
assert [torch.equal(batch, expected) for batch in loader] == [True, True]
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("imports", ["import torch, pypool", "import pypool, torch"])
def test_forks_and_data_loaders_in_either_import_order(imports, tmp_path):
    subprocess.run([sys.executable, "-c", imports + SCRIPT], cwd=tmp_path, check=True, timeout=300)


def test_importing_pypool_does_not_import_torch(tmp_path):
    code = "import sys, pypool; pypool.max_pool([1, 2], 2); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_kernels_follow_pytorchs_thread_count(threads, monkeypatch, request):
    overrides, cells = [], _kernels.cells

    def spy(tensor):  # called for each operand, as the kernel is about to run
        overrides.append(_core.set_local_threads(threads))
        return cells(tensor)

    monkeypatch.setattr(_kernels, "cells", spy)
    before = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(before))
    torch.set_num_threads(threads)
    pypool.torch.max_pool2d(torch.rand(1, 4, 4, requires_grad=True), 2).sum().backward()
    assert overrides == [threads] * 6
    assert _core.set_local_threads(0) == 0
