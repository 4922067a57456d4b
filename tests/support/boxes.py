"""A naive oracle for RoI pooling and RoIAlign, sample by sample, and checks against it."""

import math
from typing import NamedTuple

import numpy as np
from checks import STORE_ERROR, assert_same, poisoned
from hypothesis import strategies as st
from strategies import FLOATS, data

import pypool


class Head(NamedTuple):
    x: np.ndarray
    boxes: np.ndarray
    size: tuple
    scale: float
    samples: int
    aligned: bool


def random_boxes(rng, shape, count):
    """Some lie partly or wholly outside the image, and some have no size or a negative one."""
    lengths = np.array(shape[:1:-1])
    corners = rng.uniform(-0.3, 1.2, (count, 2)) * lengths
    sides = rng.uniform(0, lengths, (count, 2)) * rng.choice([1, 1, 1, 0.1, 0, -0.3], (count, 1))
    rows = np.column_stack([rng.integers(shape[0], size=count), corners, corners + sides])
    is_whole = rng.random((count, 1)) < 0.3
    return np.where(is_whole, np.round(2 * rows) / 2, rows).astype(np.float32)


def head_of(seed, dtype, channels, count, fill="spread", last=False):
    rng = np.random.default_rng(seed)
    shape = (int(rng.integers(1, 4)), channels, *rng.integers(1, 20, 2).tolist())
    x, scale = data(shape, dtype, fill, seed), float(rng.choice([1, 0.5, 0.3]))
    if last:
        x = np.moveaxis(np.moveaxis(x, 1, 3).copy(), 3, 1)
    boxes = random_boxes(rng, shape, count) / np.float32([1, *[scale] * 4])
    size = tuple(rng.integers(1, 6, 2).tolist())
    return Head(x, boxes, size, scale, int(rng.choice([-1, 0, 1, 2, 3])), bool(rng.integers(2)))


def heads(fills=("spread", "ties")):
    return st.builds(
        head_of,
        st.integers(0, 2**16),
        st.sampled_from(FLOATS),
        st.sampled_from([1, 3, 16, 37, 70]),
        st.sampled_from([0, 1, 4, 13]),
        st.sampled_from(fills),
        st.booleans(),
    )


def _real(head):
    """The type in which the frameworks compute coordinates."""
    return np.float64 if head.x.dtype == np.float64 else np.float32


def _cells_of_bins(real, first, last, bins, length):
    first, last = (int(math.copysign(math.floor(abs(float(v)) + 0.5), v)) for v in (first, last))
    step = real(max(last - first + 1, 1)) / real(bins)
    ends = [(math.floor(real(n) * step), math.ceil(real(n + 1) * step)) for n in range(bins)]
    return [np.arange(max(first + low, 0), min(first + high, length)) for low, high in ends]


def roi_pool(head):
    """The maxima and their mask."""
    x, real = head.x.astype(np.float64), _real(head)
    y = np.zeros((len(head.boxes), x.shape[1], *head.size))
    mask = np.full(y.shape, -1)
    for number, (image, *corners) in enumerate(head.boxes):
        x1, y1, x2, y2 = (real(corner) * real(head.scale) for corner in corners)
        for i, rows in enumerate(_cells_of_bins(real, y1, y2, head.size[0], x.shape[2])):
            for j, columns in enumerate(_cells_of_bins(real, x1, x2, head.size[1], x.shape[3])):
                if len(indices := (rows[:, None] * x.shape[3] + columns).ravel()):
                    cells = x[int(image)].reshape(x.shape[1], -1)[:, indices]
                    winners = cells.argmax(1)
                    y[number, :, i, j] = cells[np.arange(len(cells)), winners]
                    mask[number, :, i, j] = indices[winners]
    return y, mask


def _weights_of_bins(head, first, last, bins, length):
    """A matrix with a row for each bin, and a column for each cell."""
    real = _real(head)
    first, last = (real(v) * real(head.scale) - real(head.aligned / 2) for v in (first, last))
    step = (last - first if head.aligned else max(last - first, real(1))) / real(bins)
    count = head.samples if head.samples > 0 else math.ceil(step)
    weights = np.zeros((bins, length))
    for number, sample in np.ndindex(bins, max(count, 0)):
        place = first + real(number) * step + real(sample + 0.5) * step / real(count)
        if -1 <= place <= length:
            place = min(max(float(place), 0), length - 1)
            weights[number, math.floor(place)] += (1 - place % 1) / count
            weights[number, math.ceil(place)] += place % 1 / count
    return weights


def _each_box(head):
    for image, x1, y1, x2, y2 in head.boxes:
        rows = _weights_of_bins(head, y1, y2, head.size[0], head.x.shape[2])
        yield int(image), rows, _weights_of_bins(head, x1, x2, head.size[1], head.x.shape[3])


def roi_align(head):
    x = head.x.astype(np.float64)
    y = [rows @ x[image] @ columns.T for image, rows, columns in _each_box(head)]
    return np.reshape(y, (len(head.boxes), x.shape[1], *head.size))


def roi_align_gradient(head, dy):
    dx = np.zeros(head.x.shape)
    for own, (image, rows, columns) in zip(dy.astype(np.float64), _each_box(head), strict=True):
        dx[image] += rows.T @ own @ columns
    return dx


def roi_pool_gradient(head, dy, mask):
    dx = np.zeros((*head.x.shape[:2], math.prod(head.x.shape[2:]) + 1))  # the last takes the -1
    images = head.boxes[:, 0].astype(int)[:, None, None, None]
    np.add.at(dx, (images, np.arange(dx.shape[1])[:, None, None], mask), dy.astype(np.float64))
    return dx[..., :-1].reshape(head.x.shape)


def assert_near(actual, expected, sizes):
    """`sizes` are the results that the absolute values would give."""
    error = (1e-13 if actual.dtype == np.float64 else 2e-6) + STORE_ERROR[actual.dtype.name]
    assert actual.shape == expected.shape
    assert (abs(actual.astype(np.float64) - expected) <= error * sizes + 1e-7).all()


def check_roi_pool(head, device=None, placed=lambda array: array):
    x, (expected, expected_mask) = placed(head.x), roi_pool(head)
    arguments = x, head.boxes, head.size, head.scale
    y, mask = pypool.roi_pool(*arguments, return_mask=True, device=device)
    assert_same(y, expected.astype(x.dtype.newbyteorder("=")))
    assert_same(mask, expected_mask, np.int32)
    assert_same(pypool.roi_pool(*arguments, device=device, out=poisoned(y.shape, y.dtype)), y)
    layer, dy = pypool.RoIPool(*arguments[2:], device=device), data(y.shape, y.dtype, "spread")
    assert_same(layer(x, head.boxes), y)
    expected_dx = roi_pool_gradient(head, dy, mask)
    assert_near(layer.backward(placed(dy)), expected_dx, roi_pool_gradient(head, abs(dy), mask))


def check_roi_align(head, device=None, placed=lambda array: array):
    y = pypool.roi_align(placed(head.x), *head[1:], device=device)
    assert_near(y, roi_align(head), roi_align(head._replace(x=abs(head.x))))
    layer, dy = pypool.RoIAlign(*head[2:], device=device), data(y.shape, y.dtype, "spread")
    assert_same(layer(head.x, head.boxes), y)
    dx = layer.backward(placed(dy), out=poisoned(head.x.shape, y.dtype))
    assert_near(dx, roi_align_gradient(head, dy), roi_align_gradient(head, abs(dy)))
