"""Sums that could overflow or drift, against exact arithmetic."""

import math
from fractions import Fraction

import checks
import numpy as np
import pytest
from gpu import rig

import pypool
from pypool._execute.pooling import transfer
from pypool._spec.operations import Operation, Options
from pypool._spec.windows import sliding

# Only these types fill the range of the type that their sums are in.
LIMITS = {
    "float32": (float.fromhex("0x1.fffffep127"), 2.0**-149, 2.0**-22),
    "bfloat16": (float.fromhex("0x1.fep127"), 2.0**-133, 2.0**-8),
    "float64": (np.finfo("f8").max, 5e-324, 1e-15),
}
WINDOWS = {"small": (4, 2), "apart": (100, 100), "global": (200, 1), "overlapping": (40, 1)}
LONG = 100_000


def windows_of(row, kernel, stride):
    return [row[start : start + kernel] for start in range(0, len(row) - kernel + 1, stride)]


def exact_mean(cells):
    numbers = [Fraction(cell) for cell in cells if cell == cell]
    return float(sum(numbers) / len(numbers))


@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize(("kernel", "stride"), WINDOWS.values(), ids=WINDOWS)
@pytest.mark.parametrize("dtype", LIMITS)
def test_the_mean_of_finite_cells_is_finite(dtype, kernel, stride, nan_policy):
    highest, least, precision = LIMITS[dtype]
    x = np.empty((5, 200))
    x[0], x[3], x[4] = -highest, 3 * least, highest
    x[1] = np.resize([highest, highest, -highest, -highest], 200)
    x[2] = highest * np.random.default_rng(0).uniform(-1, 1, 200)
    x[4, 3::4] = -np.inf
    if nan_policy == "omit":
        x[:, 5::7] = np.nan
    x = x.astype(dtype)
    rows = x[:3].astype(float).tolist()
    exact = [list(map(exact_mean, windows_of(row, kernel, stride))) for row in rows]
    infinite = [-np.inf in cells for cells in windows_of(x[4].tolist(), kernel, stride)]
    for device in rig.DEVICES:
        y = pypool.avg_pool(x, (kernel,), stride, nan_policy=nan_policy, device=device)
        y = y.astype(float)
        np.testing.assert_allclose(y[:3], exact, rtol=0, atol=highest * precision)
        np.testing.assert_array_equal(y[3], 3 * least)
        np.testing.assert_array_equal(y[4] == -np.inf, infinite)


def long_rows():
    ramp = np.linspace(1, 3, LONG + 20)
    return np.stack([np.full_like(ramp, 0.1), ramp, np.where(ramp > 1, 0.1, 0.7)])


EXACT = {
    "mean": (pypool.avg_pool, {}, lambda x: math.fsum(x) / len(x)),
    "l1": (pypool.lp_pool, {"p": 1}, math.fsum),
    "l2": (pypool.lp_pool, {"p": 2}, lambda x: math.sqrt(math.fsum(x * x))),
    "l4": (pypool.lp_pool, {"p": 4}, lambda x: math.fsum(x**4) ** 0.25),
    "inference": (
        pypool.stochastic_pool,
        {"training": False},
        lambda x: math.fsum(x * x) / math.fsum(x),
    ),
}


@pytest.mark.parametrize("stride", [1, LONG], ids=["overlapping", "apart"])
@pytest.mark.parametrize(("function", "options", "exact"), EXACT.values(), ids=EXACT)
def test_long_float64_windows_are_accurate(function, options, exact, stride):
    x = long_rows()
    expected = [list(map(exact, windows_of(row, LONG, stride))) for row in x]
    y = function(x, (LONG,), stride, **options, device="cuda")
    np.testing.assert_allclose(y, expected, rtol=1e-15)


def test_a_long_float64_average_has_an_accurate_gradient():
    dy = np.full(LONG, 0.1)
    dx = pypool.avg_pool_backward(dy, (2 * LONG - 1,), LONG, 1, device="cuda")
    np.testing.assert_allclose(dx[LONG - 1], 0.1, rtol=1e-15)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("windows", [256, 257])
