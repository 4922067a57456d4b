"""Seeded Hypothesis profiles. HYPOTHESIS_PROFILE picks "quick", "default", "long" or "fresh".

Only "fresh" draws other examples on each run. It prints the seed that repeats them.
"""

import os
import secrets

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("checks")

for name, examples in {"quick": 10, "default": 50, "long": 1000, "fresh": 1000}.items():
    settings.register_profile(
        name,
        max_examples=examples,
        derandomize=name != "fresh",
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "default"))


@pytest.hookimpl(tryfirst=True)  # before Hypothesis reads its option
def pytest_configure(config):
    if not settings().derandomize and config.option.hypothesis_seed is None:
        config.option.hypothesis_seed = str(secrets.randbits(32))


def pytest_report_header(config):
    seed = config.option.hypothesis_seed
    return [] if settings().derandomize else [f"to repeat this run, pass --hypothesis-seed={seed}"]
