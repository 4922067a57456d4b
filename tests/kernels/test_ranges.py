"""Ranges against the oracle, crossed with types, layouts, gaps, weights and other axes' windows."""

import numpy as np
import pytest
from guard_pages import as_views
from hypothesis import given
from hypothesis import strategies as st
from listed_windows import STYLES, ranges_of, with_ranges
from shaped_windows import with_cell_weights, with_tap_weights, without_missing_cells
from statistic_checks import LAYERS, NAMES, check_gradient, check_statistic, problems
from strategies import ALL_FILLS, DTYPES, FLOATS, cases, data

import pypool

SUMS = ["avg", "sum"]
SERIES = cases(fills=ALL_FILLS, cells=60, widest=20, ranks=(1,))
WIDE = cases(fills=ALL_FILLS, cells=3000, widest=700, ranks=(1,))
MIXED = cases(fills=ALL_FILLS, cells=400, widest=12)


def some(names, cases, dtypes=DTYPES):
    drawn = problems(names, cases, dtypes)
    return drawn | without_missing_cells(drawn)


def weighted(problems):
    return with_tap_weights(problems) | with_cell_weights(problems | with_tap_weights(problems))


@pytest.mark.parametrize("name", NAMES)
@given(st.data())
def test_each_statistic(name, draws):
    check_statistic(*draws.draw(with_ranges(some([name], SERIES | WIDE | MIXED))).arguments())


@given(with_ranges(some(NAMES, SERIES), work=1_500_000, longest_axis=20_000))
def test_long_axes(problem):
    check_statistic(*problem.arguments())


@given(with_ranges(weighted(some(SUMS, SERIES | MIXED))))
def test_weights(problem):
    check_statistic(*problem.arguments())


@given(with_ranges(some(NAMES, SERIES | WIDE | MIXED)))
def test_views(problem):
    check_statistic(*problem.arguments(), as_views(problem.case.seed))


@pytest.mark.parametrize("name", LAYERS)
@given(st.data())
def test_gradients(name, draws):
    problem = draws.draw(with_ranges(some([name], SERIES | WIDE | MIXED, FLOATS)))
    check_gradient(*problem.arguments())


@given(with_ranges(weighted(some(SUMS, SERIES | MIXED, FLOATS))))
def test_gradients_with_weights(problem):
    check_gradient(*problem.arguments(), as_views(problem.case.seed))


@pytest.mark.parametrize("name", ["max", "min", "avg"])
@pytest.mark.parametrize("style", ["segments", "giant", "sparse"])
@pytest.mark.parametrize(("dtype", "channels"), [("f4", 8), ("f8", 21), ("f4", 70)])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_long_segments_of_wide_rows(name, style, dtype, channels, nan_policy):
    x = data((1300, channels), np.dtype(dtype), "few_nans")
    window = {"kernel": (ranges_of(style, 1300, 4, 200, np.random.default_rng(1)),), "axes": (0,)}
    check_statistic(name, x, window, {"nan_policy": nan_policy})
    check_gradient(name, x, window, {"nan_policy": nan_policy})


@pytest.mark.parametrize("style", sorted(set(STYLES)))
@pytest.mark.parametrize("shape", [(300_000,), (9000, 40)])
def test_the_bits_do_not_depend_on_the_threads(style, shape, set_threads):
    x = data(shape, np.float64, "normal")
    ranges, results = ranges_of(style, len(x), 5000, 700, np.random.default_rng(0)), set()
    for threads in (1, 2, 7):
        set_threads(threads)
        layer = pypool.AvgPool(ranges, axes=0, fill=0)
        y, deviations = layer(x), pypool.std_pool(x, ranges, axes=0, fill=0)
        results.add(y.tobytes() + layer.backward(y).tobytes() + deviations.tobytes())
    assert len(results) == 1


def test_a_gap_on_a_listed_axis_of_one_cell_hands_nothing_back():
    layer = pypool.MaxPool((2, pypool.Ranges([0, 0], [0, 1])), axes=(0, 1))
    y = layer(np.arange(160.0).reshape(4, 1, 40))
    assert layer.backward(np.ones_like(y)).sum((1, 2)).tolist() == [0, 40, 0, 40]
