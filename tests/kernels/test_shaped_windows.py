"""Footprints and weights against the oracle, crossed with types, layouts, gaps and edges."""

import numpy as np
import pytest
from guard_pages import as_views
from hypothesis import given
from hypothesis import strategies as st
from shaped_windows import (
    shaped,
    with_cell_weights,
    with_footprint,
    with_tap_weights,
    without_missing_cells,
)
from statistic_checks import (
    LAYERS,
    NAMES,
    check_gradient,
    check_in_little_memory,
    check_statistic,
    problems,
)
from strategies import ALL_FILLS, DTYPES, FLOATS, cases, data, stretched

import pypool

SUMS = ["avg", "sum"]
SMALL = cases(fills=ALL_FILLS, cells=2000, widest=40)
LONG = cases("long", fills=ALL_FILLS, cells=300, widest=30, ranks=(1, 2))
MANY_BLOCKS = stretched(cases(cells=500, ranks=(1, 2)), 600_000)
WHOLE = cases("adaptive", cells=2000) | cases("global", cells=2000)


def some(names, cases, dtypes=DTYPES):
    drawn = problems(names, cases, dtypes)
    return drawn | without_missing_cells(drawn)


@pytest.mark.parametrize("name", NAMES)
@given(st.data())
def test_footprints(name, draws):
    check_statistic(*draws.draw(with_footprint(some([name], SMALL))).arguments())


@given(with_footprint(some(NAMES, LONG)))
def test_large_footprints(problem):
    check_statistic(*problem.arguments())


@given(with_tap_weights(some(SUMS, SMALL | LONG)))
def test_weights_of_taps(problem):
    check_statistic(*problem.arguments())


@given(with_cell_weights(some(SUMS, SMALL | LONG) | some(["avg"], WHOLE)))
def test_weights_of_cells(problem):
    check_statistic(*problem.arguments())


@given(with_footprint(some(NAMES, SMALL)) | shaped(some(SUMS, SMALL)))
def test_views(problem):
    check_statistic(*problem.arguments(), as_views(problem.case.seed))


@given(
    with_footprint(some(NAMES, MANY_BLOCKS, FLOATS[:2]))
    | shaped(some(SUMS, MANY_BLOCKS, FLOATS[:2]))
)
def test_many_blocks(problem):
    check_statistic(*problem.arguments())


@given(with_footprint(some(list(LAYERS), SMALL | LONG, FLOATS)))
def test_gradients_of_footprints(problem):
    check_gradient(*problem.arguments(), as_views(problem.case.seed))


@given(shaped(some(SUMS, SMALL | LONG, FLOATS)) | with_cell_weights(some(["avg"], WHOLE, FLOATS)))
def test_gradients_of_weights(problem):
    check_gradient(*problem.arguments(), as_views(problem.case.seed))


@given(
    with_footprint(some(list(LAYERS), MANY_BLOCKS, FLOATS[:2]))
    | shaped(some(SUMS, MANY_BLOCKS, FLOATS[:2]))
)
def test_gradients_of_many_blocks(problem):
    check_gradient(*problem.arguments())


@given(
    with_footprint(some(list(LAYERS), cases(cells=3000, widest=40), FLOATS[:2]))
    | shaped(some(SUMS, cases(cells=3000, widest=40), FLOATS[:2]))
)
def test_blocks_that_shrink_to_save_memory(problem):
    check_in_little_memory(problem)


@pytest.mark.parametrize("name", SUMS)
@pytest.mark.parametrize(
    "window",
    [
        {"kernel": (4, 3), "padding": 2, "ceil_mode": True},
        {"kernel": (2, 2), "stride": (3, 1), "dilation": (2, 1), "padding": 1, "pad_mode": "wrap"},
        {"kernel": (2, 3, 2)},
    ],
)
@pytest.mark.parametrize("weights_shape", [(23, 1), (2, 23, 450)])
def test_weighed_rows_that_are_added_while_they_are_loaded(name, window, weights_shape):
    x, weights = data((2, 23, 450), "f4", "few_nans"), abs(data(weights_shape, "f8"))
    for options in ({}, {"nan_policy": "omit", "min_count": 3}):
        check_statistic(name, x, window, {**options, "weights": weights})
        check_gradient(name, x, window, {**options, "weights": weights})


def test_an_integer_sum_of_nan_is_refused_where_a_footprint_may_have_gaps():
    x = np.full((7, 9), np.nan, np.float32)
    with pytest.raises(ValueError, match="does not fit dtype int16"):
        pypool.sum_pool(x, pypool.disk(1), padding=1, dtype=np.int16)
