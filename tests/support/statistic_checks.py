"""Compare each statistic with window_statistics.py, and draw cases with missing cells and edges."""

import math
from fractions import Fraction
from typing import NamedTuple

import checks
import numpy as np
import oracle
import strategies
from guard_pages import placed
from hypothesis import assume
from hypothesis import strategies as st
from window_statistics import PICKING, Table, next_value, pairwise_sums, rounded

import pypool
from pypool import _core

NAMES = ("max", "min", "avg", "sum", "count", "var", "std", "quantile", "median", "mode")
PAD_MODES = ("edge", "reflect", "symmetric", "wrap", "constant", None)
LAYERS = {"max": "MaxPool", "min": "MinPool", "avg": "AvgPool", "sum": "SumPool"}
WEIGHTED_ERROR = 4e-6  # as a share of the total of the terms' absolute values


def function_for(name, window):
    kind = "" if "kernel" in window else "adaptive_" if "output_size" in window else "global_"
    return getattr(pypool, f"{kind}{name}_pool")


def result_dtype(name, dtype, options, is_weighted=False):
    if options.get("dtype") is not None:
        return np.dtype(options["dtype"])
    if name in ("max", "min", "mode") or options.get("method") in PICKING:
        return dtype
    if name == "count":
        return np.dtype(np.int64)
    if oracle.is_floating(dtype):
        return dtype
    return oracle.sum_dtype(dtype) if name == "sum" and not is_weighted else np.dtype(np.float64)


@oracle.quiet
def _weighted(name, table, dtype, options):
    """Weighted results, and the error that they may have before they are rounded to `dtype`."""
    divisors = table.divisors(**({"divisor": 1} if name == "sum" else options))
    numbers, exponents = table.scaled()
    terms = numbers * table.weights
    share, lanes = (WEIGHTED_ERROR, "f4") if dtype.itemsize < 8 else (1e-14, "f8")
    # The weights are scaled down so that no sum overflows, which costs subnormal cells some bits.
    least = 64 * np.longdouble(np.finfo(lanes).tiny) * max(np.sum(abs(table.tap_weights)), 1)
    error = np.ldexp(share * abs(terms).sum(0) / divisors, exponents)
    error += share * least * len(terms) / divisors
    return np.ldexp(pairwise_sums(terms) / divisors, exponents), error.astype(float)


@oracle.quiet
def _computed(name, table, dtype, options):
    """The results, and the error that they may have. An integer type gets Fractions."""
    exact = not oracle.is_floating(dtype)
    if table.is_weighted:
        return _weighted(name, table, dtype, options)
    if name in ("avg", "sum"):
        divisors = table.divisors(**({"divisor": 1} if name == "sum" else options))
        if exact:
            return np.array(list(map(Fraction, table.numbers().sum(0), divisors.tolist()))), 0
        numbers, exponents = table.scaled() if table.floating else (table.numbers(), None)
        means = numbers.sum(0) / divisors
        error = abs(numbers).sum(0) * checks.SUM_ERROR[dtype.name] / divisors
        if table.floating:
            means, error = np.ldexp(means, exponents), np.ldexp(error, exponents)
        return means, error.astype(float)
    if name in ("var", "std"):
        numbers, exponents = table.scaled(from_first=table.has_wide_integers)
        variance = table.variance(numbers, **options)
        # The means are rounded, so an offset that is large beside the spread costs digits.
        offset = abs(numbers).max(0)
        if table.has_wide_integers:  # their means are measured from the nearest float64
            offset = np.maximum(offset, np.ldexp(1024.0, -exponents))
        error = 1e-14 * variance + 4e-15 * offset * np.sqrt(variance)
        if name == "std":
            variance, error = (
                np.sqrt(variance),
                np.where(variance > 0, error / np.sqrt(variance), 0),
            )
        error += variance * 2**-23 * (dtype.itemsize < 8)
        exponents = exponents * (2 if name == "var" else 1)
        return np.ldexp(variance, exponents), np.ldexp(error, exponents).astype(float)
    lower, upper, fraction = table.neighbours(**options)
    if exact:
        triples = zip(lower.tolist(), upper.tolist(), fraction.tolist(), strict=True)
        return np.array([a + (b - a) * Fraction(share) for a, b, share in triples]), 0
    lower, upper = lower.astype(np.longdouble), upper.astype(np.longdouble)
    values = np.where(fraction > 0, lower * (1 - fraction) + upper * fraction, lower)
    slack = 1e-15 if dtype.itemsize == 8 else 2**-23
    return values, (slack * (fraction > 0) * abs(upper) + slack * abs(lower)).astype(float)


