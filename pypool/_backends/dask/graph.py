"""Build Dask graphs whose size is linear in the number of chunks."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, product
from operator import getitem
from typing import Any, NamedTuple, TypeVar

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from ..._spec.conversion import cells_and_mask
from ..._spec.dtypes import DType
from ..._spec.plan import Shape
from ..base import Array
from ..cpu import CPU

Spans = Sequence[Sequence[range]]  # for each axis, the span of each block
_Entry = TypeVar("_Entry")


class _Piece(NamedTuple):
    """A part of one chunk along one axis."""

    chunk: int
    first: int
    last: int


class _Chunk(NamedTuple):
    """A chunk of an operand as it is declared, which Dask does not hold it to."""

    key: Any
    shape: Shape
    dtype: DType
    masked: bool  # whether it may be

    def checked(self, chunk: Any) -> Array:
        name = f"chunk {self.key[1:]} of the Dask array {self.key[0]!r}"
        if self.masked:
            cells, mask = cells_and_mask(name, chunk)
            array: Array = np.ma.MaskedArray(cells, False if mask is None else mask)
        else:
            array = CPU.view(name, chunk)
        if array.shape != self.shape:
            raise ValueError(f"{name} has shape {array.shape}, but is declared as {self.shape}")
        if array.dtype != self.dtype and array.dtype.name != self.dtype.name:  # any byte order
            raise ValueError(f"{name} has dtype {array.dtype}, but is declared as {self.dtype}")
        return array


def _on_checked(function: Callable[..., Any], chunks: Sequence[_Chunk | None], *inputs: Any) -> Any:
    pairs = zip(chunks, inputs, strict=True)
    return function(*(given if chunk is None else chunk.checked(given) for chunk, given in pairs))


def grid(per_axis: Iterable[Sequence[_Entry]]) -> Iterator[tuple[Shape, tuple[_Entry, ...]]]:
    """The index of every block, with its entry from each axis."""
    for numbered in product(*map(enumerate, per_axis)):
        yield tuple(n for n, _ in numbered), tuple(entry for _, entry in numbered)


class Graph:
    """The tasks of one call. `identity` is everything that its results depend on."""

    def __init__(self, label: str, operands: Sequence[Array], *identity: Any) -> None:
        self._operands = operands
        self._token = tokenize([array.name for array in operands], repr(identity))
        self._label = label
        self._tasks: dict[Any, Any] = {}

    def add(self, role: str, index: Shape, function: Callable[..., Any], *inputs: Any) -> Any:
        """Add a task and give its key. `function` holds the constants, out of Dask's sight.

        The inputs come from `add` or `gather`. A task checks any that is an operand's chunk.
        """
        key = (self._name(role), *index)
        chunks = [given if isinstance(given, _Chunk) else None for given in inputs]
        keys = [given.key if isinstance(given, _Chunk) else given for given in inputs]
        self._tasks[key] = (partial(_on_checked, function, chunks), *keys)
        return key

    def gather(
        self, role: str, array: Array, spans: Spans, masked: bool = False
    ) -> dict[Shape, Any]:
        """For each block index, ``array[spans]`` as an input for `add`. Spans may overlap."""
        pieces = map(_pieces, array.chunks, spans)
        return {
            index: self._block(role, index, array, parts, masked) for index, parts in grid(pieces)
        }

    def arrays(
        self, keys: dict[Shape, Any], spans: Spans, dtypes: Sequence[DType | None]
    ) -> list[Array | None]:
        """One array for each entry of the tuples that the tasks at `keys` return."""
        return self.unlike_arrays(keys, [(dtype, spans) for dtype in dtypes])

    def unlike_arrays(
        self, keys: dict[Shape, Any], results: Sequence[tuple[DType | None, Spans]]
    ) -> list[Array | None]:
        """The same, where each array has blocks of its own sizes."""
        common = self._name("tasks")
        layers: dict[str, Any] = {}
        dependencies: dict[str, Any] = {}
        # Results share one graph, and operands may: a copy for each would take quadratic time.
        for given in {id(array.dask): array.dask for array in self._operands}.values():
            layers.update(given.layers)
            dependencies.update(given.dependencies)
        layers[common] = self._tasks
        dependencies[common] = {name for a in self._operands for name in a.__dask_layers__()}
        wanted = [n for n, (dtype, _) in enumerate(results) if dtype is not None]
        names = {n: self._name(f"result{n}") for n in wanted}
        for number, name in names.items():
            layers[name] = {(name, *index): (getitem, key, number) for index, key in keys.items()}
            dependencies[name] = {common}
        graph = HighLevelGraph(layers, dependencies)
        arrays: list[Array | None] = [None] * len(results)
        for number, name in names.items():
            dtype, spans = results[number]
            chunks = tuple(tuple(map(len, along)) for along in spans)
            arrays[number] = da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
        return arrays

    def _name(self, role: str) -> str:
        return f"{self._label}-{role}-{self._token}"

    def _block(
        self, role: str, index: Shape, array: Array, parts: Sequence[list[_Piece]], masked: bool
    ) -> Any:
        keys = []
        for place, pieces in grid(parts):
            sizes = [chunks[p.chunk] for chunks, p in zip(array.chunks, pieces, strict=True)]
            key: Any = _Chunk(
                (array.name, *(p.chunk for p in pieces)), tuple(sizes), array.dtype, masked
            )
            if sizes != [piece.last - piece.first for piece in pieces]:
                # In a task of its own, so that only the halo travels between workers.
                cut = partial(_cut, tuple(slice(piece.first, piece.last) for piece in pieces))
                key = self.add(f"{role}-cut", index + place, cut, key)
            keys.append(key)
        if len(keys) == 1:
            return keys[0]
        return self.add(f"{role}-join", index, partial(_join, tuple(map(len, parts))), *keys)


def _pieces(chunks: Sequence[int], spans: Sequence[range]) -> list[list[_Piece]]:
    edges = list(accumulate(chunks, initial=0))
    return [
        [
            _Piece(n, max(span.start - edges[n], 0), min(span.stop - edges[n], chunks[n]))
            for n in range(bisect_right(edges, span.start) - 1, bisect_left(edges, span.stop))
            if chunks[n]
        ]
        for span in spans
    ]


def _cut(slices: tuple[slice, ...], chunk: Array) -> Array:
    piece = chunk[slices]
    return piece.copy() if 2 * piece.size < chunk.size else piece  # lets the chunk be freed


def _join(counts: Shape, *pieces: Array) -> Array:
    nested: list[Any] = list(pieces)
    for count in reversed(counts):
        nested = [nested[first : first + count] for first in range(0, len(nested), count)]
    return np.block(nested[0])
