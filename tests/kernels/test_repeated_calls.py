"""A call like an earlier one takes a shortcut, which must skip no check and keep no result."""

import checks
import numpy as np
import pytest
import strategies
from checks import assert_same
from hypothesis import given
from hypothesis import strategies as st

import pypool
from pypool import _core
from pypool._backends.cpu.backend import CpuBackend

SHAPE = (6, 40)
SAME_SIZE = {"kernel": 3, "stride": 1, "padding": 1}
MASK = np.arange(240, dtype=np.int32).reshape(SHAPE)
CALLS = {
    "max": lambda x, **out: pypool.max_pool(x, **SAME_SIZE, **out),
    "avg": lambda x, **out: pypool.avg_pool(x, **SAME_SIZE, **out),
    "max-backward": lambda dy, **out: pypool.max_pool_backward(dy, MASK, SHAPE, **SAME_SIZE, **out),
    "avg-backward": lambda dy, **out: pypool.avg_pool_backward(dy, SHAPE, **SAME_SIZE, **out),
}


@given(strategies.cases(cells=2000), st.sampled_from(strategies.FLOATS))
def test_new_data_of_the_same_layout(case, dtype):
    for seed in (1, 2):
        x = case._replace(seed=seed).array(dtype)
        checks.check_max_pool(x, case.window)
        checks.check_avg_pool(x, case.window)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_out_is_checked_each_time(call):
    x, out = strategies.data(SHAPE, np.float32, "spread"), np.empty(SHAPE, np.float32)
    expected = call(x)
    assert not np.shares_memory(call(x), call(x))
    for _ in range(2):
        assert call(x, out=out) is out

    unaligned = np.zeros(x.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(SHAPE)
    assert_same(call(x, out=unaligned), expected)
    unaligned[...] = x
    assert_same(call(unaligned, out=out), expected)
    for shift in (0, 1, 40):
        memory = np.append(x, np.zeros(shift, np.float32))
        overlapping = memory[shift:].reshape(SHAPE)
        assert_same(call(memory[: x.size].reshape(SHAPE), out=overlapping), expected)

    with pytest.raises(TypeError, match="out has dtype int32"):
        call(x, out=out.view(np.int32))
    with pytest.raises(TypeError, match="MaskedArray"):
        call(np.ma.array(x), out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="out is read-only"):
        call(x, out=out)


def test_the_place_for_the_mask_is_checked_each_time():
    x, y, mask = np.ones(SHAPE, np.float32), np.empty(SHAPE, np.float32), MASK.copy()
    for _ in range(2):
        CALLS["max"](x, return_mask=True, out=(y, mask))
    with pytest.raises(ValueError, match="overlap"):
        CALLS["max"](x, return_mask=True, out=(y, y.view(np.int32)))
    mask.flags.writeable = False
    with pytest.raises(ValueError, match=r"out\[1\] is read-only"):
        CALLS["max"](x, return_mask=True, out=(y, mask))


@pytest.mark.parametrize("function", [pypool.max_pool_backward, pypool.max_unpool])
def test_a_mask_is_checked_each_time(function):
    dy, mask, out = np.ones(SHAPE, np.float32), MASK.copy(), np.empty(SHAPE, np.float32)
    for _ in range(2):
        function(dy, mask, SHAPE, **SAME_SIZE, out=out)
    mask[5, 39], out[...] = 240, 7
    with pytest.raises(ValueError, match=r"mask\[5, 39\] is 240"):
        function(dy, mask, SHAPE, **SAME_SIZE, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("name", "good", "equal"),
    [
        ("kernel", 2, 2.0),
        ("kernel", 1, True),
        ("kernel", np.int64(2), np.float64(2)),
        ("kernel", np.int8(1), np.True_),
        ("kernel", (2, 1), (2, True)),
        ("padding", ((1, 1), 0), ((1, 1.0), 0)),
        ("ceil_mode", 1, 1.0),
        ("divisor", 1, True),
    ],
)
def test_an_equal_value_of_a_wrong_type_is_still_refused(name, good, equal):
    x = np.ones(SHAPE, np.float32)
    for _ in range(2):
        pypool.avg_pool(x, **{"kernel": 2, name: good})
    with pytest.raises(TypeError, match=name):
        pypool.avg_pool(x, **{"kernel": 2, name: equal})


def test_a_changed_list_or_attribute_takes_effect():
    x, kernel = np.ones(SHAPE, np.float32), [2, 2]
    layer = pypool.MaxPool(kernel)
    assert layer(x).shape == layer(x).shape == (3, 20)
    kernel[1] = 4
    assert layer(x).shape == (3, 10)
    layer.stride = 1
    assert layer(x).shape == (5, 37)


@pytest.mark.parametrize("holder", [type("Holder", (), {})(), type("Holder", (), {})])
def test_a_changed_dtype_object_takes_effect(holder):
    x = np.ones(SHAPE, np.float32)
    average, maximum = pypool.AvgPool(2), pypool.MaxPool(2)
    average.dtype = maximum.mask_dtype = holder
    for dtype in ("f4", "f4", "i2", "f8"):
        holder.dtype = np.dtype(dtype)
        assert pypool.avg_pool(x, 2, dtype=holder).dtype == average(x).dtype == dtype
        assert pypool.max_pool(x, 2, return_mask=True, mask_dtype=holder)[1].dtype == dtype
        assert maximum(x, return_mask=True)[1].dtype == dtype


def test_a_changed_array_of_settings_takes_effect():
    x, kernel = np.ones(SHAPE, np.float32), np.array([2, 2])
    assert pypool.max_pool(x, kernel).shape == pypool.max_pool(x, kernel).shape == (3, 20)
    kernel[1] = 4
    assert pypool.max_pool(x, kernel).shape == (3, 10)


@pytest.mark.parametrize(
    "settings",
    [
        lambda: {"kernel": np.int64(2)},
        lambda: {"kernel": [np.int32(2), np.uint8(3)], "axes": range(2)},
        lambda: {"kernel": 1000 + len(SHAPE), "padding": "SAME".lower()},
        lambda: {"kernel": 2, "dtype": np.float32, "divisor": np.float32(3)},
        lambda: {"kernel": 2, "dtype": np.dtype(">f8")},
    ],
)
def test_new_objects_of_the_same_value_are_prepared_once(settings, monkeypatch):
    calls, prepare = [], CpuBackend.prepare
    monkeypatch.setattr(CpuBackend, "prepare", lambda *a: calls.append(1) or prepare(*a))
    _core.forget_prepared()
    for _ in range(3):
        pypool.avg_pool(np.ones(SHAPE, ">f4"), **settings())
    assert len(calls) == 1
