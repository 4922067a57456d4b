"""A user's subclass of a layer, of the core or of a dialect, can be copied."""

import copy

import pytest

import pypool
from pypool import caffe, paddle

PROJECTION = {"pool_type": "max-projection", "channels": 1, "size_x": 2, "img_size": 4}


@pytest.mark.parametrize(
    ("base", "fields"),
    [
        (pypool.MaxPool, {"kernel": 2}),
        (caffe.PoolingLayer, {"method": "AVG", "kernel_size": 2}),
        (caffe.EltwiseLayer, {"coeff": [1, -1]}),
        (paddle.PoolProjection, PROJECTION),
    ],
)
def test_a_subclass_with_its_own_constructor(base, fields):
    class Named(base):
        def __init__(self, name):
            super().__init__(**fields)
            self.name = name

    copied = copy.deepcopy(Named("first"))
    assert (copied.name, repr(copied)) == ("first", repr(Named("second")))
