"""Caffe's SPP and ROIPooling layers."""

import pickle

import boxes
import numpy as np
import pytest
from strategies import data

import pypool
from pypool import caffe
from pypool.caffe import Blob, ROIPoolingLayer, SPPLayer

pytestmark = pytest.mark.usefixtures("mode")


def blob_of(values):
    blob = Blob(*values.shape, dtype=values.dtype)
    blob.data[...] = values
    return blob


def step(layer, *arrays):
    """Run both passes, with the result as its own gradient."""
    bottom, top = [blob_of(array) for array in arrays], [Blob(dtype=arrays[0].dtype)]
    layer.setup(bottom, top)
    layer.forward(bottom, top)
    top[0].diff[...], bottom[0].diff[...] = top[0].data, np.nan
    layer.backward(top, [True] * len(bottom), bottom)
    return top[0].data, bottom[0].diff


@pytest.mark.parametrize("seed", range(4))
def test_roi_pooling_is_the_oracles(seed):
    head = boxes.head_of(seed, np.float32, 3, 9)
    (height, width), (expected, mask) = head.size, boxes.roi_pool(head)
    layer = ROIPoolingLayer(pooled_h=height, pooled_w=width, spatial_scale=head.scale)
    y, dx = step(layer, head.x, head.boxes.reshape(9, 5, 1, 1) if seed % 2 else head.boxes)
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_allclose(dx, boxes.roi_pool_gradient(head, y, mask), 1e-6)


def test_a_nan_never_wins_a_bin():
    x = np.float32([[[[np.nan, 2, np.nan, np.nan]]]])
    y, _ = step(ROIPoolingLayer(pooled_h=1, pooled_w=2), x, np.float32([[0, 0, 0, 3, 0]]))
    assert y.ravel().tolist() == [2, np.finfo(np.float32).min]


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
def test_spp_joins_its_levels(pool):
    """On 13 x 10 cells, the kernels and the padding follow from Caffe's formula."""
    x = data((2, 3, 13, 10), np.float64, "normal")
    levels = [((13, 10), (0, 0)), ((7, 5), (1, 0)), ((4, 3), (2, 1))]
    steps = [
        step(caffe.PoolingLayer(pool=pool, kernel_size=kernel, stride=kernel, pad=pad), x)
        for kernel, pad in levels
    ]
    y, dx = step(SPPLayer(pyramid_height=3, pool=pool), x)
    assert y.shape == (2, 3 * (1 + 4 + 16))
    np.testing.assert_array_equal(y, np.hstack([own.reshape(2, -1) for own, _ in steps]))
    np.testing.assert_allclose(dx, sum(own for _, own in steps))


def test_one_level_is_not_flattened():
    x = data((2, 3, 4, 5), np.float32, "normal")
    y, dx = step(SPPLayer(pyramid_height=1), x)
    np.testing.assert_array_equal(y, pypool.max_pool(x, (4, 5)))
    np.testing.assert_array_equal(dx, np.where(x == y, x, 0))


def test_reading_and_pickling(tmp_path):
    pytest.importorskip("google.protobuf")
    (tmp_path / "net.prototxt").write_text(
        'layer { name: "spp" type: "SPP" spp_param { pyramid_height: 3 pool: AVE } }\n'
        'layer { name: "roi" type: "ROIPooling" bottom: "conv5" bottom: "rois"\n'
        "  roi_pooling_param { pooled_w: 6 pooled_h: 7 spatial_scale: 0.0625 } }"
    )
    layers = pickle.loads(pickle.dumps(caffe.read_layers(tmp_path / "net.prototxt", "TEST")))
    assert repr(layers["spp"]) == "SPPLayer(pyramid_height=3, pool='AVE', phase='TEST')"
    assert repr(layers["roi"]) == "ROIPoolingLayer(pooled_h=7, pooled_w=6, spatial_scale=0.0625)"
    assert layers["roi"].bottom == ("conv5", "rois")


def test_refusals():
    x = np.ones((1, 1, 3, 3), np.float32)
    with pytest.raises(ValueError, match="cannot have the 4 x 4 bins of level 2"):
        step(SPPLayer(pyramid_height=3), x)
    with pytest.raises(ValueError, match="pooled_w"):
        ROIPoolingLayer(pooled_h=2)
    with pytest.raises(ValueError, match=r"bottom\[1\] has shape \(1, 4\)"):
        step(ROIPoolingLayer(pooled_h=2, pooled_w=2), x, np.zeros((1, 4), np.float32))
    with pytest.raises(RuntimeError, match="needs a forward pass"):
        SPPLayer(pyramid_height=1).backward([Blob(1, 1, 1, 1)], [True], [blob_of(x)])
