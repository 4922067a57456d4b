"""What only the dialects ask for, and input that the kernels must refuse, against the CPU."""

import checks
import numpy as np
import pytest
from gpu import rig
from strategies import data

import pypool
from pypool._execute.pooling import StoredMask, pool, transfer
from pypool._spec.operations import Average, Blend, Extremum, Missing, Operation, Options
from pypool._spec.plan import Axis, Plan
from pypool._spec.planning import MaskMode
from pypool._spec.windows import sliding

# The first and last windows of an axis hold no cell. No public function plans such windows.
WITH_EMPTY_WINDOWS = {
    "small": Plan((2, 5, 8), (1, 2), (Axis(5, 4, 2, 3, 1, 2, 1), Axis(8, 6, 2, 2, 1, 0, 0))),
    "apart": Plan((3, 70), (1,), (Axis(70, 5, 40, 45, 1, 40, 30),)),
    "overlapping": Plan((2, 90), (1,), (Axis(90, 400, 280, 1, 1, 290, 100),)),
}
plans = pytest.mark.parametrize("plan", WITH_EMPTY_WINDOWS.values(), ids=WITH_EMPTY_WINDOWS)


def assert_as_on_cpu(compute, rtol=0):
    expected = compute("cpu")
    for device in rig.DEVICES:
        for actual, wanted in zip(compute(device), expected, strict=True):
            assert actual.dtype == wanted.dtype
            np.testing.assert_allclose(actual, wanted, rtol, atol=rtol)


@plans
@pytest.mark.parametrize("fill_lowest", [False, True])
def test_windows_without_a_winner(plan, fill_lowest):
    x = data(plan.input_shape, np.float32, "many_nans")
    dy = data(plan.output_shape, np.float32)
    options = Options(
        Operation.EXTREMUM,
        missing=Missing(omit_nan=True),
        extremum=Extremum(fill_lowest=fill_lowest),
    )

    def compute(device):
        y, mask, _ = pool(x, plan, options, device, None, MaskMode.EXPOSED)
        stored = pool(x, plan, options, device, None, MaskMode.STORED)[1]
        assert mask.flat[0] == -1
        checks.assert_same(y.flat[0], np.finfo("f").min if fill_lowest else np.nan, np.float32)
        gradients = [
            transfer("dy", dy, plan, Options(Operation.EXTREMUM_BACKWARD), device, mask=m)
            for m in (mask, stored)
        ]
        picked = transfer("x", x, plan, Options(Operation.UNPOOL_BACKWARD), device, mask=stored)
        return y, mask, stored.array, picked, *gradients

    assert_as_on_cpu(compute)


@plans
@pytest.mark.parametrize("options", [{}, {"count_padding": True}, {"divisor": 4.0}], ids=str)
def test_empty_windows_average_to_zero(plan, options):
    average = Average(**options)
    x, dy = data(plan.input_shape, np.float32), data(plan.output_shape, np.float32)

    def compute(device):
        y = pool(x, plan, Options(Operation.AVERAGE, average=average), device)[0]
        assert y.flat[0] == y.flat[-1] == 0
        return y, transfer(
            "dy", dy, plan, Options(Operation.AVERAGE_BACKWARD, average=average), device
        )

    assert_as_on_cpu(compute, 1e-5)


def test_empty_windows_draw_nothing():
    plan = WITH_EMPTY_WINDOWS["small"]
    x = np.abs(data(plan.input_shape, np.float32))

    def compute(device):
        y, mask, _ = pool(
            x, plan, Options(Operation.STOCHASTIC), device, None, MaskMode.EXPOSED, key=7
        )
        assert (y.flat[0], mask.flat[0]) == (0, -1)
        return y, mask, pool(x, plan, Options(Operation.STOCHASTIC_INFERENCE), device)[0]

    assert_as_on_cpu(compute, 1e-6)


@plans
@pytest.mark.parametrize(
    "operation",
    [Operation.EXTREMUM_BACKWARD, Operation.ALL_TIES_BACKWARD, Operation.AVERAGE_BACKWARD],
)
@pytest.mark.parametrize("keep", [0.0, 0.5])
def test_gradients_scale_and_accumulate(plan, operation, keep):
    x, dy = data(plan.input_shape, np.float32), data(plan.output_shape, np.float32, seed=1)
    y, mask, _ = pool(x, plan, Options(Operation.EXTREMUM), "cpu", None, MaskMode.EXPOSED)
    more = {
        Operation.EXTREMUM_BACKWARD: {"mask": mask},
        Operation.ALL_TIES_BACKWARD: {"x": x, "y": y},
    }.get(operation, {})

    def compute(device):
        out = data(x.shape, np.float32, seed=2) if keep else np.full_like(x, np.nan)
        options = Options(operation, blend=Blend(keep, scale=-3.0))
        transfer("dy", dy, plan, options, device, out, **more)
        assert not np.isnan(out).any()
        return [out]

    assert_as_on_cpu(compute, 1e-5)


