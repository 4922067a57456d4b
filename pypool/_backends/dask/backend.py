"""Check Dask operands, and choose how a job is divided into tasks."""

from __future__ import annotations

import math
from functools import partial

import dask.array as da
import numpy as np

from ..._core import ByRole
from ..._spec.conversion import cells_and_mask, mask_error, require_on_host
from ..._spec.dtypes import INT64, supported
from ..._spec.plan import Shape
from ..._spec.planning import Job
from ..base import Work, present
from ..cpu import CPU
from ..shapes import checked_result_shape
from . import draws, edges, reduction, tasks
from .arrays import DaskArray, LazyArrays, empty, in_one_chunk
from .graph import Graph, blockwise, most_chunked
from .tiling import Guide, chunk_spans, is_on_cells, tiles_of


class DaskBackend:
    """A Backend whose prepared call is the Job itself, since each task prepares its own kernel."""

    def view(self, name: str, array: object) -> DaskArray:
        if isinstance(array, DaskArray):
            _require_numpy_chunks(name, array)
            return array
        if hasattr(array, "__cuda_array_interface__"):
            raise TypeError(f"{name} is on a CUDA device, but Dask arrays are pooled on the CPU")
        in_memory = CPU.view(name, array)
        if in_memory.dtype.kind not in "mMc":
            supported(name, in_memory.dtype)
        return in_one_chunk(in_memory)

    def view_out(self, name: str, array: object) -> DaskArray:
        raise TypeError(
            f"{name} cannot be written lazily, so it must be None with Dask arrays: "
            "pass the result to dask.array.store"
        )

    def export(self, array: DaskArray) -> DaskArray:
        return array

    def reshape(self, array: DaskArray, shape: Shape) -> DaskArray:
        """Add or remove axes of length 1.

        Dask's reshape may merge chunks, and its indexing would cut them before they are checked.
        """
        if 0 in shape:
            return empty(shape, array.dtype)
        before = chunk_spans(array.chunks)
        long_axes = (along for along, n in zip(before, array.shape, strict=True) if n != 1)
        after = [[range(1)] if n == 1 else next(long_axes) for n in shape]
        graph = Graph("reshape", ByRole(array), shape)
        blocks = present(graph.gather(ByRole(array), lambda _: before).source)
        indices = np.ndindex(*map(len, after))
        renumbered = dict(zip(indices, blocks.values(), strict=True))
        nodes = graph.add_each("block", tasks.reshape, after, ByRole(renumbered))
        return present(graph.results(nodes, after, ByRole(target=array.dtype)).target)

    def snapshot(self, array: DaskArray) -> DaskArray:
        return array.copy()

    def prepare(self, job: Job, arrays: LazyArrays) -> Job:
        return job

    def run(self, call: Job, arrays: LazyArrays, key: int = 0) -> LazyArrays:
        return arrays.updated(dict(_results(call, arrays, key).items()))

    def explain(self, call: Job, arrays: LazyArrays) -> Work:
        """Each task picks its own loop, for its own block and its worker's CPU."""
        if call.plan is None:
            loop = "blockwise"
        elif reduction.applies(call, arrays):
            loop = "tree"
        else:
            loop = "tiles"
        return {"backend": "dask", "loop": loop, "threads": 1}


def _require_numpy_chunks(name: str, array: DaskArray) -> None:
    """Require that the array declares chunks of known sizes that are plain NumPy arrays."""
    if any(map(math.isnan, array.shape)):
        raise ValueError(
            f"{name} has shape {array.shape}, with unknown chunk sizes: "
            f"call {name}.compute_chunk_sizes() first"
        )
    sample: object = da.utils.meta_from_array(array)
    require_on_host(f"each chunk of {name}", sample)
    if not isinstance(sample, (np.ndarray, np.generic)):
        raise TypeError(f"{name} has chunks of type {type(sample).__name__}, not NumPy arrays")
    if cells_and_mask(name, sample)[1] is not None:
        raise mask_error(f"each chunk of {name}", sample)


