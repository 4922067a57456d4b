"""Caffe's Blob and its pooling and Eltwise layers, with Caffe's sizes, ties and divisors.

>>> from pypool import caffe
>>> layer = caffe.PoolingLayer(pool="MAX", kernel_size=3, stride=2)
>>> bottom, top = [caffe.Blob(1, 3, 8, 8)], [caffe.Blob()]
>>> layer.setup(bottom, top)
>>> layer.forward(bottom, top)
>>> top[0].shape
(1, 3, 4, 4)
"""

from .._api.docstrings import fill_docstrings as _fill_docstrings
from ._blob import Blob, clear_param_diffs
from ._eltwise_layer import EltwiseLayer
from ._enums import TEST, TRAIN
from ._mode import get_mode, set_device, set_mode_cpu, set_mode_gpu
from ._pooling_layer import PoolingLayer
from ._prototxt import read_layers
from ._roi_layer import ROIPoolingLayer
from ._shared_docs import SHARED as _SHARED
from ._spp_layer import SPPLayer

__all__ = [
    "TEST",
    "TRAIN",
    "Blob",
    "EltwiseLayer",
    "PoolingLayer",
    "ROIPoolingLayer",
    "SPPLayer",
    "clear_param_diffs",
    "get_mode",
    "read_layers",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
]

for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
_fill_docstrings([EltwiseLayer, PoolingLayer, ROIPoolingLayer, SPPLayer], _SHARED)
