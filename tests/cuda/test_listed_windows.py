"""Ranges, RoI pooling and RoIAlign on a card."""

import boxes
import numpy as np
import pytest
from gpu import rig
from hypothesis import Phase, given, settings
from listed_windows import with_ranges
from shaped_windows import with_cell_weights, with_tap_weights
from statistic_checks import LAYERS, NAMES, check_gradient, check_statistic, problems
from strategies import ALL_FILLS, FLOATS, cases

import pypool
from pypool._backends.cuda import DeviceArray

NO_SHRINKING = settings(phases=[Phase.generate])
SMALL = cases(fills=ALL_FILLS, cells=300, widest=9)
SUMS = problems(["avg", "sum"], SMALL, FLOATS)
WEIGHTED = with_tap_weights(SUMS) | with_cell_weights(SUMS)


def check_on_a_card(check, problem):
    name, x, window, options = problem.arguments()
    check(name, x, window, {**options, "device": "cuda"})


@NO_SHRINKING
@given(with_ranges(problems(NAMES, SMALL) | WEIGHTED, 4000, 300))
def test_statistics(problem):
    check_on_a_card(check_statistic, problem)


@NO_SHRINKING
@given(with_ranges(problems(list(LAYERS), SMALL, FLOATS) | WEIGHTED, 4000, 300))
def test_gradients(problem):
    check_on_a_card(check_gradient, problem)


def test_each_call_on_a_device_array_brings_its_own_bounds():
    x = DeviceArray.from_host(np.arange(40.0))
    for stop in 2, 40, 0, 7:
        ranges = pypool.Ranges([0, 1], [stop, 4])
        assert pypool.median_pool(x, ranges, fill=-0.5).get().tolist() == [(stop - 1) / 2, 2]


def test_empty_ranges():
    empty = pypool.Ranges([0], [0])
    assert pypool.max_pool(np.ones(0), empty, fill=3, device="cuda").tolist() == [3]
    with pytest.raises(ValueError, match="fill"):
        pypool.max_pool(np.ones(2, "i4"), empty, device="cuda")


def test_a_quantile_of_too_many_cells_is_refused():
    with pytest.raises(NotImplementedError, match="the limit is 65536"):
        pypool.median_pool(np.ones(70_000), pypool.Ranges([0], [70_000]), device="cuda")


@pytest.mark.parametrize("seed", range(15)[rig.SAMPLE])
def test_boxes(seed):
    dtype, count = FLOATS[seed % len(FLOATS)], 0 if seed == 7 else 6
    boxes.check_roi_pool(boxes.head_of(seed, dtype, 3, count, "few_nans", seed % 2), "cuda")
    boxes.check_roi_align(boxes.head_of(seed, dtype, 3, count, "spread", seed % 2), "cuda")


def test_many_boxes_and_channels():
    """The bins outnumber a block's threads, and the last group of channels is not full."""
    head = boxes.head_of(3, np.dtype("f4"), 19, 150)
    boxes.check_roi_pool(head, "cuda")
    boxes.check_roi_align(head, "cuda")


def test_boxes_and_masks_on_the_card_are_checked():
    x, layer = DeviceArray.from_host(np.ones((1, 2, 3, 3))), pypool.RoIPool(1, return_mask=True)
    with pytest.raises(ValueError, match="one of the 1 images"):
        layer(x, DeviceArray.from_host(np.ones((1, 5))))
    y, mask = layer(x, DeviceArray.from_host(np.zeros((1, 5))))
    assert layer.backward(y, mask).get().sum() == 2
    mask.set(np.int32([0, 9]).reshape(mask.shape))
    with pytest.raises(ValueError, match=r"mask\[0, 1, 0, 0\] is 9"):
        layer.backward(y, mask)


def test_several_quantiles():
    x = np.random.default_rng(0).random((9, 12))
    expected = pypool.quantile_pool(x, 3, q=[0.1, 0.8])
    on_card = pypool.quantile_pool(DeviceArray.from_host(x), 3, q=[0.1, 0.8])
    np.testing.assert_allclose(on_card.get(), expected)
    np.testing.assert_allclose(pypool.quantile_pool(x, 3, q=[0.1, 0.8], device="cuda"), expected)
