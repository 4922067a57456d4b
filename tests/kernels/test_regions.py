"""RoI pooling and RoIAlign against the oracle."""

import numpy as np
import pytest
from boxes import check_roi_align, check_roi_pool, heads, random_boxes
from checks import assert_same
from guard_pages import as_views
from hypothesis import given
from strategies import FILLS, SEEDS, data

import pypool


@given(heads(FILLS))
def test_roi_pool(head):
    check_roi_pool(head)


@given(heads())
def test_roi_align(head):
    check_roi_align(head)


@given(heads(), SEEDS)
def test_views(head, seed):
    if len(head.boxes):
        check_roi_pool(head, placed=as_views(seed))
        check_roi_align(head, placed=as_views(seed))


@pytest.mark.parametrize("kind", [pypool.RoIPool, pypool.RoIAlign])
def test_the_bits_do_not_depend_on_the_threads(kind, set_threads):
    x = data((2, 150, 40, 50), np.float32, "normal")
    boxes, results = random_boxes(np.random.default_rng(0), x.shape, 300), []
    for threads in (1, 2, 7):
        set_threads(threads)
        layer = kind(7)
        y = layer(x, boxes)
        results.append((y, layer.backward(y)))
    for y, dx in results[1:]:
        assert_same(y, results[0][0])
        assert_same(dx, results[0][1])


def test_a_nan_affects_only_the_bins_that_read_it():
    x = np.ones((1, 20, 8, 8))
    x[0, 3, 0, 0] = np.nan
    boxes = [[0, 0, 0, 7, 7], [0, 4, 4, 7, 7]]
    for y in pypool.roi_pool(x, boxes, 2), pypool.roi_align(x, boxes, 2):
        assert np.argwhere(np.isnan(y)).tolist() == [[0, 3, 0, 0]]


def test_a_huge_box_takes_no_longer_than_the_image():
    x, box = np.ones((1, 1, 4, 4)), [[0, -(2.0**28), -(2.0**28), 2.0**28, 2.0**28]]
    assert pypool.roi_pool(x, box, 1).item() == 1
    assert pypool.roi_align(x, box, 1).item() == pytest.approx(25 / 2.0**58)
