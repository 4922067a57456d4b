"""The pooling modules of ``torch.nn``.

Each inherits its constructor and attributes, so it is still an instance of PyTorch's class.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TypeVar, cast

from torch import Tensor, nn
from torch.nn import functional as F  # noqa: F401 (TorchScript looks for it here)

from .._spec.windows import Ints, Padding
from . import _choice, _functions
from ._composed import Maxima

_Forward = TypeVar("_Forward", bound=Callable[..., Maxima])


def _in_place_of(original: type[nn.Module]) -> Callable[[_Forward], _Forward]:
    """Make a `forward` give way to that of PyTorch's class whenever `_choice` has a reason."""
    theirs: Callable[..., Maxima] = original.forward

    def decorate(ours: _Forward) -> _Forward:
        @wraps(ours)
        def forward(self: nn.Module, input: Tensor, *args: object, **kwargs: object) -> Maxima:
            if kwargs.get("where") is None and _choice.for_module(self, input):
                kwargs.pop("where", None)
                try:
                    return theirs(self, input, *args, **kwargs)
                except (RuntimeError, TypeError):
                    # pypool's function then takes the call, or words the error. Which calls are
                    # taken must not depend on the input's size.
                    pass
            return ours(self, input, *args, **kwargs)

        # TorchScript compiles the source of what is wrapped, so it gets just the original module.
        vars(forward).update(__signature__=inspect.signature(ours), __wrapped__=theirs)
        return cast(_Forward, forward)

    return decorate


class MaxPool1d(nn.MaxPool1d):
    """``torch.nn.MaxPool1d``, computed by `max_pool1d`.

    Parameters
    ----------
    %(window)s
    %(padding)s
    %(dilation)s
    %(return_indices)s
    %(ceil_mode)s

    Returns
    -------
    %(module)s

    See Also
    --------
    max_pool1d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.MaxPool1d(2)(x).tolist()
    [[5.0, 4.0]]
    """

    @_in_place_of(nn.MaxPool1d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Maxima:
        return _functions.max_pool1d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
            where=where,
        )


class MaxPool2d(nn.MaxPool2d):
    """``torch.nn.MaxPool2d``, computed by `max_pool2d`.

    Parameters
    ----------
    %(window)s
    %(padding)s
    %(dilation)s
    %(return_indices)s
    %(ceil_mode)s

    Returns
    -------
    %(module)s

    See Also
    --------
    max_pool2d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.MaxPool2d(2)(x).tolist()
    [[[5.0]]]
    """

    @_in_place_of(nn.MaxPool2d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Maxima:
        return _functions.max_pool2d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
            where=where,
        )


class MaxPool3d(nn.MaxPool3d):
    """``torch.nn.MaxPool3d``, computed by `max_pool3d`.

    Parameters
    ----------
    %(window)s
    %(padding)s
    %(dilation)s
    %(return_indices)s
    %(ceil_mode)s

    Returns
    -------
    %(module)s

    See Also
    --------
    max_pool3d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.MaxPool3d(2)(x).tolist()
    [[[[7.0]]]]
    """

    @_in_place_of(nn.MaxPool3d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Maxima:
        return _functions.max_pool3d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
            where=where,
        )


class AvgPool1d(nn.AvgPool1d):
    """``torch.nn.AvgPool1d``, computed by `avg_pool1d`.

    Parameters
    ----------
    %(window)s
    %(padding)s
    %(ceil_mode)s
    %(count_include_pad)s

    Returns
    -------
    %(module)s

    See Also
    --------
    avg_pool1d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.AvgPool1d(2)(x).tolist()
    [[3.0, 3.0]]
    """

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        _construct(
            self, super().__init__, kernel_size, stride, padding, ceil_mode, count_include_pad
        )

    @_in_place_of(nn.AvgPool1d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.avg_pool1d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            where=where,
        )


class AvgPool2d(nn.AvgPool2d):
    """``torch.nn.AvgPool2d``, computed by `avg_pool2d`.

    Parameters
    ----------
    %(window)s
    %(padding)s
    %(ceil_mode)s
    %(count_include_pad)s
    %(divisor_override)s

    Returns
    -------
    %(module)s

    See Also
    --------
    avg_pool2d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.AvgPool2d(2)(x).tolist()
    [[[3.0]]]
    """

    @_in_place_of(nn.AvgPool2d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.avg_pool2d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
            where=where,
        )


class AvgPool3d(nn.AvgPool3d):
    """``torch.nn.AvgPool3d``, computed by `avg_pool3d`.

    Parameters
    ----------
    %(window)s
    %(padding)s
    %(ceil_mode)s
    %(count_include_pad)s
    %(divisor_override)s

    Returns
    -------
    %(module)s

    See Also
    --------
    avg_pool3d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.AvgPool3d(2)(x).tolist()
    [[[[3.5]]]]
    """

    @_in_place_of(nn.AvgPool3d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.avg_pool3d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
            where=where,
        )


