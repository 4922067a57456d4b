"""Compare pypool with the oracle on one input: functions and layers, forward and backward.

Each check takes NumPy arrays, a `window` as the oracle does, and the `device` to run on. It runs
every call twice, for a fresh result and into a poisoned `out`. Gradients are small integers, unless
`dy_fill` names a fill of `strategies.data`.
"""

import ast
import re

import numpy as np
import oracle
import pytest
import strategies
from guard_pages import placed

import pypool

# The error of a sum, as a share of the sum of its terms' sizes.
SUM_ERROR = {"float64": 1e-14, "float32": 1e-6, "float16": 1e-6, "bfloat16": 1e-6}
# Half types round once more when the float32 sum is stored.
STORE_ERROR = {"float64": 0, "float32": 0, "float16": 2**-11, "bfloat16": 2**-8}
# Half the step between subnormal numbers, or a whole one where the oracle rounds to them too.
UNDERFLOW_ERROR = {"float64": 2**-1074, "float32": 2**-150, "float16": 2**-25, "bfloat16": 2**-134}
GRADIENT_SLACK = 10  # for Lp, whose powers magnify errors, and for max, which adds terms one by one


def poisoned(shape, dtype, like=None):
    """An array of values that no test expects, in the memory order of `like`."""
    array = np.empty(shape, dtype) if like is None else np.empty_like(like, dtype, shape=shape)
    array[...] = np.frombuffer(b"\x5b" * array.itemsize, array.dtype)[0]
    return placed(array)


def gradient_like(y, least=1, fill=None):
    """Small integers from `least` up, or a `fill`, in the memory order of `y`."""
    dy = np.empty_like(y)
    if fill is None:
        dy[...] = np.random.default_rng(0).integers(least, 5, y.shape)
    else:
        dy[...] = strategies.data(y.shape, y.dtype, fill)
    return placed(dy)


@oracle.quiet
def assert_same(actual, expected, dtype=None, zero_signs=True):
    """Equal in shape, type and value, down to the sign of zero. Any NaN equals any other."""
    expected = np.asarray(expected, dtype)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if oracle.is_floating(actual.dtype):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    if zero_signs and actual.dtype.kind == "f":
        signs = [np.signbit(array) & (array == 0) for array in (actual, expected)]
        np.testing.assert_array_equal(*signs, err_msg="the signs of zeros differ")


@oracle.quiet
def _errors(terms, dtype, slack=1):
    """What each term may add to the error of a sum. Unlike their sizes, these cannot overflow."""
    return slack * SUM_ERROR[np.dtype(dtype).name] * np.abs(np.asarray(terms, np.float64))


@oracle.quiet
def assert_within(actual, expected, dtype, error):
    """`actual` is a number within `error` of `expected`, as `dtype` holds it."""
    dtype = np.dtype(dtype)
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    actual, stored = actual.astype(np.float64), expected.astype(dtype).astype(np.float64)
    bound = error + STORE_ERROR[dtype.name] * np.abs(expected) + UNDERFLOW_ERROR[dtype.name]
    close = np.isfinite(expected) & (np.abs(actual - expected) <= bound)
    # At the end of the type's range, the error decides between a number and infinity.
    for end in (expected - error, expected + error):
        close |= np.isfinite(expected) & (actual == end.astype(dtype).astype(np.float64))
    just_short = np.isfinite(actual) & (actual + np.sign(actual) * error == expected)
    close |= np.isinf(expected) & np.isfinite(error) & just_short
    np.testing.assert_array_equal(np.where(close, stored, actual), stored)


def assert_close(actual, expected, dtype, size=None, slack=1):
    """`actual` is `expected` as `dtype` holds it, but for the error of summing terms of `size`."""
    error = _errors(expected if size is None else size, dtype, slack)
    assert_within(actual, expected, dtype, error)


def results(call, shape, dtype, like):
    """What `call` gives afresh, and what it writes into a poisoned `out`."""
    out = poisoned(shape, dtype, like)
    assert call(out=out) is out
    return call(), out


