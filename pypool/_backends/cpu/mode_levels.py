"""Make the levels of a mode pyramid from NumPy arrays, each exactly as if it were pooled from x.

x is taken a block at a time. The levels with the smallest windows are pooled from the block by the
ordinary kernels. For the next level, ``pyx/loops/labels/labels.pxd`` counts the labels in each
window, and every later level merges the counts of the one before.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._core import ByRole
from ..._spec.dtypes import BOOL, HostArray, as_real, native, type_number
from ..._spec.levels import Levels, plans_from_x
from ..._spec.plan import Plan, Shape
from ..._spec.planning import Job
from ..base import present
from ..layout import dense_strides, pieces
from .backend import CPU
from .kernels import HostArrays

# Counts pass between blocks and Dask tasks as an array with a bytes object for each window.
COUNTS = np.dtype(object)

_BLOCK_CELLS = 2**21
# Counting is quicker than the ordinary kernels for windows of more taps than the first number. But
# it costs the same from whichever level it starts, so it is left out if no window has more bytes
# than the second.
_MOST_DIRECT_TAPS, _MOST_DIRECT_BYTES = 16, 256


class Place(NamedTuple):
    """Where a block lies in x. Its cells' positions in C order settle ties="first"."""

    corner: Shape
    whole: Shape  # x's

    def steps(self) -> Shape:
        """The distance between the positions of neighbours along each axis."""
        return dense_strides(self.whole, 1, tuple(range(len(self.whole))))

    def moved(self, cells: tuple[slice, ...]) -> Place:
        corner = (first + part.start for first, part in zip(self.corner, cells, strict=True))
        return self._replace(corner=tuple(corner))


class _Counts(NamedTuple):
    """The label counts of one level. Its axes are in the order in which the kernel reads them."""

    windows: HostArray  # of type WINDOW_COUNTS
    entries: bytes
    order: list[int]


def write_modes(
    levels: Levels,
    inputs: HostArrays,
    outputs: Sequence[HostArrays],
    saves: bool = False,
    place: Place | None = None,
) -> HostArray | None:
    """Write each level's target and gaps, from x and `where`, or from a source of COUNTS.

    If it `saves`, it gives the COUNTS of the last level. A source that is only a part of x needs
    its `place`.
    """
    source = inputs.source
    if source is not None and source.dtype != COUNTS:
        place = place or Place((0,) * source.ndim, source.shape)
        count = max(sum(weight <= _BLOCK_CELLS for weight in levels.weights[1:]), 1)
        own, levels = levels.split(count)
        source = _by_blocks(own, inputs, outputs[:count], place, saves or bool(levels.plans))
        outputs = outputs[count:]
    if not levels.plans:
        return source
    counts = _merge_upward(levels, _unpacked(present(source)), levels.plans, outputs)
    return _packed(counts) if saves else None


