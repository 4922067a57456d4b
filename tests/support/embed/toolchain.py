"""Build and run C programs against libpypool.

They use the installed library, unless PYPOOL_TEST_LIBRARY names the folder of another build. CC,
CFLAGS and PYPOOL_TEST_EMULATOR then say how to make and run programs that suit it.
"""

import os
import shlex
import subprocess
import sysconfig
from functools import cache
from pathlib import Path

import pypool

HERE = Path(__file__).parents[2] / "capi"
EXAMPLES = HERE.parents[1] / "examples" / "embed"
HEADER = Path(pypool.get_include(), "pypool.h")
PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

OTHER_LIBRARY = os.environ.get("PYPOOL_TEST_LIBRARY")
EMULATOR = shlex.split(os.environ.get("PYPOOL_TEST_EMULATOR", ""))
# Even on a library that is not instrumented, these see its leaks, frees, copies and fills.
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"
CFLAGS = shlex.split(os.environ.get("CFLAGS", "") if OTHER_LIBRARY else SANITIZERS)


def run(*command, cwd=None, env=None, status=0):
    """The finished process, which must have ended with `status`."""
    env = {**os.environ, "PATH": PATH} if env is None else env
    process = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert process.returncode == status, f"{command}\n{process.stdout}\n{process.stderr}"
    return process


@cache
def config(option):
    return run("pypool-config", option).stdout.rstrip("\n")


def build(folder, *sources, flags=CFLAGS):
    """The command that runs a program made of these files of tests/capi."""
    program = folder / Path(sources[0]).stem
    libraries = shlex.split(config("--libs"))
    if OTHER_LIBRARY:
        libraries = [f"-L{OTHER_LIBRARY}", f"-Wl,-rpath,{OTHER_LIBRARY}", "-lpypool"]
    run(
        *shlex.split(os.environ.get("CC", "cc")),
        *("-g", "-pthread", *STRICT, *flags, f"-I{HEADER.parent}"),
        *(HERE / source for source in sources),
        *(*libraries, "-ldl", "-o", program),
    )
    return [*EMULATOR, program]
