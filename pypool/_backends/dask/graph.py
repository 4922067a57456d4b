"""Build Dask graphs whose size is linear in the number of chunks.

A chunk is a part of an operand, as Dask stores it. A block is the part that one task works on,
which may be cut from a chunk or joined from several.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, product
from operator import itemgetter
from typing import Generic, NamedTuple, Protocol, TypeVar, cast

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof
from dask.typing import Key

from ..._core import ByRole
from ..._spec.conversion import cells_and_mask
from ..._spec.dtypes import DType, HostArray
from ..._spec.plan import Shape
from ..._spec.planning import Slot
from ..._spec.ranges import fingerprint
from ..base import present
from ..cpu import CPU
from ..cpu.kernels import HostArrays
from .arrays import DaskArray, LazyArrays, empty
from .tiling import Region, Spans, chunk_spans

_Entry = TypeVar("_Entry")
_Input = TypeVar("_Input")
_Output = TypeVar("_Output")
_Value = TypeVar("_Value", covariant=True)
_Name = TypeVar("_Name", contravariant=True)


class _Named(Protocol[_Name]):
    """What a task returns if it makes blocks of several arrays: a ByRole or a dictionary."""

    def __getitem__(self, name: _Name, /) -> HostArray | None: ...


class Declared(NamedTuple):
    """The type and the chunks of a lazy result."""

    dtype: DType
    spans: Spans


class _Piece(NamedTuple):
    """A part of one chunk along one axis."""

    chunk: int
    cells: range  # within the chunk


class _Chunk(NamedTuple):
    """What an operand declares about one of its chunks. Dask does not check it."""

    array_name: str
    position: Shape
    shape: Shape
    dtype: DType
    may_be_masked: bool

    def checked(self, chunk: object) -> HostArray:
        """Give the computed chunk as a NumPy array, or raise if it is not as declared."""
        name = f"chunk {self.position} of the Dask array {self.array_name!r}"
        array: HostArray
        if self.may_be_masked:
            cells, mask = cells_and_mask(name, chunk)
            array = np.ma.MaskedArray(cells, False if mask is None else mask)
        else:
            array = CPU.view(name, chunk)
        if array.shape != self.shape:
            raise ValueError(f"{name} has shape {array.shape}, but is declared as {self.shape}")
        if array.dtype != self.dtype and array.dtype.name != self.dtype.name:  # any byte order
            raise ValueError(f"{name} has dtype {array.dtype}, but is declared as {self.dtype}")
        return array


@dataclass(frozen=True, slots=True)
class Node(Generic[_Value]):
    """A value that the graph will compute, and that later tasks can take as an input."""

    key: Key
    chunk: _Chunk | None = None  # if it is an operand's chunk, which each reader must check


Blocks = dict[Shape, Node[HostArray]]  # by their index in the grid of blocks


class Graph:
    """Collects the tasks of one call, and turns them into Dask arrays.

    Dask takes tasks with the same name to be the same. The names here are a hash of the operands'
    names and Ranges, and of the repr of `identity`, which must hold all else that matters.
    """

    def __init__(self, label: str, operands: LazyArrays, *identity: object) -> None:
        self._operands = [array for _, array in operands.items()]
        names = [(slot, array.name) for slot, array in operands.items()]
        self._token = tokenize(repr((names, [*map(fingerprint, operands.ranges)], identity)))
        self._label = label
        self._tasks: dict[Key, object] = {}

    def add(
        self,
        step: str,
        index: Shape,
        function: Callable[[list[_Input]], _Output],
        inputs: Sequence[Node[_Input]],
    ) -> Node[_Output]:
        """Add a task that calls `function` with the list of the inputs' values.

        Constants belong in `function`, where Dask cannot mistake them for keys or tasks.
        """
        key = cast(Key, (self._name(step), *index))
        task = partial(_call_with_checked, function, [node.chunk for node in inputs])
        self._tasks[key] = (task, *(node.key for node in inputs))
        return Node(key)

    def add_by_role(
        self,
        step: str,
        index: Shape,
        function: Callable[[HostArrays], _Output],
        inputs: ByRole[Node[HostArray]],
    ) -> Node[_Output]:
        """Add a task that calls `function` with a block in the role of each input."""
        nodes = dict(inputs.items())
        vacant: HostArrays = inputs.map(lambda _: None)
        task = partial(_call_by_role, function, vacant, list(nodes))
        return self.add(step, index, task, list(nodes.values()))

    def add_each(
        self,
        step: str,
        function: Callable[[tuple[_Entry, ...], HostArrays], _Output],
        per_axis: Iterable[Sequence[_Entry]],
        inputs: ByRole[Blocks],
    ) -> dict[Shape, Node[_Output]]:
        """Add a task for each block. It gets the block's entry from each axis, and its inputs."""
        return {
            index: self.add_by_role(
                step, index, partial(function, entries), inputs.map(itemgetter(index))
            )
            for index, entries in grid(per_axis)
        }

    def gather(
        self, operands: LazyArrays, spans_of: Callable[[str], Spans], may_be_masked: bool = False
    ) -> ByRole[Blocks]:
        """Divide each operand into the blocks that `spans_of` gives for its role.

        The blocks may overlap. It adds tasks only for those that are not exactly one chunk.
        """
        gathered: dict[Slot, Blocks] = {}
        for (role, number), array in operands.items():
            step = role if number is None else f"{role}{number}"
            pieces = map(_pieces, array.chunks, spans_of(role))
            gathered[role, number] = {
                index: self._block(step, index, array, parts, may_be_masked)
                for index, parts in grid(pieces)
            }
        return in_slots(operands, gathered).with_ranges(())  # a tile has its own part of those

    def results(
        self, nodes: Mapping[Shape, Node[HostArrays]], spans: Spans, types: ByRole[DType]
    ) -> LazyArrays:
        """Give an array for each role in `types`, whose chunks the `nodes` have in that role."""
        declared = {slot: Declared(dtype, spans) for slot, dtype in types.items()}
        return in_slots(types, self.arrays(nodes, declared))

    def arrays(
        self, nodes: Mapping[Shape, Node[_Named[_Entry]]], declared: Mapping[_Entry, Declared]
    ) -> dict[_Entry, DaskArray]:
        """Give an array for each declared name, whose chunks the `nodes` have under that name."""
        tasks_name = self._name("tasks")
        layers: dict[str, Mapping[Key, object]] = {}
        dependencies: dict[str, set[str]] = {}
        # Results share one graph, and operands may: a copy for each would take quadratic time.
        for given in {id(array.dask): array.dask for array in self._operands}.values():
            layers.update(given.layers)
            dependencies.update(given.dependencies)
        layers[tasks_name] = self._tasks
        dependencies[tasks_name] = {name for a in self._operands for name in a.__dask_layers__()}
        names = {entry: self._name(f"result{number}") for number, entry in enumerate(declared)}
        for entry, name in names.items():
            pick = itemgetter(entry)
            layers[name] = {(name, *index): (pick, node.key) for index, node in nodes.items()}
            dependencies[name] = {tasks_name}
        graph = HighLevelGraph(layers, dependencies)
        arrays = {}
        for entry, (dtype, spans) in declared.items():
            chunks = tuple(tuple(map(len, along)) for along in spans)
            meta = np.empty((0,) * len(chunks), dtype)
            arrays[entry] = cast(DaskArray, da.Array(graph, names[entry], chunks, meta=meta))
        return arrays

    def _name(self, step: str) -> str:
        return f"{self._label}-{step}-{self._token}"

    def _block(
        self,
        step: str,
        index: Shape,
        array: DaskArray,
        parts: Sequence[list[_Piece]],
        may_be_masked: bool,
    ) -> Node[HostArray]:
        """Make one block of `array` from the pieces that it has along each axis."""
        nodes = []
        for place, pieces in grid(parts):
            position = tuple(piece.chunk for piece in pieces)
            shape = tuple(sizes[n] for sizes, n in zip(array.chunks, position, strict=True))
            chunk = _Chunk(array.name, position, shape, array.dtype, may_be_masked)
            node: Node[HostArray] = Node((array.name, *position), chunk)
            if shape != tuple(len(piece.cells) for piece in pieces):
                # The cut is a task of its own, so that only the halo travels between workers.
                slices = tuple(slice(piece.cells.start, piece.cells.stop) for piece in pieces)
                node = self.add(f"{step}-cut", index + place, partial(_cut, slices), [node])
            nodes.append(node)
        if len(nodes) == 1:
            return nodes[0]
        return self.add(f"{step}-join", index, partial(_join, tuple(map(len, parts))), nodes)


