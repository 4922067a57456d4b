"""The pooling functions of ``torch.nn.functional``: signatures and documentation.

Beyond PyTorch's, `padding` may be named or asymmetric, and `where` is false at the missing cells.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, overload

from torch import Tensor

from .._spec.windows import Ints, Padding
from . import _calls
from ._windows import OutputSize

_Pair = tuple[Tensor, Tensor]
_Where = Tensor | None


# fmt: off
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    return_indices: Literal[False] = ..., *, where: _Where = ...) -> Tensor: ...
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    *, return_indices: Literal[True], where: _Where = ...) -> _Pair: ...
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    return_indices: bool = ..., *, where: _Where = ...) -> Tensor | _Pair: ...
# fmt: on
def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    where: _Where = None,
) -> Tensor | _Pair:
    """Window maxima of (N, C, L) or (C, L), as ``torch.nn.functional.max_pool1d``.

    Parameters
    ----------
    %(input)s
    %(window)s
    %(padding)s
    %(dilation)s
    %(ceil_mode)s
    %(return_indices)s
    %(where)s

    Returns
    -------
    %(output)s
    %(indices)s

    See Also
    --------
    MaxPool1d : The same as a module.
    pypool.max_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.max_pool1d(x, 2).tolist()
    [[5.0, 4.0]]
    """
    return _calls.max_pool(
        1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices, where
    )


# fmt: off
@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    return_indices: Literal[False] = ..., *, where: _Where = ...) -> Tensor: ...
@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    *, return_indices: Literal[True], where: _Where = ...) -> _Pair: ...
@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    return_indices: bool = ..., *, where: _Where = ...) -> Tensor | _Pair: ...
# fmt: on
def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    where: _Where = None,
) -> Tensor | _Pair:
    """Window maxima of (N, C, H, W) or (C, H, W), as ``torch.nn.functional.max_pool2d``.

    Parameters
    ----------
    %(input)s
    %(window)s
    %(padding)s
    %(dilation)s
    %(ceil_mode)s
    %(return_indices)s
    %(where)s

    Returns
    -------
    %(output)s
    %(indices)s

    See Also
    --------
    MaxPool2d : The same as a module.
    pypool.max_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.max_pool2d(x, 2).tolist()
    [[[5.0]]]
    """
    return _calls.max_pool(
        2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices, where
    )


# fmt: off
@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    return_indices: Literal[False] = ..., *, where: _Where = ...) -> Tensor: ...
@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    *, return_indices: Literal[True], where: _Where = ...) -> _Pair: ...
@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = ...,
    padding: Padding = ..., dilation: Ints = ..., ceil_mode: bool = ...,
    return_indices: bool = ..., *, where: _Where = ...) -> Tensor | _Pair: ...
# fmt: on
def max_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    where: _Where = None,
) -> Tensor | _Pair:
    """Window maxima of (N, C, D, H, W) or (C, D, H, W), as ``torch.nn.functional.max_pool3d``.

    Parameters
    ----------
    %(input)s
    %(window)s
    %(padding)s
    %(dilation)s
    %(ceil_mode)s
    %(return_indices)s
    %(where)s

    Returns
    -------
    %(output)s
    %(indices)s

    See Also
    --------
    MaxPool3d : The same as a module.
    pypool.max_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.max_pool3d(x, 2).tolist()
    [[[[7.0]]]]
    """
    return _calls.max_pool(
        3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices, where
    )


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    where: _Where = None,
) -> Tensor:
    """Window means of (N, C, L) or (C, L), as ``torch.nn.functional.avg_pool1d``.

    Parameters
    ----------
    %(input)s
    %(window)s
    %(padding)s
    %(ceil_mode)s
    %(count_include_pad)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    AvgPool1d : The same as a module.
    pypool.avg_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.avg_pool1d(x, 2).tolist()
    [[3.0, 3.0]]
    """
    return _calls.avg_pool(
        1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None, where
    )


def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    where: _Where = None,
) -> Tensor:
    """Window means of (N, C, H, W) or (C, H, W), as ``torch.nn.functional.avg_pool2d``.

    Parameters
    ----------
    %(input)s
    %(window)s
    %(padding)s
    %(ceil_mode)s
    %(count_include_pad)s
    %(divisor_override)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    AvgPool2d : The same as a module.
    pypool.avg_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.avg_pool2d(x, 2).tolist()
    [[[3.0]]]
    """
    return _calls.avg_pool(
        2,
        input,
        kernel_size,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        divisor_override,
        where,
    )


def avg_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    where: _Where = None,
) -> Tensor:
    """Window means of (N, C, D, H, W) or (C, D, H, W), as ``torch.nn.functional.avg_pool3d``.

    Parameters
    ----------
    %(input)s
    %(window)s
    %(padding)s
    %(ceil_mode)s
    %(count_include_pad)s
    %(divisor_override)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    AvgPool3d : The same as a module.
    pypool.avg_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.avg_pool3d(x, 2).tolist()
    [[[[3.5]]]]
    """
    return _calls.avg_pool(
        3,
        input,
        kernel_size,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        divisor_override,
        where,
    )


# fmt: off
@overload
def adaptive_max_pool1d(input: Tensor, output_size: OutputSize,
    return_indices: Literal[False] = ..., *, where: _Where = ...) -> Tensor: ...
@overload
def adaptive_max_pool1d(input: Tensor, output_size: OutputSize,
    *, return_indices: Literal[True], where: _Where = ...) -> _Pair: ...
@overload
def adaptive_max_pool1d(input: Tensor, output_size: OutputSize,
    return_indices: bool = ..., *, where: _Where = ...) -> Tensor | _Pair: ...
# fmt: on
def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False, *, where: _Where = None
) -> Tensor | _Pair:
    """Maxima of (N, C, L) or (C, L), as ``torch.nn.functional.adaptive_max_pool1d``.

    Parameters
    ----------
    %(input)s
    %(output_size)s
    %(return_indices)s
    %(where)s

    Returns
    -------
    %(output)s
    %(indices)s

    See Also
    --------
    AdaptiveMaxPool1d : The same as a module.
    pypool.adaptive_max_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.adaptive_max_pool1d(x, 2).tolist()
    [[5.0, 4.0]]
    """
    return _calls.adaptive_max_pool(1, input, output_size, return_indices, where)


# fmt: off
@overload
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize,
    return_indices: Literal[False] = ..., *, where: _Where = ...) -> Tensor: ...
@overload
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize,
    *, return_indices: Literal[True], where: _Where = ...) -> _Pair: ...
@overload
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize,
    return_indices: bool = ..., *, where: _Where = ...) -> Tensor | _Pair: ...
# fmt: on
def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False, *, where: _Where = None
) -> Tensor | _Pair:
    """Maxima of (N, C, H, W) or (C, H, W), as ``torch.nn.functional.adaptive_max_pool2d``.

    Parameters
    ----------
    %(input)s
    %(output_size)s
    %(return_indices)s
    %(where)s

    Returns
    -------
    %(output)s
    %(indices)s

    See Also
    --------
    AdaptiveMaxPool2d : The same as a module.
    pypool.adaptive_max_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.adaptive_max_pool2d(x, 1).tolist()
    [[[5.0]]]
    """
    return _calls.adaptive_max_pool(2, input, output_size, return_indices, where)


# fmt: off
@overload
def adaptive_max_pool3d(input: Tensor, output_size: OutputSize,
    return_indices: Literal[False] = ..., *, where: _Where = ...) -> Tensor: ...
@overload
def adaptive_max_pool3d(input: Tensor, output_size: OutputSize,
    *, return_indices: Literal[True], where: _Where = ...) -> _Pair: ...
@overload
def adaptive_max_pool3d(input: Tensor, output_size: OutputSize,
    return_indices: bool = ..., *, where: _Where = ...) -> Tensor | _Pair: ...
# fmt: on
def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False, *, where: _Where = None
) -> Tensor | _Pair:
    """Maxima of (N, C, D, H, W) or (C, D, H, W), as ``torch.nn.functional.adaptive_max_pool3d``.

    Parameters
    ----------
    %(input)s
    %(output_size)s
    %(return_indices)s
    %(where)s

    Returns
    -------
    %(output)s
    %(indices)s

    See Also
    --------
    AdaptiveMaxPool3d : The same as a module.
    pypool.adaptive_max_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.adaptive_max_pool3d(x, 1).tolist()
    [[[[7.0]]]]
    """
    return _calls.adaptive_max_pool(3, input, output_size, return_indices, where)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize, *, where: _Where = None) -> Tensor:
    """Means of (N, C, L) or (C, L), as ``torch.nn.functional.adaptive_avg_pool1d``.

    Parameters
    ----------
    %(input)s
    %(output_size)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    AdaptiveAvgPool1d : The same as a module.
    pypool.adaptive_avg_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.adaptive_avg_pool1d(x, 2).tolist()
    [[3.0, 3.0]]
    """
    return _calls.adaptive_avg_pool(1, input, output_size, where)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize, *, where: _Where = None) -> Tensor:
    """Means of (N, C, H, W) or (C, H, W), as ``torch.nn.functional.adaptive_avg_pool2d``.

    Parameters
    ----------
    %(input)s
    %(output_size)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    AdaptiveAvgPool2d : The same as a module.
    pypool.adaptive_avg_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.adaptive_avg_pool2d(x, 1).tolist()
    [[[3.0]]]
    """
    return _calls.adaptive_avg_pool(2, input, output_size, where)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize, *, where: _Where = None) -> Tensor:
    """Means of (N, C, D, H, W) or (C, D, H, W), as ``torch.nn.functional.adaptive_avg_pool3d``.

    Parameters
    ----------
    %(input)s
    %(output_size)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    AdaptiveAvgPool3d : The same as a module.
    pypool.adaptive_avg_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.adaptive_avg_pool3d(x, 1).tolist()
    [[[[3.5]]]]
    """
    return _calls.adaptive_avg_pool(3, input, output_size, where)


def lp_pool1d(
    input: Tensor,
    norm_type: float | Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    where: _Where = None,
) -> Tensor:
    """Window norms of (N, C, L) or (C, L), as ``torch.nn.functional.lp_pool1d``.

    Parameters
    ----------
    %(input)s
    %(norm_type)s
    %(window)s
    %(ceil_mode)s
    %(padding)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    LPPool1d : The same as a module.
    pypool.lp_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[3.0, 4.0, 6.0, 8.0]])
    >>> pypool.torch.lp_pool1d(x, 2, 2).tolist()
    [[5.0, 10.0]]
    """
    return _calls.lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode, padding, where)


def lp_pool2d(
    input: Tensor,
    norm_type: float | Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    where: _Where = None,
) -> Tensor:
    """Window norms of (N, C, H, W) or (C, H, W), as ``torch.nn.functional.lp_pool2d``.

    Parameters
    ----------
    %(input)s
    %(norm_type)s
    %(window)s
    %(ceil_mode)s
    %(padding)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    LPPool2d : The same as a module.
    pypool.lp_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 2.0], [2.0, 4.0]]])
    >>> pypool.torch.lp_pool2d(x, 2, 2).tolist()
    [[[5.0]]]
    """
    return _calls.lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode, padding, where)


def lp_pool3d(
    input: Tensor,
    norm_type: float | Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    where: _Where = None,
) -> Tensor:
    """Window norms of (N, C, D, H, W) or (C, D, H, W), as ``torch.nn.functional.lp_pool3d``.

    Parameters
    ----------
    %(input)s
    %(norm_type)s
    %(window)s
    %(ceil_mode)s
    %(padding)s
    %(where)s

    Returns
    -------
    %(output)s

    See Also
    --------
    LPPool3d : The same as a module.
    pypool.lp_pool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.eye(2).expand(1, 2, 2, 2)
    >>> pypool.torch.lp_pool3d(x, 2, 2).tolist()
    [[[[2.0]]]]
    """
    return _calls.lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode, padding, where)


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back in (N, C, L) or (C, L), as ``torch.nn.functional.max_unpool1d``.

    Parameters
    ----------
    %(unpooled_from)s
    %(window)s
    %(padding)s
    %(unpooled_size)s

    Returns
    -------
    %(unpooled)s

    See Also
    --------
    MaxUnpool1d : The same as a module.
    pypool.max_unpool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> y, indices = pypool.torch.max_pool1d(x, 2, return_indices=True)
    >>> pypool.torch.max_unpool1d(y, indices, 2).tolist()
    [[0.0, 5.0, 4.0, 0.0]]
    """
    return _calls.max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back in (N, C, H, W) or (C, H, W), as ``torch.nn.functional.max_unpool2d``.

    Parameters
    ----------
    %(unpooled_from)s
    %(window)s
    %(padding)s
    %(unpooled_size)s

    Returns
    -------
    %(unpooled)s

    See Also
    --------
    MaxUnpool2d : The same as a module.
    pypool.max_unpool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> y, indices = pypool.torch.max_pool2d(x, 2, return_indices=True)
    >>> pypool.torch.max_unpool2d(y, indices, 2).tolist()
    [[[0.0, 5.0], [0.0, 0.0]]]
    """
    return _calls.max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back in (N, C, D, H, W) or (C, D, H, W), as ``torch.nn.functional.max_unpool3d``.

    Parameters
    ----------
    %(unpooled_from)s
    %(window)s
    %(padding)s
    %(unpooled_size)s

    Returns
    -------
    %(unpooled)s

    See Also
    --------
    MaxUnpool3d : The same as a module.
    pypool.max_unpool : The counterpart for NumPy arrays.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> y, indices = pypool.torch.max_pool3d(x, 2, return_indices=True)
    >>> pypool.torch.max_unpool3d(y, indices, 2).tolist()
    [[[[0.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 7.0]]]]
    """
    return _calls.max_unpool(3, input, indices, kernel_size, stride, padding, output_size)
