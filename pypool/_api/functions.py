"""The public functions: signatures and documentation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._core import prepared
from .._execute.eltwise import combine
from .._execute.operands import mask_mode
from .._execute.pooling import Pooled, pool, transfer
from .._spec.operations import EXTREMUM_BACKWARD, UNPOOL
from .._spec.options import (
    average_options,
    eltwise_options,
    extremum_options,
    gradient_options,
    lp_options,
    stochastic_key,
    stochastic_options,
    term_count,
)
from .._spec.plan import Plan
from .._spec.windows import Ints, Padding, adaptive, planned, sliding, whole

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _results(pooled: Pooled) -> Any:
    return pooled.y if pooled.mask is None else (pooled.y, pooled.mask)


def max_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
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
    padding : int, "valid", "same", "same_lower", or an int or (before, after) per pooled axis
        Padding never competes for a maximum.
    ceil_mode : bool
        Round the number of windows up.
    axes : one to three axes, in increasing order
        By default the last ``len(kernel)``; for an int kernel (L,), (H, W) or (N, C, H, W).
        Channels-last is ``(1, 2)``, and an RGB picture ``(0, 1)``.
    return_mask : bool
        Also return each winner's C-order index within the pooled axes (h * W + w).
    mask_dtype : integer or floating type
        By default int32, or int64 where an index needs it.
    nan_policy : "propagate" or "omit"
        With "omit", NaN never wins, and a window of only NaN gives NaN and mask -1.
    device : None, "cpu", "cuda" or "cuda:N"
        By default, where `x` is.
    out : array, or a (values, mask) pair with `return_mask`

    Examples
    --------
    >>> y, mask = pypool.max_pool([[1, 5, 2, 0], [3, 4, 8, 8]], 2, return_mask=True)
    >>> y.tolist(), mask.tolist()
    ([[5, 8]], [[1, 6]])
    """
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    options = extremum_options, False, nan_policy
    return _results(pool(x, windows, options, device, out, mask_mode(return_mask), mask_dtype))


def min_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The smallest value of each window. Parameters are those of `max_pool`.

    Its gradient comes from `max_pool_backward`, which reads only the mask.

    >>> pypool.min_pool([4, 1, 3, 2], 2).tolist()
    [1, 2]
    """
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    options = extremum_options, True, nan_policy
    return _results(pool(x, windows, options, device, out, mask_mode(return_mask), mask_dtype))


def avg_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    count_include_pad: bool = False,
    divisor: float | None = None,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The mean of each window. See `max_pool` for the shared parameters.

    Parameters
    ----------
    count_include_pad : bool
        Count declared padding in the divisor. The overhang of `ceil_mode` never counts.
    divisor : number
        Divide every sum by this instead.
    dtype : type of the result
        By default that of `x`, or float64 for integers and bool. An integer type rounds half
        up and saturates, and NaN becomes 0.
    nan_policy : "propagate" or "omit"
        With "omit", NaN cells are left out of the sum and the divisor.

    Examples
    --------
    >>> pypool.avg_pool([1, 2, 3, 4], 3, stride=2, padding=1, ceil_mode=True).tolist()
    [1.5, 3.0, 4.0]
    """
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    options = average_options, count_include_pad, divisor, nan_policy
    return pool(x, windows, options, device, out, dtype=dtype).y


def lp_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    p: float = 2,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The p-norm of each window, for finite p >= 1. See `max_pool` for the other parameters.

    >>> pypool.lp_pool([3, -4, 0, 2], 2).tolist()
    [5.0, 2.0]
    """
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    return pool(x, windows, (lp_options, p), device, out).y


def stochastic_pool(
    x: Any,
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    training: bool = True,
    rng: Any = None,
    return_mask: bool = False,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Stochastic pooling (Zeiler and Fergus, 2013) of finite values that are not negative.

    In `training`, each window gives one cell, drawn with probability x / sum(x). Otherwise it
    gives sum(x**2) / sum(x). `rng` is anything ``numpy.random.default_rng`` takes; a seed draws
    the same cells at any thread count and on any device. See `max_pool` for the rest.

    >>> pypool.stochastic_pool([0.0, 2.0, 7.0, 0.0], 2, rng=1).tolist()
    [2.0, 7.0]
    >>> pypool.stochastic_pool([1.0, 3.0], 2, training=False).round(6).tolist()
    [2.5]
    """
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    options, key = (stochastic_options, training), stochastic_key(training, rng)
    return _results(pool(x, windows, options, device, out, mask_mode(return_mask), key=key))


