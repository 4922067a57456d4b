"""Huge arrays, absurd parameters, and memory that runs out or leaks.

The scripts cap their address space, which a sanitizer's shadow memory would not survive.
"""

import sys
import textwrap

import numpy as np
import pytest

import pypool

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")

PRELUDE = """
import resource, sys, numpy as np, pypool

def megabytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024

def allow_only(spare_megabytes):
    limit = int((megabytes("VmSize") + spare_megabytes) * 2**20)
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))

def outcome(call):
    try:
        return call()
    except (ValueError, MemoryError) as error:
        return "ValueError" if isinstance(error, ValueError) else "MemoryError"
"""


@pytest.fixture
def script(python):
    return lambda text: python("-c", PRELUDE + textwrap.dedent(text)).stdout.splitlines()


def sparse(shape, marks):
    """Pages that are never written take no memory, so a huge array of zeros is cheap."""
    x = np.zeros(shape, np.uint8)
    for cell, value in marks.items():
        x[cell] = value
    return x


def test_one_plane_of_more_than_2_to_the_31_cells():
    side = 46_400
    marks = {(0, 3): 5, (side - 50, 1001): 7, (side - 1, side - 1): 9}
    x = sparse((side, side), marks)
    y, mask = pypool.max_pool(x, 2, 50, 1, return_mask=True)
    assert mask.dtype == np.int64
    assert y[-2, 20] == 0 and y[-1, -1] == 9 and mask[-1, -1] == side**2 - 1 > 2**31
    y, mask = pypool.max_pool(x, 100, return_mask=True)
    assert dict(zip(mask[y > 0], y[y > 0], strict=True)) == {
        row * side + column: value for (row, column), value in marks.items()
    }
    assert pypool.avg_pool(x, 2, (side - 2) // 3)[-1, -1] == 9 / 4


def test_one_axis_of_more_than_2_to_the_31_cells():
    x = sparse(2**31 + 10, {2**31 + 7: 200})
    y, mask = pypool.global_max_pool(x, return_mask=True)
    assert (y.tolist(), mask.tolist()) == ([200], [2**31 + 7])
    assert pypool.adaptive_avg_pool(x, 2).tolist() == pytest.approx([0, 400 / x.size], rel=1e-9)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_batch_of_more_than_2_to_the_32_elements(channels_last):
    shape = (1025, 512, 512, 16) if channels_last else (1025, 16, 512, 512)
    x = sparse(shape, {(-1, -1, -1, -1): 8})
    window = {"kernel": 2, "stride": 510, "axes": (1, 2) if channels_last else (2, 3)}
    y, mask = pypool.max_pool(x, **window, return_mask=True)
    assert (y.sum(), y.flat[-1], mask.flat[-1], mask.dtype) == (8, 8, 512**2 - 1, np.int32)
    assert pypool.avg_pool(x, **window).flat[-1] == 2


@pytest.mark.parametrize("shape", [(4100, 4100), (4100**2,)])
def test_indices_past_2_to_the_24_are_exact(shape):
    x = np.zeros(shape, np.float32)
    cells = [2**24 + 1, x.size - 1]
    x.flat[cells] = 1
    y, mask = pypool.max_pool(x, 2, return_mask=True)
    assert mask[y > 0].tolist() == cells
    layer = pypool.MaxPool(2)
    assert np.array_equal(layer.backward(layer(x)), x)
    assert np.array_equal(layer.backward(y, mask), x)
    assert np.array_equal(pypool.max_unpool(y, mask, shape, 2), x)
    assert pypool.global_max_pool(x, return_mask=True)[1].item() == cells[0]
    with pytest.raises(ValueError, match="mask_dtype float32"):
        pypool.max_pool(x, 2, return_mask=True, mask_dtype=np.float32)


ABSURD_CALLS = {
    "pypool.max_pool(x, 2**31)": "ValueError",
    "pypool.max_pool(x, 10**30)": "ValueError",
    "pypool.max_pool(x, 2, 2**31)": "ValueError",
    "pypool.max_pool(x, 2, padding=2**31)": "ValueError",
    "pypool.max_pool(x, 2, padding=most)": "ValueError",
    "pypool.max_pool(x, 2**16 + 1, dilation=2**15, padding='same')": "ValueError",
    "pypool.max_pool(x, 2, 1, 2**30, dilation=2**30)": "ValueError",
    "pypool.max_pool(x, most, 1, most - 1)": "ValueError",
    "[outcome(lambda: pypool.output_shape((n,), 2, 1, n, dilation=n + 1))"
    " for n in range(2**30, 2**30 + 100)][-1]": "ValueError",
    "pypool.max_pool(x, range(1, 10**12))": "ValueError",
    "pypool.adaptive_avg_pool(x, most)": "ValueError",
    "pypool.avg_pool_backward(x, (2**62, 2**62), 2)": "ValueError",
    "pypool.max_pool(x[0], most, 1, most - 1)": "MemoryError",
    "pypool.adaptive_avg_pool(x, 2**20)": "MemoryError",
    "pypool.max_unpool([[1.0]], [[0]], (2**20, 2**20), 2**20)": "MemoryError",
    # These are legal, and must cost what the data costs, not what the window does.
    "pypool.max_pool(x, 1, most).item()": "0.0",
    "pypool.max_pool(x, most, 1, 'same').min()": "15.0",
    "pypool.max_pool(x, most, 1, 'same', return_mask=True)[1].min()": "15",
    "pypool.avg_pool(x, most, 1, 'same').max()": "7.5",
    "pypool.avg_pool(x[None], (most,) * 3, 1, 'same', count_include_pad=True).min() > 0": "True",
    "pypool.avg_pool_backward(x, x.shape, most, 1, 'same').max()": "7.5",
    "pypool.max_pool(x, 3, 1, 'same', dilation=2**29).sum()": "120.0",
    "(layer := pypool.MaxPool(most, 1, 'same')).backward(layer(x))[3, 3]": "240.0",
    "(layer := pypool.LpPool(most, 1, 'same', p=1)).backward(layer(x))[3, 3]": "1920.0",
    "pypool.stochastic_pool(x, most, 1, 'same').min() > 0": "True",
    "pypool.output_shape((2**60,), 2, 1)[0] == 2**60 - 1": "True",
    "pypool.max_pool(np.empty((0, 2**28, 2**28)), (2, 2)).size": "0",
}


@on_linux
def test_absurd_parameters_under_a_memory_cap(script):
    printed = script(f"""
        x, most = np.arange(16.0).reshape(4, 4), 2**31 - 1
        allow_only(100)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))  # a hang then fails quickly
        for call in {list(ABSURD_CALLS)!r}:
            print(call, flush=True, file=sys.stderr)
            print(outcome(lambda: eval(call)))
    """)
    assert dict(zip(ABSURD_CALLS, printed, strict=True)) == ABSURD_CALLS


@on_linux
def test_a_failed_allocation_raises_and_leaves_pypool_usable(script):
    printed = script("""
        pypool.set_num_threads(1)
        x, layer = np.ones(2**25, "f4"), pypool.MaxPool(2, 1)
        out = np.empty_like(x)
        layer(x[:3])
        allow_only(16)
        print(outcome(lambda: pypool.max_pool(x, 2, 1)))  # the result
        print(outcome(lambda: layer(x, out=out[1:])))  # the stored mask
        print(outcome(lambda: pypool.avg_pool(out[::-1], 1, out=out)))  # overlap
        print(outcome(lambda: pypool.max_pool(x, 2**22, 1, "same", dilation=2, out=out)))  # scratch
        print(layer.backward([1.0, 1.0]).tolist(), pypool.avg_pool(x, 1, out=out).min())
    """)
    assert printed == ["MemoryError"] * 4 + ["[1.0, 1.0, 0.0] 1.0"]


@on_linux
def test_scratch_memory_is_small_beside_the_arrays(script):
    printed = script("""
        pypool.set_num_threads(2)
        x = np.ones((4096, 4096), "f4")
        y, mask = np.ones_like(x), np.ones(x.shape, "i4")
        before = megabytes("VmHWM") - megabytes("RssFile")  # which has the kernels' code
        for kernel in (3, 31):
            pypool.max_pool(x, kernel, 1, "same", return_mask=True, out=(y, mask))
            pypool.max_pool_backward(x, mask, x.shape, kernel, 1, "same", out=y)
            pypool.avg_pool(x, kernel, 1, "same", out=y)
            pypool.avg_pool_backward(x, x.shape, kernel, 1, "same", out=y)
        print((megabytes("VmHWM") - megabytes("RssFile") - before) * 2**20 / x.nbytes)
    """)
    assert float(printed[0]) < 1 / 8


@on_linux
def test_memory_does_not_grow_over_many_calls(script):
    printed = script("""
        x = np.ones((3, 40), "f4")
        def calls(sizes):
            for size in sizes:  # new plans each time, which the caches must not hoard
                for kind in (pypool.MaxPool, pypool.AvgPool, pypool.StochasticPool):
                    layer = kind(3, (1, size), 1)
                    layer.backward(layer(x))
                pypool.eltwise("sum", [x, x], coeffs=[1, size])
                outcome(lambda: pypool.max_unpool(x, -2 * x, x.shape, 1))
        calls(range(1, 3000))
        before, references = megabytes("VmRSS"), sys.getrefcount(x)
        calls(range(3000, 9000))
        print(megabytes("VmRSS") - before, sys.getrefcount(x) - references, sep="\\n")
    """)
    assert float(printed[0]) < 1
    assert int(printed[1]) == 0


@on_linux
@pytest.mark.parametrize(
    "call",
    [
        "pypool.max_pool(x[: 150 * 2**20], 1)",
        "pypool.max_pool(x[: 30 * 2**20], 1)",
        "pypool.median_pool(x[: 2**26].view('f8'), 2**23)",
    ],
    ids=["large-result", "small-result", "scratch"],
)
def test_memory_that_only_the_result_cache_holds_is_given_up(script, call):
    lines = script(f"""
        pypool.set_num_threads(1)
        x = np.zeros(250 * 2**20, "u1")
        pypool.max_pool(x, 1)
        allow_only(10)
        print(outcome(lambda: {call}.max() == 0))
    """)
    assert lines == ["True"]
