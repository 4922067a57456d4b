"""Arrays past 2^31 elements, and the cost of large windows."""

import checks
import numpy as np
import pytest
from gpu import processes

import pypool
from pypool._backends.cuda import DeviceArray
from pypool._backends.cuda.runtime.context import context_for

LENGTH = 2**31 + 2**29


def part(array, start, count):
    """A view of a few cells of a one-dimensional array."""
    address = array.address + start * array.dtype.itemsize
    return DeviceArray(array.context, address, (count,), array.strides[-1:], array.dtype, array)


@pytest.mark.parametrize("planes", [1, 5], ids=["one-plane", "batch"])
def test_offsets_past_31_bits(planes):
    # Only the cells of the five windows are touched, so the emulator needs little real memory.
    stride = LENGTH // 5
    x = DeviceArray.empty(context_for(None), (planes, LENGTH // planes), np.dtype("u1"), (0, 1))
    for number in range(5):
        part(x, number * stride, 3).set(np.array([1, 10 + number, 2], np.uint8))
    y, mask = pypool.max_pool(x, (3,), stride, return_mask=True)
    np.testing.assert_array_equal(y.get().ravel(), np.arange(10, 15))
    np.testing.assert_array_equal(mask.get().ravel(), np.arange(5) * stride % x.shape[1] + 1)
    average = pypool.avg_pool(x, (3,), stride).get().ravel()
    np.testing.assert_array_equal(average, np.arange(13, 18) / 3)


@pytest.mark.parametrize("length", [4096, pytest.param(LENGTH, marks=pytest.mark.card)])
def test_gradients_past_31_bits(length):
    """The emulator cannot visit so many cells. The short length checks the test itself."""
    x = DeviceArray.zeros((length,), np.float16)
    part(x, length - 4, 4).set(np.array([1, 2, 4, 2], np.float16))
    for layer, tail in (
        (pypool.MaxPool(2), [0, 2, 4, 0]),
        (pypool.AvgPool(2), [0.75, 0.75, 1.5, 1.5]),
    ):
        checks.assert_same(part(layer.backward(layer(x)), length - 4, 4).get(), tail, np.float16)
    y, mask = pypool.global_max_pool(x, return_mask=True)
    assert (y.get(), mask.get()) == (4, length - 2)


def counted_blocks(script, folder):
    flags = "-fsanitize-coverage=trace-pc"
    printed = processes.run(script, folder, EMULATOR_FLAGS=flags, PYPOOL_CUDA_CACHE=str(folder))
    return np.array(printed.split(), int)


COST = """
import numpy as np, pypool
from gpu import rig
x = np.random.default_rng(0).standard_normal({shape}, np.float32)
for kind in (pypool.MaxPool, pypool.AvgPool):
    for kernel in {kernels}:
        layer = kind(kernel, 1, "same", device="cuda")
        with rig.count_copies() as forward:
            y = layer(x)
        with rig.count_copies() as backward:
            layer.backward(y)
        print(forward.basic_blocks, backward.basic_blocks)
"""


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("shape", "kernels", "growth"),
    [
        ((200, 200), (21, 127), 127 / 21),
        ((300, 300), (259, 599), 1.5),
        ((40000,), (5001, 30001), 3),
    ],
    ids=["in-shared-memory", "in-passes", "series"],
)
def test_work_grows_less_than_the_side_of_a_window(shape, kernels, growth, tmp_path):
    """Counted in the basic blocks that the kernels run."""
    work = counted_blocks(COST.format(shape=shape, kernels=kernels), tmp_path).reshape(2, 2, 2)
    assert work.min() > np.prod(shape)
    assert (work[:, 1] < growth * work[:, 0]).all(), work


PRODUCT_COST = """
import numpy as np, pypool
from gpu import rig
for count in (20, 200):
    layer = pypool.Eltwise("prod", device="cuda")
    y = layer(list(np.ones((count, 300), np.float32)))
    with rig.count_copies() as backward:
        layer.backward(y)
    print(backward.basic_blocks)
"""


@pytest.mark.emulator
def test_the_products_gradient_is_linear_in_the_number_of_inputs(tmp_path):
    few, many = counted_blocks(PRODUCT_COST, tmp_path)
    assert 5 * few < many < 11 * few
