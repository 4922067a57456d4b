"""The property `mask` of a layer that has pooled on a card."""

import pytest
from stored_masks import CASES, assert_identical, stored_and_returned

from pypool._backends.cuda import DeviceArray

# Each case compiles its own kernels, so these stand for the rest.
NAMES = ["dilated", "reflect", "constant", "nodata", "adaptive", "global-dropped", "empty"]
NAMES += ["stochastic", "eltwise"]


@pytest.mark.parametrize("name", NAMES)
def test_the_stored_mask_reads_as_the_returned_one(name):
    stored, returned = stored_and_returned(CASES[name], DeviceArray.from_host)
    assert (type(stored), stored.strides) == (DeviceArray, returned.strides)
    assert_identical(stored.get(), returned.get())


def test_a_pycuda_array_gives_a_pycuda_mask():
    from pycuda import gpuarray

    context = DeviceArray.zeros((1,), "f4").context
    with context:
        stored, returned = stored_and_returned(CASES["dilated"], gpuarray.to_gpu)
        assert isinstance(stored, gpuarray.GPUArray)
        assert_identical(stored.get(), returned.get())


def test_a_numpy_array_gives_a_numpy_mask():
    kind, parameters, shape = CASES["dilated"]
    assert_identical(*stored_and_returned((kind, {**parameters, "device": "cuda"}, shape)))
