"""Starting CUDA, compiling, and what happens when something is missing or fails."""

import shutil

import documents
import numpy as np
import pytest
from gpu import processes, rig
from gpu.rig import driver

import pypool
from pypool._backends.cuda import DeviceArray
from pypool._backends.cuda.runtime import compiler, memory

X = np.arange(16, dtype=np.float32).reshape(4, 4)
Y = [[5, 7], [13, 15]]
POOL = """
import numpy as np, pypool
def pool():
    try:
        print(pypool.max_pool(np.arange(16, dtype="f").reshape(4, 4), 2, device="cuda").tolist())
    except RuntimeError as error:
        print(error)
"""
NVCC = {"PYPOOL_CUDA_COMPILER": "nvcc"}
POOLED = "[[5.0, 7.0], [13.0, 15.0]]\n"


def test_nothing_starts_before_the_first_call(tmp_path):
    script = "import sys; pypool.show_config(); pypool.release_cuda_memory()\n"
    script += "print('pycuda' in sys.modules)"
    printed = processes.run(f"{POOL}\n{script}\npool(); pypool.show_config()", tmp_path)
    assert "CUDA: PyCUDA is installed and not used yet; nvcc is /" in printed
    assert f"False\n{POOLED}" in printed
    assert "CUDA: PyCUDA is installed and in use" in printed


def test_without_pycuda(tmp_path):
    script = f"import sys; sys.modules['pycuda'] = None\n{POOL}\npool(); pypool.show_config()"
    printed = processes.run(script, tmp_path)
    assert "pip install pycuda" in printed
    assert "CUDA: PyCUDA is not installed" in printed


@pytest.mark.parametrize("absent", ["cuda", "cuda.bindings"])
def test_without_nvidias_bindings(absent, tmp_path):
    script = f"import sys; sys.modules[{absent!r}] = None\n{POOL}\npool(); pypool.show_config()"
    script += "\nprint(pypool._backends.cuda.is_installed())"
    printed = processes.run(script, tmp_path)
    assert "pip install cuda-bindings" in printed
    assert "CUDA: cuda-bindings is not installed" in printed
    assert printed.endswith("False\n")


@pytest.mark.emulator
def test_without_a_driver(tmp_path):
    (tmp_path / "libcuda.so.1").touch()  # hides any real one
    printed = processes.run(f"{POOL}\npool()", tmp_path, LD_LIBRARY_PATH=str(tmp_path))
    assert "needs NVIDIA's driver" in printed


def test_without_a_card(tmp_path):
    assert "no usable card" in processes.run(f"{POOL}\npool()", tmp_path, CUDA_VISIBLE_DEVICES="")


def test_without_that_card():
    with pytest.raises(RuntimeError, match="there is no device cuda:99"):
        pypool.max_pool(X, 2, device="cuda:99")


def test_nvcc_is_needed_only_for_what_is_not_on_disk(tmp_path):
    cache = tmp_path / "cache"

    def pool(**more):
        more |= {"PYPOOL_CUDA_CACHE": str(cache), **NVCC}
        return processes.run(f"{POOL}\npool()", tmp_path, **more)

    assert "nvcc is not on PATH" in pool(PATH="")
    assert pool() == POOLED
    assert pool(PATH="") == POOLED
    (stored,) = cache.iterdir()
    stored.write_bytes(stored.read_bytes()[:-100])
    assert "nvcc is not on PATH" in pool(PATH="")
    assert pool() == POOLED


def test_a_changed_header_is_not_served_from_the_cache(tmp_path):
    sources, cache = shutil.copytree(compiler.CUDA_SOURCES, tmp_path / "cuda"), tmp_path / "cache"
    script = f"""{POOL}
import pathlib
from pypool._backends.cuda.runtime import compiler, nvrtc
compiler.CUDA_SOURCES = nvrtc.CUDA_SOURCES = pathlib.Path({str(sources)!r})
pool()"""
    assert processes.run(script, tmp_path, PYPOOL_CUDA_CACHE=str(cache)) == POOLED
    (sources / "core/cells.cuh").write_text("#error changed")
    assert "changed" in processes.run(script, tmp_path, PYPOOL_CUDA_CACHE=str(cache))


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path):
    (tmp_path / "file").touch()
    cache = str(tmp_path / "file" / "cache")
    assert processes.run(f"{POOL}\npool()", tmp_path, PYPOOL_CUDA_CACHE=cache) == POOLED


def pool_with_nvcc(script, folder):
    nvcc = folder / "nvcc"
    nvcc.write_text(f"#!/bin/sh\n{script}\n")
    nvcc.chmod(0o700)
    places = dict.fromkeys(["PATH", "PYPOOL_CUDA_CACHE", "TMPDIR"], str(folder))
    return processes.run(f"{POOL}\npool()", folder, **places, **NVCC)


