"""Unpooling takes views of large planes without a copy."""

import re

import numpy as np
import oracle
import pytest
from guard_pages import view_like

import pypool

PROBLEMS = [
    ((2, 130, 150), {"kernel": (2, 2)}),
    ((20_001,), {"kernel": (2,)}),
    ((2, 95, 100, 3), {"kernel": (3, 3), "stride": 2, "axes": (1, 2)}),
    ((21, 22, 23), {"kernel": (2, 2, 2), "stride": 1}),
]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("shape", "window"), PROBLEMS)
def test_any_mask_in_any_layout(shape, window, seed):
    rng = np.random.default_rng(seed)
    dtype, outputs = ["f4", "f8", "f2"][seed % 3], oracle.output_shape(shape, window)
    y, dx = rng.normal(size=outputs).astype(dtype), rng.normal(size=shape).astype(dtype)
    mask = rng.integers(-1, oracle.Windows(shape, window).cells, outputs)
    mask = mask.astype(rng.choice(["i4", "i8", "f4"]))
    layer = pypool.MaxUnpool(**window)
    out = view_like(np.ones_like(dx), rng) if seed % 2 else None
    x = layer.forward(view_like(y, rng), view_like(mask, rng), shape, out=out)
    np.testing.assert_array_equal(x, oracle.max_unpool(y, mask, shape, window))
    out = None if seed % 2 else view_like(np.ones_like(y), rng)
    dy = layer.backward(view_like(dx, rng), view_like(mask, rng), out=out)
    np.testing.assert_array_equal(dy, oracle.max_unpool_backward(dx, mask, window))


@pytest.mark.parametrize("bad", [-2, 0.5, np.nan, 40 * 18_000])
def test_a_bad_mask_is_refused_before_out_is_written(bad):
    y, mask = np.ones((20, 9000)), np.zeros((20, 9000), ">f8")
    mask[3, 8000] = mask[4, 0] = bad
    out = np.full((40, 18_000), 7.0)
    with pytest.raises(ValueError, match=re.escape("mask[3, 8000] is")):
        pypool.max_unpool(y, mask, out.shape, 2, out=out)
    assert (out == 7).all()


def test_scratch_stays_small():
    y, mask = (np.broadcast_to(np.zeros((), dtype), (4096, 4096)) for dtype in ("f4", "i4"))
    report = pypool.explain(pypool.max_unpool, y, mask, (8192, 8192), 2)
    assert report.copied_bytes == 0
    assert report.scratch_bytes < report.threads * 2**20
