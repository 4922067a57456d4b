"""Ordinary calls reach every loop, and get the oracle's answers.

test_each_loop.py forces each loop instead. Both run again at each lower instruction set.
"""

import checks
import numpy as np
import pytest
from strategies import data

import pypool
from pypool import _core
from pypool._execute.explanation import DryRun
from pypool._execute.pooling import pool, transfer
from pypool._spec import windows
from pypool._spec.options import extremum_options
from pypool._spec.planning import STORED

MAXIMUM = extremum_options(False, "propagate", None, 1, None)
LEVEL = _core.instruction_set()
# AVX-512 leaves the other loops to AVX2.
ORDER_LOOPS = {
    *("columns", "network", "selection", "pairs", "tally", "sorted_plane", "histogram"),
    *("class_counts", "pivots"),
}
WIDE_LOOPS = {
    *("direct", "separable", "van_herk", "rolling", "long_window", "split_window", "per_window"),
    *("across_planes", "mask_gather", "permuted", "running_sums"),
}


def sliding(kernel, stride=None, padding=0):
    return {"kernel": kernel, "stride": stride, "padding": padding, "axes": (1, 2)}


def forward(function, x, window):
    return pypool.explain(function, x, **window)


def backward(function, x, window):
    y, mask = pypool.max_pool(x, **window, return_mask=True)
    operands = (y,) if function is pypool.avg_pool_backward else (y, mask)
    return pypool.explain(function, *operands, x.shape, **window)


def elementwise(function, x, window):
    return pypool.explain(function, "max", [x, -x])


# Each check runs the function, among others, on the same array and window.
CALLS = {
    pypool.max_pool: (forward, checks.check_max_pool),
    pypool.avg_pool: (forward, checks.check_avg_pool),
    pypool.sum_pool: (forward, checks.check_sum_pool),
    pypool.lp_pool: (forward, checks.check_lp_pool),
    pypool.max_pool_backward: (backward, checks.check_max_pool),
    pypool.avg_pool_backward: (backward, checks.check_avg_pool),
    pypool.max_unpool: (backward, checks.check_max_unpool),
    pypool.eltwise: (elementwise, lambda x, _: checks.check_eltwise("max", [x, -x])),
}
GEOMETRIES = {
    "halving": ((3, 20, 64), sliding(2)),
    "overlapping": ((3, 21, 67), sliding(3, 2, 1)),
    "dense": ((3, 21, 67), sliding(7, 1, 3)),
    "channels-last": ((2, 9, 11, 40), sliding(3, 1, 1)),
    "wide": ((2, 40, 70), sliding(17, 1, 8)),
    "long": ((2, 1, 400), sliding((1, 300), 1)),
    "row": ((2, 3, 70), sliding((1, 3), 1)),
    "binned": ((2, 16, 200), sliding(16, 8)),
    "small": ((20, 9, 9), sliding(5, 3)),
    "tiny": ((70, 13, 13), sliding(3, 2)),
    "whole": ((9, 12, 40), sliding((12, 40))),
}


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
@pytest.mark.parametrize(("shape", "window"), GEOMETRIES.values(), ids=GEOMETRIES)
def test_against_the_oracle(function, shape, window):
    CALLS[function][1](data(shape, np.float32, "spread"), window)


def test_those_cases_reach_every_loop():
    reports = [
        explain(function, data(shape, np.float32, "spread"), window)
        for function, (explain, _) in CALLS.items()
        for shape, window in GEOMETRIES.values()
    ]
    # The oracle is too slow for so many taps, so test_long_windows.py checks this loop.
    reports.append(forward(pypool.max_pool, np.ones((1, 256, 256), np.float32), sliding(256)))
    reports.append(forward(pypool.max_pool, np.ones((1, 256, 4096), np.float16), sliding(256)))
    # test_running_sums.py checks this one, which takes only integers.
    reports.append(forward(pypool.avg_pool, np.ones((1, 99, 99), np.uint8), sliding(15, 1)))
    # Only a layer's stored mask is gathered. test_small_planes.py checks that loop.
    x = np.ones((9, 30, 30), np.float32)
    y, mask, call = pool(x, windows.sliding(3, 1, 1, 1, False, (1, 2)), MAXIMUM, mode=STORED)
    reports.append(transfer("dy", y, call.plan, call.gradient, DryRun(None), mask=mask))
    # test_each_loop.py, test_ranges.py and test_regions.py reach the others.
    loops = set(_core.LOOPS) - ORDER_LOOPS - {"weighted", "footprint"}
    loops -= {"ranges", "sorted_ranges", "spreading", "regions"}
    if LEVEL == "baseline" and len(_core.instruction_sets()) > 1:
        loops -= {"across_planes", "permuted", "running_sums"}  # which only the tuned sets have
    assert {report.loop for report in reports} == loops
    reached = {report.loop for report in reports if report.instruction_set == LEVEL}
    assert reached == (WIDE_LOOPS if LEVEL == "avx512" else loops)
