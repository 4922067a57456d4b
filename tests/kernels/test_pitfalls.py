"""Inputs that other pooling libraries got wrong. The fixed answers also check the oracle."""

import itertools

import checks
import numpy as np
import oracle
import pytest
import strategies
from checks import assert_same

import pypool

NAN, INF = np.nan, np.inf


def floats(values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("x", "window", "y", "mask"),
    [
        ([1, 2, 3, 4, 5, 6], {"kernel": 1, "stride": 2, "ceil_mode": True}, [1, 3, 5], [0, 2, 4]),
        ([1, 2, 3, 4, 5], {"kernel": 2, "padding": 1, "ceil_mode": True}, [1, 3, 5], [0, 2, 4]),
        ([1, 2], {"kernel": 3, "stride": 2, "ceil_mode": True}, [2], [1]),
        ([1, 2, 3, 4, 5], {"kernel": 2, "padding": "valid", "ceil_mode": True}, [2, 4], [1, 3]),
        ([1, 2, 3, 4, 5], {"kernel": 2, "padding": "same"}, [2, 4, 5], [1, 3, 4]),
        ([1, 2, 3, 4, 5], {"kernel": 2, "padding": "same_lower"}, [1, 3, 5], [0, 2, 4]),
        (
            [1, 9, 2, 8, 3],
            {"kernel": 3, "stride": 1, "padding": 2, "dilation": 2},
            [2, 9, 3, 9, 3],
            [2, 1, 4, 1, 4],
        ),
        ([[-INF] * 4] * 2, {"kernel": 2}, [[-INF, -INF]], [[0, 2]]),
        ([[1, 2], [2, 2]], {"kernel": 2}, [[2]], [[1]]),
    ],
)
def test_max(x, window, y, mask):
    x = floats(x)
    for found in (pypool.max_pool(x, **window, return_mask=True), oracle.max_pool(x, window)):
        assert [array.tolist() for array in found] == [y, mask]
    checks.check_max_pool(x, window)


@pytest.mark.parametrize(
    ("x", "window"),
    [
        ([1, 2], {"kernel": 3, "stride": 2}),
        ([[5]], {"kernel": 2, "stride": 1, "padding": 1, "dilation": 2}),
    ],
)
def test_windows_without_data_are_refused(x, window):
    assert not strategies.is_valid(np.shape(x), window)
    with pytest.raises(ValueError, match="axis 0"):
        pypool.max_pool(floats(x), **window)


@pytest.mark.parametrize("dtype", strategies.DTYPES, ids=str)
@pytest.mark.parametrize("pool", [pypool.max_pool, pypool.min_pool])
def test_a_window_of_the_worst_value_names_its_own_first_cell(pool, dtype):
    if oracle.is_floating(dtype):
        low, high = -INF, INF
    else:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.full((2, 4), low if pool is pypool.max_pool else high, dtype)
    y, mask = pool(x, 2, return_mask=True)
    assert_same(y, x[:1, :2])
    assert mask.tolist() == [[0, 2]]
    assert pool(x, 2, padding=1, return_mask=True)[1].tolist() == [[0, 1, 3], [4, 5, 7]]


@pytest.mark.parametrize("size", range(1, 18))
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (3, 2), (3, 1)])
def test_one_nan_at_each_position(size, channels_last, kernel, stride):
    shape = (kernel, kernel, size) if channels_last else (kernel, (size - 1) * stride + kernel)
    count = np.prod(shape)
    x = strategies.data((count, count), np.float32)
    np.fill_diagonal(x, NAN)
    window = {"kernel": kernel, "stride": stride, "axes": (1, 2)}
    checks.check_max_pool(x.reshape(count, *shape), window)


@pytest.mark.parametrize("shape", [(1, 2, 21), (5, 1, 21), (5, 2, 1), (1, 1, 21)])
def test_a_padded_axis_of_length_one(shape):
    x = strategies.data((3, *shape), np.float32, "spread")
    window = {"kernel": (3, 3, 3), "stride": 1, "padding": 1}
    checks.check_max_pool(x, window)
    checks.check_avg_pool(x, window)


def test_a_tie_gives_all_its_gradient_to_the_first():
    pool = pypool.MaxPool(2)
    pool(floats([[1, 2], [2, 2]]))
    assert pool.backward(floats([[1]])).tolist() == [[0, 1], [0, 0]]


def test_overlapping_windows_add_their_gradients():
    pool = pypool.MaxPool(2, stride=1)
    pool(floats([1, 5, 2]))
    assert pool.backward(floats([1, 1])).tolist() == [0, 2, 0]


def test_a_cell_unpooled_twice_has_one_gradient():
    pool, unpool = pypool.MaxPool(2, stride=1), pypool.MaxUnpool(2, stride=1)
    y, mask = pool(floats([1, 5, 2]), return_mask=True)
    dy = unpool.backward(np.ones_like(unpool(y, mask, (3,))))
    assert pool.backward(dy, mask).tolist() == [0, 1, 0]


