"""Cut a footprint into the stripes of cuda/loops/stripes.cuh."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...._spec.dtypes import HostArray
from ...._spec.plan import Geometry
from .windows import is_box

# The table goes to the card in the arguments of launches, 256 stripes in each.
_MOST_STRIPES = 2048


class Stripes(NamedTuple):
    table: HostArray  # a row of (d, h, w, length) for each stripe

    @property
    def rows(self) -> int:
        """The windows of one thread. They share cells only in a stripe that is as long."""
        return 8 if np.median(self.table[:, 3]) >= 8 else 4


def stripes_of(geometry: Geometry) -> Stripes | None:
    """Give the stripes of a footprint, or None if the loop does not suit."""
    _, height, _ = geometry.windows
    kernels = [axis.kernel for axis in geometry.windows]
    if geometry.footprint is None or not all(map(is_box, geometry.windows)):
        return None
    if height.stride > 1 or height.outputs == 1 or max(kernels) > np.iinfo(np.uint16).max:
        return None
    columns = geometry.footprint.flags.reshape(kernels).transpose(0, 2, 1)
    # Each stripe has a change where it starts, and another where it stops.
    d, w, h = np.nonzero(np.diff(columns, prepend=False, append=False))
    stripes = np.stack([d[::2], h[::2], w[::2], h[1::2] - h[::2]], axis=1).astype(np.uint16)
    return Stripes(stripes) if len(stripes) <= _MOST_STRIPES else None
