"""Append launches of each kind of kernel to a program."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...._core import is_whole_axis
from ...._spec.dtypes import DType
from ...._spec.operations import Options
from ...._spec.plan import Axis, Geometry
from ..launch.arguments import NO_STAGE, StageArguments, divisors, integers, plan_members
from ..launch.program import FIRST_SCRATCH, NULL, Program, Scratch, Step
from ..runtime.source import BLOCK, cell_type, source
from .buffering import Buffering, reach
from .passes import passes_for
from .scatter import OWNERS, Scatter
from .strips import Strips
from .tiling import BackwardTile, ForwardTile
from .windows import ABSENT, can_be_constant, is_clipped, is_small, overlap, simplified

# A cell under more windows than this adds its gradient in float64, as on the CPU.
_MOST_FLOAT32_TERMS = 256

_BUFFERED_BLOCKS = 4  # on a multiprocessor, so that some load while others compute

Slots = tuple[int, int]  # of Job's scratch_in and scratch_out


class Operand(NamedTuple):
    slot: int = NULL
    dtype: DType | None = None


class Operands(NamedTuple):
    """What a launch sees as Job's first pointers."""

    source: Operand = Operand()
    target: Operand = Operand()
    mask: Operand = Operand()
    x: Operand = Operand()
    y: Operand = Operand()
    where: Operand = Operand()
    gaps: Operand = Operand()


class Template(NamedTuple):
    """A C++ template in a file of ``cuda/ops/``."""

    file: str
    name: str


class _Call(NamedTuple):
    """`function<Spec, arguments...>(job)`, and the files that it needs."""

    files: list[str]
    function: str
    job: str
    arguments: list[str]
    blocks: int = 1  # that must fit a multiprocessor