def test_unpooling_an_odd_shape_returns_values_to_their_own_cells():
    x = floats(np.random.default_rng(0).permutation(20).reshape(4, 5) + 1)
    y, mask = pypool.max_pool(x, 2, return_mask=True)
    assert_same(pypool.max_unpool(y, mask, x.shape, 2), np.where(np.isin(x, y), x, 0))


@pytest.mark.parametrize("function", [pypool.max_pool_backward, pypool.max_unpool])
@pytest.mark.parametrize(
    ("entry", "dtype"),
    [
        *((entry, "int32") for entry in (4, -2, 2**31 - 1, -(2**31))),
        *((entry, "int64") for entry in (2**32 + 3, 2**32 - 1, 2**63 - 1, -(2**63))),
        *((entry, "float32") for entry in (2.5, -0.5, NAN, INF, 1e30)),
        (255, "uint8"),
        (2**32 - 1, "uint32"),
        (2**64 - 1, "uint64"),
    ],
)
def test_a_bad_mask_entry_is_refused_before_anything_is_written(function, entry, dtype):
    memory = np.full((4, 4), 7, np.float32)
    mask = np.array([[0, 2], [1, entry]], dtype)
    with pytest.raises(ValueError, match=r"mask\[1, 1\] is"):
        function(np.ones((2, 2), np.float32), mask, (2, 4), (2,), out=memory[1:3])
    assert (memory == 7).all()


CEILED = {"kernel": 3, "stride": 2, "padding": 1, "ceil_mode": True}


@pytest.mark.parametrize(
    ("x", "window", "options", "y"),
    [
        ([1, 2, 3, 4], CEILED, {}, [1.5, 3, 4]),
        ([1, 2, 3, 4], CEILED, {"count_include_pad": True}, [1, 3, 2]),
        ([10, 10, 10], {"kernel": 2, "ceil_mode": True}, {}, [10, 10]),
        ([10, 10, 10], {"kernel": 2, "ceil_mode": True}, {"count_include_pad": True}, [10, 10]),
        ([1, NAN, 1, 1, 1, 1], {"kernel": 3, "stride": 1}, {}, [NAN, NAN, 1, 1]),
        ([1, NAN, 1, 1, 1, 1], {"kernel": 3, "stride": 1}, {"nan_policy": "omit"}, [1, 1, 1, 1]),
        ([6, NAN, 3, 3], CEILED, {"nan_policy": "omit", "count_include_pad": True}, [3, 3, 1.5]),
    ],
)
def test_average(x, window, options, y):
    x = floats(x)
    assert_same(oracle.avg_pool(x, window, **options), y, np.float64)
    checks.check_avg_pool(x, window, **options)


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((2048, 2048), {"kernel": 2048}),
        ((2048, 2048, 2), {"kernel": 2048, "axes": (0, 1)}),
        ((2**22,), {"kernel": 2**22}),
        ((2**18, 16), {"kernel": 2**18, "axes": (0,)}),
        ((1030, 1030), {"kernel": 1024, "stride": 1}),
        ((2**18,), {"kernel": 2**16, "stride": 1}),
    ],
)
def test_a_huge_window_does_not_drift(shape, window):
    y = pypool.avg_pool(np.full(shape, 0.1, np.float32), **window)
    np.testing.assert_allclose(y, 0.1, rtol=1e-6)


@pytest.mark.parametrize("kernel", [3, 40])
@pytest.mark.parametrize("odd", [1e30, INF, NAN])
@pytest.mark.parametrize("shape", [(300,), (300, 9), (90, 100)])
def test_an_odd_value_affects_its_own_windows_only(kernel, odd, shape):
    x = np.ones(shape, np.float32)
    x.flat[x.size // 2 + 7] = odd
    window = {"kernel": kernel, "stride": 1, "axes": (0, 1) if shape == (90, 100) else (0,)}
    checks.check_avg_pool(x, window)
    dx = pypool.avg_pool_backward(x, x.shape, **window, padding="same")
    expected = oracle.avg_pool_backward(x, x, {**window, "padding": "same"})
    checks.assert_close(dx, expected, np.float32)


def test_half_precision_sums_do_not_overflow_or_stall():
    assert pypool.avg_pool(np.full(4, 60000, np.float16), 4).tolist() == [60000]
    x = np.zeros(2 * 4096 - 1, np.float16)
    x[4095] = 1
    pool = pypool.MaxPool(4096, stride=1)
    assert pool.backward(np.ones_like(pool(x)))[4095] == 4096


@pytest.mark.parametrize(
    ("values", "dtype", "mean"),
    [
        ([1, 2], "uint8", 2),
        ([-1, -2], "int8", -1),
        ([255, 255], "uint8", 255),
        ([2**63 - 1, 2**63 - 4], "int64", 2**63 - 2),
        ([-(2**63), 3 - 2**63], "int64", 2 - 2**63),
        ([2**64 - 1, 2**64 - 4], "uint64", 2**64 - 2),
    ],
)
def test_integer_averages_round_half_up_exactly(values, dtype, mean):
    x = np.array(values, dtype)
    assert pypool.avg_pool(x, 2, dtype=dtype).tolist() == [mean]
    assert oracle.avg_pool(x, {"kernel": 2}, dtype=dtype).tolist() == [mean]


@pytest.mark.parametrize("kernel", [(1, 2), (2, 2), (3, 2), (3, 3), (7, 7), (16, 16), (17, 18)])
def test_every_sum_of_bytes_rounds_correctly(kernel):
    taps = kernel[0] * kernel[1]
    sums = np.arange(0, 255 * taps + 1, 1 if taps < 50 else 3)
    x = ((sums[:, None] + np.arange(taps)) // taps).astype(np.uint8).reshape(-1, *kernel)
    x = x.transpose(1, 0, 2).reshape(kernel[0], -1)
    assert_same(
        pypool.avg_pool(x, kernel, dtype=np.uint8)[0], (2 * sums + taps) // (2 * taps), "u1"
    )


def test_integer_results_saturate_and_turn_nan_into_the_fill():
    x = floats([300, -5, NAN, INF, -INF, 0.49999997])
    assert pypool.avg_pool(x, 1, dtype=np.uint8, fill=9).tolist() == [255, 0, 9, 255, 0, 0]


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e30), ("f4", 1e-30), ("f8", 1e300), ("f8", 1e-300), ("f2", 1e4)]
)
@pytest.mark.parametrize("p", [2, 3, 50])
def test_lp_neither_overflows_nor_underflows(dtype, scale, p):
    x, layer = np.array([3, -4], dtype) * np.array(scale, dtype), pypool.LpPool(2, p=p)
    norm = (3**p + 4**p) ** (1 / p)
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(layer(x), [norm * scale], rtol=tolerance)
    slopes = [(3 / norm) ** (p - 1), -((4 / norm) ** (p - 1))]
    np.testing.assert_allclose(layer.backward(np.ones(1, dtype)), slopes, tolerance, tolerance)


