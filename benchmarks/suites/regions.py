"""RoIAlign and RoI pooling beside onnxruntime and OpenVINO."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from harness.floor import Floor
from harness.results import Result
from harness.suite import Options, require_all_agree
from jobs.array_inputs import Contenders, noise
from jobs.peers import onnxruntime_calls, openvino_call
from jobs.workloads import Array, Shape

import pypool


class Head(NamedTuple):
    """The RoI layer of a detector. RoI pooling has no `samples`, and 0 is RoIAlign's default."""

    boxes: int
    shape: Shape
    bins: int
    samples: int | None
    longest_side: int  # of a box, in cells

    @property
    def name(self) -> str:
        kind = {None: "RoI pooling", 0: "RoIAlign"}.get(self.samples, "RoIAlign of 2 samples")
        shape = "x".join(map(str, self.shape))
        return f"{kind}, {self.boxes} boxes up to {self.longest_side} of {shape} to {self.bins}"


HEADS = [Head(600, (1, 192, 90, 120), 7, samples, 60) for samples in (2, 0, None)]
NEIGHBOURS = [
    Head(1000, (2, 256, 200, 304), 7, 2, 28),
    Head(100, (1, 256, 100, 152), 14, 2, 28),
    Head(300, (1, 1024, 38, 50), 14, 0, 38),
    Head(300, (1, 512, 38, 50), 7, None, 38),
    Head(20, (1, 3, 720, 1280), 112, 0, 300),
    Head(8, (1, 64, 32, 32), 5, 2, 20),
]


def _boxes(head: Head) -> Array:
    rng, lengths = np.random.default_rng(0), np.array(head.shape[:1:-1]) - 1
    sides = rng.uniform(2, np.minimum(head.longest_side, lengths), (head.boxes, 2))
    corners = rng.uniform(0, lengths - sides)
    images = np.sort(rng.integers(head.shape[0], size=head.boxes))
    return np.column_stack([images, corners, corners + sides]).astype(np.float32)


def _model(node: Any, inputs: dict[str, Array]) -> bytes:
    from onnx import TensorProto, helper

    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in inputs.items()
    ]
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None] * 4)
    graph, opsets = helper.make_graph([node], "head", declared, [y]), [helper.make_opsetid("", 16)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def _contenders(head: Head) -> Contenders:
    import openvino
    from onnx import helper

    x, boxes, bins = noise(head.shape, "float32"), _boxes(head), head.bins
    if head.samples is None:
        ours, inputs = partial(pypool.roi_pool, x, boxes, bins), {"x": x, "boxes": boxes}
        node = helper.make_node("MaxRoiPool", [*inputs], ["y"], pooled_shape=[bins, bins])
    else:
        ours = partial(pypool.roi_align, x, boxes, bins, sampling_ratio=head.samples)
        inputs = {"x": x, "boxes": boxes[:, 1:].copy(), "images": boxes[:, 0].astype(np.int64)}
        sizes: dict[str, Any] = {
            "output_height": bins,
            "output_width": bins,
            "sampling_ratio": head.samples,
        }
        node = helper.make_node("RoiAlign", [*inputs], ["y"], **sizes)
    model = _model(node, inputs)
    graph = openvino.Core().read_model(model)
    return {
        "pypool": ours,
        **onnxruntime_calls(model, inputs),
        "OpenVINO": openvino_call(graph, list(inputs.values())),
    }


def run(options: Options) -> Result:
    result = Result()
    for name, caption, heads in (
        ("regions", "Boxes of float32 feature maps, in ms.", HEADS),
        ("regions-neighbours", "The same on other sizes, in ms.", NEIGHBOURS),
    ):
        table = result.table(name, caption)
        for head in heads if options.wants_table(name) else []:
            if options.wants(head.name):
                contenders = _contenders(head._replace(boxes=8) if options.smoke else head)
                # OpenVINO's RoI pooling differs from Caffe's in a few bins of ten thousand.
                checked = {
                    peer: call
                    for peer, call in contenders.items()
                    if peer != "OpenVINO" or head.samples is not None
                }
                require_all_agree(head.name, checked, 1e-4)
                floor = Floor([([], [np.asarray(contenders["pypool"]())])])
                table.rows[head.name] = options.race({**contenders, "floor": floor})
    return result
