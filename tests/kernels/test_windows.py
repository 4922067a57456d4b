"""Every window operation against the oracle, on random shapes, windows and memory orders."""

from functools import partial

import checks
import numpy as np
import oracle
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import (
    AVERAGE_OPTIONS,
    DTYPES,
    FINITE_FILLS,
    FLOATS,
    GRADIENT_FILLS,
    INTEGERS,
    NAN_POLICIES,
    REAL_FILLS,
)

import pypool

cases = partial(strategies.cases, fills=strategies.ALL_FILLS)

# Types with kernels of their own get a test each. The others share one.
TYPE_GROUPS = {
    "float32": FLOATS[:1],
    "float64": FLOATS[1:2],
    "halves": FLOATS[2:],
    "uint8": [np.dtype(np.uint8)],
    "others": [*INTEGERS[1:], np.dtype(bool)],
}
each_type_group = pytest.mark.parametrize("dtypes", TYPE_GROUPS.values(), ids=TYPE_GROUPS)
each_sliding_kind = pytest.mark.parametrize("kind", ["short", "long"])
ANY_DTYPE = st.sampled_from(FLOATS) | st.sampled_from(DTYPES)
FITTED_CASES = cases("adaptive") | cases("global")
MORE = settings(max_examples=2 * settings().max_examples)


@each_type_group
@MORE
@given(
    case=cases(),
    data=st.data(),
    minimum=st.booleans(),
    nan_policy=NAN_POLICIES,
    dy_fill=GRADIENT_FILLS,
)
def test_extrema_of_short_windows(dtypes, case, data, minimum, nan_policy, dy_fill):
    x = case.array(data.draw(st.sampled_from(dtypes)))
    checks.check_max_pool(x, case.window, minimum=minimum, nan_policy=nan_policy, dy_fill=dy_fill)


@each_type_group
@given(
    case=cases("long"),
    data=st.data(),
    minimum=st.booleans(),
    nan_policy=NAN_POLICIES,
    dy_fill=GRADIENT_FILLS,
)
def test_extrema_of_long_windows(dtypes, case, data, minimum, nan_policy, dy_fill):
    x = case.array(data.draw(st.sampled_from(dtypes)))
    checks.check_max_pool(x, case.window, minimum=minimum, nan_policy=nan_policy, dy_fill=dy_fill)


@each_type_group
@given(case=FITTED_CASES, data=st.data(), nan_policy=NAN_POLICIES, dy_fill=GRADIENT_FILLS)
def test_adaptive_and_global_max(dtypes, case, data, nan_policy, dy_fill):
    x = case.array(data.draw(st.sampled_from(dtypes)))
    checks.check_max_pool(x, case.window, nan_policy=nan_policy, dy_fill=dy_fill)


@given(cases(widest=8), ANY_DTYPE, st.sampled_from(FLOATS + INTEGERS), NAN_POLICIES)
def test_a_mask_type_is_used_or_refused(case, dtype, mask_dtype, nan_policy):
    x, options = case.array(dtype), {"mask_dtype": mask_dtype, "nan_policy": nan_policy}
    needed = np.arange(oracle.Windows(x.shape, case.window).cells)
    if nan_policy == "omit" and oracle.is_floating(dtype):
        needed = np.append(needed, -1)
    if (needed.astype(mask_dtype).astype(np.int64) == needed).all() and not (
        mask_dtype.kind == "u" and -1 in needed
    ):
        checks.check_max_pool(x, case.window, **options)
    else:
        with pytest.raises(ValueError, match="mask_dtype"):
            pypool.max_pool(x, **case.window, **options, return_mask=True)


@each_type_group
@MORE
@given(case=cases(), data=st.data(), options=AVERAGE_OPTIONS, dy_fill=GRADIENT_FILLS)
def test_averages_of_short_windows(dtypes, case, data, options, dy_fill):
    checks.check_avg_pool(
        case.array(data.draw(st.sampled_from(dtypes))), case.window, dy_fill=dy_fill, **options
    )


@each_type_group
@given(case=cases("long"), data=st.data(), options=AVERAGE_OPTIONS, dy_fill=GRADIENT_FILLS)
def test_averages_of_long_windows(dtypes, case, data, options, dy_fill):
    checks.check_avg_pool(
        case.array(data.draw(st.sampled_from(dtypes))), case.window, dy_fill=dy_fill, **options
    )


@each_type_group
@given(case=FITTED_CASES, data=st.data(), nan_policy=NAN_POLICIES, dy_fill=GRADIENT_FILLS)
def test_adaptive_and_global_average(dtypes, case, data, nan_policy, dy_fill):
    x = case.array(data.draw(st.sampled_from(dtypes)))
    checks.check_avg_pool(x, case.window, nan_policy=nan_policy, dy_fill=dy_fill)


