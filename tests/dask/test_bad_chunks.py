"""Chunks that are not what their array declares, in every operand of every operation."""

import dask.array as da
import numpy as np
import pytest

import pypool

SHAPE = (8, 8)
INDICES = np.arange(64.0).reshape(SHAPE)
HALO = {"kernel": 3, "stride": 1, "padding": 1}


def good(chunks=4):
    return da.from_array(INDICES, chunks=chunks)


def gradient(layer, x, dy, *mask):
    layer(x)
    return layer.backward(dy, *mask)


CALLS = {
    "aligned": lambda a: pypool.max_pool(a, 2),
    "halo": lambda a: pypool.avg_pool(a, **HALO),
    "joined": lambda a: pypool.lp_pool(a, 8),
    "adaptive": lambda a: pypool.adaptive_max_pool(a, 3),
    "global-max": lambda a: pypool.global_max_pool(a),
    "global-avg": lambda a: pypool.global_avg_pool(a, keepdims=False),
    "draws": lambda a: pypool.stochastic_pool(a, 2, rng=0),
    "dy": lambda a: pypool.avg_pool_backward(a, SHAPE, **HALO),
    "dy-cut": lambda a: pypool.max_pool_backward(a, good(2), SHAPE, **HALO),
    "mask": lambda a: pypool.max_pool_backward(good(), a, SHAPE, **HALO),
    "unpool": lambda a: pypool.max_unpool(good(2), a, SHAPE, 1),
    "x": lambda a: gradient(pypool.LpPool(2), a, np.ones((4, 4))),
    "dy-reshaped": lambda a: gradient(
        pypool.GlobalAvgPool(axes=2, keepdims=False), np.ones((*SHAPE, 2)), a
    ),
    "eltwise": lambda a: pypool.eltwise("sum", [a, a]),
    "eltwise-cut": lambda a: pypool.eltwise("max", [good(2), a]),
    "eltwise-dy": lambda a: gradient(pypool.Eltwise("sum"), [INDICES] * 2, a)[1],
    "eltwise-x": lambda a: gradient(pypool.Eltwise("prod"), [a, INDICES], INDICES)[1],
    "eltwise-mask": lambda a: gradient(pypool.Eltwise("max"), [INDICES] * 64, INDICES, a)[1],
}


class OnROCm:
    def __dlpack_device__(self):
        return 10, 0

    def __array__(self, dtype=None, copy=None):
        return np.ones((4, 4))


FAULTS = [
    (lambda b: b[::2, ::2].copy(), ValueError, r"shape \(2, 2\), but is declared as \(4, 4\)"),
    (lambda b: np.tile(b, 2), ValueError, r"shape \(4, 8\), but is declared as \(4, 4\)"),
    (lambda b: b.ravel(), ValueError, r"shape \(16,\), but is declared as \(4, 4\)"),
    (lambda b: b.astype("f4"), ValueError, "dtype float32, but is declared as float64"),
    (lambda b: np.ma.masked_greater(b, 60), TypeError, "carries a mask"),
    (lambda b: OnROCm(), TypeError, "on the device ROCm:0"),
]


def last_chunk_changed(change):
    def changed(block):
        return change(block) if block[-1, -1] == 63 else block

    return good().map_blocks(changed, meta=np.empty((0, 0)))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_wrong_chunk_is_refused(call):
    for change, error, message in FAULTS:
        result = call(last_chunk_changed(change))
        with pytest.raises(error, match=rf"chunk \(1, 1\) .*{message}"):
            result.compute(scheduler="sync")


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_chunk_may_have_another_byte_order(call):
    swapped = call(last_chunk_changed(lambda block: block.astype(">f8")))
    assert np.array_equal(swapped.compute(scheduler="sync"), call(good()).compute(scheduler="sync"))
