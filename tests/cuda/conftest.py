"""These tests need the environment that run.sh makes, so other runs skip them."""

from collections import defaultdict

import pytest
from gpu import rig

from pypool._backends.cuda.runtime import context

# What a quick pass does with the tests of this folder and of tests/dialects/legacy.
SAMPLED_FILES = {"test_kernels.py", "test_eltwise.py", "test_recorded.py", "test_shared_work.py"}
NEVER_SAMPLED = {"test_max", "test_average"}  # their geometries take every path
LEFT_OUT = {"test_an_index_that_float32_cannot_hold_is_exact"}  # 2^24 emulated threads
LEFT_OUT |= {"test_a_wrong_row_of_the_benchmark_spares_the_others"}


def pytest_configure(config):
    config.addinivalue_line("markers", "emulator: needs the emulated driver")
    config.addinivalue_line("markers", "card: needs a real GPU")
    config.addinivalue_line("markers", "smoke: runs first on a card")
    if rig.MODE in ("sanitized", "checked"):
        context._IDLE_SHARE = 2**62  # every block is fresh and of its exact size, for the checker


def pytest_runtest_setup(item):
    if not rig.MODE:
        pytest.skip("runs under tests/cuda/run.sh")
    absent = "card" if rig.EMULATED else "emulator"
    if item.get_closest_marker(absent):
        pytest.skip(f"needs the {absent}")


def pytest_collection_modifyitems(items):
    if not rig.QUICK:
        return
    cases = defaultdict(list)
    for item in items:
        cases[item.path.name, item.originalname].append(item)
    for (file, test), group in cases.items():
        sampled = file in SAMPLED_FILES and test not in NEVER_SAMPLED
        kept = [] if test in LEFT_OUT else group[rig.SAMPLE] if sampled else group
        for item in set(group) - set(kept):
            item.add_marker(pytest.mark.skip(reason="left out by HYPOTHESIS_PROFILE=quick"))