class AdaptiveMaxPool1d(nn.AdaptiveMaxPool1d):
    """``torch.nn.AdaptiveMaxPool1d``, computed by `adaptive_max_pool1d`.

    Parameters
    ----------
    %(output_size)s
    %(return_indices)s

    Returns
    -------
    %(module)s

    See Also
    --------
    adaptive_max_pool1d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.AdaptiveMaxPool1d(2)(x).tolist()
    [[5.0, 4.0]]
    """

    @_in_place_of(nn.AdaptiveMaxPool1d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Maxima:
        return _functions.adaptive_max_pool1d(
            input, self.output_size, self.return_indices, where=where
        )


class AdaptiveMaxPool2d(nn.AdaptiveMaxPool2d):
    """``torch.nn.AdaptiveMaxPool2d``, computed by `adaptive_max_pool2d`.

    Parameters
    ----------
    %(output_size)s
    %(return_indices)s

    Returns
    -------
    %(module)s

    See Also
    --------
    adaptive_max_pool2d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.AdaptiveMaxPool2d(1)(x).tolist()
    [[[5.0]]]
    """

    @_in_place_of(nn.AdaptiveMaxPool2d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Maxima:
        return _functions.adaptive_max_pool2d(
            input, self.output_size, self.return_indices, where=where
        )


class AdaptiveMaxPool3d(nn.AdaptiveMaxPool3d):
    """``torch.nn.AdaptiveMaxPool3d``, computed by `adaptive_max_pool3d`.

    Parameters
    ----------
    %(output_size)s
    %(return_indices)s

    Returns
    -------
    %(module)s

    See Also
    --------
    adaptive_max_pool3d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.AdaptiveMaxPool3d(1)(x).tolist()
    [[[[7.0]]]]
    """

    @_in_place_of(nn.AdaptiveMaxPool3d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Maxima:
        return _functions.adaptive_max_pool3d(
            input, self.output_size, self.return_indices, where=where
        )


class AdaptiveAvgPool1d(nn.AdaptiveAvgPool1d):
    """``torch.nn.AdaptiveAvgPool1d``, computed by `adaptive_avg_pool1d`.

    Parameters
    ----------
    %(output_size)s

    Returns
    -------
    %(module)s

    See Also
    --------
    adaptive_avg_pool1d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.AdaptiveAvgPool1d(2)(x).tolist()
    [[3.0, 3.0]]
    """

    @_in_place_of(nn.AdaptiveAvgPool1d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.adaptive_avg_pool1d(input, self.output_size, where=where)


class AdaptiveAvgPool2d(nn.AdaptiveAvgPool2d):
    """``torch.nn.AdaptiveAvgPool2d``, computed by `adaptive_avg_pool2d`.

    Parameters
    ----------
    %(output_size)s

    Returns
    -------
    %(module)s

    See Also
    --------
    adaptive_avg_pool2d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.AdaptiveAvgPool2d(1)(x).tolist()
    [[[3.0]]]
    """

    @_in_place_of(nn.AdaptiveAvgPool2d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.adaptive_avg_pool2d(input, self.output_size, where=where)


class AdaptiveAvgPool3d(nn.AdaptiveAvgPool3d):
    """``torch.nn.AdaptiveAvgPool3d``, computed by `adaptive_avg_pool3d`.

    Parameters
    ----------
    %(output_size)s

    Returns
    -------
    %(module)s

    See Also
    --------
    adaptive_avg_pool3d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.AdaptiveAvgPool3d(1)(x).tolist()
    [[[[3.5]]]]
    """

    @_in_place_of(nn.AdaptiveAvgPool3d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.adaptive_avg_pool3d(input, self.output_size, where=where)


class _LPPool(nn.Module):
    """What the LPPool modules have beyond PyTorch's: a padding, and a tensor as `norm_type`.

    A converted module has no `padding` of its own, and so uses the class's.
    """

    padding: Padding = 0

    def __init__(
        self,
        norm_type: float | Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
        *,
        padding: Padding = 0,
    ) -> None:
        super().__init__(norm_type, kernel_size, stride, ceil_mode)
        if padding != 0:
            self.padding = padding

    def _exponent(self) -> float | Tensor:
        """A float, as in PyTorch's modules, so that integers get floating powers and means."""
        norm_type = cast("float | Tensor", self.norm_type)
        return norm_type if _choice.learns_norm_type(self) else float(norm_type)

    def extra_repr(self) -> str:
        names = ["norm_type", "kernel_size", "stride", "ceil_mode"]
        if "padding" in vars(self):
            names.append("padding")
        shown = {name: getattr(self, name) for name in names}
        if isinstance(self.norm_type, Tensor):
            shown["norm_type"] = self.norm_type.detach()
        return ", ".join(f"{name}={value}" for name, value in shown.items())


class LPPool1d(_LPPool, nn.LPPool1d):
    """``torch.nn.LPPool1d``, computed by `lp_pool1d`. A parameter as `norm_type` is learnt.

    Parameters
    ----------
    %(norm_type)s
    %(window)s
    %(ceil_mode)s
    %(padding)s

    Returns
    -------
    %(module)s

    See Also
    --------
    lp_pool1d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[3.0, 4.0, 6.0, 8.0]])
    >>> pypool.torch.LPPool1d(2, 2)(x).tolist()
    [[5.0, 10.0]]
    """

    @_in_place_of(nn.LPPool1d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.lp_pool1d(
            input,
            self._exponent(),
            self.kernel_size,
            self.stride,
            self.ceil_mode,
            padding=self.padding,
            where=where,
        )


class LPPool2d(_LPPool, nn.LPPool2d):
    """``torch.nn.LPPool2d``, computed by `lp_pool2d`. A parameter as `norm_type` is learnt.

    Parameters
    ----------
    %(norm_type)s
    %(window)s
    %(ceil_mode)s
    %(padding)s

    Returns
    -------
    %(module)s

    See Also
    --------
    lp_pool2d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 2.0], [2.0, 4.0]]])
    >>> pypool.torch.LPPool2d(2, 2)(x).tolist()
    [[[5.0]]]
    """

    @_in_place_of(nn.LPPool2d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.lp_pool2d(
            input,
            self._exponent(),
            self.kernel_size,
            self.stride,
            self.ceil_mode,
            padding=self.padding,
            where=where,
        )


class LPPool3d(_LPPool, nn.LPPool3d):
    """``torch.nn.LPPool3d``, computed by `lp_pool3d`. A parameter as `norm_type` is learnt.

    Parameters
    ----------
    %(norm_type)s
    %(window)s
    %(ceil_mode)s
    %(padding)s

    Returns
    -------
    %(module)s

    See Also
    --------
    lp_pool3d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.eye(2).expand(1, 2, 2, 2)
    >>> pypool.torch.LPPool3d(2, 2)(x).tolist()
    [[[[2.0]]]]
    """

    @_in_place_of(nn.LPPool3d)
    def forward(self, input: Tensor, *, where: Tensor | None = None) -> Tensor:
        return _functions.lp_pool3d(
            input,
            self._exponent(),
            self.kernel_size,
            self.stride,
            self.ceil_mode,
            padding=self.padding,
            where=where,
        )


class MaxUnpool1d(nn.MaxUnpool1d):
    """``torch.nn.MaxUnpool1d``, computed by `max_unpool1d`.

    Parameters
    ----------
    %(window)s
    %(padding)s

    Returns
    -------
    %(unpool_module)s

    See Also
    --------
    max_unpool1d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> y, indices = pypool.torch.max_pool1d(x, 2, return_indices=True)
    >>> pypool.torch.MaxUnpool1d(2)(y, indices).tolist()
    [[0.0, 5.0, 4.0, 0.0]]
    """

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0) -> None:
        _construct(self, super().__init__, kernel_size, stride, padding)

    @_in_place_of(nn.MaxUnpool1d)
    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        return _functions.max_unpool1d(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class MaxUnpool2d(nn.MaxUnpool2d):
    """``torch.nn.MaxUnpool2d``, computed by `max_unpool2d`.

    Parameters
    ----------
    %(window)s
    %(padding)s

    Returns
    -------
    %(unpool_module)s

    See Also
    --------
    max_unpool2d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> y, indices = pypool.torch.max_pool2d(x, 2, return_indices=True)
    >>> pypool.torch.MaxUnpool2d(2)(y, indices).tolist()
    [[[0.0, 5.0], [0.0, 0.0]]]
    """

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0) -> None:
        _construct(self, super().__init__, kernel_size, stride, padding)

    @_in_place_of(nn.MaxUnpool2d)
    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        return _functions.max_unpool2d(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class MaxUnpool3d(nn.MaxUnpool3d):
    """``torch.nn.MaxUnpool3d``, computed by `max_unpool3d`.

    Parameters
    ----------
    %(window)s
    %(padding)s

    Returns
    -------
    %(unpool_module)s

    See Also
    --------
    max_unpool3d : The same as a function.
    convert : Gives pypool's classes to the modules of an existing model.

    Examples
    --------
    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> y, indices = pypool.torch.max_pool3d(x, 2, return_indices=True)
    >>> pypool.torch.MaxUnpool3d(2)(y, indices).tolist()
    [[[[0.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 7.0]]]]
    """

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0) -> None:
        _construct(self, super().__init__, kernel_size, stride, padding)

    @_in_place_of(nn.MaxUnpool3d)
    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        return _functions.max_unpool3d(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


def _construct(
    module: nn.Module,
    inherited: Callable[..., None],
    kernel: Ints,
    stride: Ints | None,
    padding: Padding,
    *others: bool,
) -> None:
    """Run an inherited constructor that would split a named padding into letters."""
    inherited(kernel, stride, padding, *others)
    if isinstance(padding, str):
        vars(module)["padding"] = padding


# pypool's class for each of PyTorch's.
REPLACEMENTS: dict[type, type[nn.Module]] = {
    ours.__bases__[-1]: ours
    for ours in (
        *(AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d),
        *(AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d),
        *(AvgPool1d, AvgPool2d, AvgPool3d),
        *(LPPool1d, LPPool2d, LPPool3d),
        *(MaxPool1d, MaxPool2d, MaxPool3d),
        *(MaxUnpool1d, MaxUnpool2d, MaxUnpool3d),
    )
}
