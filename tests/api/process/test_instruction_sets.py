"""PYPOOL_ISA caps the instruction set, and every level gives the oracle's answers."""

from pathlib import Path

import pytest

from pypool import _core

LEVELS = _core.instruction_sets()


@pytest.mark.parametrize("level", LEVELS)
def test_the_variable_picks_the_level(python, level):
    report = python("-c", "import pypool; pypool.show_config()", PYPOOL_ISA=level).stdout
    assert f"instruction set: {level} " in report


def test_baseline_means_the_least_level(python):
    report = python("-c", "import pypool; pypool.show_config()", PYPOOL_ISA="baseline").stdout
    assert f"instruction set: {LEVELS[0]} " in report


@pytest.mark.parametrize("level", ["avx3", "avx2" if "neon" in LEVELS else "neon"])
def test_an_unknown_or_foreign_level_is_refused(python, level):
    process = python("-c", "import pypool", check=False, PYPOOL_ISA=level)
    assert process.returncode == 1
    offered, refused = process.stderr.split("PYPOOL_ISA must be one of ")[-1].split(", not ")
    assert offered.split(", ")[: len(LEVELS)] == LEVELS
    assert level in refused
    assert level not in offered


@pytest.mark.parametrize("level", [level for level in LEVELS if level != _core.instruction_set()])
def test_the_properties_hold_at_the_other_levels(python, level):
    properties = Path(__file__).parents[2] / "kernels"
    options = ("-q", "-x", "-p", "no:cacheprovider")
    python("-m", "pytest", *options, properties, PYPOOL_ISA=level, HYPOTHESIS_PROFILE="quick")
