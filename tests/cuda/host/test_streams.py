"""Which stream a call runs on, its order with the others, and its capture in a CUDA graph."""

import checks
import numpy as np
import oracle
import pytest
from gpu import cupy_stand_in, foreign, rig
from gpu.foreign import Foreign
from gpu.rig import driver
from strategies import data

import pypool
from pypool import paddle
from pypool._backends.cuda import DeviceArray

X = data((2, 8, 12, 16), np.float32, "spread")
Y, MASK = oracle.max_pool(X, {"kernel": 2})


@pytest.fixture
def side():
    with foreign.side_stream() as stream:
        yield stream


def pool_between_two_copies(side, x_names=None, out_names=None):
    """Fill x, pool it and copy the result, all as the stream's owner would, waiting only once."""
    values, final = DeviceArray.from_host(X), DeviceArray.zeros(Y.shape, Y.dtype)
    x, out = Foreign(np.zeros_like(X), stream=x_names), Foreign(np.zeros_like(Y), stream=out_names)
    driver.Context.synchronize()
    foreign.copy_on(side, x.whole, values)
    pypool.max_pool(x, 2, out=out)
    foreign.copy_on(side, final, out.whole)
    side.synchronize()
    return final.get()


def test_work_is_ordered_with_the_stream_of_any_array(side):
    other = driver.Stream(foreign.NON_BLOCKING)
    checks.assert_same(pool_between_two_copies(side, side.handle), Y)
    checks.assert_same(pool_between_two_copies(side, other.handle, side.handle), Y)
    if rig.EMULATED:  # or this test could not fail
        assert not pool_between_two_copies(side).any()


@pytest.mark.emulator
def test_a_call_with_out_only_launches_on_the_callers_stream(side):
    x, out = Foreign(X, stream=side.handle), Foreign(0 * Y, stream=side.handle)
    pypool.release_cuda_memory()
    with rig.count_copies() as moved:
        pypool.max_pool(x, 2, out=out)
    assert (moved.launches, moved.default_launches) == (1, 0)
    assert (moved.events, moved.waits, moved.allocations) == (0, 0, 0)
    side.synchronize()
    checks.assert_same(out.get(), Y)


@pytest.mark.emulator
def test_a_call_that_is_warm_on_the_default_stream_loads_nothing_on_another(side):
    pypool.min_pool(Foreign(X), 4)
    with rig.count_copies() as moved:
        y = pypool.min_pool(Foreign(X, stream=side.handle), 4)
    assert (moved.launches, moved.default_launches, moved.modules) == (1, 0, 0)
    checks.assert_same(y.get(), pypool.min_pool(X, 4))


@pytest.mark.emulator
def test_a_refused_launch_on_a_side_stream_is_an_error(side):
    x = Foreign(X, stream=side.handle)
    rig.controls().launches_to_refuse = 1
    with pytest.raises(RuntimeError, match=r"cuLaunchKernel failed .*LAUNCH_OUT_OF_RESOURCES"):
        pypool.max_pool(x, 2)
    checks.assert_same(pypool.max_pool(x, 2).get(), Y)


def test_a_result_or_a_kept_array_may_outlive_its_stream():
    layer = paddle.PoolProjection(pool_type="max-projection", channels=1, size_x=2, img_size=2)
    with foreign.primary_context():
        stream = driver.Stream(foreign.NON_BLOCKING)
        x = Foreign(np.float32([[1, 4, 2, 3]]), stream=stream.handle)
        y, dx = layer.forward(x), DeviceArray.zeros((1, 4), np.float32)
        x.__cuda_array_interface__["stream"] = None
        del stream
        layer.backward(y, dx)
    assert dx.get().tolist() == [[0, 4, 0, 0]]


def test_a_bad_mask_is_found_on_a_side_stream(side):
    mask = MASK.astype(np.int32)
    mask[1, 2, 3, 4] = 999
    dy, mask = Foreign(Y, stream=side.handle), Foreign(mask, stream=side.handle)
    with pytest.raises(ValueError, match=r"mask\[1, 2, 3, 4\] is 999"):
        pypool.max_pool_backward(dy, mask, X.shape, 2)


@pytest.mark.emulator
def test_results_follow_cupys_stream_and_keep_it_alive():
    with foreign.primary_context(), cupy_stand_in.on_the_emulator() as cupy:
        x = cupy.asarray(X)
        cupy.stream = driver.Stream(foreign.NON_BLOCKING)
        with rig.count_copies() as moved:
            y = pypool.max_pool(pypool.max_pool(x, 1), 2)
        assert (moved.launches, moved.default_launches, moved.events) == (2, 0, 0)
        assert y.__cuda_array_interface__["stream"] == cupy.stream.handle
        cupy.stream = None
        checks.assert_same(pypool.max_pool(y, 1).get(), Y)


@pytest.mark.emulator
def test_memory_is_not_reused_by_another_stream(side):
    with cupy_stand_in.on_the_emulator() as cupy:
        x, out = cupy.asarray(X), cupy.asarray(0 * Y)
        cupy.stream = side
        first = pypool.max_pool(x, 2)
        pypool.max_pool(first, 1, out=out)
        address, first, cupy.stream = first.address, None, None
        assert pypool.max_pool(x, 2).address != address
        cupy.stream = side
        assert pypool.max_pool(x, 2).address == address


def layer_step(make):
    def step(x, y, dx):
        layer = make()
        layer.backward(layer(x, out=y), out=dx)

    return step


