"""Every pair of element types gives the oracle's result, over the whole range of each."""

import ml_dtypes
import numpy as np
import oracle
import pytest
from guard_pages import guarded_like

import pypool

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
HALVES = ["f2", ml_dtypes.bfloat16]
# Each layout of the direct loop, with and without edges, and then the other loops.
PROBLEMS = [
    ((6, 146), {"kernel": 2}),
    ((7, 147), {"kernel": 3, "stride": 2, "padding": 1}),
    ((5, 150), {"kernel": (2, 5), "stride": 2, "dilation": (1, 3)}),
    ((8, 272), {"kernel": 4}),
    ((9, 275), {"kernel": 4, "padding": 2, "ceil_mode": True}),
    ((4, 4, 70), {"kernel": (2, 2, 2)}),
    ((5, 75), {"kernel": 3, "stride": 1, "padding": 1}),
    ((4, 46, 3), {"kernel": 2, "axes": (0, 1)}),
    ((4, 6, 37), {"kernel": 2, "axes": (0, 1)}),
    ((17, 30), {"kernel": 15, "stride": 1, "padding": 2}),
    ((11, 17, 17), {"kernel": (17, 17)}),
]


def over_whole_range(shape, dtype, side):
    """Half the cells are at an end of it. A bool is any byte, as a view of other data may be."""
    rng = np.random.default_rng(0)
    stored = np.dtype("u1" if dtype == "?" else dtype)
    ends = np.array([np.iinfo(stored).min, np.iinfo(stored).max], stored)
    x = guarded_like(np.empty(shape, stored), side)
    x[...] = rng.integers(*ends, shape, stored, endpoint=True)
    np.copyto(x, rng.choice(ends, shape), where=rng.random(shape) < 0.5)
    return x.view(dtype)


def problems(dtype):
    for number, (shape, window) in enumerate(PROBLEMS):
        x = over_whole_range(shape, dtype, ["end", "start"][number % 2])
        yield x, (x.view("u1") != 0).view("u1") if dtype == "?" else x, window


def rounded_once(means, dtype):
    """ml_dtypes would round by way of float32."""
    fractions, exponents = np.frexp(means)
    digits = ml_dtypes.finfo(dtype).nmant + 1
    with np.errstate(over="ignore"):
        return np.ldexp(np.rint(np.ldexp(fractions, digits)), exponents - digits).astype(dtype)


@pytest.mark.parametrize("to", INTEGERS)
@pytest.mark.parametrize("dtype", ["?", *INTEGERS])
def test_integer_means_are_exact(dtype, to):
    for x, values, window in problems(dtype):
        wanted = oracle.avg_pool(values, window, dtype=to)
        np.testing.assert_array_equal(pypool.avg_pool(x, **window, dtype=to), wanted, str(window))


@pytest.mark.parametrize("to", [*HALVES, "f4", "f8"])
@pytest.mark.parametrize("dtype", ["?", *INTEGERS[:6]])
def test_floating_means_of_integers_are_rounded_once(dtype, to):
    for x, values, window in problems(dtype):
        wanted = rounded_once(oracle.avg_pool(values, window), to)
        np.testing.assert_array_equal(pypool.avg_pool(x, **window, dtype=to), wanted, str(window))


@pytest.mark.parametrize("to", INTEGERS)
@pytest.mark.parametrize("dtype", ["?", *INTEGERS])
def test_integer_sums_are_exact_or_refused(dtype, to):
    for x, values, window in problems(dtype):
        wanted = oracle.exact_sum_pool(values, window)
        if np.iinfo(to).min <= wanted.min() and wanted.max() <= np.iinfo(to).max:
            assert pypool.sum_pool(x, **window, dtype=to).tolist() == wanted.tolist()
        else:
            with pytest.raises(ValueError, match="sum"):
                pypool.sum_pool(x, **window, dtype=to)


@pytest.mark.parametrize("dtype", ["?", *INTEGERS])
def test_extrema_of_integers(dtype):
    for x, values, window in problems(dtype):
        for pool, minimum in (pypool.max_pool, False), (pypool.min_pool, True):
            wanted, mask = oracle.max_pool(values, window, minimum=minimum)
            wanted = wanted.astype(dtype)
            np.testing.assert_equal(pool(x, **window, return_mask=True), (wanted, mask))
            np.testing.assert_array_equal(pool(x, **window), wanted)


@pytest.mark.parametrize("taps", [2, 127, 128, 254, 255, 256, 257, 4095, 4096, 2**15, 2**15 + 2])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u8", "i8"])
def test_means_beside_a_tie_round_to_their_own_side(dtype, taps):
    """On either side of each limit of a working type, where it has the fewest spare bits."""
    for low in np.iinfo(dtype).min, np.iinfo(dtype).max - 1:
        raised = np.array([0, (taps - 1) // 2, (taps + 1) // 2, taps])
        x = np.full((4, taps), low, dtype) + (np.arange(taps) < raised[:, None])
        wanted = [[low], [low], [low + 1], [low + 1]]
        assert pypool.avg_pool(x, (taps,), dtype=dtype).tolist() == wanted


@pytest.mark.parametrize("to", INTEGERS)
def test_floats_round_half_up_and_saturate(to):
    powers = 2.0 ** np.arange(-1, 67)
    x = np.concatenate([powers, np.nextafter(powers, 0), powers - 0.5, powers + 0.5, [1e300]])
    x = np.concatenate([x, -x, [np.inf, -np.inf]])
    np.testing.assert_array_equal(pypool.avg_pool(x, (1,), dtype=to), oracle.rounded(x, to))


@pytest.mark.parametrize("to", ["f4", "f8"])
@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_widens_and_narrows_to_itself(dtype, to):
    x = np.arange(2**16 - 1, dtype="u2").view(dtype)
    with np.errstate(invalid="ignore"):
        wanted = x.astype(to)
        np.testing.assert_array_equal(pypool.avg_pool(x, (1,), dtype=to), wanted)
        np.testing.assert_array_equal(pypool.avg_pool(wanted, (1,), dtype=dtype).astype(to), wanted)
