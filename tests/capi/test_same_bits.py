"""Random cases give the same bits through the C interface as through Python."""

import math

import numpy as np
import pytest
import strategies
from embed import toolchain
from embed.relay import Refused
from hypothesis import given
from hypothesis import strategies as st
from oracle import is_floating

import pypool
from pypool import caffe, paddle


def dense(*kinds):
    return st.one_of(*map(strategies.cases, kinds)).filter(lambda case: case.order is None)


CASES = dense("short", "long", "adaptive", "global")
SLIDING_CASES = dense("short", "long")
DTYPES = st.sampled_from(strategies.DTYPES)
FLOATS = st.sampled_from(strategies.FLOATS)
OFTEN_FLOATS = FLOATS | DTYPES
MASK_DTYPES = st.none() | st.sampled_from(strategies.DTYPES[:-1])


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.size) == (expected.dtype, expected.size)
    actual, expected = actual.flatten(), expected.flatten()
    if toolchain.OTHER_LIBRARY and is_floating(actual.dtype):
        # The sign of a computed NaN is up to the processor and the compiler.
        for array in (actual, expected):
            array[np.isnan(array)] = np.nan
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


def roughened(array, seed):
    """Floats that round when they are added, so that another order of addition shows."""
    if not is_floating(array.dtype) or seed % 2:
        return array
    return (array * np.random.default_rng(seed).uniform(0.5, 1, array.shape)).astype(array.dtype)


def addends_for(case, dtype, policy):
    """Omitting NaN, NEON adds float32 as it is, but the x86 baseline beside it widens first."""
    x = case.array(dtype)
    widens = toolchain.EMULATOR and policy == "omit" and is_floating(dtype) and x.itemsize < 8
    return x if widens else roughened(x, case.seed)


def gradient_for(y, seed):
    return roughened(strategies.data(y.shape, y.dtype, "spread", seed), 0)


def fields_of(case):
    window, shape = case.window, case.shape
    first, stop = window["axes"][0], window["axes"][-1] + 1
    fields = {
        "rank": stop - first,
        "outer": math.prod(shape[:first]),
        "input_shape": shape[first:stop],
        "inner": math.prod(shape[stop:]),
    }
    if "output_size" in window:
        return {**fields, "size_rule": "adaptive", "output_size": window["output_size"]}
    if "kernel" not in window:
        return {**fields, "size_rule": "global"}
    fields |= {name: window[name] for name in ("kernel", "stride", "dilation")}
    if isinstance(window["padding"], str):
        return {**fields, "size_rule": window["padding"].replace("valid", "floor")}
    fields["pad_before"], fields["pad_after"] = zip(*window["padding"], strict=True)
    return {**fields, "size_rule": "ceil" if window["ceil_mode"] else "floor"}


def kind_of(case):
    window = case.window
    return "" if "kernel" in window else "Adaptive" if "output_size" in window else "Global"


def layer_for(case, name, **options):
    return getattr(pypool, kind_of(case) + name)(**case.window, **options)


def maskless(case, name, x, policy):
    """A layer always tracks the winner, which takes another kernel."""
    function = getattr(pypool, f"{kind_of(case)}_{name}_pool".lstrip("_").lower())
    return function(x, **case.window, nan_policy=policy)


def compare_backward(plan, layer, x, y, seed, mask=None, python_mask=(), reads_x=False):
    dy = gradient_for(y, seed)
    if not is_floating(y.dtype):
        with pytest.raises(Refused, match="BAD_TYPE"):
            plan.backward(dy, x.shape, mask)
        return
    # With `out`, Python too works in C order, whatever axes of length 1 would allow.
    expected = layer.backward(dy, *python_mask, out=np.empty(x.shape, y.dtype))
    actual = plan.backward(dy, x.shape, mask, x if reads_x else None)
    if toolchain.EMULATOR:  # NEON has loops that the x86 baseline lacks, and only some add a +0
        for gradient in (actual, expected):
            gradient[gradient == 0] = 0
    assert_same_bits(actual, expected)