def results_with_mask(call, shape, dtype, like, mask_dtype=np.int32):
    """As `results`, for (values, mask) pairs."""
    out = poisoned(shape, dtype, like), poisoned(shape, mask_dtype, like)
    y, mask = call(return_mask=True, out=out)
    assert y is out[0] and mask is out[1]
    return call(return_mask=True), out


def computed_dtype(dtype):
    return dtype if oracle.is_floating(dtype) else np.dtype(np.float64)


def _bound(name, x, window, device, **options):
    """The function of this `name` for this kind of window, bound to `x`, and its layer."""
    kind = "" if "kernel" in window else "adaptive_" if "output_size" in window else "global_"
    function = getattr(pypool, f"{kind}{name}_pool")
    layer = getattr(pypool, f"{kind}{name}_pool".title().replace("_", ""))
    options = {**window, **options, "device": device}
    return lambda **more: function(x, **options, **more), layer(**options)


def _check_routing(backward, y, mask, x, window, dy_fill):
    dy = gradient_like(y, -4, dy_fill)
    expected = oracle.max_pool_backward(dy, mask, x.shape, window)
    error = 0  # small integers add exactly
    if dy_fill is not None:
        errors = _errors(dy, x.dtype, GRADIENT_SLACK)
        error = oracle.max_pool_backward(errors, mask, x.shape, window)
    for dx in results(lambda **out: backward(dy, **out), x.shape, x.dtype, x):
        assert_within(dx, expected, x.dtype, error)


def check_max_pool(x, window, *, minimum=False, dy_fill=None, device=None, **options):
    """Max or min without a mask, with an exposed one, and with one stored in the layer."""
    x = placed(x)
    expected, winners = oracle.max_pool(x, window, options.get("nan_policy"), minimum)
    call, layer = _bound("min" if minimum else "max", x, window, device, **options)
    for y in results(call, expected.shape, x.dtype, x):
        assert_same(y, expected)
    mask_dtype = options.get("mask_dtype", np.int32)
    for y, mask in results_with_mask(call, expected.shape, x.dtype, x, mask_dtype):
        assert_same(y, expected)
        assert_same(mask, winners, mask_dtype)
    assert_same(layer.forward(x, out=poisoned(y.shape, y.dtype, x)), expected)
    if not oracle.is_floating(x.dtype):
        return
    _check_routing(layer.backward, y, winners, x, window, dy_fill)
    if "kernel" in window:

        def backward(dy, **out):
            return pypool.max_pool_backward(dy, mask, x.shape, **window, **out, device=device)

        _check_routing(backward, y, winners, x, window, dy_fill)
    else:
        _check_routing(
            lambda dy, **out: layer.backward(dy, mask, **out), y, winners, x, window, dy_fill
        )


@oracle.quiet
def _has_exact_sums(x, divisor):
    """Whether an integer average of `x` has one right answer, even at a tie."""
    if not oracle.is_floating(x.dtype):
        return x.itemsize < 8 or (divisor or 1) % 1 == 0
    finite = np.nan_to_num(x.astype(np.float64), posinf=0, neginf=0)
    return np.array_equal(finite, finite.round().clip(-100, 100))


@oracle.quiet
def _check_integer_averages(averages, x, window, dtype, options):
    if _has_exact_sums(x, options.get("divisor")):
        expected = oracle.avg_pool(x, window, dtype=dtype, **options)
        for y in averages:
            assert_same(y, expected)
        return
    mean = oracle.avg_pool(x, window, **options)
    error = np.abs(oracle.avg_pool(_errors(x, computed_dtype(x.dtype)), window, **options))
    error = np.where(np.isfinite(mean), error, 0)
    least, most = oracle.rounded(mean - error, dtype), oracle.rounded(mean + error, dtype)
    for y in averages:
        assert_same(y, y.clip(least, most), dtype)


