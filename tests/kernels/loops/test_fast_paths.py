"""Each shortcut of the kernels, at every value where it could go wrong."""

import checks
import numpy as np
import pytest
import strategies

import pypool


@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding"),
    [
        ((3, 9), 1, 1, 0),
        ((3, 1), (2, 1), 1, 0),
        ((1, 1), (2, 1), 1, (1, 0)),
        ((3, 3, 8), 2, 2, 1),
        ((5, 19), 3, 2, 1),
        ((6, 9), 5, 1, 2),
        ((4, 36), 4, 4, 0),
        ((2, 40), (1, 15), 1, "same"),
    ],
)
def test_a_single_nan_is_seen_in_any_cell(shape, kernel, stride, padding, nan_policy):
    window = {"kernel": kernel, "stride": stride, "padding": padding, "axes": (0, 1)}
    for cell in np.ndindex(shape):
        x = strategies.data(shape, np.float32)
        x[cell] = np.nan
        checks.check_max_pool(x, window, nan_policy=nan_policy)


@pytest.mark.parametrize("minimum", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("channels", [1, 96])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 1), (1, 2), (2, 2), (3, 4)])
def test_a_nan_alone_in_its_window_is_omitted(kernel, stride, channels, dtype, minimum):
    """No comparison meets it. It lies far from the array's ends, whose rows take care anyway."""
    x = strategies.data((9, 5, 37, channels), dtype)
    x[4, -1, -1, 0] = np.nan
    window = {"kernel": kernel, "stride": stride, "ceil_mode": True, "axes": (1, 2)}
    checks.check_max_pool(x, window, minimum=minimum, nan_policy="omit")


@pytest.mark.parametrize("kernel", [2, 3, 4, 5, 7])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("fill", ["ties", "zeros"])
def test_ties_between_rows_keep_their_first_winner(kernel, stride, fill):
    """The rows near an array's ends take the careful forms, so this has many tiles between."""
    x = strategies.data((60, 21, 19), np.float32, fill)
    window = {"kernel": kernel, "stride": stride, "padding": kernel // 2, "axes": (1, 2)}
    checks.check_max_pool(x, window)


def test_infinities_of_both_signs_are_no_nan():
    x = np.zeros((30, 40, 41), np.float32)
    x[15, 20, 10:12] = np.inf, -np.inf
    checks.check_max_pool(x, {"kernel": 3, "stride": 1, "padding": 1, "axes": (1, 2)})


@pytest.mark.parametrize("height", range(1, 12))
def test_every_sum_of_bytes_rounds_half_up(height):
    for width in range(1, 130 // height + 1):
        cells = height * width
        sums = np.arange(255 * cells + 1)
        # Only the sums on either side of a half can round the wrong way.
        sums = sums[np.isin(sums % cells, [(cells - 1) // 2, (cells + 1) // 2 % cells])]
        windows = (sums[:, None] + np.arange(cells)) // cells
        x = windows.T.reshape(height, width, -1).astype(np.uint8, order="C")
        # Two windows in a row, or else the axes would merge into one.
        y = pypool.avg_pool(np.hstack([x, x]), (height, width), axes=(0, 1), dtype=np.uint8)
        assert (y == (2 * sums + cells) // (2 * cells)).all(), width


@pytest.mark.parametrize("channels", range(1, 10))
@pytest.mark.parametrize("stride", range(2, 8))
def test_strided_averages_of_pictures(channels, stride):
    for kernel, padding, width in [(stride, 0, 67), (2, 0, 9), (3, 1, 50), (5, 2, 41)]:
        x = strategies.data((7, width, channels), np.uint8, "spread")
        window = {"kernel": kernel, "stride": stride, "padding": padding, "axes": (0, 1)}
        checks.check_avg_pool(x, window, dtype=np.uint8)


@pytest.mark.parametrize("shape", [(2047, 1023), (299_593, 7), (6, 349_525), (2049, 1025)])
def test_masks_are_checked_exactly_on_planes_near_2_to_the_21(shape):
    """Smaller planes are checked in float32. Winners in a row's end cells are the closest calls."""
    window = {"kernel": (1, shape[1]), "axes": (0, 1)}
    dy = np.ones((shape[0], 1), np.float32)
    for column, beyond in [(0, -1), (shape[1] - 1, 1)]:
        mask = (np.arange(shape[0], dtype=np.int32) * shape[1] + column)[:, None]
        assert pypool.max_pool_backward(dy, mask, shape, **window)[:, column].all()
        mask[-2] += beyond
        with pytest.raises(ValueError, match=rf"mask\[{shape[0] - 2}, 0\]"):
            pypool.max_pool_backward(dy, mask, shape, **window)
