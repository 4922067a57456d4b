"""Check Dask operands, and lay out one task per block of the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..._spec.conversion import cells_and_mask, mask_error, require_on_host
from ..._spec.dtypes import INT64, DType, supported
from ..._spec.operations import Operation, Options
from ..._spec.plan import Plan, Shape
from ..base import Array, Arrays, Results
from ..cpu import CPU
from . import draws, edges, reduction, tasks
from .graph import Graph, grid
from .tiling import Tile, carried_tiles, pooled_tiles, spans


class DaskBackend:
    def view(self, name: str, array: Any) -> Array:
        if isinstance(array, da.Array):
            return _checked(name, array)
        if hasattr(array, "__cuda_array_interface__"):
            raise TypeError(f"{name} is on a CUDA device, but Dask arrays are pooled on the CPU")
        in_memory = CPU.view(name, array)
        if in_memory.dtype.kind not in "mMc":
            supported(name, in_memory.dtype)
        return da.from_array(in_memory, chunks=-1)

    def view_out(self, name: str, array: Any) -> Array:
        raise TypeError(
            f"{name} cannot be written lazily, so it must be None with Dask arrays: "
            "pass the result to dask.array.store"
        )

    def export(self, array: Array) -> Any:
        return array

    def reshape(self, array: Array, shape: Shape) -> Array:
        if 0 in shape:
            return _empty(shape, array.dtype)
        # Dask's reshape may merge chunks, and its indexing would cut them before they are checked.
        before = list(map(spans, array.chunks))
        long = (along for along, n in zip(before, array.shape, strict=True) if n != 1)
        after = [[range(1)] if n == 1 else next(long) for n in shape]
        graph = Graph("reshape", [array], shape)
        blocks = graph.gather("source", array, before).values()
        keys = {
            index: graph.add("block", index, partial(tasks.reshape, own), block)
            for (index, own), block in zip(grid(after), blocks, strict=True)
        }
        return graph.arrays(keys, after, [array.dtype])[0]

    def snapshot(self, array: Array) -> Array:
        return array.copy()

    def prepare(
        self, plan: Plan | None, options: Options, inputs: Arrays, results: Results
    ) -> tasks.Call | partial[Any]:
        if plan is None:
            return partial(tasks.eltwise, options, results, [a is not None for a in inputs])
        dtypes: list[Any] = [result and result.dtype for result in results]
        names = [n for n, array in zip(tasks.INPUTS, inputs, strict=False) if array is not None]
        return tasks.Call(plan, options, dtypes[0], dtypes[1], tuple(names), len(results) > 2)

    def run(self, call: Any, inputs: Arrays, outs: Arrays, key: int = 0) -> list[Array | None]:
        arrays = [array for array in inputs if array is not None]
        if not isinstance(call, tasks.Call):
            return _blockwise(call, arrays, call.args[1])
        call, plan, operation = call._replace(key=key), call.plan, call.options.operation
        if 0 in plan.input_shape:
            shape = plan.output_shape if operation.to_outputs else plan.input_shape
            return [_empty(shape, dtype) for dtype in call.dtypes]
        operands = dict(zip(call.operands, arrays, strict=True))
        if plan.has_edges:
            return _with_edges(call, operands)
        if reduction.applies(call, arrays[0]):
            return reduction.reduce(_graph(call, operands), call, *arrays)
        return _tiled(call, operands)

    def explain(self, call: Any, inputs: Arrays, outs: Arrays) -> dict[str, Any]:
        """Each task picks its own loop, for its own block and its worker's CPU."""
        loop = "blockwise"
        if isinstance(call, tasks.Call):
            loop = "tree" if reduction.applies(call, inputs[0]) else "tiles"
        return {"backend": "dask", "loop": loop, "threads": 1}


