"""Max and min pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

from numpy.typing import DTypeLike

from .._core import Deferred, defer
from .._execute.operands import mask_mode
from .._execute.pooling import pool, transfer
from .._spec.dtypes import numeric
from .._spec.operations import EXTREMUM_BACKWARD, Options
from .._spec.options import extremum_options
from .._spec.windows import (
    Ints,
    Padding,
    PadMode,
    guarded,
    guarded_adaptive,
    planned,
    sliding,
    whole,
)
from . import hints
from .hints import Host, NumPy
from .layer_base import AdaptiveWindows, GlobalWindow, MissingCells, PaddedWindows, Selecting

if TYPE_CHECKING:
    from typing_extensions import Unpack


# fmt: off
@overload
def max_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[False] = ..., **keywords: Unpack[hints.Extremum]) -> NumPy: ...
@overload
def max_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[hints.Extremum]) -> tuple[NumPy, NumPy]: ...
@overload
def max_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[hints.Extremum]) -> tuple[Any, Any]: ...
@overload
def max_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: bool = ..., **keywords: Unpack[hints.Extremum]) -> Any: ...
# fmt: on
def max_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Any = 0,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The largest value of each window. The first winner in C order takes a tie.

    Parameters
    ----------
    x : array
        Anything ``numpy.asarray`` takes, a CUDA array, or a Dask array.
    kernel, stride, dilation : int, or one int per pooled axis
        The stride defaults to the kernel.
    padding : int, or an int or (before, after) per pooled axis, or a name
        The names are "valid", "same", "same_lower", and "causal", which ends each window at its
        own cell. Without a `pad_mode`, padding is not present, and never wins.
    ceil_mode : bool
        Round the number of windows up.
    axes : the pooled axes, in increasing order
        By default the last ``len(kernel)``; for an int kernel (L,), (H, W) or (N, C, H, W).
        Channels-last is ``(1, 2)``, and an RGB picture ``(0, 1)``.
    pad_mode : "edge", "reflect", "symmetric", "wrap" or "constant", or one or None per pooled axis
        Pad as ``numpy.pad`` does. "constant" pads with `pad_value`.
    return_mask : bool
        Also return each winner's C-order index within the pooled axes (h * W + w).
    mask_dtype : integer or floating type
        By default int32, or int64 where an index needs it.
    nan_policy : "propagate" or "omit"
        With "omit", NaN cells are missing. A missing cell never wins, and is not counted.
    nodata : number
        Cells that equal it are missing.
    where : array of booleans that broadcasts to `x`
        Cells where it is false are missing. So are those that `x` masks, and then the result is a
        MaskedArray.
    min_count : int
        A window with fewer present cells gives `fill`, and mask -1.
    fill : number
        By default `nodata`, or the fill value that `x` declares, or else NaN.
    device : None, "cpu", "cuda" or "cuda:N"
        By default, where `x` is.
    out : array, or a (values, mask) pair with `return_mask`

    Examples
    --------
    >>> y, mask = pypool.max_pool([[1, 5, 2, 0], [3, 4, 8, 8]], 2, return_mask=True)
    >>> y.tolist(), mask.tolist()
    ([[5, 8]], [[1, 6]])
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(extremum_options, False, nan_policy, nodata, min_count, fill)
    y, mask, _ = pool(
        x, windows, options, device, out, mask_mode(return_mask), mask_dtype, where=where
    )
    return y if mask is None else (y, mask)


# fmt: off
@overload
def min_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[False] = ..., **keywords: Unpack[hints.Extremum]) -> NumPy: ...
@overload
def min_pool(x: Host, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[hints.Extremum]) -> tuple[NumPy, NumPy]: ...
@overload
def min_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[hints.Extremum]) -> tuple[Any, Any]: ...
@overload
def min_pool(x: object, kernel: Ints, stride: Ints | None = ..., padding: Padding = ..., *,
    return_mask: bool = ..., **keywords: Unpack[hints.Extremum]) -> Any: ...
# fmt: on
def min_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Any = 0,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The smallest value of each window. Parameters are those of `max_pool`.

    Its gradient comes from `max_pool_backward`, which reads only the mask.

    >>> pypool.min_pool([4, 1, 3, 2], 2).tolist()
    [1, 2]
    """
    windows = defer(
        guarded, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    options = defer(extremum_options, True, nan_policy, nodata, min_count, fill)
    y, mask, _ = pool(
        x, windows, options, device, out, mask_mode(return_mask), mask_dtype, where=where
    )
    return y if mask is None else (y, mask)


# fmt: off
@overload
def adaptive_max_pool(x: Host, output_size: Ints, *, return_mask: Literal[False] = ...,
    **keywords: Unpack[hints.AdaptiveMax]) -> NumPy: ...
@overload
def adaptive_max_pool(x: Host, output_size: Ints, *, return_mask: Literal[True],
    **keywords: Unpack[hints.AdaptiveMax]) -> tuple[NumPy, NumPy]: ...
@overload
def adaptive_max_pool(x: object, output_size: Ints, *, return_mask: Literal[True],
    **keywords: Unpack[hints.AdaptiveMax]) -> tuple[Any, Any]: ...
@overload
def adaptive_max_pool(x: object, output_size: Ints, *, return_mask: bool = ...,
    **keywords: Unpack[hints.AdaptiveMax]) -> Any: ...
# fmt: on
def adaptive_max_pool(
    x: Any,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Max pooling to `output_size`: window i of n spans floor(i L / n) to ceil((i + 1) L / n).

    See `max_pool` for the other parameters.

    >>> pypool.adaptive_max_pool([1, 2, 3, 4, 5], 3).tolist()
    [2, 4, 5]
    """
    windows = defer(guarded_adaptive, output_size, axes)
    options = defer(extremum_options, False, nan_policy, nodata, min_count, fill)
    y, mask, _ = pool(
        x, windows, options, device, out, mask_mode(return_mask), mask_dtype, where=where
    )
    return y if mask is None else (y, mask)


# fmt: off
@overload
def adaptive_min_pool(x: Host, output_size: Ints, *, return_mask: Literal[False] = ...,
    **keywords: Unpack[hints.AdaptiveMax]) -> NumPy: ...
@overload
def adaptive_min_pool(x: Host, output_size: Ints, *, return_mask: Literal[True],
    **keywords: Unpack[hints.AdaptiveMax]) -> tuple[NumPy, NumPy]: ...
@overload
def adaptive_min_pool(x: object, output_size: Ints, *, return_mask: Literal[True],
    **keywords: Unpack[hints.AdaptiveMax]) -> tuple[Any, Any]: ...
@overload
def adaptive_min_pool(x: object, output_size: Ints, *, return_mask: bool = ...,
    **keywords: Unpack[hints.AdaptiveMax]) -> Any: ...
# fmt: on
def adaptive_min_pool(
    x: Any,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Min pooling over the windows of `adaptive_max_pool`, with its parameters.

    >>> pypool.adaptive_min_pool([1, 2, 3, 4, 5], 3).tolist()
    [1, 2, 4]
    """
    windows = defer(guarded_adaptive, output_size, axes)
    options = defer(extremum_options, True, nan_policy, nodata, min_count, fill)
    y, mask, _ = pool(
        x, windows, options, device, out, mask_mode(return_mask), mask_dtype, where=where
    )
    return y if mask is None else (y, mask)


# fmt: off
@overload
def global_max_pool(x: Host, *, return_mask: Literal[False] = ...,
    **keywords: Unpack[hints.GlobalMax]) -> NumPy: ...
@overload
def global_max_pool(x: Host, *, return_mask: Literal[True],
    **keywords: Unpack[hints.GlobalMax]) -> tuple[NumPy, NumPy]: ...
@overload
def global_max_pool(x: object, *, return_mask: Literal[True],
    **keywords: Unpack[hints.GlobalMax]) -> tuple[Any, Any]: ...
@overload
def global_max_pool(x: object, *, return_mask: bool = ...,
    **keywords: Unpack[hints.GlobalMax]) -> Any: ...
# fmt: on
def global_max_pool(
    x: Any,
    *,
    axes: Ints | None = None,
    keepdims: bool = True,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The largest value over the pooled axes, which stay with length 1 if `keepdims`.

    See `max_pool` for the other parameters.

    >>> pypool.global_max_pool([[1, 5], [3, 4]]).tolist()
    [[5]]
    """
    options = defer(extremum_options, False, nan_policy, nodata, min_count, fill)
    mode = mask_mode(return_mask)
    y, mask, _ = pool(
        x, defer(whole, axes, keepdims), options, device, out, mode, mask_dtype, where=where
    )
    return y if mask is None else (y, mask)


# fmt: off
@overload
def global_min_pool(x: Host, *, return_mask: Literal[False] = ...,
    **keywords: Unpack[hints.GlobalMax]) -> NumPy: ...
@overload
def global_min_pool(x: Host, *, return_mask: Literal[True],
    **keywords: Unpack[hints.GlobalMax]) -> tuple[NumPy, NumPy]: ...
@overload
def global_min_pool(x: object, *, return_mask: Literal[True],
    **keywords: Unpack[hints.GlobalMax]) -> tuple[Any, Any]: ...
@overload
def global_min_pool(x: object, *, return_mask: bool = ...,
    **keywords: Unpack[hints.GlobalMax]) -> Any: ...
# fmt: on
def global_min_pool(
    x: Any,
    *,
    axes: Ints | None = None,
    keepdims: bool = True,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    nodata: Any = None,
    where: Any = None,
    min_count: int = 1,
    fill: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The smallest value over the pooled axes. Parameters are those of `global_max_pool`.

    >>> pypool.global_min_pool([[1, 5], [3, 4]]).tolist()
    [[1]]
    """
    options = defer(extremum_options, True, nan_policy, nodata, min_count, fill)
    mode = mask_mode(return_mask)
    y, mask, _ = pool(
        x, defer(whole, axes, keepdims), options, device, out, mode, mask_dtype, where=where
    )
    return y if mask is None else (y, mask)


# fmt: off
@overload
def max_pool_backward(dy: Host, mask: Host, input_shape: Sequence[int], kernel: Ints,
    stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.PaddedWindow]) -> NumPy: ...
@overload
def max_pool_backward(dy: object, mask: object, input_shape: Sequence[int], kernel: Ints,
    stride: Ints | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.PaddedWindow]) -> Any: ...
# fmt: on
def max_pool_backward(
    dy: Any,
    mask: Any,
    input_shape: Sequence[int],
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Any = 0,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The gradient of max, min or stochastic pooling with respect to its input.

    Each value of `dy` is added to the cell that `mask` names. A mask entry must lie in its own
    window, or be -1 for none. Pass the window of the forward call.

    >>> y, mask = pypool.max_pool([1.0, 5.0, 2.0], 2, stride=1, return_mask=True)
    >>> pypool.max_pool_backward([1.0, 1.0], mask, (3,), 2, stride=1).tolist()
    [0.0, 2.0, 0.0]
    """
    windows = defer(
        sliding, kernel, stride, padding, dilation, ceil_mode, axes, pad_mode, pad_value
    )
    plan = defer(planned, windows, input_shape)
    return transfer("dy", dy, plan, EXTREMUM_BACKWARD, device, out, mask)


@dataclass(eq=False, kw_only=True)
class _Maximum(Selecting, MissingCells):
    mask_dtype: Any = None

    def _options(self) -> Deferred[Options]:
        return defer(
            extremum_options, False, self.nan_policy, self.nodata, self.min_count, self.fill
        )

    @overload
    def forward(
        self, x: Host, *, return_mask: Literal[False] = ..., where: Any = ..., out: Any = ...
    ) -> NumPy: ...
    @overload
    def forward(
        self, x: Host, *, return_mask: Literal[True], where: Any = ..., out: Any = ...
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(
        self, x: object, *, return_mask: bool = ..., where: Any = ..., out: Any = ...
    ) -> Any: ...
    def forward(
        self, x: Any, *, return_mask: bool = False, where: Any = None, out: Any = None
    ) -> Any:
        """Pool `x`. The mask is stored inside, or with `return_mask` is returned instead.

        A `where` takes the place of the layer's own.
        """
        return self._select(x, return_mask, self.where if where is None else where, out)

    if TYPE_CHECKING:
        __call__ = forward

    def _mask_dtype(self) -> Any:
        return self.mask_dtype

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.mask_dtype is not None:
            numeric("mask_dtype", self.mask_dtype)


@dataclass(eq=False)
class MaxPool(_Maximum, PaddedWindows):
    """`max_pool` as a layer. It stores the mask in one byte per output where that fits.

    >>> pool = pypool.MaxPool(2)
    >>> pool([1.0, 5.0, 7.0, 2.0]).tolist()
    [5.0, 7.0]
    >>> pool.backward([10.0, 20.0]).tolist()
    [0.0, 10.0, 20.0, 0.0]
    """


@dataclass(eq=False)
class MinPool(_Maximum, PaddedWindows):
    """`min_pool` as a layer.

    >>> pool = pypool.MinPool(2)
    >>> pool([1.0, 5.0]).tolist(), pool.backward([3.0]).tolist()
    ([1.0], [3.0, 0.0])
    """

    def _options(self) -> Deferred[Options]:
        return defer(
            extremum_options, True, self.nan_policy, self.nodata, self.min_count, self.fill
        )


@dataclass(eq=False)
class AdaptiveMaxPool(_Maximum, AdaptiveWindows):
    """`adaptive_max_pool` as a layer.

    >>> pool = pypool.AdaptiveMaxPool(2)
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0, 1.0]).tolist()
    ([5.0, 5.0], [0.0, 2.0, 0.0])
    """


@dataclass(eq=False)
class GlobalMaxPool(_Maximum, GlobalWindow):
    """`global_max_pool` as a layer.

    >>> pool = pypool.GlobalMaxPool()
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0]).tolist()
    ([5.0], [0.0, 1.0, 0.0])
    """
