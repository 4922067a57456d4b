"""Any view gives what its dense copy gives, and is not copied. Each lies against guard pages."""

import math
import re

import numpy as np
import pytest
from guard_pages import view_like

import pypool

TYPES = ["f4", "f4", "f8", "f2", "u1", "i1", "u2", "i2", "i4", "i8"]


def random_problem(rng):
    """Large enough for many blocks, more often than not."""
    pooled = int(rng.choice([1, 2, 2, 3]))
    lengths = rng.integers(1, [90_000, 500, 60][pooled - 1], pooled).tolist()
    shape = lengths + rng.choice([1, 2, 3, 4, 19], rng.integers(3)).tolist()
    while math.prod(shape) > 400_000:
        shape[int(np.argmax(shape))] //= 2
    places = rng.permutation(len(shape))
    shape = [shape[place] for place in places]
    axes = np.flatnonzero(places < pooled).tolist()
    longest = [200, 20, 6][pooled - 1] if rng.random() < 0.2 else 4
    kernel = [min(int(rng.integers(1, longest + 1)), shape[axis]) for axis in axes]
    windows = {
        "axes": axes,
        "kernel": kernel,
        "stride": [int(rng.choice([1, 2, 3, k, k])) for k in kernel],
        "padding": [int(rng.integers(k // 2 + 1)) for k in kernel],
        "ceil_mode": bool(rng.integers(2)),
    }
    # Small whole numbers tie often, and add up to the same in any order.
    x = rng.integers(0, 8, shape).astype(rng.choice(TYPES))
    return x, windows


def assert_same(got, wanted):
    assert got.dtype.newbyteorder("=") == wanted.dtype
    if wanted.dtype.kind == "f":
        rounding = 64 * np.finfo(wanted.dtype).eps if wanted.itemsize > 2 else 2e-3
        np.testing.assert_allclose(got, wanted, rtol=rounding, atol=0)
    else:
        np.testing.assert_array_equal(got, wanted)


def check(rng, function, arrays, /, *arguments, **options):
    """Compares the call on views, with and without `out`, and gives its results."""
    wanted = function(*arrays, *arguments, **options)
    views = [view_like(array, rng) for array in arrays]
    paired = isinstance(wanted, tuple)
    outs = tuple(view_like(np.zeros_like(a), rng) for a in (wanted if paired else [wanted]))
    for out in (None, outs if paired else outs[0]):
        got = function(*views, *arguments, **options, out=out)
        for one, other in zip(got, wanted, strict=True) if paired else [(got, wanted)]:
            assert_same(one, other)
        assert pypool.explain(function, *views, *arguments, **options, out=out).copied_bytes == 0
    for view, array in zip(views, arrays, strict=True):
        np.testing.assert_array_equal(view, array)
    return wanted


@pytest.mark.parametrize("seed", range(40))
def test_extrema_and_their_gradients(seed):
    rng = np.random.default_rng(seed)
    x, windows = random_problem(rng)
    check(rng, pypool.min_pool, [x], **windows)
    mask_dtype = rng.choice([np.int32, np.int64, np.float32])
    y, mask = check(rng, pypool.max_pool, [x], **windows, return_mask=True, mask_dtype=mask_dtype)
    dy = rng.integers(1, 5, y.shape).astype(rng.choice(["f2", "f4", "f8"]))
    check(rng, pypool.max_pool_backward, [dy, mask], x.shape, **windows)
    check(rng, pypool.max_unpool, [y, mask], x.shape, **windows)


@pytest.mark.parametrize("seed", range(40))
def test_means_sums_and_their_gradients(seed):
    rng = np.random.default_rng(100 + seed)
    x, windows = random_problem(rng)
    divisor = {"count_include_pad": bool(rng.integers(2))}
    y = check(rng, pypool.avg_pool, [x], **windows, **divisor, dtype=rng.choice(TYPES))
    check(rng, pypool.sum_pool, [x], **windows)
    dy = rng.integers(1, 5, y.shape).astype(rng.choice(["f2", "f4", "f8"]))
    check(rng, pypool.avg_pool_backward, [dy], x.shape, **windows, **divisor)


@pytest.mark.parametrize("seed", range(20))
def test_adaptive_global_lp_and_stochastic(seed):
    rng = np.random.default_rng(200 + seed)
    x, windows = random_problem(rng)
    axes = windows["axes"]
    size = [int(rng.integers(1, x.shape[axis] + 2)) for axis in axes]
    check(rng, pypool.adaptive_avg_pool, [x], size, axes=axes)
    check(rng, pypool.adaptive_max_pool, [x], size, axes=axes, return_mask=True)
    check(rng, pypool.global_avg_pool, [x], axes=axes)
    check(rng, pypool.global_max_pool, [x], axes=axes, return_mask=True)
    x = x.astype("f4")
    check(rng, pypool.lp_pool, [x], **windows)
    check(rng, pypool.stochastic_pool, [x], **windows, training=False)
    check(rng, pypool.stochastic_pool, [x], **windows, rng=seed, return_mask=True)


@pytest.mark.parametrize("seed", range(24))
def test_layers_with_gaps(seed):
    rng = np.random.default_rng(300 + seed)
    x, windows = random_problem(rng)
    x = np.where(rng.random(x.shape) < 0.2, np.nan, x).astype(rng.choice(["f4", "f8"]))
    kind = [pypool.MaxPool, pypool.AvgPool, pypool.SumPool][seed % 3]
    layer = kind(**windows, nan_policy="omit")
    y = layer(x)
    dy = rng.integers(1, 5, y.shape).astype(x.dtype)
    dx = layer.backward(dy)
    assert_same(layer(view_like(x, rng)), y)
    assert_same(layer.backward(view_like(dy, rng)), dx)
    assert_same(layer.backward(view_like(dy, rng), out=view_like(0 * x, rng)), dx)


@pytest.mark.parametrize("seed", range(12))
def test_the_first_zero_in_c_order_takes_a_tie(seed):
    rng = np.random.default_rng(400 + seed)
    x, windows = random_problem(rng)
    x = np.where(x % 2, 0.0, -0.0).astype("f4")
    got, wanted = (pypool.max_pool(each, **windows) for each in (view_like(x, rng), x))
    np.testing.assert_array_equal(np.signbit(got), np.signbit(wanted))


@pytest.mark.parametrize("seed", range(12))
def test_a_bad_entry_is_named_and_nothing_is_written(seed):
    rng = np.random.default_rng(500 + seed)
    x, windows = random_problem(rng)
    y, mask = pypool.max_pool(x.astype("f4"), **windows, return_mask=True)
    place = tuple(int(rng.integers(n)) for n in y.shape)
    mask[place] = x.size
    out = view_like(np.full(x.shape, 7, "f4"), rng)
    with pytest.raises(ValueError, match=re.escape(f"mask{list(place)} is {x.size},")):
        pypool.max_pool_backward(y, view_like(mask, rng), x.shape, **windows, out=out)
    assert (out == 7).all()


def test_a_broadcast_input():
    x = np.broadcast_to(np.arange(700, dtype="u2")[:, None], (3, 700, 900))
    assert pypool.explain(pypool.avg_pool, x, (3, 3), 2).copied_bytes == 0
    assert_same(pypool.avg_pool(x, (3, 3), 2), pypool.avg_pool(x.copy(), (3, 3), 2))


def test_a_strided_out_may_overlap_the_input():
    x = np.random.default_rng(0).random((600, 800), "f4")
    wanted = pypool.avg_pool(x, (2, 2))
    np.testing.assert_array_equal(pypool.avg_pool(x, (2, 2), out=x[::-2, ::2]), wanted)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "u2"])
def test_scratch_ignores_the_size_of_a_view(dtype):
    x = np.empty((6000, 9000), dtype)
    for view in (x.T, x[::-1, ::-1], x[5:, 7:], x[::2, ::3]):
        for function in (pypool.max_pool, pypool.avg_pool):
            report = pypool.explain(function, view, (3, 3), 2)
            assert report.scratch_bytes < report.threads * 2**20


def test_gradients_of_very_wide_rows_need_little_scratch():
    x = np.random.default_rng(0).integers(1, 99, (13, 200_000)).astype("f2")
    y, mask = pypool.max_pool(x, (3, 3), 2, return_mask=True)
    report = pypool.explain(pypool.max_pool_backward, y, mask, x.shape, (3, 3), 2)
    assert report.scratch_bytes < report.threads * 2**20
    wanted = np.bincount(mask.ravel(), y.ravel(), x.size).reshape(x.shape).astype("f2")
    assert_same(pypool.max_pool_backward(y, mask, x.shape, (3, 3), 2), wanted)
    layer = pypool.LpPool((3, 3), 2, p=1)
    ones = np.ones_like(layer(x))
    assert_same(layer.backward(ones), pypool.avg_pool_backward(ones, x.shape, (3, 3), 2, divisor=1))
