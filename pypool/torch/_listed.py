"""The functions that pool segments of rows and boxes of images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import torch
from torch import Tensor

from .._spec.arguments import choice
from .._spec.regions import aligning_bins, pooling_bins
from .._spec.windows import Ints
from . import _cuda, _listed_operators
from ._modes import is_eager
from ._segment_kernels import REDUCTIONS, WITH_WINNERS

_Output = TypeVar("_Output")


def segment_pool(
    x: Tensor, offsets: Tensor, reduce: Literal["mean", "sum", "max", "min"]
) -> Tensor:
    """Pool consecutive segments of the first dimension, as the readout of a graph network does.

    An empty segment gives 0. The gradient of a maximum or a minimum goes to the first of any ties.

    Parameters
    ----------
    x : Tensor
        The rows, of any shape. A mean and a sum need a floating type.
    offsets : Tensor
        Integers that never decrease. Segment i is ``x[offsets[i]:offsets[i + 1]]``. They may lie
        on any device, but the host waits to check them, unless a CUDA graph is being captured.
    reduce : {"mean", "sum", "max", "min"}
        The statistic.

    Returns
    -------
    output : Tensor
        A row for each segment.

    See Also
    --------
    pypool.Ranges : Such windows for NumPy arrays and every statistic.

    Examples
    --------
    >>> x = torch.tensor([[1.0], [3.0], [8.0]])
    >>> pypool.torch.segment_pool(x, torch.tensor([0, 2, 2, 3]), "mean").tolist()
    [[2.0], [0.0], [8.0]]
    """
    choice("reduce", reduce, REDUCTIONS)
    _require_tensor("x", x, needs_floating=reduce not in WITH_WINNERS)
    _require_tensor("offsets", offsets)
    if x.dim() == 0:
        raise ValueError("x has no dimension, but must have rows")
    if offsets.dim() != 1 or offsets.shape[0] == 0:
        raise ValueError(
            f"offsets has shape {tuple(offsets.shape)}, but must have one dimension, with one "
            "entry more than there are segments"
        )
    return _listed_operators.segment_pool(x, offsets, reduce, eager=is_eager(x))[0]


def roi_pool(
    input: Tensor, boxes: Tensor | Sequence[Tensor], output_size: Ints, spatial_scale: float = 1.0
) -> Tensor:
    """Take the maximum of each bin of each box, as ``torchvision.ops.roi_pool`` does.

    As there, a NaN never wins.

    Parameters
    ----------
    %(regions)s

    Returns
    -------
    %(pooled_regions)s

    See Also
    --------
    roi_align : Interpolates instead of rounding.

    Examples
    --------
    >>> x = torch.tensor([[[[1.0, 5.0, 2.0]]]])
    >>> pypool.torch.roi_pool(x, [torch.tensor([[0.0, 0.0, 2.0, 0.0]])], 1).tolist()
    [[[[5.0]]]]
    """
    size, scale, *_ = pooling_bins(output_size, spatial_scale)
    return _on_boxes(_listed_operators.roi_pool, input, boxes, size, scale)[0]


def roi_align(
    input: Tensor,
    boxes: Tensor | Sequence[Tensor],
    output_size: Ints,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """Average bilinear samples in each bin of each box, as ``torchvision.ops.roi_align`` does.

    Parameters
    ----------
    %(regions)s
    sampling_ratio : int, default -1
        The samples of a bin along each axis. With 0 or less, it has about one for each pixel.
    aligned : bool, default False
        Whether to shift the boxes by half a pixel, so that pixel i spans i to i + 1. The default is
        torchvision's, and not that of ``pypool.roi_align``.

    Returns
    -------
    %(pooled_regions)s

    See Also
    --------
    roi_pool : Takes the maximum of whole pixels.

    Examples
    --------
    >>> x = torch.tensor([[[[1.0, 5.0, 2.0]]]])
    >>> pypool.torch.roi_align(x, torch.tensor([[0.0, 0, 0, 2, 1]]), 1, aligned=True).tolist()
    [[[[3.0]]]]
    """
    size, scale, _, samples, aligned, _ = aligning_bins(
        output_size, spatial_scale, sampling_ratio, aligned
    )
    return _on_boxes(_listed_operators.roi_align, input, boxes, size, scale, samples, aligned)


def _on_boxes(
    operator: Callable[..., _Output],
    images: Tensor,
    boxes: Tensor | Sequence[Tensor],
    *settings: object,
) -> _Output:
    rows, eager = _rows(images, boxes), is_eager(images)
    if eager and rows.is_cuda and not _cuda.is_capturing(rows):
        rows = rows.cpu()  # autograd then saves them there, and backward need not wait for the card
    return operator(images, rows, *settings, eager=eager)


def _require_tensor(name: str, value: object, needs_floating: bool = False) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a Tensor, not {type(value).__name__}")
    if needs_floating and not value.is_floating_point():
        raise TypeError(f"{name} has dtype {value.dtype}, but must have a floating type")


def _rows(images: Tensor, boxes: Tensor | Sequence[Tensor]) -> Tensor:
    """Check the ranks, and give the boxes as rows of (image, x1, y1, x2, y2)."""
    _require_tensor("input", images, needs_floating=True)
    if images.dim() != 4:
        raise ValueError(f"input has shape {tuple(images.shape)}, but must be (N, C, H, W)")
    if not isinstance(boxes, (list, tuple)):
        return _checked_boxes("boxes", boxes, 5)
    # A half type could not hold the number of every image.
    each = [_checked_boxes(f"boxes[{n}]", own, 4) for n, own in enumerate(boxes)]
    wide = [own.to(torch.promote_types(own.dtype, torch.float32)) for own in each]
    rows = [torch.nn.functional.pad(own, (1, 0), value=n) for n, own in enumerate(wide)]
    return torch.cat(rows) if rows else images.new_empty((0, 5))


def _checked_boxes(name: str, boxes: object, columns: int) -> Tensor:
    _require_tensor(name, boxes)
    assert isinstance(boxes, Tensor)
    if boxes.dim() != 2 or boxes.shape[1] != columns:
        raise ValueError(f"{name} has shape {tuple(boxes.shape)}, but must be (K, {columns})")
    return boxes.detach()
