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

from ..._dtypes import DType
from ..._plan import Shape
from ..base import Array
from ..cpu import CPU

Spans = Sequence[Sequence[range]]  # for each axis, the span of each block
_Entry = TypeVar("_Entry")


class _Piece(NamedTuple):
    """A part of one chunk along one axis."""

    chunk: int
    first: int
    last: int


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
        """Add a task and give its key. `function` holds the constants, out of Dask's sight."""
        key = (self._name(role), *index)
        self._tasks[key] = (function, *inputs)
        return key

    def gather(self, role: str, array: Array, spans: Spans) -> dict[Shape, Any]:
        """For each block index, the key of ``array[spans]``. Spans may overlap."""
        pieces = map(_pieces, array.chunks, spans)
        return {index: self._block(role, index, array, parts) for index, parts in grid(pieces)}

    def arrays(
        self, keys: dict[Shape, Any], spans: Spans, dtypes: Sequence[DType | None]
    ) -> list[Array | None]:
        """One array for each entry of the tuples that the tasks at `keys` return."""
        chunks = tuple(tuple(map(len, along)) for along in spans)
        common = self._name("tasks")
        shared = HighLevelGraph.from_collections(common, self._tasks, self._operands)

        def result(number: int, dtype: DType) -> Array:
            name = self._name(f"result{number}")
            picks = {(name, *index): (getitem, key, number) for index, key in keys.items()}
            layers: dict[str, Any] = {**shared.layers, name: picks}
            graph = HighLevelGraph(layers, {**shared.dependencies, name: {common}})
            return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

        return [None if dtype is None else result(n, dtype) for n, dtype in enumerate(dtypes)]

    def _name(self, role: str) -> str:
        return f"{self._label}-{role}-{self._token}"

    def _block(self, role: str, index: Shape, array: Array, parts: Sequence[list[_Piece]]) -> Any:
        keys = []
        for place, pieces in grid(parts):
            key: Any = (array.name, *(piece.chunk for piece in pieces))
            sizes = [chunks[p.chunk] for chunks, p in zip(array.chunks, pieces, strict=True)]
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
    nested: list[Any] = [CPU.view("chunk", piece) for piece in pieces]
    for count in reversed(counts):
        nested = [nested[first : first + count] for first in range(0, len(nested), count)]
    return np.block(nested[0])
