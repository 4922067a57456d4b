"""Bad parameters and bad data get a status and a message, with no sanitizer's report or leak."""

import re

import numpy as np
import pytest
from embed.relay import Refused, poisoned

VALID = {"input_shape": (4, 6), "kernel": (2, 2)}
NO_KERNEL = {"kernel": (0, 0)}
NO_WINDOWS = {"input_shape": (0, 0), **NO_KERNEL}
MOST = 2**31 - 1
EXPOSED = {"mask": "exposed_mask"}

BAD_FIELDS = [
    ({"struct_size": 0}, "BAD_PARAMETER: struct_size is 0, but pypool_params has 400 bytes"),
    ({"struct_size": 272}, "BAD_PARAMETER: struct_size is 272"),
    ({"operation": 0}, "BAD_PARAMETER: operation must be between 1 and 16, not 0"),
    ({"operation": 17}, "BAD_PARAMETER: operation must be between 1 and 16, not 17"),
    ({"operation": "sum", "divisor": 2}, "divisor is 2, but does not apply"),
    ({"dtype": 0}, "BAD_PARAMETER: dtype must be between 1 and 13, not 0"),
    ({"dtype": 14}, "BAD_PARAMETER: dtype must be"),
    ({"operation": "average", "output_dtype": 14}, "BAD_PARAMETER: output_dtype must be"),
    ({"operation": "average", "output_dtype": "bool"}, "BAD_TYPE: output_dtype must be a number"),
    ({"operation": "average", "count_include_pad": 2}, "BAD_PARAMETER: count_include_pad must"),
    ({"operation": "average", "divisor": np.nan}, "BAD_PARAMETER: divisor must be finite"),
    ({"operation": "lp", "p": 0.5}, "BAD_PARAMETER: p must be at least 1, not 0.5"),
    ({"operation": "lp", "p": np.inf}, "BAD_PARAMETER: p must be finite"),
    ({"dx_keep": np.inf}, "BAD_PARAMETER: dx_keep must be finite"),
    ({"mask": 3}, "BAD_PARAMETER: mask must be"),
    ({"size_rule": 9}, "BAD_PARAMETER: size_rule must be"),
    ({"nan_policy": -1}, "BAD_PARAMETER: nan_policy must be"),
    ({"rank": 0}, "BAD_PARAMETER: rank must be between 1 and 3, not 0"),
    ({"rank": 4}, "BAD_PARAMETER: rank must be between 1 and 3, not 4"),
    ({"outer": -1}, "BAD_PARAMETER: outer must be"),
    ({"inner": -(2**63)}, "BAD_PARAMETER: inner must be"),
    ({"input_shape": (4, 0)}, "BAD_PARAMETER: input_shape[1] must be"),
    ({"kernel": (0, 2)}, f"BAD_PARAMETER: kernel[0] must be between 1 and {MOST}, not 0"),
    ({"kernel": (2, MOST + 1)}, "BAD_PARAMETER: kernel[1] must be"),
    ({"stride": (-1, 1)}, "BAD_PARAMETER: stride[0] must be"),
    ({"dilation": (1, 0)}, "BAD_PARAMETER: dilation[1] must be"),
    ({"pad_before": (-1, 0)}, "BAD_PARAMETER: pad_before[0] must be"),
    ({"pad_after": (0, 2**62)}, "BAD_PARAMETER: pad_after[1] must be"),
    ({"size_rule": "adaptive", **NO_KERNEL}, "BAD_PARAMETER: output_size[0] must be"),
    ({"operation": "eltwise_sum", "inputs": 1, **NO_WINDOWS}, "BAD_PARAMETER: inputs must be"),
    ({"operation": "eltwise_sum", "inputs": 4097, **NO_WINDOWS}, "between 2 and 4096, not 4097"),
    # Fields that would otherwise be ignored.
    ({"rank": 1}, "BAD_PARAMETER: input_shape[1] is 6, but does not apply"),
    ({"size_rule": "global"}, "BAD_PARAMETER: kernel[0] is 2, but does not apply"),
    ({"size_rule": "same", "pad_before": (1, 1)}, "pad_before[0] is 1, but does not apply"),
    ({"size_rule": "caffe", "dilation": (2, 2)}, "dilation[0] is 2, but does not apply"),
    ({"output_size": (2, 2)}, "output_size[0] is 2, but does not apply"),
    ({"output_dtype": "float64"}, "output_dtype is 13, but does not apply"),
    ({"divisor": 4}, "divisor is 4, but does not apply"),
    ({"count_include_pad": 1}, "count_include_pad is 1, but does not apply"),
    ({"p": 3}, "p is 3, but does not apply"),
    ({"inputs": 3}, "inputs is 3, but does not apply"),
    ({"operation": "average", **EXPOSED}, "mask is 2, but does not apply"),
    ({"operation": "max_all_ties", **EXPOSED}, "mask is 2, but does not apply"),
    ({"mask": "compact_mask", "mask_dtype": "int32"}, "mask_dtype is 6, but does not apply"),
    ({"operation": "lp", "nan_policy": "nan_omit"}, "nan_policy is 1, but does not apply"),
    ({"operation": "min", "nan_policy": "nan_legacy"}, "nan_policy is 2, but does not apply"),
    ({"operation": "eltwise_sum"}, "input_shape[0] is 4, but does not apply"),
    ({"operation": "eltwise_sum", "dx_keep": 1, **NO_WINDOWS}, "dx_keep is 1, but does not apply"),
    # Windows.
    (
        {"kernel": (2, 7)},
        "BAD_PARAMETER: axis 1 (length 6, kernel 7, stride 7, dilation 1, padding 0 and 0) "
        "has no output",
    ),
    ({"pad_before": (2, 0)}, "padding 2 and 0) has a window whose every tap falls in the padding"),
    ({"size_rule": "paddle", "pad_after": (1, 0)}, "must have equal padding on both sides"),
    (
        {"size_rule": "caffe", "pad_before": (2, 0), "pad_after": (2, 0)},
        "must have less padding than kernel",
    ),
    # Sizes.
    ({"kernel": (MOST, 2), "dilation": (MOST, 1)}, "TOO_LARGE: axis 0"),
    ({"outer": 2**48}, "TOO_LARGE: the input has more than 2^48 elements"),
    ({"outer": 2**32, "inner": 2**32}, "TOO_LARGE: the input"),
    ({"input_shape": (2**63 - 1, 2**63 - 1)}, "TOO_LARGE: the input"),
    ({"outer": 0, "input_shape": (2**62, 2**62)}, "TOO_LARGE: the input"),
    (
        {"size_rule": "adaptive", "output_size": (MOST, MOST), **NO_KERNEL},
        "TOO_LARGE: the output has more than 2^48 elements",
    ),
    (
        {"size_rule": "adaptive", "output_size": (MOST, 1), "input_shape": (2**40, 1), **NO_KERNEL},
        f"TOO_LARGE: output_size[0] {MOST} times the length {2**40} is above {2**60}",
    ),
    # Mask types.
    ({**EXPOSED, "mask_dtype": "bool"}, "BAD_TYPE: mask_dtype must be a number type"),
    (
        {**EXPOSED, "mask_dtype": "float32", "input_shape": (4097, 4096)},
        "BAD_TYPE: mask_dtype holds indices up to 16777216, but they reach 16781311",
    ),
    ({**EXPOSED, "mask_dtype": "int8", "input_shape": (3, 43)}, "up to 127, but they reach 128"),
    ({**EXPOSED, "mask_dtype": "uint8", "nan_policy": "nan_omit"}, "cannot hold the -1"),
    (
        {**EXPOSED, "mask_dtype": "uint8", "size_rule": "caffe", "stride": (4, 4)},
        "cannot hold the -1",
    ),
]


