"""Lazy results mark their gaps as others do, and can be stored in regular chunks."""

import dask.array as da
import numpy as np
import pytest
import zarr
from gap_rules import REFUSALS, VALUES, check_result

import pypool


def computed(function, x, options):
    return function(da.from_array(x, 2, asarray=False), **options).compute(scheduler="sync")


@pytest.mark.parametrize(("function", "x", "options", "wanted"), VALUES)
def test_values(function, x, options, wanted):
    check_result(computed(function, x, options), wanted)


@pytest.mark.parametrize(("function", "x", "options", "message"), REFUSALS)
def test_refusals(function, x, options, message):
    with pytest.raises(ValueError, match=message):
        computed(function, x, options)


def test_a_stored_gap_has_the_fill_value():
    x, stored = da.from_array(np.int16([-9999, -9999, 1, 3]), 2), np.zeros(2, np.int16)
    da.store(pypool.max_pool(da.ma.masked_equal(x, -9999), 2), stored)
    assert stored.tolist() == [-9999, 3]


def assert_regular(array):
    for along in array.chunks:
        assert len(set(along[:-1])) <= 1, array.chunks
        assert along[-1] <= along[0], array.chunks


@pytest.mark.parametrize("seed", range(150))
def test_regular_chunks_give_regular_chunks(seed):
    rng = np.random.default_rng(seed)
    length, kernel, stride = rng.integers([30, 1, 1], [120, 14, 9]).tolist()
    x = rng.integers(0, 9, length).astype(float)
    lazy = da.from_array(x, int(rng.integers(2, 50)))
    window = {"padding": [rng.integers(0, kernel, 2).tolist()], "ceil_mode": seed % 2 == 0}
    window["pad_mode"] = [None, None, "reflect", "constant"][rng.integers(4)]
    size = int(rng.integers(1, 2 * length))
    layers = pypool.MaxPool(kernel, stride, **window), pypool.AvgPool(kernel, stride, **window)
    for layer in *layers, pypool.AdaptiveAvgPool(size), pypool.AdaptiveMaxPool(size):
        y = layer(lazy)
        results = y, layer.backward(y)
        y = layer(x)
        for result, wanted in zip(results, (y, layer.backward(y)), strict=True):
            assert_regular(result)
            np.testing.assert_allclose(result.compute(scheduler="sync"), wanted, 1e-13)
    assert_regular(pypool.area_pool(lazy, size))
    for op in "avg", "max", "mode", "median":
        for level in pypool.pyramid(lazy, op, 2 + seed % 3):
            assert_regular(level)


@pytest.mark.parametrize("op", ["avg", "max", "mode"])
def test_levels_stored_by_many_threads_lose_nothing(op):
    x = da.ones((32, 1000, 1000), chunks=(16, 500, 500), dtype="u1")
    levels = pypool.pyramid(x, op, (2, 2, 2), levels=4)
    stores = [zarr.zeros(shape=y.shape, chunks=y.chunksize, dtype=y.dtype) for y in levels]
    da.store(levels, stores, lock=False, num_workers=8)
    for level, store in zip(levels, stores, strict=True):
        assert_regular(level)
        assert store[:].all()


@pytest.mark.parametrize("ties", ["smallest", "first"])
@pytest.mark.parametrize("chunks", [(64, 48), (7, 300), 33])
def test_a_mode_pyramid_merges_the_counts_of_its_chunks(chunks, ties):
    x = np.random.default_rng(0).integers(0, 3000, (200, 300))
    levels = pypool.pyramid(da.from_array(x, chunks), "mode", ties=ties)
    for number, level in enumerate(da.compute(*levels, scheduler="sync"), 1):
        kernel = [min(2**number, length) for length in x.shape]
        np.testing.assert_array_equal(level, pypool.mode_pool(x, kernel, ceil_mode=True, ties=ties))
