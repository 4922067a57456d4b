"""Calls in which data could turn into a gap, or a gap into data, and what they must give.

Every back end runs them. Each x is a series, whose first two cells make the first window.
"""

from functools import partial

import numpy as np
import pytest

import pypool

nan, inf = np.nan, np.inf
LARGEST = float(np.finfo("f4").max)


def level(op):
    return lambda x, **options: pypool.pyramid(x, op, **options)[0]


def halved(function):
    return lambda x, **options: function(x, len(x) // 2, **options)


def pairs(function):
    return partial(function, kernel=2)


MEANS = {
    "avg": pairs(pypool.avg_pool),
    "edges": partial(pypool.avg_pool, kernel=2, padding=[(0, 1)], pad_mode="edge"),
    "adaptive": halved(pypool.adaptive_avg_pool),
    "area": halved(pypool.area_pool),
    "median": pairs(pypool.median_pool),
    "avg-level": level("avg"),
    "median-level": level("median"),
}
SUMS = {"sum": pairs(pypool.sum_pool), "sum-level": level("sum")}
AVG, STD, VAR = MEANS["avg"], pairs(pypool.std_pool), pairs(pypool.var_pool)
GLOBAL, GLOBAL_SUM = pypool.global_avg_pool, partial(pypool.sum_pool, kernel=4)
OMIT, SHORT = {"nan_policy": "omit"}, {"dtype": np.int16}
SPOILT, EMPTY = np.float32([100, nan, 3, 5]), np.float32([nan, nan, 3, 5])
OPPOSED, MASKED = np.float32([inf, -inf, 3, 5]), np.ma.masked_equal(np.int16([5, -5, 0, 0]), 0)


def each(functions, name, *row):
    return [pytest.param(function, *row, id=f"{key}-{name}") for key, function in functions.items()]


def one(name, *row):
    return [pytest.param(*row, id=name)]


# The function, x, its options, and the result. A masked one is given by what `filled` gives.
VALUES = [
    *each(MEANS, "nan-takes-the-fill", SPOILT, {**SHORT, "fill": -1}, [-1, 4]),
    *each(MEANS, "nan-takes-nodata", OPPOSED, {**SHORT, "nodata": -9}, [-9, 4]),
    *each(MEANS, "only-nan", EMPTY, {**SHORT, **OMIT, "fill": -1}, [-1, 4]),
    *each(MEANS, "rounds-onto-nodata", np.float32([3.5, 4.6]), {**SHORT, "nodata": 4}, [5]),
    *each(MEANS, "nan-is-masked", np.ma.masked_equal(SPOILT, -9), SHORT, [-9, 4]),
    *each(MEANS, "avoids-the-fill-value", MASKED, SHORT, [1, 0]),
    *each(MEANS, "avoids-an-unused-fill-value", np.ma.array([5, -5], fill_value=0), SHORT, [1]),
    *each(MEANS, "keeps-the-default", np.ma.array(np.uint8([63, 63]))[:], {"dtype": "u1"}, [63]),
    *each(SUMS, "has-a-fill", np.uint8([200, 55, 255, 255]), {"nodata": 255, "fill": 1}, [255, 1]),
    *each(SUMS, "never-zero", np.uint8([200, 56, 0, 0]), {"nodata": 0}, [256, 0]),
    *each(SUMS, "has-no-gaps", np.int8([5, -5, 0, 0]), {"nodata": 0, "min_count": 0}, [0, 0]),
    *each(SUMS, "moves", np.float32([2, 2, 4, 4]), {"nodata": 4}, [4 + 2**-21, 4]),
    *each(SUMS, "stays", np.float32([2, 2, 4, 4]), {"nodata": 4, "fill": nan}, [4, nan]),
    *each(SUMS, "only-nan", EMPTY, {**SHORT, **OMIT, "fill": -1}, [-1, 8]),
    *each(SUMS, "of-a-narrow-masked-type", MASKED, {}, [0, 999999]),
    *one("flat-area", STD, np.uint8([7, 7, 0, 0]), {"nodata": 0}, [0, nan]),
    *one("flat-masked-area", VAR, np.ma.masked_equal([7.0, 7, 0, 0], 0), {}, [0, 1e20]),
    *one("integer-variance", VAR, np.uint8([7, 7, 1, 5]), {"nodata": 0, **SHORT}, [0, 4]),
    *one("variance-takes-the-fill", VAR, OPPOSED, {**SHORT, "fill": -1}, [-1, 1]),
    *one("global", GLOBAL, np.ma.masked_equal(SPOILT, -9), SHORT, [-9]),
    *one("max", pairs(pypool.max_pool), MASKED, {}, [5, 0]),
    *one("mode-level", level("mode"), np.ma.masked_equal(np.int16([9, 9, 1, 1]), 9), {}, [9, 1]),
    *one(
        "a-picked-cell-stays",
        lambda x, **options: pypool.median_pool(x, 2, **options) + 1,
        np.ma.array([0, 0], fill_value=0),
        {"method": "lower"},
        [1],
    ),
    *one(
        "a-gap-stays-missing",
        lambda x, **options: pypool.pyramid(x, "median", **options)[1],
        np.float32([nan, nan, 100, 100]),
        {**SHORT, **OMIT, "fill": -1},
        [100],
    ),
    *one(
        "an-overflow-is-not-nodata",
        partial(pypool.avg_pool, kernel=4),
        np.float32([-LARGEST, -LARGEST, 0, 0]),
        {"nodata": -inf},
        [-LARGEST / 2],
    ),
]

# The function, x, its options, and the message of its ValueError.
REFUSALS = [
    *each(MEANS, "nan", SPOILT, SHORT, "int16, because it is NaN: pass a fill"),
    *each(MEANS, "infinities", OPPOSED, SHORT, "because it is NaN"),
    *each(MEANS | SUMS, "only-nan", EMPTY, {**SHORT, **OMIT}, "because it is NaN"),
    *each(SUMS, "nodata", np.uint8([200, 55, 255, 255]), {"nodata": 255}, "is 255.*pass a fill"),
    *each(SUMS, "wide-nodata", np.int64([5, -5, 0, 0]), {"nodata": 0}, "is 0.*pass a fill"),
    *each(SUMS, "rounded", np.float32([2.2, 2]), {"nodata": 4, **SHORT}, "is 4.*pass a fill"),
    *each(SUMS, "fill-value", MASKED.astype("i8"), {}, "is 0.*pass a fill"),
    *each(SUMS, "nan", SPOILT, {**SHORT, "fill": -1}, "does not fit dtype int16$"),
    *one("global", GLOBAL, SPOILT, SHORT, "because it is NaN"),
    *one("global-sum", GLOBAL_SUM, np.int8([5, -5, 0, 0]), {"nodata": 0}, "is 0.*pass a fill"),
    *one("variance", VAR, OPPOSED, SHORT, "variance for the output at .0,.* it is NaN"),
    *one("deviation", STD, np.uint8([0, 0]), {"nodata": 0, **SHORT}, "deviation .* it is NaN"),
]


def check_result(y, wanted):
    """What lies under a mask must be what `filled` gives, unless that is NumPy's default."""
    np.testing.assert_array_equal(np.ma.filled(y), np.array(wanted).astype(y.dtype))
    if np.ma.isMaskedArray(y) and y.fill_value != np.ma.default_fill_value(y):
        np.testing.assert_array_equal(y.data, y.filled())
        np.testing.assert_array_equal(np.ma.getmaskarray(y), y.data == y.fill_value)