def adaptive_max_pool(
    x: Any,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Max pooling to `output_size`: window i of n spans floor(i L / n) to ceil((i + 1) L / n).

    See `max_pool` for the other parameters.

    >>> pypool.adaptive_max_pool([1, 2, 3, 4, 5], 3).tolist()
    [2, 4, 5]
    """
    windows = (adaptive, output_size, axes)
    options = extremum_options, False, nan_policy
    return _results(pool(x, windows, options, device, out, mask_mode(return_mask), mask_dtype))


def adaptive_avg_pool(
    x: Any,
    output_size: Ints,
    *,
    axes: Ints | None = None,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Average pooling over the windows of `adaptive_max_pool`. See `avg_pool` for the rest.

    >>> pypool.adaptive_avg_pool([1, 2, 3, 4, 5], 3).tolist()
    [1.5, 3.0, 4.5]
    """
    options = average_options, False, None, nan_policy
    return pool(x, (adaptive, output_size, axes), options, device, out, dtype=dtype).y


def global_max_pool(
    x: Any,
    *,
    axes: Ints | None = None,
    keepdims: bool = True,
    return_mask: bool = False,
    mask_dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The largest value over the pooled axes, which stay with length 1 if `keepdims`.

    See `max_pool` for the other parameters.

    >>> pypool.global_max_pool([[1, 5], [3, 4]]).tolist()
    [[5]]
    """
    options = extremum_options, False, nan_policy
    mode = mask_mode(return_mask)
    return _results(pool(x, (whole, axes, keepdims), options, device, out, mode, mask_dtype))


def global_avg_pool(
    x: Any,
    *,
    axes: Ints | None = None,
    keepdims: bool = True,
    dtype: DTypeLike | None = None,
    nan_policy: str = "propagate",
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The mean over the pooled axes, which stay with length 1 if `keepdims`.

    See `avg_pool` for the other parameters.

    >>> pypool.global_avg_pool([[1, 5], [3, 4]], axes=(1,), keepdims=False).tolist()
    [3.0, 3.5]
    """
    options = average_options, False, None, nan_policy
    return pool(x, (whole, axes, keepdims), options, device, out, dtype=dtype).y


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
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    plan = planned, windows, input_shape
    return transfer("dy", dy, plan, EXTREMUM_BACKWARD, device, out, mask)


def avg_pool_backward(
    dy: Any,
    input_shape: Sequence[int],
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    count_include_pad: bool = False,
    divisor: float | None = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The gradient of `avg_pool` with respect to its input. Pass the forward call's window.

    The gradient under ``nan_policy="omit"`` depends on the input, so it comes from `AvgPool`.

    >>> pypool.avg_pool_backward([1.0, 1.0], (3,), 2, stride=1).tolist()
    [0.5, 1.0, 0.5]
    """
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    plan = planned, windows, input_shape
    options = gradient_options, (average_options, count_include_pad, divisor)
    return transfer("dy", dy, plan, options, device, out)


def max_unpool(
    y: Any,
    mask: Any,
    input_shape: Sequence[int],
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Put each value of `y` back at the cell that `mask` names, and zeros elsewhere.

    A mask entry may name any cell of its plane, or be -1 for none. The last writer wins.

    >>> y, mask = pypool.max_pool([1, 5, 7, 2], 2, return_mask=True)
    >>> pypool.max_unpool(y, mask, (4,), 2).tolist()
    [0, 5, 7, 0]
    """
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    plan = planned, windows, input_shape
    return transfer("y", y, plan, UNPOOL, device, out, mask)


def eltwise(
    op: str,
    arrays: Sequence[Any],
    *,
    coeffs: Sequence[float] | None = None,
    return_mask: bool = False,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """The "sum", "prod" or "max" of two or more arrays of one shape and type, in one pass.

    "sum" takes one of `coeffs` per array. For "max" the first array wins a tie, and the mask is
    the winner's number. The sum and product of integers are float64. `out` may be an input.

    >>> pypool.eltwise("sum", [[5.0, 2.0], [1.0, 4.0]], coeffs=[1, -1]).tolist()
    [4.0, -2.0]
    """
    options = eltwise_options, op, coeffs, term_count(arrays)
    y, mask = combine(options, arrays, device, out, mask_mode(return_mask))
    return y if mask is None else (y, mask)


def output_shape(
    input_shape: Sequence[int],
    kernel: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    axes: Ints | None = None,
) -> tuple[int, ...]:
    """The shape that pooling an array of `input_shape` gives. See `max_pool` for the window.

    >>> pypool.output_shape((8, 64, 112, 112), 3, stride=2, padding=1)
    (8, 64, 56, 56)
    """
    windows = sliding, kernel, stride, padding, dilation, ceil_mode, axes
    plan: Plan = prepared((planned, windows, input_shape))
    return plan.output_shape
