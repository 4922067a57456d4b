"""Any chunking gives the in-memory result."""

import dask
import dask.array as da
import numpy as np
import oracle
import pytest
import strategies
from checks import assert_same
from hypothesis import given
from hypothesis import strategies as st

import pypool

SLIDING = strategies.cases("short", widest=20, cells=2000) | strategies.cases(
    "long", ranks=(1,), cells=2000
)
ADAPTIVE = strategies.cases("adaptive", widest=20, cells=2000)
GLOBAL = strategies.cases("global", widest=20, cells=2000)
MOST_CHUNKS = 24


def chunked(array, seed):
    """`array` in chunks of random sizes: often one cell, and now and then none."""
    rng = np.random.default_rng(seed)
    chunks, allowance = [None] * array.ndim, MOST_CHUNKS
    for axis in rng.permutation(array.ndim):
        length = array.shape[axis]
        count = rng.integers(1, min(length + 1, allowance, 30 if array.ndim == 1 else 8) + 1)
        allowance //= count
        cuts = np.sort(rng.integers(0, length + 1, count - 1))
        chunks[axis] = tuple(np.diff([0, *cuts, length]).tolist())
    return da.from_array(array, chunks=tuple(chunks))


def assert_lazily_equal(lazy, expected, rounded=False):
    """`rounded` allows for sums that are taken in another order."""
    if not isinstance(expected, (tuple, list)):
        lazy, expected = [lazy], [expected]
    for array, wanted in zip(lazy, expected, strict=True):
        assert isinstance(array, da.Array)
        assert (array.shape, array.dtype) == (wanted.shape, wanted.dtype)
    for array, wanted in zip(dask.persist(*lazy, scheduler="sync"), expected, strict=True):
        # Dask would join blocks of the wrong shape or type without a word.
        actual = np.empty_like(wanted)
        places = da.core.slices_from_chunks(array.chunks)
        for index, place in zip(np.ndindex(array.numblocks), places, strict=True):
            block = array.dask[(array.name, *index)]
            assert (block.shape, block.dtype) == (wanted[place].shape, wanted.dtype)
            actual[place] = block
        if rounded:
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-4)
        else:
            assert_same(actual, wanted)


def gradient(shape, seed):
    return strategies.data(shape, np.float32, "spread", seed)


@pytest.mark.parametrize(
    ("function", "cases"),
    [
        (pypool.max_pool, SLIDING),
        (pypool.min_pool, SLIDING),
        (pypool.adaptive_max_pool, ADAPTIVE),
        (pypool.global_max_pool, GLOBAL),
    ],
)
@given(data=st.data(), dtype=st.sampled_from(strategies.DTYPES), seed=strategies.SEEDS)
def test_extrema_and_masks(function, cases, data, dtype, seed):
    case = data.draw(cases)
    x = case.array(dtype)
    options = {**case.window, "nan_policy": data.draw(strategies.NAN_POLICIES)}
    if data.draw(st.integers(0, 3)):
        mask_dtype = data.draw(st.sampled_from([None, np.int64, np.int16, np.float32]))
        options |= {"return_mask": True, "mask_dtype": mask_dtype}
    if function is pypool.global_max_pool:
        options["keepdims"] = data.draw(st.booleans())
    assert_lazily_equal(function(chunked(x, seed), **options), function(x, **options))


@pytest.mark.parametrize(
    ("function", "cases"),
    [
        (pypool.avg_pool, SLIDING),
        (pypool.adaptive_avg_pool, ADAPTIVE),
        (pypool.global_avg_pool, GLOBAL),
    ],
)
@given(data=st.data(), dtype=st.sampled_from(["f4", "f8", "u1"]), seed=strategies.SEEDS)
def test_averages(function, cases, data, dtype, seed):
    case = data.draw(cases)
    x = case.array(dtype)
    options = data.draw(strategies.AVERAGE_OPTIONS)
    if function is not pypool.avg_pool:
        options = {"nan_policy": options["nan_policy"]}
    options |= {**case.window, "dtype": data.draw(st.sampled_from([None, dtype]))}
    assert_lazily_equal(function(chunked(x, seed), **options), function(x, **options), True)


@given(case=SLIDING, seed=strategies.SEEDS)
def test_stochastic_pooling_draws_the_same_cells(case, seed):
    x = case.weights()
    options = {**case.window, "rng": seed, "return_mask": True}
    lazy = pypool.stochastic_pool(chunked(x, seed), **options)
    assert_lazily_equal(lazy, pypool.stochastic_pool(x, **options))
    options = {**case.window, "training": False}
    lazy = pypool.stochastic_pool(chunked(x, seed), **options)
    assert_lazily_equal(lazy, pypool.stochastic_pool(x, **options), True)


@pytest.mark.parametrize("function", [pypool.max_pool_backward, pypool.max_unpool])
@given(case=SLIDING, seed=strategies.SEEDS, lazy=st.sampled_from(["both", "both", "dy", "mask"]))
def test_routing_by_mask(function, case, seed, lazy):
    _, mask = pypool.max_pool(case.array(), **case.window, return_mask=True, nan_policy="omit")
    dy = gradient(mask.shape, seed)
    lazy_dy = dy if lazy == "mask" else chunked(dy, seed)
    lazy_mask = mask if lazy == "dy" else chunked(mask, seed + 1)
    assert_lazily_equal(
        function(lazy_dy, lazy_mask, case.shape, **case.window),
        function(dy, mask, case.shape, **case.window),
    )


