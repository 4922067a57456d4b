import os
import subprocess
import sys
import textwrap

import pytest

import pypool

HANG_SECONDS = 900  # far above any real run: it only turns a hang into a failure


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
    yield pypool.set_num_threads
    pypool.set_num_threads(None)
