"""What a type checker infers from calls. `tox -e types` runs mypy on this; nothing executes it."""

from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type

import pypool
from pypool import caffe, paddle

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


def layers_that_return_their_mask(x: NDArray[np.float32], either: bool) -> None:
    assert_type(pypool.MaxPool(2, return_mask=True)(x), Two)
    assert_type(pypool.MaxPool(2, return_mask=True).forward(x, return_mask=False), One)
    assert_type(pypool.MaxPool(2, return_mask=False)(x), One)
    assert_type(pypool.MaxPool(2, return_mask=either)(x), Any)
    assert_type(pypool.GlobalMaxPool(return_mask=True)(x, where=x > 0), Two)
    assert_type(pypool.StochasticPool(2, return_mask=True)(x), Two)
    assert_type(pypool.StochasticPool(2)(x), One)
    assert_type(pypool.Eltwise("max", return_mask=True)([x, x]), Two)
    assert_type(pypool.Eltwise("sum")([x, x]), One)
    layer: pypool.MaxPool = pypool.MaxPool(2)
    assert_type(layer(x), One)
    assert_type(layer.mask, Any | None)


def numpy_numbers(x: NDArray[np.float32], n: np.int64, sizes: NDArray[np.int32]) -> None:
    assert_type(pypool.max_pool(x, n, n, n, dilation=n, axes=n, min_count=n, nodata=n), One)
    assert_type(pypool.max_pool(x, (n, 2), sizes, [(n, 0), n], axes=[n, n]), One)
    assert_type(pypool.var_pool(x, sizes, ddof=n), One)
    assert_type(pypool.avg_pool(x, n, divisor=n, fill=np.float32(0)), One)
    assert_type(pypool.quantile_pool(x, n, q=np.float32(0.5)), One)
    assert_type(pypool.lp_pool(x, n, p=n), One)
    assert_type(pypool.stochastic_pool(x, n, rng=n), One)
    assert_type(pypool.area_pool(x, sizes), One)
    assert_type(pypool.pyramid(x, "mean", n, levels=n), list[One])
    assert_type(pypool.avg_pool_backward(x, (n, n), n), One)
    assert_type(pypool.output_shape(sizes, n), tuple[int, ...])
    assert_type(pypool.MaxPool(n, n, n, min_count=n)(x), One)
    pypool.set_num_threads(n)
    pypool.set_result_cache_size(n)
    caffe.PoolingLayer(kernel_size=n, stride_h=n, stride_w=n, phase=caffe.TEST)
    caffe.Blob(n, n).reshape(sizes)
    paddle.PoolProjection(pool_type="max-projection", channels=n, size_x=n, img_size=n)


def mistakes(x: NDArray[np.float32]) -> None:
    """Each line must be an error, because mypy reports an `ignore` that is not needed."""
    pypool.max_pool(x, 2.0)  # type: ignore[call-overload]
    pypool.max_pool(x, 2, "same")  # type: ignore[arg-type]
    pypool.max_pool(x, 2, 1, "reflect")  # type: ignore[arg-type]
    pypool.max_pool(x, 2, pad_mode="nearest")  # type: ignore[arg-type]
    pypool.max_pool(x, 2, nan_policy="raise")  # type: ignore[call-overload]
    pypool.median_pool(x, 2, method="low")  # type: ignore[call-overload]
    pypool.mode_pool(x, 2, ties="last")  # type: ignore[call-overload]
    pypool.pyramid(x, "average")  # type: ignore[call-overload]
    pypool.eltwise("add", [x, x])  # type: ignore[call-overload]
    pypool.AvgPool(2, padding="SAME")  # type: ignore[arg-type]
    pypool.Eltwise("add")  # type: ignore[arg-type]
    caffe.PoolingLayer(pool="max", kernel_size=2)  # type: ignore[arg-type]
    caffe.EltwiseLayer(operation="ADD")  # type: ignore[arg-type]
    paddle.PoolProjection(pool_type="max", channels=1, size_x=2, img_size=2)  # type: ignore[arg-type]
