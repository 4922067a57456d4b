"""NumPy gives masked bfloat16 arrays the fill_value b'???', which no result may have."""

import dask.array as da
import numpy as np
import pytest
from ml_dtypes import bfloat16

import pypool

DEFAULT = bfloat16(1e20)


def masked(fill_value=None):
    cells = np.arange(64).reshape(8, 8)
    return np.ma.MaskedArray(cells.astype(bfloat16), cells < 32, fill_value=fill_value)


def lazy(x):
    return da.from_array(x, 4, asarray=False)


def assert_marked(result, fill_value):
    assert result.mask.any()
    assert result.fill_value == fill_value
    assert result.filled().dtype == bfloat16
    assert (result.filled()[result.mask] == fill_value).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: pypool.max_pool(x, (2, 2)),
        lambda x: pypool.avg_pool(x, (2, 2)),
        lambda x: pypool.median_pool(x, (2, 2)),
        lambda x: pypool.global_avg_pool(x, axes=1),
        lambda x: pypool.pyramid(x, "avg", (2, 2))[1],
        lambda x: pypool.pyramid(x, "max", (2, 2))[1],
        lambda x: pypool.pyramid(x, "mode", (2, 2))[1],
    ],
)
@pytest.mark.parametrize(("given", "wanted"), [(None, DEFAULT), (bfloat16(-7), -7)])
def test_a_result_has_a_number_as_its_fill_value(call, given, wanted):
    in_memory, computed = call(masked(given)), call(lazy(masked(given))).compute()
    assert_marked(in_memory, wanted)
    assert_marked(computed, wanted)
    assert computed.tolist() == in_memory.tolist()


def test_a_bfloat16_result_of_other_cells():
    x = np.ma.masked_less(np.arange(64.0).reshape(8, 8), 32)
    assert_marked(pypool.avg_pool(x, (2, 2), dtype=bfloat16), DEFAULT)
    assert_marked(pypool.avg_pool(lazy(x), (2, 2), dtype=bfloat16).compute(), DEFAULT)


def test_the_default_of_a_result_is_not_taken_for_a_chosen_value():
    first = pypool.max_pool(masked(), (2, 2))
    first[2:] = DEFAULT
    assert (pypool.avg_pool(first, (2, 2))[1] == DEFAULT).all()


def test_chunks_with_a_fill_of_nan_can_be_joined():
    result = pypool.avg_pool(lazy(masked()), (2, 2), fill=np.nan).rechunk(3).compute()
    assert_marked(result, DEFAULT)
    assert np.isnan(result.data[result.mask]).all()
    assert np.isnan(pypool.avg_pool(masked(), (2, 2), fill=np.nan).fill_value)


def test_arrays_in_which_numpy_has_stored_its_default():
    x, out = masked(), np.ma.zeros((4, 4), bfloat16)
    repr([x, out])  # which reads each fill_value, and so stores it
    result = pypool.max_pool(x, (2, 2))
    assert_marked(result, DEFAULT)
    assert pypool.max_pool(x, (2, 2), out=out).tolist() == result.tolist()
