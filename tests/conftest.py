"""Seeded Hypothesis profiles. HYPOTHESIS_PROFILE picks "quick", "default" or "long"."""

import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("checks")

for name, examples in {"quick": 10, "default": 50, "long": 1000}.items():
    settings.register_profile(
        name,
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "default"))
