"""Each level equals its definition, for any type, layout, factor and kind of gap."""

import math

import numpy as np
import pytest
from guard_pages import view_like
from resampling import (
    ONE_PASS,
    assert_agree,
    largest_finite,
    level_of_x,
    pick,
    random_array,
    with_gaps,
)
from strategies import data

import pypool


def as_view(x, rng):
    if np.ma.isMaskedArray(x):
        return np.ma.MaskedArray(as_view(x.data, rng), as_view(x.mask, rng), shrink=False)
    return view_like(x, rng) if x.dtype.kind != "V" and rng.random() < 0.6 else x


def check_levels(x, op, factor, axes, options, levels):
    for number, level in enumerate(levels, 1):
        size = largest_finite(x) * {"avg": 1, "sum": x.size // level.size}.get(op, 0)
        assert_agree(level, level_of_x(x, op, factor, number, axes, options), size)


@pytest.mark.parametrize("op", ["avg", "sum", "min", "max", "mode"])
@pytest.mark.parametrize("seed", range(80))
def test_levels_equal_pooling_x_itself(op, seed):
    rng = np.random.default_rng([seed, *op.encode()])
    x, axes = random_array(rng, pick(rng, [200, 20_000, 20_000, 400_000]))
    if op == "sum" and x.dtype.kind not in "b":  # so that no sum is near the end of its type
        x = data(x.shape, x.dtype, "spread", seed)
        x = x % 100 if x.dtype.kind == "u" else x
    x, options = with_gaps(rng, x)
    if op == "avg" and x.dtype.kind in "iu" and rng.random() < 0.2:
        options["dtype"] = pick(rng, ["f4", "f8", "i8", "u1"])
    if op == "sum" and x.dtype.kind in "biu" and "nodata" in options:
        options["fill"] = 1  # or a sum that equals nodata is refused
    if op == "mode":
        options["ties"] = pick(rng, ["smallest", "first"])
    factor = pick(rng, [[2] * len(axes), [pick(rng, [1, 2, 2, 3, 4, 7, 5000]) for _ in axes]])
    count = 2 if max(factor) == 1 else pick(rng, [None, None, 1, 3])
    call = {"op": op, "factor": factor, "levels": count, "axes": axes, **options}
    levels = pypool.pyramid(as_view(x, rng), **call)
    check_levels(x, op, factor, axes, options, levels)
    if count is None:
        shape = (levels or [x])[-1].shape
        assert all(shape[axis] == 1 for axis, n in zip(axes, factor, strict=True) if n > 1)
    outs = [as_view(np.zeros_like(level), rng) for level in levels]
    assert all(a is b for a, b in zip(pypool.pyramid(x, **call, out=outs), outs, strict=True))
    check_levels(x, op, factor, axes, options, outs)


@pytest.mark.parametrize("seed", range(40))
def test_medians_pool_the_level_before(seed):
    rng = np.random.default_rng(seed)
    x, axes = random_array(rng, 3000)
    x, options = with_gaps(rng, x.astype("u1") if x.dtype == bool else x)
    levels = pypool.pyramid(as_view(x, rng), "median", axes=axes, **options)
    below = np.ma.masked_array(x, np.ma.getmaskarray(x) | ~options.pop("where", np.True_))
    for level in levels:
        kernel = [min(2, below.shape[axis]) for axis in axes]
        below = pypool.median_pool(
            below, kernel, axes=axes, ceil_mode=True, dtype=x.dtype, **options
        )
        assert_agree(level, below if np.ma.isMaskedArray(x) else below.data)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(2**21 + 3,), (1500, 1401), (130, 129, 131)], ids=str)
def test_deep_levels_of_the_largest_values_stay_exact(shape, dtype, set_threads):
    x, axes = data(shape, dtype, "largest"), range(len(shape))
    levels = pypool.pyramid(x, axes=axes)
    check_levels(x, "avg", [2] * x.ndim, axes, {}, levels)
    assert all(np.isfinite(level).all() for level in levels)
    set_threads(1)
    assert [a.tobytes() for a in pypool.pyramid(x, axes=axes)] == [a.tobytes() for a in levels]


