"""The pooling layers of neural networks in pypool and its peers, as three suites.

Each layer is timed in both layouts, forward alone and as a step, which is forward and backward.
The suites stay apart because the heap's settings last as long as the process.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from itertools import product

import numpy as np
from harness.results import Result
from harness.suite import Options, require_all_agree
from harness.timing import Call, Effort
from jobs import peers
from jobs.passes import Passes
from jobs.workloads import (
    FURTHER_LAYERS,
    LAYOUTS,
    NEIGHBOURS,
    NETWORK_LAYERS,
    Layout,
    Workload,
    blocked,
    empty,
    normal,
    unblocked,
)

_ALL_LAYERS = (*NETWORK_LAYERS, *FURTHER_LAYERS)
_CAPTIONS = {"forward": "Forward alone", "step": "Step (forward keeping the mask, then backward)"}
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # parameters of mallopt, from <malloc.h>


def run(options: Options) -> Result:
    """The layers of well-known networks with a warm heap, beside the floor.

    They are also timed in oneDNN's own layout, and in half types.
    """
    _warm_heap()
    result = _time_layers(options, _ALL_LAYERS, prefix="", floors=True)
    _time_blocked_layout(result, options)
    if options.wants_table("half-types"):
        _time_half_types(result, options)
    return result


def run_with_default_heap(options: Options) -> Result:
    """The layers of `run` with glibc's default heap, where a large result takes new pages."""
    return _time_layers(options, _ALL_LAYERS, prefix="cold-", floors=False)


def run_other_sizes(options: Options) -> Result:
    """Layers of other sizes than those of `run`, with a warm heap."""
    _warm_heap()
    return _time_layers(options, NEIGHBOURS, prefix="near-", floors=False)


def _warm_heap() -> None:
    """Make glibc keep all freed memory, so that no contender pays for page faults."""
    mallopt = ctypes.CDLL(None).mallopt
    if not (mallopt(_M_MMAP_MAX, 0) and mallopt(_M_TRIM_THRESHOLD, -1)):
        raise RuntimeError("mallopt refused to keep the heap warm")


def _time_layers(options: Options, layers: Sequence[Workload], prefix: str, floors: bool) -> Result:
    """A table for each pass and layout. `floors` adds the columns "with out=" and "floor"."""
    result = Result()
    passes = {"forward": _forward, "step": _step}
    for layout, kind in product(LAYOUTS, passes):
        name = f"{prefix}{kind}-{layout.lower()}"
        if options.wants_table(name):
            table = result.table(name, f"{_CAPTIONS[kind]}, {layout}, in ms.")
            for workload in options.workloads(layers):
                contenders = passes[kind](workload, layout, options.peers, floors)
                table.rows[workload.name] = options.race(contenders)
    return result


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


def _time_blocked_layout(result: Result, options: Options) -> None:
    """Both libraries get arrays of shape (N, C/16, H, W, 16)."""
    for kind, caption in _CAPTIONS.items():
        if options.wants_table(name := f"{kind}-blocked"):
            table = result.table(name, f"{caption}, in blocks of 16 channels, in ms.")
            for workload in options.workloads(layer for layer in _ALL_LAYERS if not layer.size):
                table.rows[workload.name] = options.race(_on_blocks(workload, kind, options.peers))


def _on_blocks(workload: Workload, kind: str, with_peers: bool) -> dict[str, Call]:
    x, dy = normal(workload.shape), normal(workload.output_shape, seed=1)
    passes = Passes(workload, blocked(x), axes=(2, 3))
    ours = passes.forward() if kind == "forward" else passes.step(blocked(dy))
    if not with_peers:
        return {"pypool": ours}
    if kind == "forward":
        theirs = peers.onednn_forward(workload, x)
    else:
        theirs = peers.onednn_step(workload, x, dy)
    comparable = {"pypool": lambda: unblocked(ours(), x.shape[1]), "oneDNN": theirs}
    _require_agreement(f"{workload.name}, {kind}, blocked", comparable)
    return {"pypool": ours, "oneDNN": theirs}


def _time_half_types(result: Result, options: Options) -> None:
    from ml_dtypes import bfloat16

    table = result.table("half-types", "Forward alone and the step, NCHW, by type, in ms.")
    for workload in options.workloads(_ALL_LAYERS):
        x, dy = normal(workload.shape), normal(workload.output_shape, seed=1)
        calls = {}
        for dtype in map(np.dtype, (np.float32, np.float16, bfloat16)):
            passes = Passes(workload, x.astype(dtype))
            calls[f"forward {dtype.name}"] = passes.forward()
            calls[f"step {dtype.name}"] = passes.step(dy.astype(dtype))
        table.rows[workload.name] = options.race(calls, Effort(rounds=3, pause=False))
