"""Edge modes, for the code that gathers cells itself. ``pyx/core/edges.pxd`` has the rule."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .plan import PAD_MODES, Axis

# In place of a cell.
PAD_VALUE, NOT_PRESENT = -1, -2


def period(window: Axis) -> int | None:
    """After how many places the padding comes round again, unless it is all one value."""
    length = window.length
    periods = {"wrap": length, "reflect": 2 * (length - 1), "symmetric": 2 * length}
    return periods.get(PAD_MODES[window.pad_mode] or "") if length > 1 else None


def cells_at(window: Axis, places: ArrayLike) -> NDArray[np.int64]:
    """The cells that some places stand for. Places count from the first real cell."""
    cells = np.array(places, np.int64, order="C")
    _core.replace_places_by_cells(window, cells.reshape(-1))
    return cells


def padded(window: Axis) -> Axis:
    """The same windows, once the padding of an edge mode has become cells."""
    if not window.pad_mode:
        return window
    length = window.before + window.length + window.after
    return window._replace(length=length, before=0, after=0, pad_mode=0)
