"""Elementwise sum, product and max."""

import math
from fractions import Fraction

import checks
import numpy as np
import pytest
from gpu import rig
from strategies import DTYPES, data

import pypool
from pypool._backends.cuda import DeviceArray

SHAPE = (3, 701)  # more packs than the smallest grid has threads, and a few cells left over


def inputs(count, dtype=np.float32, fill="ties"):
    return [data(SHAPE, dtype, fill, seed) for seed in range(count)]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_max_of_each_type(dtype):
    for device in rig.DEVICES:
        checks.check_eltwise("max", inputs(3, dtype, "extremes"), device=device)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int64", "bool"])
def test_sum_and_product(dtype):
    for device in rig.DEVICES:
        for fill in ("ties", "few_nans"):
            checks.check_eltwise("sum", inputs(3, dtype, fill), coeffs=[1, -2, 0.5], device=device)
            checks.check_eltwise("prod", inputs(3, dtype, fill), device=device)


@pytest.mark.parametrize(("op", "count"), [("sum", 9), ("prod", 9), ("max", 300)])
def test_more_inputs_than_a_launch_carries(op, count):
    for device in rig.DEVICES:
        checks.check_eltwise(op, inputs(count), device=device)


def test_the_gradient_of_a_long_product():
    arrays = np.random.default_rng(0).uniform(0.5, 2, (40, 5)).astype(np.float32)
    arrays[0, 1] = arrays[7, 2] = arrays[9, 2] = 0
    arrays[-2:, 1] = 1e30, 1e10  # a suffix that float32 cannot hold
    arrays[1, 1] = 1e-20
    columns = [list(map(Fraction, column)) for column in arrays.T.tolist()]
    exact = [[float(3 * math.prod(c[:n] + c[n + 1 :])) for c in columns] for n in range(40)]
    for device in rig.DEVICES:
        layer = pypool.Eltwise("prod", device=device)
        layer(list(arrays))
        np.testing.assert_allclose(layer.backward(np.full(5, 3, np.float32)), exact, rtol=1e-7)


def test_sums_have_the_cpus_bits():
    arrays = list(np.random.default_rng(0).standard_normal((3, *SHAPE), np.float32))
    options = {"coeffs": [0.1, -1.7, 3.3]}
    expected = pypool.eltwise("sum", arrays, **options)
    checks.assert_same(pypool.eltwise("sum", arrays, **options, device="cuda"), expected)


@pytest.mark.parametrize("op", ["sum", "prod", "max"])
def test_the_result_may_be_an_input(op):
    arrays = inputs(3)
    on_device = [DeviceArray.from_host(array) for array in arrays]
    pypool.eltwise(op, on_device, out=on_device[1])
    checks.assert_same(on_device[1].get(), pypool.eltwise(op, arrays))


def test_the_result_may_overlap_an_input_in_part():
    """The shortcut must leave this call to the general route, which writes a copy first."""
    values, shape = np.arange(4100, dtype=np.float32), (4096,)
    whole = DeviceArray.from_host(values)
    term = whole.prefix(shape)
    out = DeviceArray(whole.context, whole.address + 16, shape, term.strides, term.dtype, whole)
    pypool.eltwise("sum", [term, term], out=out)
    np.testing.assert_array_equal(out.get(), 2 * values[:4096])


def test_a_gradient_may_overwrite_dy():
    layer = pypool.Eltwise("sum", coeffs=[2, 3, 4])
    layer([DeviceArray.from_host(array) for array in inputs(3)])
    out = [DeviceArray.from_host(np.ones(SHAPE, np.float32)) for _ in range(3)]
    layer.backward(out[0], out=out)
    assert [set(array.get().flat) for array in out] == [{2}, {3}, {4}]


@pytest.mark.parametrize("entry", [-2, 3, 0.5])
def test_a_bad_mask_is_refused(entry):
    layer = pypool.Eltwise("max", device="cuda")
    y, mask = layer(inputs(3), return_mask=True)
    mask = mask.astype(type(entry))
    mask[1, 5] = mask[2, 0] = entry
    with pytest.raises(ValueError, match=rf"mask\[1, 5\] is {entry}"):
        layer.backward(y, mask)
