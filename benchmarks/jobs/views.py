"""The ways in which real arrays lie in memory. Each function keeps a dense array's values."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jobs.workloads import Array, Shape


def _within(dense: Array, shape: Shape, index: Any) -> Array:
    view: Array = np.zeros(shape, dense.dtype)[index]
    view[...] = dense
    return view


def _cropped(dense: Array) -> Array:
    return _within(dense, (dense.shape[0] + 20, dense.shape[1] + 75), np.s_[10:-10, 30:-45])


def _stepped(steps: Shape, dense: Array) -> Array:
    shape = tuple(n * step for n, step in zip(dense.shape, steps, strict=True))
    return _within(dense, shape, tuple(np.s_[::step] for step in steps))


def _reversed(axis: int, dense: Array) -> Array:
    return np.flip(np.flip(dense, axis).copy(), axis)


def _big_endian(dense: Array) -> Array:
    return dense.astype(dense.dtype.newbyteorder(">"))


def _unaligned(dense: Array) -> Array:
    view = np.empty(dense.nbytes + 1, np.uint8)[1:].view(dense.dtype).reshape(dense.shape)
    view[...] = dense
    return view


def _first_axes_swapped(dense: Array) -> Array:
    return dense.swapaxes(0, 1).copy()


def _transposed(dense: Array) -> Array:
    return np.moveaxis(np.moveaxis(dense, -1, 0).copy(), 0, -1)


def _without_alpha(dense: Array) -> Array:
    return _within(dense, (*dense.shape[:2], 4), np.s_[..., :3])


class View(NamedTuple):
    """A layout. `arrange` takes a dense array in C order, and gives its cells in that layout."""

    arrange: Callable[[Array], Array]
    inner: Shape = (1040,)  # the dense array's shape after its first axis
    dense_axes: Shape = (0, 1)
    own_axes: Shape = ()  # the pooled axes, if they differ from the dense array's
    arrange_out: Callable[[Array], Array] | None = None  # by default, pypool picks the order

    @property
    def axes(self) -> Shape:
        return self.own_axes or self.dense_axes

    def dense_shape(self, count: int) -> Shape:
        return (count // math.prod(self.inner), *self.inner)

    def kernel(self, side: int) -> Shape:
        """An axis that the dense array lacks has a kernel of 1."""
        return (side,) * len(self.dense_axes) + (1,) * (len(self.axes) - len(self.dense_axes))


_VOLUME, _PICTURE = (100, 136), (640, 3)

VIEWS = {
    "fortran": View(np.asfortranarray),
    "fortran-and-out": View(np.asfortranarray, arrange_out=np.asfortranarray),
    "fortran-volume": View(np.asfortranarray, _VOLUME, (0, 1, 2)),
    "transposed-volume": View(_transposed, _VOLUME, (0, 1, 2)),
    "crop": View(_cropped),
    "stepped-rows": View(partial(_stepped, (2, 1))),
    "stepped": View(partial(_stepped, (2, 2))),
    "reversed-rows": View(partial(_reversed, 0)),
    "reversed-columns": View(partial(_reversed, 1)),
    "big-endian": View(_big_endian),
    "unaligned": View(_unaligned),
    "axes-apart": View(_first_axes_swapped, _VOLUME, (1, 2), (0, 2)),
    "reversed-channels": View(partial(_reversed, 2), _PICTURE),
    "dropped-channel": View(_without_alpha, _PICTURE),
    "trailing-axis": View(partial(np.expand_dims, axis=-1), (1040,), (1,), (1, 2)),
    "cropped-out": View(np.asarray, arrange_out=_cropped),
    "stepped-out": View(np.asarray, arrange_out=partial(_stepped, (2, 2))),
}
