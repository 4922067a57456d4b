"""What a call takes from its process and leaves behind: floating-point modes, and memory."""

import platform
import sys
import tracemalloc

import numpy as np
import pytest

import pypool

with_glibc_on_x86 = pytest.mark.skipif(
    (sys.platform, platform.machine(), platform.libc_ver()[0]) != ("linux", "x86_64", "glibc"),
    reason="uses glibc's functions and numbers for <fenv.h>",
)
PRELUDE = """
        import ctypes, numpy, pypool
        libm, INVALID, UPWARD = ctypes.CDLL("libm.so.6"), 1, 0x800
        x = numpy.random.default_rng(0).random((900, 900), "f4")
"""
MEBIBYTE = 2**20


@with_glibc_on_x86
def test_the_callers_rounding_is_ignored_and_kept(python):
    script = """
        expected, one, tiny = pypool.avg_pool(x, 3, 1).tobytes(), 1.0, 1e-30
        libm.fesetround(UPWARD)
        assert pypool.avg_pool(x, 3, 1).tobytes() == expected
        assert one + tiny > one
    """
    python("-c", PRELUDE + script)


@with_glibc_on_x86
def test_the_callers_flags_and_traps_are_untouched(python):
    script = """
        x[5, 5], infinity = numpy.nan, float("inf")
        libm.feclearexcept(INVALID)
        pypool.max_pool(x, 3, 1)
        assert not libm.fetestexcept(INVALID)
        infinity - infinity
        pypool.max_pool(x, 3, 1)
        assert libm.fetestexcept(INVALID)
        libm.feclearexcept(INVALID)
        libm.feenableexcept(INVALID)
        y = pypool.max_pool(x, 3, 1)
        libm.fedisableexcept(INVALID)
        assert numpy.isnan(y).sum() == 9
    """
    python("-c", PRELUDE + script)


def large_result(value, mebibytes=32):
    shape = (mebibytes, MEBIBYTE // 4)
    return pypool.avg_pool_backward(np.float32([[value]]), shape, shape, divisor=1)


def test_a_large_result_is_reused_only_once_no_view_of_it_is_left():
    view = large_result(1)[0, ::1000]
    address = view.ctypes.data
    other = large_result(2)
    assert (view == 1).all() and (other == 2).all()
    del view
    results = [large_result(3) for _ in range(8)]
    assert address in [result.ctypes.data for result in results]
    assert all(result.flags.writeable and (result == 3).all() for result in results)
    assert (other == 2).all()


def test_at_most_256_mib_are_kept_for_reuse():
    tracemalloc.start()
    try:
        for mebibytes in (60, 61, 62, 63, 64, 65, 257):
            large_result(1, mebibytes)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 250 * MEBIBYTE < kept < 257 * MEBIBYTE


@pytest.mark.parametrize("mebibytes", [0, 100])
def test_the_size_of_the_cache_can_be_set(mebibytes):
    before = pypool.get_result_cache_size()
    tracemalloc.start()
    try:
        alive = large_result(1, 43)
        large_result(1, 41), large_result(1, 42)
        pypool.set_result_cache_size(mebibytes * MEBIBYTE)
        assert large_result(1, 42).flags.owndata == (mebibytes == 0)
        del alive
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        pypool.set_result_cache_size(before)
    assert kept // MEBIBYTE == (85 if mebibytes else 0)
    with pytest.raises(ValueError, match="nbytes must be between 0 and"):
        pypool.set_result_cache_size(-1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_system_may_take_a_kept_result_back(python):
    script = """
        import pathlib, time, numpy, pypool

        def offered():
            text = pathlib.Path("/proc/self/smaps_rollup").read_text()
            return int(text.split("LazyFree:")[1].split()[0]) // 1024

        pypool.avg_pool_backward(numpy.ones((1, 1), "f4"), (4096, 4096), 4096)
        for _ in range(600):
            time.sleep(0 if offered() >= 60 else 0.1)
        assert offered() >= 60
        print(pypool.avg_pool_backward(numpy.ones((1, 1), "f4"), (4096, 4096), 4096).sum())
    """
    assert python("-c", script).stdout == "1.0\n"
