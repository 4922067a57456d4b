"""Record the files in released/acba678. The pypool that is installed must be that commit.

    python -m compatibility.record_second_release models    # in tests/support, with PyTorch
    python -m compatibility.record_second_release layers    # with NumPy 1.26

The layers use the parameters that the first release lacked. As there, never record them again to
make a test pass.
"""

import pickle
import sys

import numpy as np
from compatibility import record
from compatibility.record import SECOND_RELEASE, layer_record

import pypool
from pypool import caffe, paddle

WINDOW = {"kernel": (2, 3), "stride": (1, 2), "padding": ((1, 0), 1), "dilation": (2, 1)}
WINDOW |= {"ceil_mode": True, "axes": (1, 2), "device": "cpu"}


def _core_layers(x, others):
    gaps = np.where(x > 0.9, np.nan, np.where(x < 0.1, -9, x))
    missing = {"nan_policy": "omit", "nodata": -9, "min_count": 2, "fill": -1.5}
    missing["where"] = others[0] > 0.2
    constant = {"pad_mode": "constant", "pad_value": 0.75}
    adaptive = {"output_size": (3, 2), "axes": (1, 2), **missing}
    whole = {"axes": (1, 2), "keepdims": False, **missing}
    yield pypool.MaxPool(**WINDOW, **missing, **constant, mask_dtype=np.int16), [gaps]
    yield pypool.MinPool(**WINDOW, **missing, pad_mode=("reflect", None)), [gaps]
    yield pypool.AvgPool(**WINDOW, **missing, pad_mode="wrap", dtype=np.float64), [gaps]
    yield pypool.AvgPool(2, 1, "causal", axes=1, count_include_pad=True), [x]
    yield pypool.SumPool(**WINDOW, **missing, **constant, dtype="float64"), [gaps]
    yield pypool.SumPool((1, 2, 2, 2), pad_mode="symmetric", padding="same"), [x]
    yield pypool.LpPool(**WINDOW, p=1.5), [x]
    yield pypool.StochasticPool(**WINDOW, rng=11), [x]
    yield pypool.AdaptiveMaxPool(**adaptive, mask_dtype="int64"), [gaps]
    yield pypool.AdaptiveAvgPool(**adaptive, dtype="float64"), [gaps]
    yield pypool.GlobalMaxPool(**whole, mask_dtype="int8"), [gaps]
    yield pypool.GlobalAvgPool(**whole, dtype="float64"), [gaps]
    yield pypool.MaxUnpool(**WINDOW), [*pypool.max_pool(x, **WINDOW, return_mask=True), x.shape]
    yield pypool.Eltwise("sum", coeffs=(1, -2), device="cpu"), [[x, others[0]]]


def _layers_that_ignored_their_pad_value():
    """This release took a pad_value without the constant mode, and made no use of it."""
    yield pypool.MaxPool(**WINDOW, pad_value=9)
    yield pypool.MinPool(**WINDOW, pad_mode="edge", pad_value=-9)
    yield pypool.AvgPool(**WINDOW, count_include_pad=True, pad_value=9)
    yield pypool.SumPool(**WINDOW, pad_mode=("wrap", None), pad_value=9)


def _dialect_layers(x, others):
    forks = {"kernel_size": (2, 2), "stride": (2, 1), "pad": (1, 0), "dilation": (2, 1)}
    pooling = caffe.PoolingLayer(pool="AVE", **forks, avg_include_pad=False, engine="MKLDNN")
    pooling.name, pooling.bottom, pooling.top = "pool1", ("conv1",), ("pool1",)
    yield pooling, [x]
    yield caffe.EltwiseLayer(operation="MAX", engine="MKL2017"), [x, *others]
    blob = caffe.Blob(2, 3, dtype=np.int32)
    blob.data, blob.diff = 7, -1
    yield blob, []
    sides = {"channels": 2, "img_size": 2, "img_size_y": 3, "size_x": 2, "padding": 1}
    projection = paddle.PoolProjection(pool_type="avg-projection", **sides, exclude_mode=False)
    yield projection, [x.reshape(-1, 12)]


def layers():
    x, *others = record.sample_arrays()
    cases = [*_core_layers(x, others), *_dialect_layers(x, others)]
    records = [layer_record(layer, inputs) for layer, inputs in cases]
    for layer in _layers_that_ignored_their_pad_value():
        records.append(layer_record(layer, [x], leave_out=["pad_value"]))
    record.store_layers(SECOND_RELEASE, records)
    record.store_device_array(SECOND_RELEASE, x[0, 0])
    explanation = pypool.explain(pypool.max_pool, x[0, 0], (3, 1))
    (SECOND_RELEASE / "explanation.pickle").write_bytes(pickle.dumps(explanation, 4))


def models():
    from compatibility import second_torch_models

    second_torch_models.record(SECOND_RELEASE)


if __name__ == "__main__":
    for part in sys.argv[1:]:
        {"layers": layers, "models": models}[part]()