@oracle.quiet
def check_values(name, x, window, options, y, table=None):
    """Gives the table, and which windows have too few cells."""
    defaults = {"nan_policy": "omit"} if name == "count" else {}
    table = table or Table(x, window, **{**defaults, **options})
    dtype = result_dtype(name, x.dtype.newbyteorder("="), options, table.is_weighted)
    nodata = options.get("nodata")
    assert (y.shape, y.dtype) == (table.windows.output_shape, dtype)
    least = options.get("min_count", 1)
    gaps = table.counts < (least if name == "sum" else max(least, options.get("ddof", 0) + 1))
    gaps |= table.lacks_signed_cell
    if table.is_weighted and name == "avg":
        gaps |= table.divisors(**options) == 0
    actual, spoilt = table.row(y), table.nans.any(0) & ~gaps
    if name == "count":
        checks.assert_same(actual, table.counts, dtype)
        return table, gaps & False
    marker = None if name in ("var", "std") else nodata
    fill = next((v for v in (options.get("fill"), marker) if v is not None), math.nan)
    if oracle.is_floating(dtype) or fill == fill:
        checks.assert_same(actual[gaps], np.full(gaps.sum(), np.array(fill).astype(dtype)))
    assert (actual[spoilt] != actual[spoilt]).all()
    kept = ~gaps & ~spoilt
    if name in ("max", "min"):
        expected = table.pick(table.cells, table.winners(name == "min"))
        checks.assert_same(actual[kept], expected[kept], dtype)
    elif name == "mode" or (options.get("method") in PICKING and "dtype" not in options):
        expected = table.mode(**options) if name == "mode" else table.neighbours(**options)[0]
        checks.assert_same(actual[kept], expected[kept].astype(dtype), zero_signs=False)
    else:
        expected, error = _computed(name, table, dtype, options)
        avoids = name in ("avg", "quantile", "median") or _sum_avoids_nodata(name, options)
        avoids = avoids and nodata is not None and nodata == nodata
        avoided = nodata if avoids else None
        if table.is_weighted and not oracle.is_floating(dtype):
            _check_nearly_rounded(actual[kept], expected[kept], error[kept], avoided)
        else:
            _check_computed(actual[kept], expected[kept], error, kept, avoided)
    return table, gaps


def _sum_avoids_nodata(name, options):
    return name == "sum" and options.get("fill") is None and options.get("min_count", 1) > 0


def _check_nearly_rounded(actual, expected, error, avoided):
    """A weighted result is rounded from a float, so one close to a half may go either way."""
    limits = np.iinfo(actual.dtype)
    expected = expected.clip(limits.min, limits.max)
    allowed = 0.5 + error
    if avoided is not None:
        assert not (actual == avoided).any()
        allowed += actual == next_value(avoided, actual.dtype)
    assert (abs(actual - expected) <= allowed).all(), (actual, expected)


def _check_computed(actual, expected, error, kept, avoided):
    dtype = actual.dtype
    if not oracle.is_floating(dtype):
        expected = rounded(expected, dtype)
        if avoided is not None:
            expected[expected == avoided] = next_value(avoided, dtype)
        checks.assert_same(actual, expected)
        return
    if avoided is not None:
        avoided = np.array(avoided).astype(dtype)
        assert not (actual == avoided).any()
        moved = (actual == next_value(avoided, dtype)) & (
            expected.astype(float).astype(dtype) != actual
        )
        actual = np.where(moved, avoided, actual)
    checks.assert_within(actual, expected.astype(float), dtype, error[kept])


