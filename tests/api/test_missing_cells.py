"""The rules on missing cells, statistics and edges, by example; and what is refused."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pytest
from statistic_checks import NAMES

import pypool

nan, inf = np.nan, np.inf
GAPPY = np.ma.masked_equal([[4.0, -9999, -9999, -9999], [2, 6, -9999, -9999]], -9999)


def call(name, x, *window, **options):
    own = {"q": 0.25} if name == "quantile" else {}
    return getattr(pypool, f"{name}_pool")(x, *window, **own, **options)


def test_values_that_others_get_wrong():
    assert pypool.avg_pool(np.uint8([[0, 200], [0, 100]]), 2, nodata=0, dtype="u1") == 150
    means = pypool.avg_pool([2, nan, 4, 1, nan, nan], 3, nan_policy="omit", min_count=2)
    np.testing.assert_array_equal(means, [3, nan])
    assert pypool.mode_pool(np.uint64([2**63, 2**63 + 1, 2**63 + 1]), 3).tolist() == [2**63 + 1]
    assert pypool.mode_pool([5, 2, 2, 5], 4, ties="first") == 2
    assert pypool.median_pool([2**62 + 1, 2**62 + 4], 2, dtype="i8").tolist() == [2**62 + 3]


@pytest.mark.parametrize("window", [3, 20, 1000])
@pytest.mark.parametrize("spike", [1e17, inf, nan])
def test_a_spike_affects_its_own_windows_only(window, spike):
    x = np.ones(5000)
    x[1500] = spike
    deviations = pypool.std_pool(x, window, 1, "causal")
    assert np.flatnonzero(deviations != 0).tolist() == list(range(1500, 1500 + window))


@pytest.mark.parametrize("kernel", [4, 300, 100_000])
def test_the_variance_of_air_pressure(kernel):
    x = (101325 + np.random.default_rng(0).uniform(-1, 1, 300_000)).astype("f4")
    expected = x.astype(float).reshape(-1, kernel).var(1)
    np.testing.assert_allclose(pypool.var_pool(x, kernel), expected, 1e-6)


def test_nodata_is_cast_to_the_type_of_x():
    assert pypool.min_pool(np.float32([-9999.9, 3]), 2, nodata=-9999.9) == 3
    assert pypool.avg_pool([nan, 3], 2, nodata=nan) == 3
    assert pypool.count_pool([0.0, -0.0, 1], 3, nodata=0) == 1


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("function", [pypool.avg_pool, pypool.median_pool])
@pytest.mark.parametrize("where", [None, True])
def test_data_never_turns_into_a_gap(function, dtype, where):
    x = np.array([4, 6, 5, 5], dtype)
    above = 6 if x.dtype.kind != "f" else np.nextafter(x[2], x[1])
    assert function(x, 2, nodata=5, dtype=dtype, where=where).tolist() == [above, 5]


def test_a_saturated_mean_avoids_nodata_too():
    assert pypool.avg_pool(np.int16([300, 400]), 2, nodata=255, dtype="u1") == 254
    assert pypool.avg_pool(np.int16([-3, -4]), 2, nodata=0, dtype="u1") == 1


def test_a_sum_of_no_cells():
    assert pypool.sum_pool([nan, nan, 1, nan], 2, nan_policy="omit", min_count=0).tolist() == [0, 1]


def test_the_median_of_infinite_and_huge_cells():
    x = [1, inf, inf, inf, -1.7e308, 1.7e308]
    assert pypool.median_pool(x, 2).tolist() == [inf, inf, 0]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["f4", "i2", "i8"])
def test_masked_input_gives_masked_output(name, dtype):
    y = call(name, GAPPY.astype(dtype), 2)
    assert isinstance(y, np.ma.MaskedArray)
    assert y.tolist() == [
        [call(name, np.array([4, 2, 6], dtype), 3)[0], 0 if name == "count" else None]
    ]


def test_what_counts_as_masked():
    class WithMask(np.ndarray):
        mask = GAPPY.mask

    class Variable:
        def __array__(self, dtype=None, copy=None):
            return GAPPY

    assert pypool.avg_pool([GAPPY, GAPPY], (2, 2)).tolist() == [[[4, None]]] * 2
    assert pypool.avg_pool(GAPPY.data.view(WithMask), 2).tolist() == [[4, None]]
    assert pypool.avg_pool(Variable(), 2).tolist() == [[4, None]]
    assert pypool.avg_pool(np.ma.array([1.0, 3.0]), 2).mask.tolist() == [False]


def test_a_masked_result_keeps_the_fill_value_and_has_a_plain_mask():
    y, mask = pypool.max_pool(GAPPY, 2, return_mask=True)
    assert (y.filled().tolist(), type(mask), mask.tolist()) == ([[6, -9999]], np.ndarray, [[5, -1]])
    assert pypool.global_min_pool(GAPPY, axes=1, keepdims=False, min_count=2).tolist() == [None, 2]


def test_a_mask_and_where_both_count():
    assert pypool.sum_pool(GAPPY, 2, where=[True, False, True, True]).tolist() == [[6, None]]
    unknown = np.ma.array([True, True], mask=[False, True])
    assert pypool.sum_pool([1.0, 2.0], 2, where=unknown).tolist() == [1]


def test_the_out_of_a_masked_result_is_masked():
    out = np.ma.array([[9.0, 9.0]], mask=[[True, False]])
    assert pypool.avg_pool(GAPPY, 2, out=out) is out
    assert out.tolist() == [[4, None]]
    with pytest.raises(TypeError, match="out must be a MaskedArray"):
        pypool.avg_pool(GAPPY, 2, out=np.empty((1, 2)))


@pytest.mark.parametrize("layer", [pypool.AvgPool(2), pypool.MaxPool(2), pypool.GlobalAvgPool()])
def test_masked_cells_get_no_gradient(layer):
    x = GAPPY.copy()
    dy = layer(x) * 0 + 3
    x.mask = False  # the layer has its own copy
    dx = layer.backward(dy)
    assert (type(dx), dx.sum(), dx[GAPPY.mask].any()) == (np.ndarray, 3, False)


def test_a_layer_pickles_its_new_parameters():
    layer = pypool.AvgPool(2, 1, "same", pad_mode="wrap", nodata=0, where=[True, True, False])
    assert pickle.loads(pickle.dumps(layer))([0.0, 4.0, 9.0]).tolist() == [4, 4, 0]


@pytest.mark.parametrize("unit", ["M8[D]", "M8[ns]", "m8[s]", ">M8[h]"])
def test_times(unit):
    x = np.array([5, "NaT", 1, 4, 4, 9, "NaT", "NaT"], object)
    x = np.array([np.iinfo("i8").min if n == "NaT" else n for n in x]).astype(unit)

    def times(*numbers):
        return np.array([np.iinfo("i8").min if n is None else n for n in numbers]).astype(
            unit.lstrip(">")
        )

    expected = {"max": (5, 4, 9), "min": (5, 1, 4), "median": (5, 3, 7), "mode": (5, 1, 4)}
    for name, values in expected.items():
        omitting = call(name, x, 2, nan_policy="omit")
        np.testing.assert_array_equal(omitting, times(*values, None), strict=True)
        np.testing.assert_array_equal(call(name, x, 2), times(None, *values[1:], None), strict=True)
    assert pypool.count_pool(x, 2).tolist() == [1, 2, 2, 0]
    assert pypool.max_pool(x, 2, return_mask=True)[1].tolist() == [1, 3, 5, 6]
    assert pypool.count_pool(x, 2, nodata=x[3]).tolist() == [1, 1, 1, 0]


def test_a_date_as_fill():
    x, day = np.array(["2020-01-01", "NaT"], "M8[D]"), datetime.date(1999, 1, 1)
    assert pypool.min_pool(x, 2, nan_policy="omit", min_count=2, fill=day).tolist() == [day]


@pytest.mark.parametrize("dtype", ["c8", "c16", ">c16"])
def test_complex_numbers(dtype):
    x = np.array([1 + 2j, 3 - 4j, complex(5, nan), 2j, 7, 7], dtype)
    assert pypool.sum_pool(x[:2], 2, nodata=0).tolist() == [4 - 2j]
    assert pypool.avg_pool(x, 2, nan_policy="omit", nodata=7).tolist() == [2 - 1j, 2j, 7]
    assert pypool.avg_pool(x[:1], 2, 1, "causal", pad_mode="constant", pad_value=1j) == 0.5 + 1.5j
    assert pypool.avg_pool(x, 2).dtype == np.dtype(dtype).newbyteorder("=")
    assert pypool.avg_pool(np.ma.masked_equal(x[3:], 7), 1).tolist() == [2j, None, None]


@pytest.mark.parametrize("options", [{"nodata": 7}, {"nan_policy": "omit"}])
def test_complex_cells_that_may_be_missing_have_no_gradient(options):
    layer = pypool.AvgPool(2, **options)
    assert layer(np.array([1j, 7, 2, 4])).shape == (2,)
    with pytest.raises(TypeError, match="was complex, so it has no gradient"):
        layer.backward(np.ones(2))


def test_entries_of_1_change_nothing():
    x = np.random.default_rng(0).standard_normal((2, 6, 3, 8, 8))
    y = pypool.avg_pool(x, (1, 3, 1, 4, 4))
    assert y.flags.c_contiguous
    np.testing.assert_allclose(y, x.reshape(2, 2, 3, 3, 2, 4, 2, 4).mean((2, 5, 7)), 0, 1e-15)
    assert pypool.explain(pypool.avg_pool, x, (1, 1, 1, 2, 2)) == pypool.explain(
        pypool.avg_pool, x, (2, 2)
    )


def test_unpooling_over_four_axes():
    x = np.random.default_rng(0).random((2, 4, 2, 4))
    y, mask = pypool.max_pool(x, (2, 2, 2, 2), return_mask=True)
    expected = np.where(np.isin(x, y), x, 0)
    np.testing.assert_array_equal(pypool.max_unpool(y, mask, x.shape, (2, 2, 2, 2)), expected)


@pytest.mark.parametrize("name", NAMES)
def test_no_copy_of_x_is_made(name):
    x = np.zeros((2048, 2048), "i2")
    options = {"pad_mode": "reflect", "nodata": -1, "where": np.ones(2048, bool)}
    tracemalloc.start()
    y = call(name, x, 8, 8, 4, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    own = {"q": 0.5} if name == "quantile" else {}
    report = pypool.explain(getattr(pypool, f"{name}_pool"), x, 8, 8, 4, **options, **own)
    assert peak - y.nbytes + report.scratch_bytes / report.threads < x.nbytes / 4


BYTES = np.ones((4, 4), "u1")
REFUSALS = [
    (
        lambda: pypool.quantile_pool(BYTES, 2, q=1.5),
        ValueError,
        "q must be between 0 and 1, not 1.5",
    ),
    (lambda: pypool.quantile_pool(BYTES, 2, q="half"), TypeError, "q must be a real number"),
    (lambda: pypool.median_pool(BYTES, 2, method="hazen"), ValueError, "method must be one of"),
    (lambda: pypool.mode_pool(BYTES, 2, ties="last"), ValueError, "ties must be one of"),
    (lambda: pypool.var_pool(BYTES, 2, ddof=-1), ValueError, "ddof must be between 0"),
    (lambda: pypool.avg_pool(BYTES, 2, min_count=-1), ValueError, "min_count must be between 0"),
    (lambda: pypool.avg_pool(BYTES, 2, where=[True] * 3), ValueError, r"where has shape \(3,\)"),
    (lambda: pypool.avg_pool(BYTES, 2, where=BYTES), TypeError, "where must be an array of bool"),
    (
        lambda: pypool.avg_pool(BYTES, 2, nodata=-1),
        ValueError,
        "nodata is -1, which x of dtype uint8",
    ),
    (lambda: pypool.avg_pool(BYTES, 2, nodata=0.5), ValueError, "nodata is 0.5"),
    (lambda: pypool.avg_pool(BYTES, 2, nodata="0"), TypeError, "nodata must be one number"),
    (lambda: pypool.avg_pool(np.float32([1]), 1, nodata=1e300), ValueError, "nodata is 1e"),
    (lambda: pypool.avg_pool(BYTES, 2, nodata=255, dtype="i1"), ValueError, "pass a fill"),
    (lambda: pypool.max_pool(BYTES, 2, fill=nan), ValueError, "fill is nan"),
    (lambda: pypool.max_pool(BYTES, 2, where=True), ValueError, "under where.*pass fill or nodata"),
    (lambda: pypool.max_pool(BYTES, 2, min_count=2), ValueError, "under min_count"),
    (
        lambda: pypool.sum_pool(BYTES * 99, 2, nodata=0, dtype="u1"),
        ValueError,
        "sum for the output",
    ),
    (lambda: pypool.sum_pool([2**62] * 2, 2, nodata=0), ValueError, "does not fit dtype int64"),
    (lambda: pypool.sum_pool([nan], 1, where=True, fill=0, dtype="i4"), ValueError, "does not fit"),
    (lambda: pypool.count_pool(np.ones(300), 300, dtype="u1"), ValueError, "count for the output"),
    (lambda: pypool.max_pool(BYTES, 2, pad_mode="mirror"), ValueError, "pad_mode must be one of"),
    (lambda: pypool.max_pool(BYTES, 2, pad_mode=("edge",)), ValueError, "pad_mode has 1 entries"),
    (
        lambda: pypool.max_pool(BYTES, 2, 2, 1, pad_mode="constant", pad_value=-1),
        ValueError,
        "pad_value is -1",
    ),
    (
        lambda: pypool.max_pool(BYTES, 2, nodata=0, return_mask=True, mask_dtype="u1"),
        ValueError,
        "cannot hold the -1",
    ),
    (
        lambda: pypool.max_pool_backward([1.0] * 5, [2] * 5, (5,), 2, 1, "causal", pad_mode="wrap"),
        ValueError,
        r"mask\[0\] is 2",
    ),
    (lambda: pypool.avg_pool(np.zeros(2, "M8[D]"), 2), TypeError, "x has dtype datetime64"),
    (lambda: pypool.max_pool(np.zeros(2, "M8[D]"), 2, nodata=3), TypeError, "nodata is 3"),
    (
        lambda: pypool.median_pool(np.zeros(2, "M8[D]"), 2, dtype=float),
        TypeError,
        "dtype is float64",
    ),
    (lambda: pypool.max_pool([1j], 1), TypeError, "x has dtype complex128"),
    (lambda: pypool.avg_pool([1j], 1, dtype=float), TypeError, "dtype is float64"),
    (lambda: pypool.lp_pool(GAPPY, 2), TypeError, "carries a mask"),
    (lambda: pypool.median_pool(BYTES, 10**5, 1, "same"), ValueError, "over 64 times as large"),
    (lambda: pypool.max_pool(BYTES, 10**5, 1, "same", pad_mode="wrap"), ValueError, "64 times"),
    (
        lambda: pypool.median_pool(np.broadcast_to(0.0, (500,) * 3), (150,) * 3, 1),
        ValueError,
        "visit each cell over 4096 times",
    ),
    (
        lambda: pypool.mode_pool(np.broadcast_to(0.0, (2**16,) * 2), 2**16),
        ValueError,
        r"2\^31 cells",
    ),
]


@pytest.mark.parametrize(("attempt", "error", "message"), REFUSALS)
def test_refusals(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


@pytest.mark.parametrize("dtype", ["f2", "i1", "f4"])
def test_a_default_fill_value_that_the_type_cannot_hold(dtype):
    x = np.ma.masked_array(np.array([1, 2, 3, 4], dtype), [1, 1, 0, 1])
    assert pypool.max_pool(x, 2).tolist() == [None, 3]
