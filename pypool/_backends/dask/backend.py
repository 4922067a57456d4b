"""Check Dask operands, and lay out one task per block of the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..._spec.conversion import cells_and_mask, mask_error, require_on_host
from ..._spec.dtypes import DType, supported
from ..._spec.operations import FORWARD_KERNELS, EltwiseRule, Kernel, Rule
from ..._spec.plan import Plan, Shape
from ..base import Array, Result
from ..cpu import CPU
from . import draws, reduction, tasks
from .graph import Graph, grid
from .tiling import Tile, carried_tiles, pooled_tiles, spans


class DaskBackend:
    def view(self, name: str, array: Any) -> Array:
        if isinstance(array, da.Array):
            return _checked(name, array)
        if hasattr(array, "__cuda_array_interface__"):
            raise TypeError(f"{name} is on a CUDA device, but Dask arrays are pooled on the CPU")
        in_memory = CPU.view(name, array)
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

    def pool(
        self,
        plan: Plan,
        rule: Rule,
        source: Array,
        target: Result,
        new_mask: Result | None = None,
        mask: Array | None = None,
        x: Array | None = None,
        y: Array | None = None,
    ) -> tuple[Array, Array | None]:
        forward = rule.kernel in FORWARD_KERNELS
        mask_dtype = None if new_mask is None else new_mask.dtype
        if 0 in plan.input_shape:
            shape = plan.output_shape if forward else plan.input_shape
            return _empty(shape, target.dtype), _empty(shape, mask_dtype)
        given = {"source": source, "mask": mask, "x": x, "y": y}
        operands = {name: array for name, array in given.items() if array is not None}
        call = tasks.Call(plan, rule, target.dtype, mask_dtype, tuple(operands))
        label = rule.kernel.name.lower()
        graph = Graph(label, list(operands.values()), plan.axes, plan.windows, call[1:])
        if reduction.applies(call, source):
            result, result_mask = reduction.reduce(graph, call, source)
        else:
            result, result_mask = _tiled(graph, call, operands)
        return result, result_mask

    def eltwise(
        self, rule: EltwiseRule, inputs: Sequence[Array], target: Result, new_mask: Result | None
    ) -> tuple[Array, Array | None]:
        task = partial(tasks.eltwise, rule, target, new_mask)
        result, mask = _blockwise(task, inputs, [target, new_mask])
        return result, mask

    def eltwise_backward(
        self,
        rule: EltwiseRule,
        dy: Array,
        inputs: Sequence[Array],
        mask: Array | None,
        targets: Sequence[Result | None],
    ) -> list[Array | None]:
        task = partial(tasks.eltwise_backward, rule, targets, mask is not None)
        return _blockwise(task, [dy, *inputs] if mask is None else [dy, *inputs, mask], targets)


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


def _tiled(graph: Graph, call: tasks.Call, operands: dict[str, Array]) -> list[Array | None]:
    guide = max(operands, key=lambda name: operands[name].npartitions)
    windows = dict(zip(call.plan.axes, call.plan.windows, strict=True))
    tiles: list[list[Tile]] = [
        pooled_tiles(windows[axis], call.rule, chunks, call.on_cells(guide))
        if axis in windows
        else carried_tiles(chunks)
        for axis, chunks in enumerate(operands[guide].chunks)
    ]
    cells = [[tile.cells for tile in along] for along in tiles]
    outputs = [[tile.outputs for tile in along] for along in tiles]
    blocks = [
        graph.gather(name, array, cells if call.on_cells(name) else outputs)
        for name, array in operands.items()
    ]
    task = draws.pool if call.rule.kernel == Kernel.STOCHASTIC else tasks.pool
    keys = {
        index: graph.add("pool", index, partial(task, call, own), *(b[index] for b in blocks))
        for index, own in grid(tiles)
    }
    kept = [[tile.kept for tile in along] for along in tiles]
    return graph.arrays(keys, kept, [call.dtype, call.mask_dtype])


def _blockwise(
    task: partial[Any], operands: Sequence[Array], results: Sequence[Result | None]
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
