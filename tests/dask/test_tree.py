"""Totals that overflow or need over 64 bits leave out the missing cells, as in memory."""

import dask.array as da
import numpy as np
import pytest
from checks import assert_same

import pypool

PRESENT = np.array([[1, 0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 0, 1, 1, 0, 1], [0] * 8], bool)


def check(function, x, exclusion, **options):
    """Compare the tree with the call in memory, where only the PRESENT cells of x count."""
    if exclusion == "nodata":
        x, options["nodata"] = np.where(PRESENT, x, x.dtype.type(7)), 7
    elif exclusion == "where":
        options["where"] = PRESENT
    else:
        x = np.ma.MaskedArray(x, ~PRESENT)
    lazy = da.from_array(x, (2, 4), asarray=False)
    assert pypool.explain(function, lazy, (8,), **options).loop == "tree"
    result, wanted = function(lazy, (8,), **options).compute(), function(x, (8,), **options)
    assert_same(np.ma.getmaskarray(result), np.ma.getmaskarray(wanted))
    assert_same(np.asarray(result), np.asarray(wanted))


@pytest.mark.parametrize("exclusion", ["nodata", "where", "mask"])
@pytest.mark.parametrize("function", [pypool.sum_pool, pypool.avg_pool])
def test_a_chunk_overflows_but_the_whole_does_not(function, exclusion):
    check(function, np.array([[2.0**1023] * 4 + [-(2.0**1023)] * 4] * 3), exclusion, fill=1)


@pytest.mark.parametrize("exclusion", ["nodata", "where", "mask"])
@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8", ">i8"])
def test_a_mean_of_wide_integers_is_exact(dtype, exclusion):
    native = np.dtype(dtype).newbyteorder("=")
    x = np.iinfo(native).max - np.arange(24, dtype=native).reshape(3, 8)
    check(pypool.avg_pool, x.astype(dtype), exclusion, dtype=native, fill=1)
