"""Sums against the oracle: exact for integers, and refused where they do not fit."""

import checks
import numpy as np
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st

import pypool

KINDS = pytest.mark.parametrize("kind", ["short", "long"])
WHOLE = [*strategies.INTEGERS, np.dtype(bool)]


@KINDS
@given(st.data(), st.sampled_from(strategies.FLOATS), strategies.NAN_POLICIES)
def test_floating_sums_and_their_gradients(kind, data, dtype, nan_policy):
    case = data.draw(strategies.cases(kind, fills=strategies.ALL_FILLS))
    checks.check_sum_pool(case.array(dtype), case.window, nan_policy=nan_policy)


@KINDS
@pytest.mark.parametrize("source", WHOLE, ids=str)
@given(st.data(), st.sampled_from([None, None, "f4", "f8", *strategies.INTEGERS]))
def test_integer_sums(kind, source, data, dtype):
    case = data.draw(strategies.cases(kind, fills=strategies.ALL_FILLS, cells=3000))
    checks.check_sum_pool(case.array(source), case.window, dtype=dtype)


@KINDS
@given(st.data(), st.sampled_from(strategies.INTEGERS), strategies.NAN_POLICIES)
def test_floating_cells_to_an_integer_type(kind, data, dtype, nan_policy):
    case = data.draw(strategies.cases(kind, fills=("ties", "spread", "few_nans"), cells=3000))
    checks.check_sum_pool(case.array("f4") / 4, case.window, dtype=dtype, nan_policy=nan_policy)


@pytest.mark.parametrize("dtype", strategies.INTEGERS, ids=str)
def test_the_ends_of_a_type_fit_and_one_more_does_not(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([[most - 1, 1, least, 0], [0, 0, most, 0]], dtype)
    assert pypool.sum_pool(x, (2,), dtype=dtype).tolist() == [[most, least], [0, most]]
    x[1, 3] = 1
    for view in x, np.asfortranarray(x):
        with pytest.raises(ValueError, match=rf"at \(1, 1\) does not fit dtype {dtype}"):
            pypool.sum_pool(view, (2,), dtype=dtype)


def test_a_sum_may_pass_beyond_its_type_on_the_way():
    x = np.array([2**63 - 1, 2**63 - 1, -(2**63), 0])
    assert pypool.sum_pool(x, 4).tolist() == [2**63 - 2]


@pytest.mark.parametrize("cell", [np.nan, np.inf, -np.inf, 2.0**63])
def test_floating_sums_that_no_integer_holds(cell):
    with pytest.raises(ValueError, match=r"at \(1,\) does not fit dtype int64"):
        pypool.sum_pool([1.0, 2.0, cell, 0.0], 2, dtype=np.int64)
