"""A network layer in pypool and in its peers, forward alone and as a step."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable

import peers
from passes import Passes
from results import Result, Table
from suite import Options, require_all_agree
from timing import Call
from workloads import FURTHER_LAYERS, LAYOUTS, NETWORK_LAYERS, Layout, Workload, empty, normal

PEERS = ("PyTorch", "oneDNN", "onnxruntime", "OpenVINO")
ALL_LAYERS = (*NETWORK_LAYERS, *FURTHER_LAYERS)

_CAPTIONS = {"forward": "Forward alone", "step": "Step (forward keeping the mask, then backward)"}
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def warm_heap() -> None:
    """glibc then keeps all freed memory, so that no contender pays for page faults."""
    mallopt = ctypes.CDLL(None).mallopt
    if not (mallopt(_M_MMAP_MAX, 0) and mallopt(_M_TRIM_THRESHOLD, -1)):
        raise RuntimeError("mallopt refused to keep the heap warm")


def time_layers(
    result: Result, options: Options, layers: Iterable[Workload], prefix: str, floors: bool
) -> dict[str, Table]:
    """A table for each pass and layout, by its title."""
    tables: dict[str, Table] = {}
    for layout in LAYOUTS:
        for kind, contenders_for in (("forward", _forward), ("step", _step)):
            name = f"{prefix}{kind}-{layout.lower()}"
            if options.wants_table(name):
                table = result.table(name, f"{_CAPTIONS[kind]}, {layout}, in ms.")
                for workload in options.workloads(layers):
                    contenders = contenders_for(workload, layout, options.peers, floors)
                    table.rows[workload.name] = options.race(contenders)
                tables[f"{kind.capitalize()}, {layout}"] = table
    return tables


def _forward(workload: Workload, layout: Layout, with_peers: bool, floors: bool) -> dict[str, Call]:
    x, y = normal(workload.shape, layout), empty(workload.output_shape, layout)
    passes = Passes(workload, x)
    contenders: dict[str, Call] = {"pypool": passes.forward()}
    if floors:
        contenders["with out="] = passes.forward(y)
    if with_peers:
        contenders["PyTorch"] = peers.torch_forward(workload, x)
    if with_peers and layout == "NCHW":  # ONNX has no other layout
        contenders["OpenVINO"] = peers.openvino_forward(workload, x)
    if with_peers and layout == "NCHW" and not workload.size:
        contenders |= peers.onnxruntime_forward(workload, x)
        contenders["oneDNN"] = peers.onednn_forward(workload, x)
    _require_agreement(f"{workload.name}, forward, {layout}", contenders)
    return contenders | ({"floor": passes.forward_floor(y)} if floors else {})


def _step(workload: Workload, layout: Layout, with_peers: bool, floors: bool) -> dict[str, Call]:
    x, dy = normal(workload.shape, layout), normal(workload.output_shape, layout, seed=1)
    dx, y = empty(x.shape, layout), empty(dy.shape, layout)
    passes = Passes(workload, x)
    contenders: dict[str, Call] = {"pypool": passes.step(dy)}
    if floors:
        contenders["with out="] = passes.step(dy, y, dx)
    if with_peers:
        contenders["PyTorch"] = peers.torch_step(workload, x, dy)
    if with_peers and layout == "NCHW" and not workload.size:
        contenders["oneDNN"] = peers.onednn_step(workload, x, dy)
    _require_agreement(f"{workload.name}, step, {layout}", contenders)
    return contenders | ({"floor": passes.step_floor(dy, y, dx)} if floors else {})


def _require_agreement(what: str, contenders: dict[str, Call]) -> None:
    comparable = {n: peers.dense(call) if n == "oneDNN" else call for n, call in contenders.items()}
    require_all_agree(what, comparable)