def check_statistic(name, x, window, options, wrap=placed):
    """`wrap` gives the array as the call is to get it."""
    function, before = function_for(name, window), x.tobytes()
    arguments = {**window, **options}
    arguments |= {key: wrap(options[key]) for key in ("where", "weights") if key in options}
    y = np.asarray(function(wrap(x), **arguments))
    table, gaps = check_values(name, x, window, options, y)
    if name in ("max", "min"):
        again, mask = map(np.asarray, function(wrap(x), **arguments, return_mask=True))
        checks.assert_same(again, y)
        indices = table.pick(table.indices, table.winners(name == "min"))
        np.testing.assert_array_equal(table.row(mask), np.where(gaps, -1, indices))
    assert x.tobytes() == before
    return y


@oracle.quiet
def check_gradient(name, x, window, options, wrap=placed):
    kind = "" if "kernel" in window else "Adaptive" if "output_size" in window else "Global"
    arrays = {key: wrap(options[key]) for key in ("where", "weights") if key in options}
    parameters = {key: value for key, value in options.items() if key not in arrays}
    layer = getattr(pypool, kind + LAYERS[name])(**window, **parameters)
    y = np.asarray(layer(wrap(x), **arrays))
    table, gaps = check_values(name, x, window, options, y)
    dy = np.random.default_rng(0).integers(1, 5, y.shape).astype(x.dtype)
    shares = table.present * (table.row(dy).astype(float) * ~gaps)
    if name in ("max", "min"):
        shares *= np.arange(len(shares))[:, None] == table.winners(name == "min")
    elif name == "avg":
        shares = shares / np.where(gaps, 1, table.divisors(**options))
    shares = (shares * table.weights).astype(float).ravel()
    expected, scale = (
        np.bincount(table.positions.ravel() + 1, terms, x.size + 1)[1:].reshape(x.shape)
        for terms in (shares, abs(shares))
    )
    dtype, single = x.dtype.newbyteorder("="), WEIGHTED_ERROR if table.is_weighted else 2e-6
    error = scale * {8: 1e-14, 4: single, 2: 2**-6}[dtype.itemsize]
    checks.assert_within(np.asarray(layer.backward(wrap(dy))), expected, dtype, error)
    if name in ("max", "min"):
        _, mask = layer(wrap(x), return_mask=True, **arrays)
        checks.assert_within(np.asarray(layer.backward(wrap(dy), mask)), expected, dtype, error)


def check_in_little_memory(problem):
    """Check the values and the gradient under a limit that makes even small blocks shrink."""
    _core.limit_scratch(3000)
    try:
        check_statistic(*problem.arguments())
        check_gradient(*problem.arguments())
    finally:
        _core.limit_scratch(None)


class Problem(NamedTuple):
    """A recipe, so that a failure prints as a few numbers."""

    name: str
    case: strategies.Case
    dtype: np.dtype
    options: dict
    gaps: float  # the share of the cells that are nodata, or else that `where` excludes
    where_axes: tuple | None  # along which it varies
    cell_weights: tuple | None = None  # their type, and the axes along which they vary

    def arguments(self):
        x, options = self.case.array(self.dtype), dict(self.options)
        rng = np.random.default_rng(self.case.seed)
        if options.get("nodata") is not None:
            x[rng.random(x.shape) < self.gaps] = options["nodata"]
        if self.where_axes is not None:
            shape = [n if axis in self.where_axes else 1 for axis, n in enumerate(x.shape)]
            options["where"] = rng.random(shape) >= self.gaps
        if self.cell_weights is not None:
            dtype, axes = self.cell_weights
            shape = [n if axis in axes else 1 for axis, n in enumerate(x.shape)]
            weights = rng.uniform(0.5, 9, shape) * (rng.random(shape) >= self.gaps)
            options["weights"] = weights.astype(dtype)
        return self.name, x, self.case.window, options


