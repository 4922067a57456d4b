"""The tests that are C programs. Each must succeed, and the library must print nothing."""

import os

import pytest
from embed import toolchain

from pypool import _core

HAS_THREADS = _core.has_openmp() and os.environ.get("PYPOOL_OPENMP") != "0"
# A library for another processor has other instruction sets than the extension.
LEVELS = os.environ.get("PYPOOL_TEST_LEVELS", "").split() or _core.instruction_sets()


def assert_passes(command, *arguments, **variables):
    process = toolchain.run(*command, *arguments, env={**os.environ, **variables})
    assert (process.stdout, process.stderr) == ("", "")


def test_bad_pointers_and_wrong_plans(tmp_path):
    assert_passes(toolchain.build(tmp_path, "misuse.c"))


def test_ranges_and_boxes(tmp_path):
    assert_passes(toolchain.build(tmp_path, "listed.c"))


def test_only_this_architectures_instruction_sets_are_accepted(tmp_path):
    command = toolchain.build(tmp_path, "instruction_set.c")

    def chosen(cap: str) -> str:
        return toolchain.run(*command, env={**os.environ, "PYPOOL_ISA": cap}).stdout

    assert [chosen(level) for level in LEVELS] == LEVELS
    assert (chosen("baseline"), chosen("")) == (LEVELS[0], LEVELS[-1])
    for foreign in ["avx2", "avx512"] if "neon" in LEVELS else ["neon"]:
        assert "PYPOOL_ISA names no instruction set" in chosen(foreign)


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
    for level in LEVELS:
        assert_passes(command, PYPOOL_ISA=level)


def test_the_fuzz_target_on_seeded_bytes(tmp_path):
    command = toolchain.build(tmp_path, "fuzz_seeded.c", "fuzz.c")
    for level in LEVELS:
        assert_passes(command, "4000", PYPOOL_ISA=level)


def test_an_average_reads_no_stale_scratch(tmp_path):
    assert_passes(toolchain.build(tmp_path, "stale_scratch.c"))
