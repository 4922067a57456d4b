"""Run a script in a fresh interpreter, for what happens only once in a process."""

import os
import subprocess
import sys
from pathlib import Path

SUPPORT = Path(__file__).parents[1]


def run(script, directory, **environment):
    """What the script printed. It must end well, and without a word from PyCUDA's clean-up."""
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(SUPPORT)]))
    ended = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script],
        cwd=directory,
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout
