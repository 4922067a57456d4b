"""Seeded problems for pyramids and area pooling, and what they must give."""

import math
from fractions import Fraction

import numpy as np
import oracle
import strategies

import pypool

ONE_PASS = {
    "avg": pypool.avg_pool,
    "sum": pypool.sum_pool,
    "min": pypool.min_pool,
    "max": pypool.max_pool,
    "mode": pypool.mode_pool,
    "median": pypool.median_pool,
}
_FILLS = ("ties", "spread", "few_nans", "many_nans", "extremes", "normal", "offset", "largest")


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_array(rng, cells, fills=_FILLS):
    """An array of up to so many cells, and the axes to pool."""
    pooled = pick(rng, [1, 2, 2, 3])
    lengths = rng.integers(1, 2 * cells ** (1 / pooled), pooled).tolist()
    shape = lengths + rng.choice([1, 2, 3, 5, 40, 1100], rng.integers(3)).tolist()
    while math.prod(shape) > cells:
        shape[pick(rng, np.flatnonzero(np.array(shape) > 1))] //= 2
    places = rng.permutation(len(shape))
    dtype = pick(rng, [*strategies.DTYPES, "u1", "u2", "i2", "f4"])
    x = strategies.data([shape[n] for n in places], dtype, pick(rng, fills), rng.integers(2**32))
    return x, np.flatnonzero(places < pooled).tolist()


def with_gaps(rng, x):
    """x, perhaps masked, and options on missing cells."""
    options = {}
    if rng.random() < 0.4:
        return x, options
    if rng.random() < 0.5:
        options["nan_policy"] = "omit"
    if rng.random() < 0.4:
        options["nodata"] = 0 if x.dtype == bool else pick(rng, [0, 2])
    if rng.random() < 0.3:
        shape = [pick(rng, [1, n, n]) for n in x.shape]
        options["where"] = rng.random(shape) < pick(rng, [0.02, 0.7])
    if rng.random() < 0.3:
        options["min_count"] = pick(rng, [0, 2, 5])
    if rng.random() < 0.2 or ({"where", "min_count"} & {*options} and "nodata" not in options):
        options["fill"] = 1
    if rng.random() < 0.25:
        x = np.ma.MaskedArray(x, rng.random(x.shape) < pick(rng, [0.1, 0.98]))
    return x, options


def largest_finite(x):
    cells = np.abs(np.ma.getdata(x).astype(np.float64))
    return cells[np.isfinite(cells)].max(initial=0)


@oracle.quiet
def assert_agree(got, wanted, size=0):
    """Equal, but for the rounding of floating sums of terms of this size."""
    assert (type(got), got.shape) == (type(wanted), wanted.shape)
    assert got.dtype.newbyteorder("=") == wanted.dtype
    np.testing.assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(wanted))
    got, wanted = np.ma.getdata(got), np.ma.getdata(wanted)
    if oracle.is_floating(wanted.dtype) and size:
        limits = strategies.finfo(wanted.dtype)
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        error = (1e-14 if limits.bits == 64 else 1e-6) * min(size, 1e308)
        np.testing.assert_allclose(got, wanted, 2 * float(limits.eps), error)
    elif oracle.is_floating(wanted.dtype):
        np.testing.assert_array_equal(got.astype(np.float64), wanted.astype(np.float64))
    else:
        np.testing.assert_array_equal(got, wanted)


def level_of_x(x, op, factor, number, axes, options):
    """The definition: x itself, pooled by factor ** number."""
    kernel = [min(size**number, x.shape[axis]) for size, axis in zip(factor, axes, strict=True)]
    if op == "avg" and "dtype" not in options:
        options = {**options, "dtype": "u1" if x.dtype == bool else x.dtype}
        if x.dtype == bool:  # which has no next value to step to
            options["nodata"], absent = None, options.get("nodata")
            if absent is not None:
                options["where"] = (np.ma.getdata(x) != absent) & options.get("where", True)
                options.setdefault("fill", absent)
            return pypool.avg_pool(x, kernel, axes=axes, ceil_mode=True, **options).astype(bool)
    return ONE_PASS[op](x, kernel, axes=axes, ceil_mode=True, **options)


def _overlaps(length, outputs, output):
    low, high = Fraction(output * length, outputs), Fraction((output + 1) * length, outputs)
    cells = range(math.floor(low), math.ceil(high))
    return [(cell, min(high, cell + 1) - max(low, cell)) for cell in cells]


def exact_area_means(x, present, size, axes):
    """For each output: the mean as a Fraction, or a float if not finite; and its count of cells."""
    sizes = dict(zip(axes, size, strict=True))
    shape = [sizes.get(axis, n) for axis, n in enumerate(x.shape)]
    cells = x.astype(np.float64) if oracle.is_floating(x.dtype) else x
    means, counts = np.empty(shape, object), np.zeros(shape, int)
    for output in np.ndindex(*shape):
        terms = [((), 1)]
        for along in map(_overlaps, x.shape, shape, output):
            terms = [((*at, cell), weight * part) for at, weight in terms for cell, part in along]
        terms = [(cells[at].item(), weight) for at, weight in terms if present[at]]
        odd = [cell for cell, _ in terms if not math.isfinite(cell)]
        counts[output] = len(terms)
        if terms:
            total = sum(odd) if odd else sum(Fraction(cell) * weight for cell, weight in terms)
            means[output] = total / sum(weight for _, weight in terms)
    return means, counts