def _checked(name: str, array: Array) -> Array:
    if any(map(math.isnan, array.shape)):
        raise ValueError(
            f"{name} has shape {array.shape}, with unknown chunk sizes: "
            f"call {name}.compute_chunk_sizes() first"
        )
    sample = da.utils.meta_from_array(array)
    require_on_host(f"each chunk of {name}", sample)
    if not isinstance(sample, (np.ndarray, np.generic)):
        raise TypeError(f"{name} has chunks of type {type(sample).__name__}, not NumPy arrays")
    if cells_and_mask(name, sample)[1] is not None:
        raise mask_error(f"each chunk of {name}", sample)
    return array


def _empty(shape: Shape, dtype: DType | None) -> Array:
    return None if dtype is None else da.from_array(np.empty(shape, dtype), chunks=-1)


def _graph(call: tasks.Call, operands: dict[str, Array], *identity: Any) -> Graph:
    label, plan = call.options.operation.name.lower(), call.plan
    return Graph(label, list(operands.values()), plan.axes, plan.windows, call[1:], *identity)


def _guide(operands: dict[str, Array]) -> tuple[str, Any]:
    """The operand whose chunks the tiles follow, and those."""
    name = max(operands, key=lambda name: operands[name].npartitions)
    return name, operands[name].chunks


def _with_edges(call: tasks.Call, operands: dict[str, Array]) -> list[Array | None]:
    plan, options, guide = call.plan, call.options, _guide(operands)
    names_cells = not options.compact_mask
    for name, array in operands.items():
        if call.on_cells(name):
            constant = not options.missing.where_hides if name == "where" else options.pad_value
            operands[name] = edges.pad(plan, array, constant)
        elif name == "mask" and names_cells:
            operands[name] = edges.padded_mask(plan, array)
    padded = call._replace(plan=edges.padded_plan(plan))
    if call.mask_dtype is not None and names_cells:
        padded = padded._replace(mask_dtype=INT64)
    target, mask, *gaps = _tiled(padded, operands, guide)
    if call.mask_dtype is not None and names_cells:
        mask = edges.real_mask(plan, mask, call.mask_dtype)
    return [target if options.operation.to_outputs else edges.fold(plan, target), mask, *gaps]


def _tiled(
    call: tasks.Call, operands: dict[str, Array], followed: tuple[str, Any] | None = None
) -> list[Array | None]:
    guide, guide_chunks = followed or _guide(operands)
    graph = _graph(call, operands, guide_chunks)
    windows = dict(zip(call.plan.axes, call.plan.windows, strict=True))
    tiles: list[list[Tile]] = [
        pooled_tiles(windows[axis], call.options, chunks, call.on_cells(guide))
        if axis in windows
        else carried_tiles(chunks)
        for axis, chunks in enumerate(guide_chunks)
    ]
    cells = [[tile.cells for tile in along] for along in tiles]
    outputs = [[tile.outputs for tile in along] for along in tiles]
    blocks = [
        graph.gather(name, array, cells if call.on_cells(name) else outputs)
        for name, array in operands.items()
    ]
    task = draws.pool if call.options.operation == Operation.STOCHASTIC else tasks.pool
    keys = {
        index: graph.add("pool", index, partial(task, call, own), *(b[index] for b in blocks))
        for index, own in grid(tiles)
    }
    kept = [[tile.kept for tile in along] for along in tiles]
    return graph.arrays(keys, kept, call.dtypes)


def _blockwise(
    task: partial[Any], operands: Sequence[Array], results: Results
) -> list[Array | None]:
    """Run `task` on the blocks of the operand that has most, and the same parts of the others."""
    dtypes = [None if result is None else result.dtype for result in results]
    guide = max(operands, key=lambda array: array.npartitions)
    if guide.size == 0:
        return [_empty(guide.shape, dtype) for dtype in dtypes]
    graph = Graph(task.func.__name__, operands, task.args)
    common = list(map(spans, guide.chunks))
    blocks = [graph.gather(f"input{n}", array, common) for n, array in enumerate(operands)]
    keys = {
        index: graph.add("combine", index, partial(task, own), *(b[index] for b in blocks))
        for index, own in grid(common)
    }
    return graph.arrays(keys, common, dtypes)
