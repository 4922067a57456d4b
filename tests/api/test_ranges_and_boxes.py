"""Making Ranges, and what the calls that take ranges or boxes refuse."""

import datetime
import pickle
import re
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pypool
from pypool import Ranges
from pypool._execute import pooling

X = np.arange(6.0)
IMAGES = np.zeros((2, 3, 8, 8), np.float32)
BOX = [[0, 1, 1, 4, 4]]
DAYS = np.array(["2024-01-01", "2024-01-02", "NaT"], "M8[D]")


def bounds_of(ranges):
    return list(zip(ranges.starts.tolist(), ranges.stops.tolist(), strict=True))


@pytest.mark.parametrize("dtype", ["i8", "u8", ">i4", "u2", "f8", "M8[s]", "U8", object])
@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 200_000])
def test_labels_of_any_type(dtype, count):
    labels = np.cumsum(np.random.default_rng(count).random(count) < 0.2)
    offsets = [*np.unique(labels, return_index=True)[1], count]
    assert Ranges.from_labels(labels.astype(dtype)) == Ranges.from_offsets(offsets)
    assert len(Ranges.from_labels(labels.astype(dtype)[::-1])) == len(offsets) - 1


@pytest.mark.parametrize("closed", ["right", "both", "left", "neither"])
@pytest.mark.parametrize("dtype", ["i8", "u8", "f4", "i1"])
@given(st.lists(st.integers(0, 4), max_size=30), st.sampled_from([1, 2.5, 3, 40]))
def test_trailing_windows_by_their_definition(closed, dtype, gaps, span):
    times = np.cumsum(gaps)
    ranges = Ranges.trailing(times.astype(dtype), span, closed=closed)
    for cell, (start, stop) in enumerate(bounds_of(ranges)):
        ages = times[cell] - times[: cell + 1]
        young = ages <= span if closed in ("both", "left") else ages < span
        held = young & ((ages > 0) | (closed in ("right", "both")))
        assert list(range(start, stop)) == np.flatnonzero(held).tolist()


def test_times_at_the_ends_of_their_type():
    times = np.array([-(2**63), 0, 2**63 - 1])
    assert bounds_of(Ranges.trailing(times, 2**63 - 1, closed="both")) == [(0, 1), (1, 2), (1, 3)]


@pytest.mark.parametrize("span", [np.timedelta64(25, "h"), datetime.timedelta(days=1, seconds=1)])
def test_a_span_may_be_finer_than_the_times(span):
    assert bounds_of(Ranges.trailing(DAYS[:2], span)) == [(0, 1), (0, 2)]


def test_ranges_keep_their_own_bounds_and_pickle():
    starts = np.array([0, 2])
    ranges = Ranges(starts, [3, 4])
    starts[0] = 99
    assert bounds_of(ranges) == [(0, 3), (2, 4)]
    assert not ranges.starts.flags.writeable
    layer = pickle.loads(pickle.dumps(pypool.MaxPool(ranges)))
    assert (layer.kernel, hash(layer.kernel)) == (ranges, hash(ranges))
    assert layer(X).tolist() == [2, 3]
    with pytest.raises(ValueError, match="made from 2 labels"):
        pypool.max_pool(X, pickle.loads(pickle.dumps(Ranges.from_labels([1, 2]))))


def test_new_bounds_need_no_new_plan():
    x = np.arange(1234.0)
    pypool.sum_pool(x, Ranges([0, 1], [1, 2]))
    with mock.patch.object(pooling, "plan_job", side_effect=AssertionError):
        assert pypool.sum_pool(x, Ranges([5, 0], [7, 4])).tolist() == [11, 6]


def test_a_layer_goes_back_through_the_ranges_of_its_forward_pass():
    layers = [pypool.AvgPool(Ranges([start], [start + 2])) for start in (0, 3)]
    for layer in layers:
        layer(X)
    assert [np.flatnonzero(layer.backward([1.0])).tolist() for layer in layers] == [[0, 1], [3, 4]]


@pytest.mark.parametrize("name", ["max", "avg", "sum", "std", "median", "mode"])
def test_empty_ranges_an_empty_axis_and_no_ranges(name):
    pool = getattr(pypool, f"{name}_pool")
    assert pool(X, Ranges([2, 6], [2, 6]), fill=-1).tolist() == [-1, -1]
    assert np.isnan(pool(np.ones((0, 2)), Ranges([0], [0]), axes=0)).tolist() == [[True, True]]
    assert pool(X, Ranges([], [])).shape == (0,)


def test_no_boxes():
    for layer in pypool.RoIPool(2), pypool.RoIAlign(2):
        y = layer(IMAGES, [])
        assert y.shape == (0, 3, 2, 2)
        assert np.array_equal(layer.backward(y), IMAGES)


