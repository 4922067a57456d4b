"""What a type checker infers from calls. `tox -e types` runs mypy on this; nothing executes it."""

from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type

import pypool

One = NDArray[Any]
Two = tuple[One, One]


def functions(x: NDArray[np.float32], lazy: da.Array, either: bool) -> None:
    assert_type(pypool.max_pool(x, 2), One)
    assert_type(pypool.max_pool([1, 2], kernel=2, return_mask=False, mask_dtype="i8"), One)
    assert_type(pypool.max_pool(x, (3, 3), 2, "same", return_mask=True), Two)
    assert_type(pypool.max_pool(x, 2, return_mask=either), Any)
    assert_type(pypool.max_pool(lazy, 2), Any)
    assert_type(pypool.max_pool(lazy, 2, return_mask=True), tuple[Any, Any])
    assert_type(pypool.max_pool(pypool.avg_pool(x, 2), 2), One)
    assert_type(pypool.min_pool(x, 2, return_mask=True), Two)
    assert_type(pypool.adaptive_max_pool(x, 2, return_mask=True), Two)
    assert_type(pypool.global_max_pool(x, keepdims=False), One)
    assert_type(pypool.stochastic_pool(x, 2, rng=0, return_mask=True), Two)
    assert_type(pypool.eltwise("max", [x, x], return_mask=True), Two)
    assert_type(pypool.eltwise("sum", [x, lazy]), Any)
    assert_type(pypool.avg_pool(x, 2, divisor=3, dtype=np.uint8), One)
    assert_type(pypool.adaptive_avg_pool(x, 2), One)
    assert_type(pypool.global_avg_pool(x, axes=0), One)
    assert_type(pypool.sum_pool(x, 2, dtype=int), One)
    assert_type(pypool.quantile_pool(x, 2, q=0.1, nodata=0, pad_mode="edge"), One)
    assert_type(pypool.mode_pool(lazy, 2, ties="first"), Any)
    assert_type(pypool.global_min_pool(x, where=x > 0, return_mask=True), Two)
    assert_type(pypool.area_pool(x, (3, 5), nodata=0), One)
    assert_type(pypool.pyramid(x, "mode", levels=2, axes=(0, 1), ties="first"), list[One])
    assert_type(pypool.pyramid(lazy), list[Any])
    assert_type(pypool.lp_pool(x, 2, p=3), One)
    assert_type(pypool.max_pool_backward(x, x, (4, 4), 2), One)
    assert_type(pypool.max_pool_backward(x, lazy, (4, 4), 2), Any)
    assert_type(pypool.avg_pool_backward(x, (4, 4), 2), One)
    assert_type(pypool.max_unpool(x, x, (4, 4), 2), One)
    assert_type(pypool.explain(pypool.max_pool, x, 2).output_shape, tuple[int, ...])
    pypool.lp_pool(x, 2, divisor=3)  # type: ignore[call-overload]


def layers(x: NDArray[np.float32], lazy: da.Array) -> None:
    assert_type(pypool.MaxPool(2)(x), One)
    assert_type(pypool.MaxPool(2)(x, return_mask=True), Two)
    assert_type(pypool.MaxPool(2).forward(lazy), Any)
    assert_type(pypool.MaxPool(2).backward(x, x), One)
    assert_type(pypool.AvgPool(2)(x), One)
    assert_type(pypool.AvgPool(2).backward(x), One)
    assert_type(pypool.MaxUnpool(2)(x, x, (4, 4)), One)
    assert_type(pypool.Eltwise("max")([x, x], return_mask=True), Two)
    assert_type(pypool.Eltwise("max").backward(x), list[One])
