"""Arrays as users have them, and the spellings of axes and windows."""

import array
import tracemalloc

import checks
import numpy as np
import oracle
import pytest
import strategies
from checks import assert_same
from numpy.lib.stride_tricks import sliding_window_view

import pypool

WINDOW = {"kernel": 3, "stride": 2, "padding": 1}


def strided(x, _):
    view = np.zeros([2 * n for n in x.shape], x.dtype)[(slice(None, None, 2),) * x.ndim]
    view[...] = x
    return view


def unaligned(x, _):
    view = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    view[...] = x
    return view


def record_field(x, _):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def mapped(x, folder):
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, x)
    return np.load(path, mmap_mode="r+")


FORMS = {
    "strided": strided,
    "reversed": lambda x, _: np.flip(np.flip(x).copy()),
    "fortran": lambda x, _: np.asfortranarray(x),
    "unaligned": unaligned,
    "byte-swapped": lambda x, _: x.astype(x.dtype.newbyteorder()),
    "record-field": record_field,
    "memmap": mapped,
}


@pytest.fixture(params=FORMS)
def form(request, tmp_path):
    return lambda x: FORMS[request.param](x, tmp_path)


def frozen(x):
    x.flags.writeable = False
    return x


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int16"])
def test_read_only_inputs_of_any_form(form, dtype):
    x = np.abs(strategies.data((2, 3, 7, 19), dtype, "spread"))
    given = frozen(form(x.copy()))
    for pool in (pypool.max_pool, pypool.avg_pool, pypool.lp_pool):
        assert_same(pool(given, **WINDOW), pool(x, **WINDOW))
    assert_same(pypool.stochastic_pool(given, 2, rng=0), pypool.stochastic_pool(x, 2, rng=0))
    assert_same(pypool.eltwise("max", [given, x]), x)
    assert_same(np.asarray(given, dtype), x)


def test_gradients_masks_and_outputs_of_any_form(form):
    x = strategies.data((2, 3, 7, 19), np.float32, "spread")
    y, mask = pypool.max_pool(x, **WINDOW, return_mask=True)
    out = form(checks.poisoned(y.shape, y.dtype)), form(checks.poisoned(y.shape, mask.dtype))
    assert pypool.max_pool(x, **WINDOW, return_mask=True, out=out)[0] is out[0]
    assert_same(np.asarray(out[0], y.dtype), y)
    assert_same(np.asarray(out[1], mask.dtype), mask)
    for function, arrays in [
        (pypool.max_pool_backward, (y, mask)),
        (pypool.max_unpool, (y, mask)),
        (pypool.avg_pool_backward, (y,)),
    ]:
        out = form(checks.poisoned(x.shape, x.dtype))
        function(*(frozen(form(a.copy())) for a in arrays), x.shape, **WINDOW, out=out)
        # The order of a sum follows that of the memory.
        rounding = 1e-6 if function is pypool.avg_pool_backward else 0
        np.testing.assert_allclose(out, function(*arrays, x.shape, **WINDOW), rtol=rounding)


@pytest.mark.parametrize(
    "x",
    [
        np.broadcast_to(np.arange(6.0), (4, 6)),
        np.broadcast_to(np.arange(4.0)[:, None], (4, 6)),
        sliding_window_view(np.arange(9.0), 6),
        [[1, 2], [4, 3]],
        range(6),
        array.array("f", [1, 3, 2, 4]),
        memoryview(b"pool"),
    ],
    ids=lambda x: type(x).__name__,
)
def test_anything_that_asarray_takes(x):
    assert_same(pypool.max_pool(x, 2), oracle.max_pool(np.asarray(x), {"kernel": 2})[0])


def test_booleans_whose_bytes_are_not_one():
    x = np.array([0, 255, 2, 1], np.uint8).view(bool)
    assert pypool.avg_pool(x, 2).tolist() == [0.5, 1]
    assert pypool.min_pool(x, 2, return_mask=True)[1].tolist() == [0, 2]


@pytest.mark.parametrize("shift", [0, 1, -1, 40])
@pytest.mark.parametrize("pool", [pypool.max_pool, pypool.avg_pool, pypool.lp_pool])
def test_out_may_overlap_the_input(pool, shift):
    memory = strategies.data(1300, np.float32, "spread")
    x, out = (memory[start:][:1200].reshape(30, 40) for start in (50, 50 + shift))
    expected = pool(x.copy(), 3, 1, "same")
    assert_same(pool(x, 3, 1, "same", out=out), expected)


@pytest.mark.parametrize("shared", ["dy", "mask"])
def test_the_gradient_may_overwrite_its_inputs(shared):
    x = strategies.data((30, 40), np.float32, "spread")
    dy, mask = pypool.max_pool(x, 3, 1, 1, return_mask=True, mask_dtype=np.float32)
    expected = pypool.max_pool_backward(dy, mask, x.shape, 3, 1, 1)
    out = dy if shared == "dy" else mask
    assert_same(pypool.max_pool_backward(dy, mask, x.shape, 3, 1, 1, out=out), expected)


