"""Each loop gives the oracle's answers wherever it can run a job, and not only where it pays.

A test disables all other loops, and draws cases from around those that its loop accepts. A case
that the loop cannot run falls to another, so each test also counts the cases that reached its loop.
"""

import math
from typing import NamedTuple

import checks
import numpy as np
import pytest
import strategies
from hypothesis import settings
from resampling import exact_area_means, pick
from shaped_windows import footprint_of, tap_weights_of
from statistic_checks import check_statistic, function_for
from strategies import DTYPES, FILLS, FLOATS, data

import pypool
from pypool import _core
from pypool._execute.explanation import DryRun
from pypool._execute.pooling import pool, transfer
from pypool._spec import windows
from pypool._spec.options import extremum_options
from pypool._spec.planning import STORED

CASES = max(settings().max_examples, 20)
MOST_TAPS = 1300  # the oracle loops over them
MOST_WORK = 1_500_000  # cells times taps


class Domain(NamedTuple):
    """What a case is drawn from. Each axis draws its own kernel, stride and dilation."""

    dtypes: tuple = (*FLOATS, *DTYPES)
    ranks: tuple = (1, 2, 2, 3)
    kernels: range = range(1, 9)
    strides: tuple = (1, 1, 2, 3, 4, None)  # None stands for the kernel
    dilations: tuple = (1, 1, 1, 2, 3)
    planes: tuple = (1, 2, 3)
    channels: tuple = (1, 1, 1, 2, 3, 17, 40)
    slack: int = 70  # the most cells by which an axis is longer than its window needs
    padded: float = 0.6  # the share of cases
    adaptive: float = 0.1


