"""Layers and arrays that the releases pickled."""

import inspect
import pickle

import numpy as np
import pytest
from compatibility import passes
from compatibility.record import RELEASED, SECOND_RELEASE

import pypool

FOLDERS = {"3c29fe8": RELEASED, "acba678": SECOND_RELEASE}
RECORDS = {
    f"{commit}-{name}": record
    for commit, folder in FOLDERS.items()
    for name, record in pickle.loads((folder / "layers.pickle").read_bytes()).items()
}
each_record = pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)


@each_record
def test_a_layer_keeps_its_parameters_and_results(record):
    layer = pickle.loads(record["pickle"])
    attributes = {name: getattr(layer, name) for name in record["attributes"]}
    np.testing.assert_equal(attributes, record["attributes"])
    assert type(layer).__name__ in repr(layer)  # which reads the parameters that were added since
    for found, wanted in zip(
        passes.results(layer, record["inputs"]), record["results"], strict=True
    ):
        np.testing.assert_equal((found.shape, found.dtype), (wanted.shape, wanted.dtype))
        np.testing.assert_allclose(found, wanted, rtol=2e-6)


@each_record
def test_a_layer_pickled_again_names_no_private_module(record):
    layer = pickle.loads(record["pickle"])
    passes.results(layer, record["inputs"])
    lines = pickle.dumps(layer, 0).splitlines()  # this protocol ends a line with each module
    modules = [line.rpartition(b"pypool")[2] for line in lines if b"pypool" in line]
    assert modules
    assert [module for module in modules if b"._" in module] == []


@pytest.mark.parametrize("folder", FOLDERS.values(), ids=FOLDERS)
def test_the_private_path_in_a_pickled_cuda_result_resolves(folder):
    """It is pypool._backends.cuda.array.DeviceArray.from_host. Calling it needs a device."""
    rebuild, arguments = pickle.loads((folder / "device_array.pickle").read_bytes())
    assert list(inspect.signature(rebuild).bind(*arguments).arguments) == ["values", "ordinal"]


def test_a_pickled_explanation_opens():
    """It names the private path pypool._execute.explanation.Explanation."""
    explanation = pickle.loads((SECOND_RELEASE / "explanation.pickle").read_bytes())
    assert type(explanation) is type(pypool.explain(pypool.max_pool, np.ones(4), 2))
    assert (explanation.output_shape, explanation.dtype) == ((2, 3), np.float32)
    assert "cpu" in str(explanation)