def refused(message):
    return pytest.raises(Refused, match=re.escape(message))


@pytest.mark.parametrize(("fields", "message"), BAD_FIELDS, ids=[text for _, text in BAD_FIELDS])
def test_bad_fields(planned, fields, message):
    with refused(message):
        planned(**{**VALID, **fields})


def test_sizes_past_32_bits(planned):
    plan = planned(**EXPOSED, outer=3, input_shape=(2**20, 2**20), kernel=(2, 2))
    assert plan.output_shape == (2**19, 2**19)
    assert (plan.output_bytes, plan.mask_bytes) == (3 * 2**40, 3 * 2**41)


@pytest.mark.parametrize("empty", ["outer", "inner"])
def test_an_empty_batch_needs_no_buffers(planned, empty):
    plan = planned(**VALID, **EXPOSED, **{empty: 0})
    assert (plan.output_shape, plan.output_bytes, plan.mask_bytes) == ((2, 3), 0, 0)
    for name in ("forward", "backward", "unpool", "unpool_backward"):
        plan.call(name)
    plan = planned(operation="eltwise_prod", **{empty: 0})
    plan.call("eltwise_forward")
    plan.call("eltwise_backward")


BAD_ENTRIES = [
    *[("int32", entry) for entry in (-2, 24, -(2**31), 2**31 - 1)],
    *[("int64", entry) for entry in (2**32 + 22, -(2**63))],
    *[("uint8", 255), ("uint64", 2**64 - 1)],
    *[("float32", entry) for entry in (22.5, -0.5, np.nan, np.inf, 1e30)],
]


