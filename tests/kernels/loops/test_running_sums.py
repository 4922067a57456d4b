"""Running sums are exact at the limits of their types, and across the seams between tiles."""

import numpy as np
import pytest

import pypool
from pypool import _core


def box_sums(x, sides):
    """The sums of windows along the leading axes, from prefix sums in 64 bits."""
    sums = x.astype(np.int64)
    for axis, side in enumerate(sides):
        prefixes = np.moveaxis(np.cumsum(sums, axis), axis, 0)
        sums = prefixes[side - 1 :].copy()
        sums[1:] -= prefixes[:-side]
        sums = np.moveaxis(sums, 0, axis)
    return sums


def noise(shape, dtype, spread):
    """Cells at the top of the type's range, or for signed types at the bottom."""
    limits = np.iinfo(dtype)
    steps = np.random.default_rng(0).integers(0, min(spread, limits.max), shape, endpoint=True)
    return (limits.min + steps if limits.min else limits.max - steps).astype(dtype)


@pytest.mark.parametrize("spread", [1, 2**32])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4"])
@pytest.mark.parametrize(
    ("shape", "sides"),
    [
        ((300, 4500), (14, 14)),
        ((260, 1500, 3), (100, 102)),
        ((400, 400), (180, 182)),
        ((40, 90, 300), (12, 10, 14)),
    ],
)
def test_means_round_half_up(shape, sides, dtype, spread):
    """With a spread of 1, many means lie at a half or right beside one."""
    x, taps = noise(shape, dtype, spread), np.prod(sides)
    means = pypool.avg_pool(x, sides, 1, axes=tuple(range(len(sides))), dtype=dtype)
    np.testing.assert_array_equal(means, (2 * box_sums(x, sides) + taps) // (2 * taps))


@pytest.mark.parametrize("dtype", ["u2", "i2"])
@pytest.mark.parametrize("side", [5, 37, 39, 300])
def test_a_small_variance_of_large_cells_loses_no_digits(side, dtype):
    x, taps = noise((420, 700), dtype, 2), side * side
    small = x - x.min()
    spread = taps * box_sums(small * small, (side, side)) - box_sums(small, (side, side)) ** 2
    # The baseline instruction set has no such loop, and keeps only the manual's bound.
    is_exact = pypool.explain(pypool.var_pool, x, side, 1).loop == "running_sums"
    assert is_exact or _core.instruction_set() == "baseline"
    bound = 1e-14 if is_exact else 1e-15 * 2**16 / x.std()
    np.testing.assert_allclose(pypool.var_pool(x, side, 1), spread / taps**2, rtol=bound)


@pytest.mark.parametrize("taps", [2, 9, 257])
def test_sums_of_bytes_fill_16_bits(taps):
    x = np.full((3, 700), 255, np.uint8)
    x[1, ::7] = 0
    sums = pypool.sum_pool(x.T, taps, 1, axes=0, dtype=np.uint16)
    np.testing.assert_array_equal(sums, box_sums(x.T, (taps,)))