@pytest.mark.parametrize("ties", ["smallest", "first"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("shape", "labels"), [((2**22 + 3,), 3), ((2100, 1401), 10**9), ((131, 257, 129), 40)], ids=str
)
def test_modes_of_several_blocks_are_exact(shape, labels, order, ties):
    x = np.asarray(np.random.default_rng(0).integers(labels, size=shape, dtype="u4"), order=order)
    axes, options = range(len(shape)), {"ties": ties, "nodata": 1}
    levels = pypool.pyramid(x, "mode", axes=axes, **options)
    for number in 1, 3, *range(len(levels) - 3, len(levels) + 1):
        assert_agree(levels[number - 1], level_of_x(x, "mode", [2] * x.ndim, number, axes, options))


def test_a_label_that_holds_most_cells_survives():
    assert pypool.pyramid(np.uint8([7, 7, 7, 0]), "mode")[-1].tolist() == [7]


def test_rounding_does_not_drift():
    x = np.random.default_rng(0).integers(0, 256, (512, 512), np.uint8)
    assert pypool.pyramid(x)[-1].item() == math.floor(x.mean() + 0.5)
    assert [level.tolist() for level in pypool.pyramid(np.uint8([0, 1, 0, 0]))] == [[1, 0], [0]]


def test_a_lone_cell_does_not_outweigh_its_neighbours():
    x = np.int16([100, -1, 10, 10])
    assert [level.tolist() for level in pypool.pyramid(x, nodata=-1)] == [[100, 10], [40]]


def test_a_mean_never_turns_into_nodata():
    assert pypool.pyramid(np.int8([-1, 1, -3, 3]), nodata=0)[-1].tolist() == [1]


def test_booleans_go_by_majority():
    x = np.array([1, 0, 0, 0, 1, 1, 1, 0], bool)
    assert [a.tolist() for a in pypool.pyramid(x)] == [
        [True, False, True, True],
        [False, True],
        [True],
    ]
    assert pypool.pyramid(x, "median", levels=1)[0].tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    ("x", "op", "options"),
    [
        (data((9, 14), "f4", "normal") * (1 + 2j), "avg", {}),
        (data((9, 14), "f4", "few_nans").astype("c8"), "sum", {"nan_policy": "omit"}),
        (data((9, 14), "i8").astype("M8[s]"), "max", {}),
        (data((9, 14), "i8").astype("m8[s]"), "min", {"min_count": 3}),
        (data((9, 14), "i8").astype("M8[s]"), "mode", {"min_count": 3}),
        (np.array([3, "NaT", 3, 5, 5, 5] * 9, "m8[s]"), "mode", {}),
        (np.array([3, "NaT", 3, 5, 5, 5] * 9, "m8[s]"), "mode", {"nan_policy": "omit"}),
        (data((3, 4, 5, 6), "u2"), "mode", {"ties": "first"}),
        (data((3, 4, 5, 6), "u2", "normal"), "avg", {}),
        (data((9, 14), "f8"), "avg", {"divisor": 3}),
        (np.zeros((0, 4, 4)), "avg", {}),
    ],
)
def test_other_types_and_ranks(x, op, options):
    axes = [axis for axis, length in enumerate(x.shape) if length]
    levels = pypool.pyramid(x, op, axes=axes, **options)
    assert len(levels) == math.ceil(math.log2(max(x.shape)))
    for number, level in enumerate(levels, 1):
        assert_agree(level, level_of_x(x, op, [2] * len(axes), number, axes, options))


@pytest.mark.parametrize("op", ONE_PASS)
def test_levels_keep_the_memory_order_of_x(op):
    x = np.asfortranarray(data((40, 50, 60), "u2"))
    assert all(level.flags.f_contiguous for level in pypool.pyramid(x, op, (2, 2, 2)))


@pytest.mark.parametrize("op", ["avg", "sum", "min", "mode"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize(
    "factors", [[(1, 2, 2), (2, 2, 2)], [(2, 1, 1), (1, 1, 1), (1, 3, 1), 2, (1, 1, 5)]]
)
def test_a_factor_for_each_level(op, dtype, factors):
    x, kernel = np.random.default_rng(0).integers(0, 5, (11, 45, 70)).astype(dtype), 1
    for factor, level in zip(factors, pypool.pyramid(x, op, factors), strict=True):
        kernel, typed = kernel * np.array(factor), {"dtype": dtype} if op == "avg" else {}
        pool = getattr(pypool, f"{op}_pool")
        np.testing.assert_allclose(level, pool(x, kernel.tolist(), ceil_mode=True, **typed), 1e-6)


def test_factors_must_agree_with_each_other_and_with_levels():
    x = np.ones((4, 4, 4))
    with pytest.raises(ValueError, match="levels is 3, but factor has entries for 2"):
        pypool.pyramid(x, factor=[(1, 2, 2), (2, 2, 2)], levels=3)
    with pytest.raises(ValueError, match="factor"):
        pypool.pyramid(x, factor=[(1, 2, 2), (2, 2)])


def test_a_weighted_mean_of_huge_cells_is_finite():
    for level in pypool.pyramid(np.full((8, 8), 1e308), weights=np.full((8, 8), 100.0)):
        np.testing.assert_allclose(level, 1e308)
