"""Layers and arrays that the first release pickled."""

import inspect
import pickle

import numpy as np
import pytest
from compatibility import passes
from compatibility.record import RELEASED

RECORDS = pickle.loads((RELEASED / "layers.pickle").read_bytes())
each_record = pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)


@each_record
def test_a_layer_keeps_its_parameters_and_results(record):
    layer = pickle.loads(record["pickle"])
    assert {name: getattr(layer, name) for name in record["attributes"]} == record["attributes"]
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


def test_the_private_path_in_a_pickled_cuda_result_resolves():
    """It is pypool._backends.cuda.array.DeviceArray.from_host. Calling it needs a device."""
    rebuild, arguments = pickle.loads((RELEASED / "device_array.pickle").read_bytes())
    assert list(inspect.signature(rebuild).bind(*arguments).arguments) == ["values", "ordinal"]
