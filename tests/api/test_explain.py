"""`explain` tells what a call would do, and does none of it."""

import dataclasses
import inspect
import sys
import tracemalloc

import numpy as np
import pytest

import pypool
from pypool import explain

X = np.ones((2, 3, 8, 8), np.uint8)
Y, MASK = pypool.max_pool(X.astype("f4"), 2, return_mask=True)
CALLS = {
    **dict.fromkeys(["max_pool", "min_pool", "avg_pool", "sum_pool", "lp_pool"], (X, 3)),
    **dict.fromkeys(["stochastic_pool", "adaptive_max_pool", "adaptive_avg_pool"], (X, 3)),
    **dict.fromkeys(["count_pool", "var_pool", "std_pool", "adaptive_min_pool"], (X, 3)),
    **dict.fromkeys(["quantile_pool", "median_pool", "mode_pool", "area_pool"], (X, 3)),
    **dict.fromkeys(["global_max_pool", "global_min_pool", "global_avg_pool"], (X,)),
    **dict.fromkeys(["max_pool_backward", "max_unpool"], (Y, MASK, X.shape, 2)),
    "avg_pool_backward": (Y, X.shape, 2),
    **dict.fromkeys(["roi_pool", "roi_align"], (X.astype("f4"), [[1, 0, 0, 5, 6]], 2)),
    "eltwise": ("sum", [X, X]),
}


def test_every_computing_function_is_listed():
    functions = [getattr(pypool, name) for name in pypool.__all__ if name.islower()]
    assert {f.__name__ for f in functions if "out" in inspect.signature(f).parameters} == {*CALLS}


@pytest.mark.parametrize("name", CALLS)
def test_it_foretells_the_result_and_writes_nothing(name):
    function = getattr(pypool, name)
    own = {"q": 0.1} if name == "quantile_pool" else {}
    result = function(*CALLS[name], **own)
    out = np.full_like(result, 7)
    report = explain(function, *CALLS[name], **own, out=out)
    assert (report.output_shape, report.dtype) == (result.shape, result.dtype)
    assert (report.backend, report.threads, report.copied_bytes) == ("cpu", 1, 0)
    assert report.loop in str(report)
    assert (out == 7).all()


def test_keepdims_masks_and_empty_batches():
    report = explain(pypool.global_max_pool, X, keepdims=False, return_mask=True)
    assert (report.output_shape, report.dtype) == ((2, 3), np.uint8)
    assert explain(pypool.max_pool, X[:0], 2).loop is None


def test_copies_are_counted():
    x = np.ones((8, 8), "f4")
    assert explain(pypool.max_pool, x.astype(">f4"), 2).copied_bytes == 0
    assert explain(pypool.max_pool, x, 2, out=x[::2, ::2]).copied_bytes == x.nbytes // 4
    assert explain(pypool.max_pool, x, 1, out=x).copied_bytes == x.nbytes
    assert explain(pypool.eltwise, "sum", [x, x], out=x).copied_bytes == 0


