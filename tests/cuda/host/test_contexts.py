"""PyCUDA may have several objects for one context, and pypool must see that they are the same."""

import pytest
from gpu import processes

START = """
import numpy as np, pypool
import pycuda.driver as driver
from gpu import rig
from pypool._backends.cuda import DeviceArray
driver.init()
X = np.float32([1, 5, 7, 2])
layer = pypool.MaxPool(2)
"""
GRADIENT = "[0.0, 5.0, 7.0, 0.0]\n"


def test_the_primary_context_is_retained_between_forward_and_backward(tmp_path):
    script = """
y = layer(DeviceArray.from_host(X))
import pycuda.autoprimaryctx
print(layer.backward(DeviceArray.from_host(y.get())).get().tolist())
"""
    assert processes.run(START + script, tmp_path) == GRADIENT


def test_the_callers_own_context_is_attached_between_forward_and_backward(tmp_path):
    script = """
import os
own = driver.Device(0).make_context()
y = layer(DeviceArray.from_host(X))
attached = driver.Context.attach()
print(layer.backward(DeviceArray.from_host(y.get())).get().tolist(), flush=True)
os._exit(0)  # PyCUDA aborts at exit if a context is still current
"""
    assert processes.run(START + script, tmp_path) == GRADIENT


def test_a_result_outlives_the_callers_object_for_the_primary_context(tmp_path):
    script = """
retained = driver.Device(0).retain_primary_context()
retained.push()
y = layer(DeviceArray.from_host(X))
retained.pop()
retained.detach()
print(layer.backward(y).get().tolist())
"""
    assert processes.run(START + script, tmp_path) == GRADIENT


@pytest.mark.emulator
def test_requests_that_each_retain_the_primary_context_share_kernels_and_memory(tmp_path):
    script = """
for request in range(3):
    retained = driver.Device(0).retain_primary_context()
    retained.push()
    with rig.count_copies() as moved:
        pypool.max_pool(X, 2, device="cuda")
    retained.pop()
    print(moved.modules, moved.allocations)
"""
    assert processes.run(START + script, tmp_path) == "2 2\n0 0\n0 0\n"


@pytest.mark.emulator
def test_the_callers_own_context_does_not_start_the_primary_one(tmp_path):
    script = """
import pycuda.autoinit
from pypool._backends.cuda.runtime.driver import driver as loaded
pypool.max_pool(X, 2, device="cuda")
print(loaded().has_active_primary_context(0))
retained = driver.Device(0).retain_primary_context()
print(loaded().has_active_primary_context(0))
"""
    assert processes.run(START + script, tmp_path) == "False\nTrue\n"
