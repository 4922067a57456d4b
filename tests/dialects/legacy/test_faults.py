"""Faults of Caffe, Dragon and Paddle that pypool must not have."""

import numpy as np
import pytest
from gpu import rig
from legacy import naive
from legacy.running import (
    backward,
    blob,
    contents,
    flat,
    forward,
    placed,
    row,
    small_integers,
    taken,
)

import pypool
from pypool import caffe
from pypool.caffe import Blob, EltwiseLayer, PoolingLayer
from pypool.paddle import PoolProjection

LOWEST = float(np.finfo(np.float32).min)


def test_the_average_gradient_is_not_shifted(mode):
    layer, bottom = (
        PoolingLayer(method="AVG", kernel_size=2, stride=2),
        [blob(np.ones((1, 1, 2, 4)))],
    )
    assert flat(backward(layer, bottom, forward(layer, bottom))[0]) == [0.25] * 8


def test_overlapping_windows_add_also_on_a_grid_smaller_than_the_work(mode):
    x, dy = small_integers(0, (3, 20, 6, 6)), small_integers(1, (3, 20, 4, 4))
    _, _, dx = naive.maximum(x, dy, ((3, 3), (1, 1), (0, 0)))
    layer, bottom = PoolingLayer(kernel_size=3), [blob(x)]
    np.testing.assert_array_equal(backward(layer, bottom, forward(layer, bottom), dy)[0], dx)
    # The layer runs on the default card. The emulator's other card has grids of one block.
    for device in rig.DEVICES if mode == "gpu" else ():
        same_kernels = pypool.MaxPool(3, 1, nan_policy="omit", device=device)
        same_kernels(x)
        np.testing.assert_array_equal(same_kernels.backward(dy), dx)


@pytest.mark.parametrize("tops", [1, 2])
def test_a_window_without_a_winner_sends_no_gradient(mode, tops):
    layer = PoolingLayer(kernel_size=1, stride=3)
    bottom = [blob([[[[1, 2, 3, 4, 5]], [[np.nan, 2, 3, 4, 5]]]])]
    top = forward(layer, bottom, tops)
    assert flat(top[0].data) == [1, 4, LOWEST, LOWEST, 4, LOWEST]
    if tops == 2:
        assert flat(top[1].data) == [0, 3, -1, -1, 3, -1]
    assert flat(backward(layer, bottom, top)[0]) == [1, 0, 0, 1, 0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize("masks", [[], [np.int32]])
def test_an_index_that_float32_cannot_hold_is_exact(mode, masks):
    index = 2**24 + 1
    layer, bottom = PoolingLayer(kernel_size=2, stride=2**23), [Blob(1, 1, 1, index + 1)]
    top = [Blob(), *(Blob(dtype=dtype) for dtype in masks)]
    bottom[0].data[..., index] = 1
    layer.setup(bottom, top)
    layer.forward(bottom, top)
    assert [flat(mask.data) for mask in top[1:]] == [[0, 2**23, index]] * len(masks)
    assert np.flatnonzero(backward(layer, bottom, top)[0]).tolist() == [0, 2**23, index]


def test_a_float_top_that_cannot_hold_the_indices_is_refused():
    layer, top = PoolingLayer(kernel_size=1), [blob([1]), blob([2])]
    before = contents(top)
    with pytest.raises(ValueError, match=r"top\[1\] cannot be the mask.*16777216"):
        layer.setup([Blob(1, 1, 1, 2**24 + 2)], top)
    assert contents(top) == before
    layer.setup([Blob(1, 1, 1, 2**24 + 1)], top)
    assert top[1].width == 2**24 + 1


@pytest.mark.parametrize(
    ("dtype", "low"), [(np.float32, -np.inf), (np.float64, -np.inf), (np.float64, -1e300)]
)
def test_very_low_values_come_out_as_they_are(mode, dtype, low):
    layer, values = PoolingLayer(kernel_size=2, stride=2), [low, low, np.nan, low]
    top = forward(layer, [row(values, dtype)], tops=2)
    assert (flat(top[0].data), flat(top[1].data)) == ([low, low], [0, 3])
    pool = PoolProjection(pool_type="max-projection", channels=1, size_x=2, stride=2, img_size=4)
    assert flat(taken(pool.forward(placed(mode, np.array([values], dtype)), 1))) == [low, low]


def test_an_empty_average_is_zero_and_sends_no_gradient(mode):
    layer, bottom = PoolingLayer(pool="AVE", kernel_size=1, stride=3), [row([1, 2, 3, 4, 5])]
    top = forward(layer, bottom)
    assert flat(top[0].data) == [1, 4, 0]
    assert flat(backward(layer, bottom, top, [1, 1, np.inf])[0]) == [1, 0, 0, 1, 0]


@pytest.mark.parametrize("place", [0, 1])
def test_a_sum_in_place_keeps_its_input(mode, place):
    bottom = [blob([5]), blob([1])]
    EltwiseLayer().forward(bottom, [bottom[place]])
    assert flat(bottom[place].data) == [6]


def test_eltwise_max_propagates_nan_from_any_position(mode):
    bottom = [blob(values) for values in np.where(np.eye(3), np.nan, 1)]
    layer = EltwiseLayer(operation="MAX")
    top = forward(layer, bottom)
    assert np.isnan(top[0].data).all()
    np.testing.assert_array_equal(backward(layer, bottom, top), np.eye(3))


def test_eltwise_max_breaks_ties_as_caffes_cpu_does(mode):
    bottom = [blob([1, 1, 1, 0]), blob([1, 1, 0, 1]), blob([1, 0, 1, 1])]
    layer = EltwiseLayer(operation="MAX")
    diffs = backward(layer, bottom, forward(layer, bottom))
    assert [flat(diff) for diff in diffs] == [[0, 0, 1, 0], [1, 1, 0, 1], [0, 0, 0, 0]]


def test_stochastic_pooling_runs_alike_on_both_devices(mode):
    x = np.random.default_rng(0).random((2, 3, 6, 6))

    def run():
        layer, bottom = PoolingLayer(pool="STOCHASTIC", kernel_size=2, stride=2, seed=1), [blob(x)]
        top = forward(layer, bottom)
        (dx,) = backward(layer, bottom, top)
        assert sorted(flat(top[0].data)) == sorted(flat(bottom[0].data[dx == 1]))
        return flat(dx)

    in_this_mode = run()
    caffe.set_mode_cpu()
    assert run() == in_this_mode
