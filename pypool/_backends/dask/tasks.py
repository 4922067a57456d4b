"""What a task computes: one block, through the CPU back end, on the calling thread alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._spec import indices
from ..._spec.dtypes import BOOL, INT64, DType
from ..._spec.operations import Options
from ..._spec.plan import Axis, Plan
from ..base import Array, Result, Results
from ..cpu import CPU
from . import masks
from .tiling import Tile, within

INPUTS = ("source", "mask", "x", "y", "where")


class Call(NamedTuple):
    """What the tasks of one window operation share."""

    plan: Plan
    options: Options
    dtype: DType
    mask_dtype: DType | None  # of the mask to write, if any
    operands: tuple[str, ...]  # which of the INPUTS a task gets
    gives_gaps: bool
    key: int = 0  # of the stochastic draws

    @property
    def dtypes(self) -> list[DType | None]:
        """Of the results."""
        return [self.dtype, self.mask_dtype, *([BOOL] if self.gives_gaps else [])]

    def on_cells(self, operand: str) -> bool:
        """Whether an operand has the plan's input shape, rather than its output shape."""
        return operand in ("x", "where") or (
            operand == "source" and self.options.operation.to_outputs
        )


class _Run(NamedTuple):
    """Windows of a tile that are evenly spaced once their `cells` are picked out."""

    window: Axis
    cells: Any  # a slice or an index array, within the tile
    outputs: Any  # likewise
    shift: Array  # for each output, a cell's place in the whole axis less its place in the run


@contextmanager
def on_chunk(spans: Sequence[range]) -> Iterator[None]:
    """Leave the parallelism to Dask, and say which part of the array an error is about."""
    threads = _core.set_local_threads(1)
    try:
        yield
    except ValueError as error:
        where = ", ".join(f"{span.start}:{span.stop}" for span in spans)
        raise ValueError(f"counting within the block [{where}]: {error}") from None
    finally:
        _core.set_local_threads(threads)


def pool(call: Call, tiles: Sequence[Tile], *blocks: Array) -> tuple[Array | None, ...]:
    """The blocks of the results."""
    plan, options = call.plan, call.options
    operands = dict(zip(call.operands, blocks, strict=True))
    target_shape = plan.output_shape if options.operation.to_outputs else plan.input_shape
    if all(len(tiles[axis].kept) == target_shape[axis] for axis in plan.axes):
        # Whole planes need no translation, and leave a mask free to name any of their cells.
        return tuple(_launch(call, tiles, plan.windows, operands))

    winners = None
    if "mask" in operands:
        winners = masks.decode(plan, tiles, operands.pop("mask"), options.compact_mask)
    runs = [
        _runs(window, tiles[axis]) for axis, window in zip(plan.axes, plan.windows, strict=True)
    ]
    dtype, adaptive = call.dtype, any(window.adaptive for window in plan.windows)
    if adaptive and not options.operation.to_outputs and dtype.itemsize == 2:
        # `_assembled` adds these gradients up, and half types must accumulate in float32.
        call = call._replace(dtype=np.dtype(np.float32))
        operands["source"] = operands["source"].astype(np.float32)
    results = [(run, _pool_runs(call, tiles, run, operands, winners)) for run in product(*runs)]
    target, *found = _assembled(call, tiles, results)
    gaps = [found.pop()] if call.gives_gaps else []
    kept = tuple(within(tile.kept, _target_span(options, tile)) for tile in tiles)
    if call.mask_dtype is None:
        with np.errstate(over="ignore"):
            return target[kept].astype(dtype, copy=False), None, *gaps
    missing, *cells = found
    mask = masks.encode(plan, tiles, cells, missing, options.compact_mask, call.mask_dtype)
    return target, mask, *gaps


def _target_span(options: Options, tile: Tile) -> range:
    return tile.outputs if options.operation.to_outputs else tile.cells


