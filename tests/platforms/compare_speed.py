"""usage: compare_speed.py LIBRARY OTHER_LIBRARY [PATTERN]

Prints how long calls take with another build of libpypool, as a multiple of their time with the
first. Each is the least CPU time on one thread, over rounds in which the builds take turns.
"""

import ctypes
import json
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

ROOT = Path(__file__).parents[2]
ROUNDS, SECONDS_EACH = 3, 0.02


def calls(pypool):
    sys.path.append(str(ROOT / "benchmarks"))
    from jobs.workloads import LAYOUTS, NETWORK_LAYERS, cells, laid_out

    for layer in NETWORK_LAYERS:
        for layout in LAYOUTS:
            # Small batches stay in the cache, where a compiler matters most.
            batch, channels, *sides = layer.with_batch(max(layer.shape[0] // 8, 1)).shape
            shape = (batch, channels, *sides) if layout == "NCHW" else (batch, *sides, channels)
            x = laid_out(cells(shape, "f4"), layout)
            window = layer.kernel, layer.stride, layer.padding
            name = f"{layer.name} {layout}"
            pool = getattr(pypool, f"{layer.op}_pool")
            yield name, partial(pool, x, *window, axes=(2, 3))
            trained = {"max": pypool.MaxPool, "avg": pypool.AvgPool}[layer.op](*window, axes=(2, 3))
            yield f"{name} training", lambda f=trained, x=x: f.backward(f(x))
    for dtype in ("u1", "u2", "f2", "f4", "f8"):
        x = cells((512, 1024), dtype)
        for name in ("max", "avg", "sum", "std", "median", "mode"):
            for kernel, stride in [(2, 2), (3, 1), (15, 1)]:
                rows = x[:64] if name in ("median", "mode") and kernel > 3 else x
                pool = getattr(pypool, f"{name}_pool")
                yield f"{name} {dtype} {kernel}/{stride}", partial(pool, rows, kernel, stride)
        yield f"minimum {dtype}", partial(pypool.min_pool, x, 5, 1, return_mask=True)
        yield f"nodata {dtype}", partial(pypool.avg_pool, x, 3, 1, nodata=0)
        yield f"rolling {dtype}", partial(pypool.avg_pool, x.ravel(), 100, 1)
        yield f"transposed {dtype}", partial(pypool.max_pool, x.T[::2], 2)
        yield f"pyramid {dtype}", partial(pypool.pyramid, x)
        yield f"area {dtype}", partial(pypool.area_pool, x, (200, 300))
        yield f"lp {dtype}", partial(pypool.lp_pool, x, 2)


def least_time(call):
    times = []
    while sum(times) < SECONDS_EACH or len(times) < 2:
        start = time.thread_time()
        call()
        times.append(time.thread_time() - start)
    return min(times)


def times_with(library, pattern):
    with mock.patch("ctypes.CDLL", return_value=ctypes.CDLL(library)):
        import pypool
    pypool.set_num_threads(1)
    return {name: least_time(call) for name, call in calls(pypool) if re.search(pattern, name)}


def compare(first, other, pattern=""):
    rounds = {first: [], other: []}
    for library in [first, other] * ROUNDS:
        command = [sys.executable, __file__, "--time", Path(library).resolve(), pattern]
        rounds[library].append(json.loads(subprocess.check_output(command)))
    ratios = {
        name: min(each[name] for each in rounds[other]) / min(each[name] for each in rounds[first])
        for name in rounds[first][0]
    }
    for name in sorted(ratios, key=ratios.get):
        print(f"{ratios[name]:5.2f}  {name}")
    values = np.array([*ratios.values()])
    print(f"{np.exp(np.log(values).mean()):5.2f}  geometric mean of {values.size} calls")
    print(f"{np.median(values):5.2f}  median; {(values > 1.1).sum()} are over 1.10")


if __name__ == "__main__":
    if sys.argv[1] == "--time":
        print(json.dumps(times_with(*sys.argv[2:])))
    else:
        compare(*sys.argv[1:])
