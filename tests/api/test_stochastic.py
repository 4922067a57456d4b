"""The statistics and the seeding of stochastic pooling."""

import numpy as np
import pytest
import strategies
from checks import assert_same

import pypool

# Chi-square exceeds these once in a thousand times, by degrees of freedom.
CRITICAL = {3: 16.27, 15: 37.70}
WEIGHTS = np.array([1, 0, 2, 3, 0, 4], np.float32)
SHARES = WEIGHTS / WEIGHTS.sum()


def assert_distributed(picks, shares):
    counts = np.bincount(picks.ravel(), minlength=len(shares))
    assert not counts[shares == 0].any()
    expected = picks.size * shares[shares > 0]
    chi_square = ((counts[shares > 0] - expected) ** 2 / expected).sum()
    assert chi_square < CRITICAL[len(expected) - 1]


def picks_of(x, rng, **window):
    return pypool.stochastic_pool(x, 6, **window, rng=rng, return_mask=True)[1] % 6


def test_cells_are_picked_in_proportion_along_a_row():
    assert_distributed(picks_of(np.tile(WEIGHTS, 50_000), rng=0), SHARES)


@pytest.mark.parametrize("axis", [0, 1])
def test_planes_draw_independently(axis):
    x = np.moveaxis(np.tile(WEIGHTS, (50_000, 1)), 1, axis).copy()
    first, second = picks_of(x, rng=1, axes=axis).reshape(-1, 2).T
    assert_distributed(6 * first + second, np.outer(SHARES, SHARES).ravel())


def test_successive_passes_of_a_layer_draw_independently():
    layer, x = pypool.StochasticPool(6, rng=2), np.tile(WEIGHTS, 50_000)
    first, second = (layer(x, return_mask=True)[1] % 6 for _ in range(2))
    assert_distributed(6 * first + second, np.outer(SHARES, SHARES).ravel())


def test_every_spelling_of_a_seed_draws_the_same():
    x = np.tile(WEIGHTS, 100)
    for rng in (np.random.default_rng(5), np.random.SeedSequence(5), np.random.PCG64(5), [5]):
        assert_same(picks_of(x, rng), picks_of(x, 5))
    assert (picks_of(x, None) != picks_of(x, None)).any()


@pytest.mark.parametrize("order", [(0, 2, 3, 1), (1, 0, 2, 3), (3, 2, 1, 0), (2, 3, 1, 0)])
def test_draws_do_not_depend_on_memory_order(order):
    x = np.abs(strategies.data((3, 4, 12, 18), np.float32))
    assert_same(picks_of(strategies.in_order(x, order), 6), picks_of(x, 6))


def test_a_window_of_zeros():
    x = np.zeros(4, np.float32)
    y, mask = pypool.stochastic_pool(x, 2, padding=1, return_mask=True)
    assert (y.tolist(), mask.tolist()) == ([0, 0, 0], [0, 1, 3])
    assert pypool.stochastic_pool(x, 2, training=False).tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("size", ["max", "tiny"])
def test_extreme_values_keep_their_odds(dtype, size):
    unit = np.finfo(dtype).max / 4 if size == "max" else np.finfo(dtype).tiny
    x = np.tile(WEIGHTS, 100).astype(dtype)
    assert_same(picks_of(x * unit, 7), picks_of(x, 7))
    y = pypool.stochastic_pool(x * unit, 6, training=False)
    np.testing.assert_allclose(y / unit, 3, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("value", "dtype"), [(-1, "f4"), (np.nan, "f4"), (np.inf, "f8"), (-1, "f2"), (-1, "i1")]
)
def test_negative_and_non_finite_cells_are_refused(training, value, dtype):
    x = np.ones((400, 600), dtype)
    x[301, 17] = value
    with pytest.raises(ValueError, match=rf"x\[301, 17\] is {value}"):
        pypool.stochastic_pool(x, 2, training=training)
