"""Lazy pyramids and area pooling give what they give in memory, and read each chunk once."""

from collections import Counter

import dask
import dask.array as da
import numpy as np
import pytest
from resampling import ONE_PASS, assert_agree, largest_finite, pick, random_array, with_gaps
from strategies import data

import pypool


def chunked(x, rng):
    def along(length):
        cuts = pick(rng, [rng.integers(0, length + 1, 3), np.arange(0, length, 16)[:4], [0]])
        return tuple(np.diff([0, *sorted(cuts), length]).tolist())

    return da.from_array(x, tuple(map(along, x.shape)), asarray=False)


@pytest.mark.parametrize("seed", range(150))
def test_pyramids_do_not_depend_on_the_chunks(seed):
    rng = np.random.default_rng(seed)
    op = pick(rng, ["avg", "avg", "mode", *ONE_PASS])
    x, axes = random_array(rng, pick(rng, [300, 200_000]))
    x, options = with_gaps(rng, data(x.shape, "i2", "normal") if op == "sum" else x)
    if op == "sum" and "nodata" in options:
        options["fill"] = 1  # or a sum that equals nodata is refused
    if op == "mode":
        options["ties"] = pick(rng, ["smallest", "first"])
    factor = pick(rng, [2, [pick(rng, [1, 2, 3]) for _ in axes]])
    call = {"op": op, "factor": factor, "levels": pick(rng, [2, 9]), "axes": axes, **options}
    lazy = pypool.pyramid(chunked(x, rng), **call)
    computed = dask.compute(*lazy, scheduler="synchronous")
    for level, got, wanted in zip(lazy, computed, pypool.pyramid(x, **call), strict=True):
        assert (level.shape, level.dtype) == (wanted.shape, wanted.dtype)
        assert_agree(got, wanted, largest_finite(x) * (op == "avg"))


@pytest.mark.parametrize("seed", range(80))
def test_area_pooling_does_not_depend_on_the_chunks(seed):
    rng = np.random.default_rng(seed)
    x, axes = random_array(rng, 3000)
    x, options = with_gaps(rng, x)
    options |= {"dtype": x.dtype} if x.dtype.kind in "iu" else {}
    size = [int(rng.integers(1, 1.5 * x.shape[axis] + 2)) for axis in axes]
    lazy = pypool.area_pool(chunked(x, rng), size, axes=axes, **options)
    wanted = pypool.area_pool(x, size, axes=axes, **options)
    assert_agree(lazy.compute(scheduler="synchronous"), wanted, largest_finite(x))


@pytest.mark.parametrize("op", ONE_PASS)
@pytest.mark.parametrize("chunks", [64, 45, (1, 300)])
def test_all_levels_together_read_each_chunk_once(op, chunks):
    x, reads = data((200, 300), "u2", "normal"), Counter()

    class Store:
        shape, dtype, ndim = x.shape, x.dtype, x.ndim

        def __getitem__(self, index):
            reads[str(index)] += 1
            return x[index]

    source = da.from_array(Store(), chunks, name=False, meta=x[:0, :0])
    lazy = pypool.pyramid(source, op)
    assert not reads
    stored = [np.empty(level.shape, level.dtype) for level in lazy]
    da.store(lazy, stored, scheduler="synchronous")
    assert list(reads.values()) == [1] * source.npartitions
    for got, wanted in zip(stored, pypool.pyramid(x, op), strict=True):
        assert_agree(got, wanted)


def test_no_task_holds_much_more_than_a_chunk():
    source = da.zeros((4096, 2048, 2048), dtype="u2", chunks=(1, 2048, 2048))
    first = pypool.pyramid(source, factor=(2, 2, 2))[0]
    assert first.chunksize == (2, 1024, 1024)


def test_regular_chunks_stay_regular():
    levels = pypool.pyramid(da.zeros((1000, 1500), dtype="u1", chunks=256), levels=4)
    assert [level.chunks[0] for level in levels[::3]] == [(128, 128, 128, 116), (16, 16, 16, 15)]
