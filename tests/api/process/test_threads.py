"""Thread counts, Python threads and forks."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pypool
from pypool import _core

needs_openmp = pytest.mark.skipif(not _core.has_openmp(), reason="built without OpenMP")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

PROBLEMS = {
    "planes": ((64, 56, 56), {"kernel": 3, "stride": 2, "padding": 1, "axes": (1, 2)}),
    "image": ((700, 701), {"kernel": 3, "stride": 1, "padding": 1}),
    "channels-last": ((60, 61, 67), {"kernel": 3, "stride": 1, "axes": (0, 1)}),
    "long": ((500, 501), {"kernel": 21, "stride": 3, "padding": "same"}),
    "long-1d": ((400_001,), {"kernel": 63, "stride": 1}),
    "volume": ((60, 61, 62), {"kernel": (3, 3, 3), "stride": 2}),
    "global": ((900, 901), {"kernel": (900, 901)}),
}


def every_result(x, window):
    """The bytes of each operation's result and gradient."""
    layers = [pypool.MaxPool(**window), pypool.AvgPool(**window), pypool.LpPool(**window)]
    layers += [pypool.AvgPool(**window, nan_policy="omit"), pypool.StochasticPool(**window, rng=0)]
    arrays = [pypool.eltwise("prod", [x, x, x])]
    for layer in layers:
        arrays += [y := layer(x), layer.backward(y)]
    y, mask = pypool.max_pool(x, **window, return_mask=True)
    arrays += [mask, pypool.max_unpool(arrays[-2], mask, x.shape, **window)]
    return [array.tobytes() for array in arrays]


def rough(shape, seed=0):
    """Values whose sums depend on the order of addition."""
    return np.random.default_rng(seed).random(shape, np.float32)


@needs_openmp
@pytest.mark.parametrize(("shape", "window"), PROBLEMS.values(), ids=PROBLEMS)
def test_the_same_bits_at_any_thread_count(set_threads, shape, window):
    x = rough(shape)
    set_threads(1)
    expected = every_result(x, window)
    for count in (2, 7):
        set_threads(count)
        assert pypool.get_num_threads() == count
        differing = [n for n, found in enumerate(every_result(x, window)) if found != expected[n]]
        assert not differing


@pytest.mark.parametrize("count", [1, 2, 7])
def test_the_first_bad_entry_is_named_at_any_thread_count(set_threads, count):
    x = rough((2000, 2000))
    y, mask = pypool.max_pool(x, 2, return_mask=True)
    mask[300::50, 7] = 0
    set_threads(count)
    with pytest.raises(ValueError, match=r"mask\[300, 7\] is 0,"):
        pypool.max_pool_backward(y, mask, x.shape, 2)


@pytest.mark.parametrize("shared_plan", [True, False])
def test_many_python_threads_at_once(shared_plan):
    count, window = 16, {"kernel": 3, "stride": 2, "padding": 1}
    inputs = [rough((300, 300 if shared_plan else 300 + n), n) for n in range(count)]
    start = threading.Barrier(count)

    def work(x):
        start.wait()
        return [every_result(x, window) for _ in range(3)]

    with ThreadPoolExecutor(count) as threads:
        found = list(threads.map(work, inputs))
    for x, repeats in zip(inputs, found, strict=True):
        assert repeats.count(every_result(x, window)) == 3


def in_threads(work, count=8):
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        work(number)

    with ThreadPoolExecutor(count) as threads:
        list(threads.map(run, range(count)))


def test_threads_fill_and_empty_the_cache_of_calls_at_once():
    x = np.arange(200.0)

    def work(number):
        for step in range(400):
            length = 100 + step * (number + 1) % 7
            assert (pypool.max_pool(x[:length], 2, 1) == x[1:length]).all()
            if step % 16 == number:
                _core.forget_prepared()

    in_threads(work)