@pytest.mark.parametrize(("name", "cases"), [("Max", CASES), ("Min", SLIDING_CASES)])
@pytest.mark.parametrize("mask", ["no_mask", "compact_mask", "exposed_mask"])
@given(data=st.data(), dtype=OFTEN_FLOATS, policy=strategies.NAN_POLICIES)
def test_extrema(planned, name, cases, mask, data, dtype, policy):
    case = data.draw(cases)
    x, layer = case.array(dtype), layer_for(case, f"{name}Pool", nan_policy=policy)
    plan = planned(
        operation=name, dtype=dtype, mask=mask, nan_policy=f"nan_{policy}", **fields_of(case)
    )
    y, winners = plan.forward(x)
    expected, indices = layer.forward(x, return_mask=True)
    assert plan.output_shape == tuple(expected.shape[axis] for axis in case.window["axes"])
    assert_same_bits(y, maskless(case, name, x, policy) if mask == "no_mask" else expected)
    if mask == "exposed_mask":
        assert_same_bits(winners, indices)
        compare_backward(plan, layer, x, expected, case.seed, winners, [indices])
    if mask == "compact_mask":
        # Python too must use a compact mask: indices take a loop that adds, and so loses a -0.
        compare_backward(plan, layer, x, layer.forward(x), case.seed, winners)


@given(case=SLIDING_CASES, mask_dtype=MASK_DTYPES, policy=strategies.NAN_POLICIES)
def test_mask_types(planned, case, mask_dtype, policy):
    x, layer = case.array(), layer_for(case, "MaxPool", nan_policy=policy, mask_dtype=mask_dtype)
    fields = {"mask": "exposed_mask", "mask_dtype": mask_dtype, "nan_policy": f"nan_{policy}"}
    try:
        y, indices = layer.forward(x, return_mask=True)
    except ValueError:
        with pytest.raises(Refused, match="BAD_TYPE: mask_dtype"):
            planned(**fields, **fields_of(case))
        return
    plan = planned(**fields, **fields_of(case))
    assert_same_bits(plan.forward(x)[1], indices)
    compare_backward(plan, layer, x, y, case.seed, indices, [indices])


@pytest.mark.parametrize(
    ("taps", "dtype"), [(255, "u1"), (256, "u2"), (65535, "u2"), (65536, "i4")]
)
def test_a_compact_mask_widens_with_the_window(planned, taps, dtype):
    x, dy = np.arange(2 * taps, dtype=np.float32), np.float32([3, 4])
    plan = planned(mask="compact_mask", rank=1, input_shape=x.shape, kernel=(taps,))
    assert plan.mask_dtype == dtype
    dx = plan.backward(dy, x.shape, plan.forward(x)[1])
    assert {int(n): dx[n] for n in np.flatnonzero(dx)} == {taps - 1: 3, 2 * taps - 1: 4}


@given(case=CASES, dtype=OFTEN_FLOATS, result=MASK_DTYPES, options=strategies.AVERAGE_OPTIONS)
def test_average(planned, case, dtype, result, options):
    if "kernel" not in case.window:
        options = {"nan_policy": options["nan_policy"]}
    x = addends_for(case, dtype, options["nan_policy"])
    layer = layer_for(case, "AvgPool", dtype=result, **options)
    fields = {**options, "nan_policy": f"nan_{options['nan_policy']}", **fields_of(case)}
    plan = planned(operation="average", dtype=dtype, output_dtype=result, **fields)
    try:
        y = layer.forward(x)
    except ValueError:
        with pytest.raises(Refused, match=r"BAD_INPUT: .* because it is NaN"):
            plan.forward(x)
        return
    assert_same_bits(plan.forward(x)[0], y)
    compare_backward(plan, layer, x, y, case.seed, reads_x=options["nan_policy"] == "omit")


@given(case=SLIDING_CASES, dtype=DTYPES, result=MASK_DTYPES, policy=strategies.NAN_POLICIES)
def test_sum(planned, case, dtype, result, policy):
    x = addends_for(case, dtype, policy)
    layer = layer_for(case, "SumPool", dtype=result, nan_policy=policy)
    fields = {"output_dtype": result, "nan_policy": f"nan_{policy}", **fields_of(case)}
    plan = planned(operation="sum", dtype=dtype, **fields)
    try:
        y = layer.forward(x)
    except ValueError:
        with pytest.raises(Refused, match="BAD_INPUT: the sum"):
            plan.forward(x)
        return
    assert_same_bits(plan.forward(x)[0], y)
    compare_backward(plan, layer, x, y, case.seed, reads_x=policy == "omit")