class Builder:
    def __init__(
        self, geometry: Geometry, options: Options, bits: int, stage: StageArguments = NO_STAGE
    ) -> None:
        self.geometry, self.options, self.bits = simplified(geometry), options, bits
        self.overlap = math.prod(map(overlap, geometry.windows))  # as given, like the CPU's
        self.cells = self._size(axis.length for axis in geometry.windows)
        self.outputs = self._size(axis.outputs for axis in geometry.windows)
        self._stage = stage
        self._steps: list[Step] = []
        self._scratch: list[Scratch] = []
        self._fault: int | None = None

    def with_options(self, options: Options) -> Builder:
        """It appends to the same program."""
        other = copy.copy(self)
        other.options = options
        return other

    def finished(self) -> Program:
        return Program(tuple(self._steps), tuple(self._scratch))

    def scratch(self, size: int, zeroed: bool = False) -> int:
        self._scratch.append(Scratch(size, zeroed))
        return FIRST_SCRATCH + len(self._scratch) - 1

    def fault_word(self) -> int:
        """The slot for a launch to report bad input in, as its scratch_out or its y."""
        self._fault = self.scratch(8, zeroed=True)
        return self._fault

    def each_item(
        self, kernel: Template, operands: Operands, items: int, scratch: Slots, **constants: int
    ) -> None:
        """A kernel that needs no loop over windows, with a thread for each item."""
        call = _Call([f"ops/{kernel.file}"], kernel.name, "Job", [])
        self._add(call, operands, scratch, items, constants)

    def per_window(self, operation: Template, operands: Operands) -> None:
        call, scratch = _loop("per_window", "Job", operation), (NULL, self.fault_word())
        self._add(call, operands, scratch, self.outputs, {"large": not is_small(self.geometry)})

    def each_window(
        self,
        loop: Template,
        operation: Template,
        operands: Operands,
        items: int,
        scratch: Slots = (NULL, NULL),
        members: bytes = b"",
        **constants: int,
    ) -> None:
        """`loop` names a loop over whole windows, and its job. A small window is compiled in."""
        call, small = _loop(*loop, operation), is_small(self.geometry)
        self._add(call, operands, scratch, items, {"large": not small, **constants}, members, small)

    def direct(self, reducer: Template, operands: Operands, tile: ForwardTile | None) -> None:
        """Without a `tile`, the window is not compiled in."""
        lanes, run, _ = chosen = tile or ForwardTile()
        depth, height, width = (axis.outputs for axis in self.geometry.windows)
        items, members = self._tiles(depth, height, width // run, self.geometry.inner // lanes)
        call, constants = _loop("direct", "TiledJob", reducer), {**chosen._asdict(), "large": False}
        self._add(call, operands, (NULL, NULL), items, constants, members, bool(tile))

    def gather(
        self, template: Template, operands: Operands, tile: BackwardTile | None, bounds: int = NULL
    ) -> None:
        """The template is a contribution."""
        windows = self.geometry.windows
        chosen = tile or BackwardTile(1, 1, *(int(axis == ABSENT) for axis in windows))
        sizes = zip(windows, chosen[2:], strict=True)
        counts = [-(-axis.length // (size or 1)) for axis, size in sizes]
        items, members = self._tiles(*counts, self.geometry.inner // chosen.lanes)
        constants = {**chosen._asdict(), "bounded": bounds != NULL}
        total = "double" if self.overlap > _MOST_FLOAT32_TERMS else None
        call = _loop("gather", "TiledJob", template, total)
        self._add(call, operands, (bounds, NULL), items, constants, members, bool(tile))

    def whole_planes(self, contribution: Template, operands: Operands, vector: int) -> None:
        call, items = (
            _loop("whole_planes", "WholePlanesJob", contribution),
            -(-self.cells // vector),
        )
        self._add(call, operands, (NULL, NULL), items, {"vector": vector}, integers(self.outputs))

    def strips(self, operation: Template, operands: Operands, strips: Strips) -> None:
        backward, rows, columns, lanes, *_, buffering = strips
        items, members = self._plane_tiles(rows, columns, lanes, backward, buffering)
        constants = {name: getattr(strips, name) for name in strips._fields[:-1]}
        constants |= {"buffered": bool(buffering), "given_divisor": self.options.divisor != 0}
        call = _loop("strips", "BandsJob", operation)
        if buffering:
            call = call._replace(function="buffered_strips", blocks=_BUFFERED_BLOCKS)
            constants |= buffering.capacities._asdict()
        self._add(call, operands, (NULL, NULL), items, constants, members, True)

    def scatter(self, operands: Operands, scatter: Scatter) -> None:
        rows, columns, buffering = scatter
        items, members = self._plane_tiles(rows, columns, 1, True, buffering)
        if not buffering:
            items = -(-items // OWNERS) * BLOCK
        function = "buffered_scatter" if buffering else "scatter"
        call = _Call(["loops/scatter.cuh"], function, "ScatterJob", [], _BUFFERED_BLOCKS)
        members += integers(rows, columns)
        constants = {**scatter.constants(), "inner": self.geometry.inner}
        self._add(call, operands, (NULL, NULL), items, constants, members, True)

    def passes(
        self,
        template: Template,
        state_bytes: int,
        operands: Operands,
        backward: bool = False,
        direction: str = "Forward",
        widest: int = 1,
    ) -> None:
        """The template is a reducer, or going backward a Direction (cuda/loops/passes.cuh)."""
        steps, written = list(passes_for(self.geometry, self.bits, backward, widest)), NULL
        for number, step in enumerate(steps):
            last = number == len(steps) - 1
            read, written = written, NULL
            if step.phase or not last:
                written = self.scratch(step.results * state_bytes)
            call = _loop(step.loop, step.job, template, step.phase)
            if not backward:
                call.arguments[0] = f"{direction}<Spec, {call.arguments[0]}>"
            constants = {"large": True, "state_bytes": state_bytes, "teams": step.teams}
            constants |= {"first_pass": number == 0, "last_pass": last}
            constants |= {"vector": step.vector, "lanes": step.lanes}
            self._add(call, operands, (read, written), step.items, constants, step.members)

    def _tiles(self, *counts: int) -> tuple[int, bytes]:
        """The number of items, and the members of TiledJob."""
        return self.geometry.outer * math.prod(counts), divisors(self.bits, *counts)

    def _plane_tiles(
        self, rows: int, columns: int, lanes: int, backward: bool, buffering: Buffering | None
    ) -> tuple[int, bytes]:
        """The number of items, and the members of BandsJob."""
        _, height, width = self.geometry.windows
        down, across = reach(height, rows, backward).tiles, reach(width, columns, backward).tiles
        items, members = self._tiles(1, down, across, self.geometry.inner // lanes)
        bands, per_block = self.geometry.outer * down, buffering.bands_per_block if buffering else 0
        if buffering:
            items = -(-bands // per_block) * BLOCK
        return items, members + integers(bands, per_block)

    def _add(
        self,
        call: _Call,
        operands: Operands,
        scratch: Slots,
        items: int,
        constants: Mapping[str, int],
        members: bytes = b"",
        constant_window: bool = False,
    ) -> None:
        types = {"Index": f"int{self.bits}"}
        for name, operand in operands._asdict().items():
            types[name.title()] = cell_type(operand.dtype)
        for name, axis in zip(("Depth", "Height", "Width"), self.geometry.windows, strict=True):
            types[name] = _axis_type(axis, constant_window)
        constants = {
            "has_inner": self.geometry.inner > 1,
            "compact_mask": self.options.compact_mask and operands.mask.slot != NULL,
            "minimum": self.options.minimum,
            "omit_nan": self.options.omit_nan,
            **self._stage.constants,
            **constants,
        }
        reports = self._fault in (scratch[1], operands.y.slot) and constants.get("last_pass", True)
        self._steps.append(
            Step(
                source(*call[:3], types, constants, call.arguments, call.blocks),
                items,
                operator.itemgetter(*(operand.slot for operand in operands), *scratch),
                plan_members(self.bits, self.geometry, self.options, self._stage, items) + members,
                self._fault if reports else None,
            )
        )

    def _size(self, lengths: Iterable[int]) -> int:
        return self.geometry.outer * math.prod(lengths) * self.geometry.inner


def _loop(name: str, job: str, template: Template, argument: str | None = None) -> _Call:
    arguments = [f"{template.name}<Spec>", *([argument] if argument else [])]
    return _Call([f"loops/{name}.cuh", f"ops/{template.file}"], name, job, arguments)


def _axis_type(axis: Axis, constant_window: bool) -> str:
    if axis == ABSENT:
        return "AbsentAxis<Index>"
    if is_whole_axis(axis):
        return "WholeAxis<Index>"
    if constant_window and can_be_constant(axis):
        numbers = (axis.kernel, axis.stride, axis.dilation, axis.before, is_clipped(axis))
        return "Axis<Index, {:d}, {:d}, {:d}, {:d}, {:d}>".format(*numbers)
    return "Axis<Index>"
