"""The docstrings document the signatures. test_documentation.py runs the classes' examples."""

import docstrings
import documents
import pytest

from pypool import caffe, paddle

VALUES = [getattr(module, name) for module in (caffe, paddle) for name in module.__all__]


@pytest.mark.parametrize("public", list(filter(callable, VALUES)))
def test_each_public_name_documents_its_signature(public):
    assert docstrings.problems(public) == []


@pytest.mark.parametrize("method", [caffe.Blob.to_proto, paddle.PoolProjection.get_size])
def test_the_example_of_a_method_holds(method):
    documents.run_docstring(method, caffe=caffe, paddle=paddle)