@given(case=SLIDING_CASES, dtype=OFTEN_FLOATS, p=st.sampled_from([1, 2, 2.5, 7]))
def test_lp(planned, case, dtype, p):
    x, layer = roughened(case.array(dtype), case.seed), layer_for(case, "LpPool", p=p)
    plan = planned(operation="lp", dtype=dtype, p=p, **fields_of(case))
    y = layer.forward(x)
    assert_same_bits(plan.forward(x)[0], y)
    compare_backward(plan, layer, x, y, case.seed, reads_x=True)


@given(case=SLIDING_CASES, dtype=OFTEN_FLOATS, exposed=st.booleans())
def test_stochastic(planned, case, dtype, exposed):
    x, layer = case.weights(dtype), layer_for(case, "StochasticPool", rng=case.seed)
    key = int(np.random.default_rng(case.seed).integers(2**64, dtype=np.uint64))
    mask = "exposed_mask" if exposed else "compact_mask"
    plan = planned(operation="stochastic", dtype=dtype, mask=mask, **fields_of(case))
    y, winners = plan.forward(x, key)
    expected, indices = layer.forward(x, return_mask=True)
    assert_same_bits(y, expected)
    if exposed:
        assert_same_bits(winners, indices)
    compare_backward(plan, layer, x, expected, case.seed, winners, [indices])

    plan = planned(operation="stochastic_inference", dtype=dtype, **fields_of(case))
    assert_same_bits(plan.forward(x)[0], pypool.stochastic_pool(x, training=False, **case.window))


@given(case=SLIDING_CASES, dtype=OFTEN_FLOATS)
def test_unpool(planned, case, dtype):
    x, layer = case.array(dtype), layer_for(case, "MaxUnpool")
    y, mask = pypool.max_pool(x, return_mask=True, **case.window)
    plan = planned(dtype=dtype, mask="exposed_mask", **fields_of(case))
    assert_same_bits(plan.unpool(y, mask, x.shape), layer.forward(y, mask, x.shape))
    if is_floating(dtype):
        dx = gradient_for(x, case.seed)
        assert_same_bits(plan.unpool_backward(dx, mask), layer.backward(dx))


@pytest.mark.parametrize("op", ["sum", "prod", "max"])
@given(data=st.data(), dtype=OFTEN_FLOATS, seed=strategies.SEEDS, plain=st.booleans())
def test_eltwise(planned, op, data, dtype, seed, plain):
    xs = [roughened(x.copy(), seed) for x in data.draw(strategies.eltwise_inputs(dtype))]
    coeffs = None if op != "sum" or plain else np.random.default_rng(seed).normal(size=len(xs))
    mask = None if op != "max" else "compact_mask" if plain else "exposed_mask"
    layer = pypool.Eltwise(op, coeffs=coeffs)
    plan = planned(
        operation=f"eltwise_{op}", dtype=dtype, inputs=len(xs), outer=xs[0].size, mask=mask
    )
    y, winners = plan.eltwise_forward(xs, coeffs)
    if mask == "exposed_mask":
        assert_same_bits(winners, layer.forward(xs, return_mask=True)[1])
    assert_same_bits(y, layer.forward(xs))
    if is_floating(y.dtype):
        dy, skipped = gradient_for(y.reshape(xs[0].shape), seed), [seed % 8]
        gradients = plan.eltwise_backward(dy, xs, winners, coeffs, skipped)
        for actual, expected in zip(gradients, layer.backward(dy), strict=True):
            if actual is not None:
                assert_same_bits(actual, expected)


def _pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


LEGACY_WINDOWS = st.fixed_dictionaries(
    {
        "input_shape": _pairs(1, 12),
        "kernel": _pairs(1, 5),
        "stride": _pairs(1, 4),
        "pad_before": _pairs(0, 0) | _pairs(0, 2),
    }
).map(lambda window: {**window, "pad_after": window["pad_before"], "outer": 6})
LEGACY_MAX = {"nan_policy": "nan_legacy"}
LEGACY_AVERAGE = {"operation": "average", "count_include_pad": 1}


