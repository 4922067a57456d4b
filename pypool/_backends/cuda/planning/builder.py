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
from ..launch.operands import FIRST_SCRATCH, NULL, Operand, Operands
from ..launch.program import Scratch, Step, WindowProgram
from ..runtime.launcher import FAULT_WORD
from ..runtime.source import BLOCK, cell_type, source
from .buffering import Buffering, reach
from .passes import passes_for
from .ranked import RankedTiles
from .scatter import OWNERS, Scatter
from .separable import Patches
from .stripes import Stripes
from .strips import Strips
from .tiling import BackwardTile, ForwardTile
from .windows import ABSENT, can_be_constant, is_clipped, is_small, overlap, simplified

# A cell under more windows than this adds its gradient in float64, as on the CPU.
_MOST_FLOAT32_TERMS = 256

_BUFFERED_BLOCKS = 4  # on a multiprocessor, so that some load while others compute

_TABLE_WORDS = 256  # of a TableJob, in cuda/ops/taps.cu


class Template(NamedTuple):
    """A C++ template in a file of ``cuda/ops/``."""

    file: str
    name: str


class Loop(NamedTuple):
    """A function template in the file of ``cuda/loops/`` that has its name."""

    name: str
    struct: str  # the C++ type of its argument


class Work(NamedTuple):
    """How much a launch has to do."""

    items: int  # the number of threads that it has work for
    members: bytes = b""  # those that the loop's own struct adds to Job


class _Call(NamedTuple):
    """The call `function<Spec, arguments...>(job)`, and the files that it needs."""

    files: list[str]
    function: str
    struct: str  # the C++ type of its argument
    arguments: list[str]
    blocks: int = 1  # that must fit a multiprocessor


