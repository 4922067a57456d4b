"""The CPU's comparisons with the oracle, on every kind of geometry and every element type."""

import checks
import numpy as np
import pytest
from gpu import cases, kernels, rig
from gpu.foreign import Foreign
from hypothesis import given
from hypothesis import strategies as st
from strategies import DTYPES, FLOATS, SEEDS, data

import pypool
from pypool import _core
from pypool._backends.cuda.planning import builder, planner

OTHER_FLOATS = [dtype for dtype in FLOATS if dtype != np.float32]
NOT_FLOATS = [dtype for dtype in DTYPES if dtype not in FLOATS]
NETWORK_TYPES = [dtype for dtype in FLOATS if dtype != np.float64]
LAYERS = {name: case for group in cases.NETWORK_LAYERS.values() for name, case in group.items()}
# The rest tell only max pooling apart, or are too large for the oracle.
AVERAGED_LAYERS = [name for name in LAYERS if not name.startswith(("k7", "k1", "global-two"))]


def check(function, name, dtype=np.float32, fills=("ties", "extremes"), **options):
    """One test takes all devices and fills, so that its kernels are compiled once."""
    for device in rig.DEVICES:
        for fill in fills:
            case = cases.ALL[name]._replace(fill=fill)
            stochastic = function is checks.check_stochastic_pool
            x = case.weights(dtype) if stochastic else case.array(dtype)
            function(x, case.window, device=device, **options)


def assert_step_as_on_cpu(layer, window, x):
    on_cpu = layer(**window)
    y = on_cpu(x)
    dy = checks.gradient_like(y)
    for device in rig.DEVICES:
        on_gpu = layer(**window, device=device)
        np.testing.assert_allclose(on_gpu(x), y, rtol=2e-6)
        np.testing.assert_allclose(on_gpu.backward(dy), on_cpu.backward(dy), rtol=2e-6)


@pytest.mark.parametrize("name", cases.ALL)
def test_max(name):
    check(checks.check_max_pool, name, fills=("ties", "spread", "extremes", "lowest"))


@pytest.mark.parametrize("name", cases.ALL)
def test_average(name):
    check(checks.check_avg_pool, name)
    if "kernel" in cases.ALL[name].window:
        check(checks.check_avg_pool, name, fills=["spread"], count_include_pad=True)
        check(checks.check_avg_pool, name, fills=["spread"], divisor=-2.5)


@given(
    kernel=st.integers(17, 300),
    stride=st.integers(1, 6),
    dilation=st.integers(1, 6),
    spare=st.integers(0, 700),
    padded=st.tuples(st.floats(0, 1), st.floats(0, 1)),
    seed=SEEDS,
)
def test_any_long_window(kernel, stride, dilation, spare, padded, seed):
    """These windows are not compiled in, so many of them cost few compiles."""
    reach = dilation * (kernel - 1)
    pads = tuple(int(share * reach) for share in padded)
    x = data((max(reach + 1 - sum(pads), dilation) + spare,), np.float32, "spread", seed)
    window = {"kernel": kernel, "stride": stride, "dilation": dilation, "padding": (pads,)}
    for layer in (pypool.MaxPool, pypool.AvgPool):
        assert_step_as_on_cpu(layer, window, x)


@pytest.mark.parametrize("name", ["k3s2-padded-wide-rows", "blocks", "wide"])
@pytest.mark.parametrize(
    "options",
    [{"minimum": True}, {"nan_policy": "omit"}],
    ids=["min", "omit"],
)
def test_min_and_omitted_nan(name, options):
    check(checks.check_max_pool, name, fills=("zeros", "many_nans", "highest"), **options)


@pytest.mark.parametrize("name", ["k3s2-channels-last", "dilated-uneven", "blocks", "wide"])
def test_average_omits_nan(name):
    fills = ("few_nans", "many_nans")
    check(checks.check_avg_pool, name, fills=fills, nan_policy="omit")
    check(checks.check_avg_pool, name, fills=fills, nan_policy="omit", count_include_pad=True)
    check(checks.check_avg_pool, name, fills=fills, nan_policy="omit", divisor=3)


@pytest.mark.parametrize("dtype", OTHER_FLOATS, ids=str)
@pytest.mark.parametrize("name", ["k3s2-padded-wide-rows", "k3s2-channels-last", "global-7x7"])
def test_other_floating_types(name, dtype):
    check(checks.check_max_pool, name, dtype)
    check(checks.check_avg_pool, name, dtype, fills=("spread", "extremes"))


def assert_extremes_as_on_cpu(case, dtype, name="max"):
    """Gradients that round show the order in which they were added."""
    for fill in ("ties", "zeros", "many_nans", "extremes", "lowest", "highest", "subnormal"):
        x = case._replace(fill=fill).array(dtype)
        call, layer = checks._bound(name, x, case.window, "cpu")
        y = layer(x)
        dy = checks.gradient_like(y, fill="extremes" if fill == "extremes" else "normal")
        dx = layer.backward(dy)
        for device in rig.DEVICES if fill in ("ties", "extremes") else rig.DEVICES[:1]:
            call, layer = checks._bound(name, x, case.window, device)
            checks.assert_same(call(out=checks.poisoned(y.shape, dtype, x)), y)
            checks.assert_same(layer(x), y)
            gradient = layer.backward(dy, out=checks.poisoned(x.shape, dtype, x))
            checks.assert_same(gradient, dx, zero_signs=False)