@st.composite
def _edges(draw, case):
    window, rank = dict(case.window), len(case.window["axes"])
    if draw(st.booleans()):
        modes = st.sampled_from(PAD_MODES)
        window["pad_mode"] = draw(modes | st.tuples(*[modes] * rank))
        if "constant" in np.ravel(window["pad_mode"]):
            window["pad_value"] = draw(st.sampled_from([0, 1]))
        wide = st.tuples(*[st.tuples(st.integers(0, 9), st.integers(0, 9))] * rank)
        window["padding"] = draw(st.sampled_from([window["padding"], "same", "causal"]) | wide)
    elif draw(st.booleans()):
        window["padding"] = draw(st.sampled_from([window["padding"], "causal"]))
    try:
        plane = [n if axis in window["axes"] else 1 for axis, n in enumerate(case.shape)]
        Table(np.zeros(plane, "u1"), window)
    except ValueError:
        assume(False)
    return case._replace(window=window)


def _own_options(name, dtype, sliding):
    integer_result = [{"dtype": dtype}] if dtype.kind in "iu" else []
    results = st.sampled_from(
        [{}, {"dtype": np.dtype("f4")}, {"dtype": np.dtype("f8")}, *integer_result * 2]
    )
    if oracle.is_floating(dtype):
        results = st.just({})
    methods = st.sampled_from(["linear", "linear", "midpoint", *PICKING])
    own = {
        "avg": {"count_include_pad": st.booleans(), "divisor": st.sampled_from([None] * 3 + [3])},
        "var": {"ddof": st.integers(0, 2)},
        "std": {"ddof": st.integers(0, 2)},
        "quantile": {"q": st.sampled_from([0, 0.125, 0.25, 0.75, 0.90625, 1]), "method": methods},
        "median": {"method": methods},
        "mode": {"ties": st.sampled_from(["smallest", "first"])},
    }
    own = st.fixed_dictionaries(own.get(name, {}) if sliding else {})
    typed = results if name in ("avg", "quantile", "median") else st.just({})
    return st.builds(lambda first, second: {**first, **second}, own, typed)


@st.composite
def problems(draw, names, cases, dtypes=strategies.DTYPES):
    name, case, dtype = draw(st.sampled_from(names)), draw(cases), draw(st.sampled_from(dtypes))
    sliding = "kernel" in case.window
    case = draw(_edges(case)) if sliding else case
    if name == "sum" and dtype.itemsize == 8 and dtype.kind in "iu":  # it must fit
        dtype, case = np.dtype("i8"), case._replace(fill="spread")
    options = draw(_own_options(name, dtype, sliding))
    options["nan_policy"] = draw(st.sampled_from(["propagate", "omit"]))
    limits = np.iinfo(dtype) if dtype.kind in "iu" else None
    values = (
        [0, 1]
        if dtype.kind == "b"
        else [0, 2, limits.min, limits.max]
        if limits
        else [0, 2, -99.9, math.nan]
    )
    options["nodata"] = draw(st.none() | st.sampled_from(values))
    if name != "count":
        options["min_count"] = draw(st.sampled_from([1, 1, 1, 0, 2, 5]))
        may_lack_fill = oracle.is_floating(dtype) or options["nodata"] is not None
        if name == "sum" and not oracle.is_floating(dtype):  # it might equal nodata
            may_lack_fill = dtype.kind in "bu" and options["nodata"] == 0
        options["fill"] = draw(st.sampled_from([1, *[None] * may_lack_fill]))
    axes = st.sets(st.sampled_from(range(len(case.shape)))).map(tuple)
    where_axes = draw(st.sampled_from([None, None, tuple(range(len(case.shape)))]) | axes)
    return Problem(
        name, case, dtype, options, draw(st.sampled_from([0, 0.001, 0.2, 0.9])), where_axes
    )