def blockwise(
    label: str,
    function: Callable[[Region, HostArrays], HostArrays],
    operands: LazyArrays,
    types: ByRole[DType],
    *identity: object,
    may_be_masked: bool = False,
) -> LazyArrays:
    """Apply `function` to corresponding blocks of operands of one shape.

    The blocks, and the chunks of the results, are the chunks of the operand that has most.
    """
    guide = present(operands[most_chunked(operands)])
    if guide.size == 0:
        return types.map(partial(empty, guide.shape))
    graph, spans = Graph(label, operands, types, *identity), chunk_spans(guide.chunks)
    blocks = graph.gather(operands, lambda _: spans, may_be_masked)
    return graph.results(graph.add_each("block", function, spans, blocks), spans, types)


def most_chunked(operands: LazyArrays) -> Slot:
    """The slot of the first operand that has the most chunks."""
    counts = {slot: array.npartitions for slot, array in operands.items()}
    return max(counts, key=counts.__getitem__)


def grid(per_axis: Iterable[Sequence[_Entry]]) -> Iterator[tuple[Shape, tuple[_Entry, ...]]]:
    """Give the index of every block, with its entry from each axis."""
    for numbered in product(*map(enumerate, per_axis)):
        yield tuple(n for n, _ in numbered), tuple(entry for _, entry in numbered)


