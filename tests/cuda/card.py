"""Check pypool on a card, in parts of under nine minutes each. run.sh prepares its environment.

Each step is a process with a time limit, and the next one starts whatever became of it. Output goes
to log.txt as it comes, and each step's verdict to summary.txt. Arguments after -- go to each step.
"""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
EMULATED = os.environ.get("PYPOOL_TEST_CUDA") == "emulated"

# In seconds. A run of one part ends within nine minutes, even if its set-up took longer than this.
LONGEST_PART = 480
SET_UP = 50
SHOWN_LINES = 20  # of a step's output

# These only compile, which needs no card. All other files test kernels, but for NOT_OF_KERNELS.
WITHOUT_CARD = ["real_nvcc", "nvrtc", "card", "buffering"]
NOT_OF_KERNELS = ["contexts", "dlpack", "interplay", "runtime", "sizes", "smoke", "streams"]
NOT_OF_KERNELS += ["tensors"]
REHEARSED_ROWS = ["lenet", "* 3 float32", "*array*", "*tensor", "*_pool2d"]
REHEARSED_ROWS += ["max_pool2d 3/2, 8*"]


class Step(NamedTuple):
    name: str
    seconds: float
    command: list
    variables: tuple = ()
    evidence: tuple = ()  # patterns that its output must hold, for it to pass


def pytest(workers, *arguments):
    options = ["-v", "--tb=short", "-p", "no:cacheprovider", "-p", "gpu.card_plugin"]
    options += ["-n", "auto", f"--maxprocesses={workers}", "--max-worker-restart=100"]
    options += ["--dist=worksteal"]  # or one worker is left with all of the slow, drawn tests
    # Test the installed pypool, not one in the current directory.
    return ["env", "PYTHONSAFEPATH=1", sys.executable, "-m", "pytest", *options, *arguments]


def files_but(names):
    return sorted(
        path for path in HERE.rglob("test_*.py") if path.stem.removeprefix("test_") not in names
    )


def smoke(folder):
    command = pytest(8, "-m", "smoke", HERE / "test_smoke.py", HERE / "host/test_interplay.py")
    return [Step("smoke", 90, command)]


def benchmark(folder):
    options = ["--output", folder, *(["--smoke", "--rows", *REHEARSED_ROWS] if EMULATED else [])]
    limits = {"cuda": 110, "cuda-half": 140, "cuda-filters": 120, "cuda-torch": 70, "cuda-host": 40}
    command = ["env", "-u", "PYTHONSAFEPATH", sys.executable, ROOT / "benchmarks/run.py"]
    return [Step(suite, limit, [*command, suite, *options]) for suite, limit in limits.items()]


def tests(folder):
    command = pytest(12, *files_but(WITHOUT_CARD), ROOT / "tests/dialects/legacy")
    return [Step("tests", LONGEST_PART, command)]


def checker(tool, *own_options):
    command = [
        *("compute-sanitizer", f"--tool={tool}", *own_options, "--error-exitcode=1"),
        *("--target-processes=all", "--max-connections=64"),
        "--require-cuda-init=no",  # xdist's first process never starts CUDA
        "--destroy-on-device-error=kernel",
        *pytest(8, *files_but(WITHOUT_CARD + NOT_OF_KERNELS)),
    ]
    mode = "PYPOOL_TEST_CUDA", "sanitized" if EMULATED else "checked"  # see conftest.py
    # Its status can be 0 though pytest crashed, or never started.
    evidence = r"(ERROR|RACECHECK) SUMMARY: 0 ", r"= \d+ passed(?!.* error).* in \d"
    return lambda folder: [Step(tool, LONGEST_PART, command, (mode,), evidence)]


PARTS = {
    "smoke": smoke,
    "benchmark": benchmark,
    "tests": tests,
    "memcheck": checker("memcheck", "--padding=32", "--report-api-errors=no"),
    "initcheck": checker("initcheck"),
    "racecheck": checker("racecheck"),
}


def seconds_for(steps):
    """How long a run of these steps may take, from the start of run.sh."""
    return SET_UP + max(LONGEST_PART, sum(step.seconds for step in steps))


def verdict_of(step, log, deadline):
    environment = {**os.environ, "PYTHONUNBUFFERED": "1", **dict(step.variables)}
    try:
        process = subprocess.Popen(
            step.command, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    except OSError as error:
        return f"could not start ({error})"
    try:
        status = process.wait(min(step.seconds, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return "ran out of time"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # or a worker could keep the card busy
        process.wait()
    return f"failed with status {status}" if status else "passed"


def run(steps, folder, set_up=0):
    """Whether all passed. The files grow, so parts that run apart can share a folder.

    The seconds that the `set_up` has taken count towards the limit of the whole run.
    """
    deadline = time.monotonic() - set_up + seconds_for(steps)
    folder.mkdir(parents=True, exist_ok=True)
    lines, passed = [], True
    for step in steps:
        print(f"## {step.name}", flush=True)
        with (folder / "log.txt").open("ab+", buffering=0) as log:
            log.write(f"## {step.name}\n".encode())
            position, start = log.tell(), time.monotonic()
            verdict = verdict_of(step, log, deadline)
            log.seek(position)
            output = log.read().decode(errors="replace")
        print(*output.splitlines()[-SHOWN_LINES:], sep="\n")
        if verdict == "passed" and not all(re.search(sign, output) for sign in step.evidence):
            verdict = "ended without a clean report"
        passed &= verdict == "passed"
        lines.append(f"{step.name}: {verdict} after {time.monotonic() - start:.0f} s")
        with (folder / "summary.txt").open("a") as summary:
            print(lines[-1], file=summary)
    print("## summary", *lines, f"All output is in {folder / 'log.txt'}.", sep="\n")
    return passed


def main(words):
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser("run.sh card", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--output", type=Path, default=ROOT / "build/card", metavar="DIRECTORY")
    parser.add_argument("--set-up", type=float, default=0, help=argparse.SUPPRESS)  # from run.sh
    arguments = parser.parse_args(words[:split])
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]}: choose from {', '.join(PARTS)}")
    steps = [
        step._replace(command=[*step.command, *words[split + 1 :]])
        for part in arguments.parts or PARTS
        for step in PARTS[part](arguments.output)
    ]
    return run(steps, arguments.output, arguments.set_up)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the step ends too
    sys.exit(not main(sys.argv[1:]))