def draw_sliding(rng, domain, rank):
    """The lengths of the pooled axes, and a window that may be invalid for them."""
    window = {"kernel": [], "stride": [], "dilation": [], "padding": []}
    lengths, padded = [], rng.random() < domain.padded
    for _ in range(rank):
        kernel, dilation = pick(rng, domain.kernels), pick(rng, domain.dilations)
        extent = dilation * (kernel - 1) + 1
        padding = tuple(rng.integers(0, extent, 2).tolist()) if padded else (0, 0)
        window["kernel"].append(kernel)
        window["stride"].append(pick(rng, domain.strides) or kernel)
        window["dilation"].append(dilation)
        window["padding"].append(padding)
        slack = int(rng.integers(domain.slack // rank + 1))
        lengths.append(max(extent - sum(padding), dilation) + slack)
    window = {name: tuple(values) for name, values in window.items()}
    return lengths, {**window, "ceil_mode": padded and rng.random() < 0.5}


def draw_case(rng, domain):
    """An array of the shape (planes, pooled axes, channels), and a valid window."""
    while True:
        rank = pick(rng, domain.ranks)
        lengths, window = draw_sliding(rng, domain, rank)
        taps = math.prod(window["kernel"])
        if rng.random() < domain.adaptive:
            window = {"output_size": tuple(int(rng.integers(1, n + 2)) for n in lengths)}
        window["axes"] = tuple(range(1, rank + 1))
        shape = (pick(rng, domain.planes), *lengths, pick(rng, domain.channels))
        is_quick = taps <= MOST_TAPS and math.prod(shape) * taps <= MOST_WORK
        if is_quick and strategies.is_valid(shape, window):
            dtype, fill = pick(rng, domain.dtypes), pick(rng, FILLS)
            return data(shape, dtype, fill, rng.integers(2**16)), window


# Each of these checks a case against the oracle, and gives the loop that ran it.


def loop_of(name, x, window, **options):
    return pypool.explain(function_for(name, window), x, **window, **options).loop


def extremum(rng, x, window):
    options = {"nan_policy": pick(rng, ["propagate"] * 4 + ["omit"])}
    checks.check_max_pool(x, window, minimum=rng.random() < 0.3 and "kernel" in window, **options)
    return loop_of("max", x, window, **options)


def average(rng, x, window):
    options = {"nan_policy": pick(rng, ["propagate"] * 4 + ["omit"])}
    if "kernel" in window:
        options["count_include_pad"] = rng.random() < 0.5
    checks.check_avg_pool(x, window, **options)
    return loop_of("avg", x, window, **options)


def variance(rng, x, window):
    check_statistic("var", x, window, {})
    return loop_of("var", x, window)


def running_statistic(rng, x, window):
    """A statistic of integers, sometimes with missing cells or edges."""
    name = pick(rng, ["avg", "avg", "sum", "var", "std"])
    options = pick(
        rng,
        [
            {},
            {},
            {"nodata": x.flat[0].item(), "fill": 7},
            {"min_count": 3, "fill": 7},
            {"where": rng.random(x.shape) < 0.8, "fill": 7},
        ],
    )
    if name == "avg":
        options["dtype"] = pick(rng, [None, x.dtype, np.float32])
    if rng.random() < 0.3:
        window = {**window, "pad_mode": pick(rng, ["edge", "reflect", "wrap"])}
    check_statistic(name, x, window, options)
    return loop_of(name, x, window, **options)


def average_gradient(rng, x, window):
    checks.check_avg_pool(x, window)
    dy = pypool.avg_pool(x, **window)
    return pypool.explain(pypool.avg_pool_backward, dy, x.shape, **window).loop


def mask_gradient(rng, x, window):
    """It reports on the gradient by a layer's stored mask, which no public function explains."""
    checks.check_max_pool(x, window)
    names = ("kernel", "stride", "padding", "dilation", "ceil_mode", "axes")
    planner = windows.sliding(*(window[name] for name in names))
    y, mask, call = pool(
        x, planner, extremum_options(False, "propagate", None, 1, None), mode=STORED
    )
    return transfer("dy", y, call.plan, call.gradient, DryRun(None), mask=mask).loop


def quantile(rng, x, window):
    options = {"q": pick(rng, [0, 0.25, 0.5, 0.90625, 1]), "method": pick(rng, ["linear", "lower"])}
    check_statistic("quantile", x, window, options)
    return loop_of("quantile", x, window, **options)


def mode(rng, x, window):
    options = {"ties": pick(rng, ["smallest", "first"])}
    check_statistic("mode", x, window, options)
    return loop_of("mode", x, window, **options)


def mode_of_classes(rng, x, window):
    """Few values, with and without missing cells. With more than 256, another loop takes over."""
    x = rng.choice(x.ravel()[: pick(rng, [2, 5, 30, 1000])], x.shape)
    options = pick(rng, [{}, {"nan_policy": "omit"}, {"where": rng.random(x.shape) < 0.7}])
    options["fill"] = 1
    check_statistic("mode", x, window, options)
    return loop_of("mode", x, window, **options)


def norm(rng, x, window):
    checks.check_lp_pool(x, window, p=pick(rng, [1, 2, 3.5]))
    return loop_of("lp", x, window)


def unpooling(rng, x, window):
    checks.check_max_unpool(x, window)
    y, mask = pypool.max_pool(x, **window, return_mask=True)
    return pypool.explain(pypool.max_unpool, y, mask, x.shape, **window).loop


def elementwise(rng, x, window):
    operation, terms = pick(rng, ["sum", "prod", "max"]), [x, x[::-1].copy()]
    checks.check_eltwise(operation, terms)
    return pypool.explain(pypool.eltwise, operation, terms).loop


def area(rng, x, window):
    x, axes = data(x.shape, np.float64, "spread"), window["axes"]
    size = [int(rng.integers(1, x.shape[axis] + 3)) for axis in axes]
    means, _ = exact_area_means(x, np.ones(x.shape, bool), size, axes)
    y = pypool.area_pool(x, size, axes=axes)
    np.testing.assert_allclose(y, means.astype(np.float64), rtol=0, atol=1e-12)
    return pypool.explain(pypool.area_pool, x, size, axes=axes).loop


def shaped_window(rng, window):
    style = pick(rng, ["ellipse", "ellipse", "ring", "wedge", "random"])
    return {**window, "kernel": footprint_of(style, window["kernel"], rng)}


def in_footprint(rng, x, window):
    name, window = pick(rng, ["max", "min", "avg", "std"]), shaped_window(rng, window)
    check_statistic(name, x, window, {"fill": 1})
    return loop_of(name, x, window, fill=1)


def quantile_in_footprint(rng, x, window):
    options, window = {"q": pick(rng, [0, 0.25, 0.5, 1]), "fill": 1}, shaped_window(rng, window)
    check_statistic("quantile", x, window, options)
    return loop_of("quantile", x, window, **options)


def mode_in_footprint(rng, x, window):
    options = {"ties": pick(rng, ["smallest", "smallest", "first"]), "fill": 1}
    window = shaped_window(rng, window)
    check_statistic("mode", x, window, options)
    return loop_of("mode", x, window, **options)


def weighted_mean(rng, x, window):
    kernel = tuple(tap_weights_of("uneven", size, rng) for size in window["kernel"])
    check_statistic("avg", x, {**window, "kernel": kernel}, {})
    return loop_of("avg", x, {**window, "kernel": kernel})


ANY = Domain()
SLIDING = ANY._replace(adaptive=0)
GRADIENTS = SLIDING._replace(dtypes=FLOATS)
LONG_SERIES = SLIDING._replace(
    ranks=(1,), kernels=range(65, 500), strides=(1, 1, 2, 5, 64, 150), dilations=(1,), slack=700
)
SMALL_PLANES = ANY._replace(
    dtypes=[dtype for dtype in FLOATS if dtype.itemsize < 8],
    ranks=(1, 2, 2),
    kernels=range(1, 20),
    dilations=(1,),
    planes=(16, 17, 35),
    channels=(1,),
)
PERMUTED_PLANES = SMALL_PLANES._replace(
    kernels=range(1, 8), planes=(1, 7, 70), slack=50, adaptive=0
)
PERMUTED_ROWS = PERMUTED_PLANES._replace(
    kernels=range(2, 6), strides=(None, 3), planes=(1, 2), slack=2500, ranks=(1, 2), padded=0.2
)
NARROW_INTEGERS = SLIDING._replace(
    dtypes=["u1", "i1", "u2", "i2", "u1", "i4", "u4"],
    kernels=range(1, 14),
    strides=(1, 1, 1, 2, None),
    dilations=(1,),
    channels=(1, 1, 1, 2, 3, 5, 17, 140),
)
LONG_INTEGER_ROWS = NARROW_INTEGERS._replace(ranks=(1,), kernels=range(2, 90), slack=9000)
PLANES = SLIDING._replace(ranks=(2,), kernels=range(2, 9), strides=(1, 1, 2, 3), dilations=(1,))
TILING = GRADIENTS._replace(
    ranks=(1, 2),
    kernels=range(2, 4),
    strides=(None,),
    dilations=(1,),
    channels=(1, 16, 19, 40),
    padded=0,
)
WHOLE = GRADIENTS._replace(dilations=(1,), channels=(1, 1, 16, 19, 40), slack=0, padded=0)
FEW_COVERS = PLANES._replace(
    dtypes=FLOATS, kernels=range(1, 5), strides=(1, 2, 2), planes=(3, 60), channels=(1, 1, 3, 17)
)
COLUMNS = PLANES._replace(kernels=range(2, 6), strides=(1,), channels=(1, 1, 2), padded=0.1)
WIDE_PLANES = PLANES._replace(kernels=range(3, 22), channels=(1, 1, 2), planes=(1, 2), slack=170)
BYTES = PLANES._replace(dtypes=["u1", "i1"], kernels=range(1, 20), strides=(1, 2, 5))

# A loop, a check and a domain.
REDUCERS = {extremum: ANY, average: ANY, variance: SLIDING}
TRIALS = [
    *(
        (loop, check, domain)
        for loop in ("van_herk", "split_window", "long_window", "direct")
        for check, domain in REDUCERS.items()
    ),
    *(("separable", check, PLANES) for check in REDUCERS),
    *(("rolling", check, LONG_SERIES) for check in REDUCERS),
    ("rolling", average_gradient, LONG_SERIES._replace(dtypes=FLOATS)),
    ("running_sums", running_statistic, NARROW_INTEGERS),
    ("running_sums", running_statistic, LONG_INTEGER_ROWS),
    *(
        ("permuted", check, domain)
        for check in (extremum, average)
        for domain in (PERMUTED_PLANES, PERMUTED_ROWS)
    ),
    ("permuted", average_gradient, PERMUTED_PLANES._replace(strides=(1,))),
    ("across_planes", extremum, SMALL_PLANES),
    ("across_planes", average, SMALL_PLANES),
    ("across_planes", average_gradient, SMALL_PLANES._replace(adaptive=0)),
    ("van_herk", average_gradient, GRADIENTS),
    ("gather", average_gradient, GRADIENTS),
    ("broadcast", average_gradient, WHOLE),
    ("disjoint", average_gradient, TILING),
    ("disjoint", mask_gradient, TILING),
    ("mask_gather", mask_gradient, FEW_COVERS),
    ("scatter", mask_gradient, GRADIENTS),
    ("columns", quantile, COLUMNS),
    ("network", quantile, SLIDING),
    ("sorted_plane", quantile, SLIDING),
    ("histogram", quantile, BYTES),
    ("selection", quantile, SLIDING),
    ("class_counts", mode_of_classes, SLIDING),
    ("pairs", mode, SLIDING),
    ("sorted_plane", mode, SLIDING),
    ("tally", mode, SLIDING),
    ("per_window", norm, SLIDING),
    ("by_index", unpooling, SLIDING),
    ("cell_by_cell", elementwise, ANY),
    ("footprint", in_footprint, SLIDING._replace(kernels=range(2, 20))),
    ("pivots", quantile, WIDE_PLANES),
    ("pivots", quantile_in_footprint, WIDE_PLANES),
    *((loop, quantile_in_footprint, PLANES) for loop in ("network", "sorted_plane", "selection")),
    *((loop, mode_in_footprint, PLANES) for loop in ("class_counts", "pairs", "tally")),
    ("sorted_plane", mode_in_footprint, PLANES._replace(kernels=range(5, 12), strides=(1,))),
    ("weighted", weighted_mean, SLIDING),
    ("weighted", area, SLIDING._replace(ranks=(1, 2), channels=(1, 3), slack=8)),
]


@pytest.fixture(autouse=True)
def enable_everything_afterwards():
    yield
    _core.disable_loops([])
    _core.disable_variant(None)
    _core.limit_scratch(None)


@pytest.mark.parametrize(
    ("loop", "check", "domain"), TRIALS, ids=[f"{row[0]}-{row[1].__name__}" for row in TRIALS]
)
def test_a_loop_on_its_own(loop, check, domain):
    is_tuned = _core.instruction_set() != "baseline" or len(_core.instruction_sets()) == 1
    if loop in ("running_sums", "permuted", "across_planes") and not is_tuned:
        pytest.skip("only the tuned instruction sets have this loop")
    _core.disable_loops(set(_core.LOOPS) - {loop})
    reached = []
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        x, window = draw_case(rng, domain)
        print(seed, x.shape, x.dtype, window)  # pytest shows the last one if it fails
        reached.append(check(rng, x, window))
    assert reached.count(loop) >= CASES // 3, reached


@pytest.mark.parametrize("check", [extremum, average, variance, running_statistic, quantile, mode])
def test_tiles_that_shrink_to_save_memory(check):
    """A limit this low makes the loops and the stages cut even small arrays into many tiles."""
    domain = NARROW_INTEGERS if check is running_statistic else SLIDING
    _core.limit_scratch(6000)
    _core.disable_loops(["direct", "separable", "long_window", "split_window"])
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        x, window = draw_case(rng, domain)
        print(seed, x.shape, x.dtype, window)
        check(rng, x, window)


def test_every_loop_has_a_trial():
    """The others are the only loops for their jobs: see test_ranges.py and test_regions.py."""
    others = {"ranges", "sorted_ranges", "spreading", "regions"}
    assert {loop for loop, _, _ in TRIALS} == set(_core.LOOPS) - others


@pytest.mark.parametrize(
    ("disabled", "expected"),
    [
        ([], "rolling"),
        (["rolling"], "van_herk"),  # the next that pays
        (["rolling", "van_herk"], "direct"),
        (["rolling", "van_herk", "direct"], "split_window"),  # none pays, so the first that can
        (_core.LOOPS, "rolling"),  # as if none were disabled
    ],
)
def test_a_job_falls_down_the_table(disabled, expected):
    x, window = data((2000,), np.float32, "spread"), {"kernel": 600, "stride": 1, "axes": (0,)}
    _core.disable_loops(disabled)
    assert loop_of("max", x, window) == expected
    checks.check_max_pool(x, window)


def test_jobs_run_without_any_one_variant():
    """The other variants of a maximum track the winner, and so need more scratch memory."""
    window = {"kernel": 15, "stride": 1, "axes": (0, 1)}
    arrays = [data((40, 50), dtype, "any_finite") for dtype in ("f8", "i2", "i8")]
    maxima = [pypool.max_pool(x, **window) for x in arrays]
    scratch_sizes = set()
    for row in range(120):  # there are fewer
        _core.disable_variant(row)
        for x, expected in zip(arrays, maxima, strict=True):
            checks.assert_same(pypool.max_pool(x, **window), expected)
        scratch_sizes.add(pypool.explain(pypool.max_pool, arrays[0], **window).scratch_bytes)
    has_optional = _core.instruction_set() != "baseline" or len(_core.instruction_sets()) == 1
    assert len(scratch_sizes) == (2 if has_optional else 1)
