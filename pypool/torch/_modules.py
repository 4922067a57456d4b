"""The pooling modules of ``torch.nn``, and `convert`.

Each inherits its constructor and attributes, so it is still an instance of PyTorch's class.
"""

from __future__ import annotations

from typing import Any, TypeVar

from torch import Tensor, nn

from . import _functions

_Model = TypeVar("_Model", bound=nn.Module)


class MaxPool1d(nn.MaxPool1d):
    """``torch.nn.MaxPool1d``, computed by `max_pool1d`.

    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.MaxPool1d(2)(x).tolist()
    [[5.0, 4.0]]
    """

    def forward(self, input: Tensor) -> Any:
        return _functions.max_pool1d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class MaxPool2d(nn.MaxPool2d):
    """``torch.nn.MaxPool2d``, computed by `max_pool2d`.

    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.MaxPool2d(2)(x).tolist()
    [[[5.0]]]
    """

    def forward(self, input: Tensor) -> Any:
        return _functions.max_pool2d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class MaxPool3d(nn.MaxPool3d):
    """``torch.nn.MaxPool3d``, computed by `max_pool3d`.

    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.MaxPool3d(2)(x).tolist()
    [[[[7.0]]]]
    """

    def forward(self, input: Tensor) -> Any:
        return _functions.max_pool3d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class AvgPool1d(nn.AvgPool1d):
    """``torch.nn.AvgPool1d``, computed by `avg_pool1d`.

    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.AvgPool1d(2)(x).tolist()
    [[3.0, 3.0]]
    """

    def forward(self, input: Tensor) -> Tensor:
        return _functions.avg_pool1d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
        )


class AvgPool2d(nn.AvgPool2d):
    """``torch.nn.AvgPool2d``, computed by `avg_pool2d`.

    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.AvgPool2d(2)(x).tolist()
    [[[3.0]]]
    """

    def forward(self, input: Tensor) -> Tensor:
        return _functions.avg_pool2d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )


class AvgPool3d(nn.AvgPool3d):
    """``torch.nn.AvgPool3d``, computed by `avg_pool3d`.

    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.AvgPool3d(2)(x).tolist()
    [[[[3.5]]]]
    """

    def forward(self, input: Tensor) -> Tensor:
        return _functions.avg_pool3d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )


class AdaptiveMaxPool1d(nn.AdaptiveMaxPool1d):
    """``torch.nn.AdaptiveMaxPool1d``, computed by `adaptive_max_pool1d`.

    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.AdaptiveMaxPool1d(2)(x).tolist()
    [[5.0, 4.0]]
    """

    def forward(self, input: Tensor) -> Any:
        return _functions.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(nn.AdaptiveMaxPool2d):
    """``torch.nn.AdaptiveMaxPool2d``, computed by `adaptive_max_pool2d`.

    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.AdaptiveMaxPool2d(1)(x).tolist()
    [[[5.0]]]
    """

    def forward(self, input: Tensor) -> Any:
        return _functions.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool3d(nn.AdaptiveMaxPool3d):
    """``torch.nn.AdaptiveMaxPool3d``, computed by `adaptive_max_pool3d`.

    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.AdaptiveMaxPool3d(1)(x).tolist()
    [[[[7.0]]]]
    """

    def forward(self, input: Tensor) -> Any:
        return _functions.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class AdaptiveAvgPool1d(nn.AdaptiveAvgPool1d):
    """``torch.nn.AdaptiveAvgPool1d``, computed by `adaptive_avg_pool1d`.

    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> pypool.torch.AdaptiveAvgPool1d(2)(x).tolist()
    [[3.0, 3.0]]
    """

    def forward(self, input: Tensor) -> Tensor:
        return _functions.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(nn.AdaptiveAvgPool2d):
    """``torch.nn.AdaptiveAvgPool2d``, computed by `adaptive_avg_pool2d`.

    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> pypool.torch.AdaptiveAvgPool2d(1)(x).tolist()
    [[[3.0]]]
    """

    def forward(self, input: Tensor) -> Tensor:
        return _functions.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveAvgPool3d(nn.AdaptiveAvgPool3d):
    """``torch.nn.AdaptiveAvgPool3d``, computed by `adaptive_avg_pool3d`.

    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> pypool.torch.AdaptiveAvgPool3d(1)(x).tolist()
    [[[[3.5]]]]
    """

    def forward(self, input: Tensor) -> Tensor:
        return _functions.adaptive_avg_pool3d(input, self.output_size)


class MaxUnpool1d(nn.MaxUnpool1d):
    """``torch.nn.MaxUnpool1d``, computed by `max_unpool1d`.

    >>> x = torch.tensor([[1.0, 5.0, 4.0, 2.0]])
    >>> y, indices = pypool.torch.max_pool1d(x, 2, return_indices=True)
    >>> pypool.torch.MaxUnpool1d(2)(y, indices).tolist()
    [[0.0, 5.0, 4.0, 0.0]]
    """

    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        return _functions.max_unpool1d(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class MaxUnpool2d(nn.MaxUnpool2d):
    """``torch.nn.MaxUnpool2d``, computed by `max_unpool2d`.

    >>> x = torch.tensor([[[1.0, 5.0], [4.0, 2.0]]])
    >>> y, indices = pypool.torch.max_pool2d(x, 2, return_indices=True)
    >>> pypool.torch.MaxUnpool2d(2)(y, indices).tolist()
    [[[0.0, 5.0], [0.0, 0.0]]]
    """

    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        return _functions.max_unpool2d(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class MaxUnpool3d(nn.MaxUnpool3d):
    """``torch.nn.MaxUnpool3d``, computed by `max_unpool3d`.

    >>> x = torch.arange(8.0).reshape(1, 2, 2, 2)
    >>> y, indices = pypool.torch.max_pool3d(x, 2, return_indices=True)
    >>> pypool.torch.MaxUnpool3d(2)(y, indices).tolist()
    [[[[0.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 7.0]]]]
    """

    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        return _functions.max_unpool3d(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


_REPLACEMENTS: dict[type, type[nn.Module]] = {
    ours.__bases__[0]: ours
    for ours in (
        *(AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d),
        *(AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d),
        *(AvgPool1d, AvgPool2d, AvgPool3d),
        *(MaxPool1d, MaxPool2d, MaxPool3d),
        *(MaxUnpool1d, MaxUnpool2d, MaxUnpool3d),
    )
}


def convert(model: _Model) -> _Model:
    """Make every pooling module of `model` run on pypool, in place, and return `model`.

    The modules stay the same objects, so hooks, sharing and ``state_dict`` are unchanged.
    Subclasses of PyTorch's modules, and calls of ``torch.nn.functional``, are left alone.

    >>> model = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.MaxPool2d(2))
    >>> type(pypool.torch.convert(model)[1])
    <class 'pypool.torch.MaxPool2d'>
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    for module in model.modules():
        if type(module) in _REPLACEMENTS:
            module.__class__ = _REPLACEMENTS[type(module)]
    return model