@pytest.mark.parametrize("call", ["backward", "unpool", "unpool_backward"])
@pytest.mark.parametrize(("dtype", "entry"), BAD_ENTRIES)
def test_a_bad_mask_is_refused_before_anything_is_written(planned, call, dtype, entry):
    plan = planned(**VALID, **EXPOSED, mask_dtype=dtype)
    mask = np.array([0, 2, 4, 12, 14, entry], dtype)
    small, large = poisoned(6, np.float32), poisoned(24, np.float32)
    arrays = {
        "backward": (small, mask, None, None, large),
        "unpool": (small, mask, large),
        "unpool_backward": (large, mask, small),
    }
    with refused("BAD_MASK: mask[5] is "):
        plan.call(call, *arrays[call])
    assert set(small.tobytes() + large.tobytes()) == {0xA5}


def test_only_backward_needs_an_entry_to_lie_in_its_window(planned):
    plan, y = planned(**VALID, **EXPOSED), np.ones(6, np.float32)
    mask = np.int32([0, 23, -1, -1, -1, -1])
    with refused("BAD_MASK: mask[1] is 23, which is neither -1 nor the index of a cell in that"):
        plan.backward(y, 24, mask)
    assert np.flatnonzero(plan.unpool(y, mask, 24)).tolist() == [0, 23]


def test_a_compact_mask_may_hold_any_bytes(planned):
    plan = planned(**VALID, mask="compact_mask", size_rule="same", stride=(1, 1))
    for byte in range(256):
        dx = plan.backward(np.ones(24, np.float32), 24, np.full(24, byte, np.uint8))
        assert 0 <= dx.sum() <= 24


@pytest.mark.parametrize("mask", ["compact_mask", "exposed_mask"])
def test_a_bad_elementwise_mask(planned, mask):
    plan = planned(operation="eltwise_max", mask=mask, outer=2)
    with refused("BAD_MASK: mask[1] is 2, which is neither -1 nor the number of an input"):
        plan.eltwise_backward(np.ones(2, "f4"), [None, None], np.array([1, 2], plan.mask_dtype))


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
@pytest.mark.parametrize(("operation", "key"), [("stochastic", 1), ("stochastic_inference", None)])
def test_bad_stochastic_input(planned, value, operation, key):
    x = np.ones(24, np.float32)
    x[9] = value
    with refused(f"BAD_INPUT: x[9] is {value}, but stochastic pooling needs"):
        planned(**VALID, operation=operation).forward(x, key)


def test_a_sum_that_does_not_fit(planned):
    x = np.array([1, 2, 200, 100], np.uint8)
    fields = {"rank": 1, "input_shape": (4,), "kernel": (2,)}
    with refused("BAD_INPUT: the sum y[1] does not fit output_dtype"):
        planned(operation="sum", dtype="uint8", output_dtype="uint8", **fields).forward(x)


def test_bad_coefficients(planned):
    xs = [np.ones(1, np.float32)] * 2
    with refused("BAD_PARAMETER: coeffs[1] must be finite, not inf"):
        planned(operation="eltwise_sum").eltwise_forward(xs, np.array([1, np.inf]))
    with refused("WRONG_PLAN: coeffs apply only to PYPOOL_ELTWISE_SUM"):
        planned(operation="eltwise_prod").eltwise_forward(xs, np.ones(2))