def _runs(window: Axis, tile: Tile) -> list[_Run]:
    if window.cell_units:
        offset = tile.outputs.start * window.window_units - tile.cells.start * window.cell_units
        local = window._replace(
            length=len(tile.cells), outputs=len(tile.outputs), offset_units=offset
        )
        return [_Run(local, slice(None), slice(None), np.array([tile.cells.start]))]
    if not window.adaptive:
        local = window._replace(
            length=len(tile.cells),
            outputs=len(tile.outputs),
            before=tile.cells.start - window.start(tile.outputs.start),
            after=window.after if tile.cells.stop == window.length else 0,
        )
        return [_Run(local, slice(None), slice(None), np.array([tile.cells.start]))]
    # A part of an adaptive axis is not itself adaptive, but its windows have just two sizes.
    outputs = np.arange(tile.outputs.start, tile.outputs.stop)
    firsts = window.start(outputs)
    sizes = window.stop(outputs) - firsts
    runs = []
    for size in np.unique(sizes).tolist():
        chosen = np.flatnonzero(sizes == size)
        cells = (firsts[chosen, None] + np.arange(size)).ravel() - tile.cells.start
        shift = firsts[chosen] - size * np.arange(chosen.size)
        local = Axis(cells.size, chosen.size, size, size)
        if np.array_equal(cells, np.arange(len(tile.cells))) and chosen.size == outputs.size:
            return [_Run(local, slice(None), slice(None), shift)]
        runs.append(_Run(local, cells, chosen, shift))
    return runs


def _pool_runs(
    call: Call,
    tiles: Sequence[Tile],
    runs: Sequence[_Run],
    operands: dict[str, Array],
    winners: tuple[list[Array], Array] | None,
) -> list[Array]:
    """The target; and for a new mask, where it has no winner, then the winners' cells; any gaps."""
    plan = call.plan

    def picked(array: Array, of_cells: bool) -> Array:
        for axis, run in zip(plan.axes, runs, strict=True):
            index = run.cells if of_cells else run.outputs
            array = array if isinstance(index, slice) else array.take(index, axis)
        return array

    local = {name: picked(array, call.on_cells(name)) for name, array in operands.items()}
    lengths = [run.window.length for run in runs]
    shifts = [
        indices.along(plan, axis, run.shift) for axis, run in zip(plan.axes, runs, strict=True)
    ]
    if winners is not None:
        cells = [picked(c, False) - shift for c, shift in zip(winners[0], shifts, strict=True)]
        local["mask"] = np.where(picked(winners[1], False), -1, indices.ravel(cells, lengths))
    exposed = call._replace(
        options=call.options._replace(compact_mask=False),
        mask_dtype=None if call.mask_dtype is None else INT64,
    )
    target, mask, *gaps = _launch(exposed, tiles, tuple(run.window for run in runs), local)
    if mask is None:
        return [target, *gaps]
    cells = indices.unravel(mask, lengths)
    return [target, mask < 0, *(c + shift for c, shift in zip(cells, shifts, strict=True)), *gaps]


def _launch(
    call: Call, tiles: Sequence[Tile], windows: tuple[Axis, ...], operands: dict[str, Array]
) -> list[Any]:
    lengths = {axis: window.length for axis, window in zip(call.plan.axes, windows, strict=True)}
    shape = tuple(lengths.get(axis, len(tile.cells)) for axis, tile in enumerate(tiles))
    about_outputs = "mask" in operands or call.options.operation.may_refuse_results
    with on_chunk([tile.outputs if about_outputs else tile.cells for tile in tiles]):
        plan, inputs = Plan(shape, call.plan.axes, windows), list(map(operands.get, INPUTS))
        results = [None if dtype is None else Result(dtype) for dtype in call.dtypes]
        return CPU.compute(plan, call.options, inputs, results, call.key)


def _assembled(
    call: Call, tiles: Sequence[Tile], results: list[tuple[tuple[_Run, ...], list[Array]]]
) -> list[Array]:
    """Put the results of the runs in their places in the tile."""
    runs, arrays = results[0]
    if all(isinstance(run.cells, slice) for run in runs):
        return arrays
    forward = call.options.operation.to_outputs
    shape = [len(_target_span(call.options, tile)) for tile in tiles]
    wholes = [np.zeros(shape, array.dtype) for array in arrays]
    for runs, arrays in results:
        places = [np.arange(length) for length in shape]
        for axis, run in zip(call.plan.axes, runs, strict=True):
            places[axis] = places[axis][run.outputs if forward else run.cells]
        for whole, array in zip(wholes, arrays, strict=True):
            if forward:
                whole[np.ix_(*places)] = array
            else:
                with np.errstate(all="ignore"):
                    np.add.at(whole, np.ix_(*places), array)  # windows may overlap
    return wholes


def reshape(spans: Sequence[range], block: Array) -> tuple[Array]:
    return (block.reshape([len(span) for span in spans]),)


def eltwise(
    options: Options, results: Results, given: list[bool], spans: Sequence[range], *blocks: Array
) -> list[Array | None]:
    """There is a block for each input that is `given`."""
    remaining = iter(blocks)
    with on_chunk(spans):
        return CPU.compute(None, options, [next(remaining) if g else None for g in given], results)