def test_the_max_gradient_adds_in_float64_above_256_windows(windows, dtype):
    x = np.zeros(2 * windows - 1, dtype)
    x[windows - 1] = 1
    # In float32 the small terms vanish. In float16 they break a tie, unless it is rounded twice.
    dy = np.zeros(windows, dtype)
    dy[:4] = 1, 2**-11, 2**-24, 2**-24 * (dtype == "float32")
    total = np.add.accumulate(dy, dtype="f8" if windows > 256 else "f4")[-1]
    assert (total.astype(dtype) > dy[0] + dy[1]) == (windows > 256)
    for device in rig.DEVICES:
        layer = pypool.MaxPool(windows, 1, device=device)
        layer(x)
        checks.assert_same(layer.backward(dy), x * total.astype(dtype))


@pytest.mark.parametrize(
    "layer", [pypool.AdaptiveMaxPool, pypool.AdaptiveAvgPool], ids=["max", "average"]
)
def test_an_adaptive_gradient_does_not_drift(layer):
    pool = layer(LONG, device="cuda")
    dy = np.full_like(pool(np.ones(1, np.float32)), 0.1)
    np.testing.assert_allclose(pool.backward(dy), math.fsum(dy), rtol=1e-7)


@pytest.mark.parametrize("operation", [Operation.ALL_TIES_BACKWARD, Operation.LP_BACKWARD])
def test_the_gradient_of_a_cell_in_many_windows_does_not_drift(operation):
    x, dy = np.zeros(1199, np.float32), np.full(600, 0.1, np.float32)
    x[599] = 1
    more = {"y": np.ones_like(dy)} if operation == Operation.ALL_TIES_BACKWARD else {}
    dx = transfer("dy", dy, sliding(600, 1).plan(x.shape), Options(operation), "cuda", x=x, **more)
    np.testing.assert_allclose(dx, x.astype(float) * math.fsum(dy), rtol=1e-7)


@pytest.mark.parametrize("cell", [1.5e308, 5e-324, 3e-320])
@pytest.mark.parametrize("kernel", [2, 50])
@pytest.mark.parametrize("p", [1, 2, 3.5])
def test_the_lp_gradient_needs_no_norm_in_range(cell, kernel, p):
    signs = np.resize([1.0, -1.0], 100)
    layer = pypool.LpPool(kernel, p=p, device="cuda")
    dx = layer.backward(np.ones_like(layer(cell * signs)))
    np.testing.assert_allclose(dx, signs * kernel ** (1 / p - 1), rtol=1e-15)


def half_up(total, divisor):
    return math.floor(Fraction(total, divisor) + Fraction(1, 2))


@pytest.mark.parametrize(
    "divisor",
    [2**62 + 1, 2**62 - 1, -(2**62) - 1, 2**63, 2**63 + 1, 2**64 + 1, 3 * 2**63 + 1, 2**200],
)
@pytest.mark.parametrize("kernel", [1, 4, 20])
def test_large_whole_divisors_are_exact(divisor, kernel):
    cells = [3 * 2**61, -3 * 2**61, 2**62, 2**61, -(2**61), 2**63 - 1, -(2**63)]
    x = np.repeat(np.array(cells, np.int64), kernel)
    y = pypool.avg_pool(x, kernel, divisor=divisor, dtype="i8", device="cuda")
    assert y.tolist() == [half_up(cell * kernel, divisor) for cell in cells]


def test_a_large_counted_divisor_is_exact():
    side = 2**30 + 1
    cells = [(3 * side**2 + step) // 2 for step in (-1, 1)]
    x, padding = np.reshape(cells, (2, 1, 1)), side // 2
    y = pypool.avg_pool(
        x, (side, side), 1, padding, count_include_pad=True, dtype="i8", device="cuda"
    )
    assert y.ravel().tolist() == [half_up(cell, side**2) for cell in cells] == [1, 2]
