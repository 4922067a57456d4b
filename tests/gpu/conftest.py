"""These tests need the environment that run.sh makes, so other runs pass over them."""

import pytest
from gpu import rig

collect_ignore_glob = [] if rig.MODE else ["test_*.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "emulator: needs the emulated driver")
    config.addinivalue_line("markers", "card: needs a real GPU")


def pytest_runtest_setup(item):
    absent = "card" if rig.EMULATED else "emulator"
    if item.get_closest_marker(absent):
        pytest.skip(f"needs the {absent}")
