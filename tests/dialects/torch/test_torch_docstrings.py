"""The docstrings document the signatures. test_torch_docs.py runs their examples."""

import docstrings
import pytest

import pypool.torch


@pytest.mark.parametrize("name", pypool.torch.__all__)
def test_each_public_name_documents_its_signature(name):
    assert docstrings.problems(getattr(pypool.torch, name)) == []