def test_threads_never_share_a_kept_result():
    before, owners = pypool.get_result_cache_size(), {}

    def work(number):
        for step in range(500):
            shape = (32 + (number + step) % 3, 2**18)
            result = _core.allocate(shape, np.dtype("f4"), None)
            assert owners.setdefault(result.ctypes.data, number) == number
            if step % 8 == number:
                _core._mark_kept_blocks()
                pypool.set_result_cache_size(before // (1 + step % 3))
            del owners[result.ctypes.data]

    try:
        in_threads(work)
    finally:
        pypool.set_result_cache_size(before)


@on_linux
def test_a_thread_with_pythons_smallest_stack(python):
    script = """
        import contextlib, sys, threading, numpy, pypool
        def work():
            x = numpy.ones((500, 500), "f4")
            for kernel, stride in [(2, 2), (3, 1), (21, 1), (500, 1)]:
                y, mask = pypool.max_pool(x, kernel, stride, return_mask=True)
                pypool.max_pool_backward(y, mask.astype("f8"), x.shape, kernel, stride)
                for statistic in pypool.max_pool, pypool.std_pool, pypool.median_pool:
                    statistic(x, kernel, stride, 1, pad_mode="wrap", nodata=0)
                pypool.pyramid(x.ravel()[::-1], levels=20, nodata=0)
                layer = pypool.AvgPool(kernel, stride, dtype="f2")
                print(layer.backward(layer(x)).shape == x.shape)
        for kibibytes in range(128, 31, -4):
            with contextlib.suppress(ValueError):  # the least depends on Python's version
                threading.stack_size(kibibytes * 1024)
        if sys.version_info >= (3, 14):  # which keeps all but 16 KiB of the least for itself
            threading.stack_size(threading.stack_size() + 32 * 1024)
        threading.Thread(target=work).start()
    """
    assert python("-c", script).stdout == "True\n" * 4


@needs_openmp
@on_linux
@pytest.mark.parametrize(("side", "extra_threads"), [(8, 0), (3000, 2)])
def test_one_large_image_uses_every_thread_and_a_small_one_does_not(python, side, extra_threads):
    script = f"""
        import os, numpy, pypool
        before = len(os.listdir("/proc/self/task"))
        pypool.set_num_threads(3)
        pypool.max_pool(numpy.ones(({side}, {side}), "f4"), 2)
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert int(python("-c", script).stdout) == extra_threads


@needs_openmp
def test_threadpoolctl_limits_the_threads():
    import threadpoolctl

    before = pypool.get_num_threads()
    if before == 1:
        pytest.skip("only one thread to begin with")
    with threadpoolctl.threadpool_limits(1):
        assert pypool.get_num_threads() == 1
    assert pypool.get_num_threads() == before


@needs_openmp
def test_the_setting_leaves_other_users_of_openmp_alone(set_threads):
    import threadpoolctl

    before = threadpoolctl.threadpool_info()
    assert any(library["user_api"] == "openmp" for library in before)
    set_threads(5)
    pypool.max_pool(np.ones((2000, 2000), np.float32), 2)
    assert threadpoolctl.threadpool_info() == before


def test_omp_num_threads_limits_the_threads(python):
    script = "import pypool; print(pypool.get_num_threads())"
    assert int(python("-c", script, OMP_NUM_THREADS="1").stdout) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_pool(python):
    script = """
        import os, signal, numpy, pypool
        x = numpy.random.default_rng(0).random((2000, 2000), "f4")
        pypool.set_num_threads(2)
        y = pypool.max_pool(x, 2)
        if os.fork() == 0:
            signal.alarm(120)  # a child that hangs must not outlive the test
            pypool.set_num_threads(2)
            os._exit(int((pypool.max_pool(x, 2) != y).any()))
        assert os.wait()[1] == 0
        assert (pypool.max_pool(x, 2) == y).all()
    """
    python("-c", script)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
@pytest.mark.parametrize("name", ["worker", "pool (2) a", ")", "a\nb) c"])
def test_a_forked_child_that_is_first_to_import_pypool_uses_one_thread(python, name):
    script = f"""
        import ctypes, os, pathlib
        try:
            ctypes.CDLL("libgomp.so.1")
        except OSError:
            raise SystemExit("no libgomp")
        pathlib.Path("/proc/self/comm").write_text({name!r})
        if os.fork() == 0:
            import pypool
            pypool.set_num_threads(2)
            os._exit(pypool.get_num_threads())
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    process = python("-c", script, check=False)
    if "no libgomp" in process.stderr:
        pytest.skip("only GNU OpenMP hangs after a fork")
    assert process.stdout == "1\n", process.stderr
