"""The property `mask` of a layer that has pooled a Dask array."""

from functools import partial

import dask
import dask.array as da
import numpy as np
import pytest
from stored_masks import CASES, MANY_AXES, assert_identical, stored_and_returned


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("name", CASES | MANY_AXES)
def test_the_stored_mask_reads_lazily_as_the_returned_one(name):
    case = (CASES | MANY_AXES)[name]
    chunks = tuple(max(length // 2, 2) for length in case[2])
    with dask.config.set(scheduler=refuse_to_compute):
        stored, returned = stored_and_returned(case, partial(da.from_array, chunks=chunks))
    assert (type(stored), stored.dtype, stored.chunks) == (
        da.Array,
        returned.dtype,
        returned.chunks,
    )
    assert_identical(np.asarray(stored), np.asarray(returned))
    assert_identical(np.asarray(stored), stored_and_returned(case)[1])
