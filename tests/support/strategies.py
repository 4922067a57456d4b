"""Hypothesis strategies for shapes, windows and data.

A `Case` is a recipe for an array, so a failure prints as a few numbers. The default FILLS are small
integers, which make ties common and sums exact. Sums of REAL_FILLS round, overflow and underflow.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import oracle
from hypothesis import strategies as st

try:
    from ml_dtypes import bfloat16, finfo
except ImportError:  # optional for pypool, and so for the suites that share this file
    _BFLOAT16, finfo = [], np.finfo
else:
    _BFLOAT16 = [bfloat16]

FLOATS = [np.dtype(name) for name in ("float32", "float64", "float16", *_BFLOAT16)]
INTEGERS = [np.dtype(f"{sign}int{bits}") for bits in (8, 16, 32, 64) for sign in ("u", "")]
DTYPES = [*FLOATS, *INTEGERS, np.dtype(bool)]

FINITE_FILLS = ("ties", "spread", "negative", "zeros")
FILLS = (*FINITE_FILLS, "few_nans", "many_nans", "extremes", "lowest", "highest")
REAL_FILLS = ("normal", "offset", "wide", "subnormal", "any_finite", "largest", "no_data")
ALL_FILLS = (*FILLS, *REAL_FILLS, "gaps")
GRADIENT_FILLS = st.sampled_from(["normal", "offset", "wide", None])  # None is small integers


def _real_floats(shape, dtype, fill, rng):
    limits, normal = finfo(dtype), rng.standard_normal(shape)
    largest, sign = float(limits.max), np.sign(normal)

    def exponents(least, most):
        return rng.integers(least, most, shape, np.int32)

    match fill:
        case "normal":
            return normal
        case "offset":  # air pressure in pascals, or in hectopascals where that is too large
            return (101325 if largest > 1e6 else 1013.25) + rng.uniform(-1, 1, shape)
        case "wide":
            return np.ldexp(normal, exponents(limits.minexp // 2, limits.maxexp // 2))
        case "subnormal":
            steps = np.ldexp(normal, exponents(0, limits.nmant)).round()
            return steps * float(limits.smallest_subnormal)
        case "any_finite":
            drops = exponents(limits.minexp - limits.nmant - limits.maxexp, 1)
            return np.ldexp(largest * rng.uniform(-1, 1, shape), drops)
        case "largest":  # of one sign or of both
            share = np.minimum(rng.uniform(0.8, 2, shape), 1)
            return largest * share * [1, -1, sign][rng.integers(3)]
    raster = np.where(rng.random(shape) < rng.choice([0.02, 0.3, 0.9]), -largest, 300 + 50 * normal)
    return np.where(rng.random(shape) < 0.3, np.nan, raster) if fill == "gaps" else raster


def _real_integers(shape, dtype, fill, rng):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    anywhere = rng.integers(low, high, shape, dtype, endpoint=True)
    near = rng.integers(0, 7, shape, dtype)
    match fill:
        case "offset":  # where float64, or else float32, stops holding every integer
            return near + dtype.type(min(2**53 if high > 2**53 else 2**24, high // 2) - 3)
        case "largest":  # either side of 2**63 too, for uint64
            return near + dtype.type([high - 6, low or high // 2 - 3][rng.integers(2)])
        case "wide" | "subnormal":
            return anywhere >> rng.integers(0, 8 * dtype.itemsize, shape, dtype)
        case "no_data" | "gaps":
            return np.where(rng.random(shape) < 0.3, dtype.type(low or high), near)
    return anywhere


def data(shape, dtype, fill="ties", seed=0):
    """An array in C order. Integer types get their extreme values where floats get NaN."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < {"ties": 0.5, "highest": 0.95}.get(fill, 0.05))
    if fill not in FILLS:
        assert fill in ALL_FILLS, fill
        make = _real_floats if oracle.is_floating(dtype) else _real_integers
        with np.errstate(under="ignore"):
            return np.asarray(make(shape, dtype, fill, rng)).astype(dtype)
    least, most = {"spread": (-100, 100), "negative": (-5, -1), "zeros": (-1, 0)}.get(fill, (-3, 3))
    x = np.asarray(rng.integers(least, most + 1, shape)).astype(dtype)  # unsigned types wrap
    if oracle.is_floating(dtype):
        low, high, odd = -np.inf, np.inf, np.nan
        x[(x == 0) & (rng.random(shape) < 0.5)] = -0.0
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        odd = high - 1
    sprinkled = {
        "few_nans": [(odd, 0.02)],
        "many_nans": [(odd, 0.7)],
        "extremes": [(low, 0.1), (high, 0.05), (odd, 0.02)],
        "lowest": [(low, 0.9), (odd, 0.02)],
        "highest": [(high, 0.9), (odd, 0.02)],
    }
    for value, share in sprinkled.get(fill, []):
        x[rng.random(shape) < share] = value
    return x


