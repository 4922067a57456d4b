"""Pyramids, which the GPU makes with one call for each level."""

import pytest
from checks import assert_same
from gpu import rig
from strategies import data

import pypool


@pytest.mark.parametrize("op", ["avg", "sum", "min", "max"])
def test_levels_equal_the_cpus(op):
    x = data((13, 22), "u2", "normal")
    for device in rig.DEVICES:
        levels = pypool.pyramid(x, op, device=device)
        for got, wanted in zip(levels, pypool.pyramid(x, op), strict=True):
            assert_same(got, wanted)
