"""An empty CUDA result leaves by DLPack on every NumPy.

It has no memory, so this needs no driver, and runs wherever the oldest NumPy is tested.
"""

from types import SimpleNamespace

import numpy as np
import pytest

from pypool._backends.cuda import DeviceArray, dlpack


@pytest.mark.parametrize("shape", [(0,), (0, 3, 4), (2, 0, 4)])
def test_its_capsule_has_its_shape_type_and_card(shape):
    context, dtype = SimpleNamespace(ordinal=1, default=None), np.dtype("float32")
    array = DeviceArray(context, 0, shape, (4,) * len(shape), dtype, None)
    capsule = array.__dlpack__(stream=dlpack.NO_ORDER)
    address, card, (lengths, _, element), _ = dlpack.read("x", capsule)
    assert (address, card, lengths, element) == (0, 1, shape, dtype)
