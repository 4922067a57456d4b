"""What a task computes: one block, through the CPU back end, on the calling thread alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._core import ByRole
from ..._spec import indices
from ..._spec.dtypes import INT64, HostArray
from ..._spec.plan import Axis, Plan
from ..._spec.planning import Job
from ..base import present
from ..cpu import CPU
from ..cpu.kernels import HostArrays
from . import masks
from .graph import in_slots
from .masks import Winners
from .tiling import Region, Tile, is_on_cells, within

_FLOAT32 = np.dtype(np.float32)


class _Run(NamedTuple):
    """Those windows of a tile, along one axis, that one Axis can describe to a kernel."""

    window: Axis
    shift: HostArray  # for each output, a cell's place in the whole axis less its place in the run
    # The positions within the tile that the run takes, or None if it takes the tile as it is.
    cells: HostArray | None = None
    outputs: HostArray | None = None

    def positions(self, of_cells: bool) -> HostArray | None:
        return self.cells if of_cells else self.outputs


_Runs = tuple[_Run, ...]  # one for each pooled axis


@contextmanager
def on_chunk(region: Region) -> Iterator[None]:
    """Leave the parallelism to Dask, and say which part of the array an error is about."""
    threads = _core.set_local_threads(1)
    try:
        yield
    except ValueError as error:
        where = ", ".join(f"{span.start}:{span.stop}" for span in region)
        raise ValueError(f"counting within the block [{where}]: {error}") from None
    finally:
        _core.set_local_threads(threads)


def compute(job: Job, region: Region, blocks: HostArrays, key: int = 0) -> HostArrays:
    """Run a job on blocks, and give only its results, so that Dask can free the blocks."""
    with on_chunk(region):
        arrays = CPU.compute(job, blocks, key)
    return in_slots(job.results, {slot: present(arrays[slot]) for slot, _ in job.results.items()})


def reshape(region: Region, blocks: HostArrays) -> HostArrays:
    return ByRole(target=present(blocks.source).reshape([len(span) for span in region]))


def pool(job: Job, key: int, tiles: Sequence[Tile], blocks: HostArrays) -> HostArrays:
    """Compute the part of each result that the tiles keep. There is a tile for each axis.

    The job is that of the whole array, and so are the indices in any mask that is read or written.
    """
    plan, forward = present(job.plan), job.options.operation.to_outputs
    target_shape = plan.output_shape if forward else plan.input_shape
    if all(len(tiles[axis].kept) == target_shape[axis] for axis in plan.axes):
        # Whole planes need no translation, and leave a mask free to name any of their cells.
        return _pool_windows(job, key, tiles, plan.windows, blocks)

    winners = None
    if blocks.mask is not None:
        winners = masks.decode(plan, tiles, blocks.mask, job.options.compact_mask)
        blocks = blocks.replace(mask=None)
    dtype, adaptive = present(job.results.target), any(w.adaptive for w in plan.windows)
    if adaptive and not forward and dtype.itemsize == 2:
        # `_assembled` adds these gradients up, and half types must accumulate in float32.
        job = job._replace(results=job.results.replace(target=_FLOAT32))
        blocks = blocks.replace(source=present(blocks.source).astype(_FLOAT32))

    per_axis = [_runs(w, tiles[axis]) for axis, w in zip(plan.axes, plan.windows, strict=True)]
    all_runs = list(product(*per_axis))
    parts = [_pool_runs(job, key, tiles, runs, blocks, winners) for runs in all_runs]
    computed = [tile.outputs if forward else tile.cells for tile in tiles]
    kept = tuple(within(tile.kept, span) for tile, span in zip(tiles, computed, strict=True))
    results = _assembled(job, computed, all_runs, parts).map(lambda result: result[kept])
    with np.errstate(over="ignore"):
        return results.replace(target=present(results.target).astype(dtype, copy=False))


def _runs(window: Axis, tile: Tile) -> list[_Run]:
    """Describe a tile's windows in the tile's own coordinates."""
    local = window._replace(length=len(tile.cells), outputs=len(tile.outputs))
    if window.cell_units:
        offset = tile.outputs.start * window.window_units - tile.cells.start * window.cell_units
        local = local._replace(offset_units=offset)
    elif window.adaptive:
        return _adaptive_runs(window, tile)
    else:
        local = local._replace(
            before=tile.cells.start - window.start(tile.outputs.start),
            after=window.after if tile.cells.stop == window.length else 0,
        )
    return [_Run(local, np.array([tile.cells.start]))]


def _adaptive_runs(window: Axis, tile: Tile) -> list[_Run]:
    """A part of an adaptive axis is not itself adaptive, but its windows have just two sizes.

    Each size gets a run, in which the cells of its windows are laid side by side.
    """
    outputs = np.arange(tile.outputs.start, tile.outputs.stop, dtype=np.int64)
    firsts = window.start(outputs)
    sizes = window.stop(outputs) - firsts
    runs = []
    for size in np.unique(sizes).tolist():
        chosen = np.flatnonzero(sizes == size)
        cells = (firsts[chosen, None] + np.arange(size)).ravel() - tile.cells.start
        shift = firsts[chosen] - size * np.arange(chosen.size)
        local = Axis(cells.size, chosen.size, size, size)
        if np.array_equal(cells, np.arange(len(tile.cells))) and chosen.size == outputs.size:
            return [_Run(local, shift)]
        runs.append(_Run(local, shift, cells, chosen))
    return runs


def _pool_runs(
    job: Job,
    key: int,
    tiles: Sequence[Tile],
    runs: _Runs,
    blocks: HostArrays,
    winners: Winners | None,
) -> HostArrays:
    """Compute the results of one run along each pooled axis.

    The kernel reads and writes indices within the runs. They are made here from the `winners`, and
    a mask that the kernel writes is translated into that of the whole array.
    """
    plan = present(job.plan)
    per_axis = list(zip(plan.axes, runs, strict=True))

    def picked(array: HostArray, of_cells: bool) -> HostArray:
        for axis, run in per_axis:
            if (positions := run.positions(of_cells)) is not None:
                array = array.take(positions, axis)
        return array

    inputs = blocks.updated(
        {(role, n): picked(block, is_on_cells(job, role)) for (role, n), block in blocks.items()}
    )
    lengths = [run.window.length for run in runs]
    shifts = [indices.along(plan, axis, run.shift) for axis, run in per_axis]
    if winners is not None:
        cells = [picked(c, False) - shift for c, shift in zip(winners.cells, shifts, strict=True)]
        mask = np.where(picked(winners.absent, False), -1, indices.ravel(cells, lengths))
        inputs = inputs.replace(mask=mask)

    mask_dtype = job.results.mask
    types = job.results if mask_dtype is None else job.results.replace(mask=INT64)
    with_indices = Job(plan, job.options._replace(compact_mask=False), types)
    results = _pool_windows(with_indices, key, tiles, tuple(run.window for run in runs), inputs)
    if mask_dtype is None:
        return results

    mask = present(results.mask)
    cells = [c + shift for c, shift in zip(indices.unravel(mask, lengths), shifts, strict=True)]
    outputs = [
        numbers if run.outputs is None else numbers[run.outputs]
        for numbers, run in zip(masks.output_numbers(plan, tiles), runs, strict=True)
    ]
    found = Winners(cells, mask < 0)
    return results.replace(
        mask=masks.encode(plan, outputs, found, job.options.compact_mask, mask_dtype)
    )


def _pool_windows(
    job: Job, key: int, tiles: Sequence[Tile], windows: tuple[Axis, ...], blocks: HostArrays
) -> HostArrays:
    """Run the job on blocks, with these windows in place of the whole array's."""
    axes, footprint = present(job.plan).axes, present(job.plan).footprint
    lengths = {axis: window.length for axis, window in zip(axes, windows, strict=True)}
    shape = tuple(lengths.get(axis, len(tile.cells)) for axis, tile in enumerate(tiles))
    # An error gives the position of a mask entry, of a refused result, or else of a cell.
    about_outputs = blocks.mask is not None or job.options.operation.takes_dtype
    region = [tile.outputs if about_outputs else tile.cells for tile in tiles]
    plan = Plan(shape, axes, windows, footprint=footprint)
    return compute(job._replace(plan=plan), region, blocks, key)


def _assembled(
    job: Job, region: Region, all_runs: list[_Runs], parts: list[HostArrays]
) -> HostArrays:
    """Put the results of the runs in their places, in new arrays that cover the `region`."""
    if all(run.cells is None for run in all_runs[0]):
        return parts[0]
    forward, shape = job.options.operation.to_outputs, [len(span) for span in region]
    wholes = job.results.map(lambda dtype: np.zeros(shape, dtype))
    for runs, results in zip(all_runs, parts, strict=True):
        places: list[HostArray] = [np.arange(length) for length in shape]
        for axis, run in zip(present(job.plan).axes, runs, strict=True):
            if (positions := run.positions(of_cells=not forward)) is not None:
                places[axis] = positions
        for slot, whole in wholes.items():
            if forward:
                whole[np.ix_(*places)] = results[slot]
            else:
                with np.errstate(all="ignore"):
                    np.add.at(whole, np.ix_(*places), present(results[slot]))  # windows may overlap
    return wholes