@pytest.mark.parametrize("dtype", NETWORK_TYPES, ids=str)
@pytest.mark.parametrize("name", LAYERS)
def test_max_layers(name, dtype):
    case = LAYERS[name]
    geometry = kernels.geometry_of(case.shape, case.window, case.order)
    (gradient,) = kernels.step("max", *geometry, dtype)[1]
    assert name in cases.NETWORK_LAYERS[gradient.name.removeprefix("pypool_")]
    assert_extremes_as_on_cpu(case, dtype)


@pytest.mark.parametrize("dtype", NETWORK_TYPES, ids=str)
@pytest.mark.parametrize("name", ["k3s1-7x7", "k3s2-aligned-rows", "long-blocks"])
def test_min_layers(name, dtype):
    assert_extremes_as_on_cpu(LAYERS[name], dtype, "min")


@pytest.mark.parametrize("dtype", NETWORK_TYPES, ids=str)
@pytest.mark.parametrize("name", AVERAGED_LAYERS)
def test_average_layers(name, dtype):
    case = LAYERS[name]
    for number, fill in enumerate(("normal", "extremes", "largest", "subnormal")):
        x, device = case._replace(fill=fill).array(dtype), rig.DEVICES[number % len(rig.DEVICES)]
        options = {"count_include_pad": number > 1} if "kernel" in case.window else {}
        dy_fill = "normal" if fill == "subnormal" else fill
        checks.check_avg_pool(x, case.window, dy_fill=dy_fill, device=device, **options)


@pytest.mark.parametrize("dtype", NETWORK_TYPES, ids=str)
@pytest.mark.parametrize("name", ["k3s1-even-rows", "k2-6-channels"])
def test_sum_layers_and_given_divisors(name, dtype):
    case = LAYERS[name]
    for fill in ("normal", "extremes", "largest"):
        x = case._replace(fill=fill).array(dtype)
        checks.check_sum_pool(x, case.window, device="cuda")
        checks.check_avg_pool(x, case.window, device="cuda", divisor=-2.5)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("name", ["k3s2-aligned-rows", "k13s1-19x19", "global-odd"])
def test_layers_on_misaligned_and_strided_arrays(name, dtype):
    def misaligned(array):
        return Foreign(
            np.append(array.flat[0], array), lambda whole: whole[1:].reshape(array.shape)
        )

    def strided(array):
        return Foreign(array.repeat(2, -1), lambda whole: whole[..., ::2])

    case = LAYERS[name]._replace(fill="few_nans")
    x = case.array(dtype)
    on_cpu, on_gpu = (checks._bound("max", x, case.window, device)[1] for device in ("cpu", None))
    y = on_cpu(x)
    dy = checks.gradient_like(y, fill="normal")
    for placed in (misaligned, strided):
        checks.assert_same(on_gpu(placed(x)).get(), y)
        out = placed(np.ones_like(x))
        on_gpu.backward(placed(dy), out=out)
        checks.assert_same(out.get(), on_cpu.backward(dy))


@pytest.mark.emulator
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_card_without_the_newer_instructions(dtype, monkeypatch, unprepared):
    def source(*arguments, plain=builder.source):
        kernel = plain(*arguments)
        return kernel._replace(text=f"#define EMULATED_CAPABILITY 50\n{kernel.text}")

    monkeypatch.setattr(builder, "source", source)
    assert_extremes_as_on_cpu(LAYERS["k3s1-7x7"], dtype)


@pytest.mark.parametrize("dtype", NOT_FLOATS, ids=str)
def test_integers_and_bool(dtype):
    check(checks.check_max_pool, "k2-wide-rows", dtype, fills=("extremes", "lowest"))
    check(checks.check_avg_pool, "k2-wide-rows", dtype, fills=("extremes", "highest"))


@pytest.mark.parametrize("dtype", ["int8", "uint64"])
def test_integers_in_large_windows(dtype):
    check(checks.check_max_pool, "tall", dtype, minimum=True)
    check(checks.check_avg_pool, "global-7x7", dtype)


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        ("rgb", "uint8", "uint8"),
        ("rgb", "int16", "int8"),
        ("rgb", "float32", "int64"),
        ("rgb", "uint64", "uint64"),
        ("rgb", "int64", "int64"),
        ("rgb", "float32", "float64"),
        ("rgb", "float64", "float16"),
        ("blocks", "int32", "uint32"),
    ],
)
def test_average_into_another_type(name, source, target):
    for divisor in (None, -2, 0.5):
        for device in rig.DEVICES:
            case = cases.ALL[name]._replace(fill="extremes")
            options = {"dtype": target, "divisor": divisor, "device": device}
            checks.check_avg_pool(case.array(source), case.window, **options)


