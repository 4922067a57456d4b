"""Run benchmark suites, and print their figures.

Only a whole suite, with its peers, is saved in benchmarks/results, where report.py reads it.
"""

from __future__ import annotations

import argparse
import multiprocessing
import pkgutil
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import environment
from harness.results import DIRECTORY, Result
from harness.suite import SUITES, Options

_DEFAULT = [name for name in SUITES if not name.startswith("cuda")]
_QUIET_CORES = 0.15


def main() -> None:
    arguments = _parse_arguments()
    options = Options(
        tuple(arguments.rows), tuple(arguments.tables), arguments.peers, arguments.smoke
    )
    directory = arguments.output or (DIRECTORY if options == Options() else None)
    failed = []
    for name in arguments.suites or _DEFAULT:
        print(f"## {name}\n", flush=True)
        try:
            result = _run_and_print(SUITES[name], options)
        except Exception:
            traceback.print_exc()
            failed.append(name)
            continue
        failed += result.failed_rows
        if directory is not None and (arguments.output or not result.failed_rows):
            result.save(directory / f"{name}.json")
    if failed:
        sys.exit(f"These failed: {'; '.join(failed)}")


def _run_and_print(suite: str, options: Options) -> Result:
    start, others_at_start = time.perf_counter(), environment.time_spent_by_others()
    # A process for each suite, so that none inherits another's thread pools or heap.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        result = process.submit(_run_suite, suite, options).result()
    seconds = time.perf_counter() - start
    for table in result.tables:
        print(table.markdown(), end="\n\n")
    print(f"It took {seconds:.0f} s{'' if result.tables else ', and no row matched'}.\n")
    busy_cores = (environment.time_spent_by_others() - others_at_start) / seconds
    if busy_cores > _QUIET_CORES:
        result.environment["other work"] = f"{busy_cores:.1f} cores"
        print(f"Other work kept {busy_cores:.1f} cores busy, which distorts threaded timings.\n")
    return result


def _run_suite(suite: str, options: Options) -> Result:
    result: Result = pkgutil.resolve_name(suite)(options)
    result.tables = [t for t in result.tables if t.rows and options.wants_table(t.name)]
    result.environment = environment.describe() | result.environment
    return result


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: the CPU's)")
    add("--rows", nargs="+", default=[], metavar="PATTERN", help="such as lenet 'vgg-*'")
    add("--tables", nargs="+", default=[], metavar="PATTERN", help="such as 'step-*' '*-nhwc'")
    add("--no-peers", dest="peers", action="store_false", help="time only pypool and the floor")
    add("--smoke", action="store_true", help="only check that the suites run, at small sizes")
    add("--output", type=Path, metavar="DIRECTORY", help="save the results there, even if partial")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite is called {unknown[0]}: choose from {', '.join(SUITES)}")
    return arguments


if __name__ == "__main__":
    main()
