"""Every statistic against its oracle, crossed with types, layouts, missing cells and edges."""

import numpy as np
import pytest
import strategies
from guard_pages import as_views, placed
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from statistic_checks import (
    LAYERS,
    NAMES,
    check_gradient,
    check_in_little_memory,
    check_statistic,
    function_for,
    problems,
)
from strategies import ALL_FILLS, FLOATS, cases, data, stretched

import pypool

SMALL = cases(fills=ALL_FILLS, cells=2000, widest=40)
LONG = cases("long", fills=ALL_FILLS, cells=300, widest=30, ranks=(1, 2))
WHOLE = cases("adaptive", cells=2000) | cases("global", cells=2000)
MANY_BLOCKS = stretched(cases(cells=500, ranks=(1, 2)), 600_000)


@pytest.mark.parametrize("name", NAMES)
@given(st.data())
def test_short_windows(name, draws):
    problem = draws.draw(problems([name], SMALL))
    check_statistic(*problem.arguments())


@given(problems(NAMES, LONG))
def test_long_windows(problem):
    check_statistic(*problem.arguments())


@given(problems(NAMES, SMALL))
def test_views(problem):
    check_statistic(*problem.arguments(), as_views(problem.case.seed))


@given(problems(["max", "min", "avg"], WHOLE))
def test_adaptive_and_global_windows(problem):
    check_statistic(*problem.arguments())


@given(problems(NAMES, MANY_BLOCKS, FLOATS[:2]))
def test_many_blocks(problem):
    check_statistic(*problem.arguments())


@pytest.mark.parametrize("name", LAYERS)
@given(st.data())
def test_gradients(name, draws):
    kinds = [SMALL, SMALL, LONG, *[WHOLE] * (name in ("max", "avg"))]
    problem = draws.draw(problems([name], st.one_of(kinds), FLOATS))
    check_gradient(*problem.arguments(), as_views(problem.case.seed))


@given(problems(list(LAYERS), MANY_BLOCKS, FLOATS[:2]))
def test_gradients_of_many_blocks(problem):
    check_gradient(*problem.arguments())


@given(problems(list(LAYERS), cases(cells=3000, widest=40), FLOATS[:2]))
def test_blocks_that_shrink_to_save_memory(problem):
    check_in_little_memory(problem)


@st.composite
def many_axes(draw):
    rank = draw(st.integers(4, 5))
    shape = draw(st.tuples(*[st.integers(2, 5)] * rank))
    kernel = draw(st.tuples(*[st.integers(1, 2)] * rank))
    stride = tuple(draw(st.integers(1, size)) for size in kernel)
    padding = tuple((0, draw(st.integers(0, size - 1))) for size in kernel)
    window = {"kernel": kernel, "stride": stride, "padding": padding, "axes": tuple(range(rank))}
    return strategies.Case(shape, window, seed=draw(strategies.SEEDS))


@given(problems(NAMES, many_axes()))
def test_a_kernel_entry_for_every_axis(problem):
    check_statistic(*problem.arguments())


@given(problems(list(LAYERS), many_axes(), FLOATS))
def test_gradients_with_a_kernel_entry_for_every_axis(problem):
    check_gradient(*problem.arguments())


# A shape and a window that reach each loop, for bytes.
ORDER_LOOPS = {
    "columns": ("quantile", (20, 150), {"kernel": 5, "stride": 1}),
    "network": ("quantile", (40, 70), {"kernel": (7, 5), "stride": 1}),
    "selection": ("quantile", (60, 90), {"kernel": (20, 30)}),
    "sorted_plane": ("quantile", (1500,), {"kernel": 301, "stride": 1}),
    "histogram": ("quantile", (60, 80), {"kernel": (17, 19), "stride": 1}),
    "pairs": ("mode", (40, 140), {"kernel": 2}),
    "tally": ("mode", (60, 90), {"kernel": (20, 30)}),
    "sorted_plane ": ("mode", (1500,), {"kernel": 301, "stride": 1}),
}
ORDERINGS = {
    "shuffled": lambda x: x,
    "sorted": lambda x: np.sort(x, None).reshape(x.shape),
    "reversed": lambda x: np.sort(x, None)[::-1].reshape(x.shape),
    "constant": lambda x: np.full_like(x, 7),
}