@pytest.mark.parametrize("layer", [pypool.RoIPool((1, 2), 0.5), pypool.RoIAlign(2, 0.5, 3, False)])
def test_a_layer_of_boxes_pickles_only_its_parameters(layer):
    x = np.arange(IMAGES.size, dtype=float).reshape(IMAGES.shape)
    y, copy = layer(x, BOX), pickle.loads(pickle.dumps(layer))
    with pytest.raises(RuntimeError, match="forward"):
        copy.backward(y)
    assert (repr(copy), copy(x, BOX).tolist()) == (repr(layer), y.tolist())


def pool_backward(mask):
    layer = pypool.RoIPool(1, return_mask=True)
    y, _ = layer(IMAGES, BOX)
    return layer.backward(y, np.reshape(mask, y.shape))


TWO = Ranges([0, 1], [2, 3])
REFUSALS = [
    (lambda: Ranges([0, -1], [1, 1]), "range 1 is from -1 to 1"),
    (lambda: Ranges([0, 3], [1, 2]), "range 1 is from 3 to 2"),
    (lambda: Ranges([-(2**63)], [2**63 - 1]), "range 0 is from"),
    (lambda: Ranges([0], [2**62]), "range 0 is from 0 to"),
    (lambda: Ranges([0], [1, 2]), "1 starts, but 2 stops"),
    (lambda: Ranges([0.5], [1]), "starts must be integers"),
    (lambda: Ranges([[0]], [[1]]), "one dimension"),
    (lambda: Ranges.from_offsets([]), "offsets is empty"),
    (lambda: Ranges.from_offsets(np.r_[:200_000, 5]), "range 199999 is from 199999 to 5"),
    (lambda: Ranges.from_labels([1, 1, 2, 1]), "labels[3] is 1, which returns"),
    (lambda: Ranges.from_labels([1, np.nan]), "labels[1] is nan"),
    (lambda: Ranges.from_labels(DAYS), "labels[2] is NaT"),
    (lambda: Ranges.trailing([0, 2, 1], 1), "times[2] is 1, which is before 2"),
    (lambda: Ranges.trailing([np.nan, 2], 1), "times[0] is nan"),
    (lambda: Ranges.trailing(DAYS, np.timedelta64(1, "D")), "times[2] is NaT"),
    (lambda: Ranges.trailing(DAYS[:2], 5), "span must be a timedelta"),
    (lambda: Ranges.trailing(DAYS[:2], np.timedelta64(1, "M")), "no fixed length"),
    (lambda: Ranges.trailing([1], 0), "span must be above 0"),
    (lambda: Ranges.trailing([1], 1, closed="open"), "closed"),
    (lambda: pypool.max_pool(X, Ranges([0, 1], [6, 7])), "range 1 is from 1 to 7, but axis 0 has"),
    (lambda: pypool.max_pool(X, Ranges.trailing([1, 2], 1)), "made from 2 labels or times"),
    (lambda: pypool.max_pool(IMAGES, TWO), "axes"),
    (lambda: pypool.max_pool(X, TWO, 2), "stride is 2, but does not apply to Ranges"),
    (lambda: pypool.max_pool(IMAGES, (TWO, 2), padding=(0, 1)), "write None for their axis"),
    (lambda: pypool.lp_pool(X, TWO), "kernel has Ranges"),
    (lambda: pypool.max_pool([1, 2], Ranges([0, 1], [1, 1])), "fill"),
    (lambda: pypool.roi_pool(IMAGES, [[2, 0, 0, 1, 1]], 2), "one of the 2 images"),
    (lambda: pypool.roi_pool(IMAGES, [*BOX, [0.5, 0, 0, 1, 1]], 2), "boxes[1] is [0.5,"),
    (lambda: pypool.roi_align(IMAGES, [[0, 0, np.nan, 1, 1]], 2), "must be finite"),
    (lambda: pypool.roi_align(IMAGES, [[0, 0, 0, 1e30, 1]], 2), "under 2**29"),
    (lambda: pypool.roi_align(IMAGES, [[0, 0, 1, 1]], 2), "rows of (image, x1, y1, x2, y2)"),
    (lambda: pypool.roi_align(IMAGES[0], BOX, 2), "(N, C, H, W)"),
    (lambda: pypool.roi_align(IMAGES, BOX, 0), "output_size"),
    (lambda: pypool.roi_align(IMAGES, BOX, 2, -1.0), "spatial_scale must be above 0"),
    (lambda: pypool.roi_align(IMAGES, BOX, 2, 1.0, 10**6), "sampling_ratio"),
    (lambda: pypool.roi_align(IMAGES.astype(int), BOX, 2), "floating"),
    (lambda: pool_backward([0, 64, -1]), "mask[0, 1, 0, 0] is 64"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        call()
