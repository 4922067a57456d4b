"""Max and min pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, overload

from numpy.typing import DTypeLike

from .._core import Deferred, defer
from .._execute.operands import mask_mode
from .._execute.pooling import pool, transfer
from .._spec.arguments import Int
from .._spec.dtypes import numeric
from .._spec.operations import EXTREMUM_BACKWARD, Options
from .._spec.options import NanPolicy, extremum_options
from .._spec.windows import (
    Ints,
    Kernel,
    Padding,
    PadMode,
    Steps,
    guarded,
    guarded_adaptive,
    planned,
    sliding,
    whole,
)
from . import hints
from .hints import AnyArray, Host, NumPy, Value
from .layer_base import (
    AdaptiveWindows,
    GlobalWindow,
    MissingCells,
    PaddedWindows,
    ReturnsMask,
    Selecting,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _AdaptiveMaxKeywords(hints.Missing, total=False):
    mask_dtype: DTypeLike | None


class _GlobalMaxKeywords(_AdaptiveMaxKeywords, total=False):
    keepdims: bool


class _ExtremumKeywords(hints.PaddedWindow, _AdaptiveMaxKeywords): ...


# fmt: off
@overload
def max_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[False] = ..., **keywords: Unpack[_ExtremumKeywords]) -> NumPy: ...
@overload
def max_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[_ExtremumKeywords]) -> tuple[NumPy, NumPy]: ...
@overload
def max_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True],
    **keywords: Unpack[_ExtremumKeywords]) -> tuple[AnyArray, AnyArray]: ...
@overload
def max_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: bool = ..., **keywords: Unpack[_ExtremumKeywords]) -> AnyArray: ...
# fmt: on
def max_pool(
    x: object,
    kernel: Kernel,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Value = 0,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the largest value of each window.

    If several cells tie, the first one in C order wins. The result has the type of `x`.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    %(return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(y)s
    %(mask)s

    See Also
    --------
    MaxPool : The same as a layer, with a backward pass.
    max_pool_backward : The gradient, from the mask.
    min_pool : The smallest value of each window.
    adaptive_max_pool : The same, for an output of a given size.

    Examples
    --------
    >>> y, mask = pypool.max_pool([[1, 5, 2, 0], [3, 4, 8, 8]], 2, return_mask=True)
    >>> y.tolist(), mask.tolist()
    ([[5, 8]], [[1, 6]])

    With a stride of 1 and the padding "same", it is a sliding filter.

    >>> pypool.max_pool([1, 5, 2, 0, 3], 3, stride=1, padding="same").tolist()
    [5, 5, 5, 3, 3]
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
def min_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[False] = ..., **keywords: Unpack[_ExtremumKeywords]) -> NumPy: ...
@overload
def min_pool(x: Host, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True], **keywords: Unpack[_ExtremumKeywords]) -> tuple[NumPy, NumPy]: ...
@overload
def min_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: Literal[True],
    **keywords: Unpack[_ExtremumKeywords]) -> tuple[AnyArray, AnyArray]: ...
@overload
def min_pool(x: object, kernel: Kernel, stride: Steps | None = ..., padding: Padding = ..., *,
    return_mask: bool = ..., **keywords: Unpack[_ExtremumKeywords]) -> AnyArray: ...
# fmt: on
def min_pool(
    x: object,
    kernel: Kernel,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Value = 0,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the smallest value of each window.

    If several cells tie, the first one in C order wins. The result has the type of `x`.

    Parameters
    ----------
    %(x)s
    %(window)s
    %(axes)s
    %(edges)s
    %(return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(y)s
    %(mask)s

    See Also
    --------
    MinPool : The same as a layer, with a backward pass.
    max_pool_backward : The gradient, from the mask.
    max_pool : The largest value of each window.
    adaptive_min_pool : The same, for an output of a given size.

    Examples
    --------
    >>> pypool.min_pool([4, 1, 3, 2], 2).tolist()
    [1, 2]

    With a stride of 1 and the padding "same", it is a sliding filter.

    >>> pypool.min_pool([1, 5, 2, 0, 3], 3, stride=1, padding="same").tolist()
    [1, 1, 0, 0, 0]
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
    **keywords: Unpack[_AdaptiveMaxKeywords]) -> NumPy: ...
@overload
def adaptive_max_pool(x: Host, output_size: Ints, *, return_mask: Literal[True],
    **keywords: Unpack[_AdaptiveMaxKeywords]) -> tuple[NumPy, NumPy]: ...
@overload
def adaptive_max_pool(x: object, output_size: Ints, *, return_mask: Literal[True],
    **keywords: Unpack[_AdaptiveMaxKeywords]) -> tuple[AnyArray, AnyArray]: ...
@overload
def adaptive_max_pool(x: object, output_size: Ints, *, return_mask: bool = ...,
    **keywords: Unpack[_AdaptiveMaxKeywords]) -> AnyArray: ...
# fmt: on
def adaptive_max_pool(
    x: object,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the largest value of each window, for an output of a given size.

    With n outputs along an axis of length L, window i starts at floor(i * L / n) and ends before
    ceil((i + 1) * L / n). Neighbouring windows may therefore share a cell.

    Parameters
    ----------
    %(x)s
    %(output_size)s
    %(axes)s
    %(return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(y)s
    %(mask)s

    See Also
    --------
    AdaptiveMaxPool : The same as a layer, with a backward pass.
    max_pool : The same, for windows of a given size.
    global_max_pool : The same, for one window that covers the pooled axes.

    Examples
    --------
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
    **keywords: Unpack[_AdaptiveMaxKeywords]) -> NumPy: ...
@overload
def adaptive_min_pool(x: Host, output_size: Ints, *, return_mask: Literal[True],
    **keywords: Unpack[_AdaptiveMaxKeywords]) -> tuple[NumPy, NumPy]: ...
@overload
def adaptive_min_pool(x: object, output_size: Ints, *, return_mask: Literal[True],
    **keywords: Unpack[_AdaptiveMaxKeywords]) -> tuple[AnyArray, AnyArray]: ...
@overload
def adaptive_min_pool(x: object, output_size: Ints, *, return_mask: bool = ...,
    **keywords: Unpack[_AdaptiveMaxKeywords]) -> AnyArray: ...
# fmt: on
def adaptive_min_pool(
    x: object,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the smallest value of each window, for an output of a given size.

    With n outputs along an axis of length L, window i starts at floor(i * L / n) and ends before
    ceil((i + 1) * L / n). Neighbouring windows may therefore share a cell.

    Parameters
    ----------
    %(x)s
    %(output_size)s
    %(axes)s
    %(return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(y)s
    %(mask)s

    See Also
    --------
    min_pool : The same, for windows of a given size.
    global_min_pool : The same, for one window that covers the pooled axes.

    Examples
    --------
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
    **keywords: Unpack[_GlobalMaxKeywords]) -> NumPy: ...
@overload
def global_max_pool(x: Host, *, return_mask: Literal[True],
    **keywords: Unpack[_GlobalMaxKeywords]) -> tuple[NumPy, NumPy]: ...
@overload
def global_max_pool(x: object, *, return_mask: Literal[True],
    **keywords: Unpack[_GlobalMaxKeywords]) -> tuple[AnyArray, AnyArray]: ...
@overload
def global_max_pool(x: object, *, return_mask: bool = ...,
    **keywords: Unpack[_GlobalMaxKeywords]) -> AnyArray: ...
# fmt: on
def global_max_pool(
    x: object,
    *,
    axes: Ints | None = None,
    keepdims: bool = True,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the largest value over the pooled axes.

    If several cells tie, the first one in C order wins. The result has the type of `x`.

    Parameters
    ----------
    %(x)s
    %(axes)s
    %(keepdims)s
    %(return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(y)s
    %(mask)s

    See Also
    --------
    GlobalMaxPool : The same as a layer, with a backward pass.
    adaptive_max_pool : The same, for an output of any size.
    global_avg_pool : The mean over the pooled axes.

    Examples
    --------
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
    **keywords: Unpack[_GlobalMaxKeywords]) -> NumPy: ...
@overload
def global_min_pool(x: Host, *, return_mask: Literal[True],
    **keywords: Unpack[_GlobalMaxKeywords]) -> tuple[NumPy, NumPy]: ...
@overload
def global_min_pool(x: object, *, return_mask: Literal[True],
    **keywords: Unpack[_GlobalMaxKeywords]) -> tuple[AnyArray, AnyArray]: ...
@overload
def global_min_pool(x: object, *, return_mask: bool = ...,
    **keywords: Unpack[_GlobalMaxKeywords]) -> AnyArray: ...
# fmt: on
def global_min_pool(
    x: object,
    *,
    axes: Ints | None = None,
    keepdims: bool = True,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Value | None = None,
    where: object = None,
    min_count: Int = 1,
    fill: Value | None = None,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Take the smallest value over the pooled axes.

    If several cells tie, the first one in C order wins. The result has the type of `x`.

    Parameters
    ----------
    %(x)s
    %(axes)s
    %(keepdims)s
    %(return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(y)s
    %(mask)s

    See Also
    --------
    adaptive_min_pool : The same, for an output of any size.
    global_avg_pool : The mean over the pooled axes.

    Examples
    --------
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
def max_pool_backward(dy: Host, mask: Host, input_shape: Ints, kernel: Kernel,
    stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.PaddedWindow]) -> NumPy: ...
@overload
def max_pool_backward(dy: object, mask: object, input_shape: Ints, kernel: Kernel,
    stride: Steps | None = ..., padding: Padding = ...,
    **keywords: Unpack[hints.PaddedWindow]) -> AnyArray: ...
# fmt: on
def max_pool_backward(
    dy: object,
    mask: object,
    input_shape: Ints,
    kernel: Kernel,
    stride: Steps | None = None,
    padding: Padding = 0,
    *,
    dilation: Steps = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    pad_mode: PadMode = None,
    pad_value: Value = 0,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Compute the gradient of max, min or stochastic pooling with respect to its input.

    Each value of `dy` is added to the cell that `mask` names. Pass the same window arguments as in
    the forward call.

    Parameters
    ----------
    %(dy)s
    mask : array_like
        The mask that the forward call returned. Each entry must lie in its own window, or be -1.
    %(input_shape)s
    %(window)s
    %(axes)s
    %(edges)s
    %(device)s
    %(out)s

    Returns
    -------
    %(dx)s

    See Also
    --------
    max_pool : The forward pass.
    MaxPool : A layer that remembers the mask and the windows for you.
    max_unpool : Writes the values instead of adding them.

    Examples
    --------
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
class _Maximum(Selecting[ReturnsMask], MissingCells):
    """What the layers of max and min pooling share, whatever their windows."""

    mask_dtype: DTypeLike | None = None

    def _options(self) -> Deferred[Options]:
        return defer(
            extremum_options, False, self.nan_policy, self.nodata, self.min_count, self.fill
        )

    @overload
    def forward(
        self: _Maximum[Literal[False]],
        x: Host,
        *,
        return_mask: None = ...,
        where: object = ...,
        out: object = ...,
    ) -> NumPy: ...
    @overload
    def forward(
        self: _Maximum[Literal[True]],
        x: Host,
        *,
        return_mask: None = ...,
        where: object = ...,
        out: object = ...,
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(
        self, x: Host, *, return_mask: Literal[False], where: object = ..., out: object = ...
    ) -> NumPy: ...
    @overload
    def forward(
        self, x: Host, *, return_mask: Literal[True], where: object = ..., out: object = ...
    ) -> tuple[NumPy, NumPy]: ...
    @overload
    def forward(
        self, x: object, *, return_mask: bool | None = ..., where: object = ..., out: object = ...
    ) -> AnyArray: ...
    def forward(
        self,
        x: object,
        *,
        return_mask: bool | None = None,
        where: object = None,
        out: object = None,
    ) -> AnyArray:
        """Pool `x`, and store or return the mask.

        Parameters
        ----------
        %(x)s
        %(forward_return_mask)s
        %(forward_where)s
        %(out_with_mask)s

        Returns
        -------
        %(y)s
        %(mask)s
        """
        if where is None:
            where = self.where
        return self._select(x, return_mask, out, where, self.mask_dtype, 0)

    if TYPE_CHECKING:
        __call__ = forward

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.mask_dtype is not None:
            numeric("mask_dtype", self.mask_dtype)


@dataclass(eq=False)
class MaxPool(_Maximum[ReturnsMask], PaddedWindows):
    """Max pooling as a layer, which sends each gradient back to the cell that won.

    It stores its mask in one byte for each output if a window has up to 255 cells.

    Parameters
    ----------
    %(window)s
    %(axes)s
    %(edges)s
    %(layer_return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    max_pool : The same as a function, which remembers nothing.
    MaxUnpool : Puts the pooled values back in their cells.

    Examples
    --------
    >>> pool = pypool.MaxPool(2)
    >>> pool([1.0, 5.0, 7.0, 2.0]).tolist()
    [5.0, 7.0]
    >>> pool.backward([10.0, 20.0]).tolist()
    [0.0, 10.0, 20.0, 0.0]
    >>> pool.mask.tolist()
    [1, 2]

    With `return_mask`, the mask is a second output of every call.

    >>> y, mask = pypool.MaxPool(2, return_mask=True)([1.0, 5.0, 7.0, 2.0])
    >>> mask.tolist()
    [1, 2]
    """


@dataclass(eq=False)
class MinPool(_Maximum[ReturnsMask], PaddedWindows):
    """Min pooling as a layer, which sends each gradient back to the cell that won.

    It stores its mask in one byte for each output if a window has up to 255 cells.

    Parameters
    ----------
    %(window)s
    %(axes)s
    %(edges)s
    %(layer_return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    min_pool : The same as a function, which remembers nothing.
    MaxUnpool : Puts the pooled values back in their cells.

    Examples
    --------
    >>> pool = pypool.MinPool(2)
    >>> pool([1.0, 5.0]).tolist(), pool.backward([3.0]).tolist()
    ([1.0], [3.0, 0.0])
    """

    def _options(self) -> Deferred[Options]:
        return defer(
            extremum_options, True, self.nan_policy, self.nodata, self.min_count, self.fill
        )


@dataclass(eq=False)
class AdaptiveMaxPool(_Maximum[ReturnsMask], AdaptiveWindows):
    """Adaptive max pooling as a layer, which gives an output of a fixed size.

    Parameters
    ----------
    %(output_size)s
    %(axes)s
    %(layer_return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    adaptive_max_pool : The same as a function. It says where the windows lie.
    MaxPool : The layer for windows of a given size.

    Examples
    --------
    >>> pool = pypool.AdaptiveMaxPool(2)
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0, 1.0]).tolist()
    ([5.0, 5.0], [0.0, 2.0, 0.0])
    """


@dataclass(eq=False)
class GlobalMaxPool(_Maximum[ReturnsMask], GlobalWindow):
    """Global max pooling as a layer, which takes the largest value over the pooled axes.

    Parameters
    ----------
    %(axes)s
    %(keepdims)s
    %(layer_return_mask)s
    %(mask_dtype)s
    %(nan_policy)s
    %(markers)s
    %(min_count)s
    %(fill)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    global_max_pool : The same as a function, which remembers nothing.
    GlobalAvgPool : The layer for the mean over the pooled axes.

    Examples
    --------
    >>> pool = pypool.GlobalMaxPool()
    >>> pool([1.0, 5.0, 2.0]).tolist(), pool.backward([1.0]).tolist()
    ([5.0], [0.0, 1.0, 0.0])
    """
