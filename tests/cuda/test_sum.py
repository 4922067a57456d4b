"""Sums on each forward loop, and the report of one that does not fit."""

import checks
import numpy as np
import pytest
from gpu import cases, rig

import pypool

NAMES = ["k2-wide-rows", "k3s2-channels-last", "blocks", "wide"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("source", "fill", "options"),
    [
        ("f4", "many_nans", {"nan_policy": "omit"}),
        ("f8", "spread", {}),
        ("u1", "extremes", {}),
        ("i8", "spread", {}),
        ("i8", "extremes", {}),
        ("i2", "spread", {"dtype": "i1"}),
        ("i8", "extremes", {"dtype": "f4"}),
        ("f4", "few_nans", {"dtype": "i4", "nan_policy": "omit"}),
    ],
)
def test_sum(name, source, fill, options):
    case = cases.ALL[name]._replace(fill=fill)
    for device in rig.DEVICES:
        checks.check_sum_pool(case.array(source), case.window, device=device, **options)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
@pytest.mark.parametrize("kernel", [2, 20])
def test_the_output_that_does_not_fit_is_named(kernel, order):
    x = np.zeros(np.take((8, 40, 40), order), "i2").transpose(np.argsort(order))
    x[5, kernel, kernel] = 128
    with pytest.raises(ValueError, match=r"at \(5, 1, 1\) does not fit dtype int8"):
        pypool.sum_pool(x, (kernel, kernel), dtype="i1", device="cuda")