def _by_blocks(
    levels: Levels, inputs: HostArrays, outputs: Sequence[HostArrays], place: Place, saves: bool
) -> HostArray | None:
    """Write the levels whose windows fit in a block, and give the last one's COUNTS if asked."""
    x, shape, kernel = present(inputs.source), levels.plans[-1].output_shape, levels.steps()
    saved = np.empty(shape, COUNTS) if saves else None
    level_steps = [levels.split(number + 1)[0].steps() for number in range(len(levels.plans))]
    for last in pieces(shape, x.strides, max(_BLOCK_CELLS // levels.weights[-1], 1)):
        cells = tuple(slice(s.start * n, s.stop * n) for s, n in zip(last, kernel, strict=True))
        block = np.require(x[cells], native(x.dtype), "A")
        counts = _of_block(
            levels.of_block(block.shape),
            inputs.map(itemgetter(cells)).replace(source=block),
            [_part(level, cells, steps) for level, steps in zip(outputs, level_steps, strict=True)],
            place.moved(cells),
            saves,
        )
        if saved is not None and counts is not None:
            saved[last] = _packed(counts)
    return saved


def _part(level: HostArrays, cells: tuple[slice, ...], steps: list[int]) -> HostArrays:
    """The outputs over some cells of x, in a level whose windows have the sizes `steps`."""
    pairs = zip(cells, steps, strict=True)
    return level.map(itemgetter(tuple(slice(s.start // step, s.stop // step) for s, step in pairs)))


def _of_block(
    levels: Levels, inputs: HostArrays, outputs: Sequence[HostArrays], place: Place, saves: bool
) -> _Counts | None:
    """Write a block's levels, and give the counts of the last if it needed any."""
    plans, options = plans_from_x(levels.plans), levels.options
    block, where = present(inputs.source), inputs.where
    direct = sum(plan.taps <= _MOST_DIRECT_TAPS for plan in plans)
    if plans[-1].taps * block.itemsize <= _MOST_DIRECT_BYTES:
        direct = len(plans)
    if saves:
        direct = min(direct, len(plans) - 1)
    results = ByRole(target=levels.dtype, gaps=BOOL if levels.gives_gaps else None)
    for plan, level in zip(plans[:direct], outputs, strict=False):
        CPU.compute(Job(plan, options, results), level.replace(source=block, where=where))
    if direct == len(plans):
        return None

    # The kernel reads along the last axis, so the fastest of the pooled axes goes there.
    order = sorted(range(block.ndim), key=lambda axis: -abs(block.strides[axis]))
    sizes, numbers = _kernel(plans[direct], order), block.view(as_real(block.dtype))
    order.append(order.pop(max((n for n, size in enumerate(sizes) if size > 1), default=-1)))
    windows, entries = _core.count_labels(
        numbers.transpose(order),
        None if where is None else where.transpose(order),
        _kernel(plans[direct], order),
        options,
        type_number(numbers.dtype),
        int(np.ravel_multi_index(place.corner, place.whole)),
        [place.steps()[axis] for axis in order],
    )
    counts = _Counts(windows, entries, order)
    _write_level(levels, counts, outputs[direct])
    return _merge_upward(levels, counts, levels.plans[direct + 1 :], outputs[direct + 1 :])


def _merge_upward(
    levels: Levels, counts: _Counts, plans: list[Plan], outputs: Sequence[HostArrays]
) -> _Counts:
    """Write a level for each plan, and give the counts of the last."""
    for plan, level in zip(plans, outputs, strict=True):
        kernel, cell_type = _kernel(plan, counts.order), type_number(as_real(levels.dtype))
        windows, entries = _core.merge_label_counts(
            counts.windows, counts.entries, kernel, levels.options, cell_type
        )
        counts = _Counts(windows, entries, counts.order)
        _write_level(levels, counts, level)
    return counts


def _kernel(plan: Plan, order: list[int]) -> list[int]:
    sizes = {axis: window.kernel for axis, window in zip(plan.axes, plan.windows, strict=True)}
    return [sizes.get(axis, 1) for axis in order]


def _write_level(levels: Levels, counts: _Counts, level: HostArrays) -> None:
    target, gaps = present(level.target), level.gaps
    windows, missing = counts.windows.transpose(np.argsort(counts.order)), levels.options.missing
    modes = windows["mode"].astype(f"i{target.itemsize}").view(levels.dtype)
    lacking = windows["cells"] < missing.min_count
    if lacking.any():  # so there is a fill, or the type has a NaN
        no_value = "NaT" if missing.has_nat else np.nan
        modes[lacking] = np.array(no_value if missing.fill is None else missing.fill, modes.dtype)
    target[...] = modes
    if gaps is not None:
        gaps[...] = lacking


def _packed(counts: _Counts) -> HostArray:
    """The counts as COUNTS, with the axes in their own order."""
    size, windows = _core.LABEL_COUNT_BYTES, counts.windows
    spans = zip(windows["begin"].ravel().tolist(), windows["end"].ravel().tolist(), strict=True)
    packed = np.fromiter((counts.entries[a * size : b * size] for a, b in spans), COUNTS)
    return packed.reshape(windows.shape).transpose(np.argsort(counts.order))


def _unpacked(packed: HostArray) -> _Counts:
    each = packed.ravel().tolist()
    lengths = np.fromiter(map(len, each), np.int64) // _core.LABEL_COUNT_BYTES
    windows = np.zeros(len(each), _core.WINDOW_COUNTS)
    windows["end"] = lengths.cumsum()
    windows["begin"] = windows["end"] - lengths
    return _Counts(windows.reshape(packed.shape), b"".join(each), list(range(packed.ndim)))