@given(case=SLIDING, seed=strategies.SEEDS, counted=st.booleans())
def test_average_backward(case, seed, counted):
    dy = gradient(pypool.output_shape(case.shape, **case.window), seed)
    options = {**case.window, "count_include_pad": counted}
    lazy = pypool.avg_pool_backward(chunked(dy, seed), case.shape, **options)
    assert_lazily_equal(lazy, pypool.avg_pool_backward(dy, case.shape, **options), True)


@pytest.mark.parametrize(
    ("layer", "cases", "options"),
    [
        (pypool.MaxPool, SLIDING, {"nan_policy": "omit"}),
        (pypool.AvgPool, SLIDING, {"nan_policy": "omit"}),
        (pypool.LpPool, SLIDING, {"p": 3}),
        (pypool.AdaptiveMaxPool, ADAPTIVE, {"nan_policy": "omit"}),
        (pypool.AdaptiveAvgPool, ADAPTIVE, {"nan_policy": "omit"}),
        (pypool.GlobalMaxPool, GLOBAL, {"nan_policy": "omit", "keepdims": False}),
    ],
)
@given(data=st.data(), seed=strategies.SEEDS)
def test_layers(layer, cases, options, data, seed):
    case = data.draw(cases)
    x = case.array()
    lazy, eager = layer(**case.window, **options), layer(**case.window, **options)
    y = eager(x)
    assert_lazily_equal(lazy(chunked(x, seed)), y, True)
    dy = gradient(y.shape, seed)
    expected = eager.backward(dy)
    assert_lazily_equal(lazy.backward(chunked(dy, seed)), expected, True)
    assert_lazily_equal(eager.backward(chunked(dy, seed)), expected, True)


@given(case=SLIDING, seed=strategies.SEEDS)
def test_only_the_last_writer_gets_gradient(case, seed):
    y, mask = pypool.max_pool(case.array(), **case.window, return_mask=True)
    unpool = pypool.MaxUnpool(**case.window)
    unpool(y, mask, case.shape)
    dx = gradient(case.shape, seed)
    assert_lazily_equal(unpool.backward(chunked(dx, seed)), unpool.backward(dx))


@given(
    arrays=strategies.eltwise_inputs(np.float32),
    op=st.sampled_from(["sum", "prod", "max"]),
    seed=strategies.SEEDS,
)
def test_eltwise(arrays, op, seed):
    mixed = [array if n == 1 else chunked(array, seed + n) for n, array in enumerate(arrays)]
    options = {"coeffs": range(len(arrays))} if op == "sum" else {}
    lazy, eager = pypool.Eltwise(op, **options), pypool.Eltwise(op, **options)
    assert_lazily_equal(lazy(mixed), eager(arrays))
    dy = gradient(arrays[0].shape, seed)
    assert_lazily_equal(lazy.backward(chunked(dy, seed))[-2:], eager.backward(dy)[-2:])
    if op == "max":
        expected = pypool.eltwise(op, arrays, return_mask=True)
        assert_lazily_equal(pypool.eltwise(op, mixed, return_mask=True), expected)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_chunks_smaller_than_the_kernel(size):
    x = strategies.data((17, 13), np.float32)
    window = {"kernel": 6, "stride": 2, "padding": 2, "ceil_mode": True}
    y, mask = pypool.max_pool(x, **window, return_mask=True)
    lazy = pypool.max_pool(da.from_array(x, chunks=size), **window, return_mask=True)
    assert_lazily_equal(lazy, (y, mask))
    dx = pypool.max_pool_backward(*lazy, x.shape, **window)
    assert_lazily_equal(dx, pypool.max_pool_backward(y, mask, x.shape, **window))


def test_an_empty_batch():
    x = np.empty((0, 3, 4, 4), np.float32)
    lazy = da.from_array(x, chunks=2)
    y, mask = pypool.max_pool(x, 2, return_mask=True)
    assert_lazily_equal(pypool.max_pool(lazy, 2, return_mask=True), (y, mask))
    assert_lazily_equal(pypool.global_avg_pool(lazy, keepdims=False), x[..., 0, 0])
    assert_lazily_equal(pypool.avg_pool_backward(lazy[..., :2, :2], x.shape, 2), x)
    assert_lazily_equal(pypool.eltwise("sum", [lazy, lazy]), x)


@pytest.mark.parametrize("source", ["i4", "u4", "i8", ">i8", "u8"])
@pytest.mark.parametrize("dtype", ["i8", "u8", "u1"])
def test_global_averages_of_wide_integers_are_exact(source, dtype):
    limits = np.iinfo(source)
    ends = [[limits.max - n for n in (0, 1, 2, 7)], [limits.min + n for n in (0, 1, 2, 7)]]
    x = np.array([*ends, [1, 2, 3, 4], [limits.min, limits.max, 1, 2]], source)
    lazy = pypool.global_avg_pool(da.from_array(x, chunks=(3, 1)), axes=1, dtype=dtype)
    assert_lazily_equal(lazy, oracle.avg_pool(x, {"axes": (1,)}, dtype=dtype))


@pytest.mark.parametrize("kind", [pypool.AdaptiveMaxPool, pypool.AdaptiveAvgPool])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_half_gradients_accumulate_in_float32(kind, nan_policy):
    layer = kind((1, 10_000), nan_policy=nan_policy)
    dy = np.ones_like(layer(np.array([[0, 1, 2]], np.float16)))
    expected = layer.backward(dy)
    assert expected.min() > 3000  # adding ones in float16 stops at 2048
    assert_lazily_equal(layer.backward(da.from_array(dy, chunks=5000)), expected)
