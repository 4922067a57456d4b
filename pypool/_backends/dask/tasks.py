"""What a task computes: one block, through the CPU back end, on the calling thread alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ... import _core
from ..._core import ByRole
from ..._spec import indices
from ..._spec.dtypes import INT64
from ..._spec.plan import Axis, Plan
from ..._spec.planning import Job
from ..._spec.ranges import Ranges, adopted
from ..base import present
from ..cpu import CPU
from ..cpu.kernels import HostArrays
from . import masks
from .graph import in_slots
from .masks import Winners
from .tiling import Region, Tile, within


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
    pooled = [tiles[axis] for axis in plan.axes]
    sizes = [(w.length, w.outputs, w.outputs if forward else w.length) for w in plan.windows]
    if sizes == [(len(tile.cells), len(tile.outputs), len(tile.kept)) for tile in pooled]:
        # Whole planes need no translation, and leave a mask free to name any of their cells.
        ranges = tuple(tile.ranges for tile in pooled if tile.ranges is not None)
        return _pool_windows(job, key, tiles, plan.windows, blocks.with_ranges(ranges))

    # The kernel reads and writes indices within the tile.
    lengths, compact = [len(tile.cells) for tile in pooled], job.options.compact_mask
    if blocks.mask is not None:
        winners = masks.decode(plan, tiles, blocks.mask, compact)
        cells = [c - tile.cells.start for c, tile in zip(winners.cells, pooled, strict=True)]
        blocks = blocks.replace(mask=np.where(winners.absent, -1, indices.ravel(cells, lengths)))
    mask_dtype = job.results.mask
    types = job.results if mask_dtype is None else job.results.replace(mask=INT64)
    windows, ranges = _within_tiles(plan.windows, pooled)
    with_indices = Job(plan, job.options._replace(compact_mask=False), types)
    results = _pool_windows(with_indices, key, tiles, windows, blocks.with_ranges(ranges))
    if mask_dtype is not None:
        mask = present(results.mask)
        places = zip(indices.unravel(mask, lengths), pooled, strict=True)
        found = Winners([place + tile.cells.start for place, tile in places], mask < 0)
        outputs = masks.output_numbers(plan, tiles)
        results = results.replace(mask=masks.encode(plan, outputs, found, compact, mask_dtype))
    kept = tuple(within(tile.kept, tile.outputs if forward else tile.cells) for tile in tiles)
    return results.map(lambda result: result[kept])


def _within_tiles(
    windows: Sequence[Axis], tiles: Sequence[Tile]
) -> tuple[tuple[Axis, ...], tuple[Ranges, ...]]:
    """Describe the windows in their tiles' own coordinates, with the Ranges that they then have."""
    axes: list[Axis] = []
    ranges: list[Ranges] = []
    for window, tile in zip(windows, tiles, strict=True):
        cells, outputs = tile.cells, tile.outputs
        local = window._replace(length=len(cells), outputs=len(outputs))
        if window.cell_units:
            offset = outputs.start * window.window_units - cells.start * window.cell_units
            axes.append(local._replace(offset_units=offset))
        elif window.adaptive or window.listed:
            ranges.append(_adaptive_part(window, tile) if tile.ranges is None else tile.ranges)
            axes.append(Axis.of_ranges(len(cells), len(outputs), len(ranges)))
        else:
            after = window.after if cells.stop == window.length else 0
            before = cells.start - window.start(outputs.start)
            axes.append(local._replace(before=before, after=after))
    return tuple(axes), tuple(ranges)


def _adaptive_part(window: Axis, tile: Tile) -> Ranges:
    """A part of an adaptive axis is not itself adaptive, so its windows are listed."""
    outputs = np.arange(tile.outputs.start, tile.outputs.stop, dtype=np.int64)
    first = tile.cells.start
    return adopted(window.start(outputs) - first, window.stop(outputs) - first)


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