def in_order(array, order):
    """A copy of `array` whose axes lie in memory in `order`, slowest first."""
    return array.transpose(order).copy().transpose(np.argsort(order))


class Case(NamedTuple):
    shape: tuple
    window: dict
    order: tuple | None = None  # None is C order
    fill: str = "ties"
    seed: int = 0

    def array(self, dtype=np.float32):
        x = data(self.shape, dtype, self.fill, self.seed)
        return x if self.order is None else in_order(x, self.order)

    def weights(self, dtype=np.float32):
        """An array for stochastic pooling, which takes finite values that are not negative."""
        if self.fill in REAL_FILLS:
            x = self.array(dtype)
            return np.abs(x) if oracle.is_floating(dtype) else np.where(x < 0, ~x, x)
        return np.nan_to_num(np.abs(self.array(np.float64))).clip(0, 100).astype(dtype)


@functools.cache
def _between(least, most):
    """Uniform, where st.integers favours the ends: kernels have a tail for every remainder."""
    return st.sampled_from(range(least, most + 1))


def is_valid(shape, window):
    try:
        oracle.Windows(shape, window)
    except ValueError:
        return False
    return True


# An axis is a kernel, a stride and a dilation.
_DILATIONS = st.sampled_from([1, 1, 1, 2, 3])
_COMMON_AXES = st.sampled_from([(2, 2, 1), (3, 2, 1), (3, 1, 1)])
_SHORT_AXES = _COMMON_AXES | st.tuples(_between(1, 7), _between(1, 4), _DILATIONS)