def test_a_strided_out_leaves_its_neighbours_alone():
    canvas = np.full((4, 6), -1.0)
    pypool.avg_pool(np.ones((4, 4)), 2, out=canvas[1:3, 1:5:2])
    assert np.argwhere(canvas != -1).tolist() == [[1, 1], [1, 3], [2, 1], [2, 3]]


DENSE_ORDERS = [(0, 1, 2, 3), (0, 2, 3, 1), (1, 0, 2, 3), (2, 3, 1, 0), (1, 2, 3, 0)]


@pytest.mark.parametrize("order", DENSE_ORDERS)
def test_results_keep_the_memory_order(order):
    x = strategies.in_order(strategies.data((2, 3, 8, 10), np.float32), order)
    y, mask = pypool.max_pool(x, 2, return_mask=True)
    dx = pypool.max_pool_backward(y, mask, x.shape, 2)
    for result in (y, mask, dx, pypool.avg_pool(x, 2), pypool.eltwise("sum", [x, x])):
        assert result.transpose(order).flags.c_contiguous


@pytest.mark.parametrize("order", DENSE_ORDERS)
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
def test_dense_arrays_are_neither_copied_nor_converted(order, dtype):
    x = frozen(strategies.in_order(np.ones((4, 8, 200, 200), dtype), order))
    y, mask = pypool.max_pool(x, 2, return_mask=True)
    unpooled = np.empty_like(x)
    tracemalloc.start()
    try:
        pypool.max_pool(x, 2, return_mask=True, out=(y, mask))
        pypool.avg_pool(x, 2, dtype=dtype, out=y)
        pypool.max_unpool(y, mask, x.shape, 2, out=unpooled)
        pypool.eltwise("max", [x, unpooled], out=unpooled)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < y.nbytes / 2


@pytest.mark.parametrize(
    ("shape", "window", "expected"),
    [
        ((8,), {"kernel": 2}, (4,)),
        ((8, 6), {"kernel": 2}, (4, 3)),
        ((2, 4, 8, 6), {"kernel": 2}, (2, 4, 4, 3)),
        ((4, 8, 6), {"kernel": (2,)}, (4, 8, 3)),
        ((4, 8, 6), {"kernel": [2, 3]}, (4, 4, 2)),
        ((4, 8, 6), {"kernel": np.array([2, 2, 3])}, (2, 4, 2)),
        ((4, 8, 6), {"kernel": np.uint8(2), "axes": (0, 1)}, (2, 4, 6)),
        ((4, 8, 6), {"kernel": 2, "axes": (-3, -1)}, (2, 8, 3)),
        ((2, 4, 8, 6), {"kernel": 2, "axes": (1,)}, (2, 2, 8, 6)),
        ((8, 6), {"kernel": 3, "stride": 1, "padding": (1, 2)}, (8, 8)),
        ((8, 6), {"kernel": 3, "stride": 1, "padding": [(0, 1), 2]}, (7, 8)),
        ((8,), {"kernel": 1, "stride": 5, "padding": "same"}, (2,)),
        ((2, 0, 8, 6), {"kernel": 2}, (2, 0, 4, 3)),
    ],
)
def test_spellings_of_the_window(shape, window, expected):
    assert pypool.output_shape(shape, **window) == expected
    assert pypool.max_pool(np.zeros(shape), **window).shape == expected


@pytest.mark.parametrize("axes", [(1,), (0, 2), (0, 1, 2)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_global_pooling_is_a_numpy_reduction(axes, keepdims):
    x = strategies.data((2, 4, 8), np.float64, "spread")
    expected = x.max(axis=axes, keepdims=keepdims)
    assert_same(pypool.global_max_pool(x, axes=axes, keepdims=keepdims), expected)
    out = checks.poisoned(expected.shape, x.dtype)
    pypool.global_avg_pool(x, axes=axes, keepdims=keepdims, out=out)
    assert_same(out, x.mean(axis=axes, keepdims=keepdims))


@pytest.mark.parametrize("dtype", strategies.FLOATS[2:], ids=str)
def test_every_half_precision_value(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    for values in (x, np.random.default_rng(0).permutation(x)):
        checks.check_max_pool(values, {"kernel": 2, "stride": 1})
        checks.check_avg_pool(values, {"kernel": 1})
    # Halfway between neighbours, so each result must round to even.
    small = x[:0x7000]
    halfway = oracle.avg_pool(small, {"kernel": 2, "stride": 1})
    assert_same(pypool.avg_pool(small, 2, 1), halfway, dtype)