@pytest.mark.parametrize("mask_dtype", ["uint16", "int64", "float16", "float32"])
def test_mask_types(mask_dtype):
    check(checks.check_max_pool, "k3s2-padded-wide-rows", mask_dtype=mask_dtype)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("dilated-uneven", "float32"),
        ("rgb", "float16"),
        ("rgb", "int8"),
        ("blocks", "float64"),
        ("wide-dilated", "float32"),
    ],
)
def test_lp(name, dtype):
    for p in (1, 2, 3.5):
        check(checks.check_lp_pool, name, dtype, fills=("zeros", "spread", "extremes"), p=p)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("k3s2-odd-rows", "float32"),
        ("k3s2-channels-last", "float16"),
        ("volume", "uint8"),
        ("blocks", "float64"),
    ],
)
def test_stochastic(name, dtype):
    check(checks.check_stochastic_pool, name, dtype, fills=("zeros", "spread"), seed=5)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("k3s2-odd-rows", "float32"), ("rgb", "float16"), ("rgb", "bool"), ("volume", "float64")],
)
def test_unpool(name, dtype):
    check(checks.check_max_unpool, name, dtype)


def test_unpool_takes_any_cell_of_the_plane():
    mask = np.random.default_rng(0).integers(-1, 121, (2, 9, 5, 5), np.int32)
    check(checks.check_max_unpool, "k3s2-odd-rows", mask=mask)


@pytest.fixture
def unprepared():
    _core.forget_prepared()
    yield
    _core.forget_prepared()


@pytest.fixture
def wide_indices(monkeypatch, unprepared):
    """Give small arrays the kernels that huge ones get."""
    monkeypatch.setattr(planner, "NARROW_LIMIT", 0)


@pytest.mark.usefixtures("wide_indices")
@pytest.mark.parametrize("name", ["k3s2-padded-wide-rows", "global-7x7", "wide"])
def test_64_bit_indices(name):
    check(checks.check_max_pool, name)
    check(checks.check_avg_pool, name)


@pytest.mark.usefixtures("wide_indices")
@pytest.mark.parametrize("name", ["k3s1-7x7", "k13s1-5-channels", "k13s1-19x19"])
def test_64_bit_indices_in_shared_memory(name):
    assert_extremes_as_on_cpu(LAYERS[name], np.float16)


@pytest.mark.usefixtures("wide_indices")
def test_64_bit_indices_in_the_other_operations():
    check(checks.check_max_unpool, "rgb")
    check(checks.check_stochastic_pool, "rgb", fills=["spread"])


@pytest.mark.parametrize(
    ("length", "window"),
    [
        (5, {"kernel": 2**31 - 1, "stride": 1, "padding": 2**30 - 1}),
        (5, {"kernel": 2, "stride": 2**31 - 1}),
        (9, {"kernel": 2, "stride": 1, "dilation": 2**31 - 2, "padding": ((2**31 - 2, 0),)}),
    ],
)
def test_huge_parameters_on_a_small_input(length, window):
    x = data((length,), np.float32, "spread")
    for layer in (pypool.MaxPool, pypool.AvgPool):
        assert_step_as_on_cpu(layer, window, x)


@pytest.mark.parametrize(
    ("kernel", "stride", "total"), [(3, 2, "f4"), (16, 1, "f4"), (21, 1, "f8")]
)
def test_overlapping_gradients_add_in_c_order(kernel, stride, total):
    x = np.random.default_rng(0).standard_normal((41, 43), np.float32)
    y, mask = pypool.max_pool(x, kernel, stride, return_mask=True)
    dy = np.random.default_rng(1).standard_normal(y.shape, np.float32)
    expected = np.zeros(x.shape, total)
    np.add.at(expected.reshape(-1), mask.ravel(), dy.ravel())
    for device in rig.DEVICES:
        layer = pypool.MaxPool(kernel, stride, device=device)
        layer(x)
        checks.assert_same(layer.backward(dy), expected.astype(np.float32))


def test_a_huge_average_is_accurate():
    x = np.full((2048, 2048), 0.1, np.float32)
    assert pypool.global_avg_pool(x, device=rig.DEVICES[-1]) == x[0, 0]


def test_half_sums_do_not_overflow():
    x = np.full((12, 16), 60000, np.float16)
    np.testing.assert_array_equal(pypool.avg_pool(x, 3, 2, 1, device="cuda"), 60000)


def test_lp_does_not_overflow():
    x = np.array([[3e300, 0], [-4e300, 0]])
    np.testing.assert_allclose(pypool.lp_pool(x, 2, device="cuda"), [[5e300]], rtol=1e-15)


def test_any_byte_but_zero_is_true():
    x = np.zeros((2, 16), np.uint8)
    x[0, :2] = 1, 200
    y, mask = pypool.max_pool(x.view(bool), 2, return_mask=True, device="cuda")
    assert (y.view(np.uint8)[0, 0], mask[0, 0]) == (1, 0)
