"""Record the files in released/ from the pypool that is installed. They are of commit 3c29fe8.

    python -m compatibility.record names header models    # in tests/support, with ONNX and PyTorch
    python -m compatibility.record layers                 # with NumPy 1.26

A failing test is no reason to record again: it means that someone's program or file has broken.
"""

import importlib
import json
import pickle
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from compatibility import interface, passes

import pypool
from pypool import caffe, paddle

RELEASED = Path(__file__).parents[2] / "compatibility" / "released"
SECOND_RELEASE = RELEASED / "acba678"  # which record_second_release.py fills


def names():
    for module in interface.MODULES:
        entries = interface.describe(importlib.import_module(module))
        lines = [f"{json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries)]
        (RELEASED / f"{module}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def header():
    shutil.copyfile(Path(pypool.get_include(), "pypool.h"), RELEASED / "pypool.h")


def _core_layers(x, others):
    gaps = np.where(x > 0.8, np.nan, x)
    window = {"kernel": (2, 3), "stride": (1, 2), "padding": (1, (0, 1)), "dilation": (2, 1)}
    window |= {"ceil_mode": True, "axes": (1, 2), "device": "cpu"}
    adaptive = {"output_size": (3, 2), "axes": (1, 2), "nan_policy": "omit"}
    whole = {"axes": (1, 2), "keepdims": False, "nan_policy": "omit"}
    average = {"dtype": np.float64, "nan_policy": "omit", "count_include_pad": True}
    yield pypool.MaxPool(**window, mask_dtype=np.int16, nan_policy="omit"), [gaps]
    yield pypool.MinPool(**window, mask_dtype=np.dtype("f4"), nan_policy="omit"), [gaps]
    yield pypool.AvgPool(**window, **average), [gaps]
    yield pypool.AvgPool(3, 2, "same", divisor=2.5), [x]
    yield pypool.LpPool(**window, p=3), [x]
    yield pypool.StochasticPool(**window, rng=7), [x]
    yield pypool.StochasticPool(**window, rng=7, training=False), [x]
    yield pypool.AdaptiveMaxPool(**adaptive, mask_dtype="int64"), [gaps]
    yield pypool.AdaptiveAvgPool(**adaptive, dtype="float64"), [gaps]
    yield pypool.GlobalMaxPool(**whole, mask_dtype="int8"), [gaps]
    yield pypool.GlobalAvgPool(**whole, dtype="float64"), [gaps]
    yield pypool.MaxUnpool(**window), [*pypool.max_pool(x, **window, return_mask=True), x.shape]
    yield pypool.Eltwise("sum", coeffs=[2, 0.5, 3], device="cpu"), [[x, *others]]
    yield pypool.Eltwise("prod"), [[x, *others]]
    yield pypool.Eltwise("max"), [[x, *others]]


def _dialect_layers(x, others):
    sides = {"kernel_h": 3, "kernel_w": 2, "stride_h": 2, "stride_w": 1, "pad_h": 1, "pad_w": 0}
    yield caffe.PoolingLayer(pool="MAX", **sides, round_mode="FLOOR", engine="CUDNN"), [x]
    yield caffe.PoolingLayer(method="AVG", kernel_size=3, stride=2, pad=1), [x]
    yield caffe.PoolingLayer(pool="STOCHASTIC", kernel_size=2, stride=2, seed=7), [x]
    yield caffe.PoolingLayer(pool=2, global_pooling=True, phase="TEST"), [x]
    yield caffe.EltwiseLayer(coeff=[2, 0.5, 3]), [x, *others]
    yield caffe.EltwiseLayer(operation="PROD", stable_prod_grad=False), [x, *others]
    blob = caffe.Blob(*x.shape, dtype=np.float64)
    blob.data, blob.diff = others
    yield blob, []
    yield caffe.Blob(dtype=np.int32), []
    sides = {"channels": 1, "img_size": 3, "size_x": 2, "stride": 2, "padding": 1}
    sides |= {"img_size_y": 4, "size_y": 3, "stride_y": 3, "padding_y": 0}
    for kind, exclude_mode in [("max-projection", None), ("avg-projection", True)]:
        layer = paddle.PoolProjection(pool_type=kind, **sides, exclude_mode=exclude_mode)
        yield layer, [x.reshape(-1, 12)]


def sample_arrays():
    if not np.__version__.startswith("1.26."):
        sys.exit("record the layers with NumPy 1.26, since 1.26.0 cannot read NumPy 2's pickles")
    return np.random.default_rng(0).random((3, 1, 4, 6, 3), np.float32)


def layer_record(layer, inputs, leave_out=()):
    """The pickle of a layer, with the attributes and the results that it must keep."""
    attributes = vars(layer).items()
    return {
        "pickle": pickle.dumps(layer, 4),
        "attributes": {k: v for k, v in attributes if k[0] != "_" and k not in ("rng", *leave_out)},
        "inputs": inputs,
        "results": passes.results(layer, inputs),
    }


def store_layers(folder, records):
    named = {
        f"{number}-{type(pickle.loads(record['pickle'])).__name__}": record
        for number, record in enumerate(records)
    }
    (folder / "layers.pickle").write_bytes(pickle.dumps(named, 4))


def store_device_array(folder, values):
    """What a CUDA result's pickle calls, and with what. The stand-in spares a device."""
    from pypool._backends.cuda import DeviceArray

    result = SimpleNamespace(get=lambda: values, context=SimpleNamespace(ordinal=0))
    (folder / "device_array.pickle").write_bytes(pickle.dumps(DeviceArray.__reduce__(result), 4))


def layers():
    x, *others = sample_arrays()
    cases = [*_core_layers(x, others), *_dialect_layers(x, others)]
    store_layers(RELEASED, [layer_record(layer, inputs) for layer, inputs in cases])
    store_device_array(RELEASED, x[0, 0])


def models():
    from compatibility import torch_models

    torch_models.record(RELEASED)


if __name__ == "__main__":
    for part in sys.argv[1:]:
        {"names": names, "header": header, "layers": layers, "models": models}[part]()