@st.composite
def _long_axis(draw):
    kernel = draw(_between(8, 70))
    stride = draw(st.sampled_from([1, 1, 1, 2, 3, kernel // 2, kernel, kernel, kernel + 1]))
    return kernel, stride, draw(_DILATIONS)


@st.composite
def _sliding(draw, slacks, long):
    """Lengths and a window. Each axis is up to its `slack` longer than its window needs."""
    rank = len(slacks)
    if long:
        long_axes = draw(st.sets(st.sampled_from(range(rank)), min_size=1, max_size=2))
        steps = [draw(_long_axis() if n in long_axes else _SHORT_AXES) for n in range(rank)]
    else:
        steps = [draw(_SHORT_AXES) for _ in slacks]
    if draw(st.booleans()) and not (long and rank == 3):
        steps = [max(steps)] * rank
    while math.prod(kernel for kernel, _, _ in steps) > 1300:  # the oracle loops over the taps
        steps[steps.index(max(steps))] = (3, 1, 1)
    style = draw(st.sampled_from(["none", "half", "any", "same", "same_lower", "valid"]))
    lengths, pads = [], []
    for (kernel, _, dilation), slack in zip(steps, slacks, strict=True):
        extent = dilation * (kernel - 1) + 1
        if style == "any":
            pad = draw(st.tuples(_between(0, extent - 1), _between(0, extent - 1)))
        else:
            pad = (0, 0) if style in ("none", "valid") else ((extent - 1) // 2,) * 2
        pads.append(pad)
        # No dilated window can step over an axis that is as long as the dilation.
        lengths.append(max(extent - sum(pad), dilation) + draw(_between(0, slack - 1)))
    kernel, stride, dilation = zip(*steps, strict=True)
    padding = tuple(pads) if style in ("none", "half", "any") else style
    window = {"kernel": kernel, "stride": stride, "padding": padding, "dilation": dilation}
    return lengths, {**window, "ceil_mode": draw(st.booleans())}


@st.composite
def cases(draw, kind="short", *, fills=FILLS, ranks=(2, 1, 2, 3), widest=70, cells=20_000):
    """A valid case of about `cells` elements at most, unless its window needs more.

    `kind` is "short" (kernels of 1 to 7), "long" (8 to 70), "adaptive" or "global".
    """
    rank = draw(st.sampled_from(ranks))
    slacks = [min(slack, widest) for slack in ([70], [12, 70], [4, 6, 40])[rank - 1]]
    if kind in ("short", "long"):
        lengths, window = draw(_sliding(slacks, kind == "long"))
    else:
        lengths, window = [draw(_between(1, slack)) for slack in slacks], {}
        if kind == "adaptive":
            window["output_size"] = tuple(draw(_between(1, n + 2)) for n in lengths)
    spare = max(cells // math.prod(lengths), 1)
    inner = [draw(_between(1, min(spare, widest)))] if draw(st.booleans()) else []
    outer = draw(st.lists(_between(1, 4), max_size=2))
    while outer and math.prod(outer + inner) > spare:
        outer.pop()
    shape = (*outer, *lengths, *inner)
    places = range(len(shape))
    # Most cases are dense, and the rest have their axes anywhere and in any memory order.
    axes, order = tuple(range(len(outer), len(outer) + rank)), None
    arrangement = draw(st.sampled_from(["dense"] * 5 + ["view", "scattered"]))
    if arrangement != "dense":
        moved = sorted(draw(st.permutations(places))[:rank])
        carried = [axis for axis in places if axis not in moved]
        order = (*carried[: len(outer)], *moved, *carried[len(outer) :])
        shape, axes = tuple(shape[order.index(axis)] for axis in places), tuple(moved)
        if arrangement == "scattered":
            order = tuple(draw(st.permutations(places)))
    return Case(shape, {**window, "axes": axes}, order, draw(st.sampled_from(fills)), draw(SEEDS))


@st.composite
def stretched(draw, small_cases, work=1_000_000):
    """A case with one or two axes lengthened, so that kernels cut it into many tiles.

    `work` bounds the cells times the taps, which is what the oracle pays.
    """
    case = draw(small_cases)
    shape = list(case.shape)
    taps = math.prod(case.window.get("kernel", ()))
    factor = max(work / max(taps, 8) / math.prod(shape), 1)
    axes = draw(st.sets(st.sampled_from(range(len(shape))), min_size=1, max_size=2))
    window = dict(case.window)
    for axis in axes:
        growth = factor ** (1 / len(axes))
        shape[axis] = int(shape[axis] * growth) + draw(_between(0, 3))
        if "output_size" in window:
            sizes = zip(window["axes"], window["output_size"], strict=True)
            window["output_size"] = tuple(int(n * growth) if a == axis else n for a, n in sizes)
    return case._replace(shape=tuple(shape), window=window)


SEEDS = st.integers(0, 2**16)
NAN_POLICIES = st.sampled_from(["propagate", "omit"])
AVERAGE_OPTIONS = st.fixed_dictionaries(
    {
        "count_include_pad": st.booleans(),
        "divisor": st.sampled_from([None, None, None, 1, 3, 0.5, -2]),
        "nan_policy": NAN_POLICIES,
    }
)


@st.composite
def eltwise_inputs(draw, dtype, *, fills=FILLS):
    """Two to six arrays of one shape, each in a memory order of its own."""
    shape = (*draw(st.lists(_between(1, 5), max_size=2)), draw(_between(1, 70)))
    fill, seed, count = draw(st.sampled_from(fills)), draw(SEEDS), draw(_between(2, 6))
    orders = st.permutations(range(len(shape)))
    return [in_order(data(shape, dtype, fill, seed + n), draw(orders)) for n in range(count)]
