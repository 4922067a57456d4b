"""Elementwise operations take views a piece at a time."""

import re
import tracemalloc

import numpy as np
import oracle
import pytest
from guard_pages import view_like

import pypool

SHAPES = [(), (5, 3), (300_001,), (3, 401, 257), (2, 1, 150_000)]


def terms(shape, count=3):
    rng = np.random.default_rng(0)
    return [np.asarray(rng.integers(-4, 5, shape), "f4") for _ in range(count)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES[1:])
@pytest.mark.parametrize("op", ["sum", "prod", "max"])
def test_views_of_every_operand(op, shape, seed):
    rng = np.random.default_rng(seed)
    dy, *arrays = terms(shape, 4)
    views = [view_like(array, rng) for array in arrays]
    out, *outs = (view_like(np.full(shape, np.nan, "f4"), rng) for _ in range(4))
    copied = pypool.explain(pypool.eltwise, op, views, out=out).copied_bytes
    assert copied == 0 or out.size < 100  # only small arrays are copied whole
    layer = pypool.Eltwise(op)
    layer.forward(views, out=out)
    np.testing.assert_array_equal(out, oracle.eltwise(op, arrays)[0])
    layer.backward(view_like(dy, rng), out=outs)
    np.testing.assert_array_equal(outs, oracle.eltwise_backward(op, dy, arrays))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_result_has_the_order_of_the_first_term(shape):
    a, b, _ = terms(shape)
    a = a.astype(">f4", order="F")
    y, mask = pypool.eltwise("max", [a, b], return_mask=True)
    assert y.flags.f_contiguous
    assert mask.flags.f_contiguous
    np.testing.assert_equal((y, mask), oracle.eltwise("max", [a, b]))


@pytest.mark.parametrize(
    ("other", "copied"), [(lambda x: x[...], False), (np.transpose, True), (np.flipud, True)]
)
def test_in_place_on_a_view(other, copied):
    x = terms((700, 1400))[0][:, ::2]
    wanted = x + other(x)
    assert pypool.explain(pypool.eltwise, "sum", [x, other(x)], out=x).copied_bytes == (
        copied * x.nbytes
    )
    pypool.eltwise("sum", [x, other(x)], out=x)
    np.testing.assert_array_equal(x, wanted)


def test_a_bad_mask_is_refused_before_any_out_is_written():
    a, b, dy = terms((900, 700))
    layer = pypool.Eltwise("max")
    mask = np.asfortranarray(layer([a, b], return_mask=True)[1])
    mask[801, 7] = mask[899, 0] = 2
    outs = [np.full_like(a, 7), np.full_like(a, 7, order="F")]
    with pytest.raises(ValueError, match=re.escape("mask[801, 7] is 2")):
        layer.backward(dy, mask, out=outs)
    assert (np.array(outs) == 7).all()


@pytest.mark.parametrize("count", [2, 300])
def test_scratch_stays_small(count):
    x = np.ones((2**22 // count, 2), "f4")[:, 0]
    out = np.empty(x.shape, "f4")
    assert 0 < pypool.explain(pypool.eltwise, "sum", [x] * count, out=out).scratch_bytes < 2**22
    tracemalloc.start()
    pypool.eltwise("sum", [x] * count, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
    assert (out == count).all()