def _results(job: Job, operands: LazyArrays, key: int) -> LazyArrays:
    """Give the lazy results of a job, without its operands."""
    shape = checked_result_shape(job, operands)
    if 0 in shape:
        return job.results.map(partial(empty, shape))
    if job.plan is not None and job.plan.has_ranges and not present(operands.source).size:
        return _without_source(job, operands, shape)
    if job.plan is None:
        label, task = job.options.operation.name.lower(), partial(tasks.compute, job)
        return blockwise(label, task, operands, job.results, job.options)
    if reduction.applies(job, operands):
        return reduction.reduce(_graph(job, operands), job, operands)
    role, number = most_chunked(operands)
    guide = Guide(present(operands[role, number]).chunks, is_on_cells(job, role))
    if job.plan.has_edges:
        return _with_edges(job, operands, guide, key)
    return _tiled(job, operands, guide, key)


def _without_source(job: Job, operands: LazyArrays, shape: Shape) -> LazyArrays:
    """The gaps of ranges on an axis without cells, or the gradient of no ranges at all."""
    if not job.options.operation.to_outputs:
        return job.results.map(lambda dtype: da.zeros(shape, dtype=dtype))
    blocks = operands.map(lambda array: np.empty(array.shape, array.dtype))
    return tasks.compute(job, [range(n) for n in shape], blocks).map(in_one_chunk)


def _graph(job: Job, operands: LazyArrays, *identity: object) -> Graph:
    """An empty graph for a window operation."""
    label, plan = job.options.operation.name.lower(), present(job.plan)
    return Graph(
        label,
        operands,
        plan.axes,
        plan.windows,
        plan.footprint,
        job.options,
        job.results,
        *identity,
    )


def _with_edges(job: Job, operands: LazyArrays, guide: Guide, key: int) -> LazyArrays:
    """Pad the operands, run the job without its edge modes, and take the padding off again.

    The `guide` has the chunks from before the padding, so that regular chunks stay regular.
    """
    plan, options = present(job.plan), job.options
    for slot, array in operands.items():
        role, _ = slot
        if is_on_cells(job, role):
            # A constant that pads the cells is present, and has the weight 1.
            markings = {"where": not options.missing.where_hides, "weights": 1}
            constant = markings.get(role, options.pad_value)
            operands = operands.updated({slot: edges.pad(plan, array, constant)})

    # A compact mask holds tap numbers, which padding does not change.
    if operands.mask is not None and not options.compact_mask:
        operands = operands.replace(mask=edges.padded_mask(plan, operands.mask))
    index_dtype = None if options.compact_mask else job.results.mask
    types = job.results if index_dtype is None else job.results.replace(mask=INT64)

    results = _tiled(Job(edges.padded_plan(plan), options, types), operands, guide, key)
    if index_dtype is not None:
        results = results.replace(mask=edges.real_mask(plan, present(results.mask), index_dtype))
    if not options.operation.to_outputs:
        results = results.replace(target=edges.fold(plan, present(results.target)))
    return results


def _tiled(job: Job, operands: LazyArrays, guide: Guide, key: int) -> LazyArrays:
    """Add a task for each tile, which reads the tile's cells or outputs of every operand."""
    graph, tiles = _graph(job, operands, guide, key), tiles_of(job, guide, operands.ranges)
    cells = [[tile.cells for tile in along] for along in tiles]
    outputs = [[tile.outputs for tile in along] for along in tiles]
    kept = [[tile.kept for tile in along] for along in tiles]
    blocks = graph.gather(operands, lambda role: cells if is_on_cells(job, role) else outputs)
    pool = draws.pool if draws.is_random(job) else tasks.pool
    nodes = graph.add_each("pool", partial(pool, job, key), tiles, blocks)
    return graph.results(nodes, kept, job.results)
