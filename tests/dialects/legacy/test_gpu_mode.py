"""When blobs are copied between host and device."""

import pickle
import threading

import numpy as np
import pytest
from gpu import rig
from legacy.running import backward, blob, flat, forward, row

import pypool
from pypool import caffe
from pypool.caffe import Blob, EltwiseLayer, PoolingLayer

pytestmark = [
    pytest.mark.skipif(not rig.DEVICES, reason="runs under tests/cuda/run.sh"),
    pytest.mark.usefixtures("gpu_mode"),
]
counts_copies = pytest.mark.skipif(not rig.EMULATED, reason="only the emulator counts copies")


@pytest.fixture
def gpu_mode():
    caffe.set_mode_gpu()
    yield
    caffe.set_mode_cpu()


def copies_made_by(action, *arguments):
    with rig.count_copies() as copies:
        action(*arguments)
    return copies.uploads, copies.downloads


@counts_copies
def test_a_chain_of_layers_copies_once_in_and_once_out():
    x, low, high, mask, joined, y = Blob(2, 3, 4, 4), Blob(), Blob(), Blob(), Blob(), Blob()
    chain = [
        (PoolingLayer(pool="MAX", kernel_size=2, stride=2), [x], [high, mask]),
        (PoolingLayer(pool="AVE", kernel_size=2, stride=2), [high], [low]),
        (EltwiseLayer(operation="PROD"), [low, low], [joined]),
        (PoolingLayer(pool="MAX", kernel_size=2, stride=2), [joined], [y]),
    ]

    def run_forward(value):
        x.data = value
        for layer, bottom, top in chain:
            layer.forward(bottom, top)
        assert flat(y.data) == [value**2] * 6

    def run_backward(value):
        y.diff = 1
        for layer, bottom, top in reversed(chain):
            layer.backward(top, [True] * len(bottom), bottom)
        assert x.diff.sum() == 2 * value * 6

    for layer, bottom, top in chain:
        assert copies_made_by(layer.setup, bottom, top) == (0, 0)
    for value in (2, 3):  # in the second round the outputs were last touched on the host
        assert copies_made_by(run_forward, value) == (1, 1)
        assert copies_made_by(run_backward, value) == (1, 1)


@counts_copies
@pytest.mark.parametrize("part", ["data", "diff"])
def test_only_a_stale_side_is_copied(part):
    made = Blob(3)
    for accessor, expected in [
        ("gpu_{}", (0, 0)),
        ("const_{}", (0, 1)),
        ("const_{}", (0, 0)),
        ("const_gpu_{}", (0, 0)),
        ("{}", (0, 0)),
        ("const_gpu_{}", (1, 0)),
        ("const_{}", (0, 0)),
        ("gpu_{}", (0, 0)),
        ("{}", (0, 1)),
        ("gpu_{}", (1, 0)),
    ]:
        assert copies_made_by(getattr, made, accessor.format(part)) == expected, accessor


@counts_copies
def test_update_and_clearing_stay_where_the_data_is():
    made = blob([5, 6, 7])
    made.diff = 1
    assert copies_made_by(made.update) == (0, 0)
    assert made.gpu_data.shape == (3,)
    assert copies_made_by(made.update) == (1, 0)  # the diff
    assert copies_made_by(caffe.clear_param_diffs, [made]) == (0, 0)
    assert copies_made_by(getattr, made, "const_diff") == (0, 1)
    assert (flat(made.data), flat(made.diff)) == ([3, 4, 5], [0, 0, 0])


def test_the_device_views_work_with_the_functions():
    x, y = row([1, 5, 7, 2]), Blob(1, 1, 1, 2)
    pypool.max_pool(x.const_gpu_data, (1, 2), out=y.gpu_data)
    assert flat(y.data) == [5, 7]
    with pytest.raises(ValueError, match="read-only"):
        pypool.max_pool(x.const_gpu_data, (1, 2), out=y.const_gpu_data)


def test_a_shrunken_top_keeps_the_rest_of_its_contents():
    top = blob([1, 2, 3, 4])
    EltwiseLayer().forward([blob([5]), blob([6])], [top])
    top.reshape(4)
    assert flat(pickle.loads(pickle.dumps(top)).data) == [11, 2, 3, 4]


def test_shared_data_shares_its_state():
    owner, sharer = blob([1, 2]), Blob(2)
    sharer.share_data(owner)
    EltwiseLayer().forward([sharer, sharer], [sharer])
    assert flat(owner.data) == [2, 4]


@pytest.mark.parametrize("order", [1, -1])
def test_the_mode_may_change_between_forward_and_backward(order):
    first, second = (caffe.set_mode_cpu, caffe.set_mode_gpu)[::order]
    for layer, bottom, expected in [
        (PoolingLayer(kernel_size=2, stride=2), [row([1, 5, 7, 2])], [[0, 1, 1, 0]]),
        (EltwiseLayer(operation="MAX"), [blob([1, 5]), blob([7, 2])], [[0, 1], [1, 0]]),
    ]:
        first()
        top = forward(layer, bottom)
        second()
        assert [flat(diff) for diff in backward(layer, bottom, top)] == expected


@counts_copies
def test_the_mode_holds_in_other_threads():
    bottom, top = [blob([1, 1, 1]), blob([2, 2, 2])], [Blob()]
    thread = threading.Thread(target=EltwiseLayer().forward, args=(bottom, top))
    thread.start()
    thread.join()
    assert copies_made_by(getattr, top[0], "data") == (0, 1)
    assert flat(top[0].data) == [3, 3, 3]


def test_other_objects_do_not_fall_back_to_the_cpu():
    class Other:
        shape, data, diff, reshape = (1,), np.ones(1, "f"), np.ones(1, "f"), None

    with pytest.raises(TypeError, match=r"in GPU mode bottom\[1\] must be a Blob, not Other"):
        EltwiseLayer().forward([blob([1]), Other()], [Blob()])


def test_set_device_chooses_the_card_of_blobs_and_of_moved_masks(monkeypatch):
    monkeypatch.setattr(caffe._mode, "_ordinal", None)  # and restores it
    layer, bottom = PoolingLayer(kernel_size=2, stride=2), [row([1, 5, 7, 2])]
    caffe.set_mode_cpu()
    top = forward(layer, bottom)
    caffe.set_device(len(rig.DEVICES) - 1)
    assert caffe.get_mode() == "CPU"
    with pytest.raises(RuntimeError, match="no device cuda:99"):
        caffe.set_device(99)
    with pytest.raises(ValueError, match="device_id"):
        caffe.set_device(-1)
    caffe.set_mode_gpu()
    assert caffe.get_mode() == "GPU"
    assert flat(backward(layer, bottom, top)[0]) == [0, 1, 1, 0]
    assert rig.DEVICES[-1] in repr(bottom[0].gpu_diff)
