"""Layers whose stored mask must read as the mask that they would have returned."""

import numpy as np

import pypool

IMAGES = (2, 3, 9, 11)
PADDED = {"kernel": (3, 4), "stride": 2, "padding": (2, (1, 3)), "ceil_mode": True}

# Each case has the class, its parameters, and the shape of the input.
CASES = {
    "plain": (pypool.MaxPool, {"kernel": 2}, IMAGES),
    "padded": (pypool.MaxPool, PADDED, IMAGES),
    "dilated": (pypool.MinPool, {**PADDED, "dilation": (2, 3)}, IMAGES),
    "causal": (pypool.MaxPool, {"kernel": 4, "stride": 1, "padding": "causal"}, (23,)),
    "channels-last": (pypool.MaxPool, {**PADDED, "axes": (1, 2)}, (2, 9, 11, 3)),
    "axes-apart": (pypool.MaxPool, {**PADDED, "axes": (0, 2)}, (9, 2, 11)),
    **{
        mode: (pypool.MaxPool, {**PADDED, "dilation": (1, 2), "pad_mode": mode}, IMAGES)
        for mode in ("edge", "reflect", "symmetric", "wrap")
    },
    "constant": (pypool.MaxPool, {**PADDED, "pad_mode": "constant", "pad_value": 3}, IMAGES),
    "one-mode": (pypool.MinPool, {**PADDED, "pad_mode": (None, "wrap")}, IMAGES),
    "nodata": (pypool.MaxPool, {**PADDED, "nodata": 4, "min_count": 5}, IMAGES),
    "mask-dtype": (pypool.MaxPool, {**PADDED, "mask_dtype": np.float32}, IMAGES),
    "adaptive": (pypool.AdaptiveMaxPool, {"output_size": (4, 7)}, IMAGES),
    "adaptive-larger": (pypool.AdaptiveMaxPool, {"output_size": (13, 3)}, IMAGES),
    "global": (pypool.GlobalMaxPool, {}, IMAGES),
    "global-dropped": (pypool.GlobalMaxPool, {"keepdims": False, "axes": (1, 3)}, IMAGES),
    "global-scalar": (pypool.GlobalMaxPool, {"keepdims": False}, (9, 11)),
    "two-bytes": (pypool.MaxPool, {"kernel": 17, "stride": 5, "padding": 3}, (30, 31)),
    "not-compact": (pypool.GlobalMaxPool, {"mask_dtype": np.int64}, (260, 260)),
    "volume": (pypool.MaxPool, {"kernel": (2, 3, 2), "padding": 1}, IMAGES),
    "empty": (pypool.MaxPool, {"kernel": 2}, (0, 3, 4, 4)),
    "stochastic": (pypool.StochasticPool, {**PADDED, "rng": 1}, IMAGES),
    "eltwise": (pypool.Eltwise, {"op": "max"}, IMAGES),
}
# CUDA returns no mask for these.
MANY_AXES = {
    "four-axes": (pypool.MaxPool, {"kernel": (2, 2, 3, 2), "padding": 1}, IMAGES),
    "single-cells": (pypool.MaxPool, {"kernel": (2, 1, 3, 2), "stride": (1, 1, 2, 2)}, IMAGES),
}


def stored_and_returned(case, convert=np.asarray):
    """The property `mask` after a pass that stores it, and the mask that such a layer returns."""
    kind, parameters, shape = case
    random = np.random.default_rng(0)
    arrays = [convert(random.integers(0, 5, shape).astype(np.float32)) for _ in range(3)]
    x = arrays if kind is pypool.Eltwise else arrays[0]
    layer = kind(**parameters)
    layer(x)
    return layer.mask, kind(**parameters, return_mask=True)(x)[1]


def assert_identical(found, wanted):
    assert (type(found), found.shape, found.dtype) == (type(wanted), wanted.shape, wanted.dtype)
    np.testing.assert_array_equal(found, wanted)