def test_a_failing_compiler_is_quoted(tmp_path):
    complaint = "unsupported gpu architecture"
    assert complaint in pool_with_nvcc(f"echo {complaint} >&2; exit 1", tmp_path)


def test_code_that_the_driver_refuses_is_not_kept(tmp_path):
    refusal = pool_with_nvcc("echo from a newer toolkit >kernel.cubin", tmp_path)
    assert processes.run(f"{POOL}\npool()", tmp_path, PYPOOL_CUDA_CACHE=str(tmp_path)) == POOLED
    assert f"cannot load what {tmp_path / 'nvcc'} compiled" in refusal


def test_a_forked_child_is_told_why_it_cannot_pool(tmp_path):
    script = """
import os, sys
from pypool._backends.cuda import DeviceArray
kept = DeviceArray.zeros((4,), "f")
if os.fork() == 0:
    pool()
    sys.exit()
assert os.wait()[1] == 0
pool()
"""
    in_child, in_parent = processes.run(POOL + script, tmp_path).splitlines(keepends=True)
    assert "'spawn' or 'forkserver'" in in_child
    assert in_parent == POOLED


@pytest.mark.parametrize("start", ["import pycuda.autoinit", "import pycuda.autoprimaryctx", ""])
def test_a_process_ends_quietly(start, tmp_path):
    script = """
import threading
thread = threading.Thread(target=pool)
thread.start()
thread.join()
pool()
"""
    assert processes.run(start + POOL + script, tmp_path) == POOLED * 2


@pytest.mark.emulator
@pytest.mark.parametrize("layer", [pypool.MaxPool(3, 2, 1), pypool.GlobalAvgPool()], ids=repr)
def test_other_sizes_need_no_other_kernel(layer):
    def step(shape):
        layer.backward(layer(DeviceArray.zeros(shape, np.float32)))

    step((1, 3, 8, 16))
    with rig.count_copies() as moved:
        step((7, 3, 8, 16))
        step((2, 5, 10, 24))
    assert (moved.launches, moved.modules) == (4, 0)


@pytest.mark.emulator
def test_a_failed_launch_leaves_the_context_usable():
    rig.controls().launches_to_refuse = 1
    with pytest.raises(RuntimeError, match="cuLaunchKernel failed"):
        pypool.max_pool(X, 2, device="cuda")
    assert driver.Context.get_current() is None
    np.testing.assert_array_equal(pypool.max_pool(X, 2, device="cuda"), Y)


def test_a_failed_allocation_leaves_the_context_usable():
    with pytest.raises(MemoryError, match=f"cannot allocate {2**50} more bytes"):
        pypool.adaptive_avg_pool(DeviceArray.from_host(X), 2**24)
    assert driver.Context.get_current() is None
    np.testing.assert_array_equal(pypool.max_pool(X, 2, device="cuda"), Y)


@pytest.mark.emulator
def test_memory_is_reused_and_given_up_when_it_is_short(monkeypatch):
    size = 2**26
    pypool.release_cuda_memory()
    monkeypatch.setattr(rig.controls(), "capacity", size * 3 // 2)
    address = DeviceArray.zeros((size,), np.uint8).address
    with rig.count_copies() as moved:
        assert DeviceArray.zeros((size,), np.uint8).address == address
    assert moved.allocations == 0
    assert DeviceArray.zeros((size + 1,), np.uint8).size == size + 1


@pytest.mark.emulator
def test_near_sizes_share_blocks_until_they_are_released():
    pypool.release_cuda_memory()
    with rig.count_copies() as moved:
        for length in range(1000, 2000):
            DeviceArray.zeros((length, 100), np.float32)
    assert moved.allocations == 9  # from 400,000 bytes to twice that
    kept = DeviceArray.from_host(X)
    with rig.count_copies() as moved:
        assert 9 * 400_000 < pypool.release_cuda_memory() < 9 * 800_000
    assert (moved.allocations, pypool.release_cuda_memory()) == (-9, 0)
    np.testing.assert_array_equal(kept.get(), X)


def test_a_size_class_wastes_under_an_eighth():
    for size in (*range(512, 5000), 2**30, 2**30 + 1, 2**40 - 1):
        assert size <= memory.size_class(size) < size * 9 / 8


@pytest.mark.emulator
def test_idle_memory_past_the_limit_goes_back_to_the_driver():
    pypool.max_pool(X, 2, device="cuda:1")
    with rig.count_copies() as moved:
        pypool.max_pool(np.ones((6, 10), np.float32), 2, device="cuda:1")
    assert (moved.launches, moved.allocations) == (1, 0)


@pytest.mark.parametrize("example", documents.examples("cuda"), ids=str)
def test_an_example_of_the_manual(example):
    example.run()
