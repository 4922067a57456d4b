"""The tree over the chunks neither overflows nor drifts."""

import math

import dask.array as da
import numpy as np
import pytest

import pypool


def mean(x, chunks, **options):
    return pypool.global_avg_pool(da.from_array(x, chunks=chunks), **options).compute().item()


@pytest.mark.parametrize("chunks", [1, 3, 7, 50])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_mean_of_finite_cells_is_finite(dtype, chunks):
    lowest = float(np.finfo(dtype).min)
    x = np.full(100, lowest, dtype)
    assert mean(x, chunks) == pytest.approx(lowest, rel=1e-15)
    x[:25], x[25:50] = -lowest, np.nan
    assert mean(x, chunks, nan_policy="omit") == pytest.approx(lowest / 3, rel=1e-6)
    assert math.isnan(mean(x, chunks))
    x[0] = np.inf
    assert mean(x, chunks, nan_policy="omit") == np.inf


def test_an_overflow_in_one_plane_leaves_the_others_alone():
    x = da.from_array(np.repeat([[2.0**1023], [2.0**-1070]], 8, 1), chunks=(2, 4))
    assert pypool.global_avg_pool(x, axes=1).compute().tolist() == [[2.0**1023], [2.0**-1070]]


@pytest.mark.parametrize("chunks", [2_000, 1_000_000])
def test_a_long_mean_is_accurate(chunks):
    for x in np.full(3_000_000, 0.1), np.random.default_rng(0).random(3_000_000) + 1e6:
        assert mean(x, chunks) == pytest.approx(math.fsum(x) / x.size, rel=1e-15, abs=0)


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8", "f8"])
def test_a_whole_mean_is_exact(dtype):
    assert mean(np.arange(99).astype(dtype), 7) == 49
