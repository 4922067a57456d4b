"""A search for slow cases: jobs drawn at random, through each interface, small and large.

Each job is ranked by its time over that of its plain float32 neighbour through the same interface,
over the floor, and over a peer's where one exists. SWEEP_SEED picks another draw.
"""

from __future__ import annotations

import ctypes
import importlib
import math
import os
import re
import statistics
import weakref
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from harness.c_helper import load_c_caller
from harness.floor import Floor
from harness.results import Result, Row
from harness.suite import Options, require_agreement
from harness.timing import Call, Effort
from jobs import peers
from jobs.array_inputs import Contenders, opencv
from jobs.random_jobs import Job, draw
from jobs.workloads import Array

import pypool

_JOBS = 50
_SIZES = {"small": 10_000, "large": 2_000_000}  # cells
_EFFORT = Effort(rounds=3, turn=0.004, pause=False)
_WORST_SHOWN = 12
_NUMPY_NAMES = {"avg": "mean", "std": "std", "max": "max", "min": "min", "sum": "sum"}


def run(options: Options) -> Result:
    result, jobs = Result(), draw(_JOBS, int(os.environ.get("SWEEP_SEED", "0")))
    summary = result.table("sweep", f"{_JOBS} random jobs. The means are geometric.")
    for size, count in _SIZES.items():
        count = min(count, 50_000) if options.smoke else count
        rows = {str(job): _measure(job, count, options) for job in jobs if options.wants(str(job))}
        if not rows:
            continue
        summary.rows[size] = _summary_of(list(rows.values()))
        worst = sorted(rows, key=lambda name: -_badness(rows[name]))[:_WORST_SHOWN]
        table = result.table(f"sweep-{size}", f"The worst of them on {count:,} cells.")
        table.rows = {name: rows[name] for name in worst}
    return result


def _badness(row: Row) -> float:
    """It is above 1 for a job that costs four times its neighbour, or runs at 0.9 of its peer."""
    return max(row["over float32"] / 4, 0.9 / row.get("speed ratio", math.inf))


def _summary_of(rows: list[Row]) -> Row:
    summary = {}
    for column in ("over floor", "over float32", "speed ratio"):
        if figures := [row[column] for row in rows if column in row]:
            summary[f"mean {column}"] = statistics.geometric_mean(figures)
    return summary | {"% slow": 100 * statistics.mean(_badness(row) > 1 for row in rows)}


def _measure(job: Job, count: int, options: Options) -> Row:
    x, neighbour = job.array(count), job.neighbour()
    contenders = _INTERFACES[job.interface](job, x)
    if not options.peers:
        contenders.pop("peer", None)
    y = np.ascontiguousarray(contenders["pypool"]())
    if "peer" in contenders:
        # Peers may add in the cells' own type, and round the other way.
        tolerance = 1 if y.dtype.kind in "iu" else 0.05 if job.dtype == "float16" else 1e-4
        require_agreement(str(job), np.asarray(contenders["peer"]()), y, tolerance)
    dense = neighbour.array(count, dense=True)
    contenders["float32"] = _INTERFACES[job.interface](neighbour, dense)["pypool"]
    contenders["floor"] = Floor([([np.ascontiguousarray(x)], [y])])
    times = options.race(contenders, _EFFORT)
    row = {"ms": times["pypool"]}
    row |= {f"over {other}": times["pypool"] / times[other] for other in ("floor", "float32")}
    return row | ({"speed ratio": times["peer"] / times["pypool"]} if "peer" in times else {})


# Each of these gives the job's call through one interface, and a peer's call if there is one.


def _function_of(job: Job) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(pypool, f"{job.statistic}_pool")
    return function


def _through_numpy(job: Job, x: Array) -> Contenders:
    return {"pypool": partial(_function_of(job), x, **job.arguments(x)), **_opencv_peer(job, x)}


