"""Footprints and weights that are often wanted as a `kernel`."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from .._core import MOST_FOOTPRINT_ENTRIES, MOST_TAP_WEIGHTS
from .._spec.arguments import Int, Real, integer, real
from .._spec.weights import Weights


def disk(radius: Real, *, inner: Real | None = None, ndim: Int = 2) -> NDArray[np.bool_]:
    """Make the footprint of a disk, a ring or a ball, to pass as a `kernel`.

    Parameters
    ----------
    radius : float
        The footprint has the offsets from its centre whose length is at most this.
    inner : float, optional
        If it is given, their length must also be above this, which makes a ring.
    ndim : int, default 2
        The number of pooled axes, from 1 to 3.

    Returns
    -------
    footprint : array of bool
        It has the length 2 * floor(radius) + 1 along each axis.

    See Also
    --------
    gaussian : The weights of a Gaussian filter.
    max_pool : With a footprint, it dilates an image.
    median_pool : With a disk, it smooths alike in all directions.

    Examples
    --------
    >>> pypool.disk(1).astype(int).tolist()
    [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
    >>> pypool.max_pool([[9, 1, 9], [2, 3, 4], [9, 5, 9]], pypool.disk(1)).tolist()
    [[5]]
    """
    reach, rank = math.floor(_not_negative("radius", radius)), integer("ndim", ndim, 1, 3)
    if (2 * reach + 1) ** rank > MOST_FOOTPRINT_ENTRIES:
        raise ValueError(
            f"radius {radius} gives a footprint of over {MOST_FOOTPRINT_ENTRIES} entries in {rank} "
            "dimensions"
        )
    offsets = np.ix_(*[np.arange(-reach, reach + 1, dtype=np.float64)] * rank)
    lengths = np.sqrt(sum(offset**2 for offset in offsets))
    footprint: NDArray[np.bool_] = lengths <= radius
    if inner is not None:
        footprint &= lengths > _not_negative("inner", inner)
        if not footprint.any():
            raise ValueError(
                f"no offset has a length above inner {inner} and up to radius {radius}"
            )
    return footprint


def gaussian(sigma: Real, *, truncate: Real = 4.0) -> Weights:
    """Make the weights of a Gaussian filter, to pass as the `kernel` of a mean or a sum.

    They are those of ``scipy.ndimage.gaussian_filter``, and add up to 1.

    Parameters
    ----------
    sigma : float
        The standard deviation, in cells. With 0, there is one tap.
    truncate : float, default 4.0
        The weights end at so many standard deviations from the centre, rounded to the nearest cell.

    Returns
    -------
    weights : Weights
        They apply to each pooled axis. For another `sigma` along each, pass a tuple of them.

    See Also
    --------
    Weights : Any other weights along an axis.
    avg_pool : Leaves out gaps and padding, so that they do not darken the result.

    Examples
    --------
    >>> len(pypool.gaussian(2))
    17
    >>> x = [4.0, np.nan, 4.0]
    >>> pypool.avg_pool(x, pypool.gaussian(1), padding="same", nan_policy="omit").tolist()
    [4.0, 4.0, 4.0]
    """
    deviation = _not_negative("sigma", sigma)
    reach = _not_negative("truncate", truncate) * deviation + 0.5
    if reach >= MOST_TAP_WEIGHTS // 2:
        raise ValueError(
            f"sigma {sigma} and truncate {truncate} give over {MOST_TAP_WEIGHTS} weights"
        )
    if reach < 1:
        return Weights([1.0])
    with np.errstate(all="ignore"):  # the tails may be too small for a float
        values = np.exp(-0.5 * (np.arange(-int(reach), int(reach) + 1) / deviation) ** 2)
        return Weights(values / values.sum())


def _not_negative(name: str, value: object) -> float:
    number = real(name, value)
    if number < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return number
