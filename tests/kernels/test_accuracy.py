"""Rounding, overflow and underflow, of pypool and of the oracle that it is held to."""

import decimal
import math
from decimal import Decimal
from fractions import Fraction

import checks
import numpy as np
import oracle
import pytest
import strategies
from hypothesis import example, given
from hypothesis import strategies as st
from strategies import FLOATS, REAL_FILLS, cases

import pypool

each_real_fill = pytest.mark.parametrize("fill", REAL_FILLS)


@each_real_fill
@pytest.mark.parametrize("p", [1, 1.5, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_oracle_against_sixty_digits(fill, p, seed):
    x, window = strategies.data(300, np.float64, fill, seed), {"kernel": 300}

    def assert_near(found, exact, size, floor=2**-1074):
        bound = Decimal("1e-15") * size + Decimal(floor)
        assert found == float(exact) or abs(Decimal(found) - exact) <= bound

    with decimal.localcontext(decimal.Context(prec=60)):
        cells, power = list(map(Decimal, x.tolist())), Decimal(p)
        total = sum(map(abs, cells))
        norm = sum(abs(cell) ** power for cell in cells) ** (1 / power)
        expectation = sum(cell**2 for cell in cells) / total
        assert_near(oracle.avg_pool(x, window)[0], sum(cells) / 300, total / 1000)
        assert_near(oracle.lp_pool(x, window, p)[0], norm, norm)
        assert_near(oracle.stochastic_expectation(abs(x), window)[0], expectation, expectation)
        for dx, cell in zip(oracle.lp_pool_backward([1.0], x, window, p), cells, strict=True):
            slope = (abs(cell) / norm) ** (power - 1) if cell else 0
            assert_near(dx, slope if cell > 0 else -slope, 2 * slope, floor=1e-153)


@pytest.mark.parametrize(
    ("actual", "expected", "dtype"),
    [
        (1 + 2e-6, 1, "f4"),
        (1 + 2e-14, 1, "f8"),
        (0, 1e-44, "f4"),
        (0, 1e-322, "f8"),
        (np.inf, 3e38, "f4"),
        (-np.inf, 1e39, "f4"),
        (1e308, np.inf, "f8"),
        (np.nan, 1, "f4"),
    ],
)
def test_the_bounds_refuse_a_wrong_number(actual, expected, dtype):
    with pytest.raises(AssertionError):
        checks.assert_close(np.array([actual], dtype), np.array([expected], float), dtype)


@each_real_fill
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (3, 1), (9, 2)])
@pytest.mark.parametrize(
    ("operation", "options"),
    [("avg", {}), ("lp", {"p": 2}), ("lp", {"p": 3}), ("stochastic", {})],
    ids=["avg", "l2", "l3", "stochastic"],
)
def test_each_fill_in_each_type(operation, options, kernel, stride, dtype, fill):
    x = strategies.data((12, 37), dtype, fill, seed=kernel)
    check = getattr(checks, f"check_{operation}_pool")
    window = {"kernel": kernel, "stride": stride, "padding": 1}
    check(np.abs(x) if operation == "stochastic" else x, window, dy_fill="normal", **options)


@pytest.mark.parametrize("kind", ["short", "long", "adaptive", "global"])
@given(
    data=st.data(),
    dtype=st.sampled_from(FLOATS),
    share=st.sampled_from([0.002, 0.05]),
    nan_policy=strategies.NAN_POLICIES,
)
def test_a_huge_value_changes_no_bit_of_other_windows(kind, data, dtype, share, nan_policy):
    case = data.draw(cases(kind, fills=("normal", "offset", "wide", "subnormal"), cells=5000))
    name = "AvgPool" if "kernel" in case.window else f"{kind.title()}AvgPool"
    layer = getattr(pypool, name)(**case.window, nan_policy=nan_policy)
    x = case.array(dtype)
    before = layer(x)
    huge = np.random.default_rng(case.seed).random(x.shape) < share
    huge.flat[:2] = True
    x[huge] = strategies.finfo(dtype).min
    others = ~oracle.max_pool(huge, case.window)[0]
    checks.assert_same(layer(x)[others], before[others])


@example(divisor=2**62 + 1, sign=1, dtype="i8", quotient=1)
@given(
    divisor=st.integers(2**53, 2**66) | st.integers(1, 2**53),
    sign=st.sampled_from([1, -1]),
    dtype=st.sampled_from(["i8", "u8"]),
    quotient=st.integers(-4, 3),
)
def test_integer_averages_either_side_of_a_tie_for_any_whole_divisor(
    divisor, sign, dtype, quotient
):
    quotient = quotient if dtype == "i8" else abs(quotient) + 1
    totals = [quotient * divisor + divisor // 2 + step for step in (-1, 0, 1)]
    x = np.array([(total + n) // 64 for total in totals for n in range(64)], dtype)
    means = [math.floor(Fraction(total, sign * divisor) + Fraction(1, 2)) for total in totals]
    for pool in (pypool.avg_pool, lambda x, k, **more: oracle.avg_pool(x, {"kernel": k}, **more)):
        assert pool(x, 64, divisor=sign * divisor, dtype="i8").tolist() == means