def _opencv_peer(job: Job, x: Array) -> Contenders:
    cv2, box = opencv(), (job.kernel, job.kernel)
    is_picture = job.axes == (0, 1) and x.dtype.isnative and not job.missing
    if not is_picture or job.dtype not in ("uint8", "uint16", "int16", "float32", "float64"):
        return {}
    borders = {"edge": cv2.BORDER_REPLICATE, "reflect": cv2.BORDER_REFLECT_101}
    if job.statistic in ("max", "min") and job.stride == 1 and job.pad_mode != "wrap":
        filtered = cv2.dilate if job.statistic == "max" else cv2.erode
        return {"peer": partial(filtered, x, np.ones(box, np.uint8))}
    if job.statistic == "avg" and job.stride == 1 and job.pad_mode in borders:
        return {"peer": partial(cv2.blur, x, box, borderType=borders[job.pad_mode])}
    if job.statistic == "avg" and not job.overlaps:
        height, width = (length // job.kernel for length in x.shape[:2])
        whole = x[: height * job.kernel, : width * job.kernel]
        return {"peer": partial(cv2.resize, whole, (width, height), interpolation=cv2.INTER_AREA)}
    return {}


def _through_xarray(job: Job, x: Array) -> Contenders:
    import xarray

    import pypool.xarray

    array, method = xarray.DataArray(x), _NUMPY_NAMES.get(job.statistic, job.statistic)
    windows: dict[Any, Any] = {f"dim_{axis}": job.kernel for axis in job.axes}

    def pooled(library: Any) -> Any:
        if job.overlaps:
            return getattr(library.rolling(array, windows, min_periods=1), method)()
        return getattr(library.coarsen(array, windows, boundary="trim"), method)()

    contenders: Contenders = {"pypool": partial(pooled, pypool.xarray)}
    if not job.overlaps or len(job.axes) == 1:  # or else xarray copies every window
        contenders["peer"] = partial(pooled, xarray.DataArray)
    return contenders


def _through_dask(job: Job, x: Array) -> Contenders:
    import dask.array as da

    chunks = {
        0: max(len(x) // 4 // job.kernel, 1) * job.kernel,
        **dict.fromkeys(range(1, x.ndim), -1),
    }
    lazy, arguments = da.from_array(x, chunks, name=False), job.arguments(x)
    contenders: Contenders = {"pypool": lambda: _function_of(job)(lazy, **arguments).compute()}
    if job.statistic in _NUMPY_NAMES and not (job.overlaps or job.missing):
        reduction, sizes = (
            getattr(np, _NUMPY_NAMES[job.statistic]),
            dict.fromkeys(job.axes, job.kernel),
        )
        contenders["peer"] = lambda: da.coarsen(reduction, lazy, sizes, True).compute()
    return contenders


def _through_pytorch(job: Job, x: Array) -> Contenders:
    functional = importlib.import_module("pypool.torch")  # mypy checks this file without PyTorch
    torch, name = peers.load_torch(), f"{job.statistic}_pool2d"
    tensor = torch.from_numpy(x).reshape(1, -1, *x.shape[-2:])
    window = (job.kernel, job.stride, job.kernel // 2 if job.overlaps else 0)
    return {
        "pypool": partial(getattr(functional, name), tensor, *window),
        "peer": partial(getattr(torch.nn.functional, name), tensor, *window),
    }


def _through_c(job: Job, x: Array) -> Contenders:
    caller, arguments = _caller(), job.arguments(x)
    expected = _function_of(job)(x, **arguments)
    names = {"avg": "AVERAGE", "std": "DEVIATION", "median": "QUANTILE"}
    fields = [
        *map(_constant, (names.get(job.statistic, job.statistic), job.dtype)),
        _constant(expected.dtype.name if "dtype" in arguments else "DEFAULT_DTYPE"),
        *(len(job.axes), math.prod(x.shape[: job.axes[0]]), math.prod(x.shape[job.axes[-1] + 1 :])),
        *([x.shape[axis] for axis in job.axes] + [0, 0])[:3],
        *(job.kernel, job.stride, _constant(f"PAD_{job.pad_mode or 'ABSENT'}")),
        *(job.missing == kind for kind in ("nan", "nodata", "where")),
        arguments.get("min_count", 1),
    ]
    plan = ctypes.c_void_p()
    y: Array = np.empty_like(expected)
    if caller.plan_job(ctypes.byref(plan), (ctypes.c_int64 * len(fields))(*fields)):
        raise RuntimeError(caller.pypool_last_error().decode())
    arrays = [x, arguments["where"], y] if "where" in arguments else [x, y]
    forward = caller.pypool_forward_where if "where" in arguments else caller.pypool_forward
    addresses = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]

    def from_c() -> Array:
        forward(plan, *addresses, None)
        return y

    weakref.finalize(from_c, caller.pypool_plan_destroy, plan)
    require_agreement(str(job), from_c(), expected)
    return {"pypool": from_c, **_opencv_peer(job, x)}


@cache
def _caller() -> ctypes.CDLL:
    return load_c_caller(__file__)


def _constant(name: str) -> int:
    """The value of an enumerator in pypool.h."""
    header = Path(pypool.get_include(), "pypool.h").read_text()
    [value] = re.findall(rf"PYPOOL_{name.upper()} = (\d+)", header)
    return int(value)


_INTERFACES: dict[str, Callable[[Job, Array], dict[str, Call]]] = {
    "NumPy": _through_numpy,
    "xarray": _through_xarray,
    "Dask": _through_dask,
    "PyTorch": _through_pytorch,
    "C": _through_c,
}
