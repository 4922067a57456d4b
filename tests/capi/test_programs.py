"""The tests that are C programs. Each must succeed and print nothing, like the library."""

import os

import pytest
from embed import toolchain

from pypool import _core

HAS_THREADS = _core.has_openmp() and os.environ.get("PYPOOL_OPENMP") != "0"


def assert_passes(command, *arguments, **variables):
    process = toolchain.run(*command, *arguments, env={**os.environ, **variables})
    assert (process.stdout, process.stderr) == ("", "")


def test_bad_pointers_and_wrong_plans(tmp_path):
    assert_passes(toolchain.build(tmp_path, "misuse.c"))


def test_many_threads_share_a_plan(tmp_path):
    assert_passes(toolchain.build(tmp_path, "shared_plan.c"))


@pytest.mark.skipif(not HAS_THREADS, reason="the library was built without OpenMP")
def test_the_library_has_threads_and_survives_a_fork(tmp_path):
    assert_passes(toolchain.build(tmp_path, "own_threads.c"))


@pytest.mark.skipif(
    "-fsanitize" in os.environ.get("CFLAGS", ""), reason="a sanitizer has its own allocator"
)
def test_each_failed_allocation_gives_a_status(tmp_path):
    assert_passes(toolchain.build(tmp_path, "starved.c", flags=[]))


@pytest.mark.skipif("-fsanitize" in os.environ.get("CFLAGS", ""), reason="a sanitizer adds to it")
def test_the_stack_stays_within_its_promise(tmp_path):
    command = toolchain.build(tmp_path, "stack.c", flags=[])
    for level in _core.instruction_sets():
        assert_passes(command, PYPOOL_ISA=level)


def test_the_fuzz_target_on_seeded_bytes(tmp_path):
    command = toolchain.build(tmp_path, "fuzz_seeded.c", "fuzz.c")
    for level in _core.instruction_sets():
        assert_passes(command, "4000", PYPOOL_ISA=level)


def test_an_average_reads_no_stale_scratch(tmp_path):
    assert_passes(toolchain.build(tmp_path, "stale_scratch.c"))
