"""Four searches for cases that cost far more per byte than a similar case does.

The sweeps of types, layouts and lengths each list cases, and `_compare` times every case beside its
reference. The sweep of shapes compares each shape with its neighbours and with PyTorch. All four
time every case briefly, and leave it to `_confirmed_worst` to time the worst ones again.
"""

from __future__ import annotations

import heapq
import math
import random
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise, product
from typing import Any, Literal, NamedTuple, TypeVar

import ml_dtypes  # noqa: F401  (teaches NumPy the name bfloat16)
import numpy as np
import peers
from passes import Passes
from results import Result, Row
from suite import Options, require_agreement, require_all_agree
from timing import Call, Effort
from views import VIEWS, View
from workloads import LAYOUTS, Array, Layout, Shape, Workload, cells, empty, normal

import pypool

_BYTES = 6_000_000  # of an input: more than a core's own caches, and more than 2**20 int32 cells
_GLANCE = Effort(rounds=1, turn=0.001, pause=False)
_SECOND_LOOK = Effort(rounds=3, turn=0.003, pause=False)
_WORST_SHOWN, _MOST_SECOND_LOOKS = 10, 30

Key = TypeVar("Key")
_cells = cache(cells)


class Work(NamedTuple):
    """A call into a ready `out`, so that page faults stay out of the comparison."""

    call: Callable[[], Any]
    results: tuple[Array, ...]
    nbytes: int  # of the cells read and written, whatever lies between them

    @classmethod
    def of(cls, function: Callable[..., Any], source: Array, out: Any = None) -> Work:
        out = function(source, out=out)
        results = out if isinstance(out, tuple) else (out,)
        nbytes = sum(array.nbytes for array in (source, *results))
        return cls(partial(function, source, out=out), results, nbytes)


class Case(NamedTuple):
    """A row of a sweep. Its arrays are made only when it is timed."""

    name: str
    cell: tuple[str, str]  # the row and column of the summary, which shows a cell's worst case
    prepare: Callable[[], tuple[Work, Work]]  # the work, and its reference


def _compare(
    result: Result, options: Options, name: str, what: str, reference: str, cases: Iterable[Case]
) -> None:
    """Time each case beside its reference, and add the tables `name` and `name`-worst.

    `what` and `reference` describe the cases and their references in the captions.
    """
    if not (options.wants_table(name) or options.wants_table(f"{name}-worst")):
        return
    chosen = [case for case in cases if options.wants(case.name)]
    costs: dict[Case, Row] = {}

    def ratio(case: Case, effort: Effort) -> float:
        works = dict(zip(("cost", "reference"), case.prepare(), strict=True))
        times = options.race({key: work.call for key, work in works.items()}, effort)
        row = costs[case] = {key: 1e9 * times[key] / work.nbytes for key, work in works.items()}
        row["ratio"] = row["cost"] / row["reference"]
        return row["ratio"]

    ratios = {case: ratio(case, _GLANCE) for case in chosen}
    look_again = partial(ratio, effort=_SECOND_LOOK)
    worst = _confirmed_worst(_WORST_SHOWN, ratios, look_again, _MOST_SECOND_LOOKS)

    caption = (
        f"{what}: cost per byte over {reference}. {len(chosen)} cases; each cell is its worst."
    )
    summary = result.table(name, caption)
    for case in chosen:
        row, column = summary.rows.setdefault(case.cell[0], {}), case.cell[1]
        row[column] = max(row.get(column, 0), ratios[case])
    which = "each chosen case" if options.rows else "the worst cases"
    table = result.table(f"{name}-worst", f"{what}: {which}, in ps per byte.")
    table.rows = {case.name: costs[case] for case in (chosen if options.rows else worst)}


def _confirmed_worst(
    count: int, badness: dict[Key, float], look_again: Callable[[Key], float], most_looks: int = 200
) -> list[Key]:
    """The `count` keys with the highest `badness`, after `look_again` has measured each anew.

    Most outliers among thousands of brief timings are noise. The new figures replace the old ones
    in `badness`, until all of the worst keys have been timed twice or `most_looks` keys have.
    """
    confirmed: set[Key] = set()
    while True:
        worst = heapq.nlargest(count, badness, key=badness.__getitem__)
        doubtful = [key for key in worst if key not in confirmed]
        if not doubtful or len(confirmed) >= most_looks:
            return worst
        badness.update((key, look_again(key)) for key in doubtful)
        confirmed.update(doubtful)


