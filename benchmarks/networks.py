"""Layers of well-known networks in both layouts, beside three peers and the floor."""

from __future__ import annotations

import peers
from passes import Passes
from results import Result, Table
from suite import Options, require_all_agree
from timing import Call
from workloads import LAYOUTS, Layout, Workload, empty, normal

PEERS = ("PyTorch", "onnxruntime", "OpenVINO")

_CAPTIONS = {"forward": "Forward alone", "step": "Step (forward keeping the mask, then backward)"}


def run(options: Options) -> Result:
    result = Result()
    tables: dict[str, Table] = {}
    for layout in LAYOUTS:
        for kind, contenders_for in (("forward", _forward), ("step", _step)):
            name = f"{kind}-{layout.lower()}"
            if options.wants_table(name):
                table = result.table(name, f"{_CAPTIONS[kind]}, {layout}, in ms.")
                for workload in options.workloads():
                    contenders = contenders_for(workload, layout, options.peers)
                    table.rows[workload.name] = options.race(contenders)
                tables[f"{kind.capitalize()}, {layout}"] = table
    _set_targets(result, tables)
    return result


def _forward(workload: Workload, layout: Layout, with_peers: bool) -> dict[str, Call]:
    x, y = normal(workload.shape, layout), empty(workload.output_shape, layout)
    passes = Passes(workload, x)
    contenders: dict[str, Call] = {"pypool": passes.forward(), "with out=": passes.forward(y)}
    if with_peers:
        contenders["PyTorch"] = peers.torch_forward(workload, x)
    if with_peers and layout == "NCHW":  # ONNX has no other layout
        contenders |= peers.onnxruntime_forward(workload, x)
        contenders["OpenVINO"] = peers.openvino_forward(workload, x)
    require_all_agree(f"{workload.name}, forward, {layout}", contenders)
    return contenders | {"floor": passes.forward_floor(y)}


def _step(workload: Workload, layout: Layout, with_peers: bool) -> dict[str, Call]:
    x, dy = normal(workload.shape, layout), normal(workload.output_shape, layout, seed=1)
    dx, y = empty(x.shape, layout), empty(dy.shape, layout)
    passes = Passes(workload, x)
    contenders: dict[str, Call] = {"pypool": passes.step(dy), "with out=": passes.step(dy, y, dx)}
    if with_peers:
        contenders["PyTorch"] = peers.torch_step(workload, x, dy)
    require_all_agree(f"{workload.name}, step, {layout}", contenders)
    return contenders | {"floor": passes.step_floor(dy, y, dx)}


def _set_targets(result: Result, tables: dict[str, Table]) -> None:
    mean_speeds = {"Forward, NCHW": (1, 1.5), "Step, NCHW": (6, 10), "Step, NHWC": (1, 2)}
    for title, table in tables.items():
        peer = "the fastest peer's" if title == "Forward, NCHW" else "PyTorch's"
        speeds = table.ratios(PEERS, "pypool")
        if title in mean_speeds:
            result.mean_at_least(f"{title}: speed over {peer}", speeds, *mean_speeds[title])
        result.each_at_least(f"{title}: speed over {peer}", speeds, 0.5, 0.9)
        over_floor = table.ratios("with out=", "floor")
        result.mean_at_most(f"{title}, with out=: time over the floor", over_floor, 1.5)
