"""RoI pooling and RoIAlign, which pool boxes of a batch of images into grids of one size."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from .._execute.operands import mark_as_checked, snapshot, split_out
from .._execute.regions import pool_regions, regions_gradient
from .._spec.arguments import Int, Real, flag
from .._spec.regions import Bins, Regions, aligning_bins, pooling_bins
from .._spec.windows import Ints
from .hints import AnyArray
from .layer_base import Layer


def roi_pool(
    x: object,
    boxes: object,
    output_size: Ints,
    spatial_scale: Real = 1.0,
    *,
    return_mask: bool = False,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Divide each box into a grid of bins, and take the maximum of each, as Fast R-CNN does.

    A box's corners are rounded to cells, and it includes both. A bin that lies outside the image
    gives 0 and the mask -1. A NaN makes the result of its bins NaN.

    Parameters
    ----------
    %(images)s
    %(boxes)s
    %(bins)s
    %(return_mask)s
    %(device)s
    %(out_with_mask)s

    Returns
    -------
    %(pooled_boxes)s
    mask : array of int32
        Only with `return_mask`. It holds each winner's row * W + column, or -1.

    See Also
    --------
    RoIPool : The same as a layer, with a backward pass.
    roi_align : Interpolates instead of rounding.

    Examples
    --------
    >>> x = np.arange(16.0).reshape(1, 1, 4, 4)
    >>> pypool.roi_pool(x, [[0, 0, 0, 3, 1]], (1, 2)).tolist()
    [[[[5.0, 7.0]]]]
    """
    bins, has_mask = pooling_bins(output_size, spatial_scale), flag("return_mask", return_mask)
    y, mask, _ = pool_regions(x, boxes, bins, device, out, has_mask)
    return y if mask is None else (y, mask)


def roi_align(
    x: object,
    boxes: object,
    output_size: Ints,
    spatial_scale: Real = 1.0,
    sampling_ratio: Int = -1,
    aligned: bool = True,
    *,
    device: str | None = None,
    out: object = None,
) -> AnyArray:
    """Divide each box into a grid of bins, and average bilinear samples, as Mask R-CNN does.

    A sample more than a cell outside the image counts as 0, and stays in the divisor.

    Parameters
    ----------
    %(images)s
    %(boxes)s
    %(bins)s
    %(samples)s
    %(device)s
    %(out)s

    Returns
    -------
    %(pooled_boxes)s

    See Also
    --------
    RoIAlign : The same as a layer, with a backward pass.
    roi_pool : Takes the maximum of whole cells.

    Examples
    --------
    >>> x = np.arange(16.0).reshape(1, 1, 4, 4)
    >>> pypool.roi_align(x, [[0, 0, 0, 4, 2]], (1, 2)).tolist()
    [[[[2.5, 4.5]]]]
    """
    bins = aligning_bins(output_size, spatial_scale, sampling_ratio, aligned)
    return pool_regions(x, boxes, bins, device, out)[0]


class _RegionPass(NamedTuple):
    regions: Regions
    mask: object = None  # if the layer has stored one


@dataclass(eq=False)
class _RegionLayer(Layer[_RegionPass]):
    output_size: Ints
    spatial_scale: Real = 1.0

    def _bins(self) -> Bins:
        """Check all of the layer's parameters, and give the bins that they describe."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        self._bins()


@dataclass(eq=False)
class RoIPool(_RegionLayer):
    """RoI pooling as a layer. The boxes get no gradient.

    Parameters
    ----------
    %(bins)s
    %(layer_return_mask)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    roi_pool : The same as a function, which remembers nothing.
    RoIAlign : Interpolates instead of rounding.

    Examples
    --------
    >>> pool = pypool.RoIPool(1)
    >>> pool([[[[1.0, 5.0, 2.0]]]], [[0, 0, 0, 2, 0], [0, 1, 0, 1, 0]]).ravel().tolist()
    [5.0, 5.0]
    >>> pool.backward(np.ones((2, 1, 1, 1))).tolist()
    [[[[0.0, 2.0, 0.0]]]]
    """

    _: KW_ONLY
    return_mask: bool = False

    def _bins(self) -> Bins:
        flag("return_mask", self.return_mask)
        return pooling_bins(self.output_size, self.spatial_scale)

    @property
    def mask(self) -> AnyArray | None:
        """A copy of the mask that the last forward pass stored, or None if it stored none."""
        saved: _RegionPass | None = self._saved
        return None if saved is None or saved.mask is None else snapshot("mask", saved.mask)

    def forward(
        self, x: object, boxes: object, *, return_mask: bool | None = None, out: object = None
    ) -> AnyArray:
        """Pool the boxes, and store or return the mask.

        Parameters
        ----------
        %(images)s
        %(boxes)s
        %(forward_return_mask)s
        %(out_with_mask)s

        Returns
        -------
        %(pooled_boxes)s
        """
        exposes = flag("return_mask", self.return_mask if return_mask is None else return_mask)
        split_out(out, exposes)  # refuses a place for the mask unless the mask is returned
        y, mask, regions = pool_regions(x, boxes, self._bins(), self.device, out, has_mask=True)
        if exposes:
            self._saved = _RegionPass(regions)
            return y, mask
        mark_as_checked(mask)  # no caller can change a stored mask, so its entries stay valid
        self._saved = _RegionPass(regions, mask)
        return y

    def backward(self, dy: object, mask: object = None, *, out: object = None) -> AnyArray:
        """Compute the gradient for the last forward pass.

        Parameters
        ----------
        %(dy)s
        %(backward_mask)s
        %(out)s

        Returns
        -------
        %(dx)s
        """
        saved = self._from_forward()
        mask = self._chosen_mask(mask, saved.mask)
        return regions_gradient(dy, saved.regions, self.device, out, mask)


@dataclass(eq=False)
class RoIAlign(_RegionLayer):
    """RoIAlign as a layer. The boxes get no gradient.

    Parameters
    ----------
    %(bins)s
    %(samples)s
    %(device)s

    Returns
    -------
    %(layer)s

    See Also
    --------
    roi_align : The same as a function, which remembers nothing.
    RoIPool : Takes the maximum of whole cells.

    Examples
    --------
    >>> pool = pypool.RoIAlign(1)
    >>> pool([[[[1.0, 5.0, 2.0]]]], [[0, 0, 0, 2, 1]]).tolist()
    [[[[3.0]]]]
    >>> pool.backward([[[[1.0]]]]).tolist()
    [[[[0.5, 0.5, 0.0]]]]
    """

    sampling_ratio: Int = -1
    aligned: bool = True

    def _bins(self) -> Bins:
        size, scale = self.output_size, self.spatial_scale
        return aligning_bins(size, scale, self.sampling_ratio, self.aligned)

    def forward(self, x: object, boxes: object, *, out: object = None) -> AnyArray:
        """Pool the boxes, and keep their bins for the backward pass.

        Parameters
        ----------
        %(images)s
        %(boxes)s
        %(out)s

        Returns
        -------
        %(pooled_boxes)s
        """
        y, _, regions = pool_regions(x, boxes, self._bins(), self.device, out)
        self._saved = _RegionPass(regions)
        return y

    def backward(self, dy: object, *, out: object = None) -> AnyArray:
        """Compute the gradient for the last forward pass.

        Parameters
        ----------
        %(dy)s
        %(out)s

        Returns
        -------
        %(dx)s
        """
        return regions_gradient(dy, self._from_forward().regions, self.device, out)
