"""Drawn problems, to find what the fixed list misses. Each costs compiles, so they are few."""

import numpy as np
import pytest
from gpu import rig
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from resampling import ONE_PASS, assert_agree, largest_finite, pick, random_array, with_gaps
from shaped_windows import shaped, with_cell_weights, with_footprint
from statistic_checks import LAYERS, NAMES, check_gradient, check_statistic, problems
from strategies import ALL_FILLS, FLOATS, cases, data

import pypool

SEEDS = range(settings().max_examples // 2)
NO_SHRINKING = settings(phases=[Phase.generate])


def of_kinds(*kinds, **options):
    return st.one_of([cases(kind, widest=9, cells=600, **options) for kind in kinds])


def check_on_a_device(check, problem):
    name, x, window, options = problem.arguments()
    device = rig.DEVICES[problem.case.seed % len(rig.DEVICES)]
    check(name, x, window, {**options, "device": device})


@NO_SHRINKING
@given(problems(NAMES, of_kinds("short", "long", fills=ALL_FILLS)))
def test_values(problem):
    check_on_a_device(check_statistic, problem)


@NO_SHRINKING
@given(problems(["max", "avg"], of_kinds("adaptive", "global"), FLOATS))
def test_gradients_of_adaptive_and_global_windows(problem):
    check_on_a_device(check_gradient, problem)


@NO_SHRINKING
@given(problems(list(LAYERS), of_kinds("short", "long"), FLOATS))
def test_gradients(problem):
    check_on_a_device(check_gradient, problem)


@NO_SHRINKING
@given(
    with_footprint(problems(NAMES, of_kinds("short")))
    | shaped(problems(["avg", "sum"], of_kinds("short")))
    | with_cell_weights(problems(["avg"], of_kinds("adaptive", "global")))
)
def test_shaped_windows(problem):
    check_on_a_device(check_statistic, problem)


@NO_SHRINKING
@given(
    with_footprint(problems(list(LAYERS), of_kinds("short"), FLOATS))
    | shaped(problems(["avg", "sum"], of_kinds("short"), FLOATS))
)
def test_gradients_of_shaped_windows(problem):
    check_on_a_device(check_gradient, problem)


@pytest.mark.parametrize("seed", SEEDS)
def test_area(seed):
    rng = np.random.default_rng(seed)
    cells, axes = random_array(rng, 600)
    x, options = with_gaps(rng, cells)
    size = [int(rng.integers(1, pick(rng, [3, 1.5 * cells.shape[axis] + 2]))) for axis in axes]
    options |= {"axes": axes, "dtype": x.dtype if x.dtype.kind in "iu" and seed % 2 else None}
    y = pypool.area_pool(x, size, **options, device="cuda")
    assert_agree(y, pypool.area_pool(x, size, **options), largest_finite(x))


@pytest.mark.parametrize("seed", SEEDS)
def test_pyramid(seed):
    rng = np.random.default_rng(seed)
    (x, axes), op = random_array(rng, 600), pick(rng, list(ONE_PASS))
    if op == "sum":  # it must fit
        x = data(x.shape, x.dtype, "spread", seed).clip(0, 100).astype(x.dtype)
    x, options = with_gaps(rng, x)
    options |= {"factor": [pick(rng, [1, 2, 3, 9]) for _ in axes], "levels": 2, "axes": axes}
    levels = pypool.pyramid(x, op, **options, device="cuda")
    size = largest_finite(x) if op in ("avg", "sum") else 0
    for level, wanted in zip(levels, pypool.pyramid(x, op, **options), strict=True):
        assert_agree(level, wanted, size)


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_weights_in_pyramids_and_areas(dtype):
    x, weights = data((2, 19, 22), dtype, "spread"), np.arange(19.0)[:, None] % 3
    options = {"weights": weights, "nodata": 3, "axes": (1, 2)}
    for op in ("avg", "sum"):
        levels = pypool.pyramid(x, op, levels=2, **options, device="cuda")
        for level, wanted in zip(levels, pypool.pyramid(x, op, levels=2, **options), strict=True):
            assert_agree(level, wanted, 10_000)
    y = pypool.area_pool(x, (5, 7), **options, device="cuda")
    assert_agree(y, pypool.area_pool(x, (5, 7), **options), 255)


def test_a_bad_weight_is_refused():
    x = np.ones((4, 4), np.float32)
    with pytest.raises(ValueError, match=r"weights .* \(0, 3\)"):
        pypool.avg_pool(x, 2, weights=[1, 1, 1, -1], device="cuda")