class Builder:
    """Collects the launches and the scratch memory of one program.

    The methods that take `operands` and give nothing append launches, mostly of the loop in
    ``cuda/loops/`` that has their name. The kernels' indices have so many `bits`.
    """

    def __init__(
        self, geometry: Geometry, options: Options, bits: int, stage: StageArguments = NO_STAGE
    ) -> None:
        self.geometry, self.options, self.bits = simplified(geometry), options, bits
        # The most windows over one cell. Like the CPU's, it comes from the geometry as given.
        self.overlap = math.prod(map(overlap, geometry.windows))
        self.cells = self._size(axis.length for axis in geometry.windows)
        self.outputs = self._size(axis.outputs for axis in geometry.windows)
        self.has_plain_sums = bool(stage.constants.get("plain_sums"))
        self._stage = stage
        self._steps: list[Step] = []
        self._scratch: list[Scratch] = []

    def with_options(self, options: Options) -> Builder:
        """Give a builder that appends to the same program, but with other options."""
        other = copy.copy(self)
        other.options = options
        return other

    def for_job(self, geometry: Geometry, options: Options) -> Builder:
        """Give a builder that appends to the same program, but for another job with no stage."""
        other = Builder(geometry, options, self.bits)
        other._steps, other._scratch = self._steps, self._scratch
        return other

    def finished(self) -> WindowProgram:
        return WindowProgram(tuple(self._steps), tuple(self._scratch))

    def scratch(self, size: int, zeroed: bool = False) -> int:
        """Reserve `size` bytes for each run of the program, and give their slot."""
        self._scratch.append(Scratch(size, zeroed))
        return FIRST_SCRATCH + len(self._scratch) - 1

    def scratch_array(self, cells: int, dtype: DType) -> Operand:
        return Operand(self.scratch(cells * dtype.itemsize), dtype)

    def with_fault_word(self, operands: Operands) -> Operands:
        """Give `operands` a word to report bad input in. The host waits for it after the launch."""
        if operands.fault != NULL:
            return operands
        return operands._replace(fault=self.scratch(FAULT_WORD.size, zeroed=True))

    def each_item(self, kernel: Template, operands: Operands, items: int, **constants: int) -> None:
        """Append a kernel that needs no loop over windows, with a thread for each item."""
        call = _Call([f"ops/{kernel.file}"], kernel.name, "Job", [])
        self._add(call, operands, Work(items), constants)

    def table_of_taps(self, content: bytes) -> int:
        """Append the launches that write a table to scratch memory, and give its slot."""
        size = 8 * _TABLE_WORDS
        operands = Operands(taps=self.scratch(-(-len(content) // size) * size))
        call = _Call(["ops/taps.cu"], "store_taps", "TableJob", [])
        for first in range(0, len(content), size):
            members = integers(first // 8) + content[first : first + size].ljust(size, b"\0")
            self._add(call, operands, Work(_TABLE_WORDS, members), {})
        return operands.taps

    def every_tap(self, reducer: Template, operands: Operands) -> None:
        """Append the loop in which a thread visits all taps of a window, whatever its size."""
        call = _loop(Loop("loading", "Job"), reducer)
        self._add(call, operands, Work(self.outputs), {"large": True})

    def per_window(self, operation: Template, operands: Operands) -> None:
        call = _loop(Loop("per_window", "Job"), operation)
        self._add(call, operands, Work(self.outputs), {"large": not is_small(self.geometry)})

    def each_window(
        self, loop: Loop, operation: Template, operands: Operands, work: Work, **constants: int
    ) -> None:
        """Append a loop that visits whole windows. A small window is compiled in."""
        call, small = _loop(loop, operation), is_small(self.geometry)
        self._add(call, operands, work, {"large": not small, **constants}, constant_window=small)

    def direct(self, reducer: Template, operands: Operands, tile: ForwardTile | None) -> None:
        """Without a `tile`, a thread takes one window, which is not compiled in."""
        constant_window, tile = tile is not None, tile or ForwardTile()
        depth, height, width = (axis.outputs for axis in self.geometry.windows)
        work = self._tiles(depth, height, width // tile.run, self.geometry.inner // tile.lanes)
        call = _loop(Loop("direct", "TiledJob"), reducer)
        self._add(call, operands, work, {**tile._asdict(), "large": False}, constant_window)

    def gather(self, contribution: Template, operands: Operands, tile: BackwardTile | None) -> None:
        """Without a `tile`, a thread takes one cell, and the window is not compiled in."""
        windows, constant_window = self.geometry.windows, tile is not None
        if tile is None:
            depth, height, width = (1 if axis == ABSENT else 0 for axis in windows)
            tile = BackwardTile(tile_depth=depth, tile_height=height, tile_width=width)
        sizes = zip(windows, (tile.tile_depth, tile.tile_height, tile.tile_width), strict=True)
        counts = [-(-axis.length // (size or 1)) for axis, size in sizes]
        counts.append(self.geometry.inner // tile.lanes)
        items = -(-self.geometry.outer // tile.planes) * math.prod(counts)
        work = Work(items, divisors(self.bits, *counts) + integers(self.geometry.outer))
        constants = {**tile._asdict(), "bounded": operands.bounds != NULL}
        total = "double" if self.overlap > _MOST_FLOAT32_TERMS else None
        call = _loop(Loop("gather", "GatherJob"), contribution, total)
        self._add(call, operands, work, constants, constant_window)

    def whole_planes(self, contribution: Template, operands: Operands, vector: int) -> None:
        """A thread stores `vector` cells."""
        call = _loop(Loop("whole_planes", "WholePlanesJob"), contribution)
        work = Work(-(-self.cells // vector), integers(self.outputs))
        self._add(call, operands, work, {"vector": vector})

    def strips(self, operation: Template, operands: Operands, strips: Strips) -> None:
        work = self._plane_tiles(
            strips.rows, strips.columns, strips.lanes, strips.backward, strips.buffering
        )
        call = _loop(Loop("strips", "BandsJob"), operation)
        if strips.buffering:
            call = call._replace(function="buffered_strips", blocks=_BUFFERED_BLOCKS)
        self._add(call, operands, work, strips.constants(), constant_window=True)

    def scatter(self, operands: Operands, scatter: Scatter) -> None:
        tiles = self._plane_tiles(scatter.rows, scatter.columns, 1, True, scatter.buffering)
        if scatter.buffering:
            function, items = "buffered_scatter", tiles.items
        else:
            function, items = "scatter", -(-tiles.items // OWNERS) * BLOCK
        call = _Call(["loops/scatter.cuh"], function, "ScatterJob", [], _BUFFERED_BLOCKS)
        work = Work(items, tiles.members + integers(scatter.rows, scatter.columns))
        constants = {**scatter.constants(), "inner": self.geometry.inner}
        self._add(call, operands, work, constants, constant_window=True)

    def separable(
        self,
        reducer: Template,
        operands: Operands,
        patches: Patches,
        wrapper: str | None,
        **constants: int,
    ) -> None:
        """The C++ template named `wrapper` gives a plain reducer the `output` that it lacks."""
        call = _loop(Loop("separable", "SeparableJob"), reducer, wrapper=wrapper)
        call = call._replace(blocks=_BUFFERED_BLOCKS)
        work = Work(patches.blocks * BLOCK, patches.members(self.bits))
        constants |= {**patches.constants(), "large": True}
        self._add(call, operands, work, constants, constant_window=True)

    def stripes(
        self, reducer: Template, operands: Operands, first: int, stripes: Stripes, **constants: int
    ) -> None:
        """The table of taps has the stripes from its word `first` on."""
        depth, height, width = (axis.outputs for axis in self.geometry.windows)
        tiles = self._tiles(depth, -(-height // stripes.rows), width, self.geometry.inner)
        call = _loop(Loop("stripes", "StripesJob"), reducer)
        work = Work(tiles.items, tiles.members + integers(first, len(stripes.table)))
        self._add(call, operands, work, {**constants, "rows": stripes.rows, "large": True})

    def ranked(self, operation: Template, operands: Operands, tiles: RankedTiles) -> None:
        blocks = self._tiles(*tiles.counts)
        work = Work(blocks.items * BLOCK, blocks.members + tiles.members(self.bits))
        self.each_window(
            Loop("ranked", "RankedJob"), operation, operands, work, **tiles.constants()
        )

    def passes(
        self,
        template: Template,
        state_bytes: int,
        operands: Operands,
        backward: bool = False,
        direction: str = "Forward",
        widest: int = 1,
    ) -> None:
        """Append a launch for each pass along an axis (cuda/loops/passes.cuh).

        Going forward, `template` is a reducer, which the C++ template named `direction` wraps.
        Going backward it is a Direction itself. The passes hand on states of `state_bytes` each
        through scratch memory, and the first may load `widest` cells at once.
        """
        steps = list(passes_for(self.geometry, self.bits, backward, state_bytes, widest))
        states = NULL
        for number, step in enumerate(steps):
            last = number == len(steps) - 1
            earlier_states, states = states, NULL
            if step.phase or not last:  # van_herk also keeps states of its own there
                states = self.scratch(step.results * state_bytes)
            wrapper = None if backward else direction
            call = _loop(Loop(step.loop, step.struct), template, step.phase, wrapper)
            constants = {"large": True, "in_passes": True, "state_bytes": state_bytes}
            constants |= step.constants
            constants |= {"first_pass": number == 0, "last_pass": last}
            own = operands._replace(earlier_states=earlier_states, states=states)
            if not last:
                own = own._replace(fault=NULL)  # only a finished result can be refused
            self._add(call, own, Work(step.items, step.members), constants)

    def _tiles(self, *counts: int) -> Work:
        """Give the work of a TiledJob with so many tiles along D, H, W and the inner axis."""
        return Work(self.geometry.outer * math.prod(counts), divisors(self.bits, *counts))

    def _plane_tiles(
        self, rows: int, columns: int, lanes: int, backward: bool, buffering: Buffering | None
    ) -> Work:
        """Give the work of a BandsJob whose tiles have so many rows, columns and channels."""
        _, height, width = self.geometry.windows
        down, across = reach(height, rows, backward).tiles, reach(width, columns, backward).tiles
        tiles = self._tiles(1, down, across, self.geometry.inner // lanes)
        items, bands, per_block = tiles.items, self.geometry.outer * down, 0
        if buffering:
            per_block = buffering.bands_per_block
            items = -(-bands // per_block) * BLOCK
        return Work(items, tiles.members + integers(bands, per_block))

    def _add(
        self,
        call: _Call,
        operands: Operands,
        work: Work,
        constants: Mapping[str, int],
        constant_window: bool = False,
    ) -> None:
        """Write a kernel's source, pack its argument but for the pointers, and append the step.

        `constants` go into the kernel's Spec, beside those that every kernel has.
        """
        types = {"Index": f"int{self.bits}"}
        for name, operand in operands.arrays().items():
            types[name.title()] = cell_type(operand.dtype)
        for name, axis in zip(("Depth", "Height", "Width"), self.geometry.windows, strict=True):
            types[name] = _axis_type(axis, constant_window)
        reports_faults = operands.fault != NULL
        constants = {
            "has_inner": self.geometry.inner > 1,
            "compact_mask": self.options.compact_mask and operands.mask.is_present,
            "minimum": self.options.extremum.minimum,
            "omit_nan": self.options.missing.omit_nan,
            "given_divisor": self.options.average.divisor != 0,
            "in_passes": False,
            "reports_faults": reports_faults,
            **self._stage.constants,
            **constants,
        }
        members = plan_members(self.bits, self.geometry, self.options, self._stage, work.items)
        step = Step(
            kernel=source(
                call.files,
                call.function,
                call.struct,
                types,
                constants,
                call.arguments,
                call.blocks,
            ),
            items=work.items,
            pointers=operator.itemgetter(*operands.slots()),
            members=members + work.members,
            fault_slot=operands.fault if reports_faults else None,
        )
        self._steps.append(step)

    def _size(self, lengths: Iterable[int]) -> int:
        return self.geometry.outer * math.prod(lengths) * self.geometry.inner


def _loop(
    loop: Loop, template: Template, argument: str | None = None, wrapper: str | None = None
) -> _Call:
    """Give the call ``loop<Spec, wrapper<Spec, template<Spec>>, argument>``, less what is None."""
    operation = f"{template.name}<Spec>"
    if wrapper:
        operation = f"{wrapper}<Spec, {operation}>"
    arguments = [operation, argument] if argument else [operation]
    return _Call(
        [f"loops/{loop.name}.cuh", f"ops/{template.file}"], loop.name, loop.struct, arguments
    )


def _axis_type(axis: Axis, constant_window: bool) -> str:
    """Name the C++ type of an axis (cuda/core/axis.cuh), with its window compiled in if asked."""
    if axis == ABSENT:
        return "AbsentAxis<Index>"
    if axis.listed:
        return f"ListedAxis<Index, {axis.listed:d}>"
    if is_whole_axis(axis):
        return "WholeAxis<Index>"
    if constant_window and can_be_constant(axis):
        numbers = (axis.kernel, axis.stride, axis.dilation, axis.before, is_clipped(axis))
        return "Axis<Index, {:d}, {:d}, {:d}, {:d}, {:d}>".format(*numbers)
    if axis.adaptive:
        return "AdaptiveAxis<Index>"
    return f"SlidingAxis<Index, {is_clipped(axis):d}>" if axis.dilation == 1 else "Axis<Index>"
