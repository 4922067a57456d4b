"""The elementwise operations against the oracle, also in place."""

import checks
import numpy as np
import oracle
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from strategies import ALL_FILLS, DTYPES, FILLS, FLOATS, GRADIENT_FILLS, eltwise_inputs

import pypool

each_op = pytest.mark.parametrize("op", ["sum", "prod", "max"])
COEFFS = st.sampled_from([1, -1, 0, 0.5, 3])
# As in NumPy, a partial sum or product may leave the type's range, so these keep it inside.
FILLS_OF = {
    "sum": (*FILLS, "normal", "offset", "wide", "subnormal"),
    "prod": (*FILLS, "normal", "offset"),
    "max": ALL_FILLS,
}


def inputs(fills, dtypes=FLOATS + DTYPES):
    return st.one_of(*(eltwise_inputs(dtype, fills=fills) for dtype in dtypes))


@each_op
@given(data=st.data(), dy_fill=GRADIENT_FILLS)
def test_any_type_and_memory_order(op, data, dy_fill):
    checks.check_eltwise(op, data.draw(inputs(FILLS_OF[op])), dy_fill=dy_fill)


@given(inputs(FILLS_OF["sum"]), st.data(), GRADIENT_FILLS)
def test_sum_with_coefficients(arrays, data, dy_fill):
    coeffs = [data.draw(COEFFS) for _ in arrays]
    checks.check_eltwise("sum", arrays, coeffs=coeffs, dy_fill=dy_fill)


@pytest.mark.parametrize("op", ["sum", "prod"])
@given(inputs(ALL_FILLS, FLOATS))
def test_two_inputs_of_any_size_give_the_nearest_number(op, arrays):
    pair = arrays[:2]
    y = pypool.eltwise(op, pair)
    checks.assert_same(y, oracle.eltwise(op, pair)[0], pair[0].dtype, zero_signs=False)


@each_op
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_arrays_of_many_tiles(op, dtype):
    checks.check_eltwise(op, [strategies.data(200_003, dtype, "few_nans", n) for n in range(3)])


@each_op
def test_more_inputs_than_a_byte_can_number(op):
    arrays = [np.full(40, 1.0, np.float32) for _ in range(300)]
    for cell in range(40):
        arrays[250 + cell][cell] = 2
    checks.check_eltwise(op, arrays)


@each_op
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2)])
def test_scalars_and_empty_arrays(op, shape):
    checks.check_eltwise(op, [np.full(shape, value, np.float32) for value in (2, 3)])


@each_op
@pytest.mark.parametrize("size", [5, 70_001])
@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_in_place_forward_and_backward(op, size, place, dtype):
    arrays = [strategies.data(size, dtype, seed=seed) for seed in range(3)]
    dy = checks.gradient_like(arrays[0])
    expected, gradients = oracle.eltwise(op, arrays)[0], oracle.eltwise_backward(op, dy, arrays)
    layer = pypool.Eltwise(op)
    layer.forward(arrays, out=arrays[place])
    checks.assert_same(arrays[place], expected, dtype, zero_signs=op == "max")
    out = [dy if number == place else np.empty_like(dy) for number in range(3)]
    for dx, wanted in zip(layer.backward(dy, out=out), gradients, strict=True):
        checks.assert_same(dx, wanted, dtype, zero_signs=False)


def test_out_may_be_an_input_that_is_given_twice():
    a, b = np.arange(50.0), np.full(50, 2.0)
    pypool.eltwise("prod", [a, b, a], out=a)
    checks.assert_same(a, 2 * np.arange(50.0) ** 2)


@pytest.mark.parametrize(
    "views",
    [
        lambda memory: (memory[:-1], memory[1:]),
        lambda memory: (memory[1:], memory[:-1]),
        lambda memory: (memory, memory[::-1]),
        lambda memory: (memory.reshape(30, 30), memory.reshape(30, 30).T),
    ],
    ids=["ahead", "behind", "reversed", "transposed"],
)
def test_out_may_overlap_an_input_in_any_way(views):
    a, out = views(np.arange(900.0))
    expected = a + 1
    checks.assert_same(pypool.eltwise("sum", [a, np.ones(a.shape)], out=out), expected)