def in_slots(like: ByRole[object], entries: Mapping[Slot, _Entry]) -> ByRole[_Entry]:
    """A ByRole of just these entries, with as many terms and gradients as `like` has."""
    vacant: ByRole[_Entry] = like.map(lambda _: None)
    return vacant.updated(entries)


def _bytes_in(arrays: HostArrays) -> int:
    """Tell a cluster's workers how much memory a task's result holds, so that they can spill it."""
    return sum(sizeof(array) for _, array in arrays.items())


sizeof.register(ByRole, _bytes_in)


def _call_with_checked(
    function: Callable[[list[_Input]], _Output], chunks: Sequence[_Chunk | None], *values: object
) -> _Output:
    """The callable of every task. Dask gives it the values of the task's input nodes."""
    pairs = zip(chunks, values, strict=True)
    inputs = [value if chunk is None else chunk.checked(value) for chunk, value in pairs]
    return function(cast("list[_Input]", inputs))


def _call_by_role(
    function: Callable[[HostArrays], _Output],
    vacant: HostArrays,
    slots: list[Slot],
    blocks: list[HostArray],
) -> _Output:
    return function(vacant.updated(dict(zip(slots, blocks, strict=True))))


def _pieces(chunks: Sequence[int], spans: Sequence[range]) -> list[list[_Piece]]:
    """For each span along an axis, list the parts of the chunks that make it up."""
    edges = list(accumulate(chunks, initial=0))
    return [
        [
            _Piece(n, range(max(span.start - edges[n], 0), min(span.stop - edges[n], chunks[n])))
            for n in range(bisect_right(edges, span.start) - 1, bisect_left(edges, span.stop))
            if chunks[n]
        ]
        for span in spans
    ]


def _cut(slices: tuple[slice, ...], chunks: list[HostArray]) -> HostArray:
    """Take a part of one chunk. A small part is copied, so that the chunk can be freed."""
    (chunk,) = chunks
    piece = chunk[slices]
    return piece.copy() if 2 * piece.size < chunk.size else piece


def _join(counts: Shape, pieces: list[HostArray]) -> HostArray:
    """Join pieces that come in C order from a grid of the shape `counts`."""
    nested = np.fromiter(pieces, object).reshape(counts)
    return np.block(nested.tolist())
