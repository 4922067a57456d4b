"""A pytest plugin for xdist's workers on a card, so that one failure costs only one test."""

import faulthandler
import os
import sys

import pytest

from pypool._backends.cuda.runtime import context

HANG_SECONDS = int(os.environ.get("PYPOOL_TEST_HANG_SECONDS", "150"))
IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
UNCAPTURED = os.dup(sys.stderr.fileno())


def pytest_runtest_logreport(report):
    """At once, since a time limit may come before pytest's summary does."""
    if report.failed and not IS_WORKER:
        print(f"\n{report.nodeid} failed:\n{report.longreprtext}", flush=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """xdist replaces a worker that ends, and gives the next one its remaining tests."""
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=UNCAPTURED)
    try:
        return (yield)
    finally:
        end_if_cuda_has_faulted()
        faulthandler.cancel_dump_traceback_later()


def end_if_cuda_has_faulted():
    """After a kernel's fault, every later CUDA call of the process fails."""
    try:
        for primary in context._primaries.values():
            with primary:
                primary.pycuda_context.synchronize()
    except RuntimeError as error:
        print(f"\nThis worker ends, because {error}", file=sys.__stderr__, flush=True)
        os._exit(1)