def check_avg_pool(x, window, *, dy_fill=None, device=None, **options):
    x = placed(x)
    dtype = np.dtype(options.get("dtype") or computed_dtype(x.dtype))
    rounds_floats = oracle.is_floating(x.dtype) and not oracle.is_floating(dtype)
    fill = {"fill": 0} if rounds_floats else {}  # the oracle rounds NaN to 0
    call, layer = _bound("avg", x, window, device, **options, **fill)
    options.pop("dtype", None)
    averages = [*results(call, oracle.output_shape(x.shape, window), dtype, x), layer(x)]
    if not oracle.is_floating(dtype):
        _check_integer_averages(averages, x, window, dtype, options)
        return
    expected = oracle.avg_pool(x, window, **options)
    error = np.abs(oracle.avg_pool(_errors(x, dtype), window, **options))
    for y in averages:
        assert_within(y, expected, dtype, error)
    if dtype != x.dtype:
        return
    if options.get("divisor") is None:
        for y in averages:
            assert np.isfinite(y[np.isfinite(error)]).all(), "a mean of finite cells overflowed"
    dy = gradient_like(y, fill=dy_fill)
    expected = oracle.avg_pool_backward(dy, x, window, **options)
    error = np.abs(oracle.avg_pool_backward(_errors(dy, dtype), x, window, **options))
    gradients = [*results(lambda **out: layer.backward(dy, **out), x.shape, dtype, x)]
    if "kernel" in window and options.pop("nan_policy", None) != "omit":
        gradients.append(pypool.avg_pool_backward(dy, x.shape, **window, **options, device=device))
    for dx in gradients:
        assert_within(dx, expected, dtype, error)


def check_sum_pool(x, window, *, dy_fill=None, device=None, **options):
    """With an integer `dtype`, floating cells must be ones whose sums are exact."""
    x = placed(x)
    call, layer = _bound("sum", x, window, device, **options)
    dtype = np.dtype(options.pop("dtype", None) or oracle.sum_dtype(x.dtype))
    shape, options["divisor"] = oracle.output_shape(x.shape, window), 1
    if not oracle.is_floating(dtype):
        if oracle.is_floating(x.dtype):
            expected = np.floor(oracle.avg_pool(x, window, **options) + 0.5).astype(object)
        else:
            expected = oracle.exact_sum_pool(x, window)
        with np.errstate(invalid="ignore"):
            fits = (np.iinfo(dtype).min <= expected) & (expected <= np.iinfo(dtype).max)
        if fits.all():
            for y in (*results(call, shape, dtype, x), layer(x)):
                assert_same(y, expected.astype(dtype))
        else:
            with pytest.raises(ValueError, match=f"does not fit dtype {dtype}") as refusal:
                call()
            assert not fits[ast.literal_eval(re.search(r"\(.*\)", str(refusal.value))[0])]
        return
    expected = oracle.avg_pool(x, window, **options)
    error = oracle.avg_pool(_errors(x, dtype), window, **options)
    for y in (*results(call, shape, dtype, x), layer(x)):
        assert_within(y, expected, dtype, error)
    if dtype == x.dtype:
        dy = gradient_like(y, fill=dy_fill)
        expected = oracle.avg_pool_backward(dy, x, window, **options)
        error = oracle.avg_pool_backward(_errors(dy, dtype), x, window, **options)
        for dx in results(lambda **out: layer.backward(dy, **out), x.shape, dtype, x):
            assert_within(dx, expected, dtype, error)


def check_lp_pool(x, window, *, p=2, dy_fill=None, device=None):
    x = placed(x)
    expected, dtype = oracle.lp_pool(x, window, p), computed_dtype(x.dtype)
    call, layer = _bound("lp", x, window, device, p=p)
    for y in (*results(call, expected.shape, dtype, x), layer(x)):
        assert_close(y, expected, dtype)
    if dtype != x.dtype or oracle.max_pool(~np.isfinite(x), window)[0].any():
        return
    dy = gradient_like(y, fill=dy_fill)
    error = np.abs(oracle.lp_pool_backward(_errors(dy, dtype, GRADIENT_SLACK), x, window, p))
    if p > 1:  # a cell's ratio to its norm may underflow in float64, and so may its power
        flushed = np.finfo(np.float64).tiny ** min(p - 1, 1)
        error += flushed * np.abs(dy.astype(np.float64)).sum()
    expected = oracle.lp_pool_backward(dy, x, window, p)
    for dx in results(lambda **out: layer.backward(dy, **out), x.shape, dtype, x):
        assert_within(dx, expected, dtype, error)