@MORE
@given(cases(cells=3000), ANY_DTYPE, st.sampled_from(FLOATS + INTEGERS), AVERAGE_OPTIONS)
def test_averages_into_another_type(case, dtype, result_dtype, options):
    checks.check_avg_pool(case.array(dtype), case.window, dtype=result_dtype, **options)


@MORE
@given(
    cases(cells=5000) | cases("long", cells=5000),
    st.just(np.dtype(np.uint8)) | st.sampled_from(INTEGERS),
    AVERAGE_OPTIONS,
)
def test_integer_averages_that_keep_their_type(case, dtype, options):
    checks.check_avg_pool(case.array(dtype), case.window, dtype=dtype, **options)


@given(FITTED_CASES, st.sampled_from(INTEGERS))
def test_adaptive_and_global_integer_averages(case, dtype):
    checks.check_avg_pool(case.array(dtype), case.window, dtype=dtype)


@each_sliding_kind
@given(
    data=st.data(), dtype=ANY_DTYPE, p=st.sampled_from([2, 2, 1, 1.5, 3]), dy_fill=GRADIENT_FILLS
)
def test_lp(kind, data, dtype, p, dy_fill):
    case = data.draw(cases(kind, cells=5000))
    checks.check_lp_pool(case.array(dtype), case.window, p=p, dy_fill=dy_fill)


@each_sliding_kind
@given(data=st.data(), dtype=ANY_DTYPE, seed=strategies.SEEDS, dy_fill=GRADIENT_FILLS)
def test_stochastic(kind, data, dtype, seed, dy_fill):
    case = data.draw(cases(kind, fills=FINITE_FILLS + REAL_FILLS, cells=5000))
    checks.check_stochastic_pool(case.weights(dtype), case.window, seed=seed, dy_fill=dy_fill)


@given(cases(), ANY_DTYPE, GRADIENT_FILLS)
def test_unpool_of_maxima(case, dtype, dy_fill):
    checks.check_max_unpool(case.array(dtype), case.window, dy_fill=dy_fill)


@given(cases(), ANY_DTYPE, st.sampled_from(["int16", "int32", "int64", "float32", "float64"]))
def test_unpool_to_any_cell_of_the_plane(case, dtype, mask_dtype):
    windows = oracle.Windows(case.shape, case.window)
    mask = np.random.default_rng(case.seed).integers(-1, windows.cells, windows.output_shape)
    checks.check_max_unpool(case.array(dtype), case.window, mask=mask.astype(mask_dtype))


@MORE
@given(cases(cells=2000), st.data())
def test_backward_takes_a_mask_entry_only_if_it_lies_in_its_window(case, data):
    windows = oracle.Windows(case.shape, case.window)
    dy, mask = oracle.max_pool(case.array(), case.window)
    columns = windows.columns(mask).copy()
    output = data.draw(st.integers(0, windows.outputs - 1))
    plane = data.draw(st.integers(0, windows.planes - 1))
    near = st.integers(-3, 3).map(lambda step: int(columns[output, plane]) + step)
    entry = columns[output, plane] = data.draw(near | st.integers(-2, windows.cells))
    mask = checks.placed(windows.restored(columns, mask.shape).astype(np.int32))
    dy = checks.gradient_like(dy)
    if entry in [-1, *(cells[output] for cells, real in windows.taps() if real[output, 0])]:
        dx = pypool.max_pool_backward(dy, mask, case.shape, **case.window)
        expected = oracle.max_pool_backward(dy, mask, case.shape, case.window)
        checks.assert_same(dx, expected, np.float32)
    else:
        with pytest.raises(ValueError, match=rf"mask\[.*\] is {entry},"):
            pypool.max_pool_backward(dy, mask, case.shape, **case.window)


@settings(max_examples=8 * settings().max_examples)
@given(
    length=st.integers(1, 12),
    window=st.fixed_dictionaries(
        {
            "kernel": st.integers(1, 6),
            "stride": st.integers(1, 7),
            "dilation": st.integers(1, 7),
            "padding": st.tuples(st.tuples(st.integers(0, 12), st.integers(0, 12)))
            | st.sampled_from(["same", "same_lower", "valid"]),
            "ceil_mode": st.booleans(),
        }
    ),
)
def test_sizes_and_refusals_of_any_axis(length, window):
    if strategies.is_valid((length,), window):
        assert pypool.output_shape((length,), **window) == oracle.output_shape((length,), window)
        x = strategies.data(length, np.float32)
        checks.check_max_pool(x, window)
        checks.check_avg_pool(x, window, count_include_pad=True)
    else:
        with pytest.raises(ValueError, match=rf"axis 0 \(length {length}"):
            pypool.output_shape((length,), **window)