# Element types, and pairs of input and result types. The reference is float32.

_NUMBERS = (
    *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")),
    *("float16", "bfloat16", "float32", "float64"),
)
_TYPES = ("bool", *_NUMBERS)
_TYPE_OPS = ("max", "max-mask", "avg", "sum", "lp")
# The input's shape after its first axis, the kernel (None for a whole plane) and the stride.
_TYPE_WINDOWS: dict[str, tuple[Shape, int | None, int | None]] = {
    "2x2": ((1040,), 2, 2),
    "3x3/1": ((1040,), 3, 1),
    "4x4": ((1040,), 4, 4),
    "15x15/1": ((1040,), 15, 1),
    "global": ((28, 28), None, None),
    "whole": ((1040,), None, None),
}


def run_types(options: Options) -> Result:
    """Rows are named like "max-mask uint16 3x3/1" and "avg int16 to float32 2x2"."""
    nbytes = _BYTES // 32 if options.smoke else _BYTES
    singles = [
        Case(
            f"{op} {dtype} {window}",
            (dtype, op),
            partial(_type_and_reference, op, window, nbytes, dtype),
        )
        for dtype, op, window in product(_TYPES, _TYPE_OPS, _TYPE_WINDOWS)
    ]
    pairs = [
        Case(
            f"avg {dtype} to {to} {window}",
            (dtype, to),
            partial(_type_and_reference, "avg", window, nbytes, dtype, to),
        )
        for dtype, to, window in product(_TYPES, _NUMBERS, _TYPE_WINDOWS)
    ]
    result = Result()
    _compare(result, options, "types", "Element types", "float32's", singles)
    _compare(result, options, "type-pairs", "Averages from type to type", "float32's", pairs)
    return result


def _type_and_reference(
    op: str, window: str, nbytes: int, dtype: str, to: str | None = None
) -> tuple[Work, Work]:
    if (op, window) == ("lp", "15x15/1") and nbytes == _BYTES:
        nbytes //= 16  # it visits all 225 cells of a window, so arithmetic bounds it at any size
    return _type_work(op, window, nbytes, dtype, to), _float32_work(op, window, nbytes)


@cache
def _float32_work(op: str, window: str, nbytes: int) -> Work:
    return _type_work(op, window, nbytes, "float32", None)


def _type_work(op: str, window: str, nbytes: int, dtype: str, to: str | None) -> Work:
    inner, kernel, stride = _TYPE_WINDOWS[window]
    x = _input(inner, nbytes, dtype)
    function: Callable[..., Any] = getattr(pypool, f"{op.removesuffix('-mask')}_pool")
    own: dict[str, Any] = {"return_mask": True} if op == "max-mask" else {"dtype": to} if to else {}
    kernels = (kernel, kernel) if kernel else x.shape[-2:]
    return Work.of(partial(function, kernel=kernels, stride=stride, **own), x)