def test_adaptive_average():
    assert oracle.avg_pool(floats([1, 2, 3, 4, 5]), {"output_size": 3}).tolist() == [1.5, 3, 4.5]
    assert pypool.adaptive_avg_pool(floats([1, 2, 3, 4, 5]), 3).tolist() == [1.5, 3, 4.5]


def test_min_of_unsigned_values_is_not_a_negated_max():
    assert pypool.min_pool(np.array([0, 5], np.uint8), 2).tolist() == [0]


def test_the_gradient_of_a_product_with_a_zero():
    layer = pypool.Eltwise("prod")
    layer([floats([0]), floats([2]), floats([3])])
    assert [dx.tolist() for dx in layer.backward(floats([1]))] == [[6], [0], [0]]


class FixedKey(np.random.Generator):
    """A generator that hands pypool a chosen key."""

    def __init__(self, key):
        super().__init__(np.random.PCG64(0))
        self.key = key

    def integers(self, *args, **kwargs):
        return np.uint64(self.key)


def key_whose_first_bits_are(bits):
    """Undo SplitMix64's steps, last first."""
    for shift, multiplier in ((31, oracle.SECOND_MIXER), (27, oracle.FIRST_MIXER), (30, 1)):
        bits ^= (bits >> shift) ^ (bits >> 2 * shift)
        bits = bits * pow(multiplier, -1, 2**64) % 2**64
    return (bits - oracle.GOLDEN) % 2**64


@pytest.mark.parametrize(
    ("bits", "draw", "x", "y"),
    [
        (0, 0, [0, 2], 2),
        (0, 0, [1, 2], 1),
        (2**63, 0.5, [1, 0, 3, 4], 4),
        (2**64 - 1, 1 - 2**-53, [1, 2, 0], 2),
    ],
)
def test_an_extreme_draw_never_picks_a_zero(bits, draw, x, y):
    key = key_whose_first_bits_are(bits)
    assert oracle.draws(key, np.zeros(1)).tolist() == [draw]
    assert pypool.stochastic_pool(floats(x), len(x), rng=FixedKey(key)).tolist() == [y]


def test_an_empty_batch():
    x, window = np.empty((0, 3, 4, 4), np.float32), {"kernel": 2}
    assert pypool.max_pool(x, 2).shape == (0, 3, 2, 2)
    checks.check_max_pool(x, window)
    checks.check_avg_pool(x, window)
    checks.check_lp_pool(x, window)
    checks.check_stochastic_pool(x, window)
    checks.check_max_unpool(x, window)


def test_each_array_in_a_memory_order_of_its_own():
    x, window = strategies.data((2, 3, 5, 6), np.float32), {"kernel": 3, "stride": 2, "padding": 1}
    y, mask = oracle.max_pool(x, window)
    dy = checks.gradient_like(y)
    dx = oracle.max_pool_backward(dy, mask, x.shape, window)
    for orders in itertools.permutations([(0, 1, 2, 3), (0, 2, 3, 1), (3, 2, 1, 0), (1, 0, 2, 3)]):
        arrays = [x, dy, checks.poisoned(mask.shape, np.int32), checks.poisoned(x.shape, x.dtype)]
        source, gradient, indices, out = map(strategies.in_order, arrays, orders)
        pypool.max_pool(source, **window, return_mask=True, out=(None, indices))
        assert_same(
            pypool.max_pool_backward(gradient, indices, x.shape, **window, out=out), dx, "f4"
        )
