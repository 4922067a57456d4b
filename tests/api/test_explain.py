"""`explain` tells what a call would do, and does none of it."""

import inspect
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
