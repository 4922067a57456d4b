"""Seeded Hypothesis profiles. HYPOTHESIS_PROFILE picks "quick", "default", "long" or "fresh".

Only "fresh" draws other examples on each run. It prints the seed that repeats them.
"""

import os
import secrets
import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings

HANG_SECONDS = 900  # far above any real run: it only turns a hang into a failure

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


@pytest.fixture
def python(tmp_path):
    """Run a fresh interpreter outside the checkout, whose source folder could hide pypool."""

    def run(*arguments, check=True, **variables):
        process = subprocess.run(
            [sys.executable, *(textwrap.dedent(str(argument)) for argument in arguments)],
            cwd=tmp_path,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
        )
        assert process.returncode == 0 or not check, process.stdout + process.stderr
        return process

    return run


@pytest.fixture
def set_threads():
    import pypool  # here, since the packaging tests run without it

    yield pypool.set_num_threads
    pypool.set_num_threads(None)
