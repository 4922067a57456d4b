"""A planned call from C, against the same call from Python."""

from __future__ import annotations

import ctypes
from functools import partial

from harness.c_helper import load_c_caller
from harness.results import Result, Row
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.workloads import TINY, Workload, empty, normal

import pypool

_TINY_CALLS = 1000  # in one loop in C, so that ctypes' own cost does not count


def run(options: Options) -> Result:
    result, caller = Result(), load_c_caller(__file__)
    table = result.table("embed", "Forward into a ready buffer, NCHW, in microseconds.")
    for workload in options.workloads():
        table.rows[workload.name] = _measure(options, caller, workload, 1)
    if options.wants(TINY.name):
        table.rows[TINY.name] = _measure(options, caller, TINY, _TINY_CALLS)
    return result


def _measure(options: Options, caller: ctypes.CDLL, workload: Workload, calls: int) -> Row:
    def check(status: int) -> None:
        if status:
            raise RuntimeError(caller.pypool_last_error().decode())

    x, y, plan = normal(workload.shape), empty(workload.output_shape), ctypes.c_void_p()
    window = (workload.kernel, workload.stride, workload.padding)
    is_max, shape = workload.op == "max", (ctypes.c_int64 * 4)(*workload.shape)
    check(caller.plan_workload(ctypes.byref(plan), is_max, shape, *window))
    addresses = [ctypes.c_void_p(array.ctypes.data) for array in (x, y)]
    from_c = partial(caller.repeat_forward, plan, *addresses, calls)
    from_python = (
        partial(pypool.max_pool, x, *window)
        if is_max
        else partial(pypool.avg_pool, x, *window, count_include_pad=True)
    )
    check(from_c())
    require_agreement(workload.name, y, from_python(), tolerance=0)
    # Both use the one OpenMP runtime of this process, so neither waits for the other's threads.
    contenders = {"C": from_c, "Python": partial(from_python, out=y)}
    times = options.race(contenders, Effort(pause=False))
    caller.pypool_plan_destroy(plan)
    return {"C": 1e3 * times["C"] / calls, "Python": 1e3 * times["Python"]}
