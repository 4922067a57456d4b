import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from legacy import naive
from legacy.running import POISON, backward, blob, contents, flat, forward, small_integers

from pypool.caffe import Blob, EltwiseLayer


@pytest.mark.parametrize("operation", ["SUM", "PROD", "MAX"])
@given(
    shape=st.lists(st.integers(1, 5), max_size=3).map(tuple),
    wanted=st.lists(st.booleans(), min_size=2, max_size=4),
    weighted=st.booleans(),
    in_place=st.sampled_from([None, 0, 1]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 99),
)
def test_matches_naive_loops(operation, shape, wanted, weighted, in_place, dtype, seed):
    values = small_integers(seed, (len(wanted) + 1, *shape), dtype)
    *inputs, dy = (values[number, ...] for number in range(len(values)))
    coeff = [0.5, -2, 3, 0][: len(inputs)] if weighted and operation != "PROD" else []
    y, gradients = naive.eltwise(operation, coeff, inputs, dy)

    layer = EltwiseLayer(operation=operation, coeff=coeff)
    bottom = [blob(x, dtype) for x in inputs]
    top = [Blob(dtype=dtype) if in_place is None else bottom[in_place]]
    layer.setup(bottom, top)
    layer.forward(bottom, top)
    np.testing.assert_array_equal(top[0].data, y.astype(dtype), strict=True)
    top[0].diff = dy
    untouched = [each.const_diff.copy() for each in bottom]
    layer.backward(top, wanted, bottom)
    for number, each in enumerate(bottom):
        np.testing.assert_array_equal(
            each.diff, (gradients if wanted[number] else untouched)[number]
        )


def test_the_default_is_a_plain_sum_and_enums_may_be_numbers():
    bottom = [blob([2]), blob([3])]
    layers = [EltwiseLayer(), *(EltwiseLayer(operation=number) for number in range(3))]
    assert [forward(layer, bottom)[0].data[0] for layer in layers] == [5, 6, 5, 3]


@pytest.mark.parametrize("stable", [True, False])
def test_the_gradient_of_a_product_never_divides(mode, stable):
    layer = EltwiseLayer(operation="PROD", stable_prod_grad=stable)
    bottom = [blob([0]), blob([2]), blob([3])]
    assert [diff[0] for diff in backward(layer, bottom, forward(layer, bottom))] == [6, 0, 0]


@pytest.mark.parametrize(("operation", "y", "dx"), [("PROD", 9, 6), ("SUM", 6, 2), ("MAX", 3, 1)])
def test_a_blob_used_twice_gets_both_gradients(mode, operation, y, dx):
    layer, bottom = EltwiseLayer(operation=operation), [blob([3])] * 2
    top = forward(layer, bottom)
    assert (top[0].data[0], backward(layer, bottom, top)[0][0]) == (y, dx)
    layer.forward(bottom, bottom[:1])
    assert (bottom[0].data[0], backward(layer, bottom, bottom[:1])[0][0]) == (y, dx)


def test_a_product_into_shared_data_keeps_its_gradient(mode):
    layer, bottom, top = EltwiseLayer(operation="PROD"), [blob([2]), blob([3])], [Blob(1)]
    top[0].share_data(bottom[0])
    layer.forward(bottom, top)
    assert flat(bottom[0].data) == [6]
    assert [diff[0] for diff in backward(layer, bottom, top)] == [3, 2]


def test_a_product_may_take_its_gradient_from_a_bottom_that_it_did_not_replace():
    layer, bottom = EltwiseLayer(operation="PROD"), [blob([2]), blob([3])]
    forward(layer, bottom)
    assert [diff[0] for diff in backward(layer, bottom, bottom[:1])] == [3, 2]


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"operation": "MIN"}, ValueError, "operation must be one of 'PROD'"),
        ({"operation": 3}, ValueError, "between 0 and 2"),
        ({"operation": "PROD", "coeff": [1, 1]}, ValueError, "PROD takes no coeff"),
        ({"coeff": 2}, TypeError, "coeff must be a list"),
        ({"coeff": [1, "2"]}, TypeError, "coeff must be a real number"),
        ({"coeff": [1, np.nan]}, ValueError, "coeff must be finite"),
        ({"stable_prod_grad": "no"}, TypeError, "stable_prod_grad must be True or False"),
    ],
)
def test_bad_fields(fields, error, message):
    with pytest.raises(error, match=message):
        EltwiseLayer(**fields)


@pytest.mark.parametrize("call", ["setup", "reshape", "forward", "backward"])
@pytest.mark.parametrize(
    ("bottom", "top", "error", "message"),
    [
        ("a", "top", ValueError, "takes 2 or more bottom blob.*not 1"),
        ("a b", "", ValueError, "takes 1 top blob.*not 0"),
        ("a b", "top a", ValueError, "takes 1 top blob.*not 2"),
        ("a b a", "top", ValueError, "coeff has 2 entries for 3 bottoms"),
        ("a column", "top", ValueError, r"bottom\[1\] has shape \(2, 1\), but must .* \(2,\)"),
        ("a double", "top", TypeError, r"bottom\[1\] has dtype float64"),
        ("a b", "double", TypeError, r"top\[0\] has dtype float64"),
        ("integers integers", "top", TypeError, "SUM needs a floating type"),
    ],
)
def test_bad_blobs_are_left_as_they_were(call, bottom, top, error, message):
    blobs = {
        "a": blob([1, 2]),
        "b": blob([3, 4]),
        "column": blob([[5], [6]]),
        "double": blob([7, 8], np.float64),
        "integers": blob([7, 8], np.int32),
        "top": blob([9]),
    }
    before = contents(blobs.values())
    bottom, top = ([blobs[name] for name in names.split()] for names in (bottom, top))
    arguments = (top, [True] * len(bottom), bottom) if call == "backward" else (bottom, top)
    with pytest.raises(error, match=message):
        getattr(EltwiseLayer(coeff=[1, -1]), call)(*arguments)
    assert contents(blobs.values()) == before


def test_backward_out_of_order():
    layer, bottom, top = EltwiseLayer(operation="MAX"), [blob([1]), blob([2])], [Blob()]
    layer.setup(bottom, top)
    with pytest.raises(RuntimeError, match="needs a forward pass"):
        backward(layer, bottom, top)
    layer.forward(bottom, top)
    with pytest.raises(ValueError, match="propagate_down has 1 flags for 2"):
        layer.backward(top, [True], bottom)
    with pytest.raises(RuntimeError, match="last forward pass had"):
        backward(layer, [*bottom, blob([3])], top)
    assert [each.diff[0] for each in bottom] == [POISON, POISON]


def test_pickles():
    layer = pickle.loads(pickle.dumps(EltwiseLayer(coeff=np.array([1, -1]))))
    assert flat(forward(layer, [blob([5]), blob([1])])[0].data) == [4]
