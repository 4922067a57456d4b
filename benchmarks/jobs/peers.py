"""The same workloads in other libraries, with as many threads as pypool has.

Each library is imported on first use, so that a run without peers needs none of them.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import pypool
from jobs.workloads import Array, Workload

Peer = Callable[[], Any]

# Neither runtime is to report on us. OpenVINO does so from its model converter, which it can lack.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]


@cache
def load_torch() -> Any:
    import torch

    torch.set_num_threads(pypool.get_num_threads())
    return torch


def torch_function(workload: Workload) -> Callable[[Any], Any]:
    name = f"{'adaptive_' * bool(workload.size)}{workload.op}_pool{workload.rank}d"
    pool = getattr(load_torch().nn.functional, name)
    if workload.size:
        return lambda tensor: pool(tensor, workload.size)
    kernel, stride, padding = workload.kernel, workload.stride, workload.padding
    return lambda tensor: pool(tensor, kernel, stride, padding)


def torch_forward(workload: Workload, x: Array) -> Peer:
    return partial(torch_function(workload), load_torch().from_numpy(x))


def torch_step(workload: Workload, x: Array, dy: Array) -> Peer:
    """The two operators that autograd would call, without the cost of autograd."""
    torch = load_torch()
    aten, source, gradient = torch.ops.aten, torch.from_numpy(x), torch.from_numpy(dy)
    window = [[workload.kernel] * 2, [workload.stride] * 2, [workload.padding] * 2]

    def max_step() -> Any:
        _y, indices = aten.max_pool2d_with_indices.default(source, *window)
        backward = aten.max_pool2d_with_indices_backward.default
        return backward(gradient, source, *window, [1, 1], False, indices)

    def average_step() -> Any:
        _y = aten.avg_pool2d.default(source, *window)
        return aten.avg_pool2d_backward.default(gradient, source, *window, False, True, None)

    def adaptive_step() -> Any:
        _y = aten._adaptive_avg_pool2d.default(source, [workload.size] * 2)
        return aten._adaptive_avg_pool2d_backward.default(gradient, source)

    return max_step if workload.op == "max" else adaptive_step if workload.size else average_step


def _blocked(x: Array) -> Any:
    """In the layout that oneDNN's convolutions hand on, where its pooling is quickest."""
    torch = load_torch()
    identity = torch.eye(x.shape[1])[:, :, None, None].to_mkldnn()
    return torch.nn.functional.conv2d(torch.from_numpy(x).to_mkldnn(), identity)


def onednn_forward(workload: Workload, x: Array) -> Peer:
    """Its result stays in its own layout, so `dense` must come before any comparison."""
    return partial(torch_function(workload), _blocked(x))


def onednn_step(workload: Workload, x: Array, dy: Array) -> Peer:
    """As `torch_step`. A source that requires a gradient makes oneDNN keep its mask."""
    aten, source, gradient = load_torch().ops.aten, _blocked(x), _blocked(dy)
    window = [[workload.kernel] * 2, [workload.stride] * 2, [workload.padding] * 2]
    forward, tracked = torch_function(workload), source.detach().requires_grad_()

    def max_step() -> Any:
        y = forward(tracked)
        return aten.mkldnn_max_pool2d_backward.default(gradient, y.detach(), source, *window)

    def average_step() -> Any:
        _y = forward(source)
        return aten.avg_pool2d_backward.default(gradient, source, *window, False, True, None)

    return max_step if workload.op == "max" else average_step


def dense(call: Peer) -> Peer:
    return lambda: call().detach().to_dense()


def onnxruntime_forward(workload: Workload, x: Array) -> dict[str, Peer]:
    return onnxruntime_calls(_model(workload), {"x": x})


def onnxruntime_calls(model: bytes, inputs: dict[str, Array]) -> dict[str, Peer]:
    """With and without graph optimisations, which sometimes lose by changing the layout."""
    import onnxruntime

    def forward(level: Any) -> Peer:
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = level
        settings.intra_op_num_threads = pypool.get_num_threads()
        session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
        return lambda: session.run(["y"], inputs)[0]

    levels = onnxruntime.GraphOptimizationLevel
    return {
        "onnxruntime/optimised": forward(levels.ORT_ENABLE_ALL),
        "onnxruntime/plain": forward(levels.ORT_DISABLE_ALL),
    }


def openvino_forward(workload: Workload, x: Array) -> Peer:
    import openvino

    if not workload.size:
        return openvino_call(openvino.Core().read_model(_model(workload)), [x])
    source = openvino.opset8.parameter(workload.shape, x.dtype)  # ONNX has no adaptive pooling
    node = openvino.opset8.adaptive_avg_pool(source, [workload.size] * workload.rank)
    return openvino_call(openvino.Model(node, [source]), [x])


def openvino_call(graph: Any, inputs: list[Array]) -> Peer:
    """It reuses its output buffer, as its fastest documented use does."""
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": pypool.get_num_threads(),
    }
    request = openvino.Core().compile_model(graph, "CPU", settings).create_infer_request()
    for number, array in enumerate(inputs):
        request.set_input_tensor(number, openvino.Tensor(array, shared_memory=True))
    return lambda: request.infer(share_outputs=True)[0]


def _model(workload: Workload) -> Any:
    from onnx import TensorProto, helper

    attributes: dict[str, Any] = {
        "kernel_shape": [workload.kernel] * workload.rank,
        "strides": [workload.stride] * workload.rank,
        "pads": [workload.padding] * 2 * workload.rank,
    }
    if workload.op == "max":
        node = helper.make_node("MaxPool", ["x"], ["y"], **attributes)
    else:
        node = helper.make_node("AveragePool", ["x"], ["y"], count_include_pad=1, **attributes)
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, workload.shape)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, workload.output_shape)
    graph = helper.make_graph([node], workload.name, [x], [y])
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
