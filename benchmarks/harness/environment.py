"""Describe the hardware and the software behind a set of figures."""

from __future__ import annotations

import importlib.metadata
import os
import platform
import re
import sys
from datetime import date
from pathlib import Path

import pypool
from pypool import _core

_LIBRARIES = {
    "pypool": "pypool",
    "numpy": "NumPy",
    "torch": "PyTorch",
    "onnxruntime": "onnxruntime",
    "openvino": "OpenVINO",
    "cv2": "OpenCV",
    "scipy": "SciPy",
    "skimage": "scikit-image",
    "tinybrain": "tinybrain",
    "bottleneck": "bottleneck",
    "numbagg": "numbagg",
    "dask": "Dask",
}
_THREAD_SETTINGS = re.compile("OMP_|GOMP_|PYPOOL_ISA")


def describe() -> dict[str, str]:
    """Call it after the suite: it names the libraries that were imported."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    facts = {
        "date": date.today().isoformat(),
        "processor": f"{_processor()}, {os.cpu_count()} logical cores",
        "caches": ", ".join(_caches()),
        "memory": f"{memory / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.machine()}, {' '.join(platform.libc_ver())}",
        "instruction set": _core.instruction_set(),
        "threads": str(pypool.get_num_threads()),
        "Python": platform.python_version(),
    }
    for module, name in _LIBRARIES.items():
        if module in sys.modules:
            facts[name] = _version(module)
    return facts | {name: os.environ[name] for name in filter(_THREAD_SETTINGS.match, os.environ)}


def time_spent_by_others() -> float:
    """A clock of the processor seconds that went neither to this process nor to ended children."""
    user, nice, system, _idle, _waiting, *interrupts_and_stolen = map(
        int, Path("/proc/stat").read_text().split()[1:9]
    )
    busy = (user + nice + system + sum(interrupts_and_stolen)) / os.sysconf("SC_CLK_TCK")
    return busy - sum(os.times()[:4])


def _version(module: str) -> str:
    if module == "tinybrain":  # whose __version__ lags behind its releases
        return importlib.metadata.version(module)
    return str(sys.modules[module].__version__).partition("-")[0]


def _processor() -> str:
    names = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return str(names[0]) if names else platform.machine()


def _caches() -> list[str]:
    def read(cache: Path, fact: str) -> str:
        return (cache / fact).read_text().strip()

    caches = sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"))
    return [f"L{read(c, 'level')} {read(c, 'size')}" for c in caches if read(c, "type")[0] != "I"]
