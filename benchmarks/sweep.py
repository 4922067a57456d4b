"""Look for cliffs: shapes that cost far more per byte than their neighbours, or than in PyTorch.

The grid is too large to time whole. The sweep takes full lines through it, along the width, the
channels, the kernel and the stride, and a seeded sample of the rest.
"""

from __future__ import annotations

import random
import statistics
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import pairwise, product
from typing import Any, Literal, NamedTuple

import numpy as np
import peers
from cliffs import confirmed_worst
from passes import Passes
from results import Result, Row
from suite import Options, require_all_agree
from timing import Call, Effort
from workloads import LAYOUTS, Array, Layout, Shape, Workload, empty, normal

_WIDTHS, _CHANNELS, _KERNELS, _STRIDES = range(4, 301), range(1, 66), range(2, 8), range(1, 4)
_ELEMENTS = 2**18  # in each input, roughly: enough to hide the call, too few to hide behind memory
_SAMPLE = 400
_GLANCE = Effort(rounds=1, turn=0.0004, pause=False)
_SECOND_LOOK = Effort(rounds=5, turn=0.001, pause=False)
# The jump in cost per byte that makes a cliff. The next kernel or stride is itself up to 2.5
# times the work for each byte.
_CLIFFS = {"width": 2, "channels": 2, "kernel": 2.5, "stride": 2.5}
_TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "uint8": 0}


class Series(NamedTuple):
    op: Literal["max", "avg"]
    kind: str
    dtype: str
    layout: Layout

    def __str__(self) -> str:
        return " ".join(self)