def check_stochastic_pool(x, window, *, seed=0, dy_fill=None, device=None):
    """Training, backward and inference. `x` must be finite and not negative."""
    x = placed(x)
    expected, winners = oracle.stochastic_pool(x, window, oracle.stochastic_key(seed))
    call, layer = _bound("stochastic", x, window, device, rng=seed)
    for y in (*results(call, expected.shape, x.dtype, x), layer(x)):
        assert_same(y, expected)
    for y, mask in results_with_mask(call, expected.shape, x.dtype, x):
        assert_same(y, expected)
        assert_same(mask, winners, np.int32)
    if oracle.is_floating(x.dtype):
        _check_routing(layer.backward, y, winners, x, window, dy_fill)
    expected, dtype = oracle.stochastic_expectation(x, window), computed_dtype(x.dtype)
    call, layer = _bound("stochastic", x, window, device, training=False)
    for y in (*results(call, expected.shape, dtype, x), layer(x)):
        assert_close(y, expected, dtype)


def check_max_unpool(x, window, *, mask=None, dy_fill=None, device=None):
    """Unpool the maxima of `x`, to their own cells or to those that `mask` names."""
    values, winners = oracle.max_pool(x, window)
    y = poisoned(values.shape, x.dtype, x)
    indices = poisoned(y.shape, np.int32 if mask is None else mask.dtype, x)
    y[...], indices[...] = values, winners if mask is None else mask
    expected = oracle.max_unpool(y, indices, x.shape, window)
    layer = pypool.MaxUnpool(**window, device=device)

    def call(**out):
        return pypool.max_unpool(y, indices, x.shape, **window, **out, device=device)

    for unpooled in (*results(call, x.shape, x.dtype, x), layer.forward(y, indices, x.shape)):
        assert_same(unpooled, expected)
    if oracle.is_floating(x.dtype):
        dx = gradient_like(x, fill=dy_fill)
        expected = oracle.max_unpool_backward(dx, indices, window)
        for dy in results(lambda **out: layer.backward(dx, **out), y.shape, y.dtype, x):
            assert_same(dy, expected)


def check_eltwise(op, arrays, *, coeffs=None, dy_fill=None, device=None):
    arrays = [placed(array) for array in arrays]
    first = arrays[0]
    expected, winners = oracle.eltwise(op, arrays, coeffs)
    layer = pypool.Eltwise(op, coeffs=coeffs, device=device)

    def call(**more):
        return pypool.eltwise(op, arrays, coeffs=coeffs, device=device, **more)

    if op == "max":
        for y, mask in results_with_mask(call, first.shape, first.dtype, first):
            assert_same(y, expected)
            assert_same(mask, winners, np.int32)
        for y in (*results(call, first.shape, first.dtype, first), layer(arrays)):
            assert_same(y, expected)
    else:
        dtype = computed_dtype(first.dtype)
        error = _errors(expected, dtype)
        if op == "sum":
            errors = [_errors(array, dtype) for array in arrays]
            error, _ = oracle.eltwise(op, errors, coeffs and [abs(coeff) for coeff in coeffs])
            if dtype.itemsize > 2:  # each term is rounded in the result's own type
                error = error + len(arrays) * UNDERFLOW_ERROR[dtype.name]
        for y in (*results(call, first.shape, dtype, first), layer(arrays)):
            assert_within(y, expected, dtype, error)
    if oracle.is_floating(first.dtype):
        dy = gradient_like(first, fill=dy_fill)
        out = [poisoned(first.shape, first.dtype, first) for _ in arrays]
        assert list(map(id, layer.backward(dy, out=out))) == list(map(id, out))
        expected = oracle.eltwise_backward(op, dy, arrays, coeffs)
        for gradients in (out, layer.backward(dy)):
            for dx, wanted in zip(gradients, expected, strict=True):
                assert_close(dx, wanted, first.dtype)