def test_nothing_large_is_allocated(set_threads):
    set_threads(3)
    x = np.broadcast_to(np.float32(1), (2**14, 2**14))
    tracemalloc.start()
    report = explain(pypool.avg_pool, x, 31, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    assert (report.copied_bytes, report.threads) == (0, pypool.get_num_threads())
    assert report.scratch_bytes > 0


def test_a_generator_is_not_advanced():
    rng = np.random.default_rng(1)
    explain(pypool.stochastic_pool, X, 2, rng=rng)
    assert rng.random() == np.random.default_rng(1).random()


def test_a_bad_call_is_refused_as_it_would_be():
    with pytest.raises(ValueError, match="has no output"):
        explain(pypool.max_pool, X, 9)
    with pytest.raises(ValueError, match="device must be"):
        explain(pypool.max_pool, X, 2, device="gpu")


@pytest.mark.parametrize("function", [np.max, pypool.output_shape, pypool.MaxPool(2)])
def test_only_computing_functions_are_explained(function):
    with pytest.raises(TypeError, match="function must be"):
        explain(function, X, 2)


OPS = ["avg", "mean", "sum", "min", "max", "mode", "median"]


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dtype", ["u1", "f4", "?"])
@pytest.mark.parametrize("options", [{}, {"where": np.arange(8) > 0, "fill": 0}])
def test_it_foretells_the_first_level_of_a_pyramid(op, dtype, options):
    x = X.astype(dtype)
    levels = pypool.pyramid(x, op, **options)
    outs = [np.zeros_like(level) for level in levels]
    report = explain(pypool.pyramid, x, op, **options, out=outs)
    assert (report.output_shape, report.dtype) == (levels[0].shape, levels[0].dtype)
    assert (report.backend, report.copied_bytes) == ("cpu", 0)
    assert report.loop
    assert not any(out.any() for out in outs)


def test_mean_is_another_name_for_avg():
    x = np.arange(35.0).reshape(5, 7)
    np.testing.assert_equal(pypool.pyramid(x, "mean"), pypool.pyramid(x, "avg"))


class Store:
    """Like a Zarr array, it is read when it is indexed or converted. It counts its reads."""

    def __init__(self, cells, **attrs):
        self.cells, self.attrs, self.reads = cells, attrs, 0
        self.shape, self.dtype, self.chunks = cells.shape, cells.dtype, cells.shape

    def __getitem__(self, index):
        self.reads += 1
        return self.cells[index].copy()

    def __array__(self, dtype=None, copy=None):
        return self[...]


def with_copied(report, nbytes):
    return dataclasses.replace(report, copied_bytes=report.copied_bytes + nbytes)


@pytest.mark.parametrize("name", [*CALLS, "pyramid"])
def test_stores_are_not_read_but_count_as_copied(name):
    stores = []

    def stored(argument):
        if isinstance(argument, list):
            return list(map(stored, argument))
        if isinstance(argument, np.ndarray):
            stores.append(Store(argument))
            return stores[-1]
        return argument

    function, arguments = getattr(pypool, name), CALLS.get(name, (X,))
    own = {"q": 0.1} if name == "quantile_pool" else {}
    stored_arguments = list(map(stored, arguments))
    report = explain(function, *stored_arguments, **own)
    assert {store.reads for store in stores} == {0}
    nbytes = sum(store.cells.nbytes for store in stores)
    assert report == with_copied(explain(function, *arguments, **own), nbytes)
    function(*stored_arguments, **own)
    assert 0 not in {store.reads for store in stores}


class InMemory(Store):
    """The same container without chunks, which `explain` converts as a real call does."""

    def __init__(self, cells, **attrs):
        super().__init__(cells, **attrs)
        del self.chunks


@pytest.mark.parametrize("function", [pypool.max_pool, pypool.avg_pool, pypool.pyramid])
@pytest.mark.parametrize("attrs", [{"_FillValue": 0}, {"_FillValue": 0, "missing_value": 9}])
@pytest.mark.parametrize(
    "options", [{}, {"nodata": 0}, {"nodata": 5}, {"min_count": 2}, {"where": np.arange(300) > 0}]
)
def test_the_fill_values_of_a_store_count(function, attrs, options):
    x = np.ones((300, 300), np.int16)
    store, window = Store(x, **attrs), () if function is pypool.pyramid else (3,)
    report = explain(function, store, *window, **options)
    assert store.reads == 0
    wanted = explain(function, InMemory(x, **attrs), *window, **options)
    assert report == with_copied(wanted, x.nbytes)


def test_a_stored_where_is_not_read():
    where = Store(np.ones(8, bool))
    assert explain(pypool.avg_pool, x=X, kernel=2, where=where).copied_bytes == 8
    assert explain(pypool.pyramid, X, "max", where=where, fill=0).copied_bytes == 8
    assert where.reads == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a terabyte of addresses")
def test_a_store_may_be_larger_than_memory():
    store = Store(np.broadcast_to(np.float32(0), (2**19, 2**19)), _FillValue=1, missing_value=2)
    report = explain(pypool.max_pool, store, 2)
    assert (report.output_shape, report.copied_bytes) == ((2**18, 2**18), 2**40)