@pytest.mark.parametrize("ordering", ORDERINGS)
@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "f4", "u8"])
@pytest.mark.parametrize("loop", ORDER_LOOPS)
def test_each_order_loop(loop, dtype, ordering):
    name, shape, window = ORDER_LOOPS[loop]
    x = ORDERINGS[ordering](data(shape, dtype, "spread" if name == "mode" else "any_finite"))
    choices = [{"q": 0.5}, {"q": 0.984375}] if name == "quantile" else [{"ties": "first"}, {}]
    for options in choices:
        check_statistic(name, x, window, options)
        where = np.random.default_rng(1).random(shape) < 0.7
        check_statistic(name, x, {**window, "padding": 1}, {**options, "where": where, "fill": 0})
    reached = pypool.explain(function_for(name, window), x, **window, **choices[0]).loop
    if dtype == "u1":  # for wider cells, the choice depends on the instruction set
        assert reached == loop.strip()


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "u8"])
@pytest.mark.parametrize("tall", [2, 3, 4, 5])
@pytest.mark.parametrize("wide", [2, 3, 4, 5, 6])
def test_every_rank_of_sorted_columns(tall, wide, dtype):
    channels = 1 if dtype == "u8" else 3  # a window must span only a few vectors
    x = data((tall + 1, 700 if tall == wide else 50, channels), dtype, "any_finite")
    window = {"kernel": (tall, wide), "stride": 1, "axes": (0, 1)}
    assert pypool.explain(pypool.median_pool, x, **window).loop == "columns"
    windows = sliding_window_view(x, (tall, wide), (0, 1))
    ordered = np.sort(windows.reshape(2, -1, channels, tall * wide))
    for rank in range(tall * wide):
        y = pypool.quantile_pool(placed(x), **window, q=rank / (tall * wide - 1), method="nearest")
        np.testing.assert_array_equal(y, ordered[..., rank])


@pytest.mark.parametrize("name", ["max", "avg", "var"])
@pytest.mark.parametrize("pad_mode", ["reflect", ("wrap", None), "constant"])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray])
def test_thin_edges_of_a_large_plane(name, pad_mode, layout):
    window = {"kernel": 3, "stride": (1, 2), "padding": 2, "pad_mode": pad_mode}
    window |= {"pad_value": 9} if pad_mode == "constant" else {}
    check_statistic(name, layout(data((300, 701), "f4", "spread")), window, {})


@pytest.mark.parametrize("ties", ["smallest", "first"])
def test_a_mode_among_more_values_than_a_table_holds(ties):
    x = np.random.default_rng(0).integers(2**64, size=200_000, dtype=np.uint64)
    x[[5, 150_000]], x[[70_000, 90_000]] = 3, 2**63 + 1
    assert pypool.mode_pool(x, x.size, ties=ties).tolist() == [2**63 + 1 if ties == "first" else 3]


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "f2", "f4"])
@pytest.mark.parametrize("name", ["max", "avg", "sum", "count", "var", "median"])
def test_a_window_whose_cells_are_made_on_demand(name, dtype):
    x = data((600, 501), dtype, "spread")
    where = np.random.default_rng(0).random(x.shape) < 0.01
    options = {"where": where} | ({} if name == "count" else {"fill": 0})
    y = function_for(name, {"kernel": 0})(x.T, x.T.shape, **options | {"where": where.T})
    present = x[where].astype(float)
    expected = {"avg": np.mean, "count": len}.get(name) or getattr(np, name)
    np.testing.assert_allclose(y.item(), expected(present), rtol=1e-3 if dtype == "f2" else 1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_threads_and_blocks_change_no_bit(name, set_threads):
    x = data((3, 400, 700), "f4", "gaps")
    window = {"kernel": (4, 5), "stride": (1, 2), "padding": "same", "pad_mode": ("wrap", None)}
    options = {"nan_policy": "omit", "nodata": np.finfo("f4").min}
    options |= {"q": 0.3} if name == "quantile" else {}
    results = []
    for threads in (1, 2, 5):
        set_threads(threads)
        results.append(function_for(name, window)(x, **window, **options).tobytes())
    assert len(set(results)) == 1