@pytest.mark.parametrize("options", [{"p": 3}, {"nan_policy": "omit"}], ids=["lp", "average"])
def test_the_gradient_may_have_another_type_than_the_input(options):
    x = data((2, 9, 8), np.float16, "few_nans" if "nan_policy" in options else "spread")

    def compute(device):
        kind = pypool.LpPool if "p" in options else pypool.AvgPool
        layer = kind((3, 3), 2, **options, device=device)
        return [layer.backward(data(layer(x).shape, np.float64))]

    assert_as_on_cpu(compute, 1e-12)


def assert_refused_as_on_cpu(call):
    with pytest.raises(ValueError) as on_cpu:
        call("cpu")
    for device in rig.DEVICES:
        with pytest.raises(ValueError) as on_gpu:
            call(device)
        assert str(on_gpu.value) == str(on_cpu.value)


BAD_ENTRIES = [
    *(("int32", entry) for entry in (-2, 0, 72, 2**31 - 1)),
    ("int64", 2**32 + 25),
    ("uint64", 2**64 - 1),
    *(("float32", entry) for entry in (25.5, -0.5, np.nan, np.inf, 1e30)),
]


@pytest.mark.parametrize(("dtype", "entry"), BAD_ENTRIES)
def test_a_bad_mask_is_refused_before_anything_is_written(dtype, entry):
    x = data((2, 9, 8), np.float32)
    y, mask = pypool.max_pool(x, (3, 2), return_mask=True, mask_dtype=dtype)
    mask[1, 1, 0] = mask[1, 2, 3] = entry
    out = np.full_like(x, 7)
    assert_refused_as_on_cpu(
        lambda device: pypool.max_pool_backward(y, mask, x.shape, (3, 2), device=device, out=out)
    )
    if entry != 0:  # outside its window, but in the plane
        assert_refused_as_on_cpu(
            lambda device: pypool.max_unpool(y, mask, x.shape, (3, 2), device=device, out=out)
        )
    assert (out == 7).all()


def test_an_altered_stored_mask_cannot_lead_out_of_the_array():
    plan = WITH_EMPTY_WINDOWS["small"]
    x, padding_taps = np.ones(plan.input_shape, np.float32), np.zeros(plan.output_shape, np.uint8)
    padding_taps[:, 1:3, :4] = 200
    for device in rig.DEVICES:
        mask = StoredMask(padding_taps, compact=True)
        assert not transfer(
            "x", x, plan, Options(Operation.UNPOOL_BACKWARD), device, mask=mask
        ).any()


@pytest.mark.parametrize("shape", [(2, 9, 11), (2, 9, 11, 3)], ids=["first", "last"])
@pytest.mark.parametrize("kernel", [3, 7])
def test_any_stored_entry_that_names_no_cell_is_passed_over(kernel, shape):
    plan = sliding(kernel, 1, kernel // 2, axes=(1, 2)).plan(shape)
    entries = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    entries[0] %= kernel**2
    dy, expected = data(shape, np.float32), np.zeros(shape, np.float32)
    for (n, h, w, *channel), entry in np.ndenumerate(entries):
        row, column = h + int(entry) // kernel - kernel // 2, w + int(entry) % kernel - kernel // 2
        if entry < kernel**2 and 0 <= row < shape[1] and 0 <= column < shape[2]:
            expected[(n, row, column, *channel)] += dy[(n, h, w, *channel)]
    for device in rig.DEVICES:
        mask, options = StoredMask(entries, compact=True), Options(Operation.EXTREMUM_BACKWARD)
        checks.assert_same(transfer("dy", dy, plan, options, device, mask=mask), expected)


def test_a_cell_between_dilated_taps_is_not_in_the_window():
    dy, mask = np.ones(3, np.float32), np.array([0, 2, 4], np.int32)
    assert_refused_as_on_cpu(
        lambda device: pypool.max_pool_backward(dy, mask, (5,), 2, 1, dilation=2, device=device)
    )


def test_a_cell_past_a_short_adaptive_window_is_not_in_it():
    def backward(device):
        layer = pypool.AdaptiveMaxPool(3, device=device)
        return layer.backward(layer(np.ones(5, np.float32)), np.array([2, 2, 4], np.int32))

    assert_refused_as_on_cpu(backward)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("cell", [-1, np.nan, np.inf])
def test_stochastic_pooling_names_the_first_bad_cell(training, cell):
    x = np.ones((3, 6, 8), np.float32)
    x[1, 2, 7] = x[1, 3, 0] = x[2, 0, 0] = cell
    for device in rig.DEVICES:
        with pytest.raises(ValueError, match=rf"x\[1, 2, 7\] is {cell}"):
            pypool.stochastic_pool(x, (2, 2), training=training, device=device)
