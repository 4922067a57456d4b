"""The CUDA devices that this run tests. run.sh sets them up; other runs have none."""

import contextlib
import ctypes
import importlib
import os
from types import SimpleNamespace

MODE = os.environ.get("PYPOOL_TEST_CUDA")
EMULATED = MODE in ("emulated", "sanitized")
# The emulator's second card runs threads in reverse, on grids of one block.
DEVICES = ("cuda:0", "cuda:1") if EMULATED else ("cuda:0",) if MODE else ()
# Compiling takes most of the time, so a quick pass takes every fifth of the costly cases.
QUICK = bool(MODE) and os.environ.get("HYPOTHESIS_PROFILE") == "quick"
SAMPLE = slice(None, None, 5 if QUICK else 1)

# Other runs collect the tests only to skip them, and may have no PyCUDA.
driver = MODE and importlib.import_module("pycuda.driver")
gpuarray = MODE and importlib.import_module("pycuda.gpuarray")

_COUNTERS = ("uploads", "downloads", "launches", "allocations", "modules", "basic_blocks")
_COUNTERS += ("waits", "events", "default_launches")
_SWITCHES = ("capacity", "launches_to_refuse", "dry", "host_memory", "eager", "faulted")
_SWITCHES += ("capability", "driver_version")


class _Controls(ctypes.Structure):
    _fields_ = [(name, ctypes.c_long) for name in (*_COUNTERS, *_SWITCHES)]


def controls():
    """The emulated driver's counters and switches."""
    return _Controls.in_dll(ctypes.CDLL("libcuda.so.1"), "emulator_controls")


@contextlib.contextmanager
def switched(**switches):
    """Set some of the emulated driver's switches for a while."""
    before = {name: getattr(controls(), name) for name in switches}
    for name, value in switches.items():
        setattr(controls(), name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            setattr(controls(), name, value)


@contextlib.contextmanager
def count_copies():
    """Afterwards, the result says how far each of the emulated driver's counters moved.

    Downloads of 8 bytes or fewer are left out: they are the kernels' reports on bad input.
    """
    before, moved = _Controls.from_buffer_copy(controls()), SimpleNamespace()
    yield moved
    for name in _COUNTERS:
        setattr(moved, name, getattr(controls(), name) - getattr(before, name))
