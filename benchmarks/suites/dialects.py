"""What the Caffe and Paddle layers cost over the core, and eltwise beside NumPy and the floor."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from harness.floor import Floor
from harness.results import Result
from harness.suite import Options, require_all_agree
from harness.timing import Call, Effort
from jobs.passes import Passes
from jobs.workloads import NETWORK_LAYERS, Array, Workload, empty, normal

import pypool
from pypool import caffe, paddle

# Rows on which the size rules of Caffe, Paddle and the core agree.
_SHARED_ROWS = ("lenet", "alexnet", "vgg-5", "googlenet-3a", "densenet", "inception-v3")
# A difference of a tenth takes many rounds to show. All contenders share one thread pool.
_EFFORT = Effort(rounds=11, turn=0.01, pause=False)
_COEFFICIENTS = (0.5, -2.0, 3.0)


def run(options: Options) -> Result:
    result = Result()
    _time_layers(result, options)
    _time_eltwise(result, options)
    return result


def _time_layers(result: Result, options: Options) -> None:
    table = result.table(
        "dialects",
        "Forward into ready buffers, in ms. Caffe's maximum keeps a mask, and so does the core's "
        "layer; Paddle's keeps none, like the core's function.",
    )
    for workload in options.workloads(row for row in NETWORK_LAYERS if row.name in _SHARED_ROWS):
        bottom = caffe.Blob(*workload.shape)
        bottom.data[...] = normal(workload.shape)
        x, shape = bottom.data, workload.output_shape
        contenders: dict[str, Call] = {
            "Caffe": _caffe_forward(workload, bottom),
            "core layer": Passes(workload, x).layer_forward(empty(shape)),
            "Paddle": _paddle_forward(workload, x, empty(shape)),
            "core function": Passes(workload, x).forward(empty(shape)),
        }
        require_all_agree(workload.name, contenders)
        table.rows[workload.name] = options.race(contenders, _EFFORT)


def _caffe_forward(workload: Workload, bottom: caffe.Blob) -> Call:
    layer = caffe.PoolingLayer(
        pool="MAX" if workload.op == "max" else "AVE",
        kernel_size=workload.kernel,
        stride=workload.stride,
        pad=workload.padding,
    )
    bottoms, tops = [bottom], [caffe.Blob()]
    layer.setup(bottoms, tops)
    layer.reshape(bottoms, tops)

    def forward() -> Any:
        layer.forward(bottoms, tops)
        return tops[0].data

    return forward


def _paddle_forward(workload: Workload, x: Array, y: Array) -> Call:
    batch, channels, _, width = x.shape
    projection = paddle.PoolProjection(
        pool_type="max-projection" if workload.op == "max" else "avg-projection",
        channels=channels,
        size_x=workload.kernel,
        stride=workload.stride,
        img_size=width,
        padding=workload.padding,
    )
    value, out = x.reshape(batch, -1), y.reshape(batch, -1)

    def forward() -> Array:
        projection.forward(value, out=out)
        return y

    return forward


def _time_eltwise(result: Result, options: Options) -> None:
    size = 16_000 if options.smoke else 16_000_000
    a, b, c = inputs = [normal((size,), seed=seed) for seed in range(3)]
    out = empty((size,))

    def chain(ufunc: np.ufunc) -> Any:
        total = ufunc(a, b)
        return ufunc(total, c, out=total)

    def weighted() -> Any:
        total = _COEFFICIENTS[0] * a
        total += _COEFFICIENTS[1] * b
        total += _COEFFICIENTS[2] * c
        return total

    rows: dict[str, tuple[partial[Any], Call]] = {
        "eltwise-sum": (partial(pypool.eltwise, "sum"), partial(chain, np.add)),
        "eltwise-weighted": (partial(pypool.eltwise, "sum", coeffs=_COEFFICIENTS), weighted),
        "eltwise-prod": (partial(pypool.eltwise, "prod"), partial(chain, np.multiply)),
        "eltwise-max": (partial(pypool.eltwise, "max"), partial(chain, np.maximum)),
    }
    table = result.table("eltwise", "Eltwise on three inputs of 16 million float32 values, in ms.")
    for name in filter(options.wants, rows):
        ours, numpy = rows[name]
        contenders: dict[str, Call] = {
            "pypool": partial(ours, inputs),
            "with out=": partial(ours, inputs, out=out),
        }
        if options.peers:
            contenders["NumPy"] = numpy
        require_all_agree(name, contenders)
        table.rows[name] = options.race(contenders | {"floor": Floor([(inputs, [out])])})