def exposed_mask_step(x, y, dx):
    _, mask = pypool.max_pool(x, 3, 1, 1, return_mask=True, out=y)
    pypool.max_pool_backward(y, mask, X.shape, 3, 1, 1, out=dx)


def eltwise_step(op, count):
    def step(x, y, dx):
        layer = pypool.Eltwise(op)
        layer.backward(layer([x] * count, out=y), out=[dx, *[None] * (count - 1)])

    return step


def statistics_step(x, y, dx):
    pypool.median_pool(x, 9, 1, 4, out=y)
    pypool.std_pool(x, 11, 1, 5, pad_mode="reflect", nan_policy="omit", out=dx)


STEPS = {
    "max": layer_step(lambda: pypool.MaxPool(3, 1, 1)),
    "max-with-scratch": layer_step(lambda: pypool.MaxPool(17, 1, 8)),
    "average-with-scratch": layer_step(lambda: pypool.AvgPool(11, 1, 5)),
    "max-wrapped": layer_step(lambda: pypool.MaxPool(3, 1, 1, pad_mode="wrap")),
    "average-with-nodata": layer_step(lambda: pypool.AvgPool(3, 1, 1, nodata=X.flat[0])),
    "statistics": statistics_step,
    "exposed-mask": exposed_mask_step,
    "eltwise-max-of-200": eltwise_step("max", 200),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_step_is_captured_and_replayed_on_new_values(step, side):
    expected = np.empty_like(X), np.empty_like(X)
    step(X, *expected)
    x, y, dx = (Foreign(0 * X, stream=side.handle) for _ in range(3))
    with foreign.captured(side) as replay:
        step(x, y, dx)
    pypool.release_cuda_memory()  # which must spare the graph's scratch
    others = [DeviceArray.from_host(np.full(size, 7, "u1")) for size in (8, X.size, 8 * X.size)]
    x.whole.set(X)
    driver.Context.synchronize()
    assert not y.get().any()
    replay()
    np.testing.assert_allclose([y.get(), dx.get()], expected, 1e-5, 1e-5)
    assert all((other.get() == 7).all() for other in others)


def test_a_pyramid_and_an_area_mean_are_captured(side):
    expected = [*pypool.pyramid(X, op="median"), pypool.area_pool(X, (5, 7))]
    x, *outs = (Foreign(0 * array, stream=side.handle) for array in (X, *expected))
    with foreign.captured(side) as replay:
        pypool.pyramid(x, op="median", out=outs[:-1])
        pypool.area_pool(x, (5, 7), out=outs[-1])
    x.whole.set(X)
    driver.Context.synchronize()
    replay()
    for out, values in zip(outs, expected, strict=True):
        np.testing.assert_allclose(out.get(), values, 1e-5, 1e-5)


def test_a_graph_takes_a_bad_mask_entry_for_none(side):
    mask = MASK.astype(np.int32)
    mask[0, 0, 0, :2] = 2**30, -(2**30)
    y, out = Foreign(Y, stream=side.handle), Foreign(X, stream=side.handle)
    on_device = Foreign(mask)
    with foreign.captured(side) as replay:
        pypool.max_unpool(y, on_device, X.shape, 2, out=out)
    replay()
    mask[0, 0, 0, :2] = -1
    checks.assert_same(out.get(), pypool.max_unpool(Y, mask, X.shape, 2))


def test_what_must_wait_is_refused_and_leaves_the_capture_whole(side):
    x, out = Foreign(abs(X), stream=side.handle), Foreign(0 * Y, stream=side.handle)
    with foreign.captured(side) as replay:
        with pytest.raises(RuntimeError, match="cannot be captured in a CUDA graph"):
            pypool.stochastic_pool(x, 2, out=out)
        pypool.max_pool(x, 2, out=out)
    replay()
    checks.assert_same(out.get(), pypool.max_pool(abs(X), 2))


@pytest.mark.emulator
def test_dropping_a_result_leaves_a_capture_whole(side):
    results = [DeviceArray.from_host(X, 1)]  # that card frees every block at once
    with rig.count_copies() as moved, foreign.captured(side):
        results.clear()
    assert moved.allocations == -1


@pytest.mark.parametrize("fault", [lambda _: driver.mem_alloc(8), lambda side: side.synchronize()])
def test_allocating_or_waiting_does_spoil_a_capture(fault, side):
    """Or the tests above could not fail."""
    with (
        pytest.raises(RuntimeError, match="cuStreamEndCapture"),
        foreign.captured(side),
        pytest.raises(driver.Error),
    ):
        fault(side)


@pytest.mark.emulator
@pytest.mark.parametrize("name", ["sum", "count", "var", "median", "mode"])
@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_a_statistic_neither_waits_nor_leaves_its_stream(name, dtype, side):
    function, values = getattr(pypool, f"{name}_pool"), data(X.shape, np.dtype(dtype), "ties")
    expected = function(values, 2, nodata=0)
    x, out = (Foreign(array, stream=side.handle) for array in (values, np.zeros_like(expected)))
    with rig.count_copies() as moved:
        function(x, 2, nodata=0, out=out)
    assert (moved.waits, moved.default_launches, moved.events) == (0, 0, 0)
    side.synchronize()
    np.testing.assert_allclose(out.get(), expected, 1e-6)


@pytest.mark.emulator
def test_stored_masks_are_never_waited_for():
    x = DeviceArray.from_host(data((1, 1, 260, 260), np.float32, "spread"))
    with rig.count_copies() as moved:
        for layer, inputs in (pypool.GlobalMaxPool(), x), (pypool.Eltwise("max"), [x] * 9):
            layer.backward(layer(inputs))
    assert moved.waits == 0