class Point(NamedTuple):
    series: Series
    width: int = 28
    channels: int = 16
    kernel: int = 3
    stride: int = 2

    def __str__(self) -> str:
        return f"{self.series} w{self.width} c{self.channels} k{self.kernel} s{self.stride}"

    @property
    def workload(self) -> Workload:
        row = self.channels * self.width
        height = min(self.width, max(16, _ELEMENTS // row))
        shape = (max(1, round(_ELEMENTS / (row * height))), self.channels, height, self.width)
        padding = (self.kernel - 1) // 2
        return Workload(str(self), self.series.op, shape, self.kernel, self.stride, padding)

    def cost(self, milliseconds: float) -> float:
        """Picoseconds for each byte of input and output, and in a step of their gradients."""
        workload = self.workload
        cells = int(np.prod(workload.shape) + np.prod(workload.output_shape))
        passes = 2 if self.series.kind == "step" else 1
        return 1e9 * milliseconds / (passes * cells * np.dtype(self.series.dtype).itemsize)


Line = tuple[str, list[Point]]  # the parameter that varies, and the points

_KINDS = [("forward", dtype) for dtype in _TOLERANCES] + [("step", "float32")]
_OPS: tuple[Literal["max", "avg"], ...] = ("max", "avg")
_SERIES = [Series(op, *kind, layout) for op, kind, layout in product(_OPS, _KINDS, LAYOUTS)]


def run(options: Options) -> Result:
    thinning = 41 if options.smoke else 1

    def chosen(points: list[Point]) -> list[Point]:
        return [point for point in points[::thinning] if options.wants(str(point))]

    lines = [(parameter, chosen(line)) for parameter, line in _lines()]
    points = dict.fromkeys([*(point for _, line in lines for point in line), *chosen(_sample())])
    times = {point: options.race(_checked(point, options.peers), _GLANCE) for point in points}

    result = Result()
    _list_cliffs(result, options, lines, times)
    if options.peers:
        _list_closest(result, options, times)
    _summarise(result, times)
    if options.rows:
        table = result.table("sweep-points", "Each chosen shape, in ps per byte.")
        table.rows = {str(point): _costs(point, row) for point, row in times.items()}
    return result


def _lines() -> Iterator[Line]:
    for series in _SERIES:
        yield "width", [Point(series, width=width) for width in _WIDTHS]
        yield "channels", [Point(series, channels=channels) for channels in _CHANNELS]
        for stride in _STRIDES:
            yield "kernel", [Point(series, kernel=kernel, stride=stride) for kernel in _KERNELS]
        for kernel in _KERNELS:
            yield "stride", [Point(series, kernel=kernel, stride=stride) for stride in _STRIDES]


def _sample() -> list[Point]:
    choose = random.Random(0).choice
    ranges = (_WIDTHS, _CHANNELS, _KERNELS, _STRIDES)
    return [Point(choose(_SERIES), *map(choose, ranges)) for _ in range(_SAMPLE)]


@cache
def _values(dtype: str) -> Array:
    values = normal((8 * _ELEMENTS,))
    return (np.clip(128 + 40 * values, 0, 255) if dtype == "uint8" else values).astype(dtype)


def _filled(shape: Shape, series: Series) -> Array:
    # One channel is the same bytes in both layouts, and PyTorch does better to take it as NCHW.
    array = empty(shape, series.layout if shape[1] > 1 else "NCHW", series.dtype)
    array.ravel("K")[:] = _values(series.dtype)[: array.size]
    return array


def _contenders(point: Point, with_peers: bool) -> dict[str, Call]:
    workload = point.workload
    x = _filled(workload.shape, point.series)
    if point.series.kind == "step":
        dy = _filled(workload.output_shape, point.series)
        ours, theirs = Passes(workload, x).step(dy), partial(peers.torch_step, workload, x, dy)
    else:
        ours, theirs = Passes(workload, x).forward(), partial(_torch_forward, workload, x)
    return {"pypool": ours, "PyTorch": theirs()} if with_peers else {"pypool": ours}


def _torch_forward(workload: Workload, x: Array) -> Call:
    if x.dtype != np.uint8 or (workload.op == "max" and x.flags.c_contiguous):
        return peers.torch_forward(workload, x)
    # PyTorch averages no bytes, and in channels-last takes the maximum of tiny planes only.
    pool, tensor = peers.torch_function(workload), peers.load_torch().from_numpy(x)
    rounding = 0.5 if workload.op == "avg" else 0

    def through_float32() -> Any:
        y = pool(tensor.float())
        return (y.add_(rounding) if rounding else y).byte()

    return through_float32


def _checked(point: Point, with_peers: bool) -> dict[str, Call]:
    contenders = _contenders(point, with_peers)
    require_all_agree(str(point), contenders, _TOLERANCES[point.series.dtype])
    return contenders


def _costs(point: Point, times: Row) -> Row:
    return {name: point.cost(milliseconds) for name, milliseconds in times.items()}


def _list_cliffs(
    result: Result, options: Options, lines: Sequence[Line], times: Mapping[Point, Row]
) -> None:
    pairs = {pair: parameter for parameter, line in lines for pair in pairwise(line)}
    costs = {pair: {point: point.cost(times[point]["pypool"]) for point in pair} for pair in pairs}

    def height(pair: tuple[Point, Point]) -> float:
        return max(costs[pair].values()) / min(costs[pair].values())

    def look_again(pair: tuple[Point, Point]) -> float:
        calls = {str(point): _contenders(point, False)["pypool"] for point in pair}
        retimed = options.race(calls, _SECOND_LOOK)
        costs[pair] = {point: point.cost(retimed[str(point)]) for point in pair}
        return height(pair)

    table = result.table("sweep-cliffs", "The largest jumps between neighbours, in ps per byte.")
    for parameter, bound in _CLIFFS.items():
        heights = {pair: height(pair) for pair in pairs if pairs[pair] == parameter}
        worst = {}
        for pair in confirmed_worst(5, heights, look_again):
            cheap, dear = sorted(pair, key=costs[pair].__getitem__)
            name = f"{dear}, beside {parameter[0]}{getattr(cheap, parameter)}"
            worst[name] = height(pair)
            cost = costs[pair]
            table.rows[name] = {"cost": cost[dear], "neighbour": cost[cheap], "ratio": worst[name]}
        what = f"Sweep along the {parameter}: cost per byte over a neighbour's"
        result.each_at_most(what, worst, bound)


def _list_closest(result: Result, options: Options, times: dict[Point, Row]) -> None:
    def share(point: Point) -> float:
        return times[point]["pypool"] / times[point]["PyTorch"]

    def look_again(point: Point) -> float:
        times[point] = options.race(_contenders(point, True), _SECOND_LOOK)
        return share(point)

    table = result.table("sweep-closest", "Where pypool does worst beside PyTorch, in ps per byte.")
    for point in confirmed_worst(12, {point: share(point) for point in times}, look_again):
        table.rows[str(point)] = _costs(point, times[point]) | {"speed-up": 1 / share(point)}
    result.each_at_least("Sweep: speed over PyTorch's", table.ratios("PyTorch", "pypool"), 1)


def _summarise(result: Result, times: Mapping[Point, Row]) -> None:
    table = result.table("sweep", f"The sweep's {len(times)} shapes. Costs are in ps per byte.")
    for series in _SERIES:
        rows = [_costs(point, row) for point, row in times.items() if point.series == series]
        if not rows:
            continue
        summary = {"median cost": statistics.median(row["pypool"] for row in rows)}
        if speeds := [row["PyTorch"] / row["pypool"] for row in rows if "PyTorch" in row]:
            summary["median speed over PyTorch's"] = statistics.median(speeds)
            summary["% behind PyTorch"] = 100 * statistics.mean(speed < 1 for speed in speeds)
        table.rows[str(series)] = summary