@pytest.mark.parametrize(("method", "tops"), [("MAX", 1), ("MAX", 2), ("AVE", 1)])
@given(window=LEGACY_WINDOWS, fill=st.sampled_from(strategies.FILLS), seed=strategies.SEEDS)
def test_caffe(planned, method, tops, window, fill, seed):
    fields = {**window, "size_rule": "caffe", **(LEGACY_MAX if method == "MAX" else LEGACY_AVERAGE)}
    if tops == 2:
        fields |= {"mask": "exposed_mask", "mask_dtype": "float32"}
    elif method == "MAX":
        fields["mask"] = "compact_mask"
    arguments = {
        f"{name.removesuffix('_before')}_{side}": number
        for name in ("kernel", "stride", "pad_before")
        for side, number in zip("hw", window[name], strict=True)
    }
    bottom, top = caffe.Blob(2, 3, *window["input_shape"]), [caffe.Blob() for _ in range(tops)]
    bottom.data = x = roughened(strategies.data(bottom.shape, np.float32, fill, seed), seed)
    try:
        layer = caffe.PoolingLayer(pool=method, **arguments)
        layer.forward([bottom], top)
    except ValueError:
        with pytest.raises(Refused, match="BAD_PARAMETER: axis"):
            planned(**fields)
        return
    top[0].diff = dy = gradient_for(top[0].data, seed)
    layer.backward(top, [True], [bottom])
    plan = planned(**fields)
    results = plan.forward(x)
    assert plan.output_shape == top[0].shape[2:]
    for actual, blob in zip(results[:tops], top, strict=True):
        assert_same_bits(actual, blob.data)
    assert_same_bits(plan.backward(dy, x.shape, results[1]), bottom.diff)


@pytest.mark.parametrize("kind", ["max", "avg"])
@given(window=LEGACY_WINDOWS, dtype=FLOATS, seed=strategies.SEEDS, scales=_pairs(0, 3))
def test_paddle(planned, kind, window, dtype, seed, scales):
    options = {"operation": "max_all_ties", **LEGACY_MAX} if kind == "max" else LEGACY_AVERAGE
    fields = {**window, **options, "size_rule": "paddle", "dtype": dtype}
    fields["dx_keep"], fields["dx_scale"] = scales
    arguments = {}
    arguments["img_size_y"], arguments["img_size"] = window["input_shape"]
    arguments["size_y"], arguments["size_x"] = window["kernel"]
    arguments["stride_y"], arguments["stride"] = window["stride"]
    arguments["padding_y"], arguments["padding"] = window["pad_before"]
    try:
        projection = paddle.PoolProjection(pool_type=f"{kind}-projection", channels=3, **arguments)
    except ValueError:
        with pytest.raises(Refused, match=r"BAD_PARAMETER: axis .* has no output"):
            planned(**fields)
        return
    x = strategies.data((2, 3 * math.prod(window["input_shape"])), dtype, "few_nans", seed)
    plan, y = planned(**fields), projection.forward(x)
    assert plan.output_shape == (projection.output_y, projection.output_x)
    assert_same_bits(plan.forward(x)[0], y)
    dy, expected = gradient_for(y, seed), gradient_for(x, seed)
    dx = plan.backward(dy, x.shape, None, x, y, expected.copy())
    projection.backward(dy, expected, *scales)
    assert_same_bits(dx, expected)


@pytest.mark.parametrize("name", ["Max", "Avg"])
@pytest.mark.parametrize("axes", [(2, 3), (1, 2)])
def test_a_call_that_is_large_enough_for_threads(planned, name, axes):
    window = {"kernel": (3, 3), "stride": (2, 2), "dilation": (1, 1), "padding": "same"}
    case = strategies.Case((3, 40, 57, 61), {**window, "axes": axes})
    options = {"mask": "exposed_mask"} if name == "Max" else {"operation": "average"}
    x, layer = roughened(case.array(), 0), layer_for(case, f"{name}Pool")
    plan = planned(**options, **fields_of(case))
    (y, mask), expected = plan.forward(x), layer.forward(x)
    assert_same_bits(y, expected)
    compare_backward(plan, layer, x, expected, 0, mask)
