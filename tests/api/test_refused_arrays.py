"""Arrays that carry a mask, lie on another device or have no bytes, in every place for an array."""

import subprocess
import sys
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

import pypool
from pypool import paddle

X = np.array([[4.0, 1.0], [2.0, 5.0]])
HIDDEN = np.array([[False, True], [False, False]])
INDICES = np.arange(4).reshape(2, 2)


def _after_forward(layer, *arguments):
    layer.forward(*arguments)
    return layer


def _projection():
    return paddle.PoolProjection(
        pool_type="avg-projection", channels=1, size_x=1, img_size=2, img_size_y=1
    )


HONOURS_MASKS = {
    "max": lambda a: pypool.max_pool(a, 2),
    "avg": lambda a: pypool.avg_pool(a, 2),
    "global": lambda a: pypool.global_avg_pool(a, keepdims=False),
    "layer-dy": lambda a: _after_forward(pypool.MaxPool(1), X).backward(a),
}
READS = {
    **HONOURS_MASKS,
    "lp": lambda a: pypool.lp_pool(a, 2),
    "stochastic": lambda a: pypool.StochasticPool(2, training=False)(a),
    "dy": lambda a: pypool.avg_pool_backward(a, (2, 2), 1),
    "mask": lambda a: pypool.max_unpool(np.ones((2, 2)), a, (4, 4), 2),
    "eltwise": lambda a: pypool.eltwise("sum", [X, a]),
    "layer": lambda a: pypool.LpPool(2)(a),
    "layer-mask": lambda a: pypool.MaxUnpool(2)(X, a, (4, 4)),
    "eltwise-dy": lambda a: _after_forward(pypool.Eltwise("prod"), [X, X]).backward(a),
    "paddle": lambda a: _projection().forward(a),
}
WRITES = {
    "out": lambda a: pypool.max_pool(X, 1, out=a),
    "out[1]": lambda a: pypool.max_pool(X, 1, return_mask=True, mask_dtype="f8", out=(None, a)),
    "dx": lambda a: pypool.max_pool_backward(X, INDICES, (2, 2), 1, out=a),
    "eltwise-out": lambda a: pypool.eltwise("max", [X, X], out=a),
    "gradients": lambda a: _after_forward(pypool.Eltwise("sum"), [X, X]).backward(X, out=[None, a]),
    "in_grad": lambda a: _after_forward(_projection(), X).backward(X, a),
}


class Wrapper:
    def __init__(self, array, **attributes):
        self._array = array
        vars(self).update(attributes)

    def __array__(self, dtype=None, copy=None):
        return self._array


class Subclass(np.ndarray):
    pass


class Labelled(Wrapper):
    """Shows labels as attributes, as xarray does."""

    def __getattr__(self, name):
        if name in ("mask", "device"):
            return HIDDEN
        raise AttributeError(name)


def _subclass(mask):
    array = X.copy().view(Subclass)
    array.mask = mask
    return array


def _unnamed_by_dlpack():
    raise BufferError


def _on(kind, **attributes):
    place = (lambda: (kind, 0)) if kind else _unnamed_by_dlpack
    return Wrapper(X, __dlpack_device__=place, **attributes)


MASKED = {
    "MaskedArray": np.ma.array(X, mask=HIDDEN),
    "MaskedArray-unmasked": np.ma.array(X),
    "rows": [X[0], np.ma.array(X[1], mask=[0, 1])],
    "constant": ((4.0, 1.0), [2.0, np.ma.masked]),
    "deque": deque([X[0], deque([2.0, np.ma.masked])]),
    "converts": Wrapper(np.ma.array(X, mask=HIDDEN)),
    "converts-in-list": [X[0], Wrapper(np.ma.array(X[1], mask=[0, 1]))],
    "attribute": Wrapper(X, mask=HIDDEN),
    "subclass": _subclass(HIDDEN),
    "subclass-scalar": _subclass(True),
}
ELSEWHERE = {
    "ROCm:0": _on(10),
    "mps:0": _on(8, device="mps:0"),
    "type 99": _on(99),
    "meta": _on(None, device="meta"),
    "TPU_0": _on(None, device=SimpleNamespace(device_set={"TPU_0"})),
    "level_zero": Wrapper(X, __array_namespace__=None, device="level_zero:gpu:0"),
    "oneAPI": [X[0], [1.0, _on(14)]],
    "CUDA": [Wrapper(X[0], __cuda_array_interface__={})] * 2,
}
HARMLESS = {
    "nothing-masked": Wrapper(np.ma.array(X, mask=False), mask=True),
    "rows-with-nothing-masked": list(np.ma.array(X)),
    "no-mask": Wrapper(X, mask=None),
    "method": Wrapper(X, mask=print),
    "labels": Labelled(X),
    "subclass": _subclass(np.zeros((2, 2), bool)),
    "cpu": _on(1),
    "pinned": _on(3),
    "several-cpus": _on(None, device=SimpleNamespace(device_set={"cpu:0", "cpu:1"})),
    "instrument": Wrapper(X, device="thermometer"),
}


@pytest.mark.parametrize("call", READS.values(), ids=READS)
def test_inputs(call):
    for array in () if call in HONOURS_MASKS.values() else MASKED.values():
        with pytest.raises(TypeError, match="carries a mask"):
            call(array)
    for device, array in ELSEWHERE.items():
        with pytest.raises(TypeError, match=f"is on the device .*{device}"):
            call(array)
    for name, array in HARMLESS.items():
        assert np.array_equal(call(array), call(X)), name


@pytest.mark.parametrize("name", MASKED)
def test_masked_cells_are_not_counted(name):
    expected = {"MaskedArray-unmasked": 4, "subclass-scalar": 0}.get(name, 3)
    assert pypool.count_pool(MASKED[name], 2).tolist() == [[expected]]


def test_a_mask_that_hides_nothing_allows_a_plain_out():
    assert pypool.max_pool(HARMLESS["nothing-masked"], 2, out=np.empty((1, 1))).tolist() == [[5]]


@pytest.mark.parametrize("call", WRITES.values(), ids=WRITES)
def test_outputs(call):
    for out in np.ma.array(X.copy(), mask=HIDDEN), _subclass(HIDDEN):
        with pytest.raises(TypeError, match="carries a mask"):
            call(out)
        assert np.array_equal(np.asarray(out), X)


def test_a_masked_parameter():
    with pytest.raises(TypeError, match=r"kernel .* carries a mask"):
        pypool.max_pool(X, np.ma.array(2, mask=True))


def test_a_list_that_holds_itself():
    endless = []
    endless += [endless, endless]
    with pytest.raises(ValueError, match="x is not an array"):
        pypool.max_pool(endless, 1)


@pytest.mark.parametrize("dtype", ["V0", [], "S0", "U0"], ids=str)
def test_a_dtype_without_bytes(dtype, tmp_path):
    """In a process of its own, since dividing by the size of an element would kill it."""
    code = f"""
import numpy as np, pytest, runpy
cases = runpy.run_path({__file__!r})
for call in [*cases["READS"].values(), *cases["WRITES"].values()]:
    with pytest.raises(TypeError, match="has dtype"):
        call(np.ndarray((2, 2), {dtype!r}))
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