@cache
def _input(inner: Shape, nbytes: int, dtype: str) -> Array:
    return cells((nbytes // (np.dtype(dtype).itemsize * math.prod(inner)), *inner), dtype)


# Memory layouts. The reference is a dense copy in C order.

_LAYOUT_WINDOWS = {"k2": (2, 2), "k3/1": (3, 1)}  # the kernel and the stride
_LAYOUT_PASSES = (
    *product(("max", "max-mask", "avg"), ("uint8", "uint16", "float32")),
    *product(("max-backward", "avg-backward"), ("float32",)),  # a gradient is floating
)


def run_layouts(options: Options) -> Result:
    """Rows are named like "fortran avg uint16 k2" and "crop max-backward float32 k3/1"."""
    nbytes = _BYTES // 16 if options.smoke else _BYTES
    cases = [
        Case(
            f"{name} {op} {dtype} {window}",
            (name, op),
            partial(_layout_and_reference, name, op, dtype, window, nbytes),
        )
        for name, (op, dtype), window in product(VIEWS, _LAYOUT_PASSES, _LAYOUT_WINDOWS)
    ]
    result = Result()
    _compare(result, options, "layouts", "Layouts", "that of a dense copy", cases)
    return result


def _layout_and_reference(
    name: str, op: str, dtype: str, window: str, nbytes: int
) -> tuple[Work, Work]:
    view = VIEWS[name]
    x = _cells(view.dense_shape(nbytes // np.dtype(dtype).itemsize), dtype)
    dense = Work.of(*_layout_pass(View(np.asarray, view.inner, view.dense_axes), op, window, x))
    outs = [view.arrange_out(np.zeros_like(y)) for y in dense.results if view.arrange_out]
    work = Work.of(
        *_layout_pass(view, op, window, x), outs[0] if len(outs) == 1 else tuple(outs) or None
    )
    for actual, expected in zip(work.results, dense.results, strict=True):
        expected = view.arrange(expected) if view.own_axes else expected
        require_agreement(f"{name} {op} {dtype} {window} against a dense copy", actual, expected)
    return work, dense


def _layout_pass(view: View, op: str, window: str, x: Array) -> tuple[Callable[..., Any], Array]:
    """The function to time and its argument. Going backward, both x and dy are such views."""
    side, stride = _LAYOUT_WINDOWS[window]
    x = view.arrange(x)
    own: dict[str, Any] = {"kernel": view.kernel(side), "stride": stride, "axes": view.axes}
    if op == "avg":
        return partial(pypool.avg_pool, **own, dtype=x.dtype.name), x
    if not op.endswith("-backward"):
        return partial(pypool.max_pool, **own, return_mask=op == "max-mask"), x
    layer = pypool.MaxPool(**own) if op == "max-backward" else pypool.AvgPool(**own)
    y = layer.forward(x)  # which serves as dy
    return layer.backward, y if view.own_axes else view.arrange(np.ascontiguousarray(y))


# Lengths of a window along one axis. The reference is a window of _SHORT cells.

_SIGNAL_CELLS = 20_000_000
_SHORT = 1000
_LENGTHS = (4000, 20_000, 86_400, 1_000_000, 10_000_000)
_SIGNALS = tuple(product(("max", "avg"), ("float32", "float64", "uint8"), ("rolling", "quarter")))


def run_lengths(options: Options) -> Result:
    """Rows are named like "avg float64 k86400 rolling" and "max uint8 k1000000 quarter".

    The last word gives the stride, which is 1 or a quarter of the window.
    """
    count = _SIGNAL_CELLS // 100 if options.smoke else _SIGNAL_CELLS
    cases = [
        Case(
            f"{op} {dtype} k{length} {stride}",
            (f"{op} {dtype} {stride}", f"{length:,}"),
            partial(_length_and_reference, op, dtype, stride, count, length),
        )
        for (op, dtype, stride), length in product(_SIGNALS, _LENGTHS)
        if length < count
    ]
    result = Result()
    _compare(result, options, "lengths", "Window lengths", f"that of {_SHORT:,} cells", cases)
    return result


def _length_and_reference(
    op: str, dtype: str, stride: str, count: int, length: int
) -> tuple[Work, Work]:
    return _length_work(op, dtype, stride, count, length), _short_work(
        op, dtype, stride, count, _SHORT
    )


def _length_work(op: str, dtype: str, stride: str, count: int, length: int) -> Work:
    x, step = _cells((count,), dtype), 1 if stride == "rolling" else length // 4
    function: Any = pypool.max_pool if op == "max" else partial(pypool.avg_pool, dtype=dtype)
    work = Work.of(partial(function, kernel=length, stride=step), x)
    [y] = work.results
    last = x[(len(y) - 1) * step :][:length]
    expected = last.max() if op == "max" else last.mean(dtype=np.float64)
    if x.dtype.kind == "u":
        expected = np.floor(expected + 0.5)
    require_agreement(f"{op} {dtype} k{length} {stride}: the last window", y[-1], expected)
    return work


_short_work = lru_cache(1)(_length_work)


# Shapes of network layers. The references are the neighbouring shapes, and PyTorch.

_WIDTHS, _CHANNELS, _KERNELS, _STRIDES = range(4, 301), range(1, 66), range(2, 8), range(1, 4)
_ELEMENTS = 2**18  # in each input, roughly: enough to hide the call, too few to hide behind memory
_SAMPLE = 400
_SHAPE_GLANCE = Effort(rounds=1, turn=0.0004, pause=False)
_SHAPE_SECOND_LOOK = Effort(rounds=5, turn=0.001, pause=False)
_TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "uint8": 0}


class Series(NamedTuple):
    """What stays the same along a line of shapes. `kind` is "forward" or "step"."""

    op: Literal["max", "avg"]
    kind: str
    dtype: str
    layout: Layout

    def __str__(self) -> str:
        return " ".join(self)


class Point(NamedTuple):
    """One shape of the sweep. The defaults hold where another parameter varies."""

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
_SHAPE_OPS: tuple[Literal["max", "avg"], ...] = ("max", "avg")
_SERIES = [Series(op, *kind, layout) for op, kind, layout in product(_SHAPE_OPS, _KINDS, LAYOUTS)]


def run_shapes(options: Options) -> Result:
    """Rows are named like "max forward float16 NCHW w28 c16 k3 s2".

    The grid of widths, channels, kernels and strides is too large to time whole. The sweep takes
    full lines through it, along each of those parameters, and a seeded sample of the rest.
    """
    thinning = 41 if options.smoke else 1

    def chosen(points: list[Point]) -> list[Point]:
        return [point for point in points[::thinning] if options.wants(str(point))]

    lines = [(parameter, chosen(line)) for parameter, line in _lines()]
    points = dict.fromkeys([*(point for _, line in lines for point in line), *chosen(_sample())])
    times = {point: options.race(_checked(point, options.peers), _SHAPE_GLANCE) for point in points}

    result = Result()
    _list_jumps(result, options, lines, times)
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


def _list_jumps(
    result: Result, options: Options, lines: Sequence[Line], times: Mapping[Point, Row]
) -> None:
    pairs = {pair: parameter for parameter, line in lines for pair in pairwise(line)}
    costs = {pair: {point: point.cost(times[point]["pypool"]) for point in pair} for pair in pairs}

    def height(pair: tuple[Point, Point]) -> float:
        return max(costs[pair].values()) / min(costs[pair].values())

    def look_again(pair: tuple[Point, Point]) -> float:
        calls = {str(point): _contenders(point, False)["pypool"] for point in pair}
        retimed = options.race(calls, _SHAPE_SECOND_LOOK)
        costs[pair] = {point: point.cost(retimed[str(point)]) for point in pair}
        return height(pair)

    table = result.table("sweep-cliffs", "The largest jumps between neighbours, in ps per byte.")
    for parameter in ("width", "channels", "kernel", "stride"):
        heights = {pair: height(pair) for pair in pairs if pairs[pair] == parameter}
        for pair in _confirmed_worst(5, heights, look_again):
            cheap, dear = sorted(pair, key=costs[pair].__getitem__)
            name = f"{dear}, beside {parameter[0]}{getattr(cheap, parameter)}"
            cost = costs[pair]
            table.rows[name] = {"cost": cost[dear], "neighbour": cost[cheap], "ratio": height(pair)}


def _list_closest(result: Result, options: Options, times: dict[Point, Row]) -> None:
    def share(point: Point) -> float:
        return times[point]["pypool"] / times[point]["PyTorch"]

    def look_again(point: Point) -> float:
        times[point] = options.race(_contenders(point, True), _SHAPE_SECOND_LOOK)
        return share(point)

    table = result.table("sweep-closest", "Where pypool does worst beside PyTorch, in ps per byte.")
    for point in _confirmed_worst(12, {point: share(point) for point in times}, look_again):
        table.rows[str(point)] = _costs(point, times[point]) | {"speed-up": 1 / share(point)}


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
